//! The machines, one behaviour at a time, in virtual time.

mod child;
mod client;
mod client_budget;
mod client_calls;
mod client_deadlines;
mod client_health;
mod client_inbound;
mod client_links;
mod client_orphans;
mod client_probe;
mod client_questions;
mod client_requests;
mod client_results;
mod client_subscriptions;
mod client_tasks;
#[cfg(feature = "server")]
mod cost;
mod errors;
mod id_map;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod server_backlog;
#[cfg(feature = "server")]
mod server_budget;
#[cfg(feature = "server")]
mod server_bus;
#[cfg(feature = "server")]
mod server_calls;
#[cfg(feature = "server")]
mod server_catalog;
#[cfg(feature = "server")]
mod server_changes;
#[cfg(feature = "server")]
mod server_dispatcher;
#[cfg(feature = "server")]
mod server_handshake;
#[cfg(feature = "server")]
mod server_leases;
#[cfg(feature = "server")]
mod server_questions;
#[cfg(feature = "server")]
mod server_requests;
#[cfg(feature = "server")]
mod server_task_records;
#[cfg(feature = "server")]
mod server_tasks;
mod streams;
mod supervisor;
mod teardown;
#[cfg(feature = "server")]
mod telemetry;

use std::time::Duration;

use mcp_proto::{Json, Limits, Object, Packet};
use mcp_session::Transmit;
use serde_json::Value;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The turns of a loop that must come to rest, so that a machine which spins fails and never hangs.
fn turns() -> impl Iterator<Item = ()> {
    (0..).map(|turn| assert!(turn < 20_000, "the machine never comes to rest"))
}

fn object(value: Value) -> Object {
    Json::from(value).into_object().unwrap()
}

fn packet(text: &str) -> Packet {
    Packet::decode(text.as_bytes(), &Limits::default())
}

/// A message with `"jsonrpc":"2.0"` added.
fn message(mut value: Value) -> Packet {
    value["jsonrpc"] = "2.0".into();
    packet(&value.to_string())
}

fn frames(transmits: impl Iterator<Item = Transmit>) -> Vec<Value> {
    let read =
        |(it, ()): (Transmit, ())| Some(serde_json::from_slice(it.frame()?.bytes()).unwrap());
    transmits.zip(turns()).filter_map(read).collect()
}
