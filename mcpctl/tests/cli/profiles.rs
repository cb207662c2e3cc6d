//! `mcpctl list --for` and `mcpctl call --for`, with a real server.

use std::{fs, path::Path, process::Command, time::Duration};

use mcp_driver::{Call, Json, Object, Server, types::Tool};

const TOOLS: [&str; 2] = [
    r#"{"name":"git.log","inputSchema":{"type":"object","properties":{
        "max count":{"type":"integer","maximum":9},"author":{"type":"string"},"paths":{"type":"array","items":{"type":"string"}}
    }}}"#,
    r#"{"name":"draw","inputSchema":{"type":"object"},"_meta":{"ui":{"visibility":["app"]}}}"#,
];

/// What the tests below start, by running this program again.
#[test]
#[ignore = "a server for other tests"]
fn server() {
    match std::env::var("IS_SERVER").as_deref() {
        Ok("1") => {}
        Ok(_) => return fs::write("started", "").unwrap(),
        Err(_) => return,
    }
    let server = Server::new("child", "1");
    for tool in TOOLS {
        let tool = Tool::try_from(tool.parse::<Json>().unwrap()).unwrap();
        server.raw_tool(tool, |_: Call, given: Object| async move { Ok(given.to_string()) });
    }
    let minute = smol::Timer::after(Duration::from_secs(60));
    let _ = smol::block_on(server.serve_until(mcp_stdio_smol::stdio(), minute));
    std::process::exit(0);
}

const SERVE: [&str; 5] = ["--exact", "profiles::server", "--ignored", "--nocapture", "--quiet"];

/// A folder with a config that has the server beside one that fails.
fn folder() -> tempfile::TempDir {
    let (folder, own) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let entry =
        |mode| serde_json::json!({ "command": own, "args": SERVE, "env": { "IS_SERVER": mode } });
    let config = serde_json::json!({ "mcpServers": { "1st": entry("1"), "other": entry("0") } });
    fs::write(folder.path().join("mcp.json"), config.to_string()).unwrap();
    folder
}

/// Its exit status, stdout and stderr. The words of `line` have `|` between them, and `SERVER`
/// stands for those that start the server.
fn run(folder: &Path, line: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    let own = std::env::current_exe().unwrap();
    let line = line
        .replace("SERVER", &format!("--env|IS_SERVER=1|--|{}|{}", own.display(), SERVE.join("|")));
    let output =
        command.args(line.split('|')).current_dir(folder).env("HOME", folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn what_is_declared_for_each_profile_can_be_called_by_its_declared_names() {
    let (_watchdog, folder) = (mcp_testkit::Watchdog::start(), folder());
    for (profile, holder, count) in [
        ("openai", "function", "max count"),
        ("openai-strict", "function", "max count"),
        ("anthropic", "", "max_count"),
        ("gemini", "", "max_count"),
        ("bedrock", "toolSpec", "max_count"),
    ] {
        for server in ["SERVER", "--config|mcp.json"] {
            let (code, out, err) = run(folder.path(), &format!("list|--for|{profile}|{server}"));
            assert!(code == 0 && err.contains("`_meta.ui.visibility`"), "{err}");
            let declared: Json = out.parse().unwrap();
            let [tool] = declared.as_array().unwrap() else { panic!("{out}") };
            let name =
                if holder.is_empty() { tool } else { &tool[holder] }["name"].as_str().unwrap();
            assert!(out.contains(&format!("\"{count}\":")), "{out}");

            let arguments = format!(r#"{{"{count}":"5","author":null,"paths":"[\"7\"]"}}"#);
            let (code, out, err) =
                run(folder.path(), &format!("call|--for|{profile}|{name}|{arguments}|{server}"));
            assert_eq!(
                (code, out.trim()),
                (0, r#"{"max count":5,"paths":["7"]}"#),
                "{profile}: {err}"
            );
        }
    }
}

#[test]
fn a_call_starts_only_its_own_server_and_one_that_is_wrong_says_why() {
    let (_watchdog, folder) = (mcp_testkit::Watchdog::start(), folder());
    let (_, out, _) = run(folder.path(), "list|--for|gemini|--config|mcp.json|--server|1st");
    let name = out.parse::<Json>().unwrap()[0]["name"].as_str().unwrap().to_owned();
    assert_eq!(run(folder.path(), &format!("call|--for|gemini|{name}|--config|mcp.json")).0, 0);
    assert!(name.starts_with("_1st__") && !folder.path().join("started").exists(), "{name}");

    for (line, status, cause) in [
        (r#"call|--for|openai|git_log|{"max count":10}|SERVER"#, 1, "must be at most 9"),
        ("call|--for|openai|draw|SERVER", 1, r#"no tool named "draw""#),
        ("call|--for|openai|other__t|--config|mcp.json", 1, r#""other""#),
        ("list|--for|claude|SERVER", 2, "openai, openai-strict, anthropic, gemini, bedrock"),
        ("list|prompts|--for|openai|SERVER", 2, "no use for --for"),
    ] {
        let (code, out, err) = run(folder.path(), line);
        assert!(code == status && out.is_empty() && err.contains(cause), "{line}: {err}");
    }
}
