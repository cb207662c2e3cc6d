//! The example of a server without `std`, on a scripted board, with and without the checker.

use std::{collections::VecDeque, time::Duration};

use mcp_proto::{Json, Limits, Packet, types::Implementation};
use mcp_session::{
    Input, Time,
    server::{AnySession, Event, Options, Session, StateKey},
};
use mcp_testkit::{Checker, WatchedServer};

use crate::lamp::{Board, serve};

const INITIALIZE: &str = r#""id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}"#;
const LIST: &str = r#""id":3,"method":"tools/list""#;
const BLINK: &str = r#""id":1,"method":"tools/call","params":{"name":"blink","arguments":{"times":"2"},"_meta":{"progressToken":1}}"#;
const LONG: &str =
    r#""id":4,"method":"tools/call","params":{"name":"blink","arguments":{"times":200}}"#;
const WRONG: &str =
    r#""id":5,"method":"tools/call","params":{"name":"blink","arguments":{"times":-1}}"#;
const TOGGLE: &str = r#""id":2,"method":"tools/call","params":{"name":"toggle"}"#;
const CANCEL: &str = r#""method":"notifications/cancelled","params":{"requestId":1}"#;
const PING: &str = r#""id":6,"method":"ping""#;
/// `?` stands for the id of the server's last question.
const ACCEPT: &str = r#""id":?,"result":{"action":"accept"}"#;
const DECLINE: &str = r#""id":?,"result":{"action":"decline"}"#;

/// Each message of its script arrives 200 ms after the one before, and so does the end.
#[derive(Default, Debug, PartialEq)]
struct Scripted {
    now: Time,
    next: Time,
    script: VecDeque<Option<&'static str>>,
    written: String,
    toggles: Vec<u128>,
    write_time: Duration,
}

impl Board for Scripted {
    fn now(&self) -> Time {
        self.now
    }

    fn read(&mut self, deadline: Option<Time>) -> Option<Vec<u8>> {
        if self.script.is_empty()
            || deadline.is_some_and(|deadline| deadline.max(self.now) < self.next)
        {
            self.now = deadline.expect("it would wait for ever").max(self.now);
            return Some(Vec::new());
        }
        (self.now, self.next) = (self.next.max(self.now), self.next + Duration::from_millis(200));
        let question = self.messages().rfind(|it| it["method"] == "elicitation/create");
        let id = question.map_or("0".into(), |it| it["id"].to_string());
        let members = self.script.pop_front()??.replace('?', &id);
        Some(format!("{{\"jsonrpc\":\"2.0\",{members}}}\n").into())
    }

    fn write(&mut self, bytes: &[u8]) {
        self.written += str::from_utf8(bytes).unwrap();
        self.now = self.now + self.write_time;
    }

    fn toggle_lamp(&mut self) {
        self.toggles.push(self.now.since(Time::ZERO).as_millis());
    }
}

impl Scripted {
    fn messages(&self) -> impl DoubleEndedIterator<Item = Json> {
        self.written.lines().map(|line| line.parse().unwrap())
    }

    fn reply(&self, id: u64) -> Json {
        let is_reply = |it: &Json| it["id"].as_u64() == Some(id) && it["method"].is_null();
        self.messages().find(is_reply).unwrap_or_default()
    }

    fn text(&self, id: u64) -> String {
        self.reply(id)["result"]["content"][0]["text"].as_str().unwrap().into()
    }
}

fn session() -> Session {
    let mut options = Options::new(Implementation::new("lamp"), StateKey::new([0; 32]));
    (options.max_concurrency, options.shutdown_timeout) = (2, Duration::from_secs(3));
    Session::new(options.into(), Some("alice".into()))
}

