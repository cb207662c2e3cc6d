//! One child for many HTTP clients: who gets its questions, who may call, and how it ends.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
};

use mcp_driver::{CallFuture, Client, Delivery, Era, ErrorCode, Object, types::*};
#[cfg(unix)]
use rustix::process::{Pid, Signal, test_kill_process};
use smol::{
    channel::unbounded,
    future::{or, zip},
};

use super::{
    passing::text,
    rig::{Bridge, ERAS, person, run},
};

fn interview(client: &Client, about: &str) -> CallFuture<ToolResult> {
    client.call_tool("interview", Object::new().with("about", about))
}

/// A call of `wait` that has reached the server.
pub(super) async fn waiting(client: &Client) -> CallFuture<ToolResult> {
    let (tell, told) = unbounded();
    let mut call = client.call_tool("wait", ()).on_progress(move |it| drop(tell.try_send(it)));
    or(async { panic!("{:?}", (&mut call).await) }, told.recv()).await.unwrap();
    call
}

#[test]
fn a_modern_servers_questions_go_each_to_its_own_client() {
    run(async {
        let bridge = Bridge::start(Era::Modern, &[]);
        for era in ERAS {
            let (ann, bob) =
                zip(bridge.connect(person(era, "ann")), bridge.connect(person(era, "bob"))).await;
            let (a, b) = zip(interview(&ann, "a"), interview(&bob, "b")).await;
            assert_eq!(a.unwrap().text(), r#""ann:a" "ann:a" file:///ann"#);
            assert_eq!(b.unwrap().text(), r#""bob:b" "bob:b" file:///bob"#);

            let mute = bridge.connect(Client::builder().era(era)).await;
            assert_eq!((&*text(&ann, "can").await, &*text(&mute, "can").await), ("true", "false"));
        }
    });
}

#[test]
fn a_legacy_servers_question_is_refused_if_it_could_be_another_clients() {
    for era in ERAS {
        run(async {
            let bridge = Bridge::start(Era::Legacy, &[]);
            let (ann, bob) =
                zip(bridge.connect(person(era, "ann")), bridge.connect(person(era, "bob"))).await;
            // It is not given roots, which it would keep for all clients.
            assert_eq!(interview(&bob, "b").await.unwrap().text(), r#""bob:b" "bob:b" nowhere"#);

            let call = waiting(&ann).await;
            let error = interview(&bob, "b").await.unwrap_err().to_string();
            assert!(error.contains("different clients"), "{error}");
            // Only a session shows that two calls are one client's.
            assert_eq!(interview(&ann, "a").await.is_ok(), era == Era::Legacy);

            drop(call);
            while !text(&ann, "news").await.starts_with("cancelled") {}
            let error = interview(&bob, "b").await.unwrap_err().to_string();
            assert!(error.contains("a cancelled call of another client"), "{error}");

            bob.call_tool("die", ()).await.unwrap_err();
            assert!(interview(&bob, "b").await.unwrap().text().contains("bob:b"));
        });
    }
}

#[test]
fn a_round_that_is_sent_again_does_not_run_the_tool_again() {
    for back in ERAS {
        run(async {
            let bridge = Bridge::start(back, &[]);
            let client = bridge.connect(person(Era::Modern, "me")).await;
            let send = |params: &Object| client.request("tools/call", params.clone()).page(None);
            let call = Object::new().with("name", "interview");
            let asked = send(&call).await.unwrap();
            let key =
                asked["inputRequests"].as_object().unwrap().iter().next().unwrap().0.to_owned();
            let answers = Object::new().with(key, ElicitResult::accept(Object::new()));
            let stateless = call.with("inputResponses", answers);
            let round = stateless.clone().with("requestState", asked["requestState"].clone());

            assert_eq!(send(&round).await.unwrap()["resultType"], "input_required");
            let error = send(&round).await.unwrap_err();
            assert!(error.to_string().contains("does not run its call again"), "{error}");
            let error = send(&stateless).await.unwrap_err();
            assert_eq!(error.rpc().unwrap().code, ErrorCode::INVALID_PARAMS);
            assert_eq!(text(&client, "begun").await, "1");
        });
    }
}

#[test]
fn a_call_that_kills_the_child_may_have_run_and_the_next_gets_a_new_child() {
    for back in ERAS {
        run(async {
            let bridge = Bridge::start(back, &[]);
            let client = bridge.connect(Client::builder()).await;
            let first = text(&client, "pid").await;
            let error = client.call_tool("die", ()).await.unwrap_err();
            assert_eq!(error.delivery(), Delivery::MaybeExecuted);
            assert!(error.to_string().contains("status 3"), "{error}");
            assert_ne!(text(&client, "pid").await, first);
            #[cfg(unix)]
            assert_eq!(bridge.end(Signal::TERM).1.matches("behind as").count(), 2);
        });
    }
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_child_in_order_and_its_stderr_is_shown() {
    for (signal, runtime) in [(Signal::TERM, "tokio"), (Signal::INT, "smol")] {
        run(async {
            let bridge = Bridge::start(Era::Legacy, &["--runtime", runtime]);
            let client = bridge.connect(Client::builder().era(Era::Legacy)).await;
            let pid = text(&client, "pid").await;
            text(&client, "count").await;
            let (status, stderr) = bridge.end(signal);
            assert_eq!(status, Some(0));
            for words in [&format!("behind as {pid}"), "loud", "last log", "behind ends in order"] {
                assert!(stderr.contains(words), "{stderr}");
            }
            assert!(test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err());
        });
    }
}

#[test]
fn it_listens_on_loopback_and_turns_away_other_hosts_and_origins() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let options =
        ["--listen", "0", "--allow-host", "a.example", "--allow-origin", "https://b.example"];
    for (options, allows) in [(&[][..], false), (&options, true)] {
        let bridge = Bridge::start(Era::Modern, options);
        let address = bridge.url.strip_prefix("http://").unwrap().strip_suffix("/mcp").unwrap();
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        for (headers, passes) in [
            ("Host: localhost", true),
            ("Host: a.example", allows),
            ("Host: c.example", false),
            ("Host: localhost\r\nOrigin: https://b.example", allows),
            ("Host: localhost\r\nOrigin: https://c.example", false),
        ] {
            let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
            write!(socket, "OPTIONS /mcp HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n")
                .unwrap();
            socket.read_to_string(&mut reply).unwrap();
            assert_eq!(&reply[9..12], if passes { "204" } else { "403" }, "{headers}");
        }
    }
}

#[test]
fn what_keeps_a_bridge_from_starting_is_named() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    for (line, status, cause) in [
        ("bridge".to_owned(), 2, "COMMAND"),
        ("bridge --listen nowhere -- cat".into(), 2, "IP:PORT"),
        ("bridge --json -- cat".into(), 2, "no use for --json"),
        ("bridge --config a.json -- cat".into(), 2, "--config"),
        ("bridge --config no-such-file.json".into(), 1, "no-such-file.json"),
        ("bridge -- no-such-program".into(), 1, "no-such-program"),
        (format!("bridge --listen {port} -- cat"), 1, "cannot listen on"),
    ] {
        let output =
            Command::new(env!("CARGO_BIN_EXE_mcpctl")).args(line.split(' ')).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && stderr.contains(cause), "{line}: {stderr}");
    }
}
