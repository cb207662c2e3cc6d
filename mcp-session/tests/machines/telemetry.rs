//! Which attribute has which value, and what a server tells of its requests.

use std::{collections::BTreeSet, sync::Arc};

use mcp_proto::{ErrorCode, Object, RequestId, RpcError, Version};
use mcp_session::{
    Cancellation, Error, ErrorKind,
    server::{Event, Observation},
    telemetry::*,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{object, seconds, server::*};

fn operation(method: &str, params: Value) -> Operation {
    Policy::default().operation(method, &object(params), None)
}

fn tool(name: &str) -> Operation {
    operation("tools/call", json!({ "name": name }))
}

fn shown(attributes: Attributes) -> String {
    attributes.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

fn code(code: ErrorCode) -> Ending {
    Policy::default().rpc_error(&RpcError::new(code, "why"))
}

fn tool_error() -> Ending {
    let content = json!([{ "type": "image" }, { "type": "text", "text": "why" }]);
    Policy::default().result(&object(json!({ "isError": true, "content": content })))
}

#[test]
fn a_request_has_the_attributes_of_its_method() {
    let params = object(json!({ "name": "n", "uri": "u:", "arguments": { "a": 1 } }));
    for (method, expected) in [
        ("tools/call", " gen_ai.tool.name=n gen_ai.operation.name=execute_tool"),
        ("prompts/get", " gen_ai.prompt.name=n"),
        ("resources/read", " mcp.resource.uri=u:"),
        ("resources/unsubscribe", " mcp.resource.uri=u:"),
        ("example/other", ""),
    ] {
        for (id, text) in [(RequestId::from(7), "7"), (RequestId::from("a\"b"), "a\"b")] {
            let attributes = Policy::default().operation(method, &params, Some(&id)).attributes();
            let expected = format!("mcp.method.name={method}{expected} jsonrpc.request.id={text}");
            assert_eq!(shown(attributes), expected);
        }
    }
}

#[test]
fn a_failure_has_its_type_its_status_and_its_level_in_each_role() {
    use {Role::*, Severity::*};
    let failed = |it: &str| format!("{it} otel.status_code=error otel.status_description=why");
    let codes = |code: i64| format!("rpc.status_code={code} rpc.response.status_code={code}");
    let coded = |code: i64| failed(&format!("error.type={code} {}", codes(code)));
    let kind = |kind| Policy::default().error(&Error::new(kind, "why"));
    for (ending, role, expected, level) in [
        (Ending::default(), Sender, String::new(), None),
        (tool_error(), Sender, failed("error.type=tool_error"), Some(Info)),
        (tool_error(), Receiver, failed("error.type=tool_error"), Some(Warn)),
        (code(ErrorCode::INTERNAL_ERROR), Receiver, coded(-32603), Some(Warn)),
        (code(ErrorCode::INVALID_PARAMS), Sender, coded(-32602), Some(Warn)),
        (code(ErrorCode::INVALID_PARAMS), Receiver, codes(-32602), Some(Info)),
        (code(ErrorCode::RESOURCE_NOT_FOUND), Receiver, codes(-32002), Some(Info)),
        (kind(ErrorKind::Timeout), Sender, failed("error.type=timeout"), Some(Warn)),
        (kind(ErrorKind::InvalidInput), Sender, failed("error.type=invalid_input"), Some(Warn)),
        (kind(ErrorKind::Cancelled), Receiver, failed("error.type=cancelled"), Some(Debug)),
    ] {
        assert_eq!(shown(ending.attributes(&tool("t"), role)), expected);
        assert_eq!(ending.severity(&tool("t"), role), level, "{expected}");
    }
    let probe = operation("server/discover", json!({}));
    assert_eq!(code(ErrorCode::METHOD_NOT_FOUND).severity(&probe, Receiver), Some(Debug));
}

#[test]
fn content_is_told_only_on_request_and_never_the_state_of_a_call() {
    let params = object(json!({ "name": "t", "arguments": { "a": "secret" } }));
    let link = LinkFacts::http(Some(("host".into(), 443)), Some("secret".into()));
    for captures_content in [false, true] {
        let policy = Policy { captures_content, ..Policy::default() };
        let operation = policy.operation("tools/call", &params, None);
        let result = |it| shown(policy.result(&object(it)).attributes(&operation, Role::Sender));
        assert_eq!(shown(operation.attributes()).contains(r#"{"a":"secret"}"#), captures_content);
        assert_eq!(result(json!({ "content": "secret" })).contains("secret"), captures_content);
        assert_eq!(policy.link(link.clone()).session.is_some(), captures_content);
        assert_eq!(result(json!({ "resultType": "input_required", "requestState": "s" })), "");
    }
    assert_eq!(
        shown(LinkFacts { version: Some(Version::V2025_11_25), ..link }.attributes()),
        "mcp.protocol.version=2025-11-25 network.transport=tcp network.protocol.name=http \
         server.address=host server.port=443"
    );
}

#[test]
fn a_secret_is_taken_out_of_a_cause_even_where_that_is_cut() {
    let redact: Redact = Arc::new(|text| text.replace("secret", "***"));
    let policy = Policy { redact: Some(redact), ..Policy::default() };
    let cause = policy.rpc_error(&RpcError::internal("x".repeat(MAX_CAUSE - 4) + "secret!?")).cause;
    assert!(cause.ends_with("x***!…"), "{cause}");
}

#[test]
fn context_is_read_within_bounds_and_put_in_place_of_what_was_passed_on() {
    let meta =
        json!({ "traceparent": "p", "tracestate": "s", "baggage": "b".repeat(9000), "x": "y" });
    let mut params = object(json!({ "_meta": meta }));
    let read =
        |reads_context| Policy { reads_context, ..Policy::default() }.operation("m", &params, None);
    assert_eq!(read(false).context, Object::new());
    assert_eq!(read(true).context, object(json!({ "traceparent": "p", "tracestate": "s" })));

    put_context(&mut params, &object(json!({ "traceparent": "q", "tracestate": "", "b3": "z" })));
    let meta = json!({ "traceparent": "q", "baggage": "b".repeat(9000), "x": "y" });
    assert_eq!(params, object(json!({ "_meta": meta })));
    let mut plain = Object::new();
    put_context(&mut plain, &Object::new());
    assert!(plain.is_empty());
}

#[test]
fn made_up_words_make_only_so_many_labels_and_crowd_out_no_tool_that_works() {
    let mut vocabulary = Vocabulary::default();
    let mut labels = |make: &dyn Fn(i64) -> (Operation, Ending)| {
        let label = |(operation, ending)| {
            let labels = vocabulary.label(&operation, Role::Sender, &ending);
            format!("{}: {}", labels.span_name, shown(labels.attributes))
        };
        (0..2000).map(make).map(label).collect::<BTreeSet<_>>()
    };
    let refused = labels(&|it| (tool(&format!("t{it}")), code(ErrorCode::INVALID_PARAMS)));
    let expected = "tools/call: mcp.method.name=tools/call gen_ai.tool.name=_OTHER ";
    assert!(refused.len() == 1 && refused.first().unwrap().starts_with(expected), "{refused:?}");
    let unknown =
        labels(&|it| (operation(&format!("m{it}"), json!({})), code(ErrorCode::METHOD_NOT_FOUND)));
    assert!(
        unknown.len() == 1
            && unknown.first().unwrap().starts_with("_OTHER: mcp.method.name=_OTHER ")
    );
    assert_eq!(labels(&|it| (tool(&format!("t{it}")), tool_error())).len(), 65);
    assert_eq!(labels(&|it| (tool("t0"), code(ErrorCode(it)))).len(), 65);
    assert_eq!(labels(&|it| (tool(&format!("w{it}")), Ending::default())).len(), 1025);
    assert_eq!(vocabulary.span_name(&tool("w0")), "tools/call w0");
    assert_eq!(vocabulary.span_name(&tool("w1999")), "tools/call");
}

proptest! {
    #[test]
    fn a_peers_text_is_bounded_and_printable(piece in "(?s).{1,8}", count in 1..4000usize) {
        let text = piece.repeat(count);
        let policy = Policy { captures_content: true, ..Policy::default() };
        let params = object(json!({ "name": text, "uri": text, "arguments": [text] }));
        let id = RequestId::from(text.as_str());
        let operations = ["tools/call", "resources/read", &text].map(|it| policy.operation(it, &params, Some(&id)));
        let cancelled = Cancellation::new(mcp_session::Canceller::Caller, &text).into();
        let endings = [policy.rpc_error(&RpcError::internal(&text)), policy.error(&cancelled), policy.result(&params)];
        let ends = endings.iter().flat_map(|it| it.attributes(&operations[0], Role::Sender));
        for (key, value) in operations.iter().flat_map(Operation::attributes).chain(ends) {
            let limit = match key {
                "gen_ai.tool.call.arguments" | "gen_ai.tool.call.result" => 16 << 10,
                "otel.status_description" | "mcp.resource.uri" => MAX_CAUSE,
                _ => MAX_NAME,
            };
            prop_assert!(value.len() <= limit + "…".len() && !value.contains(char::is_control), "{key}");
        }
    }
}

#[test]
fn each_request_is_seen_to_begin_and_end_whether_or_not_it_runs() {
    let mut server = Server::new(None, |it| {
        (it.max_concurrency, it.max_in_flight, it.call_timeout) = (1, 3, seconds(5));
    })
    .offering();
    server.session.observe(Policy::default());
    server.feed(legacy(1, "tools/list", json!({})));
    server.feed(modern(2, "server/discover", json!({})));
    server.feed(listen(3, json!({ "toolsListChanged": true })));
    (4..=6).for_each(|id| server.feed(call(id)));
    server.feed(cancel(5));
    server.wait(seconds(5));
    server.input(crate::packet("{"));
    server.input(crate::packet(&json!([call(7)]).to_string()));

    let seen = server.events().into_iter().filter_map(|event| match event {
        Event::Observed(serial, seen) => Some(match *seen {
            Observation::Began(operation, _) => format!("{serial} {}", operation.method),
            Observation::Ended(ending) => {
                format!("{serial} {}", ending.fault.map_or("ok".into(), Fault::name))
            }
            other => panic!("{other:?}"),
        }),
        _ => None,
    });
    assert_eq!(
        seen.collect::<Vec<_>>().join(", "),
        "1 tools/list, 1 -32602, 2 server/discover, 2 ok, 3 subscriptions/listen, 3 ok, \
         4 tools/call, 5 tools/call, 6 tools/call, 6 -32600, 5 cancelled, 4 -32603, \
         0 _OTHER, 0 -32700, 0 _OTHER, 0 -32600"
    );
}
