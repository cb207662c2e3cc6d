//! Questions to a person at a terminal.

use std::{
    fs::File,
    io::{Read, Write},
    process::Child,
};

use rustix::process::{Pid, Signal, kill_process};

use super::{
    assert_has,
    questions::PLACE,
    rig::{Rig, everywhere},
    terminal,
};

/// mcpctl with a terminal for its stdin and its stderr.
struct Session {
    child: Child,
    terminal: File,
    shown: Vec<u8>,
}

impl Session {
    fn start(rig: &Rig, words: &str) -> Self {
        let (terminal, inner) = terminal::open();
        let child = rig.command(words).stdin(inner.try_clone().unwrap()).stderr(inner).spawn();
        Self { child: child.unwrap(), terminal, shown: Vec::new() }
    }

    /// Has the terminal for its stdout too.
    fn start_by_hand(rig: &Rig, words: &str) -> Self {
        let (terminal, inner) = terminal::open();
        let copy = || inner.try_clone().unwrap();
        let child = rig.command(words).stdin(copy()).stdout(copy()).stderr(copy()).spawn();
        Self { child: child.unwrap(), terminal, shown: Vec::new() }
    }

    /// Reads on until the terminal shows `text`, and then types.
    fn after(&mut self, text: &str, keys: &str) -> &mut Self {
        let start = self.shown.len();
        while !self.shown[start..].ends_with(text.as_bytes()) {
            let mut byte = [0];
            let read = self.terminal.read_exact(&mut byte);
            assert!(read.is_ok(), "no {text:?} in {}", String::from_utf8_lossy(&self.shown));
            self.shown.extend(byte);
        }
        self.terminal.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Gives the exit status and stdout.
    fn end(&mut self) -> (Option<i32>, String) {
        let mut stdout = String::new();
        self.child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        (self.child.wait().unwrap().code(), stdout.trim_end().to_owned())
    }
}

#[test]
fn a_person_fills_in_a_form_field_by_field_and_can_correct_it() {
    for rig in everywhere() {
        let mut session = Session::start(&rig, "call %form --elicit ask");
        session.after("fill in the form? [yes, decline, cancel]> ", "y\n");
        session.after("name> ", "\n").after("needs a value", "").after("name> ", "007\n");
        session.after("age> ", "-1\n").after("must be at least 0", "").after("age> ", "41\n");
        session.after("1) r (Red)", "").after("colour> ", "\n");
        session.after("pets (with commas)> ", "2, cat\n").after("sure> ", "\n");
        session.after("send it?", "e\n").after("default \"007\"", "\n\nRed\n\nyes\n");
        session.after("sure> ", "").after("send it?", "y\n");
        let answer =
            r#"accept {"name":"007","age":41,"colour":"r","pets":["dog","cat"],"sure":true}"#;
        assert_eq!(session.end(), (Some(0), answer.into()));

        let shown = String::from_utf8(session.shown).unwrap().replace("\r\x1b[K", "\n");
        assert_has(&shown, "asks: Who?\\u{1b}[2J\r\n    | mcpctl: forged");
        assert!(!shown.contains('\x1b'), "{shown}");
    }
}

#[test]
fn a_person_can_decline_cancel_or_interrupt_and_is_shown_a_url() {
    for rig in [Rig::new("legacy", "tokio", "stdio"), Rig::new("modern", "smol", "http")] {
        let ended = |answer: &str| (Some(0), answer.to_owned());
        let form = || Session::start(&rig, "call form --elicit ask");
        assert_eq!(form().after("form?", "\nd\n").end(), ended("decline null"));
        assert_eq!(
            form().after("form?", "y\n").after("name> ", "\x04").end(),
            ended("cancel null")
        );
        let mut visit = Session::start(&rig, "call visit --elicit ask");
        visit.after(PLACE, "").after("https://bank.example@", "").after("open it?", "y\n");
        assert_eq!(visit.end(), ended("accept null"));

        let mut session = form();
        kill_process(Pid::from_child(&session.after("form?", "").child), Signal::INT).unwrap();
        assert_eq!(session.end().0, Some(130));
    }
}

#[test]
fn a_person_is_asked_by_default_only_if_no_program_takes_the_output() {
    let rig = Rig::new("modern", "tokio", "stdio");
    assert_eq!(Session::start(&rig, "call form").end(), (Some(0), "cannot ask".into()));
    for (words, shown, keys, answer) in [
        ("call form", "form?", "d\n", "decline null"),
        ("call form --json --elicit ask", "form?", "d\n", "decline null"),
        ("call form --json", "", "", "cannot ask"),
        ("call form --elicit off", "", "", "cannot ask"),
    ] {
        let mut session = Session::start_by_hand(&rig, words);
        assert!(session.after(shown, keys).after(answer, "").child.wait().unwrap().success());
    }
}
