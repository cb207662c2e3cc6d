//! Strategies for proptest.
//!
//! ```
//! use mcp_testkit::strategy;
//!
//! proptest::proptest!(proptest::test_runner::Config::with_cases(20), |(it in strategy::scenario())| {
//!     it.run()?;
//! });
//! ```

use mcp_proto::{
    ErrorCode, Json, Message, Notification, Object, Request, RequestId, Response, RpcError, method,
};
use proptest::{collection, prelude::*, sample::select};

use crate::{
    Op, Scenario,
    script::{HEADER, RECORD},
};

/// Any JSON value, up to four levels deep.
pub fn json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i128>().prop_map(|whole| Json::from(whole >> (whole as u8 % 128))),
        any::<f64>().prop_map(Json::from),
        text().prop_map(Json::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let array = collection::vec(inner.clone(), 0..4).prop_map(Json::from);
        prop_oneof![array, object_of(inner).prop_map(Json::from)]
    })
}

/// The arguments that fit a tool's input schema, which are often at an edge: empty, zero, at a bound,
/// or outside ASCII. They shrink towards the simplest. If none are found, they are empty.
pub fn arguments(schema: impl Into<Json>) -> impl Strategy<Value = Object> {
    let schema = schema.into();
    collection::vec(any::<u8>(), 0..64).prop_map(move |choices| {
        let mut choices = choices.into_iter();
        crate::sim::draw(&schema, |_| choices.next().unwrap_or(0).into())
    })
}

/// Any JSON object. A tool will refuse nearly all of them, so for that use [`arguments`].
pub fn object() -> impl Strategy<Value = Object> {
    object_of(json())
}

/// Any well-formed JSON-RPC message. Its method is mostly a real one, and its payload arbitrary.
pub fn message() -> impl Strategy<Value = Message> {
    use method::*;
    let id = || {
        let string = text().prop_map(|it| RequestId::from(it.as_str()));
        prop_oneof![3 => (0..8u64).prop_map(RequestId::from), 1 => string]
    };
    let name =
        |real: Vec<&'static str>| prop_oneof![4 => select(real).prop_map_into(), 1 => text()];
    let requests =
        vec![CALL_TOOL, LIST_TOOLS, INITIALIZE, DISCOVER, PING, LISTEN, ELICIT, GET_TASK];
    let notices = vec![CANCELLED, PROGRESS, LOG, INITIALIZED, ACKNOWLEDGED, TOOLS_CHANGED];
    let error = (prop_oneof![-32_605..-32_599i64, -32_025..-32_000i64, any::<i64>()], text())
        .prop_map(|(code, message)| RpcError::new(ErrorCode(code), message));
    prop_oneof![
        (id(), name(requests), object())
            .prop_map(|(id, method, params)| Message::Request(Request::new(id, method, params))),
        (name(notices), object())
            .prop_map(|(method, params)| Message::Notification(Notification::new(method, params))),
        (id(), proptest::result::maybe_ok(object(), error))
            .prop_map(|(id, outcome)| Message::Response(Response::new(Some(id), outcome))),
    ]
}

/// Any script, for a [`drill`](crate::drill). It shrinks by whole operations.
pub fn script() -> impl Strategy<Value = Vec<u8>> {
    (any::<[u8; HEADER]>(), collection::vec(any::<[u8; RECORD]>(), 0..48))
        .prop_map(|(header, records)| [&header, records.as_flattened()].concat())
}

/// Any scenario for the built-in server.
pub fn scenario() -> impl Strategy<Value = Scenario> {
    script().prop_map(|script| Scenario::from_script(&script))
}

/// Any scenario whose requests are these, with arguments for each [drawn call](Op::drawn_call).
pub fn scenario_with(requests: Vec<Op>) -> impl Strategy<Value = Scenario> {
    script().prop_map(move |script| Scenario::from_script_with(&script, &requests))
}

fn text() -> impl Strategy<Value = String> {
    collection::vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn object_of(values: impl Strategy<Value = Json>) -> impl Strategy<Value = Object> {
    collection::vec((text(), values), 0..4).prop_map(|members| {
        members.into_iter().fold(Object::new(), |object, (key, value)| object.with(key, value))
    })
}
