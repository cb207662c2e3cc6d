//! Handing calls to a machine for tasks, and shutting it down.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_proto::RpcError;
use mcp_session::{
    Time,
    server::{Outcome, Tasks, tasks::JobId},
};

use super::{
    inbox::Undo,
    state::{Call, DriverState, Role, Scope, Server, SharedTasks, Submitter, TasksState},
    task_driver::runtime_gone,
};
use crate::{
    clock::Clock,
    contain::until,
    sync::{Monitor, Waiter},
};

/// The tasks that shut down together: those of one connection, or of one HTTP endpoint. Clones are
/// the same runner.
#[derive(Clone)]
pub struct TaskRunner(Arc<SharedTasks>);

impl Server {
    /// Gives the tasks that are running in this process `shutdown_timeout` to finish. Those that do
    /// not are cancelled, and recorded as failed.
    ///
    /// [`Self::serve_until`], a server on stdio and an HTTP endpoint do this for their own tasks. Call
    /// it before a process exits whose tasks may have outlived the connections that started them.
    /// A connection or an endpoint whose tasks it has ended can start no more.
    ///
    /// # Cancel safety
    ///
    /// Once the future has been polled, the shutdown goes on without it.
    pub async fn shutdown_tasks(&self) {
        let runners: Vec<_> = self.0.busy_tasks.members().into_iter().map(TaskRunner).collect();
        runners.iter().for_each(TaskRunner::begin_shutdown);
        for runner in &runners {
            runner.idle().await;
        }
        self.flush_changes().await;
    }

    /// Waits until the other replicas have been told what there is to tell, or the bus has failed.
    pub(super) async fn flush_changes(&self) {
        if let Some(replica) = self.0.replica() {
            replica.flushed().await;
        }
    }
}

impl TaskRunner {
    /// A runner on the clock's runtime, unless the server has no tasks.
    pub fn new(server: &Server, clock: &Clock) -> Option<Self> {
        server.0.task_store.as_ref()?;
        Some(Self(SharedTasks::new(Scope::new(server, clock.clone()), Role::Runner)))
    }

    pub(super) fn from_shared(tasks: Arc<SharedTasks>) -> Self {
        Self(tasks)
    }

    pub(super) fn into_shared(self) -> Arc<SharedTasks> {
        self.0
    }

    /// Gives the tasks that are running the server's `shutdown_timeout` to finish.
    pub fn begin_shutdown(&self) {
        let Scope { server, clock, .. } = &*self.0.scope;
        self.shutdown(clock.now() + server.0.options.shutdown_timeout);
    }

    /// Lets the tasks that are running finish until `deadline`. See [`Tasks::shutdown_by`].
    pub(super) fn shutdown(&self, deadline: Time) {
        self.0.command(|state, _| state.machine.shutdown_by(deadline));
    }

    /// Waits until no task is running and every outcome has been stored.
    pub async fn idle(&self) {
        let mut waiter = Waiter::default();
        std::future::poll_fn(|cx| self.poll_idle(cx, &mut waiter)).await;
    }

    pub(super) fn poll_idle(&self, cx: &mut Context<'_>, waiter: &mut Waiter) -> Poll<()> {
        let is_idle = |state: &mut TasksState| (state.driver != DriverState::Running).then_some(());
        self.0.state.poll_until(cx, waiter, is_idle)
    }

    /// Turns a call into a task, which is cancelled again unless the `Undo` is disarmed.
    pub(super) async fn start(&self, call: &Call) -> (Outcome, Undo) {
        let mut id = [0; 16];
        if let Err(error) = getrandom::fill(&mut id) {
            let error = RpcError::internal(format!("no entropy for a task id: {error}"));
            return (Outcome::Error(error), Undo::default());
        }
        let (id, inputs) = (format!("{:032x}", u128::from_le_bytes(id)), call.end_round());
        let start =
            |machine: &mut Tasks, now| machine.start(now, id, call.0.request.clone(), inputs);
        let (job, reply) = self.submit(call, call.cancellation().is_none().then_some(start));
        let tasks = self.0.clone();
        let undo = Undo::new(move || {
            job.inspect(|job| tasks.command(|state, now| state.machine.withdraw(now, *job)));
        });
        (reply.await, undo)
    }

    /// Serves `tasks/get`, `tasks/update` or `tasks/cancel`, also if its client has left since it
    /// asked, as one does that cancels a task when it closes.
    pub(super) async fn serve(&self, call: &Call) -> Outcome {
        let serve = |machine: &mut Tasks, now| machine.serve(now, call.0.request.clone());
        self.submit(call, Some(serve)).1.await
    }

    /// Gives the machine the job, if there is one, and waits for its reply.
    fn submit<'a, F: FnOnce(&mut Tasks, Time) -> JobId>(
        &self,
        call: &'a Call,
        submit: Option<F>,
    ) -> (Option<JobId>, impl Future<Output = Outcome> + use<'a, F>) {
        let (reply, is_wanted) = (Arc::new(Monitor::default()), submit.is_some());
        let job = self.0.command(|state, now| {
            let submit = submit.filter(|_| state.driver != DriverState::Gone)?;
            let job = submit(&mut state.machine, now);
            state
                .callers
                .insert(job, Submitter { context: call.0.context.clone(), reply: reply.clone() });
            Some(job)
        });
        if is_wanted && job.is_none() {
            reply.update(|reply| *reply = Some(runtime_gone()));
        }
        let cancelled = || Outcome::Error(RpcError::internal("the call was cancelled"));
        let outcome = async move {
            until(reply.wait_until(Option::take), call.cancelled()).await.unwrap_or_else(cancelled)
        };
        (job, outcome)
    }
}

impl fmt::Debug for TaskRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskRunner").finish_non_exhaustive()
    }
}
