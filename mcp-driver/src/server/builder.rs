//! Setting a server up.

use std::{fmt, sync::Arc, time::Duration};

use mcp_proto::{
    Limits, Notification, Object, Share, Version, method,
    types::{CacheScope, Implementation, ServerCapabilities},
};
use mcp_session::{
    server::{Catalog, Options, StateKey},
    telemetry::Policy,
};

use super::{
    bus::ChangeBus,
    registration::Registration,
    replica::Membership,
    session_store::SessionStore,
    state::{
        Hooks, NotificationHandler, Server, ServerState, SubscriptionsHandler, Target, WatchHandler,
    },
    store::{MemoryTaskStore, TaskStore},
};
use crate::{capabilities::declare, setters, telemetry::Recorder};

/// The settings of a [`Server`]. `Duration::MAX` turns a deadline off.
#[must_use]
pub struct ServerBuilder {
    options: Options,
    limits: Limits,
    policy: Policy,
    pub(super) registration: Registration,
    memory_budget: Option<usize>,
    task_store: Option<Arc<dyn TaskStore>>,
    change_bus: Option<Arc<dyn ChangeBus>>,
    on_notification: Option<NotificationHandler>,
    while_subscribed: Option<WatchHandler>,
    on_subscriptions: Option<SubscriptionsHandler>,
    session_store: Option<Arc<dyn SessionStore>>,
    pub(super) hooks: Hooks,
}

impl Server {
    /// A server with the default settings and nothing to offer yet.
    ///
    /// # Panics
    ///
    /// As [`Self::builder`].
    pub fn new(name: &str, version: &str) -> Self {
        Self::builder(Implementation::new(name).version(version)).build()
    }

    /// A server's default settings, to change.
    ///
    /// # Panics
    ///
    /// If the system has no source of randomness for a key, as a `HashMap` would.
    pub fn builder(info: Implementation) -> ServerBuilder {
        let mut key = [0; 32];
        getrandom::fill(&mut key).expect("the system has a source of randomness");
        let mut options = Options::new(info, StateKey::new(key));
        options.task_lease = Duration::from_secs(15);
        ServerBuilder {
            options,
            limits: Limits::default(),
            policy: Policy::default(),
            registration: Registration::default(),
            memory_budget: None,
            task_store: None,
            change_bus: None,
            on_notification: None,
            while_subscribed: None,
            on_subscriptions: None,
            session_store: None,
            hooks: Hooks::default(),
        }
    }
}

impl Server {
    /// The store that [`ServerBuilder::session_store`] set.
    #[doc(hidden)]
    pub fn session_store(&self) -> Option<&Arc<dyn SessionStore>> {
        self.0.session_store.as_ref()
    }
}

impl ServerBuilder {
    setters! {
        /// Sets the secret that signs `requestState`, for replicas to share. Default: a random one.
        state_key: StateKey,
        /// Sets the most calls and subscriptions on one connection. Default: 1,024.
        max_in_flight: usize,
        /// Sets the most handlers that run at once for one connection. Default: 256.
        max_concurrency: usize,
        /// Sets the most input rounds of a legacy call or a task. Default: 16.
        max_rounds: u32,
        /// Sets the deadline of one run of a handler. Default: 1 h.
        call_timeout: Duration,
        /// Sets how long a client has to answer a round of questions. Default: 1 h.
        input_timeout: Duration,
        /// Sets how long a cancelled handler has to return before it is dropped. Default: 1 s.
        cancel_grace: Duration,
        /// Sets how long calls and tasks have to finish on a shutdown. Default: 10 s.
        shutdown_timeout: Duration,
        /// Sets the most items on one page of a list. Default: 1,000.
        page_size: usize,
        /// Sets how long a client may cache lists and discovery. Default: not at all.
        cache_ttl: Duration,
        /// Sets who may share a cached list. Default: private.
        cache_scope: CacheScope,
        /// Sets how long a task may run and is kept. Default: 1 h.
        task_ttl: Duration,
        /// Sets how long a client should leave between polls of a task. Default: 0.5 s. While a
        /// task's handler runs, its record is read as often, within 0.1 s and 5 s, to see whether
        /// another replica has cancelled it. With a [bus](Self::change_bus), that is left to the
        /// renewals of its lease.
        task_poll_interval: Duration,
        /// Sets how long a task stays `working` after the replica that runs its handler has died. The
        /// lease is renewed five times in that span, which is at least 1 s. A [`MemoryTaskStore`]
        /// keeps none. Default: 15 s.
        task_lease: Duration,
    }

