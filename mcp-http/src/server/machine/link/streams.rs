//! Beginning, feeding and ending a stream and its reader.

use bytes::Bytes;
use http::{Response, StatusCode};
use mcp_proto::Charge;
use mcp_session::Time;

use super::{Link, MAX_UNREAD, STANDALONE, State};
use crate::server::machine::{
    Refusal, ReplyId,
    reader::Form,
    refusal::empty,
    replay::{Event, EventId, Kind, event},
};

impl Link {
    /// Makes a response an event stream, if it is not one yet.
    pub(super) fn begin(&mut self, now: Time, id: ReplyId) {
        let (primes, number) = (self.primes(), self.last_number + 1);
        let Some(reader) = self.readers.get(&id).filter(|it| it.began.is_none()) else { return };
        let stream = reader.stream.filter(|_| primes);
        let line = stream.map(|stream| self.id_line(EventId { stream, number }, Kind::Report));
        let Some(reader) = self.readers.get_mut(&id) else { return };
        reader.begin(now);
        if let Some(line) = line {
            let retry = self.options.retry.as_millis();
            reader.push(format!("{line}retry: {retry}\ndata:\n\n").into());
            self.last_number = number;
        }
        reader.comment_if_silent();
        self.readable.push(id);
        self.schedule(id, Some(now + self.keepalive()));
    }

    /// Ends a reader's response after what it has been given.
    pub(super) fn release(&mut self, now: Time, id: ReplyId) {
        if let Some(reader) = self.readers.get_mut(&id) {
            reader.stream = None;
            self.readable.push(id);
            if reader.form == Form::Json {
                return reader.answer(empty(StatusCode::ACCEPTED));
            }
        }
        // Any error status would tell the client that its request did not run.
        self.begin(now, id);
    }

    pub(super) fn emit(&mut self, now: Time, number: u64, kind: Kind, message: &[u8]) {
        let Some(reader) = self.streams.get(&number).map(|stream| stream.reader) else { return };
        reader.into_iter().for_each(|reader| self.begin(now, reader));
        let id = EventId { stream: number, number: self.new_number() };
        let line = self.session.map(|_| self.id_line(id, kind)).unwrap_or_default();
        let bytes = event(&line, message);

        if let Some((name, reader)) = reader.and_then(|it| Some((it, self.readers.get_mut(&it)?))) {
            let wanted = (reader.unread() < MAX_UNREAD
                && (reader.unread() < Charge::STEP || !self.payer.is_short()))
                || match kind {
                    Kind::Report => self.session.is_none(),
                    Kind::Change => !reader.holds(&bytes[line.len()..]),
                    Kind::Question | Kind::Response => true,
                };
            if wanted {
                reader.push_event(bytes.clone(), &self.payer);
                self.readable.push(name);
            }
            if number == STANDALONE {
                self.given = id.number;
            }
        }
        if self.session.is_some() {
            let event = Event { id, kind, bytes, time: now };
            self.replay.keep(event, self.options.replay_size, &self.payer);
        }
    }

    /// Ends a stream with a whole response.
    pub(super) fn conclude(&mut self, now: Time, number: u64, response: Response<Bytes>) {
        self.answer(number, response);
        self.drop_stream(now, number);
    }

    fn answer(&mut self, number: u64, response: Response<Bytes>) {
        let Some(id) = self.streams.get(&number).and_then(|stream| stream.reader) else { return };
        if let Some(reader) = self.readers.get_mut(&id).filter(|reader| reader.began.is_none()) {
            reader.answer_from(response, &self.payer);
            self.readable.push(id);
            self.streams.remove(&number);
        }
    }

    pub(super) fn drop_stream(&mut self, now: Time, number: u64) {
        if let Some(reader) = self.streams.remove(&number).and_then(|stream| stream.reader) {
            self.release(now, reader);
        }
        if self.session.is_none() {
            self.end();
        }
        self.note_idleness(now);
    }

    pub(super) fn end(&mut self) {
        if self.state == State::Open {
            self.state = State::Ending;
        }
        while let Some((number, ..)) = self.inputs.pop_front() {
            // The end of one copy is not that of a shared session.
            let refusal =
                if self.labels.is_some() { Refusal::displaced } else { Refusal::no_such_session };
            self.answer(number, refusal().into());
        }
    }
}
