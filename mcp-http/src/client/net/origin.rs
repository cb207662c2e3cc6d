//! DNS, TCP and TLS for a protocol other than HTTP, so that `mcp-redis` trusts what the client does.

use std::{fmt, io, sync::Arc, time::Duration};

use futures_lite::{AsyncRead, AsyncWrite};
use http::Uri;
use mcp_driver::{Clock, Time};
use mcp_session::Error;

use super::dial::{Dialer, Settings};
use crate::{
    client::machine::Proxy,
    deadline::within,
    system::{System, native::Native},
};

/// A host and port to open sockets to, never through a proxy. The scheme `https` stands for TLS.
#[derive(Clone)]
pub struct Origin {
    uri: Uri,
    dialer: Dialer,
}

impl Origin {
    /// An origin for the tokio runtime that the caller is on. It panics outside one.
    #[cfg(feature = "tokio")]
    pub fn tokio(uri: Uri) -> Self {
        Self::new(uri, Arc::new(Native::Tokio))
    }

    /// An origin for smol's global executor.
    #[cfg(feature = "smol")]
    pub fn smol(uri: Uri) -> Self {
        Self::new(uri, Arc::new(Native::Smol))
    }

    fn new(uri: Uri, system: Arc<dyn System>) -> Self {
        let (clock, (tls, headers)) = (Clock::new(system.runtime()), Default::default());
        let (proxy, timeout) = (Proxy::none(), Duration::MAX);
        let settings = Arc::new(Settings { system, proxy, tls, headers, timeout });
        Self { uri, dialer: Dialer { settings, clock } }
    }

    /// The clock of its runtime.
    pub fn clock(&self) -> &Clock {
        &self.dialer.clock
    }

    /// The output of `work`, or `None` if `deadline` comes first.
    pub async fn until<T>(&self, deadline: Time, work: impl Future<Output = T>) -> Option<T> {
        within(self.clock(), deadline.since(self.clock().now()), work).await
    }

    /// Trusts the authorities in this PEM text, beside the platform's.
    ///
    /// # Errors
    ///
    /// As `HttpConnector::add_ca`.
    pub fn add_ca(&mut self, pem: &[u8]) -> Result<(), Error> {
        Arc::make_mut(&mut self.dialer.settings).tls.add_roots(pem)
    }

    /// Shows this certificate when the server asks for one.
    ///
    /// # Errors
    ///
    /// As `HttpConnector::client_certificate`.
    pub fn identify(&mut self, chain: &[u8], key: &[u8]) -> Result<(), Error> {
        Arc::make_mut(&mut self.dialer.settings).tls.identify(&self.uri, chain, key)
    }

    /// Opens a socket, with no deadline.
    ///
    /// # Errors
    ///
    /// If DNS, TCP or TLS fails.
    pub async fn open(&self) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        self.dialer.open(&self.uri, &[]).await
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Origin").field(&self.uri).finish()
    }
}
