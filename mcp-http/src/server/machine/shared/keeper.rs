//! One copy's reads and writes of its session's record, one at a time.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use http::StatusCode;
use mcp_proto::{Charge, RpcError};
use mcp_session::Time;

use super::{Edit, Place, Record, Stored};
use crate::server::machine::Refusal;

/// A write is given up when other copies have come before it this often in a row.
const MAX_CONFLICTS: u32 = 32;
/// The bounds that `SessionStore` promises for an expiry.
const MIN_TTL: Duration = Duration::from_millis(1);
const MAX_TTL: Duration = Duration::from_secs(365 * 24 * 3600);

/// What to ask of the store.
#[derive(Debug)]
pub(in crate::server) enum StoreOperation {
    Get,
    Replace { expected: Option<Arc<[u8]>>, new: Option<Arc<[u8]>>, ttl: Duration },
}

/// What the store has said.
#[derive(Debug)]
pub(in crate::server) enum StoreReply {
    Got(Found),
    Replaced(Result<bool, RpcError>),
}

/// The outcome of a read.
#[derive(Debug)]
pub(in crate::server) struct Found(pub(in crate::server::machine) Result<Option<Stored>, Refusal>);

impl From<Result<Option<Vec<u8>>, RpcError>> for Found {
    fn from(outcome: Result<Option<Vec<u8>>, RpcError>) -> Self {
        let decode = |bytes| Stored::decode(bytes).map_err(Refusal::unavailable);
        Self(outcome.map_err(failed).and_then(|bytes| bytes.map(decode).transpose()))
    }
}

fn failed(error: RpcError) -> Refusal {
    Refusal::failed(format!("the session store failed: {}", error.message))
}

/// What has come of reads and writes. `T` says who waits for a write.
#[derive(Debug)]
pub(in crate::server::machine) enum Outcome<T> {
    /// The record has been read or written.
    Current,
    Written {
        waiter: T,
        /// The listener before the write.
        listener: Place,
    },
    /// What has been written is something that the other copies should hear of at once.
    Urgent,
    Failed(T, Refusal),
    /// The session is over, by this copy's write if `is_by_us`.
    Gone {
        is_by_us: bool,
    },
}

#[derive(Debug)]
enum Flight {
    /// With the revision that was known when it began.
    Read(Option<u64>),
    Write(Write),
}

#[derive(Debug)]
struct Write {
    new: Option<Stored>,
    /// How many of the queue's entries went into it.
    count: usize,
    /// The listener in the record that it replaces.
    listener: Place,
}

#[derive(Debug)]
pub(in crate::server::machine) struct Keeper<T> {
    place: Place,
    idle_timeout: Duration,
    /// The latest record that is known. A session that is being opened has none yet.
    stored: Option<Stored>,
    charge: Charge,
    queue: VecDeque<(Vec<Edit>, T)>,
    flight: Option<Flight>,
    wants_read: bool,
    conflicts: u32,
    outcomes: VecDeque<Outcome<T>>,
}

impl<T> Keeper<T> {
    pub(in crate::server::machine) fn new(place: Place, idle: Duration, charge: Charge) -> Self {
        let (stored, queue, flight, wants_read, conflicts, outcomes) = Default::default();
        Self {
            place,
            idle_timeout: idle,
            stored,
            charge,
            queue,
            flight,
            wants_read,
            conflicts,
            outcomes,
        }
    }

    pub(in crate::server::machine) fn record(&self) -> Option<&Record> {
        self.stored.as_ref().map(|stored| &stored.record)
    }

    /// A record outlives the idle timeout by this much, so that few requests need to write it.
    pub(in crate::server::machine) fn slack(&self) -> Duration {
        self.idle_timeout.min(MAX_TTL) / 4
    }

    /// Whether a session that is in use should have its expiry put off, which any write does.
    pub(in crate::server::machine) fn wants_renewal(&self, now: Time) -> bool {
        // A writer's clock may be ahead of ours.
        let age = |it: &Record| now.since(it.written).max(it.written.since(now));
        !self.is_writing() && self.record().is_some_and(|it| age(it) > self.slack() / 4)
    }

