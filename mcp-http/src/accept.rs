//! What a failed `accept` means.

use std::io;

/// Whether a client gave up before it was accepted, which says nothing about the port.
///
/// On macOS `accept` can succeed with no address for such a client. mio and the standard library
/// then make up an `InvalidInput`, which unlike the system's own `EINVAL` has no error number.
pub(crate) fn client_gave_up(error: &io::Error) -> bool {
    match error.kind() {
        io::ErrorKind::ConnectionAborted => true,
        io::ErrorKind::InvalidInput => error.raw_os_error().is_none(),
        _ => false,
    }
}