/// Runs a script on the session and on its stand-in, which must behave alike and break no guarantee.
fn run_with(script: &[&'static str], intercepts: bool) -> Scripted {
    fn on(session: &mut impl AnySession, script: &[&'static str], intercepts: bool) -> Scripted {
        let script = [INITIALIZE].iter().chain(script).copied().map(Some).chain([None]).collect();
        let mut board = Scripted { script, ..Scripted::default() };
        session.set_intercepting(intercepts);
        serve(session, &mut board);
        board
    }
    let checker = Checker::new();
    let mut watched = WatchedServer::around(&checker, Time::ZERO, session());
    let board = on(&mut watched, script, intercepts);
    watched.expect_quiet();
    checker.verdict().unwrap_or_else(|violation| panic!("{script:?}: {violation}"));
    assert_eq!(board, on(&mut session(), script, intercepts));
    board
}

fn run(script: &[&'static str]) -> Scripted {
    run_with(script, false)
}

#[test]
fn job_sleeps_between_its_steps_while_other_requests_are_answered() {
    let board = run(&[BLINK, LIST, WRONG]);
    assert!(board.reply(0)["result"]["capabilities"].get("tools").is_some());
    assert_eq!((&board.toggles[..], &*board.text(1)), (&[200, 700, 1200, 1700][..], "2 blinks"));
    assert_eq!(board.messages().filter(|it| it["method"] == "notifications/progress").count(), 4);
    assert_eq!(board.reply(3)["result"]["tools"][1]["name"], "toggle");
    assert_eq!(board.reply(5)["result"]["isError"], Json::Bool(true));
    assert!(board.text(5).starts_with("invalid arguments: "), "{}", board.text(5));
}

#[test]
fn cancelled_job_never_wakes_and_holds_up_no_close() {
    let board = run(&[BLINK, CANCEL]);
    assert_eq!((&board.toggles[..], board.reply(1)), (&[200][..], Json::Null));
    assert_eq!(board.now, Time::ZERO + Duration::from_millis(600));
}

#[test]
fn cancel_is_read_although_the_port_is_slower_than_the_reports() {
    let script = [Some(INITIALIZE), Some(BLINK), Some(CANCEL), None].into();
    let mut board = Scripted { script, write_time: Duration::from_secs(1), ..Scripted::default() };
    serve(&mut session(), &mut board);
    assert_eq!((board.toggles.len(), board.reply(1)), (1, Json::Null));
}

#[test]
fn job_that_outlasts_the_shutdown_is_stopped_with_an_error() {
    let board = run(&[LONG]);
    assert_eq!(board.toggles.last(), Some(&3200));
    assert!(board.reply(4)["error"]["message"].as_str().unwrap().contains("shutdown_timeout"));
}

#[test]
fn job_acts_only_once_its_question_is_answered() {
    let board = run(&[TOGGLE, ACCEPT]);
    assert_eq!((&board.toggles[..], &*board.text(2)), (&[400][..], "switched"));
    let board = run(&[TOGGLE, DECLINE]);
    assert_eq!((board.toggles.len(), &*board.text(2)), (0, "the user said no"));
}

#[test]
fn every_short_script_keeps_the_guarantees() {
    let all = [BLINK, LONG, TOGGLE, CANCEL, ACCEPT, PING];
    for number in 0..6usize.pow(3) {
        let script = [1, 6, 36].map(|place| all[number / place % 6]);
        run_with(&script, false);
        run_with(&script, true);
    }
}

#[test]
fn watched_request_is_the_one_that_was_sent_also_after_a_refused_batch() {
    let checker = Checker::new();
    let mut watched = WatchedServer::around(&checker, Time::ZERO, session());
    let [hello, ping, call] =
        [INITIALIZE, PING, TOGGLE].map(|it| format!(r#"{{"jsonrpc":"2.0",{it}}}"#));
    for line in [hello, format!("[{ping},{ping}]"), call] {
        watched.handle(Time::ZERO, Packet::decode(line.as_bytes(), &Limits::default()).into());
    }
    let Some(Event::Run(run)) = watched.poll_event() else { panic!("nothing runs") };
    assert_eq!(run.request.params().to_string(), r#"{"name":"toggle"}"#);
    assert_eq!(run.request.principal(), Some("alice"));
    checker.verdict().unwrap();
}

fn line(members: &str) -> Input {
    let line = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
    Packet::decode(line.as_bytes(), &Limits::default()).into()
}

#[test]
fn what_a_watched_session_reads_ahead_is_judged_when_it_is_taken_up() {
    for client_reads in [true, false] {
        let (checker, second) = (Checker::new(), Duration::from_secs(1));
        let mut watched = WatchedServer::around(&checker, Time::ZERO, session());
        [INITIALIZE, BLINK, LONG].into_iter().for_each(|it| watched.handle(Time::ZERO, line(it)));
        while watched.wants_input() {
            watched.handle(Time::ZERO, line(PING));
        }
        let mut now = Time::ZERO + second;
        watched.handle_timeout(now);
        for input in [line(CANCEL), line(&CANCEL.replace(":1", ":4")), line(PING), Input::Eof] {
            assert!(watched.wants_input());
            watched.handle(now, input);
        }
        let mut events = Vec::new();
        while !matches!(events.last(), Some(Event::Closed)) {
            now = now + second;
            while client_reads && watched.poll_transmit().is_some() {}
            watched.handle_timeout(now);
            events.extend(std::iter::from_fn(|| watched.poll_event()));
        }
        checker.verdict().unwrap_or_else(|violation| panic!("{client_reads}: {violation}"));
        assert_eq!(events.iter().filter(|it| matches!(it, Event::Cancelled(..))).count(), 2);
    }
}

#[test]
fn watched_batch_counts_while_its_handshake_is_still_with_middleware() {
    let checker = Checker::new();
    let mut watched = WatchedServer::around(&checker, Time::ZERO, session());
    watched.set_intercepting(true);
    watched.handle(Time::ZERO, line(&INITIALIZE.replace("2025-11-25", "2025-03-26")));
    let batch = format!(r#"[{{"jsonrpc":"2.0",{TOGGLE}}}]"#);
    watched.handle(Time::ZERO, Packet::decode(batch.as_bytes(), &Limits::default()).into());
    let Some(Event::Run(hello)) = watched.poll_event() else { panic!("nothing runs") };
    watched.finish(Time::ZERO, hello.id, watched.own_answer(hello.id).unwrap().into());
    assert!(matches!(watched.poll_event(), Some(Event::Run(_))));
    checker.verdict().unwrap();
}
