//! The news that waits to be published.

use alloc::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    vec::Vec,
};

use super::message::{News, ReplicaId};

/// Once this many bytes wait, more news is dropped.
const MAX_WEIGHT: usize = 16 << 20;
/// The most that a note for one replica counts for in the queue, so that a single large one leaves room
/// for other news. Its sender limits how many of those wait.
pub const MAX_NOTE_WEIGHT: usize = 4 << 20;
/// What a piece of news costs here besides its bytes.
const ENTRY: usize = 128;
/// A message takes more news only while it stays within this many bytes.
const MAX_BATCH: usize = 64 << 10;

#[derive(Debug, Default)]
pub(super) struct Outbox {
    queue: VecDeque<Entry>,
    /// Those in the queue that need not be there twice.
    idempotent: BTreeSet<Entry>,
    weight: usize,
    /// How many entries have left the queue.
    pub(super) taken: u64,
}

/// Whom it is for, if not for all, and its bytes.
type Entry = (Option<ReplicaId>, Arc<[u8]>);

fn weight((to, bytes): &Entry) -> usize {
    ENTRY + if to.is_some() { bytes.len().min(MAX_NOTE_WEIGHT) } else { bytes.len() }
}

impl Outbox {
    /// Adds news, unless the same waits already. False if there is no room for it.
    pub(super) fn push(&mut self, to: Option<ReplicaId>, news: &News) -> bool {
        let Some(bytes) = news.encode() else { return true };
        let entry = (to, Arc::from(bytes));
        if self.idempotent.contains(&entry) {
            return true;
        } else if self.weight >= MAX_WEIGHT {
            return false;
        }
        if news.is_idempotent() {
            self.idempotent.insert(entry.clone());
        }
        self.weight += weight(&entry);
        self.queue.push_back(entry);
        true
    }

    /// Moves the oldest news to the end of `message`, and gives whom it is for.
    pub(super) fn fill(&mut self, message: &mut Vec<u8>) -> Option<Option<ReplicaId>> {
        let (to, first) = self.pop()?;
        message.extend_from_slice(&first);
        while self
            .queue
            .front()
            .is_some_and(|it| it.0 == to && message.len() + it.1.len() <= MAX_BATCH)
        {
            message.extend_from_slice(&self.pop()?.1);
        }
        Some(to)
    }

    pub(super) fn clear(&mut self) {
        *self = Self { taken: self.pushed(), ..Self::default() };
    }

    /// How many entries have joined the queue.
    pub(super) fn pushed(&self) -> u64 {
        self.taken + self.queue.len() as u64
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    fn pop(&mut self) -> Option<Entry> {
        let entry = self.queue.pop_front()?;
        self.idempotent.remove(&entry);
        self.weight -= weight(&entry);
        self.taken += 1;
        if self.queue.is_empty() {
            // This gives back the room that a burst took.
            self.clear();
        }
        Some(entry)
    }
}
