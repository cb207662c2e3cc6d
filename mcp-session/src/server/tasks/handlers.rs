//! The handlers of tasks that are running in this process, and their deadlines.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    sync::Arc,
    vec::Vec,
};

use super::{
    action::JobId,
    lease::Lease,
    record::{Stage, TaskRecord},
};
use crate::{Time, server::request::Request};

/// Which stored task, in which round, a handler works for.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub(super) task_id: String,
    pub(super) stage: Stage,
    pub(super) lease: Option<Lease>,
    pub(super) expires: Time,
    /// Its charge pays for the run, and then for the outcome until the store has that.
    _request: Arc<Request>,
}

impl Target {
    pub(super) fn of(record: &TaskRecord) -> Self {
        let (task_id, expires) = (record.id().into(), record.expires());
        Self {
            task_id,
            stage: record.stage(),
            lease: record.lease(),
            expires,
            _request: record.request().clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Its timer is for the next look at its record, or else for its expiry.
    Running,
    /// Its timer is for the end of its grace.
    Cancelled,
}

#[derive(Debug)]
pub(super) struct Handler {
    pub(super) target: Target,
    pub(super) state: State,
    timer: Time,
}

#[derive(Debug, Default)]
pub(super) struct Handlers {
    all: BTreeMap<JobId, Handler>,
    by_task: BTreeSet<(String, JobId)>,
    timers: BTreeSet<(Time, JobId)>,
}

impl Handlers {
    pub(super) fn insert(&mut self, job: JobId, target: Target, timer: Time) {
        self.by_task.insert((target.task_id.clone(), job));
        self.timers.insert((timer, job));
        self.all.insert(job, Handler { target, state: State::Running, timer });
    }

    pub(super) fn enter(&mut self, job: JobId, state: State, timer: Time) {
        if let Some(handler) = self.all.get_mut(&job) {
            self.timers.remove(&(handler.timer, job));
            self.timers.insert((timer, job));
            (handler.state, handler.timer) = (state, timer);
        }
    }

    pub(super) fn remove(&mut self, job: JobId) -> Option<Handler> {
        let handler = self.all.remove(&job)?;
        self.timers.remove(&(handler.timer, job));
        self.by_task.remove(&(handler.target.task_id.clone(), job));
        Some(handler)
    }

    /// What a handler works for, unless it has been cancelled or has ended.
    pub(super) fn running(&self, job: JobId) -> Option<&Target> {
        self.all.get(&job).filter(|it| it.state == State::Running).map(|it| &it.target)
    }

    pub(super) fn of_task(&self, task_id: &str) -> Vec<JobId> {
        let all = (task_id.into(), JobId(0))..=(task_id.into(), JobId(u64::MAX));
        self.by_task.range(all).map(|(_, job)| *job).collect()
    }

    pub(super) fn jobs(&self) -> Vec<JobId> {
        self.all.keys().copied().collect()
    }

    pub(super) fn next_timer(&self) -> Option<(Time, JobId)> {
        self.timers.first().copied()
    }

    pub(super) fn entries(&self) -> usize {
        self.all.len() + self.by_task.len() + self.timers.len()
    }
}
