//! What handlers and the server have for one connection.

use std::{sync::Arc, task::Waker};

use mcp_proto::{
    Charge, Notification,
    types::{Change, LogMessage, Progress},
};
use mcp_session::{
    CallId,
    server::{Changes, Outcome},
};

use super::caller::Caller;
use crate::sync::Mutex;

pub(super) enum ConnectionEvent {
    Finish(CallId, Outcome, Undo),
    Report(CallId, Report, Charge),
    /// With the principal of a task.
    Change(Arc<Change>, Option<Arc<str>>),
    /// The rest of a burst.
    Changes(Changes),
    Broadcast(Arc<Notification>),
    /// A resource may now belong to another of the mounted servers.
    ResourcesMoved,
    /// The changes of other replicas may have been missed.
    Gap,
    Shutdown,
}

/// What a handler tells its client on the way, and the client can do without.
pub(super) enum Report {
    Progress(Progress),
    Log(LogMessage),
    Custom(Notification),
}

impl Report {
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Progress(progress) => progress.weight(),
            Self::Log(message) => message.weight(),
            Self::Custom(notification) => notification.params.weight(),
        }
    }
}

/// What to do if an outcome never reaches its client, such as to cancel the task that it announces.
/// It is done when this is dropped.
#[derive(Default)]
pub(super) struct Undo(Option<Box<dyn FnOnce() + Send>>);

impl Undo {
    pub(super) fn new(undo: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(undo)))
    }

    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|undo| undo());
    }
}

/// Past this, reports are dropped. Outcomes are as many as the calls, and a task's changes as its rounds.
const MAX_EVENTS: usize = 4096;
/// Past this many events, any other change is kept once.
const BURST: usize = 16;
/// A list of events with room for more than this is not kept for the next.
const MAX_IDLE_CAPACITY: usize = 64;

#[derive(Default)]
pub(super) struct Inbox(Mutex<State>);

#[derive(Default)]
struct State {
    events: Vec<ConnectionEvent>,
    /// The place of [`ConnectionEvent::Changes`] among them.
    burst: Option<usize>,
    /// Whether [`ConnectionEvent::ResourcesMoved`] is among them.
    has_moved: bool,
    /// Whether [`ConnectionEvent::Gap`] is among them.
    has_gap: bool,
    /// The client, for rules to judge what it may hear of.
    caller: Caller,
    waker: Option<Waker>,
    is_closed: bool,
}

impl Inbox {
    pub(super) fn post(&self, event: ConnectionEvent) {
        let mut state = self.0.lock();
        if state.takes(&event) {
            state.push(event);
            let waker = state.waker.take();
            drop(state);
            waker.into_iter().for_each(Waker::wake);
        }
    }

    /// Has `waker` woken as soon as there is an event to collect.
    pub(super) fn watch(&self, waker: &Waker) {
        let mut state = self.0.lock();
        if state.events.is_empty() {
            let _before = state.waker.replace(waker.clone());
            drop(state);
        } else {
            drop(state);
            waker.wake_by_ref();
        }
    }

    /// Swaps the events for an empty list. Nobody is woken by the next until [`Self::watch`] is called.
    pub(super) fn collect(&self, events: &mut Vec<ConnectionEvent>) {
        let mut waker = None;
        if events.capacity() > MAX_IDLE_CAPACITY {
            *events = Vec::new();
        }
        let mut state = self.0.lock();
        std::mem::swap(&mut state.events, events);
        std::mem::swap(&mut state.waker, &mut waker);
        (state.burst, state.has_moved, state.has_gap) = (None, false, false);
    }

    pub(super) fn caller(&self) -> Caller {
        self.0.lock().caller.clone()
    }

    /// The one before is dropped outside the lock.
    pub(super) fn set_caller(&self, caller: Caller) {
        let _before = std::mem::replace(&mut self.0.lock().caller, caller);
    }

    /// Drops every event, later ones too, and wakes whoever watches it.
    pub(super) fn close(&self) {
        let closed = State { is_closed: true, ..State::default() };
        let state = std::mem::replace(&mut *self.0.lock(), closed);
        state.waker.into_iter().for_each(Waker::wake);
    }
}

impl State {
    fn takes(&self, event: &ConnectionEvent) -> bool {
        use ConnectionEvent::*;
        match event {
            _ if self.is_closed => false,
            ResourcesMoved => !self.has_moved,
            Gap => !self.has_gap,
            _ if self.events.len() < MAX_EVENTS => true,
            Finish(..) | Change(..) | Shutdown => true,
            _ => false,
        }
    }

    fn push(&mut self, event: ConnectionEvent) {
        self.has_moved |= matches!(event, ConnectionEvent::ResourcesMoved);
        self.has_gap |= matches!(event, ConnectionEvent::Gap);
        match event {
            ConnectionEvent::Change(change, _)
                if self.events.len() >= BURST && !matches!(*change, Change::Task(_)) =>
            {
                let place = *self.burst.get_or_insert_with(|| {
                    self.events.push(ConnectionEvent::Changes(Changes::default()));
                    self.events.len() - 1
                });
                if let ConnectionEvent::Changes(changes) = &mut self.events[place] {
                    changes.push(change);
                }
            }
            event => self.events.push(event),
        }
    }
}