    pub(in crate::server::machine) fn is_writing(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(in crate::server::machine) fn read(&mut self) {
        self.wants_read |= self.stored.is_some();
    }

    pub(in crate::server::machine) fn write(&mut self, edits: Vec<Edit>, waiter: T) {
        self.queue.push_back((edits, waiter));
    }

    /// Takes a record that a request has read, which may have been overtaken since.
    pub(in crate::server::machine) fn offer(&mut self, stored: Stored) {
        match &self.stored {
            Some(ours) if ours.record.revision >= stored.record.revision => {
                // If the store has gone back to an earlier state, a read of our own will show that.
                self.wants_read |= ours.bytes != stored.bytes;
            }
            _ => self.keep(stored),
        }
        self.outcomes.push_back(Outcome::Current);
    }

    /// Gives up every write, since the session is over.
    pub(in crate::server::machine) fn end(&mut self) {
        self.abandon(&Refusal::no_such_session());
        self.outcomes.push_back(Outcome::Gone { is_by_us: false });
    }

    pub(in crate::server::machine) fn abandon(&mut self, refusal: &Refusal) {
        self.fail(self.queue.len(), refusal);
        (self.flight, self.wants_read) = (None, false);
    }

    pub(in crate::server::machine) fn poll_outcome(&mut self) -> Option<Outcome<T>> {
        self.outcomes.pop_front()
    }

    /// The next operation, once the last has had its reply. It may leave outcomes.
    pub(in crate::server::machine) fn poll_operation(
        &mut self,
        now: Time,
    ) -> Option<StoreOperation> {
        // A write that succeeds shows that the record was current, so it does for a read.
        let must_read = self.conflicts > 0 || !self.is_writing();
        if self.flight.is_some() {
            return None;
        } else if must_read && mem::take(&mut self.wants_read) {
            self.flight = Some(Flight::Read(self.record().map(|it| it.revision)));
            return Some(StoreOperation::Get);
        }
        let mut record = match (self.record(), self.queue.front()?.0.first()) {
            (Some(record), _) => record.clone(),
            (None, Some(Edit::Open { principal, settled })) => {
                Record::new(principal.clone(), settled.clone(), self.place)
            }
            (None, _) => {
                self.end();
                return None;
            }
        };
        record.advance(now);
        let (listener, mut ends) = (record.listener, false);
        for (edits, waiter) in mem::take(&mut self.queue) {
            if let Some(objection) = record.objection(&edits) {
                let refusal = Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, objection);
                self.outcomes.push_back(Outcome::Failed(waiter, refusal));
                continue;
            }
            edits.iter().for_each(|edit| record.apply(edit, self.place));
            ends |= edits.iter().any(|edit| matches!(edit, Edit::End));
            self.queue.push_back((edits, waiter));
        }
        record.forget_old_cancels();
        let new = (!ends).then(|| Stored::encode(record));
        let operation = StoreOperation::Replace {
            expected: self.stored.as_ref().map(|it| it.bytes.clone()),
            new: new.as_ref().map(|it| it.bytes.clone()),
            ttl: self.idle_timeout.saturating_add(self.slack()).clamp(MIN_TTL, MAX_TTL),
        };
        let write = Write { new, count: self.queue.len(), listener };
        (self.flight, self.wants_read) = (Some(Flight::Write(write)), false);
        Some(operation)
    }

    pub(in crate::server::machine) fn handle(&mut self, reply: StoreReply) {
        match (self.flight.take(), reply) {
            (Some(Flight::Read(known)), StoreReply::Got(Found(found))) => match found {
                Ok(Some(stored)) if known == self.record().map(|it| it.revision) => {
                    self.keep(stored);
                    self.outcomes.push_back(Outcome::Current);
                }
                Ok(Some(stored)) => self.offer(stored),
                Ok(None) => self.end(),
                Err(refusal) => self.fail(self.queue.len(), &refusal),
            },
            (Some(Flight::Write(write)), StoreReply::Replaced(outcome)) => match outcome {
                Ok(true) => self.written(write),
                Ok(false) if self.conflicts < MAX_CONFLICTS && self.stored.is_some() => {
                    (self.conflicts, self.wants_read) = (self.conflicts + 1, true);
                }
                Ok(false) => {
                    let message = "the session's record changes too fast to be written";
                    self.fail(write.count, &Refusal::unavailable(message));
                }
                Err(error) => self.fail(self.queue.len(), &failed(error)),
            },
            _ => {}
        }
    }

    fn written(&mut self, Write { new, count, listener }: Write) {
        self.conflicts = 0;
        let is_urgent = self.queue.iter().take(count).flat_map(|it| &it.0).any(Edit::is_urgent);
        let written =
            self.queue.drain(..count).map(|it| Outcome::Written { waiter: it.1, listener });
        self.outcomes.extend(written);
        let Some(new) = new else {
            self.outcomes.push_back(Outcome::Gone { is_by_us: true });
            return self.end();
        };
        self.offer(new);
        self.outcomes.extend(is_urgent.then_some(Outcome::Urgent));
    }

    fn fail(&mut self, count: usize, refusal: &Refusal) {
        self.conflicts = 0;
        let failed = self.queue.drain(..count).map(|it| Outcome::Failed(it.1, refusal.clone()));
        self.outcomes.extend(failed);
    }

    fn keep(&mut self, stored: Stored) {
        self.charge.release(self.charge.bytes());
        self.charge.force(stored.weight());
        self.stored = Some(stored);
    }
}
