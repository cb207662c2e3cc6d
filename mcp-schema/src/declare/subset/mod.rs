//! Parameters for the APIs that take only a small part of JSON Schema.
//!
//! Each value becomes a choice among variants of one type each. What has no such form, such as a
//! map or a value of any type, makes a tool not strict, and is asked of Gemini as JSON in a string.

mod dialect;

use alloc::collections::BTreeMap;
use alloc::{format, string::String, vec, vec::Vec};

use mcp_proto::{Json, Object};

use self::dialect::Choice;
pub(super) use self::dialect::Dialect;
use super::Parameters;
use super::context::{Context, Refusal};
use super::notes::{Notes, describe};
use super::root::{Property, Root, properties};
use crate::fit::Encoding;
use crate::schema::{Alternative, Id, Node, Schema, Types, Value};

/// Gemini's requests are protocol buffers, which nest only so deep.
const MAX_DEPTH: usize = 15;
/// The one argument of a tool that takes any, in a dialect that has no open objects.
const WRAPPER: &str = "arguments";
/// The keywords that are said in a description of a value of any type.
const GENERAL: [&str; 7] = ["default", "examples", "deprecated", "not", "if", "then", "else"];
/// What the punctuation around a variant costs.
const VARIANT_COST: usize = 24;

/// Names an object or an array by its type and by the subschemas that say what is in it.
type Key = (Types, Vec<Id>);

struct Writer<'a> {
    context: Context<'a>,
    dialect: Dialect,
    /// The objects and arrays that are being written, from the outermost.
    enclosing: Vec<Key>,
    /// Those that were found inside themselves: a name for each, and its schema once it is written.
    recursive: BTreeMap<Key, (String, Object)>,
    encoding: Encoding,
}

pub(super) fn write(mut context: Context<'_>, dialect: Dialect) -> Result<Parameters, Refusal> {
    let root = Root::new(&mut context)?;
    let is_open = root.alternatives.iter().any(Alternative::invites_other_members);
    let schema = context.schema;
    let notes = root.notes(&mut context, |_, keyword, value| Ok(closes(schema, keyword, value)))?;
    let encoding = Encoding { null_is_absent: dialect == Dialect::Strict, ..Encoding::default() };
    let mut writer =
        Writer { context, dialect, enclosing: Vec::new(), recursive: BTreeMap::new(), encoding };

    let mut schema = Object::new().with("type", "object");
    describe(&mut schema, &root.description);
    match dialect {
        Dialect::Strict if is_open => return Err(Refusal),
        Dialect::Gemini if is_open && root.properties.is_empty() => {
            let text = "All the arguments, as a JSON object in a string.";
            let wrapper = Object::new().with("type", "string").with("description", text);
            schema.insert("properties", Object::new().with(WRAPPER, wrapper));
            writer.encoding.wrapper = Some(WRAPPER);
        }
        _ => writer.members(&mut schema, &root.properties)?,
    }
    if !writer.recursive.is_empty() {
        schema.insert("$defs", writer.recursive.into_values().collect::<Object>());
    }
    Ok(Parameters { schema, notes, encoding: writer.encoding })
}

/// Whether the keyword only forbids what a declaration does not offer anyway.
fn closes(schema: &Schema, keyword: &str, value: &Value) -> bool {
    matches!(keyword, "additionalProperties" | "unevaluatedProperties" | "unevaluatedItems")
        && matches!(value, Value::One(id) if schema[*id].is_false())
}

impl<'a> Writer<'a> {
    /// The depth of the value that is being written.
    fn depth(&self) -> usize {
        1 + self.enclosing.len()
    }

