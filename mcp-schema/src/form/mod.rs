//! The schema of an object as a form that a person fills in with text.

mod field;
mod text;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::fmt;

use mcp_proto::{Json, Object};

pub use self::field::{Choice, Field};
use crate::budget::Exhausted;
use crate::check::Checker;
use crate::error::{Error, ErrorKind};
use crate::schema::{Alternative, Id, Schema};
use crate::value::clip;

/// The fields of an elicitation's `requestedSchema` or a tool's `inputSchema`, for a user interface
/// to show, and the way from what a person types to the values that the schema wants.
///
/// ```
/// use mcp_schema::{Form, Object};
/// use serde_json::json;
///
/// let form = Form::new(&json!({
///     "properties": { "zip": { "type": "string" }, "days": { "type": "integer", "minimum": 1 } },
///     "required": ["zip"],
/// }).into());
/// assert_eq!(form.field("days").unwrap().expects, "an integer (minimum 1)");
///
/// let values = Object::new()
///     .with("zip", form.read("zip", &["10115"])?)
///     .with("days", form.read("days", &["3"])?);
/// form.check(&values)?;
/// assert_eq!(values.to_string(), r#"{"zip":"10115","days":3}"#);
/// assert!(form.read("days", &["0"]).is_err());
/// # Ok::<(), mcp_schema::Error>(())
/// ```
#[doc(alias("elicitation", "requestedSchema"))]
#[derive(Clone)]
pub struct Form {
    schema: Schema,
    fields: Vec<Field>,
}

impl Form {
    /// Reads any schema. What is malformed is left out, and one that is too intricate to go through
    /// gives fewer fields.
    pub fn new(schema: &Json) -> Self {
        let mut form = Self { schema: Schema::read(schema), fields: Vec::new() };
        // The fields that were found before the budget ran out are kept.
        let _ = find_fields(&form.schema, schema, &mut form.fields);
        form
    }

    /// Gives the fields, in the schema's order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Gives the field of this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Gives the value that a person means by typing `texts` for the member `name`.
    ///
    /// A text is a string if the schema takes that string, and otherwise JSON, `yes` or `no`, or the
    /// title of a choice. Where the schema names no type, JSON comes first. An array is one text
    /// that holds it as JSON, or one text for each item. For anything else, the last text counts.
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::InvalidArguments`] if no reading fits the member's schema. A
    /// `format` is not checked.
    pub fn read(&self, name: &str, texts: &[impl AsRef<str>]) -> Result<Json, Error> {
        let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        let mut checker = Checker::new(&self.schema, &texts.iter().copied().collect());
        let choices = self.field(name).map_or(&[][..], |field| &field.choices);
        let mut read = || -> Result<_, Exhausted> {
            let shapes = self.schema.alternatives(&[Id::ROOT], &mut checker.budget)?;
            let mut refusal = None;
            for ids in members(&mut checker, &shapes, name)? {
                let reader = text::Reader { checker: &mut checker, name, choices };
                match reader.read(&ids, &texts)? {
                    Ok(value) => return Ok(Ok(value)),
                    Err(error) => refusal = refusal.or(Some(error)),
                }
            }
            Ok(Err(refusal.unwrap_or_else(|| refuse(name, "is not allowed"))))
        };
        read().unwrap_or_else(|_| Err(refuse(name, "has a schema that is too intricate")))
    }

    /// Checks the values of a whole form, such as that each required field has one.
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::InvalidArguments`] and the first value that is missing or does
    /// not fit.
    pub fn check(&self, values: &Object) -> Result<(), Error> {
        self.schema.check(&values.clone().into()).map_err(invalid)
    }
}

fn find_fields(schema: &Schema, json: &Json, fields: &mut Vec<Field>) -> Result<(), Exhausted> {
    let mut checker = Checker::new(schema, &Json::Null);
    let written: BTreeMap<_, _> =
        json["properties"].as_object().into_iter().flat_map(Object::iter).collect();
    let shapes = schema.alternatives(&[Id::ROOT], &mut checker.budget)?;
    let required = shapes.iter().map(|shape| shape.required(&mut checker.budget));
    let required = required.collect::<Result<Vec<_>, _>>()?;
    let mut seen = BTreeSet::new();
    for shape in &shapes {
        for name in shape.properties(&mut checker.budget)? {
            if seen.insert(name) {
                let members = members(&mut checker, &shapes, name)?;
                let mut field = Field::new(&mut checker, name, &members)?;
                field.is_required = required.iter().all(|names| names.contains(name));
                field.take_titles(written.get(name).map_or(&Json::Null, |it| &it["enumNames"]));
                fields.push(field);
            }
        }
    }
    Ok(())
}

/// The different sets of subschemas that the object's shapes have for a member. A shape that says
/// nothing of it counts only if none does.
fn members<'a>(
    checker: &mut Checker<'a>,
    shapes: &[Alternative<'a>],
    name: &str,
) -> Result<Vec<Vec<Id>>, Exhausted> {
    let mut members = BTreeSet::new();
    for shape in shapes {
        members.insert(shape.member(name, Some(0), &mut checker.patterns, &mut checker.budget)?);
    }
    let schema = checker.schema;
    let describes = |ids: &Vec<Id>| !ids.is_empty() && !ids.iter().any(|&id| schema[id].is_false());
    if members.iter().any(describes) {
        members.retain(describes);
    }
    Ok(members.into_iter().collect())
}

fn invalid(problem: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArguments, problem)
}

fn refuse(name: &str, problem: &str) -> Error {
    invalid(format_args!("`{}` {problem}", clip(name, 100)))
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Form").field("fields", &self.fields).finish_non_exhaustive()
    }
}
