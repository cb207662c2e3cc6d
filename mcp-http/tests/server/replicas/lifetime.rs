//! Who may use a session, and what ends it.

use http::Method;
use mcp_http::{SessionStore, server::Identity};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::fleet::{Fleet, Store, settle};
use crate::fixture::{Got, LEGACY, Peer, Post, secs, tool};

#[tokio::test(start_paused = true)]
async fn delete_ends_the_session_and_its_calls_and_streams_everywhere() {
    for (loses, limit) in [(false, 1), (true, 31)] {
        let fleet = Fleet::new().await;
        let [a, b, c] = fleet.session().await;
        let (stream, call, start) = (a.listen().await, b.slow(600).await, Instant::now());
        fleet.wires[2].set(|it| it.loses = loses);
        assert_eq!(c.send(Post::bare(Method::DELETE)).await.status, 200);
        b.diary.until("cleaned up").await;
        drop((stream.all().await, call.all().await));
        assert!(start.elapsed() < secs(limit));
        settle().await;
        for peer in [a, b, c] {
            assert_eq!((peer.http.open_sessions(), peer.server.memory_budget().used()), (0, 0));
            assert_eq!(peer.ping().await, 404);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_outlives_the_shutdown_of_the_replica_that_opened_it() {
    let fleet = Fleet::new().await;
    let [a, b, _] = fleet.session().await;
    let call = b.slow(3).await;
    a.http.shutdown().await;
    assert_eq!([a.ping().await, a.listen().await.status], [503; 2]);
    assert_eq!(b.ping().await, 200);
    // A replica that is stopping still passes a cancellation on.
    assert_eq!(a.cancel().await.status, 202);
    call.all().await;
    b.diary.until("cleaned up").await;
    assert_eq!(a.http.open_sessions(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_session_that_is_displaced_comes_back() {
    let fleet = Fleet::with(|it| it, |builder| builder.max_sessions(1)).await;
    let ([first, ..], [second, ..]) = (fleet.session().await, fleet.session().await);
    for peer in [&first, &second, &first, &second] {
        assert_eq!((peer.ping().await.as_u16(), peer.http.open_sessions()), (200, 1));
    }
    let _stream = second.listen().await;
    first.send(Post::legacy("ping", json!({}))).await.refused(503, "max_sessions").await;
}

#[tokio::test(start_paused = true)]
async fn a_session_lasts_while_any_replica_sees_it_used_and_then_expires() {
    let fleet = Fleet::with(|it| it, |builder| builder.idle_timeout(secs(100))).await;
    let [a, b, c] = fleet.session().await;
    for peer in [&b, &c, &a, &b] {
        sleep(secs(99)).await;
        assert_eq!(peer.ping().await, 200);
    }
    let stream = c.listen().await;
    sleep(secs(1000)).await;
    drop(stream);
    sleep(secs(99)).await;
    assert_eq!(a.ping().await, 200);
    sleep(secs(126)).await;
    assert_eq!([a.ping().await, b.ping().await, c.ping().await], [404; 3]);
}

#[tokio::test(start_paused = true)]
async fn another_principal_gets_in_on_no_replica_and_leaves_nothing_there() {
    let fleet = Fleet::new().await;
    let send = async |peer: &Peer, name: Option<&str>, post: Post| {
        let mut request = post.request();
        name.into_iter()
            .for_each(|name| drop(request.extensions_mut().insert(Identity::new(name))));
        Got::from(peer.http.handle(request).await)
    };
    let ([a, b, _], ann) = (&fleet.peers, Some("ann"));
    let opened = send(a, ann, Post::initialize(LEGACY)).await;
    let of_session =
        |post: Post| post.header("mcp-session-id", opened.header("mcp-session-id").unwrap());
    let slow = Post::legacy("tools/call", tool("slow", json!({ "seconds": 9 })));
    let mut call = send(a, ann, of_session(slow.clone())).await;
    call.chunk().await;
    let posts = [
        slow,
        Post::notification("notifications/cancelled", json!({ "requestId": 1 })),
        Post::bare(Method::GET).header("last-event-id", &call.last_id),
        Post::bare(Method::GET),
        Post::bare(Method::DELETE),
    ];
    for (peer, name) in [(a, Some("bob")), (a, None), (b, Some("bob")), (b, None)] {
        for post in posts.clone() {
            assert_eq!(send(peer, name, of_session(post)).await.status, 404);
        }
    }
    assert_eq!(b.http.open_sessions(), 0);
    assert_eq!(call.text().await, r#"{"seconds":9}"#);
    let head = of_session(Post::legacy("tools/call", tool("head", json!({}))));
    assert!(send(b, ann, head).await.text().await.contains(r#""principal":"ann""#));
}

#[tokio::test(start_paused = true)]
async fn while_the_store_is_away_only_what_needs_it_is_refused() {
    for (fault, cause) in [(Store::Fails, "connection refused"), (Store::Hangs, "more than 5s")] {
        let fleet = Fleet::new().await;
        let [a, b, _] = fleet.session().await;
        let mut asking = a.call(tool("confirm", json!({}))).await;
        let (question, _slow) = (asking.next().await.unwrap(), b.slow(600).await);
        fleet.set_store(fault);

        let opening = fleet.peers[2].send(Post::initialize(LEGACY)).await;
        assert_eq!(opening.header("mcp-session-id"), None);
        opening.refused(503, cause).await;
        for post in [Post::legacy("ping", json!({})), Post::bare(Method::DELETE)] {
            a.send(post).await.refused(503, cause).await;
        }
        let start = Instant::now();
        assert_eq!(fleet.peers[0].call(tool("echo", json!({}))).await.text().await, "{}");
        assert_eq!([a.accept(&question).await.status, b.cancel().await.status], [202; 2]);
        assert_eq!(asking.text().await, "accept");
        b.diary.until("cleaned up").await;
        assert!(start.elapsed() < secs(1));

        fleet.set_store(Store::Works);
        assert_eq!(a.ping().await, 200);
        assert_eq!(fleet.peers[2].http.open_sessions(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_that_the_store_has_lost_gets_404_and_its_calls_end() {
    let fleet = Fleet::new().await;
    let id = fleet.open(LEGACY).await;
    let [a, b, c] = fleet.join(&id);
    let call = b.slow(600).await;
    fleet.lose(&id).await;
    assert_eq!([a.ping().await, c.ping().await], [404; 2]);
    call.refused(200, "may have run").await;
    b.diary.until("cleaned up").await;
}

#[tokio::test(start_paused = true)]
async fn a_store_that_goes_back_to_an_earlier_record_is_followed() {
    let fleet = Fleet::new().await;
    let (id, store) = (fleet.open(LEGACY).await, &fleet.wires[0].store);
    let ([a, ..], earlier) = (fleet.join(&id), store.get(&id).await.unwrap());
    a.subscribe("a://1").await;
    let later = store.get(&id).await.unwrap();
    assert!(store.replace(&id, later.as_deref(), earlier.as_deref(), secs(99)).await.unwrap());
    assert_eq!(a.subscribe("a://2").await.status, 200);
    ["a://1", "a://2"].into_iter().for_each(|uri| a.update(uri));
    assert_eq!(a.listen().await.news().await, ["a://2"]);
}

#[tokio::test(start_paused = true)]
async fn a_record_and_the_copies_of_it_stay_within_their_bounds() {
    let fleet = Fleet::with(|it| it.memory_budget(8 << 20), |builder| builder).await;
    let long = format!("a://{}", "x".repeat(200 << 10));
    let [a, b, _] = fleet.session().await;
    assert_eq!(a.subscribe(&long).await.status, 200);
    a.subscribe(&format!("{long}2")).await.refused(413, "262144 bytes").await;
    assert_eq!(b.ping().await, 200);

    // The other two fill up, and the third cannot take on what both of them hold.
    let mut refused = 0;
    for opener in [0, 1].repeat(3) {
        let opened = fleet.peers[opener].send(Post::initialize(LEGACY)).await;
        let peers = fleet.join(opened.header("mcp-session-id").unwrap());
        peers[opener].subscribe(&long).await;
        refused += usize::from(peers[2].ping().await == 503);
        assert!(peers[2].server.memory_budget().used() <= 8 << 20);
    }
    assert!(refused > 0);
}
