//! The future that serves one link.

mod first_poll;
mod listener;
mod runs;

use std::{
    any::Any,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use mcp_proto::Share;
use mcp_session::{
    CallId, Error, ErrorKind, Input, Time,
    server::{Event, Outcome, Run, Session, Settled},
};

pub(super) use self::first_poll::{Step, poll_once};
use self::{
    first_poll::{FirstPoll, Turn, Work},
    listener::Listener,
    runs::Runs,
};
use super::{
    caller::Caller,
    inbox::{ConnectionEvent, Inbox, Report, Undo},
    notifications::Notifications,
    presence::Presence,
    replica::Replica,
    run::route,
    state::{Call, Next, Scope, Server, Target},
    task_watch::TaskWatch,
    tasks::TaskRunner,
    telemetry::Traces,
    watch::Watched,
};
use crate::{
    clock::{Clock, Timer},
    runtime::Runtime,
    sync::Waiter,
    transport::{Transport, pump},
};

/// The most inputs in one turn. The first replies to a burst then leave while the rest is read, and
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
    runs: Runs,
    tasks: Option<TaskRunner>,
    /// Whether `tasks` belongs to an endpoint, which shuts it down.
    shares_tasks: bool,
    /// Whether the server is ending, and not only this link.
    ends_server: bool,
    watched: Watched,
    task_watch: TaskWatch,
    presence: Option<Box<Presence>>,
    events: Vec<ConnectionEvent>,
    /// For the tasks whose announcements have not yet been offered to the link.
    unannounced: Vec<Undo>,
    timer: Timer,
    notifications: Notifications,
    traces: Traces,
    listener: Listener,
    /// The link had nothing left to write, so a backlog is no reason not to read it.
    flushed: bool,
    first_poll: FirstPoll,
    turn: Turn,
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
            scope,
            runs: Runs::default(),
            tasks: None,
            shares_tasks: false,
            watched: Watched::default(),
            task_watch: TaskWatch::default(),
            events: Vec::new(),
            unannounced: Vec::new(),
            timer: Timer::default(),
            notifications: Notifications::default(),
            traces: Traces::default(),
            listener: Listener::new(caller),
            flushed: true,
            first_poll: FirstPoll::Spawned,
            turn: Turn::default(),
            failure: None,
        }
    }

    /// Polls each handler once before spawning it, so that one which is ready at once costs no
    /// task. This suits a link with a single call: a slow first poll would hold up any others.
    pub fn eager(mut self) -> Self {
        self.first_poll = FirstPoll::Eager;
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
        if let Some((weight, context)) = context {
            self.listener.set_context(&self.scope, &self.share, Some(context), weight);
        }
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
        self.presence = None;
        self.listener.forget_context();
        let is_unused = self.runs.is_empty() && !self.listener.is_listening() && !self.ends_server;
        is_unused
            && self.session.renew()
            && Arc::get_mut(&mut self.scope).map(Scope::renew).is_some()
    }

    /// Begins it again after [`Self::renew`].
    #[doc(hidden)]
    pub fn resume(&mut self) {
        Arc::get_mut(&mut self.scope).into_iter().for_each(|scope| scope.clock.set());
        self.timer = Timer::default();
        self.presence = Presence::begin(&self.scope, self.listener.caller());
    }

    pub(super) fn inbox(&self) -> Arc<Inbox> {
        self.scope.inbox.clone()
    }

    /// Polls it from a task of its own runtime. If that has only one thread, the task is to give
    /// handlers their first poll, since nothing could have run beside them.
    pub(super) fn step(&mut self, cx: &mut Context<'_>, has_one_thread: bool) -> Step {
        if has_one_thread {
            self.first_poll = FirstPoll::BetweenSteps;
        }
        let polled = Pin::new(&mut *self).poll(cx);
        self.turn.held.take().map_or(Step::Polled(polled), Step::Run)
    }

    /// Gives the session what handlers and the server have for it.
    fn read_inbox(&mut self, cx: &Context<'_>, now: Time) {
        self.scope.inbox.collect(&mut self.events, cx.waker());
        for event in self.events.drain(..) {
            match event {
                ConnectionEvent::Finish(id, outcome, undo) => {
                    self.runs.finish(id, &outcome);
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
                    let changes = self.scope.server.changes_in_gap(self.listener.caller(), uris);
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
        while self.turn.inputs < BATCH {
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
                _ if self.turn.inputs == 0 => {
                    self.session.set_offer(self.scope.server.offer());
                    self.session.set_intercepting(self.scope.server.0.is_layered());
                    self.traces.follow(&self.scope, &mut self.session);
                }
                _ => {}
            }
            self.session.handle(now, input);
            self.turn.inputs += 1;
            if self.first_poll == FirstPoll::BetweenSteps {
                // The next request then uses the memory that this one has freed.
                self.handle_events(cx, now);
                if self.turn.held.is_some() {
                    return Poll::Pending;
                }
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn follow_subscriptions(&mut self) {
        self.turn.has_queue |= self.watched.follow(&self.scope, &self.share, &self.session);
        self.task_watch.follow(&self.scope, &self.session);
    }

    fn handle_events(&mut self, cx: &Context<'_>, now: Time) {
        self.follow_subscriptions();
        while let Some(event) = self.session.poll_event() {
            self.turn.has_queue |= !matches!(event, Event::Run(_) | Event::Observed(..));
            match event {
                Event::Run(run) => self.start(cx, now, run),
                Event::Cancelled(id, cause) => self.runs.cancel(id, cause),
                Event::Unanswered(id, cause) => {
                    self.runs.cancel(id, cause);
                    self.runs.remove(id);
                }
                Event::Abort(id) => {
                    self.runs.remove(id).inspect(Call::drop_layers);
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
        self.listener.listen(&self.scope, self.session.is_listening());
    }

    fn start(&mut self, cx: &Context<'_>, now: Time, Run { id, via, request, inputs, .. }: Run) {
        // Only a later round has inputs, and finds the run before it here.
        if !inputs.is_empty() {
            self.runs.remove(id);
        }
        let call = Call::new(self.scope.clone(), Some(id), request, inputs, self.link.context(via));
        if self.scope.server.0.is_layered() {
            self.listener.note(&self.share, &call, || self.link.context_weight(via));
        } else {
            match route(&call) {
                Err(reply) => return self.session.finish(now, id, reply),
                Ok((Target::Tasks, _)) => {}
                Ok((Target::Handler(handler), variables)) => {
                    let work =
                        runs::of_handler(call.clone(), handler, variables, self.task_runner());
                    return self.spawn(cx, now, id, call, work);
                }
            }
        }
        let tasks = self.task_runner();
        let next = Next::first(call.clone(), self.session.own_answer(id), tasks.clone());
        let work = runs::of_layers(call.clone(), next, tasks);
        self.spawn(cx, now, id, call, work);
    }

    fn spawn(&mut self, cx: &Context<'_>, now: Time, id: CallId, call: Call, work: Work) {
        // The handler may announce a change at once, to a subscription that has only just begun.
        self.follow_subscriptions();
        self.listener.listen(&self.scope, self.session.is_listening());
        let work = self.traces.around(&call, work);
        let work = match self.first_poll {
            FirstPoll::Spawned => Some(work),
            FirstPoll::Eager => poll_once(work),
            FirstPoll::BetweenSteps => self.turn.hold(work),
        };
        let has_ended = self.first_poll == FirstPoll::Eager && work.is_none();
        // A legacy call goes on after a run that asks.
        if has_ended && call.request().version().is_modern() {
            drop(call);
        } else {
            self.runs.insert(id, call);
        }
        match work {
            Some(work) => self.scope.clock.runtime().spawn(work),
            None if has_ended => self.read_inbox(cx, now),
            None => {}
        }
    }

    fn task_runner(&mut self) -> Option<TaskRunner> {
        if self.tasks.is_none() {
            self.tasks = TaskRunner::new(&self.scope.server, &self.scope.clock);
        }
        self.tasks.clone()
    }

    /// Ready when the link has closed.
    fn poll_link(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let now = self.scope.clock.now();
        self.read_inbox(cx, now);
        if self.read_link(cx, now).is_ready() {
            return Poll::Ready(());
        }
        if self.turn.held.is_some() {
            return Poll::Pending;
        }
        // Once replies have left, the client's next request must wait for what their handlers spawned.
        self.turn.has_queue = true;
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
        self.turn = Turn::default();
        Poll::Pending
    }

    /// Lets go of everything that was for the client.
    fn leave_client(&mut self) {
        self.listener.listen(&self.scope, false);
        self.watched.clear(&self.scope, &self.share);
        self.task_watch.clear();
        self.runs.abort_all();
        // This also wakes a task that was polling the connection through a lock, so that it can end.
        self.scope.inbox.close();
        (self.presence, self.listener, self.traces) = Default::default();
    }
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
        f.debug_struct("Connection").field("calls", &self.runs.len()).finish_non_exhaustive()
    }
}
