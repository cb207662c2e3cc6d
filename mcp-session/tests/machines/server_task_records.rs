//! The record of a task.

use std::time::Duration;

use mcp_proto::{Object, RpcError};
use mcp_session::{
    Time,
    server::{Inputs, Options, Outcome, Run, TaskRecord},
};
use serde_json::{Value, json};

use crate::{millis, object, seconds, server::*};

/// A record as the first format stored it. Every later release must read it.
const FORMAT_1: &str = r#"{"format":1,"task":{"taskId":"t","status":"working","createdAt":"2024-02-29T23:59:58.000Z","lastUpdatedAt":"2024-02-29T23:59:58.000Z","ttlMs":3600000,"pollIntervalMs":500},"expiresMs":1709254798000,"revision":0,"method":"tools/call","params":{"_meta":{"io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"io.modelcontextprotocol/protocolVersion":"2026-07-28"}},"version":"2026-07-28","principal":"owner","answers":{},"rounds":0,"asked":{}}"#;
/// The same task once it has asked `a` and `b`, and has the answer to `a`.
const HALF_ANSWERED: &str = r#"{"format":1,"task":{"taskId":"t","status":"input_required","createdAt":"2024-02-29T23:59:58.000Z","lastUpdatedAt":"2024-02-29T23:59:58.000Z","ttlMs":3600000,"pollIntervalMs":500,"inputRequests":{"1:b":{"method":"elicitation/create","params":{"message":"?"}}}},"expiresMs":1709254798000,"revision":2,"method":"tools/call","params":{"_meta":{"io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"io.modelcontextprotocol/protocolVersion":"2026-07-28"}},"version":"2026-07-28","principal":"owner","answers":{"a":["jbPOSY5dY47vERGk4Cb0gMUokX419gWw7fmomna1SZw",{"from":"1:a"}]},"rounds":1,"asked":{"1:b":["b","jbPOSY5dY47vERGk4Cb0gMUokX419gWw7fmomna1SZw"]}}"#;

#[test]
fn a_stored_task_that_is_half_answered_takes_the_rest_and_has_both_answers() {
    let mut server = Server::new(Some("owner"), |_| {});
    let mut record = TaskRecord::from_json(&HALF_ANSWERED.parse().unwrap()).unwrap();
    assert_eq!(as_seen(&record)["inputRequests"]["1:b"]["params"]["message"], "?");
    let answers = json!({ "inputResponses": { "1:b": { "from": "1:b" } } });
    let run = server.start(modern(1, "tasks/update", answers));
    assert_eq!(record.answer(Time::ZERO + seconds(1_709_251_199), &run.request), Ok(true));
    let mut inputs = record.inputs().clone();
    assert_eq!(
        ["a", "b"].map(|key| ask(&run, &mut inputs, key, "?")),
        ["1:a", "1:b"].map(|key| Some(object(json!({ "from": key }))))
    );
}

#[test]
fn a_task_goes_on_from_its_stored_form_and_only_for_its_owner() {
    let (mut server, now) =
        (Server::new(Some("owner"), |_| {}), Time::ZERO + seconds(1_709_251_198));
    let run = server.start(modern(1, "tools/call", json!({})));
    let mut record =
        TaskRecord::new(now, "t".into(), &server.options, run.request.clone(), run.inputs.clone());
    assert_eq!(TaskRecord::from_json(&FORMAT_1.parse().unwrap()).unwrap(), record);
    assert!(
        TaskRecord::from_json(&FORMAT_1.replace("\"format\":1", "\"format\":2").parse().unwrap())
            .unwrap_err()
            .message
            .contains("format 2")
    );

    let mut inputs = run.inputs.clone();
    assert_eq!((ask(&run, &mut inputs, "a", "?"), ask(&run, &mut inputs, "b", "?")), (None, None));
    record.finish(now, &server.options, Outcome::Ask(inputs));
    for (key, complete, open) in
        [("other", false, 2), ("1:a", false, 1), ("1:a", false, 1), ("1:b", true, 0)]
    {
        record = TaskRecord::from_json(&record.to_json()).unwrap();
        let update = server.start(modern(
            2,
            "tasks/update",
            json!({ "inputResponses": { key: { "from": key } } }),
        ));
        assert_eq!(record.answer(now, &update.request), Ok(complete));
        assert_eq!(record.task().input_requests.as_ref().map_or(0, Object::len), open);
        assert_eq!(HALF_ANSWERED.parse().ok() == Some(record.to_json()), open == 1, "{record:?}");
    }
    assert_eq!(
        ask(&run, &mut record.inputs().clone(), "a", "?"),
        Some(object(json!({ "from": "1:a" })))
    );

    let stranger = Server::plain().start(modern(1, "tasks/get", json!({}))).request;
    let visible = [(now, &run.request), (now, &stranger), (now + seconds(3600), &run.request)]
        .map(|(at, who)| record.is_visible_to(at, who));
    assert_eq!(visible, [true, false, false]);

    record.cancel(now);
    record.finish(now, &server.options, Outcome::Result(Object::new()));
    assert_eq!((record.task().status.as_str(), record.revision()), ("cancelled", 4));
}

