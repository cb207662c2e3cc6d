//! The invariant checker. It sees only inputs and outputs, and uses no code of the machines.

/// Gives up on the trace, naming the guarantee and the reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $guarantee:ident, $reason:literal) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(($crate::Guarantee::$guarantee, $reason));
        }
    }};
}

#[cfg(test)]
mod bad_traces;
mod checker;
mod child;
mod client;
mod fact;
#[cfg(feature = "http")]
pub(crate) mod fleet;
#[cfg(feature = "provider")]
pub(crate) mod provider;
mod ruling;
#[cfg(test)]
mod search;
mod server;
pub(crate) mod stack;
mod timeline;
mod verdict;

pub use checker::Checker;
pub(crate) use fact::*;
pub(crate) use timeline::Fact;
pub use timeline::Timeline;
pub use verdict::{Guarantee, Violation};