    /// Says how to use the server, for a model to read.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.options.instructions = Some(instructions.into());
        self
    }

    /// Sets whether spans have tools' arguments and results, as `gen_ai.tool.call.arguments` and
    /// `gen_ai.tool.call.result`, and the id of an HTTP session, as `mcp.session.id`. All three can be
    /// secret. Arguments and results are cut at 16 KiB. Default: no.
    pub fn capture_content(mut self, captures: bool) -> Self {
        self.policy.captures_content = captures;
        self
    }

    /// Sets the bounds on one incoming message.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets the bytes of memory that the server may hold for all of its clients, on all transports.
    /// Past it, a request is refused before it runs, and the clients that hold most are refused first.
    /// Default: 512 MiB, or eight times the size limit of a message if that is more.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = Some(bytes);
        self
    }

    /// Speaks only these revisions.
    pub fn versions(mut self, versions: impl IntoIterator<Item = Version>) -> Self {
        self.options.versions = versions.into_iter().collect();
        self
    }

    /// Declares capabilities beyond those that follow from what has been added, such as for tools
    /// that will come only after clients have connected.
    pub fn capabilities(mut self, capabilities: ServerCapabilities) -> Self {
        declare(&mut self.options.capabilities, capabilities);
        self
    }

    /// Declares an extension, with its settings.
    pub fn extension(self, name: &str, settings: Object) -> Self {
        self.capabilities(
            ServerCapabilities::new().extensions(Object::new().with(name.to_owned(), settings)),
        )
    }

    /// Lets tools become tasks, which are kept in a default [`MemoryTaskStore`].
    pub fn tasks(self) -> Self {
        self.task_store(MemoryTaskStore::default())
    }

    /// Lets tools become tasks, which are kept in `store`.
    pub fn task_store(mut self, store: impl TaskStore) -> Self {
        self.options.max_task_size = store.size_limit();
        self.task_store = Some(Arc::new(store));
        self
    }

    /// Joins the replicas that share `bus`, so that a subscriber on any of them hears what
    /// [`Server::announce`] is told on this one, and how the tasks in a shared store change.
    ///
    /// The server begins to listen and to publish with its first connection or HTTP endpoint. While
    /// the bus is away, calls go on and subscribers hear this replica's changes. When it is back, they
    /// are told that all they have subscribed to may have changed.
    ///
    /// ```
    /// use mcp_driver::{MemoryChangeBus, Server, types::Implementation};
    ///
    /// let bus = MemoryChangeBus::default();
    /// let replica = || Server::builder(Implementation::new("notes")).change_bus(bus.clone()).build();
    /// let replicas = [replica(), replica()];
    /// ```
    pub fn change_bus(mut self, bus: impl ChangeBus) -> Self {
        self.change_bus = Some(Arc::new(bus));
        self
    }

    /// Hears a client's custom notifications, and that its roots have changed.
    pub fn on_notification<F>(
        mut self,
        handler: impl Fn(Notification) -> F + Send + Sync + 'static, // To capture, use `callback(..)`.
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.on_notification = Some(Arc::new(move |notification| Box::pin(handler(notification))));
        self
    }

    /// Keeps the legacy sessions of HTTP clients in `store`, so that they outlive this replica. With
    /// a change bus too, any replica that shares the two serves any request of such a session.
    ///
    /// Each request of a session then reads the store once, and gets 503 while the store is away.
    /// Hooks and limits that are for one connection apply to each replica's part of the session.
    pub fn session_store(mut self, store: impl SessionStore) -> Self {
        self.session_store = Some(Arc::new(store));
        self
    }

    /// Runs a future for each URI that any client is subscribed to, and drops it when none is left.
    /// It can watch the resource, and [announce](Server::announce) its changes.
    ///
    /// `watch` itself is called before the first subscriber is answered, and must not block.
    pub fn while_subscribed<F>(
        mut self,
        watch: impl Fn(Server, String) -> F + Send + Sync + 'static, // To capture, clone before `async move`.
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.while_subscribed = Some(Box::new(move |server, uri| Box::pin(watch(server, uri))));
        self
    }

    /// Calls `tell` with the URIs that one connection has subscribed to, and with those that it has
    /// left, before its client is answered. It must not block.
    #[doc(hidden)]
    pub fn on_subscriptions(
        mut self,
        tell: impl Fn(&Server, &Share, &[String], &[String]) + Send + Sync + 'static,
    ) -> Self {
        self.on_subscriptions = Some(Box::new(tell));
        self
    }

    /// The name by which programs know the server.
    #[doc(hidden)]
    pub fn server_name(&self) -> &str {
        self.options.name()
    }

    /// Makes the server.
    pub fn build(mut self) -> Server {
        self.limits = self.memory_budget.into_iter().fold(self.limits, Limits::within_budget);
        self.options.memory_budget = self.limits.budget().into();
        if self.task_store.as_ref().is_none_or(|store| store.belongs_to_one_server()) {
            self.options.task_lease = Duration::MAX;
        }
        let mut catalog = Catalog::default();
        if self.task_store.is_some() {
            for method in [method::GET_TASK, method::UPDATE_TASK, method::CANCEL_TASK] {
                catalog.set_method(method, Target::Tasks);
            }
        }
        Server(Arc::new(ServerState {
            options: Arc::new(self.options),
            limits: self.limits,
            registration: self.registration,
            recorder: Recorder::new(self.policy),
            catalog: Arc::new(catalog).into(),
            task_store: self.task_store,
            membership: self.change_bus.map(Membership::new),
            on_notification: self.on_notification,
            while_subscribed: self.while_subscribed,
            on_subscriptions: self.on_subscriptions,
            session_store: self.session_store,
            hooks: self.hooks,
            mounts: Default::default(),
            rounds: Default::default(),
            rounds_ended: Default::default(),
            principals: Default::default(),
            watches: Default::default(),
            listeners: Default::default(),
            busy_tasks: Default::default(),
            task_watchers: Default::default(),
        }))
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder")
            .field("options", &self.options)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
