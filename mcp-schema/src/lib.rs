//! Model Context Protocol tools in the forms that model APIs accept, and the way back. There is no
//! IO here, and no need for `std`.
//!
//! A server may describe a tool with any JSON Schema, but each model API takes only some, and
//! refuses a whole request for one tool that it dislikes. A [`Toolset`] holds the tools of one
//! request under one API's [`Profile`], and does the three translations of a turn:
//!
//! ```
//! use mcp_schema::types::{Tool, ToolResult};
//! use mcp_schema::{ModelCall, Profile, Toolset};
//! use serde_json::json;
//!
//! let tool = Tool::new("git.log").input_schema(json!({
//!     "type": "object",
//!     "properties": { "limit": { "type": "integer" }, "author": { "type": "string" } },
//! }));
//!
//! // The declarations go into the request.
//! let tools = Toolset::new(Profile::OpenAiStrict, [tool]);
//! assert_eq!(tools.declarations()[0]["function"]["name"], "git_log");
//!
//! // What the model asks for becomes what the server's own schema wants.
//! let asked = ModelCall::new("call_1", "git_log", r#"{"limit":"5","author":null}"#);
//! let call = tools.resolve(&asked)?;
//! assert_eq!(call.name, "git.log");
//! assert_eq!(call.arguments.to_string(), r#"{"limit":5}"#);
//!
//! // The server's result goes into the next request.
//! let message = tools.reply(&asked, &ToolResult::from("no commits yet"));
//! assert_eq!(
//!     message.to_string(),
//!     r#"{"role":"tool","tool_call_id":"call_1","content":"no commits yet"}"#,
//! );
//! # Ok::<(), mcp_schema::Error>(())
//! ```
//!
//! For a person in place of a model, a [`Form`] lists the fields of a schema and reads typed text
//! into their values, and a [`Blob`] gives the bytes of an image or a file in a result.
//!
//! Schemas, arguments and results are a peer's, so the work on each is bounded by a multiple of its
//! size, and nothing that a `$ref` names is ever fetched.

#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

extern crate alloc;

mod blob;
mod budget;
mod check;
mod declare;
mod derived;
pub mod draw;
mod error;
mod fit;
mod form;
mod names;
mod own;
mod pattern;
mod profile;
mod result;
mod schema;
mod toolset;
mod value;

pub use blob::Blob;
#[doc(hidden)]
pub use derived::{Derived, DerivedForm};
pub use error::{Error, ErrorKind};
pub use form::{Choice, Field, Form};
pub use mcp_proto::{Json, Object, types};
#[doc(hidden)]
pub use own::OwnSchema;
pub use profile::Profile;
pub use result::check_result;
pub use schema::{Lint, lint};
pub use toolset::{ModelCall, ToolCall, Toolset};
