//! Stand-ins for the world, for tests of async code.

pub(crate) mod executor;
mod pair;
mod peer;
mod runtime;
mod watchdog;

pub use pair::pair;
pub use peer::{Act, Peer};
pub use runtime::VirtualRuntime;
pub use watchdog::Watchdog;
