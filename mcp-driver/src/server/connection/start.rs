//! Starting the run of a call: routing it, and giving it its first poll or its task.

use mcp_session::{CallId, Time, server::Run};

use super::{
    Connection,
    first_poll::{FirstPoll, Work, poll_once},
    runs,
};
use crate::server::{
    run::route,
    state::{Call, Next, Target},
    tasks::TaskRunner,
};

impl Connection {
    pub(super) fn start(&mut self, now: Time, Run { id, via, request, inputs, .. }: Run) {
        // Only a later round has inputs, and finds the run before it here.
        if !inputs.is_empty() {
            self.runs.remove(id);
        }
        let call = Call::new(self.scope.clone(), Some(id), request, inputs, self.link.context(via));
        if self.scope.server.0.is_layered() {
            self.listener.note(&self.share, &call, || self.link.context_weight(via));
        } else {
            match route(&call) {
                Err(reply) => return self.session.finish(now, id, reply),
                Ok((Target::Tasks, _)) => {}
                Ok((Target::Handler(handler), variables)) => {
                    let work =
                        runs::of_handler(call.clone(), handler, variables, self.task_runner());
                    return self.spawn(now, id, call, work);
                }
            }
        }
        let tasks = self.task_runner();
        let next = Next::first(call.clone(), self.session.own_answer(id), tasks.clone());
        let work = runs::of_layers(call.clone(), next, tasks);
        self.spawn(now, id, call, work);
    }

    fn spawn(&mut self, now: Time, id: CallId, call: Call, work: Work) {
        // The handler may announce a change at once, to a subscription that has only just begun.
        self.follow_subscriptions();
        self.listener.listen(&self.scope, self.session.is_listening());
        let work = self.traces.around(&call, work);
        let work = match self.first_poll {
            FirstPoll::Spawned => Some(work),
            FirstPoll::Eager => poll_once(work),
            FirstPoll::BetweenSteps => self.turn.hold(work),
        };
        let has_ended = self.first_poll == FirstPoll::Eager && work.is_none();
        // A legacy call goes on after a run that asks.
        if has_ended && call.request().version().is_modern() {
            drop(call);
        } else {
            self.runs.insert(id, call);
        }
        match work {
            Some(work) => self.scope.clock.runtime().spawn(work),
            None if has_ended => self.read_inbox(now),
            None => {}
        }
    }

    fn task_runner(&mut self) -> Option<TaskRunner> {
        if self.tasks.is_none() {
            self.tasks = TaskRunner::new(&self.scope.server, &self.scope.clock);
        }
        self.tasks.clone()
    }
}
