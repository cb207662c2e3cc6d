//! The rules, and what it looks like when one is broken.

use std::fmt;

use mcp_driver::Era;

macro_rules! rules {
    ($($(#[doc = $line:literal])+ $name:ident,)*) => {
        /// What a runtime must do, from `Spawn` to `Offload`, or the store or bus that a rule is named
        /// after, or else a transport.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $($(#[doc = $line])+ $name,)*
        }

        impl Rule {
            fn statement(self) -> &'static str {
                match self {
                    $(Self::$name => concat!($($line),+).trim_start(),)*
                }
            }
        }
    };
}

rules! {
    /// A link to a server that is there opens.
    Connect,
    /// Every frame arrives, whole and once.
    Frames,
    /// The frames of one call arrive in order.
    Order,
    /// A call that waits holds up no other, and reading never waits on writing.
    Concurrency,
    /// A server's question reaches the client, and its answer the server.
    Questions,
    /// A notification that belongs to no call arrives.
    Changes,
    /// Abandoning a call cancels it at the server, and no other.
    Abandon,
    /// A message over the limits fails its call.
    Limits,
    /// The death of the peer is reported, and fails the calls in flight.
    Loss,
    /// A request is reported as not sent, or as refused, only if it did not run.
    Delivery,
    /// A link that has failed has no room.
    Room,
    /// What is sent just before a close arrives.
    Flush,
    /// A close ends with `Input::Closed`, in bounded time.
    Close,
    /// A task that is spawned from any thread runs to its end, and not within the call that spawns it.
    Spawn,
    /// A task that is woken, by itself or from any thread, is polled again.
    Wake,
    /// A sleep ends once its deadline has come and not before, and time does not run backwards.
    Timers,
    /// A runtime that shuts down drops its tasks, and those that are spawned later.
    Shutdown,
    /// Work that is offloaded runs to its end, not within the call, and holds up no task.
    Offload,
    /// A message over the limits is not gathered whole.
    ReadLimit,
    /// A request over the server's limits is not run.
    ServerLimits,
    /// A link holds less than 16 MiB that its peer has not read, and then has no room.
    Backpressure,
    /// Once the client has closed, the server's end closes too.
    ServerClose,
    /// A task that has been created is there for every replica, as it was given.
    TaskCreate,
    /// A record comes back whole, whatever text it holds, at 2 MiB too.
    TaskContent,
    /// Any text can be asked for as an id, and finds no other id's task.
    TaskIds,
    /// A replace writes, and says so, exactly if the task is there with the expected revision.
    TaskRevision,
    /// Of several writers that expect the same revision, exactly one wins.
    TaskRace,
    /// A task is kept until it expires, also after a replace.
    TaskExpiry,
    /// A message reaches and wakes each listener of its topic, the sender's own included.
    BusDelivery,
    /// The messages of a sender that awaits each arrive once and in order, across topics too.
    BusOrder,
    /// A message arrives whole, whatever bytes it holds, at 1 MiB too.
    BusContent,
    /// A listener gets nothing of other topics, and nothing from before it began.
    BusTopics,
    /// A listener that falls behind gets every message or ends, and the bus can be listened to again.
    BusLoss,
    /// A replace writes or removes, for every replica, and says so, exactly if the record is the
    /// expected one.
    SessionSwap,
    /// A record is kept and compared whole, whatever bytes it holds, when it is empty and at 1 MiB too.
    SessionContent,
    /// Of several writers that expect the same record, or none, exactly one wins.
    SessionRace,
    /// A record expires when its latest replace said, whether or not it is read.
    SessionExpiry,
}

/// A broken rule, with what was seen.
#[derive(Clone)]
pub struct Breach {
    pub(super) rule: Rule,
    pub(super) era: Option<Era>,
    pub(super) seen: String,
}

impl Breach {
    /// Which rule it is.
    pub fn rule(&self) -> Rule {
        self.rule
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rule {:?} is broken", self.rule)?;
        self.era.iter().try_for_each(|era| write!(f, " in the {era:?} era"))?;
        write!(f, ": {}\nthe rule: {}", self.seen, self.rule.statement())
    }
}

debug_as_display!(Breach);

impl std::error::Error for Breach {}
