//! Until when each kind of fault may still show, from which follows what the rules may demand.

use std::{collections::BTreeMap, time::Duration};

use mcp_session::Time;

use super::fact::{FleetFact, Seam, Trouble};

/// Longer than the deadline of an operation on a store, and than a client's longest backoff.
const RECOVERY: Duration = Duration::from_secs(65);
/// Longer than that, the difference of two clocks, a lease and the reads of a subscribed task together.
const SETTLING: Duration = Duration::from_secs(180);
/// Longer than a shutdown takes.
const SHUTDOWN: Duration = Duration::from_secs(15);

/// The ends of the latest faults.
#[derive(Default)]
pub(super) struct Troubles {
    any: Option<Time>,
    /// A crash, a pause or a shutdown.
    process: Option<Time>,
    /// For one replica, or for all: whatever keeps it from the store.
    store: BTreeMap<Option<u64>, Time>,
    /// The same, but for a store that refuses all replicas alike.
    unfair: BTreeMap<Option<u64>, Time>,
}

impl Troubles {
    pub(super) fn see(&mut self, now: Time, fact: &FleetFact) {
        let (replica, span, is_process) = match *fact {
            FleetFact::Crashes { replica } => (Some(replica), Duration::ZERO, true),
            FleetFact::Stops { replica } => (Some(replica), SHUTDOWN, true),
            FleetFact::Pauses { replica, span } => (Some(replica), span, true),
            FleetFact::Troubled { replica, trouble: Trouble::Slow(delay), span, .. } => {
                (replica, span + 4 * delay, false)
            }
            FleetFact::Troubled { replica, span, .. } => (replica, span, false),
            FleetFact::Wiped => (None, Duration::ZERO, false),
            _ => return,
        };
        let end = now + span;
        self.any = self.any.max(Some(end));
        self.process = self.process.max(Some(end).filter(|_| is_process));
        let extend = |all: &mut BTreeMap<Option<u64>, Time>| {
            all.entry(replica).and_modify(|it| *it = end.max(*it)).or_insert(end);
        };
        match fact {
            FleetFact::Troubled { seam: Seam::Bus, .. } | FleetFact::Wiped => {}
            FleetFact::Troubled {
                replica: None,
                trouble: Trouble::Fails | Trouble::RefusesWrites,
                ..
            } => {
                extend(&mut self.store);
            }
            _ => [&mut self.store, &mut self.unfair].into_iter().for_each(extend),
        }
    }

    /// Whether everything must be prompt.
    pub(super) fn is_calm(&self, now: Time) -> bool {
        self.any.is_none_or(|end| end + RECOVERY < now)
    }

    /// Whether all that the faults have delayed must have happened.
    pub(super) fn has_settled(&self, now: Time) -> bool {
        self.any.is_none_or(|end| end + SETTLING < now)
    }

    pub(super) fn are_processes_sound(&self, now: Time) -> bool {
        self.process.is_none_or(|end| end + RECOVERY < now)
    }

    /// Since when this replica has been running and able to reach the store.
    pub(super) fn reaches_store_since(&self, replica: u64) -> Time {
        latest(&self.store, replica).unwrap_or(Time::ZERO)
    }

    /// The same for all of them.
    pub(super) fn all_reach_store_since(&self) -> Time {
        self.store.values().max().copied().unwrap_or(Time::ZERO)
    }

    /// Whether others may have reached the store at a time when this replica could not.
    pub(super) fn may_seem_dead(&self, now: Time, replica: u64) -> bool {
        latest(&self.unfair, replica).is_some_and(|end| now <= end + RECOVERY)
    }
}

fn latest(all: &BTreeMap<Option<u64>, Time>, replica: u64) -> Option<Time> {
    all.get(&None).max(all.get(&Some(replica))).copied()
}
