//! The keywords that are known, and what must follow each.

use super::types::Types;

/// What must follow a keyword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Any,
    Text,
    Flag,
    Number,
    PositiveNumber,
    Count,
    Array,
    Names,
    NamesByName,
    Type,
    Reference,
    Schema,
    Schemas,
    SchemasByName,
}

/// Each keyword, with what follows it and the types of value about which it says something.
const KEYWORDS: &[(&str, Form, Types)] = &[
    ("type", Form::Type, Types::ALL),
    ("description", Form::Text, Types::ALL),
    ("title", Form::Text, Types::ALL),
    ("default", Form::Any, Types::ALL),
    ("examples", Form::Array, Types::ALL),
    ("deprecated", Form::Flag, Types::ALL),
    ("enum", Form::Array, Types::ALL),
    ("const", Form::Any, Types::ALL),
    ("format", Form::Text, Types::ALL),
    ("$ref", Form::Reference, Types::ALL),
    ("allOf", Form::Schemas, Types::ALL),
    ("anyOf", Form::Schemas, Types::ALL),
    ("oneOf", Form::Schemas, Types::ALL),
    ("not", Form::Schema, Types::ALL),
    ("if", Form::Schema, Types::ALL),
    ("then", Form::Schema, Types::ALL),
    ("else", Form::Schema, Types::ALL),
    ("minLength", Form::Count, Types::STRING),
    ("maxLength", Form::Count, Types::STRING),
    ("pattern", Form::Text, Types::STRING),
    ("contentEncoding", Form::Text, Types::STRING),
    ("contentMediaType", Form::Text, Types::STRING),
    ("minimum", Form::Number, Types::NUMBER),
    ("maximum", Form::Number, Types::NUMBER),
    ("exclusiveMinimum", Form::Number, Types::NUMBER),
    ("exclusiveMaximum", Form::Number, Types::NUMBER),
    ("multipleOf", Form::PositiveNumber, Types::NUMBER),
    ("items", Form::Schema, Types::ARRAY),
    ("prefixItems", Form::Schemas, Types::ARRAY),
    ("unevaluatedItems", Form::Schema, Types::ARRAY),
    ("minItems", Form::Count, Types::ARRAY),
    ("maxItems", Form::Count, Types::ARRAY),
    ("uniqueItems", Form::Flag, Types::ARRAY),
    ("contains", Form::Schema, Types::ARRAY),
    ("minContains", Form::Count, Types::ARRAY),
    ("maxContains", Form::Count, Types::ARRAY),
    ("properties", Form::SchemasByName, Types::OBJECT),
    ("required", Form::Names, Types::OBJECT),
    ("additionalProperties", Form::Schema, Types::OBJECT),
    ("patternProperties", Form::SchemasByName, Types::OBJECT),
    ("unevaluatedProperties", Form::Schema, Types::OBJECT),
    ("propertyNames", Form::Schema, Types::OBJECT),
    ("minProperties", Form::Count, Types::OBJECT),
    ("maxProperties", Form::Count, Types::OBJECT),
    ("dependentRequired", Form::NamesByName, Types::OBJECT),
    ("dependentSchemas", Form::SchemasByName, Types::OBJECT),
];

/// The keywords whose subschemas apply to the value itself, and not to a member or an item of it.
pub(super) const IN_PLACE: &[&str] =
    &["$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"];

pub(super) fn find(name: &str) -> Option<(&'static str, Form)> {
    KEYWORDS.iter().find(|it| it.0 == name).map(|&(name, form, _)| (name, form))
}

impl Types {
    /// The types of value about which a keyword says something.
    pub(crate) fn of_keyword(name: &str) -> Self {
        KEYWORDS.iter().find(|it| it.0 == name).map_or(Self::ALL, |it| it.2)
    }
}
