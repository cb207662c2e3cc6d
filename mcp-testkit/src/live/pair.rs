//! Two ends of a connection in memory.

use mcp_driver::{Connector, Runtime, Streams, internal::memory_pipe};

/// Two connectors, joined by pipes that hold `capacity` bytes each. It works on any runtime.
///
/// ```
/// use mcp_driver::{Client, Runtime, Server};
/// use mcp_testkit::{VirtualRuntime, pair};
///
/// let runtime = VirtualRuntime::new();
/// let (near, far) = pair(runtime.handle(), 1);
/// runtime.handle().spawn(Box::pin(async { Server::new("s", "1").serve(far).await.unwrap() }));
/// runtime.block_on(async { Client::connect(near).await?.ping().await })?;
/// # Ok::<(), mcp_driver::Error>(())
/// ```
pub fn pair<R: Runtime + Clone>(runtime: R, capacity: usize) -> (impl Connector, impl Connector) {
    let ((near_in, far_out), (far_in, near_out), other) =
        (memory_pipe(capacity), memory_pipe(capacity), runtime.clone());
    (
        Streams::new(near_in, near_out, move || runtime.clone()),
        Streams::new(far_in, far_out, move || other.clone()),
    )
}
