//! Parameters for the APIs that take any valid schema of draft 2020-12 below the top.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec::Vec};

use mcp_proto::{Json, Object};

use super::Parameters;
use super::context::{Context, Refusal};
use super::notes::{Notes, describe};
use super::root::Root;
use crate::names::NameRule;
use crate::pattern::is_portable;
use crate::schema::{Id, Types, Value, strings};

const DEFINITION_NAMES: NameRule =
    NameRule { max_length: 64, punctuation: "-.", begins_with_letter: false };

struct Writer {
    /// A name for each subschema that a reference leads to.
    names: BTreeMap<Id, String>,
    /// Those to which a reference has been written, in order and as a set.
    used: (Vec<Id>, BTreeSet<Id>),
    /// How many keywords have gone into descriptions, each of which makes its subschema allow more.
    dropped: usize,
}

pub(super) fn write(mut context: Context<'_>) -> Result<Parameters, Refusal> {
    let context = &mut context;
    let mut writer = Writer::new(context);
    let root = Root::new(context)?;

    let mut properties = Vec::new();
    for property in &root.properties {
        let mut seen = BTreeSet::new();
        let mut choices = Vec::new();
        for ids in &property.choices {
            let all =
                ids.iter().map(|&id| writer.node(context, id, 1)).collect::<Result<_, _>>()?;
            let choice = combine("allOf", all);
            choices.extend(seen.insert(format!("{choice}")).then_some(choice));
        }
        properties.push(context.property(property.name, combine("anyOf", choices)));
    }
    let mut schema = Object::new().with("type", "object");
    describe(&mut schema, &root.description);
    schema.insert("properties", properties.into_iter().collect::<Object>());
    let required = root.properties.iter().filter(|property| property.is_required);
    let required: Vec<_> = required.map(|property| context.name(property.name)).collect();
    if !required.is_empty() {
        schema.insert("required", required);
    }

    let mut lacks_patterns = false;
    let notes = root.notes(context, |context, keyword, value| {
        let is_of_objects = Types::of_keyword(keyword) == Types::OBJECT;
        let keeps = is_of_objects && schema.get(keyword).is_none() && is_accepted(keyword, value);
        if keeps {
            schema.insert(keyword, writer.value(context, keyword, value, 0)?);
        }
        lacks_patterns |= keyword == "patternProperties" && !keeps;
        Ok(keeps)
    })?;
    if lacks_patterns {
        schema.remove("additionalProperties");
    }

    let mut definitions = Vec::new();
    while let Some(&id) = writer.used.0.get(definitions.len()) {
        definitions.push((writer.names[&id].clone(), writer.node(context, id, 1)?));
    }
    if !definitions.is_empty() {
        schema.insert("$defs", definitions.into_iter().collect::<Object>());
    }
    Ok(Parameters { schema, notes, ..Parameters::default() })
}

fn combine(keyword: &'static str, mut schemas: Vec<Object>) -> Object {
    match schemas.len() {
        0 | 1 => schemas.pop().unwrap_or_default(),
        _ => Object::new().with(keyword, schemas),
    }
}

/// An API refuses a reference that leads nowhere, and a pattern that its engine cannot read.
fn is_accepted(keyword: &str, value: &Value) -> bool {
    match (keyword, value) {
        ("$ref", Value::Plain(_)) => false,
        ("pattern", Value::Plain(pattern)) => pattern.as_str().is_some_and(is_portable),
        ("patternProperties", Value::Map(map)) => map.entries().iter().all(|it| is_portable(&it.0)),
        _ => true,
    }
}

impl Writer {
    fn new(context: &Context<'_>) -> Self {
        let named =
            context.schema.nodes().filter_map(|(id, node)| Some((id, node.name.as_deref()?)));
        let (ids, names): (Vec<_>, Vec<_>) = named.unzip();
        let names = ids.into_iter().zip(DEFINITION_NAMES.assign(&names)).collect();
        Self { names, used: Default::default(), dropped: 0 }
    }

