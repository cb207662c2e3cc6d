//! What a check has found, for a person and for a program.

use std::{collections::BTreeMap, fmt};

use mcp_proto::{Json, Object, Printable, Version};

use super::{Rule, rule::Level};

/// What a check did and found.
///
/// `Display` and `Debug` give the whole of it as text that is safe to print, and it converts to
/// [`Json`] in the form that `mcpctl check --json` prints.
#[derive(Clone)]
#[non_exhaustive]
pub struct Report {
    /// The faults that were found, with the breaches first.
    pub findings: Vec<Finding>,
    /// The faults that were seen once, and did not come back when their trial was played again.
    pub unconfirmed: Vec<Finding>,
    /// The revision that was checked in each era that the server speaks.
    pub versions: Vec<Version>,
    /// The tools that were called, each with how many calls it answered. The names are a peer's text.
    pub called: BTreeMap<String, usize>,
    /// The tools that were not called, each with the reason. The names are a peer's text.
    pub left_out: BTreeMap<String, String>,
    /// What else was not checked, and why.
    pub notes: Vec<String>,
    /// The seed from which arguments were drawn.
    pub seed: u64,
    /// How many times the server was started or connected to.
    pub runs: usize,
}

/// One fault of a server. All of its text is safe to print.
#[derive(Clone)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that was broken.
    pub rule: Rule,
    /// Whether it breaks a MUST of the specification or harms a host. If not, it is advice.
    pub is_breach: bool,
    /// Whether it breaks a MUST of the specification, in which case it is also a breach.
    pub breaks_must: bool,
    /// The revision in which it was first seen.
    pub version: Version,
    /// What happened, in one line.
    pub message: String,
    /// The last events before it, in the shortest trial that showed it. A `>` marks what the server
    /// was sent, and a `<` what it sent.
    pub timeline: Vec<String>,
    /// The last lines of the server's stderr, where they may explain it.
    pub stderr: Vec<String>,
}

impl Report {
    pub(super) fn new(seed: u64) -> Self {
        let (findings, unconfirmed, versions, called, left_out, notes) = Default::default();
        Self { findings, unconfirmed, versions, called, left_out, notes, seed, runs: 0 }
    }

    /// Whether any finding is a breach: it breaks a MUST of the specification, or harms a host.
    pub fn has_breach(&self) -> bool {
        self.findings.iter().any(|it| it.is_breach)
    }

    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Finding {
    pub(super) fn new(rule: Rule, version: Version, message: String) -> Self {
        let (timeline, stderr, is_breach, breaks_must) = Default::default();
        let message = Printable::line(&message).to_string();
        Self { rule, is_breach, breaks_must, version, message, timeline, stderr }.at(rule.level())
    }

    pub(super) fn at(self, level: Level) -> Self {
        Self { is_breach: level != Level::Advice, breaks_must: level == Level::Must, ..self }
    }

    fn level(&self) -> &'static str {
        if self.is_breach { "breach" } else { "advice" }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match (self.breaks_must, self.is_breach) {
            (true, _) => "breach of a MUST",
            (false, true) => "breach that harms a host",
            (false, false) => "advice",
        };
        writeln!(f, "{} ({level}, {}): {}", self.rule, self.version, self.message)?;
        self.timeline.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        self.stderr.iter().try_for_each(|line| writeln!(f, "  stderr | {line}"))?;
        write!(f, "  To mend: {}", self.rule.mend())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|it| writeln!(f, "{it}\n"))?;
        self.unconfirmed
            .iter()
            .try_for_each(|it| writeln!(f, "Seen once, and not again: {it}\n"))?;
        let list =
            |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
        let called =
            self.called.iter().map(|(name, count)| format!("{} ({count})", Printable::line(name)));
        writeln!(f, "Revisions: {}", list(self.versions.iter().map(Version::to_string).collect()))?;
        writeln!(f, "Tools called: {}", list(called.collect()))?;
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (name, reason) in &self.left_out {
            by_reason.entry(reason).or_default().push(Printable::line(name).to_string());
        }
        for (reason, names) in by_reason {
            writeln!(f, "Left out, since {reason}: {}", list(names))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))?;
        let breaches = self.findings.iter().filter(|it| it.is_breach).count();
        let (advice, Self { runs, seed, .. }) = (self.findings.len() - breaches, self);
        let musts = self.findings.iter().filter(|it| it.breaks_must).count();
        write!(
            f,
            "Breaches: {breaches} ({musts} of a MUST). Advice: {advice}. Runs: {runs}. Seed: {seed}."
        )
    }
}

debug_as_display!(Report, Finding);

impl From<&Finding> for Json {
    fn from(finding: &Finding) -> Self {
        let object = Object::new()
            .with("rule", finding.rule.to_string())
            .with("level", finding.level())
            .with("breaksMust", finding.breaks_must)
            .with("era", finding.version.era().to_string())
            .with("protocolVersion", finding.version.as_str())
            .with("message", &finding.message)
            .with("timeline", finding.timeline.clone())
            .with("stderr", finding.stderr.clone())
            .with("mend", finding.rule.mend());
        object.into()
    }
}

impl From<&Report> for Json {
    fn from(report: &Report) -> Self {
        // JSON leaves some control characters as they are.
        let safe = |name: &str| Printable::line(name).to_string();
        let called = report.called.iter().map(|(name, count)| (safe(name), *count as u64));
        let left_out = report.left_out.iter().map(|(name, reason)| (safe(name), reason));
        let object = Object::new()
            .with("findings", Json::from_iter(&report.findings))
            .with("unconfirmed", Json::from_iter(&report.unconfirmed))
            .with("protocolVersions", Json::from_iter(report.versions.iter().map(|it| it.as_str())))
            .with("called", Object::from_iter(called))
            .with("leftOut", Object::from_iter(left_out))
            .with("notes", report.notes.clone())
            .with("runs", report.runs as u64)
            .with("seed", report.seed);
        object.into()
    }
}
