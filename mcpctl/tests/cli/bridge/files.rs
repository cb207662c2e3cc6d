//! `mcpctl bridge --config`.

use std::{path::Path, process::Command};

use mcp_driver::{Json, Object, Step, types::*};
use rustix::process::Signal;

use super::rig::{Bridge, ERAS, person, run};

const MCPCTL: &str = env!("CARGO_BIN_EXE_mcpctl");
const QUITS: &str = r#""quits": {"command": "sh", "args": ["-c", "echo no $K >&2; exit 7"], "env": {"K": "s3cret-value"}"#;
const FAULTY: &str = r#""faulty": {"command": "${NOT_SET_ANYWHERE}""#;

/// An entry without its closing brace. It is required, so that the bridge waits for it.
fn behind(name: &str, era: &str) -> String {
    let program = Json::from(std::env::current_exe().unwrap().to_str().unwrap());
    let args = r#"["--exact", "bridge::behind::on_stdio", "--ignored", "--nocapture", "--quiet"]"#;
    format!(
        r#""{name}": {{"command": {program}, "args": {args}, "env": {{"SERVER_ERA": "{era}"}}, "required": true"#
    )
}

fn write(folder: &Path, entries: &[&str]) -> String {
    let file = folder.join("servers.json");
    std::fs::write(&file, format!(r#"{{"mcpServers": {{{}}}}}}}"#, entries.join("},"))).unwrap();
    file.to_str().unwrap().into()
}

#[test]
fn each_server_is_served_under_its_name_with_only_the_tools_that_its_entry_allows() {
    let folder = tempfile::tempdir().unwrap();
    let few = behind("the old", "legacy") + r#", "enabled_tools": ["interview", "pid"]"#;
    let off = behind("off", "modern") + r#", "disabled": true"#;
    let file = write(folder.path(), &[&behind("new", "modern"), &few, &off]);
    for (runtime, front) in ["tokio", "smol"].into_iter().zip(ERAS) {
        run(async {
            let command = mcp_driver::Command::new(MCPCTL)
                .args(["bridge", "--runtime", runtime, "--config", &file])
                .env("MCPCTL_TOKENS", folder.path().join("tokens"));
            let client = person(front, "me").connect(mcp_stdio_smol::child(command)).await.unwrap();
            let instructions = client.server().unwrap().instructions.clone().unwrap();
            assert!(instructions.contains("`the_old__`:\nAsk nicely."), "{instructions}");
            let tools = client.list_tools().await.unwrap().tools;
            let others: Vec<_> =
                tools.iter().map(|it| &it.name).filter(|it| !it.starts_with("new__")).collect();
            assert_eq!(others, ["the_old__interview", "the_old__pid"]);
            client.call_tool("the_old__count", ()).await.unwrap_err();

            for prefix in ["new", "the_old"] {
                let said = client.call_tool(&format!("{prefix}__interview"), ()).await.unwrap();
                assert_eq!(said.text(), r#""me:nothing" "me:nothing" file:///me"#);
                let greeting = Object::new().with("who", "you");
                client.get_prompt(&format!("{prefix}__greet"), greeting).await.unwrap();
            }
            client.read_resource("note://a").await.unwrap();
            let mut changes = client.subscribe(ChangeFilter::lists()).await.unwrap();
            client.call_tool("new__grow", ()).await.unwrap();
            assert_eq!(changes.next().await.unwrap().unwrap(), Change::Tools);
            client.call_tool("new__grown", ()).await.unwrap();

            let pid = async || client.call_tool("the_old__pid", ()).await.unwrap().text();
            let before = pid().await;
            client.call_tool("new__die", ()).await.unwrap_err();
            assert_eq!(pid().await, before);
            assert_eq!(client.close().await.ended_by, Some(Step::CloseStdin));
        });
    }
}

#[test]
fn a_server_that_cannot_start_is_reported_without_its_secrets_and_the_others_serve() {
    let folder = tempfile::tempdir().unwrap();
    let clash = r#""go od": {"command": "cat""#;
    let file = write(folder.path(), &[QUITS, FAULTY, clash, &behind("go_od", "modern")]);
    let tokens = folder.path().join("tokens");
    run(async {
        let bridge = Bridge::with(&[
            "--listen",
            "0",
            "--config",
            &file,
            "--tokens",
            tokens.to_str().unwrap(),
        ]);
        let client = bridge.connect(person(ERAS[1], "me")).await;
        assert_eq!(client.call_tool("go_od__begun", ()).await.unwrap().text(), "0");
        let (status, stderr) = bridge.end(Signal::TERM);
        assert_eq!(status, Some(0));
        for said in ["server \"quits\": the server is down", "no ***", "NOT_SET_ANYWHERE", "rename"]
        {
            assert!(stderr.contains(said) && !stderr.contains("s3cret"), "{said}: {stderr}");
        }
    });
}

#[test]
fn it_ends_if_no_server_starts_or_a_required_one_does_not() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (folder, good) = (tempfile::tempdir().unwrap(), behind("good", "modern"));
    let required = |entry| format!(r#"{entry}, "required": true"#);
    for (entries, cause) in [
        ([QUITS, FAULTY], "no server is ready"),
        ([&good, &required(QUITS)], "the required server quits is not ready"),
        ([&good, &required(FAULTY)], "NOT_SET_ANYWHERE"),
    ] {
        let output = Command::new(MCPCTL)
            .args(["bridge", "--config", &write(folder.path(), &entries)])
            .env("MCPCTL_TOKENS", folder.path().join("tokens"))
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_file_that_lists_its_own_bridge_is_refused_unless_that_serves_only_another_entry() {
    let _watchdog = mcp_testkit::Watchdog::start();
    // Each start takes one of two folders, so that there is an end even if the bridge sees none.
    let script = r#"mkdir 1 || mkdir 2 || exit 9; exec "$0" bridge --tokens t "$@" 2>>said"#;
    for (more, status) in [(&[][..], 1), (&["--server", "good"], 0)] {
        let folder = tempfile::tempdir().unwrap();
        let args = [&["-c", script, MCPCTL, "--config", "./servers.json"], more].concat();
        let (args, cwd) = (Json::from(args), Json::from(folder.path().to_str().unwrap()));
        let own =
            format!(r#""own": {{"command": "sh", "args": {args}, "cwd": {cwd}, "required": true"#);
        let output = Command::new(MCPCTL)
            .args(["bridge", "--config", &write(folder.path(), &[&own, &behind("good", "modern")])])
            .env("MCPCTL_TOKENS", folder.path().join("tokens"))
            .output()
            .unwrap();
        let said = std::fs::read_to_string(folder.path().join("said")).unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?} {said}");
        assert_eq!(said.contains("would start itself without end"), status == 1, "{said}");
    }
}

/// The bridges before and after this one may be of other releases.
#[test]
fn a_child_is_told_the_files_and_the_name_of_each_entry_that_led_to_it() {
    let (_watchdog, folder) = (mcp_testkit::Watchdog::start(), tempfile::tempdir().unwrap());
    let here = folder.path().canonicalize().unwrap();
    let args = r#"["-c", "printenv MCPCTL_BRIDGED >>told"]"#;
    let cwd = Json::from(here.to_str().unwrap());
    let own =
        format!(r#""own": {{"command": "sh", "args": {args}, "cwd": {cwd}, "required": true"#);
    let file = write(&here, &[&own]);
    Command::new(MCPCTL)
        .args(["bridge", "--config", &file])
        .env("MCPCTL_TOKENS", here.join("tokens"))
        .env("MCPCTL_BRIDGED", r#"[[["/a.json","/b.json"],"outer"]]"#)
        .output()
        .unwrap();
    let told = std::fs::read_to_string(here.join("told")).unwrap();
    let expected = format!(r#"[[["/a.json","/b.json"],"outer"],[["{file}"],"own"]]"#);
    assert_eq!(told.lines().next(), Some(&*expected));
}
