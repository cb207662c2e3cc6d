//! The server's memory budget and its places, and how its clients share them.

use http::Method;
use mcp_http::{
    Object,
    server::{HttpServerBuilder, Identity},
    types::Change,
};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use crate::fixture::{Got, LEGACY, Peer, Post, secs, tool, with_progress};

const MIB: usize = 1 << 20;

fn small(set_up: impl FnOnce(HttpServerBuilder) -> HttpServerBuilder) -> Peer {
    Peer::with_settings(|server| server.memory_budget(16 * MIB), set_up)
}

fn used(peer: &Peer) -> usize {
    peer.server.memory_budget().used()
}

async fn send_as(peer: &Peer, name: &str, post: Post) -> Got {
    let mut request = post.request();
    request.extensions_mut().insert(Identity::new(name));
    peer.http.handle(request).await.into()
}

fn slow(floats: usize) -> Value {
    tool("slow", json!({ "seconds": 5, "floats": vec![0.5; floats] }))
}

fn echo() -> Post {
    Post::modern("tools/call", tool("echo", json!({})))
}

#[tokio::test(start_paused = true)]
async fn large_handshakes_in_turn_leave_little_behind() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (peer, mut hello) = (small(|it| it), Post::initialize(LEGACY));
    hello.body["params"]["capabilities"]["experimental"] = json!({ "a": vec![0; 100_000] });
    for _ in 0..12 {
        assert_eq!(peer.send(hello.clone()).await.status, 200);
    }
    sleep(secs(1)).await;
    assert!(used(&peer) <= 12 * (16 << 10), "{}", used(&peer));
}

#[tokio::test(start_paused = true)]
async fn large_calls_past_the_budget_get_503_before_they_run_and_a_small_one_is_served() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (peer, mut calls) = (small(|it| it), JoinSet::new());
    for _ in 0..12 {
        let peer = peer.clone();
        calls.spawn(async move {
            let got = peer.call(slow(40_000)).await;
            let is_served = got.status == 200;
            if is_served {
                got.text().await;
            } else {
                assert_eq!(got.header("retry-after"), Some("1"));
                got.refused(503, "try again later, or raise `memory_budget`").await;
            }
            is_served
        });
    }
    sleep(secs(1)).await;
    assert!((8 * MIB..=12 * MIB).contains(&used(&peer)), "{}", used(&peer));
    assert_eq!(peer.send(echo()).await.text().await, "{}");

    let served = calls.join_all().await.into_iter().filter(|it| *it).count();
    let started = peer.diary.entries().into_iter().filter(|it| *it == "started").count();
    assert!(served == started && (2..12).contains(&served), "{served} of {started}");
    sleep(secs(1)).await;
    assert_eq!(used(&peer), 0);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_can_never_fit_gets_413_and_the_name_of_the_setting() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let peer = small(|it| it);
    let got = peer.call(slow(500_000)).await;
    assert_eq!(got.header("retry-after"), None);
    got.refused(413, "raise `memory_budget`").await;
    assert!(peer.diary.entries().is_empty() && used(&peer) == 0);
}

#[tokio::test(start_paused = true)]
async fn one_principal_cannot_take_every_stream() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (peer, mut streams) = (small(|it| it.max_streams(64)), Vec::new());
    for _ in 0..40 {
        streams.push(send_as(&peer, "ann", Post::listen()).await);
    }
    assert!(streams.iter().all(|got| got.status == 200));
    send_as(&peer, "ann", echo()).await.refused(503, "its share of the 64 streams").await;
    assert_eq!(send_as(&peer, "bob", echo()).await.text().await, "{}");
    streams.pop();
    sleep(secs(1)).await;
    assert_eq!(send_as(&peer, "ann", echo()).await.text().await, "{}");
}

#[tokio::test(start_paused = true)]
async fn one_session_cannot_take_every_stream() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (peer, mut streams) = (small(|it| it.max_streams(64)), Vec::new());
    let (greedy, modest) = (peer.session(LEGACY).await, peer.session(LEGACY).await);
    for _ in 0..64 {
        streams.push(greedy.call(with_progress(slow(0))).await);
    }
    streams.pop().unwrap().refused(503, "its share of the 64 streams").await;
    assert_eq!(modest.ping().await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_principal_that_opens_sessions_without_end_loses_only_its_own() {
    let _watchdog = mcp_testkit::Watchdog::start();
    // First the places run out, and then the memory.
    for max_sessions in [16, 10_000] {
        let peer = small(|it| it.max_sessions(max_sessions));
        let opened = send_as(&peer, "bob", Post::initialize(LEGACY)).await;
        for _ in 0..1000 {
            assert_eq!(send_as(&peer, "ann", Post::initialize(LEGACY)).await.status, 200);
            sleep(secs(1) / 10).await;
        }
        let ping = Post::legacy("ping", json!({}))
            .header("mcp-session-id", opened.header("mcp-session-id").unwrap());
        assert_eq!(send_as(&peer, "bob", ping).await.status, 200);
        assert!(used(&peer) <= 8 * MIB);
    }
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_session_keeps_a_repeated_change_once() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let peer = Peer::new();
    let session = peer.session(LEGACY).await;
    let mut stream = session.send(Post::bare(Method::GET)).await;
    stream.chunk().await;
    let last_id = std::mem::take(&mut stream.last_id);
    drop(stream);
    for _ in 0..3000 {
        peer.server.announce(Change::Tools);
        sleep(secs(1) / 1000).await;
    }
    peer.server.broadcast("example/end", Object::new());
    sleep(secs(1)).await;
    assert!(used(&peer) < 20 << 10, "{}", used(&peer));

    let mut resumed = session.resume(&last_id).await;
    assert_eq!(resumed.next().await.unwrap()["method"], "notifications/tools/list_changed");
    assert_eq!(resumed.next().await.unwrap()["method"], "example/end");
}

#[tokio::test(start_paused = true)]
async fn what_sessions_keep_for_replay_takes_half_of_the_budget_at_most() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let peer = small(|it| it);
    for _ in 0..24 {
        let flood = with_progress(tool("flood", json!({ "count": 100 })));
        assert_eq!(peer.session(LEGACY).await.call(flood).await.text().await, "flooded");
    }
    assert!((4 * MIB..=8 * MIB).contains(&used(&peer)), "{}", used(&peer));
    assert_eq!(peer.call(slow(20_000)).await.status, 200);
}
