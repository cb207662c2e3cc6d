//! The host, and the loop that gives it and its child their turns.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    time::Duration,
};

use mcp_driver::Server;
use mcp_proto::{
    Object, RpcError, method,
    types::{ChangeFilter, Implementation},
};
use mcp_session::{
    CallId, Cancellation, Canceller, Error, ErrorKind, Input, Report, Time,
    client::{AskId, CallOptions, Event, HealthCheck, LinkId, Options},
    supervisor::State,
    teardown,
};

use super::{
    Fault, Op, Run, Setup, built_in::BuiltIn, hosted::Hosted, link::Link, process::Process,
    program::Program, versions,
};
use crate::{Checker, Violation, WatchedClient, check::ClientFact};

/// More turns than this at one moment are a livelock.
const MOST_TURNS: u32 = 20_000_000;
const ACTORS: u8 = 10;
/// Longer than a teardown, a connect and the longest backoff together.
const REST: Duration = Duration::from_secs(100);

/// A client and the children that it starts, in virtual time, with a [`Checker`] watching.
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
    setup: Setup,
    checker: Checker,
    now: Time,
    client: WatchedClient,
    server: Option<Box<dyn FnMut() -> Server>>,
    link: Option<Link>,
    /// The client may have something to send.
    is_stirred: bool,
    next_actor: u8,
    next_faults: Vec<Fault>,
    /// Each unfinished call, with its place among the outcomes unless it is a subscription.
    pending: BTreeMap<CallId, Option<usize>>,
    outcomes: Vec<Option<Result<Object, Error>>>,
    reports: Vec<Report>,
    asks: VecDeque<AskId>,
}

impl Simulator {
    /// A simulation whose children run the built-in server. See [`Op::tool`] for its tools.
    pub fn new(setup: Setup) -> Self {
        let mut options = Options::new(Implementation::new("simulator"));
        options.versions = versions(setup.client_era);
        options.capabilities.elicitation = Some(Object::new());
        options.max_in_flight = setup.max_in_flight;
        let check = HealthCheck::new(Duration::from_secs(40), Duration::from_secs(10));
        options.health_check = setup.health_check.then_some(check);
        let checker = Checker::new();
        checker.note(Time::ZERO, format_args!("{setup:?}"));
        Self {
            client: WatchedClient::new(&checker, options, 0),
            setup,
            checker,
            now: Time::ZERO,
            server: None,
            link: None,
            is_stirred: false,
            next_actor: 0,
            next_faults: Vec::new(),
            pending: BTreeMap::new(),
            outcomes: Vec::new(),
            reports: Vec::new(),
            asks: VecDeque::new(),
        }
    }

    /// A simulation in which each child runs the server that this function gives.
    ///
    /// Its handlers run on a [`VirtualRuntime`](crate::VirtualRuntime): they may wait with
    /// `Call::sleep` and for each other, but not for IO, threads or another runtime's timers. A
    /// crash drops them where they are. The client declares that it can fill in forms.
    pub fn hosting(setup: Setup, server: impl FnMut() -> Server + 'static) -> Self {
        Self { server: Some(Box::new(server)), ..Self::new(setup) }
    }

    /// The virtual time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Makes something happen. Once a guarantee is broken, nothing more does.
    pub fn apply(&mut self, op: &Op) {
        self.guarded(|this| {
            this.checker.note(this.now, op);
            this.perform(op);
        });
    }

    /// Stops the faults, answers every question and lets every call end. Then it checks that a new
    /// call succeeds, that every table is empty, and that the client closes.
    pub fn finish(mut self) -> Result<Run, Violation> {
        let requests = self.outcomes.len();
        self.guarded(Self::wind_down);
        let outcomes = self.outcomes.into_iter().take(requests).flatten().collect();
        Ok(Run { timeline: self.checker.verdict()?, outcomes, reports: self.reports })
    }

    fn guarded(&mut self, act: impl FnOnce(&mut Self)) {
        if !self.checker.is_broken() {
            self.checker.clone().contain(|| act(self));
        }
    }

