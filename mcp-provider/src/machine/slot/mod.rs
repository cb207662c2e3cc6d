//! One name of the config: what is wanted of it, its client, its tools and its status.
//!
//! A name never has two clients. The next opens when the last has closed, so that two processes
//! cannot fight over a port or a lock file, and with the config of that moment, so that reloads
//! which overlap cost one start.

mod inputs;

use std::sync::Arc;

use mcp_driver::types::ToolList;
use mcp_driver::{Error, ErrorKind, ServerInfo, Time};

use super::listing::{Listing, Tools};
use super::port::{Action, Order, Port};
use super::tenure::{Health, Phase, Tenure};
use crate::config::{Entry, ServerConfig};
use crate::status::{Reload, ServerState, ServerStatus, StatusChange};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Goal {
    /// It is removed, disabled, failed or shut down.
    #[default]
    Off,
    /// It is lazy and unused, or idle.
    Dormant,
    Run,
    /// To run after being idle. It has worked, so a failure leaves it dormant for the next call.
    Resume,
}

#[derive(Debug, Default)]
pub(super) struct Slot {
    name: String,
    /// `None` once removed. The slot stays until its client has closed.
    entry: Option<Entry>,
    /// The entry's server, if it is enabled and valid.
    pub(super) config: Option<Arc<ServerConfig>>,
    goal: Goal,
    pub(super) tenure: Option<Tenure>,
    /// It outlives its client, to be replaced in one step by the next one's.
    listing: Option<Listing>,
    /// What the registry has of it.
    pub(super) tools: Tools,
    server: Option<Arc<ServerInfo>>,
    error: Option<Error>,
    /// Until when listings wait for a lazy start.
    awaited_until: Option<Time>,
    /// The state that was last published, unless the rest of the status has changed since.
    published: Option<ServerState>,
}

impl Slot {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Takes the entry of a new config, and notes in `diff` what that does.
    pub(super) fn configure(&mut self, port: &mut Port, entry: Option<&Entry>, diff: &mut Reload) {
        let server = entry.filter(|entry| entry.is_enabled()).map(Entry::server);
        let config = server.and_then(Result::ok);
        let same =
            config.zip(self.config.as_ref()).is_some_and(|(a, b)| a.transport == b.transport);
        let names = match (&self.entry, entry) {
            (None, None) => return,
            (None, Some(_)) => &mut diff.added,
            (Some(_), None) => &mut diff.removed,
            _ if same && self.has_failed() => &mut diff.retried,
            (Some(old), Some(new)) if old == new => return diff.unchanged.push(self.name.clone()),
            _ if same => &mut diff.adjusted,
            _ => &mut diff.changed,
        };
        names.push(self.name.clone());

        self.goal = match (config, self.goal) {
            (None, _) => Goal::Off,
            (_, Goal::Resume) if same => Goal::Resume,
            (_, Goal::Dormant) if same && self.has_failed() => Goal::Resume,
            (_, Goal::Dormant) if same && self.listing.is_some() => Goal::Dormant,
            (Some(config), Goal::Off | Goal::Dormant)
                if config.lazy && !config.required && self.listing.is_none() =>
            {
                Goal::Dormant
            }
            _ => Goal::Run,
        };
        if !same || self.serving().is_none() {
            self.set_error(server.and_then(Result::err).map(|fault| {
                Error::new(ErrorKind::InvalidInput, fault.to_string()).with_source(fault.clone())
            }));
        }
        (self.entry, self.config) = (entry.cloned(), config.cloned().map(Arc::new));
        self.published = None;
        if entry.is_none() {
            port.actions.push_back(Action::Status(StatusChange::Removed(self.name.clone())));
        }
        self.offer(port);
    }

    /// False if it is disabled or at fault.
    pub(super) fn reconnect(&mut self, now: Time, port: &mut Port) -> bool {
        if self.config.is_some() {
            self.tenure.iter_mut().for_each(|tenure| tenure.close(now, port));
            self.goal = Goal::Run;
            self.set_error(None);
        }
        self.config.is_some()
    }

    pub(super) fn shut_down(&mut self, now: Time, port: &mut Port) {
        if !self.has_failed() {
            self.set_error(None);
        }
        self.tenure.iter_mut().for_each(|tenure| tenure.close(now, port));
        self.goal = Goal::Off;
        self.offer(port);
    }

    /// Starts it for a call, if it is dormant.
    pub(super) fn wake(&mut self) {
        if self.goal == Goal::Dormant {
            self.goal = if self.listing.is_some() { Goal::Resume } else { Goal::Run };
            self.set_error(None);
        }
    }

    /// Someone is about to read the listing. True if they should wait for it.
    pub(super) fn demand(&mut self, now: Time, port: &mut Port) -> bool {
        if self.goal == Goal::Dormant && self.listing.is_none() {
            self.wake();
            self.awaited_until = Some(now + port.options.list_timeout);
        }
        self.tenure.iter_mut().for_each(|tenure| tenure.demand(now, port));
        let is_slow = self.serving().is_some_and(|it| it.refresh.is_slow(now, &port.options));
        self.is_awaited(now) && !is_slow
    }

    pub(super) fn is_awaited(&self, now: Time) -> bool {
        let starts = self.is_starting() && self.listing.is_none();
        (starts && self.awaited_until.is_some_and(|until| now < until))
            || self.tenure.as_ref().is_some_and(Tenure::is_awaited)
    }

