//! The limits that OpenAI's strict mode sets on a whole schema.

use alloc::vec;

use mcp_proto::{Json, Object};

use crate::schema::strings;

/// How many levels of objects and arrays there may be, the top one included.
pub(super) const MAX_DEPTH: usize = 10;
const MAX_PROPERTIES: usize = 5000;
const MAX_ENUM_VALUES: usize = 1000;
/// This bounds the names of properties and definitions and the values of enums together.
const MAX_CHARACTERS: usize = 120_000;
/// An enum with more values than the first may have at most as many characters as the second.
const LARGE_ENUM: (usize, usize) = (250, 15_000);

pub(super) fn is_within_limits(root: &Object) -> bool {
    let (mut properties, mut values, mut characters) = (0, 0, 0);
    let mut pending = vec![root];
    while let Some(schema) = pending.pop() {
        let named = |keyword: &str| schema[keyword].as_object().into_iter().flat_map(Object::iter);
        let listed = schema["enum"].as_array().map_or(0, <[_]>::len);
        let listed_length: usize = strings(&schema["enum"]).map(str::len).sum();
        let mut literals = named("properties").map(|it| it.0).chain(strings(&schema["enum"]));
        // Its grammar has no escapes in literals.
        if literals.any(|text| text.contains(|it: char| it.is_control() || "\"\\".contains(it)))
            || (listed > LARGE_ENUM.0 && listed_length > LARGE_ENUM.1)
        {
            return false;
        }
        properties += named("properties").count();
        values += listed;
        characters += listed_length;
        for (name, inner) in named("properties").chain(named("$defs")) {
            characters += name.len();
            pending.extend(inner.as_object());
        }
        let branches = schema["anyOf"].as_array().unwrap_or_default();
        pending.extend(branches.iter().chain(schema.get("items")).filter_map(Json::as_object));
    }
    properties <= MAX_PROPERTIES && values <= MAX_ENUM_VALUES && characters <= MAX_CHARACTERS
}
