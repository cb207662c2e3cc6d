//! What a model is told.

use std::collections::BTreeSet;

use mcp_schema::Profile::{self, Anthropic, Bedrock, Gemini, OpenAi, OpenAiStrict};
use mcp_schema::types::Tool;
use mcp_schema::{ErrorKind, Json, ModelCall, Toolset};
use serde_json::{Value, json};

use crate::{declare, odd, odd_tools, parameters, rules, value};

fn is_strict(schema: impl Into<Json>) -> bool {
    declare(OpenAiStrict, schema).declarations()[0]["function"]["strict"].as_bool().unwrap()
}

fn names(tools: &Toolset) -> Vec<&str> {
    tools.declarations().iter().map(|it| rules::tool(it)["name"].as_str().unwrap()).collect()
}

#[test]
fn each_api_has_its_own_form() {
    let schema =
        json!({ "type": "object", "properties": { "a": { "type": "string" } }, "required": ["a"] });
    let mut closed = schema.clone();
    closed["additionalProperties"] = false.into();
    let tool = Tool::new("t").description("d").input_schema(schema.clone());
    let function = |function: Value| json!({ "type": "function", "function": function });
    for (profile, form) in [
        (OpenAi, function(json!({ "name": "t", "description": "d", "parameters": schema }))),
        (
            OpenAiStrict,
            function(
                json!({ "name": "t", "description": "d", "parameters": closed, "strict": true }),
            ),
        ),
        (Anthropic, json!({ "name": "t", "description": "d", "input_schema": schema })),
        (Gemini, json!({ "name": "t", "description": "d", "parameters": schema })),
        (
            Bedrock,
            json!({ "toolSpec": { "name": "t", "description": "d", "inputSchema": { "json": schema } } }),
        ),
    ] {
        assert_eq!(value(Toolset::new(profile, [&tool]).declarations()[0].clone()), form);
    }
}

#[test]
fn every_odd_tool_is_declared_within_the_rules() {
    for &profile in Profile::ALL {
        let tools = Toolset::new(profile, odd_tools());
        assert_eq!(BTreeSet::from_iter(names(&tools)).len(), odd_tools().len());
        for declaration in tools.declarations() {
            rules::check(profile, declaration);
            let schema = value(rules::parameters(declaration).clone());
            assert!(
                schema.is_null() || jsonschema::draft202012::meta::is_valid(&schema),
                "{schema}"
            );
        }
    }
}

#[test]
fn names_lead_back_and_do_not_depend_on_the_order() {
    let all =
        ["a.b", "a_b", "a/b", "c.d", "1x", "", &"n".repeat(200), &"n".repeat(201)].map(Tool::new);
    for &profile in Profile::ALL {
        let tools = Toolset::new(profile, &all);
        for (tool, name) in all.iter().zip(names(&tools)) {
            assert_eq!(tools.resolve(&ModelCall::new("", name, ())).unwrap().name, tool.name);
        }
        let reversed = Toolset::new(profile, all.iter().rev());
        assert!(names(&reversed).into_iter().rev().eq(names(&tools)));
        assert_eq!(names(&tools)[1], "a_b");
    }
    assert_eq!(names(&Toolset::new(OpenAi, &all))[3..5], ["c_d", "1x"]);
    assert_eq!(names(&Toolset::new(Gemini, &all))[3..5], ["c.d", "_1x"]);
    let twice = Toolset::new(OpenAi, ["a", "a"].map(Tool::new));
    assert_ne!(names(&twice)[0], names(&twice)[1]);
}

#[test]
fn what_an_api_takes_is_passed_on_unchanged() {
    for name in ["constraints", "enums", "enum_of_objects"] {
        for profile in [OpenAi, Anthropic, Bedrock] {
            assert_eq!(parameters(&declare(profile, odd(name))), value(odd(name)));
        }
    }
    assert_eq!(
        parameters(&declare(OpenAi, odd("keywords_as_names"))),
        value(odd("keywords_as_names"))
    );
}

