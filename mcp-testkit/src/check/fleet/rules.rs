//! All the rules for a fleet, and those about calls, subscribers and what is left at its end.

use std::collections::{BTreeMap, BTreeSet};

use mcp_session::Time;

use super::{fact::FleetFact, sessions::SessionRules, tasks::TaskRules, troubles::Troubles};
use crate::check::{
    ruling::Ruling,
    stack::{SimulatorFact, is_at_rest},
};

#[derive(Default)]
pub(in crate::check) struct FleetRules {
    troubles: Troubles,
    tasks: TaskRules,
    sessions: SessionRules,
    calls: BTreeMap<u64, Call>,
    /// For each subscriber, the replicas that have announced a change since it last heard of one.
    owed: BTreeMap<u64, BTreeSet<u64>>,
    /// The replicas that are shutting down, and will not wait for a bus that is away.
    stopping: BTreeSet<u64>,
}

struct Call {
    is_plain: bool,
    is_excused: bool,
}

impl FleetRules {
    pub(in crate::check) fn see(&mut self, now: Time, fact: &FleetFact) -> Ruling {
        let was_calm = self.troubles.is_calm(now);
        self.troubles.see(now, fact);
        self.tasks.see(now, &self.troubles, fact)?;
        self.sessions.see(now, &self.troubles, fact)?;
        match *fact {
            FleetFact::Calls { call, is_plain } => {
                self.calls.insert(call, Call { is_plain, is_excused: false });
            }
            FleetFact::Done { call, has_succeeded } => {
                let is_excused = self.calls.remove(&call).is_some_and(|it| it.is_excused);
                require!(
                    has_succeeded || is_excused,
                    DeathIsNoticed,
                    "a call to a sound fleet fails"
                );
            }
            FleetFact::Subscribed { subscriber, is_on: true }
            | FleetFact::Changed { subscriber } => {
                self.owed.insert(subscriber, BTreeSet::new());
            }
            FleetFact::Subscribed { subscriber, .. } => drop(self.owed.remove(&subscriber)),
            FleetFact::Announces { replica } => {
                self.owed.values_mut().for_each(|it| _ = it.insert(replica));
            }
            // What it had yet to publish dies with it.
            FleetFact::Crashes { replica } => self.forgive(replica),
            FleetFact::Stops { replica } if !was_calm => self.forgive(replica),
            FleetFact::Stops { replica } => drop(self.stopping.insert(replica)),
            FleetFact::Troubled { .. } => {
                std::mem::take(&mut self.stopping).into_iter().for_each(|it| self.forgive(it));
            }
            FleetFact::Deserted { streams, is_store_quiet } => {
                require!(streams == 0, NoSurvivors, "a stream outlives the client");
                require!(is_store_quiet, Bounded, "replicas at rest still use the store");
                let has_handlers = self.tasks.has_handlers() || self.sessions.has_handlers();
                require!(!has_handlers, Bounded, "a handler outlives everything");
            }
            _ => {}
        }
        for call in self.calls.values_mut() {
            call.is_excused |= match call.is_plain {
                true => !self.troubles.are_processes_sound(now),
                false => !self.troubles.is_calm(now),
            };
        }
        Ok(())
    }

    pub(in crate::check) fn see_simulator(&mut self, now: Time, fact: &SimulatorFact) -> Ruling {
        match fact {
            SimulatorFact::Rests { .. } => {
                let is_told = self.owed.values().all(BTreeSet::is_empty);
                let is_due = self.troubles.is_calm(now) && !self.sessions.may_hold_changes(now);
                require!(
                    is_told || !is_due,
                    DeathIsNoticed,
                    "a subscriber hears of no change or gap"
                );
                self.tasks.rest(now, &self.troubles)?;
                self.sessions.rest(now, &self.troubles)?;
            }
            SimulatorFact::MustSucceed { call } => {
                let is_bound = self.calls.get(call).is_some_and(|it| !it.is_excused);
                require!(is_bound, DeathIsNoticed, "the faults have not stopped");
            }
            SimulatorFact::Quiet { .. } => {
                require!(self.calls.is_empty(), OneEnding, "a call never ends");
            }
            _ => {}
        }
        is_at_rest(fact)
    }

    fn forgive(&mut self, replica: u64) {
        self.owed.values_mut().for_each(|it| _ = it.remove(&replica));
    }
}
