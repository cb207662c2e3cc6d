//! Why a call failed, and whether it may have run.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
    sync::Arc,
    vec::Vec,
};
use core::{fmt, time::Duration};

use mcp_proto::{ErrorCode, Printable, RpcError};

use crate::{Exit, Report};

/// What became of a request that failed. Later ones are less safe to send again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Delivery {
    /// The server never got the request.
    NotSent,
    /// The server got the request, and says that it did not run it.
    Refused,
    /// The request may have run, in whole or in part.
    MaybeExecuted,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program could not be started, or the server could not be reached.
    Connect,
    /// The server died or the link broke.
    Disconnected,
    /// The server keeps failing, and is left alone for [`Error::retry_after`].
    Unavailable,
    /// The two sides have no revision in common, or the server lacks the call's extension.
    Incompatible,
    /// The server turned the request down without a JSON-RPC error, as with HTTP 400 or 404.
    Rejected,
    /// The server wants authorization that could not be had.
    Unauthorized,
    /// The transport failed in some other way.
    Transport,
    /// A deadline passed.
    Timeout,
    /// Someone cancelled the call: see [`Error::cancellation`].
    Cancelled,
    /// The client is closed.
    Closed,
    /// The server answered with a JSON-RPC error: see [`Error::rpc`].
    #[doc(alias = "JSONRPCError")]
    Rpc,
    /// The server's answer breaks the protocol.
    Protocol,
    /// A limit was passed. The message names it.
    Limit,
    /// A question from the server could not be answered.
    Unanswered,
    /// The caller's own input is wrong.
    InvalidInput,
    /// The host did not approve the call.
    Denied,
    /// A skill's file is not what the skill's entry says. The skill may have changed since.
    Unverified,
}

/// Who cancelled a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Canceller {
    /// Whoever made the call cancelled or dropped it.
    Caller,
    /// The server cancelled it.
    Server,
    /// The connection was closed while the call ran.
    Close,
    /// The async runtime ended while the call ran.
    Runtime,
    /// A deadline passed.
    Deadline,
}

/// Who cancelled a call, and why.
#[doc(alias = "CancelledNotification")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cancellation {
    /// The party or event that cancelled the call.
    pub by: Canceller,
    /// The reason that was given, which may be a peer's text.
    pub reason: String,
}

impl Cancellation {
    /// Makes a cancellation. A peer that is working on the call is told the reason.
    pub fn new(by: Canceller, reason: impl Into<String>) -> Self {
        Self { by, reason: reason.into() }
    }

    /// Makes the cancellation for a client's ordinary close.
    pub fn closed() -> Self {
        Self::new(Canceller::Close, "the client was closed")
    }
}

/// Why a call or a connection failed. Its text is safe to print on a terminal, and a peer's
/// words never begin a line of it.
///
/// Its [`kind`](Self::kind) says what went wrong, and its [`delivery`](Self::delivery) whether the
/// call can be made again without running twice.
///
/// ```
/// use mcp_session::{Delivery, Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::Disconnected, "the server exited")
///     .with_delivery(Delivery::MaybeExecuted);
/// assert_eq!(error.to_string(), "the server exited (the call may have run)");
///
/// let is_safe_to_repeat = error.delivery() < Delivery::MaybeExecuted;
/// assert!(!is_safe_to_repeat);
/// ```
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    /// The message is made of other errors, in which a peer's lines are marked already.
    is_list: bool,
    delivery: Delivery,
    rpc: Option<RpcError>,
    cancellation: Option<Cancellation>,
    exit: Option<Exit>,
    stderr_tail: Option<Arc<str>>,
    retry_after: Option<Duration>,
    source: Option<Arc<dyn core::error::Error + Send + Sync>>,
}

