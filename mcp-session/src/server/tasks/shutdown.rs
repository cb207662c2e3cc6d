//! The steps of a shutdown of the tasks in one process, and their deadlines.

use core::time::Duration;

use mcp_proto::RpcError;

use crate::{Time, server::event::Outcome};

/// How long after a shutdown's deadline the store may still take to record how tasks ended.
const LAST_WRITES: Duration = Duration::from_secs(2);
pub(super) const CUT_SHORT: &str =
    "the server shut down before the task finished; raise its `shutdown_timeout`";

#[derive(Clone, Copy, Debug)]
pub(super) enum Shutdown {
    NotAsked,
    /// Handlers may run until this time.
    Grace(Time),
    /// Handlers have been cancelled, and the store has until this time.
    LastWrites(Time),
}

impl Shutdown {
    /// Asks for a shutdown. The earliest deadline holds.
    pub(super) fn ask(&mut self, deadline: Time) {
        match *self {
            Self::NotAsked => *self = Self::Grace(deadline),
            Self::Grace(earlier) => *self = Self::Grace(earlier.min(deadline)),
            Self::LastWrites(_) => {}
        }
    }

    pub(super) fn end_grace(&mut self, now: Time) {
        *self = Self::LastWrites(now + LAST_WRITES);
    }

    /// Takes note that no work is left. Work that comes later gets its own time for the store.
    pub(super) fn handle_idle(&mut self) {
        if let Self::LastWrites(_) = self {
            *self = Self::Grace(Time::ZERO);
        }
    }

    pub(super) fn lets_handlers_run(self, now: Time) -> bool {
        match self {
            Self::NotAsked => true,
            Self::Grace(end) => now < end,
            Self::LastWrites(_) => false,
        }
    }

    pub(super) fn deadline(self) -> Option<Time> {
        match self {
            Self::NotAsked => None,
            Self::Grace(end) | Self::LastWrites(end) => Some(end),
        }
    }
}

/// The outcome of a task that a shutdown has ended.
pub(super) fn cut_short() -> Outcome {
    Outcome::Error(RpcError::internal(CUT_SHORT))
}
