//! When one replica listens and publishes, and when it tells of a gap.

use alloc::{collections::VecDeque, string::String, vec::Vec};
use core::time::Duration;

use super::{
    message::{self, News, ReplicaId},
    outbox::Outbox,
};
use crate::{Time, supervisor::Backoff, time::earliest};

/// How long one operation on the bus may take.
const TIMEOUT: Duration = Duration::from_secs(5);
/// The longest pause before the bus is tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The least time between two gaps, since each has every subscriber read everything again.
const GAP_INTERVAL: Duration = Duration::from_secs(1);

/// What a [`Pump`] wants done.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Listen to these topics. Call [`Pump::handle_listening`] once that has begun, and
    /// [`Pump::handle_deaf`] if it fails or ends.
    Listen([String; 2]),
    /// Drop the attempt to listen, which has taken too long.
    AbandonListen,
    /// Publish this message on this topic, and then call [`Pump::handle_published`].
    Publish(String, Vec<u8>),
    /// Drop the attempt to publish, which has taken too long.
    AbandonPublish,
    /// Pass on what this replica has told. A gap comes as if from the pump's own.
    Tell(ReplicaId, News),
}

/// One replica's end of a change bus.
#[derive(Debug)]
pub struct Pump {
    id: ReplicaId,
    seed: u64,
    listening: Listening,
    listen_faults: u32,
    publishing: Publishing,
    publish_faults: u32,
    outbox: Outbox,
    /// How many of the outbox's entries have been published or given up.
    settled: u64,
    /// Some of this replica's news was lost, and the others have yet to be told.
    owes_gap: bool,
    /// Some news for this replica was lost, and its subscribers have yet to be told.
    has_gap: bool,
    next_gap: Time,
    actions: VecDeque<Action>,
}

#[derive(Clone, Copy, Debug)]
enum Listening {
    PausedUntil(Time),
    StartingUntil(Time),
    Since(Time),
}

#[derive(Clone, Copy, Debug)]
enum Publishing {
    Idle,
    BusyUntil(Time),
    PausedUntil(Time),
}

impl Pump {
    /// A pump that will listen at its first timeout. `seed` spreads its retries.
    pub fn new(id: ReplicaId, seed: u64) -> Self {
        Self {
            id,
            seed,
            listening: Listening::PausedUntil(Time::ZERO),
            listen_faults: 0,
            publishing: Publishing::Idle,
            publish_faults: 0,
            outbox: Outbox::default(),
            settled: 0,
            owes_gap: false,
            has_gap: false,
            next_gap: Time::ZERO,
            actions: VecDeque::new(),
        }
    }

    /// Takes note that a new driver takes over, with a clock of its own. Whatever the last one had
    /// under way has been dropped.
    pub fn restart(&mut self, seed: u64) {
        let owes_gap = self.owes_gap || matches!(self.publishing, Publishing::BusyUntil(_));
        let outbox = core::mem::take(&mut self.outbox);
        *self = Self { owes_gap, settled: outbox.taken, outbox, ..Self::new(self.id, seed) };
    }

    /// Queues news for one replica, or for all.
    pub fn send(&mut self, to: Option<ReplicaId>, news: &News) {
        self.owes_gap |= !self.outbox.push(to, news);
    }

    /// Takes note that listening has begun. What was published before that has been missed.
    pub fn handle_listening(&mut self, now: Time) {
        (self.listening, self.has_gap) = (Listening::Since(now), true);
        self.tell_gap(now);
    }

    /// Takes note that listening has failed or ended.
    pub fn handle_deaf(&mut self, now: Time) {
        let stable = Backoff::default().stable;
        if matches!(self.listening, Listening::Since(start) if now.since(start) >= stable) {
            self.listen_faults = 0;
        }
        self.listen_faults = self.listen_faults.saturating_add(1);
        self.listening = Listening::PausedUntil(now + self.pause(self.listen_faults));
    }

    /// Takes a message from the listener.
    ///
    /// # Errors
    ///
    /// If it is damaged or in the format of a later release. It then counts as a gap.
    pub fn handle_message(&mut self, now: Time, message: &[u8]) -> Result<(), String> {
        let read = message::decode(message).map(|(from, all)| {
            for news in all {
                match news {
                    // Two endpoints of one server may have notes for each other.
                    News::Note(..) => self.actions.push_back(Action::Tell(from, news)),
                    _ if from == self.id => {}
                    News::Gap => self.has_gap = true,
                    news => self.actions.push_back(Action::Tell(from, news)),
                }
            }
        });
        self.has_gap |= read.is_err();
        self.tell_gap(now);
        read
    }

