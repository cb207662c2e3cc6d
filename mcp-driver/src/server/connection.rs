//! The future that serves one link.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll, Waker},
};

use mcp_proto::{Notification, Object, RpcError};
use mcp_session::{
    CallId, Cancellation, Canceller, Error, ErrorKind, Input, Time,
    server::{Event, Outcome, Run, Session},
};
use tracing::Instrument;

use super::{
    Call, Server,
    call::Place,
    inbox::{Inbox, Letter},
    run::{Erased, Ran, route, run},
};
use crate::{Clock, Runtime, Timer, Transport, contain::contain, transport::pump};

/// The most inputs in one poll. The first replies to a burst then leave while the rest is read, and
/// each batch uses the memory that the last one freed.
const BATCH: usize = 16;

/// One link being served. This is what [`Server::serve`] runs, for transports that accept links
/// by themselves. It spawns each handler, and dropping it drops them.
#[must_use = "nothing is served unless it is polled"]
pub struct Connection {
    session: Session,
    link: Box<dyn Transport>,
    place: Arc<Place>,
    /// The latest run of each call that is running, or whose legacy client is being asked.
    calls: BTreeMap<CallId, Call>,
    /// The resources that are being watched for this client.
    watched: BTreeSet<String>,
    letters: Vec<Letter>,
    timer: Timer,
    /// How many notification handlers are running.
    notified: Arc<AtomicUsize>,
    listening: bool,
    /// The link had nothing left to write, so a backlog is no reason not to read it.
    flushed: bool,
    closing: bool,
    eager: bool,
    failure: Option<Error>,
}

impl Connection {
    /// Serves `link`, running handlers on `runtime`.
    pub fn new(server: &Server, runtime: Arc<dyn Runtime>, link: Box<dyn Transport>) -> Self {
        Self {
            session: Session::new(server.0.options.clone(), link.principal()),
            link,
            place: Arc::new(Place {
                server: server.clone(),
                clock: Clock::new(runtime),
                inbox: Arc::default(),
            }),
            calls: BTreeMap::new(),
            watched: BTreeSet::new(),
            letters: Vec::new(),
            timer: Timer::default(),
            notified: Arc::default(),
            listening: false,
            flushed: true,
            closing: false,
            eager: false,
            failure: None,
        }
    }

    /// Polls each handler once before spawning it, so that one which is ready at once costs no
    /// task. This suits a link with a single call: a slow first poll would hold up any others.
    pub fn eager(mut self) -> Self {
        self.eager = true;
        self
    }

    /// Refuses new calls, ends subscriptions, and lets the calls in flight finish within a bound.
    pub fn shutdown(&self) {
        self.place.inbox.post(Letter::Shutdown);
    }

    pub(super) fn inbox(&self) -> Arc<Inbox> {
        self.place.inbox.clone()
    }

    fn open_letters(&mut self, cx: &Context<'_>, now: Time) {
        self.place.inbox.collect(&mut self.letters, cx.waker());
        for letter in self.letters.drain(..) {
            match letter {
                Letter::Finish(id, outcome) => {
                    let run = self.calls.remove(&id).filter(|run| {
                        matches!(outcome, Outcome::Ask(_))
                            && !run.request().version().is_modern()
                            && run.cancellation().is_none()
                    });
                    self.calls.extend(run.map(|run| (id, run)));
                    self.session.finish(now, id, outcome);
                }
                Letter::Progress(id, progress) => self.session.progress(id, progress),
                Letter::Log(id, message) => self.session.log(id, message),
                Letter::Notify(id, notification) => self.session.notify(id, notification),
                Letter::Change(change, owner) => self.session.announce(&change, owner.as_deref()),
                Letter::Broadcast(notification) => self.session.broadcast(notification),
                Letter::Shutdown => self.session.shutdown(now),
            }
        }
    }

