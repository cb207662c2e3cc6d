//! A runtime's time as a machine's.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_session::{Alarm, Time};
use web_time::Instant;

use crate::{BoxFuture, Runtime};

/// Gives a machine its [`Time`]: steady, and counted from the Unix epoch as of its creation.
#[derive(Clone, Debug)]
pub struct Clock {
    runtime: Arc<dyn Runtime>,
    started: Instant,
    start: Time,
}

impl Clock {
    /// A clock that follows this runtime.
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        let start = Time::ZERO + runtime.unix_time();
        Self { started: runtime.now(), runtime, start }
    }

    /// The time.
    pub fn now(&self) -> Time {
        self.start + self.runtime.now().saturating_duration_since(self.started)
    }

    /// Counts from the wall clock's present time, as a new one would.
    #[cfg(feature = "server")]
    pub(crate) fn set(&mut self) {
        (self.start, self.started) = (Time::ZERO + self.runtime.unix_time(), self.runtime.now());
    }

    /// A clock that goes on from this one's time, following another runtime.
    pub(crate) fn moved_to(&self, runtime: Arc<dyn Runtime>) -> Self {
        Self { start: self.now(), started: runtime.now(), runtime }
    }

    /// The runtime that it follows.
    pub fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.runtime
    }

    /// A future that is ready at `time`.
    pub fn sleep_until(&self, time: Time) -> BoxFuture<'static, ()> {
        match self.started.checked_add(time.since(self.start)) {
            Some(deadline) => self.runtime.sleep_until(deadline),
            None => Box::pin(std::future::pending()),
        }
    }
}

/// Wakes a task for a machine's `poll_timeout`.
///
/// A timer that fires late shows that the process was not running, and what arrived meanwhile may
/// not have been noticed yet. It then waits as long again, up to 0.1 s, so that a reply which came
/// in time is read before its deadline is believed.
#[derive(Default)]
pub struct Timer {
    alarm: Alarm,
    sleep: Option<BoxFuture<'static, ()>>,
}

impl Timer {
    /// Ready if the machine's `handle_timeout` should be called now. Else the task is woken by `due`.
    pub fn poll(&mut self, cx: &mut Context<'_>, clock: &Clock, due: Option<Time>) -> Poll<()> {
        let Some(due) = due else { return Poll::Pending };
        loop {
            if let Some(time) = self.alarm.set(due, || clock.now()) {
                self.sleep = Some(clock.sleep_until(time));
            }
            if self.sleep.take_if(|sleep| sleep.as_mut().poll(cx).is_ready()).is_none() {
                return Poll::Pending;
            }
            match self.alarm.ring(clock.now(), due) {
                Some(time) => self.sleep = Some(clock.sleep_until(time)),
                None => return Poll::Ready(()),
            }
        }
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timer").field(&self.alarm).finish()
    }
}
