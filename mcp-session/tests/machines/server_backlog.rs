//! What a server holds for a client that does not read.

use mcp_proto::{
    Notification, Object,
    types::{Change, Progress, Task, TaskStatus},
};
use mcp_session::server::{Offer, Outcome};
use serde_json::json;

use crate::{packet, server::*};

#[test]
fn a_client_that_does_not_read_cannot_grow_the_server_and_misses_no_change() {
    let (mut server, mut offer) = (Server::plain(), Offer::default());
    (offer.tools, offer.prompts) = (true, true);
    server.session.set_offer(offer);
    server.ask(modern(
        1,
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true, "promptsListChanged": true } }),
    ));
    (0..20_000).for_each(|_| server.session.announce(&Change::Tools, None));
    [Change::Prompts, Change::Resources]
        .iter()
        .for_each(|change| server.session.announce(change, None));
    assert!(server.session.entries() < 4200 && !server.session.wants_input());
    assert_eq!(server.sent().last().unwrap()["method"], "notifications/prompts/list_changed");
    assert!(server.session.wants_input());
}

fn news(size: usize) -> Notification {
    Notification::new("example/news", Object::new().with("text", "x".repeat(size)))
}

/// A listening server whose client has stopped reading.
fn backed_up() -> Server {
    let mut server = Server::plain().offering().greet("2025-11-25");
    server.ask(listen(1, json!({ "taskIds": ["a", "b"] })));
    (0..5000).for_each(|_| server.session.broadcast(news(0)));
    server
}

#[test]
fn notifications_are_dropped_past_thousands_of_frames_and_answers_never() {
    let mut server = backed_up();
    let run = server.start(modern(2, "tools/call", json!({ "_meta": { "progressToken": 1 } })));
    server.session.progress(run.id, Progress::new(1));
    server.finish(&run, json!({}));
    let sent = server.transmits();
    assert_eq!((sent.len(), sent[4096].frame().unwrap().method()), (4097, None));
}

#[test]
fn megabytes_of_unread_answers_stop_the_reading_until_they_are_taken() {
    let mut server = Server::plain();
    let mut wants = Vec::new();
    for id in 0..4 {
        let run = server.start(call(id));
        let result = Object::new().with("text", "x".repeat(4 << 20));
        server.session.finish(server.now, run.id, Outcome::Result(result));
        wants.push(server.session.wants_input());
    }
    server.session.poll_transmit();
    assert_eq!((wants, server.session.wants_input()), (vec![true, true, true, false], true));
    server.transmits();
    server.feed(listen(9, json!({})));
    assert!(server.session.wants_input());
}

#[test]
fn changes_that_have_to_wait_keep_their_order_and_only_the_latest_of_each() {
    let mut server = backed_up();
    let task = |id: &str, status| Change::Task(Box::new(Task::new(id, status)));
    for change in [
        task("a", TaskStatus::Working),
        task("b", TaskStatus::Working),
        Change::Tools,
        Change::Prompts,
        Change::Tools,
    ] {
        server.session.announce(&change, None);
    }
    let held = server.session.entries();
    server.session.announce(&Change::Resource("nobody:wants".into()), None);
    assert_eq!(server.session.entries(), held);
    server.session.poll_transmit();
    server.session.announce(&task("a", TaskStatus::Cancelled), None);

    let last = server.transmits().split_off(4095);
    let last: Vec<_> = crate::frames(last.into_iter())
        .iter()
        .map(|it| json!([it["method"], it["params"]["status"]]))
        .collect();
    assert_eq!(
        json!(last),
        json!([
            ["notifications/tasks", "working"],
            ["notifications/prompts/list_changed", null],
            ["notifications/tools/list_changed", null],
            ["notifications/tasks", "cancelled"],
        ])
    );
}

#[test]
fn entries_show_all_that_a_server_holds_and_come_back_to_nothing() {
    let mut server = Server::new(None, |it| it.max_concurrency = 1).offering().greet("2025-03-26");
    let mut counts = vec![server.session.entries()];
    let steps: [fn(&mut Server); 8] = [
        |it| _ = it.ask(listen(1, json!({}))),
        |it| _ = it.ask(legacy(2, "resources/subscribe", json!({ "uri": "a:b" }))),
        |it| {
            let mut run = it.start(legacy(3, "tools/call", json!({})));
            for key in ["a", "b", "c"] {
                run.inputs.ask(&run.request, key, "roots/list", Object::new()).unwrap();
            }
            it.session.finish(it.now, run.id, Outcome::Ask(run.inputs));
            it.sent();
        },
        |it| _ = it.start(call(4)),
        |it| it.feed(call(5)),
        |it| it.input(packet(r#"[{"jsonrpc":"2.0","id":6,"method":"tools/call"}]"#)),
        |it| it.feed(legacy(7, "ping", json!({}))),
        |it| it.feed(json!({ "method": "example/news" })),
    ];
    for step in steps {
        step(&mut server);
        counts.push(server.session.entries());
    }
    assert!(counts[0] == 0 && counts.is_sorted_by(|a, b| a < b), "{counts:?}");
    server.session.shutdown(server.now);
    server.wait(crate::seconds(10));
    server.sent();
    server.events();
    assert_eq!(server.session.entries(), 0);
}
