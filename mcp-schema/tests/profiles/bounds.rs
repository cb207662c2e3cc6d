//! Schemas and arguments that would take for ever, or all the memory or stack, if nothing bounded
//! the work. These tests fail by not ending.

use mcp_schema::{Json, Object, Profile, Toolset};
use serde_json::{Value, json};

use crate::{declare, odd, parameters, resolve};

fn reference(level: usize) -> Value {
    json!({ "$ref": format!("#/$defs/d{level}") })
}

/// A tool with `first`, which leads through `levels` definitions to an integer, and then `last`.
fn chain(levels: usize, link: impl Fn(Value) -> Value) -> Value {
    let links = (0..levels).map(|level| (format!("d{level}"), link(reference(level + 1))));
    let definitions: Value =
        links.chain([(format!("d{levels}"), json!({ "type": "integer" }))]).collect();
    let properties = json!({ "first": reference(0), "last": { "type": "boolean" } });
    json!({ "type": "object", "properties": properties, "$defs": definitions })
}

fn declare_within_bounds(profile: Profile, schema: &Value) -> Toolset {
    let tools = declare(profile, schema.clone());
    let (given, made) = (schema.to_string().len(), tools.declarations()[0].to_string().len());
    assert!(made <= (128 << 10) + 16 * given, "{profile} made {made} bytes of {given}");
    tools
}

#[test]
fn references_that_multiply_cost_only_their_own_depth() {
    let links: [fn(Value) -> Value; 5] = [
        |next| json!({ "type": "object", "properties": { "a": next, "b": next, "c": next } }),
        |next| json!({ "anyOf": [next, next] }),
        |next| json!({ "oneOf": [next, next] }),
        |next| json!({ "allOf": [next, next] }),
        |next| json!({ "type": "array", "prefixItems": [next, next], "description": "d".repeat(500) }),
    ];
    for link in links {
        for &profile in Profile::ALL {
            let tools = declare_within_bounds(profile, &chain(60, link));
            assert!(
                parameters(&tools)["properties"]["last"]["type"].to_string().contains("boolean")
            );
            assert_eq!(resolve(&tools, json!({ "last": "true" })), Ok(json!({ "last": true })));
        }
        let _ = resolve(&declare(Profile::OpenAi, chain(60, link)), json!({ "first": "x" }));
    }
}

#[test]
fn unions_that_multiply_are_described_instead() {
    let union = |n| json!({ "anyOf": [{ "required": [format!("a{n}")] }, { "required": [format!("b{n}")] }] });
    let schema = json!({ "allOf": (0..40).map(union).collect::<Value>() });
    for &profile in Profile::ALL {
        let tools = declare_within_bounds(profile, &schema);
        assert!(tools.declarations()[0].to_string().contains("b39"));
        assert!(resolve(&tools, json!({ "a0": 1 })).unwrap_err().contains("`a1`"));
    }
}

#[test]
fn long_chains_and_deep_nesting_do_not_overflow_the_stack() {
    let nest =
        |inner: Json, _| Object::new().with("properties", Object::new().with("a", inner)).into();
    for &profile in Profile::ALL {
        let tools = declare_within_bounds(profile, &chain(2000, |next| next));
        assert_eq!(resolve(&tools, json!({ "first": 1 })), Ok(json!({ "first": 1 })));
        // A message can be nested 1,000 deep at most.
        let tools = declare(profile, (0..499).fold(Json::Bool(true), nest));
        let deep = (0..999).fold(Json::Null, |inner, _| Object::new().with("a", inner).into());
        assert!(tools.resolve(&mcp_schema::ModelCall::new("", "t", deep)).is_ok());
    }
}

#[test]
fn a_huge_flat_schema_keeps_every_property() {
    let properties: Value =
        (0..6000).map(|n| (format!("p {n}"), json!({ "type": "integer" }))).collect();
    let schema = json!({ "type": "object", "properties": properties });
    for &profile in Profile::ALL {
        let declared = parameters(&declare_within_bounds(profile, &schema));
        let typed = declared["properties"].as_object().unwrap().values();
        assert_eq!(typed.filter(|it| it["type"] == "integer").count(), 6000);
    }
}

#[test]
fn a_large_definition_is_not_copied_for_each_use() {
    let properties: Value = (0..500).map(|n| (format!("p{n}"), reference(0))).collect();
    let values = Vec::from_iter((0..500).map(|n| format!("value {n}")));
    let schema = json!({ "properties": properties, "$defs": { "d0": { "enum": values } } });
    for &profile in Profile::ALL {
        let tools = declare_within_bounds(profile, &schema);
        assert_eq!(parameters(&tools)["properties"].as_object().unwrap().len(), 500);
        assert!(resolve(&tools, json!({ "p7": "value 7" })).is_ok());
    }
}

#[test]
fn a_deep_value_of_a_recursive_union_is_fitted() {
    let wrap = |inner, _| json!({ "op": "sub", "left": inner, "right": null });
    let given = (0..12).fold(json!({ "op": "num", "n": "1" }), wrap);
    let wanted =
        (0..12).fold(json!({ "op": "num", "n": 1 }), |it, _| json!({ "op": "sub", "left": it }));
    for &profile in Profile::ALL {
        let tools = declare(profile, odd("expression"));
        assert_eq!(resolve(&tools, json!({ "e": given })), Ok(json!({ "e": wanted })));
    }
}

#[test]
fn a_pattern_that_would_backtrack_is_judged() {
    let tools =
        declare(Profile::OpenAi, json!({ "properties": { "a": { "pattern": "^(a+)+$" } } }));
    assert!(resolve(&tools, json!({ "a": "a".repeat(5000) + "!" })).is_err());
}

#[test]
fn a_bound_with_a_million_digits_is_not_read_for_each_item() {
    let items = format!(r#"{{"minimum":0.{}}}"#, "1".repeat(1_000_000));
    let schema = format!(r#"{{"properties":{{"a":{{"type":"array","items":{items}}}}}}}"#);
    let tools = declare(Profile::OpenAi, schema.parse::<Json>().unwrap());
    assert!(resolve(&tools, json!({ "a": vec![1; 50_000] })).is_ok());
    assert!(resolve(&tools, json!({ "a": [0.1] })).unwrap_err().contains("at least 0.111"));
}

#[test]
fn valid_arguments_pass_although_there_are_too_many_ways_to_fit_them() {
    let form = |it: usize| json!({ "properties": { "op": { "const": it }, "x": { "type": "integer" } }, "required": ["op"] });
    let definitions: Value = (0..100).map(|it| (format!("d{it}"), form(it))).collect();
    let items = json!({ "oneOf": (0..100).map(reference).collect::<Value>() });
    let schema =
        json!({ "properties": { "a": { "type": "array", "items": items } }, "$defs": definitions });
    let given = json!({ "a": vec![json!({ "op": 3, "x": 1 }); 2000] });
    assert_eq!(resolve(&declare(Profile::OpenAi, schema), given.clone()), Ok(given));
}

#[test]
fn many_blocks_are_not_each_compared_with_large_structured_content() {
    let data: Object = (0..100_000).map(|number| (number.to_string(), 0)).collect();
    let result =
        mcp_schema::types::ToolResult::structured(data).content(vec!["{}".into(); 100_000]);
    let reply = declare(Profile::OpenAi, json!({}))
        .reply(&mcp_schema::ModelCall::new("id", "t", ()), &result);
    assert!(reply.to_string().contains("The result was cut"));
}
