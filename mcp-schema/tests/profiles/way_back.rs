//! From a model's arguments to a server's.

use mcp_schema::Profile::{self, Anthropic, Gemini, OpenAi, OpenAiStrict};
use mcp_schema::types::ToolResult;
use mcp_schema::{ErrorKind, ModelCall};
use serde_json::{Value, json};

use crate::{declare, odd, parameters, resolve, value};

fn with(schema: Value) -> Value {
    json!({ "type": "object", "properties": { "a": schema } })
}

#[test]
fn strings_are_unquoted_only_where_the_schema_refuses_them() {
    for (schema, given, wanted) in [
        (json!({ "type": "integer" }), json!("5"), json!(5)),
        (json!({ "type": "integer" }), json!(5.0), json!(5)),
        (json!({ "type": "boolean" }), json!("true"), json!(true)),
        (json!({ "enum": [1, "auto"] }), json!("1"), json!(1)),
        (
            json!({ "type": "array", "items": { "type": "number" } }),
            json!(r#"[1,"2.5"]"#),
            json!([1, 2.5]),
        ),
        (with(json!({ "type": "integer" })), json!(r#"{"a":"1"}"#), json!({ "a": 1 })),
        (json!({ "type": "string" }), json!("5"), json!("5")),
        (json!({ "type": "string" }), json!(r#"{"a":1}"#), json!(r#"{"a":1}"#)),
        (json!({ "type": ["integer", "string"] }), json!("5"), json!("5")),
        (
            json!({ "anyOf": [with(json!({ "type": "integer" })), with(json!({ "type": "string" }))] }),
            json!({ "a": "5" }),
            json!({ "a": "5" }),
        ),
    ] {
        for &profile in Profile::ALL {
            let tools = declare(profile, with(schema.clone()));
            assert_eq!(
                resolve(&tools, json!({ "a": given })),
                Ok(json!({ "a": wanted })),
                "{profile}"
            );
        }
    }
}

#[test]
fn digits_and_the_order_of_members_are_kept() {
    let text = r#"{"z":123456789012345678901234567890,"a":1.50}"#;
    let call =
        declare(OpenAi, with(json!({ "type": "number" }))).resolve(&ModelCall::new("", "t", text));
    assert_eq!(call.unwrap().arguments.to_string(), text);
}

#[test]
fn null_for_an_optional_argument_is_left_out() {
    let nested = with(json!({ "type": "array", "items": with(json!({ "type": "string" })) }));
    for &profile in Profile::ALL {
        let tools = declare(profile, nested.clone());
        assert_eq!(resolve(&tools, json!({ "a": null })), Ok(json!({})));
        assert_eq!(resolve(&tools, json!({ "a": [{ "a": null }] })), Ok(json!({ "a": [{}] })));
    }
}

#[test]
fn null_that_the_schema_allows_stays_unless_the_model_had_to_write_it() {
    let mut schema = with(json!({ "type": ["string", "null"] }));
    let null = json!({ "a": null });
    assert_eq!(resolve(&declare(Anthropic, schema.clone()), null.clone()), Ok(null.clone()));
    assert_eq!(resolve(&declare(OpenAiStrict, schema.clone()), null.clone()), Ok(json!({})));
    schema["required"] = json!(["a"]);
    assert_eq!(resolve(&declare(OpenAiStrict, schema), null.clone()), Ok(null));
}

#[test]
fn the_other_branches_of_a_strict_union_are_left_out() {
    let tools = declare(OpenAiStrict, odd("union_at_the_top"));
    let given = json!({ "kind": "web", "path": null, "url": "u", "depth": null });
    assert_eq!(resolve(&tools, given), Ok(json!({ "kind": "web", "url": "u" })));
}

#[test]
fn names_of_properties_are_restored_but_not_the_keys_of_a_map() {
    let map = json!({ "type": "object", "additionalProperties": { "type": "integer" } });
    let inner = json!({ "type": "object", "properties": { "$top": { "type": "integer" } } });
    let schema = json!({ "type": "object", "properties": { "a b": inner, "map": map } });
    for profile in [Anthropic, Gemini] {
        let tools = declare(profile, schema.clone());
        assert_eq!(
            parameters(&tools)["properties"]["a_b"]["description"],
            r#"It stands for "a b"."#
        );
        for a_b in [json!({ "_top": 1 }), json!(r#"{"_top":1}"#)] {
            assert_eq!(
                resolve(&tools, json!({ "a_b": a_b, "map": { "_top": 2 } })),
                Ok(json!({ "a b": { "$top": 1 }, "map": { "_top": 2 } }))
            );
        }
    }
}

#[test]
fn what_gemini_was_asked_for_as_text_is_read() {
    let tools = declare(Gemini, odd("booleans"));
    let given = json!({ "anything": r#"{"n":"5"}"#, "list": ["1", r#""1""#, "plain"] });
    let wanted = json!({ "anything": { "n": "5" }, "list": [1, "1", "plain"] });
    assert_eq!(resolve(&tools, given.clone()), Ok(wanted));
    assert_eq!(resolve(&declare(OpenAi, odd("booleans")), given.clone()), Ok(given));

    let given = json!({ "value": 1, "next": { "value": 2, "next": r#"{"value":3}"# } });
    let wanted = json!({ "value": 1, "next": { "value": 2, "next": { "value": 3 } } });
    assert_eq!(resolve(&declare(Gemini, odd("own_root")), given), Ok(wanted));

    let tools = declare(Gemini, odd("map_at_the_top"));
    assert_eq!(resolve(&tools, json!({ "arguments": r#"{"x":1}"# })), Ok(json!({ "x": 1 })));
}

#[test]
fn no_arguments_can_be_written_in_any_way() {
    for given in [json!(null), json!(""), json!("{}"), json!("null"), json!({})] {
        assert_eq!(resolve(&declare(OpenAi, odd("no_properties")), given), Ok(json!({})));
    }
}

#[test]
fn errors_name_the_argument_and_what_it_must_be() {
    for (tool, given, problem) in [
        ("tree", json!({}), "it must have `name`"),
        ("tree", json!({ "name": null }), "`name` must be a string, and is null"),
        (
            "tree",
            json!({ "name": "", "children": [{ "name": 1 }] }),
            "`children[0].name` must be a string, and is an integer",
        ),
        ("tree", json!([1]), "it must be an object, and is an array"),
        (
            "tree",
            json!(r#"{"name":"#),
            "it must be an object (invalid JSON: expected a value at byte 8)",
        ),
        ("enums", json!({ "numbers": "4" }), "`numbers` must be one of [1,2,3]"),
        ("constraints", json!({ "s": "A" }), "`s` must match /^[a-z]+$/"),
        ("constraints", json!({ "n": "11" }), "`n` must be at most 10"),
        (
            "one_or_the_other",
            json!({}),
            "it fits none of its forms (it must have `id`; or it must have `name`)",
        ),
        ("all_at_the_top", json!({ "a": 1, "\u{1b}": 1 }), "`\\u{1b}` is not allowed"),
    ] {
        let wanted = format!("the input of \"t\" is invalid: {problem}");
        assert_eq!(resolve(&declare(OpenAi, odd(tool)), given), Err(wanted));
    }
    let tools = declare(OpenAi, odd("tree"));
    let kind = |name| tools.resolve(&ModelCall::new("", name, ())).unwrap_err().kind();
    assert_eq!([kind("t"), kind("u")], [ErrorKind::InvalidArguments, ErrorKind::UnknownTool]);
    assert!(ToolResult::from(tools.resolve(&ModelCall::new("", "u", ())).unwrap_err()).failed());
}

#[test]
fn what_cannot_be_judged_is_left_to_the_server() {
    for (schema, given) in [
        (value(odd("patterns")), json!({ "ahead": "-", "broken": "x", "letters": "1" })),
        (value(odd("lost_references")), json!({ "a": 1, "b": [], "c": "x" })),
        (value(odd("reference_loop")), json!({ "a": 1 })),
        (with(json!({ "not": { "$ref": "other.json" } })), json!({ "a": 1 })),
        (with(json!({ "pattern": "^\\w+$" })), json!({ "a": "größe" })),
        (with(json!({ "multipleOf": 0.1 })), json!({ "a": 0.3 })),
    ] {
        assert_eq!(resolve(&declare(OpenAi, schema), given.clone()), Ok(given));
    }
}

#[test]
fn a_property_under_a_condition_is_fitted_to_the_branch_that_applies() {
    let schema = json!({
        "type": "object", "properties": { "kind": { "type": "string" } }, "required": ["kind"],
        "if": { "properties": { "kind": { "const": "n" } } },
        "then": with(json!({ "type": "integer" })), "else": with(json!({ "type": "string" })),
    });
    for &profile in Profile::ALL {
        let tools = declare(profile, schema.clone());
        let declared = parameters(&tools)["properties"]["a"].to_string();
        assert!(
            declared.contains("integer") && declared.contains("string"),
            "{profile}: {declared}"
        );
        for (kind, wanted) in [("s", json!("5")), ("n", json!(5))] {
            let outcome = resolve(&tools, json!({ "kind": kind, "a": "5" }));
            assert_eq!(outcome, Ok(json!({ "kind": kind, "a": wanted })), "{profile}");
        }
    }
}

#[test]
fn what_cannot_be_judged_refuses_no_call_in_a_declaration_or_on_the_way_back() {
    let (ahead, format) = (json!({ "pattern": "^(?=x)" }), |it| json!({ "format": it }));
    let others = json!({ "patternProperties": { "^(?!_)": {} }, "additionalProperties": false });
    for schema in [
        with(json!({ "oneOf": [format("date"), format("date-time")] })),
        with(json!({ "not": format("ipv4") })),
        with(json!({ "not": ahead })),
        with(json!({ "oneOf": [ahead, { "type": "string" }] })),
        with(json!({ "if": ahead, "then": false })),
        others,
    ] {
        let (tools, given) = (declare(OpenAi, schema.clone()), json!({ "a": "2026-01-01" }));
        let judge = jsonschema::draft202012::options().should_validate_formats(true);
        assert!(judge.build(&parameters(&tools)).unwrap().is_valid(&given), "{schema}");
        assert_eq!(resolve(&tools, given.clone()), Ok(given), "{schema}");
    }
}

#[test]
fn nullable_allows_null() {
    let mut schema = with(json!({ "type": "string", "nullable": true }));
    assert_eq!(
        resolve(&declare(Anthropic, schema.clone()), json!({ "a": null })),
        Ok(json!({ "a": null }))
    );
    schema["required"] = json!(["a"]);
    for &profile in Profile::ALL {
        let tools = declare(profile, schema.clone());
        assert!(parameters(&tools)["properties"]["a"].to_string().contains("null"));
        assert_eq!(resolve(&tools, json!({ "a": null })), Ok(json!({ "a": null })), "{profile}");
    }
}

#[test]
fn strict_mode_leaves_out_the_null_of_the_form_that_was_not_chosen() {
    let text = json!({ "type": ["string", "null"] });
    let tools = declare(
        OpenAiStrict,
        json!({
            "type": "object", "properties": { "id": text, "name": text },
            "anyOf": [{ "required": ["id"] }, { "required": ["name"] }],
        }),
    );
    assert_eq!(resolve(&tools, json!({ "id": null, "name": "x" })), Ok(json!({ "name": "x" })));
    assert_eq!(resolve(&tools, json!({ "id": "x", "name": null })), Ok(json!({ "id": "x" })));
}
