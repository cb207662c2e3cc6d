//! Stand-ins for the world, for tests of async code.

pub(crate) mod executor;
pub(crate) mod guest;
mod pair;
mod peer;
mod runtime;
#[cfg(feature = "tokio")]
pub(crate) mod tokio;
mod watchdog;

pub use pair::pair;
pub use peer::{Act, Peer};
pub use runtime::VirtualRuntime;
pub use watchdog::Watchdog;
