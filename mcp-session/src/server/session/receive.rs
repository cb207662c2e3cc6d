//! Sorting what the client sends among the parts that own the state.

use alloc::{boxed::Box, format, string::String};

use mcp_proto::{
    Charge, Frame, Message, Notification, Object, Packet, RequestId, RpcError, Shortage, method,
};

use super::Session;
use crate::{
    Cancellation, Canceller, ExchangeId, Time,
    server::{
        event::Event, inputs::Inputs, outbox::ReplyTo, own::Own, request::Request, state::inputs_of,
    },
};

/// What a call costs besides its request: its entries, its handler's task, and a small reply.
const CALL: usize = 2048;
/// The most characters that are kept of a client's reason for a cancellation.
const MAX_REASON: usize = 1024;

impl Session {
    pub(super) fn receive(
        &mut self,
        now: Time,
        via: Option<ExchangeId>,
        batch: Option<u64>,
        packet: Packet,
        paid: &mut Charge,
    ) {
        let takes_batches = self.takes_batches();
        let out = &mut self.out;
        match packet {
            Packet::Message(Message::Request(request)) => {
                self.received += 1;
                out.outbox.expect(batch);
                let to = ReplyTo { id: request.id, via, batch, serial: self.received };
                self.request(now, to, request.method, request.params, paid);
            }
            Packet::Message(Message::Notification(it)) => self.notification(now, it, paid),
            Packet::Message(Message::Response(response)) => {
                *paid = Charge::default();
                self.calls.answer(now, out, response.id.as_ref(), response.outcome);
            }
            // Two peers that answered each other's broken answers would never stop.
            Packet::Malformed(malformed) if malformed.has_outcome() => {
                self.calls.answer(now, out, malformed.id(), Err(malformed.to_error()));
            }
            Packet::Malformed(malformed) => {
                out.outbox.expect(batch);
                let (id, error) = (malformed.id(), malformed.to_error());
                out.observe_unreadable(id, &error);
                out.outbox.settle(via, batch, Some(Frame::error(id, error)));
            }
            Packet::Batch(packets) if takes_batches => {
                let batch = Some(out.outbox.open_batch(via));
                packets.into_iter().for_each(|packet| self.receive(now, via, batch, packet, paid));
                self.out.outbox.settle(via, batch, None);
            }
            Packet::Batch(packets) => {
                let is_request = |it: &&Packet| matches!(it, Packet::Message(Message::Request(_)));
                self.received += packets.iter().filter(is_request).count() as u64;
                let error = RpcError::invalid_request("only MCP 2025-03-26 has batches");
                out.observe_unreadable(None, &error);
                out.outbox.settle(via, None, Some(Frame::error(None, error)));
            }
        }
    }

    fn notification(&mut self, now: Time, notification: Notification, paid: &mut Charge) {
        match notification.method.as_str() {
            method::INITIALIZED => {}
            method::CANCELLED => {
                let params = &notification.params;
                let Some(id) = RequestId::from_json(&params["requestId"]) else { return };
                // Clients do repeat ids, and a guess could cancel somebody else's call.
                if self.calls.named(&id) + self.subscriptions.streams_named(&id) <= 1 {
                    let reason = params["reason"].as_str().unwrap_or("no reason was given");
                    let reason: String = reason.chars().take(MAX_REASON).collect();
                    let cause = Cancellation::new(Canceller::Caller, reason);
                    self.cancel_where(now, &cause, |to| to.id == id);
                }
            }
            // One that there is no memory for is dropped, since nothing can refuse it.
            _ => {
                let weight = notification.method.len() + notification.params.weight();
                let charge =
                    self.out.notified.get_or_insert_with(|| self.out.outbox.payer().sibling());
                if weight < Charge::STEP || pay(charge, paid, weight).is_ok() {
                    self.out.events.push_back(Event::Notification(notification));
                }
            }
        }
    }

