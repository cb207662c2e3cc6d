//! Where servers stand, for a person or as JSON.

use std::io;

use mcp_driver::Json;
use mcp_provider::{ServerState, ServerStatus};

use crate::output::{note, print, table};

pub(crate) const HOW_TO_LOG_IN: &str =
    "check its key, or use `mcpctl login --config FILE --server NAME`";

pub(super) fn show(statuses: &[ServerStatus], json: bool) -> io::Result<()> {
    if json {
        return print(Json::encode(&statuses).map_err(io::Error::other)?);
    }
    let row = |it: &ServerStatus| {
        let cause = it.error.as_ref().map(|error| error.summary().to_string());
        let (transport, cause) =
            (it.transport.clone().unwrap_or_default(), cause.unwrap_or_default());
        [it.name.clone(), it.state.to_string(), it.tools.to_string(), transport, cause]
    };
    table(["SERVER", "STATE", "TOOLS", "RUNS AS", "CAUSE"], statuses.iter().map(row))?;
    for status in statuses {
        let tail = status.error.as_ref().and_then(|error| error.stderr_tail());
        let lines: Vec<_> = tail.unwrap_or_default().trim_end().lines().rev().take(20).collect();
        if !lines.is_empty() {
            print(format_args!("\nThe stderr of {} ends:", status.name))?;
            lines.iter().rev().try_for_each(|line| print(format_args!("  {line:.500}")))?;
        }
        advise(status);
    }
    Ok(())
}

/// Says on stderr what is wrong with a server, if anything.
pub(super) fn warn(status: &ServerStatus) {
    if status.error.is_some() && status.state != ServerState::Connecting {
        note(status);
    }
    advise(status);
}

/// Says what is doubtful in its entry, and how to log in if it needs that.
pub(super) fn advise_on_server(status: &ServerStatus) {
    let name = &status.name;
    status.warnings.iter().for_each(|warning| note(format_args!("server \"{name}\": {warning}")));
    if status.state == ServerState::NeedsAuthorization {
        note(format_args!("server \"{name}\": {HOW_TO_LOG_IN}"));
    }
}

fn advise(status: &ServerStatus) {
    let name = &status.name;
    status.skipped.iter().for_each(|why| note(format_args!("server \"{name}\": left out {why}")));
    advise_on_server(status);
}
