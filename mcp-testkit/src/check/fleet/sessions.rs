//! The rules for a legacy session that any replica serves.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use mcp_session::Time;

use super::{
    fact::{FleetFact, SessionFact},
    troubles::Troubles,
};
use crate::check::ruling::Ruling;

/// Longer than a client holds a cancellation back.
const PROMPT: Duration = Duration::from_secs(1);
/// Longer than an operation that hangs, and the time between two reads of a record, together.
const CHECK: Duration = Duration::from_secs(11);
/// Shorter than a replica tries to write a cancellation.
const PERSISTENCE: Duration = Duration::from_secs(280);
/// Longer than a client's longest backoff.
const BETWEEN_GETS: Duration = Duration::from_secs(65);

#[derive(Default)]
pub(super) struct SessionRules {
    calls: BTreeMap<u64, Call>,
    /// Whether a handler has run, so that the client has had a session.
    is_in_use: bool,
    was_wiped: bool,
    is_polled: bool,
    announced: Time,
    /// The replicas that have crashed or been asked to stop.
    gone: BTreeSet<u64>,
}

#[derive(Default)]
struct Call {
    /// Whether its handler has begun without an answer, and with one.
    has_run: [bool; 2],
    /// The replica that runs its handler now.
    replica: Option<u64>,
    abandoned: Option<Time>,
    /// When the host was told that it cannot be reached, if its handler was running then.
    unreachable: Option<Time>,
    /// When a replica first tried to store its cancellation, and which, if its handler was running then.
    cancel_offered: Option<(Time, u64)>,
    /// When the store took its cancellation, if its handler was running then.
    cancel_stored: Option<Time>,
    /// There has been a fault since it first ran, or shortly before.
    is_troubled: bool,
}

impl SessionRules {
    pub(super) fn see(&mut self, now: Time, troubles: &Troubles, fact: &FleetFact) -> Ruling {
        match fact {
            FleetFact::Session(fact) => self.see_own(now, fact)?,
            FleetFact::Crashes { replica } | FleetFact::Stops { replica } => {
                self.gone.insert(*replica);
            }
            FleetFact::Wiped => self.was_wiped = true,
            FleetFact::Announces { .. } => self.announced = now,
            _ => {}
        }
        let is_troubled = !troubles.is_calm(now);
        self.calls.values_mut().for_each(|call| call.is_troubled |= is_troubled);
        Ok(())
    }

    /// Whether a change may still be waiting for the client's next GET.
    pub(super) fn may_hold_changes(&self, now: Time) -> bool {
        self.is_polled && now <= self.announced + BETWEEN_GETS
    }

    fn see_own(&mut self, now: Time, fact: &SessionFact) -> Ruling {
        match *fact {
            SessionFact::IsPolled => self.is_polled = true,
            SessionFact::Opened => {
                let is_needless = self.is_in_use && !self.was_wiped;
                require!(!is_needless, DeathIsNoticed, "a session that the store has kept is lost");
            }
            SessionFact::Runs { call, replica, has_answer } => {
                let call = self.calls.entry(call).or_default();
                let has_run = std::mem::replace(&mut call.has_run[usize::from(has_answer)], true);
                require!(!has_run, NoSecondRun, "the handler of a legacy call runs twice");
                (call.replica, self.is_in_use) = (Some(replica), true);
            }
            SessionFact::Ends { call, was_cancelled } => {
                let call = self.calls.entry(call).or_default();
                let has_cause = call.abandoned.is_some() || call.is_troubled;
                require!(
                    has_cause || !was_cancelled,
                    ScopedCancellation,
                    "a wanted call is stopped"
                );
                call.replica = None;
            }
            SessionFact::Abandons { call } => {
                self.calls.entry(call).or_default().abandoned.get_or_insert(now);
            }
            SessionFact::Unreachable { call } => {
                let call = self.calls.entry(call).or_default();
                call.unreachable = call.replica.map(|_| now);
            }
            SessionFact::CancelOffered { call, replica } => {
                let call = self.calls.entry(call).or_default();
                call.cancel_offered = call.cancel_offered.or(call.replica.map(|_| (now, replica)));
            }
            SessionFact::CancelStored { call } => {
                let call = self.calls.entry(call).or_default();
                call.cancel_stored = call.cancel_stored.or(call.replica.map(|_| now));
            }
        }
        Ok(())
    }

    pub(super) fn rest(&self, now: Time, troubles: &Troubles) -> Ruling {
        for (call, replica) in self.calls.values().filter_map(|it| Some((it, it.replica?))) {
            let is_late = !call.is_troubled && call.abandoned.is_some_and(|it| it + PROMPT < now);
            require!(!is_late, ScopedCancellation, "a cancel does not reach its call at once");
            let could_know =
                call.cancel_stored.map(|it| it.max(troubles.reaches_store_since(replica)));
            let goes_on = could_know.is_some_and(|it| it + CHECK < now);
            require!(
                !goes_on,
                ScopedCancellation,
                "a call goes on although the store has its cancel"
            );
            let offered = call.cancel_offered.filter(|(_, writer)| !self.gone.contains(writer));
            let is_lost = offered.is_some_and(|(time, writer)| {
                let could_write = time.max(troubles.reaches_store_since(writer));
                let could_know = (could_write + CHECK).max(troubles.reaches_store_since(replica));
                could_write < time + PERSISTENCE && could_know + CHECK < now
            });
            require!(!is_lost, ScopedCancellation, "a cancel is lost with a write that failed");
            // Which replica has said so is not known, so all must have lived.
            let told = call.unreachable.filter(|time| troubles.are_processes_sound(*time));
            let is_orphan = told.is_some_and(|time| {
                let could_write = time.max(troubles.all_reach_store_since());
                could_write < time + PERSISTENCE && could_write + 2 * CHECK < now
            });
            require!(!is_orphan, ScopedCancellation, "a call goes on after its client was failed");
        }
        Ok(())
    }

    pub(super) fn has_handlers(&self) -> bool {
        self.calls.values().any(|call| call.replica.is_some())
    }
}