    fn node(&mut self, context: &mut Context<'_>, id: Id, depth: usize) -> Result<Object, Refusal> {
        let node = &context.schema[id];
        context.budget.spend(2)?;
        if node.is_false() {
            return Ok(Object::new().with("not", Object::new()));
        }
        let (mut schema, mut notes) = (Object::new(), Notes::default());
        for (keyword, value) in &node.keywords {
            let descends = matches!(value, Value::One(_) | Value::List(_) | Value::Map(_));
            if depth > context.max_depth || (descends && depth == context.max_depth) {
                notes.say("The rest of its schema is left out for its size.");
            } else if is_accepted(keyword, value) {
                let before = self.dropped;
                let written = self.value(context, keyword, value, depth)?;
                // Under these, a subschema that allows more makes the whole allow less.
                match *keyword {
                    "oneOf" if self.dropped > before && !node.has_any(&["anyOf"]) => {
                        schema.insert("anyOf", written)
                    }
                    "oneOf" | "not" | "if" if self.dropped > before => {
                        context.note(&mut notes, keyword, value)?
                    }
                    _ => schema.insert(*keyword, written),
                }
            } else {
                self.dropped += 1;
                context.note(&mut notes, keyword, value)?;
            }
        }
        if node.has_any(&["patternProperties"]) && !schema.has("patternProperties") {
            schema.remove("additionalProperties");
        }
        describe(&mut schema, &notes.finish());
        // OpenAI refuses an object or an array without these.
        for (keyword, kind) in [("properties", Types::OBJECT), ("items", Types::ARRAY)] {
            if schema.has("type") && node.types().overlaps(kind) && !schema.has(keyword) {
                schema.insert(keyword, Object::new());
            }
        }
        Ok(schema)
    }

    fn value(
        &mut self,
        context: &mut Context<'_>,
        keyword: &str,
        value: &Value,
        depth: usize,
    ) -> Result<Json, Refusal> {
        context.budget.spend(keyword.len())?;
        let takes_boolean = matches!(keyword, "additionalProperties" | "unevaluatedProperties");
        Ok(match (keyword, value) {
            ("required", Value::Plain(names)) => declared(context, names)?,
            ("dependentRequired", Value::Plain(Json::Object(lists))) => {
                let rename = |(name, names)| Ok((context.name(name), declared(context, names)?));
                lists.iter().map(rename).collect::<Result<Object, Refusal>>()?.into()
            }
            (_, Value::Plain(json)) => context.copy(json)?,
            (_, Value::Types(types)) => types.to_json(),
            ("$ref", Value::One(id)) => {
                self.used.0.extend(self.used.1.insert(*id).then_some(id));
                format!("#/$defs/{}", self.names[id]).into()
            }
            (_, Value::One(id)) if takes_boolean && context.schema[*id].is_false() => false.into(),
            (_, Value::One(id)) if takes_boolean && context.schema[*id].keywords.is_empty() => {
                true.into()
            }
            (_, Value::One(id)) => self.node(context, *id, depth + 1)?.into(),
            (_, Value::List(ids)) => {
                ids.iter().map(|&id| self.node(context, id, depth + 1)).collect::<Result<_, _>>()?
            }
            (_, Value::Map(map)) => {
                let mut entries = Vec::new();
                for (name, id) in map.entries() {
                    context.budget.spend(name.len())?;
                    let schema = self.node(context, *id, depth + 1)?;
                    entries.push(match keyword {
                        "properties" => context.property(name, schema),
                        "dependentSchemas" => (context.name(name), schema),
                        _ => (name.clone(), schema),
                    });
                }
                entries.into_iter().collect::<Object>().into()
            }
        })
    }
}

/// A list of properties under their declared names.
fn declared(context: &mut Context<'_>, names: &Json) -> Result<Json, Refusal> {
    Ok(strings(&context.copy(names)?).map(|name| context.name(name)).collect())
}
