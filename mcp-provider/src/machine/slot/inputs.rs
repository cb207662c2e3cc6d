//! What a client's inputs and deadlines mean for its server.

use std::time::Duration;

use mcp_driver::types::{CacheScope, ToolList};
use mcp_driver::{Delivery, Error, ErrorKind, Report, Time};

use super::{Goal, Slot};
use crate::machine::connection::{Connection, HasTools, Health, Phase};
use crate::machine::context::Context;
use crate::machine::interface::{Action, ClientId, Input, Order};
use crate::machine::listing::Listing;

impl Slot {
    pub(in crate::machine) fn handle(&mut self, now: Time, context: &mut Context, input: Input) {
        let Some(connection) = &mut self.connection else { return };
        match input {
            Input::Closed(report) => self.closed(now, context, report),
            Input::Stopped(report) => drop(self.attach_report(report)),
            _ if matches!(connection.phase, Phase::Closing(_)) => {}
            Input::Spawned => context.order(connection.id, Order::Connect),
            Input::Connecting => connection.health = Health::Connecting,
            Input::Ready(server) => {
                (connection.health, connection.loss) = (Health::Up, None);
                connection.has_tools = HasTools::of(&server.capabilities);
                connection.refresh.connected(now);
                connection.has_strays = false;
                (self.server, self.published) = (Some(server), None);
                self.clear_own_error();
            }
            Input::Down(error) => {
                (connection.health, connection.loss) = (Health::Down, Some(error.clone()));
                connection.refresh.lost();
                self.record_error(now, context, error);
            }
            Input::Subscribed { announces } => connection.refresh.subscribed(now, Some(announces)),
            Input::Gap => connection.refresh.subscribed(now, None),
            Input::Unsubscribed => connection.refresh.unsubscribed(now),
            Input::ToolsChanged => connection.refresh.changed(),
            Input::CaughtUp => connection.caught_up(now),
            Input::Listed(Ok(list)) => {
                if connection.has_tools == HasTools::Perhaps {
                    connection.has_tools = HasTools::Yes;
                }
                self.listed_and_save(now, context, list);
            }
            Input::Listed(Err(error))
                if connection.has_tools == HasTools::Perhaps
                    && connection.health == Health::Up
                    && error.kind() != ErrorKind::Unauthorized =>
            {
                if error.kind() == ErrorKind::Rpc {
                    connection.has_tools = HasTools::No;
                }
                // After any other failure, the next reader tries again.
                self.listed(now, context, ToolList::new().ttl_ms(0u64));
            }
            Input::Listed(Err(error)) => {
                // The old listing serves on, and the next reader tries again.
                connection.refresh.end(now, Some(Duration::ZERO), false);
                if connection.health == Health::Up {
                    self.record_error(now, context, error);
                }
            }
        }
    }

    pub(in crate::machine) fn handle_timeout(&mut self, now: Time, context: &mut Context) {
        let is_due = |it: &&mut Connection| it.deadline().is_some_and(|deadline| deadline <= now);
        let Some(connection) = self.connection.as_mut().filter(is_due) else { return };
        match (connection.phase, connection.health, connection.has_tools) {
            // Its tools are still taken if they come after all.
            (Phase::Starting(_), Health::Up, HasTools::Perhaps) => {
                connection.serve(now);
                self.set_listing(context, Listing::default());
            }
            (Phase::Starting(_), Health::Connecting, _) if !connection.is_overdue => {
                connection.await_clients_error(now);
            }
            (Phase::Starting(_), health, _) => {
                let timeout = context.options.startup_of(&connection.config);
                let what = if health == Health::Up { "list its tools" } else { "answer" };
                let message = format!(
                    "the server did not {what} within {timeout:?}; raise `startup_timeout`"
                );
                self.record_error(now, context, Error::new(ErrorKind::Timeout, message));
            }
            (Phase::Draining(_), ..) => connection.close(now, context),
            (Phase::Closing(_), ..) => {
                context.order(connection.id, Order::Abandon);
                context.shutdown.iter_mut().for_each(|it| it.unfinished.push(self.name.clone()));
                self.connection = None;
            }
            (Phase::Serving, ..) => {}
        }
    }

