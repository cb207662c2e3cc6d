//! The smol runtime.

use std::{
    sync::{Arc, LazyLock, Weak},
    time::Instant,
};

use smol::Executor;

use super::{BoxFuture, Runtime};

/// A smol executor: by default the global one.
#[derive(Clone, Debug, Default)]
pub struct Smol(Option<Weak<Executor<'static>>>);

/// The executor is not kept alive, so dropping it shuts its tasks down.
impl From<&Arc<Executor<'static>>> for Smol {
    fn from(executor: &Arc<Executor<'static>>) -> Self {
        Self(Some(Arc::downgrade(executor)))
    }
}

impl Runtime for Smol {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        match self.0.as_ref().map(Weak::upgrade) {
            None => smol::spawn(task).detach(),
            Some(Some(executor)) => executor.spawn(task).detach(),
            Some(None) => drop(task),
        }
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        smol::unblock(work).detach();
    }

    /// The global executor has one unless `SMOL_THREADS` is set. Any thread may run another executor.
    fn has_one_thread(&self) -> bool {
        static IS_DEFAULT: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("SMOL_THREADS").is_none());
        self.0.is_none() && *IS_DEFAULT
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            async_io::Timer::at(deadline).await;
        })
    }
}
