//! Setting a provider up.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_driver::{Client, ClientBuilder, Clock, Connector, Error, Runtime};

use crate::config::{Config, ServerConfig};
use crate::driver::{Driver, Shared};
use crate::launch::{Hook, Hooks, Launch};
use crate::machine::{Machine, Options};
use crate::provider::Provider;
use crate::registry::ToolRegistry;
use crate::saved::{ListingStore, SavedListings};

type Connect = dyn Fn(&Launch<'_>) -> Result<Box<dyn Connector>, Error> + Send + Sync;
type Inspect = dyn Fn(&str, &Client) + Send + Sync;

/// The settings of a [`Provider`]. `Duration::MAX` turns a deadline off. Functions that are given to
/// the same method all run, in the order in which they were given.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_provider::types::{ElicitAction, ElicitResult, Implementation};
/// use mcp_provider::{Provider, ProviderBuilder, config::Config};
///
/// fn start(builder: ProviderBuilder, config: &Config) -> Provider {
///     builder
///         .startup_timeout(Duration::from_secs(60))
///         .client(|_server, client| {
///             let client = client.info(Implementation::new("my-host"));
///             client.on_elicit(|_form| async { Ok(ElicitResult::new(ElicitAction::Decline)) })
///         })
///         .start(config)
/// }
/// ```
#[must_use]
pub struct ProviderBuilder {
    runtime: Arc<dyn Runtime>,
    connect: Box<Connect>,
    options: Options,
    registry: ToolRegistry,
    store: Option<Arc<dyn ListingStore>>,
    pub(crate) hooks: Hooks,
    client: Vec<Hook<ClientBuilder>>,
    inspect: Vec<Box<Inspect>>,
}

impl Provider {
    /// Sets up a provider on any runtime. It gets a connector from `connect` whenever it starts a
    /// server that is not in this process.
    ///
    /// `connect` runs in a task of that runtime and must not block. Its error fails that server.
    /// To give servers connectors of different types, return a `Box<dyn Connector>`.
    ///
    /// The provider takes its time and its jitter from `runtime` alone, so a test on a virtual
    /// runtime runs the same way each time:
    ///
    /// ```
    /// use mcp_provider::config::{Config, ServerConfig, Stdio};
    /// use mcp_provider::{Provider, ServerState, Version};
    /// use mcp_testkit::{Peer, VirtualRuntime};
    ///
    /// let runtime = VirtualRuntime::new();
    /// let (peer, handle) = (Peer::new(Version::V2025_11_25), runtime.handle());
    /// let config = Config::default().with("fake", ServerConfig::new(Stdio::new("unused")));
    /// let provider = Provider::builder(runtime.handle(), move |_| Ok(peer.connector(handle.clone())))
    ///     .start(&config);
    ///
    /// runtime.block_on(provider.wait_all(std::time::Duration::from_secs(1)))?;
    /// assert_eq!(provider.status()[0].state, ServerState::Ready);
    /// # Ok::<(), mcp_provider::Error>(())
    /// ```
    pub fn builder<C: Connector>(
        runtime: impl Runtime + Clone,
        connect: impl Fn(&Launch<'_>) -> Result<C, Error> + Send + Sync + 'static,
    ) -> ProviderBuilder {
        ProviderBuilder {
            runtime: Arc::new(runtime.clone()),
            connect: Box::new(move |launch| match &launch.config.transport {
                #[cfg(feature = "server")]
                crate::config::Transport::InProcess(it) => {
                    Ok(Box::new(it.connector(runtime.clone())))
                }
                _ => Ok(Box::new(connect(launch)?.on(runtime.clone()))),
            }),
            options: Options::default(),
            registry: ToolRegistry::new(),
            store: None,
            hooks: Hooks::default(),
            client: Vec::new(),
            inspect: Vec::new(),
        }
    }
}

impl ProviderBuilder {
    /// Puts the servers' tools in this registry, in place of those of any earlier provider.
    pub fn registry(mut self, registry: &ToolRegistry) -> Self {
        self.registry = registry.clone();
        self
    }

    /// Saves each server's listing in `store`, and starts from the listings that are there.
    ///
    /// A server with a saved listing has its tools in the registry at once. Unless it is required, it
    /// starts only at its first call, and its own listing then takes the saved one's place. A saved
    /// tool has no hints in its annotations.
    ///
    /// A listing is used for 7 days, and only with the same config and, unless its `cacheScope` is
    /// public, the same tokens or inherited environment. Credentials that the host adds in other
    /// ways are not seen, so give each person a store of their own.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use mcp_provider::{FileListingStore, Provider, ProviderBuilder, config::Config};
    ///
    /// fn start(builder: ProviderBuilder, config: &Config) -> Provider {
    ///     builder.listing_store(Arc::new(FileListingStore::new(".cache/tools"))).start(config)
    /// }
    /// ```
    #[doc(alias("cache", "cacheScope"))]
    pub fn listing_store(mut self, store: Arc<dyn ListingStore>) -> Self {
        (self.store, self.options.saves_listings) = (Some(store), true);
        self
    }

    /// Sets how long a server has to connect and list its tools, unless its config says.
    /// Default: 30 s.
    pub fn startup_timeout(mut self, timeout: Duration) -> Self {
        self.options.startup_timeout = timeout;
        self
    }

    /// Sets how long a changed or removed server has to finish its calls. Default: 30 s.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.options.drain_timeout = timeout;
        self
    }

    /// Sets how long a server has to close, and so how long a shutdown takes at most. A child gets
    /// a third of it after its stdin is closed and a third after SIGTERM. Default: 6 s.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.options.shutdown_timeout = timeout;
        self
    }

    /// Sets how long [`ToolRegistry::list`] waits for lazy starts and refreshes. Default: 5 s.
    pub fn list_timeout(mut self, timeout: Duration) -> Self {
        self.options.list_timeout = timeout;
        self
    }

    /// Sets how long a listing is fresh if its server neither says so nor announces changes.
    /// Default: 5 min.
    pub fn default_ttl(mut self, ttl: Duration) -> Self {
        self.options.default_ttl = ttl;
        self
    }

    /// Changes the settings of each server's client, given the server's name: what the host says it
    /// is, who answers elicitation and sampling, its roots, the default call timeout, the backoff.
    #[doc(alias("elicitation", "sampling", "roots", "clientInfo"))]
    pub fn client(
        mut self,
        change: impl Fn(&str, ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        self.client.push(Box::new(change));
        self
    }

    /// Shows each new client to the host before it connects, say to read its [`Client::events`].
    pub fn inspect(mut self, look: impl Fn(&str, &Client) + Send + Sync + 'static) -> Self {
        self.inspect.push(Box::new(look));
        self
    }

    /// Changes the command of each stdio server, given its name. Unless this says otherwise, a
    /// child's stderr is kept only as the tail in its status and errors.
    #[cfg(any(unix, windows))]
    pub fn command(
        mut self,
        change: impl Fn(&str, mcp_driver::Command) -> mcp_driver::Command + Send + Sync + 'static,
    ) -> Self {
        self.hooks.command.push(Box::new(change));
        self
    }

    /// Starts all servers of `config` side by side, except those that are lazy or have a saved
    /// listing, and returns at once.
    pub fn start(self, config: &Config) -> Provider {
        let (runtime, registry) = (self.runtime.clone(), self.registry.clone());
        let saved = self
            .store
            .clone()
            .map(|it| Arc::new(SavedListings::new(it, runtime.clone(), &self.hooks)));
        let shared = registry.attach(|tools_changed| {
            Shared::new(
                Machine::new(self.options),
                Clock::new(runtime.clone()),
                saved,
                tools_changed,
            )
        });
        let provider = Provider::new(shared.clone(), registry);
        // Only a shutdown refuses a reload.
        let _ = provider.reload(config);
        let make_client =
            move |name: &str, config: &_, builder| self.make_client(name, config, builder);
        runtime.spawn(Box::pin(Driver::new(shared, Arc::new(make_client))));
        provider
    }

    /// Makes the connector by which a provider would reach this server, for a program that wants a
    /// client or a proxy of its own. [`ServerConfig::configure_client`] has the client's settings.
    ///
    /// # Errors
    ///
    /// It fails as the function given to [`Provider::builder`] does.
    pub fn connector(
        &self,
        name: &str,
        config: &ServerConfig,
    ) -> Result<Box<dyn Connector>, Error> {
        let shutdown_timeout = self.options.shutdown_timeout;
        (self.connect)(&Launch { name, config, shutdown_timeout, hooks: &self.hooks })
    }

    fn make_client(
        &self,
        name: &str,
        config: &ServerConfig,
        builder: ClientBuilder,
    ) -> Result<Client, Error> {
        let _span = tracing::info_span!("mcp.server", name).entered();
        self.runtime.check_timers()?;
        let connector = self.connector(name, config)?;
        let builder = builder.connect_timeout(self.options.startup_of(config));
        let builder = config.configure_client(builder);
        let builder = self.client.iter().fold(builder, |builder, change| change(name, builder));
        let client = builder.build(connector);
        self.inspect.iter().for_each(|look| look(name, &client));
        Ok(client)
    }
}

impl fmt::Debug for ProviderBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderBuilder")
            .field("runtime", &self.runtime)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
