//! What the client tells its user: outcomes, changes, questions and events.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use mcp_driver::{
    CancelToken, Client, Event, Events,
    internal::{Latch, Mutex},
};
use mcp_proto::{
    Json, Object, RpcError, method,
    types::{
        Change, ChangeFilter, ElicitRequest, ElicitResult, Role, Root, RootList, SamplingRequest,
        SamplingResult,
    },
};
use mcp_session::{Error, Exit, Report, Step};

use super::person::{Answer, Person};
use crate::{
    check::stack::{HostFact, SystemFact},
    live::executor::TaskId,
    sim::{
        built_in::{ROOT, WATCHED},
        world::World,
    },
    tally::reach,
    watch::CALL,
};

pub(super) type Outcome = Result<Object, Error>;

pub(super) struct Observer {
    pub(super) world: Arc<World>,
    pub(super) state: Mutex<State>,
    pub(super) person: Mutex<Person>,
    pub(super) is_built_in: bool,
}

#[derive(Default)]
pub(super) struct State {
    /// The calls and subscriptions that have neither ended nor been cancelled.
    pub(super) open: BTreeMap<u64, Open>,
    pub(super) outcomes: BTreeMap<u64, Option<Outcome>>,
    pub(super) reports: Vec<Report>,
    pub(super) questions: VecDeque<(u64, Arc<Latch<Answer>>)>,
}

pub(super) struct Open {
    pub(super) task: Option<TaskId>,
    /// A subscription has none.
    pub(super) token: Option<CancelToken>,
}

impl Observer {
    /// `echo` is what the built-in server's tools give back.
    pub(super) fn end(&self, call: u64, outcome: Outcome, echo: Option<Json>) {
        self.world.record(match &outcome {
            Ok(result) => {
                let (tag, text) = (result["_meta"][CALL].as_u64(), &result["content"][0]["text"]);
                let is_echo =
                    |it: Json| tag.is_some() && (it.is_null() || *text == &*it.to_string());
                let is_own_result = tag.is_none_or(|tag| tag == call) && echo.is_none_or(is_echo);
                HostFact::Succeeds { call, is_own_result }
            }
            Err(error) => HostFact::Fails { call, trouble: error.into() },
        });
        match &outcome {
            Ok(result) => self.note(format_args!("call {call} gives {result}")),
            Err(error) => self.note(format_args!("call {call} fails: {error}")),
        }
        let mut state = self.state.lock();
        state.open.remove(&call);
        state.outcomes.entry(call).and_modify(|it| *it = Some(outcome));
    }

    /// Adds to the timeline of a user's own server what the rules have no need of.
    fn note(&self, text: std::fmt::Arguments<'_>) {
        if !self.is_built_in {
            self.world.checker.note(self.world.now(), format_args!("{:.400}", text.to_string()));
        }
    }

    pub(super) async fn follow(&self, client: Client, call: u64) -> Result<(), Error> {
        let filter = ChangeFilter::lists().uris(vec![WATCHED.into()]);
        let mut changes = client.subscribe(filter).await?;
        drop(client);
        self.world.record(HostFact::Subscribed { call });
        while let Some(change) = changes.next().await {
            let is_gap = change? == Change::Gap;
            if is_gap {
                reach("a subscription is renewed");
            }
            self.world.record(HostFact::Changed { call, is_gap });
        }
        Ok(())
    }

    /// Answers a question of any kind, as the handler of a single call must.
    pub(super) async fn answer_any(
        self: Arc<Self>,
        method: String,
        params: Object,
    ) -> Result<Object, RpcError> {
        let (params, wrong) = (Json::from(params), |it| RpcError::invalid_params(format!("{it}")));
        Ok(match &*method {
            method::LIST_ROOTS => RootList::new(roots()).into(),
            method::SAMPLE => sample(&params.try_into().map_err(wrong)?).into(),
            _ => self.answer(params.try_into().map_err(wrong)?).await?.into(),
        })
    }

    /// Waits for the simulator to say how a question is answered.
    pub(super) async fn answer(
        self: Arc<Self>,
        asked: ElicitRequest,
    ) -> Result<ElicitResult, RpcError> {
        let (question, consent) = (self.world.new_id(), Arc::new(Latch::default()));
        self.world.record(HostFact::Asked { question, call: asked.message.parse().ok() });
        self.state.lock().questions.push_back((question, consent.clone()));
        let _open = OpenQuestion(&self, question);
        let answer = match consent.wait().await {
            Answer::Own => self.person.lock().answer(&asked),
            Answer::With(answer) => *answer,
            Answer::Error => return Err(RpcError::internal("no")),
        };
        self.note(format_args!("the user answers {}", Object::from(answer.clone())));
        Ok(answer)
    }

    pub(super) async fn read_events(self: Arc<Self>, mut events: Events) {
        let mut steps = Vec::new();
        while let Some(event) = events.next().await {
            self.world.record(match event {
                Event::Ready(_) => HostFact::Ready,
                Event::Down(error) => HostFact::Down((&error).into()),
                Event::Log(_) => HostFact::Log,
                Event::Step(step) => {
                    steps.push(step);
                    continue;
                }
                Event::Stopped(report) => {
                    self.check(&report, &std::mem::take(&mut steps));
                    self.state.lock().reports.push(report);
                    HostFact::Stopped
                }
                Event::Closed(_) => HostFact::Closed,
                _ => continue,
            });
        }
    }

    /// Compares a child's report with the steps that were announced, and with what the system saw.
    fn check(&self, report: &Report, steps: &[Step]) {
        if report.steps.is_empty() {
            return;
        }
        let seen = self.world.reaped.lock().pop_front();
        let ended_by = match report.exit {
            Some(Exit::Signal(15)) => Some(Step::Terminate),
            Some(Exit::Signal(_)) => Some(Step::Kill),
            _ => report.ended_by,
        };
        let is_true = seen.is_some_and(|seen| {
            let has_tail = seen.tail.is_none_or(|tail| tail == report.stderr_tail.as_bytes());
            let signalled: BTreeMap<_, _> = seen.signalled.iter().map(|it| (it.pid, it)).collect();
            let names_each_once = signalled.into_values().eq(&report.descendants);
            has_tail && names_each_once && seen.exit == report.exit && ended_by == report.ended_by
        });
        if !is_true || !report.steps.iter().map(|(step, _)| step).eq(steps) {
            self.world.record(SystemFact::ReportMisleads);
        }
    }
}

pub(super) fn roots() -> Vec<Root> {
    vec![Root::new(ROOT)]
}

/// The name of its model shows which request it answers.
pub(super) fn sample(asked: &SamplingRequest) -> SamplingResult {
    SamplingResult::new(Role::Assistant, "A sampled reply.", asked.max_tokens.to_string())
}

/// Takes a question off the list if its handler is dropped.
struct OpenQuestion<'a>(&'a Observer, u64);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        let Self(observer, question) = *self;
        let questions = &mut observer.state.lock().questions;
        if let Some(place) = questions.iter().position(|(id, _)| *id == question) {
            questions.remove(place);
            reach("a question is withdrawn");
            observer.world.record(HostFact::Withdrawn { question });
        }
    }
}
