//! Servers are found wherever their host keeps them, and none is left out in silence.

use mcp_provider::config::{Config, ErrorKind, ServerConfig, Stdio};

use crate::{FILES, edited, parse};

const SERVERS: &str = r#"{"s": {"command": "x"}}"#;

fn only(program: &str) -> Config {
    Config::default().with("s", ServerConfig::new(Stdio::new(program)))
}

#[test]
fn servers_of_vscode_are_found_in_workspaces_and_containers() {
    for (file, text) in [
        ("a.code-workspace", r#"{"folders": [], "settings": {"mcp": {"servers": %}}}"#),
        (
            ".devcontainer/devcontainer.json",
            r#"{"customizations": {"vscode": {"mcp": {"servers": %}}}}"#,
        ),
        ("settings.json", r#"{"mcp.servers": %}"#),
        (".vscode/settings.json", r#"{"amp.mcpServers": %, "extensions": {"ignore": true}}"#),
    ] {
        let config = parse(file, text.replace('%', SERVERS)).unwrap();
        assert!(config == only("x") && config.warnings().is_empty(), "{file}: {config:?}");
    }
}

#[test]
fn servers_that_are_not_read_are_named() {
    for (file, text, place) in [
        (".cursor/mcp.json", r#"{"mcpServers": %, "servers": %}"#, "servers"),
        (
            ".vscode/settings.json",
            r#"{"mcp": {"servers": %}, "amp.mcpServers": %}"#,
            "amp.mcpServers",
        ),
        (
            "f.json",
            r#"{"mcpServers": %, "profiles": {"work": {"mcp_servers": %}}}"#,
            "profiles.work.mcp_servers",
        ),
        (
            ".continue/config.json",
            r#"{"mcpServers": %, "experimental": {"modelContextProtocolServers": [{"transport": {"command": "y"}}]}}"#,
            "experimental.modelContextProtocolServers",
        ),
    ] {
        let config = Config::default().merge(parse(file, text.replace('%', SERVERS)).unwrap());
        let warnings = config.warnings();
        let start = format!("{file}: the servers under {place} are not read");
        assert!(
            config == only("x") && warnings.len() == 1 && warnings[0].starts_with(&start),
            "{config:?}"
        );
    }
}

#[test]
fn files_that_are_read_whole_have_no_warnings() {
    for (path, text) in FILES {
        let config = parse(path, text).unwrap();
        let of_servers = config.iter().flat_map(|(_, entry)| entry.server().unwrap().warnings());
        assert_eq!((config.warnings().len(), of_servers.count()), (0, 0), "{config:?}");
    }
}

#[test]
fn claude_code_lays_the_open_projects_servers_over_the_users() {
    let text = r#"{"mcpServers": {"s": {"command": "x"}, "off": {"command": "x"}}, "projects": {
        "/src/app": {"mcpServers": {"s": {"command": "y"}}, "disabledMcpServers": ["off"]},
        "/src/other": {"mcpServers": {"t": {"command": "z"}}}}}"#;
    let config = parse(".claude.json", text).unwrap();
    let off = edited(ServerConfig::new(Stdio::new("x")), |it| it.enabled = false);
    assert_eq!(config, only("y").with("off", off));
    assert!(config.warnings()[0].contains("under projects./src/other.mcpServers are"));
}

#[test]
fn entry_that_only_its_host_can_run_is_a_fault_and_not_missing() {
    for (text, name) in [
        ("extensions:\n  developer: {type: builtin, enabled: true}", "developer"),
        ("extensions:\n- {type: platform, name: todo}", "todo"),
        ("mcpServers:\n- uses: team/search", "team/search"),
    ] {
        let config = parse("f.yaml", text).unwrap();
        assert_eq!(config.get(name).unwrap().server().unwrap_err().kind(), ErrorKind::Unsupported);
    }
    let nameless = parse("f.yaml", "mcpServers:\n- {name: s, command: x}\n- {command: y}").unwrap();
    assert_eq!((nameless.iter().len(), nameless.faults().count()), (2, 1));
}

#[test]
fn empty_list_of_allowed_servers_allows_all_to_gemini() {
    let text = format!(r#"{{"mcp": {{"allowed": []}}, "mcpServers": {SERVERS}}}"#);
    assert_eq!(parse(".gemini/settings.json", text), Ok(only("x")));
}

#[test]
fn excluded_name_that_no_server_has_is_reported() {
    let text = format!(r#"{{"mcp": {{"excluded": ["S"]}}, "mcpServers": {SERVERS}}}"#);
    let config = parse(".gemini/settings.json", text).unwrap();
    assert!(config.warnings()[0].contains("mcp.excluded[0]: names no server"));
}
