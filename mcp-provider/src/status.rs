//! What a provider says about its servers.

use std::fmt;
use std::sync::Arc;

use mcp_driver::{Error, Object, Report, ServerInfo};
use serde::{Serialize, Serializer};

/// Where a server stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ServerState {
    /// The config has it switched off.
    Disabled,
    /// It is starting, or waiting for its predecessor to end.
    Connecting,
    /// Its tools are listed and it takes calls.
    Ready,
    /// It wants credentials that the host does not have.
    NeedsAuthorization,
    /// It was ready, and has died or cannot be reached. It is tried again, and its tools stay listed.
    BackingOff,
    /// Its entry is at fault, or it did not start. A reload or a reconnect tries again.
    Failed,
    /// It is not running and starts when needed, or the provider has shut down.
    Stopped,
}

/// One server at one moment. Printing or serializing it shows none of the config's secrets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerStatus {
    /// The server's name in the config.
    pub name: String,
    /// Where the server stands.
    pub state: ServerState,
    /// Whether the host cannot work without it.
    pub required: bool,
    /// Its command line or URL, unless its entry is at fault.
    pub transport: Option<String>,
    /// How many of its tools the registry lists.
    pub tools: usize,
    /// Whether those are from a [saved listing](crate::ProviderBuilder::listing_store), which the
    /// server has not confirmed yet.
    pub has_saved_listing: bool,
    /// Why entries of its listing were left out, other than by its allow and deny lists: they are
    /// broken, repeated or [hidden](crate::types::Tool::hidden_reason).
    pub skipped: Vec<String>,
    /// The [warnings](crate::config::ServerConfig::warnings) of its config. Show these to the person.
    pub warnings: Vec<String>,
    /// What it said of itself when it last connected. This is a peer's text.
    #[doc(alias("serverInfo", "InitializeResult", "DiscoverResult"))]
    pub server: Option<Arc<ServerInfo>>,
    /// The cause of its state, with the exit status and the stderr tail of its last process. A
    /// server that is ready has one if its listing could not be refreshed.
    pub error: Option<Error>,
}

/// An item of [`StatusChanges`](crate::StatusChanges).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StatusChange {
    /// A server is new, or now stands like this.
    Updated(ServerStatus),
    /// The server of this name is no longer in the config.
    Removed(String),
}

/// What a reload did to each server, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reload {
    /// The servers that are new in the config.
    pub added: Vec<String>,
    /// The servers that are gone from the config. They finish their calls and close.
    pub removed: Vec<String>,
    /// The servers that have another command, URL, era, tuning or fault, or were switched on or off.
    pub changed: Vec<String>,
    /// The servers that differ only in timeouts, flags or tool lists. They keep their process and calls.
    pub adjusted: Vec<String>,
    /// The servers that had failed, and are tried again.
    pub retried: Vec<String>,
    /// The servers that are left alone.
    pub unchanged: Vec<String>,
}

/// How the servers that were running at a shutdown ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shutdown {
    /// The servers that closed, in the order in which they did.
    pub closed: Vec<(String, Report)>,
    /// The servers that were still closing at the deadline. That goes on while the runtime lives.
    pub unfinished: Vec<String>,
}

impl StatusChange {
    /// Gives the name of the server.
    pub fn name(&self) -> &str {
        match self {
            Self::Updated(status) => &status.name,
            Self::Removed(name) => name,
        }
    }
}

impl fmt::Display for ServerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Disabled => "disabled",
            Self::Connecting => "connecting",
            Self::Ready => "ready",
            Self::NeedsAuthorization => "needs authorization",
            Self::BackingOff => "backing off",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        })
    }
}

/// It is the string that it displays as.
impl Serialize for ServerState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// It is an object with `name`, `state`, `required`, `tools`, `transport`, `cause`, `stderr`,
/// `warnings`, `skipped`, `hasSavedListing`, `protocolVersion` and `serverInfo`. What is not known is
/// `null`, and more members may come.
impl Serialize for ServerStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (error, server) = (self.error.as_ref(), self.server.as_ref());
        Object::new()
            .with("name", &self.name)
            .with("state", self.state.to_string())
            .with("required", self.required)
            .with("tools", self.tools)
            .with("transport", self.transport.clone())
            .with("cause", error.map(|error| error.summary().to_string()))
            .with("stderr", error.and_then(Error::stderr_tail))
            .with("warnings", self.warnings.clone())
            .with("skipped", self.skipped.clone())
            .with("hasSavedListing", self.has_saved_listing)
            .with("protocolVersion", server.map(|server| server.version.to_string()))
            .with("serverInfo", server.and_then(|server| server.implementation.clone()))
            .serialize(serializer)
    }
}

/// It shows the name, the state and the cause, which may go on over several lines.
impl fmt::Display for ServerStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "server \"{}\": {}", self.name, self.state)?;
        self.error.iter().try_for_each(|error| write!(f, ": {error}"))
    }
}

/// It shows one line, such as `added: a, b; removed: c`, which leaves out what is unchanged.
impl fmt::Display for Reload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            ("added", &self.added),
            ("removed", &self.removed),
            ("changed", &self.changed),
            ("adjusted", &self.adjusted),
            ("retried", &self.retried),
        ];
        let parts = parts.iter().filter(|(_, names)| !names.is_empty());
        let parts: Vec<_> =
            parts.map(|(what, names)| format!("{what}: {}", names.join(", "))).collect();
        if parts.is_empty() { f.write_str("nothing changed") } else { parts.join("; ").fmt(f) }
    }
}
