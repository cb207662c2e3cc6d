//! Calls in flight while the store is away, or comes back empty. None may be left waiting.

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::fleet::{Fleet, Store};
use crate::fixture::{LEGACY, secs, tool};

#[tokio::test(start_paused = true)]
async fn a_call_of_a_lost_session_gets_an_error_wherever_and_whenever_it_is_resumed() {
    let fleet = Fleet::new().await;
    let id = fleet.open(LEGACY).await;
    let [a, b, c] = fleet.join(&id);
    let last = a.slow(600).await.cut().await;
    let relayed = b.resume(&last).await;
    fleet.lose(&id).await;
    assert_eq!(b.ping().await, 404);
    relayed.refused(200, "store has lost it; the call may have run").await;
    a.diary.until("cleaned up").await;
    for peer in [a, b, c] {
        let got = peer.resume(&last).await;
        assert!(got.is_stream());
        let error = got.last().await;
        assert_eq!(error["id"].as_u64(), Some(1));
        assert!(error["error"]["message"].as_str().unwrap().contains("may have run"), "{error}");
        assert_eq!(peer.ping().await, 404);
    }
}

#[tokio::test(start_paused = true)]
async fn the_cancellation_of_an_unreachable_call_outlasts_an_outage_of_store_and_bus() {
    for fault in [Store::Fails, Store::Hangs] {
        let fleet = Fleet::new().await;
        let [a, b, _] = fleet.session().await;
        let stream = b.resume(&a.slow(600).await.cut().await).await;
        fleet.wires.iter().for_each(|wire| wire.set(|it| (it.store, it.loses) = (fault, true)));
        stream.refused(200, "may have run").await;
        sleep(secs(60)).await;
        fleet.set_store(Store::Works);
        a.diary.until("cleaned up").await;
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_store_any_copy_takes_an_answer_a_resumption_and_a_cancellation() {
    for fault in [Store::Fails, Store::Hangs] {
        let fleet = Fleet::new().await;
        let [a, b, _] = fleet.session().await;
        assert_eq!(b.ping().await, 200);
        let mut asking = a.call(tool("confirm", json!({}))).await;
        let question = asking.next().await.unwrap();
        fleet.set_store(fault);
        assert_eq!(b.accept(&question).await.status, 202);
        assert_eq!(asking.text().await, "accept");

        fleet.set_store(Store::Works);
        let last = a.slow(20).await.cut().await;
        fleet.set_store(fault);
        assert_eq!(b.resume(&last).await.text().await, r#"{"seconds":20}"#);

        fleet.set_store(Store::Works);
        let _call = a.slow(600).await;
        fleet.set_store(fault);
        assert_eq!(b.cancel().await.status, 202);
        sleep(secs(20)).await;
        fleet.set_store(Store::Works);
        let start = Instant::now();
        a.diary.until("cleaned up").await;
        assert!(start.elapsed() < secs(12));
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_with_no_copy_and_no_store_has_a_resumption_come_again() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    let last = a.slow(9).await.cut().await;
    fleet.set_store(Store::Fails);
    let earlier = b.header("mcp-protocol-version", "2025-06-18");
    earlier.resume(&last).await.refused(503, "connection refused").await;

    let b = b.header("mcp-protocol-version", LEGACY);
    let mut got = b.resume(&last).await;
    assert!(got.status == 200 && got.is_stream());
    assert_eq!(got.chunk().await.unwrap(), format!("id: {last}\nretry: 1000\ndata:\n\n"));
    assert_eq!(got.chunk().await, None);
    fleet.set_store(Store::Works);
    assert_eq!(b.resume(&last).await.text().await, r#"{"seconds":9}"#);
}
