//! Our client and our server, joined by sockets that record what passes.

use std::{
    io::{BufRead, BufReader, Write},
    net::Shutdown,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use mcp_driver::{Client, ClientBuilder, Object, Server, Version, types::*};
use mcp_tests::Runtime;
use serde_json::{Value, json};

use crate::fake::{LONG, until};

/// Each message in order, with whether the client sent it.
pub(crate) type Wire = Arc<Mutex<Vec<(bool, Value)>>>;

pub(crate) fn server() -> Server {
    mcp_tests::showcase(|settings| settings.page_size(4).task_poll_interval(Duration::ZERO))
}

/// A client of one revision that can answer everything. It gives a form's message as the name.
pub(crate) fn client(version: Version) -> ClientBuilder {
    let info =
        Implementation::new("test").version("1").title("Test").website_url("https://example.com");
    Client::builder()
        .info(info)
        .versions([version])
        .connect_timeout(LONG)
        .extension("com.example/extra", Object::new())
        .on_elicit(async |form| {
            Ok(if form.url.is_some() {
                ElicitResult::new(ElicitAction::Accept)
            } else {
                ElicitResult::accept(json!({ "name": form.message }))
            })
        })
        .elicit_urls()
        .on_sample(async |request| {
            Ok(SamplingResult::new(
                Role::Assistant,
                vec![Content::from(request.messages[0].content.text() + "!")],
                "model",
            ))
        })
        .sample_with_tools()
        .roots(|| vec![Root::new("file:///work").name("work").meta(Object::new())])
}

pub(crate) async fn join(
    runtime: &Runtime,
    server: &Server,
    client: ClientBuilder,
) -> (Client, Wire) {
    join_delayed(runtime, server, client, |_, _| false).await
}

/// As [`join`], but a message that has been recorded passes only once `is_held` says no more.
pub(crate) async fn join_delayed(
    runtime: &Runtime,
    server: &Server,
    client: ClientBuilder,
    is_held: fn(&Value, &Wire) -> bool,
) -> (Client, Wire) {
    let ((near, near_tap), (far, far_tap)) = (mcp_tests::socket_pair(), mcp_tests::socket_pair());
    let wire = Wire::default();
    for (from_client, source, sink) in [(true, &near_tap, &far_tap), (false, &far_tap, &near_tap)] {
        let (source, mut sink, wire) =
            (source.try_clone().unwrap(), sink.try_clone().unwrap(), wire.clone());
        thread::spawn(move || {
            for line in BufReader::new(source).lines().map_while(Result::ok) {
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                wire.lock().unwrap().push((from_client, message.clone()));
                smol::block_on(until("a message may pass", || !is_held(&message, &wire)));
                let _ = sink.write_all((line + "\n").as_bytes());
            }
            let _ = sink.shutdown(Shutdown::Write);
        });
    }
    let (server, link) = (server.clone(), runtime.socket(far));
    runtime.spawn(async move { server.serve(link).await.unwrap() });
    (client.connect(runtime.socket(near)).await.unwrap(), wire)
}
