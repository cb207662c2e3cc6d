//! What a simulation is made of, and how a script chooses it.

use std::{fmt, time::Duration};

use mcp_proto::{Era, Json, Object, method};

use crate::script::{self, pick, span};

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
    /// Whether the client probes a quiet server. Default: no.
    pub health_check: bool,
    /// The client's and the built-in server's limit. Default: 1,024.
    pub max_in_flight: usize,
    /// Whether a panic in your own handler only fails its call, and not the run. Default: no.
    pub handlers_may_panic: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self::from_header([0; script::HEADER])
    }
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
}

/// One thing that happens. Only [`Op::Step`] and [`Op::Wait`] let anything else happen.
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
    },
    /// The host subscribes to the lists and to one resource.
    Subscribe,
    /// The host cancels, or drops, an unfinished call or subscription, counted from the newest.
    Cancel(usize),
    /// The host answers the oldest open question, with consent or with an error.
    Answer(bool),
    /// The host closes the client, or drops its last handle.
    Close,
    /// The host's runtime shuts down, and the teardown goes on without the client.
    DropDriver,
    /// This many reads, writes, handler runs and timers take place.
    Step(u32),
    /// Everything runs for this long.
    Wait(Duration),
    /// This much time passes in which nothing runs, as on a machine that is overloaded.
    Lag(Duration),
    /// The child misbehaves. If there is none, the next one does.
    Inject(Fault),
}

/// Something that a child does.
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
        Self::Request { method: method.into(), params, repeatable: false, timeout: None }
    }

    /// A call of a tool.
    ///
    /// Each of the built-in server's tools takes `ms` milliseconds. `echo` returns its arguments,
    /// `report` sends progress, `ask` has two rounds of questions, `task` runs as a task where it
    /// can, `hang` ignores cancellation, `fail` ends with an error and `crash` ends the process.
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

    fn built_in(setup: &Setup, [_, which, length, manner]: [u8; 4]) -> Self {
        let tools =
            ["echo", "echo", "report", "ask", "task", "hang", "fail", "crash", "ask", "large"];
        let arguments = Object::new().with("ms", span(length).as_millis());
        let op = match pick(which, &[&tools[..], &[method::LIST_TOOLS, method::PING]].concat()) {
            "large" => {
                let text = "x".repeat(setup.capacity.saturating_mul(64).min(20_000));
                Self::tool("echo", arguments.with("text", text))
            }
            method @ (method::LIST_TOOLS | method::PING) => Self::request(method, Object::new()),
            name => Self::tool(name, arguments),
        };
        match manner % 8 {
            1 => op.repeatable(),
            2 => op.timeout(span(manner / 8)),
            _ => op,
        }
    }

    fn from_record(record: [u8; 4], request: impl Fn([u8; 4]) -> Self) -> Self {
        let [kind, a, b, _] = record;
        match kind % 64 {
            0..16 => request(record),
            16..25 => Self::Wait(span(a)),
            25..35 => Self::Step(pick(a, &[1, 1, 2, 3, 5, 8, 13, 30, 100, 1000])),
            35..40 => Self::Cancel(usize::from(a % 4)),
            40..44 => Self::Answer(a % 8 != 7),
            44..46 => Self::Subscribe,
            46..48 => Self::Lag(span(a)),
            48 if a % 2 == 0 => Self::Close,
            48 if a % 4 == 1 => Self::DropDriver,
            _ => Self::Inject(Fault::from_bytes(a, b)),
        }
    }
}

impl Fault {
    /// A [`Fault::Fork`].
    pub fn fork(holds_pipes: bool, ignores_term: bool) -> Self {
        Self::Fork { holds_pipes, ignores_term }
    }

    fn from_bytes(kind: u8, detail: u8) -> Self {
        use Fault::*;
        let fork = Fork { holds_pipes: detail & 1 == 1, ignores_term: detail & 2 == 2 };
        let (log, stall) = (Log(pick(detail, &[1, 40, 700])), Stall(span(detail)));
        let common = [Noise, GluedNoise, Exit(1), Exit(0), log, stall, fork, IgnoreEof, IgnoreTerm];
        let rare = [CloseStdin, CloseStdout, CloseStderr, IgnoreKill, Daemonize, Announce];
        pick(kind, &[&common[..], &common, &rare, &[DieOnProbe, IgnoreProbe, FailSpawn]].concat())
    }
}

impl Setup {
    fn from_header([eras, capacity, chunk, sink, spare, health, limit, _]: [u8; 8]) -> Self {
        let (legacy, modern) = (Some(Era::Legacy), Some(Era::Modern));
        let pairs = [(None, None), (None, legacy), (legacy, None), (None, modern), (modern, None)];
        let (client_era, server_era) =
            if eras == 255 { (legacy, modern) } else { pick(eras, &pairs) };
        Self {
            client_era,
            server_era,
            capacity: pick(capacity, &[65_536, 65_536, 4096, 512, 100, 64, 7, 1]),
            chunk: pick(chunk, &[65_536, 65_536, 65_536, 100, 13, 1]),
            sink: pick(sink, &[Sink::Prompt, Sink::Prompt, Sink::Slow, Sink::Stuck, Sink::Failing]),
            spare_descendants: spare % 4 == 3,
            health_check: health % 4 == 3,
            max_in_flight: pick(limit, &[1024, 1024, 1024, 4]),
            handlers_may_panic: false,
        }
    }
}

impl Scenario {
    /// These operations with these settings.
    pub fn new(setup: Setup, ops: impl IntoIterator<Item = Op>) -> Self {
        Self { setup, ops: ops.into_iter().collect() }
    }

    /// The scenario that any bytes spell, with calls to the built-in server.
    pub fn from_script(script: &[u8]) -> Self {
        Self::from_script_with(script, &[])
    }

    /// The same, with its calls drawn from `requests` if there are any.
    pub fn from_script_with(script: &[u8], requests: &[Op]) -> Self {
        let setup = Setup::from_header(script::header(script));
        let request = |record: [u8; 4]| match requests {
            [] => Op::built_in(&setup, record),
            _ => pick(record[1], requests),
        };
        let ops = script::records(script).iter().map(|it| Op::from_record(*it, request)).collect();
        Self { setup, ops }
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
                write!(f, "{method} {:.80}", params.to_string())
            }
            other => write!(f, "{other:?}"),
        }
    }
}
