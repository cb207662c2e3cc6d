//! What is wrong with a schema as its author wrote it.

use alloc::{format, string::String, vec, vec::Vec};
use core::fmt;

use mcp_proto::{Json, Object, Printable};

use super::keywords::{self, Form};
use super::{Schema, strings};
use crate::profile::Profile;
use crate::value::clip;

const MAX_LINTS: usize = 64;
const IN_DRAFT_4: &str = "$ref additionalProperties allOf anyOf definitions description enum format \
    maxItems maxLength maxProperties maximum minItems minLength minProperties minimum multipleOf not \
    oneOf pattern patternProperties properties title uniqueItems";
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

/// One problem of a schema. It is displayed as one line that is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lint {
    /// Whether the schema is not valid JSON Schema. If it is valid, a model API refuses it.
    pub is_invalid: bool,
    /// Whether the schema names no draft, and one before 2020-12 allows what is invalid in that.
    pub fits_older_draft: bool,
    message: String,
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable::line(&self.message).fmt(f)
    }
}

/// Lists up to 64 problems of a tool's schema: keywords that are malformed, and what a model API is
/// known to refuse from a host that passes the schema on as it is. A [`Toolset`](crate::Toolset)
/// rewrites all of these.
///
/// ```
/// let schema = serde_json::json!({ "properties": { "tags": { "type": "array" } } });
/// let lints = mcp_schema::lint(&schema.into());
/// assert_eq!(lints[0].to_string(), "`/properties/tags` is an array with no `items`, which OpenAI and Gemini refuse");
/// ```
pub fn lint(schema: &Json) -> Vec<Lint> {
    let dialect = schema["$schema"].as_str().unwrap_or_default();
    let mut linter = Linter { dialect, lints: Vec::new() };
    linter.top(schema);
    let mut pending = vec![(String::new(), schema, false)];
    while let Some((place, json, is_branch)) = pending.pop() {
        let Some(object) = json.as_object() else { continue };
        linter.subschema(&place, object, is_branch);
        for (name, value) in object.iter().rev() {
            let form = form_of(name);
            let inner: Vec<(String, &Json)> = match (form, value) {
                (Some(Form::Schema | Form::Schemas), Json::Array(all)) => {
                    all.iter().enumerate().map(|(index, it)| (format!("/{index}"), it)).collect()
                }
                (Some(Form::Schema), _) => vec![(String::new(), value)],
                (Some(Form::SchemasByName), Json::Object(all)) => {
                    all.iter().map(|(name, it)| (format!("/{}", clip(name, 64)), it)).collect()
                }
                _ => continue,
            };
            let is_branch = keywords::IN_PLACE.contains(&name);
            let below =
                |(step, json)| (clip(&format!("{place}/{name}{step}"), 200), json, is_branch);
            pending.extend(inner.into_iter().rev().map(below));
        }
    }
    for (_, node) in Schema::read(schema).nodes() {
        if let Some(target) = node.plain("$ref").and_then(Json::as_str) {
            let target = clip(target, 200);
            linter.add(false, format!("the reference `{target}` leads to nothing in the schema"));
        }
    }
    linter.lints
}

fn form_of(name: &str) -> Option<Form> {
    let is_store = matches!(name, "$defs" | "definitions");
    keywords::find(name).map(|it| it.1).or(is_store.then_some(Form::SchemasByName))
}

/// Whether a draft before 2020-12 allows this, which that one does not.
fn fits_older_draft(keyword: &str, value: &Json) -> bool {
    match keyword {
        "items" => value.as_array().is_some_and(|all| {
            all.iter().all(|it| it.as_object().is_some() || it.as_bool().is_some())
        }),
        "exclusiveMinimum" | "exclusiveMaximum" | "required" => value.as_bool().is_some(),
        "type" => *value == "any",
        // A keyword that a draft does not have may be followed by anything.
        _ => !IN_DRAFT_4.split(' ').any(|it| it == keyword),
    }
}

struct Linter<'a> {
    /// The schema's `$schema`, which is empty for draft 2020-12.
    dialect: &'a str,
    lints: Vec<Lint>,
}

