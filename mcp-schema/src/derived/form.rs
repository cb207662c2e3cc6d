//! The form of an elicitation, which may have only a few plain kinds of field.

use alloc::{format, string::String, vec::Vec};

use mcp_proto::{Json, Object};

use super::Derived;
use crate::{
    error::{Error, ErrorKind},
    own::OwnSchema,
    schema::strings,
};

/// The one field of a form for a type that is no struct.
const VALUE: &str = "value";
const FORMATS: [&str; 4] = ["date", "date-time", "email", "uri"];

/// The form for a type, and the way back from what a user has entered.
#[derive(Clone, Debug)]
pub struct DerivedForm {
    requested: Object,
    exact: OwnSchema,
    shape: Shape,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Struct,
    Unit,
    Value,
}

impl DerivedForm {
    /// The form for the type that a schema was derived from.
    ///
    /// # Errors
    ///
    /// With the first field that a form cannot have.
    pub fn new(Derived(schema): Derived) -> Result<Self, Error> {
        let schema = Json::from(schema);
        let is_plain_object = ["anyOf", "oneOf", "allOf"].iter().all(|it| schema[*it].is_null())
            && matches!(schema["additionalProperties"], Json::Null | Json::Bool(false));
        let (mut fields, mut required) = (Object::new(), Vec::new());
        let shape = match schema["type"].as_str() {
            Some("null") => Shape::Unit,
            Some("object") if is_plain_object => {
                for (name, it) in
                    schema["properties"].as_object().into_iter().flat_map(Object::iter)
                {
                    let refuse = || unfit(&format!("its field `{name}` is"));
                    fields.insert(String::from(name), field(it).ok_or_else(refuse)?);
                }
                required.extend(strings(&schema["required"]));
                Shape::Struct
            }
            _ => {
                fields.insert(
                    VALUE,
                    field(&schema).ok_or_else(|| unfit("it is no plain struct, and"))?,
                );
                required.extend((!allows_null(&schema)).then_some(VALUE));
                Shape::Value
            }
        };
        let mut requested = Object::new().with("type", "object").with("properties", fields);
        if !required.is_empty() {
            requested.insert("required", required);
        }
        let mut exact = OwnSchema::new(&schema);
        exact.drop_unenforceable();
        Ok(Self { requested, exact, shape })
    }

    /// The `requestedSchema`.
    pub fn requested_schema(&self) -> Object {
        self.requested.clone()
    }

    /// The value to read the type from, for the `content` of a form that was accepted.
    ///
    /// # Errors
    ///
    /// If it breaks the type's schema, whose patterns a form cannot carry.
    pub fn value(&self, content: &Json) -> Result<Json, Error> {
        let value = match self.shape {
            Shape::Unit => Json::Null,
            Shape::Value => content[VALUE].clone(),
            Shape::Struct if content.is_null() => Object::new().into(),
            Shape::Struct => content.clone(),
        };
        let value = self.exact.fit(&value).unwrap_or(value);
        self.exact.enforce(&value).map(|()| value)
    }
}

fn unfit(what: &str) -> Error {
    let kinds =
        "not a string, a number, a boolean, an enum of plain names or a list of such an enum";
    Error::new(ErrorKind::InvalidArguments, format!("{what} {kinds}"))
}

fn allows_null(schema: &Json) -> bool {
    strings(&schema["type"]).any(|it| it == "null") || branches(schema).any(is_null)
}

fn is_null(schema: &Json) -> bool {
    schema["type"] == "null"
}

fn branches(schema: &Json) -> impl Iterator<Item = &Json> {
    ["anyOf", "oneOf"].into_iter().flat_map(|it| schema[it].as_array().unwrap_or_default())
}

/// One field. That it may be `null` shows only in its not being required.
fn field(schema: &Json) -> Option<Object> {
    let mut kinds = branches(schema).filter(|it| !is_null(it));
    let mut types = strings(&schema["type"]).filter(|it| *it != "null");
    let kind = schema["type"].as_str().or_else(|| types.next().filter(|_| types.next().is_none()));
    let (mut field, limits): (_, &[_]) = match (choices(schema), kind) {
        (Some(choices), _) => (select(&choices, "oneOf").with("type", "string"), &[]),
        (None, Some("string")) => {
            let format = schema["format"].as_str().filter(|it| FORMATS.contains(it));
            let format = format.map(|it| ("format", it));
            (
                Object::from_iter([("type", "string")].into_iter().chain(format)),
                &["minLength", "maxLength"],
            )
        }
        (None, Some(kind @ ("integer" | "number" | "boolean"))) => {
            (Object::new().with("type", kind), &["minimum", "maximum"])
        }
        (None, Some("array")) => {
            let items = select(&choices(&schema["items"])?, "anyOf");
            (Object::new().with("type", "array").with("items", items), &["minItems", "maxItems"])
        }
        (None, None) => (self::field(kinds.next().filter(|_| kinds.next().is_none())?)?, &[]),
        _ => return None,
    };
    for keyword in ["title", "description", "default"].iter().chain(limits) {
        if !schema[*keyword].is_null() {
            field.insert(*keyword, schema[*keyword].clone());
        }
    }
    Some(field)
}

/// The names of an enum, each with any title or description.
fn choices(schema: &Json) -> Option<Vec<(&str, Option<&str>)>> {
    if let Some(name) = schema["const"].as_str() {
        return Some(Vec::from([(
            name,
            schema["title"].as_str().or(schema["description"].as_str()),
        )]));
    } else if let Some(all) = schema["enum"].as_array() {
        return all
            .iter()
            .filter(|it| !it.is_null())
            .map(|it| Some((it.as_str()?, None)))
            .collect();
    }
    let all: Option<Vec<_>> = branches(schema).filter(|it| !is_null(it)).map(choices).collect();
    all.map(|all| all.concat()).filter(|all| !all.is_empty())
}

/// A choice among names, under `keyword` if any has a title.
fn select(choices: &[(&str, Option<&str>)], keyword: &'static str) -> Object {
    if choices.iter().all(|(_, title)| title.is_none()) {
        let names: Json = choices.iter().map(|(name, _)| *name).collect();
        return Object::new().with("type", "string").with("enum", names);
    }
    let titled = |(name, title): &(&str, Option<&str>)| {
        Object::new().with("const", *name).with("title", title.unwrap_or(name))
    };
    Object::new().with(keyword, choices.iter().map(titled).collect::<Json>())
}
