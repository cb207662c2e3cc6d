//! How the two subsets differ: which keywords they have, and how they write a choice of types.

use alloc::collections::BTreeSet;
use alloc::{format, string::String, vec::Vec};

use mcp_proto::{Json, Object};

use crate::declare::notes::{Notes, describe};
use crate::pattern::is_portable;

const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::declare) enum Dialect {
    /// OpenAI's strict mode.
    Strict,
    /// The part of OpenAPI 3.0 that Gemini takes.
    Gemini,
}

/// What a value may be, before it is written as one schema.
#[derive(Default)]
pub(super) struct Choice {
    /// Each has one type, or is a reference.
    pub(super) variants: Vec<Object>,
    pub(super) is_nullable: bool,
    /// What holds for all variants.
    pub(super) notes: Notes,
}

impl Choice {
    pub(super) fn is_impossible(&self) -> bool {
        self.variants.is_empty() && !self.is_nullable
    }
}

impl Dialect {
    /// Whether a schema of this type can have the keyword.
    pub(super) fn expresses(self, kind: &str, keyword: &str, value: &Json) -> bool {
        let text = value.as_str().unwrap_or_default();
        match (self, keyword) {
            (_, "minimum" | "maximum" | "minItems" | "maxItems") => true,
            (_, "pattern") => is_portable(text),
            (Self::Strict, "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf") => true,
            (Self::Strict, "format") => kind == "string" && STRICT_FORMATS.contains(&text),
            (Self::Gemini, "minLength" | "maxLength") => true,
            (Self::Gemini, "format") => kind == "string" && text == "date-time",
            _ => false,
        }
    }

    /// Whether an `enum` can list these values.
    pub(super) fn lists(self, values: &[&Json]) -> bool {
        self == Self::Strict || values.iter().all(|it| it.as_str().is_some_and(|it| !it.is_empty()))
    }

    pub(super) fn write(self, choice: Choice) -> Object {
        let Choice { variants, is_nullable, mut notes } = choice;
        let mut variants = merge(variants);
        let null = || Object::new().with("type", "null");
        match (self, &mut variants[..]) {
            _ if !is_nullable => {}
            (Self::Strict, [only])
                if only.has("type") && !only.has("enum") && !only.has("properties") =>
            {
                only.insert("type", [only["type"].clone(), "null".into()].to_vec());
            }
            (Self::Strict, _) => variants.push(null()),
            (Self::Gemini, []) => {
                notes.say("It must be null.");
                variants.push(Object::new().with("type", "string").with("nullable", true));
            }
            (Self::Gemini, all) => all.iter_mut().for_each(|it| it.insert("nullable", true)),
        }
        // Strict mode takes nothing beside a `$ref`, and Gemini nothing beside an `anyOf`.
        let description = notes.finish();
        let is_bare = |only: &Object| description.is_empty() || !only.has("$ref");
        match (self, &mut variants[..]) {
            (_, [only]) if is_bare(only) => {
                prefix(only, &description);
                variants.remove(0)
            }
            (Self::Gemini, [first, ..]) => {
                prefix(first, &description);
                Object::new().with("anyOf", variants)
            }
            _ => {
                let mut schema = Object::new().with("anyOf", variants);
                describe(&mut schema, &description);
                schema
            }
        }
    }
}

/// Adds to the start of a schema's description.
fn prefix(schema: &mut Object, text: &str) {
    let own = schema.remove("description");
    describe(schema, text);
    describe(schema, own.as_ref().and_then(Json::as_str).unwrap_or_default());
}

/// Drops the variants that repeat one, and makes one `enum` of those that only list strings.
fn merge(mut variants: Vec<Object>) -> Vec<Object> {
    if variants.len() < 2 {
        return variants;
    }
    let mut seen = BTreeSet::new();
    variants.retain(|variant| seen.insert(format!("{variant}")));
    let is_list = |variant: &Object| {
        let mut keywords = variant.iter().map(|(keyword, _)| keyword);
        variant["type"] == "string"
            && variant.has("enum")
            && keywords.all(|keyword| ["type", "enum", "description"].contains(&keyword))
    };
    if variants.iter().filter(|variant| is_list(variant)).count() < 2 {
        return variants;
    }
    let (lists, mut others): (Vec<_>, Vec<_>) = variants.into_iter().partition(is_list);
    let (mut values, mut seen, mut meanings) = (Vec::new(), BTreeSet::new(), Vec::<String>::new());
    for list in &lists {
        let listed = list["enum"].as_array().unwrap_or_default();
        let is_new = |value: &&Json| seen.insert(format!("{value}"));
        values.extend(listed.iter().filter(is_new).cloned());
        let subject = if let [only] = listed { only } else { &list["enum"] };
        meanings.extend(list["description"].as_str().map(|text| format!("{subject}: {text}")));
    }
    let mut merged = Object::new().with("type", "string").with("enum", values);
    describe(&mut merged, &meanings.join("; "));
    others.insert(0, merged);
    others
}
