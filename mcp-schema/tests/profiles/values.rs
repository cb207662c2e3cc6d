//! Values drawn from schemas, with the crate `jsonschema` as the judge.

use std::cell::Cell;

use mcp_schema::Json;
use mcp_schema::draw::Values;
use serde_json::{Value, json};

use crate::properties::for_schemas;
use crate::{odd_tools, value};

fn edges(schema: Value) -> Vec<Value> {
    let judge = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let edges: Vec<_> = Values::new(&schema.clone().into()).edges().map(value).collect();
    assert!(!edges.is_empty(), "nothing was drawn from {schema}");
    edges.iter().for_each(|edge| assert!(judge.is_valid(edge), "{edge} breaks {schema}"));
    edges
}

#[test]
fn every_plain_schema_gives_values_that_fit_and_values_that_do_not() {
    for_schemas(true, |schema, judge, dice| {
        let values = Values::objects(&schema.clone().into());
        for _ in 0..4 {
            let fitting = value(values.fitting(|options| dice.below(options)).expect("a value"));
            assert!(judge.is_valid(&fitting), "{fitting} breaks {schema}");
            let wrong = value(values.wrong(|options| dice.below(options)).expect("one").value);
            assert!(wrong.is_object() && !judge.is_valid(&wrong), "{wrong} fits {schema}");
        }
    });
}

#[test]
fn what_is_drawn_from_any_schema_is_judged_as_promised() {
    let (known, found) = (Cell::new(0), Cell::new(0));
    for_schemas(false, |schema, judge, dice| {
        let values = Values::new(&schema.clone().into());
        let drawn = values.fitting(|options| dice.below(options));
        if (0..16).filter_map(|_| dice.arguments(schema, schema, 6)).any(|it| judge.is_valid(&it)) {
            known.update(|count| count + 1);
            found.update(|count| count + usize::from(drawn.is_some()));
        }
        let edges = values.edges().take(if drawn.is_some() { 4 } else { 0 });
        for fitting in drawn.into_iter().chain(edges).map(value) {
            assert!(judge.is_valid(&fitting), "{fitting} breaks {schema}");
        }
        if let Some(wrong) = values.wrong(|options| dice.below(options)) {
            assert!(!judge.is_valid(&value(wrong.value.clone())), "{wrong:?} fits {schema}");
        }
    });
    assert!(known.get() > 0 && found.get() * 100 >= known.get() * 95, "{found:?} of {known:?}");
}

#[test]
fn the_edges_are_the_empty_the_bounds_and_text_outside_ascii() {
    let all = edges(json!({
        "type": "object",
        "required": ["text"],
        "properties": {
            "text": { "type": "string", "maxLength": 5 },
            "count": { "type": "integer", "exclusiveMinimum": -7, "maximum": u64::MAX },
            "tags": { "type": "array", "items": { "enum": ["x", "y"] }, "maxItems": 6 },
        },
    }));
    assert_eq!(all[0], json!({ "text": "" }));
    for text in ["aaaaa", "é日本語🦀"] {
        assert!(all.contains(&json!({ "text": text })), "{text}");
    }
    for count in [json!(0), json!(-6), json!(u64::MAX)] {
        assert!(all.contains(&json!({ "text": "", "count": count })), "{count}");
    }
    for tags in [json!([]), json!(["y"])] {
        assert!(all.contains(&json!({ "text": "", "tags": tags })), "{tags}");
    }
    assert!(all.iter().any(|it| it["tags"].as_array().is_some_and(|tags| tags.len() == 6)));
}

