//! Bounds on what is read.

/// Bounds on one incoming message.
///
/// Once it is decoded, a message must also fit in the [`MemoryBudget`](crate::MemoryBudget) of its
/// server or client. The default budget is 512 MiB, or eight times the size of a message if that is more.
///
/// ```
/// use mcp_proto::{Limits, Packet};
///
/// let limits = Limits::default().max_message_size(16);
/// let reply = br#"{"jsonrpc":"2.0","id":7,"result":{}}"#;
/// let Packet::Malformed(refused) = Packet::decode(reply, &limits) else { panic!() };
/// assert!(refused.is_over_limit());
/// // The id is still found, so that only the call which it answers has to fail.
/// assert_eq!(refused.id(), Some(&7.into()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    message_size: usize,
    depth: usize,
    budget: Option<usize>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { message_size: 64 << 20, depth: 128, budget: None }
    }
}

impl Limits {
    /// Values are read, written and dropped by recursion, and this depth fits a 2 MiB stack.
    pub(crate) const MAX_DEPTH: usize = 1000;

    /// Sets the most bytes that one message may have. The default is 64 MiB.
    #[must_use]
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.message_size = bytes.max(1);
        self
    }

    /// Sets how deep arrays and objects may nest, up to 1,000. The default is 128.
    #[must_use]
    pub fn max_depth(mut self, depth: usize) -> Self {
        self.depth = depth.min(Self::MAX_DEPTH);
        self
    }

    /// Holds a message, once it is decoded, to what fits in a memory budget of this size.
    #[doc(hidden)]
    #[must_use]
    pub fn within_budget(mut self, bytes: usize) -> Self {
        self.budget = Some(bytes);
        self
    }

    /// The size of the memory budget. Unless one is given, it grows with the size of a message.
    #[doc(hidden)]
    pub fn budget(&self) -> usize {
        self.budget.unwrap_or(self.message_size.saturating_mul(8).max(crate::budget::DEFAULT_SIZE))
    }

    /// Gives the most bytes that one message may have.
    pub fn message_size(&self) -> usize {
        self.message_size
    }

    /// Gives how deep arrays and objects may nest.
    pub fn depth(&self) -> usize {
        self.depth
    }
}
