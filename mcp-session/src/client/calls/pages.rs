//! Joining the pages of a list.

use alloc::{
    collections::BTreeSet,
    format,
    string::{String, ToString},
    vec::Vec,
};

use mcp_proto::{Charge, Json, Object, Share};

use crate::{Error, ErrorKind};

const ENTRY: usize = 96;

#[derive(Debug)]
pub(in crate::client) struct Pages {
    member: &'static str,
    /// The first page, which lends the whole its other members.
    first: Option<Object>,
    items: Vec<Json>,
    names: BTreeSet<String>,
    cursors: BTreeSet<String>,
    count: usize,
    charge: Option<Charge>,
}

pub(super) enum Page {
    Last(Object),
    Before(String),
}

impl Pages {
    pub(super) fn new(member: &'static str) -> Self {
        let (names, cursors) = Default::default();
        Self { member, first: None, items: Vec::new(), names, cursors, count: 0, charge: None }
    }

    pub(super) fn add(
        &mut self,
        mut page: Object,
        limit: usize,
        share: &Share,
    ) -> Result<Page, Error> {
        let cursor = page["nextCursor"].as_str().map(String::from);
        if cursor.is_none() && self.first.is_none() {
            return Ok(Page::Last(page));
        }
        let (before, charge) =
            (self.items.len(), self.charge.get_or_insert_with(|| share.charge()));
        let items = page[self.member].as_array().unwrap_or_default();
        // Each item also has a place in the list and in the set of names.
        let names: usize =
            items.iter().map(|it| key(it).map_or_else(|| it.weight(), str::len) + ENTRY).sum();
        charge
            .grow(page.weight() + names)
            .map_err(|shortage| Error::new(ErrorKind::Limit, format!("the list {shortage}")))?;
        match page.get_mut(self.member).map(core::mem::take).unwrap_or_default() {
            Json::Null => {}
            Json::Array(items) => {
                self.items.extend(items.into_iter().filter(|item| self.names.insert(name(item))));
            }
            _ => {
                let message = format!("a page's `{}` is not an array", self.member);
                return Err(Error::new(ErrorKind::Protocol, message));
            }
        }
        let mut whole = match self.first.take() {
            Some(first) => with_strictest_hints(first, &page),
            None => page,
        };
        self.count += 1;

        // Some servers give the same cursor on every page, and of those some do move on.
        let grew = self.items.len() > before;
        let Some(cursor) = cursor.filter(|cursor| self.cursors.insert(cursor.clone()) || grew)
        else {
            whole.remove("nextCursor");
            return Ok(Page::Last(whole.with(self.member, core::mem::take(&mut self.items))));
        };
        if self.count >= limit {
            let message = format!("the list has more than {limit} pages; raise `max_pages`");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        self.first = Some(whole);
        Ok(Page::Before(cursor))
    }
}

fn key(item: &Json) -> Option<&str> {
    ["uri", "uriTemplate", "name"].into_iter().find_map(|key| item[key].as_str())
}

fn name(item: &Json) -> String {
    key(item).map_or_else(|| item.to_string(), String::from)
}

/// The whole may be cached only as long and as widely as each page.
fn with_strictest_hints(mut whole: Object, page: &Object) -> Object {
    if let Some(ttl) = whole["ttlMs"].as_u64() {
        whole.insert("ttlMs", ttl.min(page["ttlMs"].as_u64().unwrap_or(0)));
    }
    if page["cacheScope"] == "private" {
        whole.insert("cacheScope", "private");
    }
    whole
}
