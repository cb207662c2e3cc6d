//! Showing a server's log messages.

use std::{io, thread::JoinHandle};

use mcp_driver::{Client, Event, Printable, types::LogLevel};

use crate::{output::note, trace};

/// Asks for the messages of `level` and above, and shows them until the client has closed.
pub(crate) fn watch(
    client: &Client,
    level: LogLevel,
    prefix: String,
) -> io::Result<JoinHandle<()>> {
    client.set_log_level(level.clone());
    // A server may send more than it was asked for. A level that is not known is always shown.
    let is_wanted =
        move |it: &LogLevel| it.severity().is_none() || it.severity() >= level.severity();
    trace::follow(client.events(), move |event| match event {
        Event::Log(log) if is_wanted(&log.level) => {
            let logger = log.logger.map(|name| format!(" {name}")).unwrap_or_default();
            let label = format!("[{}{logger}]", log.level.as_str());
            let text = log.data.as_str().map_or_else(|| log.data.to_string(), String::from);
            let (label, text) = (Printable::line(&label), Printable::quoted(text.trim_end()));
            note(format_args!("{prefix}log {label} {text}"));
        }
        Event::Lagged(count) => note(format_args!("{prefix}up to {count} log messages were lost")),
        _ => {}
    })
}
