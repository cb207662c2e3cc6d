//! A ready campaign for a host: `plan` turns a script into peers, and `servers` runs the host.

mod plan;
mod servers;

pub use servers::FaultyServers;