    /// A call has ended: with a result, with an error, or with `None` by being dropped.
    pub(in crate::machine) fn release(
        &mut self,
        now: Time,
        context: &mut Context,
        client: ClientId,
        outcome: Option<Result<(), &Error>>,
    ) {
        let Some(connection) =
            self.connection.as_mut().filter(|connection| connection.id == client)
        else {
            return;
        };
        connection.end_call(now);
        connection.has_strays |= match outcome {
            None => true,
            Some(Err(error)) => {
                error.kind() != ErrorKind::Rpc && error.delivery() == Delivery::MaybeExecuted
            }
            Some(Ok(())) => false,
        };
        // Over HTTP the link stays up when the server is gone or a login has run out.
        let is_about_server =
            |it: &Error| matches!(it.kind(), ErrorKind::Unauthorized | ErrorKind::Connect);
        match outcome.filter(|_| connection.health == Health::Up) {
            Some(Ok(())) if self.error.as_ref().is_some_and(is_about_server) => {
                self.clear_own_error()
            }
            Some(Err(error)) if is_about_server(error) => {
                self.record_error(now, context, error.clone())
            }
            _ => {}
        }
    }

    /// Takes a listing that the server has given. Each client's first is saved, which renews its date.
    pub(super) fn listed_and_save(&mut self, now: Time, context: &mut Context, list: ToolList) {
        let is_public = list.cache_scope == Some(CacheScope::Public);
        let is_news = self.listed(now, context, list);
        if let (Some(connection), Some(listing)) = (&mut self.connection, &self.listing)
            && context.options.saves_listings
            && (!std::mem::replace(&mut connection.has_saved, true) || is_news)
        {
            context.actions.push_back(Action::Save(connection.id, listing.to_saved(is_public)));
        }
    }

    /// Takes a listing, and says whether it differs from the last.
    fn listed(&mut self, now: Time, context: &mut Context, list: ToolList) -> bool {
        let Some(connection) = &mut self.connection else { return false };
        let version = self.server.as_ref().map(|server| server.version);
        let listing = Listing::new(&self.name, &connection.config, version, list.tools);
        let is_news = Some(&listing) != self.listing.as_ref();
        connection.refresh.end(now, list.ttl_ms.map(Duration::from_millis), is_news);
        connection.serve(now);
        if connection.health == Health::Up {
            self.clear_own_error();
        }
        if is_news {
            self.set_listing(context, listing);
        }
        is_news
    }

    fn set_listing(&mut self, context: &mut Context, listing: Listing) {
        (self.listing, self.published) = (Some(listing), None);
        self.update_tools(context);
    }

    /// Takes an error of the client's as the server's. During a start it ends the attempt.
    fn record_error(&mut self, now: Time, context: &mut Context, error: Error) {
        let Some(connection) = self.connection.as_mut().filter(|it| it.is_current()) else {
            return;
        };
        self.error = Some(connection.config.present(error));
        (connection.caused_error, self.published) = (true, None);
        if connection.phase != Phase::Serving {
            connection.close(now, context);
            self.goal = if self.goal == Goal::Resume { Goal::Dormant } else { Goal::Off };
            self.update_tools(context);
        }
    }

    /// Gives a client that serves again after draining the cause of its state back.
    pub(super) fn recall_loss(&mut self, now: Time, context: &mut Context) {
        let serving = self.serving().filter(|_| self.error.is_none());
        if let Some(loss) = serving.and_then(|connection| connection.loss.clone()) {
            self.record_error(now, context, loss);
        }
    }

    fn clear_own_error(&mut self) {
        if self.connection.as_ref().is_some_and(|connection| connection.caused_error) {
            self.set_error(None);
        }
    }

    /// Adds a process's report to the error that it caused, and gives it back without its secrets.
    fn attach_report(&mut self, mut report: Report) -> Report {
        let Some(connection) = &mut self.connection else { return report };
        connection.loss = connection.loss.take().map(|loss| loss.with_report(&report));
        report.stderr_tail = connection.config.redact(&report.stderr_tail);
        if let Some(error) = self.error.as_mut().filter(|_| connection.caused_error) {
            let fuller = error.clone().with_report(&report);
            if (fuller.exit(), fuller.stderr_tail()) != (error.exit(), error.stderr_tail()) {
                (*error, self.published) = (fuller, None);
            }
        }
        report
    }

    fn closed(&mut self, now: Time, context: &mut Context, report: Report) {
        // It closes unasked if its connector has no more links, its task panics or its runtime ends.
        if let Some(connection) =
            self.connection.as_mut().filter(|connection| connection.is_current())
        {
            connection.phase = Phase::Starting(now);
            self.goal = Goal::Run;
            self.record_error(
                now,
                context,
                Error::new(ErrorKind::Closed, "the connection ended for good"),
            );
        }
        let report = self.attach_report(report);
        if let Some(shutdown) = &mut context.shutdown {
            shutdown.closed.push((self.name.clone(), report));
        }
        self.connection = None;
    }
}
