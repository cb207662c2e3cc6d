//! How a replica shows that it still runs a task's handler, and how others decide that it does not.
//!
//! Clocks only say when to begin to doubt. A task is given up because its record stayed the same over
//! several reads, for longer than its holder leaves between renewals, while the store took a write of
//! that record after each. So neither a clock that is wrong nor a store that was away, full or read-only
//! fails a task whose replica can reach the store.

use core::time::Duration;

use mcp_proto::{Json, Object};

use crate::Time;

/// How many pauses an overdue lease is given to be renewed. Together they are a third of its term.
pub(super) const PAUSES: u32 = 5;
const SHORTEST_TERM: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lease {
    /// By its holder's clock.
    renewed: Time,
    term: Duration,
}

impl Lease {
    /// A lease that begins now, unless `term` turns leases off.
    pub(super) fn new(now: Time, term: Duration) -> Option<Self> {
        let renewed = Time::ZERO + Duration::from_millis(millis(now.since(Time::ZERO))?);
        Some(Self { renewed, term: Duration::from_millis(millis(term)?).max(SHORTEST_TERM) })
    }

    pub(super) fn renewed_at(self, now: Time) -> Option<Self> {
        Self::new(now, self.term)
    }

    /// The time between two renewals.
    pub(super) fn interval(self) -> Duration {
        self.term / 5
    }

    /// When its holder is to renew it.
    pub(super) fn due(self) -> Time {
        self.renewed + self.interval()
    }

    /// When others begin to doubt it.
    pub(super) fn overdue(self) -> Time {
        self.renewed + (self.term - self.pause() * PAUSES)
    }

    /// The time between two reads of one who doubts it, and between two tries of its holder.
    pub(super) fn pause(self) -> Duration {
        self.term / (3 * PAUSES)
    }

    pub(super) fn to_json(self) -> Object {
        let renewed = millis(self.renewed.since(Time::ZERO));
        Object::new().with("renewedMs", renewed).with("termMs", millis(self.term))
    }

    pub(super) fn from_json(json: &Json) -> Option<Self> {
        let span = |key: &str| json[key].as_u64().map(Duration::from_millis);
        Self::new(Time::ZERO + span("renewedMs")?, span("termMs")?)
    }
}

fn millis(span: Duration) -> Option<u64> {
    span.as_millis().try_into().ok()
}
