//! Responses that a server compresses although it was not asked to.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use mcp_http::{Delivery, ErrorKind, Limits, client::Incoming};

use crate::rig::*;

const GZIP: (&str, &str) = ("content-encoding", "gzip");

fn encoder(text: &str) -> GzEncoder<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder
}

#[test]
fn a_reply_is_read_in_pieces_of_any_size() {
    let mut rig = Rig::modern();
    for size in [1, 7, 1000] {
        let (call, sent) = (rig.call(), rig.expect("tools/call"));
        assert_eq!(sent.header("accept-encoding"), None);
        rig.head(&sent, 200, &[JSON, GZIP]);
        for piece in encoder(&sent.result(r#"{"n":1}"#)).finish().unwrap().chunks(size) {
            rig.data(&sent, piece);
        }
        rig.feed(&sent, Incoming::End);
        assert_eq!(rig.result(call)["n"].as_u64(), Some(1));
    }
}

#[test]
fn an_event_is_read_before_its_stream_ends() {
    let mut rig = Rig::modern();
    let (call, sent) = (rig.call(), rig.expect("tools/call"));
    rig.head(&sent, 200, &[SSE, GZIP]);
    let mut stream = encoder(&format!("data: {}\n\n", sent.result(r#"{"n":1}"#)));
    stream.flush().unwrap();
    rig.data(&sent, stream.get_ref());
    assert_eq!(rig.result(call)["n"].as_u64(), Some(1));
}

#[test]
fn a_reply_cannot_grow_past_the_message_limit() {
    let limits = Limits::default().max_message_size(100_000);
    let mut rig = Rig::with_limits(endpoint(), limits).discovered();
    for (kind, size) in [(JSON, 16), (JSON, usize::MAX), (SSE, usize::MAX)] {
        let (call, sent) = (rig.call(), rig.expect("tools/call"));
        let reply = sent.result(&format!(r#"{{"text":"{}"}}"#, "x".repeat(1 << 20)));
        let packed = encoder(&reply).finish().unwrap();
        assert!(packed.len() < 100_000);
        rig.head(&sent, 200, &[kind, GZIP]);
        packed.chunks(size).for_each(|piece| rig.data(&sent, piece));
        let error = rig.error(call);
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert!(rig.was_stopped(&sent));
        rig.assert_serves();
    }
}

#[test]
fn a_body_that_cannot_be_read_fails_its_call_alone() {
    let mut rig = Rig::modern();
    for (coding, words) in [
        ("gzip", "is not the gzip"),
        ("br", "compressed with `br`"),
        ("identity, GZIP", "is not the gzip"),
        ("gzip,br", "compressed with `gzip, br`"),
    ] {
        let (call, sent) = (rig.call(), rig.expect("tools/call"));
        rig.respond(&sent, 200, &[JSON, ("content-encoding", coding)], &sent.result("{}"));
        let error = rig.error(call);
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(error.delivery(), Delivery::MaybeExecuted);
        rig.assert_serves();
    }
}
