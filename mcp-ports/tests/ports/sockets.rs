//! The Unix socket and WebSocket examples.

use async_tungstenite::tungstenite::{Error, Message, client::IntoClientRequest};
use futures_util::StreamExt;
use mcp_driver::{Client, Delivery, ErrorKind, Server};
use mcp_testkit::contract::Contract;
use smol::net::{TcpListener, TcpStream};
use tokio::net::UnixListener;

use crate::{unix, websocket};

#[test]
fn examples_run() {
    let _watchdog = mcp_testkit::Watchdog::start();
    unix::main().unwrap();
    websocket::main().unwrap();
}

#[tokio::test]
async fn unix_socket_keeps_the_contract() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    let open = async |server| {
        count += 1;
        let path = folder.path().join(count.to_string());
        let listener = UnixListener::bind(&path).unwrap();
        (unix::socket::connector(path), unix::socket::serve(server, listener))
    };
    Contract::new().strict().transport(open).await.unwrap();
}

#[tokio::test]
async fn dialer_names_a_missing_socket_and_finds_each_new_server() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mcp.sock");
    let client = Client::builder().build(unix::socket::connector(path.clone()));
    let error = client.ping().await.unwrap_err();
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Connect, Delivery::NotSent));
    assert!(error.to_string().contains("mcp.sock"), "{error}");

    let mut events = client.events();
    for name in ["first", "second"] {
        let listener = UnixListener::bind(&path).unwrap();
        let serving = tokio::spawn(unix::socket::serve(Server::new(name, "1"), listener));
        assert_eq!(client.ready().await.unwrap().implementation.as_ref().unwrap().name, name);
        while !matches!(events.next().await.unwrap(), mcp_driver::Event::Ready(_)) {}
        serving.abort();
        while !matches!(events.next().await.unwrap(), mcp_driver::Event::Down(_)) {}
        std::fs::remove_file(&path).unwrap();
    }
}

#[test]
fn websocket_keeps_the_contract() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let open = async |server| {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        (websocket::connector(listener.local_addr().unwrap()), websocket::serve(server, listener))
    };
    smol::block_on(Contract::new().strict().transport(open)).unwrap();
}

#[test]
fn websocket_example_is_under_150_lines() {
    assert!(include_str!("../../examples/websocket.rs").lines().count() < 150);
}

#[test]
fn websocket_server_refuses_web_pages_and_does_not_take_a_ping_for_a_message() {
    let _watchdog = mcp_testkit::Watchdog::start();
    smol::block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let _serving = smol::spawn(websocket::serve(Server::new("s", "1"), listener));
        let open = async |request| {
            async_tungstenite::client_async(request, TcpStream::connect(address).await.unwrap())
                .await
        };

        let plain = format!("ws://{address}/").into_client_request().unwrap();
        let mut page = plain.clone();
        page.headers_mut().insert("origin", "https://page.example".parse().unwrap());
        assert!(matches!(open(page).await, Err(Error::Http(it)) if it.status() == 403));

        let (mut socket, _) = open(plain).await.unwrap();
        socket.send(Message::Ping("there?".into())).await.unwrap();
        socket.send(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#.into()).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap().is_pong());
        let reply = socket.next().await.unwrap().unwrap();
        assert_eq!(reply, r#"{"jsonrpc":"2.0","id":1,"result":{}}"#.into());
    });
}
