//! The loop that gives tasks their turns, plays operations and lets time pass.

use std::{fmt, sync::Arc, time::Duration};

use mcp_driver::Server;
use mcp_session::Time;

use super::{
    built_in::{BuiltIn, ON_PURPOSE},
    client_stack::{ClientStack, Servers},
    own::Own,
    run::Run,
    scenario::{Op, Setup},
    stack::Stack,
    world::World,
};
use crate::{
    Violation,
    check::stack::{SimulatorFact, SystemFact, WorkFact},
    live::guest::{Guest, NoGuest},
    script::Dice,
};

/// More turns than this in which nothing happens, or than the next at one moment, are a livelock.
const MAX_IDLE_TURNS: u32 = 20_000;
const MAX_TURNS: u32 = 5_000_000;
/// Longer than a teardown, a connect and the longest backoff together.
const REST: Duration = Duration::from_secs(100);
/// Longer than any deadline, so that every timer that a call has set has fired.
const LONG_REST: Duration = Duration::from_secs(3700);
/// A server that stops for this long takes its store to have failed.
const STORE_TIMEOUT: Duration = Duration::from_secs(30);
/// A host that stops again within this time has not yet caught up with its last stop.
const CATCH_UP: Duration = Duration::from_millis(200);

/// A client and its servers in virtual time, with a [`Checker`](crate::Checker) watching.
///
/// The async client, server and transport are the ones that programs link. Only the operating
/// system is a model.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_proto::Object;
/// use mcp_testkit::{Fault, Op, Setup, Simulator};
///
/// let mut simulator = Simulator::new(Setup::default());
/// simulator.apply(&Op::tool("echo", Object::new().with("ms", 5000)));
/// simulator.apply(&Op::Wait(Duration::from_secs(1)));
/// simulator.apply(&Op::Inject(Fault::Exit(1)));
///
/// let run = simulator.finish()?;
/// assert_eq!(run.outcomes()[0].as_ref().unwrap_err().stderr_tail(), Some("fatal: giving up\n"));
/// # Ok::<(), mcp_testkit::Violation>(())
/// ```
pub struct Simulator {
    pub(super) world: Arc<World>,
    pub(super) stack: Box<dyn Stack>,
    pub(super) guest: Box<dyn Guest>,
    order: Dice,
    lagged_until: Option<Time>,
}

impl Simulator {
    /// A simulation of the built-in server. See [`Op::tool`] for its tools.
    pub fn new(setup: Setup) -> Self {
        Self::with(setup, |world| {
            #[cfg(feature = "provider")]
            if let Some(terms) = world.setup.provider {
                return Box::new(super::provider::ProviderStack::new(world, terms));
            }
            #[cfg(feature = "http")]
            if let Some(terms) = world.setup.fleet {
                return Box::new(super::http::fleet::FleetStack::new(world, terms));
            }
            Box::new(ClientStack::new(world, Servers::BuiltIn(BuiltIn::new(world))))
        })
    }

    /// A simulation in which each process runs the server that this function gives.
    ///
    /// Its handlers run in virtual time: they may wait with `Call::sleep` and for each other, but
    /// not for IO, threads or another runtime's timers. A crash drops them where they are. The
    /// client [answers](Setup::answers) elicitations, has the one root `file:///project`, and gives
    /// each request for sampling the same short text.
    pub fn hosting(setup: Setup, server: impl FnMut() -> Server + 'static) -> Self {
        Self::with(setup, |world| {
            Box::new(ClientStack::new(world, Servers::Own(Own::new(world, Box::new(server)))))
        })
    }

    fn with(setup: Setup, stack: impl FnOnce(&Arc<World>) -> Box<dyn Stack>) -> Self {
        let (order, world) = (Dice::new(setup.order), World::new(setup));
        world.checker.note(Time::ZERO, format_args!("{:?}", world.setup));
        Self { stack: stack(&world), guest: Box::new(NoGuest), order, lagged_until: None, world }
    }

    /// The virtual time.
    pub fn now(&self) -> Time {
        self.world.now()
    }

    /// Makes something happen. Once a guarantee is broken, nothing more does.
    pub fn apply(&mut self, op: &Op) {
        self.guarded(|this| {
            this.world.checker.note(this.now(), op);
            this.perform(op);
        });
    }

    /// Stops the faults, answers every question and lets every call end. Then it checks that a new
    /// call succeeds, that the client closes, and that no task, timer or process is left.
    ///
    /// # Errors
    ///
    /// If a guarantee was broken, now or earlier.
    pub fn finish(mut self) -> Result<Run, Violation> {
        self.guarded(Self::come_to_rest);
        self.guarded(Self::close);
        let (outcomes, reports) = self.stack.take_results();
        Ok(Run { timeline: self.world.checker.verdict()?, outcomes, reports })
    }

    pub(super) fn guarded(&mut self, act: impl FnOnce(&mut Self)) {
        if !self.world.checker.is_broken() {
            self.world.checker.clone().contain(|| act(self));
            self.note_panics();
        }
    }

    fn perform(&mut self, op: &Op) {
        match op {
            Op::Step(count) => drop((0..*count).all(|_| self.turn(None))),
            Op::Poll(place) => drop(self.turn(Some(*place))),
            Op::Wait(span) => self.wait_while(*span, |_| true),
            Op::Lag(span) => self.stop_host(*span, false),
            Op::Suspend(span) => self.stop_host(*span, true),
            _ => self.guest.within(|| self.stack.perform(op)),
        }
    }

