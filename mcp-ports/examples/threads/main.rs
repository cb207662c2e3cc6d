//! A stdio client made of the pure machines of `mcp-session` and std's threads, to show how they are
//! driven. For a blocking client to use, see `mcp-blocking`.
//!
//! `cargo run --example threads -- PROGRAM [ARGUMENT]...` lists the tools of a stdio server.

#[cfg(unix)]
mod child;
#[cfg(unix)]
pub(crate) mod client;
#[cfg(unix)]
mod process;

#[cfg(unix)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    for name in tool_names(std::env::args_os().skip(1))? {
        println!("{}", mcp_proto::Printable::line(&name));
    }
    Ok(())
}

#[cfg(not(unix))]
fn main() {
    eprintln!("this example needs the process groups of Unix");
}

#[cfg(unix)]
pub(crate) fn tool_names(
    mut words: impl Iterator<Item = std::ffi::OsString>,
) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    use mcp_proto::{
        Json, Object, method,
        types::{Implementation, ToolList},
    };
    use mcp_session::client::{CallOptions, Options};

    let program = words.next().ok_or("usage: threads PROGRAM [ARGUMENT]...")?;
    let mut command = std::process::Command::new(program);
    command.args(words);
    let mut client = client::Client::new(command, Options::new(Implementation::new("threads")));
    let result = client.call(method::LIST_TOOLS, Object::new(), CallOptions::default())?;
    let list = ToolList::try_from(Json::from(result))?;
    Ok(list.tools.into_iter().map(|tool| tool.name).collect())
}
