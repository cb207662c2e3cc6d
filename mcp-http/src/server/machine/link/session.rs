//! What the session sees, and how its messages become responses.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, StatusCode, request::Parts};
use mcp_proto::{ErrorCode, Frame, Message, Packet, Version, method};
use mcp_session::{Error, ErrorKind, ExchangeId, Input, Report, Time, Transmit};

use super::{Link, MAX_UNREAD, STANDALONE, State};
use crate::{
    headers,
    server::machine::{
        reader::Form,
        refusal::{empty, json},
        replay::{Kind, Replay},
    },
};

/// A legacy call that takes longer gets an event id, so that it can be resumed.
const STREAM_AFTER: Duration = Duration::from_millis(250);
const MAX_KEPT_HEADERS: usize = 24;

/// The session's side, which is that of a transport.
impl Link {
    /// Whether [`Self::poll_input`] has something.
    pub fn has_input(&self) -> bool {
        !self.inputs.is_empty() || matches!(self.state, State::Ending | State::Closing)
    }

    /// The next input for the session.
    pub fn poll_input(&mut self, now: Time) -> Option<Input> {
        if self.state == State::Closing {
            self.state = State::Closed;
            return Some(Input::Closed(Report::default()));
        } else if self.state == State::Ending {
            self.state = State::Ended;
            return Some(Input::Lost(Error::new(ErrorKind::Disconnected, "the client is gone")));
        }
        let (number, packet, paid) = self.inputs.pop_front()?;
        if !matches!(packet, Packet::Batch(_) | Packet::Message(Message::Request(_))) {
            self.conclude(now, number, empty(StatusCode::ACCEPTED));
        } else if let Some(reader) = self.streams.get(&number).and_then(|stream| stream.reader)
            && !self.takes_only_json(number)
        {
            // The head of the handshake's response must wait for the session's id.
            let wait = if self.version.is_some() { STREAM_AFTER } else { self.keepalive() };
            self.schedule(reader, Some(now + wait));
        }
        Some(Input::paid_packet(Some(ExchangeId::new(number)), packet, paid))
    }

    /// The head of the POST that an exchange came by, until it has been answered.
    pub fn head(&self, exchange: ExchangeId) -> Option<&Arc<Parts>> {
        self.streams.get(&exchange.number())?.head.as_ref()
    }

    /// Whether to take another transmit. A legacy session always has room, since one slow reader
    /// must not hold up its other streams: that reader loses reports instead.
    pub fn has_room(&self) -> bool {
        self.session.is_some() || self.readers.values().all(|it| it.unread() < MAX_UNREAD / 16)
    }

    /// Takes a transmit from the session.
    pub fn send(&mut self, now: Time, transmit: Transmit) {
        match transmit {
            Transmit::Finish { via: Some(exchange), frame, .. } => {
                self.finish(now, exchange.number(), &frame);
            }
            Transmit::Send { within, frame, .. } => {
                let (number, kind) =
                    (within.map_or(STANDALONE, ExchangeId::number), kind_of(&frame));
                if !self.takes_only_json(number) {
                    self.emit(now, number, kind, frame.bytes());
                } else if kind == Kind::Question {
                    self.emit(now, STANDALONE, kind, frame.bytes());
                }
            }
            Transmit::Abandon { id, .. } => match self.streams.get(&id.number()) {
                Some(stream) if stream.has_request => self.drop_stream(now, id.number()),
                _ => self.conclude(now, id.number(), empty(StatusCode::ACCEPTED)),
            },
            // Nothing else has a stream to go by.
            _ => {}
        }
    }

    /// The session has closed. Readers can still take what they have been given.
    pub fn close(&mut self, now: Time) {
        self.end();
        while let Some(&number) = self.streams.keys().next() {
            self.drop_stream(now, number);
        }
        (self.replay, self.state) = (Replay::default(), State::Closing);
    }

    /// Whether the response to a POST can hold nothing but its reply.
    pub(super) fn takes_only_json(&self, number: u64) -> bool {
        let reader = self.streams.get(&number).and_then(|it| self.readers.get(&it.reader?));
        reader.is_some_and(|reader| reader.form == Form::Json)
    }

    pub(super) fn finish(&mut self, now: Time, number: u64, frame: &Frame) {
        let reader = self.streams.get(&number).and_then(|it| self.readers.get(&it.reader?));
        let new_session = self.session.filter(|_| self.version.is_none());
        if reader.is_some_and(|reader| reader.began.is_none()) {
            let head = self.streams.get_mut(&number).and_then(|it| it.head.take());
            let mut response = json(status_of(frame), frame.bytes().clone(), emptied(head));
            if let Some(id) = new_session.filter(|_| frame.error_code().is_none()) {
                response.headers_mut().insert(headers::SESSION_ID, id.header());
                self.version = frame.version();
            }
            self.conclude(now, number, response);
        } else {
            self.emit(now, number, Kind::Response, frame.bytes());
            self.drop_stream(now, number);
        }
        // Nobody knows the id of a session whose handshake failed or was not heard.
        if new_session.is_some() && self.version.is_none() {
            self.end();
        }
    }
}

/// The table that held a request's headers, for those of its response. hyper reads the next request into
/// that one in turn, so a connection allocates only its first.
fn emptied(head: Option<Arc<Parts>>) -> HeaderMap {
    let headers = head.and_then(Arc::into_inner).map(|head| head.headers);
    let mut headers = headers.filter(|it| it.capacity() <= MAX_KEPT_HEADERS).unwrap_or_default();
    headers.clear();
    headers
}

pub(super) fn kind_of(frame: &Frame) -> Kind {
    match frame.method().unwrap_or_default() {
        method::TOOLS_CHANGED
        | method::PROMPTS_CHANGED
        | method::RESOURCES_CHANGED
        | method::RESOURCE_UPDATED => Kind::Change,
        _ if frame.is_request() => Kind::Question,
        _ => Kind::Report,
    }
}

/// To a legacy client any error status is a failure of the transport, and 404 of its session.
fn status_of(frame: &Frame) -> StatusCode {
    match (frame.error_code(), frame.version().map(Version::is_modern)) {
        _ if frame.is_busy() => StatusCode::SERVICE_UNAVAILABLE,
        (None, _) | (_, Some(false)) => StatusCode::OK,
        (Some(ErrorCode::METHOD_NOT_FOUND), Some(true)) => StatusCode::NOT_FOUND,
        (Some(ErrorCode::MISSING_CAPABILITY | ErrorCode::HEADER_MISMATCH), _) | (_, None) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}
