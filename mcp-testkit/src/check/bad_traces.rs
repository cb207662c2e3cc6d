//! The checker rejects a trace that breaks each guarantee, at its last fact and no sooner.

use std::time::Duration;

use mcp_session::{
    Canceller, Delivery, Error, ErrorKind, Exit, Step, Time,
    teardown::{Action, Grace, Input},
};

use super::{
    CallKind, Checker, ChildFact as P, ClientFact as C, ClientTerms, Fact, Guarantee, Guarantee::*,
    Reply, Rest, ServerFact as S, ServerTerms, Trouble,
};

const MINUTE: Duration = Duration::from_secs(60);

#[track_caller]
fn rejects(guarantee: Guarantee, mut facts: Vec<Fact>) {
    let (checker, last) = (Checker::new(), facts.pop().unwrap());
    facts.into_iter().for_each(|fact| checker.record(Time::ZERO, fact));
    checker.verdict().unwrap();
    checker.record(Time::ZERO, last);
    assert_eq!(checker.verdict().unwrap_err().guarantee(), guarantee);
}

/// A client whose handshake is out on exchange 1 for call 1, and then these facts.
fn greeting(facts: impl IntoIterator<Item = C>) -> Vec<Fact> {
    let terms = ClientTerms {
        call_timeout: MINUTE,
        max_call_time: MINUTE,
        input_timeout: MINUTE,
        longest_backoff: MINUTE,
        max_in_flight: 2,
        checks_health: false,
    };
    let start = [C::Starts(Box::new(terms)), call(1), C::Connects, sends(1, "initialize", None)];
    start.into_iter().chain(facts).map(Fact::Client).collect()
}

/// A client whose call 1 is out on exchange 2, and then these facts.
fn calling(facts: impl IntoIterator<Item = C>) -> Vec<Fact> {
    greeting([C::Ready, sends(2, "tools/call", Some(1)), rests()].into_iter().chain(facts))
}

fn call(call: u64) -> C {
    let kind = CallKind::Request { method: "tools/call".into(), repeatable: false, timeout: None };
    C::Call { call, kind }
}

fn sends(exchange: u64, method: &str, call: Option<u64>) -> C {
    C::Sends { exchange, method: method.into(), call }
}

fn rests() -> C {
    C::Rests(Rest { wake: Some(Time::ZERO + MINUTE), entries: 3 })
}

fn trouble(kind: ErrorKind, delivery: Delivery) -> Trouble {
    Trouble::from(&Error::new(kind, "").with_delivery(delivery))
}

fn fails(call: u64, kind: ErrorKind) -> C {
    let by = (kind == ErrorKind::Cancelled).then_some(Canceller::Caller);
    C::Fails { call, trouble: Trouble { by, ..trouble(kind, Delivery::MaybeExecuted) } }
}

fn succeeds(result_of: u64) -> C {
    C::Succeeds { call: 1, result_of: Some(result_of) }
}

/// A child that was asked to close and has exited alone, taken through these steps, and then `last`.
fn closing(steps: &[Step], last: P) -> Vec<Fact> {
    let signs = [Input::Succeeded, Input::GroupEmpty, Input::KeeperGone, Input::StdoutEof];
    let start = [P::Starts(Grace::default()), P::Learns(Input::Close), does(Step::Flush)];
    let steps = steps.iter().flat_map(|step| match step {
        Step::Reap => vec![P::Learns(Input::StderrDone), does(*step)],
        _ => vec![does(*step)],
    });
    start
        .into_iter()
        .chain(signs.map(P::Learns))
        .chain(steps)
        .chain([last])
        .map(Fact::Child)
        .collect()
}

const STEPS: [Step; 4] = [Step::CloseStdin, Step::Sweep, Step::Drain, Step::Reap];

fn does(step: Step) -> P {
    P::Does(Action::Step(step))
}

/// A server that is running request 1, and then these facts.
fn serving(facts: impl IntoIterator<Item = S>) -> Vec<Fact> {
    let terms = ServerTerms {
        call_timeout: MINUTE,
        cancel_grace: MINUTE,
        shutdown_timeout: MINUTE,
        max_in_flight: 2,
        max_concurrency: 1,
    };
    let start = [S::Starts(Box::new(terms)), request(1), S::Runs { request: 1, is_urgent: false }];
    start.into_iter().chain(facts).map(Fact::Server).collect()
}

fn request(request: u64) -> S {
    S::Request { request, id: request.to_string(), via: None }
}

#[test]
fn two_endings_none_or_no_deadline_break_one_ending() {
    rejects(OneEnding, calling([succeeds(1), fails(1, ErrorKind::Rpc)]));
    rejects(OneEnding, calling([succeeds(2)]));
    rejects(OneEnding, calling([C::Reply { exchange: 2, reply: Reply::Final }, rests()]));
    rejects(OneEnding, calling([C::Rests(Rest { wake: None, entries: 0 })]));
    rejects(OneEnding, calling([fails(1, ErrorKind::Timeout)]));
    rejects(OneEnding, serving([S::Answers { id: "1".into() }, S::Answers { id: "1".into() }]));
    let returned = S::Returned { request: 1, asks: false };
    rejects(OneEnding, serving([returned, S::Shutdown, S::Closed, S::NothingToSend]));
}

