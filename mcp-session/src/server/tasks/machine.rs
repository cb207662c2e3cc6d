//! A task's life in one process: its start, its handler's runs, and every way that those end.

use alloc::{
    boxed::Box,
    collections::{BTreeSet, VecDeque},
    format,
    string::String,
    sync::Arc,
};

use mcp_proto::{
    Object, RpcError, method,
    types::{Change, Task, TaskStatus},
};

use super::{
    action::{Action, JobId, StoreId, Stored},
    checks::{Checks, ended},
    handlers::{Handlers, State, Target},
    record::TaskRecord,
    shutdown::{CUT_SHORT, Shutdown, cut_short},
    transactions::{Done, Intent, Transactions},
    watches::Watches,
};
use crate::{
    Cancellation, Canceller, Time,
    server::{event::Outcome, inputs::Inputs, options::Options, request::Request},
    time::earliest,
};

/// The machine for the tasks of one process. Replicas that share a store have one each.
///
/// Its [`Time`]s count from the Unix epoch. The [module](super) shows the loop that drives it.
#[derive(Debug)]
pub struct Tasks {
    options: Arc<Options>,
    transactions: Transactions,
    handlers: Handlers,
    checks: Checks,
    watches: Watches,
    /// Whether its changes reach subscribers through machines that watch.
    is_replica: bool,
    /// The tasks that are being created and whose calls still want them.
    starting: BTreeSet<JobId>,
    last_job: u64,
    shutdown: Shutdown,
    actions: VecDeque<Action>,
}

impl Tasks {
    /// A machine with no tasks.
    pub fn new(options: Arc<Options>) -> Self {
        Self {
            checks: Checks::new(&options, false),
            options,
            transactions: Transactions::default(),
            handlers: Handlers::default(),
            watches: Watches::default(),
            is_replica: false,
            starting: BTreeSet::new(),
            last_job: 0,
            shutdown: Shutdown::NotAsked,
            actions: VecDeque::new(),
        }
    }

    /// A machine over a shared store, which has [`Action::Changed`] for each change that it makes.
    #[doc(hidden)]
    pub fn for_replica(options: Arc<Options>, has_bus: bool) -> Self {
        Self { is_replica: true, checks: Checks::new(&options, has_bus), ..Self::new(options) }
    }

    /// Turns a tool call into a task, which is stored before its handler runs. `inputs` are the
    /// call's answers so far, and `task_id` must be unguessable.
    pub fn start(
        &mut self,
        now: Time,
        task_id: String,
        request: Arc<Request>,
        inputs: Inputs,
    ) -> JobId {
        let job = self.new_job();
        let record = request.check_tasks().and_then(|()| {
            let record = TaskRecord::new(now, task_id, &self.options, request, inputs);
            let refuse = |excess| RpcError::invalid_request(format!("the call {excess}"));
            record.check_size(&self.options).map_err(refuse).map(|()| record)
        });
        match record {
            Ok(record) => {
                self.starting.insert(job);
                self.transactions.create(now, &mut self.actions, job, record);
            }
            Err(error) => self.reply(job, Err(error)),
        }
        job
    }

    /// Serves a `tasks/get`, `tasks/update` or `tasks/cancel`.
    pub fn serve(&mut self, now: Time, request: Arc<Request>) -> JobId {
        let job = self.new_job();
        match request.check_tasks() {
            Ok(()) => {
                let task_id = request.params["taskId"].as_str().unwrap_or_default().into();
                let intent = Intent::Request(request);
                self.transactions.begin(now, &mut self.actions, job, task_id, intent);
            }
            Err(error) => self.reply(job, Err(error)),
        }
        job
    }

    /// Takes note that the call which [started](Self::start) this job was cancelled before its
    /// client was told of the task. The task is cancelled, and its handler does not run if it has
    /// not begun.
    pub fn withdraw(&mut self, now: Time, job: JobId) {
        self.starting.remove(&job);
        let cause = Cancellation::new(Canceller::Caller, "the task's call was cancelled");
        if let Some(target) = self.cancel(now, job, cause) {
            self.conclude(now, job, target, None);
        }
    }

    /// Takes the outcome of an [`Action::Run`]. That of a handler which was cancelled is dropped.
    pub fn finish(&mut self, now: Time, job: JobId, outcome: Outcome) {
        if let Some(handler) = self.handlers.remove(job).filter(|it| it.state == State::Running) {
            self.conclude(now, job, handler.target, Some(outcome));
        }
        self.settle();
    }

    /// Takes the outcome of an [`Action::Store`]. That of an abandoned one is dropped.
    pub fn handle_stored(&mut self, now: Time, id: StoreId, outcome: Result<Stored, RpcError>) {
        let done = self.transactions.handle(now, &mut self.actions, &self.options, id, outcome);
        done.into_iter().for_each(|done| self.handle_done(now, done));
        self.read_watched(now);
        self.settle();
    }

