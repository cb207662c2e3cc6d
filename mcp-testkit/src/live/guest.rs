//! A second runtime, whose tasks and timers share an executor's virtual time.

use std::time::Duration;

use super::executor::{Executor, Handle};

/// A runtime that a user's code expects to find around it. The defaults are those of none.
pub(crate) trait Guest {
    /// Does `work` where that runtime can be found, and runs none of its tasks.
    fn enter(&self, work: &mut dyn FnMut()) {
        work();
    }

    fn has_tasks(&self) -> bool {
        false
    }

    /// Runs its tasks until all of them wait. No time passes.
    fn settle(&self) {}

    /// Moves both clocks towards `limit`, and stops as soon as anything has happened. If it gives
    /// false, nothing of its own can come before `limit`, and the executor is to move there alone.
    fn pass_time(&self, _limit: Duration) -> bool {
        false
    }

    /// Brings its clock up to the executor's, which has jumped.
    fn catch_up(&self) {}

    /// Drops its tasks if every process that could have spawned them has ended. Then it takes note
    /// of the processes that have just started.
    fn follow(&mut self, _started: &dyn Fn() -> Vec<Handle>) {}

    /// The messages of the panics since this was last called.
    fn take_panics(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(crate) struct NoGuest;

impl Guest for NoGuest {}

impl dyn Guest {
    /// Moves time on to `limit`, or to an earlier moment at which the guest has done something.
    pub(crate) fn advance(&self, executor: &Executor, limit: Duration) {
        if !self.pass_time(limit) {
            executor.advance_to(limit);
        }
    }

    /// As [`Guest::enter`], for work that gives a value.
    pub(crate) fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        let (mut work, mut value) = (Some(work), None);
        self.enter(&mut || value = work.take().map(|work| work()));
        value.expect("a guest does the work once")
    }
}
