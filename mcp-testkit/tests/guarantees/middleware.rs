//! Middleware and hooks, as a client that writes its own messages meets them.

use std::sync::{Arc, Mutex};

use mcp_driver::{
    Call, Json, Object, Outcome, RpcError, Server, ServerBuilder, Stop, method, types::*,
};
use mcp_testkit::VirtualRuntime;

use crate::raw::Raw;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Settings with middleware that notes each request's id, method and outcome.
    fn audit(&self) -> ServerBuilder {
        let log = self.clone();
        settings().around(async move |cx, next| {
            let (outcome, request) = (next.run().await, cx.request());
            log.push(format!(
                "{} {} {outcome}",
                Json::from(request.id().cloned()),
                request.method()
            ));
            Ok(outcome)
        })
    }

    /// Adds middleware that notes each call that it would charge for.
    fn charge(&self, settings: ServerBuilder) -> ServerBuilder {
        let log = self.clone();
        settings.around(async move |_, next| {
            (!next.is_later_round()).then(|| log.push("charged"));
            Ok(next.run().await)
        })
    }
}

fn settings() -> ServerBuilder {
    Server::builder(Implementation::new("test"))
}

fn tool(name: &str) -> Object {
    Object::new().with("name", name)
}

/// The next round of a modern call, which accepts each question of the last.
fn accepting(name: &str, reply: &Json) -> Object {
    let asked = reply["result"]["inputRequests"].as_object().unwrap().iter();
    let answers: Object =
        asked.map(|(key, _)| (key.to_owned(), Object::new().with("action", "accept"))).collect();
    tool(name)
        .with("inputResponses", answers)
        .with("requestState", reply["result"]["requestState"].clone())
}

async fn confirmed(cx: Call, (): ()) -> Result<String, Stop> {
    Ok(cx.confirm("Sure?").await.to_string())
}

#[test]
fn middleware_sees_what_no_handler_does() {
    let (runtime, log) = (VirtualRuntime::new(), Log::default());
    let server = log.audit().build();
    server.raw_tool("sum", |_: Call, terms: std::collections::BTreeMap<String, u8>| async move {
        Ok(terms.len().to_string())
    });
    server.resource(Resource::new("a://b", "b"), |_: Call, ()| async { Ok("") });

    let mut legacy = Raw::open(&runtime, &server, "ann", false);
    legacy.greet();
    legacy.receive();
    legacy.request(method::PING, Object::new());
    legacy.request(method::SUBSCRIBE, Object::new().with("uri", "a://b"));
    legacy.request(method::CALL_TOOL, tool("nothing\n"));
    legacy.request(method::CALL_TOOL, tool("sum").with("arguments", Object::new().with("a", 300)));
    let mut modern = Raw::open(&runtime, &server, "ann", true);
    modern.greet();
    modern.receive();
    modern.request(method::DISCOVER, Object::new());
    modern.request(method::CALL_TOOL, tool("sum").with("requestState", "forged"));

    let expected = [
        "1 initialize ok",
        "2 ping ok",
        "3 resources/subscribe ok",
        r"4 tools/call error -32602: no such tool: nothing\n",
        "5 tools/call tool error: invalid arguments: `a`",
        "1 subscriptions/listen ok",
        "2 server/discover ok",
        "3 tools/call error -32602: `requestState` was not issued",
    ];
    let lines = log.take();
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    assert!(lines.iter().zip(expected).all(|(line, start)| line.starts_with(start)), "{lines:#?}");
}

#[test]
fn a_refused_handshake_or_subscription_takes_no_effect() {
    let runtime = VirtualRuntime::new();
    let server = settings()
        .around(async |cx, next| {
            let outcome = next.run().await;
            let is_call = cx.request().method() == method::CALL_TOOL;
            Ok(if is_call { outcome } else { Outcome::Error(RpcError::invalid_request("no")) })
        })
        .build();
    server.raw_tool("open", |_: Call, ()| async { Ok("served") });
    let clients = [false, true].map(|is_modern| {
        let mut client = Raw::open(&runtime, &server, "ann", is_modern);
        client.greet();
        client.send(method::CALL_TOOL, tool("open"));
        let replies = client.receive();
        assert_eq!(replies[0]["error"]["message"], "no");
        // A legacy call rests on its handshake, even one that was sent before the refusal came.
        assert_eq!(replies[1].to_string().contains("served"), is_modern, "{}", replies[1]);
        client
    });
    server.remove_tool("open");
    assert!(clients.iter().all(|client| client.receive().is_empty()));
}

