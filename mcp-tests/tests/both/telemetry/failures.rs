//! Each failure is one event at each end, with its cause.

use std::{
    io,
    task::{Context, Poll},
    time::Duration,
};

use mcp_driver::{Bytes, Call, Client, Era, MessageSocket, Messages, Runtime, Server, Tokio};
use mcp_http::{
    Endpoint, HttpConnector,
    server::{HttpServer, Listener},
};
use mcp_provider::{
    Provider,
    config::{Config, ServerConfig, Stdio},
};
use mcp_testkit::{VirtualRuntime, Watchdog, pair};

use super::rig::*;
use crate::{
    output::Captured,
    virtual_time::{at_once, connect, pass},
};

/// The level and the text of each event above `DEBUG`.
fn events(work: impl FnOnce(&VirtualRuntime)) -> Vec<String> {
    let (_turn, captured) = (take_turn(), Captured::default());
    captured.trace(|| {
        let runtime = VirtualRuntime::new();
        work(&runtime);
        pass(&runtime, 5);
    });
    let event = |line: &str| {
        let level = line.split_whitespace().nth(1).unwrap();
        let text = || line.split_once(" mcp_").unwrap().1.split_once(": ").unwrap().1;
        (!["DEBUG", "TRACE"].contains(&level)).then(|| format!("{level} {}", text()))
    };
    captured.text().lines().filter_map(event).collect()
}

/// Each of `expected` is the start of an event, and something that it says later.
#[track_caller]
fn assert_events(events: &[String], expected: &[(&str, &str)]) {
    let fits = |(event, (start, says)): (&String, &(&str, &str))| {
        event.starts_with(start) && event.contains(says)
    };
    assert!(events.len() == expected.len() && events.iter().zip(expected).all(fits), "{events:#?}");
}