    fn request(
        &mut self,
        now: Time,
        to: ReplyTo,
        method: String,
        params: Object,
        paid: &mut Charge,
    ) {
        let version = self.handshake.version_of(&self.out.options.versions, &method, &params);
        self.out.observe_start(&to, (&method, &params), version.as_ref().ok().copied());
        let version = match version {
            Ok(version) => version,
            Err(error) => {
                self.out.note_ending(|policy| policy.rpc_error(&error));
                return self.out.send(&to, Frame::error(Some(&to.id), error));
            }
        };
        let mut request = Request::new(method, params, version, self.principal.clone());
        (request.serial, request.initialize) = (self.received, self.handshake.context(version));

        match Own::of(&request.method, version.is_modern()) {
            Some(own) if !self.intercepts && !matches!(own, Own::Listen) => {
                self.begin(&own, &mut request);
                match self.work_out(&own, &request) {
                    Ok(result) => self.give(&own, to, &request, result),
                    Err(error) => self.out.respond(&to, &request, Err(error)),
                }
            }
            own => self.call(now, to, request, own, paid),
        }
    }

    #[inline(always)]
    fn call(
        &mut self,
        now: Time,
        to: ReplyTo,
        mut request: Request,
        mut own: Option<Own>,
        paid: &mut Charge,
    ) {
        let weigh = || to.id.weight() + request.method.len() + request.params.weight();
        let weight = CALL + paid.small_weight().unwrap_or_else(weigh);
        request.charge = self.out.outbox.payer().sibling();
        // The handler gets its arguments as a value of its own, and the request a copy of its id.
        let is_small =
            weight < Charge::STEP || weight < Charge::STEP + request.params.shared_weight();
        let weight =
            if is_small { weight } else { request.charge.with_copy(weight) } + to.id.weight();
        match pay(&mut request.charge, paid, weight) {
            // It frees memory, and `max_in_flight` bounds how many there are.
            Err(_) if request.cancels_task() && is_small => request.charge.force(weight),
            Err(shortage) => return self.out.refuse(&to, request.version, shortage),
            Ok(()) => {}
        }
        if let Err(error) = self.admission(&request, own.as_ref()) {
            return self.out.respond(&to, &request, Err(error));
        }
        let may_bring = request.version.is_modern() && request.takes_input();
        let inputs = match may_bring.then(|| inputs_of(now, &self.out.options, &request)) {
            None => Inputs::default(),
            Some(Ok(brought)) => brought,
            Some(Err(error)) if self.intercepts => {
                own = Some(Own::Refused(Box::new(error)));
                Inputs::default()
            }
            Some(Err(error)) => return self.out.respond(&to, &request, Err(error)),
        };
        match &own {
            Some(Own::Listen) if !self.intercepts => {
                let (out, asked) = (&mut self.out, &request.params);
                return self.subscriptions.listen(out, self.offer, to, &request, asked);
            }
            Some(own) => self.begin(own, &mut request),
            None => {}
        }
        let is_handshake = matches!(own, Some(Own::Initialize));
        request.id = Some(to.id.clone());
        let id = self.calls.admit(now, &mut self.out, to, request, inputs, own);
        if is_handshake {
            self.handshake.pending = Some(id);
        }
    }

    fn admission(&self, request: &Request, own: Option<&Own>) -> Result<(), RpcError> {
        let limit = self.out.options.max_in_flight;
        // A busy server still answers a ping, and lets a client give things up.
        let is_urgent = request.cancels_task() || own.is_some_and(|it| !matches!(it, Own::Listen));
        let room = if is_urgent { limit.saturating_mul(2) } else { limit };
        if self.close_by.is_some() {
            Err(RpcError::invalid_request("the server is shutting down"))
        } else if self.calls.len() + self.subscriptions.streams() >= room {
            let message = format!(
                "{limit} requests are in flight already; raise the server's `max_in_flight`"
            );
            Err(RpcError::invalid_request(message))
        } else if matches!(own, Some(Own::Initialize)) && self.handshake.pending.is_some() {
            Err(RpcError::invalid_request("another `initialize` has not been answered yet"))
        } else {
            Ok(())
        }
    }
}

/// Adds `weight` to a charge, from what the link has `paid` already as far as that goes.
#[inline]
fn pay(charge: &mut Charge, paid: &mut Charge, weight: usize) -> Result<(), Shortage> {
    let moved = if paid.bytes() == 0 { 0 } else { paid.transfer(weight, charge) };
    charge.grow_mut(weight - moved)
}
