//! The store and the bus that replicas share, and each replica's line to them.

use std::{
    future::pending,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_lite::future::yield_now;
use mcp_driver::{
    BoxFuture, BusListener, ChangeBus, MemoryChangeBus, MemorySessionStore, MemoryTaskStore,
    TaskRecord, TaskStore,
    internal::{Monitor, Mutex, Waiter},
};
use mcp_proto::{
    RpcError,
    types::{Task, TaskStatus},
};
use mcp_session::Time;

use crate::{
    check::fleet::{FleetFact, Seam, Status, Trouble},
    live::executor::Handle,
    sim::world::World,
    tally::reach,
    watch::CALL,
};

pub(super) struct Seams {
    pub(super) world: Arc<World>,
    pub(super) sessions: Mutex<MemorySessionStore>,
    tasks: Mutex<Arc<MemoryTaskStore>>,
    bus: MemoryChangeBus,
    spells: Mutex<Vec<Spell>>,
    /// Each time that the listener of one replica was cut, or those of all.
    cuts: Monitor<Vec<Option<u64>>>,
    last_used: Mutex<Time>,
}

/// A time of trouble.
struct Spell {
    replica: Option<u64>,
    seam: Seam,
    trouble: Trouble,
    until: Time,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

/// One replica's way to the seams.
#[derive(Clone)]
pub(super) struct Line {
    pub(super) seams: Arc<Seams>,
    pub(super) replica: u64,
    pub(super) runtime: Handle,
}

struct Listener {
    line: Line,
    messages: Box<dyn BusListener>,
    /// How many cuts there had been when it began.
    earlier_cuts: usize,
    waiter: Waiter,
}

impl Seams {
    pub(super) fn new(world: &Arc<World>) -> Arc<Self> {
        let (tasks, bus, spells, cuts, last_used) = Default::default();
        let sessions = Mutex::new(MemorySessionStore::new(world.host_threads.clone()));
        Arc::new(Self { world: world.clone(), sessions, tasks, bus, spells, cuts, last_used })
    }

    pub(super) fn trouble(
        &self,
        replica: Option<u64>,
        seam: Seam,
        trouble: Trouble,
        span: Duration,
    ) {
        self.world.observe(FleetFact::Troubled { replica, seam, trouble, span });
        self.spells.lock().push(Spell { replica, seam, trouble, until: self.world.now() + span });
        if seam.covers(Seam::Bus) && !matches!(trouble, Trouble::Slow(_) | Trouble::RefusesWrites) {
            self.cuts.update(|cuts| cuts.push(replica));
        }
    }

    pub(super) fn wipe(&self) {
        self.world.observe(FleetFact::Wiped);
        *self.tasks.lock() = Arc::default();
        *self.sessions.lock() = MemorySessionStore::new(self.world.host_threads.clone());
        self.cuts.update(|cuts| cuts.push(None));
    }

    /// How long ago a replica last used either.
    pub(super) fn unused_for(&self) -> Duration {
        self.world.now().since(*self.last_used.lock())
    }

    fn tasks(&self) -> Arc<MemoryTaskStore> {
        self.tasks.lock().clone()
    }
}

impl Line {
    /// Runs an operation on one seam. Other tasks get a turn before it takes effect, and again after.
    pub(super) async fn run<T>(
        &self,
        seam: Seam,
        access: Access,
        operation: impl Future<Output = Result<T, RpcError>>,
    ) -> Result<T, RpcError> {
        let (now, away) = (self.seams.world.now(), || RpcError::internal("it is away"));
        *self.seams.last_used.lock() = now;
        let holds = |it: &&Spell| {
            now < it.until && it.seam.covers(seam) && it.replica.is_none_or(|it| it == self.replica)
        };
        let applies = |it: &Trouble| *it != Trouble::RefusesWrites || access == Access::Write;
        // The latest trouble counts, except that none lets a replica past a refusal.
        let refuses = |it: &Trouble| matches!(it, Trouble::Fails | Trouble::RefusesWrites);
        let trouble = {
            let spells = self.seams.spells.lock();
            spells.iter().filter(holds).map(|it| it.trouble).filter(applies).max_by_key(refuses)
        };
        let travel = || async move {
            match trouble {
                Some(Trouble::Slow(delay)) => self.runtime.sleep(delay).await,
                _ => yield_now().await,
            }
        };
        travel().await;
        let outcome = match trouble {
            Some(Trouble::Fails | Trouble::RefusesWrites) => Err(away()),
            Some(Trouble::Misleads) => operation.await.and(Err(away())),
            Some(Trouble::Hangs) => pending().await,
            Some(Trouble::Slow(_)) | None => operation.await,
        };
        travel().await;
        outcome
    }

    fn record(&self, record: &TaskRecord) {
        let call = record.request().params()["_meta"][CALL].as_u64().unwrap_or_default();
        let (replica, status) = (self.replica, status(record.task()));
        if status == Status::GivenUp {
            reach("a task is given up");
        }
        self.seams.world.observe(FleetFact::Stored { call, replica, status });
    }
}

pub(super) fn status(task: &Task) -> Status {
    let is_given_up = task.error.as_ref().is_some_and(|it| it.message.contains("replica"));
    match task.status {
        TaskStatus::Working => Status::Working,
        TaskStatus::InputRequired => Status::InputRequired,
        TaskStatus::Completed => Status::Completed,
        TaskStatus::Cancelled => Status::Cancelled,
        _ if is_given_up => Status::GivenUp,
        _ => Status::Failed,
    }
}

/// A real store keeps the record's JSON.
fn reread(record: &TaskRecord) -> Result<TaskRecord, RpcError> {
    TaskRecord::from_json(&record.to_json())
}

impl TaskStore for Line {
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>> {
        Box::pin(self.run(Seam::Store, Access::Write, async move {
            self.record(&record);
            self.seams.tasks().create(now, reread(&record)?).await
        }))
    }

    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>> {
        Box::pin(self.run(
            Seam::Store,
            Access::Read,
            async move { self.seams.tasks().get(id).await },
        ))
    }

    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>> {
        Box::pin(self.run(Seam::Store, Access::Write, async move {
            let tasks = self.seams.tasks();
            let before = tasks.get(record.id()).await?.map(|it| it.task().clone());
            let is_written = tasks.replace(expected, reread(&record)?).await?;
            match (is_written, status(record.task())) {
                (true, _) if before.as_ref() != Some(record.task()) => self.record(&record),
                (false, Status::Completed | Status::Cancelled) => {
                    reach("an end meets another writer")
                }
                _ => {}
            }
            Ok(is_written)
        }))
    }
}

impl ChangeBus for Line {
    fn publish<'a>(
        &'a self,
        topic: &'a str,
        message: &'a [u8],
    ) -> BoxFuture<'a, Result<(), RpcError>> {
        Box::pin(async move {
            let publish = async { self.seams.bus.publish(topic, message).await };
            self.run(Seam::Bus, Access::Write, publish)
                .await
                .inspect_err(|_| reach("a change is not published"))
        })
    }

    fn listen<'a>(
        &'a self,
        topics: &'a [&'a str],
    ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>> {
        Box::pin(self.run(Seam::Bus, Access::Read, async move {
            let messages = self.seams.bus.listen(topics).await?;
            let (line, earlier_cuts) = (self.clone(), self.seams.cuts.peek(|cuts| cuts.len()));
            let listener = Listener { line, messages, earlier_cuts, waiter: Waiter::default() };
            Ok(Box::new(listener) as Box<dyn BusListener>)
        }))
    }
}

impl BusListener for Listener {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        let Self { line, messages, earlier_cuts, waiter } = self;
        let is_own = |cut: &Option<u64>| cut.is_none_or(|it| it == line.replica);
        let is_cut =
            |cuts: &mut Vec<Option<u64>>| cuts[*earlier_cuts..].iter().any(is_own).then_some(());
        match line.seams.cuts.poll_until(cx, waiter, is_cut) {
            Poll::Ready(()) => Poll::Ready(None),
            Poll::Pending => messages.poll_next(cx),
        }
    }
}
