//! Telling a server's hooks that a connection has started, and that it has ended.

use std::sync::Arc;

use super::{
    caller::Caller,
    state::{ConnectionHook, Hooks, Scope, Server},
    tree::Tree,
};
use crate::contain::catch;

/// A connection that hooks know of. They hear of its end when this is dropped.
pub(super) struct Presence {
    scope: Arc<Scope>,
    caller: Caller,
    servers: Vec<Server>,
}

impl Presence {
    /// Tells the hooks of a connection, if there can be any.
    pub(super) fn begin(scope: &Arc<Scope>, caller: &Caller) -> Option<Box<Self>> {
        let server = &scope.server;
        if !server.0.mounts.is_parent() && !has_hooks(server) {
            return None;
        }
        let mut servers = Tree::of(server).servers();
        // One that has no hooks must be free to go when it is unmounted.
        servers.retain(has_hooks);
        let presence = Box::new(Self { scope: scope.clone(), caller: caller.clone(), servers });
        presence.tell(|hooks| &hooks.on_connect);
        Some(presence)
    }

    fn tell(&self, chosen: fn(&Hooks) -> &Vec<ConnectionHook>) {
        for hook in self.servers.iter().flat_map(|server| chosen(&server.0.hooks)) {
            catch(self.scope.clock.runtime(), || hook(self.scope.connection_id(), &self.caller));
        }
    }
}

fn has_hooks(server: &Server) -> bool {
    let Hooks { on_connect, on_disconnect, .. } = &server.0.hooks;
    !(on_connect.is_empty() && on_disconnect.is_empty())
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.servers.reverse();
        self.tell(|hooks| &hooks.on_disconnect);
    }
}
