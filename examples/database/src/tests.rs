//! The server as its clients meet it, with no network.

use std::sync::{Arc, Mutex};

use mcp_stdio_tokio::{
    Client, Server, Version, callback, in_memory,
    types::{ElicitRequest, ElicitResult},
};
use serde_json::json;

use crate::{AuditLog, Quota, server};

struct Fixture {
    server: Server,
    log: Arc<Mutex<Vec<String>>>,
}

impl Fixture {
    /// A server with a table of three fish, which costs the admin two calls.
    async fn new(calls_per_minute: u32) -> Self {
        let log = Arc::<Mutex<Vec<String>>>::default();
        let lines = log.clone();
        let audit = AuditLog::new(move |line| lines.lock().unwrap().push(line));
        let this = Self {
            server: server(&Arc::default(), Quota::per_minute(calls_per_minute), audit),
            log,
        };
        let admin = this.connect("admin").await;
        let lines = [r#"{"name":"cod"}"#, r#"{"name":"eel"}"#, r#"{"name":"eel"}"#].join("\n");
        admin
            .call_tool("create_table", json!({ "table": "fish", "columns": ["name"] }))
            .await
            .unwrap();
        admin.call_tool("import", json!({ "table": "fish", "lines": lines })).await.unwrap();
        this
    }

    async fn connect(&self, user: &str) -> Client {
        Client::connect(in_memory(&self.server).with_principal(user)).await.unwrap()
    }

    /// The admin, who types `name` into every form.
    async fn typing(&self, name: &'static str, version: Version) -> Client {
        let accept =
            async move |_: ElicitRequest| Ok(ElicitResult::accept(json!({ "name": name })));
        let client = Client::builder().versions([version]).on_elicit(callback(accept));
        client.connect(in_memory(&self.server).with_principal("admin")).await.unwrap()
    }

    fn last_line(&self) -> String {
        self.log.lock().unwrap().last().unwrap().clone()
    }
}

#[tokio::test]
async fn only_the_admin_has_the_tools_that_write() {
    let it = Fixture::new(100).await;
    assert_eq!(it.server.warnings(), [""; 0]);
    assert_eq!(it.connect("admin").await.list_tools().await.unwrap().tools.len(), 8);
    let ann = it.connect("ann").await;
    let names: Vec<_> =
        ann.list_tools().await.unwrap().tools.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["count", "describe", "list_tables", "select"]);
    ann.call_tool("drop_table", json!({ "table": "fish" })).await.unwrap_err();
    assert!(it.last_line().ends_with("drop_table: error -32602: no such tool: drop_table"));
}

#[tokio::test]
async fn bad_arguments_are_audited_and_quoted_ones_are_read() {
    let it = Fixture::new(100).await;
    let ann = it.connect("ann").await;
    let select = |limit| ann.call_tool("select", json!({ "table": "fish", "limit": limit }));
    assert_eq!(select(json!("1")).await.unwrap().text(), r#"{"rows":[{"name":"cod"}]}"#);
    assert!(select(json!(500)).await.unwrap().failed());
    let line = it.last_line();
    assert!(
        line.starts_with("ann #")
            && line.contains("select: tool error: invalid arguments: `limit`"),
        "{line}"
    );
}

#[tokio::test]
async fn the_cause_of_a_failure_is_in_the_log_only() {
    let it = Fixture::new(100).await;
    let import = it
        .connect("admin")
        .await
        .call_tool("import", json!({ "table": "fish", "lines": "{" }))
        .await
        .unwrap();
    assert!(import.failed() && !import.text().contains("EOF"));
    assert!(it.last_line().contains("import: failure: EOF"));
}

#[tokio::test(start_paused = true)]
async fn a_confirmed_call_is_charged_once() {
    for version in [Version::V2025_11_25, Version::V2026_07_28] {
        let it = Fixture::new(4).await;
        let (admin, fish) = (it.typing("", version).await, json!({ "table": "fish" }));
        let eels = json!({ "table": "fish", "filter": { "column": "name", "equals": "eel" } });
        assert_eq!(admin.call_tool("delete", eels).await.unwrap().text(), "deleted 2");
        assert_eq!(admin.call_tool_with("count", &fish).await.unwrap().text(), "1");
        assert_eq!(
            admin.call_tool_with("count", &fish).await.unwrap().text(),
            "the limit is 4 calls a minute"
        );
        assert_eq!(
            it.connect("ann").await.call_tool_with("count", &fish).await.unwrap().text(),
            "1"
        );
        tokio::time::advance(std::time::Duration::from_secs(60)).await;
        assert_eq!(admin.call_tool_with("count", &fish).await.unwrap().text(), "1");
    }
}

#[tokio::test]
async fn a_table_is_dropped_only_when_its_name_is_typed() {
    let (it, fish) = (Fixture::new(100).await, json!({ "table": "fish" }));
    // This client cannot be asked.
    it.connect("admin").await.call_tool_with("drop_table", &fish).await.unwrap_err();
    for (typed, expected) in [("fowl", "nothing was dropped"), ("fish", "dropped")] {
        let admin = it.typing(typed, Version::V2026_07_28).await;
        assert_eq!(admin.call_tool_with("drop_table", &fish).await.unwrap().text(), expected);
    }
    assert_eq!(
        it.connect("ann").await.call_tool("list_tables", ()).await.unwrap().text(),
        r#"{"names":[]}"#
    );
}
