//! The order of the trials, and what their outcomes add to the report.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use mcp_proto::{Era, Object};
use mcp_session::{Error, ErrorKind};

use super::{
    judge::Sighting,
    listing::Listing,
    outcome::Outcome,
    plan,
    player::Player,
    shrink::Shrinker,
    timeline::shown,
    trial::{Medium, Request, Step, Trial},
    waits::Waits,
};
use crate::server_check::{Finding, Report, Rule};

/// How many faults of one rule are shrunk, and how many are taken from a list of tools.
const MAX_SHRUNK: usize = 5;
const MAX_LISTED: usize = 32;
/// How often the rest of a trial is played after the server has stopped in it.
const MAX_RESUMPTIONS: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) calls: Vec<(String, Option<Object>)>,
    pub(crate) seed: u64,
    pub(crate) era: Option<Era>,
    pub(crate) start_timeout: Duration,
    pub(crate) answer_timeout: Duration,
    pub(crate) exit_timeout: Duration,
}

enum Job {
    /// Finds out whether the server speaks an era.
    Survey(Era),
    Surveyed,
    Play(&'static str, Trial),
    /// Plans an era's other trials from what its calls have shown.
    Plan(Era),
    Shrink(Box<Shrinker>),
}

pub(crate) struct Agenda {
    options: Options,
    medium: Medium,
    waits: Waits,
    /// How long the server took to answer its first handshake.
    start: Duration,
    jobs: VecDeque<Job>,
    /// The job whose trial is being played.
    current: Option<(Job, Trial)>,
    /// The surveys in which the handshake failed.
    unspoken: Vec<(Era, Outcome)>,
    /// The requests that were answered since an era's trials were last planned.
    answered: Vec<(Request, bool)>,
    /// The families of steps that have stopped the server.
    avoided: Vec<(Era, String)>,
    /// The rule and the topic of each confirmed finding.
    known: BTreeSet<(Rule, String)>,
    /// The rule of each fault that was shrunk, confirmed or not.
    shrunk: Vec<Rule>,
    /// What to report if the server turns out to be gone.
    last_words: Option<Finding>,
    report: Report,
    error: Option<Error>,
}

impl Agenda {
    pub(crate) fn new(options: Options, medium: Medium) -> Self {
        let eras = options.era.map_or(vec![Era::Legacy, Era::Modern], |era| vec![era]);
        Self {
            waits: Waits::new(options.start_timeout, options.answer_timeout, options.exit_timeout),
            jobs: eras.into_iter().map(Job::Survey).chain([Job::Surveyed]).collect(),
            report: Report::new(options.seed),
            options,
            medium,
            start: Duration::ZERO,
            current: None,
            unspoken: Vec::new(),
            answered: Vec::new(),
            avoided: Vec::new(),
            known: BTreeSet::new(),
            shrunk: Vec::new(),
            last_words: None,
            error: None,
        }
    }

    /// The next trial to play, and what it is about.
    pub(crate) fn next(&mut self) -> Option<(Player, String)> {
        loop {
            let mut job = self.jobs.pop_front().filter(|_| self.error.is_none())?;
            let mut waits = self.waits;
            let (trial, about) = match &mut job {
                Job::Survey(era) => {
                    // A legacy server may meet `server/discover` with silence.
                    if !self.report.versions.is_empty() {
                        waits.start = waits.start.min(self.start * 3 + Duration::from_secs(2));
                    }
                    (plan::survey(*era, self.medium), "the handshake".into())
                }
                Job::Play(about, trial) => {
                    let is_avoided = |it: &Step| self.avoided.contains(&(trial.era, it.family()));
                    let steps = trial.steps.iter().filter(|it| !is_avoided(it)).cloned();
                    (trial.with_steps(Vec::from_iter(steps)), String::from(*about))
                }
                Job::Shrink(shrinker) => match shrinker.next(&mut waits) {
                    Some(trial) => {
                        (trial, format!("confirming {}", shrinker.sighting.finding.rule))
                    }
                    None => {
                        self.conclude(shrinker);
                        continue;
                    }
                },
                Job::Surveyed => {
                    self.surveyed();
                    continue;
                }
                Job::Plan(era) => {
                    self.plan(*era);
                    continue;
                }
            };
            self.report.runs += 1;
            self.current = Some((job, trial.clone()));
            let about = format!("{} era: {about}", trial.era);
            return Some((Player::new(trial, self.medium, waits), about));
        }
    }