#[test]
fn narrow_schemas_are_met() {
    let formats = ["date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6"];
    for format in formats.into_iter().chain(["uri", "uuid", "json-pointer", "regex"]) {
        edges(json!({ "type": "string", "format": format }));
    }
    for schema in [
        json!({ "type": "string", "pattern": r"^[A-Z]{3}-\d{2,4}(\.json|\.ya?ml)$" }),
        json!({ "type": "string", "pattern": "^[0-9a-f]+$", "minLength": 40, "maxLength": 40 }),
        json!({ "type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.2 }),
        json!({ "type": "number", "minimum": 0.25, "multipleOf": 0.1 }),
        json!({ "type": "integer", "minimum": 1001, "multipleOf": 7 }),
        json!({ "type": "array", "items": { "type": "integer" }, "minItems": 4, "uniqueItems": true }),
        json!({ "type": "array", "contains": { "const": 9 }, "minContains": 2 }),
        json!({ "type": "object", "minProperties": 3, "additionalProperties": { "type": "null" } }),
        json!({ "type": "object", "minProperties": 1, "propertyNames": { "pattern": "^x-" } }),
        json!({ "type": "object", "required": ["a"], "dependentRequired": { "a": ["b"], "b": ["c"] } }),
    ] {
        edges(schema);
    }
}

#[test]
fn each_kind_of_wrong_value_is_reached() {
    let values = Values::objects(&Json::from(json!({
        "properties": { "n": { "type": "integer", "maximum": 3 }, "s": { "maxLength": 1 } },
        "required": ["n"],
        "additionalProperties": false,
    })));
    let reasons: Vec<_> = values.wrong_edges().map(|wrong| wrong.reason).collect();
    for reason in ["must have `n`", "at most 3", "an integer", "1 characters", "is not allowed"] {
        assert!(reasons.iter().any(|it| it.contains(reason)), "{reason}: {reasons:?}");
    }
    assert_eq!(Values::objects(&json!({}).into()).wrong(|_| 0), None);
}

#[test]
fn a_recursion_is_left_by_its_shortest_way() {
    let pair = json!({ "l": { "$ref": "#" }, "r": { "$ref": "#" } });
    let schema = json!({ "oneOf": [
        { "type": "object", "properties": pair, "required": ["l", "r"] },
        { "type": "object", "properties": { "n": { "const": 1 } }, "required": ["n"] },
    ] });
    assert_eq!(edges(schema.clone())[0], json!({ "n": 1 }));
    let greedy = Values::new(&schema.into()).fitting(|options| options - 1).unwrap();
    assert!(greedy.to_string().len() < 10_000);
}

#[test]
fn no_schema_makes_the_work_or_the_value_large() {
    let both = json!({ "a": { "$ref": "#" }, "b": { "$ref": "#" } });
    let endless = [
        json!(false),
        json!({ "type": "object", "properties": both, "required": ["a", "b"] }),
        json!({ "type": "array", "items": { "$ref": "#" }, "minItems": 2 }),
        json!({ "type": "array", "minItems": i64::MAX }),
        json!({ "type": "string", "minLength": i64::MAX }),
        json!({ "type": "object", "minProperties": i64::MAX }),
        json!({ "type": "string", "pattern": "^((a{1000}){1000}){1000}$" }),
    ];
    for schema in endless {
        let values = Values::new(&schema.clone().into());
        assert_eq!(values.fitting(|options| options - 1), None, "{schema}");
        assert_eq!(values.edges().next(), None, "{schema}");
    }
    let own = [json!({ "$ref": "#" }).into(), json!({ "properties": both }).into()];
    for schema in odd_tools().into_iter().map(|tool| tool.input_schema).chain(own) {
        let values = Values::new(&schema);
        let drawn =
            values.fitting(|options| options - 1).into_iter().chain(values.edges().take(50));
        drawn.for_each(|it| assert!(it.to_string().len() < 100_000, "{schema}"));
    }
}

#[test]
fn no_real_host_is_named() {
    let real = "https://real.test/";
    for (name, mut property) in [
        ("url", json!({})),
        ("baseURL", json!({ "default": "real" })),
        ("db_host", json!({ "examples": ["real"] })),
        ("ip_addresses", json!({})),
        ("webhook", json!({ "pattern": "^https?://" })),
        ("where", json!({ "format": "hostname", "default": "real" })),
        ("where", json!({ "format": "uri", "default": real })),
    ] {
        property["type"] = "string".into();
        let list = json!({ "type": "array", "minItems": 1, "items": property });
        for schema in [property, list] {
            for edge in edges(json!({ "required": [name], "properties": { name: schema } })) {
                let texts =
                    edge[name].as_array().cloned().unwrap_or_else(|| vec![edge[name].clone()]);
                for text in texts.iter().map(|it| it.as_str().unwrap()).filter(|it| !it.is_empty())
                {
                    let reserved = ["example.invalid", "192.0.2.1", "2001:db8::1"];
                    assert!(reserved.iter().any(|it| text.contains(it)), "{edge}");
                }
            }
        }
    }
    for suggested in [real, "localhost:80", "10.0.0.1", "api.real.com", "notes.txt"] {
        let all = edges(json!({ "type": "string", "default": suggested }));
        assert_eq!(all.contains(&suggested.into()), suggested == "notes.txt");
    }
}
