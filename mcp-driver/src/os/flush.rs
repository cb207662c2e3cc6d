//! Emptying the standard library's buffer for stdout before a claim ends.

use std::{
    io::{self, Write},
    sync::mpsc,
    thread,
    time::Duration,
};

const PATIENCE: Duration = Duration::from_secs(1);

/// Writes what a handler printed without a newline. That goes to stderr, which nobody may be
/// reading, and a handler that is stuck there holds the buffer's lock. So another thread does it.
pub(super) fn flush_stdout() {
    let (done, flushed) = mpsc::channel();
    // Without a thread the sender is dropped, which ends the wait.
    let _ = thread::Builder::new().name("mcp-flush".into()).spawn(move || {
        let _ = done.send(io::stdout().flush());
    });
    let _ = flushed.recv_timeout(PATIENCE);
}