impl Error {
    /// Makes an error whose request was not sent. [`Self::with_delivery`] can say otherwise.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            is_list: false,
            delivery: Delivery::NotSent,
            rpc: None,
            cancellation: None,
            exit: None,
            stderr_tail: None,
            retry_after: None,
            source: None,
        }))
    }

    /// Makes an error that shows the texts of several others, each from the start of a line.
    #[doc(hidden)]
    pub fn list(kind: ErrorKind, errors: &[String]) -> Self {
        let mut error = Self::new(kind, errors.join("\n"));
        error.0.is_list = true;
        error
    }

    /// Says what became of the request.
    #[must_use]
    pub fn with_delivery(mut self, delivery: Delivery) -> Self {
        self.0.delivery = delivery;
        self
    }

    /// Adds the error that lies behind this one.
    #[must_use]
    pub fn with_source(mut self, source: impl core::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Adds the end of a child's stderr, and its exit status if it ended by itself.
    #[must_use]
    pub fn with_report(mut self, report: &Report) -> Self {
        self.0.exit = self.0.exit.or(report.exit.filter(|_| report.ended_by.is_none()));
        if !report.stderr_tail.is_empty() {
            self.0.stderr_tail = Some(report.stderr_tail.as_str().into());
        }
        self
    }

    /// Says how long to wait before trying again.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Passes all the text that it displays through `redact`, to take secrets out.
    #[must_use]
    pub fn redacted(mut self, redact: impl Fn(&str) -> String) -> Self {
        self.0.message = redact(&self.0.message);
        self.0.stderr_tail = self.stderr_tail().map(|tail| redact(tail).into());
        self
    }

    /// The same failure as the cause of another.
    pub(crate) fn under(mut self, kind: ErrorKind, context: &str) -> Self {
        self.0.kind = kind;
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the request may have run.
    pub fn delivery(&self) -> Delivery {
        self.0.delivery
    }

    /// Gives the server's JSON-RPC error, if it answered with one.
    pub fn rpc(&self) -> Option<&RpcError> {
        self.0.rpc.as_ref()
    }

    /// Who cancelled the call, and why.
    pub fn cancellation(&self) -> Option<&Cancellation> {
        self.0.cancellation.as_ref()
    }

    /// Says how the server's process ended, if it ended by itself.
    pub fn exit(&self) -> Option<Exit> {
        self.0.exit
    }

    /// The end of the server's stderr. This is a peer's text.
    pub fn stderr_tail(&self) -> Option<&str> {
        self.0.stderr_tail.as_deref()
    }

    /// Says how long to wait before trying again, if that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Its text without the end of stderr, for where that is shown anyway.
    pub fn summary(&self) -> impl fmt::Display {
        Summary(&self.0)
    }

    pub(crate) fn with_note(mut self, note: &str) -> Self {
        self.0.message.extend([" (", note, ")"]);
        self
    }

    pub(crate) fn code(&self) -> Option<ErrorCode> {
        self.rpc().map(|error| error.code)
    }
}

impl From<RpcError> for Error {
    fn from(rpc: RpcError) -> Self {
        let delivery = match rpc.code {
            ErrorCode::PARSE_ERROR
            | ErrorCode::INVALID_REQUEST
            | ErrorCode::METHOD_NOT_FOUND
            | ErrorCode::INVALID_PARAMS
            | ErrorCode::RESOURCE_NOT_FOUND
            | ErrorCode::HEADER_MISMATCH
            | ErrorCode::MISSING_CAPABILITY
            | ErrorCode::UNSUPPORTED_VERSION => Delivery::Refused,
            _ => Delivery::MaybeExecuted,
        };
        let mut error = Self::new(ErrorKind::Rpc, format!("the server answered: {rpc}"));
        error.0.rpc = Some(rpc);
        error.with_delivery(delivery)
    }
}

impl From<Cancellation> for Error {
    fn from(cancellation: Cancellation) -> Self {
        let mut error = Self::new(ErrorKind::Cancelled, cancellation.to_string());
        error.0.cancellation = Some(cancellation);
        error
    }
}

impl fmt::Display for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = match self.by {
            Canceller::Caller => "the caller",
            Canceller::Server => "the server",
            Canceller::Close => "the close of the connection",
            Canceller::Runtime => "the runtime",
            Canceller::Deadline => "a deadline",
        };
        write!(f, "cancelled by {by}: {}", Printable::line(&self.reason))
    }
}

struct Summary<'a>(&'a Inner);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printable = if self.0.is_list { Printable::lines } else { Printable::quoted };
        printable(&self.0.message).fmt(f)?;
        if let Some(exit) = self.0.exit {
            write!(f, ": it {exit}")?;
        }
        if self.0.delivery == Delivery::MaybeExecuted && self.0.kind != ErrorKind::Rpc {
            f.write_str(" (the call may have run)")?;
        }
        Ok(())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LINES: usize = 20;
        const CHARACTERS: usize = 2000;

        self.summary().fmt(f)?;
        let tail = self.stderr_tail().unwrap_or_default().trim_end();
        if !tail.is_empty() {
            let start = tail.char_indices().rev().nth(CHARACTERS).map_or(0, |(index, _)| index);
            let lines: Vec<_> = tail[start..].lines().rev().take(LINES).collect();
            f.write_str("\nits stderr ends:")?;
            for line in lines.into_iter().rev() {
                write!(f, "\n  {}", Printable::lines(line))?;
            }
        }
        Ok(())
    }
}

/// What `unwrap` and a failing `main` print, so it reads like `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}: {self}", self.0.kind, self.0.delivery)
    }
}

impl core::error::Error for Error {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
