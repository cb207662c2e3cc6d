//! The tasks in a shared store that one client is subscribed to, and when each is read.
//!
//! A subscriber hears only what the store says, and never a state older than the last. A bus only
//! makes that prompt. The regular reads find what it has lost, and a replica that has died.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    string::String,
    sync::Arc,
    vec::Vec,
};
use core::time::Duration;

use mcp_proto::{
    RpcError,
    types::{Change, Task, TaskStatus},
};

use super::{
    action::Action,
    date::iso_8601,
    record::{Stage, TaskRecord},
};
use crate::Time;

/// The longest time between two reads of a task that has not ended.
const INTERVAL: Duration = Duration::from_secs(5);
/// The most reads that are under way at once.
const MAX_READS: usize = 64;
const LOST: &str = "the task store has lost the task; it may have run, and will not be run again";

#[derive(Debug, Default)]
pub(super) struct Watches {
    all: BTreeMap<String, Watch>,
    timers: BTreeSet<(Time, String)>,
    reads: usize,
}

#[derive(Debug, Default)]
struct Watch {
    /// How far the subscriber knows it to have got.
    told: Stage,
    next_read: Option<Time>,
    found: Option<Found>,
}

/// Enough of a task to say that the store has lost it.
#[derive(Debug)]
struct Found {
    created_at: String,
    ttl_ms: Option<u64>,
    expires: Time,
    owner: Option<Arc<str>>,
}

impl Watches {
    /// Watches these tasks and no others.
    pub(super) fn set(&mut self, now: Time, ids: &BTreeSet<&str>) {
        self.all.retain(|id, _| ids.contains(id.as_str()));
        self.timers.retain(|(_, id)| ids.contains(id.as_str()));
        for id in ids {
            if !self.all.contains_key(*id) {
                self.all.insert((*id).into(), Watch::default());
                self.read_by(now, id);
            }
        }
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.all.contains_key(id)
    }

    pub(super) fn read_all_by(&mut self, time: Time) {
        let ids: Vec<_> = self.all.keys().cloned().collect();
        ids.iter().for_each(|id| self.read_by(time, id));
    }

    /// Has a task read no later than `time`, if it is watched and has not ended.
    pub(super) fn read_by(&mut self, time: Time, id: &str) {
        let Some(watch) = self.all.get_mut(id).filter(|it| !it.told.is_final()) else { return };
        if watch.next_read.is_none_or(|later| time < later) {
            watch.next_read.replace(time).map(|later| self.timers.remove(&(later, id.into())));
            self.timers.insert((time, id.into()));
        }
    }

    /// A task that is to be read now, and its known stage. Give the outcome to [`Self::handle_read`].
    pub(super) fn poll_read(&mut self, now: Time) -> Option<(String, Stage)> {
        self.poll_timeout().filter(|due| *due <= now)?;
        let (_, id) = self.timers.pop_first()?;
        let watch = self.all.get_mut(&id)?;
        watch.next_read = None;
        self.reads += 1;
        Some((id, watch.told))
    }

    pub(super) fn handle_read(
        &mut self,
        now: Time,
        id: &str,
        outcome: Result<Option<Box<TaskRecord>>, RpcError>,
    ) -> Option<Action> {
        self.reads -= 1;
        match outcome {
            Ok(Some(record)) => self.handle_record(now, &record),
            Ok(None) => self.handle_missing(now, id),
            Err(_) => {
                self.read_by(now + INTERVAL, id);
                None
            }
        }
    }

    /// Takes a record that is or was in the store, and announces it if it is news.
    pub(super) fn handle_record(&mut self, now: Time, record: &TaskRecord) -> Option<Action> {
        let watch = self.all.get_mut(record.id()).filter(|_| now < record.expires())?;
        let (task, owner) = (record.task(), &record.request().principal);
        watch.found.get_or_insert_with(|| Found {
            created_at: task.created_at.clone(),
            ttl_ms: task.ttl_ms,
            expires: record.expires(),
            owner: owner.clone(),
        });
        let is_news = record.stage() > watch.told;
        watch.told = watch.told.max(record.stage());
        if watch.told.is_final() {
            watch.next_read.take().map(|time| self.timers.remove(&(time, record.id().into())));
        }
        let overdue = record.lease().map(|it| it.overdue()).filter(|it| now < *it);
        self.read_by(overdue.unwrap_or(Time::NEVER).min(now + INTERVAL), record.id());
        is_news.then(|| Action::Announce(Change::Task(Box::new(task.clone())), owner.clone()))
    }

    fn handle_missing(&mut self, now: Time, id: &str) -> Option<Action> {
        let watch = self.all.get_mut(id).filter(|it| !it.told.is_final())?;
        let found = watch.found.take().filter(|it| now < it.expires)?;
        watch.told = Stage::FINAL;
        let mut task = Task::new(id, TaskStatus::Failed)
            .created_at(found.created_at)
            .last_updated_at(iso_8601(now));
        (task.status_message, task.error) = (Some(LOST.into()), Some(RpcError::internal(LOST)));
        task.ttl_ms = found.ttl_ms;
        if task.ttl_ms.is_none() {
            task.extra.insert("ttlMs", ());
        }
        Some(Action::Announce(Change::Task(Box::new(task)), found.owner))
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.timers.first().filter(|_| self.reads < MAX_READS).map(|(time, _)| *time)
    }

    pub(super) fn entries(&self) -> usize {
        self.timers.len()
    }
}
