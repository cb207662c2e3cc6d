//! Sorting what a client sends by era and method, and answering what needs no handler.

use alloc::{format, sync::Arc};

use mcp_proto::{
    ErrorCode, Frame, Json, Message, Notification, Object, Packet, RequestId, RpcError, Stamp,
    Version, meta, method,
};

use super::{
    Event, Inputs, Request, Session,
    outbox::ReplyTo,
    request::{Greeting, modern_version, severity, unsupported_version, version_names},
    state::inputs_of,
};
use crate::{Cancellation, Canceller, ExchangeId, Time};

impl Session {
    pub(super) fn receive(
        &mut self,
        now: Time,
        via: Option<ExchangeId>,
        batch: Option<u64>,
        packet: Packet,
    ) {
        match packet {
            Packet::Message(Message::Request(request)) => {
                self.outbox.expect(batch);
                self.request(
                    now,
                    ReplyTo { id: request.id, via, batch },
                    request.method,
                    request.params,
                );
            }
            Packet::Message(Message::Notification(notification)) => {
                self.notification(now, notification)
            }
            Packet::Message(Message::Response(response)) => {
                self.question_answered(now, response.id.as_ref(), response.outcome);
            }
            // Two peers that answered each other's broken answers would never stop.
            Packet::Malformed(malformed) if malformed.has_outcome() => {
                self.question_answered(now, malformed.id(), Err(malformed.to_error()));
            }
            Packet::Malformed(malformed) => {
                self.outbox.expect(batch);
                self.outbox.settle(
                    via,
                    batch,
                    Some(Frame::error(malformed.id(), malformed.to_error())),
                );
            }
            Packet::Batch(packets) if self.legacy_version() == Some(Version::V2025_03_26) => {
                let batch = Some(self.outbox.open_batch(via));
                packets.into_iter().for_each(|packet| self.receive(now, via, batch, packet));
                self.outbox.settle(via, batch, None);
            }
            Packet::Batch(_) => {
                let error = RpcError::invalid_request("only MCP 2025-03-26 has batches");
                self.outbox.settle(via, None, Some(Frame::error(None, error)));
            }
        }
    }

    fn notification(&mut self, now: Time, notification: Notification) {
        match notification.method.as_str() {
            method::INITIALIZED => {}
            method::CANCELLED => {
                let Some(id) = RequestId::from_json(&notification.params["requestId"]) else {
                    return;
                };
                let reason =
                    notification.params["reason"].as_str().unwrap_or("no reason was given");
                // Clients do repeat ids, and a guess could cancel somebody else's call.
                let calls = self.calls.values().filter(|call| call.answers_to(&id)).count();
                if calls + self.listeners.streams_named(&id) <= 1 {
                    self.cancel_where(now, &Cancellation::new(Canceller::Caller, reason), |to| {
                        to.id == id
                    });
                }
            }
            _ => self.events.push_back(Event::Notification(notification)),
        }
    }

    fn request(&mut self, now: Time, to: ReplyTo, method: alloc::string::String, params: Object) {
        let version = match self.version_of(&method, &params) {
            Ok(version) => version,
            Err(error) => {
                return self.outbox.settle(
                    to.via,
                    to.batch,
                    Some(Frame::error(Some(&to.id), error)),
                );
            }
        };
        let greeting = self.greeting.clone().filter(|_| !version.is_modern());
        let request =
            Request { method, params, version, greeting, principal: self.principal.clone() };

        let outcome = match (request.method.as_str(), version.is_modern()) {
            (method::DISCOVER, true) => return self.discover(&to, version),
            (method::INITIALIZE, false) => Ok(self.initialize(version, &request.params)),
            (method::PING, false) => Ok(Object::new()),
            (method::SET_LOG_LEVEL, false) => self.set_log_level(&request.params["level"]),
            (method::SUBSCRIBE | method::UNSUBSCRIBE, false) => self.watch_resource(&request),
            (method::DISCOVER | method::LISTEN, false)
            | (method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK, false)
            | (method::INITIALIZE | method::PING | method::SET_LOG_LEVEL, true)
            | (method::SUBSCRIBE | method::UNSUBSCRIBE, true) => {
                Err(RpcError::method_not_found(&request.method))
            }
            _ => match self.admission(now, &request) {
                Ok(_) if request.method == method::LISTEN => return self.listen(to, &request),
                Ok(inputs) => return self.admit(to, request, inputs),
                Err(error) => Err(error),
            },
        };
        self.respond(&to, &request, outcome);
    }

