//! The async server: handlers in a catalog, and one future for each connection.

mod builder;
mod call;
mod connection;
mod handle;
mod handler;
mod inbox;
mod question;
mod register;
mod registry;
mod run;
#[cfg(feature = "schemars")]
mod schemas;
mod serve;
mod state;
mod stop;
mod store;
mod task_driver;
mod tasks;
#[cfg(feature = "validation")]
mod validation;
mod watch;

pub use builder::ServerBuilder;
pub use connection::Connection;
pub use handler::Handler;
pub use question::Question;
pub use state::{Call, Server};
pub use stop::Stop;
pub use store::{MemoryTaskStore, TaskStore};
pub use tasks::TaskRunner;
