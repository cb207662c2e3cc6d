//! The search for a shorter trial that shows the same fault, which also confirms the fault.

use std::time::Duration;

use mcp_proto::Json;

use super::{
    judge::Sighting,
    trial::{Ending, Request, Step, Trial},
    waits::Waits,
};

/// Each run starts the server again, so the search is bounded in runs and in time.
const MAX_RUNS: usize = 24;
const MAX_TIME: Duration = Duration::from_secs(15);
/// By how much a wait is divided during the search.
const HASTE: u32 = 5;
/// How often a trial is played again before its fault is in doubt.
const MAX_REPEATS: usize = 2;

pub(super) struct Shrinker {
    /// The shortest trial that has shown the fault, and what it showed.
    pub(super) best: Trial,
    pub(super) sighting: Sighting,
    pub(super) is_confirmed: bool,
    /// Whether the trial being played has its wait cut short, so that it can confirm nothing.
    is_hasty: bool,
    first: (Trial, Sighting),
    tried: Vec<Trial>,
    repeats: usize,
    spent: Duration,
}

impl Shrinker {
    pub(super) fn new(best: Trial, sighting: Sighting) -> Self {
        let (first, tried, spent) = ((best.clone(), sighting.clone()), Vec::new(), Duration::ZERO);
        Self {
            best,
            sighting,
            is_confirmed: false,
            is_hasty: false,
            first,
            tried,
            repeats: 0,
            spent,
        }
    }

    /// The trial to play next, unless the search is over.
    ///
    /// A fault that shows as a wait running out would cost that wait in each run. So the search
    /// shortens it in `waits`, and what it finds is then played with the whole wait.
    pub(super) fn next(&mut self, waits: &mut Waits) -> Option<Trial> {
        let may_search = self.repeats == 0 && self.tried.len() < MAX_RUNS && self.spent < MAX_TIME;
        let is_new = |it: &Trial| may_search && *it != self.best && !self.tried.contains(it);
        if let Some(trial) = simpler(&self.best, self.sighting.step).into_iter().find(is_new) {
            self.is_hasty = waits.of(self.sighting.finding.rule).map(|it| *it /= HASTE).is_some();
            self.tried.push(trial.clone());
            return Some(trial);
        }
        (self.repeats, self.is_hasty) = (self.repeats + 1, false);
        if self.is_confirmed {
            return None;
        } else if self.repeats > 1 {
            (self.best, self.sighting) = self.first.clone();
        }
        (self.repeats <= MAX_REPEATS).then(|| self.best.clone())
    }

    pub(super) fn handle(&mut self, trial: Trial, sightings: Vec<Sighting>, took: Duration) {
        self.spent += took;
        if let Some(sighting) = sightings.into_iter().find(|it| it.is_like(&self.sighting)) {
            (self.best, self.sighting, self.is_confirmed) = (trial, sighting, !self.is_hasty);
        }
    }
}

/// Trials that are simpler, with the likeliest to keep the fault first.
fn simpler(trial: &Trial, suspect: Option<usize>) -> Vec<Trial> {
    let (steps, bare) = (&trial.steps, Trial::bare(trial.era));
    let mut all = Vec::new();
    if let Some(index) = suspect {
        all.extend([&steps[index..=index], &[], &steps[..=index]].map(|it| bare.with_steps(it)));
    }
    all.push(trial.with_steps([]));
    all.push(Trial { during: Vec::new(), ..trial.clone() });
    all.push(Trial { ending: Ending::Eof, ..trial.clone() });
    for request in &trial.during {
        all.push(Trial { during: vec![request.clone()], ..trial.clone() });
        all.push(bare.with_steps([steps, &[Step::Ask(request.clone())][..]].concat()));
    }
    let mut size = steps.len();
    while size > 1 && all.len() < 2 * MAX_RUNS {
        size = size.div_ceil(2);
        let without = |start| [&steps[..start], steps.get(start + size..).unwrap_or(&[])].concat();
        all.extend((0..steps.len()).step_by(size).rev().map(|it| trial.with_steps(without(it))));
    }
    for (index, step) in steps.iter().enumerate().filter(|_| steps.len() <= 3) {
        let with =
            |step| trial.with_steps([&steps[..index], &[step], &steps[index + 1..]].concat());
        all.extend(simpler_steps(step).into_iter().map(with));
    }
    all
}

