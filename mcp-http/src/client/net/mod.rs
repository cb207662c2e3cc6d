//! The client's IO: it carries a link's requests over the network, and decides nothing.

mod connection;
pub(crate) mod dial;
pub(crate) mod fetches;
pub(crate) mod origin;
pub(crate) mod pool;
mod socket;
pub(crate) mod tls;
pub(crate) mod transport;
mod trust;
