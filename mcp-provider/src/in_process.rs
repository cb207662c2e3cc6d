//! A server that runs in the host's own process.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use mcp_driver::{ByteRead, ByteWrite, Dialer, Runtime, Server, Streams};

use crate::config::Transport;

/// How many bytes can be on their way in each direction.
const PIPE_CAPACITY: usize = 16 << 10;

/// A [`Server`] in the host's own process, which the provider runs on its runtime and reaches in
/// memory. It is made by giving the server to [`ServerConfig::new`](crate::config::ServerConfig::new).
///
/// Only clones are equal, so a reload keeps the connection if it has a clone of the same config.
#[derive(Clone)]
pub struct InProcess(Arc<Server>);

impl InProcess {
    pub(crate) fn connector(&self, runtime: impl Runtime + Clone) -> Dialer {
        let (server, own_runtime) = (self.0.clone(), runtime.clone());
        let dial = move |_| {
            let ((near_in, far_out), (far_in, near_out)) =
                (piper::pipe(PIPE_CAPACITY), piper::pipe(PIPE_CAPACITY));
            let streams = |reader, writer| {
                let runtime = runtime.clone();
                Streams::new(End(reader), End(writer), move || runtime.clone())
            };
            let (server, far) = (server.clone(), streams(far_in, far_out));
            // However it ends, the client sees the pipe close.
            runtime.spawn(Box::pin(async move { drop(server.serve(far).await) }));
            std::future::ready(Ok(streams(near_in, near_out)))
        };
        Dialer::new(dial, move || own_runtime.clone())
    }
}

impl From<Server> for Transport {
    fn from(server: Server) -> Self {
        Self::InProcess(InProcess(Arc::new(server)))
    }
}

impl PartialEq for InProcess {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for InProcess {}

// A config could always be used across a panic, and this one only hands its server to a task.
impl std::panic::UnwindSafe for InProcess {}
impl std::panic::RefUnwindSafe for InProcess {}

impl fmt::Debug for InProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InProcess").finish_non_exhaustive()
    }
}

struct End<T>(T);

impl ByteRead for End<piper::Reader> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_drain_bytes(cx, buffer).map(Ok)
    }
}

impl ByteWrite for End<piper::Writer> {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll_fill_bytes(cx, bytes).map(|written| match written {
            0 if !bytes.is_empty() => Err(io::ErrorKind::BrokenPipe.into()),
            _ => Ok(written),
        })
    }
}
