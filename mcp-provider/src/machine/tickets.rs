//! Routing and deadlines: which client a call goes to, what a request waits for, and for how long.
//!
//! A ticket can start a server or a refresh but owns neither, so releasing it stops nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mcp_driver::{Error, ErrorKind, Time};

use super::connection::Connection;
use super::context::Context;
use super::interface::{Action, ClientId, Grant, Reply, Request, TicketId};
use super::readiness;
use super::slot::Slots;
use crate::naming::may_own;
use crate::status::ServerState;

#[derive(Debug, Default)]
pub(super) struct Tickets {
    issued: u64,
    waiting: BTreeMap<TicketId, Waiting>,
    granted: BTreeMap<TicketId, (String, ClientId)>,
}

#[derive(Debug)]
struct Waiting {
    request: Request,
    /// The servers that a listing or a call depends on.
    servers: BTreeSet<String>,
    since: Time,
    /// The requester's own limit.
    timeout: Option<Duration>,
    deadline: Time,
    /// The deadline is believed: what arrived before it has been read.
    is_late: bool,
}

/// The error of a call that was still waiting, or running natively, at the end of its timeout.
pub(crate) fn timed_out(timeout: Duration) -> Error {
    let message = format!("the call timed out: no answer within its timeout of {timeout:?}");
    Error::new(ErrorKind::Timeout, message)
}

impl Tickets {
    /// Sets going what `request` needs, and gives the servers that must then be advanced.
    pub(super) fn issue(
        &mut self,
        now: Time,
        context: &mut Context,
        slots: &mut Slots,
        request: Request,
        timeout: Option<Duration>,
    ) -> (TicketId, Vec<String>) {
        let options = context.options;
        let (mut touched, mut servers) = (Vec::new(), BTreeSet::new());
        let mut max_wait = match request {
            Request::Native | Request::Ready(_) | Request::Shutdown => Duration::MAX,
            _ => options.list_timeout,
        };
        for (name, slot) in slots.iter_mut() {
            let is_needed = match (&request, request.tool()) {
                (Request::Listing, _) => None,
                // A saved listing may lack a tool that its server has by now.
                (_, Some(tool)) if may_own(name, tool) => {
                    Some(slot.tools.contains_key(tool) || slot.has_saved_listing())
                }
                (Request::Server(server), _) if server == name => Some(true),
                _ => continue,
            };
            touched.push(name.clone());
            match is_needed {
                None if !slot.demand(now, context) => continue,
                None => {}
                Some(true) => slot.wake(),
                Some(false) => drop(slot.demand(now, context)),
            }
            servers.insert(name.clone());
            if let (Some(_), Some(config)) = (is_needed, &slot.config) {
                let handover = options.drain_timeout.saturating_add(options.shutdown_timeout);
                max_wait = max_wait.max(handover.saturating_add(options.startup_of(config)));
            }
        }
        self.issued += 1;
        let id = TicketId(self.issued);
        let deadline = now + timeout.map_or(max_wait, |timeout| timeout.min(max_wait));
        let is_late = deadline <= now;
        self.waiting
            .insert(id, Waiting { request, servers, since: now, timeout, deadline, is_late });
        self.review(now, context, slots, id);
        (id, touched)
    }

    /// Answers the listings and calls that need wait no longer, now that `server` has moved.
    pub(super) fn review_for(
        &mut self,
        now: Time,
        context: &mut Context,
        slots: &mut Slots,
        server: &str,
    ) {
        let is_awaited = slots.get(server).is_some_and(|slot| slot.is_awaited(now));
        self.review_each(now, context, slots, |ticket| {
            let is_concerned = ticket.servers.contains(server);
            if matches!(ticket.request, Request::Listing) && !is_awaited {
                ticket.servers.remove(server);
            }
            is_concerned
        });
    }

    /// Answers those who wait for servers to be ready or for the shutdown, if they need wait no longer.
    pub(super) fn review_waits(&mut self, now: Time, context: &mut Context, slots: &mut Slots) {
        self.review_each(now, context, slots, |ticket| {
            matches!(ticket.request, Request::Ready(_) | Request::Shutdown)
        });
    }

    pub(super) fn handle_timeout(&mut self, now: Time, context: &mut Context, slots: &mut Slots) {
        self.review_each(now, context, slots, |ticket| {
            ticket.is_late = ticket.deadline <= now;
            ticket.is_late
        });
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.waiting.values().map(|ticket| ticket.deadline).min()
    }

    /// Leaves it to every native call to keep the rest of its timeout by itself.
    pub(super) fn hand_back_timeouts(&mut self, now: Time, context: &mut Context) {
        for id in self.waiting.keys().copied().collect::<Vec<_>>() {
            self.hand_back_timeout(now, context, id);
        }
    }

    /// Does the same for one ticket, if it is a native call's.
    pub(super) fn hand_back_timeout(&mut self, now: Time, context: &mut Context, id: TicketId) {
        if let Some(Waiting { request: Request::Native, deadline, .. }) = self.waiting.get(&id) {
            context.actions.push_back(Action::Answer(id, Ok(Reply::Untimed(deadline.since(now)))));
            self.waiting.remove(&id);
        }
    }

