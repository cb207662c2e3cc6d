//! What waits to be polled: events for the owner, and transmits that go before any call.

use alloc::collections::VecDeque;

use mcp_proto::{Charge, Frame, Object, Share, Shortage, Version, method};

use super::event::Event;
use crate::{CallId, Error, ExchangeId, Transmit};

#[derive(Debug)]
pub(super) struct Outbox {
    /// Pays for what the session holds of its server's.
    pub(super) share: Share,
    events: VecDeque<Event>,
    /// Handshake requests, cancellations and answers.
    transmits: VecDeque<Transmit>,
    last_exchange: u64,
    /// The revision of the last handshake that succeeded, in which the calls that are out were sent.
    pub(super) version: Option<Version>,
}

impl Outbox {
    pub(super) fn new(share: Share) -> Self {
        let (events, transmits) = Default::default();
        Self { share, events, transmits, last_exchange: 0, version: None }
    }

    /// A charge for this many bytes.
    pub(super) fn pay(&self, bytes: usize) -> Result<Charge, Shortage> {
        let charge = self.share.charge();
        charge.grow(bytes).map(|()| charge)
    }

    pub(super) fn emit(&mut self, event: Event) {
        self.events.push_back(event);
    }

    /// Ends a call that was never admitted, keeping `Closed` last among the waiting events.
    pub(super) fn refuse(&mut self, id: CallId, error: Error) {
        let closed = usize::from(matches!(self.events.back(), Some(Event::Closed(_))));
        self.events.insert(self.events.len() - closed, Event::Finished(id, Err(error)));
    }

    pub(super) fn has_event(&self) -> bool {
        !self.events.is_empty()
    }

    pub(super) fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Names a new exchange. Its number is also the request's id, and is never used again, on any
    /// link.
    pub(super) fn new_exchange(&mut self) -> ExchangeId {
        self.last_exchange += 1;
        ExchangeId(self.last_exchange)
    }

    pub(super) fn send(&mut self, transmit: Transmit) {
        self.transmits.push_back(transmit);
    }

    /// Gives up an exchange, and tells the server why.
    pub(super) fn cancel(&mut self, id: ExchangeId, reason: &str) {
        let params = Object::new().with("requestId", id.0).with("reason", reason);
        let notice = self
            .version
            .map(|version| Frame::notification(method::CANCELLED, params).in_version(version));
        self.send(Transmit::Abandon { id, notice });
    }

    pub(super) fn poll_transmit(&mut self) -> Option<Transmit> {
        self.transmits.pop_front()
    }

    /// Drops the transmits for a link that will take no more.
    pub(super) fn clear_transmits(&mut self) {
        self.transmits.clear();
    }

    /// How many transmits the link has yet to take.
    pub(super) fn backlog(&self) -> usize {
        self.transmits.len()
    }

    pub(super) fn entries(&self) -> usize {
        self.events.len() + self.transmits.len()
    }
}
