//! The calls by id, with the indexes that keep each operation quick.

use alloc::{boxed::Box, vec::Vec};
use core::mem;

use super::{
    call::{Call, Owner, Place},
    clock::Clock,
};
use crate::{CallId, ExchangeId, IdMap, Time};

#[derive(Debug, Default)]
pub(super) struct Table {
    calls: IdMap<CallId, Box<Call>>,
    index: Index,
    users: usize,
    /// While this is set, every call's clock has one pause on its account.
    paused: bool,
}

#[derive(Debug, Default)]
struct Index {
    queue: IdMap<CallId, ()>,
    exchanges: IdMap<ExchangeId, CallId>,
    timers: IdMap<(Time, CallId), ()>,
}

impl Table {
    pub(super) fn insert(&mut self, id: CallId, call: Call, place: Place) {
        let mut call = Box::new(call);
        if self.paused {
            call.clock.start_paused();
        }
        self.users += usize::from(call.owner == Owner::User);
        self.index.put(id, &mut call, place);
        self.calls.insert(id, call);
    }

    /// Takes a call out. It remembers where it was.
    pub(super) fn remove(&mut self, id: CallId) -> Option<Box<Call>> {
        let call = self.calls.remove(&id)?;
        self.users -= usize::from(call.owner == Owner::User);
        self.index.timers.remove(&(call.timer, id));
        self.index.leave(id, call.place);
        Some(call)
    }

    pub(super) fn get(&self, id: CallId) -> Option<&Call> {
        self.calls.get(&id).map(|call| &**call)
    }

    /// A change to the call's deadline takes effect with the next [`Self::put`].
    pub(super) fn get_mut(&mut self, id: CallId) -> Option<&mut Call> {
        self.calls.get_mut(&id).map(|call| &mut **call)
    }

    /// Moves a call, and gives it.
    pub(super) fn put(&mut self, id: CallId, place: Place) -> Option<&mut Call> {
        let call = self.calls.get_mut(&id)?;
        self.index.put(id, call, place);
        Some(call)
    }

    pub(super) fn change_clock(&mut self, id: CallId, change: impl FnOnce(&mut Clock)) {
        if let Some(call) = self.calls.get_mut(&id) {
            change(&mut call.clock);
            self.index.update_timer(id, call);
        }
    }

    pub(super) fn set_paused(&mut self, now: Time, paused: bool) {
        if mem::replace(&mut self.paused, paused) == paused {
            return;
        }
        for id in self.select(|_| true) {
            self.change_clock(id, |clock| match paused {
                true => clock.pause(now),
                false => clock.resume(now),
            });
        }
    }

    pub(super) fn next_timer(&self) -> Option<(Time, CallId)> {
        self.index.timers.first()
    }

    pub(super) fn next_queued(&self) -> Option<CallId> {
        self.index.queue.first()
    }

    pub(super) fn by_exchange(&self, exchange: ExchangeId) -> Option<CallId> {
        self.index.exchanges.get(&exchange).copied()
    }

    pub(super) fn select(&self, wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        self.calls.select(|call| wanted(call))
    }

    pub(super) fn users(&self) -> usize {
        self.users
    }

    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn entries(&self) -> usize {
        let Index { queue, exchanges, timers } = &self.index;
        self.calls.len() + queue.len() + exchanges.len() + timers.len()
    }
}

impl Index {
    fn put(&mut self, id: CallId, call: &mut Call, place: Place) {
        self.leave(id, mem::replace(&mut call.place, place));
        match place {
            Place::Queued => self.queue.insert(id, ()),
            Place::Sent(exchange) => self.exchanges.insert(exchange, id),
            Place::Asleep(_) | Place::Held => {}
        }
        self.update_timer(id, call);
    }

    fn leave(&mut self, id: CallId, place: Place) {
        match place {
            Place::Queued => drop(self.queue.remove(&id)),
            Place::Sent(exchange) => drop(self.exchanges.remove(&exchange)),
            Place::Asleep(_) | Place::Held => {}
        }
    }

    fn update_timer(&mut self, id: CallId, call: &mut Call) {
        let wake = if let Place::Asleep(wake) = call.place { wake } else { Time::NEVER };
        let timer = wake.min(call.clock.due());
        if timer != call.timer {
            self.timers.remove(&(call.timer, id));
            if timer != Time::NEVER {
                self.timers.insert((timer, id), ());
            }
            call.timer = timer;
        }
    }
}
