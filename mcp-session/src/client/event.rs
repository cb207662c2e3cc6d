//! What a client tells its owner.

use alloc::{string::String, sync::Arc};

use mcp_proto::{
    Notification, Object, Version,
    types::{Change, ChangeFilter, Implementation, Progress, ServerCapabilities},
};

use crate::{CallId, Error, Report, Step};

/// Names one of a client's links, so that a dead link's late inputs cannot touch its successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub(super) u64);

/// Names one question from the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AskId(pub(super) u64);

/// What a server said of itself when the client connected.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The revision in use, which also gives the era.
    pub version: Version,
    /// What it offers.
    pub capabilities: ServerCapabilities,
    /// What it says it is.
    pub implementation: Option<Implementation>,
    /// How to use it, for a model to read.
    pub instructions: Option<String>,
}

impl ServerInfo {
    /// A server that gives neither a name nor instructions, as for a test of code that reads one.
    pub fn new(version: Version, capabilities: ServerCapabilities) -> Self {
        Self { version, capabilities, implementation: None, instructions: None }
    }
}

/// A question from the server, in either era. Give its answer to
/// [`Session::answer`](super::Session::answer).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ask {
    /// Its name.
    pub id: AskId,
    /// The call that it belongs to. A legacy server on a byte stream does not say.
    pub call: Option<CallId>,
    /// What is asked.
    pub method: String,
    /// The parameters.
    pub params: Object,
}

/// What a client tells its owner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// Open a link, then call [`Session::handle_opened`](super::Session::handle_opened). If that
    /// fails, give [`Input::Lost`](crate::Input::Lost) and [`Input::Closed`](crate::Input::Closed).
    Connect(LinkId),
    /// Hand the link every remaining transmit, with room or without, and close it. It must end
    /// with [`Input::Closed`](crate::Input::Closed).
    Disconnect(LinkId),
    /// The server is ready for calls.
    Ready(Arc<ServerInfo>),
    /// The server failed to start, or was lost.
    Down(Error),
    /// The link took a step of its teardown.
    Step(Step),
    /// The link has closed.
    Stopped(Report),
    /// A call or subscription is over. Each gets this exactly once, and nothing after it.
    Finished(CallId, Result<Object, Error>),
    /// A call has come further.
    Progress(CallId, Progress),
    /// A subscription is in force, for the changes that the server agreed to announce.
    Subscribed(CallId, ChangeFilter),
    /// Something that a subscription covers has changed.
    Changed(CallId, Change),
    /// The server has a question.
    Ask(Ask),
    /// A question needs no answer any more.
    Withdrawn(AskId),
    /// A notification other than progress, cancellation and acknowledgement.
    Notification(Notification),
    /// The start of something that the server wrote and that is no message. This is a peer's text.
    Noise(String),
    /// The client is closed, and this is how its last link ended. Only the refusals of later calls
    /// can follow it.
    Closed(Report),
}