    /// The ticket of the call that a client has, with its server, if it has exactly one.
    pub(super) fn only_call(&self, client: ClientId) -> Option<(TicketId, &str)> {
        let mut calls = self.granted.iter().filter(|(_, (_, it))| *it == client);
        calls.next().filter(|_| calls.next().is_none()).map(|(id, (server, _))| (*id, &**server))
    }

    /// Forgets a ticket, and gives the client that it was using.
    pub(super) fn release(&mut self, id: TicketId) -> Option<(String, ClientId)> {
        self.waiting.remove(&id);
        self.granted.remove(&id)
    }

    fn review_each(
        &mut self,
        now: Time,
        context: &mut Context,
        slots: &mut Slots,
        mut select: impl FnMut(&mut Waiting) -> bool,
    ) {
        let selected = self.waiting.iter_mut().filter_map(|(id, it)| select(it).then_some(*id));
        for id in selected.collect::<Vec<_>>() {
            self.review(now, context, slots, id);
        }
    }

    fn review(&mut self, now: Time, context: &mut Context, slots: &mut Slots, id: TicketId) {
        let Some(ticket) = self.waiting.get(&id) else { return };
        let expired = ticket.timeout.filter(|timeout| ticket.since + *timeout <= now);
        let answer = match (&ticket.request, context.check_open(), expired) {
            (Request::Listing, ..) => {
                (ticket.servers.is_empty() || ticket.is_late).then_some(Ok(Reply::Done))
            }
            (Request::Native, ..) => expired.map(|timeout| Err(timed_out(timeout))),
            (_, Err(closed), _) => Some(Err(closed)),
            (Request::Shutdown, ..) => None,
            (Request::Ready(which), ..) => readiness::outcome(slots, *which, ticket.is_late)
                .map(|outcome| outcome.map(|()| Reply::Done)),
            // A call that has no time left is not sent, even if its server has just become ready.
            (.., Some(timeout)) => Some(Err(timed_out(timeout))),
            (.., None) => match ticket.grant(now, slots) {
                Some((_, grant)) if matches!(ticket.request, Request::Definition(_)) => {
                    Some(Ok(Reply::Granted(grant)))
                }
                Some((_, grant)) if !ticket.approves(&grant) => {
                    let message =
                        "the tool or its server changed while the call waited for approval";
                    Some(Err(Error::new(ErrorKind::Denied, message)))
                }
                Some((server, grant)) => {
                    let connection = slots.get_mut(&server).and_then(|it| it.connection.as_mut());
                    connection.into_iter().for_each(Connection::begin_call);
                    self.granted.insert(id, (server, grant.client));
                    Some(Ok(Reply::Granted(grant)))
                }
                None => ticket.refusal(now, slots).map(Err),
            },
        };
        if let Some(answer) = answer {
            self.waiting.remove(&id);
            context.actions.push_back(Action::Answer(id, answer));
        }
    }
}

impl Waiting {
    /// Whether an approval that it has been given holds for what it would be granted now.
    fn approves(&self, grant: &Grant) -> bool {
        let Request::Approved(seen) = &self.request else { return true };
        seen.tool == grant.tool && seen.config.connects_like(&grant.config)
    }

    fn grant(&self, now: Time, slots: &Slots) -> Option<(String, Grant)> {
        self.servers.iter().find_map(|server| {
            let slot = slots.get(server)?;
            let tool = match self.request.tool() {
                Some(name) => Some(slot.tools.get(name)?.clone()),
                None => None,
            };
            let (client, config) = (slot.serving()?.id, slot.config.clone()?);
            let left = self.timeout.map(|timeout| timeout.saturating_sub(now.since(self.since)));
            let timeout = left.or(config.call_timeout);
            Some((server.clone(), Grant { client, config, tool, timeout }))
        })
    }

    /// Why the call cannot be made, or `None` while a server may yet take it.
    fn refusal(&self, now: Time, slots: &Slots) -> Option<Error> {
        let slots = || self.servers.iter().filter_map(|server| Some((server, slots.get(server)?)));
        if let Some((name, _)) = slots().find(|(_, it)| it.is_starting() || it.is_awaited(now)) {
            let late = || format!("the server \"{name}\" did not become ready for the call");
            return self.is_late.then(|| Error::new(ErrorKind::Timeout, late()));
        }
        let mut statuses = slots().filter_map(|(_, slot)| slot.status());
        let unusable = statuses.find_map(|status| {
            let kind = match status.state {
                ServerState::NeedsAuthorization => ErrorKind::Unauthorized,
                ServerState::Failed | ServerState::Disabled => ErrorKind::Unavailable,
                _ => return None,
            };
            Some(Error::new(kind, status.to_string()))
        });
        Some(unusable.unwrap_or_else(|| self.request.unknown()))
    }
}
