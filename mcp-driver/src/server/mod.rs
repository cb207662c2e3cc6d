//! The async server: handlers in a catalog, and one future for each connection.

mod announce;
#[cfg(feature = "apps")]
mod apps;
mod ask;
mod blocking;
mod builder;
mod bus;
mod bus_driver;
mod call;
mod caller;
mod connection;
#[cfg(feature = "schemars")]
mod elicit;
mod handle;
mod handler;
mod hooks;
mod inbox;
mod layer;
mod mount;
mod mounts;
mod next;
mod notifications;
mod outcome;
mod presence;
mod probe;
mod prompt_arguments;
#[cfg(feature = "proxy")]
mod proxy;
mod question;
mod register;
mod registration;
mod registry;
mod replica;
mod run;
#[cfg(feature = "schemars")]
mod schemas;
mod serve;
mod session_store;
mod signature;
#[cfg(feature = "skills")]
mod skill_folders;
#[cfg(feature = "skills")]
mod skills;
mod state;
mod stop;
mod store;
mod task_driver;
mod task_watch;
mod tasks;
mod telemetry;
mod tree;
#[cfg(feature = "validation")]
mod validation;
mod watch;

pub use builder::ServerBuilder;
pub use bus::{BusListener, ChangeBus, MemoryChangeBus};
pub use caller::{Caller, ConnectionId};
pub use connection::Connection;
#[cfg(feature = "schemars")]
pub use elicit::Elicited;
pub use handler::{Handler, handler, local_handler, with_state};
pub use outcome::Outcome;
#[cfg(feature = "proxy")]
pub use proxy::{ServerProxy, ServerProxyBuilder};
pub use question::Question;
pub use replica::{Heard, Hearing, Replica};
pub use session_store::{MemorySessionStore, SessionStore};
pub use state::{Call, Next, Server};
pub use stop::Stop;
pub use store::{MemoryTaskStore, TaskStore};
pub use tasks::TaskRunner;
