//! Which resources a proxy follows at the server, and in which subscriptions.
//!
//! A subscription cannot be changed, and takes one of the server's places. So new URIs get one of
//! their own, in which a refusal or a silence harms only the client that asked. Once they are in
//! force, small subscriptions are replaced by a larger one, and so is one with URIs that nobody wants.

#[cfg(test)]
mod tests;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    sync::Arc,
    vec,
    vec::Vec,
};
use core::mem;

use mcp_proto::{Era, is_fair};

use super::places::Peer;

/// The URI of a resource.
pub type Uri = Arc<str>;

/// A longer one is not followed, since it could make a shared subscription too large to send.
pub const MAX_URI_LENGTH: usize = 8192;
/// Up to this many subscriptions are left as they are.
const FEW_SUBSCRIPTIONS: usize = 8;

/// The default is for a server whose era is not known, and leaves room for nothing.
#[derive(Clone, Copy, Debug, Default)]
struct Limits {
    uris: usize,
    subscriptions: usize,
    uris_in_one: usize,
}

impl Limits {
    fn of(server: Era) -> Self {
        match server {
            Era::Modern => Self { uris: 16_384, subscriptions: 128, uris_in_one: 1024 },
            _ => Self { uris: 1024, subscriptions: 1024, uris_in_one: 1 },
        }
    }
}

/// What to do at the server.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// Subscribe, and then call `handle_in_force` if it succeeds, and `handle_ended` in any case.
    Open { id: u64, uris: Vec<Uri>, purpose: Purpose },
    /// End this subscription.
    Close(u64),
}

/// Why a subscription is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// This client has just asked for the URIs.
    New(Peer),
    /// They have had to wait, so changes may have been missed.
    Late,
    /// Other subscriptions have them until this one is in force.
    Replacement,
}

/// What the clients want to hear of, and the subscriptions at the server that serve them.
#[derive(Debug)]
pub struct Subscriptions {
    limits: Limits,
    is_shared: bool,
    peers: BTreeMap<Peer, Wants>,
    /// The peers that may have URIs waiting.
    line: BTreeSet<Peer>,
    followed: BTreeMap<Uri, Followed>,
    all: BTreeMap<u64, Subscription>,
    /// After a replacement has failed, the next waits until a client wants something else.
    may_replace: bool,
    actions: Vec<Action>,
    last: u64,
}

#[derive(Debug, Default)]
struct Wants {
    /// How often the peer has subscribed to each URI.
    counts: BTreeMap<Uri, usize>,
    waiting: BTreeSet<Uri>,
    /// How many URIs are followed for it.
    held: usize,
}

#[derive(Debug)]
struct Followed {
    holders: BTreeSet<Peer>,
    subscription: u64,
}

#[derive(Debug)]
struct Subscription {
    uris: Vec<Uri>,
    /// How many of them are followed through it.
    live: usize,
    phase: Phase,
}

#[derive(Debug, PartialEq, Eq)]
enum Phase {
    Starting(Peer),
    Replacing(Vec<u64>),
    InForce,
    Closing,
}

/// These methods take what clients and the server do, and give what follows.
impl Subscriptions {
    /// Follows nothing until the era is known. `is_shared` says whether there may be several clients.
    pub fn new(is_shared: bool) -> Self {
        let limits = Limits::default();
        let (peers, line, followed, all, actions) = Default::default();
        Self { limits, is_shared, peers, line, followed, all, may_replace: true, actions, last: 0 }
    }

    /// Takes the era of a server that has become ready. The first sets the limits.
    pub fn handle_era(&mut self, server: Era) -> Vec<Action> {
        if self.limits.uris == 0 {
            self.limits = Limits::of(server);
        }
        self.plan(None)
    }

