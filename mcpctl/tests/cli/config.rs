//! `mcpctl --config`, with real servers.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use mcp_driver::types::Resource;
use mcp_driver::{Call, Json, Server};

/// What the tests below start, by running this program again.
#[test]
#[ignore = "a server for other tests"]
fn server() {
    let Ok(word) = std::env::var("SERVER_WORD") else { return };
    let server = Server::new("child", "1");
    server.raw_tool("who", move |_: Call, (): ()| {
        std::future::ready(Ok(format!("{word} {}", std::process::id())))
    });
    server.raw_tool("facts", |call: Call, (): ()| {
        let (era, cwd) = (call.request().version().era(), std::env::current_dir().unwrap());
        let outer = std::env::var("OUTER").unwrap_or_else(|_| "unset".into());
        std::future::ready(Ok(format!("{era} {outer} {}", cwd.display())))
    });
    server.resource(Resource::new("doc://a", "a"), |_: Call, (): ()| async { Ok("the text") });
    let minute = smol::Timer::after(Duration::from_secs(60));
    let _ = smol::block_on(server.serve_until(mcp_stdio_smol::stdio(), minute));
    std::process::exit(0);
}

/// Another, which says one thing, and then exits or never answers.
#[test]
#[ignore = "a server for other tests"]
fn failing() {
    if let Ok(secret) = std::env::var("QUIT_WITH") {
        eprintln!("no {secret}");
        std::process::exit(7);
    } else if std::env::var_os("HANG").is_some() {
        eprintln!("stuck");
        std::io::stdin().lines().for_each(drop);
    }
}

