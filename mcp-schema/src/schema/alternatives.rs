//! A schema as a choice among alternatives, in each of which `$ref`, `allOf`, `anyOf` and `oneOf`
//! have been multiplied out into a plain list of subschemas that all apply.

use alloc::collections::BTreeSet;
use alloc::{vec, vec::Vec};

use mcp_proto::Json;

use super::{Id, Node, Schema, Types};
use crate::budget::{Budget, Exhausted};
use crate::pattern::Patterns;
use crate::value::{canonical, size};

const CONJUNCTIONS: &[&str] = &["$ref", "allOf"];
const UNIONS: [&str; 2] = ["anyOf", "oneOf"];
const CONDITIONALS: &[&str] = &["then", "else", "dependentSchemas"];
/// How many of the subschemas that may apply to one member are considered.
pub(crate) const MAX_GUESSES: usize = 8;
/// How many more alternatives than branches there may be, when unions multiply each other.
const MAX_PRODUCT: usize = 32;

pub(crate) struct Alternative<'a> {
    schema: &'a Schema,
    /// The subschemas that all apply.
    pub(crate) parts: Vec<Id>,
    /// How many of the first parts every alternative has.
    pub(crate) shared: usize,
    /// Whether no branch of its unions was chosen, because there were too many ways to choose.
    pub(crate) has_unions: bool,
    /// The subschemas that apply to some of its values. They may name more properties.
    conditional: Vec<Id>,
}

impl Schema {
    /// The ways in which a value can fit all of `ids`. Those whose types contradict each other are
    /// left out. A value that fits one of them may still break a `not`, an `if` or a `oneOf`.
    pub(crate) fn alternatives(
        &self,
        ids: &[Id],
        budget: &mut Budget,
    ) -> Result<Vec<Alternative<'_>>, Exhausted> {
        let mut base = Vec::new();
        self.reach(&mut base, ids, CONJUNCTIONS, budget)?;
        let shared = base.len();
        let (choices, has_unions) = match self.choose(base.clone(), budget)? {
            Some(choices) => (choices, false),
            None => (vec![base], true),
        };
        let mut alternatives = Vec::new();
        for parts in choices {
            let branching = [CONDITIONALS, if has_unions { &UNIONS } else { &[] }].concat();
            let branches = parts.iter().flat_map(|&id| self[id].subschemas(&branching));
            let conditional = self.in_place(&branches.collect::<Vec<_>>(), budget)?;
            alternatives.push(Alternative { schema: self, parts, shared, has_unions, conditional });
        }
        alternatives.retain(|alternative| alternative.types() != Types::NONE);
        Ok(alternatives)
    }

    /// Chooses a branch of each union in every way, unless there are too many.
    fn choose(
        &self,
        base: Vec<Id>,
        budget: &mut Budget,
    ) -> Result<Option<Vec<Vec<Id>>>, Exhausted> {
        let (mut chosen, mut pending, mut seen) = (Vec::new(), vec![(base, 0)], BTreeSet::new());
        while let Some((parts, done)) = pending.pop() {
            let unions = parts.iter().flat_map(|&id| UNIONS.map(|union| self[id].list(union)));
            let next = unions.enumerate().skip(done).find(|(_, branches)| !branches.is_empty());
            let Some((place, branches)) = next else {
                chosen.push(parts);
                continue;
            };
            budget.spend(branches.len())?;
            seen.extend(branches.iter().copied());
            if chosen.len() + pending.len() + branches.len() > MAX_PRODUCT + seen.len() {
                return Ok(None);
            }
            for &branch in branches.iter().rev() {
                let mut parts = parts.clone();
                self.reach(&mut parts, &[branch], CONJUNCTIONS, budget)?;
                pending.push((parts, place + 1));
            }
        }
        Ok(Some(chosen))
    }
}

