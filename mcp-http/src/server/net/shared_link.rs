//! A link that its session's task and its responses share.

use std::{
    any::Any,
    collections::BTreeMap,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use mcp_driver::{
    Clock, Connection, ExchangeId, Input, Server, Time, Timer, Transmit, Transport,
    internal::{Latch, Mutex, Waiter},
};

use crate::server::machine::{Link, Reply, ReplyId, SessionId, Spare, head_weight};

#[derive(Debug)]
pub(super) struct SharedLink {
    state: Mutex<State>,
    clock: Clock,
    pub(super) principal: Option<Arc<str>>,
}

#[derive(Debug)]
struct State {
    link: Link,
    readers: BTreeMap<ReplyId, Waker>,
    task: Option<Waker>,
}

impl SharedLink {
    pub(super) fn new(link: Link, clock: Clock, principal: Option<Arc<str>>) -> Arc<Self> {
        let state = Mutex::new(State { link, readers: BTreeMap::new(), task: None });
        Arc::new(Self { state, clock, principal })
    }

    pub(super) fn idle_since(&self) -> Option<Time> {
        self.state.lock().link.idle_since()
    }

    pub(super) fn session_id(&self) -> Option<SessionId> {
        self.state.lock().link.session_id()
    }

    pub(super) fn spare(self: &Arc<Self>) -> Spare<Arc<Self>> {
        let share = self.state.lock().link.share().cloned();
        Spare {
            link: self.clone(),
            principal: self.principal.clone(),
            share,
            repeats: Default::default(),
        }
    }

    /// Acts for a client, and wakes the session's task if that gave it something to do.
    pub(super) fn act<T>(&self, action: impl FnOnce(&mut Link, Time) -> T) -> T {
        self.for_client(|state, now| action(&mut state.link, now))
    }

    pub(super) fn poll_reply(&self, cx: &Context<'_>, id: ReplyId) -> Poll<Reply> {
        self.for_client(|state, now| match state.link.poll_reply(now, id) {
            Some(reply) => Poll::Ready(reply),
            None => {
                state.readers.insert(id, cx.waker().clone());
                Poll::Pending
            }
        })
    }

    pub(super) fn disconnect(&self, id: ReplyId) {
        let waker = self.for_client(|state, now| {
            state.link.disconnect(now, id);
            state.readers.remove(&id)
        });
        drop(waker);
    }

    fn for_client<T>(&self, action: impl FnOnce(&mut State, Time) -> T) -> T {
        let (value, task) = self.change(|state, now| {
            let (had_room, due) = (state.link.has_room(), state.link.poll_timeout());
            let value = action(state, now);
            let link = &state.link;
            let sooner = link.poll_timeout().is_some_and(|new| due.is_none_or(|old| new < old));
            let needed = link.has_input() || (link.has_room() && !had_room) || sooner;
            (value, state.task.take_if(|_| needed))
        });
        task.into_iter().for_each(Waker::wake);
        value
    }

    /// Readers are woken outside the lock.
    fn change<T>(&self, action: impl FnOnce(&mut State, Time) -> T) -> T {
        let mut state = self.state.lock();
        let value = action(&mut state, self.clock.now());
        let State { link, readers, .. } = &mut *state;
        let woken: Vec<_> = std::iter::from_fn(|| link.poll_readable())
            .filter_map(|id| readers.remove(&id))
            .collect();
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        value
    }

    pub(super) fn connect(self: &Arc<Self>, server: &Server) -> Connection {
        Connection::new(server, self.clock.runtime().clone(), Box::new(LinkTransport(self.clone())))
    }

    /// Says which task runs the session. The one before is dropped outside the lock.
    pub(super) fn set_task(&self, cx: &Context<'_>) {
        let _displaced = self.state.lock().task.replace(cx.waker().clone());
    }

    pub(super) fn wake_task(&self) {
        let task = self.state.lock().task.take();
        task.into_iter().for_each(Waker::wake);
    }

    /// Runs the session and the link's timer until they have closed.
    pub(super) async fn drive(&self, mut connection: Connection, draining: &Latch<()>) {
        let (mut timer, mut waiter) = (Timer::default(), Some(Waiter::default()));
        poll_fn(|cx| {
            self.set_task(cx);
            if Pin::new(&mut connection).poll(cx).is_ready() {
                return Poll::Ready(());
            }
            // After the poll, so that a request which has been accepted is not refused.
            if waiter.take_if(|waiter| draining.poll(cx, waiter).is_ready()).is_some() {
                connection.shutdown();
            }
            let due = self.state.lock().link.poll_timeout();
            if timer.poll(cx, &self.clock, due).is_ready() {
                self.change(|state, now| state.link.handle_timeout(now));
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await;
    }
}

/// The link as its session sees it. [`SharedLink::drive`] sees to the waking.
pub(super) struct LinkTransport(pub(super) Arc<SharedLink>);

impl Transport for LinkTransport {
    fn poll_input(&mut self, _: &mut Context<'_>) -> Poll<Input> {
        let has_input = self.0.state.lock().link.has_input();
        let input = has_input.then(|| self.0.change(|state, now| state.link.poll_input(now)));
        input.flatten().map_or(Poll::Pending, Poll::Ready)
    }

    fn has_room(&self) -> bool {
        self.0.state.lock().link.has_room()
    }

    fn send(&mut self, transmit: Transmit) {
        self.0.change(|state, now| state.link.send(now, transmit));
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<()> {
        // Only a link with one request ever lacks room, and the end of that must always be read.
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.0.change(|state, now| state.link.close(now));
    }

    fn principal(&self) -> Option<Arc<str>> {
        self.0.principal.clone()
    }

    fn facts(&self) -> mcp_session::telemetry::LinkFacts {
        let id = self.0.session_id().map(SessionId::text);
        mcp_session::telemetry::LinkFacts::http(None, id)
    }

    fn share(&self) -> Option<mcp_proto::Share> {
        self.0.state.lock().link.share().cloned()
    }

    fn context(&self, via: Option<ExchangeId>) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.0.state.lock().link.head(via?)?.clone())
    }

    fn context_weight(&self, via: Option<ExchangeId>) -> usize {
        via.and_then(|via| Some(head_weight(self.0.state.lock().link.head(via)?))).unwrap_or(0)
    }
}

/// A runtime that shuts down drops the session, and its readers must not wait for ever.
impl Drop for LinkTransport {
    fn drop(&mut self) {
        self.close();
    }
}
