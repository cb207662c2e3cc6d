//! How a client follows a task.

use mcp_proto::Era;
use mcp_session::{CallId, Cancellation, Canceller, ErrorKind, Input, client::CallOptions};
use serde_json::{Value, json};

use crate::{client::*, frames, millis, object, seconds, turns};

fn task(status: &str, more: Value) -> Value {
    let mut task =
        json!({ "taskId": "t", "status": status, "ttlMs": 7_200_000, "pollIntervalMs": 100_000 });
    task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    task
}

fn following() -> (Client, CallId) {
    let mut client = Client::ready(Era::Modern, |_| {});
    let (call, request) = client.send("tools/call");
    client.reply(&request, task("working", json!({ "resultType": "task" })));
    (client, call)
}

#[test]
fn a_task_is_polled_at_its_pace_and_each_question_is_put_once() {
    let (mut client, call) = following();
    client.wait(seconds(99));
    assert!(client.sent().is_empty());
    client.wait(seconds(1));
    let waiting = task("input_required", json!({ "inputRequests": { "q": form() } }));
    let poll = client.expect("tasks/get");
    client.reply(&poll, waiting.clone());
    client.accept();
    let update = client.expect("tasks/update");
    assert_eq!(
        (&update["params"]["taskId"], &update["params"]["inputResponses"]["q"]["action"]),
        (&json!("t"), &json!("accept"))
    );
    client.reply(&update, json!({}));
    let poll = client.expect("tasks/get");
    client.reply(&poll, waiting);
    client.wait(seconds(100));
    let poll = client.expect("tasks/get");
    client.reply(&poll, task("completed", json!({ "result": { "done": "yes" } })));
    assert_eq!(
        (&client.result(call)["done"], client.asks().len(), client.sent()),
        (&"yes".into(), 1, vec![])
    );
}

#[test]
fn a_task_follows_its_ttl_and_not_the_calls_deadline() {
    let (mut client, call) = following();
    for _ in 0..71 {
        client.wait(seconds(100));
        let poll = client.expect("tasks/get");
        client.reply(&poll, task("working", json!({})));
    }
    client.wait(seconds(100));
    assert!(client.error(call).to_string().contains("its task outlived"));
}

#[test]
fn a_task_is_cancelled_with_its_own_method_and_fails_with_its_own_error() {
    let (mut client, call) = following();
    client
        .run(|session, now| session.cancel(now, call, Cancellation::new(Canceller::Caller, "why")));
    assert_eq!(client.expect("tasks/cancel")["params"]["taskId"], "t");

    let (mut client, call) = following();
    client.wait(seconds(100));
    let poll = client.expect("tasks/get");
    client.reply(&poll, task("failed", json!({ "error": { "code": 7, "message": "broke" } })));
    assert_eq!(client.error(call).rpc().unwrap().message, "broke");
}

/// Answers the next poll, which must come after just this long.
fn poll_in(client: &mut Client, wait: u64, task: Value) {
    client.wait(millis(wait - 1));
    assert!(client.sent().is_empty());
    client.wait(millis(1));
    let poll = client.expect("tasks/get");
    client.reply(&poll, task);
}

#[test]
fn a_task_without_a_pace_or_with_none_at_all_is_polled_at_a_sane_one() {
    let (mut client, call) = following();
    poll_in(&mut client, 100_000, json!({ "taskId": "t", "status": "working" }));
    poll_in(&mut client, 1000, task("working", json!({ "pollIntervalMs": 0 })));
    poll_in(&mut client, 10, task("pondering", json!({ "pollIntervalMs": 0 })));
    poll_in(&mut client, 10, task("completed", json!({ "result": {} })));
    client.result(call);
}

#[test]
fn a_task_that_has_moved_on_at_its_birth_is_polled_at_once_for_the_details() {
    for status in ["completed", "failed", "input_required"] {
        let mut client = modern();
        let (_, request) = client.send("tools/call");
        client.reply(&request, task(status, json!({ "resultType": "task" })));
        assert_eq!(client.methods(), ["tasks/get"]);
    }
}

