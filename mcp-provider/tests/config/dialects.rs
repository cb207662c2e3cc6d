//! Each host's file gives the servers that the host would start.

use std::time::Duration;

use mcp_provider::config::Flavor::{Sse, Streamable};
use mcp_provider::config::ToolFilter;
use mcp_provider::config::{Config, Dialect, ErrorKind, Http, OAuth, ServerConfig, Stdio};

use crate::{FILES, TOKEN, disk, edited, entry, entry_in, parse, reader};

/// Checks the fixture with its dialect taken from its path, and named by the caller.
fn check<const N: usize>(dialect: Dialect, servers: [(&str, ServerConfig); N]) {
    let expected = servers.into_iter().fold(Config::default(), |all, (n, s)| all.with(n, s));
    assert_eq!(expected.faults().count(), 0);
    let (path, text) = FILES[Dialect::ALL.iter().position(|d| *d == dialect).unwrap()];
    assert_eq!(parse(path, text).unwrap(), expected);
    let named = reader().with_dialect(dialect.to_string().parse().unwrap());
    assert_eq!(named.parse_with("servers", text.as_bytes(), disk).unwrap(), expected);
}

fn off(http: Http) -> ServerConfig {
    edited(ServerConfig::new(http), |server| server.enabled = false)
}

fn millis(n: u64) -> Option<Duration> {
    Some(Duration::from_millis(n))
}

#[test]
fn claude_desktop_has_no_variables() {
    let notes = Stdio::new(r"C:\Program Files\nodejs\npx.cmd")
        .with_args(["-y", "notes-server", r"C:\Users\Zoë\Notes"])
        .with_env("PROMPT", "${USER} $USER");
    check(Dialect::ClaudeDesktop, [("notes", ServerConfig::new(notes))]);
}

#[test]
fn claude_code_has_defaults_and_counts_milliseconds() {
    let mut db = ServerConfig::new(Stdio::new("db-server").with_args(["me", "north", "$USER"]));
    db.call_timeout = millis(90_000);
    let mut oauth = OAuth::default();
    oauth.client_id = Some("desk".into());
    oauth.callback_port = Some(8123);
    oauth.scopes = vec!["read".into(), "write".into()];
    let tickets = Http::new("https://tickets.example/mcp")
        .with_flavor(Streamable)
        .with_header("Authorization", format!("Bearer {TOKEN}"))
        .with_oauth(Some(oauth));
    check(
        Dialect::ClaudeCode,
        [
            ("db", db),
            ("tickets", ServerConfig::new(tickets)),
            ("feed", ServerConfig::new(Http::new("https://feed.example/sse").with_flavor(Sse))),
            ("wiki", off(Http::new("https://wiki.example/mcp").with_flavor(Streamable))),
        ],
    );
}

#[test]
fn cursor_has_editor_variables_and_an_auth_block() {
    let lint =
        Stdio::new("/home/me/bin/lint").with_args(["/src/app", "app"]).with_env("KEY", TOKEN);
    let mut oauth = OAuth::default();
    oauth.client_id = Some("desk".into());
    oauth.client_secret = Some(TOKEN.into());
    oauth.scopes = vec!["read".into()];
    let design = Http::new("https://design.example/mcp").with_oauth(Some(oauth));
    check(
        Dialect::Cursor,
        [("lint", ServerConfig::new(lint)), ("design", ServerConfig::new(design))],
    );
}

