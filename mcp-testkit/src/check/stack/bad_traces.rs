//! Each rule for a whole stack rejects a trace that breaks it, at its last fact and no sooner.

use std::time::Duration;

use mcp_session::{Canceller, Delivery, Error, ErrorKind, Exit, Step, Time};

use super::{
    ChildState, HostFact as H, HttpFact as N, Request, SimulatorFact as T, StackFact, StackTerms,
    SystemFact as S, WorkFact as W,
};
use crate::check::{Checker, Fact, Reply, Trouble};

/// Gives call 1 to a sound child, and then these facts, each with its time in seconds.
macro_rules! rejects {
    ($reason:literal: $($fact:expr $(=> $time:literal)?),+) => {
        rejects($reason, vec![$((StackFact::from($fact), 0 $(+ $time)?)),+])
    };
}

#[track_caller]
fn rejects(reason: &str, facts: Vec<(StackFact, u64)>) {
    let terms = StackTerms {
        is_built_in: true,
        eras_agree: true,
        max_in_flight: 1024,
        checks_health: false,
        spares_descendants: false,
    };
    let opens = S::Opens { is_child: true };
    let start =
        [StackFact::Starts(terms), call(1).into(), opens.into(), H::Ready.into(), READ.into()];
    let checker = Checker::new();
    for (fact, seconds) in start.map(|fact| (fact, 0)).into_iter().chain(facts) {
        checker.verdict().unwrap();
        checker.record(Time::ZERO + Duration::from_secs(seconds), Fact::Stack(fact));
    }
    let violation = checker.verdict().unwrap_err().to_string();
    assert!(violation.lines().next().unwrap().contains(reason), "{violation}");
}

const READ: W = W::Read { call: 1, is_first_round: true };
const EFFECT: W = W::TookEffect { call: 1 };
const REPLIED: W = W::Replied { call: 1, reply: Reply::Final };
const HANDLER: W = W::Runs { run: 1, call: 1, is_task: false };
const TASK: W = W::Runs { run: 1, call: 1, is_task: true };
const DROP: H = H::Drop { call: 1 };
const RESTS: T = T::Rests { is_sound: true, child: None };

fn call(call: u64) -> H {
    let method = "tools/call".into();
    H::Call { call, request: Request { method, name: None, repeatable: false, timeout: None } }
}

fn fails(call: u64, kind: ErrorKind, delivery: Delivery) -> H {
    let by = (kind == ErrorKind::Cancelled).then_some(Canceller::Caller);
    H::Fails {
        call,
        trouble: Trouble { by, ..Trouble::from(&Error::new(kind, "").with_delivery(delivery)) },
    }
}

fn fails_with(kind: ErrorKind) -> H {
    fails(1, kind, Delivery::MaybeExecuted)
}

fn stored(status: &'static str) -> W {
    W::Stored { call: 1, status }
}

fn signal(step: Step, exited: bool) -> S {
    S::Signalled { step, exited, descendants: 0 }
}

fn reaped(survivors: usize, unheard: u64, sink_is_busy: bool) -> S {
    S::Reaped { survivors, exit: None, unheard, sink_is_busy }
}

fn child(has_exited: bool, is_finished: bool) -> T {
    T::Rests { is_sound: false, child: Some(ChildState { has_exited, is_finished }) }
}

fn deserted(sockets: usize, sessions: usize, is_login_saved: bool) -> N {
    N::Deserted { sockets, streams: 0, sessions, is_login_saved }
}

#[test]
fn call_must_end_once_in_time_and_with_its_own_reply() {
    rejects!("ends twice": DROP, fails_with(ErrorKind::Rpc));
    rejects!("result of another": H::Succeeds { call: 1, is_own_result: false });
    rejects!("progress is lost": W::Reported { call: 1 }, H::Succeeds { call: 1, is_own_result: true });
    rejects!("after its reply": REPLIED, RESTS);
    rejects!("outlives its deadline": RESTS => 60, RESTS => 61);
    rejects!("times out early": fails_with(ErrorKind::Timeout) => 59);
    rejects!("had arrived": REPLIED => 1, fails_with(ErrorKind::Timeout) => 61);
    rejects!("never ends": T::Quiet { timers: 0 });
    rejects!("link is idle": call(2), RESTS);
    rejects!("sound server fails": fails_with(ErrorKind::Disconnected));
    rejects!("sound server fails": S::Disturbed, T::MustSucceed { call: 1 }, fails_with(ErrorKind::Rpc));
}

#[test]
fn call_must_not_run_twice_or_unacknowledged() {
    let unsent = || fails(2, ErrorKind::Disconnected, Delivery::NotSent);
    rejects!("sent twice": READ);
    rejects!("ran twice": EFFECT, EFFECT);
    rejects!("hides": S::Disturbed, fails(1, ErrorKind::Disconnected, Delivery::NotSent));
    rejects!("not sent is read": S::Disturbed, call(2), unsent(), W::Read { call: 2, is_first_round: true });
    rejects!("says otherwise": S::Disturbed, call(2), unsent(), W::TookEffect { call: 2 });
}

