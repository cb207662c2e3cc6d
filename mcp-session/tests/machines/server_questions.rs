//! A server's input rounds, and the signed state that carries them.

use mcp_proto::Object;
use mcp_session::{
    Input,
    server::{Event, Inputs, Outcome, Run, StateKey},
};
use serde_json::{Value, json};

use crate::{object, packet, seconds, server::*};

/// A handler that asks `a`, then `b` with this text, and then gives both answers.
fn handle(server: &mut Server, run: &Run, text: &str) -> Vec<Value> {
    let mut inputs = run.inputs.clone();
    let answers = ask(run, &mut inputs, "a", "first")
        .and_then(|a| Some((a, ask(run, &mut inputs, "b", text)?)));
    let outcome = answers.map_or(Outcome::Ask(inputs), |(a, b)| {
        Outcome::Result(Object::new().with("a", a).with("b", b))
    });
    server.session.finish(server.now, run.id, outcome);
    server.sent()
}

fn request(state: &Value, answers: Value) -> Value {
    modern(
        1,
        "tools/call",
        json!({ "name": "t", "arguments": { "x": 1 }, "requestState": state, "inputResponses": answers }),
    )
}

/// One round, on a replica that has seen no other.
fn round(state: &Value, answers: Value, text: &str) -> Value {
    let mut server = Server::plain();
    let run = server.start(request(state, answers));
    handle(&mut server, &run, text).remove(0)["result"].take()
}

fn keys(result: &Value) -> Vec<&str> {
    result["inputRequests"].as_object().unwrap().keys().map(|key| &**key).collect()
}

#[test]
fn state_carries_earlier_answers_and_a_changed_question_is_asked_again() {
    let first = round(&Value::Null, Value::Null, "second");
    let second =
        round(&first["requestState"], json!({ "a": { "n": 1 }, "b": { "unasked": 0 } }), "second");
    assert_eq!((keys(&first), keys(&second)), (vec!["a"], vec!["b"]));

    let answers = json!({ "a": { "forged": 0 }, "b": { "n": 2 } });
    let last = round(&second["requestState"], answers.clone(), "second");
    assert_eq!(
        (&last["a"], &last["b"], &last["resultType"]),
        (&json!({ "n": 1 }), &json!({ "n": 2 }), &json!("complete"))
    );
    assert_eq!(keys(&round(&second["requestState"], answers, "changed")), ["b"]);
}

#[test]
fn answers_without_state_count_as_first_round_answers() {
    let first = round(&Value::Null, json!({ "a": { "n": 1 } }), "second");
    assert_eq!(round(&first["requestState"], json!({ "b": {} }), "second")["a"], json!({ "n": 1 }));
}

#[test]
fn state_is_bound_to_its_key_principal_call_and_time() {
    let state = round(&Value::Null, Value::Null, "")["requestState"].take();
    let good = request(&state, json!({}));
    let changed = |pointer: &str, value: Value| {
        let mut request = good.clone();
        *request.pointer_mut(pointer).unwrap() = value;
        request
    };
    let mut later = Server::plain();
    later.wait(seconds(3600));
    later.start(good.clone());
    later.wait(seconds(1));
    for (mut server, request) in [
        (Server::new(None, |options| options.state_key = StateKey::new([2; 32])), good.clone()),
        (Server::new(Some("someone"), |_| {}), good.clone()),
        (later, good.clone()),
        (Server::plain(), changed("/method", "prompts/get".into())),
        (Server::plain(), changed("/params/name", "other".into())),
        (Server::plain(), changed("/params/arguments/x", "1".into())),
        (
            Server::plain(),
            changed("/params/requestState", format!("A{}", state.as_str().unwrap()).into()),
        ),
        (Server::plain(), changed("/params/inputResponses", json!({ "a": 5 }))),
    ] {
        assert_eq!(server.ask(request.clone())["error"]["code"], -32602, "{request}");
    }
}

