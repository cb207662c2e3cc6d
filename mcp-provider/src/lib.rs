//! One owner for all of a host's Model Context Protocol servers, so that its agent loop only sees
//! tools.
//!
//! [`config`] reads the files that users already have. The application builds one [`Provider`],
//! which starts the servers and owns their status, reload and shutdown. The agent loop gets a
//! [`ToolRegistry`], which lists and calls tools and knows nothing of that.
//!
//! ```
//! use std::time::Duration;
//!
//! use mcp_provider::config::{Reader, system_variable};
//! use mcp_provider::{Provider, ServerState};
//!
//! # #[cfg(not(all(feature = "tokio", feature = "json")))] fn main() {}
//! # #[cfg(all(feature = "tokio", feature = "json"))]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let file = br#"{ "mcpServers": { "git": { "command": "not-installed-yet" } } }"#;
//! let config = Reader::new(system_variable).parse(".mcp.json", file)?;
//!
//! let provider = Provider::tokio().start(&config);
//! if let Err(missing) = provider.wait_all(Duration::from_secs(10)).await {
//!     eprintln!("going on without:\n{missing}");
//! }
//! assert_eq!(provider.status()[0].state, ServerState::Failed);
//!
//! let registry = provider.registry();
//! registry.insert("greet", |(): ()| async { Ok("hello") })?;
//! for tool in registry.list().await {
//!     assert_eq!(registry.call(&tool.name, ()).await?.text(), "hello");
//! }
//! provider.shutdown().await;
//! # Ok(()) }
//! ```
//!
//! | feature | adds |
//! | --- | --- |
//! | `json`, `toml`, `yaml` (default) | The config parsers |
//! | `tokio`, `smol` | `Provider::tokio` and `Provider::smol`, which start stdio servers |
//! | `http` | They also reach HTTP servers |
//! | `oauth` | They also authorize, with the tokens of a store |
//! | `server` | A `Server` in the host's own process can be one of its servers |
//! | `watch` | `Provider::watch`, which notices changes to config files |
//! | `cookies`, `gzip` (default), `oauth-jwt` | What the features of those names add to `mcp-http` |
//! | `tls-provider` (default) | Cryptography for their TLS, unless the program installs a provider in rustls |
//!
//! Without a runtime's feature, [`Provider::builder`] takes any [`Runtime`] and [`Connector`].

#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

mod builder;
pub mod config;
mod driver;
#[cfg(feature = "server")]
mod in_process;
mod launch;
mod machine;
mod naming;
mod provider;
#[cfg(any(feature = "tokio", feature = "smol"))]
mod ready;
mod registry;
mod saved;
mod status;
mod tool;
#[cfg(feature = "watch")]
mod watch;

pub use builder::ProviderBuilder;
pub use driver::StatusChanges;
pub use launch::Launch;
#[cfg(feature = "smol")]
pub use mcp_driver::Smol;
#[cfg(feature = "tokio")]
pub use mcp_driver::Tokio;
pub use mcp_driver::{Runtime, api::*};
#[cfg(feature = "http")]
pub use mcp_http;
pub use naming::tool_name;
pub use provider::Provider;
pub use registry::{RegistryCall, ServerHandle, ToolRegistry};
pub use saved::{FileListingStore, ListingStore};
pub use status::{Reload, ServerState, ServerStatus, Shutdown, StatusChange};
pub use tool::RegisteredTool;
#[cfg(feature = "watch")]
pub use watch::ConfigWatch;