#[test]
fn nothing_of_a_cancelled_call_may_go_on_and_nothing_else_may_be_cancelled() {
    rejects!("wrong cause": fails_with(ErrorKind::Cancelled));
    rejects!("cancelled call goes on": H::Cancel { call: 1 }, RESTS);
    rejects!("handler of a call": HANDLER, DROP, RESTS);
    rejects!("task of a call": TASK, DROP, RESTS);
    rejects!("task of a call": TASK, RESTS, H::Close, DROP, RESTS);
    rejects!("question outlives its call": H::Asked { question: 1, call: Some(1) }, DROP, RESTS);
    rejects!("a task starts": W::WantsTaskTooLate { call: 1 }, stored("working"));
    rejects!("cancelled task": S::Disturbed, TASK, stored("cancelled"), RESTS => 5, RESTS => 6);
    rejects!("stays `working`": TASK, stored("working"), RESTS, W::Returned { run: 1 }, RESTS);
    rejects!("wanted handler": HANDLER, W::Told { run: 1 }, RESTS);
    rejects!("outlives its grace": HANDLER, DROP, W::Told { run: 1 }, RESTS, RESTS => 1);
    rejects!("without its grace": HANDLER, DROP, W::Told { run: 1 }, W::Aborted { run: 1 });
    rejects!("without a word": HANDLER, W::Aborted { run: 1 });
}

#[test]
fn subscriber_must_hear_of_changes_and_gaps() {
    let (subscribe, subscribed) = (|| H::Subscribe { call: 2 }, || H::Subscribed { call: 2 });
    rejects!("never begins": subscribe(), RESTS);
    rejects!("of a change": subscribe(), subscribed(), W::Announces, RESTS);
    rejects!("of a gap": subscribe(), subscribed(), reaped(0, 0, false), S::Opens { is_child: true }, RESTS);
    rejects!("watch": subscribe(), subscribed(), RESTS);
    rejects!("log message": W::Logged { call: 1 }, RESTS);
}

#[test]
fn teardown_must_keep_its_order_its_waits_and_its_deadlines() {
    rejects!("closed unasked": S::StdinClosed);
    rejects!("before stdin": signal(Step::Terminate, false));
    rejects!("out of order": S::Disturbed, S::StdinClosed, signal(Step::Kill, false) => 2);
    rejects!("cut short": S::Disturbed, S::StdinClosed, signal(Step::Terminate, false) => 1);
    rejects!("has to be signalled": H::Close, S::StdinClosed, signal(Step::Terminate, false) => 2);
    rejects!("outlasts": S::Disturbed, S::StdinClosed, child(false, false) => 2, child(false, false) => 3);
    rejects!("could end": S::Disturbed, S::StdinClosed, child(true, true));
    rejects!("unnoticed": child(true, false));
    rejects!("survived": reaped(1, 0, false));
    rejects!("before the last is reaped": S::Opens { is_child: true });
    rejects!("before its child": H::Close, H::Closed);
}

#[test]
fn last_words_must_arrive() {
    rejects!("never reached the sink": reaped(0, 1, false));
    rejects!("sink is writing": reaped(0, 0, true));
    rejects!("lost with its server": REPLIED, S::Disturbed, fails_with(ErrorKind::Disconnected));
    rejects!("lacks the exit status": S::Crashed(Exit::Code(1)), S::Disturbed, fails_with(ErrorKind::Disconnected));
    rejects!("bad reply": S::Disturbed, fails_with(ErrorKind::Protocol));
}

#[test]
fn http_server_must_stop_when_told_and_deal_with_strangers() {
    let stops = || N::Stops { replica: 1 };
    rejects!("stops unasked": N::Stopped { replica: 1, is_in_order: false });
    rejects!("outlives its deadline": stops(), RESTS => 14, RESTS => 15);
    rejects!("waits for nothing": stops(), deserted(0, 0, true), RESTS);
    rejects!("a stranger": N::StrangerComes { stranger: 1 }, N::StrangerLeaves { stranger: 1, got_due: false });
}

#[test]
fn http_client_must_leave_nothing_but_its_login() {
    let prompted = || N::Prompted(Duration::ZERO);
    rejects!("a connection outlives": deserted(1, 0, true));
    rejects!("a session outlives": deserted(0, 1, true));
    rejects!("not saved": deserted(0, 0, false));
    rejects!("a login is lost": prompted(), prompted());
    rejects!("spent twice": N::Refreshes { is_valid: false });
}

#[test]
fn nothing_may_be_left_at_rest() {
    rejects!("timer is left": DROP, T::Quiet { timers: 1 });
    rejects!("never reaped": DROP, T::Over { tasks: 0, timers: 0 });
    rejects!("never ends": DROP, reaped(0, 0, false), T::Over { tasks: 0, timers: 0 });
    rejects!("outlives the client": DROP, reaped(0, 0, false), H::Close, H::Closed, T::Over { tasks: 1, timers: 0 });
    rejects!("passes the memory budget": T::Crowded { peak: 2, allowed: 1 });
    rejects!("memory behind": T::HeapKeepsGrowing { rounds: 64, bytes: 1 });
}
