//! Bytes that have been paid for.

use core::{
    fmt,
    sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;

use super::{Share, bytes, largest};

/// Bytes that are paid from a [`Share`] until this is dropped. The default belongs to no share, so it
/// refuses nothing and counts nothing. A clone is paid for again, as a copy of the data would be.
#[doc(hidden)]
#[derive(Default)]
pub struct Charge {
    share: Option<Share>,
    bytes: AtomicUsize,
    is_kept: bool,
    /// The weight of the value that was last decoded within it, if that was too small to pay.
    small: AtomicU16,
}

/// Why a [`Charge`] cannot grow. Its text follows a subject, such as "the message".
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortage {
    size: usize,
    may_pass: bool,
}

impl Charge {
    /// Less than this is not worth a charge of its own. What holds it pays a fixed amount instead.
    pub const STEP: usize = 4096;

    pub(super) fn new(share: Share, is_kept: bool) -> Self {
        Self { share: Some(share), bytes: AtomicUsize::new(0), is_kept, small: AtomicU16::new(0) }
    }

    /// What the parser has found a small message to weigh, which saves going through it again.
    #[inline]
    pub fn small_weight(&self) -> Option<usize> {
        Some(self.small.load(Relaxed).into()).filter(|weight| *weight > 0)
    }

    #[inline]
    pub(crate) fn set_small_weight(&self, weight: Option<usize>) {
        self.small.store(weight.and_then(|it| it.try_into().ok()).unwrap_or(0), Relaxed);
    }

    /// The share that pays.
    pub fn share(&self) -> Option<&Share> {
        self.share.as_ref()
    }

    /// An empty charge of the same share, for memory that is in use.
    pub fn sibling(&self) -> Self {
        self.share().map(Share::charge).unwrap_or_default()
    }

    /// An empty charge of the same share, for memory that is [kept](Share::keep).
    pub fn kept_sibling(&self) -> Self {
        self.share().map(Share::keep).unwrap_or_default()
    }

    /// Takes what has been paid for a decoded packet, and leaves this charge empty for the next.
    #[inline]
    #[must_use]
    pub fn hand_over(&mut self) -> Self {
        if self.bytes() == 0 {
            let unpaid = Self::default();
            unpaid.set_small_weight(self.small_weight());
            return unpaid;
        }
        core::mem::replace(self, self.sibling())
    }

    /// Whether the peer that pays is past its fair share.
    #[inline]
    pub fn is_short(&self) -> bool {
        self.share().is_some_and(|share| !share.has_room())
    }

    /// The bytes that it stands for.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// What to pay for something of this weight that will be copied once. One that is too large to be
    /// paid twice pays the most that one thing may, which keeps any other as large out.
    #[inline]
    pub fn with_copy(&self, weight: usize) -> usize {
        let Some(share) = self.share().filter(|_| weight >= Self::STEP) else { return weight };
        weight.saturating_mul(2).min(largest(share.budget().size())).max(weight)
    }

    /// Pays for more bytes.
    ///
    /// # Errors
    ///
    /// If that would take the peer past its fair share. Nothing is paid then.
    pub fn grow(&self, more: usize) -> Result<(), Shortage> {
        self.take(more).map(|paid| _ = self.bytes.fetch_add(paid, Relaxed))
    }

    /// As [`Self::grow`], with one atomic operation fewer.
    ///
    /// # Errors
    ///
    /// As [`Self::grow`].
    #[inline]
    pub fn grow_mut(&mut self, more: usize) -> Result<(), Shortage> {
        self.take(more).map(|paid| *self.bytes.get_mut() += paid)
    }

    /// Counts the bytes in the share and its budget, and gives those that it has counted.
    fn take(&self, more: usize) -> Result<usize, Shortage> {
        let Some(Share(account)) = self.share.as_ref().filter(|_| more > 0) else { return Ok(0) };
        let (pool, asked) = (&*account.budget.0, self.bytes().saturating_add(more));
        let take = |size, used: &AtomicUsize, held: &AtomicUsize| {
            let held_then = held.load(Relaxed).saturating_add(more);
            let next = |used: usize| {
                used.checked_add(more).filter(|used| bytes(size).admits(*used, held_then, asked))
            };
            used.fetch_update(Relaxed, Relaxed, next).map(|_| held.fetch_add(more, Relaxed))
        };
        let shortage = Shortage { size: pool.size, may_pass: asked <= largest(pool.size) };
        if !shortage.may_pass || take(pool.size, &pool.used.all, &account.held.all).is_err() {
            return Err(shortage);
        }
        if self.is_kept && take(pool.size / 2, &pool.used.kept, &account.held.kept).is_err() {
            pool.used.all.fetch_sub(more, Relaxed);
            account.held.all.fetch_sub(more, Relaxed);
            return Err(shortage);
        }
        Ok(more)
    }

    /// Pays for bytes that cannot be refused, and that something else bounds.
    pub fn force(&self, more: usize) {
        self.count(more, |count| count.fetch_add(more, Relaxed));
    }

    /// The same charge, after [`Self::force`].
    #[must_use]
    pub fn forced(self, more: usize) -> Self {
        self.force(more);
        self
    }

    /// Gives back some of the bytes that it has paid for.
    pub fn release(&self, less: usize) {
        self.count(less, |count| count.fetch_sub(less, Relaxed));
    }

    /// Makes it stand for this many bytes.
    ///
    /// # Errors
    ///
    /// As [`Self::grow`].
    pub fn resize(&mut self, bytes: usize) -> Result<(), Shortage> {
        self.release(self.bytes().saturating_sub(bytes));
        self.grow(bytes - self.bytes().min(bytes))
    }

    /// Follows the size of a queue by whole steps, so that most changes cost nothing. It cannot fail.
    #[inline]
    pub fn follow(&mut self, bytes: usize) {
        let (old, new) = (self.bytes(), bytes - bytes % Self::STEP);
        if new > old {
            self.force(new - old);
        } else if new < old {
            self.release(old - new);
        }
    }

    /// Moves up to this many bytes to `other`, if the same share pays for both, and says how many.
    pub fn transfer(&mut self, bytes: usize, other: &mut Self) -> usize {
        let payer = |charge: &Self| (charge.share().map(Share::id), charge.is_kept);
        let moved = if payer(self) == payer(other) { bytes.min(self.bytes()) } else { 0 };
        *self.bytes.get_mut() -= moved;
        *other.bytes.get_mut() += moved;
        moved
    }

    /// The same bytes, which keep this charge until their last clone is dropped, wherever that is.
    pub fn attach(self, bytes: Bytes) -> Bytes {
        struct Paid {
            bytes: Bytes,
            _charge: Charge,
        }
        impl AsRef<[u8]> for Paid {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        Bytes::from_owner(Paid { bytes, _charge: self })
    }

    #[inline]
    fn count(&self, bytes: usize, change: impl Fn(&AtomicUsize) -> usize) {
        if bytes > 0 && self.share.is_some() {
            change(&self.bytes);
            self.count_in_share(change);
        }
    }

    #[inline]
    fn count_in_share(&self, change: impl Fn(&AtomicUsize) -> usize) {
        let Some(Share(account)) = &self.share else { return };
        for counts in [&account.held, &account.budget.0.used] {
            change(&counts.all);
            if self.is_kept {
                change(&counts.kept);
            }
        }
    }
}

impl Clone for Charge {
    fn clone(&self) -> Self {
        let (share, bytes) = (self.share.clone(), AtomicUsize::new(0));
        Self { share, bytes, is_kept: self.is_kept, small: AtomicU16::new(0) }.forced(self.bytes())
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        let bytes = *self.bytes.get_mut();
        if bytes > 0 {
            self.count_in_share(|count| count.fetch_sub(bytes, Relaxed));
        }
    }
}

impl fmt::Debug for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Charge").field(&self.bytes()).finish()
    }
}

impl Shortage {
    /// What can never fit in a budget of this size.
    pub(crate) fn lasting(size: usize) -> Self {
        Self { size, may_pass: false }
    }

    /// Whether the same may fit later, when less is in use.
    pub fn may_pass(self) -> bool {
        self.may_pass
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { size, may_pass: true } => write!(
                f,
                "does not fit in what is left of {size} bytes; try again later, or raise `memory_budget`"
            ),
            Self { size, may_pass: false } => write!(
                f,
                "takes more than {} bytes in memory, which is all that one message may have of \
                 {size}; raise `memory_budget`",
                largest(size)
            ),
        }
    }
}
