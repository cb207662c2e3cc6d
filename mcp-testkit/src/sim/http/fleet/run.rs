//! Noticing the end of a handler's run.

use mcp_driver::Call;

/// Says whether a run was cancelled when it ends, also when it is dropped.
pub(super) struct Run<F: Fn(bool)>(pub(super) Call, pub(super) F);

impl<F: Fn(bool)> Drop for Run<F> {
    fn drop(&mut self) {
        (self.1)(self.0.cancellation().is_some());
    }
}
