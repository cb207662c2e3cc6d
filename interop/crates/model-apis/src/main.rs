//! Declares the tools of real servers and odd ones of our own for each model API, holds them to the
//! profile's rules, and prints them with some real results, for the APIs' own SDKs to judge.

#[path = "../../../../mcp-schema/tests/profiles/rules.rs"]
mod rules;

use std::error::Error;
use std::time::Duration;

use mcp_provider::config::{Config, ServerConfig, Stdio};
use mcp_provider::types::{ResourceContents, Tool, ToolResult};
use mcp_provider::{Provider, ToolRegistry};
use mcp_schema::{Json, ModelCall, Object, Profile, Toolset, check_result};

const SERVERS: [(&str, &[&str]); 9] = [
    ("everything", &["mcp-server-everything"]),
    ("fetch", &["mcp-server-fetch"]),
    ("files", &["mcp-server-filesystem", "."]),
    ("git", &["mcp-server-git"]),
    ("memory", &["mcp-server-memory"]),
    ("notion", &["notion-mcp-server"]),
    ("playwright", &["playwright-mcp"]),
    ("thinking", &["mcp-server-sequential-thinking"]),
    ("time", &["mcp-server-time"]),
];
const ODD_TOOLS: &str = include_str!("../../../../mcp-schema/tests/profiles/odd.json");

/// Calls as a sloppy model would write them. None reaches beyond this machine.
const CALLS: [(&str, &str); 7] = [
    ("everything__get-sum", r#"{"a":"2","b":3}"#),
    ("everything__get-tiny-image", ""),
    ("everything__get-resource-links", r#"{"count":"2"}"#),
    ("everything__get-resource-reference", r#"{"resourceType":"Blob","resourceId":null}"#),
    ("everything__get-structured-content", r#"{"location":"Chicago"}"#),
    ("files__read_text_file", r#"{"path":"package.json","head":"1","tail":null}"#),
    ("files__read_multiple_files", r#"{"paths":"[\"ruff.toml\"]"}"#),
];

fn main() -> Result<(), Box<dyn Error>> {
    let config = SERVERS.iter().fold(Config::default(), |config, (name, words)| {
        config.with(name, ServerConfig::new(Stdio::new(words[0]).with_args(words[1..].to_vec())))
    });
    let patience = Duration::from_secs(120);
    let provider = Provider::smol().startup_timeout(patience).start(&config);
    smol::block_on(async {
        provider.wait_all(patience).await?;
        assert!(provider.status().iter().all(|status| status.tools > 0));
        let mut all = Object::new();
        for &profile in Profile::ALL {
            all.insert(profile.to_string(), translate(profile, &provider.registry()).await?);
        }
        println!("{all}");
        provider.shutdown().await;
        Ok(())
    })
}

async fn translate(profile: Profile, registry: &ToolRegistry) -> Result<Object, Box<dyn Error>> {
    let mut all: Vec<Tool> = registry.list().await.iter().map(|it| Tool::clone(it)).collect();
    let real = all.len();
    all.extend(
        ODD_TOOLS
            .parse::<Json>()?
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| Tool::try_from(tool.clone()).unwrap()),
    );
    let tools = Toolset::new(profile, &all);
    assert_eq!(tools.declarations().len(), all.len());
    tools.declarations().iter().for_each(|declaration| rules::check(profile, declaration));

    let mut replies = Vec::new();
    for (name, arguments) in CALLS {
        let asked = ModelCall::new("call_1", name, arguments);
        let call = tools.resolve(&asked)?;
        let result = registry.call(&call.name, call.arguments).await?;
        assert!(!result.failed(), "{name}: {}", result.text());
        check_result(all.iter().find(|tool| tool.name == name).unwrap(), &result)?;
        replies.push(tools.reply(&asked, &result));
    }
    let pdf = ResourceContents::new("file:///a.pdf").blob("JVBERi0xLjQK");
    let others =
        [ToolResult::new(), ToolResult::error("no"), ToolResult::new().content([pdf.into()])];
    replies.extend(others.iter().map(|it| tools.reply(&ModelCall::new("call_2", "t", ()), it)));

    let is_strict = |it: &&Json| it["function"]["strict"] == Json::Bool(true);
    let strict = tools.declarations()[..real].iter().filter(is_strict).count();
    let (servers, odd) = (SERVERS.len(), all.len() - real);
    eprintln!("{profile}: {real} tools of {servers} servers ({strict} strict), and {odd} odd ones");
    Ok(Object::new().with("tools", tools.declarations().to_vec()).with("replies", replies))
}
