//! The Model Context Protocol over HTTP, as pure machines over [`http`] types.
//!
//! With the feature `oauth`, the module `oauth` authorizes clients and protects servers:
//!
//! ```
//! # #[cfg(feature = "oauth")] {
//! use mcp_http::oauth::{Denial, ProtectedResource};
//!
//! let resource = ProtectedResource::new("https://mcp.example/mcp", "https://id.example")?;
//! assert_eq!(resource.refuse(&Denial::missing_token()).status(), 401);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

pub mod client;
pub mod headers;
#[cfg(feature = "oauth")]
pub mod oauth;
#[cfg(feature = "server")]
pub mod server;
#[cfg(all(any(feature = "client", feature = "server"), any(feature = "tokio", feature = "smol")))]
mod spawner;

pub use client::endpoint::{Endpoint, Flavor};
#[cfg(all(feature = "client", any(feature = "tokio", feature = "smol")))]
pub use client::net::{HttpConnector, Proxy};
#[cfg(all(feature = "client", feature = "oauth", any(feature = "tokio", feature = "smol")))]
pub use client::net::{Login, Prompt};
pub use http;
#[cfg(feature = "smol")]
pub use mcp_driver::Smol;
#[cfg(feature = "tokio")]
pub use mcp_driver::Tokio;
pub use mcp_driver::api::*;
