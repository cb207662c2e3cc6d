//! A request's place among those that are open, and what it pays for being open.

use std::sync::{
    Arc,
    atomic::{
        AtomicUsize,
        Ordering::{Relaxed, SeqCst},
    },
};

use http::request::Parts;
use mcp_proto::{Charge, Share, is_fair};

use super::Refusal;

/// What an open request costs besides its head and its body: its stream, its link and its session.
const REQUEST: usize = 16 << 10;
/// A header's place in its map.
const HEADER: usize = 128;

/// The requests of one endpoint.
#[derive(Debug, Default)]
pub(super) struct Requests {
    pub(super) open: AtomicUsize,
    /// Those of them that have a place, which a refusal that its client does not read must not keep.
    placed: AtomicUsize,
}

/// A request's place among the `max_streams` that may be open. Dropping it frees the place.
#[derive(Debug)]
#[must_use = "keep it until the response has been sent"]
pub struct Ticket {
    requests: Option<Arc<Requests>>,
    has_place: bool,
    /// It has a share once its client is known, and then counts among that client's places too.
    charge: Charge,
}

impl Ticket {
    pub(super) fn none() -> Self {
        Self { requests: None, has_place: false, charge: Charge::default() }
    }

    /// A place among the requests, and how many were taken before it.
    pub(super) fn take(requests: &Arc<Requests>) -> (Self, usize) {
        requests.open.fetch_add(1, SeqCst);
        let ticket =
            Self { requests: Some(requests.clone()), has_place: true, charge: Charge::default() };
        (ticket, requests.placed.fetch_add(1, Relaxed))
    }

    /// Gives it to a client, in place of any that had it, unless that client has its share already.
    pub(super) fn assign(
        &mut self,
        share: &Share,
        head: &Parts,
        max: usize,
    ) -> Result<(), Refusal> {
        self.unassign();
        self.charge = share.charge();
        let held = share.places().fetch_add(1, Relaxed) + 1;
        let used = self.requests.as_ref().map_or(0, |it| it.placed.load(Relaxed));
        // That the whole is not full has been seen, and requests that came since will be refused.
        if !is_fair(max, used.min(max), held) {
            return Err(Refusal::has_its_share(max, "streams"));
        }
        self.charge.grow(REQUEST + weight(head)).map_err(|it| Refusal::short(None, it))
    }

    /// The charge from whose share its request pays.
    pub(super) fn payer(&self) -> &Charge {
        &self.charge
    }

    /// Whether it pays for its request and the response.
    #[cfg(any(feature = "tokio", feature = "smol"))]
    pub(in crate::server) fn is_paid(&self) -> bool {
        self.charge.bytes() > 0
    }

    /// Gives the place back, although the request is still open.
    pub(super) fn forfeit(&mut self) {
        self.unassign();
        if std::mem::take(&mut self.has_place) {
            self.requests.as_ref().inspect(|it| _ = it.placed.fetch_sub(1, Relaxed));
        }
    }

    fn unassign(&mut self) {
        std::mem::take(&mut self.charge)
            .share()
            .inspect(|it| _ = it.places().fetch_sub(1, Relaxed));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.forfeit();
        self.requests.as_ref().inspect(|it| _ = it.open.fetch_sub(1, SeqCst));
    }
}

/// What the head of a request takes on the heap.
pub(in crate::server) fn weight(head: &Parts) -> usize {
    let headers =
        head.headers.iter().map(|(name, value)| HEADER + name.as_str().len() + value.len());
    headers.sum::<usize>() + head.uri.path_and_query().map_or(0, |it| it.as_str().len())
}
