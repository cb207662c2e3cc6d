//! Which calls may be at the server now, so that no client takes every place there.

use alloc::collections::{BTreeMap, BTreeSet};

use mcp_proto::{Share, is_fair};

/// A server may allow only 1,024 calls and subscriptions, and the subscriptions need some.
const MAX_CALLS: usize = 832;
/// It may also run only this many at once, and keep the rest waiting. So these are shared out.
const MAX_RUNNING: usize = 256;
/// A client may have this many calls whatever the others have.
const FEW_CALLS: usize = 4;

/// Tells one client from another.
pub type Peer = usize;

/// The client whose share this is.
pub fn peer(share: Option<&Share>, has_one_client: bool) -> Peer {
    share.filter(|_| !has_one_client).map_or(0, Share::id)
}

/// The calls that are at the server, and those that wait for a place there, each with a `T`.
#[derive(Debug)]
pub struct Places<T> {
    is_shared: bool,
    used: usize,
    peers: BTreeMap<Peer, Calls<T>>,
    /// The peers that wait. Whoever holds the fewest places is first, and then the oldest ticket.
    line: BTreeSet<(usize, u64, Peer)>,
    last: u64,
}

#[derive(Debug)]
struct Calls<T> {
    held: usize,
    waiting: BTreeMap<u64, T>,
}

impl<T> Places<T> {
    /// Makes an empty line. `is_shared` says whether there may be several clients.
    pub fn new(is_shared: bool) -> Self {
        Self { is_shared, used: 0, peers: BTreeMap::new(), line: BTreeSet::new(), last: 0 }
    }

    /// Puts a call in line, and gives its ticket.
    pub fn ask(&mut self, peer: Peer, value: T) -> u64 {
        self.last += 1;
        let ticket = self.last;
        self.change(peer, |calls| calls.waiting.insert(ticket, value));
        ticket
    }

    /// Takes a call out of line, or frees its place.
    pub fn leave(&mut self, peer: Peer, ticket: u64) {
        self.used -= self.change(peer, |calls| {
            let freed = usize::from(calls.waiting.remove(&ticket).is_none());
            calls.held -= freed;
            freed
        });
    }

    /// Gives a place to the next call that may have one.
    pub fn admit(&mut self) -> Option<T> {
        let (held, ticket, peer) = *self.line.first()?;
        let (used, held) = (self.used + 1, held + 1);
        let is_modest = !self.is_shared || held <= FEW_CALLS || is_fair(MAX_RUNNING, used, held);
        if used > MAX_CALLS || !is_modest {
            return None;
        }
        self.used = used;
        self.change(peer, |calls| {
            calls.held = held;
            calls.waiting.remove(&ticket)
        })
    }

    fn change<R>(&mut self, peer: Peer, change: impl FnOnce(&mut Calls<T>) -> R) -> R {
        let rank = |calls: &Calls<T>| Some((calls.held, *calls.waiting.first_key_value()?.0, peer));
        let calls = self.peers.entry(peer).or_insert(Calls { held: 0, waiting: BTreeMap::new() });
        rank(calls).inspect(|old| _ = self.line.remove(old));
        let outcome = change(calls);
        self.line.extend(rank(calls));
        if calls.held == 0 && calls.waiting.is_empty() {
            self.peers.remove(&peer);
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    /// Makes calls, and gives their tickets and how many calls of anyone's got a place meanwhile.
    fn call(places: &mut Places<Peer>, peer: Peer, count: usize) -> (Vec<u64>, usize) {
        let tickets = (0..count).map(|_| places.ask(peer, peer)).collect();
        (tickets, core::iter::from_fn(|| places.admit()).count())
    }

    #[test]
    fn ten_greedy_clients_leave_room_among_the_calls_that_a_server_runs_at_once() {
        let mut places = Places::new(true);
        let admitted: Vec<_> = (0..10).map(|peer| call(&mut places, peer, 10_240).1).collect();
        assert_eq!(admitted, [160, 32, 4, 4, 4, 4, 4, 4, 4, 4]);
        assert_eq!(call(&mut places, 10, 1).1, 1);
        assert!(places.used < MAX_RUNNING);
    }

    #[test]
    fn a_place_that_is_freed_goes_to_whoever_holds_fewest_and_nothing_is_left_at_the_end() {
        let mut places = Places::new(true);
        let tickets: Vec<_> = (0..MAX_CALLS / 2).map(|peer| call(&mut places, peer, 2).0).collect();
        let late = [0, 1000, 1001].map(|peer| (peer, call(&mut places, peer, 1)));
        assert!(late.iter().all(|(_, (_, admitted))| *admitted == 0));
        let mut order = Vec::new();
        for (peer, tickets) in tickets.iter().enumerate().rev() {
            for ticket in tickets {
                places.leave(peer, *ticket);
                order.extend(places.admit());
            }
        }
        assert_eq!(order, [1000, 1001, 0]);
        late.iter().for_each(|(peer, (tickets, _))| places.leave(*peer, tickets[0]));
        assert!(places.used == 0 && places.peers.is_empty() && places.line.is_empty());
    }

    #[test]
    fn an_only_client_gets_every_place_and_a_call_that_stops_waiting_frees_none() {
        let mut places = Places::new(false);
        let (tickets, admitted) = call(&mut places, 0, MAX_CALLS + 2);
        assert_eq!(admitted, MAX_CALLS);
        places.leave(0, tickets[MAX_CALLS]);
        assert_eq!(places.admit(), None);
        places.leave(0, tickets[0]);
        assert_eq!(places.admit(), Some(0));
    }
}
