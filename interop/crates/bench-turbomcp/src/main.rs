//! turbomcp at its best, in each role of [`bench_work`].

use std::{
    future::ready,
    process::Stdio,
    sync::Arc,
    task::{Context, Poll},
};

use bench_work::{
    Args, Job, REFUSAL, Role, Setup, catalog, runtime,
    tools::{self, Echo, Invoice, Orders},
};
use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncWrite, BufReader, BufWriter};
use turbomcp::{
    CallToolContext, DefaultCodec, Implementation, IntoCallToolResult, Json, JsonRpcMessage,
    JsonRpcResponse, LegacySessionAdapter, ListToolsContext, McpError, McpResult, McpServerCore,
    ProtocolError, ServerBuilder, VersionDispatcher, WithTools,
    http::HttpConfig,
    mcp_to_jsonrpc_error,
    methods::request::TOOLS_CALL,
    neutral::{CallToolParams, CallToolResult, Content, ListParams, ListToolsResult, Tool},
    tower::Service,
};
use turbomcp_client::{Client, ClientBuilder, ConnectMode};
use turbomcp_transport_stdio::LineTransport;

fn main() {
    let args = Args::from_env();
    runtime::start(&args.runtime).block_on(async {
        match args.role {
            Role::Stdio(setup) => {
                let (input, output) = runtime::pipes();
                let (lines, service) =
                    (lines(input, output), LegacySessionAdapter::new(dispatcher(setup)));
                // In a task, so that the loop is on the same threads as the handlers.
                let served = match setup {
                    Setup::Middleware => tokio::spawn(turbomcp::serve(lines, Guard(service))),
                    Setup::Plain | Setup::Catalog => tokio::spawn(turbomcp::serve(lines, service)),
                };
                served.await.unwrap().unwrap();
            }
            Role::Http(setup) => {
                let config = HttpConfig::new().max_body_bytes(4 << 20);
                let service = turbomcp::http::router(dispatcher(setup), config);
                bench_work::http::serve(service, "/mcp").await;
            }
            Role::Client(job) => client(job).await,
        }
    });
}

/// Its own transport, with buffers that save system calls: a line and its end go in one write.
fn lines<R, W>(input: R, output: W) -> LineTransport<BufReader<R>, BufWriter<W>>
where
    R: AsyncRead + Send + Unpin + 'static,
    W: AsyncWrite + Send + Unpin + 'static,
{
    let input = BufReader::with_capacity(1 << 16, input);
    LineTransport::new(input, BufWriter::with_capacity(1 << 16, output), DefaultCodec::default())
}

fn dispatcher(setup: Setup) -> VersionDispatcher<Tools> {
    let listed = |entry: catalog::Entry| {
        Tool::new(entry.name, serde_json::from_str(&entry.schema).unwrap())
            .with_description(entry.description)
    };
    let tools = match setup {
        Setup::Catalog => catalog::entries().into_iter().map(listed).collect(),
        Setup::Plain | Setup::Middleware => vec![
            Tool::new("echo", tools::schema::<Echo>().to_value()),
            Tool::new("price", tools::schema::<Orders>().to_value())
                .with_output_schema(tools::schema::<Invoice>().to_value()),
        ],
    };
    ServerBuilder::new(Tools(tools.into())).with_tools().build()
}

/// This does what `#[server]` expands to, for tools that are known only at run time.
#[derive(Clone)]
struct Tools(Arc<[Tool]>);

impl McpServerCore for Tools {
    fn server_info(&self) -> Implementation {
        Implementation::new("bench", "1.0.0")
    }
}

impl WithTools for Tools {
    async fn lookup_tool(&self, _: &ListToolsContext, name: String) -> McpResult<Option<Tool>> {
        Ok(self.0.iter().find(|tool| tool.name == name).cloned())
    }

    async fn list_tools(&self, _: &ListToolsContext, _: ListParams) -> McpResult<ListToolsResult> {
        Ok(ListToolsResult::new(self.0.to_vec()))
    }

    async fn call_tool(
        &self,
        _: &CallToolContext,
        params: CallToolParams,
    ) -> McpResult<CallToolResult> {
        let invalid = |error: serde_json::Error| McpError::invalid_params(error.to_string());
        let arguments = Value::Object(params.arguments);
        if params.name == "price" {
            let orders = serde_json::from_value(arguments).map_err(invalid)?;
            return Json(tools::price(orders)).into_call_tool_result();
        }
        let echo: Echo = serde_json::from_value(arguments).map_err(invalid)?;
        echo.message.into_call_tool_result()
    }
}

type Inner = LegacySessionAdapter<VersionDispatcher<Tools>>;

#[derive(Clone)]
struct Guard(Inner);

impl Service<JsonRpcMessage> for Guard {
    type Response = Option<JsonRpcMessage>;
    type Error = ProtocolError;
    type Future = <Inner as Service<JsonRpcMessage>>::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), ProtocolError>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, message: JsonRpcMessage) -> Self::Future {
        if let JsonRpcMessage::Request(request) = &message
            && request.method == TOOLS_CALL
            && let Some(name) = request.params.as_ref().and_then(|params| params["name"].as_str())
            && !tools::admits(name)
        {
            let error = mcp_to_jsonrpc_error(&McpError::invalid_params(REFUSAL));
            let refusal = JsonRpcResponse::error(request.id.clone(), error);
            return Box::pin(ready(Ok(Some(refusal.into()))));
        }
        self.0.call(message)
    }
}

async fn client(job: Job) {
    let mut command = tokio::process::Command::new(&job.server[0]);
    command.args(&job.server[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let lines = lines(child.stdout.take().unwrap(), child.stdin.take().unwrap());
    let builder = ClientBuilder::new("bench", "1.0.0").with_connect_mode(ConnectMode::Modern);
    let client = Arc::new(builder.connect(lines).await.unwrap());
    job.run(runtime::spawn, move |message| echo(client.clone(), message)).await;
}

async fn echo(client: Arc<Client>, message: String) -> String {
    let arguments = Map::from_iter([("message".into(), message.into())]);
    match client.call_tool("echo", arguments).await.unwrap().content.pop() {
        Some(Content::Text { text, .. }) => text,
        other => panic!("{other:?}"),
    }
}
