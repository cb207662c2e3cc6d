//! The GET stream, and streams that are resumed on another replica.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_lite::future::zip;
use http::request::Parts;
use mcp_http::{Json, ServerBuilder};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::fleet::{Fleet, Store, settle};
use crate::fixture::{LEGACY, Post, secs, tool, with_progress};

const GAP: [&str; 3] =
    ["notifications/tools/list_changed", "notifications/resources/list_changed", "a://1"];

fn progress(messages: &[Json]) -> Vec<u64> {
    messages.iter().filter_map(|message| message["params"]["progress"].as_u64()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_subscription_holds_once_it_is_acknowledged_and_each_change_comes_once() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    let mut stream = b.listen().await;
    fleet.wires[1].set(|it| it.store = Store::Slow(Duration::from_millis(200)));
    assert!(c.subscribe("a://1").await.last().await.get("result").is_some());
    for peer in [&b, &a, &c] {
        peer.update("a://1");
        peer.update("a://2");
        assert_eq!(stream.news().await, ["a://1"]);
    }
    a.send(Post::legacy("resources/unsubscribe", json!({ "uri": "a://1" }))).await.last().await;
    b.update("a://1");
    a.server.broadcast("notifications/mark", Default::default());
    assert_eq!(stream.news().await, ["notifications/mark"]);
}

#[tokio::test(start_paused = true)]
async fn subscriptions_that_race_on_two_replicas_both_hold() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    fleet.set_store(Store::Slow(Duration::from_millis(10)));
    let (one, other) = zip(b.subscribe("a://1"), c.subscribe("a://2")).await;
    assert_eq!([one.status, other.status], [200; 2]);
    ["a://1", "a://2"].into_iter().for_each(|uri| a.update(uri));
    assert_eq!(a.listen().await.news().await, ["a://1", "a://2"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_get_ends_the_last_and_gets_what_came_between_them_once() {
    for (version, resumes) in [(LEGACY, true), (LEGACY, false), ("2025-06-18", true)] {
        let fleet = Fleet::new().await;
        let peers = fleet.join(&fleet.open(version).await);
        zip(peers[1].subscribe("a://1"), peers[2].subscribe("a://2")).await;
        let mut stream = peers[0].listen().await;
        for (next, announcer) in [(1, 0), (2, 2), (2, 1), (0, 1), (1, 2)] {
            peers[announcer].update("a://2");
            let last = stream.cut().await;
            settle().await;
            peers[announcer].update("a://1");
            stream =
                if resumes { peers[next].resume(&last).await } else { peers[next].listen().await };
            assert_eq!(stream.news().await, ["a://1"], "{version}, to {next}");
        }
        let mut latest = peers[2].listen().await;
        assert!(stream.all().await.is_empty());
        peers[1].update("a://1");
        assert_eq!(latest.news().await, ["a://1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_is_told_that_anything_may_have_changed_if_its_last_listener_is_gone() {
    for is_graceful in [true, false] {
        let fleet = Fleet::new().await;
        let [a, b, _] = fleet.session().await;
        a.subscribe("a://1").await;
        match is_graceful {
            true => drop(zip(a.listen().await.all(), a.http.shutdown()).await),
            false => fleet.wires[0].sever(),
        }
        assert_eq!(b.listen().await.news().await, GAP);
    }
}

#[tokio::test(start_paused = true)]
async fn a_listener_that_hears_late_of_a_subscription_says_that_its_resource_may_have_changed() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    let mut stream = a.listen().await;
    fleet.wires[0].set(|it| it.loses = true);
    assert_eq!(b.subscribe("a://1").await.status, 200);
    assert_eq!(stream.next().await.unwrap()["params"]["uri"], "a://1");
}

#[tokio::test(start_paused = true)]
async fn a_change_that_the_last_listener_missed_is_made_up_for_whenever_it_learns_of_that() {
    for learns_late in [false, true] {
        let fleet = Fleet::new().await;
        let [a, b, c] = fleet.session().await;
        a.subscribe("a://1").await;
        sleep(secs(5)).await;
        fleet.wires[0].set(|it| it.loses = true);
        c.update("a://1");
        settle().await;
        fleet.wires[0].set(|it| it.loses = !learns_late);
        let mut stream = b.listen().await;
        settle().await;
        // This has it find in the record that it is no longer the listener.
        assert_eq!(a.ping().await, 200);
        settle().await;
        fleet.wires[0].reconnect();
        assert_eq!(stream.news().await, GAP, "{learns_late}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_that_reaches_the_last_listener_after_it_has_stepped_down_is_made_up_for() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    a.subscribe("a://1").await;
    sleep(secs(5)).await;
    fleet.wires[0].lag(true);
    c.update("a://1");
    settle().await;
    let mut stream = b.listen().await;
    assert_eq!(a.ping().await, 200);
    settle().await;
    fleet.wires[0].lag(false);
    assert_eq!(stream.news().await, GAP);
}

#[tokio::test(start_paused = true)]
async fn a_change_to_a_subscription_that_the_listener_could_not_read_is_made_up_for() {
    for moves in [false, true] {
        let fleet = Fleet::new().await;
        let [a, b, c] = fleet.session().await;
        sleep(secs(5)).await;
        let stream = a.listen().await;
        fleet.wires[0].set(|it| it.store = Store::Fails);
        assert!(b.subscribe("a://1").await.last().await.get("result").is_some());
        c.update("a://1");
        settle().await;
        fleet.wires[0].set(|it| it.store = Store::Works);
        let (mut stream, expected) = if moves {
            (b.listen().await, &GAP[..])
        } else {
            assert_eq!(a.ping().await, 200);
            (stream, &GAP[2..])
        };
        assert_eq!(stream.news().await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_replica_with_the_get_stream_watches_a_resource() {
    let token = Arc::new(AtomicUsize::new(0));
    let watching = |settings: ServerBuilder| {
        let token = Arc::downgrade(&token);
        settings.while_subscribed(move |_, _| {
            let token = token.upgrade().unwrap();
            async move {
                token.fetch_add(1, SeqCst);
                std::future::pending::<()>().await;
                drop(token);
            }
        })
    };
    let fleet = Fleet::with(watching, |builder| builder).await;
    let [_, b, c] = fleet.session().await;
    b.subscribe("a://1").await;
    assert_eq!(b.ping().await, 200);
    let _stream = c.listen().await;
    settle().await;
    assert!(token.load(SeqCst) >= 2);
    assert_eq!(Arc::strong_count(&token) - 1, 1);
}

#[tokio::test(start_paused = true)]
async fn a_rule_judges_changes_by_the_get_on_a_replica_that_has_seen_nothing_else() {
    let rule = |settings: ServerBuilder| {
        settings.visible(|caller, _| {
            caller.context().is_some_and(|head: &Parts| head.headers.contains_key("x-staff"))
        })
    };
    let fleet = Fleet::with(rule, |builder| builder).await;
    let [a, b, c] = fleet.session().await;
    a.header("x-staff", "1").subscribe("a://1").await;
    for (peer, count) in [(b.header("x-staff", "1"), 1), (c, 0)] {
        let mut stream = peer.listen().await;
        settle().await;
        a.update("a://1");
        assert_eq!(stream.news().await.len(), count);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_is_resumed_on_any_replica_with_nothing_lost_or_repeated() {
    for (version, away) in [(LEGACY, 2), (LEGACY, 60), ("2025-03-26", 2)] {
        let fleet = Fleet::new().await;
        let [a, b, c] = fleet.join(&fleet.open(version).await);
        let mut last = a.slow(20).await.cut().await;
        sleep(secs(away)).await;
        for peer in [&b, &a, &c] {
            last = peer.resume(&last).await.cut().await;
        }
        let rest = b.resume(&last).await.all().await;
        assert_eq!(progress(&rest), (4..20).collect::<Vec<_>>());
        assert_eq!(rest[16]["result"]["content"][0]["text"], r#"{"seconds":20}"#);
        assert_eq!(fleet.diary(), ["started", "finished"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_has_one_reader_wherever_the_last_one_was() {
    let fleet = Fleet::new().await;
    let [a, b, c] = fleet.session().await;
    let mut reader = a.slow(20).await;
    for peer in [&b, &c, &a] {
        reader.next().await.unwrap();
        let next = peer.resume(&reader.last_id).await;
        assert!(std::mem::replace(&mut reader, next).all().await.is_empty());
    }
    assert_eq!(progress(&reader.all().await), (3..20).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_resumed_stream_outlasts_lost_messages_and_a_reader_that_pauses() {
    let fleet = Fleet::with(|it| it, |builder| builder.replay_size(8 << 20)).await;
    let [a, b, _] = fleet.session().await;
    let last = a.call(with_progress(tool("flood", json!({ "count": 300 })))).await.cut().await;
    let stream = b.resume(&last).await;
    fleet.wires[0].set(|it| it.loses = true);
    sleep(secs(3)).await;
    fleet.wires[0].set(|it| it.loses = false);
    sleep(secs(60)).await;
    let held = b.server.memory_budget().used();
    assert!((1 << 20..2 << 20).contains(&held), "{held} bytes are held for the reader");
    let rest = stream.all().await;
    assert_eq!(progress(&rest), (1..300).collect::<Vec<_>>());
    assert_eq!(rest[299]["result"]["content"][0]["text"], "flooded");
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_replica_is_gone_ends_with_an_error_and_is_not_run_again() {
    for is_midway in [false, true] {
        let fleet = Fleet::new().await;
        let [a, b, c] = fleet.session().await;
        let mut call =
            Post::legacy("tools/call", with_progress(tool("slow", json!({ "seconds": 99 }))));
        call.body["id"] = "odd\r\n.\"é".into();
        let last = a.send(call).await.cut().await;
        let early = if is_midway { Some(b.resume(&last).await) } else { None };
        fleet.wires[0].sever();
        let start = Instant::now();
        let mut stream = match early {
            Some(stream) => stream,
            None => b.resume(&last).await,
        };
        let error = stream.next().await.unwrap();
        assert_eq!(error["id"], "odd\r\n.\"é");
        assert!(error["error"]["message"].as_str().unwrap().contains("may have run"), "{error}");
        assert_eq!(stream.next().await, None);
        assert!(start.elapsed() <= secs(6));
        assert_eq!(c.resume(&stream.last_id).await.status, 400);

        // It was only cut off, and learns that nobody waits any more.
        fleet.wires[0].set(|it| it.store = Store::Works);
        a.diary.until("cleaned up").await;
        assert_eq!(fleet.diary(), ["started", "cleaned up"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_shuts_down_first_passes_on_the_result_that_another_waits_for() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    let stream = b.resume(&a.slow(3).await.cut().await).await;
    assert_eq!(zip(stream.text(), a.http.shutdown()).await.0, r#"{"seconds":3}"#);
}

#[tokio::test(start_paused = true)]
async fn an_event_id_opens_no_stream_of_another_session() {
    let fleet = Fleet::new().await;
    let ([a, ..], [own, other, _]) = (fleet.session().await, fleet.session().await);
    let last = a.slow(9).await.cut().await;
    for peer in [own, other] {
        let all = peer.resume(&last).await.all().await;
        assert!(matches!(&all[..], [only] if !only["error"].is_null()), "{all:?}");
        for nonsense in ["", "1-2", "1-2.3_4", &format!("{last}!")] {
            assert_eq!(peer.resume(nonsense).await.status, 400);
        }
    }
    a.diary.until("finished").await;
}
