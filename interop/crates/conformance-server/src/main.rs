//! The server that the official conformance suite expects, at `http://127.0.0.1:$PORT/mcp`, on the
//! runtime that `MCP_RUNTIME` names. It prints its URL once it listens.
//! With `MCP_VERBATIM_SCHEMAS`, its typed tools have input schemas that some hosts refuse.

mod content;
mod questions;
mod skills;
mod tasks;
mod tools;
mod typed;

use std::{env, error::Error, io, time::Duration};

use mcp_http::{
    Server, Smol, Tokio,
    server::{HttpServer, HttpServerBuilder, Listener},
    types::Implementation,
};

fn main() -> Result<(), Box<dyn Error>> {
    let port = env::var("PORT").map_or(Ok(3000), |port| port.parse())?;
    let server =
        Server::builder(Implementation::new("conformance-server").version("1.0.0")).tasks().build();
    content::add(&server)?;
    tools::add(&server);
    questions::add(&server);
    skills::add(&server)?;
    tasks::add(&server);
    typed::add(&server, env::var_os("MCP_VERBATIM_SCHEMAS").is_some());

    match env::var("MCP_RUNTIME").as_deref().unwrap_or("tokio") {
        "tokio" => tokio::runtime::Runtime::new()?.block_on(async {
            serve(HttpServer::builder(&server, Tokio::current()), Listener::tokio(port)?).await
        })?,
        "smol" => {
            let endpoint = HttpServer::builder(&server, Smol::default());
            smol::block_on(serve(endpoint, Listener::smol(port)?))?;
        }
        other => return Err(format!("MCP_RUNTIME is `{other}`, not `tokio` or `smol`").into()),
    }
    Ok(())
}

async fn serve(endpoint: HttpServerBuilder, listener: Listener) -> io::Result<()> {
    println!("http://{}/mcp", listener.local_addr()?);
    // Legacy clients are made to resume any stream that lasts, which `test_reconnection` does.
    endpoint.stream_lifetime(Duration::from_secs(1)).build().serve(listener).await.unwrap();
    Ok(())
}
