//! The requests of a trial, and how each stands.

use std::{collections::BTreeMap, time::Duration};

use mcp_proto::RequestId;

use super::trial::Request;

#[derive(Default)]
pub(super) struct Ledger(pub(super) BTreeMap<RequestId, Entry>);

/// Times count from the start of the trial.
pub(super) struct Entry {
    pub(super) request: Request,
    /// The step that sent it, unless the handshake or the ending did.
    pub(super) step: Option<usize>,
    /// Its line of the timeline.
    pub(super) line: (usize, String),
    pub(super) asked: Duration,
    pub(super) answered: Option<Duration>,
    /// Whether the answer was a result, and not that of a tool which failed.
    pub(super) has_succeeded: bool,
    pub(super) cancelled: Option<Duration>,
    /// When a later request was answered, by which time the server had read the cancellation.
    pub(super) cancel_read: Option<Duration>,
    /// The last progress, and when it came.
    pub(super) progress: Option<(f64, Duration)>,
}

impl Ledger {
    /// The requests that are owed an answer.
    pub(super) fn owed(&self) -> impl Iterator<Item = (&RequestId, &Entry)> {
        self.0.iter().filter(|(_, it)| it.answered.is_none() && it.cancelled.is_none())
    }

    /// The work that the server may still have before it, since it need not heed a cancellation.
    pub(super) fn backlog(&self) -> Duration {
        self.0.values().filter(|it| it.answered.is_none()).map(|it| it.request.takes).sum()
    }

    /// Notes a request's first answer.
    pub(super) fn answer(&mut self, now: Duration, id: &RequestId, has_succeeded: bool) {
        let Some(entry) = self.0.get_mut(id) else { return };
        (entry.answered, entry.has_succeeded) = (Some(now), has_succeeded);
        let asked = entry.asked;
        let others = self.0.iter_mut().filter(|it| it.0 != id).map(|it| it.1);
        for entry in others.filter(|it| it.cancelled.is_some_and(|at| at <= asked)) {
            entry.cancel_read.get_or_insert(now);
        }
    }

    /// The requests that were answered, each with the time that this took, in the order of sending.
    pub(super) fn into_answered(self) -> Vec<(Request, bool)> {
        let mut entries = Vec::from_iter(self.0.into_values());
        entries.sort_by_key(|it| it.line.0);
        let timed = |it: Entry| {
            Some((Request { takes: it.answered? - it.asked, ..it.request }, it.has_succeeded))
        };
        entries.into_iter().filter_map(timed).collect()
    }

    /// The time that the server has taken over calls of this tool.
    pub(super) fn spent_on(&self, tool: &str) -> Duration {
        let calls = self.0.values().filter(|it| it.request.params["name"] == tool);
        calls.filter_map(|it| Some(it.answered? - it.asked)).sum()
    }
}
