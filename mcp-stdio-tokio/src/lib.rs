//! Model Context Protocol clients and servers over stdio, on tokio.
//!
//! [`child`] starts a server for a client, [`stdio`] serves on the process's own stdin and stdout,
//! and [`streams`] does either over any reader and writer. The runtime needs its timers and IO.
//!
//! ```
//! use mcp_stdio_tokio::{Call, Client, Server, streams};
//!
//! /// Greets someone.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greet {
//!     name: String,
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), mcp_stdio_tokio::Error> {
//! let server = Server::new("greeter", "1.0");
//! server.tool("greet", |_: Call, args: Greet| async move { Ok(format!("hello, {}", args.name)) });
//!
//! let ((near_in, far_out), (far_in, near_out)) = (tokio::io::duplex(1024), tokio::io::duplex(1024));
//! tokio::spawn(async move { server.serve(streams(far_in, far_out)).await });
//!
//! let client = Client::connect(streams(near_in, near_out)).await?;
//! let result = client.call_tool("greet", serde_json::json!({ "name": "you" })).await?;
//! assert_eq!(result.text(), "hello, you");
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod reactor;
mod streams;

pub use mcp_driver::{Tokio, api::*};
use tokio::io::{AsyncRead, AsyncWrite};

use self::{reactor::Reactor, streams::Adapted};

/// For a client: starts `command`, and again whenever it has died and is needed.
pub fn child(command: Command) -> impl Connector {
    mcp_driver::ChildConnector::new(command, Reactor)
}

/// For a server: the process's own stdin and stdout, which nothing else can touch while they are
/// served. See [`mcp_driver::StdioConnector`].
#[cfg(feature = "server")]
pub fn stdio() -> impl Connector {
    mcp_driver::StdioConnector::new(Reactor)
}

/// For a client or a server: any reader and writer, with one message a line.
pub fn streams(
    reader: impl AsyncRead + Send + 'static,
    writer: impl AsyncWrite + Send + 'static,
) -> impl Connector {
    mcp_driver::Streams::new(Adapted(Box::pin(reader)), Adapted(Box::pin(writer)), Tokio::current)
}

/// For a client: `server`, in this process, as for a test. Its end stops when the client does.
///
/// ```
/// use mcp_stdio_tokio::{Call, Client, Server, handler, in_memory};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), mcp_stdio_tokio::Error> {
/// let server = Server::new("example", "1.0");
/// server.raw_tool("me", handler(async |cx: Call| format!("{:?}", cx.request().principal())));
///
/// let client = Client::connect(in_memory(&server).with_principal("alice")).await?;
/// assert_eq!(client.call_tool("me", ()).await?.text(), r#"Some("alice")"#);
/// # Ok(()) }
/// ```
#[cfg(feature = "server")]
pub fn in_memory(server: &Server) -> InMemory {
    InMemory::new(server, Tokio::current)
}
