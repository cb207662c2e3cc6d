//! A server that passes its clients' requests on to another server, through a client.

mod admission;
mod background;
mod builder;
mod changes;
mod front;
mod handle;
mod mirror;
mod notices;
mod relay;
mod settings;
mod upstream;

pub use builder::ServerProxyBuilder;
pub use handle::ServerProxy;
