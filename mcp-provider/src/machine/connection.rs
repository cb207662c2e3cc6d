//! One client of a server, from its opening to its close.
//!
//! ```text
//! Starting ──listed──▶ Serving ◀──wanted again──▶ Draining
//!     │ not wanted                                    │ no calls left, or too late
//!     └──────────────────▶ Closing ◀──────────────────┘
//! ```

use std::sync::Arc;
use std::time::Duration;

use mcp_driver::types::ServerCapabilities;
use mcp_driver::{Error, Time};

use super::context::Context;
use super::interface::{ClientId, Order};
use super::refresh::Refresh;
use crate::config::ServerConfig;

/// How long a start waits for the tools of a server that has not said that it has any.
const UNDECLARED_TOOLS_WAIT: Duration = Duration::from_secs(5);
/// How long after a start's deadline the client's own, which began a moment later, may still pass.
const CLIENT_ERROR_WAIT: Duration = Duration::from_millis(500);

/// Each time is that phase's deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Starting(Time),
    Serving,
    Draining(Time),
    Closing(Time),
}

/// The client restarts its server by itself, and says how that goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Health {
    Connecting,
    Up,
    Down,
}

/// Whether a server is asked for its tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HasTools {
    Yes,
    /// It declares nothing that it could be used for, so its capabilities say too little. It is
    /// asked, and a failure to answer is no fault.
    Perhaps,
    No,
}

impl HasTools {
    pub(super) fn of(declared: &ServerCapabilities) -> Self {
        match (&declared.tools, &declared.resources, &declared.prompts) {
            (Some(_), ..) => Self::Yes,
            (None, None, None) => Self::Perhaps,
            (None, ..) => Self::No,
        }
    }
}

#[derive(Debug)]
pub(super) struct Connection {
    pub(super) id: ClientId,
    /// The config that it was opened with.
    pub(super) config: Arc<ServerConfig>,
    pub(super) phase: Phase,
    pub(super) health: Health,
    pub(super) refresh: Refresh,
    pub(super) has_tools: HasTools,
    /// The server's error is this client's, so the report of its process is added to that error.
    pub(super) caused_error: bool,
    /// Why it has lost its server, until that is ready again. It is the server's error whenever this
    /// client serves, also if it was draining at the time.
    pub(super) loss: Option<Error>,
    /// The start has passed its deadline, and waits for the client to say why.
    pub(super) is_overdue: bool,
    /// Whether a listing of this client's has been saved.
    pub(super) has_saved: bool,
    /// Its server may still be working on a call that nobody waits for.
    pub(super) has_strays: bool,
    calls: usize,
    last_used: Time,
    /// A call may have changed the tools. The announcement then came before the result, but by
    /// another way, so the caller can be here first.
    may_lag: bool,
    catching_up: usize,
}

impl Connection {
    pub(super) fn open(
        now: Time,
        context: &mut Context,
        name: &str,
        config: Arc<ServerConfig>,
    ) -> Self {
        Self {
            id: context.spawn(name, config.clone()),
            phase: Phase::Starting(now + context.options.startup_of(&config)),
            config,
            health: Health::Connecting,
            refresh: Refresh::default(),
            has_tools: HasTools::No,
            caused_error: false,
            loss: None,
            is_overdue: false,
            has_saved: false,
            has_strays: false,
            calls: 0,
            last_used: now,
            may_lag: false,
            catching_up: 0,
        }
    }

    pub(super) fn is_current(&self) -> bool {
        matches!(self.phase, Phase::Starting(_) | Phase::Serving)
    }

    pub(super) fn serve(&mut self, now: Time) {
        if let Phase::Starting(_) = self.phase {
            (self.phase, self.last_used) = (Phase::Serving, now);
        }
    }

    /// The client knows more than we do, such as that the server's stdout was not JSON-RPC.
    pub(super) fn await_clients_error(&mut self, now: Time) {
        (self.phase, self.is_overdue) = (Phase::Starting(now + CLIENT_ERROR_WAIT), true);
    }

    /// Moves toward serving `wanted`, or toward the close if this client cannot.
    pub(super) fn reconcile(
        &mut self,
        now: Time,
        context: &mut Context,
        wanted: Option<&ServerConfig>,
    ) {
        let fits = wanted.is_some_and(|wanted| wanted.connects_like(&self.config));
        match (self.phase, fits) {
            (Phase::Starting(_), false) => self.close(now, context),
            (Phase::Serving, false) => {
                self.phase = Phase::Draining(now + context.options.drain_timeout);
            }
            (Phase::Draining(_), true) => self.phase = Phase::Serving,
            _ => {}
        }
        if matches!(self.phase, Phase::Draining(_)) && self.calls == 0 {
            self.close(now, context);
        }
    }

    pub(super) fn close(&mut self, now: Time, context: &mut Context) {
        if !matches!(self.phase, Phase::Closing(_)) {
            self.phase = Phase::Closing(now + context.options.shutdown_timeout);
            context.order(self.id, Order::Close);
        }
    }

    pub(super) fn begin_call(&mut self) {
        self.calls += 1;
    }

    pub(super) fn end_call(&mut self, now: Time) {
        (self.calls, self.last_used, self.may_lag) = (self.calls - 1, now, true);
    }

    pub(super) fn idle_since(&self) -> Option<Time> {
        (self.phase == Phase::Serving && self.calls == 0).then_some(self.last_used)
    }

    /// Someone is about to read the listing.
    pub(super) fn demand(&mut self, now: Time, context: &mut Context) {
        if self.phase == Phase::Serving && self.health == Health::Up {
            self.refresh.demand(now, &context.options);
            if std::mem::take(&mut self.may_lag) {
                self.catching_up += 1;
                context.order(self.id, Order::CatchUp);
            }
        }
    }

    pub(super) fn caught_up(&mut self, now: Time) {
        self.catching_up = self.catching_up.saturating_sub(1);
        self.refresh.await_changes(now);
    }

    /// Whether a demand has yet to be met.
    pub(super) fn is_awaited(&self) -> bool {
        self.phase == Phase::Serving
            && self.health == Health::Up
            && (self.catching_up > 0 || self.refresh.is_awaited())
    }

    pub(super) fn fetch(&mut self, now: Time, context: &mut Context) {
        if let (Phase::Starting(deadline), HasTools::Perhaps) = (&mut self.phase, self.has_tools) {
            *deadline = (*deadline).min(now + UNDECLARED_TOOLS_WAIT);
        }
        context.order(self.id, Order::Fetch);
    }

    pub(super) fn fetch_due(&self) -> Option<Time> {
        self.refresh.due().filter(|_| self.is_current() && self.health == Health::Up)
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        match self.phase {
            Phase::Starting(time) | Phase::Draining(time) | Phase::Closing(time) => Some(time),
            Phase::Serving => None,
        }
    }
}
