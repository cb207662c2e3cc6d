//! The error for text that is not JSON.

use crate::Shortage;

/// Why a text is not JSON, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct SyntaxError(Problem);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error("invalid JSON: expected {what} at byte {offset}")]
    Expected { what: &'static str, offset: usize },
    #[error("JSON is nested more than {limit} deep; raise `Limits::max_depth`")]
    TooDeep { limit: usize, offset: usize },
    #[error("the message {shortage}")]
    TooHeavy { shortage: Shortage, offset: usize },
}

impl SyntaxError {
    pub(crate) fn expected(what: &'static str, offset: usize) -> Self {
        Self(Problem::Expected { what, offset })
    }

    pub(super) fn too_deep(limit: usize, offset: usize) -> Self {
        Self(Problem::TooDeep { limit, offset })
    }

    pub(super) fn too_heavy(shortage: Shortage, offset: usize) -> Self {
        Self(Problem::TooHeavy { shortage, offset })
    }

    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(self.0, Problem::TooDeep { .. })
    }

    pub(crate) fn shortage(&self) -> Option<Shortage> {
        if let Problem::TooHeavy { shortage, .. } = self.0 { Some(shortage) } else { None }
    }

    /// How many bytes came before the fault.
    pub fn offset(&self) -> usize {
        let (Problem::Expected { offset, .. }
        | Problem::TooDeep { offset, .. }
        | Problem::TooHeavy { offset, .. }) = self.0;
        offset
    }
}
