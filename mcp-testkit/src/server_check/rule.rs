//! The rules that a server is held to.

use std::fmt;

/// A way in which a server can be at fault. It is displayed by its name, such as `stdout-noise`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// It wrote something on stdout that is not a message.
    StdoutNoise,
    /// It did not exit after its stdin was closed.
    IgnoresEof,
    /// It did not exit after SIGTERM.
    IgnoresTerm,
    /// It exited and left a process running, inside its process group or outside.
    Survivor,
    /// It was asked to end, and exited with a status of failure.
    DirtyExit,
    /// It died while it was in use.
    Crash,
    /// It left a request unanswered that had not been cancelled.
    NoAnswer,
    /// It answered one request twice.
    DoubleAnswer,
    /// A result does not fit its tool's `outputSchema`, or that schema is invalid.
    OutputSchema,
    /// A tool's `inputSchema` is invalid, or is one that a model API would refuse.
    InputSchema,
    /// It answered an id that no request had.
    StrayAnswer,
    /// It sent a message that JSON-RPC or the revision in use forbids.
    BadMessage,
    /// It sent progress that did not increase, or was for no request that was running.
    BadProgress,
    /// In the modern era, it answered or sent progress on stdout well after it had read the cancellation.
    IgnoresCancel,
    /// A tool's name is repeated, or has characters that the specification advises against.
    ToolName,
    /// It declared tools, resources or prompts, and answered the request for their list with an error.
    ListFails,
}

/// How grave a fault is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    /// A breach of a MUST of the specification.
    Must,
    /// A breach that breaks no MUST, but harms a host.
    Harm,
    Advice,
}

impl Rule {
    /// The rule's name, how grave it is to break it unless the judge knows more, and how to mend that.
    fn entry(self) -> (&'static str, Level, &'static str) {
        match self {
            Self::StdoutNoise => (
                "stdout-noise",
                Level::Must,
                "Write logs on stderr, and see that libraries and child processes do too. Each line of stdout must be one message.",
            ),
            Self::IgnoresEof => (
                "ignores-eof",
                Level::Harm,
                "Exit when stdin ends. Stop the timers, threads and calls that keep the process alive.",
            ),
            Self::IgnoresTerm => (
                "ignores-term",
                Level::Harm,
                "Let the handler of SIGTERM exit, or do without one. A host's next step is SIGKILL.",
            ),
            Self::Survivor => (
                "survivor",
                Level::Harm,
                "End the processes that the server started, both when stdin ends and on SIGTERM. Some hosts signal only the server itself.",
            ),
            Self::DirtyExit => (
                "dirty-exit",
                Level::Harm,
                "Exit with status 0 when asked to end. Hosts report any other status as a failure.",
            ),
            Self::Crash => (
                "crash",
                Level::Harm,
                "Catch the failure, answer with an error if there was a request, and go on serving.",
            ),
            Self::NoAnswer => (
                "no-answer",
                Level::Must,
                "Answer each request that is not cancelled, with an error if need be. If the server is only slow, allow it a longer timeout.",
            ),
            Self::DoubleAnswer => (
                "double-answer",
                Level::Must,
                "Send one response for each id. Look for a path on which both the work and a handler of errors or cancellations reply.",
            ),
            Self::OutputSchema => (
                "output-schema",
                Level::Must,
                "Give each result a `structuredContent` that fits a valid `outputSchema`, or set `isError`.",
            ),
            Self::InputSchema => (
                "input-schema",
                Level::Must,
                "Make it a valid JSON Schema of one plain object. A model API refuses a whole request for one tool that it dislikes.",
            ),
            Self::StrayAnswer => (
                "stray-answer",
                Level::Must,
                "Repeat each request's id exactly, in its own type, and never answer a notification.",
            ),
            Self::BadMessage => (
                "bad-message",
                Level::Must,
                "Send only the messages that the schema of the revision in use describes.",
            ),
            Self::BadProgress => (
                "bad-progress",
                Level::Must,
                "Use the request's own token, make each value larger than the last, and stop before the answer.",
            ),
            Self::IgnoresCancel => (
                "ignores-cancel",
                Level::Advice,
                "Stop the work of a cancelled request if that can be done, and send nothing more for it.",
            ),
            Self::ListFails => (
                "list-fails",
                Level::Harm,
                "Answer with a list, which may be empty, or do not declare the capability.",
            ),
            Self::ToolName => (
                "tool-name",
                Level::Advice,
                "Give each tool a name of its own, of letters, digits, `_`, `-` and `.`.",
            ),
        }
    }

    /// Says in a sentence or two how a server's author can mend a fault of this kind.
    pub fn mend(self) -> &'static str {
        self.entry().2
    }

    pub(super) fn level(self) -> Level {
        self.entry().1
    }

    /// Whether a trial cannot go on after it.
    pub(super) fn stops_server(self) -> bool {
        matches!(self, Self::Crash | Self::NoAnswer)
    }

    pub(super) fn shows_stderr(self) -> bool {
        self.stops_server() || self == Self::DirtyExit
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.entry().0)
    }
}
