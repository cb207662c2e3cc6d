//! What one run of a call has done on its way through middleware to its handler.
//!
//! The *layers* of a call are its middleware, from the outermost, and then its handler. Each has a
//! *depth*, which counts from 0.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use mcp_proto::Object;

use super::{inputs::Inputs, rounds::Round};
use crate::Time;

/// The layers that a run has entered, and the questions that they have raised.
#[derive(Debug, Default)]
pub struct Trail {
    deepest: u32,
    /// Whether the proof of the round before is good, once anyone has wanted to know.
    is_proven: Option<bool>,
    /// The key of each question that has no answer, with the layer that raised it.
    raised: Vec<(u32, String)>,
    /// How many times each question that has no key of its own has been put.
    counts: BTreeMap<String, u32>,
}

impl Trail {
    /// Notes that the layer at `depth` is running.
    pub fn enter(&mut self, depth: u32) {
        self.deepest = self.deepest.max(depth);
    }

    /// Whether the layer at `depth` ran in an earlier round. `spend` is asked at most once in a run,
    /// and says whether the proof of the round before is good.
    pub fn has_passed(
        &mut self,
        inputs: &Inputs,
        depth: u32,
        spend: impl FnOnce(Round) -> bool,
    ) -> bool {
        let round = inputs.last_round().filter(|round| depth <= round.depth);
        round.is_some_and(|round| *self.is_proven.get_or_insert_with(|| spend(round)))
    }

    /// Leaves the proof of this round in `inputs`, for the next. It covers layers that this run did
    /// not reach only by using up the proof that it came with.
    pub fn end_round(
        &mut self,
        inputs: &mut Inputs,
        now: Time,
        nonce: u64,
        spend: impl FnOnce(Round) -> bool,
    ) {
        let went_deeper = self.has_passed(inputs, self.deepest + 1, spend);
        let before = inputs.last_round().filter(|_| self.is_proven != Some(false));
        let depth = before.filter(|_| went_deeper).map_or(self.deepest, |round| round.depth);
        let number = before.map_or(1, |round| round.number.saturating_add(1));
        inputs.end_round(Round::new(now, number, depth, nonce));
    }

    /// A key for a question that has none. It is the same in each run, and the same question can be
    /// put twice.
    pub fn key_for(&mut self, method: &str, params: &Object) -> String {
        let kind = method.split('/').next().unwrap_or_default();
        let key = format!("{kind}-{:.11}", Inputs::digest(method, params));
        let count = self.counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        format!("{key}-{count}")
    }

    /// Notes that the layer at `depth` wants an answer that is not in.
    pub fn raise(&mut self, depth: u32, key: &str) {
        if !self.raised.iter().any(|it| it.0 == depth) {
            self.raised.push((depth, key.into()));
        }
    }

    /// The key of a question that the layer at `depth` has raised. That layer has now returned.
    pub fn leave(&mut self, depth: u32) -> Option<String> {
        self.raised.extract_if(.., |it| it.0 == depth).next().map(|it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a round as deep as `depth`, and gives which of three layers it found passed.
    fn round(inputs: &mut Inputs, depth: u32, is_good: bool) -> [bool; 3] {
        let mut trail = Trail::default();
        let passed = [0, 1, 2].map(|at| at <= depth && trail.has_passed(inputs, at, |_| is_good));
        trail.enter(depth);
        trail.end_round(inputs, Time::ZERO, 0, |_| is_good);
        passed
    }

    #[test]
    fn a_layer_has_been_passed_only_if_an_earlier_round_reached_it() {
        let mut inputs = Inputs::default();
        assert_eq!(round(&mut inputs, 0, true), [false, false, false]);
        assert_eq!(round(&mut inputs, 2, true), [true, false, false]);
        assert_eq!(round(&mut inputs, 0, true), [true, false, false]);
        assert_eq!(round(&mut inputs, 2, true), [true, true, true]);
    }

    #[test]
    fn a_spent_proof_cannot_be_renewed_by_a_shallow_round() {
        let mut inputs = Inputs::default();
        round(&mut inputs, 2, true);
        assert_eq!(round(&mut inputs, 0, false), [false, false, false]);
        assert_eq!(round(&mut inputs, 2, true), [true, false, false]);
    }
}
