//! The tokio runtime.

use std::time::Instant;

use tokio::runtime::Handle;

use super::{BoxFuture, Runtime};

/// A tokio runtime, which must have its timers and IO enabled.
#[derive(Clone, Debug)]
pub struct Tokio(Handle);

impl Tokio {
    /// The runtime that the caller is on.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn current() -> Self {
        Self(Handle::current())
    }
}

impl From<Handle> for Tokio {
    fn from(handle: Handle) -> Self {
        Self(handle)
    }
}

impl Runtime for Tokio {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.0.spawn(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        let _context = self.0.enter();
        Box::pin(tokio::time::sleep_until(deadline.into()))
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        self.0.spawn_blocking(work);
    }

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}
