//! The rules for how calls, listings and waits end, and for the handlers that they set going.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use mcp_provider::ServerState::{self, *};
use mcp_session::{Canceller, Delivery, ErrorKind};

use super::{
    conditions::{Conditions, DRAIN_TIMEOUT, LIST_TIMEOUT, Moment, Server},
    fact::{Answer, Name, Program, ProviderFact, Request, States, View},
};
use crate::{
    Guarantee,
    check::{
        fact::Trouble,
        ruling::Ruling,
        stack::{StackFact, WorkFact},
    },
};

/// The client's default.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Longer than a handover, a start and a call that one report of progress has extended.
const LONGEST_CALL: Duration = Duration::from_secs(170);

#[derive(Default)]
pub(super) struct CallRules {
    calls: BTreeMap<u64, Call>,
    pending: BTreeSet<u64>,
    /// The call of each handler that is running.
    runs: BTreeMap<u64, u64>,
}

pub(super) struct Call {
    pub(super) request: Request,
    timeout: Option<Duration>,
    since: Moment,
    was_cancelled_first: bool,
    is_cancelled: bool,
    /// A fault has touched a server that it depends on.
    is_excused: bool,
    /// A reload or a reconnect has come while it was pending.
    pub(super) is_overtaken: bool,
    /// From when the provider may close its client.
    may_be_cut: Option<Duration>,
    /// The programs that could take it, the reasons to refuse it and the timeouts that it could get,
    /// under each config that has been in force since it was made.
    programs: Vec<Program>,
    refusals: Vec<ErrorKind>,
    limits: Vec<Duration>,
    reads: u32,
    ran: Option<Moment>,
    reports: u32,
    told: Option<Delivery>,
}

impl CallRules {
    pub(super) fn get(&self, call: u64) -> Option<&Call> {
        self.calls.get(&call)
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &Call> {
        self.pending.iter().map(|id| &self.calls[id])
    }

    pub(super) fn uses(&self, server: Name) -> bool {
        self.pending().any(|call| call.request.server() == Some(server))
    }

    pub(super) fn see(&mut self, now: &Conditions, fact: &ProviderFact) -> Ruling {
        match fact {
            &ProviderFact::Calls { call, request, timeout, is_cancelled } => {
                self.calls.insert(call, Call::new(now, request, timeout, is_cancelled));
                self.pending.insert(call);
            }
            ProviderFact::Reloads { is_accepted: true, .. } => self.each_pending(|call| {
                let wanted = call.server(now).and_then(Server::wanted);
                if call.programs.iter().any(|program| Some(*program) != wanted) {
                    call.may_be_cut.get_or_insert(now.now.clock + DRAIN_TIMEOUT);
                }
                call.is_overtaken = true;
                call.learn_config(now);
            }),
            ProviderFact::Reconnects { server, is_accepted: true } => self.each_pending(|call| {
                call.is_overtaken = true;
                if call.request.server() == Some(server) {
                    call.may_be_cut = Some(Duration::ZERO);
                }
            }),
            ProviderFact::Cancels { call } => {
                self.calls.entry(*call).and_modify(|it| it.is_cancelled = true);
            }
            ProviderFact::Drops { call } => drop(self.end(now, *call)?),
            ProviderFact::Succeeds { call, answer, states } => {
                self.end(now, *call)?.succeeds(now, answer, states)?;
            }
            ProviderFact::Fails { call, trouble, states } => {
                self.end(now, *call)?.fails(now, trouble, states)?;
            }
            ProviderFact::Progress { call } => {
                require!(self.pending.contains(call), OneEnding, "a call goes on after its end");
                self.calls.entry(*call).and_modify(|it| it.reports += 1);
            }
            ProviderFact::Of { fact: StackFact::Server(WorkFact::Read { call, .. }), .. } => {
                let Some(call) = self.calls.get_mut(call) else { return Ok(()) };
                call.reads += 1;
                let is_denied = call.told == Some(Delivery::NotSent);
                require!(!is_denied, NoSecondRun, "a call that was reported as not sent is read");
            }
            &ProviderFact::Runs { run, call, on } => {
                self.runs.insert(run, call);
                let Some(call) = self.calls.get_mut(&call) else {
                    return Err((Guarantee::NoSecondRun, "a handler runs for no call"));
                };
                call.runs(now, on)?;
            }
            ProviderFact::Stops { run } => drop(self.runs.remove(run)),
            ProviderFact::Rests(view) => self.rest(now, view)?,
            _ => {}
        }
        Ok(())
    }

    /// Takes note of the faults that have touched the calls which are pending.
    pub(super) fn excuse(&mut self, now: &Conditions) {
        self.each_pending(|call| {
            call.is_excused |= match (call.request, call.server(now)) {
                (Request::Native { .. }, _) => false,
                (_, Some(server)) => server.is_troubled,
                (_, None) => !now.is_untroubled(),
            }
        });
    }

    /// Everything has had time to end.
    pub(super) fn are_over(&self) -> Ruling {
        require!(self.pending.is_empty(), OneEnding, "a call never ends");
        require!(self.runs.is_empty(), ScopedCancellation, "a handler outlives everything");
        Ok(())
    }

    fn each_pending(&mut self, mut change: impl FnMut(&mut Call)) {
        for id in &self.pending {
            self.calls.entry(*id).and_modify(&mut change);
        }
    }

    fn end(&mut self, now: &Conditions, id: u64) -> Result<&mut Call, (Guarantee, &'static str)> {
        let call = self.calls.get_mut(&id).filter(|_| self.pending.remove(&id));
        let call = call.ok_or((Guarantee::OneEnding, "a call ends twice"))?;
        call.is_in_time(now)?;
        Ok(call)
    }

    fn rest(&self, now: &Conditions, view: &View) -> Ruling {
        for call in self.pending() {
            require!(!call.is_cancelled, ScopedCancellation, "a cancelled call goes on");
            call.is_in_time(now)?;
            if matches!(call.request, Request::Native { .. }) {
                require!(call.ran.is_some(), OneEnding, "a native call does not start");
                continue;
            }
            require!(!now.is_closing, OrderedTeardown, "a call outlives the shutdown");
            let statuses = view.statuses.iter().flatten();
            let mut awaited = statuses.filter(|(name, _)| call.depends_on(now, name));
            let has_cause = awaited.any(|(_, it)| matches!(it.state, Connecting | BackingOff));
            let is_excused = call.is_excused && !matches!(call.request, Request::Wait { .. });
            require!(
                has_cause || is_excused || call.ran.is_some(),
                OneEnding,
                "a call waits although no server is on its way"
            );
        }
        for (call, _) in self
            .runs
            .values()
            .map(|id| (&self.calls[id], id))
            .filter(|it| !self.pending.contains(it.1))
        {
            let cannot_be_told =
                call.server(now).is_some_and(|server| server.is_troubled || !now.has_runtime);
            require!(
                cannot_be_told,
                ScopedCancellation,
                "the handler of a call that has ended goes on"
            );
        }
        Ok(())
    }
}

impl Call {
    fn new(
        now: &Conditions,
        request: Request,
        timeout: Option<Duration>,
        is_cancelled: bool,
    ) -> Self {
        let mut call = Self {
            request,
            timeout: if request == Request::List { Some(LIST_TIMEOUT) } else { timeout },
            since: now.now,
            was_cancelled_first: is_cancelled,
            is_cancelled,
            is_excused: false,
            is_overtaken: false,
            may_be_cut: None,
            programs: Vec::new(),
            refusals: Vec::new(),
            limits: Vec::new(),
            reads: 0,
            ran: None,
            reports: 0,
            told: None,
        };
        call.learn_config(now);
        call
    }

