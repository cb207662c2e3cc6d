//! Cancelling orphans: tasks that run on the server although no call wants them any more.
//!
//! A task becomes an orphan when the call that follows it ends early, or when the reply that
//! announces it comes after its call was given up. Its `tasks/cancel` waits here until a link is
//! ready, but never causes one to be opened.

use alloc::collections::VecDeque;
use core::time::Duration;

use mcp_proto::{ErrorCode, Object, Version, method};

use super::{
    calls::{Calls, Ended, Owner, Place},
    connection::Connection,
    outbox::Outbox,
};
use crate::{Delivery, Error, ErrorKind, ExchangeId, Time, Transmit};

/// How long the reply to an abandoned `tools/call` is expected, at least.
const LATE_REPLY_WINDOW: Duration = Duration::from_secs(300);
/// The wait before `tasks/cancel` is sent again to a server that could not be reached.
const RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_ATTEMPTS: u8 = 4;

/// A `tasks/cancel` that has yet to be sent.
#[derive(Debug)]
struct TaskCancel {
    params: Object,
    /// How often it has been sent in vain.
    failures: u8,
}

/// An exchange on which the server may still announce a task or, if it is legacy, ask a question.
#[derive(Debug)]
struct Abandoned {
    exchange: ExchangeId,
    at: Time,
    is_tool_call: bool,
}

#[derive(Debug)]
pub(super) struct Orphans {
    /// The most entries in each queue. The oldest makes room.
    limit: usize,
    abandoned: VecDeque<Abandoned>,
    unsent: VecDeque<TaskCancel>,
    retry_at: Option<Time>,
}

impl Orphans {
    pub(super) fn new(max_in_flight: usize) -> Self {
        let limit = max_in_flight.saturating_mul(2).max(1024);
        Self { limit, abandoned: VecDeque::new(), unsent: VecDeque::new(), retry_at: None }
    }

    /// Takes note of what an ended call leaves running, or may.
    pub(super) fn call_ended(&mut self, now: Time, ended: &Ended, connection: &Connection) {
        let (call, Err(error)) = (&ended.call, &ended.outcome) else { return };
        let is_tool_call = call.method() == method::CALL_TOOL;
        if let Place::Sent(exchange) = call.place()
            && (is_tool_call
                || (call.owner == Owner::User && !connection.is_modern() && call.task().is_none()))
        {
            self.remember(Abandoned { exchange, at: now, is_tool_call });
        } else if let Owner::Orphan(failures) = call.owner {
            self.failed(now, TaskCancel { params: call.params().clone(), failures }, error);
        } else if let Some(task) = call.task().filter(|task| !task.is_over) {
            let is_given_up = call.is_overdue(now) || error.cancellation().is_some();
            // Whoever joined a task and could not reach the server may try again.
            if is_given_up || !task.is_joined || !connection.is_down() {
                self.cancel(task.params());
            }
        }
    }

    /// Cancels the task that an unwanted result announces, unless a call follows that task.
    pub(super) fn discard(&mut self, result: &Object, connection: &Connection, calls: &Calls) {
        let Some(id) = announced_task(result).filter(|_| !connection.is_closing()) else { return };
        if calls.select(|call| call.task().is_some_and(|task| task.has_id(id))).is_empty() {
            self.cancel(Object::new().with("taskId", id));
        }
    }

    fn remember(&mut self, abandoned: Abandoned) {
        self.forget_old(abandoned.at);
        if self.abandoned.len() >= self.limit {
            self.abandoned.pop_front();
        }
        self.abandoned.push_back(abandoned);
    }

    pub(super) fn is_abandoned(&self, exchange: ExchangeId) -> bool {
        self.abandoned.iter().any(|it| it.exchange == exchange)
    }

