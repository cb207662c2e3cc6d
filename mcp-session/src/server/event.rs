//! What a server tells its owner, and what a handler tells the server.

use alloc::{boxed::Box, sync::Arc};

use mcp_proto::{Notification, Object, RpcError, types::Task};

use super::{inputs::Inputs, observer::Observation, request::Request};
use crate::{CallId, Cancellation, ExchangeId};

/// What a server tells its owner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// Run a handler, and give its outcome to [`Session::finish`](super::Session::finish).
    Run(Run),
    /// Tell the call's handler that its outcome is no longer wanted. It should still finish.
    Cancelled(CallId, Cancellation),
    /// Drop the call's handler, which was cancelled and has not finished in time.
    Abort(CallId),
    /// A legacy call whose last run asked questions is over, and will not be run again.
    Unanswered(CallId, Cancellation),
    /// A notification that the machine does not act on itself.
    Notification(Notification),
    /// For an owner that [observes](super::Session::observe): news of the request with this serial number.
    #[doc(hidden)]
    Observed(u64, Box<Observation>),
    /// Hand the link every remaining transmit and close it. This is the last event.
    Closed,
}

/// One run of a handler. A legacy call that asks questions is run again under the same id.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The call that it belongs to.
    pub id: CallId,
    /// The exchange that it came by.
    pub via: Option<ExchangeId>,
    /// What is asked.
    pub request: Arc<Request>,
    /// The answers so far.
    pub inputs: Inputs,
}

/// How a run of a handler ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// With a result, which the machine fits to the revision.
    Result(Object),
    /// With an error.
    Error(RpcError),
    /// For want of the answers that [`Inputs::ask`] noted.
    Ask(Inputs),
    /// By starting a task, which has been stored.
    Task(Box<Task>),
}

impl Outcome {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        match self {
            Self::Result(result) => result.weight(),
            Self::Error(error) => error.weight(),
            Self::Ask(inputs) => inputs.wanted.iter().map(|it| it.params.weight()).sum(),
            Self::Task(task) => task.weight(),
        }
    }
}

impl From<Result<Object, RpcError>> for Outcome {
    fn from(outcome: Result<Object, RpcError>) -> Self {
        outcome.map_or_else(Self::Error, Self::Result)
    }
}
