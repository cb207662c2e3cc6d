//! What the replicas of a server tell each other, and when.
//!
//! A bus delivers a message at most once. So whenever one may have been lost, by its sender or by a
//! listener, the replicas concerned hear of a *gap*: anything may have changed.

mod message;
mod outbox;
mod pump;

pub use message::{News, ReplicaId};
pub use outbox::MAX_NOTE_WEIGHT;
pub use pump::{Action, Pump};