impl<'a> Alternative<'a> {
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &'a Node> + Clone {
        self.parts.iter().map(|&id| &self.schema[id])
    }

    pub(crate) fn types(&self) -> Types {
        self.nodes().fold(Types::ALL, |types, node| types & node.types())
    }

    /// The only values that it may have, if it has an `enum` or a `const`.
    pub(crate) fn values(&self, budget: &mut Budget) -> Result<Option<Vec<&'a Json>>, Exhausted> {
        let mut common: Option<Vec<&Json>> = None;
        for values in self.nodes().filter_map(Node::values) {
            budget.spend(values.iter().map(size).sum())?;
            let mut allowed: BTreeSet<_> = values.iter().map(canonical).collect();
            let common = common.get_or_insert_with(|| values.iter().collect());
            common.retain(|value| allowed.remove(&canonical(value)));
        }
        let types = self.types();
        Ok(common.map(|values| values.into_iter().filter(|it| types.allows(it)).collect()))
    }

    pub(crate) fn required(&self, budget: &mut Budget) -> Result<BTreeSet<&'a str>, Exhausted> {
        let required: Vec<_> = self.nodes().flat_map(Node::required).collect();
        budget.spend(self.parts.len() + required.len()).map(|()| required.into_iter().collect())
    }

    /// The names of the properties that it knows of, each once and in order.
    pub(crate) fn properties(&self, budget: &mut Budget) -> Result<Vec<&'a str>, Exhausted> {
        let nodes = self.nodes().chain(self.conditional.iter().map(|&id| &self.schema[id]));
        let described = nodes.flat_map(|node| node.map("properties")).map(|it| it.0.as_str());
        let mut names: Vec<_> = described.chain(self.nodes().flat_map(Node::required)).collect();
        budget.spend(names.iter().map(|name| 1 + name.len()).sum())?;
        let mut seen = BTreeSet::new();
        names.retain(|name| seen.insert(*name));
        Ok(names)
    }

    /// Whether it says that an object may have members besides its properties.
    pub(crate) fn invites_other_members(&self) -> bool {
        let keywords = ["additionalProperties", "patternProperties", "unevaluatedProperties"];
        let invites =
            |node: &Node| node.subschemas(&keywords).any(|id| !self.schema[id].is_false());
        self.nodes().any(invites)
    }

    /// Whether it says that an object may have no members besides its properties.
    pub(crate) fn is_closed(&self) -> bool {
        let keywords = ["additionalProperties", "unevaluatedProperties"];
        let closes = |node: &Node| node.subschemas(&keywords).any(|id| self.schema[id].is_false());
        self.nodes().any(closes) && !self.invites_other_members()
    }

    /// How many of its subschemas apply to only some of its values.
    pub(crate) fn conditionals(&self) -> usize {
        self.conditional.len()
    }

    /// The subschemas that all apply to an object's member. If there are none, it is one of those that
    /// may apply: the one with the number `guess`, or the last if there are fewer.
    pub(crate) fn member(
        &self,
        name: &str,
        guess: Option<usize>,
        patterns: &mut Patterns<'a>,
        budget: &mut Budget,
    ) -> Result<Vec<Id>, Exhausted> {
        budget.spend(self.parts.len() + self.conditional.len())?;
        let mut ids = Vec::new();
        for node in self.nodes() {
            let mut is_other = node.property(name).inspect(|&id| ids.push(id)).is_none();
            budget.spend(node.map("patternProperties").len())?;
            for (pattern, id) in node.map("patternProperties") {
                let matches = patterns.matches(pattern, name, budget);
                ids.extend((matches == Some(true)).then_some(id));
                is_other &= matches == Some(false);
            }
            ids.extend(node.one("additionalProperties").filter(|_| is_other));
        }
        if let Some(guess) = guess.filter(|_| ids.is_empty()) {
            let conditional =
                self.conditional.iter().filter_map(|&id| self.schema[id].property(name));
            ids.extend(
                conditional.filter(|&id| !self.schema[id].is_false()).take(guess + 1).last(),
            );
        }
        Ok(ids)
    }

    /// How many of an array's first items have subschemas of their own.
    pub(crate) fn prefix_length(&self) -> usize {
        self.nodes().map(|node| node.list("prefixItems").len()).max().unwrap_or(0)
    }

    /// The subschemas that all apply to an array's item.
    pub(crate) fn item(&self, index: usize) -> Vec<Id> {
        self.nodes().filter_map(|node| node.item(index)).collect()
    }
}
