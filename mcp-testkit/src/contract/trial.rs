//! One rule's client and server, from the connect to the close.

use std::{future::pending, time::Duration};

use futures_lite::future::or;
use mcp_driver::{Client, Clock, Connector, Era, Limits, Object, Report, types::ElicitResult};

use super::{
    Breach, Rule,
    far::Far,
    tap::{Log, Mode, Tap},
};

/// The client's limit under [`Rule::Limits`].
pub(super) const SMALL_LIMIT: usize = 64 * 1024;

pub(super) struct Trial {
    pub(super) client: Client,
    pub(super) far: Far,
    pub(super) tap: Tap,
    rule: Rule,
    pub(super) era: Era,
    patience: Duration,
    skipped: Vec<Rule>,
    pub(super) clock: Clock,
}

impl Trial {
    pub(super) fn new(
        rule: Rule,
        era: Era,
        patience: Duration,
        skipped: Vec<Rule>,
        connector: impl Connector,
        far: Far,
    ) -> Self {
        let (runtime, mut limits) = (connector.runtime(), Limits::default());
        let tap = Tap::new(far.clone());
        if rule == Rule::Limits {
            limits = limits.max_message_size(SMALL_LIMIT);
        }
        // With no deadline, no timer wakes the driver on the transport's behalf.
        let client = Client::builder()
            .era(era)
            .limits(limits)
            .probe_timeout(Duration::MAX)
            .connect_timeout(Duration::MAX)
            .call_timeout(Duration::MAX)
            .max_call_time(Duration::MAX)
            .on_elicit(async |_| Ok(ElicitResult::accept(Object::new())))
            .build(tap.around(connector, runtime.clone()));
        Self { client, far, tap, rule, era, patience, skipped, clock: Clock::new(runtime) }
    }

    pub(super) async fn run(
        &self,
        serving: impl Future,
        check: impl Future<Output = Result<(), Breach>>,
    ) -> Result<(), Breach> {
        let first = |log: &Log| log.broken.iter().find(|it| self.judges(it.0)).copied();
        let overheard = async {
            self.tap.log.until(|log| first(log).is_some()).await;
            Ok(())
        };
        let steps = async {
            self.connect().await?;
            check.await?;
            self.close().await.map(drop)
        };
        let served = async {
            self.far.live(serving).await;
            pending().await
        };
        let outcome = or(overheard, or(steps, served)).await;
        // What the tap saw is the cause of whatever else went wrong.
        let cause = self.tap.log.peek(|log| first(log));
        cause.map_or(outcome, |(rule, seen)| Err(self.breach_of(rule, seen)))
    }

    async fn connect(&self) -> Result<(), Breach> {
        let outcome = self.step("the handshake", self.client.ready()).await;
        let rule = if self.tap.log.peek(|log| log.opened) { Rule::Frames } else { Rule::Connect };
        outcome.map(drop).map_err(|breach| Breach { rule, ..breach })
    }

    pub(super) async fn close(&self) -> Result<Report, Breach> {
        match self.wait("the close", self.client.close()).await {
            Err(_) if !self.judges(Rule::Close) => Ok(Report::default()),
            outcome => outcome.map_err(|breach| Breach { rule: Rule::Close, ..breach }),
        }
    }

    pub(super) fn judges(&self, rule: Rule) -> bool {
        !self.skipped.contains(&rule)
    }

    /// Waits for something that must end.
    pub(super) async fn wait<F: Future>(&self, what: &str, future: F) -> Result<F::Output, Breach> {
        let overdue = async {
            self.clock.sleep_until(self.clock.now() + self.patience).await;
            Err(self.breach(format!("{what} did not end within {:?}", self.patience)))
        };
        or(async { Ok(future.await) }, overdue).await
    }

    /// Waits for something that must succeed.
    pub(super) async fn step<T>(
        &self,
        what: &str,
        future: impl Future<Output = Result<T, mcp_driver::Error>>,
    ) -> Result<T, Breach> {
        self.wait(what, future)
            .await?
            .map_err(|error| self.breach(format!("{what} failed: {error}")))
    }

    pub(super) fn ensure(&self, holds: bool, otherwise: impl Into<String>) -> Result<(), Breach> {
        if holds { Ok(()) } else { Err(self.breach(otherwise)) }
    }

    pub(super) fn breach(&self, seen: impl Into<String>) -> Breach {
        self.breach_of(self.rule, seen)
    }

    fn breach_of(&self, rule: Rule, seen: impl Into<String>) -> Breach {
        Breach { rule, era: Some(self.era), seen: seen.into() }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        drop(self.client.close());
        self.tap.set_mode(Mode::Cut);
        self.far.dismiss();
    }
}
