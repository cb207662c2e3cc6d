//! A runtime on one thread, whose time moves only when every task is waiting.

use std::{
    fmt,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Poll, Wake, Waker},
    time::{Duration, Instant, SystemTime},
};

use mcp_driver::Runtime;

use super::{
    executor::{Executor, Handle, poll},
    guest::{Guest, NoGuest},
    watchdog::PATIENCE,
};

/// A deterministic runtime in which a timeout takes no real time. Dropping it drops its tasks, as
/// the shutdown of any runtime does.
///
/// It has no IO, and does not wait for other threads. A handler's blocking work runs as one of its
/// tasks, in no virtual time, so it must not wait for another. See [`Peer`](crate::Peer) for an example.
pub struct VirtualRuntime {
    executor: Executor,
    handle: Handle,
}

impl Default for VirtualRuntime {
    fn default() -> Self {
        let executor = Executor::new(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        Self { handle: executor.new_runtime(), executor }
    }
}

impl VirtualRuntime {
    /// A runtime with no tasks.
    pub fn new() -> Self {
        Self::default()
    }

    /// What to give to whatever needs a [`Runtime`].
    pub fn handle(&self) -> impl Runtime + Clone + use<> {
        self.handle.clone()
    }

    /// How much virtual time has passed.
    pub fn elapsed(&self) -> Duration {
        self.executor.elapsed()
    }

    /// Runs its tasks until `future` is ready.
    ///
    /// # Panics
    /// If everything waits and no timer is set, which would be a hang on another runtime. So it
    /// does once it has run for two minutes of real time, as when timers wake each other for ever.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.block_on_beside(&NoGuest, future)
    }

    #[cfg(feature = "provider")]
    pub(crate) fn executor(&self) -> &Executor {
        &self.executor
    }

    pub(crate) fn block_on_beside<T>(
        &self,
        guest: &(dyn Guest + 'static),
        future: impl Future<Output = T>,
    ) -> T {
        let main = Arc::new(Main {
            handle: self.handle.clone(),
            is_due: true.into(),
            is_woken: true.into(),
        });
        let (mut future, waker, started) =
            (pin!(future), Waker::from(main.clone()), Instant::now());
        loop {
            let is_in_time = started.elapsed() < PATIENCE;
            assert!(is_in_time, "the future is not ready after {PATIENCE:?} of real time");
            if main.is_due.swap(false, Ordering::Relaxed) {
                main.is_woken.store(false, Ordering::Relaxed);
                if let Poll::Ready(value) = guest.within(|| poll(future.as_mut(), &waker)) {
                    return value;
                }
            } else if !guest.within(|| self.executor.run_one(|_| 0)) {
                guest.settle();
                if !self.executor.can_run() {
                    let due = self.executor.next_timer().expect("every task waits for ever");
                    guest.advance(&self.executor, due);
                }
            }
        }
    }
}

/// Gives the future of `block_on` its turn in the same queue as the tasks.
struct Main {
    handle: Handle,
    is_woken: AtomicBool,
    is_due: AtomicBool,
}

impl Wake for Main {
    fn wake(self: Arc<Self>) {
        if !self.is_woken.swap(true, Ordering::Relaxed) {
            let this = self.clone();
            self.handle.start(Box::pin(async move { this.is_due.store(true, Ordering::Relaxed) }));
        }
    }
}

impl Drop for VirtualRuntime {
    fn drop(&mut self) {
        self.executor.shut_down();
    }
}

impl fmt::Debug for VirtualRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.handle.fmt(f)
    }
}