    fn members(&mut self, schema: &mut Object, all: &[Property<'a>]) -> Result<(), Refusal> {
        let (mut members, mut required) = (Vec::new(), Vec::new());
        for property in all {
            let mut choice = self.choice(&property.choices)?;
            if choice.is_impossible() {
                continue;
            }
            let name = self.context.name(property.name);
            self.context.real_name(property.name).iter().for_each(|note| choice.notes.say(note));
            choice.is_nullable |= self.dialect == Dialect::Strict && !property.is_required;
            if property.is_required || self.dialect == Dialect::Strict {
                required.push(name.clone());
            }
            members.push((name, self.dialect.write(choice)));
        }
        schema.insert("properties", members.into_iter().collect::<Object>());
        if self.dialect == Dialect::Strict || !required.is_empty() {
            schema.insert("required", required);
        }
        if self.dialect == Dialect::Strict {
            schema.insert("additionalProperties", false);
        }
        Ok(())
    }

    /// What a value may be that fits all the subschemas in at least one of these lists.
    fn choice(&mut self, lists: &[Vec<Id>]) -> Result<Choice, Refusal> {
        let mut choice = Choice::default();
        for ids in lists {
            if self.context.max_depth == 0 {
                choice.variants.push(self.as_text(ids, Types::ALL, "Any JSON value")?);
                continue;
            }
            let alternatives = self.context.schema.alternatives(ids, &mut self.context.budget)?;
            for (index, alternative) in alternatives.iter().enumerate() {
                if index == 0 {
                    let shared = alternative.nodes().take(alternative.shared);
                    self.general(&mut choice.notes, shared, alternative.has_unions, "description")?;
                }
                self.variants(&mut choice, ids, alternative)?;
            }
        }
        Ok(choice)
    }

    /// Notes what these subschemas say about a value whatever its type.
    fn general(
        &mut self,
        notes: &mut Notes,
        nodes: impl Iterator<Item = &'a Node>,
        has_unions: bool,
        label: &str,
    ) -> Result<(), Refusal> {
        for node in nodes {
            let text = node.plain("description").or(node.plain(label)).and_then(Json::as_str);
            self.context.say(notes, text.unwrap_or_default())?;
            for (keyword, value) in &node.keywords {
                let is_noted = match (*keyword, value) {
                    ("default", Value::Plain(Json::Null)) => false,
                    ("$ref", Value::Plain(_)) => true,
                    ("anyOf" | "oneOf", _) => has_unions,
                    _ => GENERAL.contains(keyword),
                };
                if is_noted {
                    self.context.note(notes, keyword, value)?;
                }
            }
        }
        Ok(())
    }

    /// Adds a variant for each type that the alternative allows.
    fn variants(
        &mut self,
        choice: &mut Choice,
        ids: &[Id],
        alternative: &Alternative<'a>,
    ) -> Result<(), Refusal> {
        let values = alternative.values(&mut self.context.budget)?;
        let types = match &values {
            Some(values) => values.iter().fold(Types::NONE, |types, it| types | Types::of(it)),
            None => likely_types(alternative),
        };
        let kinds = match (types, &values) {
            (Types::ALL, None) => vec![("", Types::ALL)],
            _ => types.each().collect(),
        };
        for (name, kind) in kinds {
            self.context.budget.spend(VARIANT_COST)?;
            let mut notes = Notes::default();
            // A title is often all that tells the branches of an `enum` apart.
            let label = if values.is_some() { "title" } else { "description" };
            self.general(&mut notes, alternative.nodes().skip(alternative.shared), false, label)?;
            let listed = values.iter().flatten().copied().filter(|value| kind.allows(value));
            let mut variant = match (kind, &values) {
                (Types::NULL, _) => {
                    choice.is_nullable = true;
                    continue;
                }
                (Types::ALL, _) => self.as_text(ids, kind, "Any JSON value")?,
                (_, Some(_)) => self.listed(ids, (name, kind), listed.collect(), &mut notes)?,
                (Types::OBJECT | Types::ARRAY, None) => {
                    self.container(ids, (name, kind), alternative)?
                }
                (_, None) => self.typed((name, kind), alternative, &mut notes)?,
            };
            if variant.has("$ref") {
                self.context.say(&mut choice.notes, &notes.finish())?;
            } else {
                describe(&mut variant, &notes.finish());
            }
            choice.variants.push(variant);
        }
        Ok(())
    }

    /// A variant that may have only these values.
    fn listed(
        &mut self,
        ids: &[Id],
        (name, kind): (&str, Types),
        values: Vec<&Json>,
        notes: &mut Notes,
    ) -> Result<Object, Refusal> {
        let is_container = kind.overlaps(Types::OBJECT | Types::ARRAY);
        let is_expressed = !is_container && self.dialect.lists(&values);
        let values: Json = values.into_iter().cloned().collect();
        let variant = Object::new().with("type", name);
        if is_expressed {
            return Ok(variant.with("enum", values));
        }
        self.context.note(notes, "enum", &Value::Plain(values))?;
        if is_container { self.as_text(ids, kind, &format!("A JSON {name}")) } else { Ok(variant) }
    }

    /// A variant with the keywords of its type that the dialect has. The others are noted.
    fn typed(
        &mut self,
        (name, kind): (&str, Types),
        alternative: &Alternative<'a>,
        notes: &mut Notes,
    ) -> Result<Object, Refusal> {
        let mut variant = Object::new().with("type", name);
        for (keyword, value) in alternative.nodes().flat_map(|node| &node.keywords) {
            let subject = Types::of_keyword(keyword);
            let applies = (subject != Types::ALL && subject.overlaps(kind)) || *keyword == "format";
            let is_structure = matches!(*keyword, "properties" | "required" | "items");
            match value {
                _ if !applies || is_structure || closes(self.context.schema, keyword, value) => {}
                Value::Plain(json) if variant.get(keyword) == Some(json) => {}
                Value::Plain(json)
                    if !variant.has(keyword) && self.dialect.expresses(name, keyword, json) =>
                {
                    variant.insert(*keyword, self.context.copy(json)?);
                }
                _ => self.context.note(notes, keyword, value)?,
            }
        }
        Ok(variant)
    }

    fn container(
        &mut self,
        ids: &[Id],
        (name, kind): (&str, Types),
        alternative: &Alternative<'a>,
    ) -> Result<Object, Refusal> {
        let schema = self.context.schema;
        let shapes =
            |id: &Id| schema[*id].keywords.iter().any(|it| Types::of_keyword(it.0) == kind);
        let key: Key = (kind, alternative.parts.iter().copied().filter(shapes).collect());
        let is_recursive = !key.1.is_empty()
            && (self.enclosing.contains(&key) || self.recursive.contains_key(&key));
        if is_recursive && self.dialect == Dialect::Strict {
            return Ok(self.reference(key));
        }
        let fits = !is_recursive && self.depth() < self.context.max_depth.min(MAX_DEPTH);
        let mut variant = None;
        if fits {
            self.enclosing.push(key.clone());
            variant = self.contents((name, kind), alternative)?;
            self.enclosing.pop();
        }
        let Some(variant) = variant else {
            let mut text = self.as_text(ids, kind, &format!("A JSON {name}"))?;
            let mut notes = Notes::default();
            for &id in &key.1 {
                self.context.note(&mut notes, "schema", &Value::One(id))?;
            }
            describe(&mut text, &notes.finish());
            return Ok(text);
        };
        match self.recursive.get_mut(&key) {
            Some((_, definition)) => {
                *definition = variant;
                Ok(self.reference(key))
            }
            None => Ok(variant),
        }
    }

    /// An object or an array with what is in it, unless the dialect has no such object.
    fn contents(
        &mut self,
        (name, kind): (&str, Types),
        alternative: &Alternative<'a>,
    ) -> Result<Option<Object>, Refusal> {
        let mut notes = Notes::default();
        let mut variant = self.typed((name, kind), alternative, &mut notes)?;
        if kind == Types::ARRAY {
            let places = 0..=alternative.prefix_length();
            self.context.budget.spend(places.end().saturating_mul(alternative.parts.len()))?;
            let mut lists: Vec<_> = places.map(|index| alternative.item(index)).collect();
            // A tuple that says nothing of further items is not meant to have any.
            if lists.len() > 1 && lists.last().is_some_and(Vec::is_empty) {
                lists.pop();
            }
            let mut items = self.choice(&lists)?;
            if items.is_impossible() {
                items.variants.push(Object::new().with("type", "string"));
                variant.insert("maxItems", 0);
            }
            variant.insert("items", self.dialect.write(items));
        } else {
            let all = properties(&mut self.context, core::slice::from_ref(alternative))?;
            self.members(&mut variant, &all)?;
            let is_empty = variant["properties"].as_object().is_none_or(Object::is_empty);
            let is_inexpressible = match self.dialect {
                Dialect::Strict if is_empty => !alternative.is_closed(),
                Dialect::Strict => alternative.invites_other_members(),
                Dialect::Gemini => is_empty,
            };
            if is_inexpressible {
                return Ok(None);
            }
        }
        describe(&mut variant, &notes.finish());
        Ok(Some(variant))
    }

    fn reference(&mut self, key: Key) -> Object {
        let fresh = format!("form{}", self.recursive.len() + 1);
        let (name, _) = self.recursive.entry(key).or_insert((fresh, Object::new()));
        Object::new().with("$ref", format!("#/$defs/{name}"))
    }

    /// A string that holds a value of these types as JSON. Strict mode would not check it.
    fn as_text(&mut self, ids: &[Id], types: Types, what: &str) -> Result<Object, Refusal> {
        if self.dialect == Dialect::Strict {
            return Err(Refusal);
        }
        let declared = self.encoding.as_text.entry(ids.into()).or_default();
        *declared = *declared | types;
        let description = format!("{what}, written as JSON in a string.");
        Ok(Object::new().with("type", "string").with("description", description))
    }
}

/// The types that an alternative allows. If it names none, they are those that its keywords are about.
fn likely_types(alternative: &Alternative<'_>) -> Types {
    let keywords = alternative.nodes().flat_map(|node| &node.keywords);
    let subjects = keywords.map(|(keyword, _)| Types::of_keyword(keyword));
    let implied = subjects.filter(|it| *it != Types::ALL).reduce(|all, it| all | it);
    match alternative.types() {
        Types::ALL => implied.unwrap_or(Types::ALL),
        named => named,
    }
}
