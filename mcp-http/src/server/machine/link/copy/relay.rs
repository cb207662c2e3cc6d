//! A call's stream that is resumed on another copy than the one where the call runs.
//!
//! The copy with the reader fetches the events after the last that it has. It asks again for as long as
//! the stream is open, so a lost message costs a second, and silence shows that the other copy is gone.

use mcp_proto::Charge;
use mcp_session::Time;

use super::{
    Link, SessionCopy,
    asks::{PATIENCE, RETRY},
};
use crate::server::machine::{
    Refusal, ReplyId,
    link::{MAX_UNREAD, STANDALONE, Stream},
    reader::Reader,
    replay::{EventId, Kind, event},
    shared::{Body, Cursor, Edit, Passed, Place, Status},
};

/// A reply takes no more events once it has this many bytes.
const MAX_BATCH: usize = 256 << 10;

const UNREACHABLE: &str =
    "the replica that had this call is gone or cannot be reached; the call may have run";
const NOT_KEPT: &str =
    "this call's stream has ended and its response is not kept; the call may have run";

/// The end with the reader.
#[derive(Debug)]
pub(super) struct Relay {
    /// The last event that the reader has been given.
    cursor: Cursor,
    is_new: bool,
    next_fetch: Time,
    heard: Time,
}

impl Relay {
    pub(super) fn due(&self) -> Time {
        self.next_fetch.min(self.heard + PATIENCE)
    }
}

/// The end with the call.
#[derive(Debug)]
pub(super) struct Follower {
    /// The other copy, and its number for the relay.
    name: (Place, u64),
    /// The event after which it wants more, if it has been told that there are none yet.
    waits_after: Option<u64>,
    heard: Time,
}

impl Follower {
    pub(super) fn expiry(&self) -> Time {
        self.heard + PATIENCE
    }
}

impl SessionCopy {
    pub(super) fn relay(&mut self, now: Time, link: &mut Link, cursor: Cursor) -> ReplyId {
        let stream = link.new_number();
        let reader = link.add_reader(Reader::new(Some(stream), now + std::time::Duration::MAX));
        link.streams.insert(stream, Stream { reader: Some(reader), ..Stream::default() });
        link.labels.iter_mut().for_each(|labels| labels.name_resumed(stream, &cursor));
        self.relays.insert(stream, Relay { cursor, is_new: true, next_fetch: now, heard: now });
        reader
    }

    pub(super) fn advance_relays(&mut self, now: Time, link: &mut Link) {
        for stream in self.relays.keys().copied().collect::<Vec<_>>() {
            let reader = link.streams.get(&stream).and_then(|it| link.readers.get(&it.reader?));
            let (Some(unread), Some(relay)) =
                (reader.map(|it| it.unread()), self.relays.get_mut(&stream))
            else {
                self.end_relay(now, link, stream);
                continue;
            };
            if unread >= MAX_UNREAD || (unread >= Charge::STEP && link.payer.is_short()) {
                (relay.heard, relay.next_fetch) = (now, now + RETRY);
            } else if relay.heard + PATIENCE <= now {
                // If the other copy is only cut off, its call must not go on with nobody to hear it.
                let ids = relay.cursor.requests.iter().flat_map(|it| &it.ids);
                let cancels = ids.map(|id| Edit::cancel(id, Some(UNREACHABLE))).collect();
                self.write_cancels(now, cancels, None);
                self.fail_relay(now, link, stream, UNREACHABLE);
            } else if relay.next_fetch <= now {
                relay.next_fetch = now + RETRY;
                let fetch = Body::Fetch { after: relay.cursor.event, is_new: relay.is_new };
                let to = relay.cursor.place;
                self.tell(Some(to), stream, fetch);
            }
        }
    }

    /// Takes a reply to a fetch.
    pub(super) fn relayed(&mut self, now: Time, link: &mut Link, stream: u64, reply: Body) {
        let Some(relay) = self.relays.get_mut(&stream) else { return };
        let Body::Events { after, events, status } = reply else {
            return self.fail_relay(now, link, stream, UNREACHABLE);
        };
        relay.heard = now;
        if after != relay.cursor.event.number {
            return;
        } else if status == Status::Gone {
            return self.fail_relay(now, link, stream, NOT_KEPT);
        }
        relay.is_new = false;
        link.begin_relay(now, stream);
        let is_answered = events.last().is_some_and(|it| it.kind == Kind::Response);
        for Passed { number, kind, text } in events {
            (relay.cursor.event.number, relay.next_fetch) = (number, now);
            relay.cursor.requests.take_if(|_| kind == Kind::Response);
            link.push_relayed(stream, &relay.cursor, text.as_bytes());
        }
        if is_answered || status == Status::Replaced {
            self.end_relay(now, link, stream);
        }
    }

