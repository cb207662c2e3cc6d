//! What a simulation is made of.

use std::{fmt, sync::Arc, time::Duration};

use mcp_proto::{Era, Json, Object, method, types::ElicitResult};

/// The settings of a simulation. Every deadline is at its default.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    /// The only era that the client speaks. Default: both.
    pub client_era: Option<Era>,
    /// The only era that the server speaks. Default: both. The built-in server is held to it. A
    /// server of your own is not: if it has one era, name that here, or a client of the other is
    /// expected to reach it.
    pub server_era: Option<Era>,
    /// How many bytes each pipe holds. Default: 65,536.
    pub capacity: usize,
    /// The most bytes that a decoder is given at once. Default: 65,536.
    pub chunk: usize,
    /// Where stderr goes.
    pub sink: Sink,
    /// Whether descendants may outlive a clean exit. Default: no.
    pub spare_descendants: bool,
    /// Whether descendants outside the group are ended too, and named in the report. Default: no.
    pub end_descendants: bool,
    /// Whether the client probes a quiet server. Default: no.
    pub health_check: bool,
    /// The client's and the built-in server's limit. Default: 1,024.
    pub max_in_flight: usize,
    /// The built-in server's memory budget, in bytes.
    pub memory_budget: usize,
    /// Whether the built-in server is mounted in another, behind middleware and a rule of
    /// visibility. Default: no.
    pub layered: bool,
    /// Whether a panic in your own handler only fails its call, and not the run. Default: no.
    pub handlers_may_panic: bool,
    /// The seed of how the client's user answers an elicitation: whether they accept it, and with what
    /// content. By default they accept each, with content that fits its schema.
    pub answers: u8,
    /// How the client reaches its server. Default: as a child.
    pub wire: Wire,
    /// The seed of the order in which woken tasks run.
    pub order: u8,
    /// Whether every task is also polled when none is woken, to find lost wake-ups. Default: no.
    pub spurious_polls: bool,
    /// Over HTTP, the seed that picks the route to the server, the server's deadlines, how it is
    /// stopped and how the client logs in. With 0, the default, each is the plainest.
    #[doc(hidden)]
    pub variation: u8,
    /// A provider takes the place of the one client.
    #[cfg(feature = "provider")]
    pub(super) provider: Option<super::provider::Terms>,
    /// Several replicas take the place of the one server.
    #[cfg(feature = "http")]
    pub(super) fleet: Option<super::http::fleet::Terms>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            client_era: None,
            server_era: None,
            capacity: 65_536,
            chunk: 65_536,
            sink: Sink::Prompt,
            spare_descendants: false,
            end_descendants: false,
            health_check: false,
            max_in_flight: 1024,
            memory_budget: 512 << 20,
            layered: false,
            handlers_may_panic: false,
            answers: 0,
            wire: Wire::Child,
            order: 0,
            spurious_polls: false,
            variation: 0,
            #[cfg(feature = "provider")]
            provider: None,
            #[cfg(feature = "http")]
            fleet: None,
        }
    }
}

/// How the client reaches its server. A [`Fault`] that means nothing for a wire is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wire {
    /// The server is a child, on its stdin and stdout.
    Child,
    /// The server is behind a socket that carries bytes. Each connection reaches another replica.
    Streams,
    /// The same, with a socket that carries whole messages.
    Messages,
    /// The server is behind HTTP/1.1. When its process ends, another takes the port.
    #[cfg(feature = "http")]
    Http,
    /// The same, with a server that demands a token, an issuer, and a person who logs in.
    #[cfg(feature = "http")]
    OAuth,
}

/// How the sink for a child's stderr behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sink {
    /// It takes everything at once. This is the default.
    Prompt,
    /// It needs 200 ms for each write.
    Slow,
    /// Its first write never returns.
    Stuck,
    /// Every write fails.
    Failing,
    /// Its first write panics.
    Panicking,
}

/// One thing that happens. Only [`Op::Step`], [`Op::Poll`], [`Op::Wait`] and [`Op::Suspend`] let
/// tasks run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Op {
    /// The host makes a call.
    #[non_exhaustive]
    Request {
        /// Its method.
        method: String,
        /// Its parameters.
        params: Object,
        /// Whether it may be sent again after it may have run.
        repeatable: bool,
        /// Its own deadline.
        timeout: Option<Duration>,
        /// The schema from which a script is to draw its arguments. See [`Op::drawn_call`].
        #[doc(hidden)]
        schema: Option<Arc<Json>>,
        #[doc(hidden)]
        origin: Origin,
    },
    /// The host subscribes to the lists and to one resource.
    Subscribe,
    /// The host cancels an unfinished call or subscription, counted from the newest.
    Cancel(usize),
    /// The host answers the oldest open question: as [`Setup::answers`] says, or with an error.
    Answer(bool),
    /// The host closes the client.
    Close,
    /// The host's runtime shuts down, and the teardown goes on without the client.
    DropDriver,
    /// This many woken tasks are polled.
    Step(u32),
    /// Everything runs for this long.
    Wait(Duration),
    /// This much time passes in which nothing runs, as on a machine that is overloaded.
    Lag(Duration),
    /// The server misbehaves. If there is none, the next one does.
    Inject(Fault),
    /// As [`Op::Cancel`], by dropping the call's future wherever it is.
    Drop(usize),
    /// One woken task is polled, counted from the one that has waited longest.
    Poll(usize),
    /// The host is stopped for this long, as by SIGSTOP, while its server goes on.
    Suspend(Duration),
    /// The host gives this answer to the oldest open question, whether or not it fits.
    AnswerWith(ElicitResult),
    /// Something happens to the provider. A simulation that has none ignores it.
    #[cfg(feature = "provider")]
    #[doc(hidden)]
    Provider(super::ProviderOp),
    #[cfg(feature = "http")]
    #[doc(hidden)]
    Fleet(super::http::fleet::FleetOp),
}