#[test]
fn a_failed_call_is_one_event_at_each_end() {
    let (served, called) = ("WARN a request failed", "WARN a call failed");
    let told = "INFO a call failed";
    let refused = r#"method=tools/call name="refuse" error.type="tool_error" cause=not\ntoday"#;
    for era in ERAS {
        for (tool, expected) in [
            ("whose", vec![]),
            ("ask", vec![]),
            ("refuse", vec![(served, refused), (told, refused)]),
            ("fail", vec![(served, "cause=invalid digit"), (told, "cause=invalid digit")]),
            (
                "break",
                vec![(served, r#""-32603" cause=broken"#), (called, r#""-32603" cause=broken"#)],
            ),
            ("panic", vec![("ERROR a handler panicked", "cause=on purpose"), (called, "panicked")]),
            ("lacking", vec![("INFO a request failed", "-32602"), (called, "-32602")]),
        ] {
            let events = events(|runtime| {
                let client = connect(runtime, &server(|it| it), client(era));
                let _ = runtime.block_on(client.call_tool(tool, ()));
            });
            assert_events(&events, &expected);
        }
    }
}

#[test]
fn a_failed_task_is_one_event() {
    let events = events(|runtime| {
        let client = connect(runtime, &server(|it| it), client(Era::Modern));
        runtime.block_on(client.call_tool("job", ())).unwrap();
    });
    assert_events(&events, &[("WARN a task failed", "no luck"), ("INFO a call failed", "no luck")]);
}

#[test]
fn a_timeout_is_an_event_where_the_deadline_was() {
    let second = Duration::from_secs(1);
    for era in ERAS {
        let slow = |server: Server, timeout| {
            events(|runtime| {
                let client = connect(runtime, &server, client(era));
                runtime.block_on(client.call_tool("slow", ()).timeout(timeout)).unwrap_err();
            })
        };
        assert_events(&slow(server(|it| it), second), &[("WARN a call failed", r#""timeout""#)]);
        assert_events(
            &slow(server(|it| it.call_timeout(second)), Duration::MAX),
            &[("WARN a request failed", "call_timeout"), ("WARN a call failed", "call_timeout")],
        );
    }
}

#[test]
fn a_lost_link_is_one_event_and_so_is_each_call_that_it_fails() {
    let events = events(|runtime| {
        let ((near, far), server) = (pair(runtime.handle(), 1 << 16), server(|it| it));
        let (stop, stopped) = smol::channel::bounded::<()>(1);
        runtime.handle().spawn(Box::pin(smol::future::or(
            async move { drop(server.serve(far).await) },
            async move { _ = stopped.recv().await },
        )));
        let client = runtime.block_on(Client::connect(near)).unwrap();
        let mut call = client.call_tool("slow", ());
        assert!(at_once(&mut call).is_none());
        pass(runtime, 1);
        drop(stop);
        runtime.block_on(call).unwrap_err();
    });
    let cause = "cause=the server closed the connection";
    assert_events(&events, &[("WARN the server is down", cause), ("WARN a call failed", cause)]);
}

/// A socket that fails in this way when it is read.
struct Broken(io::ErrorKind);

impl MessageSocket for Broken {
    fn poll_receive(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        Poll::Ready(Err(io::Error::new(self.0, "worn out")))
    }

    fn poll_send(&mut self, _: &mut Context<'_>, _: &Bytes) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[test]
fn a_server_warns_of_a_link_that_breaks_but_not_of_an_idle_client_that_hangs_up() {
    let serve = |kind| {
        events(|runtime| {
            let handle = runtime.handle();
            let link = Messages::new(Broken(kind), move || handle.clone());
            let _ = runtime.block_on(server(|it| it).serve(link));
        })
    };
    assert_events(&serve(io::ErrorKind::Other), &[("WARN the link to a client", "worn out")]);
    assert_events(&serve(io::ErrorKind::ConnectionReset), &[]);
}

#[test]
fn a_modern_call_that_is_cancelled_over_http_is_no_lost_link() {
    let (_watchdog, server) = (Watchdog::start(), server(|it| it));
    let (tell, told) = smol::channel::unbounded();
    server.raw_tool("wait", move |cx: Call, ()| {
        let (running, ended) = smol::channel::bounded::<()>(1);
        tell.try_send(ended).unwrap();
        async move {
            cx.cancelled().await;
            drop(running);
            Ok("late")
        }
    });
    let events = events(|_| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let http = HttpServer::new(&server, Tokio::current());
            let listener = Listener::tokio(0).unwrap();
            let url = format!("http://127.0.0.1:{}/mcp", listener.local_addr().unwrap().port());
            tokio::spawn(async move { http.serve(listener).await });
            let connector = HttpConnector::tokio(Endpoint::new(&url).unwrap());
            let client = client(Era::Modern).build(connector);
            let call = async { panic!("{:?}", client.call_tool("wait", ()).await) };
            let ended = smol::future::or(call, told.recv()).await.unwrap();
            ended.recv().await.unwrap_err();
            client.close().await;
        });
    });
    assert_events(&events, &[]);
}

#[test]
fn a_request_that_the_http_endpoint_refuses_is_an_event_with_its_cause() {
    let server = server(|it| it);
    let events = events(|_| {
        let http = HttpServer::builder(&server, mcp_driver::Smol::default()).max_streams(0).build();
        for host in ["other.example", "localhost"] {
            let request = axum::http::Request::post("/mcp").header("host", host);
            let request = request.header("content-type", "application/json");
            at_once(http.handle(request.body("{}".to_owned()).unwrap())).unwrap();
        }
    });
    let forbidden = ("INFO an HTTP request was refused status=403", "allow_host");
    let full = ("WARN an HTTP request was refused status=503", "max_streams");
    assert_events(&events, &[forbidden, full]);
}

#[test]
fn a_provider_keeps_its_configs_secrets_out_of_a_cause() {
    let events = events(|runtime| {
        let (handle, served) = (runtime.handle(), server(|it| it));
        let host = Provider::builder(runtime.handle(), move |_| {
            let handle = handle.clone();
            Ok(mcp_driver::InMemory::new(&served, move || handle.clone()))
        });
        let stdio = Stdio::new("unused").with_env("API_KEY", "broken");
        let host = host.start(&Config::default().with("s", ServerConfig::new(stdio)));
        runtime.block_on(host.wait_all(Duration::MAX)).unwrap();
        let name = mcp_provider::tool_name("s", "break");
        runtime.block_on(host.registry().call(&name, ())).unwrap_err();
    });
    let expected = [("WARN a request failed", "cause=broken"), ("WARN a call failed", "cause=***")];
    assert_events(&events, &expected);
}
