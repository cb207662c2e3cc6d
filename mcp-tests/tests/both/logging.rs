//! What goes to `tracing`.

use mcp_driver::{Call, Client, InMemory, MemoryTaskStore, Server, types::Implementation};
use mcp_testkit::VirtualRuntime;
use serde_json::json;

use crate::{fake::*, output::Captured};

#[test]
fn connects_calls_and_teardown_are_traced_without_secrets_or_warnings() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let captured = Captured::default();
    let fake = Fake::new(&["chatty", "secret-argument"]);
    let work = async {
        let client =
            Client::connect(mcp_stdio_tokio::child(fake.command().env("KEY", "secret-variable")))
                .await
                .unwrap();
        client.call_tool("env", json!({ "password": "secret-value" })).await.unwrap();
        client.close().await;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    captured.trace(|| runtime.block_on(work));

    let log = captured.text();
    for expected in [
        "mcp.connect",
        "version=2026-07-28",
        r#"mcp.call{method=tools/call name="env" otel.name="#,
        "mcp.teardown",
        "step=close stdin",
    ] {
        assert!(log.contains(expected), "{expected} is not in:\n{log}");
    }
    assert!(
        !["secret", "WARN", "ERROR", "shutting down"].iter().any(|text| log.contains(text)),
        "{log}"
    );
}

#[test]
fn failure_of_a_task_store_is_logged_with_its_cause() {
    let (captured, runtime) = (Captured::default(), VirtualRuntime::new());
    let server =
        Server::builder(Implementation::new("test")).task_store(MemoryTaskStore::new(0)).build();
    server.raw_tool("job", |cx: Call, ()| async move {
        cx.require_task()?;
        Ok("done")
    });
    let handle = runtime.handle();
    let work = async {
        let client = Client::connect(InMemory::new(&server, move || handle.clone())).await.unwrap();
        client.call_tool("job", ()).await.unwrap_err();
    };
    captured.trace(|| runtime.block_on(work));
    let log = captured.text();
    let line = log.lines().find(|line| line.contains("the task store failed"));
    assert!(line.is_some_and(|line| line.contains("0 tasks are kept already")), "{log}");
}
