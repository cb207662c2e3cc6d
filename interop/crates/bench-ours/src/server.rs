//! Our servers, with their defaults.

use std::{future::pending, sync::Arc, thread::available_parallelism};

use bench_work::{
    REFUSAL, Setup, catalog,
    tools::{self, Echo, Orders},
};
use mcp_http::{
    Smol, Tokio,
    server::{HttpServer, Listener},
};
use mcp_stdio_tokio::{
    Call, Json, Server, Stop, method,
    types::{Implementation, Tool},
};

fn server(setup: Setup) -> Server {
    let mut builder = Server::builder(Implementation::new("bench").version("1.0.0"));
    if setup == Setup::Middleware {
        builder = builder.around(async |cx, next| {
            let request = cx.request();
            let is_call = request.method() == method::CALL_TOOL;
            if is_call && request.name().is_some_and(|tool| !tools::admits(tool)) {
                return Err(Stop::error(REFUSAL));
            }
            Ok(next.run().await)
        });
    }
    let server = builder.build();
    if setup == Setup::Catalog {
        for entry in catalog::entries() {
            let schema: Json = entry.schema.parse().unwrap();
            let tool = Tool::new(entry.name).description(entry.description).input_schema(schema);
            server.raw_tool(
                tool,
                |_: Call, arguments: Json| async move { Ok(arguments.to_string()) },
            );
        }
        return server;
    }
    server.tool("echo", |_: Call, echo: Echo| async { Ok(echo.message) });
    server.structured_tool("price", |_: Call, orders: Orders| async { Ok(tools::price(orders)) });
    server
}

#[tokio::main(flavor = "current_thread")]
pub async fn stdio_on_tokio(setup: Setup) {
    server(setup).serve(mcp_stdio_tokio::stdio()).await.unwrap();
}

pub fn stdio_on_smol(setup: Setup) {
    smol::block_on(server(setup).serve(mcp_stdio_smol::stdio())).unwrap();
}

#[tokio::main]
pub async fn http_on_tokio(setup: Setup) {
    http(HttpServer::new(&server(setup), Tokio::current()), Listener::tokio(0).unwrap()).await;
}

/// With a thread for each core, as tokio has.
pub fn http_on_smol(setup: Setup) {
    let executor = Arc::new(smol::Executor::new());
    for _ in 1..available_parallelism().unwrap().get() {
        let executor = executor.clone();
        std::thread::spawn(move || smol::block_on(executor.run(pending::<()>())));
    }
    let server = HttpServer::new(&server(setup), Smol::from(&executor));
    smol::block_on(executor.run(http(server, Listener::smol(0).unwrap())));
}

async fn http(server: HttpServer, listener: Listener) {
    println!("http://{}/mcp", listener.local_addr().unwrap());
    server.serve(listener).await.unwrap();
}