#[test]
fn replay_or_a_false_not_sent_breaks_no_second_run() {
    let undelivered = |delivery| C::Undelivered { exchange: 2, delivery };
    let again = sends(3, "tools/call", Some(1));
    rejects(NoSecondRun, calling([undelivered(Delivery::MaybeExecuted), again]));
    rejects(NoSecondRun, calling([undelivered(Delivery::NotSent), C::ServerRead { exchange: 2 }]));
    let not_sent = trouble(ErrorKind::Disconnected, Delivery::NotSent);
    rejects(NoSecondRun, calling([C::Fails { call: 1, trouble: not_sent }]));
    rejects(
        NoSecondRun,
        serving([
            S::Returned { request: 1, asks: false },
            S::Runs { request: 1, is_urgent: false },
        ]),
    );
}

#[test]
fn cancel_that_spreads_breaks_scoped_cancellation() {
    let (cancel, ends) =
        (C::Cancel { call: 1, by: Canceller::Caller }, fails(1, ErrorKind::Cancelled));
    let cancelled = |then: C| [cancel.clone(), ends.clone(), rests(), then];
    rejects(ScopedCancellation, greeting(cancelled(C::Abandons { exchange: 1 })));
    rejects(ScopedCancellation, calling(cancelled(C::NothingToSend)));
    rejects(ScopedCancellation, greeting([cancel.clone(), C::Disconnects]));
    rejects(ScopedCancellation, calling([call(2), cancel, fails(2, ErrorKind::Cancelled)]));
    rejects(ScopedCancellation, calling([ends]));
    let wrong = S::Cancels { request: 1, by: Canceller::Caller };
    rejects(ScopedCancellation, serving([request(2), S::Cancel { id: "2".into() }, wrong]));
}

#[test]
fn steps_out_of_order_or_needless_waits_break_ordered_teardown() {
    rejects(OrderedTeardown, closing(&[], does(Step::Kill)));
    rejects(OrderedTeardown, closing(&STEPS[..1], P::Rests(Some(Time::ZERO))));
    rejects(OrderedTeardown, closing(&STEPS[..3], P::Rests(None)));
    rejects(OrderedTeardown, calling([C::Close, succeeds(1), C::Disconnects, C::Closed]));
    rejects(OrderedTeardown, serving([S::Shutdown, S::Closed]));
}

#[test]
fn second_child_or_signal_after_the_reap_breaks_no_survivors() {
    rejects(NoSurvivors, closing(&STEPS, does(Step::Kill)));
    rejects(NoSurvivors, calling([C::Connects]));
}

#[test]
fn closing_before_stderr_ends_or_a_bare_failure_breaks_last_words() {
    rejects(LastWords, closing(&STEPS[..3], does(Step::Reap)));
    let lost = trouble(ErrorKind::Disconnected, Delivery::NotSent);
    let lost = C::Lost(Trouble { exit: Some(Exit::Code(1)), ..lost });
    rejects(LastWords, calling([lost, fails(1, ErrorKind::Disconnected)]));
}

#[test]
fn failing_on_noise_answering_it_or_writing_it_breaks_noise_is_harmless() {
    rejects(NoiseIsHarmless, calling([C::Noise, fails(1, ErrorKind::Protocol)]));
    rejects(NoiseIsHarmless, calling([C::Noise, C::Rests(Rest { wake: None, entries: 4 })]));
    rejects(NoiseIsHarmless, serving([S::Garbles]));
}

#[test]
fn keeping_a_dead_link_or_its_calls_breaks_death_is_noticed() {
    let lost = C::Lost(trouble(ErrorKind::Disconnected, Delivery::NotSent));
    rejects(DeathIsNoticed, calling([lost.clone(), rests()]));
    rejects(DeathIsNoticed, calling([lost, C::Disconnects, rests()]));
    rejects(DeathIsNoticed, calling([sends(3, "ping", None)]));
    let died = [P::Starts(Grace::default()), P::Learns(Input::Failed), P::Learns(Input::CaughtUp)];
    rejects(DeathIsNoticed, died.into_iter().chain([P::Rests(None)]).map(Fact::Child).collect());
}

#[test]
fn leak_overflow_or_spin_breaks_bounded() {
    rejects(Bounded, calling([succeeds(1), C::AllQuiet]));
    rejects(Bounded, calling([call(2), call(3), rests()]));
    let rest = Rest { wake: Some(Time::ZERO), entries: 0 };
    rejects(Bounded, calling((0..64).flat_map(|_| [C::Tick, C::Rests(rest)])));
    rejects(
        Bounded,
        serving([request(2), S::Runs { request: 2, is_urgent: false }, S::Rests(rest)]),
    );
}

#[test]
fn panic_breaks_repeatable() {
    let checker = Checker::new();
    checker.contain(|| panic!("index out of range"));
    let violation = checker.verdict().unwrap_err();
    assert_eq!(violation.guarantee(), Repeatable);
    assert!(violation.to_string().contains("index out of range"));
}