    /// One connection of a peer has subscribed to `added`, and given up `removed`.
    pub fn handle_wants(
        &mut self,
        peer: Peer,
        added: &[String],
        removed: &[String],
    ) -> Vec<Action> {
        removed.iter().for_each(|uri| self.forget(peer, uri));
        let is_late = self.waiting(peer) > 0;
        added.iter().filter(|uri| uri.len() <= MAX_URI_LENGTH).for_each(|uri| self.want(peer, uri));
        self.may_replace = true;
        self.plan((!is_late).then_some(peer))
    }

    /// The server has agreed to a subscription.
    pub fn handle_in_force(&mut self, id: u64) -> Vec<Action> {
        if let Some(new) = self.all.get_mut(&id).filter(|it| it.phase != Phase::Closing)
            && let Phase::Replacing(old) = mem::replace(&mut new.phase, Phase::InForce)
        {
            for uri in &new.uris {
                let moving = self.followed.get_mut(uri).filter(|it| old.contains(&it.subscription));
                new.live += moving.map(|it| it.subscription = id).into_iter().count();
            }
            let is_unused = new.live == 0;
            old.into_iter().chain(is_unused.then_some(id)).for_each(|id| self.close(id));
        }
        self.plan(None)
    }

    /// What it still followed is tried again, but not for the client whose request has failed.
    pub fn handle_ended(&mut self, id: u64) -> Vec<Action> {
        let live: Vec<_> = self.live_uris(id).collect();
        let Some(Subscription { phase, .. }) = self.all.remove(&id) else { return Vec::new() };
        self.may_replace &= !matches!(phase, Phase::Replacing(_));
        for uri in live {
            for peer in self.followed.remove(&uri).into_iter().flat_map(|it| it.holders) {
                let wants = self.peers.entry(peer).or_default();
                wants.held -= 1;
                if phase != Phase::Starting(peer) {
                    wants.waiting.insert(uri.clone());
                    self.line.insert(peer);
                }
            }
        }
        self.plan(None)
    }

    /// Whether some of a peer's URIs are not followed, for want of room.
    pub fn is_short(&self, peer: Peer) -> bool {
        self.limits.uris > 0 && self.waiting(peer) > 0
    }

    fn waiting(&self, peer: Peer) -> usize {
        self.peers.get(&peer).map_or(0, |wants| wants.waiting.len())
    }
}

impl Subscriptions {
    fn want(&mut self, peer: Peer, uri: &str) {
        let (wants, uri) = (self.peers.entry(peer).or_default(), Uri::from(uri));
        *wants.counts.entry(uri.clone()).or_default() += 1;
        if let Some(followed) = self.followed.get_mut(&uri) {
            wants.held += usize::from(followed.holders.insert(peer));
            wants.waiting.remove(&uri);
        } else {
            wants.waiting.insert(uri);
            self.line.insert(peer);
        }
    }

    fn forget(&mut self, peer: Peer, uri: &str) {
        let Some(wants) = self.peers.get_mut(&peer) else { return };
        let Some(count) = wants.counts.get_mut(uri) else { return };
        *count -= 1;
        if *count > 0 {
            return;
        }
        wants.counts.remove(uri);
        wants.waiting.remove(uri);
        let was_held = self.followed.get_mut(uri).is_some_and(|it| it.holders.remove(&peer));
        wants.held -= usize::from(was_held);
        if wants.counts.is_empty() {
            self.peers.remove(&peer);
        }
        if self.followed.get(uri).is_some_and(|it| it.holders.is_empty())
            && let Some(Followed { subscription: id, .. }) = self.followed.remove(uri)
            && let Some(subscription) = self.all.get_mut(&id)
        {
            subscription.live -= 1;
            if subscription.live == 0 {
                self.close(id);
            }
        }
    }

