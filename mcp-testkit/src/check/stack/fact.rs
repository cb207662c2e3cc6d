//! What can be seen from outside a whole stack, as plain data. Calls are numbered from 1.

use std::{fmt, time::Duration};

use mcp_session::{Exit, Step};

use crate::check::fact::{Reply, Trouble};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StackFact {
    Starts(StackTerms),
    Host(HostFact),
    Server(WorkFact),
    System(SystemFact),
    Http(HttpFact),
    Simulator(SimulatorFact),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StackTerms {
    /// The server is the built-in one, which reports what its handlers do.
    pub(crate) is_built_in: bool,
    pub(crate) eras_agree: bool,
    pub(crate) max_in_flight: usize,
    pub(crate) checks_health: bool,
    pub(crate) spares_descendants: bool,
}

/// What the client's user does and is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum HostFact {
    Call {
        call: u64,
        request: Request,
    },
    Subscribe {
        call: u64,
    },
    Cancel {
        call: u64,
    },
    Drop {
        call: u64,
    },
    Succeeds {
        call: u64,
        is_own_result: bool,
    },
    Fails {
        call: u64,
        trouble: Trouble,
    },
    Progress {
        call: u64,
    },
    Subscribed {
        call: u64,
    },
    Changed {
        call: u64,
        is_gap: bool,
    },
    /// With the call that the question says it belongs to.
    Asked {
        question: u64,
        call: Option<u64>,
    },
    Answers {
        question: u64,
        consents: bool,
    },
    Withdrawn {
        question: u64,
    },
    Close,
    RuntimeShutsDown,

    // The client's events.
    Ready,
    Down(Trouble),
    Log,
    Stopped,
    Closed,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) name: Option<String>,
    pub(crate) repeatable: bool,
    pub(crate) timeout: Option<Duration>,
}

/// What a server reads and writes, and what the built-in one does. Runs are numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WorkFact {
    /// It has read a request of this call, or can read it with no more help from the client.
    Read {
        call: u64,
        is_first_round: bool,
    },
    /// The last byte of a reply has left it.
    Replied {
        call: u64,
        reply: Reply,
    },
    Runs {
        run: u64,
        call: u64,
        is_task: bool,
    },
    /// What the call must not cause twice.
    TookEffect {
        call: u64,
    },
    Reported {
        call: u64,
    },
    Logged {
        call: u64,
    },
    /// A handler that knows of its cancellation asks to go on as a task.
    WantsTaskTooLate {
        call: u64,
    },
    Told {
        run: u64,
    },
    Returned {
        run: u64,
    },
    Aborted {
        run: u64,
    },
    /// Its process died under it.
    Lost {
        run: u64,
    },
    Stored {
        call: u64,
        status: &'static str,
    },
    /// The store has failed or is slow. It may have written what it says it has not.
    StoreFails {
        misleads: bool,
    },
    Announces,
    Watches(bool),
}

/// What the operating system sees of the servers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SystemFact {
    /// A new link has a sound server, which is a child if the host must tear it down.
    Opens {
        is_child: bool,
    },
    /// Something has happened to the link that may cost its calls.
    Disturbed,
    /// The child will not end when it is asked to.
    Stubborn,
    /// A server's process has ended: after a shutdown of its own, or with all that was running in it.
    ServerGone {
        in_order: bool,
    },
    StdinClosed,
    Signalled {
        step: Step,
        exited: bool,
        descendants: usize,
    },
    /// A child that was sound until now has exited unasked, with last words on its stderr.
    Crashed(Exit),
    Reaped {
        survivors: usize,
        exit: Option<Exit>,
        unheard: u64,
        sink_is_busy: bool,
    },
    /// The system refuses threads or will not list a group, so a teardown has to make do.
    Degraded,
    /// The sink was given other bytes than the child wrote.
    SinkMisled,
    /// The report of a child's end differs from what the system saw.
    ReportMisleads,
}

/// What can be seen on the network, and at the issuer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "http"), expect(dead_code))]
pub(crate) enum HttpFact {
    /// The link is HTTP. It outlives its faults, and heals by itself in time.
    Starts,
    /// The server cannot be reached as it should for this long.
    Outage(Duration),
    /// The host's connections are broken off.
    Cut,
    /// The server closes a connection, which a request may be crossing.
    HangsUp,
    /// The server refuses the request of this call that it has just read, and runs nothing.
    TurnedAway {
        call: u64,
    },
    Stops {
        replica: u64,
    },
    Stopped {
        replica: u64,
        is_in_order: bool,
    },
    StrangerComes {
        stranger: u64,
    },
    StrangerLeaves {
        stranger: u64,
        got_due: bool,
    },
    /// A person is asked to log in, and will take this long.
    Prompted(Duration),
    /// Another command begins or ends to log in or out.
    ChangesLogin(bool),
    Issues,
    TakesNewToken,
    Revokes,
    Refreshes {
        is_valid: bool,
    },
    DiskRefuses,
    /// What is left, long after the client has closed.
    Deserted {
        sockets: usize,
        streams: usize,
        sessions: usize,
        is_login_saved: bool,
    },
}

/// What only the simulator knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SimulatorFact {
    /// This much time is about to pass in which the host does not run.
    Lags(Duration),
    /// No task can run until time passes. The server is sound if it reads, works and answers.
    Rests {
        is_sound: bool,
        child: Option<ChildState>,
    },
    /// A task that nothing had woken had work to do.
    LostWakeUp,
    /// Tasks keep waking each other, and nothing comes of it.
    Spins,
    MustSucceed {
        call: u64,
    },
    /// The faults have stopped, and every call has had time to end.
    Quiet {
        timers: usize,
    },
    /// The client has been dropped, and everything has had time to end.
    Over {
        tasks: usize,
        timers: usize,
    },
    /// Greedy peers have had their turn, and this is the most that the heap has grown by.
    #[cfg_attr(not(feature = "http"), allow(dead_code))]
    Crowded {
        peak: u64,
        allowed: u64,
    },
    /// The heap at rest has grown by this much in so many rounds of the same operations.
    HeapKeepsGrowing {
        rounds: u32,
        bytes: i64,
    },
}

/// How a child that has not been reaped stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChildState {
    pub(crate) has_exited: bool,
    /// Nothing of it is left, and its sink has everything.
    pub(crate) is_finished: bool,
}

impl StackFact {
    pub(in crate::check) fn is_routine(&self) -> bool {
        matches!(self, Self::Simulator(SimulatorFact::Rests { .. }))
    }
}

impl fmt::Display for StackFact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starts(_) => f.write_str("host    Starts"),
            Self::Host(fact) => write!(f, "host    {fact:?}"),
            Self::Server(fact) => write!(f, "server  {fact:?}"),
            Self::System(fact) => write!(f, "system  {fact:?}"),
            Self::Http(fact) => write!(f, "http    {fact:?}"),
            Self::Simulator(fact) => write!(f, "--      {fact:?}"),
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.method)?;
        self.name.iter().try_for_each(|name| write!(f, " {name:?}"))?;
        self.timeout.iter().try_for_each(|timeout| write!(f, " within {timeout:?}"))?;
        f.write_str(if self.repeatable { ", repeatable" } else { "" })
    }
}

macro_rules! into_fact {
    ($($variant:ident($fact:ty)),*) => {$(
        impl From<$fact> for StackFact {
            fn from(fact: $fact) -> Self {
                Self::$variant(fact)
            }
        }
    )*};
}

into_fact!(
    Host(HostFact),
    Server(WorkFact),
    System(SystemFact),
    Http(HttpFact),
    Simulator(SimulatorFact)
);
