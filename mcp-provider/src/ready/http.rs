//! From an HTTP server's config to its connector.

use std::time::Duration;

use mcp_driver::Error;
use mcp_http::{Endpoint, HttpConnector, Proxy};

use crate::builder::ProviderBuilder;
use crate::config::{Flavor, Http, tuning::set};
use crate::launch::Launch;

impl Http {
    /// Gives the server with its headers and transport, for an [`HttpConnector`].
    ///
    /// # Errors
    ///
    /// It fails if the URL or a header cannot be used.
    pub fn endpoint(&self) -> Result<Endpoint, Error> {
        let endpoint = Endpoint::new(self.url())?.flavor(match self.flavor() {
            Flavor::Detect => mcp_http::Flavor::Detect,
            Flavor::Streamable => mcp_http::Flavor::Streamable,
            Flavor::Sse => mcp_http::Flavor::Sse,
        });
        let endpoint = set(endpoint, self.tuning.keepalive, Endpoint::keepalive);
        let endpoint = set(endpoint, self.tuning.close_timeout, Endpoint::close_timeout);
        self.headers().try_fold(endpoint, |endpoint, (name, value)| endpoint.header(name, value))
    }

    /// Gives a connector to the [endpoint](Self::endpoint), with the config's certificates and
    /// proxy but no login. `new` picks the runtime, as `HttpConnector::tokio` does.
    ///
    /// # Errors
    ///
    /// It fails if the endpoint, a certificate, its key or the proxy's URL cannot be used.
    pub fn connector(
        &self,
        new: impl FnOnce(Endpoint) -> HttpConnector,
    ) -> Result<HttpConnector, Error> {
        let network = &self.network;
        let mut connector =
            set(new(self.endpoint()?), self.tuning.dial_timeout, HttpConnector::dial_timeout);
        if let Some(url) = &network.proxy {
            connector = connector.proxy(url.as_deref().map_or(Ok(Proxy::none()), Proxy::at)?);
        }
        if let Some((chain, key)) = &network.client_certificate {
            connector = connector.client_certificate(chain, key)?;
        }
        network.authorities.iter().try_fold(connector, HttpConnector::add_ca)
    }
}

impl ProviderBuilder {
    /// Changes the connector of each HTTP server, given its name: its proxy, its certificate
    /// authorities, its login. An error fails that server.
    pub fn http(
        mut self,
        change: impl Fn(&str, HttpConnector) -> Result<HttpConnector, Error> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.http.push(Box::new(change));
        self
    }
}

pub(super) fn connector(
    launch: &Launch<'_>,
    config: &Http,
    new: fn(Endpoint) -> HttpConnector,
) -> Result<HttpConnector, Error> {
    // Ending a session is a courtesy, for which a long shutdown timeout should not be spent.
    let close_timeout = (launch.shutdown_timeout / 3).min(Duration::from_secs(2));
    let close_timeout = config.tuning.close_timeout.unwrap_or(close_timeout);
    let connector = config.connector(|endpoint| new(endpoint.close_timeout(close_timeout)))?;
    #[cfg(feature = "oauth")]
    let connector = super::oauth::authorize(launch, config, connector)?;
    launch.hooks.http.iter().try_fold(connector, |connector, hook| hook(launch.name, connector))
}
