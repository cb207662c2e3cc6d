//! Clients that want all of the server or of the bridge, beside one that wants little.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use mcp_driver::{Client, Era, Object, Subscription, types::*};
use rustix::process::Signal;

use super::{
    passing::text,
    rig::{Bridge, ERAS, person, run},
    sharing::waiting,
};

async fn listen(client: &Client, uris: impl IntoIterator<Item = String>) -> Subscription {
    client.subscribe(ChangeFilter::new().uris(Vec::from_iter(uris))).await.unwrap()
}

async fn assert_hears(client: &Client, changes: &mut Subscription, uri: &str) {
    client.request("example/touch", Object::new().with("uri", uri)).await.unwrap();
    while changes.next().await.unwrap().unwrap() != Change::Resource(uri.into()) {}
}

#[test]
fn ten_clients_that_each_listen_to_1024_uris_leave_room_for_another() {
    for back in ERAS {
        run(async {
            let (bridge, mut greedy) = (Bridge::start(back, &[]), Vec::new());
            for number in 0..10 {
                let client = bridge.connect(Client::builder()).await;
                let changes = listen(&client, (0..1024).map(|it| format!("a:{number}-{it}"))).await;
                greedy.push((client, changes));
            }
            for front in ERAS {
                let modest = bridge.connect(Client::builder().era(front)).await;
                assert_eq!(text(&modest, "task").await, "done");
                let uri = format!("b:{front}");
                assert_hears(&modest, &mut listen(&modest, [uri.clone()]).await, &uri).await;
            }
            // A modern server has room for all of them, and a legacy one for some of each client's.
            let (client, changes) = &mut greedy[9];
            assert_hears(client, changes, if back == Era::Modern { "a:9-999" } else { "a:9-0" })
                .await;
            let stderr = bridge.end(Signal::TERM).1;
            assert_eq!(stderr.contains("more than its share"), back == Era::Legacy, "{stderr}");
            assert!(!stderr.contains("cannot subscribe"), "{stderr}");
        });
    }
}

#[test]
fn subscriptions_that_come_one_by_one_are_joined_and_each_still_ends_by_itself() {
    run(async {
        let bridge = Bridge::start(Era::Modern, &[]);
        let client = bridge.connect(Client::builder().era(Era::Legacy)).await;
        let mut all = Vec::new();
        for number in 0..200 {
            all.push(listen(&client, [format!("a:{number}")]).await);
        }
        for number in [0, 100, 199] {
            assert_hears(&client, &mut all[number], &format!("a:{number}")).await;
        }
        drop(all.remove(1));
        assert_eq!(text(&client, "news").await, "unwatched a:1");
        assert_hears(&client, &mut all[0], "a:0").await;
    });
}

