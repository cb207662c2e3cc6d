//! How something scarce is shared out among peers.
//!
//! The more a peer holds, the more it must leave. A peer that asks for little is therefore served
//! however greedy a few hundred others are, and a peer that is alone still gets most of the whole.

/// A peer with this many places is modest, however few there are in all.
const FEW_PLACES: usize = 4;

/// Whether a peer may hold `held` of `size` places while `used` are taken in all. Both counts include
/// the place that it asks for.
#[doc(hidden)]
pub fn is_fair(size: usize, used: usize, held: usize) -> bool {
    Scale { size, floor: FEW_PLACES }.admits(used, held, usize::MAX)
}

/// A whole, and the least that counts as a modest part of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    pub(super) size: usize,
    pub(super) floor: usize,
}

impl Scale {
    /// `used` and `held` include `asked`. A small thing may go a little further than a large one, so
    /// that a peer's large calls do not hold up its own small ones.
    #[inline]
    pub(super) fn admits(self, used: usize, held: usize, asked: usize) -> bool {
        let modest = (self.size / 4096).max(self.floor);
        if held <= modest {
            used <= self.size
        } else if held <= self.size / 64 {
            used <= self.sixteenths(14)
        } else {
            let extra = usize::from(asked <= modest);
            held <= self.sixteenths(10 + extra) && used <= self.sixteenths(12 + extra)
        }
    }

    /// The most that any one thing may take. It leaves its peer room for the rest of its request.
    pub(super) fn largest(self) -> usize {
        self.sixteenths(9)
    }

    fn sixteenths(self, count: usize) -> usize {
        self.size / 16 * count + self.size % 16 * count / 16
    }
}
