//! The schemas that are derived from a tool's types.

use std::collections::BTreeMap;

use mcp_driver::{Call, Json, Server, Version, types::Tool};
use mcp_tests::Runtime;
use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::pair::{client, join};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Query {
    table: String,
    /// The most rows.
    #[schemars(range(max = 100))]
    limit: Option<u32>,
    order: Option<Order>,
    filters: Vec<Filter>,
    after: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Order {
    Up,
    Down,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Filter {
    weight: Option<f32>,
    column: String,
    any: Value,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action")]
enum Edit {
    Write { path: String, bytes: u8 },
    Delete { path: String },
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Flattened {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: Option<String>,
    #[serde(flatten)]
    edit: Edit,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Tree {
    Leaf(Option<i16>),
    Branches(Vec<Tree>),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Either {
    One { id: u8 },
    Many(BTreeMap<String, Value>),
}

/// The tool that takes and gives a `T`, as a client gets it.
async fn listed<T>(runtime: &Runtime, tool: impl Into<Tool>) -> Tool
where
    T: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
{
    let server = Server::new("server", "1");
    server.structured_tool(tool, |_: Call, it: T| async { Ok(it) });
    let (client, _) = join(runtime, &server, client(Version::V2026_07_28)).await;
    client.list_tools().await.unwrap().tools.remove(0)
}

fn names(schema: &Json) -> Vec<&str> {
    schema["properties"].as_object().unwrap().iter().map(|(name, _)| name).collect()
}

/// The spellings in a schema that some host refuses.
fn refused(schema: &Value) -> Vec<String> {
    let member = |(key, value): (&String, &Value)| {
        let is_refused = match &**key {
            "type" => value.is_array(),
            "format" => true,
            "additionalProperties" => false,
            _ => value.is_boolean(),
        };
        refused(value).into_iter().chain(is_refused.then(|| format!("{key}: {value}")))
    };
    match schema {
        Value::Object(members) => members.iter().flat_map(member).collect(),
        Value::Array(items) => items.iter().flat_map(refused).collect(),
        _ => Vec::new(),
    }
}

/// Holds both schemas of `T` against what the type itself reads and writes.
async fn check<T>(runtime: &Runtime, good: &[Value], bad: &[Value])
where
    T: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
{
    assert_ne!(refused(schema_for!(T).as_value()), [""; 0], "there is something to rewrite");
    let tool = listed::<T>(runtime, "t").await;
    let written = |it| json!(serde_json::from_value::<T>(Value::clone(it)).unwrap());
    let results: Vec<_> = good.iter().map(written).collect();
    for (schema, good) in [(tool.input_schema, good), (tool.output_schema.unwrap(), &results)] {
        let schema: Value = schema.decode().unwrap();
        assert_eq!(refused(&schema), [""; 0], "{schema}");
        let is_plain = ["anyOf", "oneOf", "allOf", "$ref"].iter().all(|it| schema[it].is_null());
        assert!(schema["type"] == "object" && is_plain, "{schema}");
        let validator = jsonschema::validator_for(&schema).unwrap();
        for (values, fits) in [(good, true), (bad, false)] {
            for value in values {
                assert_eq!(validator.is_valid(value), fits, "{value} against {schema}");
            }
        }
    }
}

on_both! {
    async fn a_derived_schema_is_one_plain_object_that_allows_what_its_type_does(runtime) {
        let query = |key: &str, value: Value| {
            let mut query = json!({ "table": "t", "limit": null, "order": null, "filters": [], "after": u64::MAX });
            query[key] = value;
            query
        };
        let filter = |any| query("filters", json!([{ "weight": 0.5, "column": "c", "any": any }]));
        let good = [json!(null), json!(1.5), json!("a"), json!([[1], true]), json!({ "a": [] })].map(filter);
        let bad = [query("limit", json!(101)), query("limit", json!("1")), query("order", json!("Left")), query("after", json!(-1))];
        check::<Query>(runtime, &good, &bad).await;

        let edits = [json!({ "action": "Write", "path": "p", "bytes": 255 }), json!({ "action": "Delete", "path": "p" })];
        let bad = [json!({ "action": "Move", "path": "p" }), json!({ "action": "Delete" }), json!({ "action": "Write", "path": "p", "bytes": 256 })];
        check::<Edit>(runtime, &edits, &bad).await;
        check::<Flattened>(runtime, &edits, &bad).await;
        let tree = |leaf: Value| json!({ "Branches": [{ "Branches": [{ "Leaf": leaf }] }] });
        check::<Tree>(runtime, &[tree(json!(null)), tree(json!(-1))], &[tree(json!(40_000))]).await;
        check::<Either>(runtime, &[json!({ "id": 1 }), json!({ "other": [] })], &[json!([])]).await;
    }

    async fn properties_are_in_declared_order(runtime) {
        let tool = listed::<Query>(runtime, "t").await;
        for schema in [&tool.input_schema, &tool.output_schema.unwrap()] {
            assert_eq!(names(schema), ["table", "limit", "order", "filters", "after"]);
            assert_eq!(names(&schema["properties"]["filters"]["items"]), ["weight", "column", "any"]);
        }
        let limit = json!({
            "description": "The most rows.",
            "anyOf": [{ "type": "integer", "minimum": 0, "maximum": 100 }, { "type": "null" }],
        });
        assert_eq!(tool.input_schema["properties"]["limit"], Json::from(limit));
    }

    async fn merged_variants_are_told_in_words_and_a_header_keeps_one_type(runtime) {
        let schema = listed::<Flattened>(runtime, "t").await.input_schema;
        assert_eq!(names(&schema), ["region", "action", "path", "bytes"]);
        assert_eq!(schema["properties"]["region"], Json::from(json!({ "type": "string", "x-mcp-header": "Region" })));
        assert_eq!(schema["properties"]["action"], Json::from(json!({ "type": "string", "enum": ["Write", "Delete"] })));
        assert!(schema["description"].as_str().unwrap().contains(r#"action: "Write", path, bytes}"#), "{schema}");
    }

    async fn a_schema_that_is_given_passes_unchanged(runtime) {
        let text = r#"{"type":"object","properties":{"z":true,"a":{"type":["integer","null"],"format":"uint32"}},"anyOf":[{"required":["z"]}]}"#;
        let given: Json = text.parse().unwrap();
        let tool = listed::<Query>(runtime, Tool::new("t").input_schema(given.clone()).output_schema(given)).await;
        assert_eq!([tool.input_schema.to_string(), tool.output_schema.unwrap().to_string()], [text, text]);
    }
}
