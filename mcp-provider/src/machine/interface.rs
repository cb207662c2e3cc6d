//! What the machine is told, and what it asks for.

use std::sync::Arc;
use std::time::Duration;

use mcp_driver::types::ToolList;
use mcp_driver::{Error, ErrorKind, Printable, Report, ServerInfo};

use super::listing::SavedListing;
use crate::config::ServerConfig;
use crate::status::{Shutdown, StatusChange};
use crate::tool::RegisteredTool;

/// Names one client, so that the late inputs of one that has closed cannot touch its successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClientId(pub(super) u64);

/// Names one [`Request`], from the time when it is made until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TicketId(pub(super) u64);

/// The settings that [`ProviderBuilder`](crate::ProviderBuilder) describes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub(crate) startup_timeout: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) list_timeout: Duration,
    pub(crate) default_ttl: Duration,
    pub(crate) saves_listings: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            startup_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(30),
            shutdown_timeout: Duration::from_secs(6),
            list_timeout: Duration::from_secs(5),
            default_ttl: Duration::from_secs(300),
            saves_listings: false,
        }
    }
}

impl Options {
    pub(crate) fn startup_of(&self, config: &ServerConfig) -> Duration {
        config.startup_timeout.unwrap_or(self.startup_timeout)
    }
}

/// What happened to a client.
#[derive(Clone, Debug)]
pub(crate) enum Input {
    /// Its task has begun to run. This is the first input, unless the task is dropped before that.
    Spawned,
    Connecting,
    Ready(Arc<ServerInfo>),
    Down(Error),
    /// A process has ended, and the client lives on.
    Stopped(Report),
    /// The subscription is in force, and the server has or has not promised to announce changes.
    Subscribed {
        announces: bool,
    },
    /// The subscription is in force again after an interruption.
    Gap,
    /// The subscription was refused or has ended for good.
    Unsubscribed,
    ToolsChanged,
    /// Answers [`Order::Fetch`].
    Listed(Result<ToolList, Error>),
    /// Answers [`Order::CatchUp`].
    CaughtUp,
    /// This is the last input.
    Closed(Report),
}

/// What a client's task is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// Make the client, connect it and subscribe to its tools. This answers [`Input::Spawned`],
    /// unless the task has been told to close by then.
    Connect,
    /// List the tools.
    Fetch,
    /// Report every change that has arrived so far.
    CatchUp,
    Close,
    /// Report nothing more: it took too long to close.
    Abandon,
}

/// The servers that a host waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Servers {
    All,
    Required,
}

/// What a user of the provider or of its registry waits for.
#[derive(Clone, Debug)]
pub(crate) enum Request {
    /// The listings are to be as fresh as they can soon be.
    Listing,
    /// The tool that the registry has under this name is to be called.
    Tool(String),
    /// That tool is to be shown for approval, as its running server has it. The grant holds no client.
    Definition(String),
    /// The tool of this earlier grant has been approved, and is to be called unless it has changed.
    Approved(Box<Grant>),
    /// Something else is being waited for, which must end when the shutdown begins.
    Shutdown,
    /// This server is to be asked something else.
    Server(String),
    /// A native tool is running, and only its timeout is to be kept.
    Native,
    /// These servers are to be ready.
    Ready(Servers),
}

impl Request {
    /// The registry's name of the tool that it is about.
    pub(super) fn tool(&self) -> Option<&str> {
        match self {
            Self::Tool(name) | Self::Definition(name) => Some(name),
            Self::Approved(grant) => grant.tool.as_ref().map(|tool| tool.name.as_str()),
            _ => None,
        }
    }

    /// The error for a request that names nothing which exists.
    pub(crate) fn unknown(&self) -> Error {
        let message = match (self.tool(), self) {
            (Some(name), _) => format!("there is no tool named \"{}\"", Printable::line(name)),
            (_, Self::Server(name)) => {
                format!("there is no server named \"{}\"", Printable::line(name))
            }
            _ => "there is no such server".into(),
        };
        Error::new(ErrorKind::InvalidInput, message)
    }
}

/// How a [`Request`] that did not fail is answered.
#[derive(Clone, Debug)]
pub(crate) enum Reply {
    /// The listings are fresh, or the servers are ready.
    Done,
    Granted(Grant),
    /// The provider can keep no more time, and a native call has this much of its timeout left.
    Untimed(Duration),
}

/// Permission to use a client, which is not stopped for idleness or drained away until the release.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    pub(crate) client: ClientId,
    pub(crate) config: Arc<ServerConfig>,
    /// The tool, if one was requested.
    pub(crate) tool: Option<RegisteredTool>,
    /// The deadline to give the call, in place of the client's.
    pub(crate) timeout: Option<Duration>,
}

#[derive(Debug)]
pub(crate) enum Action {
    /// Start a task for a new client.
    Spawn {
        client: ClientId,
        name: String,
        config: Arc<ServerConfig>,
    },
    Order(ClientId, Order),
    /// Have this client's task save what it has listed.
    Save(ClientId, SavedListing),
    /// Each ticket gets at most one answer.
    Answer(TicketId, Result<Reply, Error>),
    Status(StatusChange),
    ToolsChanged,
    /// The shutdown has ended. Only answers can follow.
    Finished(Shutdown),
}
