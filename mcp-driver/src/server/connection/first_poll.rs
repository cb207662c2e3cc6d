//! Where a handler gets its first poll, which for most handlers is the only one.

use std::task::{Context, Poll, Waker};

use mcp_session::Error;

use crate::BoxFuture;

/// One run of a call, up to the posting of its outcome.
pub(super) type Work = BoxFuture<'static, ()>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FirstPoll {
    /// It is in the handler's own task.
    Spawned,
    /// It is within the poll of the connection.
    Eager,
    /// It is between two steps of the connection, just where the handler's task would have had its
    /// turn. The connection is then as it would be for that task, and may even be dropped.
    BetweenSteps,
}

/// What the task that drives a connection is to do next.
pub(in crate::server) enum Step {
    /// It starts this, and takes another step.
    Run(Work),
    /// Its turn is over.
    Polled(Poll<Result<(), Error>>),
}

/// The steps that a connection takes before other tasks can run.
#[derive(Default)]
pub(super) struct Turn {
    /// How many inputs have been read.
    pub(super) inputs: usize,
    /// What is to run before the next step.
    pub(super) held: Option<Work>,
    /// Whether a task may have been spawned or woken, which no later handler must overtake.
    pub(super) has_queue: bool,
    /// The link was left unread, so it will not wake the task.
    pub(super) is_held_back: bool,
}

impl Turn {
    /// Keeps the work for the end of this step if it is next in line, and else gives it back.
    pub(super) fn hold(&mut self, work: Work) -> Option<Work> {
        self.has_queue |= self.held.is_some();
        if self.has_queue {
            return Some(work);
        }
        self.held = Some(work);
        None
    }
}

/// Gives the work back if it has to wait. Nothing wakes it until it has been polled again.
pub(super) fn poll_once(mut work: Work) -> Option<Work> {
    work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending().then_some(work)
}