    fn version_of(&self, method: &str, params: &Object) -> Result<Version, RpcError> {
        let spoken = &self.options.versions;
        let claimed = &params["_meta"][meta::PROTOCOL_VERSION];
        let speaks_modern = || spoken.iter().any(|version| version.is_modern());
        let is_session_version =
            || self.legacy_version().is_some_and(|version| *claimed == version.as_str());
        if !claimed.is_null() && speaks_modern() && !is_session_version() {
            return modern_version(&params["_meta"], spoken);
        }
        let legacy = spoken.iter().copied().filter(|version| !version.is_modern());
        let offered = params["protocolVersion"].as_str();
        match (method, self.legacy_version(), legacy.clone().max()) {
            (method::INITIALIZE, _, None) => {
                Err(unsupported_version(offered.unwrap_or_default(), spoken))
            }
            (method::INITIALIZE, _, Some(newest)) => match offered {
                Some(name) => {
                    Ok(legacy.clone().find(|version| version.as_str() == name).unwrap_or(newest))
                }
                None => Err(RpcError::invalid_params("`protocolVersion` must be a string")),
            },
            (_, Some(version), _) | (method::PING, _, Some(version)) => Ok(version),
            _ if speaks_modern() => modern_version(&params["_meta"], spoken),
            (method::DISCOVER, ..) => Err(RpcError::method_not_found(method)),
            _ => Err(RpcError::invalid_request("`initialize` must come first")),
        }
    }

    fn admission(&self, now: Time, request: &Request) -> Result<Inputs, RpcError> {
        let limit = self.options.max_in_flight;
        if self.close_by.is_some() {
            Err(RpcError::invalid_request("the server is shutting down"))
        } else if self.calls.len() + self.listeners.streams() >= limit {
            let message = format!(
                "{limit} requests are in flight already; raise the server's `max_in_flight`"
            );
            Err(RpcError::invalid_request(message))
        } else if request.version.is_modern() && request.takes_input() {
            inputs_of(now, &self.options, request)
        } else {
            Ok(Inputs::default())
        }
    }

    fn introduction(&self, result: Object) -> Object {
        let result = result.with("capabilities", self.options.capabilities_for(self.offer));
        match &self.options.instructions {
            Some(instructions) => result.with("instructions", instructions),
            None => result,
        }
    }

    fn discover(&mut self, to: &ReplyTo, version: Version) {
        let result = Object::new().with("supportedVersions", version_names(&self.options.versions));
        let mut result = self.options.with_cache_hints(self.introduction(result));
        result.update("_meta", |it| it.insert(meta::SERVER_INFO, self.options.info.clone()));
        version.fit_result(method::DISCOVER, &mut result);
        let frame = Frame::result(&to.id, &result, &Stamp::default()).in_version(version);
        self.outbox.settle(to.via, to.batch, Some(frame));
    }

    fn initialize(&mut self, version: Version, params: &Object) -> Object {
        self.greeting = Some(Arc::new(Greeting { version, params: params.clone() }));
        self.promise_lists();
        let result = Object::new().with("protocolVersion", version.as_str());
        self.introduction(result).with("serverInfo", self.options.info.clone())
    }

    fn set_log_level(&mut self, level: &Json) -> Result<Object, RpcError> {
        self.log_level = severity(level)
            .ok_or_else(|| RpcError::invalid_params("`level` is not a log level"))?;
        Ok(Object::new())
    }

    pub(super) fn respond(
        &mut self,
        to: &ReplyTo,
        request: &Request,
        outcome: Result<Object, RpcError>,
    ) {
        match outcome {
            Ok(mut result) => {
                request.version.fit_result(&request.method, &mut result);
                self.send_result(to, request.version, &result);
            }
            Err(mut error) => {
                request.version.fit_error(&mut error);
                if let (ErrorCode::URL_ELICITATION_REQUIRED, Some(data)) = (error.code, &error.data)
                {
                    for elicitation in data["elicitations"].as_array().unwrap_or_default() {
                        self.await_elicitation(request.version, &elicitation["elicitationId"]);
                    }
                }
                let frame = Frame::error(Some(&to.id), error).in_version(request.version);
                self.outbox.settle(to.via, to.batch, Some(frame));
            }
        }
    }

    pub(super) fn send_result(&mut self, to: &ReplyTo, version: Version, result: &Object) {
        let plain = Stamp::default();
        let stamp = if version.is_modern() { &self.options.stamp } else { &plain };
        let frame = Frame::result(&to.id, result, stamp).in_version(version);
        self.outbox.settle(to.via, to.batch, Some(frame));
    }
}
