//! Our server on its own stdin and stdout, whatever those are and whatever arrives on them.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Seek, Write},
    process::{Command, Output, Stdio},
};

use mcp_driver::Json;
use mcp_tests::Runtime;

use crate::fake::{Fake, is_running};

pub(crate) const HANDSHAKE: &str = "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2025-11-25\"}}\n";

pub(crate) fn call(id: u32, tool: &str) -> String {
    format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{{\"name\":\"{tool}\"}}}}\n"
    )
}

pub(crate) fn showcase(runtime: &Runtime) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_showcase"));
    command.arg(runtime.name()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn run(
    command: &mut Command,
    feed: impl FnOnce(&mut dyn Write) + Send + 'static,
) -> Output {
    let mut server = command.spawn().unwrap();
    let mut stdin = server.stdin.take().unwrap();
    std::thread::spawn(move || feed(&mut stdin));
    let output = server.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

fn pipe_in(command: &mut Command, input: String) -> Output {
    run(command, move |stdin| stdin.write_all(input.as_bytes()).unwrap())
}

/// The replies, by id. Every line must be one.
pub(crate) fn replies(stdout: &[u8]) -> Vec<Json> {
    let mut all: Vec<Json> = stdout.lines().map(|line| line.unwrap().parse().unwrap()).collect();
    all.sort_by_key(|reply| reply["id"].as_u64());
    all
}

pub(crate) fn text(reply: &Json) -> &str {
    reply["result"]["content"][0]["text"].as_str().unwrap()
}

on_both! {
    async fn a_slow_call_is_answered_after_eof_and_a_byte_order_mark_does_no_harm(runtime) {
        let output = pipe_in(&mut showcase(runtime), format!("\u{feff}{HANDSHAKE}{}", call(1, "slow").trim_end()));
        assert_eq!(text(&replies(&output.stdout)[1]), "at last");
    }

    async fn a_handler_that_prints_and_starts_a_reader_of_stdin_corrupts_nothing(runtime) {
        let mut server = showcase(runtime).env("SAY_GOODBYE", "1").spawn().unwrap();
        let (mut stdin, mut stdout) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        // Its stdin is still open, so a child that had it would wait for ever.
        write!(stdin, "{HANDSHAKE}{}", call(1, "chatter")).unwrap();
        assert_eq!(text(&stdout.by_ref().map(|line| line.unwrap().parse::<Json>().unwrap()).nth(1).unwrap()), "chattered");
        drop(stdin);
        assert_eq!(stdout.map(Result::unwrap).collect::<Vec<_>>(), ["stdout is ours again"]);
        let stderr = server.wait_with_output().unwrap().stderr;
        assert_eq!(String::from_utf8_lossy(&stderr), "printed by the handler\nprinted by its child\nleft in the buffer");
    }

    async fn a_handlers_child_that_outlives_the_server_holds_neither_of_its_pipes(runtime) {
        let fake = Fake::new(&[]);
        fs::write(fake.file("hold"), "").unwrap();
        let words = serde_json::to_string(&fake.words()).unwrap();
        let mut server = showcase(runtime).env("TO_START", words).stderr(Stdio::null()).spawn().unwrap();
        let (mut stdin, mut stdout) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        write!(stdin, "{HANDSHAKE}{}", call(1, "start")).unwrap();
        let child = text(&stdout.nth(1).unwrap().unwrap().parse().unwrap()).parse().unwrap();
        fake.sees("start").await;
        server.kill().and_then(|()| server.wait()).unwrap();

        assert!(stdout.next().is_none());
        // A pipe that another test's fork holds for a moment would take some writes.
        while stdin.write_all(HANDSHAKE.as_bytes()).is_ok() {}
        assert!(is_running(child));
    }

    async fn a_print_that_is_stuck_on_an_unread_stderr_does_not_keep_the_server_from_ending(runtime) {
        let (_unread, stderr) = std::io::pipe().unwrap();
        let output = pipe_in(showcase(runtime).stderr(stderr), format!("{HANDSHAKE}{}", call(1, "clog")));
        assert_eq!(replies(&output.stdout).len(), 2);
    }

    async fn a_client_that_leaves_20_mb_unread_and_closes_stdin_does_not_keep_the_server_alive(runtime) {
        let mut server = showcase(runtime).spawn().unwrap();
        let mut stdin = server.stdin.take().unwrap();
        stdin.write_all(HANDSHAKE.as_bytes()).unwrap();
        let params = serde_json::json!({ "name": "echo", "arguments": { "message": "x".repeat(1_000_000) } }).to_string();
        for id in 1..=20 {
            writeln!(stdin, r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#).unwrap();
        }
        drop(stdin);
        // Its stdout stays open, and unread.
        assert!(server.wait().unwrap().code().is_some());
    }

    async fn a_second_claim_is_an_error_and_the_first_goes_on(runtime) {
        let output = pipe_in(&mut showcase(runtime), format!("{HANDSHAKE}{}{}", call(1, "claim"), call(2, "slow")));
        let replies = replies(&output.stdout);
        assert_eq!([text(&replies[1]), text(&replies[2])], ["stdin and stdout cannot be claimed: they are being served already", "at last"]);
    }

    async fn files_are_served(runtime) {
        let (mut input, mut output) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        write!(input, "{HANDSHAKE}{}", call(1, "slow")).unwrap();
        input.rewind().unwrap();
        assert!(showcase(runtime).stdin(input).stdout(output.try_clone().unwrap()).status().unwrap().success());
        let mut written = Vec::new();
        output.rewind().and_then(|()| output.read_to_end(&mut written)).unwrap();
        assert_eq!(text(&replies(&written)[1]), "at last");
    }

    async fn stdio_can_be_served_again_once_it_has_been_given_back(runtime) {
        let output = pipe_in(showcase(runtime).env("SERVE_AGAIN", "1"), HANDSHAKE.into());
        assert_eq!(replies(&output.stdout).len(), 1);
    }

    async fn a_client_that_hangs_up_is_no_error(runtime) {
        let mut server = showcase(runtime).spawn().unwrap();
        drop(server.stdout.take());
        let mut stdin = server.stdin.take().unwrap();
        // A pipe that another test's fork holds for a moment would take one write.
        while stdin.write_all(HANDSHAKE.as_bytes()).is_ok() {}
        let output = server.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }
}
