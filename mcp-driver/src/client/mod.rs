//! The async client: a handle to a session behind a mutex, and one task that drives its link.

#[cfg(feature = "apps")]
mod apps;
mod builder;
mod call;
mod cancel;
mod driver;
mod events;
mod handle;
mod handlers;
mod methods;
mod shared;
#[cfg(feature = "skills")]
mod skills;
mod subscription;
mod telemetry;
mod ticket;
mod unread;

pub use builder::ClientBuilder;
pub use call::CallFuture;
pub use cancel::CancelToken;
pub use events::{Event, Events};
pub use handle::{Client, ClientStatus};
pub use methods::Started;
pub use subscription::Subscription;
