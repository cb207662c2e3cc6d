//! From a tool's schema to the parameters that an API accepts.
//!
//! Three APIs take nearly all of JSON Schema, which `full` writes. OpenAI's strict mode and Gemini
//! each take a small part, which `subset` writes. All want a plain object at the top, from `root`.

mod context;
mod full;
mod notes;
mod root;
mod strict;
mod subset;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};

use mcp_proto::Object;

use self::context::{Context, Refusal};
use self::subset::Dialect;
use crate::fit::Encoding;
use crate::profile::Profile;
use crate::schema::Schema;

/// References that are filled in can make a schema grow exponentially. One that outgrows its budget
/// is written again with fewer levels, so that what is lost is the deepest part, not the last.
const DEPTHS: [usize; 6] = [32, 8, 4, 2, 1, 0];

/// A schema as an API is given it.
#[derive(Default)]
pub(crate) struct Parameters {
    pub(crate) schema: Object,
    /// What the top of the schema cannot express, for the tool's description.
    pub(crate) notes: String,
    pub(crate) encoding: Encoding,
}

impl Parameters {
    pub(crate) fn new(schema: &Schema, profile: Profile) -> Self {
        let names = declared_names(schema, profile);
        let context = |max_depth| Context::new(schema, &names, max_depth);
        let strict = (profile == Profile::OpenAiStrict)
            .then(|| subset::write(context(strict::MAX_DEPTH), Dialect::Strict).ok())
            .flatten()
            .filter(|parameters| strict::is_within_limits(&parameters.schema));
        let write = |max_depth| -> Result<Self, Refusal> {
            match profile {
                Profile::Gemini => subset::write(context(max_depth), Dialect::Gemini),
                _ => full::write(context(max_depth)),
            }
        };
        let written = strict.or_else(|| DEPTHS.into_iter().find_map(|depth| write(depth).ok()));
        let mut parameters = written.unwrap_or_else(|| Self {
            schema: Object::new().with("type", "object").with("properties", Object::new()),
            notes: "Its arguments are too many to describe.".into(),
            ..Self::default()
        });
        let real_names = names.into_iter().map(|(real, declared)| (declared, real.into()));
        parameters.encoding.real_names = real_names.collect();
        parameters
    }

    /// The schema with one plain object at its top, and all else as it is.
    pub(crate) fn with_plain_root(schema: &Schema) -> Option<Object> {
        let names = BTreeMap::new();
        let write = |max_depth| full::write(Context::new(schema, &names, max_depth)).ok();
        let Self { mut schema, notes, .. } = DEPTHS.into_iter().find_map(write)?;
        notes::describe(&mut schema, &notes);
        Some(schema)
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.encoding.null_is_absent
    }
}

/// A name for each property whose own the API refuses. It is the same throughout the schema.
fn declared_names(schema: &Schema, profile: Profile) -> BTreeMap<&str, String> {
    let Some(rule) = profile.property_names() else { return BTreeMap::new() };
    let names = schema.nodes().flat_map(|(_, node)| {
        node.map("properties").iter().map(|(name, _)| name.as_str()).chain(node.required())
    });
    let names = Vec::from_iter(names.collect::<BTreeSet<_>>());
    let declared = rule.assign(&names);
    names.into_iter().zip(declared).filter(|(real, declared)| real != declared).collect()
}
