//! The error for JSON of the wrong shape.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
};
use core::fmt;

use serde::de::{Expected, Unexpected};

use crate::printable::{Printable, clip};

/// Valid JSON that is not what was expected, with the path to the field at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeError(Box<Inner>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Inner {
    path: String,
    problem: String,
    /// The address of a string that the type does not allow. Decoding takes it out again.
    refused: Option<usize>,
}

impl ShapeError {
    pub(crate) fn new(problem: impl fmt::Display) -> Self {
        // serde quotes the offending value, which can be as large as the message.
        let problem = clip(&problem.to_string(), 400);
        Self(Box::new(Inner { path: String::new(), problem, refused: None }))
    }

    pub(crate) fn take_refused(&mut self) -> Option<usize> {
        self.0.refused.take()
    }

    pub(crate) fn in_member(self, key: &str) -> Self {
        self.under(&clip(key, 100))
    }

    pub(crate) fn in_item(self, index: usize) -> Self {
        self.under(&format!("[{index}]"))
    }

    fn under(mut self, step: &str) -> Self {
        let path = &self.0.path;
        let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
        self.0.path = format!("{step}{dot}{path}");
        self
    }

    /// Where the fault is, as in `files[2].name`. Empty for the value as a whole.
    pub fn path(&self) -> &str {
        &self.0.path
    }
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.path.is_empty() {
            write!(f, "`{}`: ", Printable::line(&self.0.path))?;
        }
        Printable::line(&self.0.problem).fmt(f)
    }
}

impl core::error::Error for ShapeError {}

impl serde::de::Error for ShapeError {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::new(problem)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let mut error = Self::new(format_args!("invalid type: {found}, expected {expected}"));
        if let Unexpected::Str(text) = found {
            error.0.refused = Some(text.as_ptr().addr());
        }
        error
    }
}
