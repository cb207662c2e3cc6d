//! From a schema's JSON to its graph. Nothing is refused: what is malformed is left out.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec, vec::Vec};

use mcp_proto::{Json, Object};

use super::keywords::{self, Form, IN_PLACE};
use super::references::{Place, References};
use super::{Id, Map, Node, Schema, Types, Value, strings};
use crate::value::size;

/// Before draft 2019-09, only these mean anything beside a `$ref`.
const BESIDE_OLD_REFERENCE: [&str; 5] = ["$ref", "description", "title", "default", "examples"];

/// A bound with more digits than this is rounded to a float.
const MAX_DIGITS: usize = 64;

struct Reader<'a> {
    references: References<'a>,
    is_old_draft: bool,
    ids: BTreeMap<*const Json, Id>,
    /// Where each node is in the document. They are read in this order.
    places: Vec<Place<'a>>,
    names: BTreeMap<Id, String>,
}

impl Schema {
    pub(crate) fn read(json: &Json) -> Self {
        let root = Place { json, base: json };
        let mut reader = Reader {
            references: References::new(root),
            is_old_draft: json["$schema"].as_str().is_some_and(|it| it.contains("/draft-0")),
            ids: BTreeMap::new(),
            places: Vec::new(),
            names: BTreeMap::new(),
        };
        reader.id(root);
        let mut nodes = Vec::new();
        while let Some(&place) = reader.places.get(nodes.len()) {
            nodes.push(Node { keywords: reader.keywords(place), name: None });
        }
        for (id, name) in reader.names {
            nodes[id.0].name = Some(name);
        }
        let mut schema = Self { nodes, size: size(json) };
        schema.cut_loops();
        schema
    }

    /// Takes out each reference through which a subschema would apply to the same value for ever.
    fn cut_loops(&mut self) {
        let next = |id: Id| self[id].subschemas(IN_PLACE).collect::<Vec<_>>();
        let (mut entered, mut left) = (BTreeSet::new(), BTreeSet::new());
        let mut closing = BTreeSet::new();
        for (start, _) in self.nodes() {
            let mut path = Vec::from_iter(entered.insert(start).then(|| (start, next(start))));
            while let Some((id, pending)) = path.last_mut() {
                match pending.pop() {
                    Some(to) if entered.insert(to) => path.push((to, next(to))),
                    Some(to) if !left.contains(&to) => drop(closing.insert(*id)),
                    Some(_) => {}
                    None => drop(path.pop().map(|(id, _)| left.insert(id))),
                }
            }
        }
        for id in closing {
            let keywords = &mut self.nodes[id.0].keywords;
            keywords.retain(|(name, _)| !IN_PLACE.contains(name));
            keywords.push(("$ref", Value::Plain(Json::Null)));
        }
    }
}

impl<'a> Reader<'a> {
    fn id(&mut self, place: Place<'a>) -> Id {
        *self.ids.entry(place.json).or_insert_with(|| {
            self.places.push(place);
            Id(self.places.len() - 1)
        })
    }

    fn keywords(&mut self, place: Place<'a>) -> Vec<(&'static str, Value)> {
        let is_empty_enum = place.json["enum"].as_array().is_some_and(<[_]>::is_empty);
        if is_empty_enum || *place.json == Json::Bool(false) {
            return vec![("type", Value::Types(Types::NONE))];
        }
        let Some(object) = place.json.as_object() else { return Vec::new() };
        let is_reference = self.is_old_draft && object["$ref"].as_str().is_some();
        let (mut seen, mut keywords) = (BTreeSet::new(), Vec::new());
        // From the end, since the last of two members with one name counts.
        for (name, json) in object.iter().rev() {
            if is_reference && !BESIDE_OLD_REFERENCE.contains(&name) {
                continue;
            }
            let is_known = keywords::find(name).is_some() || OLD_NAMES.contains(&name);
            if !is_known || !seen.insert(name) {
                continue;
            }
            for (name, form) in
                modern_names(object, name).iter().filter_map(|it| keywords::find(it))
            {
                if keywords.iter().all(|(known, _)| *known != name) {
                    keywords.extend(self.value(place, form, json).map(|value| (name, value)));
                }
            }
        }
        if object["$dynamicRef"].as_str().or(object["$recursiveRef"].as_str()).is_some() {
            keywords.retain(|(name, _)| *name != "$ref");
            keywords.push(("$ref", Value::Plain(Json::Null)));
        }
        keywords.reverse();
        keywords
    }

