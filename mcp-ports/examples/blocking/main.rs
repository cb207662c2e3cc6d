//! A blocking client with no async runtime: the pure machines of `mcp-session`, and std's threads.
//!
//! `cargo run --example blocking -- PROGRAM [ARGUMENT]...` lists the tools of a stdio server.

mod child;
pub(crate) mod client;

use std::{error::Error, ffi::OsString, process::Command};

use mcp_proto::{
    Json, Object, Printable, method,
    types::{Implementation, ToolList},
};
use mcp_session::client::{CallOptions, Options};

fn main() -> Result<(), Box<dyn Error>> {
    for name in tool_names(std::env::args_os().skip(1))? {
        println!("{}", Printable::line(&name));
    }
    Ok(())
}

pub(crate) fn tool_names(
    mut words: impl Iterator<Item = OsString>,
) -> Result<Vec<String>, Box<dyn Error>> {
    let mut command = Command::new(words.next().ok_or("usage: blocking PROGRAM [ARGUMENT]...")?);
    command.args(words);
    let mut client = client::Client::new(command, Options::new(Implementation::new("blocking")));
    let result = client.call(method::LIST_TOOLS, Object::new(), CallOptions::default())?;
    let list = ToolList::try_from(Json::from(result))?;
    Ok(list.tools.into_iter().map(|tool| tool.name).collect())
}
