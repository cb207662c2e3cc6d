//! Keeping a copy of one of a server's lists: what has changed in it, and how soon to read it again.

use alloc::{
    boxed::Box,
    collections::BTreeMap,
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::{mem, time::Duration};

use mcp_proto::{
    Json, Object, method,
    types::{Change, Feature, Prompt, Resource, ResourceTemplate, ServerCapabilities, Tool},
};

use crate::{
    server::{Catalog, UriTemplate, digest::digest},
    supervisor::Backoff,
};

/// The least time between two readings, so that a burst of changes costs few.
const PAUSE: Duration = Duration::from_millis(50);
/// The most. It is reached by a server that announces a change whenever it is listed.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long a list is kept if its server neither says so nor announces changes.
const DEFAULT_TTL: Duration = Duration::from_secs(300);
/// A list is kept this long even if its server allows no caching at all.
const SHORTEST_TTL: Duration = Duration::from_secs(30);

/// One of a server's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// Its tools.
    Tools,
    /// Its prompts.
    Prompts,
    /// Its resources and resource templates, which change together.
    Resources,
}

impl List {
    /// All of them, in the order of their discriminants.
    pub const ALL: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    /// The methods that read it.
    pub fn methods(self) -> &'static [&'static str] {
        match self {
            Self::Tools => &[method::LIST_TOOLS],
            Self::Prompts => &[method::LIST_PROMPTS],
            Self::Resources => &[method::LIST_RESOURCES, method::LIST_RESOURCE_TEMPLATES],
        }
    }

    /// What says that it has changed.
    pub fn change(self) -> Change {
        match self {
            Self::Tools => Change::Tools,
            Self::Prompts => Change::Prompts,
            Self::Resources => Change::Resources,
        }
    }

    /// Whether to ask a server for it. Some servers have tools that they do not declare.
    pub fn is_offered(self, offers: &ServerCapabilities) -> bool {
        self == Self::Tools || self.feature(offers).is_some()
    }

    fn feature(self, offers: &ServerCapabilities) -> Option<&Feature> {
        match self {
            Self::Tools => offers.tools.as_ref(),
            Self::Prompts => offers.prompts.as_ref(),
            Self::Resources => offers.resources.as_ref(),
        }
    }

    /// Whether a server says that it announces changes to it.
    pub fn is_announced(self, offers: &ServerCapabilities) -> bool {
        self.feature(offers).is_some_and(|it| it.list_changed == Some(true))
    }
}

/// A definition that a catalog can hold.
#[derive(Debug)]
enum Item {
    Tool(Box<Tool>),
    Prompt(Box<Prompt>),
    Resource(Box<Resource>),
    /// A resource template that URIs can be matched against.
    Template(Box<ResourceTemplate>),
}

impl Item {
    fn read(method: &str, json: Json) -> Result<Self, String> {
        let item = match method {
            method::LIST_TOOLS => json.try_into().map(|it| Self::Tool(Box::new(it))),
            method::LIST_PROMPTS => json.try_into().map(|it| Self::Prompt(Box::new(it))),
            method::LIST_RESOURCES => json.try_into().map(|it| Self::Resource(Box::new(it))),
            _ => json.try_into().map(|it| Self::Template(Box::new(it))),
        };
        let item = item.map_err(|error| error.to_string())?;
        if let Self::Template(it) = &item {
            it.uri_template.parse::<UriTemplate>().map_err(|error| error.to_string())?;
        }
        Ok(item)
    }

    fn key(&self) -> &str {
        match self {
            Self::Tool(it) => &it.name,
            Self::Prompt(it) => &it.name,
            Self::Resource(it) => &it.uri,
            Self::Template(it) => &it.uri_template,
        }
    }
}

/// What is known of one list from its last reading.
#[derive(Debug)]
pub struct Listing {
    list: List,
    /// The digest of each definition, by its name or URI.
    digests: BTreeMap<String, String>,
    left_out: Option<String>,
    pause: Duration,
    ttl: Duration,
    faults: u32,
}

/// How a list differs from its last reading.
#[derive(Debug)]
pub struct Difference {
    list: List,
    removed: Vec<String>,
    added: Vec<Item>,
    /// What could not be copied, unless the last reading said the same.
    pub left_out: Option<String>,
}

impl Listing {
    /// A list that has not been read.
    pub fn new(list: List) -> Self {
        Self {
            list,
            digests: BTreeMap::new(),
            left_out: None,
            pause: PAUSE,
            ttl: DEFAULT_TTL,
            faults: 0,
        }
    }

