//! Legacy sessions on replicas that share a store and a bus, with no affinity.

mod calls;
mod fleet;
mod formats;
mod lifetime;
mod outages;
mod streams;
mod traffic;
