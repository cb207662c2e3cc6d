//! What HTTP clients do: post, follow a stream, read and go away.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode, request::Parts};
use mcp_proto::{Charge, Packet, method};
use mcp_session::Time;

use super::{Link, STANDALONE, State, Stream};
use crate::{
    headers,
    server::machine::{
        Refusal, Reply, ReplyId, Route,
        reader::{Form, Reader},
        refusal::empty,
        replay::{EventId, Kind},
        ticket,
    },
};

const MAX_INPUTS: usize = 4096;

/// The HTTP side.
impl Link {
    /// Takes a POST.
    pub fn post(&mut self, now: Time, head: Arc<Parts>, packet: Packet) -> ReplyId {
        self.post_paid(now, head, packet, Charge::default())
    }

    /// As [`Self::post`], with what was paid while the packet was decoded.
    pub(in crate::server::machine) fn post_paid(
        &mut self,
        now: Time,
        head: Arc<Parts>,
        packet: Packet,
        paid: Charge,
    ) -> ReplyId {
        if self.state != State::Open {
            return self.refuse(Refusal::no_such_session());
        } else if self.inputs.len() >= MAX_INPUTS {
            let message = "the session has too many messages waiting";
            return self.refuse(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let has_request = Route::requests(&packet).next().is_some();
        let is_endless = Route::requests(&packet).any(|it| it.method == method::LISTEN);
        let form = Form::of(&head.headers);
        if is_endless && form == Form::Json {
            let message = "for a subscription, `Accept` must list text/event-stream";
            if self.session.is_none() {
                self.end();
            }
            return self.refuse(Refusal::new(StatusCode::NOT_ACCEPTABLE, message));
        }
        let number = self.new_number();
        let mut reader = Reader::new(Some(number), now + Duration::MAX);
        reader.form = form;
        let reader = self.add_reader(reader);
        let _charge = match self.session {
            Some(_) => self.payer.sibling().forced(ticket::weight(&head)),
            None => Charge::default(),
        };
        let stream =
            Stream { reader: Some(reader), head: Some(head), _charge, has_request, is_endless };
        self.streams.insert(number, stream);
        self.inputs.push_back((number, packet, paid));
        reader
    }

    /// Takes a legacy GET. It replaces any reader that its stream has, which is most likely dead.
    pub fn get(&mut self, now: Time, request: &HeaderMap) -> ReplyId {
        if self.state != State::Open {
            return self.refuse(Refusal::no_such_session());
        }
        let last = match request.get(headers::LAST_EVENT_ID) {
            Some(value) => value.to_str().ok().and_then(EventId::parse),
            None => Some(EventId { stream: STANDALONE, number: self.given }),
        };
        let Some(last) = last else { return self.refuse(Refusal::no_such_stream()) };
        let id = self.add_reader(Reader::new(None, now));
        self.follow(now, id, last);
        id
    }

    /// Has a reader that has not begun follow a stream from after this event.
    pub(super) fn follow(&mut self, now: Time, id: ReplyId, last: EventId) {
        let Some(reader) = self.readers.get_mut(&id) else { return };
        let missed = self.replay.after(last);
        let is_answered = missed.last().is_some_and(|event| event.kind == Kind::Response);
        if !is_answered && !self.streams.contains_key(&last.stream) {
            self.readable.push(id);
            return reader.answer(Refusal::no_such_stream().into());
        }
        reader.stream = (!is_answered).then_some(last.stream);
        missed.into_iter().for_each(|event| reader.push_event(event.bytes.clone(), &self.payer));
        let stream = self.streams.get_mut(&last.stream);
        if let Some(replaced) = stream.and_then(|stream| stream.reader.replace(id)) {
            self.release(now, replaced);
        }
        // The new event id must follow what was missed, or the next resumption would skip it.
        self.begin(now, id);
        if last.stream == STANDALONE {
            self.given = self.last_number;
        }
    }

    /// Takes a legacy DELETE: ends the session and cancels its calls. Gives the response.
    pub fn delete(&mut self) -> Response<Bytes> {
        let was_open = self.state == State::Open;
        self.end();
        if was_open { empty(StatusCode::OK) } else { Refusal::no_such_session().into() }
    }

    /// The next part of a response. Call it only while the client can take more.
    pub fn poll_reply(&mut self, now: Time, id: ReplyId) -> Option<Reply> {
        let reply = self.readers.get_mut(&id).map_or(Some(Reply::End), |reader| reader.take());
        if matches!(reply, Some(Reply::Whole(_) | Reply::End)) {
            self.readers.remove(&id);
            self.note_idleness(now);
        }
        reply
    }

    /// A response that may have more since [`Self::poll_reply`] last had none. Drain these.
    pub fn poll_readable(&mut self) -> Option<ReplyId> {
        self.readable.pop()
    }

    /// The client went before the end of this response. That cancels a modern call only.
    pub fn disconnect(&mut self, now: Time, id: ReplyId) {
        let Some(reader) = self.readers.remove(&id) else { return };
        if let Some(stream) = reader.stream.and_then(|number| self.streams.get_mut(&number)) {
            stream.reader = None;
        }
        if self.session.is_none() {
            self.end();
        }
        self.note_idleness(now);
    }

    pub(super) fn add_reader(&mut self, reader: Reader) -> ReplyId {
        let id = ReplyId(self.new_number());
        self.readers.insert(id, Box::new(reader));
        self.idle_since = None;
        id
    }

    pub(super) fn refuse(&mut self, refusal: Refusal) -> ReplyId {
        let mut reader = Reader::new(None, Time::ZERO);
        reader.answer(refusal.into());
        self.add_reader(reader)
    }
}
