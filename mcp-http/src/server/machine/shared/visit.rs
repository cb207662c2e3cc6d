//! A request of a shared session, from the router to its copy.

use std::sync::Arc;

use http::request::Parts;
use mcp_proto::{Charge, Packet};
use mcp_session::Time;

use super::{Found, Resumption, Stored};
use crate::server::machine::{Refusal, SessionId};

/// A request that has been let in and read, and has yet to meet its session's record.
#[derive(Debug)]
pub(in crate::server) struct Visit {
    pub(in crate::server) session: SessionId,
    pub(in crate::server) principal: Option<Arc<str>>,
    pub(in crate::server::machine) head: Arc<Parts>,
    /// What a POST holds.
    pub(in crate::server::machine) packet: Option<Packet>,
    /// For the packet.
    pub(in crate::server::machine) charge: Charge,
    /// When its credentials run out.
    pub(in crate::server::machine) expiry: Option<Time>,
    /// Whether it arrived after a shutdown had begun.
    pub(in crate::server::machine) is_late: bool,
    /// Whether the store has failed to give its record.
    pub(in crate::server::machine) lacks_store: bool,
}

impl Visit {
    /// The session's record, if the request may go on with it.
    pub(in crate::server) fn judge(&mut self, Found(found): Found) -> Result<Stored, Refusal> {
        self.lacks_store = found.is_err();
        match found? {
            Some(stored) if stored.record.principal == self.principal => Ok(stored),
            None if Resumption::of(self).is_some() => Err(Resumption::too_late()),
            _ => Err(Refusal::no_such_session()),
        }
    }
}

impl Found {
    /// Whether the store has said that there is no such session.
    pub(in crate::server) fn is_nothing(&self) -> bool {
        matches!(self.0, Ok(None))
    }
}
