//! Timelines on either side of the line between what is allowed and what is not.

use mcp_proto::Object;

use super::{super::trial::Request, *};

const CHILD: Medium = Medium::Child { has_signals: true };
const MODERN: Version = Version::V2026_07_28;
const LEGACY: Version = Version::V2025_11_25;

/// The rules that are broken by these events, which come 150 ms apart.
fn broken(medium: Medium, version: Version, events: Vec<Event>) -> Vec<Rule> {
    findings(medium, version, events).iter().map(|it| it.rule).collect()
}

fn findings(medium: Medium, version: Version, events: Vec<Event>) -> Vec<Finding> {
    let mut judge = Judge::new(medium, version);
    for (event, tick) in events.iter().zip(0..) {
        judge.see(Duration::from_millis(150) * tick, event);
    }
    judge.sightings.into_iter().map(|it| it.finding).collect()
}

fn ask(id: u64) -> Event {
    Event::Asked(id.into(), Request::call(&mcp_proto::types::Tool::new("t").into(), None))
}

fn answer(id: impl Into<Json>) -> Event {
    let result = Object::new().with("resultType", "complete").with("content", Json::Array(vec![]));
    Event::Received(Object::new().with("id", id).with("result", result).into())
}

fn received(text: &str) -> Event {
    Event::Received(text.parse().unwrap())
}

