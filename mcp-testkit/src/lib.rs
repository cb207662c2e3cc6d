//! Tools for showing that a Model Context Protocol client, server or transport keeps its
//! guarantees. All but the contract suite and the server check work in virtual time and without a process.
//!
//! | to test | use |
//! | --- | --- |
//! | a server's handlers under crashes, cancels and closes | [`Scenario`] in a [`Campaign`] |
//! | one order of events, step by step | [`Simulator`] |
//! | a host on `mcp-provider` against faulty servers | `FaultyServers`, with the feature `provider` |
//! | a host against a server that misbehaves, or the reverse | [`Peer`] |
//! | a host and a server together | [`pair`] on a [`VirtualRuntime`] |
//! | a transport, a runtime, a store or a bus of your own | [`contract`] |
//! | a pure driver or link of your own | [`WatchedClient`] and [`WatchedServer`], with a [`Checker`] |
//! | a real server in any language, with its teardown | `server_check`, with the feature `server-check` |
//! | from a fuzzer | [`drill`] and [`Scenario::from_script`] |
//!
//! The feature `proptest` adds the module `strategy`, and `tokio` lets the code under test use
//! tokio's timers and tasks. With `http` and `provider`, the scenarios of
//! [`Scenario::from_script`] also run those two crates.
//! `mcp_driver`, below, stands for any crate that
//! re-exports its API, such as `mcp_stdio_tokio`.
//!
//! This campaign shows that no schedule makes a handler charge more often than it was asked to:
//!
//! ```
//! use std::sync::{Arc, atomic::{AtomicUsize, Ordering::Relaxed}};
//! use std::time::Duration;
//!
//! use mcp_driver::{Call, Object, Server, types::Tool};
//! use mcp_testkit::{Campaign, Op, Scenario};
//!
//! Campaign::new().cases(50).run(|script| {
//!     let charges = Arc::new(AtomicUsize::new(0));
//!     let (server, ledger) = (Server::new("shop", "1.0"), charges.clone());
//!     server.raw_tool(Tool::new("charge"), move |call: Call, _: Object| {
//!         ledger.fetch_add(1, Relaxed);
//!         async move {
//!             call.sleep(Duration::from_secs(1)).await;
//!             Ok("charged")
//!         }
//!     });
//!
//!     let scenario = Scenario::from_script_with(script, &[Op::tool("charge", Object::new())]);
//!     let run = scenario.run_against(move || server.clone())?;
//!     let may_have_run = run.outcomes().iter().filter(|outcome| match outcome {
//!         Ok(_) => true,
//!         Err(error) => error.delivery() == mcp_driver::Delivery::MaybeExecuted,
//!     });
//!     run.ensure(charges.load(Relaxed) <= may_have_run.count(), "a charge is unaccounted for")
//! })?;
//! # Ok::<(), mcp_testkit::Failure>(())
//! ```

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]
#![cfg_attr(docsrs, feature(doc_cfg))]

/// `unwrap` prints `Debug`, and these are written to be read.
macro_rules! debug_as_display {
    ($($name:ty),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}

mod campaign;
mod check;
pub mod contract;
pub mod drill;
#[cfg(feature = "provider")]
mod faulty_servers;
mod live;
mod script;
#[cfg(feature = "server-check")]
pub mod server_check;
mod sim;
#[cfg(feature = "proptest")]
pub mod strategy;
mod tally;
mod watch;

pub use campaign::{Campaign, Failure};
pub use check::{Checker, Guarantee, Timeline, Violation};
#[cfg(feature = "provider")]
pub use faulty_servers::FaultyServers;
pub use live::{Act, Peer, VirtualRuntime, Watchdog, pair};
#[cfg(feature = "provider")]
#[doc(hidden)]
pub use sim::ProviderOp;
pub use sim::{Fault, Op, Run, Scenario, Setup, Simulator, Sink, Wire};
pub use tally::reach;
pub use watch::{WatchedClient, WatchedServer};
