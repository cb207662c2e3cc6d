//! The runs of one connection's calls, and the future of each.

use std::sync::Arc;

use mcp_proto::{Object, RpcError};
use mcp_session::{CallId, Cancellation, Canceller, IdMap, server::Outcome};

use super::{first_poll::Work, waiting::Waiting};
use crate::{
    BoxFuture,
    server::{
        self,
        inbox::{ConnectionEvent, Undo},
        run::{Ran, end, run_handler},
        state::{Call, Erased, Next},
        tasks::TaskRunner,
    },
};

/// The latest run of each call that is running, or whose legacy client is being asked.
#[derive(Default)]
pub(super) struct Runs {
    calls: IdMap<CallId, Call>,
    /// Set if handlers that wait share a task.
    pub(super) waiting: Option<Arc<Waiting>>,
}

impl Runs {
    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn insert(&mut self, id: CallId, call: Call) {
        self.calls.insert(id, call);
    }

    pub(super) fn remove(&mut self, id: CallId) -> Option<Call> {
        self.calls.remove(&id)
    }

    /// Forgets a run that has ended, unless it has asked a legacy client, which may yet cancel it.
    pub(super) fn finish(&mut self, id: CallId, outcome: &Outcome) {
        let run = self.remove(id).filter(|run| {
            matches!(outcome, Outcome::Ask(_))
                && !run.request().version().is_modern()
                && run.cancellation().is_none()
        });
        run.into_iter().for_each(|run| self.insert(id, run));
    }

    pub(super) fn cancel(&self, id: CallId, cause: Cancellation) {
        self.calls.get(&id).inspect(|call| call.0.cancelled.set(cause));
        self.hurry();
    }

    pub(super) fn abort(&mut self, id: CallId) {
        self.remove(id).inspect(Call::drop_layers);
        self.hurry();
    }

    /// Has the handlers that have been woken run first. One that is to end can then let go of what the
    /// next call needs. False if they would anyway.
    pub(super) fn hurry(&self) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.hurry())
    }

    pub(super) fn abort_all(&mut self) {
        for call in std::mem::take(&mut self.calls).into_values() {
            call.abort(Cancellation::new(Canceller::Close, "the server stopped serving"));
        }
        self.hurry();
    }
}

/// The work of a call that goes straight to its handler.
pub(super) fn of_handler(
    call: Call,
    handler: Erased,
    variables: Object,
    tasks: Option<TaskRunner>,
) -> Work {
    Box::pin(async move {
        let outcome = run_handler(&call, handler, variables).await;
        let Some(starting) = conclude(&call, outcome, tasks) else { return };
        starting.await;
    })
}

/// The work of a call that is routed within its run.
pub(super) fn of_layers(call: Call, next: Next, tasks: Option<TaskRunner>) -> Work {
    Box::pin(async move {
        let Some(starting) = conclude(&call, next.boxed().await, tasks) else { return };
        starting.await;
    })
}

/// Posts the outcome of a call's run, unless the call is aborted. For one that becomes a task, it gives
/// the future that starts that first, which is boxed so that it does not make every call's larger.
fn conclude(
    call: &Call,
    outcome: server::Outcome,
    tasks: Option<TaskRunner>,
) -> Option<BoxFuture<'_, ()>> {
    let outcome = match (end(call, outcome), tasks) {
        (Ran::Ended(outcome), _) => outcome,
        (Ran::Aborted, _) => return None,
        (Ran::WantsTask, Some(tasks)) => {
            return Some(Box::pin(async move {
                let (outcome, undo) = tasks.start(call).await;
                call.post(|id| ConnectionEvent::Finish(id, outcome, undo));
            }));
        }
        (Ran::WantsTask, None) => Outcome::Error(RpcError::internal("this server has no tasks")),
    };
    call.post(|id| ConnectionEvent::Finish(id, outcome, Undo::default()));
    None
}
