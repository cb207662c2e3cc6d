//! What a failed `accept` means.

use std::io;

/// After this many failures in a row, the listener is at fault and not its clients.
pub(crate) const MAX_SKIPS: usize = 64;

/// Counts the failed accepts that were skipped in a row, so that a broken listener cannot spin.
#[derive(Debug, Default)]
pub(crate) struct Skips(usize);

impl Skips {
    /// Whether to go straight on to the next connection after this error.
    pub(crate) fn skip(&mut self, error: &io::Error) -> bool {
        let is_skipped = client_gave_up(error) && self.0 < MAX_SKIPS;
        self.0 += usize::from(is_skipped);
        is_skipped
    }

    /// Starts the count again, since the listener has accepted a connection or has none waiting.
    pub(crate) fn reset(&mut self) {
        self.0 = 0;
    }
}

/// Whether a client gave up before it was accepted, which says nothing about the port.
///
/// On macOS `accept` can succeed with no address for such a client. mio and the standard library
/// then make up an `InvalidInput`, which unlike the system's own `EINVAL` has no error number.
fn client_gave_up(error: &io::Error) -> bool {
    match error.kind() {
        io::ErrorKind::ConnectionAborted => true,
        io::ErrorKind::InvalidInput => error.raw_os_error().is_none(),
        _ => false,
    }
}
