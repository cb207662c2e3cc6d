//! What the traces of one client or server share.

use std::{sync::Arc, time::Duration};

use mcp_session::{
    Time,
    telemetry::{Fault, LinkFacts, Policy, Role, Vocabulary},
};

use super::otel::{self, Histograms};
use crate::{Clock, sync::Mutex};

pub(crate) struct Recorder {
    pub(crate) policy: Policy,
    /// A client's latest link. A server has many, and gives each trace its own.
    pub(crate) link: Mutex<LinkFacts>,
    pub(super) vocabulary: Mutex<Vocabulary>,
    pub(super) histograms: Histograms,
}

impl Recorder {
    pub(crate) fn new(mut policy: Policy) -> Arc<Self> {
        policy.reads_context = otel::IS_ON;
        let (link, vocabulary, histograms) = Default::default();
        Arc::new(Self { policy, link, vocabulary, histograms })
    }

    /// The start of a duration, if there are histograms for it.
    pub(crate) fn start(clock: &Clock) -> Option<Time> {
        otel::IS_ON.then(|| clock.now())
    }

    pub(crate) fn end_session(
        &self,
        role: Role,
        took: Duration,
        link: &LinkFacts,
        fault: Option<Fault>,
    ) {
        let mut attributes = link.attributes();
        attributes.extend(fault.map(|fault| ("error.type", fault.name())));
        self.histograms.session(role, took, attributes);
    }
}