    fn perform(&mut self, op: &Op) {
        let now = self.now;
        match op {
            Op::Request { method, params, repeatable, timeout } => {
                let mut options = CallOptions::default();
                (options.repeatable, options.timeout, options.progress) =
                    (*repeatable, *timeout, true);
                let id = self.client.call(now, method, params.clone(), options);
                self.pending.insert(id, Some(self.outcomes.len()));
                self.outcomes.push(None);
            }
            Op::Subscribe => {
                let filter = ChangeFilter::lists().uris(vec!["test://watched".into()]);
                self.pending.insert(self.client.subscribe(now, filter), None);
            }
            Op::Cancel(back) => {
                if let Some(id) = self.pending.keys().rev().nth(back % self.pending.len().max(1)) {
                    self.client.cancel(now, *id, Cancellation::new(Canceller::Caller, "enough"));
                }
            }
            Op::Answer(consents) => {
                let answer = Object::new().with("action", "accept").with("content", Object::new());
                let answer = consents.then_some(answer).ok_or_else(|| RpcError::internal("no"));
                self.asks
                    .pop_front()
                    .into_iter()
                    .for_each(|id| self.client.answer(now, id, answer.clone()));
            }
            Op::Close => self.client.close(now, Cancellation::closed()),
            Op::DropDriver => {
                self.client.close(now, Cancellation::new(Canceller::Runtime, "it shut down"));
                self.obey();
                if let Some(link) = &self.link {
                    self.client.handle(now, link.id, Input::Closed(Report::default()));
                }
            }
            Op::Step(count) => drop((0..*count).all(|_| self.turn())),
            Op::Wait(span) => self.wait_while(*span, |_| true),
            Op::Lag(span) => {
                self.now = now + *span;
                self.link.iter_mut().for_each(|link| link.lagged = true);
            }
            Op::Inject(fault) => match &mut self.link {
                Some(link) if *fault != Fault::FailSpawn => link.process.inject(now, *fault),
                _ => self.next_faults.push(*fault),
            },
        }
        self.obey();
    }

    fn wind_down(&mut self) {
        self.checker.note(self.now, "the faults stop");
        self.next_faults.clear();
        self.wait_while(Duration::from_secs(3 * 3600), |this| {
            while !this.asks.is_empty() {
                this.perform(&Op::Answer(true));
            }
            this.pending.values().any(Option::is_some)
        });
        for _ in 0..self.pending.values().filter(|place| place.is_none()).count() {
            self.perform(&Op::Cancel(0));
        }
        let Setup { client_era, server_era, .. } = self.setup;
        let can_agree = client_era.zip(server_era).is_none_or(|(ours, theirs)| ours == theirs);
        if can_agree && !matches!(self.client.state(), State::Closing | State::Closed) {
            if self.link.as_ref().is_some_and(|link| link.process.is_unsound()) {
                self.perform(&Op::Inject(Fault::Exit(1)));
            }
            self.perform(&Op::Wait(REST));
            self.perform(&Op::request(method::PING, Object::new()));
            if let Some(id) = self.pending.keys().next_back() {
                self.client
                    .record(self.now, ClientFact::MustSucceed { call: self.client.number(*id) });
            }
            self.perform(&Op::Wait(Duration::from_secs(2)));
            self.client.expect_quiet(self.now);
            self.link.iter().for_each(|link| link.process.expect_quiet());
        }
        self.perform(&Op::Close);
        self.perform(&Op::Wait(REST));
        self.client.expect_quiet(self.now);
    }

    /// Runs everything for `span`, or until `goes_on` says otherwise when nothing is left to do.
    fn wait_while(&mut self, span: Duration, mut goes_on: impl FnMut(&mut Self) -> bool) {
        let end = self.now + span;
        loop {
            assert!(!(0..MOST_TURNS).all(|_| self.turn()), "the simulation never comes to rest");
            if self.checker.is_broken() || !goes_on(self) {
                return;
            } else if self.turn() {
                continue;
            } else if self.now == end {
                return;
            }
            let link = self.link.as_ref().and_then(|link| link.poll_timeout(self.now));
            self.now = link.into_iter().chain(self.client.poll_timeout()).fold(end, Time::min);
        }
    }

