//! The server's IO: the machines behind locks, on a runtime and on sockets. It decides nothing.

mod body;
mod builder;
#[cfg(any(feature = "tokio", feature = "smol"))]
mod connection;
mod endpoint;
#[cfg(any(feature = "tokio", feature = "smol"))]
mod listener;
#[cfg(any(feature = "tokio", feature = "smol"))]
mod pieces;
#[cfg(any(feature = "tokio", feature = "smol"))]
mod serve;
mod service;
mod shared_copy;
mod shared_link;
mod sharing;
mod single;
#[cfg(feature = "smol")]
mod smol_socket;
#[cfg(any(feature = "tokio", feature = "smol"))]
mod socket;
mod visits;

pub use body::Body;
pub use builder::HttpServerBuilder;
#[cfg(any(feature = "tokio", feature = "smol"))]
pub use listener::Listener;
pub use service::HttpServer;
