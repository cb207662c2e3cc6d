//! A client's way to a server in the same process.

use std::{fmt, sync::Arc};

use mcp_proto::Limits;

use crate::{Connecting, Connector, Runtime, Server, Streams, stream::memory_pipe};

/// The bytes that each direction holds, as many as a pipe of Linux.
const CAPACITY: usize = 64 * 1024;

/// A client's connector to a server in the same process, as for a test. The stdio crates make one
/// with `in_memory`.
///
/// Messages are encoded and decoded as on stdio. Each link is served by a task on the client's
/// runtime, which ends when the client closes or is dropped.
pub struct InMemory {
    server: Server,
    principal: Option<Arc<str>>,
    runtime: Box<dyn Fn() -> Arc<dyn Runtime> + Send>,
}

impl InMemory {
    /// A connector to `server`. `runtime` is called when the client starts.
    pub fn new<R: Runtime>(server: &Server, runtime: impl Fn() -> R + Send + 'static) -> Self {
        let runtime = Box::new(move || Arc::new(runtime()) as _);
        Self { server: server.clone(), principal: None, runtime }
    }

    /// Has the server take the client's requests to be from `principal`.
    ///
    /// Call it before [`on`](Connector::on) or boxing. After those the name means
    /// [`Connector::with_principal`], which is for a server's end and which a client refuses.
    #[must_use]
    pub fn with_principal(self, principal: &str) -> Self {
        Self { principal: Some(principal.into()), ..self }
    }
}

impl Connector for InMemory {
    fn runtime(&self) -> Arc<dyn Runtime> {
        (self.runtime)()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let end = |reader, writer| {
            let runtime = runtime.clone();
            Streams::new(reader, writer, move || runtime.clone())
        };
        let ((near_in, far_out), (far_in, near_out)) =
            (memory_pipe(CAPACITY), memory_pipe(CAPACITY));
        let (server, far) = (self.server.clone(), end(far_in, far_out));
        let far: Box<dyn Connector> = match &self.principal {
            Some(principal) => Box::new(far.with_principal(principal)),
            None => Box::new(far),
        };
        // The client reports a link that breaks.
        runtime.spawn(Box::pin(async move { drop(server.serve(far).await) }));
        end(near_in, near_out).connect(runtime, limits)
    }
}

impl fmt::Debug for InMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InMemory").field("principal", &self.principal).finish_non_exhaustive()
    }
}
