//! An agent host with a stdio server, an HTTP server and a native tool.
//!
//! `cargo run -p mcp-provider --example host --features tokio,http`

mod agent;
mod servers;

use std::time::Duration;

use mcp_provider::config::{Reader, Variable};
use mcp_provider::{Json, Object, Provider, ToolRegistry};
use mcp_schema::ModelCall;

const CONFIG: &str = r#"{ "mcpServers": {
    "local":  { "command": "${THIS_PROGRAM}", "args": ["serve"], "required": true },
    "remote": { "url": "${REMOTE_URL}" },
} }"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().nth(1).as_deref() == Some("serve") {
        return Ok(servers::serve_stdio().await?);
    }
    let (program, url) = (std::env::current_exe()?, servers::serve_http()?);
    let reader = Reader::new(|variable| match variable {
        Variable::Env("THIS_PROGRAM") => program.to_str().map(String::from),
        Variable::Env("REMOTE_URL") => Some(url.clone()),
        _ => None,
    });

    let registry = ToolRegistry::new();
    registry.insert("count", |arguments: Object| async move {
        Ok(arguments["text"].as_str().ok_or("`text` is missing")?.len().to_string())
    })?;
    let provider =
        Provider::tokio().registry(&registry).start(&reader.parse(".mcp.json", CONFIG.as_bytes())?);
    if let Err(missing) = provider.wait_all(Duration::from_secs(30)).await {
        eprintln!("going on without:\n{missing}");
    }

    let replies = agent::run(registry, try_each_tool).await;
    replies.iter().for_each(|reply| println!("{reply}"));
    provider.shutdown().await;
    let texts: Vec<_> = replies.iter().filter_map(|reply| reply["content"].as_str()).collect();
    assert_eq!(texts[..3], ["5", "HELLO", "olleh"]);
    assert!(texts[3].ends_with("was denied: the user said no"));
    Ok(())
}

fn try_each_tool(declarations: &[Json], replies: &[Json]) -> Option<ModelCall> {
    let name = declarations.get(replies.len())?["function"]["name"].as_str()?;
    Some(ModelCall::new(format!("call_{}", replies.len()), name, r#"{"text":"hello"}"#))
}
