//! The provider through its public API.

mod advice;
#[cfg(all(unix, feature = "tokio"))]
mod children;
#[cfg(all(feature = "oauth", feature = "tokio"))]
mod http;
mod lagging;
mod registry;
mod reload;
mod scripted;
mod shutdown;
mod startup;
mod world;
