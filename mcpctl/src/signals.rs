//! SIGINT and SIGTERM.

use std::{
    io, process,
    sync::{Arc, OnceLock},
    thread,
};

use async_signal::{Signal, Signals};
use mcp_driver::CancelToken;
use smol::stream::StreamExt;

/// The first signal. The second exits, and leaves the server to its keeper.
#[derive(Clone, Default)]
pub(crate) struct Interruption {
    token: CancelToken,
    status: Arc<OnceLock<u8>>,
}

impl Interruption {
    pub(crate) fn watch() -> io::Result<Self> {
        let mut signals = Signals::new(if cfg!(unix) {
            &[Signal::Int, Signal::Term][..]
        } else {
            &[Signal::Int]
        })?;
        let this = Self::default();
        let first = this.clone();
        thread::Builder::new().spawn(move || {
            // As a shell reports a command that a signal ended.
            let mut next_status = || match smol::block_on(signals.next()) {
                Some(Ok(Signal::Term)) => 143,
                _ => 130,
            };
            first.status.get_or_init(&mut next_status);
            first.token.cancel("mcpctl was interrupted");
            process::exit(next_status().into());
        })?;
        Ok(this)
    }

    /// Waits for it, and gives the exit status that stands for it.
    pub(crate) async fn wait(&self) -> u8 {
        self.token.cancelled().await;
        *self.status.wait()
    }
}