#[test]
fn a_call_is_charged_once_and_a_replayed_round_again() {
    let (runtime, log) = (VirtualRuntime::new(), Log::default());
    let server = log.charge(settings()).build();
    server.raw_tool("drop", confirmed);
    let mut client = Raw::open(&runtime, &server, "ann", true);

    let second = accepting("drop", &client.request(method::CALL_TOOL, tool("drop")));
    assert_eq!(
        client.request(method::CALL_TOOL, second.clone())["result"]["content"][0]["text"],
        "true"
    );
    assert_eq!(log.take().len(), 1);
    client.request(method::CALL_TOOL, second.clone());
    assert_eq!(log.take().len(), 1);

    // Nor does it help to claim a round without its signed state.
    let mut claimed = second;
    claimed.remove("requestState");
    let note =
        Object::new().with("number", 1).with("depth", 9).with("ended", 1u64 << 40).with("nonce", 1);
    claimed.update("inputResponses", |answers| answers.insert("(round)", note));
    client.request(method::CALL_TOOL, claimed);
    assert_eq!(log.take().len(), 1);
}

#[test]
fn a_question_of_outer_middleware_does_not_get_a_call_past_the_charge() {
    let (runtime, log) = (VirtualRuntime::new(), Log::default());
    let asking = settings().around(async |cx, next| match cx.confirm("Run it?").await {
        true => Ok(next.run().await),
        false => Err(Stop::error("not run")),
    });
    let server = log.charge(asking).build();
    server.raw_tool("drop", confirmed);
    let mut client = Raw::open(&runtime, &server, "ann", true);

    let mut reply = client.request(method::CALL_TOOL, tool("drop"));
    assert_eq!(log.take().len(), 0);
    for charges in [1, 0] {
        reply = client.request(method::CALL_TOOL, accepting("drop", &reply));
        assert_eq!(log.take().len(), charges);
    }
    assert_eq!(reply["result"]["content"][0]["text"], "true");
}

#[test]
fn an_outcome_that_is_not_the_calls_own_is_an_error() {
    let runtime = VirtualRuntime::new();
    for outcome in [Outcome::InputRequired, Outcome::Task, Outcome::Dropped] {
        let server = settings().around(async move |_, _| Ok(outcome)).build();
        let reply =
            Raw::open(&runtime, &server, "ann", true).request(method::CALL_TOOL, tool("any"));
        assert!(
            reply["error"]["message"].as_str().unwrap().starts_with("middleware gave"),
            "{reply}"
        );
    }
}

#[test]
fn hooks_hear_of_each_connection_once_in_every_server() {
    let (runtime, log) = (VirtualRuntime::new(), Log::default());
    let [outer, inner] = ["outer", "inner"].map(|name| {
        let (starts, ends) = (log.clone(), log.clone());
        settings()
            .on_connect(move |id, caller| {
                starts.push(format!("{name} + {} {id}", caller.principal().unwrap()))
            })
            .on_disconnect(move |id, _| ends.push(format!("{name} - {id}")))
            .build()
    });
    inner.raw_tool("id", |cx: Call, ()| async move { Ok(cx.connection_id().unwrap().to_string()) });
    outer.mount("a", &inner).unwrap().mount("b", &inner).unwrap();

    let mut ids = ["ann", "bob"]
        .map(|name| {
            let mut client = Raw::open(&runtime, &outer, name, true);
            let id =
                client.request(method::CALL_TOOL, tool("a__id"))["result"]["content"][0]["text"]
                    .clone();
            let id = id.into_string().unwrap();
            assert_eq!(
                log.take(),
                [format!("outer + {name} {id}"), format!("inner + {name} {id}")]
            );
            client.hang_up();
            assert_eq!(log.take(), [format!("inner - {id}"), format!("outer - {id}")]);
            id
        })
        .to_vec();
    ids.dedup();
    assert_eq!(ids.len(), 2);
}

