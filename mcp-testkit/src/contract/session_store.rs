//! The rules for a store of sessions.

use std::time::Duration;

use futures_lite::future::zip;
use mcp_driver::SessionStore;

use super::{
    Breach, Rule,
    seam::{Seam, excerpt},
};

pub(super) const RULES: &[Rule] =
    &[Rule::SessionSwap, Rule::SessionContent, Rule::SessionRace, Rule::SessionExpiry];

/// An expiry that no check waits for, and one that they do.
const LONG: Duration = Duration::from_secs(120);
const SHORT: Duration = Duration::from_millis(300);
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

type Record<'a> = Option<&'a [u8]>;

struct Trial<'a> {
    seam: &'a Seam,
    one: &'a dyn SessionStore,
    other: &'a dyn SessionStore,
    id: String,
}

pub(super) async fn check(
    seam: &Seam,
    one: &dyn SessionStore,
    other: &dyn SessionStore,
) -> Result<(), Breach> {
    let trial = |name| Trial { seam, one, other, id: seam.name(name).replace('-', "") };
    match seam.rule {
        Rule::SessionSwap => trial("a").swap(&trial("ab")).await,
        Rule::SessionContent => trial("a").content().await,
        Rule::SessionRace => trial("a").race().await,
        _ => trial("a").expiry(&trial("b")).await,
    }
}

impl Trial<'_> {
    async fn swap(&self, beside: &Self) -> Result<(), Breach> {
        let [a, b, c]: [Record<'_>; 3] = [Some(b"a"), Some(b"ab"), Some(b"c")];
        beside.write(None, c, LONG).await?;
        for (stored, next) in [(None, a), (a, b), (b, b), (b, None), (None, None)] {
            for wrong in [None, a, b, c].into_iter().filter(|it| *it != stored) {
                for new in [c, None] {
                    let is_written = self.replace(self.other, wrong, new, LONG).await?;
                    let seen = format!("{} was taken for {}", show(stored), show(wrong));
                    self.seam.ensure(!is_written, seen)?;
                    self.holds(stored, "after a replace that was refused").await?;
                }
            }
            self.write(stored, next, LONG).await?;
            self.holds(next, "after a replace").await?;
        }
        beside.holds(c, "after changes to another id").await
    }

    async fn content(&self) -> Result<(), Breach> {
        let every_byte: Vec<_> = (0..=u8::MAX).collect();
        let large = every_byte.repeat(4096);
        let mut stored = None;
        for record in [&every_byte[..], b" padded \r\n", b"", &large] {
            self.write(stored, Some(record), LONG).await?;
            stored = Some(record);
            self.holds(stored, "after a replace").await?;
        }
        let nearly = [&large[..large.len() - 1], b"?"].concat();
        let is_written = self.replace(self.other, Some(&nearly), None, LONG).await?;
        self.seam
            .ensure(!is_written, "two records that differ in their last byte were confused")?;
        self.write(stored, None, LONG).await
    }

    async fn race(&self) -> Result<(), Breach> {
        let mut stored: Option<Vec<u8>> = None;
        for round in 0..32 {
            let [a, b, c] = [0, 1, 2].map(|writer| vec![round, writer]);
            let attempt = async |store, new: &[u8]| {
                self.replace(store, stored.as_deref(), Some(new), LONG).await
            };
            let here = zip(attempt(self.one, &a), attempt(self.one, &b));
            let ((won_a, won_b), won_c) = zip(here, attempt(self.other, &c)).await;
            let mut winners = vec![(won_a?, a), (won_b?, b), (won_c?, c)];
            winners.retain(|it| it.0);
            self.seam.ensure(winners.len() == 1, format!("{} of three won", winners.len()))?;
            stored = winners.pop().map(|it| it.1);
            self.holds(stored.as_deref(), "after a race").await?;
        }
        Ok(())
    }

    /// It waits for the expiry of `timer` to know that the store's own clock has moved.
    async fn expiry(&self, timer: &Self) -> Result<(), Breach> {
        let (seam, record): (_, Record<'_>) = (self.seam, Some(b"a"));
        // The store's clock may be coarser than ours.
        let is_due = |written| seam.clock.now().since(written) >= SHORT / 2;
        let start = seam.clock.now();
        self.write(None, record, SHORT).await?;
        if !self.replace(self.other, record, record, LONG).await? {
            seam.ensure(is_due(start), "a record expired early")?;
            self.write(None, record, LONG).await?;
        }
        let start = seam.clock.now();
        timer.write(None, record, SHORT).await?;
        timer.expires().await?;
        seam.ensure(is_due(start), "a record expired early")?;
        self.holds(record, "before its new expiry").await?;

        let is_written = timer.replace(self.other, record, record, LONG).await?;
        seam.ensure(!is_written, "a record that had expired was replaced")?;
        timer.write(None, record, YEAR).await?;
        timer.holds(record, "with an expiry of a year").await?;
        timer.write(record, record, Duration::from_millis(1)).await?;
        timer.expires().await
    }

    /// Reading it again and again must not keep it.
    async fn expires(&self) -> Result<(), Breach> {
        let gone = async {
            while self.seam.step("a get", self.other.get(&self.id)).await?.is_some() {
                self.seam.sleep(SHORT / 10).await;
            }
            Ok(())
        };
        self.seam.wait("the wait for a record to expire", gone).await?
    }

    async fn replace(
        &self,
        store: &dyn SessionStore,
        expected: Record<'_>,
        new: Record<'_>,
        ttl: Duration,
    ) -> Result<bool, Breach> {
        self.seam.step("a replace", store.replace(&self.id, expected, new, ttl)).await
    }

    /// A replace that must succeed.
    async fn write(&self, old: Record<'_>, new: Record<'_>, ttl: Duration) -> Result<(), Breach> {
        let is_written = self.replace(self.one, old, new, ttl).await?;
        self.seam.ensure(is_written, format!("{} was expected, and refused", show(old)))
    }

    async fn holds(&self, wanted: Record<'_>, when: &str) -> Result<(), Breach> {
        for store in [self.other, self.one] {
            let found = self.seam.step("a get", store.get(&self.id)).await?;
            let (found, name) = (found.as_deref(), show(wanted));
            self.seam
                .ensure(found == wanted, format!("{when}, {} came for {name}", show(found)))?;
        }
        Ok(())
    }
}

fn show(record: Record<'_>) -> String {
    record.map_or_else(|| "no record".into(), excerpt)
}
