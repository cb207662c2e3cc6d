//! All of a provider's decisions, with no IO and time as an argument.
//!
//! It knows a client only by its id. Restarts and their backoff are the client's own business.
//!
//! A deadline that races with an input takes effect only in [`Machine::handle_timeout`]. A host
//! that was stopped for a while thus reads all that has arrived before it gives up on a server.

mod connection;
mod context;
mod interface;
mod listing;
mod readiness;
mod refresh;
mod slot;
#[cfg(test)]
mod tests;
mod tickets;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mcp_driver::{Error, ErrorKind, Time};

use self::context::Context;
pub(crate) use self::interface::{
    Action, ClientId, Grant, Input, Options, Order, Reply, Request, Servers, TicketId,
};
pub(crate) use self::listing::SavedListing;
use self::slot::{Slot, Slots};
use self::tickets::Tickets;
pub(crate) use self::tickets::timed_out;
use crate::config::{Config, ServerConfig};
use crate::status::{Reload, ServerStatus};
use crate::tool::RegisteredTool;

/// What the store has for the servers of a config, by name.
pub(crate) type Saved = BTreeMap<String, SavedListing>;

#[derive(Debug)]
pub(crate) struct Machine {
    /// The servers that were inserted one by one, which lie over the config of any reload.
    inserted: Config,
    context: Context,
    slots: Slots,
    tickets: Tickets,
    is_finished: bool,
    has_runtime: bool,
}

impl Machine {
    pub(crate) fn new(options: Options) -> Self {
        let (slots, tickets) = Default::default();
        Self {
            inserted: Config::default(),
            context: Context::new(options),
            slots,
            tickets,
            is_finished: false,
            has_runtime: true,
        }
    }

    /// Whether a saved listing would be of any use for this server of a new config.
    pub(crate) fn wants_saved(&self, name: &str, server: &ServerConfig) -> bool {
        let known = self.slots.get(name).and_then(|slot| slot.config.as_ref());
        server.enabled && known.is_none_or(|known| !known.connects_like(server))
    }

    pub(crate) fn reload(
        &mut self,
        now: Time,
        config: &Config,
        mut saved: Saved,
    ) -> Result<Reload, Error> {
        self.context.check_open()?;
        saved.retain(|name, _| self.inserted.get(name).is_none());
        let config =
            self.inserted.iter().fold(config.clone(), |all, (name, it)| all.with_entry(name, it));
        Ok(self.configure(now, self.names(), &config, saved))
    }

    /// Adds the servers of `config`, and leaves all others alone.
    pub(crate) fn insert(
        &mut self,
        now: Time,
        config: &Config,
        saved: Saved,
    ) -> Result<Reload, Error> {
        self.context.check_open()?;
        let inserted = std::mem::take(&mut self.inserted);
        self.inserted = config.iter().fold(inserted, |all, (name, it)| all.with_entry(name, it));
        Ok(self.configure(now, Vec::new(), config, saved))
    }

    pub(crate) fn remove(&mut self, now: Time, name: &str) -> Result<Reload, Error> {
        self.context.check_open()?;
        self.inserted.remove(name);
        Ok(self.configure(now, vec![name.into()], &Config::default(), Saved::new()))
    }

    /// Gives the servers of `config` their entries, and removes the others among `names`.
    fn configure(
        &mut self,
        now: Time,
        mut names: Vec<String>,
        config: &Config,
        mut saved: Saved,
    ) -> Reload {
        for (name, _) in config.iter() {
            self.slots.entry(name.into()).or_insert_with(|| Slot::new(name));
            names.push(name.into());
        }
        let mut diff = Reload::default();
        for name in BTreeSet::from_iter(names) {
            self.with_slot(now, &name, |slot, context| {
                slot.configure(context, config.get(&name), saved.remove(&name), &mut diff);
            });
        }
        self.conclude(now);
        diff
    }

    pub(crate) fn reconnect(&mut self, now: Time, name: &str) -> Result<(), Error> {
        self.context.check_open()?;
        let status = self.slots.get(name).and_then(Slot::status);
        let status = status.ok_or_else(|| Request::Server(name.into()).unknown())?;
        match self.with_slot(now, name, |slot, context| slot.reconnect(now, context)) {
            Some(true) => Ok(()),
            _ => Err(Error::new(ErrorKind::Unavailable, status.to_string())),
        }
    }

    /// [`Action::Finished`] follows within the shutdown timeout. It may be called again.
    pub(crate) fn shutdown(&mut self, now: Time) {
        self.context.shutdown.get_or_insert_default();
        self.slots.values_mut().for_each(|slot| slot.shut_down(now, &mut self.context));
        self.names().iter().for_each(|name| self.settle(now, name));
        self.conclude(now);
    }

