//! The async client and server as WebAssembly, for `peers/wasm_async_host.ts`.

#![cfg(target_arch = "wasm32")]

mod socket;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_driver::{
    Call, CancelToken, Client, Dialer, Era, Error, ErrorKind, InMemory, JavaScript, Messages,
    Object, Server, Stop, handler,
    types::{ElicitResult, Implementation},
};
use wasm_bindgen::prelude::*;

use crate::socket::{Socket, kill_server};

#[wasm_bindgen(start)]
fn show_panics() {
    std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&panic.to_string())));
}

/// Takes the host's server through its tools, and gives the revision that was agreed.
#[wasm_bindgen]
pub async fn walk(is_legacy: bool) -> Result<String, JsError> {
    let dial = |_| async { Ok(Messages::new(Socket::open(), JavaScript::default)) };
    let client = Client::builder()
        .era(if is_legacy { Era::Legacy } else { Era::Modern })
        .on_elicit(|form| async {
            Ok(ElicitResult::accept(Object::new().with("name", form.message)))
        })
        .connect(Dialer::new(dial, JavaScript::default))
        .await?;
    let call = |name| client.call_tool(name, ());
    assert!(client.list_tools().await?.tools.iter().any(|tool| tool.name == "echo"));

    let message = "é🦀\n".repeat(50_000);
    let echo = client.call_tool("echo", Object::new().with("message", message.clone())).await?;
    assert!(echo.text() == message, "a large echo came back changed");

    let reports = Arc::new(Mutex::new(0));
    let count = reports.clone();
    call("count").on_progress(move |_| *count.lock().unwrap() += 1).await?;
    assert_eq!(*reports.lock().unwrap(), 3);
    assert_eq!(call("interview").await?.text(), "first");

    assert_eq!(kind(call("wait").on_progress(|_| kill_server()).await), ErrorKind::Disconnected);
    assert_eq!(call("count").await?.text(), "counted");

    // This tool answers only once a `wait` has been cancelled.
    let unanswered = call("cancelled").timeout(Duration::from_millis(50));
    assert_eq!(kind(unanswered.await), ErrorKind::Timeout);
    let token = CancelToken::new();
    let waiting = call("wait").cancel_on(&token).on_progress(move |_| token.cancel("enough"));
    assert_eq!(kind(waiting.await), ErrorKind::Cancelled);
    assert_eq!(call("cancelled").await?.text(), "yes");

    let version = client.server().ok_or_else(|| JsError::new("the server is gone"))?.version;
    client.close().await;
    Ok(version.to_string())
}

/// Calls a server in this module, whose tool becomes a task, sleeps and does blocking work.
#[wasm_bindgen]
pub async fn in_memory() -> Result<String, JsError> {
    let server = Server::builder(Implementation::new("inside"))
        .tasks()
        .task_poll_interval(Duration::from_millis(10))
        .build();
    server.raw_tool(
        "work",
        handler(async |cx: Call| -> Result<_, Stop> {
            cx.require_task()?;
            cx.sleep(Duration::from_millis(20)).await;
            Ok(cx.blocking(|| (6 * 7).to_string()).await)
        }),
    );
    let client = Client::connect(InMemory::new(&server, JavaScript::default)).await?;
    let text = client.call_tool("work", ()).await?.text();
    client.close().await;
    Ok(text)
}

fn kind<T>(outcome: Result<T, Error>) -> ErrorKind {
    outcome.err().expect("the call must fail").kind()
}
