//! Showing what happens to a client.

use std::{
    io,
    thread::{self, JoinHandle},
    time::Instant,
};

use mcp_driver::{Client, Event, Events, Printable};

use crate::output::note;

/// Shows the server's stray output, or with `all` everything, until the client has closed.
pub(crate) fn watch(client: &Client, all: bool, prefix: String) -> io::Result<JoinHandle<()>> {
    let (events, started) = (if all { client.trace() } else { client.events() }, Instant::now());
    follow(events, move |event| match describe(&event) {
        Some(text) if all => {
            note(format_args!("{:8.3} {prefix}{text}", started.elapsed().as_secs_f64()))
        }
        Some(text) if matches!(event, Event::Noise(_)) => note(text),
        _ => {}
    })
}

/// Gives each event to `show`, on a thread that ends once the client has closed.
pub(crate) fn follow(
    mut events: Events,
    show: impl Fn(Event) + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("mcpctl-trace".into()).spawn(move || {
        while let Some(event) = smol::future::block_on(events.next()) {
            show(event);
        }
    })
}

fn describe(event: &Event) -> Option<String> {
    Some(match event {
        Event::Connecting => "connecting".into(),
        Event::Ready(server) => format!("ready, speaking {}", server.version),
        Event::Sent(frame) => format!("-> {frame}"),
        Event::Received(frame) => format!("<- {frame}"),
        Event::Noise(text) => {
            format!("skipped output that is not JSON-RPC: {}", Printable::line(text))
        }
        Event::Down(error) => format!("down: {}", error.summary()),
        Event::Step(step) => format!("teardown: {step}"),
        Event::Stopped(report) => report.to_string(),
        Event::Lagged(count) => format!("{count} events were not shown"),
        _ => return None,
    })
}
