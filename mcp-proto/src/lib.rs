//! The Model Context Protocol on the wire: JSON, the JSON-RPC envelope, line and SSE framing and
//! the protocol's types for all five revisions. There is no IO here, and no need for `std`.
//!
//! Bytes come in as a [`Packet`] and go out as a [`Frame`]. Reading is lenient and loses nothing;
//! writing is made strict by [`Version::fit_params`] and [`Version::fit_result`].
//!
//! ```
//! use mcp_proto::{Frame, Limits, Message, Object, Packet, Response, Version, types::ToolResult};
//!
//! let line = br#"{"jsonrpc":"2.0","id":"7","method":"tools/call","params":{"name":"greet"}}"#;
//! let Packet::Message(Message::Request(request)) = Packet::decode(line, &Limits::default()) else {
//!     panic!("that is a request");
//! };
//!
//! let mut result = Object::from(ToolResult::from("hello"));
//! Version::V2025_11_25.fit_result(&request.method, &mut result);
//! let response = Response::new(Some(request.id), Ok(result));
//! assert_eq!(
//!     Frame::from(Message::Response(response)).to_string(),
//!     r#"{"jsonrpc":"2.0","id":"7","result":{"content":[{"type":"text","text":"hello"}]}}"#,
//! );
//! ```

#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

extern crate alloc;

mod budget;
mod frame;
mod gather;
mod json;
mod limits;
mod lines;
mod listing;
mod message;
mod names;
mod packet;
mod printable;
mod redact;
mod revision;
mod rpc_error;
mod shape_error;
mod skim;
mod sse;
pub mod types;
mod version;

pub use budget::{Charge, MemoryBudget, Share, Shares, Shortage, is_fair};
pub use frame::{Frame, Stamp};
pub use gather::Gathered;
pub use json::{Json, Number, Object, Repeats, SyntaxError};
pub use limits::Limits;
pub use lines::LineDecoder;
pub use listing::ToolListing;
pub use message::{Message, Notification, Request, RequestId, Response};
pub use names::{APPS_EXTENSION, SKILLS_EXTENSION, TASKS_EXTENSION, meta, method};
pub use packet::{Malformed, Packet};
pub use printable::Printable;
#[doc(hidden)]
pub use redact::redact;
pub use rpc_error::{ErrorCode, RpcError};
pub use shape_error::ShapeError;
pub use sse::{SseDecoder, SseEvent};
pub use version::{Era, Version};
