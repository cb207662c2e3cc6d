//! The crate's one error.

use alloc::string::{String, ToString};
use core::fmt;

use mcp_proto::{Printable, types::ToolResult};

/// Why a call, a result or the name of a profile was refused.
///
/// Its text is one line that is safe to print, and is worded so that a model can correct its call.
/// It converts to a [`ToolResult`] that has failed, to be given back to the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What kind of thing an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No profile has that name.
    UnknownProfile,
    /// The model called a tool that was not declared.
    UnknownTool,
    /// The arguments do not fit the tool's `inputSchema`, or a value does not fit its form.
    InvalidArguments,
    /// The result does not fit the tool's `outputSchema`, or its binary data cannot be read.
    InvalidResult,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: Printable::line(&message.to_string()).to_string() }
    }

    /// Says what kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for Error {}

impl From<Error> for ToolResult {
    fn from(error: Error) -> Self {
        Self::error(error.message)
    }
}
