//! What the client's user does.

use std::{
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use mcp_driver::{
    BoxFuture, CancelToken, Client, ClientBuilder, Connector, HealthCheck, internal::Mutex,
};
use mcp_proto::{
    Object, method,
    types::{Implementation, LogLevel},
};
use mcp_session::{Cancellation, Canceller, Delivery, Error, Report};

use super::{
    manner::Manner,
    observer::{Observer, Open, Outcome, State, roots, sample},
    person::{Answer, Person},
};
use crate::{
    check::stack::{HostFact, Request},
    live::executor::Handle,
    sim::{built_in::TOOLS, world::World},
    tally::reach,
};

pub(in crate::sim) struct Host {
    /// `None` once the last handle has been dropped.
    client: Option<Client>,
    /// Where the futures of calls are awaited, which outlives the client's runtime.
    pub(in crate::sim) callers: Handle,
    observer: Arc<Observer>,
    last_call: u64,
}

impl Host {
    pub(in crate::sim) fn new(
        world: &Arc<World>,
        connector: Box<dyn Connector>,
        is_built_in: bool,
    ) -> Self {
        let (setup, state) = (&world.setup, Mutex::default());
        let person = Mutex::new(Person::new(setup.answers));
        let observer = Arc::new(Observer { world: world.clone(), state, person, is_built_in });
        let asked = observer.clone();
        let mut builder = Client::builder()
            .info(Implementation::new("simulator"))
            .max_in_flight(setup.max_in_flight)
            .log_level(LogLevel::Info)
            .on_elicit(move |question| asked.clone().answer(question))
            .roots(roots)
            .on_sample(|asked| async move { Ok(sample(&asked)) });
        builder = setup.client_era.into_iter().fold(builder, ClientBuilder::era);
        if !is_built_in {
            builder = builder.elicit_urls().sample_with_tools();
        }
        if setup.health_check {
            builder = builder
                .health_check(HealthCheck::new(Duration::from_secs(40), Duration::from_secs(10)));
        }
        let (client, callers) = (builder.build(connector), world.executor.new_runtime());
        callers.start(Box::pin(observer.clone().read_events(client.events())));
        if setup.order % 4 == 3 {
            let mut trace = client.trace();
            callers.start(Box::pin(async move { while trace.next().await.is_some() {} }));
        }
        Self { client: Some(client), callers, observer, last_call: 0 }
    }

    /// Makes a call, and gives its number.
    pub(in crate::sim) fn call(
        &mut self,
        method: &str,
        params: &Object,
        repeatable: bool,
        timeout: Option<Duration>,
    ) -> u64 {
        let Some(client) = self.client.clone() else { return 0 };
        self.last_call += 1;
        let (call, name) = (self.last_call, params["name"].as_str().map(String::from));
        let is_echoed = self.observer.is_built_in && method == method::CALL_TOOL;
        let echo = (is_echoed && TOOLS.contains(&name.as_deref().unwrap_or_default()))
            .then(|| params["arguments"].clone());
        let request = Request { method: method.into(), name, repeatable, timeout };
        self.observer.world.record(HostFact::Call { call, request });

        let (token, world) = (CancelToken::new(), &self.observer.world);
        if is_echoed
            && (call + u64::from(world.setup.order)).is_multiple_of(16)
            && world.setup.order > 0
        {
            reach("a call is cancelled before it is made");
            world.record(HostFact::Cancel { call });
            token.cancel("too soon");
        }
        let manner = Manner {
            observer: self.observer.clone(),
            call,
            token: token.clone(),
            repeatable,
            timeout,
        };
        let work = match self.observer.is_built_in {
            true => manner.typed(client, method, params.clone()),
            false => manner.make(client.request(method, params.clone()), |it| it),
        };
        let observer = self.observer.clone();
        observer.state.lock().outcomes.insert(call, None);
        self.start(
            call,
            Some(token),
            Box::pin(async move { observer.end(call, work.await, echo) }),
        );
        call
    }

    pub(in crate::sim) fn subscribe(&mut self) {
        let Some(client) = self.client.clone() else { return };
        self.last_call += 1;
        let (call, observer) = (self.last_call, self.observer.clone());
        observer.world.record(HostFact::Subscribe { call });
        let follow = async move {
            let Err(error) = observer.follow(client, call).await else { return };
            observer.end(call, Err(error), None);
        };
        self.start(call, None, Box::pin(follow));
    }

    /// Polls a future once in place, so that its call is made now, and then moves it to a task.
    fn start(&self, call: u64, token: Option<CancelToken>, mut future: BoxFuture<'static, ()>) {
        self.observer.state.lock().open.insert(call, Open { task: None, token });
        if future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            let task = self.callers.start(future);
            self.observer.state.lock().open.entry(call).and_modify(|it| it.task = Some(task));
        }
    }

    /// Cancels an open call, counted from the newest: by its token, or by dropping its future.
    pub(in crate::sim) fn cancel(&self, back: usize, by_dropping: bool) {
        let (mut state, world) = (self.observer.state.lock(), &self.observer.world);
        let chosen = state.open.keys().rev().nth(back % state.open.len().max(1)).copied();
        let Some((call, open)) = chosen.and_then(|call| state.open.remove_entry(&call)) else {
            return;
        };
        if let Some(token) = open.token.filter(|_| !by_dropping) {
            world.record(HostFact::Cancel { call });
            return token.cancel("enough");
        }
        // Whoever drops a future is not told whether its call ran.
        let dropped = Error::from(Cancellation::new(Canceller::Caller, "its future was dropped"));
        let outcome = Some(Err(dropped.with_delivery(Delivery::MaybeExecuted)));
        state.outcomes.entry(call).and_modify(|it| *it = outcome);
        drop(state);
        world.record(HostFact::Drop { call });
        open.task.into_iter().for_each(|task| world.executor.abort(task));
    }

    /// Answers the oldest open question. False if there is none.
    pub(in crate::sim) fn answer(&self, answer: Answer) -> bool {
        let Some((question, waiting)) = self.observer.state.lock().questions.pop_front() else {
            return false;
        };
        let consents = !matches!(answer, Answer::Error);
        self.observer.world.record(HostFact::Answers { question, consents });
        waiting.set(answer);
        true
    }

    pub(in crate::sim) fn close(&self) {
        self.observer.world.record(HostFact::Close);
        // The future must end, since no task may be left at the end of a run.
        for closed in self.client.iter().map(Client::close) {
            self.callers.start(Box::pin(async { drop(closed.await) }));
        }
    }

    /// Closes the client by dropping its last handle.
    pub(in crate::sim) fn leave(&mut self) {
        self.observer.world.record(HostFact::Close);
        self.client = None;
    }

    pub(in crate::sim) fn is_closing(&self) -> bool {
        use mcp_driver::ClientState::{Closed, Closing};
        self.client.as_ref().is_none_or(|client| matches!(client.status().state, Closing | Closed))
    }

    pub(in crate::sim) fn awaits_calls(&self) -> bool {
        self.observer.state.lock().outcomes.values().any(Option::is_none)
    }

    pub(in crate::sim) fn has_open(&self) -> bool {
        !self.observer.state.lock().open.is_empty()
    }

    pub(in crate::sim) fn last_call(&self) -> u64 {
        self.last_call
    }

    /// Takes the outcomes of the calls up to this one, and the reports of the links that have ended.
    pub(in crate::sim) fn take_results(&self, last: u64) -> (Vec<Outcome>, Vec<Report>) {
        let State { outcomes, reports, .. } = std::mem::take(&mut *self.observer.state.lock());
        let wanted = outcomes.into_iter().filter(|(call, _)| *call <= last);
        (wanted.filter_map(|(_, outcome)| outcome).collect(), reports)
    }

    pub(in crate::sim) fn has_succeeded(&self, call: u64) -> bool {
        matches!(self.observer.state.lock().outcomes.get(&call), Some(Some(Ok(_))))
    }
}
