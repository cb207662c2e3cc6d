//! A server with one tool, at `http://127.0.0.1:$PORT/mcp`.

use std::{env, error::Error};

use mcp_http::{
    Call, Server, Tokio,
    server::{HttpServer, Listener},
};

/// Returns the message.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    message: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let port = env::var("PORT").map_or(Ok(8000), |port| port.parse());
    let listener = Listener::tokio(port.map_err(|error| format!("PORT is no port: {error}"))?)?;
    println!("http://{}/mcp", listener.local_addr()?);

    let server = Server::new("echo", "1.0.0");
    server.tool("echo", |_: Call, echo: Echo| async { Ok(echo.message) });
    HttpServer::new(&server, Tokio::current()).serve(listener).await?;
    Ok(())
}
