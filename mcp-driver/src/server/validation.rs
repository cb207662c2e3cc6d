//! Tools whose arguments and results are checked against their JSON Schemas.

use std::sync::Arc;

use jsonschema::{Retrieve, Uri, Validator};
use mcp_proto::{
    Json, Object, RpcError,
    types::{Tool, ToolResult},
};
use mcp_schema::OwnSchema;
use mcp_session::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    handler::Handler,
    register::{erase, invalid_for_tool, tool_arguments},
    state::{Call, Server},
};

impl Server {
    /// As [`Self::raw_tool`], and checks each call against the tool's schemas.
    ///
    /// Arguments that break the input schema give a tool error that names each field. A result that
    /// breaks the output schema gives an internal error. A schema is read as 2020-12 unless its
    /// `$schema` names draft 4, 6, 7 or 2019-09. Where it allows no string, one that holds JSON is
    /// read as that JSON.
    ///
    /// # Errors
    ///
    /// If a schema is invalid, or has a `$ref` to another document: nothing is ever fetched.
    pub fn validated_tool<A, R>(
        &self,
        tool: Tool,
        handler: impl Handler<A, R>,
    ) -> Result<&Self, Error>
    where
        A: DeserializeOwned + 'static,
        R: Into<ToolResult>,
    {
        let input = Some(&tool.input_schema)
            .filter(|it| !it.is_null())
            .map(|it| compile(&tool, it).map(|validator| (validator, OwnSchema::new(it))))
            .transpose()?;
        let output = tool
            .output_schema
            .as_ref()
            .map(|schema| compile(&tool, schema))
            .transpose()?
            .map(Arc::new);
        let read = move |call: &Call, variables: Object| {
            let Some((validator, schema)) = &input else { return tool_arguments(call, variables) };
            // The type reads strictly, so that it sees just what was validated.
            let read = |arguments: &Json| match faults(validator, arguments) {
                Some(faults) => Err(faults),
                None => arguments.decode().map_err(|error| error.to_string()),
            };
            read(call.request().arguments())
                .or_else(|faults| {
                    schema.fit(call.request().arguments()).map_or(Err(faults), |it| read(&it))
                })
                .map_err(invalid_for_tool)
        };
        self.check_arguments::<A>("tool", &tool.name);
        let write = move |result: R| {
            let result = result.into();
            let data = result.structured_content.as_ref().unwrap_or(&Json::Null);
            match output
                .as_ref()
                .filter(|_| !result.failed())
                .and_then(|schema| faults(schema, data))
            {
                Some(faults) => Err(RpcError::internal(format!(
                    "the tool's result breaks its schema: {faults}"
                ))
                .into()),
                None => Ok(result.into()),
            }
        };
        Ok(self.set_tool(tool, erase(handler, read, write)))
    }
}

/// Another crate in a user's build can switch the library's own fetching on, so it is replaced.
struct NoFetching;

impl Retrieve for NoFetching {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err("references to other documents are not followed".into())
    }
}

fn compile(tool: &Tool, schema: &Json) -> Result<Validator, Error> {
    let invalid = |why: String| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("a schema of the tool `{}` is unusable: {why}", tool.name),
        )
    };
    let schema: Value = schema.decode().map_err(|error| invalid(error.to_string()))?;
    jsonschema::options()
        .with_retriever(NoFetching)
        .build(&schema)
        .map_err(|error| invalid(error.to_string()))
}

/// The first few ways in which a value breaks a schema, without quoting the value.
fn faults(schema: &Validator, value: &Json) -> Option<String> {
    let value: Value = match value.decode() {
        Ok(value) => value,
        Err(error) => return Some(error.to_string()),
    };
    let describe = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => error.masked().to_string(),
        path => format!("`{}`: {}", path.trim_start_matches('/'), error.masked()),
    };
    let faults: Vec<_> = schema.iter_errors(&value).take(8).map(describe).collect();
    (!faults.is_empty()).then(|| faults.join("; "))
}
