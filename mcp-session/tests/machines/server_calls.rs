//! A server's calls: ids, limits, what they send, and how they end.

use mcp_proto::{
    Notification, Object, RpcError,
    types::{LogLevel, LogMessage, Progress, Task, TaskStatus},
};
use mcp_session::{
    Canceller, Error, ErrorKind, ExchangeId, Input, Report, Transmit,
    server::{Event, Inputs, Outcome},
};
use serde_json::{Value, json};

use crate::{message, millis, packet, seconds, server::*};

#[test]
fn two_exchanges_with_one_id_each_get_their_own_reply_and_neither_is_cancelled_by_a_guess() {
    let mut server = Server::greeted("2025-11-25");
    let runs = [1, 2].map(|exchange| {
        let packet = message(json!({ "id": 1, "method": "tools/call" }));
        server.input(Input::packet(Some(ExchangeId::new(exchange)), packet));
        server.next_run()
    });
    server.feed(cancel(1));
    for exchange in [2, 1] {
        server.finish(&runs[exchange - 1], json!({ "for": exchange }));
        let Some(Transmit::Finish { via, frame, .. }) = server.session.poll_transmit() else {
            panic!()
        };
        assert!(
            via == Some(ExchangeId::new(exchange as u64))
                && frame.to_string().contains(&format!("\"for\":{exchange}"))
        );
    }
}

#[test]
fn a_batch_is_served_in_its_one_revision_and_refused_in_the_others() {
    let pings =
        r#"[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":2,"method":"ping"}]"#;
    for mut server in
        [Server::greeted("2025-06-18"), Server::greeted("2025-11-25"), Server::plain()]
    {
        server.input(packet(pings));
        assert_eq!(server.only()["error"]["code"], -32600);
    }
    let mut server = Server::greeted("2025-03-26");
    server.input(packet(pings));
    assert_eq!(
        server.only(),
        json!([{ "jsonrpc": "2.0", "id": 1, "result": {} }, { "jsonrpc": "2.0", "id": 2, "result": {} }])
    );

    server.input(packet(
        r#"[{"jsonrpc":"2.0","id":3,"method":"tools/call"},7,{"jsonrpc":"2.0","method":"note"}]"#,
    ));
    assert!(server.sent().is_empty());
    let Some(Event::Run(run)) = server.events().pop() else { panic!() };
    server.finish(&run, json!({}));
    assert_eq!((server.only().as_array().unwrap().len(), server.session.entries()), (2, 0));
}

