//! Plays one trial: it says what to do to the server and how long to wait, and has it all judged.

use std::{collections::VecDeque, time::Duration};

use mcp_proto::{
    Era, Frame, Json, Message, Object, RequestId, Response, RpcError, Version, method,
};
use mcp_session::{ExchangeId, Transmit};

use super::{
    catalog::Catalog,
    event::{Action, Event},
    judge::Judge,
    ops::{self, Op},
    outcome::Outcome,
    timeline::shown,
    trial::{Ending, IdForm, Medium, Request, Step, Trial},
    waits::Waits,
};

/// How many of a server's own requests are answered.
const MAX_REPLIES: usize = 256;
/// A tool that has taken this long in all is given no more drawn arguments.
const TOOL_TIME: Duration = Duration::from_millis(1500);
/// How long killed processes, or a link, get to go.
const LAST_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Playing,
    AfterEof,
    AfterTerm,
    AfterExit,
    Going,
    Done,
}

pub(crate) struct Player {
    trial: Trial,
    medium: Medium,
    waits: Waits,
    judge: Judge,
    phase: Phase,
    ops: VecDeque<Op>,
    /// When the wait of the first operation, or of the phase, is over.
    deadline: Option<Duration>,
    next_step: usize,
    /// The request that was opened last, and its answer.
    last: (ExchangeId, RequestId, Json),
    replies: usize,
    has_exited: bool,
    actions: VecDeque<Action>,
    outcome: Outcome,
}

impl Player {
    pub(super) fn new(trial: Trial, medium: Medium, waits: Waits) -> Self {
        let version =
            if trial.era == Era::Modern { Version::V2026_07_28 } else { Version::V2025_11_25 };
        let mut player = Self {
            trial,
            medium,
            waits,
            judge: Judge::new(medium, version),
            phase: Phase::Playing,
            ops: [Op::Open(ops::greeting(version)), Op::Await, Op::Greeted].into(),
            deadline: None,
            next_step: 0,
            last: (ExchangeId::new(0), 0.into(), Json::Null),
            replies: 0,
            has_exited: false,
            actions: VecDeque::new(),
            outcome: Outcome::default(),
        };
        player.advance(Duration::ZERO);
        player
    }

