//! A server as a child process, on any [`System`].

mod child;
mod command;
mod connector;
mod forwarder;
mod pipe;
mod stderr;
mod system;
mod turns;

pub use command::Command;
pub use connector::ChildConnector;
pub use pipe::{Descriptor, Pipe};
pub use stderr::{Escaping, Stderr, StderrOutput};
pub use system::{PipeReader, PipeWriter, Process, Spawned, System, Watched};