#[test]
fn a_malformed_request_is_answered_at_once_and_a_malformed_response_never() {
    let mut server = Server::plain();
    for (line, id, code) in [
        (r#"{"jsonrpc":"2.0","id":1,"method":5}"#, json!(1), -32600),
        (r#"{"id":"a","method":"m","params":{,}}"#, json!("a"), -32700),
        ("hello", Value::Null, -32700),
    ] {
        server.input(packet(line));
        let reply = server.only();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)));
    }
    server.input(packet(r#"{"jsonrpc":"2.0","id":1,"result":5}"#));
    assert!(server.sent().is_empty());
}

#[test]
fn calls_wait_for_a_handler_and_past_the_limit_are_refused() {
    let mut server =
        Server::new(None, |options| (options.max_concurrency, options.max_in_flight) = (1, 3));
    let first = server.start(call(1));
    [2, 3].into_iter().for_each(|id| server.feed(call(id)));
    assert_eq!(server.ask(call(4))["error"]["code"], -32600);
    server.feed(cancel(2));
    assert!(server.events().is_empty());
    server.finish(&first, json!({}));
    let next = server.next_run();
    server.finish(&next, json!({}));
    assert_eq!(server.sent().iter().map(|reply| reply["id"].clone()).collect::<Vec<_>>(), [1, 3]);
    assert_eq!(server.session.entries(), 0);
}

#[test]
fn nothing_more_is_sent_for_a_cancelled_call() {
    let mut server = Server::plain();
    let run = server.start(modern(1, "tools/call", json!({ "_meta": { "progressToken": 1 } })));
    server.feed(cancel(1));
    server.session.progress(run.id, Progress::new(1));
    server.wait(seconds(1));
    server.finish(&run, json!({}));
    assert!(
        matches!(server.events()[..], [Event::Cancelled(..), Event::Abort(_)])
            && server.sent().is_empty()
    );
}

#[test]
fn only_growing_progress_and_wanted_logs_are_sent() {
    let mut server = Server::plain();
    let meta = json!({ "progressToken": "p", "io.modelcontextprotocol/logLevel": "warning" });
    let runs =
        [server.start(modern(1, "tools/call", json!({ "_meta": meta }))), server.start(call(2))];
    for run in &runs {
        [1, 1, 0, 2]
            .into_iter()
            .for_each(|amount| server.session.progress(run.id, Progress::new(amount)));
        [LogLevel::Notice, LogLevel::Warning]
            .into_iter()
            .for_each(|level| server.session.log(run.id, LogMessage::new(level, "x")));
    }
    let sent: Vec<_> = server.sent().into_iter().map(|it| it["params"].clone()).collect();
    assert_eq!(
        sent,
        [
            json!({ "progressToken": "p", "progress": 1 }),
            json!({ "progressToken": "p", "progress": 2 }),
            json!({ "level": "warning", "data": "x" })
        ]
    );
}

#[test]
fn at_eof_calls_finish_within_a_bound_and_streams_end_gracefully() {
    let mut server = Server::plain();
    server.ask(modern(9, "subscriptions/listen", json!({ "notifications": {} })));
    let (quick, _slow) = (server.start(call(1)), server.start(call(2)));
    server.input(Input::Eof);
    assert_eq!(server.sent()[0]["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 9);
    server.wait(seconds(9));
    server.finish(&quick, json!({}));
    assert!(server.only().get("result").is_some() && server.events().is_empty());
    server.wait(seconds(1));
    assert!(matches!(server.events()[..], [Event::Cancelled(..), Event::Abort(_), Event::Closed]));
    assert_eq!(
        (&server.only()["id"], server.session.entries(), server.session.poll_timeout()),
        (&json!(2), 0, None)
    );
}

#[test]
fn a_handler_has_a_deadline() {
    let mut server = Server::plain();
    server.start(call(1));
    server.wait(seconds(3600));
    assert!(server.only()["error"]["message"].as_str().unwrap().contains("`call_timeout`"));
}

fn gone() -> Error {
    Error::new(ErrorKind::Disconnected, "gone")
}

#[test]
fn a_cancel_tells_only_its_handler_and_why_and_frees_its_id() {
    let mut server = Server::plain();
    let (first, other) = (server.start(call(1)), server.start(call(2)));
    server.ask(listen(3, json!({})));
    let mut notice = cancel(1);
    notice["params"]["reason"] = "bored".into();
    server.feed(notice);
    server.feed(cancel(1));
    let [Event::Cancelled(id, cause)] = &server.events()[..] else { panic!() };
    assert_eq!((*id, cause.by, &*cause.reason), (first.id, Canceller::Caller, "bored"));

    let second = server.start(call(1));
    server.feed(cancel(1));
    assert!(matches!(server.events()[..], [Event::Cancelled(id, _)] if id == second.id));
    [first, second, other].iter().for_each(|run| server.finish(run, json!({})));
    assert_eq!((server.only()["id"].take(), server.session.poll_timeout()), (json!(2), None));
}

#[test]
fn a_cancelled_handler_keeps_its_place_until_it_returns_or_its_grace_is_over() {
    let mut server = Server::new(None, |options| options.max_concurrency = 1);
    server.start(call(1));
    [call(2), cancel(1)].into_iter().for_each(|message| server.feed(message));
    server.wait(millis(999));
    server.session.handle_timeout(server.now);
    assert!(matches!(server.events()[..], [Event::Cancelled(..)]));
    server.wait(millis(1));
    assert!(matches!(server.events()[..], [Event::Abort(_), Event::Run(_)]));
}

#[test]
fn the_end_of_an_exchange_cancels_its_call_and_no_other() {
    let (mut server, ended) = (Server::plain(), ExchangeId::new(1));
    let runs = [1, 2].map(|exchange| {
        server.feed_via(exchange, call(1));
        server.next_run()
    });
    server.input(Input::ended(ended, gone()));
    assert_eq!(runs[0].via, Some(ended));
    assert!(matches!(server.events()[..], [Event::Cancelled(id, _)] if id == runs[0].id));
    assert_eq!(server.transmits(), [Transmit::abandon(ended, None)]);
}

#[test]
fn a_client_that_is_gone_has_its_calls_cancelled_and_is_sent_nothing() {
    for input in [Input::Lost(gone()), Input::Closed(Report::default())] {
        let mut server = Server::plain();
        let run = server.start(call(1));
        server.feed(listen(2, json!({})));
        server.input(input);
        assert!(
            matches!(&server.events()[..], [Event::Cancelled(_, it)] if it.by == Canceller::Close)
        );
        server.finish(&run, json!({}));
        assert!(matches!(server.events()[..], [Event::Closed]) && server.sent().is_empty());
    }
}

#[test]
fn a_shutdown_refuses_new_calls_and_closes_once_when_the_last_answer_is_taken() {
    let mut server = Server::plain();
    let run = server.start(call(1));
    server.session.shutdown(server.now);
    assert_eq!(server.ask(call(2))["error"]["message"], "the server is shutting down");
    server.finish(&run, json!({}));
    assert!(server.events().is_empty());
    server.only();
    assert!(matches!(server.events()[..], [Event::Closed]));
    server.session.handle_timeout(server.now + seconds(100));
    assert!(server.events().is_empty());
}

#[test]
fn a_batch_whose_calls_are_cancelled_is_answered_without_them_or_not_at_all() {
    let mut server = Server::greeted("2025-03-26");
    let request = |id, method| format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}"}}"#);
    server.input(packet(&format!("[{}]", request(1, "tools/call"))));
    server.input(packet(&format!("[{},{}]", request(2, "tools/call"), request(3, "ping"))));
    server.feed(cancel(1));
    assert!(server.sent().is_empty());
    server.feed(cancel(2));
    assert_eq!(server.only(), json!([{ "jsonrpc": "2.0", "id": 3, "result": {} }]));
}

#[test]
fn a_result_and_an_error_are_fitted_to_the_revision_of_their_request() {
    let mut server = Server::greeted("2025-11-25");
    let stamp = json!({ "io.modelcontextprotocol/serverInfo": { "name": "test", "version": "" } });
    for (request, result, code) in [
        (legacy(1, "example/get", json!({})), json!({}), -32002),
        (
            modern(1, "example/get", json!({})),
            json!({ "resultType": "complete", "_meta": stamp }),
            -32602,
        ),
    ] {
        for outcome in [Ok(Object::new()), Err(RpcError::resource_not_found("a:b"))] {
            let run = server.start(request.clone());
            server.session.finish(server.now, run.id, outcome.into());
        }
        let sent = server.sent();
        assert_eq!((&sent[0]["result"], &sent[1]["error"]["code"]), (&result, &json!(code)));
    }
}

#[test]
fn only_the_methods_that_may_are_answered_with_a_task_or_a_round() {
    let task = || Outcome::Task(Box::new(Task::new("t", TaskStatus::Working)));
    for (request, outcome, expected) in [
        (call(1), task(), json!(["task", null])),
        (legacy(1, "tools/call", json!({})), task(), json!([null, -32600])),
        (modern(1, "prompts/get", json!({})), task(), json!([null, -32603])),
        (
            modern(1, "prompts/get", json!({})),
            Outcome::Ask(Inputs::default()),
            json!(["input_required", null]),
        ),
        (
            modern(1, "tools/list", json!({})),
            Outcome::Ask(Inputs::default()),
            json!([null, -32603]),
        ),
    ] {
        let mut server = Server::greeted("2025-11-25");
        let run = server.start(request);
        server.session.finish(server.now, run.id, outcome);
        let reply = server.only();
        assert_eq!(json!([reply["result"]["resultType"], reply["error"]["code"]]), expected);
    }
}

#[test]
fn a_progress_token_that_is_neither_text_nor_a_number_is_not_echoed() {
    let mut server = Server::plain();
    let run = server.start(modern(1, "tools/call", json!({ "_meta": { "progressToken": {} } })));
    server.session.progress(run.id, Progress::new(1));
    assert!(server.sent().is_empty());
}

#[test]
fn a_legacy_client_gets_every_log_message_until_it_sets_a_level() {
    let mut server = Server::greeted("2025-11-25");
    let run = server.start(legacy(1, "tools/call", json!({})));
    let logged = |server: &mut Server| {
        let levels = [LogLevel::Debug, LogLevel::Error];
        levels
            .into_iter()
            .for_each(|level| server.session.log(run.id, LogMessage::new(level, "x")));
        server.sent().len()
    };
    let set = |level: &str| legacy(2, "logging/setLevel", json!({ "level": level }));
    assert_eq!(server.ask(set("shouting"))["error"]["code"], -32602);
    assert_eq!(logged(&mut server), 2);
    assert_eq!(server.ask(set("error"))["result"], json!({}));
    assert_eq!(logged(&mut server), 1);
}

#[test]
fn notifications_pass_both_ways_but_those_that_the_machine_acts_on() {
    let mut server = Server::plain();
    server.feed_via(4, call(1));
    let run = server.next_run();
    server.session.notify(run.id, Notification::new("example/news", Object::new()));
    assert!(matches!(server.transmits()[..], [Transmit::Send { within, .. }] if within == run.via));
    for method in ["notifications/initialized", "notifications/cancelled", "example/hello"] {
        server.feed(json!({ "method": method }));
    }
    assert!(
        matches!(&server.events()[..], [Event::Notification(it)] if it.method == "example/hello")
    );
}
