//! The rules for how calls and subscriptions end, as their caller sees it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use mcp_session::{Canceller, Delivery, ErrorKind, Exit, Time};

use super::{
    conditions::{Conditions, RECOVERY, TASK_TTL},
    fact::{HostFact, HttpFact, Request, SimulatorFact, StackFact, SystemFact, WorkFact},
};
use crate::check::{
    fact::{Reply, Trouble},
    ruling::{Ruling, only_reads},
};

/// The client's default.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// How long an HTTP client still reads the response of a call that it has given up.
const LAST_READ: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct CallRules {
    calls: BTreeMap<u64, Call>,
    pending: BTreeSet<u64>,
    /// The calls that have ended, and when by the fair time, of which the server may not have heard.
    just_ended: BTreeMap<u64, Duration>,
    subscriptions: BTreeMap<u64, Subscription>,
    /// The open questions, each with its call if that is known.
    questions: BTreeMap<u64, Option<u64>>,
    /// Log messages that a sound server has sent and the host has not seen.
    unseen_logs: i64,
}

#[derive(Default)]
struct Call {
    request: Option<Request>,
    /// When its timeout last began, by the clock and by the fair time.
    since: (Time, Duration),
    found_client_full: bool,
    has_task: bool,
    is_cancelled: bool,
    is_excused: bool,
    must_succeed: bool,
    /// A question or a task has taken the place of its plain deadline.
    is_extended: bool,
    was_refused_an_answer: bool,
    reads: u32,
    effects: u32,
    unseen_progress: i64,
    /// Whether a sound server finished its reply, and did so before the deadline.
    replied: Option<bool>,
    /// How the server's process ended under it.
    crash: Option<Exit>,
    told: Option<Delivery>,
}

#[derive(Default)]
struct Subscription {
    is_acknowledged: bool,
    /// The fair time from which it must be in force.
    sound_from: Duration,
    owes_change: bool,
    owes_gap: bool,
}

impl Call {
    fn may_run_twice(&self) -> bool {
        self.request.as_ref().is_none_or(|it| it.repeatable || only_reads(&it.method))
    }

    /// The host gets a skill's entry and then reads its file, in a request with a deadline of its own.
    fn reads_a_skill(&self) -> bool {
        self.request.as_ref().is_some_and(|it| it.method == mcp_proto::method::GET_SKILL)
    }

    fn timeout(&self) -> Duration {
        self.request.as_ref().and_then(|it| it.timeout).unwrap_or(CALL_TIMEOUT)
    }
}

impl CallRules {
    pub(super) fn is_pending(&self, call: u64) -> bool {
        self.pending.contains(&call)
    }

    /// Whether its server may not yet have heard of its end.
    pub(super) fn has_just_ended(&self, call: u64) -> bool {
        self.just_ended.contains_key(&call)
    }

    pub(super) fn is_excused(&self, call: u64) -> bool {
        self.calls.get(&call).is_none_or(|call| call.is_excused)
    }

    pub(super) fn runs_once(&self, call: u64) -> bool {
        self.calls.get(&call).is_some_and(|call| !call.may_run_twice())
    }

    /// Whether any subscription must be in force, or `None` while one is on its way.
    pub(super) fn is_subscribed(&self, now: &Conditions) -> Option<bool> {
        let is_in_force = |it: &Subscription| it.is_acknowledged && it.sound_from <= now.fair;
        let any = self.subscriptions.values().any(is_in_force);
        (any || self.subscriptions.is_empty()).then_some(any)
    }

    /// Whether a task of this call may have expired.
    pub(super) fn is_old(&self, now: &Conditions, call: u64) -> bool {
        self.calls.get(&call).is_none_or(|call| call.since.0 + TASK_TTL <= now.now)
    }

