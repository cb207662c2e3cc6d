//! Taking turns at a sink that several servers share.
//!
//! A thread that waits here can give up, which one that waits in the sink cannot. So a sink that is
//! stuck keeps one thread, however many servers come and go.

use std::{collections::VecDeque, mem};

use crate::sync::Monitor;

/// The queue at one sink.
#[derive(Default)]
pub(super) struct Turns(Monitor<Queue>);

#[derive(Default)]
struct Queue {
    /// The first has the turn.
    tickets: VecDeque<u64>,
    last: u64,
    /// The bytes of those who gave up, of which the sink has yet to be told.
    lost: u64,
}

/// A place in the queue, which is left when this is dropped.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    ticket: u64,
}

impl Turns {
    pub(super) fn join(&self) -> Turn<'_> {
        let ticket = self.0.peek(|queue| {
            queue.last += 1;
            queue.tickets.push_back(queue.last);
            queue.last
        });
        Turn { turns: self, ticket }
    }
}

impl Turn<'_> {
    /// Waits until it is first.
    pub(super) async fn wait(&self) {
        self.turns.0.wait_until(|queue| queue.is_first(self.ticket).then_some(())).await;
    }

    /// Leaves the queue, and leaves it to another to tell of `lost` bytes. The first cannot pass a
    /// loss on: it stays, and is given the count of all that it must tell of.
    pub(super) fn try_leave(&self, lost: u64) -> Result<(), u64> {
        self.turns.0.update(|queue| {
            queue.lost += lost;
            if queue.lost > 0 && queue.is_first(self.ticket) {
                return Err(mem::take(&mut queue.lost));
            }
            queue.remove(self.ticket);
            Ok(())
        })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.0.update(|queue| queue.remove(self.ticket));
    }
}

impl Queue {
    fn is_first(&self, ticket: u64) -> bool {
        self.tickets.front() == Some(&ticket)
    }

    fn remove(&mut self, ticket: u64) {
        self.tickets.retain(|other| *other != ticket);
        self.tickets.shrink_to_fit();
    }
}
