//! The machines, each behind a wrapper that shows a checker what goes in and what comes out.

mod client;
mod server;
mod teardown;

pub use client::WatchedClient;
use mcp_proto::{Message, Packet};
pub use server::WatchedServer;
pub(crate) use teardown::WatchedTeardown;

/// The member of a request's `_meta` that says which of a watched client's calls it belongs to. A
/// result that repeats it is checked against its call.
pub(crate) const CALL: &str = "mcp-testkit/call";

/// The packets of a batch, or else the packet itself.
fn entries(packet: &mut Packet) -> &mut [Packet] {
    match packet {
        Packet::Batch(packets) => packets,
        other => std::slice::from_mut(other),
    }
}

/// What a peer would make of a frame.
fn read_back(frame: &mcp_proto::Frame) -> Vec<Option<Message>> {
    let limits = mcp_proto::Limits::default().max_depth(1000).max_message_size(usize::MAX);
    let has_break = frame.bytes().contains(&b'\n');
    let message = |packet| match packet {
        Packet::Message(message) if !has_break => Some(message),
        _ => None,
    };
    match Packet::decode(frame.bytes(), &limits) {
        Packet::Batch(packets) => packets.into_iter().map(message).collect(),
        packet => vec![message(packet)],
    }
}
