//! `contract-server RUNTIME` is the far end of the contract suite, on its own stdin and stdout.

use mcp_tests::{Runtime, end_within_a_minute};

fn main() {
    end_within_a_minute();
    let runtime = Runtime::start(&std::env::args().nth(1).expect("tokio or smol"));
    runtime.block_on(mcp_testkit::contract::serve(async |it| it.serve(runtime.stdio()).await));
}
