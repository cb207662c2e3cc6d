//! How a client sorts what its server sends: replies, progress and noise.

use mcp_proto::{Era, Limits, LineDecoder};
use mcp_session::{Delivery, ErrorKind, Input, client::Event};
use serde_json::json;

use crate::{client::*, packet};

#[test]
fn a_reply_whose_id_changed_type_is_matched() {
    let mut client = modern();
    let (call, request) = client.send("tools/call");
    client.feed(json!({ "id": request["id"].to_string(), "result": {} }));
    client.result(call);
    assert_eq!((client.session.entries(), client.session.poll_timeout()), (0, None));
}

#[test]
fn progress_comes_in_order_grows_and_stops_with_the_reply() {
    let mut client = modern();
    let (_, request) = client.send("tools/call");
    let reply = json!({ "jsonrpc": "2.0", "id": request["id"], "result": {} });
    let write = [
        progress(&request, 1),
        progress(&request, 2),
        progress(&request, 2),
        reply,
        progress(&request, 3),
    ]
    .map(|it| format!("{it}\n"))
    .concat();
    let (mut decoder, mut bytes) = (LineDecoder::new(Limits::default()), write.as_bytes());
    while let Some(packet) = decoder.decode(&mut bytes) {
        client.input(packet);
    }
    let [Event::Progress(_, first), Event::Progress(_, second), Event::Finished(..)] =
        &client.events[..]
    else {
        panic!("{:?}", client.events)
    };
    assert_eq!([first.progress.as_f64(), second.progress.as_f64()], [1.0, 2.0]);
}

#[test]
fn noise_and_echoes_are_reported_and_never_answered() {
    for era in [Era::Legacy, Era::Modern] {
        let mut client = Client::ready(era, |_| {});
        let (call, request) = client.send("tools/call");
        for line in [
            "got a line".into(),
            request.to_string(),
            format!("got {request}"),
            json!({ "id": request["id"], "result": {}, "level": 1 }).to_string(),
        ] {
            client.input(packet(&line));
        }
        assert!(
            client.events.len() == 4
                && client.events.iter().all(|event| matches!(event, Event::Noise(_)))
        );
        assert!(client.sent().is_empty() && client.outcome(call).is_none());
    }
}

