//! Limits that a value can get past, because it fits one branch of a union and is read as another.

use alloc::vec::Vec;

use mcp_proto::Json;

use super::{Derived, spelling::bounds};
use crate::budget::{Budget, Exhausted};
use crate::schema::{Alternative, Id, Node, Schema, Types};

/// The keywords that lead to the subschemas of a value and of its parts.
const INWARD: &str =
    "$ref allOf anyOf oneOf properties additionalProperties patternProperties items prefixItems";

impl Derived {
    /// A keyword, such as `maximum`, in a branch of a union whose values may also fit another
    /// branch. `schema` is as it was derived, since its formats show which bounds are a type's own.
    pub fn avoidable_limit(schema: &Json) -> Option<&'static str> {
        let schema = Schema::read(schema);
        let mut budget = Budget::new(1 << 24, 32, schema.size);
        let mut unions = schema.nodes().flat_map(|(_, it)| [it.list("anyOf"), it.list("oneOf")]);
        unions.find_map(|branches| in_union(&schema, branches, &mut budget).ok()?)
    }
}

fn in_union(
    schema: &Schema,
    branches: &[Id],
    budget: &mut Budget,
) -> Result<Option<&'static str>, Exhausted> {
    let forms = branches.iter().map(|&id| schema.alternatives(&[id], budget));
    let forms = forms.collect::<Result<Vec<_>, _>>()?;
    let inward: Vec<_> = INWARD.split(' ').collect();
    for (index, own) in forms.iter().enumerate() {
        let others = || forms[..index].iter().chain(&forms[index + 1..]).flatten();
        if own.iter().any(|form| others().any(|other| overlap(schema, form, other))) {
            let mut inside = Vec::new();
            schema.reach(&mut inside, &[branches[index]], &inward, budget)?;
            if let Some(keyword) = inside.into_iter().find_map(|id| limit(&schema[id])) {
                return Ok(Some(keyword));
            }
        }
    }
    Ok(None)
}

/// Whether a value of the one may fit the other.
fn overlap(schema: &Schema, one: &Alternative<'_>, other: &Alternative<'_>) -> bool {
    // A variant is told by its tag, or by a member that the other does not allow.
    let excludes = |one: &Alternative<'_>, other: &Alternative<'_>| {
        one.nodes().flat_map(Node::required).any(|name| {
            let property = |form: &Alternative<'_>| form.nodes().find_map(|it| it.property(name));
            let Some(theirs) = property(other) else { return other.is_closed() };
            let tags =
                property(one).and_then(|id| schema[id].values()).zip(schema[theirs].values());
            tags.is_some_and(|(ours, theirs)| ours.iter().all(|it| !theirs.contains(it)))
        })
    };
    let shared = one.types() & other.types();
    shared.overlaps(Types::STRING | Types::NUMBER | Types::ARRAY)
        || (shared.overlaps(Types::OBJECT) && !excludes(one, other) && !excludes(other, one))
}

/// A keyword that the type itself does not check.
fn limit(node: &Node) -> Option<&'static str> {
    let format = node.plain("format").and_then(Json::as_str).unwrap_or_default();
    let own = bounds(format);
    let has_fixed = |min, max| node.plain(min) == node.plain(max);
    let is_limit = |keyword: &&str| {
        let number = node.plain(keyword).and_then(Json::as_i64);
        match *keyword {
            "minimum" if format.starts_with("uint") => number != Some(0),
            "minimum" => own.is_none_or(|(min, _)| number != Some(min)),
            "maximum" => own.is_none_or(|(_, max)| number != Some(max)),
            // Those of a `char` and of a tuple.
            "minLength" | "maxLength" => !has_fixed("minLength", "maxLength") || number != Some(1),
            "minItems" | "maxItems" => node.list("prefixItems").is_empty(),
            "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" | "pattern" | "contains"
            | "minProperties" | "maxProperties" => true,
            _ => false,
        }
    };
    node.keywords.iter().map(|(keyword, _)| *keyword).find(is_limit)
}
