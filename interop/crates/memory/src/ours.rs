//! A server and a client of ours, with default settings.

use std::{env, io::stdin, thread, time::Duration};

use mcp_http::{
    Call, Client, Object, Server, Tokio,
    server::{HttpServer, Listener},
    types::{Change, ElicitResult, LogLevel, Resource},
};
use mcp_stdio_tokio::{Command, Stderr};
use serde_json::json;
use tokio::runtime::Runtime;

/// Its tools are those of the unruly server that a server of ours can have.
fn server() -> Server {
    let server = Server::new("memory", "1");
    let count = |given: &Object| given["count"].as_u64().unwrap_or(0);
    server
        .resource(Resource::new("a:0", "any"), |_: Call, ()| async { Ok("") })
        .raw_tool("echo", |_: Call, given: Object| async move { Ok(given.to_string()) })
        .raw_tool("slow", |cx: Call, given: Object| async move {
            cx.sleep(Duration::from_secs(2)).await;
            Ok(given.len().to_string())
        })
        .raw_tool("changes", move |cx: Call, given: Object| async move {
            for number in 0..count(&given) {
                cx.server().announce(Change::Tools);
                if number % 100 == 0 {
                    cx.sleep(Duration::from_millis(1)).await;
                }
            }
            Ok(())
        })
        .raw_tool("updates", move |cx: Call, given: Object| async move {
            (0..count(&given))
                .for_each(|it| cx.server().announce(Change::Resource(format!("a:{it}"))));
            Ok(())
        })
        .raw_tool("logs", move |cx: Call, given: Object| async move {
            for _ in 0..count(&given) {
                cx.log(LogLevel::Info, "x".repeat(1 << 20));
                tokio::task::yield_now().await;
            }
            Ok(())
        });
    server
}

pub fn serve_http() {
    Runtime::new().unwrap().block_on(async {
        let listener = Listener::tokio(0).unwrap();
        println!("http://{}/mcp", listener.local_addr().unwrap());
        HttpServer::new(&server(), Tokio::current()).serve(listener).await.unwrap();
    });
}

pub fn serve_stdio() {
    Runtime::new()
        .unwrap()
        .block_on(async { server().serve(mcp_stdio_tokio::stdio()).await })
        .unwrap();
}

/// Takes `list` or `TOOL COUNT` from each line of stdin, and prints the outcome. Nobody reads its events,
/// and the sink for its server's stderr is stuck.
pub fn client() {
    let runtime = Runtime::new().unwrap();
    let stuck = Stderr::callback(|_| thread::sleep(Duration::MAX));
    let command = Command::new(env::current_exe().unwrap()).arg("unruly").stderr(stuck);
    let builder =
        Client::builder().on_elicit(|_| async { Ok(ElicitResult::accept(Object::new())) });
    let client =
        runtime.block_on(async { builder.connect(mcp_stdio_tokio::child(command)).await }).unwrap();
    let _unread = client.events();
    for line in stdin().lines().map(Result::unwrap) {
        let outcome = runtime.block_on(async {
            let Some((tool, count)) = line.split_once(' ') else {
                return client.list_tools().await.map(drop);
            };
            client
                .call_tool(tool, json!({ "count": count.parse::<u64>().unwrap() }))
                .await
                .map(drop)
        });
        println!("{:?}", outcome.map_err(|error| error.kind()));
    }
}
