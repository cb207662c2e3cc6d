//! What `Debug` shows: each type's name and state, and nothing that may be a secret.

use std::{
    fmt::Debug,
    io,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_driver::{
    Bytes, Call, Client, Clock, Command, Connection, Connector, Dialer, Limits, MessageSocket,
    Messages, Reactor, Runtime, Server, Smol, StdioConnector, Timer, internal::TaskRunner,
    types::*,
};
use mcp_testkit::{VirtualRuntime, pair};
use serde_json::json;

use crate::{ports::Script, virtual_time::connect};

const SECRET: &str = "hunter2";

#[track_caller]
fn shows(value: &impl Debug, parts: &[&str]) {
    let text = format!("{value:?}");
    assert!(parts.iter().all(|part| text.contains(part)) && !text.contains(SECRET), "{text}");
}

/// Stands in for a socket or a reactor that is never used.
#[derive(Debug)]
struct Unused;

impl MessageSocket for Unused {
    fn poll_receive(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        Poll::Pending
    }

    fn poll_send(&mut self, _: &mut Context<'_>, _: &Bytes) -> Poll<io::Result<()>> {
        Poll::Pending
    }
}

impl Reactor for Unused {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(Smol::default())
    }

    #[cfg(unix)]
    fn watch(
        &self,
        _: Arc<std::os::fd::OwnedFd>,
        _: mcp_driver::Interest,
    ) -> io::Result<Box<dyn mcp_driver::Watch>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[test]
fn a_command_shows_its_program_and_the_names_of_its_variables() {
    let command = Command::new("my-server").arg(SECRET).env("API_KEY", SECRET);
    shows(&command, &["Command", "my-server", "API_KEY"]);
    shows(&mcp_driver::ChildConnector::new(command, Unused), &["ChildConnector", "my-server"]);
    shows(&mcp_driver::Stderr::discard(), &["Stderr", "discards: true"]);
    shows(&mcp_driver::Stderr::writer(io::sink()), &["Stderr", "discards: false"]);
}

#[test]
fn connectors_and_timers_show_their_names() {
    let messages = || Messages::new(Unused, Smol::default);
    shows(&messages(), &["Messages"]);
    shows(&Dialer::new(move |_| std::future::ready(Ok(messages())), Smol::default), &["Dialer"]);
    shows(&Script::default().streams(Smol::default()), &["Streams"]);
    shows(&StdioConnector::new(Unused), &["StdioConnector"]);
    shows(&Timer::default(), &["Timer"]);
}

#[test]
fn both_roles_show_their_state_and_no_arguments() {
    let runtime = VirtualRuntime::new();
    let builder = Server::builder(Implementation::new("shown")).max_rounds(17).tasks();
    shows(&builder, &["ServerBuilder", "max_rounds: 17"]);
    let server = builder.build();
    server.raw_tool("look", |cx: Call, _: mcp_driver::Json| async move { Ok(format!("{cx:?}")) });
    shows(&server, &["Server", "tools: true"]);
    shows(&TaskRunner::new(&server, &Clock::new(Arc::new(runtime.handle()))), &["TaskRunner"]);
    let link = pair(runtime.handle(), 1).0.connect(Arc::new(runtime.handle()), Limits::default());
    let link = runtime.block_on(link).unwrap();
    shows(&Connection::new(&server, Arc::new(runtime.handle()), link), &["Connection", "calls: 0"]);

    let builder = Client::builder().max_pages(19);
    shows(&builder, &["ClientBuilder", "max_pages: 19"]);
    let client = connect(&runtime, &server, builder);
    shows(&client, &["Client", "Ready"]);
    let call = client.call_tool("look", json!({ "password": SECRET }));
    shows(&call, &["CallFuture"]);
    shows(&runtime.block_on(call).unwrap().text(), &["Call", "tools/call"]);
    let changes = runtime.block_on(client.subscribe(ChangeFilter::lists())).unwrap();
    shows(&changes, &["Subscription", "tools: Some(true)"]);
}
