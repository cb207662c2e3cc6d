//! The owner of a host's servers.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_driver::Error;

use crate::config::{Config, ServerConfig};
use crate::driver::{Shared, StatusChanges, Ticket};
use crate::machine::{Request, Saved, Servers};
use crate::registry::ToolRegistry;
use crate::status::{Reload, ServerStatus, Shutdown};

/// Owns a host's servers: their config, connections, status, reload and shutdown.
///
/// Clones are cheap and share the servers. Dropping the last one shuts them down. The
/// [crate's front page](crate) shows a provider from its start to its shutdown.
#[doc(alias = "host")]
#[derive(Clone)]
#[must_use = "dropping a provider shuts its servers down"]
pub struct Provider(Arc<Owner>);

struct Owner {
    shared: Arc<Shared>,
    registry: ToolRegistry,
}

impl Provider {
    pub(crate) fn new(shared: Arc<Shared>, registry: ToolRegistry) -> Self {
        Self(Arc::new(Owner { shared, registry }))
    }

    #[cfg(feature = "watch")]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    /// Gives the registry that has its servers' tools, for an agent loop.
    pub fn registry(&self) -> ToolRegistry {
        self.0.registry.clone()
    }

    /// Says where each server stands, in the order of their names.
    pub fn status(&self) -> Vec<ServerStatus> {
        self.0.shared.read(|machine| machine.statuses().collect())
    }

    /// Gives a stream that says where each server stands, and from then on each change.
    pub fn changes(&self) -> StatusChanges {
        StatusChanges::new(self.0.shared.clone())
    }

    /// Waits until no server is connecting or backing off, for at most `timeout`. A server that is
    /// lazy or has a saved listing is neither started nor missed.
    ///
    /// # Errors
    ///
    /// The error names each server that is not usable, with its cause. The others work all the
    /// same, and those that are late go on starting. Its kind is [`Timeout`] if one is late,
    /// [`Closed`] after a shutdown, and otherwise [`Unavailable`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future has no effect on the servers.
    ///
    /// [`Timeout`]: crate::ErrorKind::Timeout
    /// [`Closed`]: crate::ErrorKind::Closed
    /// [`Unavailable`]: crate::ErrorKind::Unavailable
    pub async fn wait_all(&self, timeout: Duration) -> Result<(), Error> {
        self.wait(Servers::All, timeout).await
    }

    /// Waits as [`Self::wait_all`] does, but only for the required servers.
    ///
    /// # Errors
    ///
    /// It fails as `wait_all` does, and as soon as one required server has failed.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future has no effect on the servers.
    pub async fn wait_required(&self, timeout: Duration) -> Result<(), Error> {
        self.wait(Servers::Required, timeout).await
    }

    async fn wait(&self, which: Servers, timeout: Duration) -> Result<(), Error> {
        let ticket = Ticket::new(self.0.shared.clone(), Request::Ready(which), Some(timeout));
        ticket.answer().await.map(drop)
    }

    /// Makes `config` the one in force, and says what that changes.
    ///
    /// It returns at once and cannot be interrupted. Servers that are changed or removed finish
    /// their calls and close, and a successor then starts with the latest config, however many
    /// reloads came in between. The servers that were [inserted](Self::insert) stay.
    ///
    /// ```
    /// use mcp_provider::{Provider, config::Reader};
    ///
    /// fn on_save(provider: &Provider, reader: &Reader) -> Result<(), Box<dyn std::error::Error>> {
    ///     // A file that cannot be read leaves the servers as they are.
    ///     let config = reader.load(".mcp.json")?;
    ///     println!("{}", provider.reload(&config)?);
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// It fails only after a shutdown, with [`Closed`](crate::ErrorKind::Closed).
    pub fn reload(&self, config: &Config) -> Result<Reload, Error> {
        let saved = self.load_saved(config);
        self.0.shared.update(|machine, now| machine.reload(now, config, saved))
    }

    /// Adds one server or replaces it, as a reload would, and leaves the others alone.
    ///
    /// It stays until it is [removed](Self::remove), whatever the config of a later reload has
    /// under its name. With the feature `server` it can be a `Server` of the host's own:
    ///
    /// ```
    /// # #[cfg(feature = "server")]
    /// # mod example {
    /// use mcp_provider::{Call, Error, Provider, Server, config::ServerConfig};
    ///
    /// async fn add_clock(provider: &Provider) -> Result<String, Error> {
    ///     let server = Server::new("clock", "1");
    ///     server.raw_tool("now", |_: Call, (): ()| async { Ok("noon") });
    ///     provider.insert("clock", ServerConfig::new(server))?;
    ///     Ok(provider.registry().call("clock__now", ()).await?.text())
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// It fails only after a shutdown. A server that cannot work has the cause in its status.
    pub fn insert(&self, name: &str, server: ServerConfig) -> Result<Reload, Error> {
        let config = Config::default().with(name, server);
        let saved = self.load_saved(&config);
        self.0.shared.update(|machine, now| machine.insert(now, &config, saved))
    }

    /// Takes one server out, as a reload would. It comes back if a later reload's config has it.
    ///
    /// # Errors
    ///
    /// It fails only after a shutdown. If there is no such server, nothing has changed.
    pub fn remove(&self, name: &str) -> Result<Reload, Error> {
        self.0.shared.update(|machine, now| machine.remove(now, name))
    }

    fn load_saved(&self, config: &Config) -> Saved {
        let Some(saved) = &self.0.shared.saved else { return Saved::new() };
        let servers = config.iter().filter_map(|(name, entry)| Some((name, entry.server().ok()?)));
        let new = servers
            .filter(|(name, it)| self.0.shared.read(|machine| machine.wants_saved(name, it)));
        new.filter_map(|(name, server)| Some((name.into(), saved.load(name, server)?))).collect()
    }

    /// Closes one server without waiting for its calls, and starts it afresh, as after a login.
    ///
    /// # Errors
    ///
    /// It fails if the server is unknown, disabled or at fault in the config, and after a shutdown.
    pub fn reconnect(&self, server: &str) -> Result<(), Error> {
        self.0.shared.update(|machine, now| machine.reconnect(now, server))
    }

    /// Cancels all calls and closes all servers at once, also those that are starting or draining.
    ///
    /// It ends within the [`shutdown_timeout`](crate::ProviderBuilder::shutdown_timeout).
    ///
    /// # Cancel safety
    ///
    /// It starts now, and goes on whether or not the future is polled. It may be called again, and
    /// then gives the same report.
    pub fn shutdown(&self) -> impl Future<Output = Shutdown> + Send + use<> {
        self.0.shut_down();
        let shared = self.0.shared.clone();
        async move { shared.finished.wait().await }
    }
}

impl Owner {
    fn shut_down(&self) {
        self.shared.update(|machine, now| machine.shutdown(now));
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.shut_down();
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.status().into_iter().map(|it| (it.name, it.state))).finish()
    }
}
