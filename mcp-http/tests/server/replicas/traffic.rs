//! What one client can put on the bus.

use futures_lite::future::zip;
use serde_json::json;
use tokio::time::sleep;

use super::fleet::Fleet;
use crate::fixture::{Peer, Post, secs, tool};

/// An answer of this size, to a question that no replica has asked.
async fn answer_nobody(peer: &Peer, size: usize) {
    let id = format!("{}_1.1", "ab".repeat(16));
    let answer = json!({ "jsonrpc": "2.0", "id": id, "result": { "text": "x".repeat(size) } });
    peer.send(Post::raw(answer)).await.refused(503, "cannot be reached").await;
}

async fn published_of_size(fleet: &Fleet, size: usize) -> usize {
    sleep(secs(60)).await;
    fleet.wires[1].set(|it| it.published.iter().map(|it| it / size).sum())
}

#[tokio::test(start_paused = true)]
async fn a_large_message_is_not_queued_again_while_it_waits() {
    let fleet = Fleet::new().await;
    let [_, b, _] = fleet.session().await;
    fleet.wires[1].set(|it| it.publishing_takes = secs(9) / 2);
    answer_nobody(&b, 100 << 10).await;
    assert_eq!(published_of_size(&fleet, 100 << 10).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_client_with_large_answers_has_only_its_part_of_the_queue_and_others_get_through() {
    let fleet = Fleet::new().await;
    let ([_, greedy, _], [a, b, _]) = (fleet.session().await, fleet.session().await);
    let mut call = a.call(tool("confirm", json!({}))).await;
    let question = call.next().await.unwrap();
    fleet.wires[1].set(|it| it.publishing_takes = secs(9) / 2);
    let large = || answer_nobody(&greedy, 2 << 20);
    let other = async {
        sleep(secs(3)).await;
        fleet.wires[1].set(|it| it.publishing_takes = secs(0));
        b.accept(&question).await.status
    };
    assert_eq!(zip(zip(large(), zip(large(), large())), other).await.1, 202);
    assert_eq!(call.text().await, "accept");
    assert_eq!(published_of_size(&fleet, 2 << 20).await, 1);
}