    /// Takes note of a change that another machine announced. Without this, a cancellation that
    /// went to another replica is noticed only at the next look at the store.
    pub fn handle_change(&mut self, now: Time, task: &Task) {
        if task.status.is_final() {
            for job in self.handlers.of_task(&task.task_id) {
                self.cancel(now, job, ended(task));
            }
        }
    }

    /// Announces the changes to these tasks from now on, whoever makes them.
    #[doc(hidden)]
    pub fn watch(&mut self, now: Time, ids: &BTreeSet<&str>) {
        self.watches.set(now, ids);
        self.read_watched(now);
    }

    /// Whether it announces the changes to this task.
    #[doc(hidden)]
    pub fn is_watching(&self, id: &str) -> bool {
        self.watches.has(id)
    }

    /// Takes note that this task may have changed, or any.
    #[doc(hidden)]
    pub fn look(&mut self, now: Time, id: Option<&str>) {
        match id {
            Some(id) => self.watches.read_by(now, id),
            None => self.watches.read_all_by(now),
        }
        self.read_watched(now);
    }

    /// Takes what another machine of this process has written.
    #[doc(hidden)]
    pub fn handle_record(&mut self, now: Time, record: &TaskRecord) {
        self.actions.extend(self.watches.handle_record(now, record));
    }

    /// Drops all the work of a machine that only watches.
    #[doc(hidden)]
    pub fn stop_watching(&mut self, now: Time) {
        self.watches.set(now, &BTreeSet::new());
        self.abandon_all(now);
    }

    /// Lets the handlers run until `deadline`. Those that are left are then cancelled, and their
    /// tasks recorded as failed. The shutdown is over when the machine [is idle](Self::is_idle), at
    /// most 2 s after the deadline. A task that a call starts later has the same deadline, and
    /// after that it fails without running.
    pub fn shutdown_by(&mut self, deadline: Time) {
        self.shutdown.ask(deadline);
        self.settle();
    }

