//! Whole checks of scripted servers, in virtual time.

use std::{collections::VecDeque, time::Duration};

use mcp_proto::{Era, Json, Object, method};
use mcp_session::Exit;

use super::{Action, Agenda, Event, Medium, Options};
use crate::server_check::{Report, Rule};

const WAIT: Duration = Duration::from_secs(3);

/// What a legacy server with tools was sent, each message with the number of its run.
type Traffic = Vec<(usize, Json)>;

/// What a script does with a request.
#[derive(Default)]
struct Reply {
    /// The members of the answer besides its id, unless it is the plainest.
    answer: Option<String>,
    millis: u64,
    /// `list_changed` is sent before the answer.
    changes_list: bool,
}

fn json(text: &str) -> Json {
    text.parse().unwrap()
}

fn tool(name: &str, is_read_only: bool) -> String {
    let schema = r#"{"type":"object","properties":{"a":{"type":"string"}}}"#;
    let hints = format!(r#"{{"readOnlyHint":{is_read_only}}}"#);
    format!(r#"{{"name":"{name}","inputSchema":{schema},"annotations":{hints}}}"#)
}

fn answer(members: &str) -> Reply {
    Reply { answer: Some(members.into()), ..Reply::default() }
}

fn list(tools: &[String]) -> Reply {
    answer(&format!(r#""result":{{"tools":[{}]}}"#, tools.join(",")))
}

fn is_list(message: &Json) -> bool {
    message["method"] == method::LIST_TOOLS
}

fn calls<'a>(traffic: &'a Traffic, name: &str) -> Vec<&'a (usize, Json)> {
    traffic.iter().filter(|it| it.1["params"]["name"] == name).collect()
}

fn check(
    named: &[(&str, Option<&str>)],
    mut script: impl FnMut(usize, &Json) -> Reply,
) -> (Report, Traffic) {
    let calls = named.iter().map(|it| (it.0.into(), it.1.and_then(|it| json(it).into_object())));
    let options = Options {
        calls: calls.collect(),
        seed: 0,
        era: Some(Era::Legacy),
        start_timeout: WAIT,
        answer_timeout: WAIT,
        exit_timeout: WAIT,
    };
    let mut agenda = Agenda::new(options, Medium::Child { has_signals: true });
    let (mut traffic, mut run) = (Traffic::new(), 0);
    while let Some((mut player, _)) = agenda.next() {
        run += 1;
        let (mut now, mut events) = (Duration::ZERO, VecDeque::new());
        let (mut line, mut has_exited) = (Vec::new(), false);
        while !player.is_done() {
            while let Some(action) = player.poll_action() {
                match action {
                    Action::Send(it) => {
                        line.extend([it.frame().unwrap().bytes(), &b"\n"[..]].concat());
                    }
                    Action::Write(piece) => line.extend(piece),
                    Action::Close | Action::Terminate if has_exited => {}
                    Action::Close | Action::Terminate => {
                        let exited = Event::Exited { exit: Exit::Code(0), left_unread: false };
                        (events, has_exited) =
                            ([(now, exited), (now, Event::Deserted)].into(), true);
                    }
                    Action::Kill => {
                        let (descendants, stderr) = Default::default();
                        events.push_back((now, Event::Gone { descendants, stderr }));
                    }
                }
                if line.ends_with(b"\n") {
                    let text = String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned();
                    let message: Json = text.parse().unwrap_or_default();
                    if !message["id"].is_null() && message["method"].as_str().is_some() {
                        events.extend(respond(now, &message, script(run, &message)));
                    }
                    traffic.push((run, message));
                }
            }
            events.make_contiguous().sort_by_key(|it| it.0);
            let due = player.poll_timeout().unwrap();
            if events.front().is_some_and(|it| it.0 <= due) {
                let (at, event) = events.pop_front().unwrap();
                now = at;
                player.handle(now, event);
            } else {
                now = due;
                player.handle_timeout(now);
            }
        }
        agenda.handle(player.finish());
    }
    (agenda.finish().unwrap(), traffic)
}

fn respond(now: Duration, request: &Json, reply: Reply) -> Vec<(Duration, Event)> {
    let plainest =
        r#""result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"content":[]}"#;
    let members = reply.answer.as_deref().unwrap_or(plainest);
    let answer = json(&format!(r#"{{"id":{},{members}}}"#, request["id"]));
    let change =
        reply.changes_list.then(|| Object::new().with("method", method::TOOLS_CHANGED).into());
    let at = now + Duration::from_millis(reply.millis);
    change.into_iter().chain([answer]).map(|it| (at, Event::Received(it))).collect()
}

#[test]
fn mark_of_an_earlier_run_allows_no_call() {
    let (report, traffic) = check(&[], |run, it| match is_list(it) {
        true => list(&[tool("t", run <= 2)]),
        false => Reply::default(),
    });
    let calls = calls(&traffic, "t");
    assert!(!calls.is_empty() && calls.iter().all(|it| it.0 == 2), "{calls:?}");
    assert!(report.to_string().contains("`t` were skipped"), "{report}");
}

#[test]
fn list_is_read_again_when_it_has_changed() {
    let mut is_marked = true;
    let (_, traffic) = check(&[], |_, it| match it["params"]["name"].as_str() {
        _ if is_list(it) => list(&[tool("t", is_marked), tool("u", true)]),
        Some("t") => Reply { changes_list: std::mem::take(&mut is_marked), ..Reply::default() },
        _ => Reply::default(),
    });
    assert!(calls(&traffic, "t").len() == 1 && calls(&traffic, "u").len() > 10);

    let (report, traffic) = check(&[], |_, it| match is_list(it) {
        true => Reply { changes_list: true, ..list(&[tool("t", true)]) },
        false => Reply::default(),
    });
    assert!(calls(&traffic, "t").is_empty() && report.to_string().contains("keeps changing"));
}

#[test]
fn mark_counts_only_if_no_other_entry_can_have_the_name() {
    let marked = tool("t", true);
    let many = Vec::from_iter((0..1023).map(|it| format!(r#"{{"name":"{it}"}}"#)));
    let lists = [
        ([&*marked, &tool("n", false), r#"{"name":"t","title":7,"inputSchema":7}"#].join(","), ""),
        ([&*marked, &tool("n", false), &many.join(",")].join(","), ""),
        ([&*marked, &tool("n", false)].join(","), r#","nextCursor":"fails""#),
        ([&*marked, &tool("n", false)].join(","), r#","nextCursor":"endless""#),
    ];
    for (index, (tools, rest)) in lists.into_iter().enumerate() {
        let (report, traffic) =
            check(&[("n", None)], |_, it| match it["params"]["cursor"].as_str() {
                Some("fails") => answer(r#""error":{"code":1,"message":""}"#),
                Some(_) => answer(&format!(r#""result":{{"tools":[]{rest}}}"#)),
                None if is_list(it) => answer(&format!(r#""result":{{"tools":[{tools}]{rest}}}"#)),
                None => Reply::default(),
            });
        assert!(calls(&traffic, "t").is_empty() && !calls(&traffic, "n").is_empty(), "{report}");
        assert_eq!(report.notes.iter().any(|it| it.contains("not read to its end")), index > 0);
    }
}

#[test]
fn given_arguments_are_the_only_ones_and_are_not_shown() {
    let given = r#"{"a":"secret"}"#;
    let (report, traffic) = check(&[("t", Some(given))], |_, it| match it["method"].as_str() {
        Some(method::LIST_TOOLS) => list(&[tool("t", true), tool(r"\u009b2J", false)]),
        Some(method::CALL_TOOL) => answer(r#""result":{"content":"text"}"#),
        _ => Reply::default(),
    });
    assert!(calls(&traffic, "t").iter().all(|it| it.1["params"]["arguments"] == json(given)));
    for text in [report.to_string(), Json::from(&report).to_string()] {
        assert!(text.contains("no array `content`") && text.contains('…'), "{text}");
        assert!(!text.contains("secret") && !text.contains('\u{9b}'), "{text}");
    }
}

#[test]
fn each_slow_tool_is_cancelled_and_interrupted_up_to_a_bound_with_named_ones_first() {
    let names = ["a", "b", "c", "d", "e"];
    let (report, traffic) = check(&[("e", None)], |_, it| match it["params"]["name"].as_str() {
        _ if is_list(it) => list(&names.map(|it| tool(it, true))),
        Some("e") => Reply { millis: 200, ..Reply::default() },
        Some(_) => Reply { millis: 900, ..Reply::default() },
        None => Reply::default(),
    });
    let is_cancelled = |call: &(usize, Json)| {
        traffic.iter().any(|it| it.0 == call.0 && it.1["params"]["requestId"] == call.1["id"])
    };
    for name in names {
        let calls = calls(&traffic, name);
        let is_interrupted = calls.iter().any(|it| it.0 == 5);
        assert_eq!([calls.iter().any(|it| is_cancelled(it)), is_interrupted], [name != "d"; 2]);
        assert!(calls.iter().any(|it| {
            it.1["params"]["arguments"].get("a").is_some_and(|it| it.as_str().is_none())
        }));
    }
    let calls = calls(&traffic, "e");
    let cancelled =
        Vec::from_iter(calls.iter().filter(|it| is_cancelled(it)).map(|it| &it.1["id"]));
    assert!(
        cancelled.contains(&&Json::from(0)) && cancelled.iter().any(|it| it.as_str().is_some())
    );
    let notes = report.notes.join("\n");
    assert!(
        notes.contains("interrupted of the tool `d`") && notes.contains("`a` is slow"),
        "{notes}"
    );
}

#[test]
fn declared_list_must_be_given() {
    let replies = [
        (r#""result":{}"#, Rule::BadMessage),
        (r#""error":{"code":1,"message":""}"#, Rule::ListFails),
    ];
    for (reply, rule) in replies {
        let (report, _) =
            check(
                &[("t", None)],
                |_, it| if is_list(it) { answer(reply) } else { Reply::default() },
            );
        assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.rule)), [rule]);
        assert!(report.has_breach() && report.left_out.contains_key("t"), "{report}");
    }
}

#[test]
fn what_an_older_draft_allows_is_advice_until_the_revision_names_a_draft() {
    let is_breach = |revision: &str, property: &str| {
        let schema = format!(r#"{{"type":"object","properties":{{"a":{property}}}}}"#);
        let (report, _) = check(&[], |_, it| match is_list(it) {
            true => list(&[format!(r#"{{"name":"t","inputSchema":{schema}}}"#)]),
            false => answer(&format!(r#""result":{{"protocolVersion":"{revision}"}}"#)),
        });
        report.findings[0].is_breach
    };
    for property in [r#"{"items":[{}]}"#, r#"{"exclusiveMinimum":true}"#, r#"{"required":true}"#] {
        assert!(!is_breach("2025-06-18", property) && is_breach("2025-11-25", property));
    }
    assert!(is_breach("2025-06-18", r#"{"minimum":"1"}"#));
}
