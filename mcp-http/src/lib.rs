//! The Model Context Protocol over HTTP: a client, a server and OAuth, as pure machines over
//! [`http`] types, with their IO for tokio and smol.
//!
//! ```
//! # #[cfg(all(feature = "client", feature = "server", feature = "tokio"))]
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! use mcp_http::server::{HttpServer, Listener};
//! use mcp_http::{Call, Client, Endpoint, HttpConnector, Object, Server, Tokio};
//!
//! let server = Server::new("greeter", "1.0");
//! server.raw_tool("greet", |_: Call, _: Object| async { Ok("hello") });
//! let listener = Listener::tokio(0)?;
//! let endpoint = Endpoint::new(&format!("http://{}/mcp", listener.local_addr()?))?;
//! let http = HttpServer::new(&server, Tokio::current());
//! tokio::spawn(async move { http.serve(listener).await });
//!
//! let client = Client::connect(HttpConnector::tokio(endpoint)).await?;
//! assert_eq!(client.call_tool("greet", ()).await?.text(), "hello");
//! client.close().await;
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | feature | adds |
//! | --- | --- |
//! | none | [`client::Link`] and [`headers`], for any HTTP stack |
//! | `tokio`, `smol` | A runtime for the next two |
//! | `client` (default) | `HttpConnector`: connections, TLS and proxies |
//! | `cookies`, `gzip` (default) | The client sends cookies back, and reads compressed responses |
//! | `server` | `server::HttpServer` and its machines |
//! | `tls-provider` (default) | Cryptography for TLS, unless the program installs a provider in rustls |
//! | `schemars` (default), `validation` | `server`, with tools' schemas derived, or arguments checked |
//! | `skills`, `apps` | The Skills and MCP Apps extensions, for the client and the server |
//! | `oauth`, `oauth-jwt` | The module `oauth`; with keys, DPoP and JWTs |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

#[cfg(all(
    any(feature = "server", all(feature = "client", feature = "oauth")),
    any(feature = "tokio", feature = "smol")
))]
mod accept;
pub mod client;
mod coding;
#[cfg(all(feature = "client", any(feature = "tokio", feature = "smol")))]
mod connector;
#[cfg(any(feature = "server", all(feature = "client", any(feature = "tokio", feature = "smol"))))]
mod deadline;
pub mod headers;
#[cfg(any(
    feature = "oauth",
    feature = "server",
    all(feature = "client", any(feature = "tokio", feature = "smol"))
))]
mod loopback;
#[cfg(feature = "oauth")]
pub mod oauth;
#[cfg(feature = "server")]
pub mod server;
#[cfg(any(feature = "oauth", all(feature = "client", any(feature = "tokio", feature = "smol"))))]
mod source;
#[cfg(all(any(feature = "client", feature = "server"), any(feature = "tokio", feature = "smol")))]
mod spawner;
#[cfg(all(any(feature = "client", feature = "server"), any(feature = "tokio", feature = "smol")))]
mod system;

/// What a simulation implements to stand in for the operating system, and what `mcp-redis` shares
/// with this crate. It is no part of the API.
///
/// Give a `System` to `HttpConnector::with_system` and `HttpServerBuilder::system`, and one of its
/// listeners to `Listener::from_system`. One of the features `tokio` and `smol` must be on, since
/// they bring hyper in, but neither runtime is then used.
#[cfg(all(any(feature = "client", feature = "server"), any(feature = "tokio", feature = "smol")))]
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "client")]
    pub use crate::client::net::origin::Origin;
    pub use crate::system::{System, TcpListener, TcpStream};
}

pub use client::machine::{Endpoint, Flavor};
pub use http;
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
pub use mcp_driver::JavaScript;
#[cfg(feature = "smol")]
pub use mcp_driver::Smol;
#[cfg(feature = "tokio")]
pub use mcp_driver::Tokio;
pub use mcp_driver::api::*;
#[cfg(all(feature = "client", feature = "oauth", any(feature = "tokio", feature = "smol")))]
pub use oauth::net::login::{Login, LoginPrompt};
#[cfg(all(feature = "client", any(feature = "tokio", feature = "smol")))]
pub use {client::machine::Proxy, connector::HttpConnector};

/// What is printed in place of a secret.
const REDACTED: &str = "[redacted]";

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
