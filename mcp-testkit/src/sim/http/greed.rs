//! Other clients of the server, which keep to every limit and take all the memory that they can get.

use std::{io, sync::Arc, time::Duration};

use futures_lite::{
    AsyncWriteExt,
    future::{or, zip},
    io::{copy, sink, split},
};
use mcp_driver::{Server, Streams, internal::memory_pipe};
use mcp_proto::{Json, Object, meta};

use super::{
    network::{Network, SERVER_PORT},
    replica::PATH,
};
use crate::{
    check::stack::HttpFact,
    live::executor::Handle,
    script::pick,
    sim::{built_in::SPEND, process::Process},
    tally::reach,
};

/// Each manner asks for more than this, which is the server's budget in a crowded scenario.
pub(super) const BUDGET: usize = 16 << 20;
/// A peer leaves after this long, by which time the server should have dealt with one that is stuck.
const STAY: Duration = Duration::from_secs(100);

#[derive(Clone, Copy, Debug)]
enum Manner {
    /// It makes slow calls whose arguments take sixteen times their size once they are decoded.
    TinyValues,
    /// It opens sessions with large capabilities, and abandons them.
    Sessions,
    /// It makes many small calls over HTTP/2, keeps its window shut, and goes on with its pings.
    ShutWindow,
    /// The same, with a few calls that have large results.
    LargeResults,
    /// The same, with calls that report much.
    Reports,
    /// It begins large bodies and ends none.
    HalfBodies,
    /// It has a pair of streams on the same server, asks for much, reads nothing, and ends its input.
    Streams,
}

pub(super) fn visit(network: &Arc<Network>, process: &Process, choice: u8) {
    use Manner::*;
    let manner = pick(
        choice,
        &[TinyValues, Sessions, ShutWindow, LargeResults, Reports, HalfBodies, Streams],
    );
    let (network, server, runtime) = (network.clone(), process.server(), process.runtime.clone());
    let stranger = network.world.new_id();
    network.world.checker.note(network.world.now(), format_args!("{manner:?}"));
    network.world.record(HttpFact::StrangerComes { stranger });
    network.outside.clone().start(Box::pin(async move {
        let visit = async {
            match (manner, server) {
                (Streams, Some(server)) => over_streams(server, runtime).await,
                (Streams, None) => {}
                _ => drop(over_http(&network, manner).await),
            }
            true
        };
        let leaves = async {
            network.outside.sleep(STAY).await;
            !matches!(manner, ShutWindow | LargeResults | Reports | Streams)
        };
        let got_due = or(visit, leaves).await;
        network.world.record(HttpFact::StrangerLeaves { stranger, got_due });
    }));
}

/// Ends when the server has stopped serving it.
async fn over_streams(server: Server, runtime: Handle) {
    let ((_unread, output), (input, mut writer)) = (memory_pipe(4096), memory_pipe(4096));
    let asks = async move {
        let line = spend(BUDGET / 64, 0, 0, 0) + "\n";
        for _ in 0..200 {
            writer.write_all(line.as_bytes()).await;
        }
    };
    let _ = zip(asks, server.serve(Streams::new(input, output, move || runtime.clone()))).await;
    reach("a server gives up a client that has gone without reading");
}

/// Ends when the server has closed the connection.
async fn over_http(network: &Arc<Network>, manner: Manner) -> io::Result<()> {
    use Manner::*;
    let (body, count) = match manner {
        TinyValues => (spend(0, 0, 20_000, BUDGET / 512), 24),
        Sessions => (initialize(BUDGET / 4096), 200),
        ShutWindow => (spend(10, 0, 0, 0), 1000),
        LargeResults => (spend(BUDGET / 32, 0, 1, 0), 48),
        Reports => (spend(BUDGET / 1024, 30, 0, 0), 48),
        HalfBodies | Streams => (spend(0, 0, 0, BUDGET / 128), 80),
    };
    let socket = network.machine(&network.outside).connect_to(SERVER_PORT).await?;
    let (mut reader, mut writer) = split(socket);
    let asks = async {
        writer.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await?;
        // The setting is the first window of each stream.
        let window = if matches!(manner, TinyValues | Sessions) { 0xFF } else { 0 };
        writer.write_all(&frame(SETTINGS, 0, 0, &[0, 4, 0, 0, window, 0])).await?;
        for stream in (1..).step_by(2).take(count) {
            writer
                .write_all(&frame(HEADERS, END_HEADERS, stream, &head(matches!(manner, Sessions))))
                .await?;
            for piece in body.as_bytes().chunks(16 << 10) {
                writer.write_all(&frame(DATA, 0, stream, piece)).await?;
            }
            if !matches!(manner, HalfBodies) {
                writer.write_all(&frame(DATA, END_STREAM, stream, &[])).await?;
            }
            // The server has read it by then, and so its window is open again.
            network.outside.sleep(Duration::from_micros(1)).await;
        }
        drop(body);
        loop {
            network.outside.sleep(Duration::from_secs(5)).await;
            writer.write_all(&frame(PING, 0, 0, &[0; 8])).await?;
        }
    };
    let start = network.world.now();
    let outcome = or(asks, async { copy(&mut reader, sink()).await.map(drop) }).await;
    if matches!(manner, ShutWindow)
        && start + network.plan.connection_timeout <= network.world.now()
    {
        reach("an HTTP/2 client that keeps its window shut is timed out");
    }
    outcome
}

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload]
        .concat()
}

/// Each header as a literal that is not indexed.
fn head(is_legacy: bool) -> Vec<u8> {
    let common = [
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "localhost"),
        (":path", PATH),
        ("content-type", "application/json"),
    ];
    let modern = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", SPEND)];
    let literal = |(name, value): (&str, &str)| {
        [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
    };
    common.into_iter().chain(modern.into_iter().filter(|_| !is_legacy)).flat_map(literal).collect()
}

fn spend(size: usize, logs: u32, ms: u32, zeros: usize) -> String {
    let meta = Object::new()
        .with(meta::PROTOCOL_VERSION, "2026-07-28")
        .with(meta::CLIENT_CAPABILITIES, Object::new());
    let params =
        Object::new().with("size", size).with("logs", logs).with("ms", ms).with("_meta", meta);
    request(SPEND, params.with("padding", Json::Null), zeros)
}

fn initialize(zeros: usize) -> String {
    let capabilities = Object::new().with("padding", Json::Null);
    let params =
        Object::new().with("protocolVersion", "2025-11-25").with("capabilities", capabilities);
    request("initialize", params, zeros)
}

/// The `null` in the parameters becomes an array of zeros.
fn request(method: &str, params: Object, zeros: usize) -> String {
    let text = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
    text.replace("null", &format!("[{}0]", "0,".repeat(zeros)))
}
