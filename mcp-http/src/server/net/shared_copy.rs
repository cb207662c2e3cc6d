//! A copy of a shared session behind its lock.

use std::{
    any::Any,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_driver::{ExchangeId, Input, Time, Transmit, Transport, internal::Mutex};

use super::{
    body::PendingResponse,
    shared_link::{LinkTransport, SharedLink},
};
use crate::server::machine::{
    Link, SessionCopy, SessionId,
    shared::{Place, Stored, Visit},
};

pub(super) struct SharedCopy {
    pub(super) session: SessionId,
    pub(super) place: Place,
    /// Its lock is taken before the link's.
    machine: Mutex<SessionCopy>,
    pub(super) link: Arc<SharedLink>,
}

impl SharedCopy {
    pub(super) fn new(
        session: SessionId,
        place: Place,
        machine: SessionCopy,
        link: Arc<SharedLink>,
    ) -> Self {
        Self { session, place, machine: Mutex::new(machine), link }
    }

    pub(super) fn act<T>(&self, action: impl FnOnce(&mut SessionCopy, &mut Link, Time) -> T) -> T {
        let mut machine = self.machine.lock();
        self.link.act(|link, now| action(&mut machine, link, now))
    }

    /// Gives the machine an input from outside its task, and has the task take a turn.
    pub(super) fn tell<T>(&self, input: impl FnOnce(&mut SessionCopy, &mut Link, Time) -> T) -> T {
        let value = self.act(input);
        self.link.wake_task();
        value
    }

    /// Gives it a request, unless it is closing or needs a record that it has not been given.
    pub(super) fn visit(
        &self,
        visit: Box<Visit>,
        stored: Option<&Stored>,
    ) -> Result<PendingResponse, Box<Visit>> {
        let id = self.act(|copy, link, now| match copy.takes(link, &visit, stored.is_some()) {
            true => Ok(copy.visit(now, link, *visit, stored.cloned())),
            false => Err(visit),
        })?;
        self.link.wake_task();
        Ok(PendingResponse::new(self.link.clone(), id))
    }

    pub(super) fn transport(self: &Arc<Self>) -> Box<dyn Transport> {
        Box::new(CopyTransport(self.clone(), LinkTransport(self.link.clone())))
    }
}

/// The link as its session sees it, with the copy in between.
struct CopyTransport(Arc<SharedCopy>, LinkTransport);

impl Transport for CopyTransport {
    fn poll_input(&mut self, _: &mut Context<'_>) -> Poll<Input> {
        self.0.act(|copy, link, now| copy.poll_input(now, link)).map_or(Poll::Pending, Poll::Ready)
    }

    fn has_room(&self) -> bool {
        self.1.has_room()
    }

    fn send(&mut self, transmit: Transmit) {
        self.0.act(|copy, link, now| copy.send(now, link, transmit));
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.1.poll_flush(cx)
    }

    fn close(&mut self) {
        self.0.act(|copy, link, now| copy.close(now, link));
    }

    fn principal(&self) -> Option<Arc<str>> {
        self.1.principal()
    }

    fn facts(&self) -> mcp_session::telemetry::LinkFacts {
        self.1.facts()
    }

    fn share(&self) -> Option<mcp_proto::Share> {
        self.1.share()
    }

    fn context(&self, via: Option<ExchangeId>) -> Option<Arc<dyn Any + Send + Sync>> {
        self.1.context(via)
    }

    fn context_weight(&self, via: Option<ExchangeId>) -> usize {
        self.1.context_weight(via)
    }
}
