//! The rules for what statuses and listings say of each server.

use std::{collections::BTreeMap, time::Duration};

use mcp_provider::ServerState::{self, *};

use super::{
    calls::CallRules,
    clients::ClientRules,
    conditions::{Conditions, Server, TTL},
    fact::{Answer, Listing, Name, Program, ProviderFact, Request, View},
};
use crate::{check::ruling::Ruling, tally::reach};

/// The longest that the fetch of an announced change is put off.
const LONGEST_GAP: Duration = Duration::from_secs(30);

/// The oldest edition of its tools that a listing may give for each server. One that is not named
/// may be missing.
type Editions = BTreeMap<Name, u32>;

#[derive(Default)]
pub(super) struct ServerRules {
    known: Editions,
    /// What was known when each listing that is pending was asked for.
    owed: BTreeMap<u64, Editions>,
    /// The fair time at which each server was last started or used.
    used: BTreeMap<Name, Duration>,
    /// The servers that are lazy, new, and have not been asked for anything.
    unasked: Vec<Name>,
    configured: Vec<Name>,
}

impl ServerRules {
    pub(super) fn see(
        &mut self,
        now: &Conditions,
        calls: &CallRules,
        clients: &ClientRules,
        fact: &ProviderFact,
    ) -> Ruling {
        match fact {
            ProviderFact::Reloads { entries, is_accepted } => {
                require!(*is_accepted != now.is_closing, OrderedTeardown, "a reload is misjudged");
                let is_new = |name| !self.configured.contains(&name) && !clients.has_client(name);
                let lazy = entries.iter().filter(|(_, it)| it.is_lazy && !it.is_required);
                self.unasked = lazy.map(|it| *it.0).filter(|name| is_new(*name)).collect();
                self.configured = entries.keys().copied().collect();
                self.forget_editions();
            }
            ProviderFact::Reconnects { server, is_accepted } => {
                let is_possible = now.servers[server].wanted().is_some() && !now.is_closing;
                require!(*is_accepted == is_possible, OrderedTeardown, "a reconnect is misjudged");
                self.unasked.retain(|name| name != server);
                self.forget_editions();
            }
            ProviderFact::Launches { server, .. } => {
                require!(!self.unasked.contains(server), Bounded, "a lazy server starts unasked");
                self.used.insert(server, now.now.fair);
            }
            ProviderFact::Calls { call, request: Request::List, .. } => {
                self.unasked.clear();
                self.owed.insert(*call, self.known.clone());
            }
            ProviderFact::Calls { request, .. } => {
                let Some(server) = request.server() else { return Ok(()) };
                self.unasked.retain(|name| *name != server);
                // A listing does not wait for a start that a call has caused.
                self.known.retain(|name, _| *name != server || !now.servers[name].may_sleep);
            }
            ProviderFact::Succeeds { call, answer, .. } => {
                self.end(now, calls, *call, Some(answer))?
            }
            ProviderFact::Fails { call, .. } | ProviderFact::Drops { call } => {
                self.end(now, calls, *call, None)?;
            }
            ProviderFact::Rests(view) => {
                for (name, server) in &now.servers {
                    self.rest(now, calls, clients, view, name, server)?;
                }
                Self::has_no_idle_timer(now, calls, view)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn forget_editions(&mut self) {
        (self.known, self.owed) = Default::default();
    }

    fn end(
        &mut self,
        now: &Conditions,
        calls: &CallRules,
        id: u64,
        answer: Option<&Answer>,
    ) -> Ruling {
        let (Some(call), owed) = (calls.get(id), self.owed.remove(&id)) else { return Ok(()) };
        let server = call.request.server();
        self.used.extend(server.map(|name| (name, now.now.fair)));
        match (answer, server) {
            (Some(Answer::Edited(edition)), Some(name)) if !call.is_overtaken => {
                let server = &now.servers[name];
                if server.wanted() != Some(Program::Silent) && !server.may_sleep {
                    self.known.entry(name).and_modify(|it| *it = (*it).max(*edition));
                }
            }
            (Some(Answer::Listed(listing)), _) if !now.is_closing => {
                Self::is_fresh(now, &owed.unwrap_or_default(), listing)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn is_fresh(now: &Conditions, owed: &Editions, listing: &Listing) -> Ruling {
        for (name, edition) in owed.iter().filter(|(name, _)| !now.servers[**name].is_troubled) {
            let is_fresh = listing.get(*name).is_some_and(|offer| offer.edition >= *edition);
            require!(is_fresh, DeathIsNoticed, "a listing lacks what the provider could know");
        }
        Ok(())
    }

    fn rest(
        &mut self,
        now: &Conditions,
        calls: &CallRules,
        clients: &ClientRules,
        view: &View,
        name: Name,
        server: &Server,
    ) -> Ruling {
        self.known.remove(name);
        let offer = view.listing.get(name);
        let may_be_listed = server.wanted().is_some() && !now.is_closing;
        require!(offer.is_none() || may_be_listed, DeathIsNoticed, "an unwanted server is listed");
        let Some(statuses) = &view.statuses else { return Ok(()) };
        let status = statuses.get(name);
        let is_right = status.is_some() == server.entry.is_some();
        require!(is_right, DeathIsNoticed, "the statuses are not those of the config");
        let (Some(status), Some(entry)) = (status, server.entry) else { return Ok(()) };
        let tools = offer.map_or(0, |offer| offer.tools);
        require!(status.tools == tools, DeathIsNoticed, "a status miscounts the tools");
        if now.is_closing || server.is_troubled {
            return Ok(());
        }
        let is_right = Self::may_be(server, status.state, clients.is_draining(name, view));
        require!(is_right, DeathIsNoticed, "a sound server is in the wrong state");

        if status.state == Stopped && entry.can_start() {
            reach(if offer.is_some() {
                "an idle server is stopped"
            } else {
                "a lazy server waits"
            });
            self.known.insert(name, 0);
        } else if status.state == Ready {
            let program = format!("{:?}", entry.program);
            let is_its_own = offer.is_some_and(|it| it.program == program)
                && tools == 2 - usize::from(entry.denies_edit);
            require!(is_its_own, DeathIsNoticed, "a server is listed with the wrong tools");
            let age = server.changed.map_or(Duration::MAX, |at| now.now.fair - at.fair);
            let announces = entry.program != Program::Silent;
            let is_stale = offer.is_some_and(|it| it.edition != server.edition);
            // A fetch that a fault has cost is tried again only by the next reader.
            let is_overdue = is_stale && announces && age > LONGEST_GAP && status.error.is_none();
            require!(!is_overdue, DeathIsNoticed, "a change of tools never reaches the registry");
            let is_known = (announces || age >= TTL) && entry.idle_timeout.is_none();
            self.known.insert(name, if is_known { server.edition } else { 0 });

            let deadline = entry.idle_timeout.zip(self.used.get(name)).map(|(span, at)| *at + span);
            let is_overdue = deadline.is_some_and(|it| it < now.now.fair) && !calls.uses(name);
            require!(!is_overdue, Bounded, "an idle server is not stopped");
        }
        Ok(())
    }

    /// Whether a server that no fault has touched can rest in this state.
    fn may_be(server: &Server, state: ServerState, is_draining: bool) -> bool {
        let Some(entry) = server.entry else { return false };
        match state {
            Disabled => !entry.is_enabled,
            Failed => entry.is_enabled && !entry.can_start(),
            Ready => entry.can_start(),
            NeedsAuthorization => entry.can_start() && server.may_need_login,
            Stopped => entry.wanted().is_some() && server.may_sleep,
            Connecting => entry.wanted().is_some() && is_draining,
            _ => false,
        }
    }

    fn has_no_idle_timer(now: &Conditions, calls: &CallRules, view: &View) -> Ruling {
        let may_act = |server: &Server| {
            server.is_troubled
                || server.entry.is_some_and(|it| it.idle_timeout.is_some())
                || server.changed.is_some_and(|at| now.now.fair <= at.fair + LONGEST_GAP)
        };
        let has_cause = calls.pending().next().is_some() || now.servers.values().any(may_act);
        require!(view.timers == 0 || has_cause, Bounded, "a timer would wake an idle host");
        Ok(())
    }
}