    /// Whether the provider keeps its time although it has shut down.
    pub(super) fn is_timed_native(&self) -> bool {
        matches!(self.request, Request::Native { .. }) && self.timeout.is_some()
    }

    fn server<'a>(&self, now: &'a Conditions) -> Option<&'a Server> {
        now.servers.get(self.request.server()?)
    }

    fn depends_on(&self, now: &Conditions, name: &str) -> bool {
        match self.request {
            Request::Wait { only_required: true } => {
                now.servers.get(name).and_then(|it| it.entry).is_some_and(|it| it.is_required)
            }
            request => request.server().is_none_or(|server| server == name),
        }
    }

    fn learn_config(&mut self, now: &Conditions) {
        let Some(server) = self.server(now) else { return };
        let Some(entry) = server.entry else { return self.refusals.push(ErrorKind::InvalidInput) };
        let is_offered = match self.request {
            Request::Tool { tool, .. } => tool == "work" || (tool == "edit" && !entry.denies_edit),
            _ => true,
        };
        match (entry.can_start(), is_offered) {
            (false, _) => self.refusals.push(ErrorKind::Unavailable),
            (true, false) => self.refusals.push(ErrorKind::InvalidInput),
            (true, true) => self.programs.push(entry.program),
        }
        self.limits.push(entry.call_timeout.unwrap_or(CALL_TIMEOUT));
    }

    fn is_in_time(&self, now: &Conditions) -> Ruling {
        let deadline = self.since.fair + self.timeout.unwrap_or(LONGEST_CALL);
        require!(now.now.fair <= deadline, OneEnding, "a call outlives its deadline");
        if let (Some(ran), Some(takes), false) = (self.ran, self.request.takes(), self.is_excused) {
            require!(now.now.fair <= ran.fair + takes, OneEnding, "a call outlives its handler");
            let limit = self.limits.iter().max().filter(|_| self.timeout.is_none());
            let is_late = limit.is_some_and(|limit| ran.fair + *limit < now.now.fair);
            require!(!is_late, OneEnding, "a call outlives its server's timeout");
        }
        Ok(())
    }

    fn runs(&mut self, now: &Conditions, on: Option<(Name, Program)>) -> Ruling {
        require!(self.ran.replace(now.now).is_none(), NoSecondRun, "a call ran twice");
        let is_admitted = self.told.is_none_or(|told| told == Delivery::MaybeExecuted);
        require!(is_admitted, NoSecondRun, "a call ran although its error says otherwise");
        require!(!self.was_cancelled_first, ScopedCancellation, "a cancelled call is started");
        let is_its_own = on.map(|(server, _)| server) == self.request.server()
            && on.is_none_or(|(_, program)| self.programs.contains(&program));
        require!(is_its_own, NoSecondRun, "a call runs where the config does not send it");
        Ok(())
    }

    /// The state in which it leaves its server, unless something else may have had a hand in that.
    fn leaves(&self, now: &Conditions, states: &States) -> Option<ServerState> {
        let server = self.server(now).filter(|it| !it.may_sleep)?;
        let is_alone = !self.is_excused && !self.is_overtaken && !now.is_closing;
        states.get(self.request.server()?).copied().filter(|_| is_alone && server.entry.is_some())
    }

    fn succeeds(&self, now: &Conditions, answer: &Answer, states: &States) -> Ruling {
        require!(*answer != Answer::Wrong, OneEnding, "a call ends with the wrong result");
        require!(!self.was_cancelled_first, ScopedCancellation, "a cancelled call is started");
        if self.request.takes().is_some() {
            require!(self.ran.is_some(), OneEnding, "a call succeeds without having run");
            let reports = u32::from(self.request.server().is_some());
            let is_told = self.reports == reports || self.is_excused;
            require!(is_told, OneEnding, "progress is lost or made up");
        }
        let is_ready = self.leaves(now, states).is_none_or(|state| state == Ready);
        require!(is_ready, DeathIsNoticed, "a server that has answered is not ready");
        if matches!(self.request, Request::Wait { .. }) && !self.is_overtaken && !self.is_excused {
            for (name, state) in states.iter().filter(|(name, _)| self.depends_on(now, name)) {
                let may_have_moved = now.is_closing
                    || now.servers.get(&**name).is_none_or(|it| it.may_sleep || it.may_need_login);
                let is_usable = matches!(state, Ready | Disabled) || may_have_moved;
                require!(is_usable, OneEnding, "a wait succeeds although a server is not ready");
            }
        }
        Ok(())
    }

    fn fails(&mut self, now: &Conditions, trouble: &Trouble, states: &States) -> Ruling {
        let truth = match (self.ran, self.reads) {
            (Some(_), _) => Delivery::MaybeExecuted,
            (None, 0) => Delivery::NotSent,
            (None, _) => Delivery::Refused,
        };
        require!(
            trouble.delivery >= truth,
            NoSecondRun,
            "an error hides that its call may have run"
        );
        self.told = Some(trouble.delivery);

        let is_native = matches!(self.request, Request::Native { .. });
        let is_cut = !is_native
            && (now.is_closing || self.may_be_cut.is_some_and(|from| from <= now.now.clock));
        let mut servers = now.servers.iter().filter(|(name, _)| self.depends_on(now, name));
        match (trouble.kind, trouble.by, self.request) {
            (ErrorKind::Cancelled, Some(Canceller::Caller), _) => {
                require!(self.is_cancelled, ScopedCancellation, "a call is cancelled unasked");
            }
            (ErrorKind::Cancelled | ErrorKind::Closed, ..) => {
                require!(is_cut || self.is_excused, ScopedCancellation, "a call is cut short");
            }
            (ErrorKind::Timeout, _, request) => {
                let limit = self.timeout.or(self.limits.iter().min().copied());
                let is_due = limit.is_some_and(|it| self.since.clock + it <= now.now.clock);
                let may_be_early = request.server().is_some() && (self.is_excused || is_cut);
                require!(is_due || may_be_early, OneEnding, "a call times out early");
            }
            _ if self.is_excused => {}
            (ErrorKind::Denied, _, Request::Tool { .. }) => {
                let has_cause = self.is_overtaken || servers.any(|(_, it)| it.changed.is_some());
                require!(has_cause, OneEnding, "an approval is lost although nothing has changed");
            }
            (ErrorKind::Unavailable, _, Request::Wait { .. }) => {
                let has_cause = servers.any(|(_, server)| {
                    server.may_need_login
                        || server.entry.is_some_and(|it| it.is_enabled && !it.can_start())
                });
                require!(has_cause || self.is_overtaken, OneEnding, "a wait fails without cause");
            }
            (ErrorKind::Unauthorized, _, Request::Refused { .. }) => {
                let is_told = self.leaves(now, states).is_none_or(|it| it == NeedsAuthorization);
                require!(is_told, DeathIsNoticed, "a status hides that a login is needed");
            }
            (kind, ..) => {
                let lacks_login = kind == ErrorKind::Unauthorized
                    && !self.refusals.is_empty()
                    && servers.any(|(_, server)| server.may_need_login);
                let has_cause = self.refusals.contains(&kind) || lacks_login;
                require!(has_cause, DeathIsNoticed, "a call to a sound server fails");
            }
        }
        Ok(())
    }
}
