//! The async server: handlers in a catalog, and one future for each connection.

mod builder;
mod call;
mod connection;
mod handle;
mod inbox;
mod question;
mod register;
mod run;
#[cfg(feature = "schemars")]
mod schemas;
mod stop;
mod store;
mod tasks;
#[cfg(feature = "validation")]
mod validation;
mod watch;

pub use builder::ServerBuilder;
pub use call::Call;
pub use connection::Connection;
pub use handle::Server;
pub use question::Question;
pub use register::Handler;
pub use stop::Stop;
pub use store::{MemoryTaskStore, TaskStore};
