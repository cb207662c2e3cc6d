//! Which servers a host has, from the files that users already have or from code.
//!
//! A [`Reader`] turns one file into a [`Config`], and [`Config::merge`] stacks them. A fault in one
//! entry fails that server alone. Printing any of these types hides secrets and escapes control
//! characters; their accessors return the real values.
//!
//! ```
//! use mcp_provider::config::{Reader, Variable};
//!
//! # #[cfg(feature = "json")] {
//! let file = br#"{ "mcpServers": {
//!     "git": { "command": "mcp-server-git", "args": ["--as", "${WHO}"] }, // a comment
//!     "db":  { "url": "https://db.example/mcp", "headers": { "X-Key": "${DB_KEY}" } },
//! } }"#;
//! let reader = Reader::new(|variable| (variable == Variable::Env("WHO")).then(|| "me".into()));
//! let config = reader.parse("servers.json", file)?;
//!
//! let git = config.get("git").unwrap().server().unwrap();
//! assert_eq!(git.transport.to_string(), "mcp-server-git --as ${WHO}");
//! assert_eq!(
//!     config.get("db").unwrap().server().unwrap_err().to_string(),
//!     r#"servers.json: server "db", field headers.X-Key: the variable DB_KEY is not set"#,
//! );
//! # }
//! # Ok::<(), mcp_provider::config::Error>(())
//! ```

mod dialect;
mod encoding;
mod entry;
mod env_file;
mod error;
mod extra;
mod field;
mod filter;
mod http;
mod layers;
mod left_out;
mod location;
mod oauth;
mod reader;
mod redact;
mod rules;
mod section;
mod server;
mod setting_names;
mod sources;
mod stdio;
mod syntax;
mod system;
mod tree;
pub(crate) mod tuning;
mod variables;
#[cfg(feature = "yaml")]
mod yaml;

pub use self::http::{Flavor, Http};
pub use dialect::Dialect;
pub use error::{Error, ErrorKind};
pub use filter::ToolFilter;
pub use layers::{Config, Entry};
pub use oauth::{IdentityProvider, OAuth};
pub use reader::Reader;
pub use server::{ServerConfig, Transport};
pub use setting_names::SettingNames;
pub use sources::Variable;
pub use stdio::Stdio;
#[cfg(all(feature = "oauth", any(feature = "tokio", feature = "smol")))]
pub(crate) use system::read_text;
pub use system::system_variable;

#[cfg(feature = "server")]
pub use crate::in_process::InProcess;
