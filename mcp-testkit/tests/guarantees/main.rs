//! The machines against the checker, and the testkit against its own promises.

mod broken_runtimes;
mod broken_seams;
mod broken_session_stores;
mod broken_transports;
mod campaigns;
mod first_polls;
mod handlers;
#[cfg(feature = "provider")]
mod hosts;
mod kit;
mod middleware;
#[cfg(feature = "tokio")]
mod on_tokio;
mod one_thread;
#[cfg(feature = "proptest")]
mod properties;
mod raw;
mod regressions;
mod replicas;
mod sweeps;
mod visibility;
mod waiting;