    pub(crate) fn handle(&mut self, mut outcome: Outcome) {
        let Some((job, trial)) = self.current.take() else { return };
        if let Some(error) = outcome.unreached() {
            return self.unreached(error.clone());
        }
        if let Some((version, _)) = outcome.greeted {
            let finding = Finding::new(
                Rule::Crash,
                version,
                "the server could no longer be reached after this".into(),
            );
            self.last_words = Some(Finding { timeline: outcome.timeline.clone(), ..finding });
        }
        match job {
            Job::Shrink(mut shrinker) => {
                shrinker.handle(trial, outcome.sightings, outcome.took);
                return self.jobs.push_front(Job::Shrink(shrinker));
            }
            Job::Survey(era) if outcome.greeted.is_none() => {
                return self.unspoken.push((era, outcome));
            }
            Job::Survey(era) => self.spoken(era, &outcome),
            Job::Play(about, _) => self.played(about, &trial, &mut outcome),
            Job::Surveyed | Job::Plan(_) => {}
        }
        self.pursue(&trial, outcome.sightings);
    }

    pub(crate) fn finish(mut self) -> Result<Report, Error> {
        self.report.findings.sort_by_key(|it| !it.is_breach);
        self.report.left_out.retain(|name, _| !self.report.called.contains_key(name));
        self.error.map_or(Ok(self.report), Err)
    }

    /// A server that we do not start cannot be tried again once it has died.
    fn unreached(&mut self, error: Error) {
        self.jobs.clear();
        match self.last_words.take() {
            Some(finding) => self.report.findings.push(finding),
            None => self.error = Some(error),
        }
    }

    fn spoken(&mut self, era: Era, outcome: &Outcome) {
        let Some((version, start)) = outcome.greeted else { return };
        self.report.versions.push(version);
        self.start = start;
        let listing = Listing::read(&outcome.catalog, version, &self.options.calls);
        if outcome.catalog.is_cut {
            self.report.note(format!(
                "the list of tools in the {era} era was not read to its end, so only named tools were called"
            ));
        }
        for finding in listing.findings {
            let listed = self.report.findings.iter().filter(|it| it.rule == finding.rule);
            if listed.count() == MAX_LISTED {
                self.report.note(format!(
                    "only the first {MAX_LISTED} findings of {} are shown",
                    finding.rule
                ));
            } else if self.known.insert((finding.rule, finding.message.clone())) {
                self.report.findings.push(finding);
            }
        }
        self.report.called.extend(listing.callable.iter().map(|it| (it.tool.name.clone(), 0)));
        self.report.left_out.extend(listing.left_out);
        let trial = plan::calls(era, &outcome.capabilities, &listing.callable, self.options.seed);
        self.jobs.extend([Job::Play("calls", trial), Job::Plan(era)]);
    }

    fn surveyed(&mut self) {
        let is_mute = self.report.versions.is_empty();
        let mut reasons = Vec::new();
        for (era, outcome) in std::mem::take(&mut self.unspoken) {
            let why = outcome.cut.map(|it| it.0).unwrap_or_default();
            reasons.push(format!("the {era} era was not checked: {why}"));
            // A server may do anything with the handshake of an era that it does not speak.
            if is_mute
                && self.jobs.is_empty()
                && outcome.sightings.iter().any(|it| it.finding.rule.stops_server())
            {
                self.pursue(&Trial::bare(era), outcome.sightings);
            }
            if let Some(error) =
                outcome.refusal.filter(|it| is_mute && it.kind() == ErrorKind::Unauthorized)
            {
                self.error = Some(error);
            }
        }
        let Report { called, left_out, findings, .. } = &self.report;
        let is_listed = |name: &String| called.contains_key(name) || left_out.contains_key(name);
        let has_listed = !is_mute && !findings.iter().any(|it| it.rule.stops_server());
        if is_mute && self.jobs.is_empty() {
            self.error.get_or_insert(Error::new(ErrorKind::Incompatible, reasons.join("; ")));
        } else if let Some((name, _)) =
            self.options.calls.iter().find(|it| has_listed && !is_listed(&it.0))
        {
            let message = format!("the server lists no tool named \"{}\"", shown(name));
            self.error = Some(Error::new(ErrorKind::InvalidInput, message));
        }
        reasons.into_iter().for_each(|it| self.report.note(it));
    }

