//! Running a user's future for as long as any client is subscribed to a resource.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcp_proto::Share;
use mcp_session::server::Session;

use super::{
    state::{Scope, Server},
    tree::Tree,
};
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

/// The URIs that one connection is subscribed to, with the server whose hooks know of each.
#[derive(Default)]
pub(super) struct Watched {
    by_server: Vec<(Server, BTreeSet<String>)>,
    /// The session's `subscriptions_revision` that they are up to date with.
    revision: u64,
}

impl Watched {
    /// Catches up with what a session is subscribed to, if any hook may want to know, and says
    /// whether one may have been told.
    pub(super) fn follow(&mut self, scope: &Scope, share: &Share, session: &Session) -> bool {
        let (server, revision) = (&scope.server.0, session.subscriptions_revision());
        if !(server.follows_subscriptions() || server.mounts.is_parent())
            || std::mem::replace(&mut self.revision, revision) == revision
        {
            return false;
        }
        let tree = Tree::of(&scope.server);
        let mut wanted: Vec<_> = self.by_server.iter().map(|_| BTreeSet::new()).collect();
        for uri in session.subscribed_uris() {
            for owner in tree.owners(uri).into_iter().filter(|it| it.0.follows_subscriptions()) {
                let at = self.by_server.iter().position(|it| it.0.is(owner)).unwrap_or_else(|| {
                    self.by_server.push((owner.clone(), BTreeSet::new()));
                    wanted.push(BTreeSet::new());
                    wanted.len() - 1
                });
                wanted[at].insert(uri);
            }
        }
        drop(tree);
        for ((server, held), wanted) in self.by_server.iter_mut().zip(&wanted) {
            adjust(scope, server, share, held, wanted);
        }
        self.by_server.retain(|(_, held)| !held.is_empty());
        true
    }

    /// Has the next [`Self::follow`] look again at which server has each resource.
    pub(super) fn invalidate(&mut self) {
        self.revision = u64::MAX;
    }

    pub(super) fn clear(&mut self, scope: &Scope, share: &Share) {
        for (server, mut held) in std::mem::take(&mut self.by_server) {
            adjust(scope, &server, share, &mut held, &BTreeSet::new());
        }
    }
}

/// Makes `held` the same as `wanted`, and tells the server's hooks of the difference.
fn adjust(
    scope: &Scope,
    server: &Server,
    share: &Share,
    held: &mut BTreeSet<String>,
    wanted: &BTreeSet<&str>,
) {
    let runtime = scope.clock.runtime();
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
