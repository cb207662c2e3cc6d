//! What a peer says of itself in the `_meta` of every modern message.

use alloc::sync::Arc;
use core::fmt;

use super::{keys::REPEATED, lazy::Source};

/// A value that weighs more is not remembered, since nothing pays for it between messages.
pub(super) const MAX_WEIGHT: usize = 2048;

/// The last value of each [repeated](REPEATED) key on one stream. One that comes again byte for byte is shared, with
/// any tree that has been built of it, and is not read again.
#[derive(Default)]
pub(crate) struct Repeats(pub(super) [Option<Arc<Source>>; REPEATED.len()]);

impl fmt::Debug for Repeats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repeats").finish_non_exhaustive()
    }
}
