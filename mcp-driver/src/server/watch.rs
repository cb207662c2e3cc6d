//! Running a user's future for as long as any client is subscribed to a resource.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcp_proto::Share;

use super::state::Scope;
use crate::{
    contain::{catch, contain},
    sync::{Latch, Mutex},
};

/// For each URI of one server: how many connections want it watched, and what stops that.
#[derive(Default)]
pub(super) struct Watches(Mutex<BTreeMap<String, Watch>>);

#[derive(Default)]
struct Watch {
    holders: usize,
    stop: Arc<Latch<()>>,
}

/// Makes `held`, the URIs that one connection is subscribed to, the same as `wanted`, and tells the
/// server's hooks of the difference.
pub(super) fn adjust(
    scope: &Scope,
    share: &Share,
    held: &mut BTreeSet<String>,
    wanted: &BTreeSet<&str>,
) {
    let (server, runtime) = (&scope.server, scope.clock.runtime());
    let removed: Vec<_> =
        held.iter().filter(|uri| !wanted.contains(uri.as_str())).cloned().collect();
    let added: Vec<_> =
        wanted.iter().filter(|uri| !held.contains(**uri)).map(|uri| String::from(*uri)).collect();
    if added.is_empty() && removed.is_empty() {
        return;
    }
    if let Some(start) = &server.0.while_subscribed {
        removed.iter().for_each(|uri| server.0.watches.release(uri));
        for uri in &added {
            if let Some(stop) = server.0.watches.acquire(uri)
                && let Some(watch) = catch(runtime, || start(server.clone(), uri.clone()))
            {
                let own = runtime.clone();
                runtime.spawn(Box::pin(async move {
                    contain(&own, watch, stop.wait()).await;
                }));
            }
        }
    }
    if let Some(tell) = &server.0.on_subscriptions {
        catch(runtime, || tell(server, share, &added, &removed));
    }
    held.retain(|uri| wanted.contains(uri.as_str()));
    held.extend(added);
}

impl Watches {
    /// Gives what stops the watch, if this is its first holder.
    fn acquire(&self, uri: &str) -> Option<Arc<Latch<()>>> {
        let mut all = self.0.lock();
        let watch = all.entry(uri.into()).or_default();
        watch.holders += 1;
        (watch.holders == 1).then(|| watch.stop.clone())
    }

    fn release(&self, uri: &str) {
        let mut all = self.0.lock();
        let Some(watch) = all.get_mut(uri) else { return };
        watch.holders -= 1;
        let ended = if watch.holders == 0 { all.remove(uri) } else { None };
        drop(all);
        ended.inspect(|watch| watch.stop.set(()));
    }
}
