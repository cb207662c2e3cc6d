//! The handle to a client, and its life.

use std::{fmt, sync::Arc, time::Duration};

use mcp_proto::types::LogLevel;
use mcp_session::{Cancellation, Error, Report, client::ServerInfo, supervisor::State};

use super::{events::Events, shared::Shared};

/// A connection to one server, which is started again when it dies.
///
/// Clones are cheap and share the connection. When the last is dropped, and the last call has
/// ended, the connection closes in order.
#[derive(Clone)]
pub struct Client(Arc<Handle>);

struct Handle(Arc<Shared>);

/// Where a client stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientStatus {
    /// Where its link stands.
    pub state: State,
    /// Why the server last failed, until it is ready again.
    pub error: Option<Error>,
    /// How long it will be before the server may be started again.
    pub backoff: Option<Duration>,
}

impl Client {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self(Arc::new(Handle(shared)))
    }

    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    #[cfg(feature = "proxy")]
    pub(crate) fn runtime(&self) -> &Arc<dyn crate::Runtime> {
        self.shared().clock.runtime()
    }

    /// What the server said of itself, while it is connected.
    pub fn server(&self) -> Option<Arc<ServerInfo>> {
        self.shared().peek(|state| state.session.server().cloned())
    }

    /// Where the client stands.
    pub fn status(&self) -> ClientStatus {
        let now = self.shared().clock.now();
        self.shared().peek(|state| ClientStatus {
            state: state.session.state(),
            error: state.session.last_error().cloned(),
            backoff: state.session.resting(now),
        })
    }

    /// The memory that it may hold of what its server sends, and how much of that it holds.
    pub fn memory_budget(&self) -> &mcp_proto::MemoryBudget {
        self.shared().events.share.budget()
    }

    /// What happens from now on: connects, deaths, teardown steps, log messages and noise.
    pub fn events(&self) -> Events {
        self.shared().events.subscribe(false)
    }

    /// The same as [`Self::events`], with every message in full, arguments and secrets included.
    pub fn trace(&self) -> Events {
        self.shared().events.subscribe(true)
    }

    /// Asks for log messages of this level and above, from now on and after any restart.
    #[doc(alias = "logging/setLevel")]
    pub fn set_log_level(&self, level: LogLevel) {
        self.shared().command(|state, now| state.session.set_log_level(now, level));
    }

    /// Cancels the calls in flight and ends the server, for every clone.
    ///
    /// It starts at once and goes on whether or not the future is polled. It may be called any
    /// number of times, from any thread. The future gives how the last link ended.
    pub fn close(&self) -> impl Future<Output = Report> + Send + use<> {
        self.0.close();
        self.closed()
    }

    /// Waits until the client has closed, without closing it or keeping it open.
    pub fn closed(&self) -> impl Future<Output = Report> + Send + use<> {
        let shared = self.shared().clone();
        async move { shared.closed.wait().await }
    }
}

impl Handle {
    fn close(&self) {
        self.0.command(|state, now| state.session.close(now, Cancellation::closed()));
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("state", &self.status().state).finish_non_exhaustive()
    }
}
