//! What a release has stored, or has given a client, is still read.

use http::Method;
use mcp_http::{ChangeBus, SessionStore, server::Identity};
use serde_json::json;

use super::fleet::Fleet;
use crate::fixture::{Got, Post, secs, tool};

const ID: &str = "00112233445566778899aabbccddeeff";
const RECORD: &str = include_str!("record-1.json");

async fn with_record(record: &str) -> Fleet {
    let fleet = Fleet::new().await;
    let store = &fleet.wires[0].store;
    assert!(store.replace(ID, None, Some(record.as_bytes()), secs(600)).await.unwrap());
    fleet
}

async fn send(fleet: &Fleet, post: Post) -> Got {
    let mut request = post.header("mcp-session-id", ID).request();
    request.extensions_mut().insert(Identity::new("ann"));
    fleet.peers[0].http.handle(request).await.into()
}

#[tokio::test(start_paused = true)]
async fn a_record_of_the_first_format_opens() {
    let fleet = with_record(RECORD).await;
    assert_eq!(fleet.join(ID)[0].ping().await, 404);
    let mut call = Post::legacy("tools/call", tool("chatty", json!({})));
    let all = send(&fleet, call.clone()).await.all().await;
    assert_eq!(all[0]["params"]["level"], "error");
    assert_eq!(all[1]["result"]["content"][0]["text"], "stored");

    call.body["id"] = "early".into();
    send(&fleet, call).await.refused(200, "has not run").await;
    let news = send(&fleet, Post::bare(Method::GET)).await.news().await;
    assert_eq!(news, ["notifications/tools/list_changed", "a://1"]);
}

async fn set_level(fleet: &Fleet) {
    let got = send(fleet, Post::legacy("logging/setLevel", json!({ "level": "debug" }))).await;
    assert!(got.last().await["result"].as_object().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_member_that_a_later_release_has_added_survives_a_write() {
    let fleet =
        with_record(&RECORD.replace(r#""forgotten":3"#, r#""forgotten":3,"later":1"#)).await;
    set_level(&fleet).await;
    let record = String::from_utf8(fleet.wires[0].store.get(ID).await.unwrap().unwrap()).unwrap();
    assert!(
        record.contains(r#""logLevel":"debug""#) && record.contains(r#""later":1"#),
        "{record}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_that_cannot_be_read_is_refused_and_left_as_it_is() {
    for (old, new, cause) in [
        ("\"format\":1", "\"format\":2", "has format 2"),
        ("\"principal\":\"ann\",", "", "damaged"),
        ("}", "", "damaged"),
    ] {
        let record = RECORD.replace(old, new);
        let fleet = with_record(&record).await;
        send(&fleet, Post::bare(Method::DELETE)).await.refused(503, cause).await;
        assert_eq!(fleet.wires[0].store.get(ID).await.unwrap(), Some(record.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_id_of_the_first_format_names_its_requests() {
    let fleet = with_record(RECORD).await;
    let id = "3-5.000102030405060708090a0b0c0d0e0f_a1b2c3d400000007.WzcsImEiXQ";
    let errors =
        send(&fleet, Post::bare(Method::GET).header("last-event-id", id)).await.last().await;
    assert_eq!((errors[0]["id"].as_u64(), errors[1]["id"].as_str()), (Some(7), Some("a")));
}

#[tokio::test(start_paused = true)]
async fn what_copies_tell_each_other_is_a_note_named_session() {
    let fleet = with_record(RECORD).await;
    let mut listener = fleet.wires[0].bus.listen(&["all"]).await.unwrap();
    set_level(&fleet).await;
    let heard = std::future::poll_fn(|cx| listener.poll_next(cx)).await.unwrap();
    let heard = String::from_utf8(heard).unwrap();
    assert!(heard.contains(r#"{"kind":"note","name":"session","size":"#), "{heard}");
}
