//! A client with its thread.

use std::{fmt, ops::Deref, sync::Arc};

use mcp_driver::{ClientBuilder, Connector, Error};

use crate::{thread::DriverThread, wait::Wait};

/// A connection to one server, which is started again when it dies.
///
/// It has every method of the [async client](mcp_driver::Client), to be followed by
/// [`wait`](Wait::wait). Clones are cheap and share the connection, and any number of threads can
/// make calls at once.
///
/// Dropping the last clone cancels what is in flight, and blocks until the server has been ended in
/// order. `close().wait()` does the same and gives the report.
#[derive(Clone)]
pub struct Client {
    inner: mcp_driver::Client,
    _thread: Arc<DriverThread>,
}

impl Client {
    /// Connects with the default settings, and blocks until the server is ready.
    ///
    /// The connector is [`child`](crate::child), or any other that needs no tokio, such as
    /// `HttpConnector::smol` of `mcp-http`.
    ///
    /// # Errors
    ///
    /// It fails as [`Self::connect_with`] does.
    pub fn connect(connector: impl Connector) -> Result<Self, Error> {
        Self::connect_with(connector, |settings| settings)
    }

    /// Connects with the settings that `configure` gives, and blocks until the server is ready. After
    /// a failure nothing is left running.
    ///
    /// Handlers run on the client's thread, so one that blocks goes in [`offload`](crate::offload).
    ///
    /// # Errors
    ///
    /// It fails as [`Self::new`] and [`ready`](mcp_driver::Client::ready) do. The error carries the
    /// exit status of a child and the end of its stderr.
    pub fn connect_with(
        connector: impl Connector,
        configure: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> Result<Self, Error> {
        let client = Self::new(connector, configure)?;
        match client.ready().wait() {
            Ok(_) => Ok(client),
            Err(error) => Err(error.with_report(&client.close().wait())),
        }
    }

    /// Makes a client that connects when it is first used, which lets you take its
    /// [`events`](mcp_driver::Client::events) before anything happens.
    ///
    /// # Errors
    ///
    /// It fails if the system cannot start a thread.
    pub fn new(
        connector: impl Connector,
        configure: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> Result<Self, Error> {
        let build = |runtime| configure(mcp_driver::Client::builder()).build(connector.on(runtime));
        let (inner, _thread) = DriverThread::start(build, |client| client.close())?;
        Ok(Self { inner, _thread })
    }
}

impl Deref for Client {
    type Target = mcp_driver::Client;

    fn deref(&self) -> &mcp_driver::Client {
        &self.inner
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
