//! A client's calls: admission, cancellation, and when one is sent again.

use mcp_proto::{Era, Object};
use mcp_session::{Cancellation, Canceller, Delivery, Error, ErrorKind, Input};
use serde_json::{Value, json};

use crate::{client::*, seconds};

#[test]
fn late_reply_after_cancel_is_dropped() {
    let mut client = modern();
    let ((cancelled, first), (other, second)) =
        (client.send("tools/call"), client.send("tools/call"));
    client.run(|session, now| {
        session.cancel(now, cancelled, Cancellation::new(Canceller::Caller, "why"))
    });
    assert_eq!(
        client.expect("notifications/cancelled")["params"],
        json!({ "requestId": first["id"], "reason": "why" })
    );
    client.reply(&first, json!({ "for": "first" }));
    client.reply(&second, json!({ "for": "second" }));
    assert_eq!(client.error(cancelled).delivery(), Delivery::MaybeExecuted);
    assert_eq!((&client.result(other)["for"], client.links.len()), (&"second".into(), 1));
}

#[test]
fn a_call_that_the_link_never_took_was_not_sent() {
    let mut client = modern();
    let call = client.call_with("tools/call", |_| {});
    client.wait(seconds(60));
    assert_eq!((client.error(call).delivery(), client.sent()), (Delivery::NotSent, vec![]));
}

#[test]
fn calls_past_the_limit_are_refused() {
    let mut client = Client::ready(Era::Modern, |options| options.max_in_flight = 1);
    let (_, request) = client.send("tools/call");
    let refused = client.call_with("tools/call", |_| {});
    assert!(client.error(refused).to_string().contains("raise `max_in_flight`"));
    client.reply(&request, json!({}));
    client.send("tools/call");
}

#[test]
fn after_a_crash_only_what_is_safe_is_sent_again() {
    let mut client = modern();
    let ((ran, _), (reads, _)) = (client.send("tools/call"), client.send("tools/list"));
    let waiting = client.call_with("tools/call", |_| {});
    client.crash();
    assert_eq!(client.error(ran).delivery(), Delivery::MaybeExecuted);
    client.greet(Era::Modern);
    let (_, request) = (client.expect("tools/list"), client.expect("tools/call"));
    client.reply(&request, json!({}));
    client.result(waiting);
    // A read that kills the server is not tried for ever.
    client.crash();
    assert_eq!(client.error(reads).kind(), ErrorKind::Disconnected);
}

#[test]
fn a_call_is_sent_again_only_as_often_as_its_delivery_allows() {
    for (method, repeatable, delivery, sends) in [
        ("tools/call", false, Delivery::NotSent, 4),
        ("tools/call", false, Delivery::Refused, 2),
        ("tools/call", false, Delivery::MaybeExecuted, 1),
        ("tools/call", true, Delivery::MaybeExecuted, 2),
        ("resources/read", false, Delivery::MaybeExecuted, 2),
        ("prompts/list", false, Delivery::MaybeExecuted, 2),
        ("example/write", false, Delivery::MaybeExecuted, 1),
    ] {
        let mut client = modern();
        let call = client.call_with(method, |options| options.repeatable = repeatable);
        for _ in 0..sends {
            let request = client.expect(method);
            client
                .end(&request, Error::new(ErrorKind::Disconnected, "cut").with_delivery(delivery));
        }
        assert_eq!((client.error(call).delivery(), client.sent()), (delivery, vec![]), "{method}");
    }
}

#[test]
fn a_failure_that_will_not_pass_is_final_and_tells_the_worst_of_all_attempts() {
    let mut client = modern();
    let (call, first) = client.send("tools/list");
    client.end(&first, Error::new(ErrorKind::Disconnected, "cut").with_delivery(Delivery::Refused));
    let second = client.expect("tools/list");
    client.end(&second, Error::new(ErrorKind::Unauthorized, "401"));
    let error = client.error(call);
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Unauthorized, Delivery::Refused));
}

#[test]
fn a_call_that_is_cancelled_in_the_queue_is_never_heard_of() {
    let mut client = modern();
    let call = client.call_with("tools/call", |_| {});
    client.cancel(call);
    client.cancel(call);
    assert_eq!((client.error(call).delivery(), client.transmits()), (Delivery::NotSent, vec![]));
}

