//! Why a handler returns early.

use std::{error::Error, fmt};

use mcp_proto::RpcError;

/// Why a handler returns early: it failed, or it must wait for an answer or become a task.
///
/// Any error, boxed error or string converts to it with `?`. From a tool that gives a tool error,
/// which the model can read and correct. From any other handler it gives an internal error. An
/// [`RpcError`] is sent as it is.
///
/// Such an error is logged through `tracing`, and the client is sent its text with all of its causes,
/// unless middleware [hides](super::Outcome::hide_cause) them.
#[derive(Debug)]
pub struct Stop(pub(super) Reason);

#[derive(Debug)]
pub(super) enum Reason {
    /// A message that is meant for the client.
    Told(String),
    /// The text of an error and of its causes.
    Failed(String),
    Rpc(Box<RpcError>),
    Ask,
    Task,
}

impl Stop {
    /// A failure with a message that is meant for the client. It is never
    /// [hidden](super::Outcome::hide_cause), and is logged through `tracing` as any failure is.
    pub fn error(message: impl fmt::Display) -> Self {
        Self(Reason::Told(message.to_string()))
    }

    /// Whether it ends the call, so that no later round follows.
    pub(super) fn is_final(&self) -> bool {
        !matches!(self.0, Reason::Ask | Reason::Task)
    }

    pub(super) fn is_question(&self) -> bool {
        matches!(self.0, Reason::Ask)
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Stop {
    fn from(error: E) -> Self {
        let error = match error.into().downcast::<RpcError>() {
            Ok(rpc) => return Self(Reason::Rpc(rpc)),
            Err(error) => error,
        };
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| (*cause).source()).take(8) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self(Reason::Failed(message))
    }
}
