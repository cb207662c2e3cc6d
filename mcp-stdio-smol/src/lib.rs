//! Model Context Protocol clients and servers over stdio, on smol.
//!
//! [`child`] starts a server for a client, [`stdio`] serves on the process's own stdin and stdout,
//! and [`streams`] does either over any reader and writer. Tasks run on smol's global executor,
//! unless [`Connector::on`] names another.
//!
//! ```
//! use mcp_stdio_smol::{Call, Client, Server, streams};
//!
//! /// Greets someone.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greet {
//!     name: String,
//! }
//!
//! # smol::block_on(async {
//! let server = Server::new("greeter", "1.0");
//! server.tool("greet", |_: Call, args: Greet| async move { Ok(format!("hello, {}", args.name)) });
//!
//! let listener = smol::net::TcpListener::bind("127.0.0.1:0").await?;
//! let near = smol::net::TcpStream::connect(listener.local_addr()?).await?;
//! let (far, _) = listener.accept().await?;
//! smol::spawn(async move { server.serve(streams(far.clone(), far)).await }).detach();
//!
//! let client = Client::connect(streams(near.clone(), near)).await?;
//! let result = client.call_tool("greet", serde_json::json!({ "name": "you" })).await?;
//! assert_eq!(result.text(), "hello, you");
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod reactor;
mod streams;

pub use mcp_driver::{Smol, api::*};
use smol::io::{AsyncRead, AsyncWrite};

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
    mcp_driver::Streams::new(Adapted(Box::pin(reader)), Adapted(Box::pin(writer)), Smol::default)
}

/// For a client: `server`, in this process, as for a test. Its end stops when the client does.
///
/// ```
/// use mcp_stdio_smol::{Call, Client, Server, handler, in_memory};
///
/// # smol::block_on(async {
/// let server = Server::new("example", "1.0");
/// server.raw_tool("me", handler(async |cx: Call| format!("{:?}", cx.request().principal())));
///
/// let client = Client::connect(in_memory(&server).with_principal("alice")).await?;
/// assert_eq!(client.call_tool("me", ()).await?.text(), r#"Some("alice")"#);
/// # Ok::<(), mcp_stdio_smol::Error>(()) }).unwrap();
/// ```
#[cfg(feature = "server")]
pub fn in_memory(server: &Server) -> InMemory {
    InMemory::new(server, Smol::default)
}