    /// Takes the outcome of an [`Action::Publish`]. A message that failed is not sent again, since it
    /// may have arrived, or may be one that the bus never takes. A gap goes in its place.
    pub fn handle_published(&mut self, now: Time, succeeded: bool) {
        if succeeded {
            (self.publishing, self.publish_faults) = (Publishing::Idle, 0);
        } else {
            self.publish_faults = self.publish_faults.saturating_add(1);
            self.publishing = Publishing::PausedUntil(now + self.pause(self.publish_faults));
            self.owes_gap = true;
        }
        // Not even the gap got through, so the bus is away. What waits would only grow stale.
        if self.publish_faults > 1 {
            self.outbox.clear();
        }
        self.settled = self.outbox.taken;
    }

    /// Lets time pass. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        match self.listening {
            Listening::PausedUntil(end) if end <= now => {
                self.listening = Listening::StartingUntil(now + TIMEOUT);
                self.actions.push_back(Action::Listen([None, Some(self.id)].map(message::topic)));
            }
            Listening::StartingUntil(end) if end <= now => {
                self.actions.push_back(Action::AbandonListen);
                self.handle_deaf(now);
            }
            _ => {}
        }
        match self.publishing {
            Publishing::PausedUntil(end) if end <= now => self.publishing = Publishing::Idle,
            Publishing::BusyUntil(end) if end <= now => {
                self.actions.push_back(Action::AbandonPublish);
                self.handle_published(now, false);
            }
            _ => {}
        }
        self.tell_gap(now);
    }

    /// The next thing to do. Take them all before giving it another outcome.
    pub fn poll_action(&mut self, now: Time) -> Option<Action> {
        self.actions.pop_front().or_else(|| self.publish(now))
    }

    /// When [`Self::handle_timeout`] is next due. One that listens and has nothing to say has no such time.
    pub fn poll_timeout(&self) -> Option<Time> {
        let listening = match self.listening {
            Listening::PausedUntil(end) | Listening::StartingUntil(end) => Some(end),
            Listening::Since(_) => self.has_gap.then_some(self.next_gap),
        };
        let publishing = match self.publishing {
            Publishing::PausedUntil(end) | Publishing::BusyUntil(end) => Some(end),
            Publishing::Idle => None,
        };
        earliest([listening, publishing])
    }

    /// Whether what others publish now will be heard.
    pub fn is_listening(&self) -> bool {
        matches!(self.listening, Listening::Since(_))
    }

    /// A mark for all the news that it has been given so far.
    pub fn mark(&self) -> u64 {
        self.outbox.pushed()
    }

    /// Whether a process that is about to exit has no reason to wait for the news up to `mark`: that
    /// has been published, or the bus is away.
    pub fn has_flushed(&self, mark: u64) -> bool {
        self.settled >= mark || self.publish_faults > 0
    }

    fn publish(&mut self, now: Time) -> Option<Action> {
        if !matches!(self.publishing, Publishing::Idle)
            || (self.outbox.is_empty() && !self.owes_gap)
        {
            return None;
        }
        let mut message = message::head(self.id);
        let to = if core::mem::take(&mut self.owes_gap) {
            message.extend(News::Gap.encode()?);
            None
        } else {
            self.outbox.fill(&mut message)?
        };
        self.publishing = Publishing::BusyUntil(now + TIMEOUT);
        Some(Action::Publish(message::topic(to), message))
    }

    /// A gap waits until changes are heard again, or else subscribers would read too early.
    fn tell_gap(&mut self, now: Time) {
        if self.has_gap && self.is_listening() && self.next_gap <= now {
            (self.has_gap, self.next_gap) = (false, now + GAP_INTERVAL);
            self.actions.push_back(Action::Tell(self.id, News::Gap));
        }
    }

    fn pause(&self, faults: u32) -> Duration {
        // The supervisor's first retry is immediate, with which a bus that fails at once would spin.
        let backoff = Backoff { longest: LONGEST_PAUSE, ..Backoff::default() };
        backoff.delay(faults.saturating_add(1), self.seed)
    }
}
