//! The agent loop. It knows tools, and nothing of servers.

use mcp_provider::{Json, ToolRegistry, types::ToolResult};
use mcp_schema::{ModelCall, Profile, Toolset};

/// Stands in for a model API: it is given declarations and earlier replies, and may ask for a call.
pub(crate) type Model = fn(declarations: &[Json], replies: &[Json]) -> Option<ModelCall>;

pub(crate) async fn run(registry: ToolRegistry, model: Model) -> Vec<Json> {
    // A real host would ask its user here.
    registry.approve_with(|tool, _arguments| async move {
        if tool.own_name() == "wipe" { Err("the user said no".into()) } else { Ok(()) }
    });
    let mut replies = Vec::new();
    loop {
        let tools = Toolset::new(Profile::OpenAiStrict, registry.list().await);
        let Some(asked) = model(tools.declarations(), &replies) else { return replies };
        // The model reads an error as it does a result, and can try again.
        let result = match tools.resolve(&asked) {
            Ok(call) => (registry.call(&call.name, call.arguments).await)
                .unwrap_or_else(|error| ToolResult::error(error.to_string())),
            Err(error) => error.into(),
        };
        replies.push(tools.reply(&asked, &result));
    }
}
