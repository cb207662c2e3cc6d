//! What can be seen from outside the machines: their inputs and outputs, as plain data.

use std::{fmt, time::Duration};

use mcp_proto::{Object, RpcError};
use mcp_session::{Canceller, Delivery, ErrorKind, Exit, Time, teardown};

/// How a machine stands once it has dealt with an input, and its events have been taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rest {
    pub(crate) wake: Option<Time>,
    pub(crate) entries: usize,
}

/// Calls and exchanges are numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ClientFact {
    Starts(Box<ClientTerms>),

    Call {
        call: u64,
        kind: CallKind,
    },
    Cancel {
        call: u64,
        by: Canceller,
    },
    Close,
    Tick,
    Noise,
    Reply {
        exchange: u64,
        reply: Reply,
    },
    Progress,
    /// The link stops or restarts every deadline.
    Paused(bool),
    /// The link asks to be pinged when it is idle.
    KeptAlive,
    Undelivered {
        exchange: u64,
        delivery: Delivery,
    },
    Lost(Trouble),

    Connects,
    Disconnects,
    Ready,
    Down,
    Stopped,
    Sends {
        exchange: u64,
        method: String,
        call: Option<u64>,
    },
    Abandons {
        exchange: u64,
    },
    SendsOther(String),
    NothingToSend,
    Updates {
        call: u64,
    },
    Subscribed {
        call: u64,
    },
    /// With the call whose result it says it is, if it says.
    Succeeds {
        call: u64,
        result_of: Option<u64>,
    },
    Fails {
        call: u64,
        trouble: Trouble,
    },
    Asks,
    Closed,
    Rests(Rest),

    // What only the far side knows.
    ServerRead {
        exchange: u64,
    },
    AllQuiet,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClientTerms {
    pub(crate) call_timeout: Duration,
    pub(crate) max_call_time: Duration,
    pub(crate) input_timeout: Duration,
    pub(crate) longest_backoff: Duration,
    pub(crate) max_in_flight: usize,
    pub(crate) checks_health: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CallKind {
    Request {
        method: String,
        repeatable: bool,
        timeout: Option<Duration>,
    },
    /// A connect, a subscription or the joining of a task, none of which has a call's deadline.
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Final,
    NextPage,
    InputRequired,
    Task,
    Error(i64),
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Trouble {
    pub(crate) kind: ErrorKind,
    pub(crate) delivery: Delivery,
    pub(crate) by: Option<Canceller>,
    pub(crate) exit: Option<Exit>,
    pub(crate) stderr_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChildFact {
    Starts(teardown::Grace),
    Learns(teardown::Input),
    Tick,
    Does(teardown::Action),
    Rests(Option<Time>),
}

/// Requests are numbered from 1, and ids are as on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ServerFact {
    Starts(Box<ServerTerms>),

    Request {
        request: u64,
        id: String,
        via: Option<u64>,
    },
    /// Something that may be answered but need not be.
    Unreadable {
        id: String,
    },
    Cancel {
        id: String,
    },
    Dropped {
        via: u64,
    },
    ClientGone,
    /// The session drops what it had read ahead, since the client has taken nothing for too long.
    GivesUp,
    Shutdown,
    Tick,
    Returned {
        request: u64,
        asks: bool,
    },

    Runs {
        request: u64,
        /// Whether it is of a kind that a busy server still takes, such as a ping.
        is_urgent: bool,
    },
    Cancels {
        request: u64,
        by: Canceller,
    },
    Aborts {
        request: u64,
    },
    Answers {
        id: String,
    },
    Garbles,
    NothingToSend,
    Closed,
    Rests(Rest),
    AllQuiet {
        entries: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ServerTerms {
    pub(crate) call_timeout: Duration,
    pub(crate) cancel_grace: Duration,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) max_in_flight: usize,
    pub(crate) max_concurrency: usize,
}

impl Reply {
    pub(crate) fn of(outcome: &Result<Object, RpcError>) -> Self {
        match outcome {
            Err(error) => Self::Error(error.code.0),
            Ok(result) if result["resultType"] == "input_required" => Self::InputRequired,
            Ok(result) if result["resultType"] == "task" => Self::Task,
            Ok(result) if result.has("nextCursor") => Self::NextPage,
            Ok(_) => Self::Final,
        }
    }
}

impl From<&mcp_session::Error> for Trouble {
    fn from(error: &mcp_session::Error) -> Self {
        Self {
            kind: error.kind(),
            delivery: error.delivery(),
            by: error.cancellation().map(|cause| cause.by),
            exit: error.exit(),
            stderr_bytes: error.stderr_tail().map_or(0, str::len),
        }
    }
}

impl fmt::Debug for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}", self.kind, self.delivery)?;
        self.by.iter().try_for_each(|by| write!(f, ", by {by:?}"))?;
        self.exit.iter().try_for_each(|exit| write!(f, ", {exit}"))
    }
}
