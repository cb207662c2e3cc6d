//! Telling a session's owner when each request begins and ends, for telemetry.
//!
//! Only the session sees every request: it answers some itself, and refuses or cancels others before
//! they have run.

use alloc::{boxed::Box, string::String};

use mcp_proto::{Object, RequestId, RpcError, Version};

use super::{event::Event, outbox::ReplyTo, output::Output};
use crate::telemetry::{Ending, OTHER, Operation, Policy};

/// Something that has happened to the request with the serial number that [`Event::Observed`] gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// It has been read, and is served in this revision, unless it is refused for having none.
    Began(Operation, Option<Version>),
    /// Its legacy client has answered its question with this key, which was sent with this id.
    Answered(String, String, Ending),
    /// It has been answered or given up. A subscription ends when it is acknowledged, and this comes
    /// once more if the server closes it.
    Ended(Ending),
}

#[derive(Debug)]
pub(super) struct Observer {
    policy: Policy,
    /// What the response that is being made says.
    ending: Ending,
}

impl Observer {
    pub(super) fn new(policy: Policy) -> Box<Self> {
        Box::new(Self { policy, ending: Ending::default() })
    }
}

impl Output {
    #[inline]
    pub(super) fn observe(&mut self, serial: u64, see: impl FnOnce(&Policy) -> Observation) {
        if let Some(observer) = &self.observer {
            self.events.push_back(Event::Observed(serial, Box::new(see(&observer.policy))));
        }
    }

    #[inline]
    pub(super) fn observe_start(
        &mut self,
        to: &ReplyTo,
        (method, params): (&str, &Object),
        version: Option<Version>,
    ) {
        self.observe(to.serial, |policy| {
            Observation::Began(policy.operation(method, params, Some(&to.id)), version)
        });
    }

    /// Tells of a message that is refused before it is a request. It has the serial number 0.
    #[cold]
    pub(super) fn observe_unreadable(&mut self, id: Option<&RequestId>, error: &RpcError) {
        self.observe(0, |it| Observation::Began(it.operation(OTHER, &Object::new(), id), None));
        self.observe(0, |it| Observation::Ended(it.rpc_error(error)));
    }

    /// Notes what the next end is, since that cannot be read from an encoded response.
    #[inline]
    pub(super) fn note_ending(&mut self, describe: impl FnOnce(&Policy) -> Ending) {
        if let Some(observer) = &mut self.observer {
            observer.ending = describe(&observer.policy);
        }
    }

    #[inline]
    pub(super) fn observe_end(&mut self, serial: u64) {
        if let Some(observer) = &mut self.observer {
            let ending = core::mem::take(&mut observer.ending);
            self.observe(serial, |_| Observation::Ended(ending));
        }
    }
}