fn simpler_steps(step: &Step) -> Vec<Step> {
    match step {
        Step::Ask(request) => with_fewer_arguments(request).map(Step::Ask).collect(),
        Step::Split(request) | Step::Cancel(request, _) => vec![Step::Ask(request.clone())],
        Step::Overlap(all) if all.len() > 2 => {
            let middle = all.len() / 2;
            [&all[..middle.max(2)], &all[middle..]].map(|half| Step::Overlap(half.into())).into()
        }
        Step::Overlap(all) => all.iter().cloned().map(Step::Ask).collect(),
        Step::Notify(..) | Step::Garble(_) => Vec::new(),
    }
}

fn with_fewer_arguments(request: &Request) -> impl Iterator<Item = Request> {
    let arguments = request.params["arguments"].as_object().filter(|_| !request.is_given);
    arguments.into_iter().flat_map(|it| it.iter()).take(8).filter_map(|(name, _)| {
        let mut fewer = request.clone();
        let arguments = fewer.params.get_mut("arguments").and_then(Json::as_object_mut)?;
        arguments.remove(name);
        // Without it the tool might wait for as long as its default says.
        let is_brief = super::spans::brief(request.tool.as_ref()?, arguments.clone()) == *arguments;
        is_brief.then_some(fewer)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use mcp_proto::{Era, Object, Version, types::Tool};

    use super::*;
    use crate::server_check::{Finding, Rule};

    const WAIT: Duration = Duration::from_secs(3);

    /// Shrinks against a server whose fault shows in the trials, and with the waits, that `fails` accepts.
    fn shrunk(steps: Vec<Step>, fails: impl Fn(&Trial, Duration) -> bool) -> Shrinker {
        let finding = Finding::new(Rule::Survivor, Version::V2025_11_25, String::new());
        let sighting = Sighting { finding, topic: String::new(), step: None };
        let trial = Trial { steps, ending: Ending::Both, ..Trial::bare(Era::Legacy) };
        let mut shrinker = Shrinker::new(trial, sighting.clone());
        loop {
            let mut waits = Waits::new(WAIT, WAIT, WAIT);
            let Some(trial) = shrinker.next(&mut waits) else { return shrinker };
            let seen = fails(&trial, waits.descendants).then(|| sighting.clone());
            shrinker.handle(trial, seen.into_iter().collect(), Duration::ZERO);
        }
    }

    fn call(arguments: Object) -> Request {
        Request::call(&Arc::new(Tool::new("t")), Some(arguments))
    }

    #[test]
    fn one_call_among_many_is_found_and_loses_the_arguments_that_do_not_matter() {
        let steps = (0..64).map(|n| Step::Ask(call(Object::new().with("idle", 1).with("n", n))));
        let is_cause = |it: &Step| matches!(it, Step::Ask(it) if it.params["arguments"]["n"] == Json::from(37));
        let found = shrunk(steps.collect(), |trial, _| trial.steps.iter().any(is_cause));
        let expected =
            Trial::bare(Era::Legacy).with_steps([Step::Ask(call(Object::new().with("n", 37)))]);
        assert!(found.is_confirmed);
        assert_eq!(found.best, expected);
    }

    #[test]
    fn arguments_that_the_user_gave_are_never_changed() {
        let given = Request { is_given: true, ..call(Object::new().with("dry_run", true)) };
        let found = shrunk(vec![Step::Ask(given.clone())], |trial, _| !trial.steps.is_empty());
        assert_eq!(found.best.steps, [Step::Ask(given)]);
    }

    #[test]
    fn trial_that_fails_only_with_a_short_wait_is_not_shown() {
        let steps = vec![Step::Garble(b"x"), Step::Garble(b"y")];
        let found = shrunk(steps.clone(), |trial, wait| wait < WAIT || trial.steps.len() == 2);
        assert!(found.is_confirmed && found.best.steps == steps);
    }

    #[test]
    fn fault_that_never_comes_back_is_not_confirmed() {
        assert!(!shrunk(vec![Step::Garble(b"x"); 100], |_, _| false).is_confirmed);
    }
}
