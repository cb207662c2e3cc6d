//! The functions that can be handlers, and the values that they can give.

use std::sync::{Arc, Mutex};

use anyhow::Context;
use mcp_driver::{
    Call, Client, Delivery, Era, ErrorCode, ErrorKind, Json, Notification, RpcError, Server, Stop,
    callback, handler, types::*, with_state,
};
use mcp_tests::Runtime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Word {
    word: String,
}

struct Lexicon(Vec<&'static str>);

impl Lexicon {
    async fn after(&self, _: Call, it: Word) -> anyhow::Result<Word> {
        smol::future::yield_now().await;
        let word = self.0.iter().find(|word| **word > &*it.word).context("it is the last")?;
        Ok(Word { word: word.to_string() })
    }
}

fn clients(runtime: &Runtime, server: &Server) -> [Client; 2] {
    [Era::Legacy, Era::Modern]
        .map(|era| Client::builder().era(era).build(runtime.in_memory(server)))
}

on_both! {
    async fn every_form_gets_what_it_names(runtime) {
        let (server, state) = (Server::new("forms", "1"), Arc::<str>::from("state"));
        let (first, second) = (state.clone(), state.clone());
        server
            .tool("0", handler(async move || first.to_string()))
            .tool("1", handler(async |cx: Call| cx.request().method().to_owned()))
            .tool("2", handler(move |it: Word| async move { format!("{second} {}", it.word) }))
            .tool("3", handler(async |cx: Call, it: Word| format!("{} {}", cx.request().method(), it.word)))
            .tool("4", with_state(&state, async |state: &str| state.to_owned()))
            .tool("5", with_state(&state, async |state: &str, cx: Call| format!("{state} {}", cx.request().method())))
            .tool("6", with_state(&state, async |state: &str, it: Word| format!("{state} {}", it.word)))
            .tool("7", with_state(&state, async |state: &str, _: Call, it: Word| format!("{} {state}", it.word)));
        let expected =
            ["state", "tools/call", "state a", "tools/call a", "state", "state tools/call", "state a", "a state"];
        for client in clients(runtime, &server) {
            let tools = client.list_tools().await.unwrap().tools;
            assert_eq!(tools.len(), expected.len());
            for (tool, text) in tools.iter().zip(expected) {
                let takes_word = tool.input_schema["properties"].get("word").is_some();
                assert_eq!(takes_word, text.split(' ').any(|it| it == "a"));
                let arguments = if takes_word { json!({ "word": "a" }) } else { json!({}) };
                assert_eq!(client.call_tool(&tool.name, arguments).await.unwrap().text(), text);
            }
        }
    }

    async fn a_method_gives_data_and_errors_through_anyhow(runtime) {
        let server = Server::new("lexicon", "1");
        server.structured_tool("after", with_state(&Arc::new(Lexicon(vec!["b"])), Lexicon::after));
        server.tool("rpc", handler(async || Err::<(), _>(RpcError::invalid_params("no"))));
        server.tool("wrapped", handler(async || -> anyhow::Result<()> { Err(RpcError::invalid_params("no"))? }));
        for client in clients(runtime, &server) {
            let after = |word: &str| client.call_tool_with("after", &Word { word: word.into() });
            assert_eq!(after("a").await.unwrap().structured_content, Some(json!({ "word": "b" }).into()));
            let last = after("b").await.unwrap();
            assert_eq!((last.failed(), &*last.text()), (true, "it is the last"));
            let error = client.call_tool("rpc", ()).await.unwrap_err();
            assert_eq!(error.rpc().unwrap().code, ErrorCode::INVALID_PARAMS);
            assert!(client.call_tool("wrapped", ()).await.unwrap().failed());
        }
    }

    async fn json_and_bytes_are_results(runtime) {
        let server = Server::new("values", "1");
        server
            .tool("value", |_: Call, (): ()| async { Ok(json!({ "n": 1 })) })
            .tool("plain", handler(async || json!({ "n": 1 })))
            .tool("json", handler(async || Json::from(json!({ "n": 1 }))))
            .tool("list", handler(async || json!([1])))
            .tool("media", handler(async || vec![Content::image([251, 255], "image/png"), Content::audio([0], "audio/wav")]))
            .prompt("prompt", handler(async || "text"))
            .resource(Resource::new("a:b", "b").mime_type("a/b"), handler(async || vec![251_u8, 255]));
        for client in clients(runtime, &server) {
            for name in ["value", "plain", "json"] {
                let result = client.call_tool(name, ()).await.unwrap();
                assert_eq!(result.text(), r#"{"n":1}"#);
                assert_eq!(Value::from(result.structured_content.unwrap()), json!({ "n": 1 }));
            }
            assert_eq!(client.call_tool("list", ()).await.unwrap().text(), "[1]");
            assert_eq!(
                client.call_tool("media", ()).await.unwrap().content,
                [ImageContent::new("+/8=", "image/png").into(), AudioContent::new("AA==", "audio/wav").into()]
            );
            assert_eq!(client.get_prompt("prompt", ()).await.unwrap().messages[0].content.as_text(), Some("text"));
            let blob = ResourceContents::new("a:b").mime_type("a/b").blob("+/8=");
            assert_eq!(client.read_resource("a:b").await.unwrap().contents, [blob]);
        }
    }

    async fn arguments_that_are_no_object_are_not_sent(runtime) {
        let client = Client::builder().build(runtime.in_memory(&Server::new("empty", "1")));
        let unspellable = std::collections::BTreeMap::from([((1, 2), 3)]);
        for call in [client.call_tool_with("any", "text"), client.call_tool_with("any", &unspellable)] {
            let error = call.await.unwrap_err();
            assert_eq!((error.kind(), error.delivery()), (ErrorKind::InvalidInput, Delivery::NotSent));
        }
    }

    async fn callbacks_capture_and_run_more_than_once(runtime) {
        let (tell, told) = smol::channel::unbounded();
        let server = Server::builder(Implementation::new("asker"))
            .on_notification(callback(async move |it: Notification| tell.send(it.method).await.unwrap()))
            .build();
        server.tool("ask", handler(async |cx: Call| -> Result<_, Stop> {
            cx.ask("sure", ElicitRequest::form("Sure?", json!({ "type": "object", "properties": {} })))?;
            Ok("asked")
        }));
        let asked = Arc::new(Mutex::new(Vec::new()));
        let forms = asked.clone();
        let builder = Client::builder().on_elicit(callback(async move |form: ElicitRequest| {
            forms.lock().unwrap().push(form.message);
            Ok(ElicitResult::accept(json!({})))
        }));
        for era in [Era::Legacy, Era::Modern] {
            let client = builder.clone().era(era).connect(runtime.in_memory(&server)).await.unwrap();
            assert_eq!(client.call_tool("ask", ()).await.unwrap().text(), "asked");
            client.notify("example/done", ()).await.unwrap();
            assert_eq!(told.recv().await.unwrap(), "example/done");
        }
        assert_eq!(*asked.lock().unwrap(), ["Sure?"; 2]);
    }
}
