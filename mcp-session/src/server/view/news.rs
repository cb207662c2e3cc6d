//! Whether a caller may be told of a change in a server that is mounted somewhere in its view.
//!
//! A *path* leads from a view to that server, by the place of each mount among its siblings.

use super::View;
use crate::server::item::Item;

impl<H> View<'_, H> {
    /// Whether every rule on `path` allows an item that the server at its end has gained or lost.
    pub fn may_hear_of_item(&self, path: &[usize], item: Item<'_>) -> bool {
        self.passed_up(path, item).is_some()
    }

    /// As that, for an item of a server that it has mounted or unmounted. The skills of one that is
    /// gone are known only to `mounted`.
    pub fn may_hear_of_mounted(
        &self,
        path: &[usize],
        mounted: &View<'_, H>,
        item: &Item<'_>,
    ) -> bool {
        let may_hear = |item: &Item<'_>| self.may_hear_of_item(path, item.clone());
        may_hear(item) && mounted.allows_skills_around(item, &may_hear)
    }

    /// Whether every server on `path` lets the caller know that a resource has changed.
    pub fn may_hear_of_resource(&self, path: &[usize], uri: &str) -> bool {
        let below = |(at, rest): (&usize, _)| self.mounts[*at].1.may_hear_of_resource(rest, uri);
        self.may_hear_of(uri) && path.split_first().is_none_or(below)
    }

    /// The item under the name that it has here, if it is allowed all the way.
    fn passed_up<'i>(&self, path: &[usize], mut item: Item<'i>) -> Option<Item<'i>> {
        if let Some((at, rest)) = path.split_first() {
            let (prefix, view) = &self.mounts[*at];
            item = view.passed_up(rest, item)?.under(prefix);
        }
        self.allows(&item).then_some(item)
    }
}