    pub(super) fn see(&mut self, now: &Conditions, fact: &StackFact) -> Ruling {
        if self.pending.first().is_some_and(|oldest| self.is_old(now, *oldest)) {
            self.each_pending(|call| call.is_excused |= call.since.0 + TASK_TTL <= now.now);
        }
        match fact {
            StackFact::Host(fact) => self.host(now, fact)?,
            StackFact::Server(fact) => self.server(now, fact)?,
            StackFact::System(SystemFact::Opens { .. }) => {
                self.subscriptions.values_mut().for_each(|it| it.owes_gap |= it.is_acknowledged);
            }
            StackFact::System(SystemFact::Crashed(exit)) => {
                self.each_pending(|it| {
                    it.crash = Some(*exit).filter(|_| !it.is_excused && it.reads > 0)
                });
            }
            StackFact::Http(HttpFact::HangsUp) => {
                self.each_pending(|call| call.is_excused |= call.reads == 0 || call.is_extended);
            }
            // A reply that is still unread has had its one chance.
            StackFact::Simulator(SimulatorFact::Lags(_)) => self.each_pending(|call| {
                let is_overdue = call.since.0 + call.timeout() < now.now;
                call.replied = call.replied.map(|came_in_time| came_in_time && !is_overdue);
            }),
            // A reset discards what the host has yet to read.
            StackFact::Http(HttpFact::Cut) => self.each_pending(|call| call.replied = None),
            StackFact::Http(HttpFact::TurnedAway { call }) => {
                self.change(*call, |call| call.reads = call.reads.saturating_sub(1));
            }
            StackFact::Simulator(SimulatorFact::MustSucceed { call }) => {
                let Some(call) = self.calls.get_mut(call) else { return Ok(()) };
                call.must_succeed = true;
                require!(call.told.is_none(), DeathIsNoticed, "a call to a sound server fails");
            }
            StackFact::Simulator(SimulatorFact::Rests { is_sound, .. }) => {
                self.rest(now, now.is_sound(*is_sound) && now.is_ready)?;
            }
            StackFact::Simulator(SimulatorFact::Quiet { .. } | SimulatorFact::Over { .. }) => {
                require!(self.pending.is_empty(), OneEnding, "a call never ends");
            }
            _ => {}
        }
        if now.awaits_person() {
            self.each_pending(|call| call.is_extended = true);
        }
        if now.excuses_calls() {
            self.each_pending(|call| call.is_excused = true);
            for id in std::mem::take(&mut self.just_ended).into_keys() {
                self.change(id, |call| call.is_excused = true);
            }
            self.unseen_logs = 0;
            self.subscriptions.values_mut().for_each(|it| it.sound_from = now.fair + RECOVERY);
        }
        Ok(())
    }

    fn host(&mut self, now: &Conditions, fact: &HostFact) -> Ruling {
        if now.is_http() && matches!(fact, HostFact::Drop { .. } | HostFact::Fails { .. }) {
            self.unseen_logs = 0;
        }
        match fact {
            HostFact::Call { call, request } => self.admit(now, *call, Some(request.clone())),
            HostFact::Subscribe { call } => {
                self.admit(now, *call, None);
                self.subscriptions.insert(*call, Subscription::default());
            }
            HostFact::Cancel { call } => self.change(*call, |call| call.is_cancelled = true),
            HostFact::Drop { call } => drop(self.end(now, *call)?),
            HostFact::Succeeds { call, is_own_result } => {
                let call = self.end(now, *call)?;
                require!(*is_own_result, OneEnding, "a call ends with the result of another");
                let is_told = call.unseen_progress == 0 || call.is_excused;
                require!(
                    is_told || !now.terms.is_built_in,
                    OneEnding,
                    "progress is lost or made up"
                );
            }
            HostFact::Fails { call, trouble } => Self::fails(now, self.end(now, *call)?, trouble)?,
            HostFact::Progress { call } => {
                require!(self.is_pending(*call), OneEnding, "a call goes on after its end");
                self.change(*call, |call| {
                    call.unseen_progress -= 1;
                    call.is_extended |=
                        call.request.as_ref().is_some_and(|it| it.timeout.is_none());
                });
            }
            HostFact::Subscribed { call } => {
                self.subscriptions.entry(*call).and_modify(|it| it.is_acknowledged = true);
            }
            HostFact::Changed { call, is_gap } => {
                let seen = |it: &mut Subscription| {
                    (it.owes_change, it.owes_gap) = (false, it.owes_gap && !is_gap)
                };
                self.subscriptions.entry(*call).and_modify(seen);
            }
            HostFact::Asked { question, call } => {
                self.questions.insert(*question, *call);
                // A legacy server's question stops every call's clock.
                self.each_pending(|call| call.is_extended = true);
            }
            HostFact::Answers { question, consents } => {
                if let Some(Some(call)) = self.questions.remove(question).filter(|_| !consents) {
                    self.change(call, |call| call.was_refused_an_answer = true);
                }
            }
            HostFact::Withdrawn { question } => drop(self.questions.remove(question)),
            HostFact::Log => self.unseen_logs -= 1,
            _ => {}
        }
        Ok(())
    }