#[test]
fn a_legacy_client_is_sent_real_requests_and_the_handler_runs_again() {
    let mut server = Server::greeted("2025-11-25");
    server.feed(json!({ "id": "call", "method": "tools/call" }));
    for number in [1, 2] {
        let run = server.next_run();
        let question = handle(&mut server, &run, "second").remove(0);
        assert_eq!(question["method"], "elicitation/create");
        server.feed(json!({ "id": question["id"], "result": { "n": number } }));
    }
    let run = server.next_run();
    assert_eq!(
        handle(&mut server, &run, "second")[0]["result"],
        json!({ "a": { "n": 1 }, "b": { "n": 2 }, "content": [] })
    );
    assert_eq!(server.session.entries(), 0);
}

#[test]
fn a_legacy_call_fails_when_its_answer_cannot_come() {
    let endings: [fn(&mut Server, &Value); 3] = [
        |server, id| server.feed(json!({ "id": id, "error": { "code": 1, "message": "no" } })),
        |server, _| server.input(Input::Eof),
        |server, _| server.wait(seconds(3600)),
    ];
    for ending in endings {
        let mut server = Server::greeted("2025-11-25");
        let run = server.start(json!({ "id": "call", "method": "tools/call" }));
        let question = handle(&mut server, &run, "").remove(0);
        ending(&mut server, &question["id"]);
        let reply = server.sent().pop().unwrap();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!("call"), &json!(-32603)));
    }
}

#[test]
fn a_legacy_handler_that_always_asks_something_new_meets_the_limit() {
    let mut server = Server::greeted("2025-11-25");
    server.feed(json!({ "id": "call", "method": "tools/call" }));
    for number in 0..=16 {
        let run = server.next_run();
        let sent = handle(&mut server, &run, &number.to_string()).remove(0);
        assert_eq!(sent["error"].to_string().contains("`max_rounds`"), number == 16);
        server.feed(json!({ "id": sent["id"], "result": {} }));
    }
}

