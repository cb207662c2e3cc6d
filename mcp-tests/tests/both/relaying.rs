//! What a server needs in order to stand for another, and a client to serve several people.

use std::future::{pending, ready};

use mcp_driver::{Call, Client, ErrorCode, ErrorKind, Object, RpcError, Server, Version, types::*};
use serde_json::json;
use smol::channel::{Sender, unbounded};

use crate::{fake::begin, pair::*};

const MODERN: Version = Version::V2026_07_28;
const LEGACY: Version = Version::V2025_11_25;

fn form() -> ElicitRequest {
    ElicitRequest::form("sure?", json!({ "type": "object", "properties": {} }))
}

async fn watch(events: Sender<String>, uri: String) {
    struct Farewell(Sender<String>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            let _ = self.0.try_send("dropped".into());
        }
    }
    let farewell = Farewell(events);
    farewell.0.send(uri).await.unwrap();
    pending().await
}

on_both! {
    async fn a_star_serves_only_what_nothing_else_does(runtime) {
        let server = Server::new("star", "1");
        server.method("*", |cx: Call, ()| ready(Ok(Object::new().with("star", cx.request().method()))));
        server.tool("own", |_: Call, ()| async { Ok("own") });
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        assert!(client.server().unwrap().capabilities.prompts.is_none());
        assert_eq!(client.call_tool("own", ()).await.unwrap().text(), "own");
        for method in ["prompts/get", "example/any"] {
            assert_eq!(client.request(method, ()).await.unwrap()["star"], method);
        }
    }

    async fn what_a_run_keeps_reaches_the_next_and_no_client_can_make_it_up(runtime) {
        let server = Server::new("keeper", "1");
        server.tool("runs", |cx: Call, ()| async move {
            let runs = cx.kept().and_then(|note| note["runs"].as_u64()).unwrap_or(0) + 1;
            cx.keep(Object::new().with("runs", runs));
            cx.ask("first", form())?;
            cx.ask("second", form())?;
            Ok(runs.to_string())
        });
        for version in [LEGACY, MODERN] {
            let (client, _) = join(runtime, &server, client(version)).await;
            assert_eq!(client.call_tool("runs", ()).await.unwrap().text(), "3");
        }
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        let yes = json!({ "action": "accept" });
        let answers = json!({ "first": yes, "second": yes, "(kept)": { "runs": 8 } });
        let result = client.request("tools/call", json!({ "name": "runs", "inputResponses": answers })).await;
        assert_eq!(result.unwrap()["content"][0]["text"], "1");
    }

    async fn a_run_that_asked_hears_that_its_legacy_call_is_over(runtime) {
        let (server, (tell, runs)) = (Server::new("asker", "1"), unbounded());
        server.tool("ask", move |cx: Call, ()| {
            tell.try_send(cx.clone()).unwrap();
            ready(cx.ask("sure", form()).map(drop))
        });
        let (show, shown) = unbounded();
        let silent = client(LEGACY).on_elicit(move |_| {
            show.try_send(()).unwrap();
            pending()
        });
        let (silent, _) = join(runtime, &server, silent).await;
        let call = begin(silent.call_tool("ask", ())).await;
        shown.recv().await.unwrap();
        drop(call);
        assert_eq!(runs.recv().await.unwrap().cancelled().await.reason, "its future was dropped");

        let unable = client(LEGACY).on_elicit(async |_| Err(RpcError::internal("no screen")));
        join(runtime, &server, unable).await.0.call_tool("ask", ()).await.unwrap_err();
        assert!(runs.recv().await.unwrap().cancelled().await.reason.contains("no screen"));
    }

    async fn a_call_answers_its_own_questions_within_its_own_capabilities(runtime) {
        let server = Server::new("asker", "1");
        server.tool("ask", |cx: Call, ()| async move { Ok(cx.ask("sure", form())?.action.as_str().to_owned()) });
        let (mute, _) = join(runtime, &server, Client::builder().versions([MODERN])).await;
        let forms = ClientCapabilities::new().elicitation(Object::new());
        let call = mute.call_tool("ask", ()).on_question(forms, async |method, params| {
            assert_eq!((&*method, params["message"].as_str()), ("elicitation/create", Some("sure?")));
            Ok(ElicitResult::new(ElicitAction::Decline).into())
        });
        assert_eq!(call.await.unwrap().text(), "decline");
        assert_eq!(mute.call_tool("ask", ()).await.unwrap_err().kind(), ErrorKind::Rpc);

        let (able, _) = join(runtime, &server, client(MODERN)).await;
        let call = able.call_tool("ask", ()).on_question(ClientCapabilities::new(), |_, _| pending());
        assert_eq!(call.await.unwrap_err().rpc().unwrap().code, ErrorCode::MISSING_CAPABILITY);
    }

    async fn a_resource_is_watched_once_for_as_long_as_anyone_is_subscribed(runtime) {
        let (tell, told) = unbounded();
        let server = Server::builder(Implementation::new("watcher"))
            .while_subscribed(move |_, uri| watch(tell.clone(), uri))
            .build();
        server.resource(Resource::new("note://a", "a"), |_: Call, ()| async { Ok("text") });
        let filter = || ChangeFilter::new().uris(vec!["note://a".to_owned()]);
        let (legacy, _) = join(runtime, &server, client(LEGACY)).await;
        let (modern, _) = join(runtime, &server, client(MODERN)).await;
        let (first, _second) = (legacy.subscribe(filter()).await.unwrap(), modern.subscribe(filter()).await.unwrap());
        assert_eq!(told.recv().await.unwrap(), "note://a");

        drop(first);
        legacy.read_resource("note://a").await.unwrap();
        assert!(told.is_empty());
        modern.close().await;
        assert_eq!(told.recv().await.unwrap(), "dropped");
    }
}
