//! MCP over a Unix socket, on tokio.
//!
//! `cargo run --example unix` serves in a temporary folder and calls itself.

#[cfg(unix)]
pub(crate) mod socket;

#[cfg(unix)]
#[tokio::main]
pub(crate) async fn main() -> Result<(), Box<dyn std::error::Error>> {
    use mcp_driver::{Call, Client, Server, types::Tool};

    let server = Server::new("greeter", "1.0");
    server.raw_tool(Tool::new("greet"), async |_: Call, ()| Ok("hello over a Unix socket"));
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("mcp.sock");
    tokio::spawn(socket::serve(server, tokio::net::UnixListener::bind(&path)?));

    let client = Client::connect(socket::connector(path)).await?;
    println!("{}", client.call_tool("greet", ()).await?.text());
    client.close().await;
    Ok(())
}

#[cfg(not(unix))]
fn main() {
    eprintln!("this example needs Unix");
}
