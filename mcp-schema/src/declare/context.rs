//! What every writer of parameters works with.

use alloc::collections::BTreeMap;
use alloc::{format, string::String};

use mcp_proto::{Json, Object};

use super::notes::{Notes, describe};
use crate::budget::{Budget, Exhausted};
use crate::pattern::Patterns;
use crate::schema::{Schema, Value};
use crate::value::{clip, size};

/// The schema cannot be written in this dialect, or not to this depth within the budget.
pub(super) struct Refusal;

impl From<Exhausted> for Refusal {
    fn from(_: Exhausted) -> Self {
        Self
    }
}

pub(super) struct Context<'a> {
    pub(super) schema: &'a Schema,
    pub(super) patterns: Patterns<'a>,
    pub(super) budget: Budget,
    /// The properties of the top object are at depth 1. What is deeper than this is not described.
    pub(super) max_depth: usize,
    declared_names: &'a BTreeMap<&'a str, String>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        schema: &'a Schema,
        declared_names: &'a BTreeMap<&'a str, String>,
        max_depth: usize,
    ) -> Self {
        let budget = Budget::new(64 << 10, 8, schema.size);
        Self { schema, patterns: Patterns::default(), budget, max_depth, declared_names }
    }

    /// The name under which a property is declared.
    pub(super) fn name(&self, real: &str) -> String {
        self.declared_names.get(real).map_or(real, String::as_str).into()
    }

    /// Says what a property is really called if it is declared under another name, since the tool's
    /// description may speak of it.
    pub(super) fn real_name(&self, real: &str) -> Option<String> {
        self.declared_names
            .get(real)
            .map(|_| format!("It stands for {}.", Json::from(clip(real, 200))))
    }

    /// Gives a property its declared name.
    pub(super) fn property(&self, real: &str, mut schema: Object) -> (String, Object) {
        self.real_name(real).iter().for_each(|note| describe(&mut schema, note));
        (self.name(real), schema)
    }

    pub(super) fn copy(&mut self, json: &Json) -> Result<Json, Refusal> {
        self.budget.spend(size(json))?;
        Ok(json.clone())
    }

    /// Adds a sentence to a description.
    pub(super) fn say(&mut self, notes: &mut Notes, text: &str) -> Result<(), Refusal> {
        self.budget.spend(text.len())?;
        notes.say(text);
        Ok(())
    }

    /// Adds a keyword that the API cannot express to a description.
    pub(super) fn note(
        &mut self,
        notes: &mut Notes,
        keyword: &str,
        value: &Value,
    ) -> Result<(), Refusal> {
        if matches!((keyword, value), ("$ref", Value::Plain(Json::Null))) {
            return Ok(());
        }
        let text = format!("{keyword}: {}", self.schema.render(value));
        self.budget.spend(text.len())?;
        notes.constrain(text);
        Ok(())
    }
}
