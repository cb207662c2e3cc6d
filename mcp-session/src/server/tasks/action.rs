//! What the machine for tasks wants done.

use alloc::{boxed::Box, string::String, sync::Arc};

use mcp_proto::types::Change;

use super::record::TaskRecord;
use crate::{
    Cancellation,
    server::{event::Outcome, inputs::Inputs, request::Request},
};

/// Names one request that [`Tasks`](super::Tasks) was given, and the run of a handler that it leads
/// to, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub(super) u64);

/// Names one operation on the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StoreId(pub(super) u64);

/// What [`Tasks`](super::Tasks) wants done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action {
    /// Do this to the store, and give the outcome to
    /// [`Tasks::handle_stored`](super::Tasks::handle_stored).
    Store(StoreId, StoreOp),
    /// Drop this operation on the store, which has taken too long.
    AbandonStore(StoreId),
    /// Run the handler of this request with these answers, and give its outcome to
    /// [`Tasks::finish`](super::Tasks::finish). It comes before the job's reply.
    #[non_exhaustive]
    Run {
        /// The job to finish.
        job: JobId,
        /// The tool call that became the task.
        request: Arc<Request>,
        /// The answers that the task has had.
        inputs: Inputs,
    },
    /// End the job's request with this. Each job gets it exactly once.
    Reply(JobId, Outcome),
    /// Tell the handler that its outcome is no longer wanted. It should still finish.
    Cancelled(JobId, Cancellation),
    /// Drop the handler, which was cancelled and has not finished in time.
    Abort(JobId),
    /// Give this change, with the task's principal, to every
    /// [`Session::announce`](crate::server::Session::announce).
    Announce(Change, Option<Arc<str>>),
    /// Give this to the `handle_record` of each machine that watches, and tell the other replicas. A
    /// machine for a replica has it in place of an announcement of its own change.
    #[doc(hidden)]
    Changed(Box<TaskRecord>),
}

/// An operation on the store of tasks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StoreOp {
    /// Add this record. The outcome is [`Stored::Written`].
    Create(Box<TaskRecord>),
    /// Read the record with this id, which is a peer's text. The outcome is [`Stored::Found`] or
    /// [`Stored::Missing`].
    Get(String),
    /// Replace the record if the stored one has this revision, in one step. The outcome is
    /// [`Stored::Written`] or [`Stored::Conflict`].
    Replace(u64, Box<TaskRecord>),
}

/// What came of a [`StoreOp`] that did not fail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stored {
    /// The record was added or replaced.
    Written,
    /// Nothing was written, since the record has another revision or is gone.
    Conflict,
    /// This is the record.
    Found(Box<TaskRecord>),
    /// There is no such record.
    Missing,
}
