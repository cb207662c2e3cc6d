//! The contract suite on our own transports and runtimes, and the examples.

extern crate alloc;

#[path = "../../examples/no_std/lamp.rs"]
mod lamp;
#[cfg(unix)]
#[expect(dead_code, reason = "its `main` reads this process's arguments")]
#[path = "../../examples/threads/main.rs"]
mod on_threads;
#[cfg(unix)]
#[path = "../../examples/unix/main.rs"]
mod unix;
#[cfg(unix)]
#[path = "../../examples/websocket.rs"]
mod websocket;

mod blocking;
mod channels;
mod messages;
mod no_std;
mod ours;
#[cfg(unix)]
mod sockets;
#[cfg(unix)]
mod threads;

const SERVER: &str = env!("CARGO_BIN_EXE_contract-server");
