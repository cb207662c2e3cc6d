//! One rule's check of something that replicas share, such as a store.

use std::time::Duration;

use futures_lite::future::or;
use mcp_driver::{Clock, RpcError};

use super::{Breach, Rule};

pub(super) struct Seam {
    pub(super) rule: Rule,
    pub(super) clock: Clock,
    patience: Duration,
    /// Keeps its names apart from those of other runs against the same store.
    tag: u64,
}

impl Seam {
    pub(super) fn new(rule: Rule, clock: &Clock, patience: Duration) -> Self {
        let runtime = clock.runtime();
        let tag = runtime.jitter_seed() ^ runtime.unix_time().as_nanos() as u64;
        Self { rule, clock: clock.clone(), patience, tag }
    }

    /// A key or a topic that nothing else uses.
    pub(super) fn name(&self, name: &str) -> String {
        format!("contract-{:016x}-{}-{name}", self.tag, self.rule as u8)
    }

    pub(super) async fn sleep(&self, span: Duration) {
        self.clock.sleep_until(self.clock.now() + span).await;
    }

    /// Waits for something that must end. The deadline is looked at first, so that its timer cannot
    /// stand in for a wake-up that is missing.
    pub(super) async fn wait<F: Future>(&self, what: &str, future: F) -> Result<F::Output, Breach> {
        let overdue = async {
            self.sleep(self.patience).await;
            Err(self.breach(format!("{what} did not end within {:?}", self.patience)))
        };
        or(overdue, async { Ok(future.await) }).await
    }

    /// Waits for something that must succeed.
    pub(super) async fn step<T>(
        &self,
        what: &str,
        future: impl Future<Output = Result<T, RpcError>>,
    ) -> Result<T, Breach> {
        let failed = |error: RpcError| self.breach(format!("{what} failed: {}", error.message));
        self.wait(what, future).await?.map_err(failed)
    }

    pub(super) fn ensure(&self, holds: bool, otherwise: impl Into<String>) -> Result<(), Breach> {
        if holds { Ok(()) } else { Err(self.breach(otherwise)) }
    }

    pub(super) fn breach(&self, seen: impl Into<String>) -> Breach {
        Breach { rule: self.rule, era: None, seen: seen.into() }
    }
}

/// Shows the start of some bytes, and how many there are.
pub(super) fn excerpt(bytes: &[u8]) -> String {
    format!("\"{}\" ({} bytes)", bytes[..bytes.len().min(24)].escape_ascii(), bytes.len())
}
