//! Config files, read as a host would read them.

mod commands;
mod connections;
mod dialects;
mod extra;
mod faults;
mod hosts;
mod layers;
mod saved;
mod secrets;
mod sections;
mod total;
#[cfg(feature = "http")]
mod urls;
mod variables;
mod yaml;

use std::io;
use std::path::Path;

use mcp_provider::config::{Config, Error, Reader, ServerConfig, Stdio, Transport, Variable};

const TOKEN: &str = "open-sesame";

/// Each fixture, with the path at which its host keeps it.
const FILES: [(&str, &str); 16] = [
    ("claude_desktop_config.json", include_str!("files/claude-desktop.json")),
    (".mcp.json", include_str!("files/claude-code.json")),
    (".cursor/mcp.json", include_str!("files/cursor.json")),
    (".vscode/mcp.json", include_str!("files/vscode.json")),
    (".nanobot/config.json", include_str!("files/nanobot.json")),
    (".codex/config.toml", include_str!("files/codex.toml")),
    (".gemini/settings.json", include_str!("files/gemini.json")),
    ("zed/settings.json", include_str!("files/zed.json")),
    ("opencode.json", include_str!("files/opencode.json")),
    ("cline_mcp_settings.json", include_str!("files/cline.json")),
    (".roo/mcp.json", include_str!("files/roo.json")),
    (".copilot/mcp-config.json", include_str!("files/copilot.json")),
    (".config/amp/settings.json", include_str!("files/amp.json")),
    (".kiro/settings/mcp.json", include_str!("files/kiro.json")),
    (".config/goose/config.yaml", include_str!("files/goose.yaml")),
    (".continue/config.yaml", include_str!("files/continue.yaml")),
];

fn reader() -> Reader<'static> {
    Reader::new(|variable| {
        let value = match variable {
            Variable::Env("USER") => "me",
            Variable::Env("TOKEN") | Variable::Input("api-key") => TOKEN,
            Variable::Env("NESTED") => "${USER} $(id)",
            Variable::Env("LINES") => "a\r\nX-Other: b",
            Variable::UserHome => "/home/me",
            Variable::WorkspaceFolder => "/src/app",
            _ => return None,
        };
        Some(value.to_owned())
    })
}

fn disk(path: &Path) -> io::Result<Vec<u8>> {
    match path.to_str() {
        Some("/src/app/.env") => Ok(b"PORT=1\nNAME=app\n".to_vec()),
        Some("/home/me/key") => Ok(format!("{TOKEN}\n").into_bytes()),
        Some("/home/me/.continue/.env") => Ok(b"PORT=2\n".to_vec()),
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

fn parse(file: &str, bytes: impl AsRef<[u8]>) -> Result<Config, Error> {
    reader().parse_with(file, bytes.as_ref(), disk)
}

/// Reads `entry` as the server `s` of `file`, and checks that its neighbour is unharmed.
fn entry_in(file: &str, entry: &str) -> Result<ServerConfig, Error> {
    let text = format!(r#"{{"mcpServers": {{"s": {entry}, "good": {{"command": "x"}}}}}}"#);
    let config = parse(file, text).unwrap();
    assert!(config.get("good").unwrap().server().is_ok());
    config.get("s").unwrap().server().cloned().map_err(Error::clone)
}

fn entry(entry: &str) -> Result<ServerConfig, Error> {
    entry_in("f.json", entry)
}

/// Reads `entry` as the server `s` of a file in this dialect.
fn entry_of(dialect: &str, entry: &str) -> Result<ServerConfig, Error> {
    let text = format!(r#"{{"mcpServers": {{"s": {entry}}}}}"#);
    let reader = reader().with_dialect(dialect.parse().unwrap());
    let config = reader.parse_with("f.json", text.as_bytes(), disk).unwrap();
    config.get("s").unwrap().server().cloned().map_err(Error::clone)
}

fn stdio(server: &ServerConfig) -> &Stdio {
    let Transport::Stdio(stdio) = &server.transport else { panic!("not stdio: {server:?}") };
    stdio
}

fn edited<T>(mut value: T, edit: impl FnOnce(&mut T)) -> T {
    edit(&mut value);
    value
}
