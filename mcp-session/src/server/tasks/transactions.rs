//! Reading and changing stored tasks, again when another writer got there first or the store failed.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet, VecDeque},
    string::String,
    sync::Arc,
};
use core::time::Duration;

use mcp_proto::{RpcError, method};

use super::{
    action::{Action, JobId, StoreId, StoreOp, Stored},
    handlers::Target,
    lease::{Lease, PAUSES},
    record::{self, TaskRecord},
};
use crate::{
    Time,
    server::{event::Outcome, options::Options, request::Request},
    supervisor::Backoff,
};

/// How long one operation on the store may take.
const STORE_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a change is tried while other writers keep getting there first.
const MAX_CONFLICTS: u32 = 32;
const REPLICA_LOST: &str =
    "the replica that ran the task was lost; the task may have run, and will not be run again";

/// What a transaction is for.
#[derive(Debug)]
pub(super) enum Intent {
    Create,
    /// A client's `tasks/get`, `tasks/update` or `tasks/cancel`.
    Request(Arc<Request>),
    /// A look at whether a running handler is still wanted, which renews its lease.
    Check(Target),
    /// A look at this task for a subscriber, who knows of this stage.
    Watch(String, record::Stage),
    /// The end of a run: with an outcome, or else as cancelled. Nobody waits for it and nobody else
    /// can write it, so it is tried until the task expires.
    Conclude(Target, Option<Outcome>),
}

/// A transaction that is over.
#[derive(Debug)]
pub(super) struct Done {
    pub(super) job: JobId,
    pub(super) intent: Intent,
    /// The record as it now is, if there is one.
    pub(super) outcome: Result<Option<Box<TaskRecord>>, RpcError>,
    /// Whether the transaction changed it, or may have.
    pub(super) changed: bool,
}

#[derive(Debug)]
struct Transaction {
    job: JobId,
    task_id: String,
    intent: Intent,
    stage: Stage,
    conflicts: u32,
    failures: u32,
    /// A write failed, which does not show that it had no effect.
    may_have_written: bool,
    /// The revision at which it found the lease overdue, and how often it has paused since.
    doubt: Option<(u64, u32)>,
}

#[derive(Debug)]
enum Stage {
    Reading,
    Writing(Box<TaskRecord>),
    /// Writing a doubted record back as it is, to learn whether its holder could have renewed it.
    Probing(Box<TaskRecord>),
    BackingOff,
}

/// Each operation has an id of its own, so a late outcome cannot be taken for a later one's.
#[derive(Debug, Default)]
pub(super) struct Transactions {
    open: BTreeMap<StoreId, (Time, Transaction)>,
    timers: BTreeSet<(Time, StoreId)>,
    last_id: u64,
}

type Actions = VecDeque<Action>;

impl Transactions {
    pub(super) fn create(&mut self, now: Time, out: &mut Actions, job: JobId, record: TaskRecord) {
        let record = Box::new(record);
        let mut new = Transaction::new(job, record.id().into(), Intent::Create);
        new.stage = Stage::Writing(record.clone());
        self.issue(now, out, new, StoreOp::Create(record));
    }

    pub(super) fn begin(
        &mut self,
        now: Time,
        out: &mut Actions,
        job: JobId,
        task_id: String,
        intent: Intent,
    ) {
        self.read(now, out, Transaction::new(job, task_id, intent));
    }

    pub(super) fn handle(
        &mut self,
        now: Time,
        out: &mut Actions,
        options: &Options,
        id: StoreId,
        outcome: Result<Stored, RpcError>,
    ) -> Option<Done> {
        let mut it = self.take(id)?;
        match (core::mem::replace(&mut it.stage, Stage::Reading), outcome) {
            (Stage::Reading, Ok(Stored::Found(record))) => {
                self.change(now, out, options, it, record)
            }
            (Stage::Reading, Ok(Stored::Missing)) => Some(it.done(Ok(None), false)),
            (Stage::Writing(record), Ok(Stored::Written)) => Some(it.done(Ok(Some(record)), true)),
            (Stage::Writing(_), Ok(Stored::Conflict)) if !matches!(it.intent, Intent::Create) => {
                it.conflicts += 1;
                if it.conflicts >= MAX_CONFLICTS {
                    return self.fail(now, it, RpcError::internal("the task keeps changing"));
                }
                self.read(now, out, it);
                None
            }
            // The next read tells a real conflict from a store that counts only the rows it changed.
            (Stage::Probing(record), Ok(Stored::Written | Stored::Conflict)) => {
                it.stage = Stage::BackingOff;
                self.wait(now + record.lease().map_or(Duration::ZERO, Lease::pause), it);
                None
            }
            (stage, outcome) => {
                it.stage = stage;
                let wrong = || RpcError::internal("the task store gave the wrong kind of answer");
                self.fail(now, it, outcome.err().unwrap_or_else(wrong))
            }
        }
    }

    /// Acts on the deadlines that have passed, up to the first that ends a transaction.
    pub(super) fn handle_timeout(&mut self, now: Time, out: &mut Actions) -> Option<Done> {
        while let Some(&(_, id)) = self.timers.first().filter(|(time, _)| *time <= now) {
            let it = self.take(id)?;
            if matches!(it.stage, Stage::BackingOff) {
                self.read(now, out, it);
                continue;
            }
            out.push_back(Action::AbandonStore(id));
            let late = RpcError::internal("the task store did not answer in time");
            if let Some(done) = self.fail(now, it, late) {
                return Some(done);
            }
        }
        None
    }

