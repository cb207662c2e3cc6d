//! An ordered map for keys that mostly come in order.

use alloc::{
    collections::{BTreeMap, VecDeque},
    vec::Vec,
};

use crate::{CallId, ExchangeId, Time};

/// A ring that is at most an eighth full gives back room, down to this many entries.
const MAX_IDLE_CAPACITY: usize = 128;

/// A key that has been given its number by a counter.
#[doc(hidden)]
pub trait Numbered: Copy + Ord {
    /// The number, from which its place among its neighbours is guessed.
    fn number(self) -> u64;
}

impl Numbered for u64 {
    fn number(self) -> u64 {
        self
    }
}

impl Numbered for CallId {
    fn number(self) -> u64 {
        self.0
    }
}

impl Numbered for ExchangeId {
    fn number(self) -> u64 {
        self.0
    }
}

/// Calls with the same timeout are due in the order of their ids.
impl Numbered for (Time, CallId) {
    fn number(self) -> u64 {
        self.1.0
    }
}

/// A map that takes constant time while its keys are consecutive, and logarithmic time at worst.
///
/// Keys that come in order are kept in a ring, where a removed entry leaves a hole, so that the rest
/// stay where their numbers say. Any others go to a B-tree.
#[doc(hidden)]
#[derive(Debug)]
pub struct IdMap<K, V> {
    /// It is sorted, and has no hole at either end.
    ring: VecDeque<(K, Option<V>)>,
    holes: usize,
    others: BTreeMap<K, V>,
}

impl<K, V> Default for IdMap<K, V> {
    fn default() -> Self {
        Self { ring: VecDeque::new(), holes: 0, others: BTreeMap::new() }
    }
}

impl<K: Numbered, V> IdMap<K, V> {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.ring.len() - self.holes + self.others.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds an entry, in place of any with the same key.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) {
        if !self.others.is_empty() {
            self.others.remove(&key);
        }
        if self.ring.back().is_none_or(|(last, _)| *last < key) {
            self.ring.push_back((key, Some(value)));
        } else if let Some(index) = self.index_of(key) {
            self.holes -= usize::from(self.ring[index].1.replace(value).is_none());
        } else {
            self.others.insert(key, value);
        }
    }

    /// Gives the value of a key.
    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        match self.index_of(*key) {
            Some(index) => self.ring[index].1.as_ref(),
            None => self.others.get(key),
        }
    }

    /// Gives the value of a key, to be changed.
    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match self.index_of(*key) {
            Some(index) => self.ring[index].1.as_mut(),
            None => self.others.get_mut(key),
        }
    }

    /// Takes an entry out.
    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let Some(index) = self.index_of(*key) else { return self.others.remove(key) };
        let value = self.ring[index].1.take()?;
        self.holes += 1;
        self.trim();
        Some(value)
    }

    /// Gives the least key.
    #[inline]
    pub fn first(&self) -> Option<K> {
        let first = self.ring.front().map(|(key, _)| *key);
        match self.others.first_key_value() {
            Some((other, _)) => Some(first.map_or(*other, |first| first.min(*other))),
            None => first,
        }
    }

    /// Gives the keys of the values that are wanted, in order.
    pub fn select(&self, wanted: impl Fn(&V) -> bool) -> Vec<K> {
        let ring = self.ring.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
        let all = ring.chain(&self.others).filter(|(_, value)| wanted(value));
        let mut keys: Vec<_> = all.map(|(key, _)| *key).collect();
        keys.sort_unstable();
        keys
    }

    /// Gives the values, in no particular order.
    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.ring.into_iter().filter_map(|(_, value)| value).chain(self.others.into_values())
    }

    #[inline(always)]
    fn index_of(&self, key: K) -> Option<usize> {
        let guess = key.number().wrapping_sub(self.ring.front()?.0.number()) as usize;
        let is_right = self.ring.get(guess).is_some_and(|(found, _)| *found == key);
        if is_right { Some(guess) } else { self.search(key) }
    }

    #[inline(never)]
    fn search(&self, key: K) -> Option<usize> {
        self.ring.binary_search_by_key(&key, |(key, _)| *key).ok()
    }

    #[inline]
    fn trim(&mut self) {
        while self.ring.front().is_some_and(|(_, value)| value.is_none()) {
            self.ring.pop_front();
            self.holes -= 1;
        }
        while self.ring.back().is_some_and(|(_, value)| value.is_none()) {
            self.ring.pop_back();
            self.holes -= 1;
        }
        let (capacity, entries) = (self.ring.capacity(), self.ring.len() - self.holes);
        if capacity > MAX_IDLE_CAPACITY && entries <= capacity / 8 {
            self.compact();
        }
    }

    /// Without this, one long call would keep the place of every call after it.
    #[cold]
    fn compact(&mut self) {
        // A large ring that is shrunk in place stays mapped apart, and faults its pages in at each burst.
        let mut ring =
            VecDeque::with_capacity(MAX_IDLE_CAPACITY.max((self.ring.len() - self.holes) * 2));
        ring.extend(self.ring.drain(..).filter(|(_, value)| value.is_some()));
        (self.ring, self.holes) = (ring, 0);
    }
}
