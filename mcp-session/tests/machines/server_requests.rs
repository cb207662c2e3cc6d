//! What a handler can learn of its request and its client.

use serde_json::{Value, json};

use crate::{object, server::*};

#[test]
fn a_question_that_the_client_did_not_declare_names_the_capability() {
    let request = Server::plain().start(modern(1, "tools/call", json!({}))).request;
    let error = request
        .check_question("sampling/createMessage", &object(json!({ "tools": [] })))
        .unwrap_err();
    assert_eq!(
        json!(error.data),
        json!({ "requiredCapabilities": { "sampling": { "tools": {} } } })
    );
}

#[test]
fn a_handler_knows_its_request_and_its_sender_in_both_eras() {
    let mut server = Server::new(Some("ann"), |_| {}).greet("2025-11-25");
    let old = server.start(legacy(1, "example/get", json!({ "x": 1 }))).request;
    let meta = json!({ "io.modelcontextprotocol/clientInfo": { "name": "new" } });
    let new = server.start(modern(2, "example/get", json!({ "x": 1, "_meta": meta }))).request;
    for (request, name, has_roots) in [(old, "old", true), (new, "new", false)] {
        assert_eq!((request.method(), request.params()["x"].as_u64()), ("example/get", Some(1)));
        assert_eq!(
            (request.principal(), &*request.client_info().unwrap().name),
            (Some("ann"), name)
        );
        assert_eq!(request.client_capabilities().roots.is_some(), has_roots);
    }
}

#[test]
fn only_a_modern_request_that_declares_tasks_can_have_one() {
    let mut server = Server::greeted("2025-11-25");
    let (mut undeclared, mut old) = (call(1), call(1));
    undeclared["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    old["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = Value::Null;
    assert_eq!(server.start(call(1)).request.check_tasks(), Ok(()));
    for request in [undeclared, old] {
        let error = server.start(request).request.check_tasks().unwrap_err();
        let required = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
        assert_eq!(
            (error.code.0, json!(error.data)),
            (-32021, json!({ "requiredCapabilities": required }))
        );
    }
}

#[test]
fn a_question_is_asked_only_from_the_revision_that_brought_it() {
    let versions = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
    let field = |kind| json!({ "requestedSchema": { "properties": { "x": { "type": kind } } } });
    for (method, params, since) in [
        ("roots/list", json!({}), 0),
        ("example/question", json!({}), 0),
        ("sampling/createMessage", json!({}), 0),
        ("sampling/createMessage", json!({ "tools": [] }), 3),
        ("elicitation/create", field("string"), 2),
        ("elicitation/create", field("array"), 3),
        ("elicitation/create", json!({ "mode": "url" }), 3),
    ] {
        for (index, version) in versions.into_iter().enumerate() {
            let run = Server::greeted(version).start(legacy(1, "tools/list", json!({})));
            let verdict = run.request.check_question(method, &object(params.clone()));
            assert_eq!(verdict.is_ok(), index >= since, "{version} {method} {params}");
        }
    }
}

#[test]
fn a_modern_client_is_asked_only_standard_questions_and_only_by_three_methods() {
    for (method, question, may) in [
        ("tools/call", "elicitation/create", true),
        ("prompts/get", "elicitation/create", true),
        ("resources/read", "elicitation/create", true),
        ("tools/list", "elicitation/create", false),
        ("tools/call", "example/question", false),
    ] {
        let mut run = Server::plain().start(modern(1, method, json!({})));
        let asked = run.inputs.ask(&run.request, "q", question, Default::default());
        assert_eq!(asked.is_ok(), may, "{method} {question}");
    }
}
