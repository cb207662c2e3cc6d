//! When one connection is closed, and how.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{HeaderValue, Response, Version, header};
use mcp_proto::{Charge, Share};
use mcp_session::Time;

/// How often a connection is looked at within its timeout. Sampling spares each request a timer.
const SAMPLES: u32 = 8;
/// The most that is buffered of what a connection reads, which is also the largest head in HTTP/1.
pub(in crate::server) const MAX_BUFFER: usize = 128 << 10;
const MAX_UNPAID: usize = 16;
/// What a connection costs while its buffers are as they began, with the link that it keeps.
const CONNECTION: usize = 32 << 10;
const FIRST_BUFFER: usize = 32 << 10;

/// What has happened on a connection. Its socket and its requests write here without a lock.
#[derive(Debug, Default)]
pub(in crate::server) struct Activity {
    open_requests: AtomicUsize,
    /// A write has got through since the last sample.
    has_written: AtomicBool,
    /// The last write found no room.
    is_blocked: AtomicBool,
    /// The last response may have come before the end of its request.
    has_refused: AtomicBool,
    /// The pieces of HTTP/2 responses that wait to be written.
    untaken: AtomicUsize,
    /// Such a piece has been written since the last sample.
    has_taken: AtomicBool,
}

/// A piece of an HTTP/2 response, until it is dropped. There a client that takes nothing need not fill
/// the socket: it only keeps its window shut, and it can go on being answered to its pings.
#[derive(Debug)]
pub(in crate::server) struct Untaken(Arc<Activity>);

/// Pays for a connection and for its buffer, which grows with what is read and then stays.
#[derive(Debug)]
pub(in crate::server) struct Buffers {
    _fixed: Charge,
    grown: Charge,
}

impl Buffers {
    /// `share` is not that of its requests, so that a client is no less modest for having once sent much.
    pub(in crate::server) fn new(share: &Share) -> Self {
        Self { _fixed: share.charge().forced(CONNECTION), grown: share.keep() }
    }

    /// Takes note of the room that a read is offered, which is at least half of the buffer. False if
    /// the connection is to be closed, since there is no memory for its long head.
    pub(in crate::server) fn handle_read(&self, room: usize, activity: &Activity) -> bool {
        let more = (2 * room).saturating_sub(FIRST_BUFFER + self.grown.bytes());
        if more == 0 || self.grown.grow(more).is_ok() {
            return true;
        }
        // A request that is open is paying for its bytes too, or is about to be refused.
        self.grown.force(more);
        activity.open_requests.load(Relaxed) > 0
    }
}

/// Counts as a request of its connection until it is dropped.
#[derive(Debug)]
pub(in crate::server) struct OpenRequest(Arc<Activity>);

impl Activity {
    pub(in crate::server) fn handle_request(self: &Arc<Self>) -> OpenRequest {
        self.open_requests.fetch_add(1, Relaxed);
        OpenRequest(self.clone())
    }

    pub(in crate::server) fn handle_piece(self: &Arc<Self>) -> Untaken {
        self.untaken.fetch_add(1, Relaxed);
        Untaken(self.clone())
    }

    /// Whether an HTTP/2 response that nobody has paid for may have a body. A head needs no window, so
    /// refusals without one cannot pile up behind a window that stays shut.
    pub(in crate::server) fn takes_unpaid_body(&self) -> bool {
        self.untaken.load(Relaxed) < MAX_UNPAID
    }

    /// Once the port has closed, each response is its connection's last.
    pub(in crate::server) fn handle_response<B>(
        &self,
        version: Version,
        response: &mut Response<B>,
        is_port_closed: bool,
    ) {
        if is_port_closed && version < Version::HTTP_2 {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.has_refused.store(response.status().as_u16() >= 400, Relaxed);
    }

    pub(in crate::server) fn handle_write(&self, got_through: bool) {
        self.is_blocked.store(!got_through, Relaxed);
        if got_through {
            self.has_written.store(true, Relaxed);
        }
    }

    /// The server is closing its idle connections. An idle client may not notice that, so it is not
    /// waited for.
    pub(in crate::server) fn handle_drain(&self) {
        self.has_refused.store(false, Relaxed);
    }

    /// Our side of the socket has been shut. Gives the time until which to throw away what arrives,
    /// or `None` to close the socket now.
    ///
    /// Closing a socket with unread bytes resets it, and a client that is still sending would see
    /// that in place of its 401 or 413 (RFC 9112, section 9.6).
    pub(in crate::server) fn close_at(&self, now: Time, read_timeout: Duration) -> Option<Time> {
        self.has_refused.load(Relaxed).then(|| now + read_timeout)
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.0.open_requests.fetch_sub(1, Relaxed);
    }
}

impl Drop for Untaken {
    fn drop(&mut self) {
        self.0.untaken.fetch_sub(1, Relaxed);
        self.0.has_taken.store(true, Relaxed);
    }
}

/// Closes a connection whose client keeps us waiting: it is idle, is still sending a request's head,
/// or takes nothing of its response.
#[derive(Debug)]
pub(in crate::server) struct IdleTimeout {
    interval: Duration,
    next_sample: Time,
    quiet_samples: u32,
}

impl IdleTimeout {
    pub(in crate::server) fn new(now: Time, timeout: Duration) -> Self {
        let interval = (timeout / SAMPLES).max(Duration::from_millis(1));
        Self { interval, next_sample: now + interval, quiet_samples: 0 }
    }

    /// When [`Self::handle_timeout`] is next due, or `None` once the connection is to be closed.
    pub(in crate::server) fn poll_timeout(&self) -> Option<Time> {
        (self.quiet_samples < SAMPLES).then_some(self.next_sample)
    }

    pub(in crate::server) fn handle_timeout(&mut self, now: Time, activity: &Activity) {
        let is_working =
            activity.open_requests.load(Relaxed) > 0 && !activity.is_blocked.load(Relaxed);
        let has_written = activity.has_written.swap(false, Relaxed);
        let has_taken = activity.has_taken.swap(false, Relaxed);
        let is_quiet = match activity.untaken.load(Relaxed) {
            0 => !has_written && !is_working,
            _ => !has_taken,
        };
        self.quiet_samples = if is_quiet { self.quiet_samples + 1 } else { 0 };
        self.next_sample = now + self.interval;
    }
}
