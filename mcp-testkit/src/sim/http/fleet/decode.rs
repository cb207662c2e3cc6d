//! The scenario that a script spells for a fleet.

use std::time::Duration;

use mcp_proto::Era;

use super::op::{Action, Job, Terms};
use crate::{
    Op, Scenario, Setup, Wire,
    check::fleet::{Seam, Trouble},
    script::{self, RECORD, pick, span, subset},
};

impl Scenario {
    /// The scenario that any bytes spell, in which one client uses several replicas with no affinity.
    #[doc(hidden)]
    pub fn fleet(script: &[u8]) -> Self {
        Self::fleet_in(Era::Modern, script)
    }

    /// As [`Self::fleet`], for a client with a legacy session.
    #[doc(hidden)]
    pub fn legacy_fleet(script: &[u8]) -> Self {
        Self::fleet_in(Era::Legacy, script)
    }

    fn fleet_in(era: Era, script: &[u8]) -> Self {
        let [slots, skew, order, polls, faults, lifetime, ..] = script::header(script);
        let skew = Duration::from_secs(pick(skew, &[0, 0, 1, 30]));
        let lifetimes = [Duration::MAX, Duration::from_secs(4), Duration::from_secs(20)];
        let terms = Terms {
            slots: pick(slots, &[2, 3]),
            skew,
            stream_lifetime: pick(lifetime, &lifetimes),
        };
        let setup = Setup {
            wire: Wire::Http,
            client_era: Some(era),
            order,
            spurious_polls: polls % 4 == 3,
            fleet: Some(terms),
            ..Setup::default()
        };
        Self::new(setup, script::records(script).iter().flat_map(|it| ops(era, terms, faults, *it)))
    }
}

/// `faults` is the seed of the script's own subset of the faults. Every fifth script has none.
fn ops(era: Era, terms: Terms, faults: u8, [kind, a, b, c]: [u8; RECORD]) -> Vec<Op> {
    let (slot, settle) = (usize::from(c) % terms.slots, Op::Wait(Duration::ZERO));
    let job = Job {
        takes: pick(a, &[span(a / 2), Duration::from_secs(90)]),
        asks: b % 4 == 3,
        is_joined: b / 4 % 2 == 1,
        is_subscribed: b / 8 % 4 != 0,
    };
    let start = if era == Era::Legacy { Action::Work } else { Action::Start };
    vec![match kind % 32 {
        0..4 if era == Era::Legacy => start(job).into(),
        16..19 if era == Era::Legacy => Action::Abandon(usize::from(a % 3)).into(),
        0..2 => Action::Echo(span(a).min(Duration::from_secs(30))).into(),
        2 => Action::Start(job).into(),
        3 => Action::Answer(usize::from(a % 3)).into(),
        4..8 => return vec![start(job).into(), settle],
        8..12 => Op::Wait(span(a)),
        13..16 => Op::Step(pick(a, &[1, 2, 3, 5, 8, 13, 20, 30, 50, 100])),
        16..19 => Action::Cancel(usize::from(a % 3)).into(),
        19..21 => return vec![Action::Subscribe.into(), settle],
        21..24 => Action::Announce(slot).into(),
        _ if faults.is_multiple_of(5) => Op::Wait(span(a)),
        12 => {
            let job = Job { takes: Duration::from_secs(90), is_subscribed: true, ..job };
            let span = Duration::from_secs(pick(a, &[14, 15, 24, 25, 35, 45]));
            let trouble = Trouble::RefusesWrites;
            let full = Action::Trouble { slot: None, seam: Seam::Store, trouble, span };
            return vec![start(job).into(), settle, full.into()];
        }
        30 => {
            let (seam, trouble, span) =
                (Seam::Bus, pick(a, &[Trouble::Fails, Trouble::Hangs]), span(b));
            let away = Action::Trouble { slot: Some(slot), seam, trouble, span };
            return vec![
                Action::Subscribe.into(),
                settle,
                away.into(),
                Action::Announce(slot).into(),
            ];
        }
        31 => {
            let job = Job { takes: Duration::from_secs(90), is_subscribed: true, ..job };
            return vec![start(job).into(), settle, Action::Pause(slot, span(a)).into()];
        }
        _ => {
            let span = span(b);
            let seam = pick(c / 3, &[Seam::Store, Seam::Bus, Seam::Both]);
            let slow = Trouble::Slow(Duration::from_millis(pick(c / 9, &[20, 700, 3000])));
            let troubles =
                [Trouble::Fails, Trouble::RefusesWrites, Trouble::Misleads, Trouble::Hangs, slow];
            let troubles = troubles.into_iter().flat_map(|trouble| {
                [None, Some(slot)].map(|slot| Action::Trouble { slot, seam, trouble, span })
            });
            let (crash, stop) = (Action::Crash(slot), Action::Stop(slot));
            let others = [crash, crash, stop, Action::Pause(slot, span), Action::Wipe];
            pick(a, &subset(faults, &troubles.chain(others).collect::<Vec<_>>())).into()
        }
    }]
}
