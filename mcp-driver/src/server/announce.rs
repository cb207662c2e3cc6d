//! Telling clients of changes: those of a server, and those of the servers that have it mounted.

use std::{
    collections::BTreeSet,
    sync::{Arc, PoisonError},
};

use mcp_proto::{Notification, Object, types::Change};
use mcp_session::server::{Catalog, Item, ItemKind, View, bus::News};

use super::{
    caller::Caller,
    inbox::ConnectionEvent,
    state::{Server, Target},
    tree::Tree,
};

/// The changes to lists, of which the last stands for resources and templates alike.
const LISTS: [Change; 3] = [Change::Tools, Change::Prompts, Change::Resources];

impl Server {
    /// Tells subscribers of a change. Adding and removing things does so by itself.
    ///
    /// A change to a resource goes only to those who can [see](super::ServerBuilder::visible) it.
    ///
    /// With a [bus](super::ServerBuilder::change_bus), the subscribers of every replica are told. Adding
    /// and removing things tells only this replica's, since each has a catalog of its own.
    ///
    /// ```
    /// # let server = mcp_driver::Server::new("notes", "1.0");
    /// server.announce(mcp_driver::types::Change::Resource("notes://today".into()));
    /// ```
    #[doc(alias = "notifications/resources/updated", alias = "list_changed")]
    pub fn announce(&self, change: Change) {
        for server in self.with_ancestors() {
            if let Some(replica) = server.0.replica()
                && let Some(mounts) = Tree::of(&server).steps_to(self)
            {
                replica.publish(&News::Change(change.clone(), mounts));
            }
        }
        self.announce_here(change);
    }

    /// As [`Self::announce`], for a change that each replica learns of by itself.
    pub(super) fn announce_here(&self, change: Change) {
        self.announce_to(self.with_ancestors(), change);
    }

    /// Tells this server's clients what another replica, or a server mounted in it, has announced.
    pub(super) fn announce_for_replica(&self, change: Change, mounts: &[(String, usize)]) {
        let announcer = Tree::of(self).at(mounts).cloned();
        announcer.inspect(|announcer| announcer.announce_to(vec![self.clone()], change));
    }

    fn announce_to(&self, servers: Vec<Server>, change: Change) {
        let change = Arc::new(change);
        self.tell(servers, &change, |_, view, path| match &*change {
            Change::Resource(uri) => view.may_hear_of_resource(path, uri),
            _ => true,
        });
    }

    /// All that a client which is subscribed to `uris` may have missed, but for its tasks.
    pub(super) fn changes_in_gap<'a>(
        &self,
        caller: &Caller,
        uris: impl Iterator<Item = &'a str>,
    ) -> Vec<Change> {
        let (tree, uris) = (Tree::of(self), BTreeSet::from_iter(uris));
        let view = tree.view(caller);
        let visible = uris.into_iter().filter(|uri| view.may_hear_of_resource(&[], uri));
        LISTS.into_iter().chain(visible.map(|uri| Change::Resource(uri.into()))).collect()
    }

    /// Sends every legacy client a notification that belongs to no call, such as a log message. The
    /// end of a URL elicitation goes only to the client that was sent its start. The modern era has
    /// no such thing.
    ///
    /// The clients of a server that has this one mounted get it too, whatever they can see. So do
    /// those of other replicas, unless their [bus](super::ServerBuilder::change_bus) is away.
    pub fn broadcast(&self, method: &str, params: Object) {
        for replica in self.with_ancestors().iter().filter_map(|it| it.0.replica()) {
            replica.publish(&News::Broadcast(Notification::new(method, params.clone())));
        }
        self.broadcast_here(method, params);
    }

    /// As [`Self::broadcast`], for the clients of this replica alone.
    pub(super) fn broadcast_here(&self, method: &str, params: Object) {
        let notification = Arc::new(Notification::new(method, params));
        for server in self.with_ancestors() {
            server.tell_all(|| ConnectionEvent::Broadcast(notification.clone()));
        }
    }

    pub(super) fn tell_all(&self, event: impl Fn() -> ConnectionEvent) {
        self.0.listeners.members().iter().for_each(|inbox| inbox.post(event()));
    }

    /// Changes the catalog, and tells each client of the lists that have changed for it. A displaced
    /// handler is dropped outside the lock.
    pub(super) fn edit<T>(&self, edit: impl FnOnce(&mut Catalog<Target>) -> T) -> T {
        let mut catalog = self.0.catalog.write().unwrap_or_else(PoisonError::into_inner);
        // A tree may let go of the old catalog at any moment, and with it of nothing but copies.
        let (displaced, touched) = Arc::make_mut(&mut catalog).recording(edit);
        drop(catalog);
        for list in LISTS {
            let items = || touched.iter().filter(|(kind, _)| kind.change() == list);
            if items().next().is_some() {
                self.tell(self.with_ancestors(), &Arc::new(list.clone()), |_, view, path| {
                    items()
                        .any(|(kind, it)| view.may_hear_of_item(path, Item::defined_by(*kind, it)))
                });
            }
        }
        displaced
    }

    /// Tells each client of the lists that have changed for it, now that `servers` have come or gone.
    pub(super) fn announce_mounts(&self, prefix: &str, servers: &[Server]) {
        let trees: Vec<_> = servers.iter().map(Tree::of).collect();
        for list in LISTS {
            self.tell(self.with_ancestors(), &Arc::new(list.clone()), |caller, view, path| {
                trees.iter().map(|tree| tree.view(caller)).any(|mounted| {
                    let kinds = ItemKind::ALL.into_iter().filter(|kind| kind.change() == list);
                    let mut items = kinds.flat_map(|kind| mounted.items(kind, None));
                    items.any(|item| view.may_hear_of_mounted(path, &mounted, &item.under(prefix)))
                })
            });
        }
    }

    /// Tells a change in this server to each client of `servers` that `may_hear`, which is asked with
    /// the client's view and a path in that to this server.
    fn tell(
        &self,
        servers: Vec<Server>,
        change: &Arc<Change>,
        may_hear: impl Fn(&Caller, &View<'_, Target>, &[usize]) -> bool,
    ) {
        let event = || ConnectionEvent::Change(change.clone(), None);
        for server in servers {
            if server.is(self) && !server.0.is_layered() {
                server.tell_all(event);
                continue;
            }
            let (listeners, tree) = (server.0.listeners.members(), Tree::of(&server));
            let paths = tree.paths_to(self);
            for inbox in listeners {
                let caller = inbox.caller();
                let view = tree.view(&caller);
                if **change == Change::Resources && server.0.mounts.is_parent() {
                    inbox.post(ConnectionEvent::ResourcesMoved);
                }
                if paths.iter().any(|path| may_hear(&caller, &view, path)) {
                    inbox.post(event());
                }
            }
        }
    }
}
