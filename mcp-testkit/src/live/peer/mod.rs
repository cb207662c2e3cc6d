//! A peer that does what a script says, however wrong. `scripts` decides, and `link` plays.

mod handle;
mod link;
mod scripts;

pub use handle::Peer;
pub use scripts::Act;
