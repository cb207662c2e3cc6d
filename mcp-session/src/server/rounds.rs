//! Telling a later round of a call from a new call, so that a call is charged for once.
//!
//! A modern client carries the proof of its earlier round, and could show it any number of times. So
//! each proof is good once, and any doubt counts the request as a new call.

use alloc::collections::BTreeSet;

use mcp_proto::Object;

use super::options::Options;
use crate::Time;

/// The most proofs that are remembered, at about 32 bytes each.
const MAX_SPENT: usize = 1 << 16;

/// How a run ended that is to be followed by another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round {
    /// How many runs have ended so, this one included.
    pub(super) number: u32,
    /// The depth of the deepest layer that the call has reached.
    pub(super) depth: u32,
    /// When it ended, in seconds.
    ended: u64,
    nonce: u64,
}

impl Round {
    /// A round that ends now. `nonce` tells it from the others of that second.
    pub(super) fn new(now: Time, number: u32, depth: u32, nonce: u64) -> Self {
        Self { number, depth, ended: seconds(now), nonce }
    }

    pub(super) fn to_note(self) -> Object {
        let Self { number, depth, ended, nonce } = self;
        let note = Object::new().with("number", number).with("depth", depth);
        note.with("ended", ended).with("nonce", nonce)
    }

    pub(super) fn from_note(note: &Object) -> Option<Self> {
        let small = |key: &str| note[key].as_u64()?.try_into().ok();
        let (ended, nonce) = (note["ended"].as_u64()?, note["nonce"].as_u64()?);
        Some(Self { number: small("number")?, depth: small("depth")?, ended, nonce })
    }
}

/// The rounds that modern clients have come back from.
#[derive(Debug, Default)]
pub struct Rounds {
    spent: BTreeSet<(u64, u64)>,
    /// The latest one that is no longer remembered. Any up to it may have been spent.
    forgotten: Option<(u64, u64)>,
}

impl Rounds {
    /// Whether this is the first time that a client comes back from `round`, and within the
    /// server's `max_rounds`.
    pub fn spend(&mut self, now: Time, options: &Options, round: Round) -> bool {
        // Its `requestState` was signed a moment after it ended, and expires in whole seconds.
        let oldest = seconds(now).saturating_sub(options.input_timeout.as_secs().saturating_add(2));
        while self.spent.len() >= MAX_SPENT || self.spent.first().is_some_and(|it| it.0 < oldest) {
            self.forgotten = self.spent.pop_first();
        }
        let proof = (round.ended, round.nonce);
        round.number <= options.max_rounds
            && Some(proof) > self.forgotten
            && self.spent.insert(proof)
    }
}

fn seconds(time: Time) -> u64 {
    time.since(Time::ZERO).as_secs()
}

#[cfg(test)]
mod tests {
    use core::time::Duration;

    use mcp_proto::types::Implementation;

    use super::*;
    use crate::server::StateKey;

    fn options() -> Options {
        Options::new(Implementation::new("test"), StateKey::new([0; 32]))
    }

    fn at(seconds: u64) -> Time {
        Time::ZERO + Duration::from_secs(seconds)
    }

    #[test]
    fn a_round_is_spent_once_even_after_it_is_forgotten() {
        let (mut rounds, options) = (Rounds::default(), options());
        let all = || (0..MAX_SPENT as u64 + 100).map(|n| Round::new(at(n / 1000), 1, 0, n));
        assert!(all().all(|round| rounds.spend(at(70), &options, round)));
        assert!(rounds.spent.len() <= MAX_SPENT);
        assert!(!all().any(|round| rounds.spend(at(70), &options, round)));
    }

    #[test]
    fn rounds_are_forgotten_only_once_their_state_has_expired() {
        let (mut rounds, options) = (Rounds::default(), options());
        assert!(rounds.spend(at(5), &options, Round::new(at(5), 1, 0, 9)));
        assert!(rounds.spend(at(3605), &options, Round::new(at(5), 1, 0, 1)));
        assert!(rounds.spend(at(9000), &options, Round::new(at(9000), 1, 0, 1)));
        assert_eq!(rounds.spent.len(), 1);
    }

    #[test]
    fn a_round_past_the_limit_counts_as_a_new_call() {
        let (mut rounds, options) = (Rounds::default(), options());
        assert!(rounds.spend(at(0), &options, Round::new(at(0), 16, 0, 1)));
        assert!(!rounds.spend(at(0), &options, Round::new(at(0), 17, 0, 2)));
    }
}
