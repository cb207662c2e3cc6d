//! When the supervisor starts and stops a server.

use std::collections::BTreeSet;

use mcp_session::{
    Time,
    supervisor::{Action, Backoff, Input, Input::*, State, Supervisor},
};

use crate::{millis, seconds, turns};

fn feed(supervisor: &mut Supervisor, now: Time, inputs: &[Input]) -> Vec<Action> {
    inputs.iter().for_each(|input| supervisor.handle(now, *input));
    turns().map_while(|()| supervisor.poll_action()).collect()
}

fn after(inputs: &[Input]) -> Supervisor {
    let mut supervisor = Supervisor::new(Backoff::default(), 0);
    feed(&mut supervisor, Time::ZERO, inputs);
    supervisor
}

#[test]
fn a_link_starts_only_when_it_is_wanted_and_the_last_is_gone() {
    let mut supervisor = after(&[]);
    for (input, action, state) in [
        (Up, None, State::Idle),
        (Wanted(true), Some(Action::Start), State::Starting),
        (Up, None, State::Ready),
        (Replace, Some(Action::Stop), State::Stopping),
        (Gone, Some(Action::Start), State::Starting),
        (Fault, Some(Action::Stop), State::Stopping),
        (Wanted(false), None, State::Stopping),
        (Gone, None, State::Idle),
    ] {
        assert_eq!(
            feed(&mut supervisor, Time::ZERO, &[input]),
            Vec::from_iter(action),
            "{input:?}"
        );
        assert_eq!((supervisor.state(), supervisor.poll_timeout()), (state, None));
    }
}

#[test]
fn a_close_waits_for_the_link_and_ends_once() {
    for (before, on_close, on_gone) in [
        (&[][..], Some(Action::Closed), None),
        (&[Wanted(true)], Some(Action::Stop), Some(Action::Closed)),
        (&[Wanted(true), Up, Fault], None, Some(Action::Closed)),
    ] {
        let mut supervisor = after(before);
        assert_eq!(feed(&mut supervisor, Time::ZERO, &[Close, Close]), Vec::from_iter(on_close));
        let later = [Gone, Wanted(true), Close];
        assert_eq!(feed(&mut supervisor, Time::ZERO, &later), Vec::from_iter(on_gone));
    }
}

#[test]
fn a_link_that_vanishes_is_a_fault_and_the_second_in_a_row_is_waited_out() {
    let mut supervisor = after(&[Wanted(true), Gone, Gone]);
    let (wait, due) = (supervisor.resting(Time::ZERO).unwrap(), supervisor.poll_timeout().unwrap());
    assert_eq!(due, Time::ZERO + wait);
    supervisor.handle_timeout(Time::ZERO + (wait - millis(1)));
    assert_eq!(supervisor.poll_action(), None);
    supervisor.handle_timeout(due);
    assert_eq!((supervisor.poll_action(), supervisor.resting(due)), (Some(Action::Start), None));
}

#[test]
fn real_work_or_a_long_life_ends_the_row_of_faults_and_a_long_start_does_not() {
    for (inputs, life, forgiven) in
        [(&[Up, Served][..], 0, true), (&[Up], 10, true), (&[Up], 9, false), (&[Served], 20, false)]
    {
        let (mut supervisor, now) = (after(&[Wanted(true), Gone]), Time::ZERO + seconds(100));
        feed(&mut supervisor, now, inputs);
        feed(&mut supervisor, now + seconds(life), &[Fault]);
        assert_eq!(supervisor.resting(now + seconds(life)).is_none(), forgiven, "{inputs:?}");
    }
}

#[test]
fn jitter_spreads_neighbouring_servers_over_the_upper_half_of_the_delay() {
    let delays: BTreeSet<_> = (0..64).map(|seed| Backoff::default().delay(7, seed)).collect();
    assert_eq!(delays.len(), 64);
    assert!((millis(1600)..millis(1700)).contains(delays.first().unwrap()), "{delays:?}");
    assert!((millis(3100)..=millis(3200)).contains(delays.last().unwrap()), "{delays:?}");
}
