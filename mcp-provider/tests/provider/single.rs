//! One server or one tool at a time: adding, removing, looking up, hiding, and the status as JSON.

use mcp_provider::types::Tool;
use mcp_provider::{Call, ErrorKind, Json, Object};
use mcp_testkit::Watchdog;
use serde_json::json;

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn an_inserted_server_outlasts_reloads_and_disturbs_no_other() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a", "b", "c"]);
    let provider = world.ready(&config(&["a"])).await;
    let registry = provider.registry();
    assert_eq!(provider.insert("b", runs("c")).unwrap().added, ["b"]);
    provider.reload(&config(&["a", "b"])).unwrap();
    assert_eq!(registry.call("b__t", ()).await.unwrap().text(), "c t");
    assert_eq!(registry.get("b__t").unwrap().server(), Some("b"));

    assert_eq!(provider.remove("b").unwrap().removed, ["b"]);
    assert!(provider.remove("b").unwrap().removed.is_empty() && registry.get("b__t").is_none());
    pass(1).await;
    assert_eq!((world.running(), world.get("a").starts), (1, 1));
    provider.reload(&config(&["a", "b"])).unwrap();
    assert_eq!(registry.call("b__t", ()).await.unwrap().text(), "b t");

    provider.shutdown().await;
    assert_eq!(provider.insert("c", runs("c")).unwrap_err().kind(), ErrorKind::Closed);
}

#[cfg(feature = "server")]
#[tokio::test(start_paused = true)]
async fn a_server_in_the_process_is_called_followed_and_closed_like_any_other() {
    let _watchdog = Watchdog::start();
    let (provider, server) =
        (World::default().ready(&config(&[])).await, builder(mcp_provider::Era::Modern).build());
    server.raw_tool("echo", |_: Call, given: Object| async move { Ok(given["text"].to_string()) });
    provider.insert("own", mcp_provider::config::ServerConfig::new(server.clone())).unwrap();
    let (registry, text) = (provider.registry(), "x".repeat(1 << 20));
    let result = registry.call("own__echo", json!({ "text": text })).await.unwrap();
    assert_eq!(result.text().len(), text.len() + 2);

    let known = registry.snapshot();
    add_tool(&server, "own", "more");
    assert_eq!(names(&registry.changed(&known).await), ["own__echo", "own__more"]);
    assert!(provider.shutdown().await.unfinished.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_tool_for_an_app_or_for_an_old_task_is_not_offered_and_the_status_says_why() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    for (name, key, value) in [
        ("app", "_meta", json!({ "ui": { "visibility": ["app"] } })),
        ("both", "_meta", json!({ "ui": { "visibility": ["app", "model"] } })),
        ("may", "execution", json!({ "taskSupport": "optional" })),
        ("must", "execution", json!({ "taskSupport": "required" })),
    ] {
        let tool =
            Tool::try_from(Json::from(json!({ "name": name, "inputSchema": {}, key: value })));
        world.get("a").server.raw_tool(tool.unwrap(), |_: Call, _: Object| async { Ok("ran") });
    }
    let provider = world.ready(&config(&["a"])).await;
    let registry = provider.registry();
    assert_eq!(names(&registry.list().await), ["a__both", "a__may", "a__t"]);
    let skipped = &provider.status()[0].skipped;
    assert!(skipped[0].contains("app: its `_meta.ui.visibility`"), "{skipped:?}");
    assert!(skipped[1].contains("must: its `taskSupport`"), "{skipped:?}");
    assert_eq!(registry.call("a__app", ()).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let for_the_app = registry.server("a").call(|client| client.call_tool("app", ()));
    assert_eq!(for_the_app.await.unwrap().text(), "ran");
}

#[tokio::test(start_paused = true)]
async fn a_status_is_serialized_with_its_cause() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a", "b"]);
    world.set("b", |it| it.refuses = Some(ErrorKind::Connect));
    let provider = world.provider().start(&config(&["a", "b"]));
    provider.wait_all(MINUTE).await.unwrap_err();
    let all = serde_json::to_value(provider.status()).unwrap();
    let ready = json!({
        "name": "a", "state": "ready", "required": false, "tools": 1, "transport": "a", "cause": null,
        "stderr": null, "warnings": [], "skipped": [], "hasSavedListing": false,
        "protocolVersion": "2025-11-25", "serverInfo": all[0]["serverInfo"],
    });
    assert_eq!((&all[0], &all[0]["serverInfo"]["name"]), (&ready, &json!("fake")));
    assert_eq!((&all[1]["state"], &all[1]["cause"]), (&json!("failed"), &json!("it refuses")));
}
