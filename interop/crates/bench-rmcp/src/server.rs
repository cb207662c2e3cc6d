//! rmcp's servers.

use std::sync::Arc;

use bench_work::{
    REFUSAL, Setup, catalog,
    tools::{self, Echo, Invoice, Orders},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    handler::server::{
        router::tool::{ToolRoute, ToolRouter},
        tool::ToolCallContext,
        wrapper::{Json, Parameters},
    },
    model::{CallToolRequestParams, CallToolResponse, JsonObject, Tool},
    service::RequestContext,
    tool, tool_handler, tool_router,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, io::stdio_pipes,
        streamable_http_server::session::never::NeverSessionManager,
    },
};

#[derive(Clone)]
struct Tools {
    /// Made once, and not for each call or request.
    router: Arc<ToolRouter<Self>>,
    is_guarded: bool,
}

#[tool_router]
impl Tools {
    #[tool(description = "Returns the message.")]
    fn echo(&self, Parameters(echo): Parameters<Echo>) -> String {
        echo.message
    }

    #[tool(description = "Prices a batch of orders.")]
    fn price(&self, Parameters(orders): Parameters<Orders>) -> Json<Invoice> {
        Json(tools::price(orders))
    }
}

impl Tools {
    fn new(setup: Setup) -> Self {
        let router = match setup {
            Setup::Plain | Setup::Middleware => Self::tool_router(),
            Setup::Catalog => catalog::entries().into_iter().fold(ToolRouter::new(), listed),
        };
        Self { router: Arc::new(router), is_guarded: setup == Setup::Middleware }
    }
}

fn listed(mut router: ToolRouter<Tools>, entry: catalog::Entry) -> ToolRouter<Tools> {
    let schema: JsonObject = serde_json::from_str(&entry.schema).unwrap();
    router.add_route(ToolRoute::new(Tool::new(entry.name, entry.description, schema), Tools::echo));
    router
}

#[tool_handler(router = self.router)]
impl ServerHandler for Tools {
    /// rmcp has no middleware, so its users put their checks here.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.is_guarded && !tools::admits(&request.name) {
            return Err(ErrorData::invalid_params(REFUSAL, None));
        }
        self.router.call(ToolCallContext::new(self, request, context)).await
    }
}

pub async fn stdio(setup: Setup) {
    Tools::new(setup).serve(stdio_pipes()).await.unwrap().waiting().await.unwrap();
}

pub async fn http(setup: Setup) {
    let config = StreamableHttpServerConfig::default()
        .with_json_response(true)
        .with_legacy_session_mode(false);
    let (tools, sessions) = (Tools::new(setup), Arc::new(NeverSessionManager::default()));
    let service = StreamableHttpService::new(move || Ok(tools.clone()), sessions, config);
    bench_work::http::serve(service, "/mcp").await;
}
