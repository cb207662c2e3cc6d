//! tower-mcp at its best, in each role of [`bench_work`]. Its stdio server has a third runtime,
//! `blocking`, which serves one request at a time and sends no notifications.

use std::{
    convert::Infallible,
    future::ready,
    sync::Arc,
    task::{Context, Poll},
};

use bench_work::{
    Args, Job, REFUSAL, Role, Setup, catalog, runtime,
    tools::{self, Echo, Invoice, Orders},
};
use serde_json::{Map, Value};
use tower::{Service, layer::layer_fn};
use tower_mcp::{
    CallToolResult, Content, HttpTransport, JsonRpcError, McpClient, McpRequest, McpRouter,
    RouterRequest, RouterResponse, StdioClientTransport, StdioTransport, SyncStdioTransport,
    ToolBuilder,
};

fn main() {
    let args = Args::from_env();
    if let (Role::Stdio(setup), "blocking") = (&args.role, args.runtime.as_str()) {
        return SyncStdioTransport::new(router(*setup)).run_blocking().unwrap();
    }
    runtime::start(&args.runtime).block_on(async {
        match args.role {
            // In a task, so that the loop is on the same threads as the handlers.
            Role::Stdio(setup) => runtime::spawn(stdio(setup)).await,
            Role::Http(setup) => {
                let service = HttpTransport::new(router(setup)).into_router();
                bench_work::http::serve(service, "/").await;
            }
            Role::Client(job) => client(job).await,
        }
    });
}

async fn stdio(setup: Setup) {
    let mut transport = StdioTransport::without_server_notifications(router(setup));
    match setup {
        Setup::Middleware => transport.layer(layer_fn(Guard)).run().await.unwrap(),
        Setup::Plain | Setup::Catalog => transport.run().await.unwrap(),
    }
}

fn router(setup: Setup) -> McpRouter {
    let router = McpRouter::new().server_info("bench", "1.0.0");
    if setup == Setup::Catalog {
        return catalog::entries().into_iter().fold(router, |router, entry| {
            let tool = ToolBuilder::new(entry.name).description(entry.description);
            let tool = tool.input_schema(serde_json::from_str(&entry.schema).unwrap());
            router.tool(tool.handler(echo).build())
        });
    }
    let priced = ToolBuilder::new("price").output_schema(tools::schema::<Invoice>().to_value());
    router.tool(ToolBuilder::new("echo").handler(echo).build()).tool(priced.handler(price).build())
}

async fn echo(echo: Echo) -> tower_mcp::Result<CallToolResult> {
    Ok(CallToolResult::text(echo.message))
}

/// `CallToolResult::from_serialize` would indent the text, and so send more than the others do.
async fn price(orders: Orders) -> tower_mcp::Result<CallToolResult> {
    let invoice = tools::price(orders);
    let mut result = CallToolResult::text(serde_json::to_string(&invoice).unwrap());
    result.structured_content = Some(serde_json::to_value(invoice).unwrap());
    Ok(result)
}

#[derive(Clone)]
struct Guard(McpRouter);

impl Service<RouterRequest> for Guard {
    type Response = RouterResponse;
    type Error = Infallible;
    type Future = <McpRouter as Service<RouterRequest>>::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: RouterRequest) -> Self::Future {
        if matches!(&request.inner, McpRequest::CallTool(call) if !tools::admits(&call.name)) {
            let inner = Err(JsonRpcError::invalid_params(REFUSAL));
            return Box::pin(ready(Ok(RouterResponse { id: request.id, inner })));
        }
        self.0.call(request)
    }
}

async fn client(job: Job) {
    let args: Vec<_> = job.server[1..].iter().map(String::as_str).collect();
    let transport = StdioClientTransport::spawn(&job.server[0], &args).await.unwrap();
    let client = Arc::new(McpClient::connect(transport).await.unwrap());
    client.discover("bench", "1.0.0").await.unwrap();
    job.run(runtime::spawn, move |message| call(client.clone(), message)).await;
}

async fn call(client: Arc<McpClient>, message: String) -> String {
    let arguments = Value::Object(Map::from_iter([("message".into(), message.into())]));
    match client.call_tool("echo", arguments).await.unwrap().content.pop() {
        Some(Content::Text { text, .. }) => text,
        other => panic!("{other:?}"),
    }
}
