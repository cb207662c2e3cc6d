//! What the driver needs from an async runtime.

#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
mod javascript;
#[cfg(feature = "smol")]
mod smol;
#[cfg(feature = "tokio")]
mod tokio;

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    pin::Pin,
    sync::Arc,
    time::Duration,
};

use mcp_session::Error;
#[cfg(feature = "server")]
use mcp_session::server::Request;
use web_time::{Instant, SystemTime};

#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
pub use self::javascript::JavaScript;
#[cfg(feature = "smol")]
pub use self::smol::Smol;
#[cfg(feature = "tokio")]
pub use self::tokio::Tokio;

/// A future on the heap that any thread may poll.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A point that one run of a server's handler has reached.
#[cfg(feature = "server")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandlerStage {
    /// Its arguments have been read, and it has been called.
    Begins,
    /// It has returned a result or an error. To stop for a question or a task is not to return.
    Returns,
    /// It has panicked, or its middleware has.
    Panics,
}

/// An executor with timers.
///
/// Its `Instant` is the standard library's, except on `wasm32-unknown-unknown`. That has no clock
/// there, so it is the one of the `web-time` crate.
pub trait Runtime: fmt::Debug + Send + Sync + 'static {
    /// Runs a task to its end. A runtime that shuts down must drop its tasks.
    fn spawn(&self, task: BoxFuture<'static, ()>);

    /// A future that is ready once [`Self::now`] has reached `deadline`.
    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()>;

    /// Runs work that blocks where it holds up no task, and does not wait for it. Only a runtime
    /// that is shutting down may drop the work.
    ///
    /// The default starts a thread each time, or on WebAssembly a task. A runtime with a pool should
    /// use that, and one that makes up its time should run the work as a task.
    #[doc(alias = "spawn_blocking")]
    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        if cfg!(target_family = "wasm") {
            self.spawn(Box::pin(async { work() }));
        } else {
            std::thread::spawn(work);
        }
    }

    /// The time, which a runtime for tests may make up.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// The time since the Unix epoch, which dates tasks and `requestState`. A runtime that makes up
    /// [`Self::now`] should move this along with it.
    fn unix_time(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// A number for spreading retries over time, which a runtime for tests may make repeatable.
    /// Nothing secret is made from it.
    fn jitter_seed(&self) -> u64 {
        RandomState::new().hash_one(())
    }

    /// Hears that a handler of yours has panicked. The panic has been caught and fails only that
    /// handler's call, so this is how a runtime for tests can fail the test.
    fn handler_panicked(&self, _message: &str) {}

    /// Fails if [`Self::sleep_until`] cannot be used. Nothing that needs a deadline is then begun.
    #[doc(hidden)]
    fn check_timers(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Whether all of its tasks take turns on one thread. `serve` then runs handlers without a task
    /// for each, since none could run beside another.
    #[doc(hidden)]
    fn has_one_thread(&self) -> bool {
        false
    }

    /// False if the current task must yield before the runtime's own futures make any more progress.
    #[doc(hidden)]
    fn has_budget(&self) -> bool {
        true
    }

    /// Hears how far the handler of a request has got. This is for the testkit alone. To learn
    /// whether the call has been cancelled takes a lock, so only a runtime that asks pays for it.
    #[cfg(feature = "server")]
    #[doc(hidden)]
    fn handler_reached(
        &self,
        _request: &Request,
        _stage: HandlerStage,
        _is_cancelled: &dyn Fn() -> bool,
    ) {
    }
}

#[deny(clippy::missing_trait_methods)]
impl<R: Runtime + ?Sized> Runtime for Arc<R> {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        (**self).spawn(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        (**self).sleep_until(deadline)
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        (**self).offload(work);
    }

    fn now(&self) -> Instant {
        (**self).now()
    }

    fn unix_time(&self) -> Duration {
        (**self).unix_time()
    }

    fn jitter_seed(&self) -> u64 {
        (**self).jitter_seed()
    }

    fn handler_panicked(&self, message: &str) {
        (**self).handler_panicked(message);
    }

    fn check_timers(&self) -> Result<(), Error> {
        (**self).check_timers()
    }

    fn has_one_thread(&self) -> bool {
        (**self).has_one_thread()
    }

    fn has_budget(&self) -> bool {
        (**self).has_budget()
    }

    #[cfg(feature = "server")]
    fn handler_reached(
        &self,
        request: &Request,
        stage: HandlerStage,
        is_cancelled: &dyn Fn() -> bool,
    ) {
        (**self).handler_reached(request, stage, is_cancelled);
    }
}
