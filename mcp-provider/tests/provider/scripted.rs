//! Servers that our own would never be, on the testkit's runtime.

use std::time::Duration;

use mcp_driver::Packet;
use mcp_provider::ServerState::{Failed, Ready, Stopped};
use mcp_provider::{Connector, Error, ErrorKind, Json, Launch, Object, Provider, Runtime, Version};
use mcp_testkit::{Act, Peer, VirtualRuntime};
use serde_json::{Value, json};

use crate::world::{MINUTE, config, names, states};

fn reply(result: Value) -> Act {
    Act::Reply(Json::from(result).into_object().unwrap())
}

fn notify(method: &str) -> Act {
    Act::Write(format!("{}\n", json!({ "jsonrpc": "2.0", "method": method })).into())
}

fn tools(names: &[&str]) -> Act {
    reply(json!({ "tools": names.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>() }))
}

/// A legacy server with tools, whose changes it does not promise to announce.
fn legacy() -> Peer {
    declaring(json!({ "tools": {} }))
}

fn start(peer: &Peer) -> (VirtualRuntime, Provider) {
    let (runtime, peer) = (VirtualRuntime::new(), peer.clone());
    let handle = runtime.handle();
    let connect = move |_: &Launch<'_>| Ok(peer.connector(handle.clone()));
    let provider = Provider::builder(runtime.handle(), connect).start(&config(&["s"]));
    let _ = runtime.block_on(provider.wait_all(MINUTE));
    (runtime, provider)
}

fn pass(runtime: &VirtualRuntime, time: Duration) {
    runtime.block_on(runtime.handle().sleep_until(runtime.handle().now() + time));
}

fn listings(peer: &Peer) -> usize {
    let is_listing = |packet: &&Packet| packet.to_string().contains("tools/list");
    peer.received().iter().filter(is_listing).count()
}

#[test]
fn broken_and_repeated_entries_are_left_out_and_reported() {
    let entries = json!([{ "name": "a", "title": "first" }, { "name": 5 }, { "name": "a" }]);
    let (_runtime, provider) =
        start(&legacy().on("tools/list", [reply(json!({ "tools": entries }))]));
    let listed = provider.registry().snapshot();
    assert_eq!((names(&listed), listed[0].title.as_deref()), (vec!["s__a"], Some("first")));
    let skipped = &provider.status()[0].skipped;
    assert!(skipped[0].starts_with("entry 2: ") && skipped[1].ends_with("s__a"), "{skipped:?}");
}

/// A legacy server that declares these capabilities.
fn declaring(capabilities: Value) -> Peer {
    let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities });
    Peer::new(Version::V2025_06_18).on("initialize", [reply(greeting)])
}

#[test]
fn server_without_tools_is_not_asked_for_them_and_one_that_cannot_list_them_fails() {
    for capabilities in [json!({ "resources": {} }), json!({ "prompts": {} })] {
        let peer = declaring(capabilities);
        let (_runtime, provider) = start(&peer);
        assert_eq!((states(&provider), listings(&peer)), (vec![Ready], 0));
    }
    let (_runtime, provider) = start(&legacy());
    assert_eq!(states(&provider), [Failed]);
}

#[test]
fn tools_of_a_server_that_declares_no_capabilities_are_offered() {
    let greeting = json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} });
    let modern = Peer::new(Version::V2026_07_28).on("server/discover", [reply(greeting)]);
    for peer in [declaring(json!({})), declaring(json!({ "logging": {} })), modern] {
        let peer = peer.on("tools/list", [tools(&["a"])]).on("tools/call", [reply(json!({}))]);
        let (runtime, provider) = start(&peer);
        assert_eq!(names(&provider.registry().snapshot()), ["s__a"]);
        runtime.block_on(provider.registry().call("s__a", ())).unwrap();
    }
}

#[test]
fn server_that_declares_nothing_and_refuses_to_list_is_ready_and_not_asked_again() {
    let peer = declaring(json!({}));
    let (runtime, provider) = start(&peer);
    pass(&runtime, 10 * MINUTE);
    assert!(runtime.block_on(provider.registry().list()).is_empty());
    assert_eq!((states(&provider), listings(&peer)), (vec![Ready], 1));
    assert!(provider.status()[0].error.is_none());
}

#[test]
fn server_that_declares_nothing_is_not_waited_for_long_and_its_late_tools_are_taken() {
    let late = vec![Act::Wait(Duration::from_secs(20)), tools(&["a"])];
    for (script, count) in [(late, 1), (vec![], 0)] {
        let (runtime, provider) = start(&declaring(json!({})).on("tools/list", script));
        assert_eq!((states(&provider), runtime.elapsed().as_secs()), (vec![Ready], 5));
        pass(&runtime, 10 * MINUTE);
        let status = provider.status().remove(0);
        assert!(status.state == Ready && status.tools == count && status.error.is_none());
    }
}