    /// Lets time pass. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        while let Some(done) = self.transactions.handle_timeout(now, &mut self.actions) {
            self.handle_done(now, done);
        }
        match self.shutdown {
            Shutdown::Grace(deadline) if deadline <= now => self.end_grace(now),
            Shutdown::LastWrites(deadline) if deadline <= now => self.abandon_all(now),
            _ => {}
        }
        while let Some((_, job)) = self.handlers.next_timer().filter(|(time, _)| *time <= now) {
            self.handler_timeout(now, job);
        }
        self.read_watched(now);
        self.settle();
    }

    /// The next thing to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When [`Self::handle_timeout`] is next due. An idle machine has no such time.
    pub fn poll_timeout(&self) -> Option<Time> {
        let handler = self.handlers.next_timer().map(|(time, _)| time);
        earliest([
            self.transactions.poll_timeout(),
            handler,
            self.watches.poll_timeout(),
            self.shutdown.deadline().filter(|_| self.entries() > 0),
        ])
    }

    /// Whether it has no handler, waits for nothing and has nothing to be done.
    pub fn is_idle(&self) -> bool {
        self.entries() + self.actions.len() == 0
    }

    fn entries(&self) -> usize {
        let own = self.transactions.entries() + self.handlers.entries() + self.starting.len();
        own + self.watches.entries()
    }

    fn read_watched(&mut self, now: Time) {
        while let Some((id, told)) = self.watches.poll_read(now) {
            let job = self.new_job();
            self.transactions.begin(
                now,
                &mut self.actions,
                job,
                id.clone(),
                Intent::Watch(id, told),
            );
        }
    }

    fn settle(&mut self) {
        if self.entries() == 0 {
            self.shutdown.handle_idle();
        }
    }

    fn handle_done(&mut self, now: Time, Done { job, intent, outcome, changed }: Done) {
        match (intent, outcome) {
            (Intent::Create, Ok(Some(record))) => self.created(now, job, &record),
            (Intent::Request(request), Ok(Some(record))) => {
                if changed {
                    self.announce(now, &record);
                }
                // Only the last answer of a round leaves a task working.
                if changed && record.task().status == TaskStatus::Working {
                    self.run(now, job, &record);
                }
                let task = Some(record.task()).filter(|_| request.method() == method::GET_TASK);
                let paid = request.pay_for_reply(task.map_or(0, Task::weight));
                self.reply(
                    job,
                    paid.map(|()| task.cloned().map_or_else(Object::new, Object::from)),
                );
            }
            (Intent::Create | Intent::Request(_), outcome) => {
                self.starting.remove(&job);
                let unknown =
                    || RpcError::invalid_params("there is no such task, or it has expired");
                self.reply(job, Err(outcome.err().unwrap_or_else(unknown)));
            }
            (Intent::Check(_), outcome) => self.checked(now, job, outcome),
            (Intent::Watch(id, _), outcome) => {
                if let (Ok(Some(record)), true) = (&outcome, changed) {
                    self.announce(now, record);
                }
                self.actions.extend(self.watches.handle_read(now, &id, outcome));
            }
            (Intent::Conclude(..), Ok(Some(record))) if changed => self.announce(now, &record),
            (Intent::Conclude(..), _) => {}
        }
    }

    fn created(&mut self, now: Time, job: JobId, record: &TaskRecord) {
        if self.starting.remove(&job) {
            self.run(now, job, record);
            let task = Outcome::Task(Box::new(record.task().clone()));
            self.actions.push_back(Action::Reply(job, task));
        } else {
            self.conclude(now, job, Target::of(record), None);
            self.reply(job, Err(RpcError::internal("the call was cancelled")));
        }
    }

    fn run(&mut self, now: Time, job: JobId, record: &TaskRecord) {
        if !self.shutdown.lets_handlers_run(now) {
            return self.conclude(now, job, Target::of(record), Some(cut_short()));
        }
        self.handlers.insert(
            job,
            Target::of(record),
            self.checks.next(now, record).min(record.expires()),
        );
        let (request, inputs) = (record.request().clone(), record.inputs().clone());
        self.actions.push_back(Action::Run { job, request, inputs });
    }

    fn handler_timeout(&mut self, now: Time, job: JobId) {
        match self.handlers.running(job).cloned() {
            Some(Target { expires, .. }) if expires <= now => {
                self.cancel(
                    now,
                    job,
                    Cancellation::new(Canceller::Deadline, "the task has expired"),
                );
            }
            // Another replica may have been asked to cancel it.
            Some(target) => {
                // The next renewal does not wait for one that hangs.
                let next = target.lease.map_or(Time::NEVER, |it| now + it.interval());
                self.handlers.enter(job, State::Running, next.min(target.expires));
                let (task_id, intent) = (target.task_id.clone(), Intent::Check(target));
                self.transactions.begin(now, &mut self.actions, job, task_id, intent);
            }
            None => self.abort(job),
        }
    }

    fn checked(&mut self, now: Time, job: JobId, read: Result<Option<Box<TaskRecord>>, RpcError>) {
        let Some(target) = self.handlers.running(job) else { return };
        match self.checks.judge(now, target, read) {
            Ok(timer) => self.handlers.enter(job, State::Running, timer),
            Err(cause) => drop(self.cancel(now, job, cause)),
        }
    }

    fn end_grace(&mut self, now: Time) {
        self.shutdown.end_grace(now);
        for job in self.handlers.jobs() {
            if let Some(target) =
                self.cancel(now, job, Cancellation::new(Canceller::Close, CUT_SHORT))
            {
                self.conclude(now, job, target, Some(cut_short()));
            }
        }
    }

    fn abandon_all(&mut self, now: Time) {
        self.handlers.jobs().into_iter().for_each(|job| self.abort(job));
        while let Some(done) = self.transactions.abandon_next(&mut self.actions) {
            self.handle_done(now, done);
        }
    }

    /// Tells a handler that is running to stop, and gives what it worked for.
    fn cancel(&mut self, now: Time, job: JobId, cause: Cancellation) -> Option<Target> {
        let target = self.handlers.running(job)?.clone();
        self.handlers.enter(job, State::Cancelled, now + self.options.cancel_grace);
        self.actions.push_back(Action::Cancelled(job, cause));
        Some(target)
    }

    fn abort(&mut self, job: JobId) {
        self.actions.extend(self.handlers.remove(job).map(|_| Action::Abort(job)));
    }

    fn conclude(&mut self, now: Time, job: JobId, target: Target, outcome: Option<Outcome>) {
        let task_id = target.task_id.clone();
        let intent = Intent::Conclude(target, outcome);
        self.transactions.begin(now, &mut self.actions, job, task_id, intent);
    }

    fn announce(&mut self, now: Time, record: &TaskRecord) {
        self.handle_change(now, record.task());
        if self.is_replica {
            return self.actions.push_back(Action::Changed(Box::new(record.clone())));
        }
        let change = Change::Task(Box::new(record.task().clone()));
        self.actions.push_back(Action::Announce(change, record.request().principal.clone()));
    }

    fn reply(&mut self, job: JobId, outcome: Result<Object, RpcError>) {
        self.actions.push_back(Action::Reply(job, outcome.into()));
    }

    fn new_job(&mut self) -> JobId {
        self.last_job += 1;
        JobId(self.last_job)
    }
}
