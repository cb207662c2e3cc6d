//! Where tasks are kept.

use std::{collections::BTreeMap, future::ready};

use mcp_proto::RpcError;
use mcp_session::{
    Time,
    server::{TaskRecord, tasks::admit},
};

use crate::{BoxFuture, sync::Mutex};

/// Keeps tasks. Replicas that share one can each answer for any task.
///
/// An operation that takes more than 30 s is dropped and counts as failed. A task's outcome is
/// written again and again, with pauses, until that succeeds or the task expires.
///
/// While a handler runs, its record is replaced every few seconds to renew its
/// [lease](super::ServerBuilder::task_lease). If its replica dies, the task fails. It is never run
/// again, which could repeat its side effects.
pub trait TaskStore: Send + Sync + 'static {
    /// Adds a task. It must be visible to [`Self::get`] when this ends. Those that expired before
    /// `now` may be forgotten.
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>>;

    /// The task with this id, which is a peer's text.
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>>;

    /// Replaces a task if the stored one's revision is `expected`, in one step, and says if it was.
    ///
    /// `record` may be the stored one unchanged, with which a replica tests that writes succeed.
    /// Either answer is right then.
    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>>;

    /// The most bytes of JSON that it keeps for a task. A call or an answer that would need more is
    /// refused, and such an outcome is stored as an error.
    #[doc(hidden)]
    fn size_limit(&self) -> usize {
        usize::MAX
    }

    /// Whether only one server can reach it, so that its tasks need no lease and no watching.
    #[doc(hidden)]
    fn belongs_to_one_server(&self) -> bool {
        false
    }
}

/// Keeps tasks in memory, up to a number. When it is full of unexpired ones, it refuses new ones.
///
/// Its tasks are paid from the server's memory budget, and one client may have 5/8 of its places.
#[derive(Debug)]
pub struct MemoryTaskStore {
    records: Mutex<BTreeMap<String, TaskRecord>>,
    capacity: usize,
}

impl MemoryTaskStore {
    /// A store for at most `capacity` tasks.
    pub fn new(capacity: usize) -> Self {
        Self { records: Mutex::default(), capacity }
    }
}

/// A store for 4,096 tasks.
impl Default for MemoryTaskStore {
    fn default() -> Self {
        Self::new(4096)
    }
}

impl TaskStore for MemoryTaskStore {
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>> {
        let mut records = self.records.lock();
        records.retain(|_, record| now < record.expires());
        let admitted = admit(&record, records.values(), self.capacity);
        Box::pin(ready(admitted.map(|()| drop(records.insert(record.id().into(), record)))))
    }

    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>> {
        Box::pin(ready(Ok(self.records.lock().get(id).cloned())))
    }

    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>> {
        let mut records = self.records.lock();
        let stored = records.get_mut(record.id()).filter(|stored| stored.revision() == expected);
        Box::pin(ready(Ok(stored.map(|stored| *stored = record).is_some())))
    }

    fn belongs_to_one_server(&self) -> bool {
        true
    }
}
