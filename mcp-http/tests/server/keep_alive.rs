//! Modern requests that follow each other on one connection share nothing that a server can see.

use std::sync::{Arc, Mutex};

use http::request::Parts;
use http_body_util::BodyExt;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use mcp_http::{
    Call, Object, Server, Tokio,
    server::{HttpServer, Listener},
    types::{Progress, Tool},
};
use serde_json::json;
use tokio::net::TcpStream;

use crate::fixture::{Post, tool, with_progress};

/// Gives the status and the body of each response.
async fn on_one_connection(
    server: &Server,
    posts: impl Iterator<Item = Post>,
) -> Vec<(u16, String)> {
    let _watchdog = mcp_testkit::Watchdog::start();
    let (http, listener) = (HttpServer::new(server, Tokio::current()), Listener::tokio(0).unwrap());
    let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    tokio::spawn(async move { http.serve(listener).await });
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await.unwrap();
    tokio::spawn(connection);
    let mut responses = Vec::new();
    for post in posts {
        sender.ready().await.unwrap();
        let (head, body) = sender.send_request(post.request()).await.unwrap().into_parts();
        assert!(!head.headers.contains_key("x-note"), "{head:?}");
        let body = body.collect().await.unwrap().to_bytes();
        responses.push((head.status.as_u16(), String::from_utf8(body.into()).unwrap()));
    }
    responses
}

fn call(name: &str) -> Post {
    Post::modern("tools/call", with_progress(tool(name, json!({}))))
}

#[tokio::test]
async fn each_is_a_connection_of_its_own_to_hooks_and_handlers() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let (starts, ends, runs) = (log.clone(), log.clone(), log.clone());
    let server = Server::builder(mcp_http::types::Implementation::new("test"))
        .on_connect(move |id, _| starts.lock().unwrap().push(("start".to_owned(), id)))
        .on_disconnect(move |id, _| ends.lock().unwrap().push(("end".to_owned(), id)))
        .build();
    server.raw_tool("note", move |cx: Call, _: Object| {
        let note = cx.context::<Parts>().unwrap().headers["x-note"].to_str().unwrap().to_owned();
        runs.lock().unwrap().push((note, cx.connection_id().unwrap()));
        async { Ok("noted") }
    });
    let notes = ["a", "b", "c"];
    on_one_connection(&server, notes.iter().map(|it| call("note").header("x-note", it))).await;

    let (words, mut ids): (Vec<_>, Vec<_>) = log.lock().unwrap().drain(..).unzip();
    assert_eq!(words, notes.map(|note| ["start", note, "end"]).concat());
    ids.dedup();
    assert_eq!(ids.len(), 3);
}

#[tokio::test]
async fn a_call_that_was_kept_cannot_speak_in_a_later_one() {
    let (server, kept) = (Server::new("test", "1"), Mutex::new(Vec::<Call>::new()));
    server.raw_tool("keep", move |cx: Call, _: Object| {
        let mut kept = kept.lock().unwrap();
        kept.iter().for_each(|earlier| earlier.progress(Progress::new(1)));
        assert!(kept.iter().all(|earlier| earlier.connection_id() != cx.connection_id()));
        kept.push(cx);
        async { Ok("kept") }
    });
    for (_, body) in on_one_connection(&server, std::iter::repeat_n(call("keep"), 3)).await {
        assert!(body.contains("kept") && !body.contains("progress"), "{body}");
    }
}

#[tokio::test]
async fn refusals_streams_and_the_other_era_leave_the_next_call_unharmed() {
    let server = crate::fixture::server(&Default::default());
    let others = [
        call("missing"),
        call("echo").header("mcp-name", "other"),
        call("confirm"),
        call("task"),
        Post::modern("initialize", json!({})),
        Post::modern("tools/call", with_progress(tool("flood", json!({ "count": 1 })))),
        Post::notification("notifications/x", json!({}))
            .header("mcp-protocol-version", "2026-07-28"),
        Post::initialize("2025-11-25"),
    ];
    let posts = others.into_iter().flat_map(|other| [call("echo"), other]).chain([call("echo")]);
    let responses = on_one_connection(&server, posts).await;
    assert_eq!(responses[0].0, 200);
    assert!(responses.iter().step_by(2).all(|it| *it == responses[0]), "{responses:#?}");
}

#[tokio::test]
async fn a_tool_that_is_replaced_is_held_to_its_new_headers() {
    let server = Server::new("test", "1");
    let schema = json!({ "properties": { "a": { "type": "string", "x-mcp-header": "A" } } });
    let with_header = Tool::new("it").input_schema(schema);
    let posts = [Tool::new("it"), with_header, Tool::new("it")].into_iter().map(|it| {
        server.raw_tool(it, |_: Call, _: Object| async { Ok("done") });
        Post::modern("tools/call", tool("it", json!({ "a": "b" })))
    });
    let responses = on_one_connection(&server, posts).await;
    assert_eq!(responses.iter().map(|it| it.0).collect::<Vec<_>>(), [200, 400, 200]);
}
