//! The commands, against a shell script that gives one canned answer.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

/// Answers the probe, and then each request with the members in `$1`.
const SERVER: &str = r#"read _; echo '{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}}'
while read -r line; do id=${line#*\"id\":}; printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%,*}" "$1"; done"#;

/// The exit status, stdout and stderr, which must be the same on both runtimes but for times.
fn run(args: &[&str], answer: &str, input: &str) -> (i32, String, String) {
    let [tokio, smol] = ["tokio", "smol"].map(|runtime| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
        command
            .args(["--runtime", runtime])
            .args(args)
            .args(["--", "/bin/sh", "-c", SERVER, "sh", answer]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    });
    assert_eq!((tokio.0, &tokio.1), (smol.0, &smol.1));
    tokio
}

#[test]
fn list_prints_a_table_that_cannot_steer_a_terminal_and_names_a_broken_entry() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let tools = r#""result":{"tools":[{"name":"add","description":"Adds.\u001b[2J\nMore.","inputSchema":{"properties":{"b":{},"a":{}},"required":["b"]}},{}]}"#;
    let (status, stdout, stderr) = run(&["list"], tools, "");
    assert_eq!(
        (status, &*stdout),
        (0, "TOOL  ARGUMENTS  DESCRIPTION\nadd   b a?       Adds.\\u{1b}[2J\n")
    );
    assert_eq!(stderr, "mcpctl: entry 2 of the list is broken: missing field `name`\n");
}

#[test]
fn resources_prompts_and_info_are_shown() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (args, answer, expected) in [
        (
            &["list", "resources"][..],
            r#""result":{"resources":[{"uri":"a:b","name":"n"}]}"#,
            "URI  TYPE  NAME\na:b        n\n",
        ),
        (
            &["list", "prompts"],
            r#""result":{"prompts":[{"name":"p","arguments":[{"name":"x"}]}]}"#,
            "PROMPT  ARGUMENTS  DESCRIPTION\np       x?\n",
        ),
        (
            &["read", "a:b"],
            r#""result":{"contents":[{"uri":"a:b","text":"hi"},{"uri":"a:b","blob":"AAA="}]}"#,
            "hi\n[data, 2 bytes; --json gives them]\n",
        ),
        (
            &["prompt", "p"],
            r#""result":{"messages":[{"role":"user","content":{"type":"text","text":"hi"}}]}"#,
            "user: hi\n",
        ),
        (&["info"], "", "server\nera        modern\nrevision   2026-07-28\nhas tools  {}\n"),
    ] {
        assert_eq!(run(args, answer, ""), (0, expected.into(), String::new()));
    }
}

#[test]
fn call_fails_on_a_tool_error_and_on_a_failure() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (status, stdout, _) = run(
        &["call", "t"],
        r#""result":{"content":[{"type":"text","text":"no"}],"isError":true}"#,
        "",
    );
    assert_eq!((status, &*stdout), (1, "no\n"));
    let refused =
        run(&["call", "t", "{}"], r#""error":{"code":-32602,"message":"no such tool"}"#, "");
    assert_eq!(
        refused,
        (1, String::new(), "mcpctl: the server answered: no such tool (code -32602)\n".into())
    );
}

#[test]
fn json_and_batch_lose_and_reorder_nothing() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let result = r#"{"z":1.50,"isError":null,"content":[{"text":"a","n":123456789012345678901234567890,"type":"text"}],"a":{}}"#;
    let answer = format!("\"result\":{result}");
    assert_eq!(run(&["call", "t", "--json"], &answer, "").1, format!("{result}\n"));

    let (status, stdout, _) = run(
        &["batch"],
        &answer,
        "\u{feff}{\"tool\":\"t\"}\r\n\nnonsense\n{\"tool\":\"t\",\"args\":{}}\n{\"tool\":\"t\",\"arguments\":{}}",
    );
    let lines: Vec<_> = stdout.lines().collect();
    let good = format!("{{\"ok\":true,\"result\":{result}}}");
    assert_eq!((status, lines.len(), lines[0], lines[3]), (0, 4, &*good, &*good));
    assert!(
        lines[1].contains("line 3: invalid JSON")
            && lines[2].contains("line 4: unknown member `args`"),
        "{stdout}"
    );
}

#[test]
fn trace_shows_frames_and_teardown_steps() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (_, _, stderr) = run(&["--trace", "call", "t"], r#""result":{}"#, "");
    for expected in [
        r#"-> {"jsonrpc":"2.0","id":2,"method":"tools/call""#,
        r#"<- {"jsonrpc":"2.0","id":2"#,
        "teardown: close stdin",
        "exited with status 0",
    ] {
        assert!(stderr.contains(expected), "{stderr}");
    }
}

#[test]
fn the_exit_status_names_the_signal_that_interrupted_a_call() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let mut child = Command::new(env!("CARGO_BIN_EXE_mcpctl"))
            .args(["call", "t", "--", "/bin/sh", "-c", "echo up >&2; cat >/dev/null"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        assert_eq!(stderr.next().unwrap().unwrap(), "up");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status));
    }
}

#[test]
fn bad_arguments_get_a_message_that_names_the_cause() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (args, cause) in [
        (&["call", "t", "{x}"][..], "expected a key in double quotes at byte 1"),
        (&["call", "t", "[]"], "expected an object, found an array"),
        (&["list", "--timeout", "-1"], "a number of seconds above 0"),
        (&["list", "--env", "NO_SUCH_VARIABLE"], "expected K=V"),
        (&["call"], "<TOOL>"),
    ] {
        let (status, _, stderr) = run(args, "", "");
        assert!(status == 2 && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn help_lists_only_the_global_options_that_a_command_takes() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (name, listed) in [
        ("info", [true, true, true]),
        ("bridge", [false, true, true]),
        ("check", [true, false, true]),
        ("login", [false, false, false]),
        ("logout", [false, false, false]),
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_mcpctl"));
        let help = String::from_utf8(command.args([name, "-h"]).output().unwrap().stdout).unwrap();
        let has = |option| help.lines().any(|line| line.split_whitespace().next() == Some(option));
        assert!(
            has("--runtime") && ["--json", "--trace", "--timeout"].map(has) == listed,
            "{help}"
        );
    }
}
