//! The store of tasks that all built-in servers share, which can be slow and can fail.

use std::{collections::VecDeque, sync::Arc};

use futures_lite::future::yield_now;
use mcp_driver::{BoxFuture, MemoryTaskStore, TaskRecord, TaskStore, internal::Mutex};
use mcp_proto::{RpcError, types::TaskStatus};
use mcp_session::Time;

use super::{scenario::Fault, world::World};
use crate::{check::stack::WorkFact, tally::reach, watch::CALL};

/// Clones are the same store.
#[derive(Clone)]
pub(super) struct Store(Arc<Shared>);

struct Shared {
    world: Arc<World>,
    records: MemoryTaskStore,
    /// What happens to each of the next operations.
    faults: Mutex<VecDeque<Fault>>,
}

impl Store {
    pub(super) fn new(world: &Arc<World>) -> Self {
        let (records, faults) = Default::default();
        Self(Arc::new(Shared { world: world.clone(), records, faults }))
    }

    pub(super) fn inject(&self, fault: Fault) {
        self.0.faults.lock().push_back(fault);
    }

    pub(super) fn calm(&self) {
        *self.0.faults.lock() = VecDeque::new();
    }

    /// Runs an operation. Other tasks get a turn before it takes effect, and again after.
    async fn run<T>(
        &self,
        operation: impl Future<Output = Result<T, RpcError>>,
    ) -> Result<T, RpcError> {
        let (world, fault) = (&self.0.world, self.0.faults.lock().pop_front());
        if fault.is_some() {
            world.record(WorkFact::StoreFails { misleads: false });
        }
        yield_now().await;
        let outcome = match fault {
            Some(Fault::StoreFails) => None,
            Some(Fault::StoreStalls(span)) => {
                world.host_threads.sleep(span).await;
                Some(operation.await)
            }
            Some(_) => {
                drop(operation.await);
                world.record(WorkFact::StoreFails { misleads: true });
                None
            }
            None => Some(operation.await),
        };
        yield_now().await;
        outcome.unwrap_or_else(|| Err(RpcError::internal("the store is away")))
    }

    fn fact(record: &TaskRecord) -> WorkFact {
        let status = match record.task().status {
            TaskStatus::Working => "working",
            TaskStatus::InputRequired => "input_required",
            TaskStatus::Completed => "completed",
            TaskStatus::Cancelled => "cancelled",
            _ => "failed",
        };
        let call = record.request().params()["_meta"][CALL].as_u64().unwrap_or_default();
        WorkFact::Stored { call, status }
    }
}

impl TaskStore for Store {
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>> {
        Box::pin(self.run(async move {
            self.0.world.record(Self::fact(&record));
            self.0.records.create(now, record).await
        }))
    }

    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>> {
        // A real store keeps the record's JSON.
        let reread = |record: TaskRecord| TaskRecord::from_json(&record.to_json());
        Box::pin(self.run(async move { self.0.records.get(id).await?.map(reread).transpose() }))
    }

    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>> {
        Box::pin(self.run(async move {
            let (fact, error) = (Self::fact(&record), record.task().error.clone());
            let before = self.0.records.get(record.id()).await?;
            let is_renewal = before.is_some_and(|it| it.task() == record.task());
            let is_written = self.0.records.replace(expected, record).await?;
            match is_written {
                true if is_renewal => {}
                true => self.0.world.record(fact),
                false => reach("two writers of a task collide"),
            }
            if error.is_some_and(|error| error.message.contains("shut down")) {
                reach("a shutdown cuts a task short");
            }
            Ok(is_written)
        }))
    }
}
