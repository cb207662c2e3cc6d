//! Why a command fails.

use std::{io, process::ExitCode};

use mcp_driver::Error;
use mcp_http::oauth;

use crate::{output::note, questions::show_needs, settings::FLAGS};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Client(#[from] Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Message(String),
    /// The arguments are wrong in a way that their parser cannot see.
    #[error("{0}")]
    Usage(String),
    /// A signal came, for which this exit status stands.
    #[error("interrupted")]
    Interrupted(u8),
}

impl Failure {
    pub(crate) fn message(problem: impl ToString) -> Self {
        Self::Message(problem.to_string())
    }

    pub(crate) fn usage(problem: impl ToString) -> Self {
        Self::Usage(problem.to_string())
    }

    pub(crate) fn report(self) -> ExitCode {
        match self {
            Self::Client(error) if needs_login(&error) => {
                note(FLAGS.reword_error(error));
                note(
                    "log in with `mcpctl login --url URL`, adding --device if there is no browser",
                );
            }
            // The server's stderr has been forwarded already.
            Self::Client(error) => {
                show_needs(&error);
                note(FLAGS.reword_error(error).summary());
            }
            // Whoever reads our output has had all that they want, as `head` does.
            Self::Io(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Self::Io(_) | Self::Message(_) => note(self),
            Self::Usage(message) => {
                note(message);
                return ExitCode::from(2);
            }
            Self::Interrupted(status) => return status.into(),
        }
        ExitCode::FAILURE
    }
}

fn needs_login(error: &Error) -> bool {
    let source = std::error::Error::source(error).and_then(|it| it.downcast_ref::<oauth::Error>());
    source.is_some_and(|source| source.kind() == oauth::ErrorKind::PersonNeeded)
}
