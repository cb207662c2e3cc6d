//! A buffer for a message that arrives in pieces.

use alloc::vec::Vec;
use core::ops::Deref;

use crate::{Charge, Shortage};

/// The most memory that is kept for the next message while there is none.
const MAX_IDLE_CAPACITY: usize = 4 << 20;

/// Bytes whose room is paid for before it is taken. The first few thousand are free.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Gathered {
    bytes: Vec<u8>,
    charge: Charge,
}

impl Gathered {
    /// An empty buffer that adds to `charge`.
    pub fn new(charge: Charge) -> Self {
        Self { bytes: Vec::new(), charge }
    }

    /// Adds a piece. It takes no room beyond `expected` bytes in all before it has to.
    ///
    /// # Errors
    ///
    /// If there is no memory for it. The buffer is then as it was.
    pub fn push(&mut self, piece: &[u8], expected: usize) -> Result<(), Shortage> {
        let needed = self.bytes.len() + piece.len();
        if needed > self.bytes.capacity() {
            // Few steps mean few copies, and only a large buffer is worth more of them.
            let wanted = if needed < MAX_IDLE_CAPACITY { needed * 4 } else { needed + needed / 2 };
            let mut resize = |capacity: usize| {
                self.charge.resize(capacity.saturating_sub(Charge::STEP)).map(|()| capacity)
            };
            let capacity = resize(wanted.min(expected).max(needed))
                .or_else(|_| resize((needed + needed / 16).min(expected).max(needed)))
                .or_else(|_| resize(needed))?;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(piece);
        Ok(())
    }

    /// Keeps only the first bytes, and their room.
    pub(crate) fn cut(&mut self, size: usize) {
        self.bytes.truncate(size);
        self.shrink_to(size);
    }

    /// Puts one byte in place of the first `count`.
    pub(crate) fn replace_start(&mut self, count: usize, byte: u8) {
        self.bytes.splice(..count, [byte]);
    }

    /// Empties it. It keeps room for the next message only while memory is plentiful.
    pub(crate) fn clear(&mut self) {
        let budget = self.charge.share().map(|share| share.budget());
        let spare = budget.map(|it| if it.used() < it.size() / 8 { it.size() / 128 } else { 0 });
        self.bytes.clear();
        self.shrink_to(spare.unwrap_or(usize::MAX).clamp(Charge::STEP, MAX_IDLE_CAPACITY));
    }

    /// The bytes, and the charge for them.
    pub fn into_parts(self) -> (Vec<u8>, Charge) {
        (self.bytes, self.charge)
    }

    fn shrink_to(&mut self, capacity: usize) {
        self.bytes.shrink_to(capacity);
        let paid = self.bytes.capacity().saturating_sub(Charge::STEP);
        self.charge.release(self.charge.bytes().saturating_sub(paid));
    }
}

impl Deref for Gathered {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
