//! What is told of a request in a span, an event and a histogram, by OpenTelemetry's conventions for
//! MCP. `mcp-driver` does the telling.
//!
//! A [`Policy`] makes bounded text of an [`Operation`] and of its [`Ending`], and these give the
//! attributes. A [`Vocabulary`] decides which of a peer's words may name a span or label a metric.

mod facts;
mod policy;
mod vocabulary;

pub use facts::{Attributes, Ending, Fault, LinkFacts, Operation, Role, Severity};
pub(crate) use policy::context_of;
pub use policy::{MAX_CAUSE, MAX_NAME, Policy, Redact, bounded, id_text, put_context};
#[cfg(feature = "server")]
pub(crate) use vocabulary::OTHER;
pub use vocabulary::{Labels, Vocabulary};
