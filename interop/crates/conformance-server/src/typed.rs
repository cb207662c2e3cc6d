//! Tools whose schemas are derived, from types of each kind that `schemars` writes in a way that some
//! host refuses.

use std::collections::BTreeMap;

use mcp_http::{Call, Server, types::Tool};
use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Repeats a query.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Query {
    table: String,
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u32>,
    order: Option<Order>,
    span: Option<(f32, f64)>,
    parameters: Vec<Value>,
    /// It can be anything.
    cursor: Option<Value>,
    labels: BTreeMap<String, Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Order {
    Ascending,
    Descending,
}

/// Repeats an edit.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", deny_unknown_fields)]
enum Edit {
    Write { path: String, content: Value, mode: Option<u16> },
    Delete { path: String },
}

/// Repeats a filter.
#[derive(Serialize, Deserialize, JsonSchema)]
enum Filter {
    Equals { column: String, value: Value },
    All(Vec<Filter>),
    Not(Option<Box<Filter>>),
}

/// With `is_verbatim`, each input schema is served just as `schemars` writes it.
pub fn add(server: &Server, is_verbatim: bool) {
    repeat::<Query>(server, "typed_query", is_verbatim);
    repeat::<Edit>(server, "typed_edit", is_verbatim);
    repeat::<Filter>(server, "typed_filter", is_verbatim);
}

fn repeat<T>(server: &Server, name: &str, is_verbatim: bool)
where
    T: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
{
    let mut tool = Tool::new(name);
    if is_verbatim {
        tool = tool.input_schema(schema_for!(T).to_value());
    }
    server.structured_tool(tool, |_: Call, arguments: T| async { Ok(arguments) });
}
