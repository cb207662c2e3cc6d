//! Paying for the memory that a peer makes us hold.
//!
//! A [`MemoryBudget`] is the whole, each peer has a [`Share`] of it, and whatever holds a peer's bytes
//! holds a [`Charge`] beside them. A charge is released when it is dropped, so none can be forgotten.

mod charge;
mod fair;
mod weight;

use alloc::{collections::BTreeMap, sync::Arc};
use core::{
    fmt,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use self::fair::Scale;
pub(crate) use self::weight::block;
pub use self::{
    charge::{Charge, Shortage},
    fair::is_fair,
};

pub(crate) const DEFAULT_SIZE: usize = 512 << 20;
/// A peer that holds this many bytes is modest, however small the budget. It covers a session with its
/// stream and a few small calls.
const FEW_BYTES: usize = 128 << 10;

/// The memory that a whole server or client may hold on behalf of its peers. Clones are the same
/// budget.
///
/// One message may take 9/16 of it once it is decoded, and one peer 5/8. The last eighth is kept for
/// peers that hold little.
///
/// ```
/// let budget = mcp_proto::MemoryBudget::new(64 << 20);
/// assert_eq!((budget.size(), budget.used()), (64 << 20, 0));
/// ```
#[derive(Clone)]
pub struct MemoryBudget(Arc<Pool>);

struct Pool {
    size: usize,
    used: Counts,
}

/// Bytes, and those among them that are kept for later rather than in use.
#[derive(Default)]
struct Counts {
    all: AtomicUsize,
    kept: AtomicUsize,
}

/// One peer's part of a budget. Clones are the same share.
#[doc(hidden)]
#[derive(Clone)]
pub struct Share(Arc<Account>);

struct Account {
    budget: MemoryBudget,
    held: Counts,
    places: AtomicUsize,
}

/// The shares of principals, each of whom has one however many connections they use.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Shares {
    by_name: BTreeMap<Arc<str>, Share>,
    sweep_at: usize,
}

impl MemoryBudget {
    /// Makes a budget of this many bytes. `usize::MAX` turns it off.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Pool { size: bytes, used: Counts::default() }))
    }

    /// Gives its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Gives the bytes that are paid from it at the moment.
    pub fn used(&self) -> usize {
        self.0.used.all.load(Relaxed)
    }

    /// Makes the share of a new peer.
    #[doc(hidden)]
    pub fn share(&self) -> Share {
        let (held, places) = Default::default();
        Share(Arc::new(Account { budget: self.clone(), held, places }))
    }
}

/// A budget of 512 MiB.
impl Default for MemoryBudget {
    fn default() -> Self {
        Self::new(DEFAULT_SIZE)
    }
}

impl From<usize> for MemoryBudget {
    fn from(bytes: usize) -> Self {
        Self::new(bytes)
    }
}

impl fmt::Debug for MemoryBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryBudget").field("size", &self.size()).finish_non_exhaustive()
    }
}

/// The most that one thing may take of a budget of this size.
pub(crate) fn largest(size: usize) -> usize {
    bytes(size).largest()
}

fn bytes(size: usize) -> Scale {
    Scale { size, floor: FEW_BYTES }
}

impl Share {
    /// An empty charge, for memory that is in use.
    pub fn charge(&self) -> Charge {
        Charge::new(self.clone(), false)
    }

    /// An empty charge, for memory that is kept in case the peer comes back for it. All such memory
    /// is held to half of the budget, since no amount of waiting need free it.
    pub fn keep(&self) -> Charge {
        Charge::new(self.clone(), true)
    }

    /// The budget that it is a part of.
    pub fn budget(&self) -> &MemoryBudget {
        &self.0.budget
    }

    /// The bytes that the peer holds.
    pub fn held(&self) -> usize {
        self.0.held.all.load(Relaxed)
    }

    /// Whether the peer is within its fair share.
    pub fn has_room(&self) -> bool {
        bytes(self.budget().size()).admits(self.budget().used(), self.held(), usize::MAX)
    }

    /// Whether it is also within its share of what is kept.
    pub fn has_room_to_keep(&self) -> bool {
        let Pool { size, used } = &*self.budget().0;
        let (used, held) = (used.kept.load(Relaxed), self.0.held.kept.load(Relaxed));
        bytes(size / 2).admits(used, held, usize::MAX)
    }

    /// A count of the peer's open requests, for its transport to keep.
    pub fn places(&self) -> &AtomicUsize {
        &self.0.places
    }

    /// Tells it from every other share that is alive.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share").finish_non_exhaustive()
    }
}

impl Shares {
    /// The share of this principal. One that nothing refers to is forgotten in time.
    pub fn of(&mut self, budget: &MemoryBudget, name: &Arc<str>) -> Share {
        if self.by_name.len() >= self.sweep_at {
            self.by_name.retain(|_, share| Arc::strong_count(&share.0) > 1);
            self.sweep_at = (self.by_name.len() * 2).max(64);
        }
        self.by_name.entry(name.clone()).or_insert_with(|| budget.share()).clone()
    }
}
