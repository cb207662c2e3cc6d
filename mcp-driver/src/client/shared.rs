//! What a client's handles and its driver share.
//!
//! Handles work on the session directly, under its lock, rather than through a channel: dropping a
//! call must cancel it at once, and a channel can be full just then. No user code is run, woken or
//! dropped under the lock.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak, atomic::AtomicBool},
    task::Waker,
};

use mcp_proto::{Charge, Object, RpcError, Share};
use mcp_session::{
    CallId, Error, IdMap, Report, Time,
    client::{Event, Session},
};

use super::{
    events::EventSender,
    unread::{Update, Updates},
};
use crate::{
    BoxFuture, Clock,
    sync::{Latch, Mutex},
    telemetry::{Recorder, Trace},
};

/// One call's own handler, which also takes the method.
pub(super) type CallHandler =
    dyn Fn(String, Object) -> BoxFuture<'static, Result<Object, RpcError>> + Send + Sync;

pub(super) struct Shared {
    state: Mutex<State>,
    pub(super) clock: Clock,
    pub(super) events: EventSender,
    pub(super) closed: Latch<Report>,
    pub(super) span: tracing::Span,
    pub(super) recorder: Arc<Recorder>,
    /// Whether any call has had a trace. If not, none need be looked for.
    pub(super) has_traced: AtomicBool,
}

pub(super) struct State {
    pub(super) session: Session,
    pub(super) slots: IdMap<CallId, Slot>,
    /// Events that the driver must act on or publish.
    pub(super) for_driver: VecDeque<Event>,
    pub(super) driver: Option<Waker>,
    now: Time,
    /// Pays for the updates in the slots.
    unread: Share,
}

/// What has happened to a call that its future has not yet seen.
#[derive(Default)]
pub(super) struct Slot {
    pub(super) waker: Option<Waker>,
    pub(super) outcome: Option<Result<Object, Error>>,
    pub(super) extras: Option<Box<SlotExtras>>,
}

/// What few calls have, which is kept apart so that many calls in flight take little memory.
#[derive(Default)]
pub(super) struct SlotExtras {
    pub(super) updates: Updates,
    /// For an outcome that is large.
    pub(super) charge: Charge,
    /// Weak, since a slot is dropped under the lock.
    pub(super) on_question: Option<Weak<CallHandler>>,
    pub(super) trace: Option<Weak<Trace>>,
}

impl Shared {
    pub(super) fn new(
        session: Session,
        clock: Clock,
        span: tracing::Span,
        recorder: Arc<Recorder>,
    ) -> Self {
        let budget = session.share().budget().clone();
        let state = State {
            unread: budget.share(),
            session,
            slots: IdMap::default(),
            for_driver: VecDeque::new(),
            driver: None,
            now: Time::ZERO,
        };
        Self {
            state: Mutex::new(state),
            clock,
            events: EventSender::new(budget.share()),
            closed: Latch::default(),
            span,
            recorder,
            has_traced: AtomicBool::new(false),
        }
    }

    /// Looks at the state, or changes something in it other than the session.
    pub(super) fn peek<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        look(&mut self.state.lock())
    }

    /// Gives the session a command, and lets the driver know.
    pub(super) fn command<T>(&self, change: impl FnOnce(&mut State, Time) -> T) -> T {
        let (value, driver) =
            self.update(self.clock.now(), |state, now| (change(state, now), state.driver.take()));
        driver.into_iter().for_each(Waker::wake);
        value
    }

    /// Changes the session, and passes on the events that follow.
    pub(super) fn update<T>(&self, now: Time, change: impl FnOnce(&mut State, Time) -> T) -> T {
        let mut wakers = Vec::new();
        let mut state = self.state.lock();
        // Threads read the clock before they queue for the lock.
        state.now = state.now.max(now);
        let now = state.now;
        let value = change(&mut state, now);
        while let Some(event) = state.session.poll_event() {
            wakers.extend(state.deliver(event));
        }
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
        value
    }
}

impl State {
    fn deliver(&mut self, event: Event) -> Option<Waker> {
        let (id, update) = match event {
            Event::Finished(id, outcome) => {
                let slot = self.slots.get_mut(&id)?;
                let weight = match &outcome {
                    Ok(result) => result.weight(),
                    Err(error) => error.rpc().map_or(0, RpcError::weight),
                };
                if weight >= Charge::STEP {
                    slot.extras.get_or_insert_default().charge =
                        self.session.share().charge().forced(weight);
                }
                slot.outcome = Some(outcome);
                return slot.waker.take();
            }
            Event::Progress(id, progress) => (id, Update::Progress(progress)),
            Event::Subscribed(id, filter) => (id, Update::Subscribed(filter)),
            Event::Changed(id, change) => (id, Update::Changed(change)),
            other => {
                self.for_driver.push_back(other);
                return None;
            }
        };
        let slot = self.slots.get_mut(&id)?;
        slot.extras.get_or_insert_default().updates.push(update, &self.unread);
        slot.waker.take()
    }
}
