//! A JSON Schema as a graph of the keywords that are well formed, in the words of draft 2020-12.
//!
//! Everything else in the crate works on this, and so never meets an older draft, a malformed
//! keyword, a reference that must be looked up, or a loop that does not descend into the value.

mod alternatives;
mod keywords;
mod lint;
mod read;
mod references;
mod render;
mod types;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};
use core::ops::Index;

use mcp_proto::Json;

pub(crate) use self::alternatives::{Alternative, MAX_GUESSES};
pub use self::lint::{Lint, lint};
pub(crate) use self::types::Types;
use crate::budget::{Budget, Exhausted};

/// Names one subschema of a [`Schema`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(usize);

impl Id {
    pub(crate) const ROOT: Self = Self(0);
}

#[derive(Clone, Debug)]
pub(crate) struct Schema {
    nodes: Vec<Node>,
    /// Roughly the length of its text, which budgets are a multiple of.
    pub(crate) size: usize,
}

/// One subschema. `true` has no keywords, and `false` has a `type` that allows nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) keywords: Vec<(&'static str, Value)>,
    /// The last word of a `$ref` that leads here.
    pub(crate) name: Option<String>,
}

/// What follows a keyword. A `$ref` that leads nowhere is `Plain`, and nothing can be judged by it.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Plain(Json),
    Types(Types),
    One(Id),
    List(Vec<Id>),
    Map(Map),
}

/// Subschemas by name, in the order in which they were written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Map {
    entries: Vec<(String, Id)>,
    places: BTreeMap<String, usize>,
}

impl Schema {
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (Id, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (Id(index), node))
    }

    /// Takes out each keyword for which `keeps` says no.
    pub(crate) fn retain(&mut self, mut keeps: impl FnMut(&str, &Value) -> bool) {
        for node in &mut self.nodes {
            node.keywords.retain(|(keyword, value)| keeps(keyword, value));
        }
    }

    /// Adds `starts` to `found`, and all that they lead to through the keywords in `through`.
    pub(crate) fn reach(
        &self,
        found: &mut Vec<Id>,
        starts: &[Id],
        through: &[&str],
        budget: &mut Budget,
    ) -> Result<(), Exhausted> {
        budget.spend(found.len())?;
        let mut seen: BTreeSet<_> = found.iter().copied().collect();
        let mut pending: Vec<_> = starts.iter().rev().copied().collect();
        while let Some(id) = pending.pop() {
            budget.spend(1)?;
            if seen.insert(id) {
                found.push(id);
                let next = self[id].subschemas(through).collect::<Vec<_>>();
                pending.extend(next.into_iter().rev());
            }
        }
        Ok(())
    }

    /// All subschemas that may apply to a value to which `ids` apply.
    pub(crate) fn in_place(&self, ids: &[Id], budget: &mut Budget) -> Result<Vec<Id>, Exhausted> {
        let mut found = Vec::new();
        self.reach(&mut found, ids, keywords::IN_PLACE, budget).map(|()| found)
    }
}

impl Index<Id> for Schema {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0]
    }
}

impl Node {
    pub(crate) fn get(&self, keyword: &str) -> Option<&Value> {
        self.keywords.iter().find(|(name, _)| *name == keyword).map(|(_, value)| value)
    }

    pub(crate) fn has_any(&self, keywords: &[&str]) -> bool {
        self.keywords.iter().any(|(name, _)| keywords.contains(name))
    }

    pub(crate) fn plain(&self, keyword: &str) -> Option<&Json> {
        if let Some(Value::Plain(json)) = self.get(keyword) { Some(json) } else { None }
    }

    pub(crate) fn one(&self, keyword: &str) -> Option<Id> {
        if let Some(Value::One(id)) = self.get(keyword) { Some(*id) } else { None }
    }

    pub(crate) fn list(&self, keyword: &str) -> &[Id] {
        if let Some(Value::List(ids)) = self.get(keyword) { ids } else { &[] }
    }

    pub(crate) fn map(&self, keyword: &str) -> &[(String, Id)] {
        if let Some(Value::Map(map)) = self.get(keyword) { &map.entries } else { &[] }
    }

    pub(crate) fn property(&self, name: &str) -> Option<Id> {
        let Some(Value::Map(map)) = self.get("properties") else { return None };
        map.places.get(name).map(|&place| map.entries[place].1)
    }

    /// The subschema of an array's item at `index`.
    pub(crate) fn item(&self, index: usize) -> Option<Id> {
        self.list("prefixItems").get(index).copied().or_else(|| self.one("items"))
    }

    pub(crate) fn types(&self) -> Types {
        if let Some(Value::Types(types)) = self.get("type") { *types } else { Types::ALL }
    }

    pub(crate) fn is_false(&self) -> bool {
        self.types() == Types::NONE
    }

    /// The values of its `const` or `enum`.
    pub(crate) fn values(&self) -> Option<&[Json]> {
        self.plain("const").map(core::slice::from_ref).or_else(|| self.plain("enum")?.as_array())
    }

    pub(crate) fn required(&self) -> impl Iterator<Item = &str> {
        strings(self.plain("required").unwrap_or(&Json::Null))
    }

    /// The subschemas under any of these keywords.
    pub(crate) fn subschemas(&self, keywords: &[&str]) -> impl Iterator<Item = Id> {
        let chosen = self.keywords.iter().filter(|(name, _)| keywords.contains(name));
        chosen.flat_map(|(_, value)| {
            let (ids, entries): (&[Id], &[(String, Id)]) = match value {
                Value::One(id) => (core::slice::from_ref(id), &[]),
                Value::List(ids) => (ids, &[]),
                Value::Map(map) => (&[], &map.entries),
                Value::Plain(_) | Value::Types(_) => (&[], &[]),
            };
            ids.iter().copied().chain(entries.iter().map(|(_, id)| *id))
        })
    }
}

impl Map {
    /// The last of two entries with one name counts.
    fn insert(&mut self, name: &str, id: Id) {
        match self.places.get(name) {
            Some(&place) => self.entries[place].1 = id,
            None => {
                self.places.insert(name.into(), self.entries.len());
                self.entries.push((name.into(), id));
            }
        }
    }

    pub(crate) fn entries(&self) -> &[(String, Id)] {
        &self.entries
    }
}

/// The strings in an array.
pub(crate) fn strings(list: &Json) -> impl Iterator<Item = &str> {
    list.as_array().unwrap_or_default().iter().filter_map(Json::as_str)
}
