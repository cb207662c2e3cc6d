//! Fails to build, with a duplicate panic handler, if anything that the core or its example server uses links `std`.

#![no_std]

extern crate alloc;

#[expect(dead_code, reason = "it only has to compile")]
#[path = "../../../mcp-ports/examples/no_std/lamp.rs"]
mod lamp;

pub use mcp_schema;
pub use mcp_session;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unreachable!()
}
