//! What passes through a bridge, in both directions and between any two eras.

use std::future::pending;

use mcp_driver::{
    CancelToken, Client, Era, ErrorCode, ErrorKind, Event, Json, Object, RpcError, types::*,
};
use smol::{channel::unbounded, future::or};

use super::rig::{everywhere, everywhere_as};

pub(super) async fn text(client: &Client, tool: &str) -> String {
    client.call_tool(tool, ()).await.unwrap().text()
}

#[test]
fn identity_pages_results_and_errors_are_the_servers() {
    everywhere(async |setup, client| {
        let server = client.server().unwrap();
        let (name, offers) = (server.implementation.as_ref().unwrap(), &server.capabilities);
        assert_eq!(server.version.era(), setup.front);
        assert_eq!(
            (&*name.name, &*name.version, name.title.as_deref()),
            ("behind", "7", Some("Behind"))
        );
        assert_eq!(server.instructions.as_deref(), Some("Ask nicely."));
        assert_eq!(offers.resources.as_ref().unwrap().subscribe, Some(true));
        assert!(offers.completions.is_some() && offers.extensions.is_none(), "{offers:?}");

        let first = client.list_tools().page(None).await.unwrap();
        assert!(first.tools.len() == 2 && first.next_cursor.is_some());
        assert_eq!(client.list_tools().await.unwrap().tools.len(), 11);
        let read = client.read_resource("note://a").await.unwrap();
        assert_eq!(read.contents[0].text.as_deref(), Some("the text"));
        let prompt = client.get_prompt("greet", Object::new().with("who", "you")).await.unwrap();
        assert!(Json::from(prompt).to_string().contains(r#"hi \"you\""#));
        let wanted =
            CompletionRequest::new(Reference::prompt("greet"), PartialArgument::new("who", "frie"));
        assert_eq!(client.complete(wanted).await.unwrap().values, ["friend"]);
        assert_eq!(text(client, "task").await, "done");

        let params: Json = r#"{"n":123456789012345678901234567890.50}"#.parse().unwrap();
        let echo = client.request("example/echo", params.clone()).meta("traceparent", "t");
        let echo = echo.meta("tracestate", "s").meta("baggage", "b").await.unwrap();
        assert_eq!(echo["n"].to_string(), params["n"].to_string());
        assert_eq!(
            ["trace", "state", "baggage"].map(|it| echo[it].as_str()),
            ["t", "s", "b"].map(Some)
        );
        assert_eq!(echo.has("_meta"), setup.front == Era::Modern);

        let refusal = client.call_tool("refuse", ()).await.unwrap_err();
        let refusal = Json::from(refusal.rpc().unwrap().clone()).to_string();
        assert_eq!(refusal, r#"{"code":-31999,"message":"not today","data":7}"#);
        let unknown = client.request("example/none", ()).await.unwrap_err();
        assert_eq!(unknown.rpc().unwrap().code, ErrorCode::METHOD_NOT_FOUND);
    });
}

#[test]
fn progress_logs_and_cancellation_pass() {
    everywhere(async |setup, client| {
        let (mut events, (tell, told)) = (client.events(), unbounded());
        let report = tell.clone();
        let counting = client.call_tool("count", ());
        counting
            .on_progress(move |it| drop(report.try_send(it.progress.to_string())))
            .await
            .unwrap();
        assert_eq!(
            std::iter::from_fn(|| told.try_recv().ok()).collect::<Vec<_>>(),
            ["1", "2", "3"]
        );
        loop {
            if let Some(Event::Log(log)) = events.next().await {
                // Over legacy HTTP the call can overtake the request that sets the level.
                if log.data != "quiet" || (setup.front, setup.serves_http) != (Era::Legacy, true) {
                    break assert_eq!(log.data, "loud");
                }
            }
        }

        let token = CancelToken::new();
        let cancel = token.clone();
        let waiting = client.call_tool("wait", ()).on_progress(move |_| cancel.cancel("enough"));
        assert_eq!(waiting.cancel_on(&token).await.unwrap_err().kind(), ErrorKind::Cancelled);
        let news = text(client, "news").await;
        assert!(news.starts_with("cancelled: "), "{news}");
        // Over modern HTTP a cancellation is a closed stream, which gives no reason.
        let over_http = if setup.serves_http { setup.front } else { setup.back };
        assert!(over_http == Era::Modern || news == "cancelled: enough", "{news}");
    });
}

#[test]
fn questions_are_answered_and_the_tool_begins_once() {
    everywhere(async |_, client| {
        let (tell, told) = unbounded();
        let call = client.call_tool("interview", Object::new().with("about", "tea"));
        let result = call.on_progress(move |it| drop(tell.try_send(it))).await.unwrap();
        assert_eq!(result.text(), r#""me:tea" "me:tea" file:///me"#);
        assert_eq!((told.len(), &*text(client, "begun").await), (1, "1"));
    });
}

#[test]
fn a_call_that_is_cancelled_or_refused_during_a_question_ends_at_the_server() {
    let (tell, asked) = unbounded();
    let unwilling = |era| {
        let tell = tell.clone();
        Client::builder().era(era).on_elicit(move |form| {
            let tell = tell.clone();
            async move {
                if form.message == "refuse" {
                    return Err(RpcError::internal("no way"));
                }
                tell.send(()).await.unwrap();
                pending().await
            }
        })
    };
    everywhere_as(unwilling, async |setup, client| {
        // A modern server keeps nothing between rounds, and a modern client never says that it left.
        let is_told = (setup.front, setup.back) == (Era::Legacy, Era::Legacy);
        let interview = |about| client.call_tool("interview", Object::new().with("about", about));
        or(async { panic!("{:?}", interview("ignore").await) }, asked.recv()).await.unwrap();
        if is_told {
            assert_eq!(text(client, "news").await, "left: its future was dropped");
        }
        interview("refuse").await.unwrap_err();
        if is_told {
            let news = text(client, "news").await;
            assert!(news.starts_with("left: ") && news.contains("no way"), "{news}");
        }
        assert_eq!(text(client, "begun").await, "2");
    });
}

#[test]
fn list_changes_and_resource_updates_pass_while_they_are_wanted() {
    everywhere(async |_, client| {
        let filter = ChangeFilter::new().tools(true).uris(vec!["note://unlisted".into()]);
        let mut changes = client.subscribe(filter).await.unwrap();
        text(client, "grow").await;
        let seen = [changes.next().await, changes.next().await].map(|it| it.unwrap().unwrap());
        assert!(seen.contains(&Change::Tools), "{seen:?}");
        assert!(seen.contains(&Change::Resource("note://unlisted".into())), "{seen:?}");
        text(client, "grown").await;

        drop(changes);
        assert_eq!(text(client, "news").await, "unwatched note://unlisted");
        client.notify("example/hello", ()).await.unwrap();
        assert_eq!(text(client, "news").await, "example/hello");
    });
}