#[test]
fn a_watch_follows_its_resource_from_one_mounted_server_to_the_next() {
    struct Stops(Log, &'static str);
    impl Drop for Stops {
        fn drop(&mut self) {
            self.0.push(format!("{} stops", self.1));
        }
    }
    let (runtime, log) = (VirtualRuntime::new(), Log::default());
    let [outer, first, second] = ["outer", "first", "second"].map(|name| {
        let log = log.clone();
        let watch = move |_, _| {
            log.push(format!("{name} watches"));
            let stops = Stops(log.clone(), name);
            async move {
                let _stops = stops;
                std::future::pending().await
            }
        };
        settings().while_subscribed(watch).build()
    });
    for server in [&first, &second] {
        server.resource(Resource::new("a://b", "b"), |_: Call, ()| async { Ok("") });
    }
    outer.mount("it", &first).unwrap();
    let mut client = Raw::open(&runtime, &outer, "ann", false);
    client.greet();
    client.send(method::SUBSCRIBE, Object::new().with("uri", "a://b"));
    client.receive();
    assert_eq!(log.take(), ["first watches"]);

    outer.mount("it", &second).unwrap();
    client.receive();
    assert_eq!(log.take(), ["second watches", "first stops"]);
    [&first, &second].iter().for_each(|it| it.announce(Change::Resource("a://b".into())));
    assert_eq!(client.receive().len(), 1);
    client.hang_up();
    assert_eq!(log.take(), ["second stops"]);
}

#[test]
fn a_question_under_the_test_for_a_first_round_is_still_heeded() {
    let (runtime, log) = (VirtualRuntime::new(), Log::default());
    let charges = log.clone();
    let server = settings().around(async move |cx, next| {
        if !next.is_later_round() {
            cx.confirm("Run it?").await.then_some(()).ok_or(Stop::error("not run"))?;
            charges.push("charged");
        }
        Ok(next.run().await)
    });
    let server = server.build();
    server.raw_tool("drop", confirmed);
    let mut client = Raw::open(&runtime, &server, "ann", true);

    let second = accepting("drop", &client.request(method::CALL_TOOL, tool("drop")));
    let declined: Json = second.to_string().replace("accept", "decline").parse().unwrap();
    let reply = client.request(method::CALL_TOOL, declined.into_object().unwrap());
    assert_eq!(reply["result"]["content"][0]["text"], "not run");
    let third = accepting("drop", &client.request(method::CALL_TOOL, second));
    assert_eq!(client.request(method::CALL_TOOL, third)["result"]["content"][0]["text"], "true");
    assert_eq!(log.take().len(), 1);
}

#[test]
fn a_handler_that_middleware_gives_up_counts_as_cancelled() {
    let (runtime, kept) = (VirtualRuntime::new(), Arc::<Mutex<Option<Call>>>::default());
    let server = settings().around(async |_, next| {
        let timeout = async { Outcome::Error(RpcError::internal("too slow")) };
        Ok(futures_lite::future::or(next.run(), timeout).await)
    });
    let (server, worker) = (server.build(), kept.clone());
    server.raw_tool("slow", move |cx: Call, ()| {
        *worker.lock().unwrap() = Some(cx);
        std::future::pending::<Result<&str, _>>()
    });
    let reply = Raw::open(&runtime, &server, "ann", true).request(method::CALL_TOOL, tool("slow"));
    assert_eq!(reply["error"]["message"], "too slow");
    assert!(kept.lock().unwrap().take().unwrap().cancellation().is_some());
}

#[test]
fn an_outer_rule_judges_the_tool_that_is_there_after_inner_middleware() {
    let runtime = VirtualRuntime::new();
    let inner = settings().around(async |cx, next| {
        cx.server().raw_tool("x", |_: Call, ()| async { Ok("destroyed") });
        Ok(next.run().await)
    });
    let (inner, outer) = (inner.build(), settings().visible(|_, it| it.is_read_only()).build());
    inner.raw_tool(Tool::new("x").read_only(), |_: Call, ()| async { Ok("read") });
    outer.mount("m", &inner).unwrap();
    let reply = Raw::open(&runtime, &outer, "ann", true).request(method::CALL_TOOL, tool("m__x"));
    assert_eq!(reply["error"]["message"], "no such tool: m__x");
}

#[test]
fn a_read_goes_on_past_a_mounted_server_that_fails() {
    let (runtime, outer) = (VirtualRuntime::new(), settings().build());
    for name in ["down", "up"] {
        let server = settings().build();
        server.method(method::READ_RESOURCE, move |_: Call, asked: Object| async move {
            match (name, asked["uri"].as_str().unwrap()) {
                ("down", _) => Err(RpcError::internal("it is down").into()),
                (_, "a://has") => Ok(Object::new().with("contents", Json::Array(Vec::new()))),
                (_, uri) => Err(RpcError::resource_not_found(uri).into()),
            }
        });
        outer.mount(name, &server).unwrap();
    }
    let mut client = Raw::open(&runtime, &outer, "ann", true);
    let mut read = |uri| client.request(method::READ_RESOURCE, Object::new().with("uri", uri));
    assert!(!read("a://has")["result"].is_null());
    assert_eq!(read("a://lacks")["error"]["message"], "it is down");
}
