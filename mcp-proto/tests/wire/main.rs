//! Decoding and encoding. CI also runs these with serde_json's `arbitrary_precision` and
//! `preserve_order` on.

mod agreement;
mod budget;
mod envelope;
mod examples;
mod json;
mod lazy;
mod lenient;
mod lines;
mod names;
mod printable;
mod shorthand;
mod types;

use mcp_proto::{Json, Limits, Message, Packet};

fn json(text: &str) -> Json {
    text.parse().unwrap()
}

/// Decodes an object's members with `"jsonrpc":"2.0"` added.
fn packet(members: &str) -> Packet {
    Packet::decode(format!(r#"{{"jsonrpc":"2.0",{members}}}"#).as_bytes(), &Limits::default())
}

fn message(members: &str) -> Message {
    match packet(members) {
        Packet::Message(message) => message,
        other => panic!("{other:?}"),
    }
}
