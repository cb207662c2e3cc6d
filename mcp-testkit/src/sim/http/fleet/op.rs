//! What can happen to a fleet.

use std::{fmt, time::Duration};

use crate::{
    Op,
    check::fleet::{Seam, Trouble},
};

/// The settings of a simulation that runs a fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::sim) struct Terms {
    /// How many replicas there are. Each has a *slot*, in which a new one follows one that has ended.
    pub(super) slots: usize,
    /// How far the clock of each slot is ahead of the one before.
    pub(super) skew: Duration,
    /// After this a legacy stream is closed, for the client to resume it on the next replica.
    pub(super) stream_lifetime: Duration,
}

/// Something that happens to a fleet.
#[derive(Clone, PartialEq)]
pub struct FleetOp(pub(super) Action);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    /// The host makes a plain call that takes this long.
    Echo(Duration),
    Start(Job),
    /// The host cancels a task, counted from the newest.
    Cancel(usize),
    /// The host answers the question of a task twice at once, whether or not it is open.
    Answer(usize),
    /// The host makes a call in its legacy session.
    Work(Job),
    /// The host cancels such a call, counted from the newest.
    Abandon(usize),
    /// The host subscribes to the resource.
    Subscribe,
    /// The replica in this slot announces a change of the resource.
    Announce(usize),
    Crash(usize),
    Stop(usize),
    Pause(usize, Duration),
    Trouble {
        slot: Option<usize>,
        seam: Seam,
        trouble: Trouble,
        span: Duration,
    },
    /// The store restarts with nothing in it, and the bus with no listener.
    Wipe,
}

/// A task, and how the host follows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Job {
    pub(super) takes: Duration,
    pub(super) asks: bool,
    /// The host polls it, and answers its question.
    pub(super) is_joined: bool,
    pub(super) is_subscribed: bool,
}

impl From<Action> for Op {
    fn from(action: Action) -> Self {
        Self::Fleet(FleetOp(action))
    }
}

impl fmt::Debug for FleetOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
