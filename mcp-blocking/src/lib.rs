//! A Model Context Protocol client and provider for programs that have no async runtime.
//!
//! They are the async ones, each with a thread of its own that reads, writes and keeps deadlines,
//! also between calls. So every method, setting and guarantee is the same. Where an async program
//! has `.await`, write [`.wait()`](Wait::wait).
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use mcp_blocking::{Client, Command, Error, Wait, child};
//!
//! fn main() -> Result<(), Error> {
//!     let client = Client::connect(child(Command::new("server")))?;
//!     for tool in client.list_tools().wait()?.tools {
//!         println!("{}", tool.name);
//!     }
//!     let call = client.call_tool("build", serde_json::json!({ "release": true }));
//!     println!("{}", call.timeout(Duration::from_secs(300)).wait()?.text());
//!     Ok(())
//! }
//! ```
//!
//! A handler that blocks, such as one that asks the user, goes in [`offload`]. The feature `provider`
//! adds a `Provider`, which keeps many servers from config files.

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod client;
#[cfg(feature = "provider")]
mod provider;
mod thread;
mod wait;

pub use client::Client;
pub use mcp_driver::api::*;
#[doc(inline)]
pub use mcp_stdio_smol::child;
#[cfg(feature = "provider")]
pub use provider::Provider;
pub use wait::{Wait, offload};
