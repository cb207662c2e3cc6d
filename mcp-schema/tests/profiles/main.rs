//! The profiles, as a host sees them.

mod bounds;
mod declarations;
mod drawing;
mod lints;
mod people;
mod properties;
mod results;
mod rules;
mod values;
mod way_back;

use mcp_schema::types::Tool;
use mcp_schema::{Json, ModelCall, Profile, Toolset};
use serde_json::Value;

/// Tools whose names and schemas are each awkward in one way.
fn odd_tools() -> Vec<Tool> {
    let all: Json = include_str!("odd.json").parse().unwrap();
    all.as_array().unwrap().iter().map(|tool| tool.clone().try_into().unwrap()).collect()
}

/// The schema of one of those.
fn odd(name: &str) -> Json {
    odd_tools().into_iter().find(|tool| tool.name == name).unwrap().input_schema
}

/// A tool named `t`, whose declaration keeps the profile's rules.
fn declare(profile: Profile, schema: impl Into<Json>) -> Toolset {
    let tools = Toolset::new(profile, [Tool::new("t").input_schema(schema)]);
    rules::check(profile, &tools.declarations()[0]);
    tools
}

fn value(json: impl Into<Json>) -> Value {
    json.into().decode().unwrap()
}

fn parameters(tools: &Toolset) -> Value {
    value(rules::parameters(&tools.declarations()[0]).clone())
}

fn resolve(tools: &Toolset, arguments: impl Into<Json>) -> Result<Value, String> {
    let call = tools.resolve(&ModelCall::new("id", "t", arguments));
    call.map(|call| value(call.arguments)).map_err(|error| error.to_string())
}
