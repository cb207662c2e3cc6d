//! The commands and options for a server's author.

mod commands;
#[cfg(unix)]
mod person;
mod questions;
mod rig;
mod server;
#[cfg(unix)]
#[path = "../../../../mcp-tests/tests/both/unix/terminal.rs"]
mod terminal;

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