#[test]
fn older_drafts_become_the_current_one() {
    let schema = parameters(&declare(Anthropic, odd("draft_4")));
    assert_eq!(schema["properties"]["n"], json!({ "type": "number", "exclusiveMinimum": 0 }));
    assert_eq!(schema["properties"]["pair"]["prefixItems"][1], json!({ "type": "integer" }));
    assert_eq!(schema["dependentRequired"], json!({ "card": ["n"] }));
    assert_eq!(schema["dependentSchemas"]["n"], json!({ "required": ["pair"] }));
}

#[test]
fn what_an_api_cannot_express_is_in_the_description() {
    let gemini = parameters(&declare(Gemini, odd("constraints")));
    let described = "(default: 1) (exclusiveMinimum: 0, multipleOf: 0.5)";
    assert_eq!(gemini["properties"]["n"]["description"], described);
    assert_eq!(gemini["properties"]["n"]["maximum"], 10);
    let strict = parameters(&declare(OpenAiStrict, odd("constraints")));
    assert_eq!(
        strict["properties"]["s"],
        json!({
            "type": ["string", "null"],
            "pattern": "^[a-z]+$",
            "description": r#"(minLength: 1, maxLength: 3, format: "uri")"#,
        })
    );
    let enums = parameters(&declare(Gemini, odd("enums")));
    assert_eq!(
        enums["properties"]["numbers"],
        json!({ "type": "integer", "description": "(enum: [1,2,3])" })
    );
    assert_eq!(
        enums["properties"]["titled"],
        json!({ "type": "string", "enum": ["r", "g"], "description": r#""r": Red; "g": Green"# })
    );
    let patterns = parameters(&declare(OpenAi, odd("patterns")));
    assert_eq!(patterns["properties"]["ahead"]["description"], r#"(pattern: "^(?!-)")"#);
}

#[test]
fn a_union_at_the_top_becomes_one_object_and_a_sentence() {
    for &profile in Profile::ALL {
        let tools = declare(profile, odd("union_at_the_top"));
        let description = rules::tool(&tools.declarations()[0])["description"].as_str().unwrap();
        assert!(
            description.ends_with(r#"{kind: "file", path} {kind: "web", url, depth?}"#),
            "{description}"
        );
        assert_eq!(parameters(&tools)["properties"].as_object().unwrap().len(), 4);
        assert!(profile == OpenAiStrict || parameters(&tools)["required"] == json!(["kind"]));
    }
}

#[test]
fn a_tool_is_strict_unless_that_would_take_something_from_it() {
    for name in [
        "no_schema",
        "tree",
        "own_root",
        "expression",
        "pointers",
        "conditional",
        "enums",
        "tuples",
    ] {
        assert!(is_strict(odd(name)), "{name}");
    }
    for name in ["booleans", "maps", "map_at_the_top", "lost_references", "enum_of_objects", "deep"]
    {
        assert!(!is_strict(odd(name)), "{name}");
        assert_eq!(
            parameters(&declare(OpenAiStrict, odd(name))),
            parameters(&declare(OpenAi, odd(name)))
        );
    }
}

#[test]
fn strict_mode_ends_at_its_limits() {
    let object = |properties: Value| json!({ "type": "object", "properties": properties });
    let nested =
        |levels| (0..levels).fold(json!({ "type": "string" }), |it, _| object(json!({ "a": it })));
    let wide = |count| {
        object((0..count).map(|n| (format!("p{n}"), json!({ "type": "string" }))).collect())
    };
    let listing = |count| object(json!({ "a": { "enum": Vec::from_iter(0..count) } }));
    assert_eq!([is_strict(nested(10)), is_strict(nested(11))], [true, false]);
    assert_eq!([is_strict(wide(5000)), is_strict(wide(5001))], [true, false]);
    assert_eq!([is_strict(listing(1000)), is_strict(listing(1001))], [true, false]);
}

#[test]
fn an_unknown_profile_names_the_known_ones() {
    for &profile in Profile::ALL {
        assert_eq!(profile.to_string().parse(), Ok(profile));
    }
    let error = "gpt\n".parse::<Profile>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnknownProfile);
    assert_eq!(
        error.to_string(),
        r#"there is no profile named "gpt\n": use one of openai, openai-strict, anthropic, gemini, bedrock"#
    );
}
