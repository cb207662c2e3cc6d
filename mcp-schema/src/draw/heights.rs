//! How deeply each subschema's simplest value is nested, which says how to leave a recursion.

use alloc::{collections::BTreeMap, vec::Vec};

use mcp_proto::Json;

use crate::schema::{Id, Node, Schema, Types};

/// No value is nested more deeply than this.
pub(super) const MAX_HEIGHT: usize = 24;

/// The heights are estimates: they only put the branches of a union in order.
#[derive(Clone, Debug, Default)]
pub(super) struct Heights(BTreeMap<Id, usize>);

impl Heights {
    pub(super) fn of(schema: &Schema) -> Self {
        let (mut heights, nodes) = (Self::default(), Vec::from_iter(schema.nodes()));
        for _ in 0..2 * MAX_HEIGHT {
            let mut has_grown = false;
            // Parents are read before their children, so from the end most settle in one round.
            for &(id, node) in nodes.iter().rev() {
                let height = heights.estimate(node).min(MAX_HEIGHT);
                has_grown |= heights.0.insert(id, height).unwrap_or(0) != height;
            }
            if !has_grown {
                break;
            }
        }
        heights
    }

    /// The height of a value to which all of `ids` apply.
    pub(super) fn of_all(&self, ids: impl IntoIterator<Item = Id>) -> usize {
        ids.into_iter().filter_map(|id| self.0.get(&id).copied()).max().unwrap_or(0)
    }

    fn estimate(&self, node: &Node) -> usize {
        let unions = ["anyOf", "oneOf"]
            .map(|union| node.list(union).iter().map(|&id| self.of_all([id])).min().unwrap_or(0));
        let has_items = node.plain("minItems").and_then(Json::as_u64).is_some_and(|it| it > 0);
        let items = node.subschemas(&["items", "prefixItems"]).filter(|_| has_items);
        let members = node.required().filter_map(|name| node.property(name));
        let inner = members.chain(items).map(|id| 1 + self.of_all([id])).max();
        let may_be_null = node.has_any(&["type"]) && node.types().overlaps(Types::NULL);
        let own = inner.filter(|_| !may_be_null).unwrap_or(0);
        own.max(unions[0]).max(unions[1]).max(self.of_all(node.subschemas(&["$ref", "allOf"])))
    }
}
