//! What a player hands back.

use std::{collections::BTreeSet, time::Duration};

use mcp_proto::{Json, Version};
use mcp_session::{Error, ErrorKind};

use super::{catalog::Catalog, judge::Sighting, trial::Request};

/// What became of a trial.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The revision that was agreed on, and how long that took.
    pub(super) greeted: Option<(Version, Duration)>,
    pub(super) capabilities: Json,
    pub(super) catalog: Catalog,
    /// The steps that were left out, and why.
    pub(super) notes: BTreeSet<String>,
    /// The error with which a transport refused the handshake.
    pub(super) refusal: Option<Error>,
    pub(super) sightings: Vec<Sighting>,
    /// The requests that were answered, and whether each succeeded.
    pub(super) answered: Vec<(Request, bool)>,
    /// Why the trial did not reach its ending, and in which step.
    pub(super) cut: Option<(String, Option<usize>)>,
    pub(super) timeline: Vec<String>,
    pub(super) took: Duration,
}

impl Outcome {
    /// The error that shows that no server was there to be checked, if none was.
    pub(super) fn unreached(&self) -> Option<&Error> {
        self.refusal.as_ref().filter(|error| error.kind() == ErrorKind::Connect)
    }
}