#[test]
fn a_task_that_ends_badly_ends_its_call_and_is_not_cancelled() {
    for (last, kind, text) in [
        (
            task("cancelled", json!({ "statusMessage": "by hand" })),
            ErrorKind::Cancelled,
            "the server: by hand",
        ),
        (task("completed", json!({})), ErrorKind::Protocol, "it is completed but has no outcome"),
        (json!({ "status": "working" }), ErrorKind::Protocol, "taskId"),
    ] {
        let (mut client, call) = following();
        poll_in(&mut client, 100_000, last);
        let error = client.error(call);
        assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
        assert!(client.sent().is_empty());
    }
}

#[test]
fn a_detached_call_ends_with_its_task() {
    let mut client = modern();
    let call = client.call_with("tools/call", |options| options.detach = true);
    let request = client.next();
    client.reply(&request, task("working", json!({ "resultType": "task" })));
    assert_eq!((&client.result(call)["taskId"], client.sent()), (&"t".into(), vec![]));
}

#[test]
fn a_running_task_can_be_joined_or_only_looked_at() {
    for (detach, single_exchange) in [(false, false), (true, false), (false, true)] {
        let (mut client, mut options) = (modern(), CallOptions::default());
        (options.detach, options.single_exchange) = (detach, single_exchange);
        let call = client.run(|session, now| session.join_task(now, "t", options));
        let (poll, done) = (client.expect("tasks/get"), task("completed", json!({ "result": {} })));
        assert_eq!(poll["params"]["taskId"], "t");
        client.reply(&poll, done.clone());
        assert_eq!(
            client.result(call),
            object(if detach || single_exchange { done } else { json!({}) })
        );
    }
}

#[test]
fn each_request_about_a_joined_task_carries_the_calls_meta() {
    let (mut client, mut options) = (modern(), CallOptions::default());
    options.meta.insert("traceparent", "x");
    let call = client.run(|session, now| session.join_task(now, "t", options));
    let first = client.next();
    client.reply(&first, task("working", json!({})));
    client.wait(seconds(100));
    let poll = client.expect("tasks/get");
    client.cancel(call);
    for request in [first, poll, client.sent().pop().unwrap()] {
        assert_eq!(request["params"]["_meta"]["traceparent"], "x", "{request}");
    }
}

#[test]
fn a_short_ttl_or_the_callers_own_timeout_ends_a_task_and_is_named() {
    for (timeout, ttl, text) in
        [(None, 5000, "its task outlived"), (Some(seconds(5)), 900_000, "timeout of 5s")]
    {
        let mut client = modern();
        let call = client.call_with("tools/call", |options| options.timeout = timeout);
        let request = client.next();
        client.reply(&request, task("working", json!({ "resultType": "task", "ttlMs": ttl })));
        assert!(client.expires_in(call, seconds(5)).contains(text));
        assert_eq!(client.methods(), ["tasks/cancel"]);
    }
}

#[test]
fn a_task_is_cancelled_by_a_close_and_during_a_repeated_handshake() {
    let (mut client, _) = following();
    client.session.close(client.now, Cancellation::closed());
    let last = frames(turns().map_while(|()| client.session.poll_transmit(client.now)));
    assert_eq!(last[0]["method"], "tasks/cancel");

    let (mut client, call) = following();
    client.input(Input::Expired);
    client.cancel(call);
    client.greet(Era::Modern);
    assert_eq!(client.methods(), ["tasks/cancel"]);
}

#[test]
fn no_server_is_started_only_to_cancel_a_task() {
    let (mut client, call) = following();
    client.crash();
    client.cancel(call);
    assert_eq!((client.links.len(), client.session.entries()), (1, 0));
}

#[test]
fn a_tasks_cancellation_that_waited_for_a_handshake_is_still_sent_by_a_close() {
    let (mut client, call) = following();
    client.input(Input::Expired);
    client.cancel(call);
    client.greet(Era::Modern);
    client.session.close(client.now, Cancellation::closed());
    let last = frames(turns().map_while(|()| client.session.poll_transmit(client.now)));
    assert_eq!(last[0]["method"], "tasks/cancel");
}