    /// Gives the session what the link has. Ready when the link has closed.
    fn read(&mut self, cx: &mut Context<'_>, now: Time) -> Poll<()> {
        for count in 0..BATCH {
            if !(self.session.wants_input() || self.closing || self.flushed) {
                return Poll::Pending;
            }
            let input = std::task::ready!(self.link.poll_input(cx));
            match &input {
                Input::Closed(_) => return Poll::Ready(()),
                Input::Lost(error) if error.kind() != ErrorKind::Disconnected => {
                    self.failure = Some(error.clone())
                }
                _ if count == 0 => self.session.set_offer(self.place.server.0.catalog().offer()),
                _ => {}
            }
            self.session.handle(now, input);
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn obey(&mut self, cx: &Context<'_>, now: Time) {
        if let Some(watches) = &self.place.server.0.watches {
            let wanted = self.session.subscribed_uris().collect();
            watches.adjust(&self.place, &mut self.watched, &wanted);
        }
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Run(run) => self.start(cx, now, run),
                Event::Cancelled(id, cause) => {
                    if let Some(call) = self.calls.get(&id) {
                        call.0.cancelled.set(cause);
                    }
                }
                Event::Unanswered(id, cause) => {
                    if let Some(call) = self.calls.remove(&id) {
                        call.0.cancelled.set(cause);
                    }
                }
                Event::Abort(id) => {
                    if let Some(call) = self.calls.remove(&id) {
                        call.0.aborted.set(());
                    }
                }
                Event::Notification(notification) => self.pass_on(notification),
                Event::Closed => {
                    std::iter::from_fn(|| self.session.poll_transmit())
                        .for_each(|it| self.link.send(it));
                    self.link.close();
                    self.closing = true;
                    cx.waker().wake_by_ref();
                }
                _ => {}
            }
        }
        self.listen(self.session.is_listening());
    }

    fn start(&mut self, cx: &Context<'_>, now: Time, Run { id, via, request, inputs, .. }: Run) {
        self.calls.remove(&id);
        let call = Call::new(self.place.clone(), Some(id), request, inputs, self.link.context(via));
        let handler = match route(&call) {
            Ok(handler) => handler,
            Err(reply) => return self.session.finish(now, id, reply),
        };
        let request = call.request();
        let span = tracing::debug_span!(
            "mcp.handle",
            method = request.method(),
            name = request.params()["name"].as_str()
        );
        let mut work = Box::pin(serve(call.clone(), handler).instrument(span));
        if self.eager && work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            drop((work, call));
            return self.open_letters(cx, now);
        }
        self.calls.insert(id, call);
        self.place.clock.runtime().spawn(work);
    }

    fn pass_on(&self, notification: Notification) {
        let server = &self.place.server.0;
        let has_room = self.notified.load(Ordering::Relaxed) < server.options.max_in_flight;
        let Some(listener) = server.on_notification.clone().filter(|_| has_room) else { return };
        let running = self.notified.clone();
        running.fetch_add(1, Ordering::Relaxed);
        self.place.clock.runtime().spawn(Box::pin(async move {
            contain(async { listener(notification).await }, std::future::pending::<()>()).await;
            running.fetch_sub(1, Ordering::Relaxed);
        }));
    }

    fn listen(&mut self, listening: bool) {
        if std::mem::replace(&mut self.listening, listening) != listening {
            let (inbox, mut all) = (&self.place.inbox, self.place.server.0.listening.lock());
            let key = Arc::as_ptr(inbox).addr();
            if listening {
                all.insert(key, inbox.clone())
            } else {
                all.remove(&key)
            };
        }
    }
}

/// Runs a handler and posts its outcome, unless the call is aborted.
async fn serve(call: Call, handler: (Erased, Object)) {
    let outcome = match (run(&call, handler, call.0.aborted.wait()).await, &call.server().0.tasks) {
        (Ran::Ended(outcome), _) => outcome,
        (Ran::WantsTask, Some(tasks)) => {
            Box::pin(tasks.start(&call)).await.unwrap_or_else(Outcome::Error)
        }
        (Ran::WantsTask, None) => Outcome::Error(RpcError::internal("this server has no tasks")),
        (Ran::Stopped, _) => return,
    };
    call.post(|id| Letter::Finish(id, outcome));
}

impl Future for Connection {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        let now = this.place.clock.now();
        this.open_letters(cx, now);
        if this.read(cx, now).is_ready() {
            return Poll::Ready(this.failure.take().map_or(Ok(()), Err));
        }
        let held_back = !this.session.wants_input();
        this.obey(cx, now);
        this.flushed = pump(cx, &mut *this.link, || this.session.poll_transmit()).is_ready();
        let due = this.timer.poll(cx, &this.place.clock, this.session.poll_timeout()).is_ready();
        if due {
            this.session.handle_timeout(this.place.clock.now());
        }
        this.obey(cx, now);
        if due || (held_back && this.session.wants_input()) {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.listen(false);
        if let Some(watches) = &self.place.server.0.watches {
            watches.adjust(&self.place, &mut self.watched, &BTreeSet::new());
        }
        for call in self.calls.values() {
            call.0.cancelled.set(Cancellation::new(Canceller::Close, "the server stopped serving"));
            call.0.aborted.set(());
        }
        // Wakes a task that was polling this through a lock, so that it can end.
        self.shutdown();
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("calls", &self.calls.len()).finish_non_exhaustive()
    }
}
