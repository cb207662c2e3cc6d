//! Legacy sessions on replicas that share a store and a bus, with no affinity.

mod calls;
mod fleet;
mod lifetime;
mod streams;
