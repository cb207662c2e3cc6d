//! A server and those that are mounted in it, as they were at one moment.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use mcp_session::server::{Catalog, Item, Offer, View};

use super::{
    caller::Caller,
    state::{Server, Target},
};

/// It holds no lock, so a user's rule can be asked about it. An edit copies a catalog that a tree
/// still has, so none is kept across an `await`.
pub(super) struct Tree {
    pub(super) server: Server,
    catalog: Arc<Catalog<Target>>,
    pub(super) mounts: Vec<(Arc<str>, Tree)>,
}

impl Tree {
    pub(super) fn of(server: &Server) -> Self {
        let mounts = server.0.mounts.children().into_iter();
        let mounts = mounts.map(|(prefix, server)| (prefix, Self::of(&server))).collect();
        Self { server: server.clone(), catalog: server.0.catalog().clone(), mounts }
    }

    /// What a caller sees of it. A rule that panics hides the item.
    pub(super) fn view<'a>(&'a self, caller: &'a Caller) -> View<'a, Target> {
        let rule = self.server.0.hooks.visible.as_ref().map(|rule| {
            Box::new(move |item: &Item<'_>| {
                catch_unwind(AssertUnwindSafe(|| rule(caller, item))).unwrap_or(false)
            }) as _
        });
        let mounts = self.mounts.iter().map(|(prefix, tree)| (&**prefix, tree.view(caller)));
        View::new(&self.catalog, rule, mounts.collect())
    }

    /// All of it, whatever its rules say.
    pub(super) fn whole(&self) -> View<'_, Target> {
        let mounts = self.mounts.iter().map(|(prefix, tree)| (&**prefix, tree.whole()));
        View::new(&self.catalog, None, mounts.collect())
    }

    pub(super) fn offer(&self) -> Offer {
        self.mounts.iter().fold(self.catalog.offer(), |offer, (_, tree)| {
            offer.with_mounted(tree.offer(), &tree.server.0.options.capabilities)
        })
    }

    /// Each of its servers once, from the top.
    pub(super) fn servers(&self) -> Vec<Server> {
        let mut all = vec![self.server.clone()];
        for server in self.mounts.iter().flat_map(|(_, tree)| tree.servers()) {
            if !all.iter().any(|it| it.is(&server)) {
                all.push(server);
            }
        }
        all
    }

    /// The part of it that has `server` at its top.
    pub(super) fn find(&self, server: &Server) -> Option<&Self> {
        let below = || self.mounts.iter().find_map(|(_, tree)| tree.find(server));
        self.server.is(server).then_some(self).or_else(below)
    }

    /// Each way down to `server`, as the places of the mounts on it.
    pub(super) fn paths_to(&self, server: &Server) -> Vec<Vec<usize>> {
        if self.server.is(server) {
            return vec![Vec::new()];
        }
        let below = self.mounts.iter().enumerate().flat_map(|(at, (_, tree))| {
            tree.paths_to(server).into_iter().map(move |rest| [vec![at], rest].concat())
        });
        below.collect()
    }

    /// One way down to `server` that another replica can follow, even if it has other mounts too. Each
    /// step is a prefix, and how many earlier mounts have that prefix.
    pub(super) fn steps_to(&self, server: &Server) -> Option<Vec<(String, usize)>> {
        let mut tree = self;
        let step = |at: usize| {
            let (prefix, below) = &tree.mounts[at];
            let earlier = tree.mounts[..at].iter().filter(|it| it.0 == *prefix).count();
            tree = below;
            (prefix.to_string(), earlier)
        };
        Some(self.paths_to(server).into_iter().next()?.into_iter().map(step).collect())
    }

    /// The server that these steps lead to.
    pub(super) fn at(&self, steps: &[(String, usize)]) -> Option<&Server> {
        let Some(((prefix, earlier), rest)) = steps.split_first() else {
            return Some(&self.server);
        };
        self.mounts.iter().filter(|it| *it.0 == **prefix).nth(*earlier)?.1.at(rest)
    }

    /// The servers that a read of `uri` may reach.
    pub(super) fn owners(&self, uri: &str) -> Vec<&Server> {
        // Without mounts there is no choice, and no template need be matched.
        if self.mounts.is_empty() {
            return vec![&self.server];
        }
        match &self.whole().mounts_for(uri)[..] {
            [] => vec![&self.server],
            mounts => mounts.iter().flat_map(|at| self.mounts[*at].1.owners(uri)).collect(),
        }
    }
}
