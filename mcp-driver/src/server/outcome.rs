//! How a request ended, as middleware sees it.

use std::fmt;

use mcp_proto::{Json, Object, Printable, RpcError};

/// How a request, or one round of it, has ended. [Middleware](super::ServerBuilder::around) can
/// look at it, and return it or another.
///
/// It is displayed as one line for a log, with the text of any error.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use = "the client gets only the outcome that is returned"]
pub enum Outcome {
    /// There is a result. That of a tool may be a tool error, as it is for bad arguments.
    Result(Object),
    /// There is a protocol error, as for an unknown tool.
    Error(RpcError),
    /// An error was returned with `?`, and this is its text with all of its causes. It has been
    /// logged. The client gets it as a tool error, or else as an internal error.
    Failure(String),
    /// The client is to be asked something. If it answers, there will be a later round.
    InputRequired,
    /// The call is to go on as a task, whose run is a later round.
    Task,
    /// The handler was dropped, since it was cancelled and did not return in time, or its connection
    /// ended. The middleware is dropped too, as soon as it waits for anything.
    Dropped,
}

impl Outcome {
    /// Whether it is an error of any kind, a tool error included.
    pub fn is_error(&self) -> bool {
        match self {
            Self::Result(result) => result["isError"] == Json::Bool(true),
            Self::Error(_) | Self::Failure(_) | Self::Dropped => true,
            Self::InputRequired | Self::Task => false,
        }
    }

    /// Whether the call is over, so that no later round follows.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::InputRequired | Self::Task)
    }

    /// Keeps the text of a [failure](Self::Failure) from the client, since it can hold anything, such
    /// as a database's password. What was meant for the client stays: bad arguments, an
    /// [`RpcError`], and the message of [`Stop::error`](super::Stop::error).
    pub fn hide_cause(self) -> Self {
        match self {
            Self::Failure(_) => {
                Self::Failure("the request failed; the server's log says why".into())
            }
            other => other,
        }
    }
}

impl From<Result<Object, RpcError>> for Outcome {
    fn from(outcome: Result<Object, RpcError>) -> Self {
        outcome.map_or_else(Self::Error, Self::Result)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = Printable::line;
        match self {
            Self::Result(result) if self.is_error() => {
                let text = result["content"][0]["text"].as_str().unwrap_or_default();
                write!(f, "tool error: {}", line(text))
            }
            Self::Result(_) => f.write_str("ok"),
            Self::Error(error) => write!(f, "error {}: {}", error.code.0, line(&error.message)),
            Self::Failure(cause) => write!(f, "failure: {}", line(cause)),
            Self::InputRequired => f.write_str("input required"),
            Self::Task => f.write_str("task"),
            Self::Dropped => f.write_str("dropped"),
        }
    }
}