#[test]
fn a_cancel_during_a_repeated_handshake_still_tells_the_server() {
    let mut client = legacy();
    let (call, request) = client.send("tools/call");
    client.input(Input::Expired);
    client.expect("initialize");
    client.cancel(call);
    assert_eq!(client.expect("notifications/cancelled")["params"]["requestId"], request["id"]);
}

#[test]
fn subscriptions_count_against_the_limit_too() {
    let mut client = Client::ready(Era::Modern, |options| options.max_in_flight = 3);
    let subscribe =
        |client: &mut Client| client.run(|it, now| it.subscribe(now, Default::default()));
    let admitted =
        [subscribe(&mut client), client.call_with("ping", |_| {}), subscribe(&mut client)];
    assert!(admitted.iter().all(|call| client.outcome(*call).is_none()));
    for refused in [subscribe(&mut client), client.call_with("ping", |_| {})] {
        assert_eq!(client.error(refused).kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_connect_ends_at_once_when_the_server_is_ready_and_other_calls_go_on() {
    let mut client = Client::new(|_| {});
    let call = client.call_with("tools/call", |_| {});
    client.greet(Era::Modern);
    let connect = client.connect();
    assert_eq!((client.result(connect), client.outcome(call).is_none()), (Object::new(), true));
    assert_eq!(client.methods(), ["tools/call"]);
}

#[test]
fn calls_whose_headers_are_refused_share_one_listing_and_are_sent_once_more() {
    let mut client = modern();
    let calls = [client.send("tools/call"), client.send("tools/call")];
    calls.iter().for_each(|(_, request)| client.refuse(request, -32020, Value::Null));
    let listing = client.expect("tools/list");
    assert!(client.sent().is_empty());
    client.reply(&listing, json!({ "tools": [] }));
    let again = [client.expect("tools/call"), client.expect("tools/call")];
    client.reply(&again[0], json!({}));
    client.refuse(&again[1], -32020, Value::Null);
    client.result(calls[0].0);
    assert_eq!((client.error(calls[1].0).kind(), client.sent()), (ErrorKind::Rpc, vec![]));

    let (late, request) = client.send("tools/call");
    client.refuse(&request, -32020, Value::Null);
    client.expect("tools/list");
    client.cancel(late);
    assert_eq!(client.error(late).delivery(), Delivery::Refused);
}

#[test]
fn no_listing_is_made_where_it_cannot_help() {
    for (mut client, method, code) in [
        (legacy(), "tools/call", -32020),
        (modern(), "prompts/get", -32020),
        (modern(), "tools/call", -32602),
        (legacy(), "tools/call", -32022),
    ] {
        let (call, request) = client.send(method);
        client.refuse(&request, code, Value::Null);
        assert_eq!((client.error(call).kind(), client.sent()), (ErrorKind::Rpc, vec![]));
    }
}

#[test]
fn a_modern_server_that_drops_its_revision_is_greeted_again_and_gets_the_call() {
    let mut client = modern();
    let (call, request) = client.send("tools/call");
    client.refuse(&request, -32022, json!({ "supported": ["2025-11-25"] }));
    client.greet(Era::Legacy);
    let request = client.expect("tools/call");
    client.reply(&request, json!({}));
    client.result(call);
}

#[test]
fn entries_show_all_that_a_client_holds_and_come_back_to_nothing() {
    let mut client = legacy();
    let mut counts = vec![client.session.entries()];
    let steps: [fn(&mut Client); 6] = [
        |it| it.feed(json!({ "id": 1, "method": "ping" })),
        |it| it.feed(form_request("q")),
        |it| _ = it.run(|it, now| it.subscribe(now, Default::default())),
        |it| _ = it.call_with("ping", |_| {}),
        |it| _ = it.call_with("ping", |options| options.timeout = Some(std::time::Duration::MAX)),
        |it| it.session.handle(it.now, it.links[0], crate::packet("noise").into()),
    ];
    for step in steps {
        step(&mut client);
        counts.push(client.session.entries());
    }
    assert!(counts[0] == 0 && counts.is_sorted_by(|a, b| a < b), "{counts:?}");
    client.sent();
    assert!(client.session.entries() > 4);
    client.run(|session, now| session.close(now, Cancellation::closed()));
    assert_eq!(client.session.entries(), 0);
}