    /// Whether a result announces a task for an abandoned call. Only the first to do so counts.
    pub(super) fn is_late_announcement(&mut self, exchange: ExchangeId, result: &Object) -> bool {
        if announced_task(result).is_none() {
            return false;
        }
        let index =
            self.abandoned.iter().rposition(|it| it.exchange == exchange && it.is_tool_call);
        index.and_then(|index| self.abandoned.remove(index)).is_some()
    }

    /// Forgets the exchanges that were abandoned long ago. No timer is set for this.
    pub(super) fn forget_old(&mut self, now: Time) {
        while self.abandoned.front().is_some_and(|it| now.since(it.at) >= LATE_REPLY_WINDOW) {
            self.abandoned.pop_front();
            if self.abandoned.is_empty() {
                self.abandoned.shrink_to_fit();
            }
        }
    }

    /// Queues a `tasks/cancel` with these parameters.
    fn cancel(&mut self, params: Object) {
        // These outlive their calls, which paid for them. No server needs so long an id.
        const MAX_ID_WEIGHT: usize = 16 << 10;
        if params["taskId"].weight() <= MAX_ID_WEIGHT {
            self.retry_at = None;
            self.push(TaskCancel { params, failures: 0 });
        }
    }

    /// Queues a `tasks/cancel` again if its failure may pass. Sending it twice does no harm.
    fn failed(&mut self, now: Time, cancel: TaskCancel, error: &Error) {
        let at_once = error.kind() == ErrorKind::Disconnected
            || error.code() == Some(ErrorCode::UNSUPPORTED_VERSION);
        let later = error.kind() == ErrorKind::Transport || error.delivery() == Delivery::NotSent;
        let failures = cancel.failures + 1;
        if (at_once || later) && failures < MAX_ATTEMPTS {
            self.retry_at = (!at_once).then(|| now + RETRY_DELAY);
            self.push(TaskCancel { failures, ..cancel });
        }
    }

    fn push(&mut self, cancel: TaskCancel) {
        if self.unsent.len() >= self.limit {
            self.unsent.pop_front();
        }
        self.unsent.push_back(cancel);
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Gives the next `tasks/cancel`, if there is a ready link and room for one more request.
    pub(super) fn poll_transmit(
        &mut self,
        now: Time,
        connection: &Connection,
        calls: &mut Calls,
        out: &mut Outbox,
    ) -> Option<Transmit> {
        if self.retry_at.is_some() || !calls.has_room(connection.options()) {
            return None;
        }
        let (version, cancel) = (connection.version()?, self.unsent.pop_front()?);
        if self.unsent.is_empty() {
            self.unsent.shrink_to_fit();
        }
        cancel.send(now, version, connection, calls, out)
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.retry_at
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        self.retry_at.take_if(|at| *at <= now);
        self.forget_old(now);
    }

    /// Puts each `tasks/cancel` that can still be sent in the outbox, and forgets everything.
    pub(super) fn close(
        &mut self,
        now: Time,
        connection: &Connection,
        calls: &mut Calls,
        out: &mut Outbox,
    ) {
        // A modern request does not depend on a handshake that is under way.
        let earlier = out.version.filter(|version| version.is_modern() && connection.is_open());
        let version = connection.version().or(earlier);
        for cancel in core::mem::take(&mut self.unsent) {
            if let Some(transmit) =
                version.and_then(|it| cancel.send(now, it, connection, calls, out))
            {
                out.send(transmit);
            }
        }
        (self.abandoned, self.retry_at) = (VecDeque::new(), None);
    }
}

impl TaskCancel {
    fn send(
        self,
        now: Time,
        version: Version,
        connection: &Connection,
        calls: &mut Calls,
        out: &mut Outbox,
    ) -> Option<Transmit> {
        let owner = Owner::Orphan(self.failures);
        let id = calls.request(now, owner, method::CANCEL_TASK, self.params, connection.options());
        calls.send(now, id, version, connection, out).0
    }
}

/// The id of the task that a result announces.
fn announced_task(result: &Object) -> Option<&str> {
    result["taskId"].as_str().filter(|_| result["resultType"] == "task")
}