#[test]
fn a_bad_reply_fails_its_own_call_at_once() {
    for (rest, kind) in [
        (r#""error":{"code":-1,"message":null}}"#.into(), ErrorKind::Rpc),
        (r#""result":7}"#.into(), ErrorKind::Protocol),
        (r#""result":{"x":nan}}"#.into(), ErrorKind::Protocol),
        (r#""result":{"resultType":"hologram"}}"#.into(), ErrorKind::Protocol),
        (format!(r#""result":{}"#, "[".repeat(200)), ErrorKind::Limit),
    ] {
        let mut client = modern();
        let ((call, request), (other, _)) = (client.send("tools/call"), client.send("tools/call"));
        client.input(packet(&format!(r#"{{"jsonrpc":"2.0","id":{},{rest}"#, request["id"])));
        assert_eq!(
            (client.error(call).kind(), client.error(call).delivery()),
            (kind, Delivery::MaybeExecuted),
            "{rest}"
        );
        assert!(client.outcome(other).is_none());
    }
}

#[test]
fn a_server_that_pings_without_reading_cannot_grow_the_client() {
    let mut client = Client::ready(Era::Legacy, |options| options.max_in_flight = 8);
    (0..1000).for_each(|id| client.feed(json!({ "id": id, "method": "ping" })));
    assert!((8..20).contains(&client.session.entries()));
}

#[test]
fn the_channel_that_a_reply_came_by_counts_for_more_than_its_id() {
    let mut client = modern();
    let ((first, request), (second, other)) =
        (client.send("tools/call"), client.send("tools/call"));
    client.feed_via(&request, json!({ "id": other["id"], "result": {} }));
    assert!(client.result(first).is_empty() && client.outcome(second).is_none());
    client.input(Input::packet(Some(exchange(&other)), packet("<html>")));
    assert_eq!(client.error(second).kind(), ErrorKind::Protocol);
}

#[test]
fn each_reply_in_a_batch_ends_its_call() {
    let mut client = legacy();
    let calls = [client.send("tools/call"), client.send("tools/call")];
    let replies =
        calls.each_ref().map(|(_, it)| json!({ "jsonrpc": "2.0", "id": it["id"], "result": {} }));
    client.input(packet(&json!(replies).to_string()));
    assert!(calls.iter().all(|(call, _)| client.result(*call).is_empty()));
}

#[test]
fn a_reply_is_recovered_from_behind_noise_on_its_line() {
    let mut client = modern();
    let (call, request) = client.send("tools/call");
    let reply = json!({ "jsonrpc": "2.0", "id": request["id"], "result": {} });
    client.input(Input::packet(Some(exchange(&request)), packet(&format!("loading...{reply}"))));
    assert!(client.result(call).is_empty() && client.noise()[0].starts_with("loading..."));
}

#[test]
fn an_error_without_an_id_is_noise_and_one_for_an_ended_call_is_dropped() {
    let mut client = modern();
    let (call, _) = client.send("tools/call");
    client.feed(json!({ "id": 99, "error": { "code": 1, "message": "late" } }));
    client.feed(json!({ "id": null, "error": { "code": 1, "message": "lost" } }));
    assert!(client.outcome(call).is_none());
    assert!(matches!(client.noise()[..], [text] if text.contains("lost")));
}

#[test]
fn a_broken_reply_to_no_call_is_noise() {
    let mut client = legacy();
    client.input(packet(r#"{"jsonrpc":"2.0","id":99,"result":7}"#));
    assert_eq!((client.noise().len(), client.sent().len()), (1, 0));
}

#[test]
fn a_broken_request_is_answered_only_in_the_legacy_era_and_ends_no_call() {
    for (mut client, codes) in [(legacy(), vec![json!(-32600)]), (modern(), vec![])] {
        let (call, request) = client.send("tools/call");
        let line = format!(r#"{{"jsonrpc":"2.0","id":{},"method":5}}"#, request["id"]);
        client.input(Input::packet(Some(exchange(&request)), packet(&line)));
        let sent: Vec<_> = client.sent().iter().map(|it| it["error"]["code"].clone()).collect();
        assert_eq!((sent, client.outcome(call).is_none()), (codes, true));
    }
}

#[test]
fn a_request_that_no_server_may_send_is_noise() {
    for (mut client, method) in
        [(modern(), "ping"), (legacy(), "initialize"), (legacy(), "server/discover")]
    {
        client.feed(json!({ "id": 77, "method": method }));
        assert_eq!((client.noise().len(), client.asks().len(), client.sent().len()), (1, 0, 0));
    }
}

#[test]
fn a_servers_request_may_have_the_id_of_one_of_ours() {
    let mut client = legacy();
    let (_, ping) = client.send("ping");
    client.feed(json!({ "id": ping["id"], "method": "ping" }));
    assert_eq!(client.next()["result"], json!({}));
    client.feed(json!({ "id": ping["id"], "method": "example/question" }));
    assert_eq!(client.asks()[0].method, "example/question");
}

#[test]
fn progress_is_emitted_only_on_request_and_other_notifications_always() {
    let mut client = modern();
    client.call_with("tools/call", |_| {});
    let request = client.expect("tools/call");
    client.feed(progress(&request, 1));
    client.feed(json!({ "method": "example/news" }));
    assert!(matches!(&client.events[..], [Event::Notification(it)] if it.method == "example/news"));
}

#[test]
fn progress_that_cannot_be_read_extends_nothing() {
    let mut client = modern();
    let (call, request) = client.send("tools/call");
    client.wait(crate::seconds(30));
    let mut report = progress(&request, 1);
    report["params"]["progress"] = "half".into();
    client.feed(report);
    client.expires_in(call, crate::seconds(30));
}
