//! What errors and reports tell their reader.

use std::error::Error as _;

use mcp_proto::{ErrorCode, RpcError};
use mcp_session::{Cancellation, Canceller, Delivery, Error, ErrorKind, Exit, Report, Step};

use crate::seconds;

fn report(exit: Option<Exit>, ended_by: Option<Step>, stderr: &str) -> Report {
    let mut report = Report::default();
    (report.exit, report.ended_by, report.stderr_tail) = (exit, ended_by, stderr.into());
    report
}

fn died(stderr: &str) -> Error {
    Error::new(ErrorKind::Disconnected, "gone").with_report(&report(
        Some(Exit::Code(3)),
        None,
        stderr,
    ))
}

#[test]
fn a_plain_error_was_not_sent_and_has_no_details() {
    let error = Error::new(ErrorKind::Connect, "no such program");
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Connect, Delivery::NotSent));
    assert_eq!((error.exit(), error.stderr_tail(), error.retry_after()), (None, None, None));
    assert!(error.rpc().is_none() && error.cancellation().is_none() && error.source().is_none());
    assert_eq!(error.to_string(), "no such program");
}

#[test]
fn an_error_keeps_its_source_and_its_wait() {
    let error = died("").with_source(std::io::Error::other("below")).with_retry_after(seconds(4));
    assert_eq!(error.source().unwrap().to_string(), "below");
    assert_eq!(error.retry_after(), Some(seconds(4)));
}

#[test]
fn an_error_shows_the_status_the_delivery_and_the_last_words() {
    let error = died("one\ntwo\n").with_delivery(Delivery::MaybeExecuted);
    let summary = "gone: it exited with status 3 (the call may have run)";
    assert_eq!(error.summary().to_string(), summary);
    assert_eq!(error.to_string(), format!("{summary}\nits stderr ends:\n  one\n  two"));
    assert_eq!(error.stderr_tail(), Some("one\ntwo\n"));
}

#[test]
fn a_status_that_the_teardown_caused_is_not_blamed_on_the_server() {
    let killed = report(Some(Exit::Signal(9)), Some(Step::Kill), "");
    assert_eq!(Error::new(ErrorKind::Timeout, "slow").with_report(&killed).exit(), None);
    let known = died("words").with_report(&killed);
    assert_eq!((known.exit(), known.stderr_tail()), (Some(Exit::Code(3)), Some("words")));
}

#[test]
fn a_long_or_hostile_stderr_is_shown_short_and_harmless() {
    let many: String = (1..=30).map(|line| format!("line {line}\n")).collect();
    let text = died(&many).to_string();
    assert!(text.contains("ends:\n  line 11\n") && text.ends_with("line 30"), "{text}");
    assert!((2000..2100).contains(&died(&"é".repeat(9000)).to_string().chars().count()));
    assert!(!died("\x1b[2J").to_string().contains('\x1b'));
}

#[test]
fn a_peers_words_never_begin_a_line() {
    let words = "x\nhost: log in";
    for (error, shown) in [
        (Error::from(RpcError::internal(words)), "x\n  | host: log in (code"),
        (Error::new(ErrorKind::Protocol, words), "x\n  | host: log in"),
        (Error::from(Cancellation::new(Canceller::Server, words)), r"x\nhost: log in"),
        (died(words), "its stderr ends:\n  x\n  host: log in"),
    ] {
        let text = error.to_string();
        assert!(text.contains(shown) && !format!("{error:?}").contains("\nhost"), "{text}");
        let list = Error::list(ErrorKind::Unavailable, &[text.clone(), text.clone()]);
        assert_eq!(list.to_string(), format!("{text}\n{text}"));
    }
}

#[test]
fn redaction_reaches_the_message_and_stderr() {
    let text = died("gone too").redacted(|text| text.replace("gone", "***")).to_string();
    assert_eq!(text, "***: it exited with status 3\nits stderr ends:\n  *** too");
}

#[test]
fn only_a_code_that_rejects_the_request_itself_means_that_it_did_not_run() {
    let error = |code| Error::from(RpcError::new(ErrorCode(code), "no"));
    for code in [-32700, -32600, -32601, -32602, -32002, -32020, -32021, -32022] {
        assert_eq!(error(code).delivery(), Delivery::Refused, "{code}");
    }
    for code in [-32603, -32000, 1] {
        assert_eq!(error(code).delivery(), Delivery::MaybeExecuted, "{code}");
        assert!(!error(code).to_string().contains("may have run"), "the server has had its say");
    }
}

#[test]
fn a_cancellation_names_its_cause() {
    for (by, name) in [
        (Canceller::Caller, "the caller"),
        (Canceller::Server, "the server"),
        (Canceller::Close, "the close of the connection"),
        (Canceller::Runtime, "the runtime"),
        (Canceller::Deadline, "a deadline"),
    ] {
        let error = Error::from(Cancellation::new(by, "why"));
        assert_eq!((error.kind(), error.cancellation().unwrap().by), (ErrorKind::Cancelled, by));
        assert_eq!(error.to_string(), format!("cancelled by {name}: why"));
    }
}

#[test]
fn a_report_says_how_the_server_ended() {
    let mut stuck = Report::default();
    stuck.steps.push((Step::Kill, seconds(4)));
    for (report, text) in [
        (Report::default(), "the connection is closed"),
        (stuck, "the server was still running after it was killed"),
        (
            report(Some(Exit::Unknown), None, ""),
            "the server exited with an unknown status by itself",
        ),
        (
            report(Some(Exit::Signal(15)), Some(Step::Terminate), ""),
            "the server was ended by signal 15 after the step \"terminate\"",
        ),
    ] {
        assert_eq!(report.to_string(), text);
    }
}
