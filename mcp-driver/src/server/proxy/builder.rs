//! Setting a proxy up.

use std::{fmt, time::Duration};

use mcp_session::Error;

use super::{front::Configure, handle::ServerProxy, settings::Settings, upstream::Upstream};
use crate::{ClientBuilder, Connector, server::builder::ServerBuilder};

/// The settings of a [`ServerProxy`].
///
/// ```
/// use mcp_driver::{Era, ServerProxy};
///
/// let builder = ServerProxy::builder()
///     .one_client(true)
///     .client(|client| client.era(Era::Legacy))
///     .server(|server| server.max_concurrency(8));
/// ```
#[must_use]
pub struct ServerProxyBuilder {
    settings: Settings,
    client: Box<dyn FnOnce(ClientBuilder) -> ClientBuilder + Send + Sync>,
    server: Box<Configure>,
}

impl ServerProxy {
    /// A proxy with the default settings, for the server that `connector` reaches.
    pub fn new(connector: impl Connector) -> Self {
        Self::builder().build(connector)
    }

    /// A proxy's default settings, to change.
    pub fn builder() -> ServerProxyBuilder {
        let (client, server) = (Box::new(|it| it), Box::new(|it| it));
        ServerProxyBuilder { settings: Settings::default(), client, server }
    }
}

impl ServerProxyBuilder {
    /// Changes the settings of the client that talks to the upstream server, after the proxy has
    /// made its own. A handler such as [`ClientBuilder::roots`] then answers the questions that name
    /// no call, in place of the proxy's clients.
    pub fn client(
        mut self,
        change: impl FnOnce(ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        let earlier = self.client;
        self.client = Box::new(move |it| change(earlier(it)));
        self
    }

    /// Changes the settings of the server that the proxy makes, such as its middleware, after the
    /// proxy has made its own. With [`ServerBuilder::on_notification`], the clients' notifications
    /// are no longer passed on.
    pub fn server(
        mut self,
        change: impl Fn(ServerBuilder) -> ServerBuilder + Send + Sync + 'static,
    ) -> Self {
        let earlier = self.server;
        self.server = Box::new(move |it| change(earlier(it)));
        self
    }

    /// Says whether all requests are one client's, as on stdio. That client then gets the upstream
    /// server's logs, may be asked any question of a legacy server, and may take every place at the
    /// server. Default: no, since it would show one person what was meant for another.
    pub fn one_client(mut self, has_one_client: bool) -> Self {
        self.settings.has_one_client = has_one_client;
        self
    }

    /// Sets the deadline of a call that is passed on, and how long one may wait for a place at the
    /// upstream server. Default: 1 h, since clients have deadlines of their own.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.settings.call_timeout = timeout;
        self
    }

    /// Changes each failure before its text goes to a client or into a warning, such as to take
    /// secrets out. An error that the upstream server has answered a call with is passed on as it is.
    pub fn map_error(mut self, map: impl Fn(Error) -> Error + Send + Sync + 'static) -> Self {
        self.settings.map_error = Box::new(map);
        self
    }

    /// Hears of trouble that no client can be told of, such as a subscription that the upstream
    /// server has refused. It must not block. Default: a `tracing` event at the level `WARN`.
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.settings.on_warning = Box::new(warn);
        self
    }

    /// Makes the proxy. It does not connect yet.
    pub fn build(self, connector: impl Connector) -> ServerProxy {
        let upstream = Upstream::new(self.settings, |it| (self.client)(it).build(connector));
        ServerProxy::from_parts(upstream, self.server)
    }
}

impl fmt::Debug for ServerProxyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerProxyBuilder")
            .field("one_client", &self.settings.has_one_client)
            .field("call_timeout", &self.settings.call_timeout)
            .finish_non_exhaustive()
    }
}