    /// `asker` is the peer whose waiting URIs have only just come.
    fn plan(&mut self, asker: Option<Peer>) -> Vec<Action> {
        for peer in mem::take(&mut self.line) {
            let purpose = if asker == Some(peer) { Purpose::New(peer) } else { Purpose::Late };
            while let Some(uris) = self.take_waiting(peer) {
                self.open(uris, Phase::Starting(peer), purpose);
            }
            self.line.extend((self.waiting(peer) > 0).then_some(peer));
        }
        if let Some(old) = self.to_replace() {
            let uris = old.iter().flat_map(|id| self.live_uris(*id)).collect();
            self.open(uris, Phase::Replacing(old), Purpose::Replacement);
        }
        mem::take(&mut self.actions)
    }

    /// Takes the URIs for a peer's next subscription, if it may have one.
    fn take_waiting(&mut self, peer: Peer) -> Option<Vec<Uri>> {
        let Self { limits, is_shared, .. } = *self;
        let allows = |size, used, held| match is_shared {
            true => is_fair(size, used + 1, held + 1),
            false => used < size,
        };
        let may_start = || {
            let starting = self.all.values().filter(|it| it.phase == Phase::Starting(peer));
            let (size, used, held) = (limits.subscriptions, self.all.len(), starting.count());
            // There are few places, so the last of them are for those who wait for no answer yet.
            allows(size, used, held) && (!is_shared || held == 0 || used < size / 8 * 7)
        };
        let (wants, mut uris) = (self.peers.get_mut(&peer)?, Vec::new());
        while let Some(uri) = wants.waiting.first() {
            if !self.followed.contains_key(uri) {
                if uris.len() == limits.uris_in_one
                    || !allows(limits.uris, self.followed.len(), wants.held)
                    || (uris.is_empty() && !may_start())
                {
                    break;
                }
                uris.push(uri.clone());
            }
            let new = Followed { holders: BTreeSet::new(), subscription: self.last + 1 };
            self.followed.entry(uri.clone()).or_insert(new).holders.insert(peer);
            wants.held += 1;
            wants.waiting.pop_first();
        }
        Some(uris).filter(|uris| !uris.is_empty())
    }

    /// The subscriptions that one new one should replace. Only one is on its way at a time.
    fn to_replace(&self) -> Option<Vec<u64>> {
        let is_replacing = |it: &Subscription| matches!(it.phase, Phase::Replacing(_));
        if self.limits.uris_in_one == 1
            || !self.may_replace
            || self.all.len() > self.limits.subscriptions
            || self.all.values().any(is_replacing)
        {
            return None;
        }
        let mut in_force: Vec<_> =
            self.all.iter().filter(|(_, it)| it.phase == Phase::InForce).collect();
        in_force.sort_by_key(|(_, it)| it.live);
        let mut room = Some(self.limits.uris_in_one);
        let small = in_force.iter().map_while(|(id, it)| {
            room = room?.checked_sub(it.live);
            room.map(|_| **id)
        });
        let small: Vec<_> = small.collect();
        if in_force.len() > FEW_SUBSCRIPTIONS && small.len() > 1 {
            return Some(small);
        }
        in_force.iter().find(|(_, it)| it.live < it.uris.len()).map(|(id, _)| vec![**id])
    }

    fn live_uris(&self, id: u64) -> impl Iterator<Item = Uri> {
        let is_live =
            move |uri: &&Uri| self.followed.get(*uri).is_some_and(|it| it.subscription == id);
        self.all.get(&id).into_iter().flat_map(|it| &it.uris).filter(is_live).cloned()
    }

    fn open(&mut self, uris: Vec<Uri>, phase: Phase, purpose: Purpose) {
        self.last += 1;
        let live = if purpose == Purpose::Replacement { 0 } else { uris.len() };
        self.all.insert(self.last, Subscription { uris: uris.clone(), live, phase });
        self.actions.push(Action::Open { id: self.last, uris, purpose });
    }

    /// It keeps its place until it has ended.
    fn close(&mut self, id: u64) {
        if let Some(subscription) = self.all.get_mut(&id).filter(|it| it.phase != Phase::Closing) {
            subscription.phase = Phase::Closing;
            self.actions.push(Action::Close(id));
        }
    }
}