    /// Shuts down for good, since [`Self::handle_timeout`] will not be called again.
    pub(crate) fn lose_runtime(&mut self, now: Time) {
        self.has_runtime = false;
        self.shutdown(now);
        self.tickets.hand_back_timeouts(now, &mut self.context);
    }

    /// An [`Action::Answer`] follows within `timeout`, unless the ticket is released first.
    pub(crate) fn request(
        &mut self,
        now: Time,
        request: Request,
        timeout: Option<Duration>,
    ) -> TicketId {
        let (id, touched) =
            self.tickets.issue(now, &mut self.context, &mut self.slots, request, timeout);
        touched.iter().for_each(|name| self.settle(now, name));
        // Nothing promises that the runtime of a provider which has finished still runs.
        if self.is_finished || !self.has_runtime {
            self.tickets.hand_back_timeout(now, &mut self.context, id);
        }
        self.conclude(now);
        id
    }

    /// Every ticket is released once. `outcome` is that of its call, if that came to an end.
    pub(crate) fn release(&mut self, now: Time, id: TicketId, outcome: Option<Result<(), &Error>>) {
        if let Some((name, client)) = self.tickets.release(id) {
            self.with_slot(now, &name, |slot, context| slot.release(now, context, client, outcome));
            self.conclude(now);
        }
    }

    /// Takes an input from a client. Those of one that has closed are ignored.
    pub(crate) fn handle(&mut self, now: Time, name: &str, client: ClientId, input: Input) {
        self.with_slot(now, name, |slot, context| {
            if slot.connection.as_ref().is_some_and(|connection| connection.id == client) {
                slot.handle(now, context, input);
            }
        });
        self.conclude(now);
    }

    pub(crate) fn handle_timeout(&mut self, now: Time) {
        let is_due = |slot: &Slot| slot.poll_timeout().is_some_and(|due| due <= now);
        let due = self.slots.iter().filter(|(_, slot)| is_due(slot));
        for name in due.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.with_slot(now, &name, |slot, context| slot.handle_timeout(now, context));
        }
        self.tickets.handle_timeout(now, &mut self.context, &mut self.slots);
        self.conclude(now);
    }

    pub(crate) fn poll_action(&mut self) -> Option<Action> {
        self.context.actions.pop_front()
    }

    pub(crate) fn poll_timeout(&self) -> Option<Time> {
        self.slots.values().filter_map(Slot::poll_timeout).chain(self.tickets.poll_timeout()).min()
    }

    /// Whether the shutdown has ended, and no native call is left whose timeout must be kept.
    pub(crate) fn is_done(&self) -> bool {
        self.is_finished && self.poll_timeout().is_none()
    }

    /// The tools that are offered, by server and then by name.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &RegisteredTool> {
        self.slots.values().flat_map(|slot| slot.tools.values())
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&RegisteredTool> {
        self.slots.values().find_map(|slot| slot.tools.get(name))
    }

    /// The only call that a question from this client's server can belong to, if there is one.
    pub(crate) fn only_call(&self, client: ClientId) -> Option<TicketId> {
        let (ticket, server) = self.tickets.only_call(client)?;
        let connection = self.slots.get(server)?.connection.as_ref()?;
        (connection.id == client && !connection.has_strays).then_some(ticket)
    }

    pub(crate) fn statuses(&self) -> impl Iterator<Item = ServerStatus> {
        self.slots.values().filter_map(Slot::status)
    }

    fn names(&self) -> Vec<String> {
        self.slots.keys().cloned().collect()
    }

    fn with_slot<T>(
        &mut self,
        now: Time,
        name: &str,
        change: impl FnOnce(&mut Slot, &mut Context) -> T,
    ) -> Option<T> {
        let value = change(self.slots.get_mut(name)?, &mut self.context);
        self.settle(now, name);
        Some(value)
    }

    /// Does all that follows from a change to one server.
    fn settle(&mut self, now: Time, name: &str) {
        while let Some(slot) = self.slots.get_mut(name) {
            slot.advance(now, &mut self.context);
            if slot.is_gone() {
                self.slots.remove(name);
            }
            self.tickets.review_for(now, &mut self.context, &mut self.slots, name);
            if !self.slots.get_mut(name).is_some_and(|slot| slot.stop_if_idle(now)) {
                break;
            }
        }
    }

    /// Does what depends on all servers together, once each of them has settled.
    fn conclude(&mut self, now: Time) {
        self.tickets.review_waits(now, &mut self.context, &mut self.slots);
        if let Some(shutdown) = self.context.shutdown.as_mut().filter(|_| !self.is_finished)
            && self.slots.values().all(|slot| slot.connection.is_none())
        {
            self.is_finished = true;
            self.context.actions.push_back(Action::Finished(std::mem::take(shutdown)));
        }
    }
}
