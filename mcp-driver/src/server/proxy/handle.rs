//! The handle to a proxy, and the two servers that it can make.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use mcp_session::Error;

use super::{
    front::{Configure, Front},
    mirror::Mirror,
    upstream::Upstream,
};
use crate::{Client, server::state::Server};

/// Makes a [`Server`] that passes requests on to another server, which is called the upstream.
///
/// Its clients may be of either era, whichever the upstream speaks. Questions, progress,
/// cancellation and subscriptions pass through. A client's call is one call at the upstream, however
/// many questions it has, and one that may have run is not repeated when the upstream is restarted.
///
/// The server keeps the proxy's work going, so the `ServerProxy` itself may be dropped. When both
/// are gone, that work ends and the connection to the upstream closes in order.
///
/// ```no_run
/// use mcp_driver::{Connector, Error, ServerProxy};
///
/// async fn relay(upstream: impl Connector, clients: impl Connector) -> Result<(), Error> {
///     let proxy = ServerProxy::new(upstream);
///     proxy.ready().await?;
///     proxy.server().serve(clients).await
/// }
/// ```
#[doc(alias = "gateway", alias = "bridge")]
pub struct ServerProxy {
    upstream: Arc<Upstream>,
    configure: Box<Configure>,
    mirrored: OnceLock<(Server, Arc<Mirror>)>,
}

impl ServerProxy {
    pub(super) fn from_parts(upstream: Arc<Upstream>, configure: Box<Configure>) -> Self {
        Self { upstream, configure, mirrored: OnceLock::new() }
    }

    /// The server that has the upstream's tools, prompts and resources as its own, to mount or to
    /// serve. It passes no custom method on. Build a server that mounts it with
    /// [`for_proxies`](crate::ServerBuilder::for_proxies).
    ///
    /// The first use starts to connect, and does not wait. The server is empty until the upstream has
    /// given its lists, and then follows their changes. An upstream that cannot be reached is tried
    /// again with a growing delay, and keeps what it last listed.
    pub fn server(&self) -> &Server {
        &self.mirrored().0
    }

    /// Waits until [`Self::server`] has the upstream's lists.
    ///
    /// # Errors
    ///
    /// If the latest attempt to reach the upstream or to list its tools has failed, or the client is
    /// closed. The proxy goes on trying. A failure of another list is only a warning.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future stops nothing.
    pub async fn ready(&self) -> Result<(), Error> {
        self.mirrored().1.ready().await
    }

    /// Connects, and gives a server that looks like the upstream: it has its name, capabilities and
    /// instructions, and passes every method on, with lists in the upstream's own order and pages.
    ///
    /// It holds no lists of its own, so to mount a proxy or to hide some of it, use [`Self::server`].
    ///
    /// # Errors
    ///
    /// As [`Client::ready`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the proxy.
    pub async fn into_transparent(self) -> Result<Server, Error> {
        let info = self.client().ready().await?;
        Ok(Front::transparent(&self.upstream, &info, &self.configure).await)
    }

    /// The client that talks to the upstream, for its events and its status, or to close it.
    ///
    /// A legacy upstream's question about a call that is made on it directly may be taken for that
    /// of a call which the proxy has passed on.
    pub fn client(&self) -> &Client {
        self.upstream.client()
    }

    fn mirrored(&self) -> &(Server, Arc<Mirror>) {
        self.mirrored.get_or_init(|| {
            let front = Front::unnamed(&self.upstream, &self.configure);
            let mirror = Mirror::start(self.upstream.clone(), &front);
            (front.server, mirror)
        })
    }
}

impl fmt::Debug for ServerProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerProxy").field("client", self.client()).finish_non_exhaustive()
    }
}
