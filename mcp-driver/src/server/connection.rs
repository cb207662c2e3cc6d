//! The future that serves one link.

use std::{
    any::Any,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use mcp_proto::{Charge, RpcError, Share};
use mcp_session::{
    CallId, Cancellation, Canceller, Error, ErrorKind, ExchangeId, IdMap, Input, Time,
    server::{Event, Outcome, Run, Session, Settled},
};

use super::{
    caller::{Caller, TransportContext},
    inbox::{ConnectionEvent, Inbox, Report, Undo},
    notifications::Notifications,
    presence::Presence,
    registry::Key,
    replica::Replica,
    run::{Ran, end, route, run_handler},
    state::{Call, Next, Scope, Server, Target},
    task_watch::TaskWatch,
    tasks::TaskRunner,
    telemetry::Traces,
    watch::Watched,
};
use crate::{
    BoxFuture,
    clock::{Clock, Timer},
    runtime::Runtime,
    sync::Waiter,
    transport::{Transport, pump},
};

/// The most inputs in one poll. The first replies to a burst then leave while the rest is read, and
/// each batch uses the memory that the last one freed.
const BATCH: usize = 32;

/// One link being served. This is what [`Server::serve`] runs, for transports that accept links
/// by themselves. It spawns each handler, and dropping it drops them.
///
/// As a future it gives what [`Server::serve`] does.
#[must_use = "nothing is served unless it is polled"]
pub struct Connection {
    session: Session,
    share: Share,
    link: Box<dyn Transport>,
    stage: Stage,
    scope: Arc<Scope>,
    /// The latest run of each call that is running, or whose legacy client is being asked.
    calls: IdMap<CallId, Call>,
    tasks: Option<TaskRunner>,
    /// Whether `tasks` belongs to an endpoint, which shuts it down.
    shares_tasks: bool,
    /// Whether the server is ending, and not only this link.
    ends_server: bool,
    watched: Watched,
    task_watch: TaskWatch,
    /// The client as of its latest request, and what pays for that request's context.
    caller: (Caller, Charge),
    latest_call: Option<CallId>,
    presence: Option<Box<Presence>>,
    events: Vec<ConnectionEvent>,
    /// For the tasks whose announcements have not yet been offered to the link.
    unannounced: Vec<Undo>,
    timer: Timer,
    notifications: Notifications,
    traces: Traces,
    listener: Option<Key>,
    /// The link had nothing left to write, so a backlog is no reason not to read it.
    flushed: bool,
    eager: bool,
    failure: Option<Error>,
}

enum Stage {
    Serving,
    ClosingLink,
    AwaitingTasks(Waiter),
}

impl Connection {
    /// Serves `link`, running handlers on `runtime`.
    pub fn new(server: &Server, runtime: Arc<dyn Runtime>, mut link: Box<dyn Transport>) -> Self {
        let eager = runtime.has_one_thread();
        let (scope, principal) = (Scope::new(server, Clock::new(runtime)), link.principal());
        let share = link.share().unwrap_or_else(|| server.0.share_of(principal.as_ref()));
        link.pay_from(&share);
        Replica::join(server, &scope.clock);
        let caller = Caller { principal: principal.clone(), context: None };
        Self {
            session: Session::paying_from(&share, server.0.options.clone(), principal),
            share,
            ends_server: link.ends_server(),
            link,
            stage: Stage::Serving,
            presence: Presence::begin(&scope, &caller),
            caller: (caller, Charge::default()),
            latest_call: None,
            scope,
            calls: IdMap::default(),
            tasks: None,
            shares_tasks: false,
            watched: Watched::default(),
            task_watch: TaskWatch::default(),
            events: Vec::new(),
            unannounced: Vec::new(),
            timer: Timer::default(),
            notifications: Notifications::default(),
            traces: Traces::default(),
            listener: None,
            flushed: true,
            eager,
            failure: None,
        }
    }

    /// Polls each handler once before spawning it, so that one which is ready at once costs no
    /// task. This suits a link with a single call: a slow first poll would hold up any others.
    ///
    /// A runtime of ours that has only one thread does this by itself, since a slow poll holds up
    /// everything there in any case.
    pub fn eager(mut self) -> Self {
        self.eager = true;
        self
    }

    /// Runs its tasks on a runner that it does not shut down.
    #[doc(hidden)]
    pub fn sharing_tasks(mut self, tasks: Option<TaskRunner>) -> Self {
        (self.tasks, self.shares_tasks) = (tasks, true);
        self
    }

    /// Has its session [adopt](Session::adopt) a state. Rules judge the changes that follow by any
    /// `context`, which comes with its weight.
    #[doc(hidden)]
    pub fn adopt(
        &mut self,
        settled: &Settled,
        prefix: &str,
        is_listener: bool,
        context: Option<(usize, Arc<dyn Any + Send + Sync>)>,
    ) {
        self.session.adopt(settled, prefix, is_listener);
        context.into_iter().for_each(|(weight, it)| self.set_context(Some(it), weight));
    }

    /// Refuses new calls and ends subscriptions. The calls in flight, and the tasks that this
    /// connection started, have the server's `shutdown_timeout` to finish.
    pub fn shutdown(&self) {
        self.scope.inbox.post(ConnectionEvent::Shutdown);
    }

    /// Ends it as hooks and handlers see it, if nothing is left of its requests, and says whether it
    /// did. After [`Self::resume`] it is then as a new connection from the same principal.
    #[doc(hidden)]
    pub fn renew(&mut self) -> bool {
        (self.presence, self.caller.0.context, self.caller.1) = Default::default();
        let is_unused = self.calls.is_empty() && self.listener.is_none() && !self.ends_server;
        is_unused
            && self.session.renew()
            && Arc::get_mut(&mut self.scope).map(Scope::renew).is_some()
    }

    /// Begins it again after [`Self::renew`].
    #[doc(hidden)]
    pub fn resume(&mut self) {
        Arc::get_mut(&mut self.scope).into_iter().for_each(|scope| scope.clock.set());
        self.timer = Timer::default();
        self.presence = Presence::begin(&self.scope, &self.caller.0);
    }

    pub(super) fn inbox(&self) -> Arc<Inbox> {
        self.scope.inbox.clone()
    }

    /// Gives the session what handlers and the server have for it.
    fn read_inbox(&mut self, cx: &Context<'_>, now: Time) {
        self.scope.inbox.collect(&mut self.events, cx.waker());
        for event in self.events.drain(..) {
            match event {
                ConnectionEvent::Finish(id, outcome, undo) => {
                    let run = self.calls.remove(&id).filter(|run| {
                        matches!(outcome, Outcome::Ask(_))
                            && !run.request().version().is_modern()
                            && run.cancellation().is_none()
                    });
                    run.into_iter().for_each(|run| self.calls.insert(id, run));
                    if matches!(outcome, Outcome::Task(_)) && self.session.is_wanted(id) {
                        self.unannounced.push(undo);
                    }
                    self.session.finish(now, id, outcome);
                }
                ConnectionEvent::Report(id, report, charge) => {
                    drop(charge);
                    match report {
                        Report::Progress(progress) => self.session.progress(id, progress),
                        Report::Log(message) => self.session.log(id, message),
                        Report::Custom(notification) => self.session.notify(id, notification),
                    }
                }
                ConnectionEvent::Change(change, owner) => {
                    self.session.announce(&change, owner.as_deref());
                }
                ConnectionEvent::Changes(mut changes) => {
                    std::iter::from_fn(|| changes.pop())
                        .for_each(|it| self.session.announce(&it, None));
                }
                ConnectionEvent::Broadcast(notification) => {
                    self.session.broadcast(Arc::unwrap_or_clone(notification));
                }
                ConnectionEvent::ResourcesMoved => self.watched.invalidate(),
                ConnectionEvent::Gap => {
                    let uris = self.session.subscribed_uris();
                    let changes = self.scope.server.changes_in_gap(&self.caller.0, uris);
                    changes.iter().for_each(|it| self.session.announce(it, None));
                }
                ConnectionEvent::Shutdown => {
                    self.ends_server = true;
                    self.session.shutdown(now);
                }
            }
        }
    }

    /// Gives the session what the link has. Ready when the link has closed.
    fn read_link(&mut self, cx: &mut Context<'_>, now: Time) -> Poll<()> {
        for count in 0..BATCH {
            let is_closing = matches!(self.stage, Stage::ClosingLink);
            if !(self.session.wants_input() || is_closing || self.flushed) {
                return Poll::Pending;
            }
            let input = ready!(self.link.poll_input(cx));
            match &input {
                Input::Closed(_) => return Poll::Ready(()),
                Input::Lost(error) => {
                    self.unannounced.clear();
                    self.traces.follow(&self.scope, &mut self.session);
                    self.traces.lose(&*self.link, error);
                    if error.kind() != ErrorKind::Disconnected {
                        self.failure = Some(error.clone());
                    }
                }
                _ if count == 0 => {
                    self.session.set_offer(self.scope.server.offer());
                    self.session.set_intercepting(self.scope.server.0.is_layered());
                    self.traces.follow(&self.scope, &mut self.session);
                }
                _ => {}
            }
            self.session.handle(now, input);
            if self.eager {
                // The next request then uses the memory that this one has freed.
                self.handle_events(cx, now);
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn handle_events(&mut self, cx: &Context<'_>, now: Time) {
        self.watched.follow(&self.scope, &self.share, &self.session);
        self.task_watch.follow(&self.scope, &self.session);
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Run(run) => self.start(cx, now, run),
                Event::Cancelled(id, cause) => {
                    self.calls.get(&id).inspect(|call| call.0.cancelled.set(cause));
                }
                Event::Unanswered(id, cause) => {
                    self.calls.remove(&id).inspect(|call| call.0.cancelled.set(cause));
                }
                Event::Abort(id) => {
                    self.calls.remove(&id).inspect(Call::drop_layers);
                }
                Event::Notification(notification) => {
                    self.notifications.pass_on(&self.scope, &self.share, notification);
                }
                Event::Observed(serial, seen) => self.traces.handle(&*self.link, serial, *seen),
                Event::Closed => {
                    std::iter::from_fn(|| self.session.poll_transmit())
                        .for_each(|it| self.link.send(it));
                    self.link.close();
                    self.stage = Stage::ClosingLink;
                    cx.waker().wake_by_ref();
                }
                _ => {}
            }
        }
        self.listen(self.session.is_listening());
    }

    fn start(&mut self, cx: &Context<'_>, now: Time, Run { id, via, request, inputs, .. }: Run) {
        // Only a later round has inputs, and finds the run before it here.
        if !inputs.is_empty() {
            self.calls.remove(&id);
        }
        let call = Call::new(self.scope.clone(), Some(id), request, inputs, self.link.context(via));
        if self.scope.server.0.is_layered() {
            self.note_caller(&call, via);
        } else {
            match route(&call) {
                Err(reply) => return self.session.finish(now, id, reply),
                Ok((Target::Tasks, _)) => {}
                Ok((Target::Handler(handler), variables)) => {
                    let (served, tasks) = (call.clone(), self.task_runner());
                    return self.spawn(cx, now, id, call, async move {
                        let outcome = run_handler(&served, handler, variables).await;
                        let Some(starting) = conclude(&served, outcome, tasks) else { return };
                        starting.await;
                    });
                }
            }
        }
        let (served, tasks) = (call.clone(), self.task_runner());
        let next = Next::first(call.clone(), self.session.own_answer(id), tasks.clone());
        self.spawn(cx, now, id, call, async move {
            let Some(starting) = conclude(&served, next.boxed().await, tasks) else { return };
            starting.await;
        });
    }

    fn spawn(
        &mut self,
        cx: &Context<'_>,
        now: Time,
        id: CallId,
        call: Call,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        let mut work = self.traces.around(&call, Box::pin(work));
        if self.eager && work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            drop((work, call));
            return self.read_inbox(cx, now);
        }
        self.calls.insert(id, call);
        self.scope.clock.runtime().spawn(work);
    }

    fn task_runner(&mut self) -> Option<TaskRunner> {
        if self.tasks.is_none() {
            self.tasks = TaskRunner::new(&self.scope.server, &self.scope.clock);
        }
        self.tasks.clone()
    }

    /// Keeps the context of a request, by which rules judge the changes that come after it. One that
    /// there is no memory for still ends the one before, whose rights may have been wider.
    fn note_caller(&mut self, call: &Call, via: Option<ExchangeId>) {
        // A call that has waited, or has had its answer, runs after requests that came later.
        if call.0.context.is_some() && call.0.id > self.latest_call {
            self.latest_call = call.0.id;
            self.set_context(call.0.context.clone(), self.link.context_weight(via));
        }
    }

    fn set_context(&mut self, context: TransportContext, weight: usize) {
        let (caller, charge) = &mut self.caller;
        *charge = self.share.keep();
        caller.context = context.filter(|_| charge.grow(weight).is_ok());
        self.listener.as_ref().inspect(|_| self.scope.inbox.set_caller(caller.clone()));
    }

    fn listen(&mut self, listens: bool) {
        let listeners = &self.scope.server.0.listeners;
        if listens {
            self.listener.get_or_insert_with(|| {
                self.scope.inbox.set_caller(self.caller.0.clone());
                listeners.join(self.scope.inbox.clone())
            });
        } else if let Some(key) = self.listener.take() {
            listeners.leave(key);
        }
    }

    /// Ready when the link has closed.
    fn poll_link(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let now = self.scope.clock.now();
        self.read_inbox(cx, now);
        if self.read_link(cx, now).is_ready() {
            return Poll::Ready(());
        }
        let held_back = !self.session.wants_input();
        self.handle_events(cx, now);
        self.unannounced.drain(..).for_each(Undo::disarm);
        self.flushed = pump(cx, &mut *self.link, || self.session.poll_transmit()).is_ready();
        let due = self.timer.poll(cx, &self.scope.clock, self.session.poll_timeout()).is_ready();
        if due {
            self.session.handle_timeout(self.scope.clock.now());
        }
        self.handle_events(cx, now);
        if due || (held_back && self.session.wants_input()) {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Lets go of everything that was for the client.
    fn leave_client(&mut self) {
        self.listen(false);
        self.watched.clear(&self.scope, &self.share);
        self.task_watch.clear();
        for call in std::mem::take(&mut self.calls).into_values() {
            call.abort(Cancellation::new(Canceller::Close, "the server stopped serving"));
        }
        // This also wakes a task that was polling the connection through a lock, so that it can end.
        self.scope.inbox.close();
        (self.presence, self.caller, self.traces) = Default::default();
    }
}

/// Posts the outcome of a call's run, unless the call is aborted. For one that becomes a task, it gives
/// the future that starts that first, which is boxed so that it does not make every call's larger.
fn conclude(
    call: &Call,
    outcome: super::Outcome,
    tasks: Option<TaskRunner>,
) -> Option<BoxFuture<'_, ()>> {
    let outcome = match (end(call, outcome), tasks) {
        (Ran::Ended(outcome), _) => outcome,
        (Ran::Aborted, _) => return None,
        (Ran::WantsTask, Some(tasks)) => {
            return Some(Box::pin(async move {
                let (outcome, undo) = tasks.start(call).await;
                call.post(|id| ConnectionEvent::Finish(id, outcome, undo));
            }));
        }
        (Ran::WantsTask, None) => Outcome::Error(RpcError::internal("this server has no tasks")),
    };
    call.post(|id| ConnectionEvent::Finish(id, outcome, Undo::default()));
    None
}

impl Future for Connection {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        if !matches!(this.stage, Stage::AwaitingTasks(_)) {
            ready!(this.poll_link(cx));
            if let Some(tasks) =
                this.tasks.clone().filter(|_| this.ends_server && !this.shares_tasks)
            {
                this.leave_client();
                let grace =
                    || this.scope.clock.now() + this.scope.server.0.options.shutdown_timeout;
                tasks.shutdown(this.session.shutdown_deadline().unwrap_or_else(grace));
                this.stage = Stage::AwaitingTasks(Waiter::default());
            }
        }
        if let (Stage::AwaitingTasks(waiter), Some(tasks)) = (&mut this.stage, &this.tasks) {
            ready!(tasks.poll_idle(cx, waiter));
        }
        Poll::Ready(this.failure.take().map_or(Ok(()), Err))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.leave_client();
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("calls", &self.calls.len()).finish_non_exhaustive()
    }
}
