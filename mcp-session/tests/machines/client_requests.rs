//! What a client's requests carry in each revision.

use mcp_proto::{Era, Object, Version, types::LogLevel};
use mcp_session::{Transmit, client::CallOptions};
use serde_json::{Value, json};

use crate::{client::*, object};

#[test]
fn the_log_level_is_set_again_before_the_first_call_on_a_new_link() {
    let mut client = Client::ready(Era::Legacy, |_| {});
    client.run(|session, now| session.set_log_level(now, LogLevel::Error));
    client.crash();
    client.call_with("tools/call", |_| {});
    client.greet(Era::Legacy);
    assert_eq!(client.expect("logging/setLevel")["params"]["level"], "error");
    client.expect("tools/call");
}

fn meta<'a>(request: &'a Value, key: &str) -> &'a Value {
    &request["params"]["_meta"][format!("io.modelcontextprotocol/{key}")]
}

#[test]
fn each_modern_request_says_who_sends_it_and_a_legacy_one_does_not() {
    for (tasks, can) in [
        (true, json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } })),
        (false, json!({ "elicitation": {} })),
    ] {
        let (_, request) =
            Client::ready(Era::Modern, |options| options.tasks = tasks).send("tools/list");
        assert_eq!(meta(&request, "protocolVersion"), "2026-07-28");
        assert_eq!(meta(&request, "clientInfo")["name"], "test");
        assert_eq!(
            (meta(&request, "clientCapabilities"), meta(&request, "logLevel")),
            (&can, &Value::Null)
        );
    }
    assert!(meta(&legacy().send("tools/list").1, "protocolVersion").is_null());
}

#[test]
fn each_handshake_says_who_the_client_is() {
    let mut client = Client::new(|_| {});
    client.connect();
    let probe = client.expect("server/discover");
    assert_eq!(meta(&probe, "clientInfo")["name"], "test");
    client.reply(&probe, json!({}));
    let params = client.expect("initialize")["params"].take();
    assert_eq!(params["clientInfo"]["name"], "test");
    assert_eq!(params["capabilities"], json!({ "elicitation": {} }));
}

#[test]
fn a_call_carries_its_own_meta_and_asks_for_progress_only_if_it_has_a_use_for_it() {
    let mut client = legacy();
    client.call_with("tools/list", |options| options.meta = Object::new().with("traceparent", "x"));
    assert_eq!(client.next()["params"]["_meta"], json!({ "traceparent": "x" }));
    client.call_with("tools/call", |_| {});
    for request in [client.next(), client.send("tools/list").1] {
        assert_eq!(request["params"]["_meta"]["progressToken"], request["id"]);
    }
}

#[test]
fn a_ping_is_a_discovery_in_the_modern_era() {
    for (mut client, method) in [(legacy(), "ping"), (modern(), "server/discover")] {
        client.call_with("ping", |_| {});
        assert_eq!(client.methods(), [method]);
    }
}

#[test]
fn a_completion_has_no_context_in_a_revision_that_lacks_it() {
    for (version, has_context) in [(Version::V2025_03_26, false), (Version::V2025_06_18, true)] {
        let mut client = Client::new(|options| options.versions = vec![version]);
        let params = object(json!({ "context": {} }));
        client.run(|it, now| it.call(now, "completion/complete", params, CallOptions::default()));
        let initialize = client.next();
        client.reply(&initialize, json!({ "protocolVersion": version.as_str() }));
        assert_eq!(client.sent()[1]["params"].get("context").is_some(), has_context);
    }
}

#[test]
fn a_notification_ends_when_it_is_sent_or_if_its_revision_has_dropped_it() {
    for (mut client, method, is_sent) in [
        (modern(), "example/news", true),
        (legacy(), "notifications/roots/list_changed", true),
        (modern(), "notifications/roots/list_changed", false),
    ] {
        let call = client.run(|session, now| session.notify(now, method, Object::new()));
        assert!(client.outcome(call).is_none());
        match (&client.transmits()[..], is_sent) {
            ([Transmit::Send { frame, .. }], true) => assert!(!frame.is_request()),
            ([], false) => {}
            other => panic!("{other:?}"),
        }
        client.result(call);
    }
}

#[test]
fn a_new_log_level_reaches_the_server_in_the_way_of_its_era() {
    let mut client = modern();
    client.run(|session, now| session.set_log_level(now, LogLevel::Debug));
    assert_eq!(meta(&client.send("tools/list").1, "logLevel"), "debug");

    let mut client = legacy();
    client.call_with("tools/list", |_| {});
    client.run(|session, now| session.set_log_level(now, LogLevel::Debug));
    assert_eq!(client.methods(), ["logging/setLevel", "tools/list"]);
}

#[test]
fn a_server_that_does_not_log_is_sent_no_level() {
    let mut client = Client::new(|options| {
        (options.versions, options.log_level) = (vec![Version::V2025_11_25], Some(LogLevel::Info));
    });
    client.connect();
    let initialize = client.next();
    client.reply(&initialize, json!({ "protocolVersion": "2025-11-25", "capabilities": {} }));
    assert_eq!(client.methods(), ["notifications/initialized"]);
}

#[test]
fn the_clients_own_requests_are_bounded_whether_or_not_the_server_reads() {
    for reads in [true, false] {
        let mut client = Client::ready(Era::Legacy, |options| options.max_in_flight = 4);
        let mut sent = 0;
        for _ in 0..100 {
            client.run(|session, now| session.set_log_level(now, LogLevel::Debug));
            match reads {
                true => sent += client.sent().len(),
                false => client.wait(crate::seconds(60)),
            }
        }
        sent += client.methods().iter().filter(|it| *it == "logging/setLevel").count();
        assert_eq!(sent, 8, "twice `max_in_flight`");
    }
}