#[test]
fn native_call_keeps_its_timeout_in_the_runtimes_time_across_a_shutdown() {
    let (runtime, provider) = start(&declaring(json!({})));
    provider.registry().insert("hang", |()| std::future::pending::<Result<(), _>>()).unwrap();
    let mut call = provider.registry().call("hang", ()).timeout(10 * MINUTE);
    assert!(runtime.block_on(futures_lite::future::poll_once(&mut call)).is_none());
    runtime.block_on(provider.shutdown());
    assert_eq!(runtime.block_on(call).unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(runtime.elapsed(), 10 * MINUTE);
}

/// When each status changed, for servers that keep dying behind connectors of two types.
fn timeline() -> Vec<(Duration, String)> {
    let runtime = VirtualRuntime::new();
    let dying = [tools(&["a"]), Act::Wait(Duration::from_millis(70)), Act::Crash(1, "oops".into())];
    let (peer, handle) = (legacy().on("tools/list", dying), runtime.handle());
    let connect = move |launch: &Launch<'_>| -> Result<Box<dyn Connector>, Error> {
        let connector = peer.connector(handle.clone());
        Ok(if launch.name() == "a" {
            Box::new(connector)
        } else {
            Box::new(connector.on(handle.clone()))
        })
    };
    let provider = Provider::builder(runtime.handle(), connect).start(&config(&["a", "b", "c"]));
    let mut changes = provider.changes();
    let mut next = || (format!("{:?}", runtime.block_on(changes.next())), runtime.elapsed());
    (0..60).map(|_| next()).map(|(change, time)| (time, change)).collect()
}

#[test]
fn run_on_a_virtual_runtime_is_the_same_each_time() {
    let first = timeline();
    assert!(first.iter().filter(|(_, change)| change.contains("BackingOff")).count() > 9);
    assert_eq!(first, timeline());
}

#[test]
fn listing_without_hints_or_announcements_is_fresh_for_the_default_ttl() {
    let peer = legacy().on("tools/list", [tools(&["old"])]).on("tools/list", [tools(&["new"])]);
    let (runtime, provider) = start(&peer);
    for (minutes, name) in [(4, "s__old"), (1, "s__new")] {
        pass(&runtime, minutes * MINUTE);
        assert_eq!(names(&runtime.block_on(provider.registry().list())), [name]);
    }
}

#[test]
fn server_that_announces_a_change_at_every_listing_is_listed_ever_more_seldom() {
    let peer =
        legacy().on("tools/list", [notify("notifications/tools/list_changed"), tools(&["a"])]);
    let (runtime, provider) = start(&peer);
    pass(&runtime, 10 * MINUTE);
    assert!((10..40).contains(&listings(&peer)), "{}", listings(&peer));
    let before = runtime.elapsed();
    assert_eq!(runtime.block_on(provider.registry().list()).len(), 1);
    assert_eq!(runtime.elapsed(), before);
}

#[test]
fn server_that_refuses_a_subscription_is_restarted_by_the_next_call() {
    let greeting = json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } });
    let peer = Peer::new(Version::V2026_07_28)
        .on("server/discover", [reply(greeting)])
        .on("tools/list", [tools(&["a"])])
        .on("tools/call", [Act::Crash(1, "oops".into())])
        .on("tools/call", [Act::Reply(Object::new())]);
    let (runtime, provider) = start(&peer);
    runtime.block_on(provider.registry().call("s__a", ())).unwrap_err();
    pass(&runtime, MINUTE);
    assert_eq!((states(&provider), peer.links()), (vec![Stopped], 1));
    assert_eq!(provider.status()[0].error.as_ref().unwrap().stderr_tail(), Some("oops"));
    runtime.block_on(provider.registry().call("s__a", ())).unwrap();
    pass(&runtime, MINUTE);
    assert_eq!((states(&provider), listings(&peer)), (vec![Ready], 2));
}

#[test]
fn flood_of_noise_does_not_hide_that_a_server_is_ready() {
    let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} } });
    let peer = Peer::new(Version::V2025_06_18)
        .on("initialize", [reply(greeting), Act::Write(b"noise\n".repeat(20_000))])
        .on("tools/list", [tools(&["a"])]);
    let (_runtime, provider) = start(&peer);
    assert_eq!(states(&provider), [Ready]);
}

#[test]
fn stream_of_changes_shows_the_servers_that_it_knows_in_debug_output() {
    let (_runtime, provider) = start(&legacy());
    assert_eq!(format!("{:?}", provider.changes()), r#"StatusChanges { known: {"s"}, .. }"#);
}
