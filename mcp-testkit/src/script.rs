//! Scripts: the one source of choices for seeds, proptest and fuzzers alike.
//!
//! A script is any bytes, read four at a time. The first four records choose the settings and each
//! later one an operation, so leaving a record out leaves the others' meaning alone. Zero always
//! chooses the simplest thing, which is what makes a script shrink well.

use std::time::Duration;

pub(crate) const RECORD: usize = 4;
pub(crate) const HEADER: usize = 4 * RECORD;

pub(crate) fn header(script: &[u8]) -> [u8; HEADER] {
    std::array::from_fn(|index| script.get(index).copied().unwrap_or(0))
}

pub(crate) fn records(script: &[u8]) -> &[[u8; RECORD]] {
    script.get(HEADER..).unwrap_or_default().as_chunks().0
}

pub(crate) fn pick<T: Clone>(byte: u8, choices: &[T]) -> T {
    choices[usize::from(byte) % choices.len()].clone()
}

/// All of the choices for every fourth seed, and else a few that the seed picks.
pub(crate) fn subset<T: Clone>(seed: u8, all: &[T]) -> Vec<T> {
    if seed.is_multiple_of(4) {
        return all.to_vec();
    }
    let mut dice = Dice::new(seed);
    (0..1 + dice.below(5)).map(|_| all[dice.below(all.len())].clone()).collect()
}

/// One of the last few items, since old calls and exchanges have mostly ended.
pub(crate) fn recent<T: Clone>(byte: u8, items: &[T]) -> Option<T> {
    let back = pick(byte, &[0, 0, 0, 1, 1, 2, 3, 6]);
    items.iter().rev().cycle().nth(back).cloned()
}

/// A span on either side of each default deadline.
pub(crate) fn span(byte: u8) -> Duration {
    let millis = [0, 1, 50, 300, 499, 500, 1000, 2000, 3000, 5000, 11_000, 30_000, 60_000, 90_000];
    Duration::from_millis(pick(byte, &millis))
}

/// Numbers from a seed, by SplitMix64, so that a seed means the same under any version of any crate.
pub(crate) struct Dice(u64);

impl Dice {
    pub(crate) fn new(seed: u8) -> Self {
        Self(seed.into())
    }

    /// Dice that no seed makes give only zeros.
    #[cfg(feature = "server-check")]
    pub(crate) fn from_seed(seed: u64) -> Self {
        Self(Self(seed).next() | 1)
    }

    /// A number below `bound`, which with the seed 0 is always 0.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        if self.0 == 0 { 0 } else { (self.next() % bound as u64) as usize }
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }
}

pub(crate) fn from_seed(seed: u64) -> Vec<u8> {
    let mut dice = Dice(seed);
    let pairs = 3 + dice.next() % 24;
    (0..pairs).flat_map(|_| dice.next().to_le_bytes()).collect()
}
