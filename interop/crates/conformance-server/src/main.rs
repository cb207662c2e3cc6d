//! The server that the official conformance suite expects, at `http://127.0.0.1:$PORT/mcp`, on the
//! runtime that `MCP_RUNTIME` names. It prints its URL once it listens.
//! With `MCP_VERBATIM_SCHEMAS`, its typed tools have input schemas that some hosts refuse.
//! With `REDIS_URL`, it is a replica of the others that have the same one.

mod content;
mod questions;
mod skills;
mod tasks;
mod tools;
mod typed;

use std::{env, error::Error, time::Duration};

use mcp_http::{
    Server, Smol, Tokio,
    server::{HttpServer, HttpServerBuilder, Listener},
    types::Implementation,
};
use mcp_redis::Redis;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let port = env::var("PORT").map_or(Ok(3000), |port| port.parse())?;
    match env::var("MCP_RUNTIME").as_deref().unwrap_or("tokio") {
        "tokio" => tokio::runtime::Runtime::new()?.block_on(async {
            let endpoint = HttpServer::builder(&server(Redis::tokio).await?, Tokio::current());
            serve(endpoint, Listener::tokio(port)?).await
        }),
        "smol" => smol::block_on(async {
            let endpoint = HttpServer::builder(&server(Redis::smol).await?, Smol::default());
            serve(endpoint, Listener::smol(port)?).await
        }),
        other => Err(format!("MCP_RUNTIME is `{other}`, not `tokio` or `smol`").into()),
    }
}

async fn server(redis: fn(&str) -> Result<Redis, mcp_http::Error>) -> Outcome<Server> {
    let builder = Server::builder(Implementation::new("conformance-server").version("1.0.0"));
    let server = match env::var("REDIS_URL") {
        Ok(url) => redis(&url)?.share(builder).await?.build(),
        Err(_) => builder.tasks().build(),
    };
    content::add(&server)?;
    tools::add(&server);
    questions::add(&server);
    skills::add(&server)?;
    tasks::add(&server);
    typed::add(&server, env::var_os("MCP_VERBATIM_SCHEMAS").is_some());
    Ok(server)
}

async fn serve(endpoint: HttpServerBuilder, listener: Listener) -> Outcome {
    println!("http://{}/mcp", listener.local_addr()?);
    // Legacy clients are made to resume any stream that lasts, which `test_reconnection` does.
    endpoint.stream_lifetime(Duration::from_secs(1)).build().serve(listener).await.unwrap();
    Ok(())
}