#[test]
fn vscode_has_inputs_and_env_wins_over_its_env_file() {
    let build = Stdio::new("build-server")
        .with_cwd("/src/app/tools")
        .with_env("NAME", "app")
        .with_env("PORT", "8080")
        .with_env("LEVEL", "info")
        .without_env("PROXY");
    let search = Http::new("https://search.example/mcp").with_header("X-Key", TOKEN);
    check(
        Dialect::VsCode,
        [("build", ServerConfig::new(build)), ("search", ServerConfig::new(search))],
    );
    let (path, text) = FILES[3];
    assert_eq!(parse("settings.json", format!(r#"{{"mcp": {text}}}"#)), parse(path, text));
}

#[test]
fn nanobot_writes_empty_values_for_unset_fields() {
    let mut files = ServerConfig::new(Stdio::new("files-server").with_args(["me"]));
    files.call_timeout = millis(45_000);
    files.tools = ToolFilter::default().allow(["read", "list", "mcp_files_list"]);
    let mut mail = ServerConfig::new(Http::new("https://mail.example/mcp").with_flavor(Streamable));
    mail.tools = ToolFilter::default().allow(["*"]);
    check(Dialect::Nanobot, [("files", files), ("mail", mail)]);
    let (path, text) = FILES[4];
    let snake = text.replace("mcpServers", "mcp_servers").replace("toolTimeout", "tool_timeout");
    assert_eq!(parse(path, snake), parse(path, text));
}

#[test]
fn codex_takes_variables_by_name() {
    let mut docs = ServerConfig::new(
        Stdio::new("docs-server")
            .with_args(["--port", "4000", "${USER}"])
            .with_cwd("/srv/docs")
            .with_env("USER", "me")
            .with_env("TOKEN", TOKEN)
            .with_env("MODE", "fast"),
    );
    (docs.startup_timeout, docs.call_timeout) = (millis(2500), millis(120_000));
    docs.tools = ToolFilter::default().allow(["search", "open"]).deny(["open"]);
    docs.required = true;
    let boards = Http::new("https://boards.example/mcp")
        .with_flavor(Streamable)
        .with_header("Authorization", format!("Bearer {TOKEN}"))
        .with_header("X-Region", "north")
        .with_header("X-User", "me");
    check(Dialect::Codex, [("docs", docs), ("boards", off(boards))]);
}

#[test]
fn gemini_expands_bare_variables_and_detects_the_transport_of_its_url() {
    let mut python =
        ServerConfig::new(Stdio::new("python").with_args(["me/me"]).with_cwd("/srv/python"));
    python.call_timeout = millis(1500);
    python.tools = ToolFilter::default().allow(["run", "stop"]).deny(["stop"]);
    let maps = Http::new("https://maps.example/mcp").with_flavor(Streamable);
    check(
        Dialect::Gemini,
        [
            ("python", python),
            ("events", off(Http::new("https://events.example/sse"))),
            ("maps", ServerConfig::new(maps.with_header("X-Key", TOKEN))),
        ],
    );
}

#[test]
fn zed_counts_seconds_and_has_a_default_timeout() {
    let timed = |server, ms| edited(server, |s: &mut ServerConfig| s.call_timeout = millis(ms));
    let shell = Stdio::new("shell-server").with_args(["$USER"]);
    let older = Stdio::new("old-server").with_args(["-v"]).with_env("A", "b");
    let cloud = Http::new("https://cloud.example/mcp").with_flavor(Streamable);
    check(
        Dialect::Zed,
        [
            ("shell", timed(ServerConfig::new(shell), 30_000)),
            ("older", timed(ServerConfig::new(older), 90_000)),
            ("cloud", timed(off(cloud.with_header("X-A", "b")), 90_000)),
        ],
    );
}

#[test]
fn opencode_has_a_command_list_and_its_own_variables() {
    let tests = Stdio::new("bun").with_args(["x", "test-server"]);
    let mut tests = ServerConfig::new(tests.with_env("WHO", "me").with_env("SHAPE", r#"{"a":1}"#));
    (tests.startup_timeout, tests.call_timeout) = (millis(8000), millis(8000));
    let issues = Http::new("https://issues.example/mcp").with_header("X-Key", TOKEN);
    check(Dialect::OpenCode, [("tests", tests), ("issues", off(issues.with_oauth(None)))]);
}

#[test]
fn opencode_2_nests_its_servers_and_splits_its_timeout() {
    let text = r#"{"mcp": {"timeout": {"startup": 5000, "execution": 1}, "servers": {
        "s": {"type": "local", "command": ["{env:USER}"], "timeout": {"execution": 7000}}}}}"#;
    let mut server = ServerConfig::new(Stdio::new("me"));
    (server.startup_timeout, server.call_timeout) = (millis(5000), millis(7000));
    assert_eq!(parse("f.json", text).unwrap(), Config::default().with("s", server));
}

#[test]
fn cline_counts_seconds_and_its_url_means_sse() {
    let mut weather =
        ServerConfig::new(Stdio::new("node").with_args(["weather.js"]).with_env("KEY", TOKEN));
    (weather.startup_timeout, weather.call_timeout) = (millis(60_000), millis(60_000));
    let nested =
        Http::new("https://notes.example/mcp").with_flavor(Streamable).with_header("X-A", "b");
    check(
        Dialect::Cline,
        [
            ("weather", weather),
            ("feed", off(Http::new("https://feed.example/events").with_flavor(Sse))),
            ("notes", ServerConfig::new(nested)),
        ],
    );
}

#[test]
fn roo_counts_seconds_and_has_a_deny_list() {
    let mut files = ServerConfig::new(Stdio::new("files-server").with_args(["/src/app", "me"]));
    (files.call_timeout, files.tools) = (millis(60_000), ToolFilter::default().deny(["delete"]));
    check(Dialect::Roo, [("files", files)]);
}

#[test]
fn copilot_has_its_allow_list_under_tools() {
    let mut git = ServerConfig::new(Stdio::new("git-server").with_env("KEY", TOKEN));
    (git.call_timeout, git.tools) = (millis(2000), ToolFilter::default().allow(["show"]));
    let mut docs = ServerConfig::new(Http::new("https://docs.example/mcp").with_flavor(Streamable));
    docs.tools = ToolFilter::default().allow([""; 0]);
    check(Dialect::Copilot, [("git", git), ("docs", docs)]);
}

#[test]
fn amp_has_a_key_with_a_dot() {
    let mut browser = ServerConfig::new(Stdio::new("browser-server").with_args(["me"]));
    browser.tools = ToolFilter::default().allow(["page_*"]);
    let search = Http::new("https://search.example/mcp").with_header("X-Key", TOKEN);
    check(Dialect::Amp, [("browser", browser), ("search", ServerConfig::new(search))]);
}

#[test]
fn kiro_has_two_sections_and_has_counted_in_two_units() {
    let timed = |server, ms| edited(server, |s: &mut ServerConfig| s.call_timeout = millis(ms));
    let fetch = ServerConfig::new(Stdio::new("uvx").with_args(["fetch-server"]));
    let power = ServerConfig::new(Http::new("https://db.example/mcp").with_header("X-Key", TOKEN));
    check(Dialect::Kiro, [("fetch", timed(fetch, 180_000)), ("power-db", timed(power, 120_000))]);
}

#[test]
fn goose_has_its_own_words_and_fills_headers_from_the_entrys_variables() {
    let git = Stdio::new("uvx").with_args(["git-server", "$USER"]);
    let mut git = ServerConfig::new(git.with_env("LEVEL", "1.10").with_env("TOKEN", TOKEN));
    (git.startup_timeout, git.call_timeout) = (millis(300_000), millis(300_000));
    let boards = Http::new("https://boards.example/north").with_flavor(Streamable);
    let mut boards = off(boards.with_header("Authorization", format!("Bearer {TOKEN}")));
    boards.tools = ToolFilter::default().allow(["list"]);
    check(Dialect::Goose, [("git", git), ("boards", boards)]);
}

#[test]
fn continue_has_a_list_and_takes_secrets_from_env_files_first() {
    let db = Stdio::new("db-server").with_args(["--as", "me", "${USER}"]).with_cwd("/src/app/db");
    let mut db = ServerConfig::new(db.with_env("NAME", "app").with_env("PORT", "2"));
    db.startup_timeout = millis(45_000);
    let wiki = Http::new("https://wiki.example/mcp").with_header("X-Team", "north");
    let wiki = ServerConfig::new(wiki.with_header("Authorization", format!("Bearer {TOKEN}")));
    check(Dialect::Continue, [("My database", db), ("wiki", wiki)]);
}

#[test]
fn content_shows_the_dialect_when_the_path_does_not() {
    // Nothing in the files of Cline and Roo Code is theirs alone.
    for (path, text) in FILES[2..9].iter().chain(&FILES[11..]) {
        assert_eq!(parse("servers", text), parse(path, text), "{path}");
    }
}

#[test]
fn timeout_that_could_be_either_unit_is_reported() {
    let with = |timeout: &str| format!(r#"{{"command": "x", "timeout": {timeout}}}"#);
    assert_eq!(entry(&with("60")).unwrap_err().kind(), ErrorKind::Ambiguous);
    assert_eq!(entry(&with("3600")).unwrap_err().field(), Some("timeout"));
    assert_eq!(entry(&with("30000")).unwrap().call_timeout, millis(30_000));
    assert_eq!(entry(&with(r#""60s""#)).unwrap().call_timeout, millis(60_000));
    assert_eq!(entry_in(".gemini/settings.json", &with("60")).unwrap().call_timeout, millis(60));
    assert_eq!(entry_in(".mcp.json", &with("60")).unwrap().call_timeout, None);
    assert_eq!(entry_in(".cursor/mcp.json", &with("60000")).unwrap().call_timeout, None);
    assert_eq!(entry(&with("1e300")).unwrap().call_timeout, millis(365 * 86_400_000));
}

#[test]
fn two_hosts_sections_are_ambiguous_until_the_dialect_is_named() {
    let text = br#"{"mcpServers": {"a": {"command": "x"}}, "servers": {"b": {"command": "x"}}}"#;
    assert_eq!(parse("f.json", text).unwrap_err().kind(), ErrorKind::Ambiguous);
    let config = reader().with_dialect(Dialect::VsCode).parse("f.json", text).unwrap();
    assert_eq!(config, Config::default().with("b", ServerConfig::new(Stdio::new("x"))));
}

#[test]
fn bare_map_of_servers_is_read() {
    let config = parse("f.json", r#"{"s": {"command": "x"}}"#).unwrap();
    assert_eq!(config, Config::default().with("s", ServerConfig::new(Stdio::new("x"))));
}

#[test]
fn ending_descendants_is_read() {
    let server = entry(r#"{"command": "x", "endDescendants": true}"#).unwrap();
    assert_eq!(server, ServerConfig::new(Stdio::new("x").with_end_descendants(true)));
    assert_ne!(server, entry(r#"{"command": "x", "end_descendants": false}"#).unwrap());
}

#[test]
fn era_and_inheriting_the_environment_are_read() {
    let server = entry(r#"{"command": "x", "era": "Legacy", "inheritEnv": true}"#).unwrap();
    let expected = ServerConfig::new(Stdio::new("x").with_inherit_env(true));
    assert_eq!(server, edited(expected, |it| it.era = Some(mcp_provider::Era::Legacy)));
    assert_ne!(server, entry(r#"{"command": "x", "era": "legacy"}"#).unwrap());
}

#[test]
fn lazy_start_and_idle_stop_are_read() {
    let server = entry(r#"{"command": "x", "lazy": true, "idleTimeoutSec": 300}"#).unwrap();
    assert_eq!((server.lazy, server.idle_timeout), (true, millis(300_000)));
}
