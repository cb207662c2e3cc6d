//! What one caller sees of a server and of the servers that are mounted in it.
//!
//! A name belongs to the first catalog that has it, whoever asks: the server's own, and then those
//! of its mounts in order. The item is visible if each rule on the way to that catalog allows it.

mod news;
mod route;
mod skills;

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::fmt;

use mcp_proto::{Json, method};
pub use route::Destination;

use super::{
    catalog::{Catalog, decoded},
    item::{Item, ItemKind, lead},
};

type Rule<'a> = Box<dyn Fn(&Item<'_>) -> bool + 'a>;

/// A catalog, with its rule for one caller and its mounts.
pub struct View<'a, H> {
    catalog: &'a Catalog<H>,
    rule: Option<Rule<'a>>,
    mounts: Vec<(&'a str, View<'a, H>)>,
}

/// Where something is, and whether the caller may know of it.
#[derive(Clone, Copy)]
struct Found {
    /// The mount that has it, or `None` for the view's own catalog.
    mount: Option<usize>,
    is_visible: bool,
}

type Entries<'a> = Box<dyn Iterator<Item = (Item<'a>, bool)> + 'a>;

impl<'a, H> View<'a, H> {
    /// A view with each mount under its prefix.
    pub fn new(
        catalog: &'a Catalog<H>,
        rule: Option<Rule<'a>>,
        mounts: Vec<(&'a str, Self)>,
    ) -> Self {
        Self { catalog, rule, mounts }
    }

    /// The visible items of one kind in the order of their names, from after a name or from the start.
    pub fn items(
        &self,
        kind: ItemKind,
        after: Option<&str>,
    ) -> impl Iterator<Item = Item<'_>> + use<'_, 'a, H> {
        self.entries(kind, after).filter_map(|(item, is_visible)| is_visible.then_some(item))
    }

