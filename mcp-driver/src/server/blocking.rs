//! Work that blocks its thread.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use super::state::Call;
use crate::sync::{Monitor, Mutex};

impl Call {
    /// Runs `work` on the runtime's threads for blocking work, so that it holds up no other call.
    ///
    /// ```
    /// # use mcp_driver::{Call, Stop};
    /// async fn changelog(cx: Call, (): ()) -> Result<String, Stop> {
    ///     Ok(cx.blocking(|| std::fs::read_to_string("CHANGELOG.md")).await?)
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// If `work` does. As any panic in a handler, that fails only this call.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, as when a cancelled handler's grace ends, work that has not begun
    /// never does. A thread cannot be stopped, so work that has begun runs on, and its result is
    /// dropped. Long work should take a clone of the call, and look at [`Self::cancellation`].
    #[doc(alias = "spawn_blocking", alias = "unblock")]
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        // The pool's queue does not own the work, so a dropped future frees what that has captured.
        let (work, outcome) = (Arc::new(Mutex::new(Some(work))), Arc::new(Monitor::new(None)));
        let (wanted, report) = (Arc::downgrade(&work), outcome.clone());
        let span = tracing::Span::current();
        self.0.scope.clock.runtime().offload(Box::new(move || {
            let Some(work) = wanted.upgrade().and_then(|work| work.lock().take()) else { return };
            let ended = span.in_scope(|| catch_unwind(AssertUnwindSafe(work)));
            report.update(|outcome| *outcome = Some(ended));
        }));
        outcome.wait_until(Option::take).await.unwrap_or_else(|panic| resume_unwind(panic))
    }
}
