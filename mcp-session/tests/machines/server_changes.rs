//! How a server tells its clients of changes, in both eras.

use mcp_proto::{
    ErrorCode, Notification, RpcError,
    types::{Change, Feature, Task, TaskStatus},
};
use mcp_session::{
    Error, ErrorKind, ExchangeId, Input, Transmit,
    server::{Event, Outcome},
};
use serde_json::{Value, json};

use crate::{object, server::*};

const STREAM: &str = "io.modelcontextprotocol/subscriptionId";

fn everything() -> Value {
    json!({ "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true, "resourceSubscriptions": ["a:b"], "taskIds": ["t"] })
}

/// What is sent for a change.
fn told(server: &mut Server, change: Change) -> Vec<Value> {
    server.session.announce(&change, None);
    server.sent()
}

/// How many messages a broadcast makes.
fn broadcast(server: &mut Server, method: &str, params: Value) -> usize {
    server.session.broadcast(Notification::new(method, object(params)));
    server.sent().len()
}

#[test]
fn a_stream_is_granted_what_is_both_asked_for_and_offered() {
    let partly = Server::new(None, |options| {
        options.capabilities.tools = Some(Feature::new().list_changed(false));
        options.capabilities.resources = Some(Feature::new().list_changed(true));
    });
    for (mut server, asked, granted) in [
        (Server::plain().offering(), everything(), everything()),
        (Server::plain().offering(), json!({ "toolsListChanged": false }), json!({})),
        (Server::plain(), everything(), json!({})),
        (partly, everything(), json!({ "resourcesListChanged": true })),
    ] {
        let first = server.ask(listen(7, asked));
        assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
        assert_eq!(first["params"], json!({ "notifications": granted, "_meta": { STREAM: 7 } }));
    }
}

#[test]
fn a_change_goes_to_each_stream_that_wants_it_until_that_is_cancelled() {
    let mut server = Server::plain().offering();
    assert!(!server.session.is_listening());
    server.ask(listen(1, json!({ "toolsListChanged": true })));
    server.ask(listen(2, everything()));
    assert!(server.session.is_listening());
    let streams = |server: &mut Server, change| -> Vec<_> {
        told(server, change).iter().map(|it| it["params"]["_meta"][STREAM].clone()).collect()
    };
    assert_eq!(streams(&mut server, Change::Tools), [1, 2]);
    assert_eq!(streams(&mut server, Change::Resource("a:b".into())), [2]);
    server.feed(cancel(2));
    assert_eq!(streams(&mut server, Change::Tools), [1]);
}

#[test]
fn a_stream_is_not_cancelled_by_an_id_that_something_else_has_too() {
    for other in [call(1), listen(1, json!({}))] {
        let mut server = Server::plain().offering();
        server.feed(listen(1, everything()));
        server.feed(other);
        server.sent();
        server.feed(cancel(1));
        assert_eq!(told(&mut server, Change::Tools).len(), 1);
    }
}

#[test]
fn a_task_is_announced_only_to_its_owner_and_other_changes_to_anyone() {
    let mut server = Server::new(Some("ann"), |_| {}).offering();
    server.ask(listen(1, everything()));
    let task = Change::Task(Box::new(Task::new("t", TaskStatus::Working)));
    for (change, owner, count) in [
        (&task, Some("ann"), 1),
        (&task, Some("bob"), 0),
        (&task, None, 0),
        (&Change::Tools, None, 1),
    ] {
        server.session.announce(change, owner);
        assert_eq!(server.sent().len(), count, "{change:?} {owner:?}");
    }
}

#[test]
fn a_filter_that_is_wrong_too_long_or_undeclared_is_refused() {
    let mut undeclared = listen(1, json!({ "taskIds": [] }));
    undeclared["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let long = |tasks: &[&str]| {
        listen(1, json!({ "resourceSubscriptions": ["a", "b"], "taskIds": tasks }))
    };
    for (request, code) in [
        (listen(1, json!(5)), json!(-32602)),
        (long(&["t"]), Value::Null),
        (long(&["t", "u"]), json!(-32602)),
        (listen(1, json!({ "taskIds": ["t", "u", "v", "w"] })), json!(-32602)),
        (undeclared, json!(-32021)),
    ] {
        let mut server = Server::new(None, |options| options.max_in_flight = 3).offering();
        assert_eq!(server.ask(request.clone())["error"]["code"], code, "{request}");
    }
}

#[test]
fn streams_count_against_the_limit_of_calls() {
    let mut server = Server::new(None, |options| options.max_in_flight = 3);
    [1, 2].into_iter().for_each(|id| _ = server.ask(listen(id, json!({}))));
    server.start(call(3));
    assert!(server.ask(call(4))["error"].to_string().contains("`max_in_flight`"));
}

#[test]
fn a_shutdown_ends_a_stream_with_a_result_and_on_a_shared_channel_with_a_notice_too() {
    let mut server = Server::plain();
    server.feed(listen(1, json!({})));
    server.feed_via(5, listen(2, json!({})));
    server.sent();
    server.session.shutdown(server.now);
    let [result, notice, other] = &server.sent()[..] else { panic!() };
    assert_eq!((&result["id"], &result["result"]["resultType"]), (&json!(1), &json!("complete")));
    assert_eq!(
        (&notice["method"], &notice["params"]["requestId"]),
        (&json!("notifications/cancelled"), &json!(1))
    );
    assert_eq!(other["result"]["_meta"][STREAM], 2);
}

#[test]
fn a_stream_lives_and_ends_on_its_own_exchange() {
    let (mut server, id) = (Server::plain().offering(), ExchangeId::new(5));
    server.feed_via(5, listen(1, everything()));
    assert!(
        matches!(server.transmits()[..], [Transmit::Send { within, .. }] if within == Some(id))
    );
    server.input(Input::ended(id, Error::new(ErrorKind::Disconnected, "gone")));
    server.session.announce(&Change::Tools, None);
    assert_eq!(server.transmits(), [Transmit::abandon(id, None)]);
}

#[test]
fn a_legacy_client_hears_of_the_lists_that_its_handshake_promised() {
    let lists = [Change::Tools, Change::Prompts, Change::Resources];
    for (mut server, count) in [
        (Server::plain().offering().greet("2025-06-18"), 1),
        (Server::greeted("2025-06-18").offering(), 0),
        (Server::plain().offering(), 0),
    ] {
        assert_eq!(lists.clone().map(|change| told(&mut server, change).len()), [count; 3]);
    }
    assert!(Server::greeted("2025-06-18").session.is_listening());
}

#[test]
fn a_legacy_client_hears_of_a_resource_while_it_is_subscribed_to_it() {
    let mut server = Server::new(None, |it| it.max_in_flight = 2).offering().greet("2025-06-18");
    for (method, uri, code, count) in [
        ("resources/subscribe", "a:1", None, 1),
        ("resources/subscribe", "a:2", None, 1),
        ("resources/subscribe", "a:2", None, 1),
        ("resources/subscribe", "a:3", Some(-32602), 0),
        ("resources/unsubscribe", "a:1", None, 0),
    ] {
        assert_eq!(
            server.ask(legacy(1, method, json!({ "uri": uri })))["error"]["code"],
            json!(code)
        );
        assert_eq!(told(&mut server, Change::Resource(uri.into())).len(), count);
    }
    assert_eq!(server.ask(legacy(1, "resources/subscribe", json!({})))["error"]["code"], -32602);
}

#[test]
fn a_server_that_declares_no_subscriptions_takes_none() {
    let request = legacy(1, "resources/subscribe", json!({ "uri": "a:b" }));
    assert_eq!(Server::greeted("2025-06-18").ask(request)["error"]["code"], -32601);
}

#[test]
fn a_broadcast_reaches_only_a_legacy_client_and_keeps_to_its_log_level() {
    assert_eq!(broadcast(&mut Server::plain(), "example/news", json!({})), 0);
    let mut server = Server::greeted("2025-06-18");
    server.ask(legacy(1, "logging/setLevel", json!({ "level": "warning" })));
    assert_eq!(broadcast(&mut server, "example/news", json!({})), 1);
    for (level, count) in [("notice", 0), ("warning", 1), ("error", 1)] {
        assert_eq!(
            broadcast(&mut server, "notifications/message", json!({ "level": level })),
            count
        );
    }
}

#[test]
fn a_closed_session_says_nothing_more() {
    let mut server = Server::plain().offering().greet("2025-06-18");
    server.input(Input::Eof);
    assert!(matches!(server.events()[..], [Event::Closed]));
    server.feed(legacy(1, "ping", json!({})));
    assert_eq!(broadcast(&mut server, "example/news", json!({})), 0);
    assert!(told(&mut server, Change::Tools).is_empty() && server.events().is_empty());
}

fn completes(server: &mut Server, id: &str) -> usize {
    broadcast(server, "notifications/elicitation/complete", json!({ "elicitationId": id }))
}

#[test]
fn the_end_of_a_url_elicitation_goes_once_to_the_client_that_was_sent_its_start() {
    let (mut server, mut stranger) = (Server::greeted("2025-11-25"), Server::greeted("2025-11-25"));
    let mut run = server.start(legacy(1, "tools/call", json!({})));
    let params = object(json!({ "mode": "url", "url": "https://a.example", "elicitationId": "e" }));
    run.inputs.ask(&run.request, "login", "elicitation/create", params).unwrap();
    server.session.finish(server.now, run.id, Outcome::Ask(run.inputs));
    assert_eq!(server.only()["params"]["elicitationId"], "e");
    assert_eq!(completes(&mut stranger, "e"), 0);
    assert_eq!(["other", "e", "e"].map(|id| completes(&mut server, id)), [0, 1, 0]);
}

#[test]
fn the_latest_elicitations_that_an_error_required_can_be_completed_in_their_revision() {
    for (version, counts) in [("2025-11-25", [0, 1, 1, 0]), ("2025-06-18", [0; 4])] {
        let mut server = Server::new(None, |options| options.max_in_flight = 2).greet(version);
        let run = server.start(legacy(1, "tools/call", json!({})));
        let required = ["a", "b", "c", "c"].map(|id| json!({ "elicitationId": id }));
        let error = RpcError::new(ErrorCode::URL_ELICITATION_REQUIRED, "log in");
        let error = error.data(json!({ "elicitations": required }));
        server.session.finish(server.now, run.id, Outcome::Error(error));
        server.sent();
        assert_eq!(["a", "b", "c", "c"].map(|id| completes(&mut server, id)), counts);
    }
}

#[test]
fn the_subscribed_resources_of_both_eras_can_be_listed() {
    let mut server = Server::plain().offering().greet("2025-11-25");
    server.ask(listen(1, everything()));
    server.ask(legacy(2, "resources/subscribe", json!({ "uri": "a:old" })));
    assert!(server.session.subscribed_uris().eq(["a:b", "a:old"]));
}