impl Linter<'_> {
    fn add(&mut self, is_invalid: bool, message: String) {
        if self.lints.len() < MAX_LINTS {
            self.lints.push(Lint { is_invalid, fits_older_draft: false, message });
        }
    }

    fn top(&mut self, schema: &Json) {
        for keyword in ["anyOf", "oneOf", "allOf", "not", "enum"] {
            if schema.get(keyword).is_some() {
                self.add(false, format!("`{keyword}` is at the top, where OpenAI refuses it"));
            }
        }
        let properties = schema["properties"].as_object().into_iter().flat_map(Object::iter);
        let names: Vec<_> = properties.map(|it| it.0).collect();
        let accepted = Profile::Anthropic.property_names().map(|rule| rule.assign(&names));
        for (name, _) in names.iter().zip(accepted.unwrap_or_default()).filter(|it| *it.0 != it.1) {
            self.add(false, format!("Anthropic refuses the property name `{}`", clip(name, 100)));
        }
    }

    /// A branch of a union or of a condition may leave the rest to the schema around it.
    fn subschema(&mut self, place: &str, schema: &Object, is_branch: bool) {
        for (name, value) in schema.iter() {
            if let Some(due) = form_of(name).and_then(|form| self.malformed(name, form, value)) {
                let is_older = fits_older_draft(name, value);
                if self.lints.len() < MAX_LINTS && !(is_older && self.dialect.contains("/draft-03"))
                {
                    self.lints.push(Lint {
                        is_invalid: true,
                        fits_older_draft: is_older && self.dialect.is_empty(),
                        message: format!("`{place}/{name}` must be {due}"),
                    });
                }
            }
        }
        let has = |names: &[&str]| names.iter().any(|name| schema.get(name).is_some());
        let is_array =
            schema["type"] == "array" || strings(&schema["type"]).any(|it| it == "array");
        if is_array && !has(&["items", "$ref"]) {
            let problem = "is an array with no `items`, which OpenAI and Gemini refuse";
            self.add(false, format!("`{place}` {problem}"));
        }
        let Some(properties) = schema["properties"].as_object() else { return };
        let names = alloc::collections::BTreeSet::from_iter(properties.iter().map(|it| it.0));
        let unknown = strings(&schema["required"]).find(|name| !names.contains(name));
        if let Some(name) = unknown.filter(|_| !is_branch && !has(keywords::IN_PLACE)) {
            let name = clip(name, 100);
            self.add(false, format!("`{place}/required` names `{name}`, which is no property, and Gemini refuses that"));
        }
    }

    /// What must follow the keyword, unless `value` is that.
    fn malformed(&self, name: &str, form: Form, value: &Json) -> Option<&'static str> {
        let is_schema = |it: &Json| matches!(it, Json::Object(_) | Json::Bool(_));
        let is_type = |it: &Json| it.as_str().is_some_and(|it| TYPES.contains(&it));
        let is_list = |it: &Json, of: &dyn Fn(&Json) -> bool| {
            it.as_array().is_some_and(|all| all.iter().all(of))
        };
        let is_names = |it: &Json| is_list(it, &|name| name.as_str().is_some());
        let is_map = |of: &dyn Fn(&Json) -> bool| {
            value.as_object().is_some_and(|all| all.iter().all(|it| of(it.1)))
        };
        let is_filled = value.as_array().is_some_and(|all| !all.is_empty());
        let has_tuples = self.dialect.contains("/draft-0") || self.dialect.contains("/2019-09/");
        let has_flags = self.dialect.contains("/draft-04") && name.starts_with("exclusive");
        let (is_well_formed, due) = match form {
            Form::Any => return None,
            Form::Schema if name == "items" && has_tuples && is_list(value, &is_schema) => {
                return None;
            }
            Form::Number if has_flags => (value.as_bool().is_some(), "a boolean"),
            Form::Text | Form::Reference => (value.as_str().is_some(), "a string"),
            Form::Flag => (value.as_bool().is_some(), "a boolean"),
            Form::Number => (value.as_f64().is_some(), "a number"),
            Form::PositiveNumber => (value.as_f64().is_some_and(|it| it > 0.0), "a number above 0"),
            Form::Count => {
                (value.as_f64().is_some_and(|it| it >= 0.0 && it % 1.0 == 0.0), "a count")
            }
            Form::Array => (value.as_array().is_some(), "an array"),
            Form::Names => (is_names(value), "an array of names"),
            Form::NamesByName => (is_map(&is_names), "an object of arrays of names"),
            Form::Type => (
                is_type(value) || (is_filled && is_list(value, &is_type)),
                "one or more of JSON Schema's types",
            ),
            Form::Schema => (is_schema(value), "a schema"),
            Form::Schemas => {
                (is_filled && is_list(value, &is_schema), "an array of schemas that is not empty")
            }
            Form::SchemasByName => (is_map(&is_schema), "an object of schemas"),
        };
        (!is_well_formed).then_some(due)
    }
}
