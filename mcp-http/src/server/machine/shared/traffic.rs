//! Each client's part in what waits to be published, so that none can fill the bus's queue for all.
//!
//! It holds back only messages that are sent or asked for again, which so come a second later.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use mcp_proto::Charge;
use mcp_session::server::bus::MAX_NOTE_WEIGHT;

use super::{Body, Message, Place};
use crate::server::machine::SessionId;

/// A client's messages are held back once this many of its bytes wait.
const MAX_FOR_CLIENT: usize = 2 << 20;
/// Anyone's large messages are held back once this many bytes wait, which is half the queue.
const MAX_FOR_ALL: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Client {
    Principal(Arc<str>),
    Anonymous(SessionId),
}

/// What a message has in common with its repetitions: its two ends, its number and its place in a stream.
type Name = (Place, Place, u64, u64);

#[derive(Debug)]
struct Entry {
    mark: u64,
    client: Client,
    /// Only a large message has one.
    name: Option<Name>,
    weight: usize,
}

#[derive(Debug, Default)]
pub(in crate::server) struct Traffic {
    queue: VecDeque<Entry>,
    names: BTreeSet<Name>,
    by_client: BTreeMap<Client, usize>,
    weight: usize,
}

impl Traffic {
    /// Forgets the messages whose marks say that they wait no longer.
    pub(in crate::server) fn settle(&mut self, has_left: impl Fn(u64) -> bool) {
        while self.queue.front().is_some_and(|it| has_left(it.mark)) {
            let Some(Entry { client, name, weight, .. }) = self.queue.pop_front() else { break };
            if let Some(name) = name {
                self.names.remove(&name);
            }
            self.weight -= weight;
            let left = self.by_client.remove(&client).unwrap_or(weight) - weight;
            self.by_client.extend((left > 0).then_some((client, left)));
        }
    }

    /// Gives a message to `send`, unless it is to be held back. `send` gives its mark in the queue.
    pub(in crate::server) fn offer(
        &mut self,
        principal: Option<&Arc<str>>,
        message: Message,
        send: impl FnOnce(&[u8]) -> u64,
    ) {
        let (to, after) = match (message.to, &message.body) {
            (Some(to), Body::Answer { .. } | Body::Backlog { .. }) => (to, 0),
            (Some(to), Body::Events { after, events, .. }) if !events.is_empty() => (to, *after),
            _ => {
                send(&message.encode());
                return;
            }
        };
        let client =
            principal.cloned().map_or(Client::Anonymous(message.session), Client::Principal);
        let is_large = message.weight() >= Charge::STEP;
        let name = is_large.then_some((message.from, to, message.number, after));
        if self.by_client.get(&client).is_some_and(|weight| *weight >= MAX_FOR_CLIENT)
            || name.is_some_and(|name| self.weight >= MAX_FOR_ALL || self.names.contains(&name))
        {
            return;
        }
        let bytes = message.encode();
        let (mark, weight) = (send(&bytes), bytes.len().min(MAX_NOTE_WEIGHT));
        self.weight += weight;
        self.names.extend(name);
        *self.by_client.entry(client.clone()).or_default() += weight;
        self.queue.push_back(Entry { mark, client, name, weight });
    }
}
