//! The provider through its public API.

mod advice;
mod approval;
#[cfg(feature = "tokio")]
mod children;
#[cfg(all(feature = "oauth", feature = "tokio"))]
mod http;
mod lagging;
mod registry;
mod reload;
mod saved;
mod scripted;
mod shutdown;
mod single;
mod startup;
#[cfg(feature = "watch")]
mod watching;
mod world;
