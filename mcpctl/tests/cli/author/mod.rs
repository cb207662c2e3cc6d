//! The commands and options for a server's author.

mod commands;
mod questions;
mod rig;
mod server;
#[path = "../../../../mcp-tests/tests/both/terminal.rs"]
mod terminal;

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
