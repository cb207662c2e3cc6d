//! Lints, with the crate `jsonschema` as the judge of what is invalid.

use mcp_schema::lint;
use serde_json::json;

use crate::properties::for_schemas;

#[test]
fn what_is_called_invalid_breaks_the_meta_schema() {
    for_schemas(false, |schema, _, _| {
        let lints = lint(&schema.clone().into());
        let is_invalid = lints.iter().any(|it| it.is_invalid);
        assert!(!is_invalid || !jsonschema::meta::is_valid(schema), "{schema}: {lints:?}");
    });
}

#[test]
fn each_problem_is_named_with_its_place() {
    let of = |property| json!({ "type": "object", "properties": { "p": property } });
    for (schema, is_invalid, expected) in [
        (of(json!({ "type": "int" })), true, "`/properties/p/type` must be one or more"),
        (of(json!({ "required": true })), true, "`/properties/p/required` must be an array"),
        (of(json!({ "items": [{}] })), true, "`/properties/p/items` must be a schema"),
        (of(json!("string")), true, "`/properties` must be an object of schemas"),
        (json!({ "$defs": { "d": { "minLength": -1 } } }), true, "`/$defs/d/minLength`"),
        (
            of(json!({ "anyOf": [{ "type": ["array"] }] })),
            false,
            "`/properties/p/anyOf/0` is an array",
        ),
        (of(json!({ "$ref": "#/$defs/gone" })), false, "`#/$defs/gone` leads to nothing"),
        (json!({ "oneOf": [{}] }), false, "`oneOf` is at the top"),
        (json!({ "properties": { "a\u{1b}b": {} } }), false, r"name `a\u{1b}b`"),
        (json!({ "properties": {}, "required": ["a"] }), false, "names `a`, which is no property"),
    ] {
        let [found] = &lint(&schema.clone().into())[..] else { panic!("not one lint: {schema}") };
        assert!(found.to_string().contains(expected), "{found}");
        assert_eq!(
            (found.is_invalid, jsonschema::meta::is_valid(&schema)),
            (is_invalid, !is_invalid)
        );
    }
}

#[test]
fn older_drafts_and_names_that_look_like_keywords_are_left_alone() {
    let old = |draft: &str, property| {
        let dialect = format!("http://json-schema.org/draft-{draft}/schema#");
        json!({ "$schema": dialect, "properties": { "p": property } })
    };
    for schema in [
        old("07", json!({ "type": "array", "items": [{}, {}] })),
        old("04", json!({ "minimum": 0, "exclusiveMinimum": true })),
        json!({ "properties": { "type": { "default": { "type": 1 } }, "required": true } }),
        json!({ "type": "object", "additionalProperties": false }),
    ] {
        assert_eq!(lint(&schema.clone().into()), [], "{schema}");
    }
}
