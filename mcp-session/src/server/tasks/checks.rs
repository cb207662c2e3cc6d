//! When the record of a running task is looked at, and what each look means for its handler.

use alloc::boxed::Box;
use core::time::Duration;

use mcp_proto::{
    RpcError,
    types::{Task, TaskStatus},
};

use super::{handlers::Target, record::TaskRecord};
use crate::{Cancellation, Canceller, Time, server::options::Options};

/// The bounds on the time between two looks.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Checks {
    interval: Duration,
    /// Whether the machine is told of what other replicas change.
    has_bus: bool,
}

impl Checks {
    pub(super) fn new(options: &Options, has_bus: bool) -> Self {
        Self { interval: options.task_poll_interval.clamp(MIN_INTERVAL, MAX_INTERVAL), has_bus }
    }

    /// When to look next. With a bus to hear a cancellation from, only a renewal needs a look.
    pub(super) fn next(&self, now: Time, record: &TaskRecord) -> Time {
        let renewal = record.lease().map(|it| it.due().max(now + MIN_INTERVAL));
        let poll = Some(now + self.interval).filter(|_| !self.has_bus || renewal.is_none());
        renewal.into_iter().chain(poll).fold(Time::NEVER, Time::min)
    }

    /// Takes what a look has found, and gives the handler's next timer or the reason to stop it.
    pub(super) fn judge(
        &self,
        now: Time,
        target: &Target,
        read: Result<Option<Box<TaskRecord>>, RpcError>,
    ) -> Result<Time, Cancellation> {
        let next = match read {
            Ok(Some(record)) if record.stage() == target.stage => self.next(now, &record),
            Ok(Some(record)) if record.task().status.is_final() => {
                return Err(ended(record.task()));
            }
            Ok(_) => {
                return Err(Cancellation::new(Canceller::Server, "the store has lost the task"));
            }
            // A store that fails says nothing about the task.
            Err(_) => now + target.lease.map_or(Duration::MAX, |it| it.pause()).min(self.interval),
        };
        // A stored record's expiry is rounded down, and the handler's is not.
        Ok(next.min(target.expires))
    }
}

/// Why the handler of a task that has ended without it is to stop.
pub(super) fn ended(task: &Task) -> Cancellation {
    match task.status {
        TaskStatus::Failed => Cancellation::new(Canceller::Server, "the task's lease was lost"),
        _ => Cancellation::new(Canceller::Caller, "the task was cancelled"),
    }
}
