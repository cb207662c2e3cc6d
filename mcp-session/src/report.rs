//! How a link ended.

use alloc::{string::String, vec::Vec};
use core::{fmt, time::Duration};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exit {
    /// The process exited with this status.
    Code(i32),
    /// This signal ended the process.
    Signal(i32),
    /// Something else in the host collected its status first.
    Unknown,
}

/// One step of a child's teardown. Those that are taken come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Step {
    /// Write what is left for the child's stdin.
    Flush,
    /// Close its stdin, which asks it to exit.
    CloseStdin,
    /// Send SIGTERM to its process group.
    Terminate,
    /// Send SIGKILL to the group, since some of it has outstayed SIGTERM.
    Kill,
    /// Send SIGKILL to the group, in which only the keeper should be left.
    Sweep,
    /// End only the keeper, and leave the child's descendants running.
    Spare,
    /// Read the child's output to its end.
    Drain,
    /// Collect the exit status, after which the ids may name other processes.
    Reap,
}

/// A process that a server started, directly or not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Descendant {
    /// The id that it had, which may name another process by now.
    pub pid: u32,
    /// Its name, of which Linux keeps 15 bytes. This is a peer's text.
    pub name: String,
    /// Whether it had left the process group that the server was started in.
    pub left_group: bool,
}

impl Descendant {
    /// A descendant with these fields.
    pub fn new(pid: u32, name: impl Into<String>, left_group: bool) -> Self {
        Self { pid, name: name.into(), left_group }
    }
}

/// How a link ended. For a link without a process it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How the child ended, unless it outlived even SIGKILL.
    pub exit: Option<Exit>,
    /// The step that the child ended after. `None` if it ended by itself.
    pub ended_by: Option<Step>,
    /// The steps that were taken, each with the time since the first.
    pub steps: Vec<(Step, Duration)>,
    /// The end of the child's stderr. This is a peer's text.
    pub stderr_tail: String,
    /// The descendants that the teardown signalled, up to 256 of them. They are known only where
    /// it was asked to end those outside the group too.
    pub descendants: Vec<Descendant>,
}

impl Report {
    const MAX_DESCENDANTS: usize = 256;
    /// How many of them `Display` names.
    const SHOWN_DESCENDANTS: usize = 8;

    pub(crate) fn name(&mut self, descendant: &Descendant) {
        let is_known = self.descendants.iter().any(|known| known.pid == descendant.pid);
        if !is_known && self.descendants.len() < Self::MAX_DESCENDANTS {
            self.descendants.push(descendant.clone());
        }
    }
}

impl fmt::Display for Descendant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.left_group { ", outside the group" } else { "" };
        write!(f, "{:?} (pid {}{place})", self.name, self.pid)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was ended by signal {signal}"),
            Self::Unknown => f.write_str("exited with an unknown status"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Flush => "flush",
            Self::CloseStdin => "close stdin",
            Self::Terminate => "terminate",
            Self::Kill => "kill",
            Self::Sweep => "sweep",
            Self::Spare => "spare descendants",
            Self::Drain => "drain",
            Self::Reap => "reap",
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.exit, self.ended_by) {
            (Some(exit), Some(step)) => write!(f, "the server {exit} after the step \"{step}\""),
            (Some(exit), None) => write!(f, "the server {exit} by itself"),
            (None, _) if self.steps.is_empty() => f.write_str("the connection is closed"),
            (None, _) => f.write_str("the server was still running after it was killed"),
        }?;
        for (index, it) in self.descendants.iter().take(Self::SHOWN_DESCENDANTS).enumerate() {
            write!(f, "{} {it}", if index == 0 { "; descendants that were ended:" } else { "," })?;
        }
        match self.descendants.len().saturating_sub(Self::SHOWN_DESCENDANTS) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
