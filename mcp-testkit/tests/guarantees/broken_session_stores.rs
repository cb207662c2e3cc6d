//! The contract suite passes a sound session store, and names the fault of a broken one.

use std::{
    collections::BTreeMap,
    future::ready,
    sync::Mutex,
    time::{Duration, Instant},
};

use futures_lite::future::yield_now;
use mcp_driver::{BoxFuture, MemorySessionStore, RpcError, Runtime, SessionStore};
use mcp_testkit::{
    VirtualRuntime,
    contract::{Contract, Rule},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    CreatesOverARecord,
    RemovesAnyRecord,
    KeepsText,
    TakesEmptyForNone,
    ComparesOnlyTheStart,
    ComparesAndThenWrites,
    KeepsTheFirstExpiry,
    RenewsOnRead,
    TakesMillisecondsForSeconds,
    TakesSecondsForMilliseconds,
    OverflowsAfter24Days,
}

/// A record with its time to live, and when that began.
type Row = (Vec<u8>, Duration, Instant);

struct Store {
    flaw: Flaw,
    runtime: Box<dyn Runtime>,
    rows: Mutex<BTreeMap<String, Row>>,
}

impl Store {
    fn read(&self, id: &str) -> Option<Vec<u8>> {
        let (now, mut rows) = (self.runtime.now(), self.rows.lock().unwrap());
        rows.retain(|_, (_, ttl, since)| now < *since + *ttl);
        let (record, _, since) = rows.get_mut(id)?;
        if self.flaw == Flaw::RenewsOnRead {
            *since = now;
        }
        Some(record.clone()).filter(|it| self.flaw != Flaw::TakesEmptyForNone || !it.is_empty())
    }

    fn write(&self, id: &str, record: &[u8], ttl: Duration) {
        let mut rows = self.rows.lock().unwrap();
        let mut row = (record.to_vec(), ttl, self.runtime.now());
        match (self.flaw, rows.get(id)) {
            (Flaw::KeepsText, _) => row.0 = String::from_utf8_lossy(record).as_bytes().into(),
            (Flaw::KeepsTheFirstExpiry, Some(old)) => (row.1, row.2) = (old.1, old.2),
            (Flaw::TakesMillisecondsForSeconds, _) => row.1 *= 1000,
            (Flaw::TakesSecondsForMilliseconds, _) => row.1 /= 1000,
            (Flaw::OverflowsAfter24Days, _) => {
                row.1 = Duration::from_millis(i32::try_from(ttl.as_millis()).unwrap_or(0) as u64);
            }
            _ => {}
        }
        rows.insert(id.into(), row);
    }
}

impl SessionStore for Store {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, RpcError>> {
        Box::pin(ready(Ok(self.read(id))))
    }

    fn replace<'a>(
        &'a self,
        id: &'a str,
        expected: Option<&'a [u8]>,
        new: Option<&'a [u8]>,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, RpcError>> {
        Box::pin(async move {
            let fits = match (self.flaw, self.read(id).as_deref(), expected) {
                (Flaw::CreatesOverARecord, _, None) => true,
                (Flaw::RemovesAnyRecord, ..) if new.is_none() => true,
                (Flaw::ComparesOnlyTheStart, Some(stored), Some(expected)) => {
                    stored.iter().take(1024).eq(expected.iter().take(1024))
                }
                (_, stored, _) => stored == expected,
            };
            if self.flaw == Flaw::ComparesAndThenWrites {
                yield_now().await;
            }
            match new {
                Some(record) if fits => self.write(id, record, ttl),
                None if fits => drop(self.rows.lock().unwrap().remove(id)),
                _ => {}
            }
            Ok(fits)
        })
    }
}

fn broken_rule(
    runtime: &VirtualRuntime,
    one: &dyn SessionStore,
    other: &dyn SessionStore,
) -> Option<Rule> {
    let outcome = runtime.block_on(Contract::new().session_store(runtime.handle(), one, other));
    outcome.err().map(|breach| breach.rule())
}

#[test]
fn each_flaw_of_a_session_store_breaks_its_rule() {
    use Flaw::*;
    let runtime = VirtualRuntime::new();
    let of_expiry = [
        KeepsTheFirstExpiry,
        RenewsOnRead,
        TakesMillisecondsForSeconds,
        TakesSecondsForMilliseconds,
        OverflowsAfter24Days,
    ];
    for (flaws, rule) in [
        (&[None][..], Option::None),
        (&[CreatesOverARecord, RemovesAnyRecord], Some(Rule::SessionSwap)),
        (&[KeepsText, TakesEmptyForNone, ComparesOnlyTheStart], Some(Rule::SessionContent)),
        (&[ComparesAndThenWrites], Some(Rule::SessionRace)),
        (&of_expiry, Some(Rule::SessionExpiry)),
    ] {
        for &flaw in flaws {
            let store = Store { flaw, runtime: Box::new(runtime.handle()), rows: Mutex::default() };
            assert_eq!(broken_rule(&runtime, &store, &store), rule, "{flaw:?}");
        }
    }
}

#[test]
fn the_memory_store_keeps_the_contract_and_its_size() {
    let runtime = VirtualRuntime::new();
    let [store, apart] = [(); 2].map(|()| MemorySessionStore::new(runtime.handle()));
    assert_eq!(broken_rule(&runtime, &store, &store.clone()), None);
    assert_eq!(broken_rule(&runtime, &store, &apart), Some(Rule::SessionSwap));

    runtime.block_on(async {
        let third = vec![0; 22 << 20];
        for (id, minutes) in [("a", 9), ("b", 5), ("c", 7)] {
            let ttl = Duration::from_secs(60 * minutes);
            assert!(store.replace(id, None, Some(&third), ttl).await.unwrap());
        }
        for (id, is_kept) in [("a", true), ("b", false), ("c", true)] {
            assert_eq!(store.get(id).await.unwrap().is_some(), is_kept, "{id}");
        }
    });
}