fn progress(value: u32) -> Event {
    let params = format!(r#"{{"progressToken":1,"progress":{value}}}"#);
    received(&format!(r#"{{"method":"notifications/progress","params":{params}}}"#))
}

fn exited(exit: Exit, left_unread: bool) -> Event {
    Event::Exited { exit, left_unread }
}

#[test]
fn answer_may_cross_its_cancellation_and_in_the_legacy_era_may_ignore_it() {
    let cancelled = || vec![ask(1), Event::Cancelled(1.into()), ask(2)];
    let idle = || Event::Told(String::new());
    let judged = |medium, version, rest: Vec<Event>| {
        broken(medium, version, cancelled().into_iter().chain(rest).collect())
    };
    assert_eq!(judged(CHILD, MODERN, vec![idle(), idle(), answer(1), answer(2)]), []);
    assert_eq!(judged(CHILD, MODERN, vec![answer(2), answer(1)]), []);
    let late = || vec![answer(2), idle(), answer(1)];
    assert_eq!(judged(CHILD, MODERN, late()), [Rule::IgnoresCancel]);
    assert_eq!(judged(CHILD, LEGACY, late()), []);
    assert_eq!(judged(Medium::Link, MODERN, late()), []);
    assert_eq!(judged(CHILD, LEGACY, vec![answer(1), answer(1)]), [Rule::DoubleAnswer]);
}

#[test]
fn error_with_no_id_is_allowed_only_after_a_broken_line() {
    let refusal = || received(r#"{"id":null,"error":{"code":-32700,"message":""}}"#);
    assert_eq!(broken(CHILD, LEGACY, vec![Event::Garbled(b"x"), refusal()]), []);
    assert_eq!(broken(CHILD, LEGACY, vec![refusal()]), [Rule::StrayAnswer]);
    assert_eq!(broken(CHILD, LEGACY, vec![ask(1), answer("1")]), [Rule::StrayAnswer]);
}

#[test]
fn server_may_shut_down_between_requests_but_not_die() {
    let clean = |left_unread| exited(Exit::Code(0), left_unread);
    assert_eq!(broken(CHILD, MODERN, vec![ask(1), answer(1), clean(false)]), []);
    assert_eq!(broken(CHILD, MODERN, vec![ask(1), clean(true)]), []);
    assert_eq!(broken(CHILD, MODERN, vec![ask(1), clean(false)]), [Rule::Crash]);
    assert_eq!(broken(CHILD, MODERN, vec![exited(Exit::Signal(SIGTERM), false)]), [Rule::Crash]);
}

#[test]
fn ending_may_cut_a_call_and_a_message_short() {
    let cut = || Event::Noise { text: "{".into(), is_cut: true };
    for exit in [Exit::Signal(SIGTERM), Exit::Code(143), Exit::Code(0)] {
        assert_eq!(
            broken(CHILD, MODERN, vec![ask(1), Event::Terminated, cut(), exited(exit, false)]),
            []
        );
    }
    let events = vec![ask(1), Event::Closed, cut(), exited(Exit::Code(143), false)];
    assert_eq!(broken(CHILD, MODERN, events), [Rule::StdoutNoise, Rule::DirtyExit]);
}

#[test]
fn call_that_reports_progress_is_slow_and_not_stuck() {
    let overdue = || Event::Overdue(1.into());
    assert_eq!(
        broken(CHILD, MODERN, vec![ask(1), progress(1), progress(2), progress(3), overdue()]),
        []
    );
    assert_eq!(
        broken(CHILD, MODERN, vec![ask(1), progress(1), ask(2), ask(3), overdue()]),
        [Rule::NoAnswer]
    );
    assert_eq!(broken(CHILD, MODERN, vec![ask(1), progress(2), progress(2)]), [Rule::BadProgress]);
    assert_eq!(broken(Medium::Link, LEGACY, vec![ask(1), answer(1), progress(1)]), []);
}

#[test]
fn call_that_was_asked_to_wait_is_not_stuck() {
    let waiting = |ms: u32| {
        let tool = mcp_proto::types::Tool::new("t").into();
        let request = Request::call(&tool, Some(Object::new().with("delay_ms", ms)));
        broken(CHILD, MODERN, vec![Event::Asked(1.into(), request), Event::Overdue(1.into())])
    };
    assert_eq!((waiting(200), waiting(20)), (vec![], vec![Rule::NoAnswer]));
}

#[test]
fn only_a_legacy_server_may_send_requests_and_only_one_revision_batches() {
    let (ping, batch) = (r#"{"id":1,"method":"ping"}"#, r#"[{"method":"notifications/message"}]"#);
    assert_eq!(broken(CHILD, LEGACY, vec![received(ping)]), []);
    assert_eq!(broken(CHILD, MODERN, vec![received(ping)]), [Rule::BadMessage]);
    assert_eq!(broken(CHILD, Version::V2025_03_26, vec![received(batch)]), []);
    assert_eq!(broken(CHILD, LEGACY, vec![received(batch)]), [Rule::BadMessage]);
}

#[test]
fn progress_may_cross_a_cancellation_but_not_go_on_after_it() {
    let idle = || Event::Told(String::new());
    let judged = |version, rest: Vec<Event>| {
        let start = [ask(1), Event::Cancelled(1.into()), ask(2)];
        broken(CHILD, version, start.into_iter().chain(rest).collect())
    };
    assert_eq!(judged(MODERN, vec![idle(), progress(1), answer(2), progress(2)]), []);
    assert_eq!(judged(MODERN, vec![answer(2), idle(), progress(1)]), [Rule::IgnoresCancel]);
    assert_eq!(judged(LEGACY, vec![answer(2), idle(), progress(1), answer(1), progress(2)]), []);
    assert_eq!(judged(LEGACY, vec![answer(1), idle(), progress(1)]), [Rule::BadProgress]);
    assert_eq!(judged(LEGACY, vec![progress(1), progress(1)]), [Rule::BadProgress]);
}

#[test]
fn results_must_have_their_form() {
    let judged = |version, result: &str| {
        broken(CHILD, version, vec![ask(1), received(&format!(r#"{{"id":1,"result":{result}}}"#))])
    };
    assert_eq!(judged(LEGACY, r#"{"content":[{"type":"text","text":""}]}"#), []);
    assert_eq!(judged(MODERN, r#"{"resultType":"input_required"}"#), []);
    let listed = r#"{"resultType":"complete","content":[],"structuredContent":[]}"#;
    assert_eq!([judged(MODERN, listed), judged(LEGACY, listed)], [vec![], vec![Rule::BadMessage]]);
    assert_eq!(judged(MODERN, r#"{"content":[]}"#), [Rule::BadMessage]);
    for result in ["{}", r#"{"content":[{"type":"text"}]}"#, r#"{"content":[],"isError":"no"}"#] {
        assert_eq!(judged(LEGACY, result), [Rule::BadMessage], "{result}");
    }
}

#[test]
fn broken_line_may_get_any_answer_and_binds_the_server_to_no_must() {
    let batch = || received(r#"[{"id":null,"error":{"code":-32600,"message":""}}]"#);
    assert_eq!(broken(CHILD, MODERN, vec![Event::Garbled(b"[]"), batch(), answer("broken")]), []);
    assert_eq!(broken(CHILD, MODERN, vec![batch()]), [Rule::BadMessage]);

    let levels = |events| {
        Vec::from_iter(
            findings(CHILD, MODERN, events).iter().map(|it| (it.is_breach, it.breaks_must)),
        )
    };
    let (died, garbled) =
        (|left_unread| exited(Exit::Code(1), left_unread), || Event::Garbled(b"x"));
    assert_eq!(levels(vec![ask(1), died(false)]), [(true, true)]);
    for events in [
        vec![garbled(), ask(1), died(false)],
        vec![garbled(), ask(1), Event::Overdue(1.into())],
        vec![ask(1), died(true)],
        vec![died(false)],
        vec![Event::Closed, died(false)],
        vec![Event::Closed, Event::Outstayed],
        vec![Event::Terminated, Event::Outstayed],
    ] {
        assert_eq!(levels(events), [(true, false)]);
    }
}
