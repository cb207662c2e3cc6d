//! The tokio runtime.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
    time::Instant,
};

use mcp_session::{Error, ErrorKind};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::{BoxFuture, Runtime};
use crate::contain::panic_message;

/// A tokio runtime, which must have its timers enabled, and its IO for children and sockets.
///
/// What needs a driver that is missing fails with an error which names `enable_time` or `enable_io`.
/// tokio tells of that only by a panic, so the panic hook runs too, and under `panic = "abort"` the
/// program ends with tokio's message.
#[derive(Clone, Debug)]
pub struct Tokio {
    handle: Handle,
    has_timers: OnceLock<bool>,
}

impl Tokio {
    /// The runtime that the caller is on.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn current() -> Self {
        Handle::current().into()
    }

    /// Calls what registers a descriptor with tokio, which panics where there is no IO driver.
    #[doc(hidden)]
    pub fn registering<T>(register: impl FnOnce() -> T) -> io::Result<T> {
        catch_unwind(AssertUnwindSafe(register)).map_err(|panic| {
            io::Error::other(format!("tokio cannot do IO here: {}", panic_message(&*panic)))
        })
    }
}

impl From<Handle> for Tokio {
    fn from(handle: Handle) -> Self {
        Self { handle, has_timers: OnceLock::new() }
    }
}

impl Runtime for Tokio {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.handle.spawn(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        let _context = self.handle.enter();
        Box::pin(tokio::time::sleep_until(deadline.into()))
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        self.handle.spawn_blocking(work);
    }

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    fn has_one_thread(&self) -> bool {
        self.handle.runtime_flavor() == RuntimeFlavor::CurrentThread
    }

    fn has_budget(&self) -> bool {
        tokio::task::coop::has_budget_remaining()
    }

    fn check_timers(&self) -> Result<(), Error> {
        let sleep = AssertUnwindSafe(|| drop(self.sleep_until(Instant::now())));
        if *self.has_timers.get_or_init(|| catch_unwind(sleep).is_ok()) {
            return Ok(());
        }
        let message = "the tokio runtime has no time driver; call `enable_time` or `enable_all` on its builder";
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}
