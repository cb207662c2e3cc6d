//! The latest list of tools in one life of the server, and which tools it marks read-only.

use std::collections::{BTreeMap, BTreeSet};

use mcp_proto::Json;

const MAX_PAGES: usize = 32;
const MAX_TOOLS: usize = 1024;

#[derive(Default)]
pub(super) struct Catalog {
    /// The entries as they came, whether or not they are well formed.
    pub(super) entries: Vec<Json>,
    /// Some of the list was not read, and may repeat any name.
    pub(super) is_cut: bool,
    /// The list has changed since it was asked for.
    pub(super) is_stale: bool,
    first_page: Option<Json>,
    pages: usize,
    /// How many entries have each name.
    names: BTreeMap<String, usize>,
    marked: BTreeSet<String>,
}

impl Catalog {
    /// Takes a page, and gives the cursor of the next if that is to be read. `is_declared` if the
    /// server says that it has tools.
    pub(super) fn add_page<'a>(&mut self, page: &'a Json, is_declared: bool) -> Option<&'a str> {
        let Some(listed) = page["tools"].as_array() else {
            self.is_cut = is_declared || self.pages > 0;
            return None;
        };
        let room = MAX_TOOLS - self.entries.len();
        for entry in listed.iter().take(room) {
            if let Some(name) = entry["name"].as_str() {
                *self.names.entry(name.into()).or_default() += 1;
                let is_marked = entry["annotations"]["readOnlyHint"] == Json::Bool(true);
                self.marked.extend(is_marked.then(|| name.into()));
            }
            self.entries.push(entry.clone());
        }
        self.pages += 1;
        let next = page["nextCursor"].as_str();
        self.is_cut = listed.len() > room || (next.is_some() && self.pages == MAX_PAGES);
        next.filter(|_| !self.is_cut)
    }

    /// Takes note of the tools of a first page, which each probe brings too.
    pub(super) fn compare(&mut self, tools: &Json) {
        self.is_stale |= self.first_page.get_or_insert_with(|| tools.clone()) != tools;
    }

    pub(super) fn is_repeated(&self, name: &str) -> bool {
        self.names.get(name).is_some_and(|count| *count > 1)
    }

    /// Why a tool that the user has not named may not be called, if it may not.
    pub(super) fn objection(&self, name: &str) -> Option<&'static str> {
        Some(match () {
            () if !self.marked.contains(name) => "it is not marked read-only",
            // Of two tools with one name, the one that runs may not be the one that is marked.
            () if self.is_repeated(name) => "several tools have its name",
            () if self.is_cut => "the list of tools was not read to its end",
            () => return None,
        })
    }
}
