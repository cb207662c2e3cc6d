//! The command `check`: its statuses and its JSON. The rules have their tests in `mcp-tests`.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use mcp_driver::Json;
use rustix::process::{Pid, Signal, kill_process};

/// A modern server with one tool, which is named `$2` or `t`. It runs `$1` when its stdin has ended.
const SERVER: &str = r#"while read -r line; do case $line in '{"jsonrpc":"2.0","id":'*'"params"'*)
id=${line#*\"id\":}
printf '{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","content":[],"supportedVersions":["2026-07-28"],"tools":[{"name":"%s","inputSchema":{"type":"object"}}]}}\n' "${id%%,*}" "${2:-t}"
esac; done; eval "$1""#;

fn check(args: &[&str], script: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    command.args(["check", "--era", "modern", "--exit-timeout", "1"]).args(args);
    command
        .args(["--", "/bin/sh", "-c"])
        .args(script)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

#[test]
fn status_is_1_on_a_breach_and_on_advice_only_if_strict() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let cases: [(&[&str], &[&str], _, &[_]); 5] = [
        (&["--call", r#"t {"a": 1}"#], &[":"], 0, &[]),
        (&["--runtime", "smol"], &["echo bye"], 1, &[("stdout-noise", "breach", true)]),
        (&[], &["exit 4"], 1, &[("dirty-exit", "breach", false)]),
        (&[], &[":", "t?"], 0, &[("tool-name", "advice", false)]),
        (&["--strict"], &[":", "t?"], 1, &[("tool-name", "advice", false)]),
    ];
    let start = |(args, words, ..): &(&[&str], &[&str], _, _)| {
        check(&[&["--json"], *args].concat(), &[&[SERVER, "sh"], *words].concat()).spawn().unwrap()
    };
    for (child, (args, _, status, rules)) in cases.each_ref().map(start).into_iter().zip(cases) {
        let output = child.wait_with_output().unwrap();
        let report: Json = String::from_utf8(output.stdout).unwrap().parse().unwrap();
        let found = report["findings"].as_array().unwrap().iter().filter_map(|it| {
            Some((it["rule"].as_str()?, it["level"].as_str()?, it["breaksMust"].as_bool()?))
        });
        let versions = report["protocolVersions"].as_array().unwrap();
        let findings = report["findings"].as_array().unwrap();
        assert!(findings.iter().all(|it| versions.contains(&it["protocolVersion"])), "{report}");
        let mut found = Vec::from_iter(found);
        found.dedup();
        assert_eq!((output.status.code(), &*found), (Some(status), rules), "{report}");
        assert_eq!(
            report["leftOut"].as_object().unwrap().is_empty(),
            args.contains(&"--call"),
            "{report}"
        );
    }
}

#[test]
fn wrong_options_are_named() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (args, expected) in [
        (&["--call", "u"][..], "lists no tool named \"u\""),
        (&["--call", "t {"], "--call"),
        (&["--trace"], "no use for --trace"),
    ] {
        let output = check(args, &[SERVER]).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(expected), "{stderr}");
    }
}

#[test]
fn interrupted_check_leaves_no_process_behind() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let directory = tempfile::tempdir().unwrap();
    let fifo = directory.path().join("fifo");
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let script = r#"setsid sh -c 'echo started; sleep 20; echo survived' >"$0" & exec sleep 50"#;
    let child = check(&[], &[script, fifo.to_str().unwrap()]).spawn().unwrap();
    let mut daemon = BufReader::new(std::fs::File::open(&fifo).unwrap()).lines();
    assert_eq!(daemon.next().unwrap().unwrap(), "started");

    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
    assert!(daemon.next().is_none());
}
