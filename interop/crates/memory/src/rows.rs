//! The ways of being greedy. Each ends with a small call, which must be served at once.

use std::{
    io::Write,
    net::Shutdown,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    subject::{
        Kind::{self, Bridge, Client, Server},
        Subject,
    },
    wire::Post,
};

pub struct Row {
    pub name: &'static str,
    pub kinds: &'static [Kind],
    pub is_stdio: bool,
    /// Its number multiplies the row's counts.
    pub play: fn(&mut Subject, usize),
}

const fn row(name: &'static str, kinds: &'static [Kind], play: fn(&mut Subject, usize)) -> Row {
    Row { name, kinds, is_stdio: false, play }
}

pub const ALL: &[Row] = &[
    row("handshakes", &[Server, Bridge], handshakes),
    row("floats", &[Server, Bridge], floats),
    row("objects", &[Server, Bridge], objects),
    row("sessions", &[Server, Bridge], |it, scale| abandon(it, 1000 * scale, 3000)),
    row("changes", &[Server, Bridge], |it, scale| abandon(it, 1000, 3000 * scale)),
    row("pages", &[Bridge, Client], pages),
    row("logs", &[Server, Bridge, Client], logs),
    row("restarts", &[Bridge, Client], restarts),
    row("updates", &[Server, Bridge, Client], updates),
    row("form", &[Bridge, Client], form),
    row("windows", &[Server, Bridge], windows),
    row("listens", &[Server, Bridge], listens),
    row("silence", &[Bridge], silence),
    Row { is_stdio: true, ..row("unread", &[Server, Bridge], unread) },
];

const RESULT: &str = r#""result":"#;
const REFUSAL: &str = "`memory_budget`";

fn assert_serves(subject: &mut Subject) {
    let start = Instant::now();
    match subject.kind {
        Client => assert_eq!(subject.order("echo 0"), "Ok(())"),
        _ => subject.http().send(&Post::call("echo", json!({}))).has_one_of(&[RESULT]),
    }
    assert!(start.elapsed() < Duration::from_secs(10), "a small call took {:?}", start.elapsed());
}

/// Calls a tool, and waits for it to end in any way.
fn call(subject: &mut Subject, tool: &str, count: usize) {
    match subject.kind {
        Client => drop(subject.order(&format!("{tool} {count}"))),
        _ => drop(
            subject.http().send(&Post::call(tool, json!({ "count": count }))).until(r#""id":1"#),
        ),
    }
}

/// Twelve `initialize` requests in turn, each with 15 MiB of zeros.
fn handshakes(subject: &mut Subject, scale: usize) {
    let post = Post::initialize(json!({ "experimental": { "a": vec![0; 15 << 19] } }));
    (0..12 * scale).for_each(|_| subject.http().send(&post).has_one_of(&[RESULT]));
    assert_serves(subject);
}

/// Twelve calls at once to a slow tool, each with 3 million floats.
fn floats(subject: &mut Subject, scale: usize) {
    slow_calls(subject, scale, vec![0.5; 3_000_000].into());
}

/// The same with 1 million small objects, which take three allocations each.
fn objects(subject: &mut Subject, scale: usize) {
    slow_calls(subject, scale, vec![json!({ "a": "b" }); 1_000_000].into());
}

fn slow_calls(subject: &mut Subject, scale: usize, list: Value) {
    let (http, post) = (subject.http(), Post::call("slow", json!({ "a": list })));
    thread::scope(|scope| {
        for _ in 0..12 * scale {
            scope.spawn(|| http.send(&post).has_one_of(&[RESULT, REFUSAL]));
        }
        assert_serves(subject);
    });
    http.send(&post).has_one_of(&[RESULT]);
}

/// 1,000 abandoned sessions, and then the same change 3,000 times. Each count is scaled in a row of its
/// own, since the work is their product.
fn abandon(subject: &mut Subject, sessions: usize, changes: usize) {
    for _ in 0..sessions {
        let line = subject.http().send(&Post::initialize(json!({}))).until("mcp-session-id");
        subject.http().send(&Post::get(line.split_once(": ").unwrap().1.into())).until("200 OK");
    }
    call(subject, "changes", changes);
    assert_serves(subject);
}

/// A list whose pages of 4 MiB never end. A bridge passes pages on, so 100 are asked for and left unread.
fn pages(subject: &mut Subject, scale: usize) {
    let mut unread = Vec::new();
    if subject.kind == Client {
        (0..scale).for_each(|_| assert_eq!(subject.order("list"), "Err(Limit)"));
    } else {
        for _ in 0..100 * scale {
            unread.push(subject.http().send(&Post::modern("tools/list", json!({}))));
            unread.last_mut().unwrap().until("HTTP/1.1");
        }
    }
    assert_serves(subject);
}

/// 600 log messages of 1 MiB that nobody reads.
fn logs(subject: &mut Subject, scale: usize) {
    let post = Post::call("logs", json!({ "count": 600 * scale }));
    let _unread = (subject.kind == Server).then(|| subject.http().send(&post));
    call(subject, "logs", 600 * scale);
    assert_serves(subject);
}

/// A server that fills a stuck stderr and dies, 20 times.
fn restarts(subject: &mut Subject, scale: usize) {
    for _ in 0..20 * scale {
        call(subject, "shout", 0);
        assert_serves(subject);
    }
}

/// Updates of 30,000 different URIs, with a listener that does not read.
fn updates(subject: &mut Subject, scale: usize) {
    let post = Post::listen((0..1024).map(|number| format!("a:{number}")));
    let mut unread = (subject.kind != Client).then(|| subject.http().send(&post));
    unread.iter_mut().for_each(|it| drop(it.until("acknowledged")));
    call(subject, "updates", 30_000 * scale);
    assert_serves(subject);
}

/// A form with 200,000 fields that have defaults.
fn form(subject: &mut Subject, scale: usize) {
    call(subject, "form", 200_000 * scale);
    assert_serves(subject);
}

/// 16 HTTP/2 connections with shut windows, each with 1,024 calls.
fn windows(subject: &mut Subject, scale: usize) {
    let _silent = subject.http().clog(16 * scale, 1024, &Post::call("echo", json!({})));
    assert_serves(subject);
}

/// A client that listens to 1,024 URIs.
fn listens(subject: &mut Subject, scale: usize) {
    listen(subject, scale, 1024, "a");
}

/// A subscription that the server behind a bridge never answers.
fn silence(subject: &mut Subject, scale: usize) {
    listen(subject, scale, 1, "never");
}

fn listen(subject: &mut Subject, clients: usize, count: usize, scheme: &str) {
    let post =
        |client| Post::listen((0..count).map(|number| format!("{scheme}:{client}/{number}")));
    let mut streams: Vec<_> =
        (0..clients).map(|client| subject.http().send(&post(client))).collect();
    streams.iter_mut().for_each(|stream| drop(stream.until("acknowledged")));
    assert_serves(subject);
}

/// A client on stdio that asks for 20 MB of replies, reads none, and ends its input.
fn unread(subject: &mut Subject, scale: usize) {
    subject.stdin.set_write_timeout(Some(Duration::from_secs(5))).unwrap();
    let post = Post::call("echo", json!({ "a": "x".repeat(1_000_000) }));
    let line = |id| post.body().replacen(r#""id":1"#, &format!(r#""id":{id}"#), 1) + "\n";
    // The server may stop reading before the last.
    let _ = (0..20 * scale).try_for_each(|id| subject.stdin.write_all(line(id).as_bytes()));
    subject.stdin.shutdown(Shutdown::Write).unwrap();
    subject.await_exit(Duration::from_secs(30));
}