    /// Ends the faults and every call, and requires a client that is still open to work.
    pub(super) fn come_to_rest(&mut self) {
        self.world.checker.note(self.now(), "the faults stop");
        self.stack.calm();
        self.wait_while(Duration::from_secs(3 * 3600), |this| this.stack.awaits_calls());
        if self.guest.within(|| self.stack.heal()) {
            self.wait_while(REST, |_| true);
            self.stack.probe().iter().for_each(|op| self.apply(op));
            let may_tick = self.stack.may_tick();
            self.wait_while(if may_tick { 4 * REST } else { LONG_REST }, |_| true);
            let timers = if may_tick { 0 } else { self.world.executor.census().1 };
            self.world.record(SimulatorFact::Quiet { timers });
        } else {
            self.wait_while(REST, |_| true);
        }
    }

    fn close(&mut self) {
        self.stack.leave();
        self.wait_while(4 * REST, |_| true);
        self.stack.unblock();
        self.wait_while(REST, |_| true);
        let (tasks, timers) = self.world.executor.census();
        self.world.record(SimulatorFact::Over { tasks, timers });
    }

    /// Runs everything for `span`, or until `goes_on` says otherwise when nothing is left to do.
    fn wait_while(&mut self, span: Duration, mut goes_on: impl FnMut(&mut Self) -> bool) {
        let end = self.world.executor.elapsed() + span;
        self.run_until_idle();
        self.look_for_lost_wake_ups();
        while !self.world.checker.is_broken() {
            self.stack.rest();
            if !goes_on(self) || !(self.turn(None) || self.advance(end)) {
                return self.look_for_lost_wake_ups();
            }
            self.run_until_idle();
        }
    }

    /// Lets time pass in which the host does not run, and the servers may.
    fn stop_host(&mut self, span: Duration, servers_run: bool) {
        if self.lagged_until.is_some_and(|until| self.now() < until + CATCH_UP) {
            self.world.record(SystemFact::Disturbed);
            self.world.record(SystemFact::Degraded);
        }
        let (world, end) = (self.world.clone(), self.world.executor.elapsed() + span);
        let runtimes = self.stack.host_runtimes();
        runtimes.iter().for_each(|runtime| runtime.suspend(true));
        self.stack.look();
        world.record(SimulatorFact::Lags(span));
        while servers_run && !world.checker.is_broken() {
            self.run_until_idle();
            if !self.advance(end) {
                break;
            }
        }
        world.executor.advance_to(end);
        self.follow_processes();
        self.guest.catch_up();
        runtimes.iter().for_each(|runtime| runtime.suspend(false));
        self.lagged_until = Some(self.now());
        if !servers_run && span >= STORE_TIMEOUT {
            world.record(WorkFact::StoreFails { misleads: true });
        }
    }

    /// Moves time on to the next timer, but not past `end`. False if it is there already.
    fn advance(&self, end: Duration) -> bool {
        let executor = &self.world.executor;
        let has_time = executor.elapsed() < end;
        self.guest.advance(executor, executor.next_timer().map_or(end, |due| due.min(end)));
        has_time
    }

    fn run_until_idle(&mut self) {
        let (mut turns, mut idle_turns, mut activity) = (0, 0, self.world.activity());
        while self.turn(None) {
            let before = std::mem::replace(&mut activity, self.world.activity());
            (turns, idle_turns) = (turns + 1, if before == activity { idle_turns + 1 } else { 0 });
            if turns > MAX_TURNS || idle_turns > MAX_IDLE_TURNS {
                self.world.record(SimulatorFact::Spins);
            }
        }
        self.stack.look();
    }

    /// Polls every task although none is woken. If one does anything, it should have been.
    fn look_for_lost_wake_ups(&mut self) {
        // A teardown that has no runtime is never woken, and looks by itself.
        if self.world.setup.spurious_polls && !self.world.host.is_shut_down() {
            self.run_until_idle();
            let activity = self.world.activity();
            self.world.executor.wake_all();
            self.run_until_idle();
            if self.world.activity() != activity {
                self.world.record(SimulatorFact::LostWakeUp);
            }
        }
    }

    /// Polls one woken task: the one at `place`, or else the one that the setup's order picks.
    fn turn(&mut self, place: Option<usize>) -> bool {
        if self.world.checker.is_broken() {
            return false;
        }
        self.follow_processes();
        if self.guest.has_tasks() && (!self.world.executor.can_run() || self.order.below(4) == 0) {
            self.guest.settle();
        }
        let choose = |count| place.unwrap_or_else(|| self.order.below(count));
        let has_run = self.guest.within(|| self.world.executor.run_one(choose));
        if has_run {
            self.follow_processes();
            self.guest.within(|| self.stack.boot());
        }
        self.note_panics();
        has_run
    }

    fn follow_processes(&mut self) {
        let boots = &self.world.boots;
        self.guest.follow(&|| boots.lock().iter().map(|boot| boot.runtime.clone()).collect());
    }

    fn note_panics(&self) {
        let world = &self.world;
        let handlers = world.executor.take_panics().into_iter().map(|it| ("a handler", it));
        let tasks = self.guest.take_panics().into_iter().map(|it| ("a task", it));
        for (who, message) in handlers.chain(tasks) {
            if message != ON_PURPOSE && !world.setup.handlers_may_panic {
                let advice = "see `Setup::handlers_may_panic`";
                world.checker.panicked(&format!("{who}: {message}; {advice}"));
            }
        }
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.world.checker.contain(|| self.guest.within(|| self.world.executor.shut_down()));
        let boots = std::mem::take(&mut *self.world.boots.lock());
        drop(boots);
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator").field("now", &self.now()).finish_non_exhaustive()
    }
}
