//! Tools whose schemas are derived from their types.

use mcp_proto::{
    Json, Object,
    types::{Tool, ToolResult},
};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    handler::Handler,
    register::{erase, tool_arguments},
    state::Server,
};

impl Server {
    /// Adds a tool whose input schema is that of `A`, unless `tool` has one.
    ///
    /// The handler may give text, content or a [`ToolResult`]. If `tool` has no description, it
    /// takes the doc comment of `A`.
    pub fn tool<A, R>(&self, tool: impl Into<Tool>, handler: impl Handler<A, R>) -> &Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Into<ToolResult>,
    {
        self.raw_tool(with_input::<A>(tool.into()), handler)
    }

    /// As [`Self::tool`], for a handler that gives data. Its output schema is that of `R`.
    pub fn structured_tool<A, R>(&self, tool: impl Into<Tool>, handler: impl Handler<A, R>) -> &Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema,
    {
        let mut tool = with_input::<A>(tool.into());
        tool.output_schema.get_or_insert_with(|| {
            schema_of::<R>(SchemaSettings::draft2020_12().for_serialize()).into()
        });
        let write = |_: &_, data: R| Ok(ToolResult::structured(Json::encode(&data)?).into());
        self.set_tool(tool, erase(handler, tool_arguments, write))
    }
}

fn with_input<A: JsonSchema>(mut tool: Tool) -> Tool {
    if tool.input_schema.is_null() {
        let mut schema = schema_of::<A>(SchemaSettings::draft2020_12()).with("type", "object");
        tool.description = tool.description.or_else(|| schema.remove("description")?.into_string());
        // Several model APIs refuse a schema without them.
        schema.update("properties", |_| {});
        tool.input_schema = schema.into();
    }
    tool
}

/// Inlined, because models and their APIs follow `$ref` badly.
fn schema_of<T: JsonSchema>(mut settings: SchemaSettings) -> Object {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let mut schema = Json::from(schema).into_object().unwrap_or_default();
    schema.remove("title");
    schema
}