/// It has resources in both eras, and answers everything but a subscription.
const DEAF: &str = r#"while read -r line; do
  case $line in *subscribe\"*|*subscriptions/listen*) continue;; *'"id":'*) ;; *) continue;; esac
  id=${line#*\"id\":}
  printf '{"jsonrpc":"2.0","id":%s,"result":{%s,%s}}\n' "${id%%,*}" \
    '"protocolVersion":"2025-11-25","supportedVersions":["2026-07-28"],"content":[]' \
    '"capabilities":{"tools":{},"resources":{"subscribe":true}}'
done"#;

#[test]
fn subscriptions_that_the_server_never_answers_hold_up_no_call_for_their_timeout() {
    for back in ERAS {
        run(async {
            let bridge = Bridge::with(&["--era", &back.to_string(), "--", "sh", "-c", DEAF]);
            let mut unlucky = Vec::new();
            for number in 0..10 {
                let client = bridge.connect(Client::builder().era(Era::Legacy)).await;
                unlucky.push((listen(&client, [format!("a:{number}")]).await, client));
            }
            for front in ERAS {
                let other = bridge.connect(Client::builder().era(front)).await;
                other.call_tool("t", ()).await.unwrap();
            }
            unlucky[9].1.call_tool("t", ()).await.unwrap();
            // None of them had timed out.
            let stderr = bridge.end(Signal::TERM).1;
            assert!(!stderr.contains("cannot subscribe"), "{stderr}");
        });
    }
}

#[test]
fn a_subscription_that_the_bridges_own_close_cuts_short_is_no_error() {
    run(async {
        // No client's leaving ends the bridge's subscription to the lists, so it lasts to the close.
        let deaf = DEAF.replace(r#""tools":{}"#, r#""tools":{"listChanged":true}"#);
        let bridge = Bridge::with(&["--era", "modern", "--", "sh", "-c", &deaf]);
        bridge.connect(Client::builder()).await.call_tool("t", ()).await.unwrap();
        assert_eq!(bridge.end(Signal::TERM).1, "");
    });
}

/// Posts to a legacy session, and gives the connection on which the answer comes.
fn post(bridge: &Bridge, session: &str, body: &str) -> TcpStream {
    let address = bridge.url.strip_prefix("http://").unwrap().strip_suffix("/mcp").unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    let head = "Host: localhost\r\nContent-Type: application/json\r\nConnection: close";
    let length = body.len();
    let request =
        format!("POST /mcp HTTP/1.1\r\n{head}\r\n{session}Content-Length: {length}\r\n\r\n{body}");
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

/// Starts a session of the one revision that has batches, and gives its header.
fn session(bridge: &Bridge) -> String {
    let hello = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}"#;
    let reply = std::io::read_to_string(post(bridge, "", hello)).unwrap();
    reply.split_inclusive('\n').find(|line| line.starts_with("mcp-session-id")).unwrap().into()
}

fn batch(count: usize, message: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..count).map(message).collect::<Vec<_>>().join(","))
}

#[test]
fn ten_clients_with_1024_endless_calls_each_leave_room_for_another() {
    for back in ERAS {
        run(async {
            let bridge = Bridge::start(back, &[]);
            let calls = batch(1024, |id| {
                let params = format!(r#"{{"name":"wait","_meta":{{"progressToken":{id}}}}}"#);
                format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#)
            });
            let _greedy = [(); 10].map(|()| {
                let (mut socket, mut reply) =
                    (post(&bridge, &session(&bridge), &calls), Vec::new());
                // Each is served too: one of its calls has reached the server.
                while !String::from_utf8_lossy(&reply).contains("notifications/progress") {
                    let mut byte = [0];
                    socket.read_exact(&mut byte).unwrap();
                    reply.extend(byte);
                }
                socket
            });
            for front in ERAS {
                let modest = bridge.connect(Client::builder().era(front)).await;
                let _slow = waiting(&modest).await;
                assert_eq!(text(&modest, "task").await, "done");
            }
        });
    }
}

#[test]
fn calls_past_a_clients_share_wait_and_are_all_served() {
    run(async {
        let bridge = Bridge::start(Era::Modern, &[]);
        let call = |id| format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"example/echo"}}"#);
        let socket = post(&bridge, &session(&bridge), &batch(1000, call));
        let reply = std::io::read_to_string(socket).unwrap();
        assert_eq!(reply.matches(r#""result""#).count(), 1000);
    });
}

#[test]
fn questions_that_are_left_open_do_not_take_every_place() {
    run(async {
        let bridge = Bridge::start(Era::Modern, &["--one-client"]);
        let client = bridge.connect(person(Era::Modern, "me")).await;
        let ask =
            || client.request("tools/call", Object::new().with("name", "interview")).page(None);
        for _ in 0..512 {
            assert_eq!(ask().await.unwrap()["resultType"], "input_required");
        }
        let error = ask().await.unwrap_err().to_string();
        assert!(error.contains("no room for another question"), "{error}");
        assert_eq!(text(&client, "task").await, "done");
    });
}
