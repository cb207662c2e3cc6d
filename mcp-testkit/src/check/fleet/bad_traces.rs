//! Each rule for a fleet rejects a trace that breaks it, and only at its last fact.

use std::time::Duration;

use mcp_session::Time;

use super::{
    FleetFact::{self, *},
    FleetRules, Seam, SessionFact, Status, Trouble,
};
use crate::check::stack::SimulatorFact;

const RUNS: FleetFact = Runs { call: 1, replica: 1, has_answer: false };
const FOLLOWS: FleetFact = Follows { call: 1, is_on: true };
const CRASHES: FleetFact = Crashes { replica: 1 };

fn stored(status: Status) -> FleetFact {
    Stored { call: 1, replica: 2, status }
}

fn hears(status: Status) -> FleetFact {
    Hears { call: 1, status }
}

fn away(seam: Seam) -> FleetFact {
    Troubled { replica: None, seam, trouble: Trouble::Fails, span: Duration::from_secs(60) }
}

/// Plays the facts after the first replica has stored a task, and then rests at the given second.
fn reason(facts: &[FleetFact], rest: Option<u64>) -> &'static str {
    let mut rules = FleetRules::default();
    let first = Stored { call: 1, replica: 1, status: Status::Working };
    let mut rulings: Vec<_> =
        [&first].into_iter().chain(facts).map(|it| rules.see(Time::ZERO, it)).collect();
    let rests = SimulatorFact::Rests { is_sound: true, child: None };
    rulings
        .extend(rest.map(|it| rules.see_simulator(Time::ZERO + Duration::from_secs(it), &rests)));
    let last = rulings.pop().unwrap();
    assert!(rulings.iter().all(Result::is_ok), "{rulings:?}");
    last.unwrap_err().1
}

#[test]
fn each_rule_rejects_a_trace() {
    use Status::*;
    let (ends, subscribed) =
        (Ends { call: 1, was_cancelled: true }, Subscribed { subscriber: 1, is_on: true });
    let (plain, fails) =
        (Calls { call: 2, is_plain: true }, Done { call: 2, has_succeeded: false });
    let (trouble, span) = (Trouble::RefusesWrites, Duration::from_secs(60));
    let full = Troubled { replica: None, seam: Seam::Store, trouble, span };
    let elsewhere = Runs { call: 1, replica: 2, has_answer: false };
    let [works, stops, abandons, unreachable, cancel_offered, cancel_stored, opened] = [
        SessionFact::Runs { call: 3, replica: 1, has_answer: false },
        SessionFact::Ends { call: 3, was_cancelled: true },
        SessionFact::Abandons { call: 3 },
        SessionFact::Unreachable { call: 3 },
        SessionFact::CancelOffered { call: 3, replica: 2 },
        SessionFact::CancelStored { call: 3 },
        SessionFact::Opened,
    ]
    .map(|fact| move || Session(fact));
    for (facts, rest, expected) in [
        (vec![works(), works()], None, "legacy call runs twice"),
        (vec![works(), stops()], None, "wanted call is stopped"),
        (vec![opened(), works(), CRASHES, opened()], None, "has kept is lost"),
        (vec![works(), abandons()], Some(2), "reach its call at once"),
        (vec![works(), away(Seam::Bus), abandons(), cancel_stored()], Some(12), "has its cancel"),
        (vec![works(), away(Seam::Both), cancel_offered()], Some(83), "a write that failed"),
        (vec![works(), away(Seam::Both), unreachable()], Some(83), "its client was failed"),
        (vec![RUNS, RUNS], None, "runs twice"),
        (vec![elsewhere], None, "without the lease"),
        (vec![CRASHES, stored(GivenUp), stored(Completed)], None, "changes after its end"),
        (vec![away(Seam::Both), stored(GivenUp)], None, "sound replica is given up"),
        (vec![full, stored(GivenUp)], None, "sound replica is given up"),
        (vec![RUNS, ends], None, "wanted task is stopped"),
        (vec![RUNS, stored(Cancelled)], Some(0), "at once"),
        (vec![RUNS, away(Seam::Bus), stored(Cancelled)], Some(4), "outlives its task"),
        (vec![FOLLOWS, CRASHES], Some(200), "works on"),
        (vec![FOLLOWS, stored(Completed)], Some(0), "not told of its task"),
        (vec![hears(Completed)], None, "false end"),
        (vec![stored(Completed), hears(Completed), hears(Working)], None, "after its end"),
        (
            vec![subscribed, away(Seam::Bus), Announces { replica: 1 }],
            Some(200),
            "no change or gap",
        ),
        (vec![away(Seam::Both), plain, fails], None, "sound fleet fails"),
        (vec![Deserted { streams: 1, is_store_quiet: true }], None, "stream outlives"),
        (vec![Deserted { streams: 0, is_store_quiet: false }], None, "still use the store"),
        (vec![RUNS, Deserted { streams: 0, is_store_quiet: true }], None, "outlives everything"),
    ] {
        let reason = reason(&facts, rest);
        assert!(reason.contains(expected), "{expected}: {reason}");
    }
}