    /// Takes the result of each of the list's methods. Of two items with one name, the first counts.
    pub fn handle_results(&mut self, results: Vec<(&str, Object)>) -> Difference {
        let (mut old, mut added, mut removed) =
            (mem::take(&mut self.digests), Vec::new(), Vec::new());
        let ttl = results.iter().filter_map(|(_, result)| result["ttlMs"].as_u64()).min();
        self.ttl = ttl.map_or(DEFAULT_TTL, Duration::from_millis).max(SHORTEST_TTL);
        let (mut unfit, mut first_unfit) = (0, None);
        for (method, mut result) in results {
            let items = result.remove(method::list_member(method).unwrap_or_default());
            let Some(Json::Array(items)) = items else { continue };
            for json in items {
                let digest = json.as_object().map(|it| digest(method, it, &[])).unwrap_or_default();
                match Item::read(method, json) {
                    Ok(item) if self.digests.contains_key(item.key()) => {}
                    Ok(item) => {
                        let before = old.remove_entry(item.key());
                        let is_same = before.as_ref().is_some_and(|(_, it)| *it == digest);
                        self.digests.insert(item.key().into(), digest);
                        if !is_same {
                            removed.extend(before.map(|(key, _)| key));
                            added.push(item);
                        }
                    }
                    Err(why) => {
                        unfit += 1;
                        first_unfit.get_or_insert((method, why));
                    }
                }
            }
        }
        removed.extend(old.into_keys());
        let left_out = first_unfit.map(|(method, why)| {
            format!("left out {unfit} of the items of `{method}`: {why:.200}")
        });
        let is_news = mem::replace(&mut self.left_out, left_out.clone()) != left_out;
        let left_out = left_out.filter(|_| is_news);
        let difference = Difference { list: self.list, removed, added, left_out };
        self.pause = if difference.is_empty() { LONGEST_PAUSE.min(self.pause * 2) } else { PAUSE };
        self.faults = 0;
        difference
    }

    /// A reading has failed, so the copy stays as it is. Says whether the one before had not.
    pub fn handle_failure(&mut self) -> bool {
        self.faults = self.faults.saturating_add(1);
        self.faults == 1
    }

    /// How long the copy is good for, where the server does not announce changes.
    pub fn ttl(&self) -> Duration {
        self.ttl
    }

    /// How long to wait before the next reading. `seed` spreads the retries of failed ones.
    pub fn pause(&self, seed: u64) -> Duration {
        self.pause.max(Backoff::default().delay(self.faults, seed))
    }
}

impl Difference {
    /// Whether nothing has changed.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// Brings a catalog up to date, with `handler` for each item, and gives the displaced handlers.
    pub fn apply<H: Clone>(self, catalog: &mut Catalog<H>, handler: &H) -> Vec<H> {
        let mut displaced = Vec::new();
        displaced.extend(self.removed.iter().filter_map(|key| match self.list {
            List::Tools => catalog.remove_tool(key),
            List::Prompts => catalog.remove_prompt(key),
            List::Resources => catalog.remove_resource(key),
        }));
        displaced.extend(self.added.into_iter().filter_map(|item| match item {
            Item::Tool(it) => catalog.set_tool(*it, handler.clone()),
            Item::Prompt(it) => catalog.set_prompt(*it, handler.clone()),
            Item::Resource(it) => catalog.set_resource(*it, handler.clone()),
            Item::Template(it) => catalog.set_template(*it, handler.clone()).ok().flatten(),
        }));
        displaced
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    fn read(listing: &mut Listing, method: &'static str, items: &str) -> Difference {
        let member = method::list_member(method).unwrap();
        let result = Object::new().with(member, items.parse::<Json>().unwrap());
        listing.handle_results(vec![(method, result)])
    }

    #[test]
    fn only_another_set_of_definitions_is_a_change() {
        let (mut listing, mut catalog) = (Listing::new(List::Tools), Catalog::default());
        let mut changes = |items| {
            let difference = read(&mut listing, method::LIST_TOOLS, items);
            let is_change = !difference.is_empty();
            difference.apply(&mut catalog, &());
            (is_change, ["a", "b"].map(|name| catalog.tool(name).and_then(|it| it["x"].as_u64())))
        };
        assert_eq!(
            changes(r#"[{"name":"a","x":1},{"name":"b","x":2}]"#),
            (true, [Some(1), Some(2)])
        );
        let reordered = r#"[{"x":2,"name":"b"},{"name":"a","x":1},{"name":"a","x":9}]"#;
        assert_eq!(changes(reordered), (false, [Some(1), Some(2)]));
        assert_eq!(
            changes(r#"[{"name":"a","x":3},{"name":"b","x":2}]"#),
            (true, [Some(3), Some(2)])
        );
        assert_eq!(changes(r#"[{"name":"b","x":2}]"#), (true, [None, Some(2)]));
    }

    #[test]
    fn an_item_that_cannot_be_held_is_named_once_and_costs_no_other() {
        let mut listing = Listing::new(List::Resources);
        let items =
            r#"[{"name":"a","uriTemplate":"a://{x"},7,{"name":"b","uriTemplate":"b://{x}"}]"#;
        let first = read(&mut listing, method::LIST_RESOURCE_TEMPLATES, items);
        let left_out = first.left_out.unwrap();
        assert!(left_out.starts_with("left out 2 ") && left_out.contains("a://{x"), "{left_out}");
        assert_eq!(first.added.iter().map(Item::key).collect::<Vec<_>>(), ["b://{x}"]);
        assert_eq!(read(&mut listing, method::LIST_RESOURCE_TEMPLATES, items).left_out, None);
    }

    #[test]
    fn readings_that_fail_or_find_nothing_are_spaced_out_until_one_finds_a_change() {
        let mut listing = Listing::new(List::Tools);
        (0..10).for_each(|_| drop(read(&mut listing, method::LIST_TOOLS, "[]")));
        assert_eq!(listing.pause(0), LONGEST_PAUSE);
        assert_eq!((0..20).filter(|_| listing.handle_failure()).count(), 1);
        assert!(listing.pause(0) >= Backoff::default().longest / 2);
        read(&mut listing, method::LIST_TOOLS, r#"[{"name":"a"}]"#);
        assert_eq!(listing.pause(0), PAUSE);
    }
}
