//! The server: a [`Session`] for each connection, a [`Catalog`] that routes its requests, and
//! [`Tasks`] for the calls that go on as tasks.
//!
//! The session answers what is the same for every server, such as discovery, the handshake and
//! subscriptions. The rest it hands out as [`Event::Run`]. A server without async leaves those to a
//! [`Dispatcher`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use mcp_proto::{Limits, Packet, types::{Implementation, ToolResult}};
//! use mcp_session::{Time, server::{Event, Options, Outcome, Session, StateKey}};
//!
//! let options = Options::new(Implementation::new("example"), StateKey::new([7; 32]));
//! let mut server = Session::new(Arc::new(options), None);
//!
//! let line = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"greet","_meta":{
//!     "io.modelcontextprotocol/protocolVersion":"2026-07-28",
//!     "io.modelcontextprotocol/clientCapabilities":{}}}}"#;
//! server.handle(Time::ZERO, Packet::decode(line, &Limits::default()).into());
//!
//! let Some(Event::Run(run)) = server.poll_event() else { panic!() };
//! assert_eq!(run.request.params()["name"], "greet");
//! server.finish(Time::ZERO, run.id, Outcome::Result(ToolResult::from("hello").into()));
//! assert!(server.poll_transmit().unwrap().frame().unwrap().to_string().contains("hello"));
//! ```

mod any_session;
#[doc(hidden)]
pub mod bus;
mod calls;
mod catalog;
mod changes;
mod digest;
mod dispatcher;
mod event;
mod handshake;
mod inputs;
mod item;
mod job;
mod key;
mod observer;
mod options;
mod outbox;
mod output;
mod own;
mod page;
#[cfg(feature = "proxy")]
#[doc(hidden)]
pub mod proxy;
mod questions;
mod request;
mod rounds;
mod session;
mod settled;
mod skills;
mod stall;
mod state;
mod subscriptions;
mod table;
pub mod tasks;
mod template;
mod trail;
mod view;

pub use any_session::AnySession;
#[doc(hidden)]
pub use any_session::Sealed;
pub use catalog::{Catalog, Route};
pub use changes::Changes;
pub use dispatcher::{Dispatcher, Work};
pub use event::{Event, Outcome, Run};
pub use inputs::Inputs;
pub use item::{Item, ItemKind};
pub use job::Job;
pub use key::StateKey;
#[doc(hidden)]
pub use observer::Observation;
pub use options::{Offer, Options};
#[doc(hidden)]
pub use own::is_own_method;
pub use request::Request;
#[doc(hidden)]
pub use rounds::{Round, Rounds};
pub use session::Session;
#[doc(hidden)]
pub use settled::Settled;
#[doc(inline)]
pub use tasks::{TaskRecord, Tasks};
pub use template::{TemplateError, UriTemplate};
#[doc(hidden)]
pub use trail::Trail;
#[doc(hidden)]
pub use view::{Destination, View};
