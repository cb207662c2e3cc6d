//! tokio's readiness events.

use std::sync::Arc;
#[cfg(unix)]
use std::{
    io,
    os::fd::OwnedFd,
    task::{Context, Poll},
};

#[cfg(unix)]
use mcp_driver::{Interest, Watch};
use mcp_driver::{Runtime, Tokio};
#[cfg(unix)]
use tokio::io::unix::AsyncFd;

#[derive(Debug)]
pub(crate) struct Reactor;

impl mcp_driver::Reactor for Reactor {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(Tokio::current())
    }

    #[cfg(unix)]
    fn watch(&self, fd: Arc<OwnedFd>, interest: Interest) -> io::Result<Box<dyn Watch>> {
        let events = match interest {
            Interest::Read => tokio::io::Interest::READABLE,
            Interest::Write => tokio::io::Interest::WRITABLE,
        };
        #[allow(
            deprecated,
            reason = "it is unsound only for a type that does not own its descriptor"
        )]
        let watched = Tokio::registering(|| AsyncFd::with_interest(fd, events))??;
        Ok(Box::new(Watched(watched, interest)))
    }
}

#[cfg(unix)]
struct Watched(AsyncFd<Arc<OwnedFd>>, Interest);

#[cfg(unix)]
impl Watch for Watched {
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let ready = match self.1 {
            Interest::Read => self.0.poll_read_ready(cx),
            Interest::Write => self.0.poll_write_ready(cx),
        };
        ready.map_ok(|mut guard| guard.clear_ready())
    }
}
