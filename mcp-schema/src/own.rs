//! A tool's input schema as its own server uses it.

use alloc::{format, string::String, vec::Vec};

use mcp_proto::Json;

use crate::budget::Budget;
use crate::error::{Error, ErrorKind};
use crate::fit::Encoding;
use crate::pattern::Patterns;
use crate::schema::{Id, Schema, Value};
use crate::value::{clip, size};

/// A schema that a server fits its callers' arguments to, and can enforce.
#[derive(Clone, Debug)]
pub struct OwnSchema {
    schema: Schema,
    /// The same without its limits on strings. One that is too long must not lead to a branch of a
    /// union that would read it as a number.
    for_fitting: Schema,
}

impl OwnSchema {
    /// Reads a schema. What is malformed is left out.
    pub fn new(schema: &Json) -> Self {
        let schema = Schema::read(schema);
        let mut for_fitting = schema.clone();
        for_fitting.retain(|it, _| !["minLength", "maxLength", "pattern", "format"].contains(&it));
        Self { schema, for_fitting }
    }

    /// The names of the properties at the end of a path, unless the schema says nothing of that
    /// place. A step that names no property leads to an array's first item or a map's values.
    pub fn properties_at(&self, path: &[&str]) -> Option<Vec<&str>> {
        let (schema, mut budget) = (&self.schema, Budget::new(1 << 20, 32, self.schema.size));
        let mut ids = schema.in_place(&[Id::ROOT], &mut budget).ok()?;
        for step in path {
            let nodes = || ids.iter().map(|&id| &schema[id]);
            let mut next: Vec<_> = nodes().filter_map(|node| node.property(step)).collect();
            if next.is_empty() {
                let others = ["additionalProperties", "patternProperties"];
                next.extend(nodes().flat_map(|it| it.subschemas(&others).chain(it.item(0))));
            }
            next.retain(|&id| !schema[id].is_false());
            ids = schema.in_place(&next, &mut budget).ok().filter(|ids| !ids.is_empty())?;
        }
        Some(ids.iter().flat_map(|&id| schema[id].map("properties")).map(|it| &*it.0).collect())
    }

    /// Takes out what [`Self::enforce`] could never judge, and names each such thing. A `format`
    /// is not named, since the standard makes it a mere annotation.
    pub fn drop_unenforceable(&mut self) -> Vec<String> {
        let mut dropped = Vec::new();
        let mut runs = |pattern: &str| {
            let runs = Patterns::own().matches(pattern, "", &mut Budget::new(1 << 20, 0, 0));
            dropped.extend(runs.is_none().then(|| format!("the pattern /{}/", clip(pattern, 200))));
            runs.is_some()
        };
        let mut has_loose_reference = false;
        self.schema.retain(|keyword, value| match (keyword, value) {
            ("format", _) => false,
            ("pattern", Value::Plain(Json::String(pattern))) => runs(pattern),
            ("patternProperties", Value::Map(map)) => map.entries().iter().all(|it| runs(&it.0)),
            ("$ref", Value::Plain(_)) => {
                has_loose_reference = true;
                false
            }
            _ => true,
        });
        dropped.extend(has_loose_reference.then(|| "a `$ref` that cannot be followed".into()));
        dropped
    }

    /// Unquotes each string in whose place the schema allows none, and leaves out each optional `null`
    /// that it refuses. It gives `None` if that changes nothing, or if the arguments are too large.
    pub fn fit(&self, arguments: &Json) -> Option<Json> {
        if size(arguments) > Json::MAX_QUOTED {
            return None;
        }
        let encoding = Encoding { keeps_strings: true, ..Encoding::default() };
        self.for_fitting.fit(arguments.clone(), &encoding).ok().filter(|it| it != arguments)
    }

    /// Checks arguments against the schema.
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::InvalidArguments`] and the first argument that does not fit, and
    /// also if it cannot tell whether they fit.
    pub fn enforce(&self, arguments: &Json) -> Result<(), Error> {
        self.schema.enforce(arguments).map_err(|it| Error::new(ErrorKind::InvalidArguments, it))
    }
}
