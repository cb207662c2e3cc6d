//! The async layer: the machine behind a mutex, a task for its timers, and a task for each client.

mod changes;
mod questions;
mod server_task;
mod shared;
mod task;
mod ticket;

pub use changes::StatusChanges;
pub(crate) use questions::Questions;
pub(crate) use shared::Shared;
pub(crate) use task::Driver;
pub(crate) use ticket::Ticket;
