//! Fails to build, with a duplicate panic handler, if anything that the core uses links `std`.

#![no_std]

pub use mcp_schema;
pub use mcp_session;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unreachable!()
}
