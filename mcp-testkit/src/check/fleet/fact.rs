//! What can be seen from outside a fleet, as plain data. Each process of a replica has its own number.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FleetFact {
    Starts,

    // What befalls the replicas.
    Crashes {
        replica: u64,
    },
    /// It is asked to shut down in order.
    Stops {
        replica: u64,
    },
    Pauses {
        replica: u64,
        span: Duration,
    },
    /// The trouble is one replica's, or else that of all.
    Troubled {
        replica: Option<u64>,
        seam: Seam,
        trouble: Trouble,
        span: Duration,
    },
    /// The store restarts with nothing in it.
    Wiped,

    // What the replicas do.
    /// The handler of a task begins, with or without the answer to its question.
    Runs {
        call: u64,
        replica: u64,
        has_answer: bool,
    },
    /// That run has returned or been dropped. It returns as soon as it is cancelled.
    Ends {
        call: u64,
        was_cancelled: bool,
    },
    /// A task's status in the store has changed.
    Stored {
        call: u64,
        replica: u64,
        status: Status,
    },
    Announces {
        replica: u64,
    },

    // What the host does and is told.
    /// A plain call needs neither the store nor the bus.
    Calls {
        call: u64,
        is_plain: bool,
    },
    Done {
        call: u64,
        has_succeeded: bool,
    },
    /// A subscription to the resource is in force, or with `false` has ended.
    Subscribed {
        subscriber: u64,
        is_on: bool,
    },
    /// The subscriber hears that the resource has changed, or may have.
    Changed {
        subscriber: u64,
    },
    /// The same for a subscription to the task of this call.
    Follows {
        call: u64,
        is_on: bool,
    },
    Hears {
        call: u64,
        status: Status,
    },

    Session(SessionFact),

    /// What is left, long after the host has gone.
    Deserted {
        streams: usize,
        is_store_quiet: bool,
    },
}

/// What can be seen of a legacy session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SessionFact {
    /// The replicas close its streams now and then, so its client is at times between two GETs.
    IsPolled,
    /// The store takes the record of a new session.
    Opened,
    /// The handler of a call begins, with or without the answer to its question.
    Runs { call: u64, replica: u64, has_answer: bool },
    /// That run has returned or been dropped. It returns as soon as it is cancelled.
    Ends { call: u64, was_cancelled: bool },
    /// The host cancels the call.
    Abandons { call: u64 },
    /// The host is told that the call's replica cannot be reached, so the one that says so cancels it.
    Unreachable { call: u64 },
    /// A replica begins a write that adds the call's cancellation to the record.
    CancelOffered { call: u64, replica: u64 },
    /// The store takes a record that has the call's cancellation.
    CancelStored { call: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seam {
    Store,
    Bus,
    Both,
}

/// What happens to each operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trouble {
    Fails,
    /// It fails if it writes or publishes, as on a store that is full.
    RefusesWrites,
    /// It takes effect, and then reports a failure.
    Misleads,
    /// It never ends, and has no effect.
    Hangs,
    /// It takes this long to arrive, and its reply as long again.
    Slow(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Working,
    InputRequired,
    Completed,
    Cancelled,
    Failed,
    /// It has failed because its lease ran out.
    GivenUp,
}

impl Seam {
    pub(crate) fn covers(self, other: Self) -> bool {
        self == Self::Both || self == other
    }
}

impl Status {
    pub(crate) fn is_final(self) -> bool {
        !matches!(self, Self::Working | Self::InputRequired)
    }
}