    /// Lets the next actor that can do something do it. False if none can.
    fn turn(&mut self) -> bool {
        !self.checker.is_broken()
            && (0..ACTORS).any(|_| {
                self.next_actor = (self.next_actor + 1) % ACTORS;
                self.act(self.next_actor)
            })
    }

    fn act(&mut self, actor: u8) -> bool {
        let now = self.now;
        match (actor, &mut self.link) {
            (0, _) if self.client.poll_timeout().is_some_and(|due| due <= now) => {
                self.client.handle_timeout(now);
            }
            (1, Some(link)) if !link.inputs.is_empty() => self.deliver(),
            (_, Some(link)) if link.is_closed() => return false,
            (2, Some(link)) if self.is_stirred && link.has_room() => {
                let transmit = self.client.poll_transmit(now);
                transmit.iter().for_each(|transmit| link.writer.push(transmit));
                self.obey();
                self.is_stirred = transmit.is_some();
                return true;
            }
            (3, Some(link)) => return link.write(now),
            (4, Some(link)) => return link.process.read(now),
            (5, Some(link)) => return link.process.run(now),
            (6, Some(link)) => return link.process.write(),
            (7, Some(link)) => return link.read_stdout(now),
            (8, Some(link)) => return link.read_stderr(now),
            (9, Some(link)) => return link.watch(now),
            _ => return false,
        }
        self.obey();
        true
    }

    fn deliver(&mut self) {
        let Some(link) = &mut self.link else { return };
        let (id, next) = (link.id, link.inputs.pop_front());
        let Some((input, is_cut)) = next else { return };
        if let Input::Closed(report) = &input {
            self.reports.push(report.clone());
            self.link = None;
        } else if is_cut {
            self.client.record(self.now, ClientFact::Fragment);
        }
        self.client.handle(self.now, id, input);
    }

    /// Acts on the client's events.
    fn obey(&mut self) {
        self.is_stirred = true;
        while let Some(event) = self.client.poll_event() {
            match (event, &mut self.link) {
                (Event::Connect(id), _) => self.spawn(id),
                (Event::Disconnect(id), Some(link)) if link.id == id => {
                    while let Some(transmit) = self.client.poll_transmit(self.now) {
                        link.writer.push(&transmit);
                    }
                    link.learn(self.now, teardown::Input::Close);
                }
                (Event::Finished(id, outcome), _) => {
                    if let Some(Some(place)) = self.pending.remove(&id) {
                        self.outcomes[place] = Some(outcome);
                    }
                }
                (Event::Ask(ask), _) => self.asks.push_back(ask.id),
                (Event::Withdrawn(id), _) => self.asks.retain(|open| *open != id),
                _ => {}
            }
        }
    }

    fn spawn(&mut self, id: LinkId) {
        let (now, faults) = (self.now, std::mem::take(&mut self.next_faults));
        if faults.contains(&Fault::FailSpawn) {
            self.client.handle(
                now,
                id,
                Input::Lost(Error::new(ErrorKind::Connect, "no such program")),
            );
            return self.client.handle(now, id, Input::Closed(Report::default()));
        }
        let program: Box<dyn Program> = match &mut self.server {
            Some(server) => {
                let panics = (!self.setup.handlers_may_panic).then(|| self.checker.clone());
                Box::new(Hosted::new(server(), now, panics))
            }
            None => Box::new(BuiltIn::new(&self.checker, now, &self.setup)),
        };
        let mut process = Process::new(&self.checker, &self.setup, program);
        faults.into_iter().for_each(|fault| process.inject(now, fault));
        self.link = Some(Link::new(&self.checker, now, &self.setup, id, process));
        self.client.handle_opened(now, id, Default::default());
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator").field("now", &self.now).finish_non_exhaustive()
    }
}
