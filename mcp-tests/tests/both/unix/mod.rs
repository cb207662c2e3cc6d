//! What needs signals, process groups, descriptors or a terminal.

mod own_stdio;
mod reactors;
mod signals;
pub(crate) mod terminal;
