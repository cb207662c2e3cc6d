//! A rule of visibility that reads the head of a request.

use http::{Method, request::Parts};
use mcp_http::Call;
use serde_json::json;

use crate::fixture::{LEGACY, Peer, Post, tool};

/// Only a request with the header `x-staff` sees `regional`, or any tool whose name starts so.
fn server() -> Peer {
    let is_staff = |head: &Parts| head.headers.contains_key("x-staff");
    Peer::with_settings(
        |settings| {
            settings.visible(move |caller, item| {
                !item.name().starts_with("regional") || caller.context().is_some_and(is_staff)
            })
        },
        |builder| builder,
    )
}

#[tokio::test(start_paused = true)]
async fn the_check_of_headers_does_not_betray_a_hidden_tool() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (peer, call) = (server(), |name| tool(name, json!({ "region": "north" })));
    assert_eq!(
        peer.header("x-staff", "1").call(call("regional")).await.error().await,
        (400, -32020)
    );
    assert_eq!(
        peer.call(call("regional")).await.error().await,
        peer.call(call("absent")).await.error().await
    );
}

#[tokio::test(start_paused = true)]
async fn changes_are_judged_by_the_latest_request_of_a_session() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let peer = server();
    let session = peer.session(LEGACY).await;
    let mut changes = session.send(Post::bare(Method::GET)).await;
    let add = |name: &str| _ = peer.server.raw_tool(name, |_: Call, ()| async { Ok("") });
    let mark = || peer.server.broadcast("notifications/mark", Default::default());

    for (client, is_told) in [(session.header("x-staff", "1"), true), (session.clone(), false)] {
        client.send(Post::legacy("ping", json!({}))).await.last().await;
        add("regional-new");
        mark();
        if is_told {
            assert_eq!(changes.next().await.unwrap()["method"], "notifications/tools/list_changed");
        }
        assert_eq!(changes.next().await.unwrap()["method"], "notifications/mark");
    }
}

#[tokio::test(start_paused = true)]
async fn the_later_round_of_an_older_call_does_not_bring_its_rights_back() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let peer = server();
    let session = peer.session(LEGACY).await;
    let mut changes = session.send(Post::bare(Method::GET)).await;
    let mut asking = session.header("x-staff", "1").call(tool("confirm", json!({}))).await;
    let id = asking.next().await.unwrap()["id"].decode::<serde_json::Value>().unwrap();
    session.send(Post::legacy("ping", json!({}))).await.last().await;
    session
        .send(Post::raw(json!({ "jsonrpc": "2.0", "id": id, "result": { "action": "accept" } })))
        .await;
    assert_eq!(asking.text().await, "accept");

    peer.server.raw_tool("regional-new", |_: Call, ()| async { Ok("") });
    peer.server.broadcast("notifications/mark", Default::default());
    assert_eq!(changes.next().await.unwrap()["method"], "notifications/mark");
}
