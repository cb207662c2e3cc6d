//! The JSON-RPC envelope.

use std::sync::Arc;

use mcp_proto::{
    ErrorCode, Frame, Json, Limits, Malformed, Message, Object, Packet, Request, RpcError, Stamp,
    Version,
};

use crate::{json, message, packet};

fn malformed(line: &str) -> Malformed {
    match Packet::decode(line.as_bytes(), &Limits::default()) {
        Packet::Malformed(malformed) => *malformed,
        other => panic!("{other:?}"),
    }
}

fn outcome(members: &str) -> Result<Object, RpcError> {
    let Message::Response(response) = message(members) else { panic!() };
    response.outcome
}

#[test]
fn a_null_error_beside_a_result_is_success() {
    assert_eq!(outcome(r#""id":1,"result":{},"error":null"#), Ok(Object::new()));
}

#[test]
fn null_params_are_no_params() {
    assert_eq!(
        message(r#""id":4,"method":"tools/list","params":null"#),
        Message::Request(Request::new(4, "tools/list", Object::new()))
    );
}

#[test]
fn an_odd_error_is_still_an_error() {
    for (error, code, text) in [
        (r#"{"code":-1,"message":null}"#, -1, ""),
        (r#"{"code":"-5"}"#, -5, ""),
        (r#""no""#, -32603, "no"),
        (r#"{"message":{"a":1}}"#, -32603, r#"{"a":1}"#),
    ] {
        assert_eq!(
            outcome(&format!(r#""id":2,"error":{error}"#)),
            Err(RpcError::new(ErrorCode(code), text))
        );
    }
}

#[test]
fn a_reply_repeats_the_id_as_it_was_written() {
    for id in [r#""7""#, "7", "7.0", "-0", "123456789012345678901234567890", r#""é\"""#] {
        let Message::Request(request) = message(&format!(r#""id":{id},"method":"ping""#)) else {
            panic!()
        };
        assert_eq!(
            Frame::result(&request.id, &Object::new(), &Stamp::default()).to_string(),
            format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#)
        );
    }
}

#[test]
fn a_broken_message_still_shows_its_id() {
    for members in [
        r#""id":5,"method":7"#,
        r#""id":5,"method":"m","params":"x""#,
        r#""id":5,"result":[]"#,
        r#""result":{"x":NaN,"id":9},"id":5"#,
        r#""id":5,"result":{"x":"#,
    ] {
        let Packet::Malformed(malformed) = packet(members) else { panic!("{members}") };
        assert_eq!(malformed.id(), Some(&5.into()), "{members}");
    }
    // The line may have been cut in the middle of a longer id.
    assert_eq!(malformed(r#"{"jsonrpc":"2.0","result":{},"id":5"#).id(), None);
}

#[test]
fn a_log_line_that_is_json_is_not_taken_for_a_reply() {
    for line in [
        r#"{"level":"info","id":1,"result":{}}"#,
        r#"{"id":1,"error":"timeout","time":5}"#,
        "[1, 2]",
        "42",
    ] {
        assert!(!malformed(line).is_response(), "{line}");
    }
}

#[test]
fn a_response_is_recovered_from_a_shared_line_and_a_request_is_not() {
    let reply = r#"{"jsonrpc":"2.0","id":1,"result":{"text":"a \\\"} { \\"}}"#;
    for line in [
        format!("Working... {reply}"),
        format!("{{\"open\": \"{reply}"),
        format!("{reply} done"),
        format!("{{\"log\":1}}{reply}"),
    ] {
        assert_eq!(malformed(&line).take_embedded().len(), 1, "{line}");
    }
    assert_eq!(malformed(&reply.repeat(2)).take_embedded().len(), 2);
    assert_eq!(malformed(r#"got {"jsonrpc":"2.0","id":1,"method":"ping"}"#).take_embedded(), []);
}

#[test]
fn a_stamp_and_a_progress_token_join_the_callers_own_meta() {
    let object = |text| json(text).into_object().unwrap();
    let call = Arc::new((
        "m".into(),
        object(r#"{"a":1,"cursor":"old","_meta":{"progressToken":7,"mine":1,"v":"forged"}}"#),
    ));
    let frame = Frame::call_with_progress(
        &2.into(),
        call,
        &object(r#"{"cursor":"new"}"#),
        &Stamp::new(object(r#"{"v":"real"}"#)),
    );
    assert_eq!(
        frame.to_string().parse::<Json>().unwrap()["params"].to_string(),
        r#"{"a":1,"cursor":"new","_meta":{"v":"real","mine":1,"progressToken":2}}"#
    );
}

#[test]
fn a_byte_that_is_not_utf_8_is_replaced_in_a_response_and_refused_in_a_request() {
    let decode = |start: &str| {
        let line = [br#"{"jsonrpc":"2.0","id":1,"#, start.as_bytes(), b"{\"text\":\"caf\xe9\"}}"];
        Packet::decode(&line.concat(), &Limits::default())
    };
    let mended = message("\"id\":1,\"result\":{\"text\":\"caf\u{fffd}\"}");
    assert_eq!(decode(r#""result":"#), mended.into());
    let Packet::Malformed(request) = decode(r#""method":"m","params":"#) else { panic!() };
    assert!(request.is_call() && request.reason().contains("UTF-8"));
}

#[test]
fn legacy_peers_declare_every_extension_but_tasks() {
    let tasks = r#""io.modelcontextprotocol/tasks":{}"#;
    for (declared, kept) in [
        (
            format!(r#"{tasks},"io.modelcontextprotocol/ui":{{}}"#),
            r#"{"extensions":{"io.modelcontextprotocol/ui":{}}}"#,
        ),
        (tasks.into(), "{}"),
    ] {
        let whole = json(&format!(r#"{{"capabilities":{{"extensions":{{{declared}}}}}}}"#));
        let mut params = whole.into_object().unwrap();
        let mut result = params.clone();
        Version::V2025_06_18.fit_params("initialize", &mut params);
        Version::V2025_06_18.fit_result("initialize", &mut result);
        assert_eq!([&params["capabilities"], &result["capabilities"]], [&json(kept); 2]);
    }
}