    /// Does all that is due.
    pub(super) fn advance(&mut self, now: Time, port: &mut Port) {
        self.handle_deadlines(now, port);
        let wanted = self.config.as_ref().filter(|_| matches!(self.goal, Goal::Run | Goal::Resume));
        match (&mut self.tenure, wanted) {
            (Some(tenure), _) => tenure.steer(now, port, wanted.map(|config| &**config)),
            (None, Some(config)) => {
                self.tenure = Some(Tenure::open(now, port, &self.name, config.clone()));
            }
            (None, None) => {}
        }
        if let Some(tenure) = &mut self.tenure
            && tenure.fetch_due().is_some_and(|due| due <= now)
        {
            tenure.refresh.begin(now);
            match tenure.offers_tools {
                true => port.order(tenure.id, Order::Fetch),
                false => self.listed(now, port, ToolList::new()),
            }
        }
        let may_return =
            self.tenure.as_ref().is_some_and(|it| matches!(it.phase, Phase::Draining(_)));
        if self.goal == Goal::Off && !may_return {
            (self.listing, self.awaited_until) = (None, None);
        }
        if self.published != Some(self.state())
            && let Some(status) = self.status()
        {
            self.published = Some(status.state);
            port.actions.push_back(Action::Status(StatusChange::Updated(status)));
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        let tenure = self.tenure.as_ref()?;
        [tenure.deadline(), tenure.fetch_due(), self.idle_deadline()].into_iter().flatten().min()
    }

    fn idle_deadline(&self) -> Option<Time> {
        Some(self.tenure.as_ref()?.idle_since()? + self.config.as_ref()?.idle_timeout?)
    }

    fn handle_deadlines(&mut self, now: Time, port: &mut Port) {
        let Some(tenure) = &self.tenure else { return };
        match tenure.phase {
            Phase::Starting(deadline) if deadline <= now => {
                let timeout = port.options.startup_of(&tenure.config);
                let what = if tenure.health == Health::Up { "list its tools" } else { "answer" };
                let message = format!(
                    "the server did not {what} within {timeout:?}; raise `startup_timeout`"
                );
                self.blame(now, port, Error::new(ErrorKind::Timeout, message));
            }
            Phase::Closing(deadline) if deadline <= now => {
                port.order(tenure.id, Order::Abandon);
                port.shutdown.iter_mut().for_each(|it| it.unfinished.push(self.name.clone()));
                self.tenure = None;
            }
            _ => {}
        }
    }

    /// Apart from [`Self::advance`], so that calls which waited for the start get in first.
    pub(super) fn stop_if_idle(&mut self, now: Time) -> bool {
        let is_idle = self.idle_deadline().is_some_and(|deadline| deadline <= now);
        if is_idle {
            self.goal = Goal::Dormant;
            self.set_error(None);
        }
        is_idle
    }

    fn offer(&mut self, port: &mut Port) {
        let tools = match (&self.listing, &self.config) {
            (Some(listing), Some(config)) if self.goal != Goal::Off => listing.permitted(config),
            _ => Tools::new(),
        };
        if tools != self.tools {
            (self.tools, self.published) = (tools, None);
            port.actions.push_back(Action::ToolsChanged);
        }
    }

    fn set_error(&mut self, error: Option<Error>) {
        self.published = self.published.filter(|_| self.error.is_none() && error.is_none());
        self.error = error;
        self.tenure.iter_mut().for_each(|tenure| tenure.blamed = false);
    }

    /// The client that takes calls.
    pub(super) fn serving(&self) -> Option<&Tenure> {
        self.tenure.as_ref().filter(|tenure| tenure.phase == Phase::Serving)
    }

    pub(super) fn is_starting(&self) -> bool {
        matches!(self.goal, Goal::Run | Goal::Resume) && self.serving().is_none()
    }

    pub(super) fn is_spent(&self) -> bool {
        self.entry.is_none() && self.tenure.is_none()
    }

    fn has_failed(&self) -> bool {
        matches!(self.goal, Goal::Off | Goal::Dormant) && self.error.is_some()
    }

    pub(super) fn is_required(&self) -> bool {
        self.entry.as_ref().is_some_and(Entry::is_required)
    }

    pub(super) fn state(&self) -> ServerState {
        let kind = self.error.as_ref().map(Error::kind);
        match self.serving().map(|tenure| (tenure.health, tenure.refresh.restarts_server())) {
            _ if !self.entry.as_ref().is_some_and(Entry::is_enabled) => ServerState::Disabled,
            _ if kind == Some(ErrorKind::Unauthorized) => ServerState::NeedsAuthorization,
            Some((Health::Up, _)) if kind == Some(ErrorKind::Connect) => ServerState::BackingOff,
            Some((Health::Up, _)) => ServerState::Ready,
            Some((Health::Connecting, _)) => ServerState::Connecting,
            Some((Health::Down, true)) => ServerState::BackingOff,
            None if self.is_starting() => ServerState::Connecting,
            None if self.error.is_some() => ServerState::Failed,
            Some((Health::Down, false)) | None => ServerState::Stopped,
        }
    }

    pub(super) fn status(&self) -> Option<ServerStatus> {
        let entry = self.entry.as_ref()?;
        Some(ServerStatus {
            name: self.name.clone(),
            state: self.state(),
            required: entry.is_required(),
            transport: entry.server().ok().map(|server| server.transport.to_string()),
            tools: self.tools.len(),
            skipped: self.listing.iter().flat_map(|listing| listing.skipped.clone()).collect(),
            warnings: entry.server().map(|server| server.warnings()).unwrap_or_default(),
            server: self.server.clone(),
            error: self.error.clone(),
        })
    }
}
