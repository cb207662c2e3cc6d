//! Each of a runtime's rules catches a runtime that breaks it.

use std::{
    future::{pending, poll_fn},
    sync::Mutex,
    task::{Context, Poll, Waker},
    thread,
    time::{Duration, Instant},
};

use futures_lite::future::block_on;
use mcp_driver::{BoxFuture, Runtime};
use mcp_testkit::{
    VirtualRuntime,
    contract::{Contract, Rule},
};

/// A thread for each task, and so no way to shut down.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Threads {
    Sound,
    DropsTasks,
    RunsTasksInline,
    PollsTasksOnce,
    WakesEarly,
    NeverWakes,
    WakesOnlyTheFirstWaker,
    OverflowsOnLongSleeps,
    DropsWork,
    RunsWorkInline,
    RunsWorkAmongTasks,
}

/// Stands for the only thread of [`Threads::RunsWorkAmongTasks`].
static TURN: Mutex<()> = Mutex::new(());

impl Runtime for Threads {
    fn spawn(&self, mut task: BoxFuture<'static, ()>) {
        match self {
            Self::DropsTasks => {}
            Self::RunsTasksInline => block_on(task),
            Self::PollsTasksOnce => {
                thread::spawn(move || task.as_mut().poll(&mut Context::from_waker(Waker::noop())));
            }
            Self::RunsWorkAmongTasks => self.offload(Box::new(|| block_on(task))),
            _ => drop(thread::spawn(|| block_on(task))),
        }
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        match self {
            Self::DropsWork => {}
            Self::RunsWorkInline => work(),
            Self::RunsWorkAmongTasks => {
                drop(thread::spawn(|| TURN.lock().map(|_turn| work()).is_ok()))
            }
            _ => drop(thread::spawn(work)),
        }
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        let (flaw, mut polls) = (*self, 0);
        let left = move || deadline.saturating_duration_since(Instant::now());
        match self {
            Self::WakesEarly => return Box::pin(async {}),
            Self::NeverWakes => return Box::pin(pending()),
            Self::OverflowsOnLongSleeps => drop(u64::try_from(left().as_nanos()).unwrap()),
            _ => {}
        }
        Box::pin(poll_fn(move |cx| {
            polls += 1;
            let is_deaf = flaw == Self::WakesOnlyTheFirstWaker && polls == 2;
            if left().is_zero() && !is_deaf {
                return Poll::Ready(());
            } else if left() < Duration::from_secs(1) && !is_deaf {
                let waker = cx.waker().clone();
                thread::spawn(move || (thread::sleep(left()), waker.wake()));
            }
            Poll::Pending
        }))
    }
}

#[test]
fn sound_runtimes_pass() {
    let _watchdog = mcp_testkit::Watchdog::start();
    Contract::new().strict().skip(Rule::Shutdown).runtime(Threads::Sound, block_on).unwrap();
    let runtime = VirtualRuntime::new();
    Contract::new().strict().runtime(runtime.handle(), move |work| runtime.block_on(work)).unwrap();
}

#[test]
fn each_flaw_is_named_by_the_rule_that_it_breaks() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (runtime, rule) in [
        (Threads::DropsTasks, Rule::Spawn),
        (Threads::RunsTasksInline, Rule::Spawn),
        (Threads::PollsTasksOnce, Rule::Wake),
        (Threads::WakesEarly, Rule::Timers),
        (Threads::NeverWakes, Rule::Timers),
        (Threads::WakesOnlyTheFirstWaker, Rule::Timers),
        (Threads::OverflowsOnLongSleeps, Rule::Timers),
        (Threads::DropsWork, Rule::Offload),
        (Threads::RunsWorkInline, Rule::Offload),
        (Threads::RunsWorkAmongTasks, Rule::Offload),
        (Threads::Sound, Rule::Shutdown),
    ] {
        // With so little patience, a busy machine could break a rule that the runtime keeps.
        let others = [Rule::Spawn, Rule::Wake, Rule::Timers, Rule::Offload, Rule::Shutdown];
        let contract = Contract::new().strict().patience(Duration::from_millis(300));
        let contract = others.into_iter().filter(|it| *it != rule).fold(contract, Contract::skip);
        let breach = contract.runtime(runtime, block_on).expect_err(&format!("{runtime:?} passed"));
        assert_eq!(breach.rule(), rule, "{runtime:?}: {breach}");
        assert!(breach.to_string().starts_with(&format!("the rule {rule:?} is broken: ")));
    }
}

#[test]
fn drive_that_does_not_run_the_checks_is_no_pass() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let breach = Contract::new().strict().runtime(Threads::Sound, drop).unwrap_err();
    assert!(breach.to_string().contains("`drive` returned"), "{breach}");
}

#[test]
fn offload_is_checked_only_on_request() {
    let _watchdog = mcp_testkit::Watchdog::start();
    Contract::new().skip(Rule::Shutdown).runtime(Threads::RunsWorkInline, block_on).unwrap();
}
