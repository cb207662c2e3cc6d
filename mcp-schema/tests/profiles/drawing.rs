//! Random schemas, and the arguments that a model might write for a declaration.

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;
use serde_json::{Map, Value, json};

const NAMES: [&str; 6] = ["a", "b", "type", "$ref", "x y", "x_y"];
const WORDS: [&str; 8] = ["", "a", "ab", "abc", "5", "true", "[1]", "é"];

pub(crate) struct Dice(pub(crate) TestRng);

impl Dice {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    fn several<T>(&mut self, least: usize, mut one: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..least + self.below(3)).map(|_| one(self)).collect()
    }

    pub(crate) fn value(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 5 } else { 8 }) {
            0 => self.pick(&[json!(null), json!(true), json!(false)]),
            1 => self.pick(&[json!(0.5), json!(-1), json!(2.0)]),
            2 => self.below(5).into(),
            3 | 4 => self.pick(&WORDS).into(),
            5 => self.several(0, |dice| dice.value(depth - 1)).into(),
            _ => self
                .several(0, |dice| (dice.pick(&NAMES), dice.value(depth - 1)))
                .into_iter()
                .collect(),
        }
    }

    /// A tool's schema. One that is `plain` has only what every profile declares exactly.
    pub(crate) fn schema(&mut self, is_plain: bool) -> Value {
        let mut root = self.object(3, is_plain);
        if !is_plain && self.below(2) == 0 {
            self.complicate(&mut root, 2);
        }
        // Both are objects, so every recursion descends into the value.
        root["$defs"] = json!({ "d": self.object(2, is_plain) });
        root
    }

    fn object(&mut self, depth: usize, is_plain: bool) -> Value {
        let properties =
            self.several(1, |dice| (dice.pick(&NAMES).into(), dice.member(depth - 1, is_plain)));
        let properties: Map<_, _> = properties.into_iter().collect();
        let required =
            properties.iter().filter(|(_, it)| !it["$ref"].is_string() && self.below(2) == 0);
        let required: Vec<_> = required.map(|(name, _)| name).collect();
        let mut schema =
            json!({ "type": "object", "properties": properties, "required": required });
        if self.below(3) == 0 {
            schema["additionalProperties"] = false.into();
        }
        schema
    }

    fn member(&mut self, depth: usize, is_plain: bool) -> Value {
        match self.below(8) {
            0 => json!({ "$ref": self.pick(&["#", "#/$defs/d"]) }),
            _ => self.subschema(depth, is_plain),
        }
    }

    fn subschema(&mut self, depth: usize, is_plain: bool) -> Value {
        let mut schema = match self.below(if depth == 0 { 5 } else { 9 }) {
            0 | 1 => json!({ "type": self.pick(&["string", "integer", "number", "boolean"]) }),
            2 => {
                json!({ "type": [self.pick(&["string", "integer"]), self.pick(&["null", "boolean"])] })
            }
            3 => json!({ "enum": ["a", "5"] }),
            4 if is_plain => json!({ "const": "ab" }),
            4 => {
                return self.pick(&[
                    json!(true),
                    json!(false),
                    json!({}),
                    json!({ "type": "object" }),
                ]);
            }
            5 => json!({ "type": "array", "items": self.subschema(depth - 1, is_plain) }),
            6 => json!({ "anyOf": self.several(1, |dice| dice.subschema(depth - 1, is_plain)) }),
            _ => self.object(depth, is_plain),
        };
        while !is_plain && self.below(3) == 0 {
            self.complicate(&mut schema, depth);
        }
        schema
    }

    fn complicate(&mut self, schema: &mut Value, depth: usize) {
        let inner = |dice: &mut Self| dice.subschema(depth.saturating_sub(1), false);
        let (keywords, value): (&[&str], Value) = match self.below(if depth == 0 { 7 } else { 13 })
        {
            0 => (
                &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
                self.below(4).into(),
            ),
            1 => (&["minLength", "maxLength", "minItems", "maxItems"], self.below(3).into()),
            2 => (
                &["minProperties", "maxProperties", "multipleOf", "maxContains"],
                (1 + self.below(2)).into(),
            ),
            3 => (&["pattern"], self.pick(&["^a", "^[a-c]*$", "b|5", "^.$"]).into()),
            4 => (&["enum"], self.several(1, |dice| dice.value(1)).into()),
            5 => (&["uniqueItems"], true.into()),
            6 => (&["dependentRequired"], json!({ self.pick(&NAMES): [self.pick(&NAMES)] })),
            7 | 8 => (&["allOf", "anyOf", "oneOf", "prefixItems"], self.several(1, inner).into()),
            9 => {
                schema["if"] = inner(self);
                (&["then", "else"], inner(self))
            }
            10 => (&["patternProperties", "dependentSchemas"], json!({ "a": inner(self) })),
            11 => (&["not", "contains", "propertyNames", "additionalProperties"], inner(self)),
            _ => (&["unevaluatedProperties", "unevaluatedItems"], inner(self)),
        };
        schema[self.pick(keywords)] = value;
    }

    /// A value with the structure that a declared schema asks for. It may break a bound or a `not`.
    /// There is none if it would be too deep.
    pub(crate) fn arguments(
        &mut self,
        root: &Value,
        schema: &Value,
        depth: usize,
    ) -> Option<Value> {
        let depth = depth.checked_sub(1)?;
        let branches = ["anyOf", "oneOf", "allOf"].iter().find_map(|it| schema[it].as_array());
        let kind = schema["type"].as_array().map_or(schema["type"].clone(), |all| self.pick(all));
        let is_text = schema["description"].as_str().is_some_and(|it| it.contains("JSON"));
        if let Some(reference) = schema["$ref"].as_str() {
            return self.arguments(root, root.pointer(&reference[1..])?, depth);
        } else if let Some(values) = schema["enum"].as_array() {
            return Some(self.pick(values));
        } else if let Some(value) = schema.get("const") {
            return Some(value.clone());
        } else if let (Some(branches), true) = (branches, kind.is_null()) {
            let branch = self.pick(branches);
            return self.arguments(root, &branch, depth);
        } else if schema["nullable"] == true && self.below(4) == 0 {
            return Some(Value::Null);
        }
        Some(match kind.as_str().unwrap_or_default() {
            "null" => Value::Null,
            "boolean" => self.pick(&[true, false]).into(),
            "integer" => self.below(5).into(),
            "number" => self.pick(&[json!(0.5), json!(2)]),
            "string" if is_text => self.value(2).to_string().into(),
            "string" => self.pick(&WORDS).into(),
            "array" => {
                let item =
                    |index: usize| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                (0..self.below(3))
                    .map(|it| self.arguments(root, item(it), depth))
                    .collect::<Option<_>>()?
            }
            "object" => {
                let mut object = Map::new();
                for (name, inner) in schema["properties"].as_object()? {
                    let is_required =
                        schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
                    if is_required || self.below(2) == 0 {
                        object.insert(name.clone(), self.arguments(root, inner, depth)?);
                    }
                }
                object.into()
            }
            _ => self.value(1),
        })
    }
}
