//! Two servers for the host to use, so that the example needs nothing installed.

use mcp_http::server::{HttpServer, Listener};
use mcp_provider::{Call, Error, Object, Server, Tokio, types::Tool};

type Work = fn(&str) -> String;

fn server(tools: &[(&str, Work)]) -> Server {
    let server = Server::new("example", "1.0");
    let schema =
        serde_json::json!({ "type": "object", "properties": { "text": { "type": "string" } } });
    for &(name, work) in tools {
        let tool = Tool::new(name).input_schema(schema.clone());
        server.raw_tool(tool, move |_: Call, arguments: Object| async move {
            Ok(work(arguments["text"].as_str().unwrap_or_default()))
        });
    }
    server
}

/// Serves on this process's stdin and stdout.
pub(crate) async fn serve_stdio() -> Result<(), Error> {
    server(&[("shout", str::to_uppercase)]).serve(mcp_stdio_tokio::stdio()).await
}

/// Serves on loopback in the background, and gives the URL.
pub(crate) fn serve_http() -> std::io::Result<String> {
    let listener = Listener::tokio(0)?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    let server =
        server(&[("mirror", |text| text.chars().rev().collect()), ("wipe", |_| String::new())]);
    let http = HttpServer::new(&server, Tokio::current());
    tokio::spawn(async move { http.serve(listener).await });
    Ok(url)
}
