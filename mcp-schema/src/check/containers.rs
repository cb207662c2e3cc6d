//! The keywords of arrays and objects.

use alloc::collections::BTreeSet;
use alloc::{format, string::String, vec, vec::Vec};

use mcp_proto::{Json, Object};

use super::Checker;
use super::scalars::count;
use super::verdict::{Objection, Verdict, all, fault, holds, require};
use crate::schema::{Id, Node, Types, Value, strings};
use crate::value::{canonical, clip, size};

impl<'a> Checker<'a> {
    pub(super) fn array(&mut self, node: &'a Node, items: &[Json]) -> Verdict {
        self.budget.spend(items.len())?;
        count(node, ["minItems", "maxItems"], items.len(), "items")?;
        if node.has_any(&["uniqueItems"]) {
            self.budget.spend(items.iter().map(size).sum())?;
            let distinct = items.iter().map(canonical).collect::<BTreeSet<_>>().len();
            require(distinct == items.len(), format_args!("must not have the same item twice"))?;
        }
        let each = all(items.iter().enumerate().filter_map(|(index, item)| {
            Some(self.check(node.item(index)?, item).map_err(|it| it.in_item(index)))
        }));
        all([each, self.contains(node, items)])
    }

    fn contains(&mut self, node: &Node, items: &[Json]) -> Verdict {
        let Some(wanted @ Value::One(id)) = node.get("contains") else { return Ok(()) };
        let mut found = 0;
        for item in items {
            found += usize::from(holds(self.check(*id, item))?);
        }
        if found == 0 && !node.has_any(&["minContains"]) {
            return fault(format_args!(
                "must have an item that fits {}",
                self.schema.render(wanted)
            ));
        }
        count(node, ["minContains", "maxContains"], found, "items that fit `contains`")
    }

    pub(super) fn object(&mut self, node: &'a Node, object: &Object) -> Verdict {
        self.budget.spend(object.len())?;
        let members = object.sorted();
        let has = |name: &str| members.binary_search_by_key(&name, |it| it.0).is_ok();
        self.present(node.required(), &has)?;
        let dependent = node.plain("dependentRequired").and_then(Json::as_object);
        self.budget.spend(dependent.map_or(0, Object::len))?;
        for (_, names) in dependent.iter().flat_map(|it| it.iter()).filter(|it| has(it.0)) {
            self.present(strings(names), &has)?;
        }
        count(node, ["minProperties", "maxProperties"], members.len(), "members")?;
        // A scalar is what tells a union's branches apart. If it came last, each branch of a
        // recursive union would be followed to the bottom first.
        let is_scalar = |it: &&(&str, &Json)| !(Types::OBJECT | Types::ARRAY).allows(it.1);
        let (scalars, others): (Vec<_>, Vec<_>) = members.iter().partition(is_scalar);
        all(scalars.into_iter().chain(others).map(|&(name, value)| {
            self.member(node, name, value).map_err(|objection| objection.in_member(name))
        }))
    }

    fn present(
        &mut self,
        names: impl Iterator<Item = &'a str>,
        has: &dyn Fn(&str) -> bool,
    ) -> Verdict {
        let mut missing: Vec<String> = Vec::new();
        for name in names {
            self.budget.spend(1)?;
            if missing.len() < 8 && !has(name) {
                missing.push(format!("`{}`", clip(name, 100)));
            }
        }
        require(missing.is_empty(), format_args!("must have {}", missing.join(", ")))
    }

    fn member(&mut self, node: &'a Node, name: &str, value: &Json) -> Verdict {
        if let Some(rule @ Value::One(id)) = node.get("propertyNames")
            && !holds(self.check(*id, &name.into()))?
        {
            return fault(format_args!("must have a name that fits {}", self.schema.render(rule)));
        }
        let ids = self.subschemas_of_member(node, name)?;
        all(ids.into_iter().map(|id| self.check(id, value)))
    }

    fn subschemas_of_member(&mut self, node: &'a Node, name: &str) -> Result<Vec<Id>, Objection> {
        let mut ids = Vec::from_iter(node.property(name));
        for (pattern, id) in node.map("patternProperties") {
            let matches = self.patterns.matches(pattern, name, &mut self.budget);
            ids.extend(matches.ok_or(Objection::Unknown)?.then_some(id));
        }
        ids.extend(node.one("additionalProperties").filter(|_| ids.is_empty()));
        Ok(ids)
    }

    /// Checks `unevaluatedProperties` and `unevaluatedItems`.
    pub(super) fn unevaluated(&mut self, node: &'a Node, value: &Json) -> Verdict {
        match (value, node.one("unevaluatedProperties"), node.one("unevaluatedItems")) {
            (Json::Object(object), Some(rest), _) => {
                let applied = self.applied(node, value)?;
                all(object.sorted().into_iter().map(|(name, member)| {
                    self.budget.spend(applied.len())?;
                    for (place, &other) in applied.iter().enumerate() {
                        if (place > 0 && other.has_any(&["unevaluatedProperties"]))
                            || !self.subschemas_of_member(other, name)?.is_empty()
                        {
                            return Ok(());
                        }
                    }
                    self.check(rest, member).map_err(|objection| objection.in_member(name))
                }))
            }
            (Json::Array(items), _, Some(rest)) => {
                let applied = self.applied(node, value)?;
                all(items.iter().enumerate().map(|(index, item)| {
                    self.budget.spend(applied.len())?;
                    for (place, other) in applied.iter().enumerate() {
                        let contains = other.one("contains");
                        if (place > 0 && other.has_any(&["unevaluatedItems"]))
                            || other.item(index).is_some()
                            || contains.map_or(Ok(false), |id| holds(self.check(id, item)))?
                        {
                            return Ok(());
                        }
                    }
                    self.check(rest, item).map_err(|objection| objection.in_item(index))
                }))
            }
            _ => Ok(()),
        }
    }

    /// The node, and then each subschema that applies to the same value and that the value fits.
    fn applied(&mut self, node: &'a Node, value: &Json) -> Result<Vec<&'a Node>, Objection> {
        let (mut applied, mut next) = (vec![node], 0);
        while let Some(&node) = applied.get(next) {
            next += 1;
            if node.plain("$ref").is_some() {
                return Err(Objection::Unknown);
            }
            let mut ids: Vec<_> = node.subschemas(&["$ref", "allOf"]).collect();
            for id in node.subschemas(&["anyOf", "oneOf", "if"]) {
                ids.extend(holds(self.check(id, value))?.then_some(id));
            }
            if let Some(condition) = node.one("if") {
                ids.extend(node.one(if ids.contains(&condition) { "then" } else { "else" }));
            }
            let dependent = node.map("dependentSchemas");
            let members = value.as_object().map_or(0, Object::len);
            self.budget.spend(1 + ids.len() + dependent.len().saturating_mul(1 + members))?;
            ids.extend(dependent.iter().filter(|it| value.get(&it.0).is_some()).map(|it| it.1));
            applied.extend(ids.into_iter().map(|id| &self.schema[id]));
        }
        Ok(applied)
    }
}