    fn server(&mut self, now: &Conditions, fact: &WorkFact) -> Ruling {
        match *fact {
            WorkFact::Read { call, is_first_round } => {
                let Some(call) = self.calls.get_mut(&call) else { return Ok(()) };
                call.reads += u32::from(is_first_round || call.reads == 0);
                require!(
                    call.reads == 1 || call.may_run_twice(),
                    NoSecondRun,
                    "a call is sent twice"
                );
                let is_denied = call.told == Some(Delivery::NotSent);
                require!(!is_denied, NoSecondRun, "a call that was reported as not sent is read");
            }
            WorkFact::TookEffect { call } => {
                let Some(call) = self.calls.get_mut(&call) else { return Ok(()) };
                call.effects += 1;
                require!(
                    call.effects == 1 || call.may_run_twice(),
                    NoSecondRun,
                    "a call ran twice"
                );
                let is_admitted = call.told.is_none_or(|told| told == Delivery::MaybeExecuted);
                require!(is_admitted, NoSecondRun, "a call ran although its error says otherwise");
            }
            WorkFact::Replied { call, reply } => self.change(call, |call| match reply {
                Reply::Final if call.reads_a_skill() => call.is_extended = true,
                Reply::Final | Reply::Error(_) if !call.is_excused && !call.is_extended => {
                    call.replied = Some(now.now < call.since.0 + call.timeout());
                }
                Reply::Task => (call.is_extended, call.has_task) = (true, true),
                Reply::InputRequired => call.is_extended = true,
                _ => {}
            }),
            WorkFact::Reported { call } => self.change(call, |call| call.unseen_progress += 1),
            // Over HTTP a message travels with its call's response, which a failure leaves unread.
            WorkFact::Logged { call } if self.is_pending(call) || !now.is_http() => {
                self.unseen_logs += 1;
            }
            WorkFact::Announces if now.is_ready && now.terms.is_built_in => {
                for it in self.subscriptions.values_mut() {
                    it.owes_change |= it.is_acknowledged && it.sound_from <= now.fair;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn admit(&mut self, now: &Conditions, id: u64, request: Option<Request>) {
        let found_client_full = self.pending.len() >= now.terms.max_in_flight;
        // A host that starts a task and then joins it makes two calls, and holds no place between.
        self.each_pending(|call| call.found_client_full |= found_client_full && call.has_task);
        let since = (now.now, now.fair);
        self.calls.insert(id, Call { request, since, found_client_full, ..Call::default() });
        self.pending.insert(id);
    }

    fn end(
        &mut self,
        now: &Conditions,
        id: u64,
    ) -> Result<&mut Call, (crate::Guarantee, &'static str)> {
        require!(self.pending.remove(&id), OneEnding, "a call ends twice");
        self.subscriptions.remove(&id);
        self.just_ended.insert(id, now.fair);
        Ok(self.calls.entry(id).or_default())
    }

    fn change(&mut self, id: u64, change: impl FnOnce(&mut Call)) {
        self.calls.entry(id).and_modify(change);
    }

    fn each_pending(&mut self, change: impl Fn(&mut Call)) {
        for id in &self.pending {
            self.calls.entry(*id).and_modify(&change);
        }
    }

    fn fails(now: &Conditions, call: &mut Call, trouble: &Trouble) -> Ruling {
        require!(!call.must_succeed, DeathIsNoticed, "a call to a sound server fails");
        let truth = match (call.effects, call.reads) {
            (0, 0) => Delivery::NotSent,
            (0, _) => Delivery::Refused,
            _ => Delivery::MaybeExecuted,
        };
        require!(
            trouble.delivery >= truth,
            NoSecondRun,
            "an error hides that its call may have run"
        );
        call.told = Some(trouble.delivery);

        let name = call.request.as_ref().and_then(|it| it.name.as_deref());
        match (trouble.kind, trouble.by) {
            (ErrorKind::Cancelled, by) => {
                let has_cause = match by {
                    Some(Canceller::Caller) => call.is_cancelled,
                    Some(Canceller::Close) => now.is_closing,
                    Some(Canceller::Runtime) => !now.has_runtime,
                    _ => call.is_excused || !now.terms.is_built_in,
                };
                require!(has_cause, ScopedCancellation, "a cancellation names the wrong cause");
            }
            (ErrorKind::Closed, _) => {
                require!(now.is_closing, OrderedTeardown, "it closes unasked")
            }
            (ErrorKind::Timeout, _) => {
                let is_due = call.since.0 + call.timeout() <= now.now;
                let may_be_early = call.is_excused || !now.terms.is_built_in;
                require!(is_due || may_be_early, OneEnding, "a call times out early");
                // A timer that fires on the dot cannot know that the host was stopped.
                let came_in_time =
                    call.replied == Some(true) && call.since.0 + call.timeout() < now.now;
                require!(
                    !came_in_time,
                    OneEnding,
                    "a call times out although its reply had arrived"
                );
            }
            (ErrorKind::Disconnected, _) if call.is_excused => {
                require!(call.replied.is_none(), LastWords, "a reply is lost with its server");
                let is_told = call
                    .crash
                    .is_none_or(|exit| trouble.exit == Some(exit) && trouble.stderr_bytes > 0);
                require!(
                    is_told || call.may_run_twice() || call.is_extended,
                    LastWords,
                    "a failure lacks the exit status or stderr"
                );
            }
            (ErrorKind::Transport, _) if call.reads == 0 && now.may_have_overslept_refresh() => {}
            // Noise may have destroyed a subscription's acknowledgement.
            (ErrorKind::Protocol, _) if call.request.is_none() && call.is_excused => {}
            (ErrorKind::Protocol, _) if now.terms.is_built_in => {
                return Err((crate::Guarantee::LastWords, "a broken link is told as a bad reply"));
            }
            (kind, _) => {
                let is_servers_own = matches!(
                    kind,
                    ErrorKind::Rpc | ErrorKind::Unanswered | ErrorKind::Protocol | ErrorKind::Limit
                );
                let has_cause = call.is_excused
                    || (is_servers_own && !now.terms.is_built_in)
                    || (is_servers_own && call.was_refused_an_answer)
                    || (kind == ErrorKind::Limit && call.found_client_full)
                    // A server also counts the calls that are cancelled and have not yet returned.
                    || (kind == ErrorKind::Rpc && now.terms.max_in_flight < 16)
                    || (kind == ErrorKind::Rpc && matches!(name, Some("fail" | "panic")));
                require!(has_cause, DeathIsNoticed, "a call to a sound server fails");
            }
        }
        Ok(())
    }

    fn rest(&mut self, now: &Conditions, is_sound: bool) -> Ruling {
        self.just_ended
            .retain(|_, ended| now.is_http() && (!is_sound || now.fair < *ended + LAST_READ));
        for call in self.pending.iter().map(|id| &self.calls[id]) {
            require!(!now.is_closing, OrderedTeardown, "a call outlives the close");
            require!(!call.is_cancelled, ScopedCancellation, "a cancelled call goes on");
            require!(call.replied.is_none(), OneEnding, "a call goes on after its reply");
            if call.request.is_some() {
                let is_overdue = !call.is_extended && call.since.1 + call.timeout() < now.fair;
                require!(!is_overdue, OneEnding, "a call outlives its deadline");
                require!(
                    call.reads > 0 || !is_sound,
                    Bounded,
                    "a call waits although its link is idle"
                );
            }
        }
        if now.is_closing {
            require!(
                self.questions.is_empty(),
                ScopedCancellation,
                "a question outlives the close"
            );
        }
        if !is_sound || now.is_closing {
            self.unseen_logs = 0;
            return Ok(());
        }
        for call in self.questions.values().flatten() {
            let is_wanted = self.is_pending(*call) || self.is_excused(*call);
            require!(is_wanted, ScopedCancellation, "a question outlives its call");
        }
        for it in self.subscriptions.values().filter(|it| it.sound_from <= now.fair) {
            require!(it.is_acknowledged, OneEnding, "a subscription never begins");
            require!(!it.owes_change, DeathIsNoticed, "a subscriber is not told of a change");
            require!(
                !(it.owes_gap && now.terms.is_built_in),
                DeathIsNoticed,
                "a subscriber is not told of a gap"
            );
        }
        require!(self.unseen_logs <= 0, LastWords, "a log message is lost");
        self.unseen_logs = 0;
        Ok(())
    }
}
