//! What a check can find.

use alloc::string::String;
use alloc::{format, vec::Vec};
use core::fmt;

use crate::budget::Exhausted;
use crate::value::clip;

/// `Ok` if the value fits.
pub(super) type Verdict = Result<(), Objection>;

#[derive(Debug)]
pub(super) enum Objection {
    Fault(Fault),
    /// It cannot be told whether the value fits, so whoever owns the schema must judge it.
    Unknown,
}

/// One way in which a value breaks a schema. It never quotes the value, which may be a secret.
#[derive(Debug)]
pub(crate) struct Fault {
    /// The steps to the place, from the last to the first.
    path: Vec<String>,
    problem: String,
    is_type: bool,
}

pub(super) fn fault(problem: fmt::Arguments<'_>) -> Verdict {
    Err(Objection::Fault(Fault::new(problem)))
}

pub(super) fn wrong_type(problem: fmt::Arguments<'_>) -> Verdict {
    Err(Objection::Fault(Fault { is_type: true, ..Fault::new(problem) }))
}

pub(super) fn require(holds: bool, problem: fmt::Arguments<'_>) -> Verdict {
    if holds { Ok(()) } else { fault(problem) }
}

/// All must hold. A fault counts also if it comes after something that is unknown.
pub(super) fn all(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    let mut outcome = Ok(());
    for verdict in verdicts {
        match verdict {
            Err(Objection::Fault(_)) => return verdict,
            Err(Objection::Unknown) => outcome = verdict,
            Ok(()) => {}
        }
    }
    outcome
}

/// Whether the value fits, for a keyword that goes on either way.
pub(super) fn holds(verdict: Verdict) -> Result<bool, Objection> {
    match verdict {
        Err(Objection::Unknown) => Err(Objection::Unknown),
        known => Ok(known.is_ok()),
    }
}

impl Objection {
    pub(super) fn in_member(self, name: &str) -> Self {
        self.under(|| format!(".{}", clip(name, 100)))
    }

    pub(super) fn in_item(self, index: usize) -> Self {
        self.under(|| format!("[{index}]"))
    }

    fn under(mut self, step: impl FnOnce() -> String) -> Self {
        if let Self::Fault(fault) = &mut self {
            fault.path.push(step());
        }
        self
    }
}

impl From<Exhausted> for Objection {
    fn from(_: Exhausted) -> Self {
        Self::Unknown
    }
}

impl Fault {
    pub(super) fn new(problem: fmt::Arguments<'_>) -> Self {
        Self { path: Vec::new(), problem: format!("{problem}"), is_type: false }
    }

    /// Whether the value itself has the wrong type, which says least about what was meant.
    pub(super) fn is_of_type(&self) -> bool {
        self.is_type && self.path.is_empty()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: String = self.path.iter().rev().map(String::as_str).collect();
        match path.strip_prefix('.').unwrap_or(&path) {
            _ if path.is_empty() => write!(f, "it {}", self.problem),
            path => write!(f, "`{}` {}", clip(path, 400), self.problem),
        }
    }
}
