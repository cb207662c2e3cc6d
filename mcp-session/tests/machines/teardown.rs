//! The usual endings of a child. `mcp-testkit` searches all the others.

use mcp_session::{
    Step::{self, *},
    Time,
    teardown::{Action, Grace, Input, Input::*, State, Teardown},
};

use crate::{millis, turns};

/// Gives each fact at its time in milliseconds, and lets the rest of time pass.
fn run(grace: Grace, facts: &[(u64, Input)]) -> (Vec<(u128, Action)>, Option<Step>) {
    let (mut child, mut actions) = (Teardown::new(grace), Vec::new());
    let mut facts = facts.iter().map(|(time, fact)| (Time::ZERO + millis(*time), *fact)).peekable();
    for () in turns() {
        let due = child.poll_timeout();
        let fact = facts.next_if(|(time, _)| due.is_none_or(|due| *time < due));
        let Some(now) = fact.map(|(time, _)| time).or(due) else { break };
        match fact {
            Some((_, fact)) => child.handle(now, fact),
            None => child.handle_timeout(now),
        }
        let new = turns().map_while(|()| child.poll_action());
        actions.extend(new.map(|action| (now.since(Time::ZERO).as_millis(), action)));
    }
    assert_eq!((child.state(), actions.pop().unwrap().1), (State::Closed, Action::Closed));
    (actions, child.ended_by())
}

fn steps(steps: &[(u128, Step)]) -> Vec<(u128, Action)> {
    steps.iter().map(|(time, step)| (*time, Action::Step(*step))).collect()
}

#[test]
fn a_child_that_ignores_everything_is_given_each_grace_in_full() {
    let expected = [
        (0, Flush),
        (500, CloseStdin),
        (2500, Terminate),
        (4500, Kill),
        (6500, Drain),
        (7000, Reap),
    ];
    assert_eq!(run(Grace::default(), &[(0, Close)]), (steps(&expected), None));
}

#[test]
fn each_wait_ends_with_the_last_thing_that_it_waits_for() {
    let facts = [
        (0, Close),
        (1, Flushed),
        (2, Succeeded),
        (3, GroupEmpty),
        (4, KeeperGone),
        (5, StdoutEof),
        (6, StderrDone),
    ];
    let expected = [(0, Flush), (1, CloseStdin), (2, Terminate), (3, Sweep), (4, Drain), (6, Reap)];
    assert_eq!(run(Grace::default(), &facts), (steps(&expected), Some(CloseStdin)));
}

#[test]
fn the_step_that_ended_the_child_is_remembered() {
    for (time, step) in
        [(1, None), (600, Some(CloseStdin)), (2600, Some(Terminate)), (4600, Some(Kill))]
    {
        let facts = [(0, Close), (time, Failed), (6000, Succeeded)];
        assert_eq!(run(Grace::default(), &facts).1, step);
    }
}

#[test]
fn a_death_is_reported_when_its_last_words_are_in_or_overdue() {
    for (facts, time) in [
        (&[(0, Failed), (7, CaughtUp)][..], 7),
        (&[(0, StdoutEof), (1, CaughtUp), (7, Failed)], 7),
        (&[(0, StdinBroken)], 500),
    ] {
        let (actions, ended_by) = run(Grace::default(), facts);
        assert_eq!(actions[..2], [(time, Action::Step(CloseStdin)), (time, Action::Lost)]);
        assert_eq!(ended_by, None);
    }
}

#[test]
fn descendants_are_spared_only_on_request_and_after_a_clean_exit() {
    let mut grace = Grace::default();
    grace.spare_descendants = true;
    let run = |facts: &[_]| run(grace, &[&[(0, Close), (0, Flushed)], facts].concat()).0;
    assert_eq!(run(&[(1, Succeeded), (2, KeeperGone)])[2..4], steps(&[(1, Spare), (2, Drain)]));
    assert_eq!(run(&[(1, Failed)])[2..4], steps(&[(1, Terminate), (2001, Kill)]));
    assert_eq!(run(&[(2001, Succeeded)])[2..4], steps(&[(2000, Terminate), (4000, Kill)]));
}