    fn value(&mut self, place: Place<'a>, form: Form, json: &'a Json) -> Option<Value> {
        let is_schema = |json: &Json| matches!(json, Json::Object(_) | Json::Bool(_));
        let plain = |is_well_formed: bool| is_well_formed.then(|| Value::Plain(json.clone()));
        match form {
            Form::Any => plain(true),
            Form::Text => plain(json.as_str().is_some()),
            Form::Flag => plain(json.as_bool() == Some(true)),
            Form::Number | Form::PositiveNumber => {
                let is_allowed =
                    |it: &f64| it.is_finite() && (*it > 0.0 || matches!(form, Form::Number));
                let nearest = json.as_f64().filter(is_allowed)?;
                // It is read again for each value that is checked.
                Some(Value::Plain(if size(json) > MAX_DIGITS {
                    nearest.into()
                } else {
                    json.clone()
                }))
            }
            Form::Count => json.as_i64().filter(|it| *it >= 0).map(|it| Value::Plain(it.into())),
            Form::Array => plain(json.as_array().is_some()),
            Form::Names => json.as_array().map(|_| Value::Plain(names(json))),
            Form::NamesByName => {
                let lists = json.as_object()?.sorted();
                let lists = lists.into_iter().filter(|(_, list)| list.as_array().is_some());
                let lists: Object =
                    lists.map(|(name, it)| (String::from(name), names(it))).collect();
                (!lists.is_empty()).then(|| Value::Plain(lists.into()))
            }
            Form::Type => {
                // OpenAPI's way to allow `null`.
                let is_nullable = place.json["nullable"] == Json::Bool(true);
                Types::read(json)
                    .map(|it| Value::Types(if is_nullable { it | Types::NULL } else { it }))
            }
            Form::Reference => match self.references.find(place, json.as_str()?) {
                Some((target, name)) => {
                    let id = self.id(target);
                    self.names.entry(id).or_insert(name);
                    Some(Value::One(id))
                }
                None => plain(true),
            },
            Form::Schema => is_schema(json).then(|| Value::One(self.id(place.child(json)))),
            Form::Schemas => {
                let schemas = json.as_array().filter(|it| !it.is_empty())?;
                Some(Value::List(schemas.iter().map(|it| self.id(place.child(it))).collect()))
            }
            Form::SchemasByName => {
                let mut map = Map::default();
                for (name, json) in json.as_object()?.iter() {
                    map.insert(name, self.id(place.child(json)));
                }
                (!map.entries.is_empty()).then_some(Value::Map(map))
            }
        }
    }
}

/// The keywords that draft 2020-12 no longer has.
const OLD_NAMES: [&str; 2] = ["additionalItems", "dependencies"];

/// What draft 2020-12 calls the keyword `name` of this schema.
fn modern_names<'a>(schema: &Object, name: &'a str) -> Vec<&'a str> {
    let is_tuple = || schema["items"].as_array().is_some();
    let is_set = |flag: &str| schema[flag] == Json::Bool(true);
    match name {
        "items" if is_tuple() => vec!["prefixItems"],
        "additionalItems" if is_tuple() => vec!["items"],
        "minimum" if is_set("exclusiveMinimum") => vec!["exclusiveMinimum"],
        "maximum" if is_set("exclusiveMaximum") => vec!["exclusiveMaximum"],
        // An entry of the other kind is left out of the first, and is `true` in the second.
        "dependencies" => {
            let mut entries = schema[name].as_object().into_iter().flat_map(|it| it.iter());
            let has_schemas = entries.any(|(_, it)| it.as_array().is_none());
            ["dependentRequired"]
                .into_iter()
                .chain(has_schemas.then_some("dependentSchemas"))
                .collect()
        }
        _ => vec![name],
    }
}

/// The strings of a list, each once.
fn names(list: &Json) -> Json {
    let mut seen = BTreeSet::new();
    strings(list).filter(|name| seen.insert(*name)).collect()
}