/// An entry that runs one of those with this variable.
fn entry(name: &str, test: &str, (variable, value): (&str, &str)) -> String {
    let program = Json::from(std::env::current_exe().unwrap().to_str().unwrap());
    let args = format!(r#"["--exact", "config::{test}", "--ignored", "--nocapture", "--quiet"]"#);
    format!(
        r#""{name}": {{"command": {program}, "args": {args}, "env": {{"{variable}": "{value}"}}}}"#
    )
}

fn says(name: &str, word: &str) -> String {
    entry(name, "server", ("SERVER_WORD", word))
}

fn quits() -> String {
    entry("quits", "failing", ("QUIT_WITH", "s3cret-value"))
}

fn hangs(seconds: f64) -> String {
    let timeout = format!(r#""startup_timeout_sec": {seconds}, "env""#);
    entry("hangs", "failing", ("HANG", "1")).replace(r#""env""#, &timeout)
}

/// The seconds in which a program surely starts.
const PATIENCE: f64 = if cfg!(windows) { 4.0 } else { 1.0 };
const FAULTY: &str = r#""faulty": {"command": "${NOT_SET_ANYWHERE}"}"#;

fn write(folder: &Path, file: &str, entries: &[&str]) {
    std::fs::write(folder.join(file), format!(r#"{{"mcpServers": {{{}}}}}"#, entries.join(",")))
        .unwrap();
}

fn mcpctl(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    command.args(line.split(' ')).current_dir(folder).env("MCPCTL_TOKENS", folder.join("tokens"));
    command.env("OUTER", "inherited").env("HOME", folder.join("home"));
    command.env("USERPROFILE", folder.join("home"));
    command
}

/// Its exit status, stdout and stderr.
fn run(folder: &Path, line: &str) -> (i32, String, String) {
    let output = mcpctl(folder, line).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn list_and_call_use_registry_names_and_later_files_win() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write(folder, "a.json", &[&says("git", "first"), &says("github", "hub"), &quits()]);
    write(folder, "b.json", &[&says("git", "second")]);
    for runtime in ["tokio", "smol"] {
        let with = |line| {
            run(folder, &format!("{line} --config a.json --config b.json --runtime {runtime}"))
        };
        let (code, out, err) = with("list");
        let names: Vec<_> = out.lines().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(
            (code, names),
            (0, vec!["TOOL", "git__facts", "git__who", "github__facts", "github__who"]),
            "{err}"
        );
        assert!(err.contains(r#"server "quits": failed"#), "{err}");

        assert!(with("call git__who").1.starts_with("second "));
        assert!(with("call github__who --trace").2.contains("github: teardown: reap"));
        assert_eq!(with("read doc://a --server git").1, "the text\n");
        assert!(with("info --server git").1.contains("child 1"));
        for (line, cause) in [
            ("call quits__who", "no ***"),
            ("call git__what", r#"no tool named "git__what""#),
            ("list --server quits", "no server is ready"),
            ("list --server who", r#"no server named "who""#),
        ] {
            let (code, _, err) = with(line);
            assert!(code == 1 && err.contains(cause), "{line}: {err}");
        }
    }
}

#[test]
fn status_shows_each_state_with_its_cause_and_no_secret() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let off = r#""off": {"command": "x", "disabled": true}"#;
    write(folder.path(), "a.json", &[&says("good", "x"), &quits(), &hangs(PATIENCE), FAULTY, off]);
    let (code, out, err) = run(folder.path(), "status --config a.json");
    assert_eq!(code, 0, "{err}");
    for (name, state, cause) in [
        ("faulty", "failed", "field command: the variable NOT_SET_ANYWHERE is not set"),
        ("good", "ready", ""),
        ("hangs", "failed", &format!("within {PATIENCE}s")),
        ("off", "disabled", ""),
        ("quits", "failed", "exited with status 7"),
    ] {
        let row = out.lines().find(|row| row.starts_with(name)).unwrap();
        assert!(row.contains(state) && row.contains(cause), "{out}");
    }
    assert!(out.contains("hangs ends:\n  stuck") && out.contains("quits ends:\n  no ***"), "{out}");

    write(folder.path(), "a.json", &[&quits().replace(r#""env""#, r#""required": true, "env""#)]);
    let (code, out, _) = run(folder.path(), "status --json --config a.json");
    let json: Json = out.parse().unwrap();
    assert!(code == 1 && json[0]["state"] == "failed" && json[0]["stderr"] == "no ***\n", "{out}");
}

#[test]
fn wrong_options_and_files_are_refused_with_the_cause() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "a.json", &[r#""a": {"command": "no-such-program", "timeout": 30}"#]);
    for (line, code, cause) in [
        ("status", 2, "--config"),
        ("list --config a.json -- cat", 2, "cannot be used with"),
        ("list --config a.json --url http://127.0.0.1:1", 2, "cannot be used with"),
        ("list --dialect zed -- cat", 2, "--dialect"),
        ("list --config a.json --dialect emacs", 2, "claude-code"),
        ("list prompts --config a.json --dialect cursor", 2, "--server NAME"),
        ("list --config none.json", 1, "none.json"),
        ("list --config a.json", 1, "name the dialect"),
        ("list --config a.json --dialect cursor", 1, "no-such-program"),
    ] {
        let (status, _, err) = run(folder.path(), line);
        assert!(status == code && err.contains(cause), "{line}: {err}");
    }
}

#[cfg(unix)]
#[test]
fn batch_goes_on_with_some_servers_and_reloads_on_hangup() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};

    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let (folder, kept) = (folder.path(), says("kept", "kept"));
    write(folder, "a.json", &[&kept, &says("changed", "old"), &says("removed", "x"), FAULTY]);
    let mut command = mcpctl(folder, "batch --config a.json");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut batch = piped.spawn().unwrap();
    let (mut input, pid) = (batch.stdin.take().unwrap(), Pid::from_child(&batch));
    let mut output = BufReader::new(batch.stdout.take().unwrap()).lines();
    let mut notes = BufReader::new(batch.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut call = move |server: &str| {
        writeln!(input, r#"{{"tool": "{server}__who"}}"#).unwrap();
        let line: Json = output.next().unwrap().unwrap().parse().unwrap();
        let text = line["result"]["content"][0]["text"].as_str();
        text.or(line["error"]["message"].as_str()).unwrap().to_owned()
    };
    let mut reload = || {
        kill_process(pid, Signal::HUP).unwrap();
        notes.find(|note| note.contains("reloaded: ")).unwrap()
    };

    let (first, old) = (call("kept"), call("changed"));
    assert!(first.starts_with("kept ") && call("faulty").contains("NOT_SET_ANYWHERE"));

    std::fs::write(folder.join("a.json"), r#"{"mcpServers": {"#).unwrap();
    assert!(reload().starts_with("mcpctl: not reloaded: a.json: line 1"));
    assert_eq!((call("kept"), call("changed")), (first.clone(), old));

    write(folder, "a.json", &[&kept, &says("changed", "new"), &says("faulty", "mended")]);
    assert_eq!(reload(), "mcpctl: reloaded: removed: removed; changed: changed, faulty");
    assert_eq!(call("kept"), first);
    assert!(call("changed").starts_with("new ") && call("faulty").starts_with("mended "));
    assert!(call("removed").contains("no tool named"));
    drop(call);
    assert!(batch.wait().unwrap().success());
}

#[test]
fn era_and_environment_are_the_entrys_unless_a_flag_says() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let pinned =
        says("pinned", "x").replace(r#""env""#, r#""era": "legacy", "inherit_env": true, "env""#);
    write(folder.path(), "a.json", &[&says("plain", "x"), &pinned]);
    for (line, facts) in [
        ("call plain__facts", "modern unset "),
        ("call plain__facts --era legacy --inherit-env", "legacy inherited "),
        ("call pinned__facts", "legacy inherited "),
        ("call pinned__facts --era modern", "modern inherited "),
        ("status --era legacy --inherit-env", "SERVER "),
    ] {
        let (code, out, err) = run(folder.path(), &format!("{line} --config a.json"));
        assert!(code == 0 && out.starts_with(facts), "{line}: {out}{err}");
    }
    let (code, _, err) = run(folder.path(), "list --inherit-env --url http://mcp.invalid");
    assert!(code == 2 && err.contains("cannot be used with"), "{err}");
}

#[test]
#[cfg(target_os = "linux")]
fn browser_outside_the_group_is_ended_by_the_flag_or_the_field() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "setsid -f sh -c 'echo $$ >browser; exec sleep 50 >&- 2>&-' | cat\n\
         SERVER_WORD=x exec {:?} --exact config::server --ignored --nocapture --quiet",
        std::env::current_exe().unwrap()
    );
    std::fs::write(folder.path().join("serve"), script).unwrap();
    let entry = |name, more| format!(r#""{name}": {{"command": "sh", "args": ["serve"]{more}}}"#);
    let entries = [entry("plain", ""), entry("ends", r#", "end_descendants": true"#)];
    write(folder.path(), "a.json", &[&entries[0], &entries[1]]);
    for (line, is_ended) in [
        ("call who --trace --end-descendants -- sh serve", true),
        ("call plain__who --config a.json --end-descendants", true),
        ("call ends__who --config a.json", true),
        ("call plain__who --config a.json", false),
    ] {
        let (code, _, err) = run(folder.path(), line);
        let browser = std::fs::read_to_string(folder.path().join("browser")).unwrap();
        let is_gone = !Path::new("/proc").join(browser.trim()).exists();
        assert_eq!((code, is_gone), (0, is_ended), "{line}: {err}");
        let named = format!("(pid {}, outside the group)", browser.trim());
        assert!(!line.contains("--trace") || err.contains(&named), "{err}");
    }
    let (code, _, err) = run(folder.path(), "list --end-descendants --url http://mcp.invalid");
    assert!(code == 2 && err.contains("cannot be used with"), "{err}");
}

#[test]
fn projects_file_is_run_in_its_project_from_any_folder_and_the_users_is_not() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let root = tempfile::tempdir().unwrap();
    // A canonical path on Windows is not the one that a program finds itself in.
    let root = if cfg!(windows) { root.path().into() } else { root.path().canonicalize().unwrap() };
    let inside = says("s", "${workspaceFolder}");
    for folder in ["project/.vscode", "home/.cursor", "elsewhere"] {
        std::fs::create_dir_all(root.join(folder)).unwrap();
    }
    std::fs::write(
        root.join("project/.vscode/mcp.json"),
        format!(r#"{{"servers": {{{inside}}}}}"#),
    )
    .unwrap();
    write(&root, "home/.cursor/mcp.json", &[&inside]);
    for (from, file, workspace) in [
        ("", "project/.vscode/mcp.json", "project"),
        ("elsewhere", "../project/.vscode/mcp.json", "project"),
        ("project/.vscode", "mcp.json", "project"),
        ("elsewhere", "../home/.cursor/mcp.json", "elsewhere"),
    ] {
        let call = |tool| {
            let mut command = mcpctl(&root, &format!("call s__{tool} --config {file}"));
            String::from_utf8(command.current_dir(root.join(from)).output().unwrap().stdout)
                .unwrap()
        };
        let workspace = root.join(workspace).display().to_string();
        assert!(call("who").starts_with(&format!("{workspace} ")), "{file} from {from}");
        assert_eq!(call("facts"), format!("modern unset {workspace}\n"));
    }
}

#[test]
fn unset_variables_and_servers_that_are_not_read_are_named_by_each_command() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let (read, other) = (says("s", "a${env:NOT_SET_ANYWHERE}b"), says("other", "x"));
    let text = format!(r#"{{"servers": {{{read}}}, "amp.mcpServers": {{{other}}}}}"#);
    std::fs::write(folder.path().join("a.json"), text).unwrap();
    for (line, start) in [("call s__who", "ab "), ("list", "TOOL"), ("status", "SERVER")] {
        let (code, out, err) =
            run(folder.path(), &format!("{line} --config a.json --dialect vscode"));
        assert!(code == 0 && out.starts_with(start), "{line}: {out}{err}");
        assert_eq!(err.matches("NOT_SET_ANYWHERE is not set, so it is empty").count(), 1, "{err}");
        assert!(err.contains("a.json: the servers under amp.mcpServers are not read"), "{err}");
    }
}

#[test]
fn oauth_fields_that_are_not_used_are_named() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let entry = |name: &str, fields: &str| {
        let server = r#""url": "https://mcp.invalid/mcp", "enabled": false"#;
        format!(r#""{name}": {{{server}, "oauth": {{{fields}}}}}"#)
    };
    let good =
        r#""resource": "https://mcp.invalid", "authServerMetadataUrl": "https://id.invalid/a""#;
    let odd = r#""resource": "api://other", "authServerMetadataUrl": "http://id.invalid/a",
        "authorizationUrl": "https://id.invalid/b", "tokenUrl": "https://id.invalid/c""#;
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "a.json", &[&entry("good", good), &entry("odd", odd)]);
    let (_, _, err) = run(folder.path(), "status --config a.json");
    for field in ["resource", "authServerMetadataUrl", "authorizationUrl", "tokenUrl"] {
        let warning = format!(r#"server "odd": the OAuth field `{field}` is not used"#);
        assert!(err.contains(&warning) && !err.contains("good"), "{err}");
    }
}

#[test]
fn advice_names_the_field_unless_a_flag_has_taken_its_place() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let folder = tempfile::tempdir().unwrap();
    let shallow = says("shallow", "x").replace(r#""env""#, r#""tuning": {"max_depth": 2}, "env""#);
    write(folder.path(), "a.json", &[&hangs(0.05), &shallow]);
    for (line, advice) in [
        ("--server hangs", "raise `startup_timeout_sec`"),
        ("--server hangs --timeout 0.05", "raise --timeout"),
        ("--server shallow", "raise `tuning.max_depth`"),
        ("--server shallow --tune max_depth=3", "raise --tune max_depth"),
    ] {
        let (code, _, err) = run(folder.path(), &format!("list --config a.json {line}"));
        assert!(code == 1 && err.contains(advice), "{line}: {err}");
    }
    assert_eq!(
        run(folder.path(), "list --config a.json --server shallow --tune max_depth=20").0,
        0
    );
}
