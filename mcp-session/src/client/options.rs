//! The settings of a client, and of one call.

use alloc::{boxed::Box, string::ToString, vec::Vec};
use core::time::Duration;

use mcp_proto::{
    MemoryBudget, Object, Stamp, TASKS_EXTENSION, Version, meta,
    types::{ClientCapabilities, Implementation, LogLevel},
};

use crate::supervisor::Backoff;

/// The settings of a client. `Duration::MAX` turns a deadline off.
///
/// ```
/// use core::time::Duration;
///
/// use mcp_proto::{Version, types::Implementation};
/// use mcp_session::client::{Options, Session};
///
/// let mut options = Options::new(Implementation::new("my-host").version("1.0"));
/// options.call_timeout = Duration::from_secs(10);
/// options.versions = vec![Version::V2026_07_28];
/// let client = Session::new(options, 0);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The name and version that the client gives to servers.
    #[doc(alias = "clientInfo")]
    pub info: Implementation,
    /// The questions that the client can answer, and its extensions. The Tasks extension is added
    /// according to `tasks`.
    pub capabilities: ClientCapabilities,
    /// The revisions that the client may speak. By default it speaks all.
    #[doc(alias = "protocolVersion")]
    pub versions: Vec<Version>,
    /// Whether a server may turn calls into tasks. By default it may.
    pub tasks: bool,
    /// The least serious log messages to ask for. By default none are asked for.
    pub log_level: Option<LogLevel>,
    /// How long to wait for an answer to `server/discover` before the server is taken for a legacy
    /// one. The default is 3 s.
    pub probe_timeout: Duration,
    /// How long a whole connect may take, with any restart that `server/discover` causes. The
    /// default is 30 s.
    pub connect_timeout: Duration,
    /// How long a call may take, counted from its start or its latest progress. The default is 60
    /// s.
    pub call_timeout: Duration,
    /// How long a call may take, however much progress it reports. The default is 10 min.
    pub max_call_time: Duration,
    /// How long a call's timer may pause, in all, while questions are answered. The default is 1 h.
    pub input_timeout: Duration,
    /// The memory that the client may hold of what its server sends. The default is 512 MiB.
    pub memory_budget: MemoryBudget,
    /// How many calls and subscriptions there may be at once. The default is 1,024.
    pub max_in_flight: usize,
    /// How many pages one list may have. The default is 1,000.
    pub max_pages: usize,
    /// How often the server may come back with questions in one call. The default is 16.
    pub max_rounds: u32,
    /// How restarts are spaced.
    pub backoff: Backoff,
    /// How to find a server that is alive but stuck. By default there is no such check.
    pub health_check: Option<HealthCheck>,
}

impl Options {
    /// Makes the default settings, for a client that calls itself `info`.
    pub fn new(info: Implementation) -> Self {
        Self {
            info,
            capabilities: ClientCapabilities::new(),
            versions: Version::ALL.to_vec(),
            tasks: true,
            log_level: None,
            probe_timeout: Duration::from_secs(3),
            connect_timeout: Duration::from_secs(30),
            call_timeout: Duration::from_secs(60),
            max_call_time: Duration::from_secs(600),
            input_timeout: Duration::from_secs(3600),
            memory_budget: MemoryBudget::default(),
            max_in_flight: 1024,
            max_pages: 1000,
            max_rounds: 16,
            backoff: Backoff::default(),
            health_check: None,
        }
    }

    /// What each request says of its sender, which is nothing in the legacy era.
    pub(super) fn stamp(&self, version: Version, capabilities: &ClientCapabilities) -> Stamp {
        if !version.is_modern() {
            return Stamp::default();
        }
        let mut capabilities = Object::from(capabilities.clone());
        if self.tasks {
            capabilities.update("extensions", |all| all.insert(TASKS_EXTENSION, Object::new()));
        }
        version.fit_client_capabilities(&mut capabilities);
        let mut members = Object::new()
            .with(meta::PROTOCOL_VERSION, version.as_str())
            .with(meta::CLIENT_INFO, self.info.clone())
            .with(meta::CLIENT_CAPABILITIES, capabilities);
        if let Some(level) = &self.log_level {
            members.insert(meta::LOG_LEVEL, level.clone());
        }
        Stamp::new(members)
    }
}

/// A probe of a server that has gone quiet. If it gets no answer, or two in a row cannot even be
/// sent, the server is restarted.
///
/// It is a `ping` where the revision and the server have that, and else a tool listing. It is held
/// back while calls are running, unless one has timed out, since many servers do one thing at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HealthCheck {
    /// How long the server may be quiet before it is probed.
    pub interval: Duration,
    /// How long the server has to answer the probe.
    pub timeout: Duration,
    /// Whether `ping` may be used. Some servers exit on it.
    pub ping: bool,
}

impl HealthCheck {
    /// Makes a check that may use `ping`.
    pub fn new(interval: Duration, timeout: Duration) -> Self {
        Self { interval, timeout, ping: true }
    }
}

/// The settings of one call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CallOptions {
    /// A deadline that progress and tasks do not extend, in place of the client's.
    pub timeout: Option<Duration>,
    /// Whether it may be sent again after it may have run. Methods that only read always may.
    pub repeatable: bool,
    /// Whether to emit its progress. A tool call asks for progress anyway, to extend its deadline.
    #[doc(alias = "progressToken")]
    pub progress: bool,
    /// Whether to end with the server's first result: one page of a list, a task that has only
    /// begun, or a request for input.
    pub single_exchange: bool,
    /// Whether to end with the task, if the server starts one, rather than follow it.
    pub detach: bool,
    /// The questions that can be answered for this call, in place of the client's capabilities. A
    /// legacy server knows only the client's.
    pub capabilities: Option<Box<ClientCapabilities>>,
    /// Members to add to the request's `_meta`, such as trace context.
    #[doc(alias = "_meta")]
    pub meta: Object,
    /// Whether it is a call of the Skills extension, which only reads, has its pages joined, and
    /// fails unsent if the server does not declare its method.
    #[doc(hidden)]
    pub needs_skills: bool,
}

impl CallOptions {
    pub(super) fn add_meta_to(&self, params: &mut Object) {
        for (key, value) in self.meta.iter() {
            params.update("_meta", |meta| meta.insert(key.to_string(), value.clone()));
        }
    }
}