    /// The definition of a visible tool.
    pub fn tool(&self, name: &str) -> Option<&'a Arc<Json>> {
        self.find(ItemKind::Tool, name).filter(|it| it.1.is_visible).map(|it| it.0)
    }

    /// Whether a read of this URI would reach a handler.
    pub fn can_read(&self, uri: &str) -> bool {
        match self.resource(uri) {
            Some(found) => found.is_visible,
            None => self.reads_unlisted(&decoded(uri)),
        }
    }

    /// Whether the caller may be told that a resource has changed, which may have been removed.
    fn may_hear_of(&self, uri: &str) -> bool {
        self.resource(uri).map_or_else(|| self.allows_unlisted(&decoded(uri)), |it| it.is_visible)
    }

    /// The mounts that a read of this URI may go to.
    pub fn mounts_for(&self, uri: &str) -> Vec<usize> {
        match self.resource(uri) {
            Some(found) => found.mount.into_iter().collect(),
            None => self.readers(&decoded(uri)).collect(),
        }
    }

    fn has_rule(&self) -> bool {
        self.rule.is_some() || self.mounts.iter().any(|(_, view)| view.has_rule())
    }

    fn allows(&self, item: &Item<'_>) -> bool {
        self.rule.as_ref().is_none_or(|rule| rule(item) && self.allows_skills_around(item, rule))
    }

    /// Whether the rule allows something that has no definition.
    fn allows_name(&self, kind: ItemKind, name: &str) -> bool {
        self.allows(&Item::new(kind, name, &Json::Null))
    }

    /// As that, for a decoded URI, which must not be another spelling of a hidden resource.
    fn allows_unlisted(&self, uri: &str) -> bool {
        let spellings = self.spellings(uri).into_iter().chain([uri]);
        let listed = spellings.filter_map(|it| self.find(ItemKind::Resource, it));
        let verdict = listed.map(|it| it.1.is_visible).reduce(|all, it| all && it);
        verdict.unwrap_or_else(|| self.allows_name(ItemKind::Resource, uri))
    }

    fn spellings(&self, decoded: &str) -> Vec<&'a str> {
        let mounted = self.mounts.iter().flat_map(|it| it.1.spellings(decoded));
        self.catalog.spellings(decoded).chain(mounted).collect()
    }

    /// The handler that serves a method in place of the catalogs.
    fn method(&self, method: &str) -> Option<&'a H> {
        let fallback = || self.catalog.method("*").filter(|_| !self.has_items_for(method));
        self.catalog.method(method).or_else(fallback)
    }

    fn has_items_for(&self, method: &str) -> bool {
        self.catalog.has_items_for(method)
            || self.mounts.iter().any(|it| it.1.has_items_for(method))
    }

    /// Whether a `method` would be asked for a decoded URI that no catalog has.
    fn reads_unlisted(&self, uri: &str) -> bool {
        let has_reader =
            self.method(method::READ_RESOURCE).is_some() || self.readers(uri).next().is_some();
        has_reader && self.allows_unlisted(uri)
    }

    fn readers(&self, uri: &str) -> impl Iterator<Item = usize> {
        (0..self.mounts.len()).filter(move |index| self.mounts[*index].1.reads_unlisted(uri))
    }

    fn find(&self, kind: ItemKind, name: &str) -> Option<(&'a Arc<Json>, Found)> {
        let in_mounts = || {
            self.mounts.iter().enumerate().find_map(|(index, (prefix, view))| {
                let (definition, found) = view.find(kind, kind.strip(prefix, name)?)?;
                Some((definition, Found { mount: Some(index), ..found }))
            })
        };
        let own = self.catalog.definition(kind, name);
        let (definition, mut found) =
            own.map(|it| (it, Found { mount: None, is_visible: true })).or_else(in_mounts)?;
        found.is_visible = found.is_visible && self.allows(&Item::new(kind, name, definition));
        Some((definition, found))
    }

    /// The resource with this URI, or else the template that it is meant for.
    fn resource(&self, uri: &str) -> Option<Found> {
        let listed = self.find(ItemKind::Resource, uri).map(|it| it.1);
        listed.or_else(|| self.template(uri, &decoded(uri)).map(|it| it.2))
    }

    /// The text and the specificity of the template that a URI is meant for.
    fn template(&self, uri: &str, decoded: &str) -> Option<(&'a str, usize, Found)> {
        let own = self.catalog.template_for(uri);
        let own = own.map(|it| (it.text, it.specificity, Found { mount: None, is_visible: true }));
        let mounted = self.mounts.iter().enumerate().filter_map(|(index, (_, view))| {
            let (text, specificity, found) = view.template(uri, decoded)?;
            Some((text, specificity, Found { mount: Some(index), ..found }))
        });
        let (text, specificity, mut found) =
            own.into_iter().chain(mounted).min_by_key(|it| core::cmp::Reverse(it.1))?;
        found.is_visible = found.is_visible
            && self.find(ItemKind::ResourceTemplate, text).is_some_and(|it| it.1.is_visible)
            && self.allows_unlisted(decoded);
        Some((text, specificity, found))
    }

    /// The items of one kind, each with whether it is visible. A hidden one still owns its name.
    fn entries(&self, kind: ItemKind, after: Option<&str>) -> Entries<'_> {
        let own: Entries<'_> = Box::new(self.catalog.items(kind, after).map(|item| (item, true)));
        let mounted = self.mounts.iter().filter_map(|(prefix, view)| {
            let after = match after.map(|after| (after, kind.strip(prefix, after))) {
                Some((after, None)) if *after > *lead(prefix) => return None,
                after => after.and_then(|(_, stripped)| stripped),
            };
            let entries = view.entries(kind, after).map(|(item, seen)| (item.under(prefix), seen));
            Some(Box::new(entries) as Entries<'_>)
        });
        let mut sources: Vec<_> =
            [own].into_iter().chain(mounted).map(Iterator::peekable).collect();
        Box::new(core::iter::from_fn(move || {
            let names = sources.iter_mut().enumerate();
            let (_, first) = names.filter_map(|(at, it)| Some((it.peek()?.0.name(), at))).min()?;
            let (item, is_visible) = sources[first].next()?;
            sources.iter_mut().for_each(|it| drop(it.next_if(|other| other.0.name == item.name)));
            let is_visible = is_visible && self.allows(&item);
            Some((item, is_visible))
        }))
    }
}

impl<H> fmt::Debug for View<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("mounts", &self.mounts).finish_non_exhaustive()
    }
}
