//! The end of a copy, and of its whole session.

use mcp_session::Time;

use super::{Link, SessionCopy, posts::Post};
use crate::server::machine::{Refusal, shared::SESSION_OVER};

impl SessionCopy {
    /// Takes note that the session machine has closed.
    pub(in crate::server) fn close(&mut self, now: Time, link: &mut Link) {
        self.is_closing = true;
        self.stop(now, link);
        link.end();
        let is_over = |number: &u64| !self.posts.get(number).is_some_and(Post::is_waiting);
        for number in link.streams.keys().copied().filter(is_over).collect::<Vec<_>>() {
            link.drop_stream(now, number);
        }
    }

    /// Takes note that there will be no more turns, so that no response waits for one.
    pub(in crate::server) fn abandon(&mut self, now: Time, link: &mut Link) {
        self.is_closing = true;
        self.keeper.abandon(&Refusal::stopping());
        self.take_outcomes(now, link);
    }

    /// The session is over. Each call gets a response, since some clients would wait for ever for one
    /// whose stream has only ended.
    pub(super) fn end_session(&mut self, now: Time, link: &mut Link) {
        for waiter in self.asks.abandon() {
            self.conclude(now, link, waiter, Err(Refusal::no_such_session()));
        }
        self.followers.clear();
        self.unwritten.clear();
        // This refuses the requests that the session has not seen.
        link.end();
        for (stream, post) in &mut self.posts {
            if let Some(requests) = post.requests.take() {
                link.fail(now, *stream, &requests, SESSION_OVER);
            }
        }
        for stream in self.relays.keys().copied().collect::<Vec<_>>() {
            self.fail_relay(now, link, stream, SESSION_OVER);
        }
    }
}
