//! A schema that was derived from a Rust type, in the form that hosts accept.

mod form;
mod order;
mod spelling;
mod unions;

use alloc::{string::String, vec::Vec};

use mcp_proto::{Json, Object, types::PromptArgument};

use crate::budget::Budget;
use crate::declare::Parameters;
use crate::schema::{Alternative, Id, Schema, Types, strings};

pub use form::DerivedForm;

const COMBINATORS: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];

/// A schema of draft 2020-12 that was derived from a type. It is the program's own, not a peer's.
#[derive(Clone, Debug)]
pub struct Derived(Object);

impl Derived {
    /// Takes a schema, and the fields of each struct in it as far as their order is known.
    pub fn new(schema: Object, structs: &[&[&str]]) -> Self {
        let mut schema = Json::from(schema);
        each(&mut schema, "", &mut |schema, _| {
            if let Json::Object(schema) = schema {
                order::restore(schema, structs);
                spelling::replace_format(schema);
            }
        });
        let mut schema = schema.into_object().unwrap_or_default();
        schema.remove("title");
        Self(schema)
    }

    /// Takes out the description of the type as a whole.
    pub fn take_description(&mut self) -> Option<String> {
        self.0.remove("description")?.into_string()
    }

    /// The schema of arguments, with all that [`Self::input`] can say only in words.
    pub fn exact_input(&self) -> Json {
        let (mut repointed, mut is_recursive) = (Json::from(self.0.clone()), false);
        each(&mut repointed, "", &mut |schema, _| {
            if let Some(schema) = schema.as_object_mut().filter(|it| it["$ref"] == "#") {
                schema.insert("$ref", "#/$defs/Self");
                is_recursive = true;
            }
        });
        if !is_recursive || self.0["type"] == "object" {
            return self.0.clone().with("type", "object").into();
        }
        // Only the outermost value must be an object, so the inner ones get a copy without that rule.
        let mut root = repointed.into_object().unwrap_or_default();
        let mut copy = root.clone();
        copy.remove("$defs");
        root.update("$defs", |definitions| definitions.insert("Self", copy));
        root.with("type", "object").into()
    }

    /// A tool's `inputSchema`.
    pub fn input(&self) -> Json {
        let mut schema = self.one_object();
        // Several model APIs refuse a schema without them.
        schema.update("properties", |_| {});
        respelled(schema)
    }

    /// A tool's `outputSchema`, which accepts all that the derived one does. A type that can be
    /// anything has none.
    pub fn output(&self) -> Option<Json> {
        // On an argument, that keyword narrows the type. A result is in no header.
        let mut schema = Json::from(self.0.clone());
        each(&mut schema, "", &mut |schema, _| {
            schema.as_object_mut().map(|schema| schema.remove("x-mcp-header"));
        });
        let schema = schema.into_object().filter(|it| !spelling::allows_anything(it))?;
        Some(Self(schema).portable_output())
    }

    fn portable_output(self) -> Json {
        let schema = Schema::read(&self.0.clone().into());
        let forms = schema.alternatives(&[Id::ROOT], &mut Budget::new(1 << 20, 32, schema.size));
        let forms = forms.unwrap_or_default();
        if forms.is_empty() || forms.iter().any(|form| form.types() != Types::OBJECT) {
            return respelled(self.0);
        }
        let mut object = self.one_object();
        // A key of one form's map could have the name of another form's property.
        if forms.len() > 1 && forms.iter().any(Alternative::invites_other_members) {
            for keyword in ["properties", "additionalProperties", "unevaluatedProperties"] {
                object.remove(keyword);
            }
        }
        respelled(object)
    }

    /// A prompt's `arguments`.
    pub fn prompt_arguments(&self) -> Vec<PromptArgument> {
        let schema = self.one_object();
        let argument = |(name, property): (&str, &Json)| {
            let is_required = strings(&schema["required"]).any(|it| it == name);
            let mut argument = PromptArgument::new(name).required(is_required);
            argument.title = property["title"].as_str().map(String::from);
            argument.description = property["description"].as_str().map(String::from);
            argument
        };
        schema["properties"].as_object().into_iter().flat_map(Object::iter).map(argument).collect()
    }

    /// The schema of an object without a combinator at its top. It may allow more.
    fn one_object(&self) -> Object {
        let exact = self.exact_input();
        let has_forms = COMBINATORS.iter().any(|keyword| self.0.has(keyword));
        let merged = has_forms.then(|| Parameters::with_plain_root(&Schema::read(&exact)));
        let Some(mut merged) = merged.flatten() else {
            return exact.into_object().unwrap_or_default();
        };
        // Merging knows only the standard's keywords, and `x-mcp-header` must stay.
        merged.update("properties", |properties| {
            for (name, property) in properties.iter_mut() {
                let own = exact["properties"][name].as_object().into_iter().flat_map(Object::iter);
                let Json::Object(property) = property else { continue };
                for (keyword, value) in own.filter(|(keyword, _)| keyword.starts_with("x-")) {
                    property.insert(String::from(keyword), value.clone());
                }
            }
        });
        merged
    }
}

fn respelled(schema: Object) -> Json {
    let mut schema = Json::from(schema);
    each(&mut schema, "", &mut spelling::respell);
    schema
}

/// Visits each subschema with the keyword that holds it, and those inside it first.
fn each(schema: &mut Json, holder: &str, visit: &mut impl FnMut(&mut Json, &str)) {
    for (keyword, value) in schema.as_object_mut().into_iter().flat_map(Object::iter_mut) {
        match (keyword, value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs",
                Json::Object(map),
            ) => {
                map.iter_mut().for_each(|(_, inner)| each(inner, keyword, visit));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Json::Array(list)) => {
                list.iter_mut().for_each(|inner| each(inner, keyword, visit));
            }
            ("items" | "contains" | "unevaluatedItems" | "not" | "if" | "then" | "else", inner)
            | ("additionalProperties" | "unevaluatedProperties" | "propertyNames", inner) => {
                each(inner, keyword, visit);
            }
            _ => {}
        }
    }
    visit(schema, holder);
}
