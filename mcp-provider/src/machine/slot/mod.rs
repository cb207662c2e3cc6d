//! One name of the config: what is wanted of it, its client, its tools and its status.
//!
//! A name never has two clients. The next opens when the last has closed, so that two processes
//! cannot fight over a port or a lock file, and with the config of that moment, so that reloads
//! which overlap cost one start.

mod inputs;

use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_driver::types::ToolList;
use mcp_driver::{Error, ErrorKind, ServerInfo, Time};

use super::connection::{Connection, HasTools, Health, Phase};
use super::context::Context;
use super::interface::Action;
use super::listing::{Listing, SavedListing, Tools};
use crate::config::{Entry, ServerConfig};
use crate::status::{Reload, ServerState, ServerStatus, StatusChange};

pub(super) type Slots = BTreeMap<String, Slot>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Goal {
    /// It is removed, disabled, failed or shut down.
    #[default]
    Off,
    /// It is unused and lazy or listed from the store, or it is idle.
    Dormant,
    Run,
    /// It is to run after being idle. It has worked, so a failure leaves it dormant for the next call.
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
    pub(super) connection: Option<Connection>,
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

    /// Takes the entry of a new config, with the saved listing of its server if there is one, and
    /// notes in `diff` what that does.
    pub(super) fn configure(
        &mut self,
        context: &mut Context,
        entry: Option<&Entry>,
        saved: Option<SavedListing>,
        diff: &mut Reload,
    ) {
        let server = entry.filter(|entry| entry.is_enabled()).map(Entry::server);
        let config = server.and_then(Result::ok);
        let same = config.zip(self.config.as_ref()).is_some_and(|(a, b)| a.connects_like(b));
        let names = match (&self.entry, entry) {
            (None, None) => return,
            (None, Some(_)) => &mut diff.added,
            (Some(_), None) => &mut diff.removed,
            _ if same && self.has_failed() => &mut diff.retried,
            (Some(old), Some(new)) if old == new => {
                if warnings(old) != warnings(new) {
                    (self.entry, self.published) = (entry.cloned(), None);
                }
                return diff.unchanged.push(self.name.clone());
            }
            _ if same => &mut diff.adjusted,
            _ => &mut diff.changed,
        };
        names.push(self.name.clone());

        if !same {
            // Tools that another config has saved say nothing about this one.
            self.listing.take_if(|listing| listing.is_saved);
        }
        let saved = saved.zip(config).filter(|_| !same && self.connection.is_none());
        if let Some((saved, config)) = saved {
            self.listing = Some(Listing::from_saved(&self.name, config, saved));
            self.goal = Goal::Dormant;
        }
        self.goal = match (config, self.goal) {
            (None, _) => Goal::Off,
            (Some(config), Goal::Dormant) if self.has_saved_listing() => {
                if config.required {
                    Goal::Run
                } else {
                    Goal::Dormant
                }
            }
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
            context.actions.push_back(Action::Status(StatusChange::Removed(self.name.clone())));
        }
        self.update_tools(context);
    }

    /// Starts it afresh. Gives false if it is disabled or at fault.
    pub(super) fn reconnect(&mut self, now: Time, context: &mut Context) -> bool {
        if self.config.is_some() {
            self.connection.iter_mut().for_each(|connection| connection.close(now, context));
            self.goal = Goal::Run;
            self.set_error(None);
        }
        self.config.is_some()
    }

    pub(super) fn shut_down(&mut self, now: Time, context: &mut Context) {
        if !self.has_failed() {
            self.set_error(None);
        }
        self.connection.iter_mut().for_each(|connection| connection.close(now, context));
        self.goal = Goal::Off;
        self.update_tools(context);
    }

    /// Starts it for a call, if it is dormant.
    pub(super) fn wake(&mut self) {
        if self.goal == Goal::Dormant {
            let has_worked = self.listing.is_some() && !self.has_saved_listing();
            self.goal = if has_worked { Goal::Resume } else { Goal::Run };
            self.set_error(None);
        }
    }

    /// Someone is about to read the listing. True if they should wait for it.
    pub(super) fn demand(&mut self, now: Time, context: &mut Context) -> bool {
        if self.goal == Goal::Dormant && self.listing.is_none() {
            self.wake();
            self.awaited_until = Some(now + context.options.list_timeout);
        }
        self.connection.iter_mut().for_each(|connection| connection.demand(now, context));
        let is_slow = self.serving().is_some_and(|it| it.refresh.is_slow(now, &context.options));
        self.is_awaited(now) && !is_slow
    }

    pub(super) fn is_awaited(&self, now: Time) -> bool {
        let starts = self.is_starting() && self.listing.is_none();
        (starts && self.awaited_until.is_some_and(|until| now < until))
            || self.connection.as_ref().is_some_and(Connection::is_awaited)
    }

    /// Moves toward the goal, and publishes what has changed.
    pub(super) fn advance(&mut self, now: Time, context: &mut Context) {
        let wanted = self.config.as_ref().filter(|_| matches!(self.goal, Goal::Run | Goal::Resume));
        match (&mut self.connection, wanted) {
            (Some(connection), _) => {
                connection.reconcile(now, context, wanted.map(|config| &**config))
            }
            (None, Some(config)) => {
                self.connection = Some(Connection::open(now, context, &self.name, config.clone()));
            }
            (None, None) => {}
        }
        self.recall_loss(now, context);
        if let Some(connection) = &mut self.connection
            && connection.fetch_due().is_some_and(|due| due <= now)
        {
            connection.refresh.begin(now);
            match connection.has_tools {
                HasTools::Yes | HasTools::Perhaps => connection.fetch(now, context),
                HasTools::No => self.listed_and_save(now, context, ToolList::new()),
            }
        }
        let may_return =
            self.connection.as_ref().is_some_and(|it| matches!(it.phase, Phase::Draining(_)));
        if self.goal == Goal::Off && !may_return {
            if self.listing.take().is_some_and(|it| it.is_saved || !it.skipped.is_empty()) {
                self.published = None;
            }
            self.awaited_until = None;
        }
        if self.published != Some(self.state())
            && let Some(status) = self.status()
        {
            self.published = Some(status.state);
            context.actions.push_back(Action::Status(StatusChange::Updated(status)));
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        let connection = self.connection.as_ref()?;
        [connection.deadline(), connection.fetch_due(), self.idle_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    fn idle_deadline(&self) -> Option<Time> {
        Some(self.connection.as_ref()?.idle_since()? + self.config.as_ref()?.idle_timeout?)
    }

    /// This is no part of [`Self::advance`], so that calls which waited for the start get in first.
    pub(super) fn stop_if_idle(&mut self, now: Time) -> bool {
        let is_idle = self.idle_deadline().is_some_and(|deadline| deadline <= now);
        if is_idle {
            self.goal = Goal::Dormant;
            self.set_error(None);
        }
        is_idle
    }

    fn update_tools(&mut self, context: &mut Context) {
        let tools = match (&self.listing, &self.config) {
            (Some(listing), Some(config)) if self.goal != Goal::Off => listing.permitted(config),
            _ => Tools::new(),
        };
        if tools != self.tools {
            (self.tools, self.published) = (tools, None);
            context.actions.push_back(Action::ToolsChanged);
        }
    }

    fn set_error(&mut self, error: Option<Error>) {
        self.published = self.published.filter(|_| self.error.is_none() && error.is_none());
        self.error = error;
        self.connection.iter_mut().for_each(|connection| connection.caused_error = false);
    }

    /// The client that takes calls.
    pub(super) fn serving(&self) -> Option<&Connection> {
        self.connection.as_ref().filter(|connection| connection.phase == Phase::Serving)
    }

    pub(super) fn has_saved_listing(&self) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.is_saved)
    }

    pub(super) fn is_starting(&self) -> bool {
        matches!(self.goal, Goal::Run | Goal::Resume) && self.serving().is_none()
    }

    pub(super) fn is_gone(&self) -> bool {
        self.entry.is_none() && self.connection.is_none()
    }

    fn has_failed(&self) -> bool {
        matches!(self.goal, Goal::Off | Goal::Dormant) && self.error.is_some()
    }

    pub(super) fn is_required(&self) -> bool {
        self.entry.as_ref().is_some_and(Entry::is_required)
    }

    pub(super) fn state(&self) -> ServerState {
        let kind = self.error.as_ref().map(Error::kind);
        match self
            .serving()
            .map(|connection| (connection.health, connection.refresh.restarts_server()))
        {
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
            has_saved_listing: self.has_saved_listing(),
            skipped: self.listing.iter().flat_map(|listing| listing.skipped.clone()).collect(),
            warnings: warnings(entry),
            server: self.server.clone(),
            error: self.error.clone(),
        })
    }
}

fn warnings(entry: &Entry) -> Vec<String> {
    entry.server().map(ServerConfig::warnings).unwrap_or_default()
}
