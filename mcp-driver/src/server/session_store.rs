//! Where the legacy sessions of an HTTP endpoint are kept, for replicas to share.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    future::ready,
    sync::Arc,
    time::Duration,
};

use mcp_proto::RpcError;
use mcp_session::Time;

use crate::{BoxFuture, Clock, Runtime, sync::Mutex};

/// Keeps a record of each legacy HTTP session. Replicas that share a store and a change bus can each
/// serve any request of any session.
///
/// A record is opaque bytes, and carries its own format version. An id is ASCII letters and digits,
/// and is a secret, so keep it out of logs and errors. An operation that takes more than 5 s is
/// dropped and counts as failed. The message of an error is shown to the client.
///
/// A store may lose a record before it expires. The session's client then gets 404, and has to
/// initialize again.
pub trait SessionStore: Send + Sync + 'static {
    /// The record with this id, unless it has expired. Reading it does not put its expiry off.
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, RpcError>>;

    /// Makes the record `new` if it is `expected`, in one step, and says if it was. `None` stands for
    /// no record, so an `expected` of `None` only creates, and a `new` of `None` removes.
    ///
    /// The new record expires after `ttl`, even if it has the same bytes as the old one. `ttl` is at
    /// least a millisecond and at most a year. The change must be visible to every replica when this
    /// ends.
    fn replace<'a>(
        &'a self,
        id: &'a str,
        expected: Option<&'a [u8]>,
        new: Option<&'a [u8]>,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, RpcError>>;
}

/// Keeps sessions in memory, for replicas in one process, such as those of a test. Clones are the same
/// store. A server that runs alone needs no store.
///
/// It holds 64 MiB. Past that, it forgets the records that are nearest to their expiry.
#[derive(Clone)]
pub struct MemorySessionStore {
    records: Arc<Mutex<Records>>,
    clock: Clock,
}

const CAPACITY: usize = 64 << 20;
/// What a record costs besides its bytes.
const OVERHEAD: usize = 256;

#[derive(Default)]
struct Records {
    by_id: BTreeMap<Arc<str>, (Vec<u8>, Time)>,
    by_expiry: BTreeSet<(Time, Arc<str>)>,
    size: usize,
}

impl Records {
    fn insert(&mut self, id: Arc<str>, record: &[u8], expiry: Time) {
        self.size += record.len() + OVERHEAD;
        self.by_expiry.insert((expiry, id.clone()));
        self.by_id.insert(id, (record.to_vec(), expiry));
    }

    fn remove(&mut self, id: &str) {
        if let Some((id, (record, expiry))) = self.by_id.remove_entry(id) {
            self.size -= record.len() + OVERHEAD;
            self.by_expiry.remove(&(expiry, id));
        }
    }

    fn trim(&mut self, now: Time) {
        while let Some((expiry, id)) = self.by_expiry.first().cloned()
            && (expiry <= now || self.size > CAPACITY)
        {
            self.remove(&id);
        }
    }
}

impl MemorySessionStore {
    /// An empty store, whose records expire by the clock of `runtime`.
    pub fn new(runtime: impl Runtime) -> Self {
        Self { records: Arc::default(), clock: Clock::new(Arc::new(runtime)) }
    }
}

impl SessionStore for MemorySessionStore {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, RpcError>> {
        let (now, mut records) = (self.clock.now(), self.records.lock());
        records.trim(now);
        Box::pin(ready(Ok(records.by_id.get(id).map(|(record, _)| record.clone()))))
    }

    fn replace<'a>(
        &'a self,
        id: &'a str,
        expected: Option<&'a [u8]>,
        new: Option<&'a [u8]>,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, RpcError>> {
        let (now, mut records) = (self.clock.now(), self.records.lock());
        records.trim(now);
        let matches = records.by_id.get(id).map(|(record, _)| &record[..]) == expected;
        if matches {
            records.remove(id);
            new.into_iter().for_each(|record| records.insert(id.into(), record, now + ttl));
            records.trim(now);
        }
        Box::pin(ready(Ok(matches)))
    }
}

/// Without the ids, which are secrets.
impl fmt::Debug for MemorySessionStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.records.lock().by_id.len();
        f.debug_struct("MemorySessionStore").field("records", &count).finish_non_exhaustive()
    }
}