    /// Gives up one transaction, if any is left.
    pub(super) fn abandon_next(&mut self, out: &mut Actions) -> Option<Done> {
        let id = *self.open.keys().next()?;
        let it = self.take(id)?;
        out.extend((!matches!(it.stage, Stage::BackingOff)).then_some(Action::AbandonStore(id)));
        Some(it.done(Err(RpcError::internal("the server shut down")), false))
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub(super) fn entries(&self) -> usize {
        self.open.len() + self.timers.len()
    }

    fn change(
        &mut self,
        now: Time,
        out: &mut Actions,
        options: &Options,
        mut it: Transaction,
        mut record: Box<TaskRecord>,
    ) -> Option<Done> {
        let revision = record.revision();
        match &it.intent {
            Intent::Request(request) if !record.is_visible_to(now, request) => {
                return Some(it.done(Ok(None), false));
            }
            Intent::Request(request) if request.method() != method::GET_TASK => {
                if let Err(error) = record.serve(now, options, request) {
                    return Some(it.done(Err(error), false));
                }
            }
            // News does not wait for a doubt, which may come only of a clock that is wrong.
            Intent::Watch(_, told) if *told < record.stage() => {}
            Intent::Request(_) | Intent::Watch(..) => {
                let (doubted, pauses) = it.doubt.unwrap_or((revision, 0));
                match record.lease().filter(|it| it.overdue() <= now && doubted == revision) {
                    Some(_) if pauses < PAUSES => {
                        it.doubt = Some((revision, pauses + 1));
                        it.stage = Stage::Probing(record.clone());
                        self.issue(now, out, it, StoreOp::Replace(revision, record));
                        return None;
                    }
                    Some(_) => {
                        record.finish(
                            now,
                            options,
                            Outcome::Error(RpcError::internal(REPLICA_LOST)),
                        );
                    }
                    None => {}
                }
            }
            // After a write that only seemed to fail, the task may be in its next round.
            Intent::Conclude(target, _) | Intent::Check(target)
                if target.stage != record.stage() => {}
            Intent::Conclude(_, Some(outcome)) => record.finish(now, options, outcome.clone()),
            Intent::Conclude(_, None) => record.cancel(now),
            Intent::Check(_) => record.renew(now),
            Intent::Create => {}
        }
        if record.revision() == revision {
            let changed = it.may_have_written;
            return Some(it.done(Ok(Some(record)), changed));
        }
        it.stage = Stage::Writing(record.clone());
        self.issue(now, out, it, StoreOp::Replace(revision, record));
        None
    }

    fn fail(&mut self, now: Time, mut it: Transaction, error: RpcError) -> Option<Done> {
        match core::mem::replace(&mut it.stage, Stage::Reading) {
            // Nothing speaks against its holder, so the task is as it was read.
            Stage::Probing(record) => return Some(it.done(Ok(Some(record)), false)),
            Stage::Writing(_) => it.may_have_written = true,
            Stage::Reading | Stage::BackingOff => {}
        }
        it.failures = it.failures.saturating_add(1);
        let mut backoff = Backoff::default();
        // An outcome must reach a store that is back before others give its task up.
        if let Intent::Conclude(Target { lease: Some(lease), .. }, _) = &it.intent {
            backoff.longest = backoff.longest.min(lease.pause());
        }
        // The supervisor's first retry is immediate, which is of no use here.
        let retry = now + backoff.delay(it.failures.saturating_add(1), it.job.0);
        if !matches!(&it.intent, Intent::Conclude(target, _) if retry < target.expires) {
            return Some(it.done(Err(error), false));
        }
        (it.stage, it.conflicts) = (Stage::BackingOff, 0);
        self.wait(retry, it);
        None
    }

    fn read(&mut self, now: Time, out: &mut Actions, mut it: Transaction) {
        it.stage = Stage::Reading;
        let op = StoreOp::Get(it.task_id.clone());
        self.issue(now, out, it, op);
    }

    fn issue(&mut self, now: Time, out: &mut Actions, it: Transaction, op: StoreOp) {
        out.push_back(Action::Store(self.wait(now + STORE_TIMEOUT, it), op));
    }

    fn wait(&mut self, until: Time, it: Transaction) -> StoreId {
        self.last_id += 1;
        let id = StoreId(self.last_id);
        self.timers.insert((until, id));
        self.open.insert(id, (until, it));
        id
    }

    fn take(&mut self, id: StoreId) -> Option<Transaction> {
        let (timer, it) = self.open.remove(&id)?;
        self.timers.remove(&(timer, id));
        Some(it)
    }
}

impl Transaction {
    fn new(job: JobId, task_id: String, intent: Intent) -> Self {
        let (stage, (conflicts, failures, may_have_written, doubt)) =
            (Stage::Reading, Default::default());
        Self { job, task_id, intent, stage, conflicts, failures, may_have_written, doubt }
    }

    fn done(self, outcome: Result<Option<Box<TaskRecord>>, RpcError>, changed: bool) -> Done {
        Done { job: self.job, intent: self.intent, outcome, changed }
    }
}
