//! The direct decoders agree with those that build a tree: on packets, on errors, on what is written
//! back, and on all that a user's type is told.
#![no_main]

#[path = "../../mcp-proto/tests/wire/agreement.rs"]
mod agreement;

use mcp_proto::Limits;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    agreement::check(input, Limits::default());
    agreement::check(input, Limits::default().max_depth(5));
    // Few inputs keep an envelope whole, so each is also tried as an argument, and as all of them.
    let start = br#"{"jsonrpc":"2.0","id":1,"method":"m","params":{"arguments":{"a":["#;
    agreement::check(&[start, input, br#","sixteen bytes"]}}}"#].concat(), Limits::default());
    let start = br#"{"jsonrpc":"2.0","id":1,"method":"m","params":{"arguments":{"#;
    agreement::check(&[start, input, b"}}}"].concat(), Limits::default());
});
