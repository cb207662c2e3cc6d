//! A server behind HTTP: the real connector and the real endpoint, with hyper, on a model of TCP.
//!
//! The `network` has the ports and the names, and each connection is two `socket`s with a `tap`.
//! A `replica` holds the server's port, where a `stranger` may also call, or a whole `crowd` driven by
//! `greed`. With OAuth, the host's
//! `account` gets its tokens from an `issuer`, with the help of a `person`. A `fleet` has several
//! replicas at once.

mod account;
mod crowd;
mod deployment;
pub(super) mod fleet;
mod greed;
mod issuer;
mod keys;
mod network;
mod person;
mod plan;
mod replica;
mod socket;
mod stranger;
mod tap;

pub(super) use deployment::Http;
pub(super) use plan::{WIRES, faults};
