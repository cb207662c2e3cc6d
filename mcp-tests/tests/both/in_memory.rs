//! Principals from any transport, and a client in the server's process.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use mcp_driver::{
    Bytes, Call, Client, Connector, Era, ErrorKind, MessageSocket, Messages, Server, Smol, handler,
};
use mcp_testkit::contract::Contract;
use smol::{
    channel::{Receiver, Sender, unbounded},
    stream::StreamExt,
};

struct Channels(Sender<Bytes>, Pin<Box<Receiver<Bytes>>>);

impl MessageSocket for Channels {
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        self.1.poll_next(cx).map(Ok)
    }

    fn poll_send(&mut self, _: &mut Context<'_>, message: &Bytes) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.try_send(message.clone()).map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }
}

fn whoami() -> Server {
    let server = Server::new("whoami", "1");
    server.tool(
        "me",
        handler(async |cx: Call| cx.request().principal().unwrap_or("nobody").to_owned()),
    );
    server
}

async fn me(era: Era, connector: impl Connector) -> String {
    Client::builder().era(era).build(connector).call_tool("me", ()).await.unwrap().text()
}

on_both! {
    async fn a_stream_supplies_its_principal(runtime) {
        for era in [Era::Legacy, Era::Modern] {
            let (near, far) = mcp_tests::socket_pair();
            let far = runtime.socket(far).with_principal("alice");
            runtime.spawn(async move { whoami().serve(far).await.unwrap() });
            assert_eq!(me(era, runtime.socket(near)).await, "alice");
        }
    }

    async fn a_socket_of_messages_supplies_its_principal(runtime) {
        let end = |to, from| runtime.own(Messages::new(Channels(to, Box::pin(from)), Smol::default));
        for era in [Era::Legacy, Era::Modern] {
            let ((ask, asked), (answer, answered)) = (unbounded(), unbounded());
            let far = end(answer, asked).with_principal("alice");
            runtime.spawn(async move { whoami().serve(far).await.unwrap() });
            assert_eq!(me(era, end(ask, answered)).await, "alice");
        }
    }

    async fn the_server_is_let_go_with_its_client(runtime) {
        for era in [Era::Legacy, Era::Modern] {
            let (server, (held, let_go)) = (Server::new("s", "1"), unbounded());
            server.tool("stall", handler(async move |cx: Call| {
                held.send(()).await.unwrap();
                cx.cancelled().await;
            }));
            let client = Client::builder().era(era).build(runtime.in_memory(&server));
            drop(server);
            let call = async { panic!("it ended: {:?}", client.call_tool("stall", ()).await) };
            smol::future::or(call, let_go.recv()).await.unwrap();
            drop(client);
            assert!(let_go.recv().await.is_err());
        }
    }
}

#[tokio::test]
async fn a_client_in_memory_is_whom_it_says_on_tokio() {
    let (_watchdog, server) = (mcp_testkit::Watchdog::start(), whoami());
    for era in [Era::Legacy, Era::Modern] {
        let connector = || mcp_stdio_tokio::in_memory(&server);
        assert_eq!(me(era, connector()).await, "nobody");
        assert_eq!(me(era, connector().with_principal("alice")).await, "alice");
    }
}

#[test]
fn a_client_in_memory_is_whom_it_says_on_smol() {
    let (_watchdog, server) = (mcp_testkit::Watchdog::start(), whoami());
    for era in [Era::Legacy, Era::Modern] {
        let connector = mcp_stdio_smol::in_memory(&server).with_principal("alice");
        let connector: Box<dyn Connector> = Box::new(connector.on(Smol::default()));
        assert_eq!(smol::block_on(me(era, connector)), "alice");
    }
}

#[test]
fn a_client_refuses_a_principal_that_its_server_would_not_hear_of() {
    let (_watchdog, server) = (mcp_testkit::Watchdog::start(), whoami());
    let connector = || mcp_stdio_smol::in_memory(&server);
    let boxed = || -> Box<dyn Connector> { Box::new(connector()) };
    let all: [Box<dyn Connector>; 3] = [
        Box::new(connector().on(Smol::default()).with_principal("alice")),
        Box::new(boxed().with_principal("alice")),
        Box::new(boxed().with_principal("alice").on(Smol::default())),
    ];
    for connector in all {
        let error = smol::block_on(Client::connect(connector)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("`InMemory::with_principal`"), "{error}");
    }
}

#[test]
fn a_link_with_a_principal_keeps_the_rules_of_a_transport() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let contract = Contract::new().strict();
    let checked = contract.transport(async |server| {
        let (near, far) = mcp_testkit::pair(Smol::default(), 4096);
        (near, async move { server.serve(far.with_principal("alice")).await })
    });
    smol::block_on(checked).unwrap();
}
