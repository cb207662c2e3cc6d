//! A fault campaign against a real server, in any language. `mcpctl check` is a command over it.
//!
//! [`ServerCheck`] starts or reaches a server many times, in each era that it speaks. It calls tools
//! with arguments from their schemas, cancels, overlaps and splits requests, sends broken lines, and
//! ends the server in each way. What breaks a [`Rule`] is shrunk, played again, and reported.
//!
//! ```no_run
//! use mcp_driver::Connector;
//! use mcp_testkit::server_check::ServerCheck;
//!
//! /// `server` is such as `mcp_stdio_tokio::child(command)` or `HttpConnector::tokio(endpoint)`.
//! async fn assert_sound(server: impl Connector) {
//!     let report = ServerCheck::new().call("search").run(server).await.unwrap();
//!     assert!(report.findings.is_empty(), "{report}");
//! }
//! ```
//!
//! **Only tools that are marked read-only, or named with [`ServerCheck::call`] or
//! [`ServerCheck::call_with`], are called.** The mark is the server's own claim, and is read again
//! in each run and whenever the server says that its list has changed.

mod machine;
mod report;
mod rule;
mod wire;

use std::{fmt, time::Duration};

use mcp_driver::{Clock, Connector};
use mcp_proto::{Era, Object, types::Progress};
use mcp_session::Error;

use self::{
    machine::{Agenda, Options},
    wire::Target,
};
pub use self::{
    report::{Finding, Report},
    rule::Rule,
};

/// The settings of a check. The [module's page](self) shows one.
#[must_use]
pub struct ServerCheck {
    options: Options,
    on_progress: Box<dyn FnMut(Progress) + Send>,
}

impl ServerCheck {
    /// A check of both eras that calls only the tools which are marked read-only.
    pub fn new() -> Self {
        let options = Options {
            calls: Vec::new(),
            seed: 0,
            era: None,
            start_timeout: Duration::from_secs(20),
            answer_timeout: Duration::from_secs(10),
            exit_timeout: Duration::from_secs(3),
        };
        Self { options, on_progress: Box::new(drop) }
    }

    /// Allows many calls of this tool, with any arguments that its schema suggests and wrong ones.
    pub fn call(mut self, tool: impl Into<String>) -> Self {
        self.options.calls.push((tool.into(), None));
        self
    }

    /// Allows many calls of this tool with exactly these arguments, and with no others even if it is
    /// read-only. A report leaves out their values, but shows what the server sent back.
    pub fn call_with(mut self, tool: impl Into<String>, arguments: Object) -> Self {
        self.options.calls.push((tool.into(), Some(arguments)));
        self
    }

    /// Sets the seed for the arguments that mix a schema's edges. Default: 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Checks only this era.
    pub fn era(mut self, era: Era) -> Self {
        self.options.era = Some(era);
        self
    }

    /// Sets how long the server has to start and answer the handshake. Default: 20 s.
    pub fn start_timeout(mut self, wait: Duration) -> Self {
        self.options.start_timeout = wait;
        self
    }

    /// Sets how long it has to answer any other request. Default: 10 s.
    pub fn answer_timeout(mut self, wait: Duration) -> Self {
        self.options.answer_timeout = wait;
        self
    }

    /// Sets how long it has to exit once it is asked to, and its descendants after that. A twelfth
    /// of this is spent listening for late messages before each end. Default: 3 s.
    pub fn exit_timeout(mut self, wait: Duration) -> Self {
        self.options.exit_timeout = wait;
        self
    }

    /// Calls `listener` before each run of the server, with the run's number and what it is about.
    pub fn on_progress(mut self, listener: impl FnMut(Progress) + Send + 'static) -> Self {
        self.on_progress = Box::new(listener);
        self
    }

    /// Runs the check, against one process or link of `server` at a time.
    ///
    /// The connector of a child process gets all of the check. Its [`Command`](mcp_driver::Command)
    /// says how to start the server, while its settings for stderr and teardown are not used. Any
    /// other connector must be able to open many links, and gets what needs no process.
    ///
    /// When the future ends or is dropped, no process that it started is left. On Linux that
    /// includes those which have left the server's process group.
    ///
    /// # Errors
    ///
    /// It fails if the server cannot be started or reached, if it turns down the handshake of each
    /// era, or with [`InvalidInput`](mcp_driver::ErrorKind::InvalidInput) if it lists no tool of a
    /// name that was given. A server's faults are in the report, and are not errors.
    pub async fn run(mut self, server: impl Connector) -> Result<Report, Error> {
        let runtime = server.runtime();
        let mut target = Target::new(server);
        let (mut agenda, mut runs) = (Agenda::new(self.options, target.medium()), 0_u64);
        while let Some((player, about)) = agenda.next() {
            runs += 1;
            (self.on_progress)(Progress::new(runs).message(about));
            let wire = target.open(runtime.clone())?;
            agenda.handle(wire::play(player, wire, Clock::new(runtime.clone())).await);
        }
        agenda.finish()
    }
}

impl Default for ServerCheck {
    fn default() -> Self {
        Self::new()
    }
}

/// It leaves out the arguments of calls, which may hold secrets.
impl fmt::Debug for ServerCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { seed, era, .. } = &self.options;
        f.debug_struct("ServerCheck").field("seed", seed).field("era", era).finish_non_exhaustive()
    }
}
