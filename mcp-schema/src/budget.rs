//! A bound on the work that a peer's schema can cause.

/// What is left to spend, in steps taken and bytes written.
#[derive(Debug)]
pub(crate) struct Budget(usize);

/// The budget has run out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exhausted;

impl Budget {
    /// Allows a fixed amount, and `factor` more for each byte of the input.
    pub(crate) fn new(fixed: usize, factor: usize, size: usize) -> Self {
        Self(size.saturating_mul(factor).saturating_add(fixed))
    }

    pub(crate) fn spend(&mut self, amount: usize) -> Result<(), Exhausted> {
        let left = self.0.checked_sub(amount);
        self.0 = left.unwrap_or(0);
        left.map(drop).ok_or(Exhausted)
    }
}
