//! The rules for a server.

use std::collections::BTreeMap;

use mcp_session::{Canceller, Time};

use super::{
    fact::{Rest, ServerFact, ServerTerms},
    ruling::{Ruling, Spin, wakes_by},
};

pub(super) struct ServerRules {
    terms: ServerTerms,
    requests: BTreeMap<u64, Request>,
    ids: BTreeMap<String, Account>,
    /// Handlers that have not returned: when each is overdue, and whether it was cancelled.
    running: BTreeMap<u64, (Time, bool)>,
    close_by: Option<Time>,
    closed: bool,
    /// What the current input allows to be cancelled.
    cancel: Vec<String>,
    dropped: Option<u64>,
    client_gone: bool,
    spin: Spin,
}

struct Request {
    id: String,
    via: Option<u64>,
    may_run: bool,
    is_urgent: bool,
}

/// Clients repeat ids, so answers are counted for each id.
#[derive(Default)]
struct Account {
    asked: u32,
    answered: u32,
    excused: u32,
}

impl ServerRules {
    pub(super) fn new(terms: &ServerTerms) -> Self {
        Self {
            terms: terms.clone(),
            requests: BTreeMap::new(),
            ids: BTreeMap::new(),
            running: BTreeMap::new(),
            close_by: None,
            closed: false,
            cancel: Vec::new(),
            dropped: None,
            client_gone: false,
            spin: Spin::default(),
        }
    }

    pub(super) fn see(&mut self, now: Time, fact: &ServerFact) -> Ruling {
        use ServerFact::*;
        if matches!(fact, Runs { .. } | Cancels { .. } | Aborts { .. } | Closed) {
            require!(!self.closed, OrderedTeardown, "something follows `Closed`");
        }
        match fact {
            Cancels { request, by } => self.cancels(now, *request, *by)?,
            Runs { request, is_urgent } => {
                self.requests.entry(*request).and_modify(|it| it.is_urgent = *is_urgent);
                let record = self.requests.get_mut(request);
                let may_run = record.is_some_and(|it| std::mem::take(&mut it.may_run));
                require!(may_run, NoSecondRun, "a request is run twice, or after the shutdown");
                self.running.insert(*request, (now + self.terms.call_timeout, false));
            }
            Aborts { request } => {
                let run = self.running.remove(request);
                require!(run.is_some(), OneEnding, "a handler is dropped after its end");
                let had_time = run.is_some_and(|(due, told)| told && self.is_due(now, due));
                require!(had_time, ScopedCancellation, "a handler is dropped without its grace");
            }
            Answers { id } => {
                let account = self.account(id);
                account.answered += 1;
                require!(account.answered <= account.asked, OneEnding, "an answer has no request");
            }
            Garbles => return Err((crate::Guarantee::NoiseIsHarmless, "the server writes noise")),
            NothingToSend if self.closed && !self.client_gone => {
                let settled = self.ids.values().all(|it| it.answered + it.excused >= it.asked);
                require!(settled, OneEnding, "a request is never answered");
            }
            Closed => {
                require!(self.close_by.is_some(), OrderedTeardown, "it closes unasked");
                require!(self.running.is_empty(), OrderedTeardown, "a handler outlives `Closed`");
                self.closed = true;
            }
            Rests(rest) => self.rest(now, *rest)?,
            AllQuiet { entries } => {
                require!(*entries == 0, Bounded, "a table is not empty at rest");
            }
            _ if self.closed => {}
            _ => self.input(now, fact),
        }
        Ok(())
    }

    fn input(&mut self, now: Time, fact: &ServerFact) {
        match fact {
            ServerFact::Request { request, id, via } => {
                self.account(id).asked += 1;
                let may_run = self.close_by.is_none();
                self.requests.insert(
                    *request,
                    Request { id: id.clone(), via: *via, may_run, is_urgent: false },
                );
            }
            ServerFact::Unreadable { id } => {
                self.account(id).asked += 1;
                self.account(id).excused += 1;
            }
            ServerFact::Cancel { id } => {
                self.account(id).excused += 1;
                self.cancel.push(id.clone());
            }
            ServerFact::Dropped { via } => {
                for request in self.requests.values_mut().filter(|it| it.via == Some(*via)) {
                    request.may_run = false;
                    self.ids.entry(request.id.clone()).or_default().excused += 1;
                }
                self.dropped = Some(*via);
            }
            ServerFact::ClientGone | ServerFact::Shutdown => {
                self.client_gone |= *fact == ServerFact::ClientGone;
                self.close_by.get_or_insert(now + self.terms.shutdown_timeout);
            }
            ServerFact::GivesUp => (self.client_gone, self.close_by) = (true, Some(now)),
            ServerFact::Tick => self.spin.ticked = true,
            ServerFact::Returned { request, asks } => {
                let was_wanted = self.running.remove(request).is_some_and(|(_, told)| !told);
                self.requests.entry(*request).and_modify(|it| it.may_run |= *asks && was_wanted);
            }
            _ => {}
        }
    }

    fn account(&mut self, id: &str) -> &mut Account {
        self.ids.entry(id.into()).or_default()
    }

    fn is_due(&self, now: Time, due: Time) -> bool {
        due <= now || self.close_by.is_some_and(|deadline| deadline <= now)
    }

    fn cancels(&mut self, now: Time, number: u64, by: Canceller) -> Ruling {
        let (Some(request), Some(&(due, false))) =
            (self.requests.get(&number), self.running.get(&number))
        else {
            return Err((crate::Guarantee::OneEnding, "a call is cancelled after its end"));
        };
        let has_cause = match by {
            Canceller::Caller => self.cancel.contains(&request.id),
            Canceller::Deadline => due <= now,
            _ => {
                let is_dropped = request.via.is_some() && request.via == self.dropped;
                is_dropped || self.client_gone || self.close_by.is_some_and(|by| by <= now)
            }
        };
        require!(has_cause, ScopedCancellation, "a call is cancelled without a cause of its own");
        self.running.insert(number, (now + self.terms.cancel_grace, true));
        Ok(())
    }

    fn rest(&mut self, now: Time, Rest { wake, entries }: Rest) -> Ruling {
        let (cancel, dropped) = (std::mem::take(&mut self.cancel), self.dropped.take());
        for (number, (due, told)) in &self.running {
            require!(wakes_by(wake, *due), OneEnding, "a handler has no deadline");
            let request = &self.requests[number];
            let is_named = cancel.contains(&request.id) && self.ids[&request.id].asked == 1;
            let unwanted =
                is_named || self.client_gone || (dropped.is_some() && dropped == request.via);
            require!(*told || !unwanted, ScopedCancellation, "a cancelled handler is not told");
        }
        let most = self.terms.max_concurrency.max(1).min(self.terms.max_in_flight);
        let plain = self.running.keys().filter(|it| !self.requests[*it].is_urgent).count();
        let has_room = self.running.len() <= self.terms.max_in_flight.saturating_mul(2);
        require!(plain <= most && has_room, Bounded, "too many handlers run at once");
        let most = self.terms.max_in_flight.saturating_mul(32).saturating_add(8192);
        require!(entries <= most, Bounded, "the tables outgrow `max_in_flight`");
        let in_time = self.closed || self.close_by.is_none_or(|due| wakes_by(wake, due));
        require!(in_time, OrderedTeardown, "the shutdown has no deadline");
        self.spin.rest(now, wake)
    }
}
