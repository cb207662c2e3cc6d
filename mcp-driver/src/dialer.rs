//! A connector that makes a new connection for each link.

use std::{fmt, io, sync::Arc};

use mcp_proto::Limits;
use mcp_session::{Error, ErrorKind};

use crate::{Connecting, Connector, Runtime};

/// A connector for a client that connects again whenever its link is lost and needed, with the
/// client's backoff and within its `connect_timeout`.
pub struct Dialer {
    dial: Box<dyn FnMut(Arc<dyn Runtime>, Limits) -> Connecting + Send>,
    runtime: Box<dyn Fn() -> Arc<dyn Runtime> + Send>,
}

impl Dialer {
    /// A connector that calls `dial` for each link. That makes a connection, and gives it as
    /// [`Streams`](crate::Streams) or [`Messages`](crate::Messages). It is told the limits, for a
    /// socket that gathers messages by itself. Its error becomes one of the kind
    /// [`Connect`](ErrorKind::Connect), and should name the address.
    ///
    /// `runtime` is called when the client starts, and serves every link.
    pub fn new<F, C, R>(
        mut dial: impl FnMut(Limits) -> F + Send + 'static,
        runtime: impl Fn() -> R + Send + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<C>> + Send + 'static,
        C: Connector,
        R: Runtime,
    {
        let dial = move |runtime, limits| -> Connecting {
            let dialing = dial(limits);
            Box::pin(async move {
                let opening = dialing.await.map_err(unreached)?.connect(runtime, limits);
                opening.await
            })
        };
        Self { dial: Box::new(dial), runtime: Box::new(move || Arc::new(runtime())) }
    }
}

fn unreached(error: io::Error) -> Error {
    let message = format!("the server could not be reached: {error}");
    Error::new(ErrorKind::Connect, message).with_source(error)
}

impl Connector for Dialer {
    fn runtime(&self) -> Arc<dyn Runtime> {
        (self.runtime)()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        (self.dial)(runtime, limits)
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dialer").finish_non_exhaustive()
    }
}
