//! The order in which a type declares its fields, which is the order in which a model writes them.
//!
//! A derived schema comes in maps that sort their keys, unless the build has serde_json's
//! `preserve_order`. That feature would change every `Value` of a program, so it is not asked for.

use alloc::vec::Vec;

use mcp_proto::{Json, Object};

use crate::schema::strings;

/// Orders the properties as the struct that has them does. If none does, `required` still has the
/// order of its own, and the others follow.
pub(super) fn restore(schema: &mut Object, structs: &[&[&str]]) {
    let was_sorted = schema.iter().map(|(keyword, _)| keyword).is_sorted();
    let Some(properties) = schema["properties"].as_object().filter(|_| was_sorted) else { return };
    let required: Vec<_> = strings(&schema["required"]).collect();
    let place = |fields: &[&str], name: &str| fields.iter().position(|field| *field == name);
    let has_them = |fields: &&[&str]| {
        properties.iter().all(|(name, _)| fields.contains(&name))
            && required.is_sorted_by_key(|name| place(fields, name))
    };
    // A struct's list also has its aliases, and so may be longer.
    let fields = structs.iter().copied().filter(has_them).min_by_key(|fields| fields.len());
    let mut ordered: Vec<_> = properties.clone().into_iter().collect();
    ordered.sort_by_key(|(name, _)| place(fields.unwrap_or(&required), name).unwrap_or(usize::MAX));
    schema.insert("properties", Json::Object(ordered.into_iter().collect()));
}
