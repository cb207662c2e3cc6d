//! The glue between a link and the network. It is the same on every runtime but for `sockets`.

#[cfg(feature = "oauth")]
mod agent;
#[cfg(feature = "oauth")]
mod callback;
mod connector;
mod dial;
mod fetches;
#[cfg(feature = "oauth")]
mod flow;
#[cfg(feature = "oauth")]
mod login;
mod pool;
mod proxy;
mod sockets;
mod tls;
mod transport;
mod wire;

pub use connector::HttpConnector;
#[cfg(feature = "oauth")]
pub use login::{Login, LoginPrompt};
pub use proxy::Proxy;
