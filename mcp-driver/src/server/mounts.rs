//! The servers that one server has mounted, and those that have mounted it.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

use super::state::{Server, ServerState};
use crate::sync::Mutex;

#[derive(Default)]
pub(super) struct Mounts {
    children: Mutex<Vec<(Arc<str>, Server)>>,
    /// Once for each time that they have mounted it.
    parents: Mutex<Vec<Weak<ServerState>>>,
    /// Whether it has ever had a child. One that has not takes no lock here to serve a request.
    is_parent: AtomicBool,
}

impl Mounts {
    pub(super) fn is_parent(&self) -> bool {
        self.is_parent.load(Ordering::Acquire)
    }

    /// The mounted servers under their prefixes, in the order in which they were mounted.
    pub(super) fn children(&self) -> Vec<(Arc<str>, Server)> {
        if self.is_parent() { self.children.lock().clone() } else { Vec::new() }
    }
}

impl Server {
    /// This server, and each one that has it mounted, however deep.
    pub(super) fn with_ancestors(&self) -> Vec<Server> {
        let (mut all, mut done) = (vec![self.clone()], 0);
        while let Some(server) = all.get(done) {
            let parents = server.0.mounts.parents.lock().clone();
            for parent in parents.iter().filter_map(Weak::upgrade).map(Server) {
                if !all.iter().any(|it| it.is(&parent)) {
                    all.push(parent);
                }
            }
            done += 1;
        }
        all
    }

    /// Puts `new` under `prefix` in place of what is there, and gives that back. A server with no
    /// prefix displaces none.
    pub(super) fn swap_mounts(&self, prefix: &str, new: Option<&Server>) -> Vec<Server> {
        let (mounts, this) = (&self.0.mounts, Arc::downgrade(&self.0));
        if let Some(new) = new {
            let mut parents = new.0.mounts.parents.lock();
            parents.retain(|parent| parent.strong_count() > 0);
            parents.push(this.clone());
            mounts.is_parent.store(true, Ordering::Release);
        }
        let displaces = new.is_none() || !prefix.is_empty();
        let mut children = mounts.children.lock();
        let place = children.iter().position(|it| displaces && *it.0 == *prefix);
        let old: Vec<_> = children.extract_if(.., |it| displaces && *it.0 == *prefix).collect();
        let place = place.unwrap_or(children.len());
        new.inspect(|new| children.insert(place, (prefix.into(), Server::clone(new))));
        drop(children);
        for (_, server) in &old {
            let mut parents = server.0.mounts.parents.lock();
            parents.iter().position(|it| it.ptr_eq(&this)).map(|at| parents.remove(at));
        }
        old.into_iter().map(|(_, server)| server).collect()
    }
}
