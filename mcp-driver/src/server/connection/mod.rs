//! The future that serves one link.

mod ahead;
mod first_poll;
mod listener;
mod runs;
mod start;
mod waiting;

use std::{
    any::Any,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use mcp_proto::{Message, Packet, Share};
use mcp_session::{
    Error, ErrorKind, Input, Time,
    server::{Event, Outcome, Session, Settled},
};

use self::{
    ahead::Ahead,
    first_poll::{FirstPoll, Turn},
    listener::Listener,
    runs::Runs,
};
pub(super) use self::{first_poll::Step, waiting::Starter};
use super::{
    caller::Caller,
    inbox::{ConnectionEvent, Inbox, Report, Undo},
    notifications::Notifications,
    presence::Presence,
    replica::Replica,
    state::{Scope, Server},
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
    /// The timer has fired, and the session is told in the next turn.
    is_overdue: bool,
    notifications: Notifications,
    traces: Traces,
    listener: Listener,
    /// The link had nothing left to write, so a backlog is no reason not to read it.
    flushed: bool,
    first_poll: FirstPoll,
    turn: Turn,
    ahead: Ahead,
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
            is_overdue: false,
            notifications: Notifications::default(),
            traces: Traces::default(),
            listener: Listener::new(caller),
            flushed: true,
            first_poll: FirstPoll::Spawned,
            turn: Turn::default(),
            ahead: Ahead::default(),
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

    /// If its runtime has only one thread, gives what the task that takes its steps is to start handlers
    /// with, since nothing could have run beside them.
    pub(super) fn starter(&mut self) -> Option<Starter> {
        let runtime = Some(self.scope.clock.runtime()).filter(|it| it.has_one_thread())?;
        let starter = Starter::new(runtime.clone());
        (self.first_poll, self.runs.waiting) = (FirstPoll::BetweenSteps, Some(starter.waiting()));
        Some(starter)
    }

    /// Polls it from a task of its own runtime.
    pub(super) fn step(&mut self, cx: &mut Context<'_>) -> Step {
        let polled = Pin::new(&mut *self).poll(cx);
        self.turn.held.take().map_or(Step::Polled(polled), Step::Run)
    }

    /// Gives the session what handlers and the server have for it.
    fn read_inbox(&mut self, now: Time) {
        self.scope.inbox.collect(&mut self.events);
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
        while self.turn.inputs < BATCH || !self.ahead.is_empty() {
            let is_closing = matches!(self.stage, Stage::ClosingLink);
            if !(self.session.wants_input() || is_closing || self.flushed) && self.ahead.is_empty()
            {
                self.turn.is_held_back = true;
                return Poll::Pending;
            }
            let input = ready!(match self.first_poll {
                FirstPoll::BetweenSteps => self.ahead.poll(cx, &mut *self.link),
                _ => self.link.poll_input(cx),
            });
            // Anything else, such as a cancellation, must not overtake what handlers have sent.
            let is_request =
                matches!(input, Input::Packet { packet: Packet::Message(Message::Request(_)), .. });
            if self.first_poll == FirstPoll::BetweenSteps && !is_request {
                self.read_inbox(now);
            }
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
                // Its handler runs before the next is admitted, whose deadline it might else use up.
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
                Event::Run(run) => self.start(now, run),
                Event::Cancelled(id, cause) => self.runs.cancel(id, cause),
                Event::Unanswered(id, cause) => {
                    self.runs.cancel(id, cause);
                    self.runs.remove(id);
                }
                Event::Abort(id) => self.runs.abort(id),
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

    /// Ready when the link has closed.
    fn poll_link(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let now = self.scope.clock.now();
        let is_within_group = !self.ahead.is_empty();
        if !is_within_group {
            self.read_inbox(now);
        }
        if self.read_link(cx, now).is_ready() {
            return Poll::Ready(());
        }
        if self.turn.held.is_some() {
            return Poll::Pending;
        }
        if is_within_group {
            self.read_inbox(now);
        }
        // Once replies have left, the client's next request must wait for what their handlers spawned.
        self.turn.has_queue = true;
        let held_back = self.turn.is_held_back || !self.session.wants_input();
        self.handle_events(cx, now);
        self.unannounced.drain(..).for_each(Undo::disarm);
        self.flushed = pump(cx, &mut *self.link, || self.session.poll_transmit()).is_ready();
        let due = self.poll_timer(cx, now);
        self.handle_events(cx, now);
        if due || (held_back && self.session.wants_input()) {
            cx.waker().wake_by_ref();
        }
        self.turn = Turn::default();
        self.ahead.end_turn();
        self.scope.inbox.watch(cx.waker());
        Poll::Pending
    }

    /// Lets the session see the time if that is due. True if the task needs another turn for it.
    fn poll_timer(&mut self, cx: &mut Context<'_>, now: Time) -> bool {
        let (clock, deadline) = (&self.scope.clock, self.session.poll_timeout());
        // First polls can spend the task's budget in every turn, and the runtime's timer then never fires.
        let is_starved = || deadline.is_some_and(|it| it <= now) && !clock.runtime().has_budget();
        let was_due = self.is_overdue;
        let due = was_due || self.timer.poll(cx, clock, deadline).is_ready() || is_starved();
        // Handlers that are ready get one turn to beat the deadline.
        self.is_overdue = due && !was_due && self.runs.hurry();
        if due && !self.is_overdue {
            self.session.handle_timeout(clock.now());
        }
        due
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
            // If the connection is dropped meanwhile, that wakes the task which polls it through a lock.
            this.scope.inbox.watch(cx.waker());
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
