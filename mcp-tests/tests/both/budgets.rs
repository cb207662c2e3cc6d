//! What the async client and server hold for readers and owners who do not come.

use std::{future::pending, iter};

use mcp_driver::{
    Call, Client, ErrorKind, Event, MemoryTaskStore, Object, Server, ServerBuilder, Started,
    Version, types::*,
};
use mcp_testkit::{Act, Peer, VirtualRuntime};
use serde_json::json;

use crate::virtual_time::*;

const MIB: usize = 1 << 20;

/// A client with a budget of 16 MiB, whose server writes `lines` before it answers a ping.
fn flooded(runtime: &VirtualRuntime, lines: impl Iterator<Item = serde_json::Value>) -> Client {
    let text: String = lines.map(|line| format!("{line}\n")).collect();
    let peer = Peer::new(Version::V2025_11_25)
        .on("ping", [Act::Write(text.into()), Act::Reply(Object::new())]);
    let builder = Client::builder().memory_budget(16 * MIB);
    let client = runtime.block_on(builder.connect(peer.connector(runtime.handle()))).unwrap();
    pass(runtime, 1);
    client
}

#[test]
fn an_unread_stream_of_large_log_messages_keeps_the_last_in_a_sixteenth_of_the_budget() {
    let runtime = VirtualRuntime::new();
    let log = |number: u32| {
        let params =
            json!({ "level": "info", "logger": number.to_string(), "data": "x".repeat(100_000) });
        json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": params })
    };
    let client = flooded(&runtime, (0..50).map(log));
    let mut events = client.events();
    runtime.block_on(client.ping()).unwrap();
    pass(&runtime, 1);

    let kept: Vec<_> = iter::from_fn(|| at_once(events.next())?).collect();
    assert!(matches!(kept[0], Event::Lagged(40)) && kept.len() == 11, "{}", kept.len());
    assert!(matches!(&kept[10], Event::Log(last) if last.logger.as_deref() == Some("49")));
}

#[test]
fn a_result_that_can_never_fit_fails_its_call_and_the_connection_goes_on() {
    let (runtime, server) = (VirtualRuntime::new(), Server::new("wide", "1"));
    server.raw_tool("zeros", |_: Call, given: Object| async move {
        let zeros = vec![0; given["count"].as_u64().unwrap() as usize];
        Ok(ToolResult::default().structured_content(json!({ "zeros": zeros })))
    });
    let client = connect(&runtime, &server, Client::builder().memory_budget(4 * MIB));
    let zeros = |count: u32| runtime.block_on(client.call_tool("zeros", json!({ "count": count })));
    let error = zeros(200_000).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Limit && error.to_string().contains("`memory_budget`"),
        "{error}"
    );
    zeros(20_000).unwrap();
}

/// A server whose task `wait` never ends, and whose task `done` ends at once.
fn with_tasks(settings: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Server {
    let server = settings(Server::builder(Implementation::new("tasks")).tasks()).build();
    server.raw_tool("wait", |cx: Call, _: Object| async move {
        cx.require_task()?;
        pending::<()>().await;
        Ok(())
    });
    server.raw_tool("done", |cx: Call, _: Object| async move { cx.require_task() });
    server
}

/// Starts tasks until one is refused, and gives their number and the refusal.
fn fill(runtime: &VirtualRuntime, client: &Client, size: usize) -> (usize, String) {
    let start = || runtime.block_on(client.start_tool("wait", json!({ "text": "x".repeat(size) })));
    (0..100).find_map(|count| Some((count, start().err()?.to_string()))).unwrap()
}

#[test]
fn one_client_cannot_take_every_place_for_tasks_or_all_of_their_memory() {
    for (size, most, words) in
        [(0, 40, "its share of the 64 tasks"), (MIB / 4, 4, "`memory_budget`")]
    {
        let runtime = VirtualRuntime::new();
        let server =
            with_tasks(|it| it.task_store(MemoryTaskStore::new(64)).memory_budget(16 * MIB));
        let [greedy, modest] = [(); 2].map(|()| connect(&runtime, &server, Client::builder()));
        let (count, refusal) = fill(&runtime, &greedy, size);
        assert!(count == most && refusal.contains(words), "{count}: {refusal}");
        assert!(matches!(runtime.block_on(modest.start_tool("wait", ())), Ok(Started::Task(_))));
    }
}

#[test]
fn a_finished_task_keeps_its_outcome_and_not_its_arguments() {
    let (runtime, server) = (VirtualRuntime::new(), with_tasks(|it| it.memory_budget(16 * MIB)));
    let client = connect(&runtime, &server, Client::builder());
    for _ in 0..20 {
        runtime.block_on(client.call_tool("done", json!({ "text": "x".repeat(MIB) }))).unwrap();
    }
    let used = server.memory_budget().used();
    assert!((1..MIB / 4).contains(&used), "{used}");
}

#[test]
fn a_subscriber_that_does_not_read_gets_a_gap_in_place_of_large_changes() {
    let (runtime, server) = (VirtualRuntime::new(), Server::new("busy", "1"));
    let uri = format!("a:{}", "x".repeat(100_000));
    server.resource(Resource::new("a:b", "any"), |_: Call, ()| async { Ok("") });
    let client = connect(&runtime, &server, Client::builder().memory_budget(16 * MIB));
    let filter = ChangeFilter::new().uris([uri.clone()]);
    let mut changes = runtime.block_on(client.subscribe(filter)).unwrap();
    for _ in 0..50 {
        server.announce(Change::Resource(uri.clone()));
        pass(&runtime, 1);
    }
    let kept: Vec<_> = iter::from_fn(|| at_once(changes.next())??.ok()).collect();
    let whole = kept.iter().filter(|it| **it != Change::Gap).count();
    assert!(whole <= 10 && kept.contains(&Change::Gap), "{whole} of {}", kept.len());
}
