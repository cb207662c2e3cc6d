//! The async task that carries out the actions of a machine for tasks. It lives while that is busy.

use std::{
    collections::BTreeMap,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_proto::{RpcError, types::Change};
use mcp_session::{
    Cancellation, Canceller, Time,
    server::{
        Inputs, Outcome, Request, TaskRecord, Tasks,
        bus::News,
        tasks::{Action, JobId, StoreId, StoreOp, Stored},
    },
    telemetry::{MAX_CAUSE, bounded},
};

use super::{
    inbox::ConnectionEvent,
    registry::Key,
    run::{Ran, end},
    state::{Call, DriverState, Next, Role, Scope, SharedTasks, Submitter, TasksState},
    store::TaskStore,
};
use crate::{
    clock::Timer,
    contain::{Ending, contain},
    sync::{Latch, Monitor, Mutex, Waiter},
    transport::BUDGET,
};

impl SharedTasks {
    pub(super) fn new(scope: Arc<Scope>, role: Role) -> Arc<Self> {
        let (server, options) = (&scope.server.0, scope.server.0.options.clone());
        let state = TasksState {
            machine: match server.shares_tasks() {
                true => Tasks::for_replica(options, server.replica().is_some()),
                false => Tasks::new(options),
            },
            now: Time::ZERO,
            driver: DriverState::Idle,
            callers: BTreeMap::new(),
            running: BTreeMap::new(),
        };
        Arc::new(Self { scope, role, state: Monitor::new(state) })
    }

    /// Gives the machine an input, and sees to it that its actions are carried out.
    pub(super) fn command<T>(
        self: &Arc<Self>,
        input: impl FnOnce(&mut TasksState, Time) -> T,
    ) -> T {
        let now = self.scope.clock.now();
        let (value, needs_driver) = self.state.update(|state| {
            // Threads read the clock before they queue for the lock.
            state.now = state.now.max(now);
            let value = input(state, state.now);
            let needs_driver = state.driver == DriverState::Idle && !state.machine.is_idle();
            if needs_driver {
                state.driver = DriverState::Running;
            }
            (value, needs_driver)
        });
        if needs_driver {
            self.scope.clock.runtime().spawn(Box::pin(TaskDriver {
                key: (self.role == Role::Runner)
                    .then(|| self.scope.server.0.busy_tasks.join(self.clone())),
                tasks: self.clone(),
                stores: Arc::default(),
                changed: Waiter::default(),
                timer: Timer::default(),
                is_done: false,
            }));
        }
        value
    }
}

struct TaskDriver {
    tasks: Arc<SharedTasks>,
    key: Option<Key>,
    /// What stops each operation on the store that is under way.
    stores: Arc<Mutex<BTreeMap<StoreId, Arc<Latch<()>>>>>,
    changed: Waiter,
    timer: Timer,
    is_done: bool,
}

impl TaskDriver {
    fn perform(&self, action: Action) {
        let state = &self.tasks.state;
        match action {
            Action::Store(id, op) => self.store(id, op),
            Action::AbandonStore(id) => {
                tracing::warn!("the task store did not answer in time");
                let stop = self.stores.lock().remove(&id);
                stop.inspect(|stop| stop.set(()));
            }
            Action::Run { job, request, inputs, .. } => self.start(job, request, inputs),
            Action::Reply(job, outcome) => {
                if let Some(Submitter { reply, .. }) =
                    state.peek(|state| state.callers.remove(&job))
                {
                    reply.update(|reply| *reply = Some(outcome));
                }
            }
            Action::Cancelled(job, cause) => {
                let call = state.peek(|state| state.running.get(&job).cloned());
                call.inspect(|call| call.0.cancelled.set(cause));
            }
            Action::Abort(job) => {
                let call = state.peek(|state| state.running.remove(&job));
                call.inspect(Call::drop_layers);
            }
            Action::Announce(change, owner) => self.announce(&Arc::new(change), owner),
            Action::Changed(record) => self.spread(&record),
            _ => {}
        }
    }

    fn store(&self, id: StoreId, op: StoreOp) {
        let (tasks, stores, stop) =
            (self.tasks.clone(), self.stores.clone(), Arc::<Latch<()>>::default());
        stores.lock().insert(id, stop.clone());
        self.tasks.scope.clock.runtime().spawn(Box::pin(async move {
            let scope = &tasks.scope;
            let work = apply(scope.server.0.task_store.as_deref(), scope.clock.now(), op);
            let outcome = match contain(scope.clock.runtime(), work, stop.wait()).await {
                Ending::Returned(outcome) => outcome,
                Ending::Panicked => Err(RpcError::internal("the task store panicked")),
                Ending::Stopped => return,
            };
            if let Err(error) = &outcome {
                let cause = bounded(&error.message, MAX_CAUSE);
                tracing::warn!(code = error.code.0, %cause, "the task store failed");
            }
            stores.lock().remove(&id);
            tasks.command(|state, now| state.machine.handle_stored(now, id, outcome));
        }));
    }

    fn start(&self, job: JobId, request: Arc<Request>, inputs: Inputs) {
        let tasks = self.tasks.clone();
        let context = tasks.state.peek(|state| state.callers.get(&job)?.context.clone());
        let call = Call::new(tasks.scope.clone(), None, request, inputs, context);
        tasks.state.peek(|state| state.running.insert(job, call.clone()));
        let traced = call.clone();
        let work = async move {
            let outcome = match end(&call, Next::first(call.clone(), None, None).boxed().await) {
                Ran::Ended(outcome) => outcome,
                Ran::WantsTask => Outcome::Error(RpcError::internal("a task cannot start another")),
                Ran::Aborted => return,
            };
            call.end_task_trace(&outcome);
            tasks.command(|state, now| {
                state.running.remove(&job);
                state.machine.finish(now, job, outcome);
            });
        };
        self.tasks.scope.clock.runtime().spawn(traced.trace_task(Box::pin(work)));
    }

    /// Tells the subscribers, and the other machines, one of which may run the handler.
    fn announce(&self, change: &Arc<Change>, owner: Option<Arc<str>>) {
        let Scope { server, inbox, .. } = &*self.tasks.scope;
        let event = || ConnectionEvent::Change(change.clone(), owner.clone());
        match self.tasks.role {
            Role::Runner => server.tell_all(event),
            Role::Watcher => inbox.post(event()),
        }
        if let (Change::Task(task), Role::Runner) = (&**change, self.tasks.role) {
            server.tell_runners(task);
        }
    }

    /// Tells every machine over a shared store, here and on other replicas, what this one has written.
    fn spread(&self, record: &TaskRecord) {
        let (server, task) = (&self.tasks.scope.server, record.task());
        server.tell_watchers(Some(record.id()), |machine, now| machine.handle_record(now, record));
        server.tell_runners(task);
        if let Some(replica) = server.0.replica() {
            replica.publish(&News::Task(task.task_id.clone(), task.status.clone()));
        }
    }
}

async fn apply(store: Option<&dyn TaskStore>, now: Time, op: StoreOp) -> Result<Stored, RpcError> {
    Ok(match (store, op) {
        (Some(store), StoreOp::Create(record)) => {
            store.create(now, *record).await?;
            Stored::Written
        }
        (Some(store), StoreOp::Get(id)) => {
            store.get(&id).await?.map_or(Stored::Missing, |record| Stored::Found(Box::new(record)))
        }
        (Some(store), StoreOp::Replace(expected, record)) => {
            if store.replace(expected, *record).await? { Stored::Written } else { Stored::Conflict }
        }
        _ => return Err(RpcError::internal("this server has no such task store")),
    })
}

impl Future for TaskDriver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        let tasks = this.tasks.clone();
        for _ in 0..BUDGET {
            // Under one lock, so that an input either finds this running or starts another.
            let next = tasks.state.poll_until(cx, &mut this.changed, |state| {
                if state.machine.is_idle() {
                    state.driver = DriverState::Idle;
                    return Some(None);
                }
                state.machine.poll_action().map(Some)
            });
            match next {
                Poll::Ready(Some(action)) => this.perform(action),
                Poll::Ready(None) => {
                    this.is_done = true;
                    return Poll::Ready(());
                }
                Poll::Pending => {
                    let due = tasks.state.peek(|state| state.machine.poll_timeout());
                    std::task::ready!(this.timer.poll(cx, &tasks.scope.clock, due));
                    tasks.command(|state, now| state.machine.handle_timeout(now));
                }
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Wakes whoever waits for a shutdown. If the machine is not idle, its runtime is shutting down.
impl Drop for TaskDriver {
    fn drop(&mut self) {
        self.key.take().into_iter().for_each(|key| self.tasks.scope.server.0.busy_tasks.leave(key));
        let (callers, running) = self.tasks.state.update(|state| {
            if self.is_done {
                return Default::default();
            }
            state.driver = DriverState::Gone;
            (std::mem::take(&mut state.callers), std::mem::take(&mut state.running))
        });
        for Submitter { reply, .. } in callers.into_values() {
            reply.update(|reply| *reply = Some(runtime_gone()));
        }
        for call in running.into_values() {
            call.abort(Cancellation::new(Canceller::Runtime, "it shut down"));
        }
    }
}

pub(super) fn runtime_gone() -> Outcome {
    Outcome::Error(RpcError::internal("the runtime of the server's tasks has shut down"))
}
