//! A request to the machine, as something that a task can wait for and drop.

use std::sync::Arc;
use std::time::Duration;

use mcp_driver::Error;
use mcp_driver::internal::Latch;

use super::questions::Questions;
use super::shared::{Answer, Shared};
use crate::machine::{Request, TicketId};

/// A request, which is released when this is dropped.
pub(crate) struct Ticket {
    shared: Arc<Shared>,
    id: TicketId,
    answer: Arc<Latch<Answer>>,
    /// How its call ended.
    pub(crate) outcome: Option<Result<(), Error>>,
}

impl Ticket {
    pub(crate) fn new(shared: Arc<Shared>, request: Request, timeout: Option<Duration>) -> Self {
        let answer = Arc::<Latch<_>>::default();
        let id = shared.update_state(|state, now| {
            let id = state.machine.request(now, request, timeout);
            state.tickets.insert(id, answer.clone());
            id
        });
        Self { shared, id, answer, outcome: None }
    }

    /// Has the questions that only this ticket's call can have caused go to a handler, while it lives.
    pub(crate) fn take_questions(&self, questions: &Arc<Questions>) {
        self.shared.peek(|state| state.questions.insert(self.id, Arc::downgrade(questions)));
    }

    pub(crate) async fn answer(&self) -> Answer {
        self.shared.clock.runtime().check_timers()?;
        self.answer.wait().await
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let outcome = self.outcome.as_ref().map(|outcome| outcome.as_ref().copied());
        self.shared.update_state(|state, now| {
            state.tickets.remove(&self.id);
            state.questions.remove(&self.id);
            state.machine.release(now, self.id, outcome);
        });
    }
}
