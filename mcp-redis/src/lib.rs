//! What the replicas of a Model Context Protocol server share, on Redis or Valkey: tasks, changes,
//! legacy sessions and the key that signs `requestState`. Any replica can then serve any request.
//!
//! ```no_run
//! # #[cfg(feature = "tokio")]
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! use mcp_http::server::{HttpServer, Listener};
//! use mcp_http::{Call, Server, Tokio, types::Implementation};
//! use mcp_redis::Redis;
//!
//! let redis = Redis::tokio(&std::env::var("REDIS_URL")?)?;
//! let server = redis.share(Server::builder(Implementation::new("greeter"))).await?.build();
//! server.raw_tool("greet", |_: Call, (): ()| async { Ok("hello") });
//! HttpServer::new(&server, Tokio::current()).serve(Listener::tokio(8000)?).await?;
//! # Ok(()) }
//! ```
//!
//! It needs Valkey, or Redis 6.2 or later, with one primary. It does not speak to Cluster or Sentinel.
//!
//! | feature | adds |
//! | --- | --- |
//! | `tokio`, `smol` | `Redis`, on that runtime. The crate is empty without one |
//! | `tls-provider` (default) | Cryptography for TLS, unless the program installs a provider in rustls |

#![cfg(any(feature = "tokio", feature = "smol"))]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

mod address;
mod bus;
mod connection;
mod fault;
mod handle;
mod keyring;
mod pipeline;
mod sessions;
mod share;
mod tasks;

pub use handle::Redis;
