//! Running a user's future for as long as any client is subscribed to a resource.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Server, call::Place};
use crate::{
    BoxFuture,
    contain::contain,
    sync::{Latch, Mutex},
};

pub(super) type Watch = Box<dyn Fn(Server, String) -> BoxFuture<'static, ()> + Send + Sync>;

/// The watches of one server.
pub(super) struct Watches {
    start: Watch,
    running: Mutex<BTreeMap<String, Running>>,
}

/// How many connections want a URI watched, and what stops that.
type Running = (usize, Arc<Latch<()>>);

impl Watches {
    pub(super) fn new(start: Watch) -> Self {
        Self { start, running: Mutex::default() }
    }

    /// Makes `held`, which is one connection's share, the same as `wanted`.
    pub(super) fn adjust(
        &self,
        place: &Place,
        held: &mut BTreeSet<String>,
        wanted: &BTreeSet<&str>,
    ) {
        held.retain(|uri| {
            let stays = wanted.contains(&**uri);
            if !stays {
                self.release(uri);
            }
            stays
        });
        for uri in wanted {
            if !held.contains(*uri) {
                held.insert((*uri).into());
                self.acquire(place, uri);
            }
        }
    }

    fn acquire(&self, place: &Place, uri: &str) {
        let stop = {
            let mut running = self.running.lock();
            let (holders, stop) = running.entry(uri.into()).or_default();
            *holders += 1;
            (*holders == 1).then(|| stop.clone())
        };
        let Some(stop) = stop else { return };
        let start = std::panic::AssertUnwindSafe(|| (self.start)(place.server.clone(), uri.into()));
        if let Ok(watch) = std::panic::catch_unwind(start) {
            place.clock.runtime().spawn(Box::pin(async move {
                contain(watch, stop.wait()).await;
            }));
        }
    }

    fn release(&self, uri: &str) {
        let mut running = self.running.lock();
        let Some((holders, _)) = running.get_mut(uri) else { return };
        *holders -= 1;
        let ended = if *holders == 0 { running.remove(uri) } else { None };
        drop(running);
        ended.inspect(|(_, stop)| stop.set(()));
    }
}