    fn plan(&mut self, era: Era) {
        let mut answered = std::mem::take(&mut self.answered);
        answered.retain(|it| !self.avoided.contains(&(era, it.0.name())));
        let (trials, spared) = plan::faults(era, self.medium, &answered);
        if !spared.is_empty() {
            let names = Vec::from_iter(spared.iter().map(Request::name)).join(", ");
            self.report.note(format!(
                "there are too many slow tools, so no slow call was cancelled or interrupted of {names}"
            ));
        }
        for (about, trial) in trials.into_iter().rev() {
            self.jobs.push_front(Job::Play(about, trial));
        }
    }

    fn played(&mut self, about: &'static str, trial: &Trial, outcome: &mut Outcome) {
        std::mem::take(&mut outcome.notes).into_iter().for_each(|it| self.report.note(it));
        for tool in outcome.answered.iter().filter_map(|it| it.0.tool.as_ref()) {
            self.report.called.entry(tool.name.clone()).and_modify(|count| *count += 1);
        }
        if self.jobs.front().is_some_and(|next| matches!(next, Job::Plan(era) if *era == trial.era))
        {
            self.answered.append(&mut outcome.answered);
        }
        let Some((why, step)) = outcome.cut.take() else { return };
        if !outcome.sightings.iter().any(|it| it.finding.rule.stops_server()) {
            self.report.note(format!(
                "the trial of {about} in the {} era was cut short: {why}",
                trial.era
            ));
        }
        let Some(index) = step else { return };
        let family = trial.steps[index].family();
        self.report
            .note(format!("in the {} era, the rest was checked without {family}", trial.era));
        self.avoided.push((trial.era, family));
        if self.avoided.len() <= MAX_RESUMPTIONS {
            self.jobs.push_front(Job::Play(about, trial.with_steps(&trial.steps[index + 1..])));
        } else {
            self.report
                .note("the server stopped so often that some steps were never played".into());
        }
    }

    /// Has each fault that is new shrunk, before anything else.
    fn pursue(&mut self, trial: &Trial, sightings: Vec<Sighting>) {
        for sighting in sightings.into_iter().rev() {
            let rule = sighting.finding.rule;
            if self.known.contains(&key(&sighting, sighting.step.map(|it| &trial.steps[it]))) {
                continue;
            }
            if self.shrunk.iter().filter(|it| **it == rule).count() == MAX_SHRUNK {
                self.report
                    .note(format!("only the first {MAX_SHRUNK} cases of {rule} were pursued"));
                continue;
            }
            self.shrunk.push(rule);
            self.jobs.push_front(Job::Shrink(Box::new(Shrinker::new(trial.clone(), sighting))));
        }
    }

    fn conclude(&mut self, Shrinker { best, sighting, is_confirmed, .. }: &Shrinker) {
        let (finding, is_bare) = (sighting.finding.clone(), best.is_bare_but_for_its_ending());
        if !is_confirmed {
            return self.report.unconfirmed.push(finding);
        }
        // What is known need not be waited for again.
        match finding.rule {
            Rule::IgnoresEof if is_bare => self.waits.after_eof = self.waits.settle,
            Rule::IgnoresTerm => self.waits.after_term = self.waits.settle,
            Rule::Survivor => self.waits.descendants = Duration::ZERO,
            rule if rule.stops_server() && is_bare => self.jobs.retain(|job| match job {
                Job::Play(_, Trial { era, .. }) | Job::Plan(era) => *era != best.era,
                _ => true,
            }),
            _ => {}
        }
        if self.known.insert(key(sighting, best.steps.last())) {
            self.report.findings.push(finding);
        }
    }
}

/// What makes two sightings one finding. A server can stop for as many causes as there are steps.
fn key(sighting: &Sighting, cause: Option<&Step>) -> (Rule, String) {
    let rule = sighting.finding.rule;
    (rule, cause.filter(|_| rule.stops_server()).map_or(sighting.topic.clone(), Step::family))
}
