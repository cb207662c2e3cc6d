//! The Model Context Protocol as pure state machines: a [`client`], a `server` with its tasks, a
//! [`child`] process with its [`teardown`], and the [`supervisor`] that restarts it. They do no IO,
//! read no clock and need no `std`: time and entropy are arguments, so the same inputs give the
//! same outputs.
//!
//! Every machine is driven alike. Tell it what happened with `handle` and `handle_timeout`, then
//! ask what follows with the `poll_` methods.
//!
//! ```
//! use mcp_proto::{Limits, Object, Packet, types::Implementation};
//! use mcp_session::{Time, client::{CallOptions, Event, Options, Session}};
//!
//! let now = Time::ZERO;
//! let mut client = Session::new(Options::new(Implementation::new("example")), 0);
//! let call = client.call(now, "tools/list", Object::new(), CallOptions::default());
//!
//! // The call needs a link. A real host would start a process here.
//! let Some(Event::Connect(link)) = client.poll_event() else { panic!() };
//! client.handle_opened(now, link, Default::default());
//!
//! // Write each transmit to the server, and feed back what it says.
//! for (method, reply) in [
//!     ("server/discover", r#"{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"]}}"#),
//!     ("tools/list", r#"{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"echo"}]}}"#),
//! ] {
//!     let transmit = client.poll_transmit(now).unwrap();
//!     assert_eq!(transmit.frame().unwrap().method(), Some(method));
//!     client.handle(now, link, Packet::decode(reply.as_bytes(), &Limits::default()).into());
//! }
//!
//! assert!(matches!(client.poll_event(), Some(Event::Ready(_))));
//! let Some(Event::Finished(id, Ok(result))) = client.poll_event() else { panic!() };
//! assert_eq!((id, result["tools"][0]["name"].as_str()), (call, Some("echo")));
//! assert_eq!(client.poll_timeout(), None);
//! ```

#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]
#![cfg_attr(docsrs, feature(doc_cfg))]

extern crate alloc;

mod alarm;
#[cfg(feature = "apps")]
pub mod apps;
mod backlog;
pub mod child;
pub mod client;
#[cfg(any(feature = "apps", feature = "skills"))]
mod contents;
mod duplex;
mod error;
mod id_map;
mod line_writer;
mod link;
mod report;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "skills")]
pub mod skills;
pub mod supervisor;
pub mod teardown;
#[doc(hidden)]
pub mod telemetry;
mod time;

pub use alarm::Alarm;
pub use backlog::Backlog;
#[doc(inline)]
pub use child::Child;
pub use duplex::Duplex;
pub use error::{Cancellation, Canceller, Delivery, Error, ErrorKind};
pub use id_map::{IdMap, Numbered};
pub use line_writer::LineWriter;
pub use link::{CallId, ExchangeId, Input, LinkTraits, Transmit};
pub use report::{Descendant, Exit, Report, Step};
pub use time::Time;