#[test]
fn a_tasks_dates_are_right_across_leap_years_and_centuries() {
    let mut server = Server::plain();
    let run = server.start(modern(1, "tools/call", json!({})));
    for (time, date) in [
        (0, "1970-01-01T00:00:00"),
        (951_782_400, "2000-02-29T00:00:00"),
        (1_798_761_599, "2026-12-31T23:59:59"),
        (4_107_542_399, "2100-02-28T23:59:59"),
        (4_107_542_400, "2100-03-01T00:00:00"),
        (13_574_563_200, "2400-02-29T00:00:00"),
    ] {
        let record = TaskRecord::new(
            Time::ZERO + seconds(time),
            "t".into(),
            &server.options,
            run.request.clone(),
            Inputs::default(),
        );
        assert_eq!(record.task().created_at, format!("{date}.000Z"));
    }
}

fn working(change: impl FnOnce(&mut Options)) -> (Server, Run, TaskRecord) {
    let mut server = Server::new(None, change);
    let run = server.start(call(1));
    let record = TaskRecord::new(
        Time::ZERO,
        "t".into(),
        &server.options,
        run.request.clone(),
        Inputs::default(),
    );
    (server, run, record)
}

fn as_seen(record: &TaskRecord) -> Value {
    json!(Object::from(record.task().clone()))
}

#[test]
fn a_new_task_has_its_id_its_call_and_its_expiry() {
    let (_, run, record) = working(|options| options.task_ttl = seconds(7));
    assert_eq!((record.id(), record.request(), record.revision()), ("t", &run.request, 0));
    assert_eq!((record.expires(), record.task().ttl_ms), (Time::ZERO + seconds(7), Some(7000)));
}

#[test]
fn a_task_that_never_expires_says_so_and_stays_so_in_a_store() {
    let (_, _, record) = working(|options| options.task_ttl = Duration::MAX);
    assert_eq!(as_seen(&record).get("ttlMs"), Some(&Value::Null));
    assert_eq!(TaskRecord::from_json(&record.to_json()).unwrap().expires(), record.expires());
}

#[test]
fn a_completed_task_has_its_result_and_the_time_of_it_and_cannot_be_cancelled() {
    let (server, _, mut record) = working(|_| {});
    let result = Outcome::Result(object(json!({ "isError": true })));
    record.finish(Time::ZERO + millis(3_723_045), &server.options, result);
    record.cancel(Time::ZERO + seconds(4000));
    let task = as_seen(&record);
    assert_eq!(
        (&task["status"], &task["lastUpdatedAt"]),
        (&json!("completed"), &json!("1970-01-01T01:02:03.045Z"))
    );
    assert_eq!(task["result"], json!({ "isError": true, "content": [], "resultType": "complete" }));
}

#[test]
fn a_task_fails_with_its_error_and_with_an_outcome_that_it_cannot_have() {
    let (server, _, record) = working(|_| {});
    for (outcome, code) in [
        (Outcome::Error(RpcError::resource_not_found("a:b")), -32602),
        (Outcome::Task(Box::new(record.task().clone())), -32603),
        (Outcome::Ask(Inputs::default()), -32603),
    ] {
        let mut record = record.clone();
        record.finish(Time::ZERO, &server.options, outcome);
        let task = as_seen(&record);
        assert_eq!((&task["status"], &task["error"]["code"]), (&json!("failed"), &json!(code)));
        assert_eq!(task["statusMessage"], task["error"]["message"]);
    }
}

#[test]
fn each_round_of_a_task_has_new_keys_and_the_rounds_are_limited() {
    let (mut server, run, mut record) = working(|options| options.max_rounds = 2);
    let mut keys = Vec::new();
    for text in ["one", "two", "three"] {
        let mut inputs = record.inputs().clone();
        ask(&run, &mut inputs, "q", text);
        record.finish(Time::ZERO, &server.options, Outcome::Ask(inputs));
        let Some(questions) = record.task().input_requests.clone() else { break };
        let (key, question) = questions.iter().next().unwrap();
        assert_eq!(
            (record.task().status.as_str(), &question["params"]["message"]),
            ("input_required", &text.into())
        );
        let update =
            server.start(modern(2, "tasks/update", json!({ "inputResponses": { key: {} } })));
        assert_eq!(record.answer(Time::ZERO, &update.request), Ok(true));
        assert_eq!(
            (record.task().status.as_str(), &record.task().input_requests),
            ("working", &None)
        );
        keys.push(key.to_owned());
    }
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
    assert!(record.task().error.as_ref().unwrap().message.contains("`max_rounds`"));
}

#[test]
fn a_damaged_record_is_refused() {
    for member in ["format", "task", "method", "version", "revision", "rounds", "asked"] {
        let damaged = FORMAT_1.replace(&format!("\"{member}\":"), "\"lost\":").parse().unwrap();
        assert_eq!(
            TaskRecord::from_json(&damaged).unwrap_err().message,
            "the stored task is damaged"
        );
    }
}

#[test]
fn each_day_of_a_common_and_a_leap_year_follows_the_one_before() {
    let (server, run, _) = working(|_| {});
    for (year, mut time, february) in
        [(2027, 1_798_761_600, 28), (2028, 1_830_297_600, 29), (2399, 13_537_929_600, 28)]
    {
        for (month, days) in (1..).zip([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
            for day in 1..=days {
                let now = Time::ZERO + seconds(time);
                let record = TaskRecord::new(
                    now,
                    "t".into(),
                    &server.options,
                    run.request.clone(),
                    Inputs::default(),
                );
                assert_eq!(
                    record.task().created_at,
                    format!("{year}-{month:02}-{day:02}T00:00:00.000Z")
                );
                time += 86_400;
            }
        }
    }
}
