//! Calls, what they rely on, their questions and their cancellation.

use std::time::Duration;

use futures_lite::future::zip;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::fleet::{Fleet, Store, settle};
use crate::fixture::{Peer, Post, secs, tool};

async fn set_level(peer: &Peer, level: &str) -> u16 {
    peer.send(Post::legacy("logging/setLevel", json!({ "level": level }))).await.status.as_u16()
}

async fn logs(peer: &Peer) -> usize {
    peer.call(tool("chatty", json!({}))).await.all().await.len() - 1
}

#[tokio::test(start_paused = true)]
async fn any_replica_serves_a_call_with_what_the_handshake_said() {
    let fleet = Fleet::new().await;
    for peer in fleet.session().await {
        assert_eq!(peer.call(tool("chatty", json!({}))).await.text().await, "test");
    }
}

#[tokio::test(start_paused = true)]
async fn a_log_level_holds_for_the_next_call_anywhere_even_with_no_bus() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    assert_eq!(logs(&c).await, 2);
    fleet.wires[2].set(|it| it.loses = true);
    assert_eq!(set_level(&b, "error").await, 200);
    assert_eq!([logs(&c).await, logs(&a).await, logs(&b).await], [1; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_is_refused_or_cannot_be_stored_holds_nowhere() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    set_level(&a, "error").await;
    set_level(&a, "no such level").await;
    fleet.set_store(Store::Slow(secs(1)));
    let fail_the_write = async {
        sleep(secs(1)).await;
        fleet.set_store(Store::Fails);
    };
    assert_eq!(zip(set_level(&a, "debug"), fail_the_write).await.0, 503);
    fleet.set_store(Store::Works);
    assert_eq!([logs(&a).await, logs(&b).await], [1; 2]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_finds_the_replica_that_asked() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    let confirm = || tool("confirm", json!({}));
    let (mut first, mut second) = (b.call(confirm()).await, c.call(confirm()).await);
    let (one, other) = (first.next().await.unwrap(), second.next().await.unwrap());
    assert_ne!(one["id"], other["id"]);
    assert_eq!(c.accept(&one).await.status, 202);
    assert_eq!(first.text().await, "accept");
    assert_eq!(a.accept(&other).await.status, 202);
    assert_eq!(second.text().await, "accept");
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_sent_again_if_it_is_lost_and_refused_if_it_cannot_arrive() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    let mut call = a.call(tool("confirm", json!({}))).await;
    let question = call.next().await.unwrap();
    fleet.wires[0].set(|it| it.loses = true);
    b.accept(&question).await.refused(503, "cannot be reached").await;
    let mend = async {
        sleep(secs(2)).await;
        fleet.wires[0].set(|it| it.loses = false);
    };
    assert_eq!(zip(b.accept(&question), mend).await.0.status, 202);
    assert_eq!(call.text().await, "accept");
}

#[tokio::test(start_paused = true)]
async fn a_question_for_a_client_that_takes_only_json_goes_to_its_get_stream() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    let (mut stream, b) = (a.listen().await, b.header("accept", "application/json"));
    let answer = async { c.accept(&stream.next().await.unwrap()).await };
    assert_eq!(zip(b.call(tool("confirm", json!({}))), answer).await.0.text().await, "accept");
}

#[tokio::test(start_paused = true)]
async fn a_question_for_the_get_stream_is_sent_again_if_it_is_lost_and_fails_if_it_cannot_arrive() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    let (mut stream, b) = (a.listen().await, b.header("accept", "application/json"));
    let (confirm, start) = (|| b.call(tool("confirm", json!({}))), Instant::now());
    fleet.wires[0].set(|it| it.loses = true);
    let failure = confirm().await.last().await;
    assert!(failure.to_string().contains("GET stream cannot be reached"), "{failure}");
    assert!(start.elapsed() < secs(6));

    let answer = async {
        sleep(secs(2)).await;
        fleet.wires[0].set(|it| it.loses = false);
        c.accept(&stream.next().await.unwrap()).await
    };
    assert_eq!(zip(confirm(), answer).await.0.text().await, "accept");
    assert!(stream.news().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_reaches_its_call_at_once_and_spares_the_next_with_its_id() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    let (call, start) = (a.slow(60).await, Instant::now());
    assert_eq!(b.cancel().await.status, 202);
    assert!(call.all().await.iter().all(|it| it["id"].is_null()));
    a.diary.until("cleaned up").await;
    assert!(start.elapsed() < secs(1));
    assert_eq!(c.slow(9).await.text().await, r#"{"seconds":9}"#);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_its_cancellation_has_overtaken_does_not_run() {
    let fleet = Fleet::new().await;
    let [_, b, c] = fleet.session().await;
    assert_eq!(b.cancel().await.status, 202);
    c.slow(60).await.refused(200, "has not run").await;
    assert!(fleet.diary().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_passes_while_its_call_reads_the_store_still_stops_it() {
    let fleet = Fleet::new().await;
    let [_, b, c] = fleet.session().await;
    fleet.wires[2].set(|it| it.store = Store::Slow(Duration::from_millis(100)));
    let cancel = async {
        sleep(Duration::from_millis(150)).await;
        b.cancel().await
    };
    let start = Instant::now();
    zip(c.slow(60), cancel).await.0.all().await;
    assert!(start.elapsed() < secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_the_bus_has_lost_is_found_in_the_store() {
    for (tells_of_gap, limit) in [(true, 3), (false, 6)] {
        let fleet = Fleet::new().await;
        let [a, b, _] = fleet.session().await;
        let (_call, start) = (a.slow(60).await, Instant::now());
        fleet.wires[0].set(|it| it.loses = true);
        assert_eq!(b.cancel().await.status, 202);
        settle().await;
        if tells_of_gap {
            fleet.wires[0].reconnect();
        }
        a.diary.until("cleaned up").await;
        assert!(start.elapsed() < secs(limit), "{:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_was_away_for_longer_than_a_cancellation_is_kept_ends_its_calls() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    let call = a.slow(600).await;
    fleet.wires[0].sever();
    b.cancel().await;
    sleep(secs(330)).await;
    set_level(&b, "info").await;
    fleet.wires[0].set(|it| it.store = Store::Works);
    call.refused(200, "may have run").await;
    a.diary.until("cleaned up").await;
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_is_a_minute_old_by_some_clock_costs_no_other_call() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    let call = a.slow(200).await;
    fleet.wires[0].sever();
    b.send(Post::notification("notifications/cancelled", json!({ "requestId": 2 }))).await;
    sleep(secs(90)).await;
    set_level(&b, "info").await;
    fleet.wires[0].set(|it| it.store = Store::Works);
    assert_eq!(call.text().await, r#"{"seconds":200}"#);
}

#[tokio::test(start_paused = true)]
async fn a_batch_changes_the_session_by_the_requests_in_it_that_succeed() {
    let fleet = Fleet::new().await;
    let [_, b, c] = fleet.join(&fleet.open("2025-03-26").await);
    let level = |id, level| json!({ "jsonrpc": "2.0", "id": id, "method": "logging/setLevel", "params": { "level": level } });
    let got = b.send(Post::raw(json!([level(1, "error"), level(2, "no such level")]))).await;
    assert_eq!(got.last().await.as_array().unwrap().len(), 2);
    assert_eq!(logs(&c).await, 1);
}
