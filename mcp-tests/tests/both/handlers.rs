//! How handlers are run, on both sides.

use std::{future::pending, time::Duration};

use mcp_driver::{Call, Client, ErrorCode, ErrorKind, Event, Object, Server, Version, types::*};
use serde_json::json;
use smol::channel::{Sender, unbounded};

use crate::{fake::*, pair::*};

const MODERN: Version = Version::V2026_07_28;
const LEGACY: Version = Version::V2025_11_25;

/// Says when it is dropped.
struct Witness(Sender<&'static str>);

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.try_send("dropped");
    }
}

async fn stall<T>(events: Sender<&'static str>) -> T {
    let witness = Witness(events);
    witness.0.send("started").await.unwrap();
    pending().await
}

on_both! {
    async fn bad_arguments_give_a_tool_error_that_names_the_field(runtime) {
        let (client, _) = join(runtime, &server(), client(MODERN)).await;
        for (arguments, expected) in [
            (json!({ "terms": [1, "two"] }), r#"invalid arguments: `terms[1]`: invalid type: string "two", expected i64"#),
            (json!({}), "invalid arguments: missing field `terms`"),
        ] {
            let result = client.call_tool("sum", arguments).await.unwrap();
            assert_eq!((result.failed(), &*result.text()), (true, expected));
        }
    }

    async fn declared_capabilities_add_to_those_before_them(runtime) {
        let more = || Object::new().with("com.example/more", Object::new());
        let server = Server::builder(Implementation::new("server"))
            .extension("com.example/extra", Object::new())
            .capabilities(ServerCapabilities::new().extensions(more()))
            .build();
        server.raw_tool("claims", |cx: Call, (): ()| async move { Ok(ToolResult::structured(cx.request().client_capabilities())) });
        let (client, _) = join(runtime, &server, client(MODERN).capabilities(ClientCapabilities::new().extensions(more()))).await;

        let ours = client.call_tool("claims", ()).await.unwrap().structured_content.unwrap();
        assert!(!ours["elicitation"]["url"].is_null() && !ours["roots"].is_null(), "{ours}");
        for declared in [ours, client.server().unwrap().capabilities.clone().into()] {
            let has = |name: &str| !declared["extensions"][name].is_null();
            assert!(has("com.example/extra") && has("com.example/more"), "{declared}");
        }
    }

    async fn a_panic_fails_its_own_call_only(runtime) {
        let builder = client(MODERN).on_sample(async |_| panic!("on purpose"));
        let (client, _) = join(runtime, &server(), builder).await;
        assert_eq!(client.call_tool("panic", ()).await.unwrap_err().rpc().unwrap().code, ErrorCode::INTERNAL_ERROR);
        assert_eq!(client.call_tool("survey", ()).await.unwrap_err().kind(), ErrorKind::Unanswered);
        client.call_tool("content", ()).await.unwrap();
    }

    async fn capabilities_follow_what_is_added_and_removed_while_serving(runtime) {
        let server = Server::new("empty", "1");
        server.prompt("only", |_: Call, ()| async { Ok("text") });
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        let offers = client.server().unwrap().capabilities.clone();
        assert!(offers.prompts.is_some() && offers.tools.is_none() && offers.resources.is_none() && offers.extensions.is_none());
        assert_eq!(client.list_tools().await.unwrap_err().rpc().unwrap().code, ErrorCode::METHOD_NOT_FOUND);

        let mut changes = client.subscribe(ChangeFilter::lists()).await.unwrap();
        assert_eq!(changes.granted(), &ChangeFilter::new().prompts(true));
        assert!(server.remove_prompt("only") && !server.remove_prompt("only"));
        assert_eq!(changes.next().await.unwrap().unwrap(), Change::Prompts);
        assert!(client.list_prompts().await.unwrap().prompts.is_empty());
    }

    async fn a_handler_that_ignores_its_cancellation_is_dropped_and_the_next_gets_its_turn(runtime) {
        let server = Server::builder(Implementation::new("one at a time")).max_concurrency(1).cancel_grace(SHORT).build();
        let (tell, told) = unbounded();
        server.tool::<(), ()>("stall", move |_: Call, ()| stall(tell.clone()));
        let (client, _) = join(runtime, &server, client(MODERN)).await;

        let (first, _second) = (begin(client.call_tool("stall", ())).await, begin(client.call_tool("stall", ())).await);
        client.ping().await.unwrap();
        assert_eq!((told.recv().await, told.len()), (Ok("started"), 0));
        drop(first);
        let mut next = [told.recv().await.unwrap(), told.recv().await.unwrap()];
        next.sort_unstable();
        assert_eq!(next, ["dropped", "started"]);
    }

    async fn a_question_is_withdrawn_with_its_call(runtime) {
        for version in [LEGACY, MODERN] {
            let (tell, told) = unbounded();
            let (client, _) = join(runtime, &server(), client(version).on_elicit(move |_| stall(tell.clone()))).await;
            let call = begin(client.call_tool("interview", ())).await;
            assert_eq!(told.recv().await, Ok("started"));
            drop(call);
            assert_eq!(told.recv().await, Ok("dropped"));
        }
    }

    async fn a_client_that_cannot_answer_is_not_asked(runtime) {
        let (client, _) = join(runtime, &server(), Client::builder().versions([MODERN])).await;
        let error = client.call_tool("interview", ()).await.unwrap_err().rpc().unwrap().clone();
        assert_eq!(error.code, ErrorCode::MISSING_CAPABILITY);
        assert_eq!(error.data.unwrap().to_string(), r#"{"requiredCapabilities":{"elicitation":{}}}"#);
    }

    async fn custom_requests_and_notifications_go_both_ways(runtime) {
        let (tell, told) = unbounded();
        let builder = Server::builder(Implementation::new("custom"));
        let server = builder.on_notification(move |it| {
            tell.try_send(it.method).unwrap();
            async {}
        }).build();
        server.tool("relay", |cx: Call, ()| async move {
            cx.ask_custom("alive", "ping", Object::new())?;
            Ok(cx.ask_custom("time", "example/time", Object::new())?.to_string())
        });
        let builder = client(LEGACY).on_request("example/time", async |_| Ok(Object::new().with("hour", 3)));
        let (client, _) = join(runtime, &server, builder).await;

        assert_eq!(client.call_tool("relay", ()).await.unwrap().text(), r#"{"hour":3}"#);
        client.notify("example/hello", ()).await.unwrap();
        assert_eq!(told.recv().await.unwrap(), "example/hello");
        let mut events = client.events();
        server.broadcast("example/news", Object::new());
        assert!(matches!(events.next().await, Some(Event::Notification(it)) if it.method == "example/news"));
    }

    async fn a_shutdown_finishes_what_is_in_flight_within_its_bound(runtime) {
        let server = Server::builder(Implementation::new("stopping")).shutdown_timeout(Duration::from_secs(1)).build();
        let ((tell, told), (stop, stopped)) = (unbounded(), unbounded::<()>());
        let released = stopped.clone();
        server.tool::<(), ()>("stall", move |_: Call, ()| stall(tell.clone()));
        server.tool("finish", move |_: Call, ()| {
            let released = released.clone();
            async move { Ok(released.recv().await.is_err().to_string()) }
        });
        let (near, far) = mcp_tests::socket_pair();

        let (served, ()) = smol::future::zip(server.serve_until(runtime.socket(far), stopped.recv()), async {
            let client = client(MODERN).connect(runtime.socket(near)).await.unwrap();
            let (finishing, stalled) = (begin(client.call_tool("finish", ())).await, begin(client.call_tool("stall", ())).await);
            assert_eq!(told.recv().await, Ok("started"));
            stop.close();
            assert_eq!(finishing.await.unwrap().text(), "true");
            assert!(stalled.await.unwrap_err().to_string().contains("raise its `shutdown_timeout`"));
        }).await;
        served.unwrap();
        assert_eq!(told.recv().await, Ok("dropped"));
    }

    async fn full_validation_checks_both_schemas(runtime) {
        let schema = json!({ "type": "object", "properties": { "n": { "$ref": "#/$defs/small" } }, "$defs": { "small": { "maximum": 9 } } });
        let tool = Tool::new("small").input_schema(schema).output_schema(json!({ "properties": { "n": { "minimum": 1 } } }));
        let server = Server::new("strict", "1");
        server.validated_tool(tool, |_: Call, it: Object| async { Ok(ToolResult::structured(it)) }).unwrap();
        let (client, _) = join(runtime, &server, client(MODERN)).await;

        assert!(!client.call_tool("small", json!({ "n": 5 })).await.unwrap().failed());
        assert!(client.call_tool("small", json!({ "n": 10 })).await.unwrap().text().starts_with("invalid arguments: `n`: "));
        assert!(client.call_tool("small", json!({ "n": 0 })).await.unwrap_err().to_string().contains("breaks its schema"));
    }
}

#[test]
fn validation_never_fetches_a_reference() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let tool = Tool::new("remote").input_schema(
        json!({ "$ref": format!("http://{}/schema", listener.local_addr().unwrap()) }),
    );
    let error = Server::new("strict", "1")
        .validated_tool(tool, |_: Call, ()| async { Ok(()) })
        .unwrap_err();
    assert!(error.to_string().contains("are not followed"), "{error}");
    assert!(listener.accept().is_err());
}