#[test]
fn state_is_bound_to_the_meaning_of_the_arguments_and_not_to_their_order() {
    let send = |server: &mut Server, arguments: &str, state: &Value| {
        let mut request = request(state, Value::Null);
        (request["jsonrpc"], request["params"]["arguments"]) = ("2.0".into(), "HERE".into());
        server.input(packet(&request.to_string().replace("\"HERE\"", arguments)));
    };
    let mut server = Server::plain();
    send(&mut server, r#"{"a":[[1],2],"b":{"c":"xy","d":""}}"#, &Value::Null);
    let run = server.next_run();
    let state = handle(&mut server, &run, "").remove(0)["result"]["requestState"].take();
    for (arguments, is_same) in [
        (r#"{"b":{"d":"","c":"xy"},"a":[[1],2]}"#, true),
        (r#"{"a":[[1,2]],"b":{"c":"xy","d":""}}"#, false),
        (r#"{"a":[[1],3],"b":{"c":"xy","d":""}}"#, false),
        (r#"{"a":[[1],2],"b":{"c":"xy"},"d":""}"#, false),
    ] {
        send(&mut server, arguments, &state);
        assert_eq!(matches!(server.events()[..], [Event::Run(_)]), is_same, "{arguments}");
    }
}

#[test]
fn questions_are_batched_and_the_last_under_a_key_counts() {
    let mut server = Server::plain();
    let run = server.start(call(1));
    let mut inputs = Inputs::default();
    for (key, text) in [("a", "draft"), ("b", "second"), ("a", "first")] {
        ask(&run, &mut inputs, key, text);
    }
    server.session.finish(server.now, run.id, Outcome::Ask(inputs));
    let form = |text| json!({ "method": "elicitation/create", "params": { "message": text } });
    assert_eq!(
        server.only()["result"]["inputRequests"],
        json!({ "a": form("first"), "b": form("second") })
    );
}

#[test]
fn answers_and_state_mean_nothing_to_a_method_or_an_era_that_has_no_rounds() {
    let mut server = Server::greeted("2025-11-25");
    let params = json!({ "requestState": "mine", "inputResponses": 5 });
    for request in [modern(1, "example/get", params.clone()), legacy(2, "tools/call", params)] {
        assert_eq!(server.start(request).inputs, Inputs::default());
    }
    assert_eq!(server.ask(request(&Value::Null, json!(5)))["error"]["code"], -32602);
}

/// Starts a legacy call that asks two questions at once, and gives their requests.
fn two_questions(server: &mut Server, id: u64) -> Vec<Value> {
    let (run, mut inputs) = (server.start(legacy(id, "tools/call", json!({}))), Inputs::default());
    ["a", "b"].into_iter().for_each(|key| _ = ask(&run, &mut inputs, key, "?"));
    server.session.finish(server.now, run.id, Outcome::Ask(inputs));
    server.sent()
}

#[test]
fn a_legacy_call_runs_again_when_its_own_questions_are_all_answered() {
    let mut server = Server::new(None, |options| options.max_concurrency = 1).greet("2025-11-25");
    let (first, _) = (two_questions(&mut server, 1), two_questions(&mut server, 2));
    assert!(first[0]["params"].get("elicitationId").is_none());
    server.feed(json!({ "id": first[1]["id"], "result": {} }));
    server.feed(json!({ "id": first[1]["id"], "error": { "code": 1, "message": "twice" } }));
    assert!(server.events().is_empty());
    server.feed(json!({ "id": first[0]["id"], "result": {} }));
    let run = server.next_run();
    server.finish(&run, json!({}));
    assert_eq!(server.only()["id"], 1);
}

#[test]
fn a_cancelled_legacy_call_withdraws_its_own_questions() {
    let mut server = Server::greeted("2025-11-25");
    let (first, second) = (two_questions(&mut server, 1), two_questions(&mut server, 2));
    server.feed(cancel(1));
    let withdrawn: Vec<_> =
        server.sent().iter().map(|it| it["params"]["requestId"].clone()).collect();
    assert_eq!(withdrawn, [first[0]["id"].clone(), first[1]["id"].clone()]);
    second.iter().for_each(|it| server.feed(json!({ "id": it["id"], "result": {} })));
    assert!(matches!(server.events()[..], [Event::Unanswered(..), Event::Run(_)]));
}

#[test]
fn a_legacy_call_is_told_why_it_gets_no_answer() {
    let mut server = Server::new(None, |it| it.input_timeout = seconds(5)).greet("2025-11-25");
    let failure = |server: &mut Server| {
        server.events();
        server.sent().pop().unwrap()["error"].to_string()
    };
    two_questions(&mut server, 1);
    server.wait(seconds(5));
    assert!(failure(&mut server).contains("more than 5s; raise the server's `input_timeout`"));

    let id = two_questions(&mut server, 2)[0]["id"].take();
    server.feed(json!({ "id": id, "result": 5 }));
    assert!(failure(&mut server).contains("the client could not answer `a`"));

    for (call, code, words) in [(4, -32603, "`a`: no\""), (5, -1, "`a` (error -1): no\"")] {
        let id = two_questions(&mut server, call)[0]["id"].take();
        server.feed(json!({ "id": id, "error": { "code": code, "message": "no" } }));
        let error = failure(&mut server);
        assert!(error.contains(words) && error.matches("-32603").count() == 1, "{error}");
    }

    let run = server.start(legacy(3, "tools/call", json!({})));
    server.input(Input::Eof);
    assert!(
        handle(&mut server, &run, "")[0]["error"].to_string().contains("whose input has ended")
    );
}

#[test]
fn a_legacy_url_elicitation_is_given_the_id_that_it_must_have() {
    let mut server = Server::greeted("2025-11-25");
    let mut run = server.start(legacy(1, "tools/call", json!({})));
    for key in ["a", "b"] {
        run.inputs
            .ask(&run.request, key, "elicitation/create", object(json!({ "mode": "url" })))
            .unwrap();
    }
    server.session.finish(server.now, run.id, Outcome::Ask(run.inputs));
    let ids: Vec<_> =
        server.sent().iter().map(|it| it["params"]["elicitationId"].clone()).collect();
    assert!(ids.iter().all(Value::is_string) && ids[0] != ids[1], "{ids:?}");
}

#[test]
fn a_handlers_note_comes_back_with_the_state_and_a_client_cannot_forge_one() {
    let mut server = Server::plain();
    let mut run = server.start(request(&Value::Null, json!({ "(kept)": { "forged": 1 } })));
    assert_eq!(run.inputs.kept(), None);
    run.inputs.keep(Object::new().with("step", 2));
    let state = handle(&mut server, &run, "").remove(0)["result"]["requestState"].take();
    let run = server.start(request(&state, json!({ "(kept)": { "forged": 1 } })));
    assert_eq!(run.inputs.kept(), Some(&Object::new().with("step", 2)));
}

#[test]
fn the_owner_hears_once_of_a_legacy_call_that_ends_between_its_runs() {
    let endings: [fn(&mut Server); 2] = [|it| it.feed(cancel(1)), |it| it.input(Input::Eof)];
    for ending in endings {
        let mut server = Server::greeted("2025-11-25");
        two_questions(&mut server, 1);
        ending(&mut server);
        assert!(matches!(server.events()[..], [Event::Unanswered(..)]));
    }
}

#[cfg(feature = "proxy")]
#[test]
fn state_of_the_first_format_is_written_and_opens_with_all_that_it_holds() {
    use mcp_session::server::{Trail, proxy::Parking};

    /// Clients carry such state from a replica of one release to a replica of another.
    const FORMAT_1: &str = "eyJleHBpcmVzIjoxNzY3MjI5MjAwLCJhbnN3ZXJzIjp7IihrZXB0KSI6WyIoa2VwdCkiLHsicHJveHlUaWNrZXQiOjIxLCJwcm94eUlkIjo0MH1dLCIocm91bmQpIjpbIihyb3VuZCkiLHsibnVtYmVyIjoxLCJkZXB0aCI6MiwiZW5kZWQiOjE3NjcyMjU2MDAsIm5vbmNlIjo3N31dLCJlbGljaXRhdGlvbi13UXYwUzNzN0ZYNi0xIjpbIndRdjBTM3M3Rlg2R3dDdkF3UVA2Qzl4bVQ0TVNKcVptYlB5YVlxakk0WVUiLHsibiI6MX1dfSwiYXNrZWQiOnsiYiI6IlBuVmw2RUVZSUp5ek5vRGFBdS1Ec3FJMEVqUzAyQVV2Z2JkSTg0YjdWUkUifX0.DwXuM12jLDEl64o2lG0hqnr3_bU4RPO7UTO8_MJiOUE";
    const FIRST: &str = "elicitation-wQv0S3s7FX6-1";

    let start = |state: Value, answers: Value| {
        let mut server = Server::new(Some("ann"), |it| it.input_timeout = seconds(3600));
        server.now = server.now + seconds(1_767_225_600);
        let mut request = request(&state, answers);
        request["params"]["arguments"] = json!({ "x": [1, "é", null, true] });
        let run = server.start(request);
        let inputs = run.inputs.clone();
        (server, run, inputs)
    };
    let passed = |inputs: &Inputs, depth| {
        let mut proof = None;
        Trail::default().has_passed(inputs, depth, |round| proof.replace(round).is_none());
        proof
    };

    let (mut server, run, mut inputs) = start(Value::Null, json!({ FIRST: { "n": 1 } }));
    let (mut trail, mut parking) = (Trail::default(), Parking::new(40));
    assert_eq!(trail.key_for("elicitation/create", &object(json!({ "message": "first" }))), FIRST);
    assert!(ask(&run, &mut inputs, FIRST, "first").is_some());
    assert_eq!(ask(&run, &mut inputs, "b", "second"), None);
    let ticket = parking.ticket().unwrap();
    inputs.keep(parking.park(ticket, "parked", None));
    trail.enter(2);
    trail.end_round(&mut inputs, server.now, 77, |_| true);
    let round = passed(&inputs, 2).unwrap();
    server.session.finish(server.now, run.id, Outcome::Ask(inputs));
    assert_eq!(server.only()["result"]["requestState"], FORMAT_1);

    let (_, run, mut inputs) = start(FORMAT_1.into(), json!({ "b": { "n": 2 } }));
    assert_eq!(ask(&run, &mut inputs, FIRST, "first"), Some(object(json!({ "n": 1 }))));
    assert_eq!(ask(&run, &mut inputs, "b", "second"), Some(object(json!({ "n": 2 }))));
    assert_eq!((passed(&inputs, 2), passed(&inputs, 3)), (Some(round), None));
    assert_eq!(inputs.kept(), Some(&object(json!({ "proxyTicket": 21, "proxyId": 40 }))));
    let resumed = parking.resume("tools/call", &Object::new(), inputs.kept(), true);
    assert_eq!(resumed, Ok(Some("parked")));
}
