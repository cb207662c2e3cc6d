//! What time does: signs of life, streams that have lasted long enough, and idle sessions.

use std::time::Duration;

use mcp_session::Time;

use super::{Link, State};
use crate::server::machine::ReplyId;

impl Link {
    /// Says when the credentials of a request run out. A subscription or a legacy session's own
    /// stream ends then, for its client to open it again with new ones. A call is left to finish.
    pub fn authorize_until(&mut self, id: ReplyId, end: Time) {
        let Some(reader) = self.readers.get_mut(&id) else { return };
        if reader.stream.and_then(|it| self.streams.get(&it)).is_some_and(|it| it.is_endless) {
            reader.until = Some(end);
            self.schedule(id, None);
        }
    }

    /// Since when a legacy session has had no call and no reader.
    pub fn idle_since(&self) -> Option<Time> {
        self.idle_since
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        let expiry = self.idle_since.map(|since| since + self.options.idle_timeout);
        let stale = self.replay.oldest().map(|time| time + self.options.replay_timeout);
        let first = [self.due, expiry, stale].into_iter().flatten().min();
        first.filter(|time| self.state == State::Open && *time != Time::ZERO + Duration::MAX)
    }

    /// Lets time pass. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        self.replay.expire(now, self.options.replay_timeout);
        if self.idle_since.is_some_and(|since| since + self.options.idle_timeout <= now) {
            return self.end();
        }
        self.due = None;
        for id in self.streams.values().filter_map(|stream| stream.reader).collect::<Vec<_>>() {
            let (lifetime, next) = (self.lifetime(), now + self.keepalive());
            let Some(reader) = self.readers.get_mut(&id) else { continue };
            if reader.end(lifetime).is_some_and(|end| end <= now) {
                if let Some(stream) = reader.stream.and_then(|it| self.streams.get_mut(&it)) {
                    stream.reader = None;
                }
                self.release(now, id);
                if self.session.is_none() {
                    self.end();
                }
            } else if reader.due > now {
                self.schedule(id, None);
            } else if reader.began.is_some() {
                reader.comment_if_silent();
                self.readable.push(id);
                self.schedule(id, Some(next));
            } else {
                self.begin(now, id);
            }
        }
    }

    pub(super) fn keepalive(&self) -> Duration {
        self.options.keepalive.max(Duration::from_millis(1))
    }

    fn lifetime(&self) -> Duration {
        if self.primes() { self.options.stream_lifetime } else { Duration::MAX }
    }

    pub(super) fn note_idleness(&mut self, now: Time) {
        if self.session.is_some() && self.readers.is_empty() && self.streams.len() <= 1 {
            self.idle_since.get_or_insert(now);
        }
    }

    /// Has the timer see to a reader, after moving its next sign of life if `due` is given.
    pub(super) fn schedule(&mut self, id: ReplyId, due: Option<Time>) {
        let lifetime = self.lifetime();
        let Some(reader) = self.readers.get_mut(&id) else { return };
        reader.due = due.unwrap_or(reader.due);
        let times = [self.due, Some(reader.due), reader.end(lifetime)];
        self.due = times.into_iter().flatten().min();
    }
}