    pub(crate) fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When [`Self::handle_timeout`] is due. All times count from the start of the trial.
    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        self.deadline
    }

    pub(crate) fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    pub(crate) fn finish(self) -> Outcome {
        let (timeline, sightings) = (self.judge.timeline.excerpt(None), self.judge.sightings);
        let (capabilities, answered) = (self.judge.capabilities, self.judge.ledger.into_answered());
        Outcome { timeline, sightings, capabilities, answered, ..self.outcome }
    }

    pub(crate) fn handle(&mut self, now: Duration, event: Event) {
        let owed = self.judge.ledger.owed().count();
        self.judge.see(now, &event);
        // A server that answers one request at a time gets the whole wait for each.
        if matches!(self.ops.front(), Some(Op::Await)) && self.judge.ledger.owed().count() < owed {
            self.deadline = None;
        }
        match event {
            Event::Received(Json::Array(batch)) => {
                batch.into_iter().for_each(|message| self.receive(now, message));
            }
            Event::Received(message) => self.receive(now, message),
            Event::Failed(_, error) | Event::Lost(error) if self.outcome.greeted.is_none() => {
                self.outcome.refusal.get_or_insert(error);
            }
            Event::Exited { .. } => self.has_exited = true,
            Event::Deserted if self.phase == Phase::AfterExit => self.kill(now),
            Event::Gone { stderr, .. } => {
                let lines = Vec::from_iter(stderr.lines().filter(|it| !it.trim().is_empty()));
                let tail = &lines[lines.len().saturating_sub(6)..];
                for it in
                    self.judge.sightings.iter_mut().filter(|it| it.finding.rule.shows_stderr())
                {
                    it.finding.stderr = tail.iter().map(|line| shown(line)).collect();
                }
                (self.phase, self.deadline) = (Phase::Done, None);
            }
            _ => {}
        }
        self.advance(now);
    }

    pub(crate) fn handle_timeout(&mut self, now: Duration) {
        if self.deadline.take_if(|due| *due <= now).is_none() {
            return;
        }
        match self.phase {
            Phase::Playing => {
                let owed = self.judge.ledger.owed().next().map(|it| it.0.clone());
                if let (Some(Op::Await), Some(id)) = (self.ops.pop_front(), owed) {
                    self.judge.see(now, &Event::Overdue(id));
                }
            }
            Phase::AfterEof => {
                self.judge.see(now, &Event::Outstayed);
                self.terminate(now);
            }
            Phase::AfterTerm | Phase::AfterExit => {
                self.judge.see(now, &Event::Outstayed);
                self.kill(now);
            }
            Phase::Going | Phase::Done => self.phase = Phase::Done,
        }
        self.advance(now);
    }

    fn receive(&mut self, now: Duration, message: Json) {
        self.outcome.catalog.is_stale |= message["method"] == method::TOOLS_CHANGED;
        let Some(id) = RequestId::from_json(&message["id"]) else { return };
        let asked = self.judge.ledger.0.get(&id).map(|it| &it.request);
        if asked.is_some_and(|it| it.method == method::LIST_TOOLS && !it.params.has("cursor"))
            && let Some(tools) = message["result"].get("tools")
        {
            self.outcome.catalog.compare(tools);
        }
        let may_reply = self.phase == Phase::Playing && !self.judge.version.is_modern();
        match message["method"].as_str() {
            None if id == self.last.1 && self.last.2.is_null() => self.last.2 = message,
            Some(name) if may_reply && self.replies < MAX_REPLIES => {
                self.replies += 1;
                let is_ping = name == method::PING;
                let outcome =
                    if is_ping { Ok(Object::new()) } else { Err(RpcError::method_not_found(name)) };
                let frame = Frame::from(Message::Response(Response::new(Some(id), outcome)));
                self.act(
                    now,
                    Event::Told(frame.to_string()),
                    Action::Send(Transmit::finish(None, frame)),
                );
            }
            _ => {}
        }
    }

    fn act(&mut self, now: Duration, event: Event, action: Action) {
        self.judge.see(now, &event);
        self.actions.push_back(action);
    }

    fn advance(&mut self, now: Duration) {
        self.outcome.took = now;
        while self.phase == Phase::Playing {
            if let Some(why) = &self.judge.stop {
                self.outcome.cut = Some((why.clone(), self.judge.step));
                // The server may still save its work, but is not judged for how it does so.
                let short = 2 * self.waits.settle;
                self.waits = Waits { after_eof: short, descendants: Duration::ZERO, ..self.waits };
                self.end(now, Ending::Eof);
                break;
            }
            let Some(op) = self.ops.pop_front() else {
                self.begin_step();
                continue;
            };
            if let Some(wait) = self.wait_of(&op) {
                self.deadline.get_or_insert(now.saturating_add(wait));
                return self.ops.push_front(op);
            }
            self.deadline = None;
            self.perform(now, op);
        }
        if self.has_exited && matches!(self.phase, Phase::AfterEof | Phase::AfterTerm) {
            // A host's end of the pipe goes with its child, and descendants may heed that.
            self.actions.push_back(Action::Close);
            self.enter(Phase::AfterExit, now, self.waits.descendants);
        }
    }

    fn begin_step(&mut self) {
        let index = self.next_step;
        self.next_step += 1;
        let (requests, op) = match self.trial.steps.get(index) {
            Some(step) => (step.requests(), Op::Step(index)),
            None if index == self.trial.steps.len() => {
                return self.ops.push_back(Op::Pause(self.waits.settle));
            }
            None => (&self.trial.during[..], Op::Interrupt),
        };
        if self.outcome.catalog.is_stale && requests.iter().any(|it| it.needs_mark().is_some()) {
            self.ops.push_back(Op::List);
        }
        self.ops.push_back(op);
    }

    fn play_step(&mut self, index: usize) {
        let mut step = self.trial.steps[index].clone();
        let is_allowed = match &mut step {
            Step::Overlap(all) => {
                all.retain(|it| self.allows(it));
                true
            }
            step => step.requests().iter().all(|it| self.allows(it)),
        };
        if let Some(tool) =
            step.drawn_for().filter(|it| self.judge.ledger.spent_on(it) >= TOOL_TIME)
        {
            let tool = shown(tool);
            let note =
                format!("the tool `{tool}` is slow, so some of its drawn calls were skipped");
            self.outcome.notes.insert(note);
        } else if is_allowed {
            self.judge.step = Some(index);
            self.ops.extend(ops::of_step(step));
        }
    }

    /// Whether the latest list of tools allows this request. If it does not, that is noted.
    fn allows(&mut self, request: &Request) -> bool {
        let catalog = &self.outcome.catalog;
        let changing = catalog.is_stale.then_some("the list of tools keeps changing");
        let objection = request.needs_mark().and_then(|name| catalog.objection(name).or(changing));
        let Some(why) = objection else { return true };
        let name = request.name();
        self.outcome.notes.insert(format!("calls of {name} were skipped when listed again: {why}"));
        false
    }

    /// How long an operation still has to wait at most, unless it can be performed.
    fn wait_of(&self, op: &Op) -> Option<Duration> {
        let ledger = &self.judge.ledger;
        match op {
            Op::Await if ledger.owed().next().is_none() => None,
            Op::Await if self.outcome.greeted.is_none() => Some(self.waits.start),
            Op::Await => Some(self.waits.answer.saturating_add(ledger.backlog())),
            Op::AwaitNews(wait) => {
                let last = ledger.0.get(&self.last.1)?;
                (last.answered.is_none() && last.progress.is_none()).then_some(*wait)
            }
            Op::Pause(wait) => Some(*wait),
            _ => None,
        }
    }

    fn perform(&mut self, now: Duration, op: Op) {
        let version = self.judge.version;
        let notification = |method, params| Frame::notification(method, params).in_version(version);
        match op {
            Op::Open(request) => {
                let frame = self.open(now, request);
                self.actions.push_back(Action::Send(Transmit::open(self.last.0, frame)));
            }
            Op::OpenInPieces(request) => {
                let pieces = ops::pieces(&self.open(now, request));
                self.judge.see(now, &Event::Told("(that line is written in four pieces)".into()));
                for piece in pieces.into_iter().rev() {
                    self.ops.push_front(Op::Write(piece));
                    self.ops.push_front(Op::Pause(ops::PIECE_PAUSE));
                }
            }
            Op::Write(piece) => self.actions.push_back(Action::Write(piece)),
            Op::Cancel => {
                let (exchange, id) = (self.last.0, self.last.1.clone());
                let notice =
                    notification(method::CANCELLED, Object::new().with("requestId", id.clone()));
                self.act(
                    now,
                    Event::Cancelled(id),
                    Action::Send(Transmit::abandon(exchange, Some(notice))),
                );
            }
            Op::Notify(method, params) => {
                let event = Event::Told(format!("{method} {params}"));
                self.act(
                    now,
                    event,
                    Action::Send(Transmit::send(None, notification(method, params))),
                );
            }
            Op::Garble(bytes) => {
                let frame = notification("example/broken", Object::new()).garbled(bytes);
                self.act(now, Event::Garbled(bytes), Action::Send(Transmit::send(None, frame)));
            }
            Op::Greeted => self.greeted(now),
            Op::List => {
                self.outcome.catalog = Catalog::default();
                self.ask_for_page(Request::probe());
            }
            Op::Listed => self.listed(),
            Op::Started => {
                self.judge.timeline.sum_up(now, "  the server has started and listed its tools");
            }
            Op::Step(index) => self.play_step(index),
            Op::Interrupt => {
                self.judge.step = None;
                let mut during = self.trial.during.clone();
                during.retain(|it| self.allows(it));
                let wait = during.iter().min_by_key(|it| it.takes).map(ops::halfway);
                self.ops.extend(during.into_iter().map(Op::Open).chain(wait).chain([Op::End]));
            }
            Op::End => self.end(now, self.trial.ending),
            Op::Await | Op::AwaitNews(_) | Op::Pause(_) => {}
        }
    }

    fn open(&mut self, now: Duration, request: Request) -> Frame {
        let number = self.last.0.number() + 1;
        let id = match request.id {
            IdForm::Number => number.into(),
            IdForm::Zero => 0.into(),
            IdForm::Text => RequestId::from(&*format!("é-{number}")),
        };
        let frame = ops::request_frame(&id, &request, self.judge.version);
        self.judge.see(now, &Event::Asked(id.clone(), request));
        self.last = (ExchangeId::new(number), id, Json::Null);
        frame
    }

    fn greeted(&mut self, now: Duration) {
        let (answer, offered) = (&self.last.2, self.judge.version);
        let result = &answer["result"];
        let version = match result["supportedVersions"].as_array() {
            _ if !offered.is_modern() => result["protocolVersion"]
                .as_str()
                .and_then(Version::parse)
                .filter(|it| !it.is_modern()),
            all => {
                all.unwrap_or_default().iter().any(|it| *it == offered.as_str()).then_some(offered)
            }
        };
        let Some(version) = version else {
            let name = ops::greeting(offered).method;
            self.judge.stop = Some(match &self.outcome.refusal {
                Some(error) => shown(&error.summary().to_string()),
                None => format!("`{name}` was answered with {}", shown(&answer.to_string())),
            });
            return;
        };
        self.judge.capabilities = result["capabilities"].clone();
        (self.judge.version, self.outcome.greeted) = (version, Some((version, now)));
        if !version.is_modern() {
            self.ops.push_back(Op::Notify(method::INITIALIZED, Object::new()));
        }
        self.ops.extend([Op::List, Op::Started]);
    }

    fn ask_for_page(&mut self, request: Request) {
        for op in [Op::Listed, Op::Await, Op::Open(request)] {
            self.ops.push_front(op);
        }
    }

    fn listed(&mut self) {
        let is_declared = self.judge.declares("tools");
        if let Some(cursor) = self.outcome.catalog.add_page(&self.last.2["result"], is_declared) {
            let params = Object::new().with("cursor", cursor);
            self.ask_for_page(Request::new(method::LIST_TOOLS, params));
        }
    }

    fn enter(&mut self, phase: Phase, now: Duration, wait: Duration) {
        (self.phase, self.deadline) = (phase, Some(now.saturating_add(wait)));
    }

    fn end(&mut self, now: Duration, ending: Ending) {
        self.ops.clear();
        self.judge.step = None;
        if ending != Ending::Term {
            self.act(now, Event::Closed, Action::Close);
        }
        match ending {
            _ if self.medium == Medium::Link => self.enter(Phase::Going, now, LAST_WAIT),
            Ending::Eof => self.enter(Phase::AfterEof, now, self.after_work(self.waits.after_eof)),
            Ending::Term | Ending::Both => self.terminate(now),
        }
    }

    /// A server may finish the calls that it has begun before it exits.
    fn after_work(&self, wait: Duration) -> Duration {
        wait.saturating_add(self.judge.ledger.backlog())
    }

    fn terminate(&mut self, now: Duration) {
        if self.medium.has_signals() {
            self.act(now, Event::Terminated, Action::Terminate);
            self.enter(Phase::AfterTerm, now, self.after_work(self.waits.after_term));
        } else {
            self.judge.stop.get_or_insert_with(|| "the server had to be killed".into());
            self.kill(now);
        }
    }

    fn kill(&mut self, now: Duration) {
        self.actions.push_back(Action::Kill);
        self.enter(Phase::Going, now, LAST_WAIT);
    }
}
