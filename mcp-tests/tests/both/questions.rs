//! Questions that a handler awaits, and those that it fails to put.

use std::sync::{Arc, Mutex};

use mcp_driver::{
    Call, Client, ClientBuilder, Elicited, Json, Object, Server, Stop, Version, callback, types::*,
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::pair::*;

const ERAS: [Version; 2] = [Version::V2025_11_25, Version::V2026_07_28];

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the fields are shown by `Debug`")]
struct Booking {
    /// How many are coming.
    #[schemars(range(min = 1, max = 12))]
    guests: u8,
    #[schemars(regex(pattern = "^[a-z]+$"), length(max = 9))]
    name: Option<String>,
    #[serde(default)]
    smoking: bool,
    area: Option<Area>,
    courses: Vec<Course>,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Area {
    /// By the window
    Window,
    Bar,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Course {
    Soup,
    Fish,
}

async fn show<T: DeserializeOwned + JsonSchema + std::fmt::Debug>(
    cx: Call,
    (): (),
) -> Result<String, Stop> {
    Ok(format!("{:?}", cx.elicit::<T>("What?").await))
}

/// A client that gives `answer` to every form, and the forms that it has been shown.
fn answering(version: Version, answer: Value) -> (ClientBuilder, Arc<Mutex<Vec<Json>>>) {
    let forms = Arc::<Mutex<Vec<Json>>>::default();
    let shown = forms.clone();
    let builder = client(version).on_elicit(callback(async move |form: ElicitRequest| {
        shown.lock().unwrap().extend(form.requested_schema);
        Ok(Json::from(answer).try_into().unwrap())
    }));
    (builder, forms)
}

fn accept(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

on_both! {
    async fn a_form_is_derived_from_its_type_and_read_back(runtime) {
        let server = Server::new("test", "1");
        server.raw_tool("book", show::<Booking>);
        let expected = json!({ "type": "object", "required": ["guests", "courses"], "properties": {
            "guests": { "type": "integer", "description": "How many are coming.", "minimum": 1, "maximum": 12 },
            "name": { "type": "string", "maxLength": 9 },
            "smoking": { "type": "boolean", "default": false },
            "area": { "type": "string", "oneOf": [
                { "const": "Bar", "title": "Bar" }, { "const": "Window", "title": "By the window" },
            ] },
            "courses": { "type": "array", "items": { "type": "string", "enum": ["Soup", "Fish"] } },
        }});
        for version in ERAS {
            let (client, forms) = answering(version, accept(json!({ "guests": 2, "area": "Bar", "courses": ["Fish"] })));
            let text = join(runtime, &server, client).await.0.call_tool("book", ()).await.unwrap().text();
            assert_eq!(text, "Accepted(Booking { guests: 2, name: None, smoking: false, area: Some(Bar), courses: [Fish] })");
            let [form] = forms.lock().unwrap().clone().try_into().unwrap();
            assert_eq!(form.decode::<Value>().unwrap(), expected);
            let order: Vec<_> = form["properties"].as_object().unwrap().iter().map(|it| it.0).collect();
            assert_eq!(order, ["guests", "name", "smoking", "area", "courses"]);
        }
    }

    async fn each_kind_of_answer_gives_its_value_or_fails_the_call(runtime) {
        let server = Server::new("test", "1");
        server.raw_tool("book", show::<Booking>).raw_tool("number", show::<u8>).raw_tool("unit", show::<()>);
        server.raw_tool("maybe", show::<Option<Course>>).raw_tool("map", show::<std::collections::BTreeMap<String, u8>>);
        #[derive(Debug, Deserialize, JsonSchema)]
        struct Nested {
            _inner: Booking,
        }
        server.raw_tool("nested", show::<Nested>);
        for (tool, answer, expected) in [
            ("book", json!({ "action": "decline" }), "Declined"),
            ("book", json!({ "action": "cancel" }), "Cancelled"),
            ("book", accept(json!({ "guests": 13, "courses": [] })), "the answer to a form is wrong: `guests`"),
            ("book", accept(json!({ "guests": 1, "name": "X", "courses": [] })), "is wrong: `name`"),
            ("book", json!({ "action": "accept" }), "guests"),
            ("number", accept(json!({ "value": 7 })), "Accepted(7)"),
            ("number", accept(json!({ "value": "7" })), "Accepted(7)"),
            ("unit", accept(json!({})), "Accepted(())"),
            ("maybe", accept(json!({})), "Accepted(None)"),
            ("nested", accept(json!({})), "Nested` cannot be a form: its field `_inner` is not a string"),
            ("map", accept(json!({})), "cannot be a form: it is no plain struct"),
        ] {
            let (client, _) = join(runtime, &server, answering(ERAS[1], answer).0).await;
            let got = client.call_tool(tool, ()).await.map_or_else(|error| error.to_string(), |it| it.text());
            assert!(got.contains(expected), "{tool}: {got}");
        }
    }

    async fn nothing_after_a_question_runs_without_its_answer(runtime) {
        let (server, steps) = (Server::new("test", "1"), Arc::new(Mutex::new(Vec::new())));
        let noted = steps.clone();
        server.raw_tool("drop", mcp_driver::handler(async move |cx: Call| {
            noted.lock().unwrap().push("before");
            let is_wanted = cx.elicit::<()>("Drop it?").await == Elicited::Accepted(());
            noted.lock().unwrap().push(if is_wanted { "dropped" } else { "kept" });
        }));
        for version in ERAS {
            let (unable, _) = join(runtime, &server, Client::builder().versions([version])).await;
            let error = unable.call_tool("drop", ()).await.unwrap_err();
            assert!(error.to_string().contains("must declare the capability"), "{error}");
            assert_eq!(std::mem::take(&mut *steps.lock().unwrap()), ["before"]);

            join(runtime, &server, client(version)).await.0.call_tool("drop", ()).await.unwrap();
            assert_eq!(std::mem::take(&mut *steps.lock().unwrap()), ["before", "before", "dropped"]);
        }
    }

    async fn questions_that_are_awaited_together_share_a_round(runtime) {
        let (server, runs) = (Server::new("test", "1"), Arc::new(Mutex::new(0)));
        let counted = runs.clone();
        server.raw_tool("survey", mcp_driver::handler(async move |cx: Call| {
            *counted.lock().unwrap() += 1;
            let request = SamplingRequest::new([SamplingMessage::new(Role::User, "hi")], 9u64);
            let (roots, sample) = smol::future::zip(cx.roots(), cx.sample(request)).await;
            format!("{} {}", roots[0].uri, sample.content.text())
        }));
        for version in ERAS {
            let (client, _) = join(runtime, &server, client(version)).await;
            assert_eq!(client.call_tool("survey", ()).await.unwrap().text(), "file:///work hi!");
            assert_eq!(std::mem::take(&mut *runs.lock().unwrap()), 2);
        }
    }

    async fn a_handler_that_returns_with_a_question_unasked_fails(runtime) {
        let (server, form) = (Server::new("test", "1"), || ElicitRequest::form("Sure?", Object::new()));
        server.raw_tool("swallow", move |cx: Call, ()| async move { Ok(cx.ask("sure", form()).is_ok().to_string()) });
        server.raw_tool("map", move |cx: Call, ()| async move { cx.ask("sure", form()).map(drop).or(Err("no".into())) });
        server.raw_tool("race", |cx: Call, ()| async move {
            let answer = smol::future::or(cx.confirm("Sure?"), async { true }).await;
            smol::future::yield_now().await;
            Ok(answer.to_string())
        });
        for version in ERAS {
            let (client, _) = join(runtime, &server, client(version)).await;
            for tool in ["swallow", "race"] {
                let error = client.call_tool(tool, ()).await.unwrap_err();
                assert!(error.to_string().contains("unasked"), "{error}");
            }
            let (unable, _) = join(runtime, &server, Client::builder().versions([version])).await;
            assert!(unable.call_tool("swallow", ()).await.unwrap_err().to_string().contains("unasked"));
            let text = client.call_tool("map", ()).await.unwrap().text();
            assert!(text.starts_with("no (the handler returned with the question `sure` unasked"), "{text}");
        }
    }
}
