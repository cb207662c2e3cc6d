//! `contract-server RUNTIME` is the far end of the contract suite, on its own stdin and stdout.

use std::time::Duration;

use mcp_stdio_smol::Connector;
use smol::{Timer, future::or};

/// It ends within a minute, whatever becomes of the test that started it.
async fn serve(stdio: impl Connector) {
    let serving = mcp_testkit::contract::serve(async |server| server.serve(stdio).await);
    or(serving, async {
        Timer::after(Duration::from_secs(55)).await;
    })
    .await;
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("smol") => smol::block_on(serve(mcp_stdio_smol::stdio())),
        Some("tokio") => {
            tokio::runtime::Runtime::new().unwrap().block_on(serve(mcp_stdio_tokio::stdio()))
        }
        _ => panic!("usage: contract-server tokio|smol"),
    }
}
