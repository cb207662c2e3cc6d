//! The rules for a store of tasks.

use std::time::Duration;

use futures_lite::future::zip;
use mcp_driver::{Json, Object, TaskRecord, TaskStore, Time};

use super::{Breach, Rule, seam::Seam};

pub(super) const RULES: &[Rule] = &[
    Rule::TaskCreate,
    Rule::TaskContent,
    Rule::TaskIds,
    Rule::TaskRevision,
    Rule::TaskRace,
    Rule::TaskExpiry,
];

/// How long the records of a check are to be kept.
const TTL: Duration = Duration::from_secs(120);

struct Trial<'a> {
    seam: &'a Seam,
    one: &'a dyn TaskStore,
    other: &'a dyn TaskStore,
    /// When its records were made.
    start: Time,
}

pub(super) async fn check(
    seam: &Seam,
    one: &dyn TaskStore,
    other: &dyn TaskStore,
) -> Result<(), Breach> {
    let (trial, id) = (Trial { seam, one, other, start: seam.clock.now() }, seam.name("task"));
    match seam.rule {
        Rule::TaskCreate => trial.created(&id, "").await.map(drop),
        Rule::TaskContent => trial.content(&id).await,
        Rule::TaskIds => trial.ids(&id).await,
        Rule::TaskRevision => trial.revision(&id).await,
        Rule::TaskRace => trial.race(&id).await,
        _ => trial.expiry(&id).await,
    }
}

impl Trial<'_> {
    async fn content(&self, id: &str) -> Result<(), Breach> {
        let odd = "\0 \"quoted\" \\ \r\n %s é 🦀";
        for (number, text) in [odd.into(), "x".repeat(1 << 20)].iter().enumerate() {
            let id = format!("{id}-{number}");
            self.created(&id, text).await?;
            let next = self.record(&id, 1, &text.repeat(2));
            self.replace(self.other, 0, &next).await?;
            self.holds(&next, "a record that was replaced").await?;
        }
        Ok(())
    }

    async fn ids(&self, id: &str) -> Result<(), Breach> {
        self.created(id, "").await?;
        let (short, _) = id.split_at(id.len() - 1);
        let near = ["*", "%", "?", ""].map(|end| format!("{short}{end}"));
        let longer = [" ", "\0", "\r\nPING", "' OR ''='", "/.."].map(|end| format!("{id}{end}"));
        let others = [String::new(), id.to_uppercase(), "é".repeat(5000)];
        for other in near.iter().chain(&longer).chain(&others) {
            let what = format!("a get of {:.80}", format!("{other:?}"));
            let found = self.seam.step(&what, self.other.get(other)).await?;
            self.seam.ensure(found.is_none(), format!("{what} found another id's task"))?;
        }
        Ok(())
    }

    async fn revision(&self, id: &str) -> Result<(), Breach> {
        let seam = self.seam;
        let is_written = self.replace(self.one, 0, &self.record(id, 1, "")).await?;
        let found = seam.step("a get", self.other.get(id)).await?;
        seam.ensure(!is_written && found.is_none(), "a task that was not there was replaced")?;

        let mut stored = self.created(id, "").await?;
        for (revision, store) in (0..12).zip([self.one, self.other].into_iter().cycle()) {
            for wrong in [0, 1, revision + 1].into_iter().filter(|it| *it != revision) {
                let is_written =
                    self.replace(store, wrong, &self.record(id, wrong + 1, "no")).await?;
                seam.ensure(!is_written, format!("revision {revision} was taken for {wrong}"))?;
            }
            self.holds(&stored, "a record whose replacement was refused").await?;
            stored = self.record(id, revision + 1, "");
            let is_written = self.replace(store, revision, &stored).await?;
            seam.ensure(is_written, format!("revision {revision} was expected, and refused"))?;
        }
        self.holds(&stored, "a record that was replaced").await?;
        self.replace(self.one, stored.revision(), &stored).await?;
        self.holds(&stored, "a record that was replaced by itself").await
    }

    async fn race(&self, id: &str) -> Result<(), Breach> {
        self.created(id, "").await?;
        for revision in 0..32 {
            let [a, b, c] = ["a", "b", "c"].map(|text| self.record(id, revision + 1, text));
            let here =
                zip(self.replace(self.one, revision, &a), self.replace(self.one, revision, &b));
            let ((won_a, won_b), won_c) = zip(here, self.replace(self.other, revision, &c)).await;
            let all = [(won_a?, a), (won_b?, b), (won_c?, c)];
            let winners: Vec<_> = all.iter().filter(|it| it.0).collect();
            let [(_, winner)] = winners[..] else {
                return Err(self.seam.breach(format!("{} of three writers won", winners.len())));
            };
            self.holds(winner, "the record of the writer that won").await?;
        }
        Ok(())
    }

    /// The pauses show a store that takes seconds for milliseconds.
    async fn expiry(&self, id: &str) -> Result<(), Breach> {
        let (seam, pause) = (self.seam, TTL / 500);
        let first = self.created(id, "").await?;
        seam.sleep(pause).await;
        // A store may tidy up when it creates.
        self.created(&format!("{id}-later"), "").await?;
        self.holds(&first, "a record that has not expired").await?;

        let next = self.record(id, 1, "");
        self.replace(self.other, 0, &next).await?;
        seam.sleep(pause).await;
        self.holds(&next, "a record that was replaced and has not expired").await
    }

    async fn created(&self, id: &str, text: &str) -> Result<TaskRecord, Breach> {
        let (record, now) = (self.record(id, 0, text), self.seam.clock.now());
        self.seam.step("a create", self.one.create(now, record.clone())).await?;
        self.holds(&record, "a record that was created").await?;
        Ok(record)
    }

    async fn replace(
        &self,
        store: &dyn TaskStore,
        expected: u64,
        record: &TaskRecord,
    ) -> Result<bool, Breach> {
        self.seam.step("a replace", store.replace(expected, record.clone())).await
    }

    async fn holds(&self, record: &TaskRecord, what: &str) -> Result<(), Breach> {
        for store in [self.other, self.one] {
            let found = self.seam.step("a get", store.get(record.id())).await?;
            let found = found.ok_or_else(|| self.seam.breach(format!("{what} is not there")))?;
            self.seam.ensure(found.to_json() == record.to_json(), format!("{what} has changed"))?;
        }
        Ok(())
    }

    /// The record of a running task, whose arguments hold `text`.
    fn record(&self, id: &str, revision: u64, text: &str) -> TaskRecord {
        let millis = |time: Time| time.since(Time::ZERO).as_millis();
        let task = Object::new().with("taskId", id).with("status", "working");
        // A store that decodes JSON by itself may round these, or take the one for the other.
        let delicate: Json = "[9007199254740993,[],{}]".parse().expect("it is JSON");
        let arguments = Object::new().with("text", text).with("delicate", delicate);
        let lease = Object::new().with("renewedMs", millis(self.start)).with("termMs", 15_000);
        let record = Object::new()
            .with("format", 1)
            .with("task", task.with("ttlMs", TTL.as_millis()))
            .with("expiresMs", millis(self.start + TTL))
            .with("revision", revision)
            .with("method", "tools/call")
            .with("params", Object::new().with("name", "contract").with("arguments", arguments))
            .with("version", "2026-07-28")
            .with("principal", "contract")
            .with("rounds", 0)
            .with("asked", Object::new())
            .with("lease", lease);
        TaskRecord::from_json(&record.into()).expect("every release reads the first format")
    }
}
