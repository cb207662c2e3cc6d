//! Sorting what the client sends among the parts that own the state.

use alloc::{format, string::String};

use mcp_proto::{
    Charge, Frame, Message, Notification, Object, Packet, RequestId, RpcError, Shortage, Version,
    method,
};

use super::Session;
use crate::{
    Cancellation, Canceller, ExchangeId, Time,
    server::{
        event::Event, handshake::discover, inputs::Inputs, outbox::ReplyTo, request::Request,
        state::inputs_of,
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
        let takes_batches = self.legacy_version() == Some(Version::V2025_03_26);
        let out = &mut self.out;
        match packet {
            Packet::Message(Message::Request(request)) => {
                out.outbox.expect(batch);
                let to = ReplyTo { id: request.id, via, batch };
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
                let response = Frame::error(malformed.id(), malformed.to_error());
                out.outbox.settle(via, batch, Some(response));
            }
            Packet::Batch(packets) if takes_batches => {
                let batch = Some(out.outbox.open_batch(via));
                packets.into_iter().for_each(|packet| self.receive(now, via, batch, packet, paid));
                self.out.outbox.settle(via, batch, None);
            }
            Packet::Batch(_) => {
                let error = RpcError::invalid_request("only MCP 2025-03-26 has batches");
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
        let (options, offer) = (&*self.out.options, self.offer);
        let version = match self.handshake.version_of(&options.versions, &method, &params) {
            Ok(version) => version,
            Err(error) => return self.out.send(&to, Frame::error(Some(&to.id), error)),
        };
        let mut request = Request::new(method, params, version, self.principal.clone());
        request.initialize = self.handshake.context(version);

        let outcome = match (request.method.as_str(), version.is_modern()) {
            (method::DISCOVER, true) => {
                let response = discover(options, offer, &to.id, version);
                return self.out.send(&to, response);
            }
            (method::INITIALIZE, false) => {
                self.subscriptions.promise_lists(options, offer, version);
                let kept = self.out.outbox.payer().kept_sibling();
                Ok(self.handshake.initialize(options, offer, version, &request.params, kept))
            }
            (method::PING, false) => Ok(Object::new()),
            (method::SET_LOG_LEVEL, false) => {
                self.handshake.set_log_level(&request.params["level"])
            }
            (method::SUBSCRIBE | method::UNSUBSCRIBE, false) => {
                self.subscriptions.watch_resource(&self.out, offer, &request)
            }
            (method::DISCOVER | method::LISTEN, false)
            | (method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK, false)
            | (method::INITIALIZE | method::PING | method::SET_LOG_LEVEL, true)
            | (method::SUBSCRIBE | method::UNSUBSCRIBE, true) => {
                Err(RpcError::method_not_found(&request.method))
            }
            _ => return self.call(now, to, request, paid),
        };
        self.out.respond(&to, &request, outcome);
    }

    #[inline(always)]
    fn call(&mut self, now: Time, to: ReplyTo, mut request: Request, paid: &mut Charge) {
        let weigh = || to.id.weight() + request.method.len() + request.params.weight();
        let weight = CALL + paid.small_weight().unwrap_or_else(weigh);
        request.charge = self.out.outbox.payer().sibling();
        // The handler gets its arguments as a value of its own.
        let weight = request.charge.with_copy(weight);
        match pay(&mut request.charge, paid, weight) {
            // It frees memory, and `max_in_flight` bounds how many there are.
            Err(_) if request.cancels_task() && weight < 2 * CALL => request.charge.force(weight),
            Err(shortage) => return self.out.refuse(&to, request.version, shortage),
            Ok(()) => {}
        }
        match self.admission(now, &request) {
            Ok(_) if request.method == method::LISTEN => {
                self.subscriptions.listen(&mut self.out, self.offer, to, &request);
            }
            Ok(inputs) => self.calls.admit(now, &mut self.out, to, request, inputs),
            Err(error) => self.out.respond(&to, &request, Err(error)),
        }
    }

    fn admission(&self, now: Time, request: &Request) -> Result<Inputs, RpcError> {
        let limit = self.out.options.max_in_flight;
        let room = if request.cancels_task() { limit.saturating_mul(2) } else { limit };
        if self.close_by.is_some() {
            Err(RpcError::invalid_request("the server is shutting down"))
        } else if self.calls.len() + self.subscriptions.streams() >= room {
            let message = format!(
                "{limit} requests are in flight already; raise the server's `max_in_flight`"
            );
            Err(RpcError::invalid_request(message))
        } else if request.version.is_modern() && request.takes_input() {
            inputs_of(now, &self.out.options, request)
        } else {
            Ok(Inputs::default())
        }
    }
}

/// Adds `weight` to a charge, from what the link has `paid` already as far as that goes.
#[inline]
fn pay(charge: &mut Charge, paid: &mut Charge, weight: usize) -> Result<(), Shortage> {
    let moved = if paid.bytes() == 0 { 0 } else { paid.transfer(weight, charge) };
    charge.grow_mut(weight - moved)
}