    pub(super) fn fail_relay(&mut self, now: Time, link: &mut Link, stream: u64, message: &str) {
        let Some(Relay { cursor, .. }) = self.relays.get_mut(&stream) else { return };
        match cursor.requests.take() {
            Some(requests) => {
                link.begin_relay(now, stream);
                // An id that no event of the call can have had.
                cursor.event.number = u64::MAX;
                link.push_relayed(stream, cursor, requests.failure(message).bytes());
            }
            None => {
                let refusal = Refusal::new(http::StatusCode::BAD_REQUEST, message);
                link.conclude(now, stream, refusal.into());
            }
        }
        self.end_relay(now, link, stream);
    }

    fn end_relay(&mut self, now: Time, link: &mut Link, stream: u64) {
        self.relays.remove(&stream);
        link.drop_stream(now, stream);
        link.labels.iter_mut().for_each(|labels| labels.forget(stream));
    }

    /// Answers another copy's fetch.
    pub(super) fn fetch(
        &mut self,
        now: Time,
        link: &mut Link,
        name: (Place, u64),
        after: EventId,
        is_new: bool,
    ) {
        let stream = after.stream;
        let has_other = self.followers.get(&stream).is_some_and(|it| it.name != name)
            || link.streams.get(&stream).is_some_and(|it| it.reader.is_some());
        let is_call = stream != STANDALONE && !self.relays.contains_key(&stream);
        if !is_call || (has_other && !is_new) {
            let status = if is_call { Status::Replaced } else { Status::Gone };
            let reply = Body::Events { after: after.number, events: Vec::new(), status };
            return self.tell(Some(name.0), name.1, reply);
        }
        link.dismiss_reader(now, stream);
        self.followers
            .insert(stream, Follower { name, waits_after: Some(after.number), heard: now });
        self.serve(link, stream, true);
    }

    pub(super) fn serve_followers(&mut self, now: Time, link: &Link) {
        self.followers.retain(|_, follower| follower.expiry() > now);
        for stream in self.followers.keys().copied().collect::<Vec<_>>() {
            self.serve(link, stream, false);
        }
    }

    /// Gives a follower what it waits for. If there is nothing yet, it is told so only if it `has_asked`.
    fn serve(&mut self, link: &Link, stream: u64, has_asked: bool) {
        let Some(follower) = self.followers.get_mut(&stream) else { return };
        let (Some(after), (to, number)) = (follower.waits_after, follower.name) else { return };
        let (missed, mut size) = (link.replay.after(EventId { stream, number: after }), 0);
        let fits = missed.into_iter().take_while(|event| {
            size += event.bytes.len();
            size - event.bytes.len() < MAX_BATCH
        });
        let events: Vec<_> = fits.map(Passed::of).collect();
        let is_gone = events.is_empty() && !link.streams.contains_key(&stream);
        if is_gone || events.last().is_some_and(|it| it.kind == Kind::Response) {
            self.followers.remove(&stream);
        } else if !events.is_empty() {
            follower.waits_after = None;
        } else if !has_asked {
            return;
        }
        let status = if is_gone { Status::Gone } else { Status::Open };
        self.tell(Some(to), number, Body::Events { after, events, status });
    }
}

impl Link {
    fn begin_relay(&mut self, now: Time, stream: u64) {
        if let Some(reader) = self.streams.get(&stream).and_then(|it| it.reader) {
            self.begin(now, reader);
        }
    }

    fn push_relayed(&mut self, stream: u64, cursor: &Cursor, message: &[u8]) {
        let Some(id) = self.streams.get(&stream).and_then(|it| it.reader) else { return };
        if let Some(reader) = self.readers.get_mut(&id) {
            reader.push_event(event(&cursor.line(), message), &self.payer);
            self.readable.push(id);
        }
    }
}
