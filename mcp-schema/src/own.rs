//! A tool's input schema as its own server uses it.

use alloc::{format, string::String, vec::Vec};

use mcp_proto::Json;

use crate::budget::Budget;
use crate::error::{Error, ErrorKind};
use crate::fit::Encoding;
use crate::pattern::Patterns;
use crate::schema::{Schema, Value};
use crate::value::{clip, size};

/// A schema that a server fits its callers' arguments to, and can enforce.
#[derive(Clone, Debug)]
pub struct OwnSchema {
    schema: Schema,
}

impl OwnSchema {
    /// Reads a schema. What is malformed is left out.
    pub fn new(schema: &Json) -> Self {
        Self { schema: Schema::read(schema) }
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

    /// Unquotes the strings that the schema refuses, and leaves out each optional `null` that it
    /// refuses. It gives `None` if that changes nothing, or if the arguments are too large.
    pub fn fit(&self, arguments: &Json) -> Option<Json> {
        if size(arguments) > Json::MAX_QUOTED {
            return None;
        }
        self.schema.fit(arguments.clone(), &Encoding::default()).ok().filter(|it| it != arguments)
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
