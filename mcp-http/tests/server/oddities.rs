//! The ways in which real clients depart from the specification, or from what servers expect.

use serde_json::{Value, json};

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn headers_that_an_http_library_adds_or_leaves_out_refuse_nobody() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for headers in [
        &[("content-type", "application/json; charset=utf-8")][..],
        &[("accept", "*/*")],
        &[("accept", "application/*, text/event-stream")],
        &[("sec-fetch-site", "none"), ("sec-fetch-mode", "no-cors"), ("sec-fetch-dest", "empty")],
    ] {
        let peer = headers.iter().fold(Peer::new(), |peer, (name, value)| peer.header(name, value));
        // This session sends neither `notifications/initialized` nor the header with its revision.
        for peer in [peer.session(LEGACY).await, peer] {
            assert_eq!(peer.call(tool("echo", json!({}))).await.text().await, "{}", "{headers:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn arguments_may_be_left_out_and_parameters_be_null_or_an_empty_list() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let session = Peer::new().session(LEGACY).await;
    assert_eq!(session.call(json!({ "name": "echo" })).await.text().await, "{}");
    for nothing in [Value::Null, json!([])] {
        let listed = session.send(Post::legacy("tools/list", nothing)).await.last().await;
        assert_eq!(listed["result"]["tools"][0]["name"], "confirm", "{listed}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_of_digits_stays_a_string_and_unknown_members_of_initialize_are_ignored() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let mut hello = Post::initialize("2024-11-05");
    hello.body["id"] = "1".into();
    hello.body["params"]["sessionContext"] = json!({});
    hello.body["params"]["clientInfo"]["agentName"] = "agent".into();
    let reply = Peer::new().send(hello).await.last().await;
    assert!(reply["id"] == "1" && reply["result"]["protocolVersion"] == "2024-11-05", "{reply}");
}

#[tokio::test(start_paused = true)]
async fn a_client_may_initialize_again_with_the_id_of_its_last_session() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let peer = Peer::new();
    for stale in [peer.session(LEGACY).await, peer.header("mcp-session-id", &"0".repeat(32))] {
        assert_eq!(stale.session(LEGACY).await.ping().await, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_may_set_the_log_level_as_soon_as_it_has_connected() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let session = Peer::new().session(LEGACY).await;
    let got = session.send(Post::legacy("logging/setLevel", json!({ "level": "debug" }))).await;
    assert_eq!(got.last().await["result"].to_string(), "{}");
}