/// Who chose a call. It decides only what a campaign expects, so it makes no two calls unequal.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    User,
    /// A script that was given no requests, and so calls what the built-in server has.
    BuiltInMenu,
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Something that a server does, or the system around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It writes last words to stderr and exits with this status, even in the middle of a line.
    Exit(i32),
    /// It writes a line that is not JSON-RPC to stdout.
    Noise,
    /// It writes such text without a line break.
    GluedNoise,
    /// It writes this many bytes to stderr, and does nothing else until they are taken.
    Log(usize),
    /// It announces that its tools have changed.
    Announce,
    /// It does not read for this long.
    Stall(Duration),
    /// It closes its stdin and lives on.
    CloseStdin,
    /// It closes its stdout and lives on.
    CloseStdout,
    /// It closes its stderr and lives on.
    CloseStderr,
    /// It will not exit at the end of its input.
    IgnoreEof,
    /// It will not exit on SIGTERM.
    IgnoreTerm,
    /// It will outlive SIGKILL, as in a stuck kernel call.
    IgnoreKill,
    /// It starts a descendant. See [`Fault::fork`].
    #[non_exhaustive]
    Fork {
        /// Whether that inherits the three pipes.
        holds_pipes: bool,
        /// Whether it ignores SIGTERM.
        ignores_term: bool,
    },
    /// It starts a descendant that holds the pipes and leaves the process group.
    Daemonize,
    /// It will exit when it reads the era probe.
    DieOnProbe,
    /// It will not answer the era probe.
    IgnoreProbe,
    /// The next child cannot be started.
    FailSpawn,
    /// It writes hundreds of lines that are not JSON-RPC to stdout.
    Flood,
    /// It is asked to shut down in order, as by a signal that it handles.
    Shutdown,
    /// From now on the system gives the host no new thread.
    RefuseThreads,
    /// The system will not say who is in the process group of any later child.
    HideGroups,
    /// The next operation on the built-in server's store of tasks fails.
    StoreFails,
    /// The next one takes effect, and then reports a failure.
    StoreMisleads,
    /// The next one takes this long.
    StoreStalls(Duration),
    /// Every TCP connection is reset.
    Cut,
    /// The next TCP connection takes this long to open.
    SlowConnect(Duration),
    /// The server has no descriptor for its next connection.
    FailAccept,
    /// Another client connects to the server and misbehaves, in the way that the number picks.
    Stranger(u8),
    /// Another client asks for all the memory that it can get, in the way that the number picks.
    Greed(u8),
    /// The issuer revokes the access token.
    RevokeToken,
    /// The host logs out.
    LogOut,
    /// For this long, the host's disk has no room for tokens.
    FullDisk(Duration),
}

/// Settings and a sequence of operations.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Scenario {
    /// The settings.
    pub setup: Setup,
    /// What happens, in order.
    pub ops: Vec<Op>,
}

impl Op {
    /// A call of any method.
    pub fn request(method: &str, params: Object) -> Self {
        Self::Request {
            method: method.into(),
            params,
            repeatable: false,
            timeout: None,
            schema: None,
            origin: Origin::User,
        }
    }

    /// A call of a tool.
    ///
    /// Each of the built-in server's tools takes `ms` milliseconds. `echo` returns its arguments,
    /// `report` sends progress, `ask` has two rounds of questions, `task` runs as a task where it
    /// can, `hang` ignores cancellation, `fail` ends with an error and `crash` ends the process.
    /// `late_task` works before it becomes a task, `asking_task` asks its questions as one, and
    /// `endless_task` never ends as one. `log` sends notifications, `edit` changes one of the
    /// server's lists, and `panic` panics.
    pub fn tool(name: &str, arguments: impl Into<Json>) -> Self {
        Self::request(
            method::CALL_TOOL,
            Object::new().with("name", name).with("arguments", arguments),
        )
    }

    /// Lets a call be sent again after it may have run. Other operations are left as they are.
    #[must_use]
    pub fn repeatable(mut self) -> Self {
        if let Self::Request { repeatable, .. } = &mut self {
            *repeatable = true;
        }
        self
    }

    /// Gives a call its own deadline. Other operations are left as they are.
    #[must_use]
    pub fn timeout(mut self, span: Duration) -> Self {
        if let Self::Request { timeout, .. } = &mut self {
            *timeout = Some(span);
        }
        self
    }
}

impl Fault {
    /// A [`Fault::Fork`].
    pub fn fork(holds_pipes: bool, ignores_term: bool) -> Self {
        Self::Fork { holds_pipes, ignores_term }
    }
}

impl Setup {
    pub(super) fn eras_agree(&self) -> bool {
        self.client_era.zip(self.server_era).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

impl Scenario {
    /// These operations with these settings.
    pub fn new(setup: Setup, ops: impl IntoIterator<Item = Op>) -> Self {
        Self { setup, ops: ops.into_iter().collect() }
    }
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.setup)?;
        self.ops.iter().try_for_each(|op| write!(f, "\n  {op}"))
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request { method, params, .. } => {
                write!(f, "{method} {:.400}", params.to_string())
            }
            other => write!(f, "{other:?}"),
        }
    }
}
