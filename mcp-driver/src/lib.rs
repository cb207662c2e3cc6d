//! The async layer of the Model Context Protocol: a [`Client`] and a `Server` over the pure machines
//! of `mcp-session`, on any runtime and transport.
//!
//! Most programs depend on an adapter instead, such as `mcp-stdio-tokio`, which re-exports what they
//! need. A library that leaves the runtime to its user depends on this crate and takes a
//! [`Connector`]:
//!
//! ```
//! use mcp_driver::{Client, Connector, Error};
//!
//! async fn tool_names(connector: impl Connector) -> Result<Vec<String>, Error> {
//!     let client = Client::connect(connector).await?;
//!     let list = client.list_tools().await?;
//!     client.close().await;
//!     Ok(list.tools.into_iter().map(|tool| tool.name).collect())
//! }
//! ```
//!
//! No feature is on by default. `server` adds the server, `schemars` and `validation` its tools'
//! schemas, `proxy` a server that stands for another, `skills` and `apps` those extensions, and
//! `tokio` and `smol` a [`Runtime`]. `opentelemetry-0_33` adds trace context and histograms to the
//! spans that `tracing` gets, always by `opentelemetry` 0.33 and `tracing-opentelemetry` 0.34. On
//! `wasm32-unknown-unknown` the runtime is `JavaScript`, which needs no feature.
//!
//! To port it, implement [`Runtime`] for an executor and [`Reactor`] for its pipes. A new transport
//! is [`Streams`] over bytes or [`Messages`] over whole messages, in a [`Dialer`] if it can connect
//! again. One with a channel for each request implements [`Connector`] and [`Transport`].

#![warn(clippy::missing_errors_doc)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod capabilities;
mod capture;
mod client;
mod clock;
mod contain;
mod dialer;
mod duplex;
#[cfg(feature = "server")]
mod in_memory;
mod local;
mod messages;
#[cfg(any(unix, windows))]
mod os;
mod process;
mod reactor;
mod runtime;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod stdio;
mod stream;
mod sync;
mod telemetry;
mod transport;

#[doc(inline)]
pub use api::*;
pub use bytes::Bytes;
pub use clock::{Clock, Timer};
pub use dialer::Dialer;
pub use mcp_proto::{Frame, Malformed, Message, Packet};
pub use mcp_session::{ExchangeId, Input, LinkTraits, Transmit};
pub use messages::{MessageSocket, Messages};
pub use process::ChildConnector;
pub use reactor::Reactor;
#[cfg(unix)]
pub use reactor::{Interest, Watch};
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
pub use runtime::JavaScript;
pub use runtime::Runtime;
#[cfg(feature = "smol")]
pub use runtime::Smol;
#[cfg(feature = "tokio")]
pub use runtime::Tokio;
#[cfg(feature = "server")]
pub use server::Connection;
#[cfg(feature = "server")]
pub use stdio::StdioConnector;
pub use stream::{ByteRead, ByteWrite, Streams};
pub use transport::{Connecting, Transport};

/// What the other crates of this workspace share with this one. It is no part of the API.
#[doc(hidden)]
pub mod internal {
    #[cfg(windows)]
    pub use crate::os::open_private;
    pub use crate::process::Escaping;
    #[cfg(feature = "server")]
    pub use crate::server::{Heard, Hearing, Replica};
    pub use crate::{
        contain::panic_message,
        process::{Descriptor, Pipe, PipeReader, PipeWriter, Process, Spawned, System, Watched},
        stream::{MemoryPipeEnd, memory_pipe},
        sync::{Latch, Monitor, Mutex, Waiter},
    };
    #[cfg(feature = "server")]
    pub use crate::{runtime::HandlerStage, server::TaskRunner};
    #[cfg(feature = "server")]
    pub use mcp_session::server::bus::ReplicaId;
}

/// What an application needs, as opposed to a port. Adapter crates re-export all of it.
pub mod api {
    #[doc(inline)]
    pub use mcp_proto::{
        Era, ErrorCode, Json, Limits, MemoryBudget, Notification, Number, Object, Printable,
        RpcError, ShapeError, SyntaxError, Version, meta, method, types,
    };
    #[cfg(feature = "server")]
    #[doc(inline)]
    pub use mcp_session::server::{Item, ItemKind, Request, StateKey, TaskRecord, TemplateError};
    #[cfg(all(feature = "server", feature = "skills"))]
    #[doc(inline)]
    pub use mcp_session::skills::SkillFiles;
    #[doc(inline)]
    pub use mcp_session::{
        Cancellation, Canceller, Delivery, Descendant, Error, ErrorKind, Exit, Report, Step, Time,
        client::{HealthCheck, ServerInfo},
        supervisor::{Backoff, State as ClientState},
    };
    #[cfg(feature = "schemars")]
    pub use schemars;

    pub use crate::process::{Command, Stderr, StderrOutput};
    #[cfg(feature = "schemars")]
    pub use crate::server::Elicited;
    #[cfg(feature = "server")]
    pub use crate::server::{BusListener, ChangeBus, MemoryChangeBus};
    #[cfg(feature = "server")]
    pub use crate::server::{
        Call, Handler, MemoryTaskStore, Question, Server, ServerBuilder, Stop, TaskStore,
    };
    #[cfg(feature = "server")]
    pub use crate::server::{Caller, ConnectionId, Next, Outcome};
    #[cfg(feature = "server")]
    pub use crate::server::{MemorySessionStore, SessionStore};
    #[cfg(feature = "proxy")]
    pub use crate::server::{ServerProxy, ServerProxyBuilder};
    pub use crate::{
        capture::callback,
        client::{
            CallFuture, CancelToken, Client, ClientBuilder, ClientStatus, Event, Events, Started,
            Subscription,
        },
        local::{ThreadBound, local_callback},
        runtime::BoxFuture,
        transport::Connector,
    };
    #[cfg(feature = "server")]
    pub use crate::{
        in_memory::InMemory,
        server::{handler, local_handler, with_state},
    };
}

/// A builder's methods that each set the field of `self.options` with the same name.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $value:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $value) -> Self {
            self.options.$name = $name.into();
            self
        }
    )*};
}
use setters;
