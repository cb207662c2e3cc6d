//! The protocol's types, as one model that covers every revision.
//!
//! Each struct has public fields, a `new` that takes what is required, and a setter for each other
//! field. It converts from [`Json`](crate::Json) with `try_from` and back with `from`. What a peer
//! sent comes back out whole and in order: a member that is unknown, or optional and of the wrong
//! type, waits in `extra`.
//!
//! A few types have shorter names than in the specification, such as [`ToolResult`] for
//! `CallToolResult`. A search of these pages for the specification's name finds them.
//!
//! ```
//! use mcp_proto::{Json, types::ToolResult};
//!
//! let text = r#"{"x":1,"content":[{"text":"hi","type":"text"},{"type":"hologram"}]}"#;
//! let result = ToolResult::try_from(text.parse::<Json>()?)?;
//! assert_eq!(result.text(), "hi");
//! assert_eq!(Json::from(result).to_string(), text);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod app;
mod change;
mod completion;
mod content;
mod entries;
mod hints;
mod peer;
mod prompt;
mod question;
mod record;
mod report;
mod resource;
mod shape;
mod skill;
mod task;
mod tool;

pub use app::*;
pub use change::*;
pub use completion::*;
pub use content::*;
pub use entries::*;
pub use hints::*;
pub use peer::*;
pub use prompt::*;
pub use question::*;
pub use report::*;
pub use resource::*;
pub use skill::*;
pub use task::*;
pub use tool::*;
