//! Any pair of byte streams as a transport.

mod io;
mod lines;
mod memory;
mod pair;
#[cfg(any(windows, all(unix, feature = "server")))]
mod threads;

pub use io::{ByteRead, ByteWrite};
pub(crate) use lines::{LineReader, ReadBuffer, poll_write_lines};
pub use memory::{MemoryPipeEnd, memory_pipe};
#[cfg(feature = "server")]
pub(crate) use pair::Lines;
pub use pair::Streams;
#[cfg(any(windows, all(unix, feature = "server")))]
pub(crate) use threads::{ThreadReader, ThreadWriter};
