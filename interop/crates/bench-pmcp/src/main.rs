//! pmcp at its best, in each role of [`bench_work`].

mod pipes;

use std::{future::ready, process::Stdio, sync::Arc};

use bench_work::{
    Args, Job, REFUSAL, Role, Setup, catalog, runtime,
    tools::{self, Echo, Orders},
};
use pipes::Pipes;
use pmcp::{
    CallToolResult, Client, ClientCapabilities, Content, LATEST_PROTOCOL_VERSION, ProtocolVersion,
    RequestHandlerExtra, Server, TypedTool, async_trait,
    axum::{RouterConfig, concurrent_router_with_config},
    server::{
        streamable_http_server::StreamableHttpServerConfig,
        tool_middleware::{ToolContext, ToolMiddleware},
    },
    types::protocol::PROTOCOL_VERSION_2026_07_28,
};
use serde_json::{Map, Value};
use tokio::process::{ChildStdin, ChildStdout, Command};

fn main() {
    let args = Args::from_env();
    runtime::start(&args.runtime).block_on(async {
        match args.role {
            Role::Stdio(setup) => {
                let (input, output) = runtime::pipes();
                server(setup).run(Pipes::new(input, output)).await.unwrap();
            }
            Role::Http(setup) => {
                let server_config = StreamableHttpServerConfig::stateless();
                let config = RouterConfig { server_config, ..RouterConfig::default() };
                let service = concurrent_router_with_config(Arc::new(server(setup)), config);
                bench_work::http::serve(service, "/").await;
            }
            Role::Client(job) => client(job).await,
        }
    });
}

fn server(setup: Setup) -> Server {
    let versions = [LATEST_PROTOCOL_VERSION, PROTOCOL_VERSION_2026_07_28];
    let mut builder = Server::builder()
        .name("bench")
        .version("1.0.0")
        .with_supported_protocol_versions(versions.map(|it| ProtocolVersion(it.into())));
    if setup == Setup::Catalog {
        for entry in catalog::entries() {
            let schema = serde_json::from_str(&entry.schema).unwrap();
            let tool = TypedTool::new_with_schema(&entry.name, schema, |echo: Echo, _| {
                Box::pin(ready(Ok(Value::from(echo.message))))
            });
            builder = builder.tool(entry.name, tool.with_description(entry.description));
        }
        return builder.build().unwrap();
    }
    if setup == Setup::Middleware {
        builder = builder.tool_middleware(Arc::new(Guard));
    }
    builder
        .tool_with_result("echo", |echo: Echo, _| {
            Box::pin(ready(Ok(CallToolResult::new(vec![Content::text(echo.message)]))))
        })
        .tool_typed_with_output("price", |orders: Orders, _| {
            Box::pin(ready(Ok(tools::price(orders))))
        })
        .build()
        .unwrap()
}

struct Guard;

#[async_trait]
impl ToolMiddleware for Guard {
    async fn on_request(
        &self,
        tool: &str,
        _: &mut Value,
        _: &mut RequestHandlerExtra,
        _: &ToolContext,
    ) -> pmcp::Result<()> {
        if tools::admits(tool) { Ok(()) } else { Err(pmcp::Error::validation(REFUSAL)) }
    }
}

/// In the legacy era, since pmcp's client speaks the modern one only over HTTP.
async fn client(job: Job) {
    let mut command = Command::new(&job.server[0]);
    command.args(&job.server[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut client =
        Client::new(Pipes::new(child.stdout.take().unwrap(), child.stdin.take().unwrap()));
    client.initialize(ClientCapabilities::default()).await.unwrap();
    let client = Arc::new(client);
    job.run(runtime::spawn, move |message| echo(client.clone(), message)).await;
}

async fn echo(client: Arc<Client<Pipes<ChildStdout, ChildStdin>>>, message: String) -> String {
    let arguments = Value::Object(Map::from_iter([("message".into(), message.into())]));
    match client.call_tool("echo".into(), arguments).await.unwrap().content.pop() {
        Some(Content::Text { text, .. }) => text,
        other => panic!("{other:?}"),
    }
}
