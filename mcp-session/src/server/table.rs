//! A server's calls, with the indexes that keep each operation quick.

use alloc::{boxed::Box, collections::BTreeSet, sync::Arc, vec::Vec};

use super::{inputs::Inputs, outbox::ReplyTo, own::Own, request::Request};
use crate::{CallId, IdMap, Time};

#[derive(Debug)]
pub(super) struct Call {
    pub(super) to: ReplyTo,
    pub(super) request: Arc<Request>,
    /// The answers so far, while no run has them.
    pub(super) inputs: Option<Inputs>,
    /// Set if the session answers it itself.
    pub(super) own: Option<Own>,
    pub(super) rounds: u32,
    pub(super) last_progress: f64,
    state: State,
    timer: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It waits for another call's handler to finish.
    Waiting,
    Running,
    /// A legacy client has yet to answer its questions.
    Asking,
    /// It has ended for the client, but its handler has not returned.
    Cancelled,
}

impl Call {
    pub(super) fn state(&self) -> State {
        self.state
    }
}

#[derive(Debug, Default)]
pub(super) struct Table {
    calls: IdMap<CallId, Box<Call>>,
    waiting: Waiting,
    /// The calls that all later ones wait for.
    barriers: BTreeSet<CallId>,
    timers: IdMap<(Time, CallId), ()>,
    handlers: usize,
}

/// The calls that wait for their turn. Most start before the next arrives, and never enter the set.
#[derive(Debug, Default)]
struct Waiting {
    earlier: BTreeSet<CallId>,
    /// The call that arrived last, if it has not started yet.
    latest: Option<CallId>,
}

impl Waiting {
    fn remove(&mut self, id: CallId) {
        if self.latest.take_if(|latest| *latest == id).is_none() {
            self.earlier.remove(&id);
        }
    }

    fn first(&self) -> Option<CallId> {
        self.earlier.first().copied().or(self.latest)
    }

    fn len(&self) -> usize {
        self.earlier.len() + usize::from(self.latest.is_some())
    }
}

impl Table {
    /// Adds a call that waits for its turn.
    pub(super) fn insert(
        &mut self,
        id: CallId,
        to: ReplyTo,
        request: Request,
        inputs: Inputs,
        own: Option<Own>,
    ) {
        self.barriers.extend(own.as_ref().is_some_and(Own::is_barrier).then_some(id));
        let call = Call {
            to,
            request: Arc::new(request),
            inputs: Some(inputs),
            own,
            rounds: 0,
            last_progress: f64::NEG_INFINITY,
            state: State::Waiting,
            timer: Time::NEVER,
        };
        self.calls.insert(id, Box::new(call));
        self.waiting.earlier.extend(self.waiting.latest.replace(id));
    }

    pub(super) fn get(&self, id: CallId) -> Option<&Call> {
        self.calls.get(&id).map(|call| &**call)
    }

    pub(super) fn get_mut(&mut self, id: CallId) -> Option<&mut Call> {
        self.calls.get_mut(&id).map(|call| &mut **call)
    }

    /// Moves a call to a state, which it may stay in until `timer`.
    pub(super) fn enter(&mut self, id: CallId, state: State, timer: Time) -> Option<&mut Call> {
        let call = self.calls.get_mut(&id)?;
        self.handlers = self.handlers + handlers_in(state) - handlers_in(call.state);
        if call.state == State::Waiting {
            self.waiting.remove(id);
        }
        if state == State::Cancelled {
            self.barriers.remove(&id);
        }
        self.waiting.earlier.extend((state == State::Waiting).then_some(id));
        if call.timer != Time::NEVER {
            self.timers.remove(&(call.timer, id));
        }
        if timer != Time::NEVER {
            self.timers.insert((timer, id), ());
        }
        (call.state, call.timer) = (state, timer);
        Some(call)
    }

    /// Takes a call out. It remembers the state that it was in.
    pub(super) fn remove(&mut self, id: CallId) -> Option<Box<Call>> {
        let call = self.calls.remove(&id)?;
        self.handlers -= handlers_in(call.state);
        if call.state == State::Waiting {
            self.waiting.remove(id);
        }
        if call.own.is_some() {
            self.barriers.remove(&id);
        }
        self.timers.remove(&(call.timer, id));
        Some(call)
    }

    pub(super) fn select(&self, wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        self.calls.select(|call| wanted(call))
    }

    pub(super) fn is_barrier(&self, id: CallId) -> bool {
        self.barriers.contains(&id)
    }

    /// The call whose turn it is: the first barrier, or one before it if fewer than `limit` handlers
    /// are running.
    pub(super) fn next_waiting(&self, limit: usize) -> Option<CallId> {
        let first = Some(self.waiting.first()?).filter(|_| self.handlers < limit);
        let waits = |id| self.get(id).is_some_and(|call| call.state == State::Waiting);
        match self.barriers.first() {
            Some(barrier) if waits(*barrier) => Some(*barrier),
            Some(barrier) => first.filter(|first| first < barrier),
            None => first,
        }
    }

    pub(super) fn next_timer(&self) -> Option<(Time, CallId)> {
        self.timers.first()
    }

    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn entries(&self) -> usize {
        self.calls.len()
            + self.waiting.len()
            + self.barriers.len()
            + self.timers.len()
            + self.handlers
    }
}

fn handlers_in(state: State) -> usize {
    usize::from(matches!(state, State::Running | State::Cancelled))
}
