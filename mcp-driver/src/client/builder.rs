//! Setting a client up.

use std::{fmt, panic::RefUnwindSafe, sync::Arc, time::Duration};

use mcp_proto::{
    Era, Limits, Object, RpcError, Version, method,
    types::{
        ClientCapabilities, ElicitRequest, ElicitResult, Implementation, LogLevel, Root, RootList,
        RootsRequest, SamplingRequest, SamplingResult,
    },
};
use mcp_session::{
    Error,
    client::{HealthCheck, Options, Session},
    supervisor::Backoff,
    telemetry::Policy,
};

use super::{
    driver::ClientDriver,
    handle::Client,
    handlers::{Answering, Handlers, RunningHandlers},
    shared::Shared,
};
use crate::{Clock, Connector, capabilities::declare, setters, telemetry::Recorder};

/// The settings of a [`Client`]. `Duration::MAX` turns a deadline off.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    options: Options,
    limits: Limits,
    memory_budget: Option<usize>,
    handlers: Handlers,
    policy: Policy,
}

impl Client {
    /// A client's default settings, to change.
    pub fn builder() -> ClientBuilder {
        let info = Implementation::new(env!("CARGO_PKG_NAME")).version(env!("CARGO_PKG_VERSION"));
        ClientBuilder {
            options: Options::new(info),
            limits: Limits::default(),
            memory_budget: None,
            handlers: Handlers::default(),
            policy: Policy::default(),
        }
    }

    /// Connects with the default settings. See [`ClientBuilder::connect`].
    ///
    /// # Errors
    ///
    /// As [`Client::ready`].
    pub async fn connect(connector: impl Connector) -> Result<Self, Error> {
        Self::builder().connect(connector).await
    }
}

impl ClientBuilder {
    setters! {
        /// Sets what the client says it is.
        info: Implementation,
        /// Sets whether a server may turn calls into tasks. Default: yes.
        tasks: bool,
        /// Sets how long silence on the era probe takes to mean a legacy server. Default: 3 s.
        probe_timeout: Duration,
        /// Sets the deadline of a whole connect. Default: 30 s.
        connect_timeout: Duration,
        /// Sets the deadline of a call, from its start or its latest progress. Default: 60 s.
        call_timeout: Duration,
        /// Sets the deadline of a call however much progress it reports. Default: 10 min.
        max_call_time: Duration,
        /// Sets how long a call's timer may pause while questions are answered. Default: 1 h.
        input_timeout: Duration,
        /// Sets the most calls and subscriptions at once. Default: 1,024.
        max_in_flight: usize,
        /// Sets the most pages of one list. Default: 1,000.
        max_pages: usize,
        /// Sets the most input rounds of one call. Default: 16.
        max_rounds: u32,
        /// Sets how restarts are spaced.
        backoff: Backoff,
        /// Turns on a probe for a server that is alive but wedged.
        health_check: HealthCheck,
        /// Asks for log messages of this level and above.
        log_level: LogLevel,
    }

    /// Sets the bounds on one incoming message.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets the bytes of memory that the client may hold of what its server sends. A reply or a list
    /// that does not fit fails its call with [`ErrorKind::Limit`](crate::ErrorKind::Limit).
    /// Default: 512 MiB, or eight times the size limit of a message if that is more.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = Some(bytes);
        self
    }

    /// Sets whether spans have tools' arguments and results, as `gen_ai.tool.call.arguments` and
    /// `gen_ai.tool.call.result`, and the id of an HTTP session, as `mcp.session.id`. All three can be
    /// secret. Arguments and results are cut at 16 KiB. Default: no.
    pub fn capture_content(mut self, captures: bool) -> Self {
        self.policy.captures_content = captures;
        self
    }

    /// Passes the causes, URIs and hosts that go to `tracing` through `redact`.
    #[doc(hidden)]
    pub fn redact(
        mut self,
        redact: impl Fn(&str) -> String + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        self.policy.redact = Some(Arc::new(redact));
        self
    }

    /// Speaks only this era. A legacy client sends no probe.
    pub fn era(self, era: Era) -> Self {
        self.versions(Version::ALL.iter().copied().filter(|version| version.era() == era))
    }

    /// Speaks only these revisions.
    pub fn versions(mut self, versions: impl IntoIterator<Item = Version>) -> Self {
        self.options.versions = versions.into_iter().collect();
        self
    }

    /// Declares capabilities beyond those that follow from the handlers, for questions that
    /// [`Self::on_request`] or [`CallFuture::on_question`](super::CallFuture::on_question) answers.
    pub fn capabilities(mut self, capabilities: ClientCapabilities) -> Self {
        declare(&mut self.options.capabilities, capabilities);
        self
    }

    /// Declares an extension, with its settings.
    pub fn extension(self, name: &str, settings: Object) -> Self {
        self.capabilities(
            ClientCapabilities::new().extensions(Object::new().with(name.to_owned(), settings)),
        )
    }

    /// Answers the server's elicitations, which are forms for the user. Fields that an answer leaves out get their defaults.
    ///
    /// Each handler runs in a task of its own, and is dropped if its question is withdrawn. Put
    /// a closure whose future uses what it has captured in [`callback`](crate::callback).
    ///
    /// ```
    /// use mcp_driver::{Client, types::ElicitResult};
    ///
    /// let builder = Client::builder().on_elicit(|request| async move {
    ///     println!("{}", mcp_driver::Printable::lines(&request.message));
    ///     Ok(ElicitResult::accept(serde_json::json!({ "confirmed": true })))
    /// });
    /// ```
    #[doc(alias = "elicitation", alias = "elicitation/create")]
    pub fn on_elicit<F>(
        mut self,
        handler: impl Fn(ElicitRequest) -> F + Send + Sync + 'static, // To capture, use `callback(..)`.
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, RpcError>> + Send + 'static,
    {
        self.options.capabilities.elicitation.get_or_insert_default().insert("form", Object::new());
        self.handlers.set(method::ELICIT, handler);
        self
    }

    /// Declares that the handler of [`Self::on_elicit`] can also send the user to a URL.
    pub fn elicit_urls(mut self) -> Self {
        self.options.capabilities.elicitation.get_or_insert_default().insert("url", Object::new());
        self
    }

    /// Answers the server's sampling requests, by running a model for it.
    #[doc(alias = "sampling", alias = "sampling/createMessage")]
    pub fn on_sample<F>(
        mut self,
        handler: impl Fn(SamplingRequest) -> F + Send + Sync + 'static, // To capture, use `callback(..)`.
    ) -> Self
    where
        F: Future<Output = Result<SamplingResult, RpcError>> + Send + 'static,
    {
        self.options.capabilities.sampling.get_or_insert_default();
        self.handlers.set(method::SAMPLE, handler);
        self
    }

    /// Declares that the handler of [`Self::on_sample`] can also let the model use tools.
    pub fn sample_with_tools(mut self) -> Self {
        self.options.capabilities.sampling.get_or_insert_default().insert("tools", Object::new());
        self
    }

    /// Names the folders in use. When they change, call [`Client::roots_changed`].
    #[doc(alias = "roots/list")]
    pub fn roots(mut self, roots: impl Fn() -> Vec<Root> + Send + Sync + 'static) -> Self {
        self.options.capabilities.roots = Some(Object::new().with("listChanged", true));
        self.handlers.set(method::LIST_ROOTS, move |_: RootsRequest| {
            std::future::ready(Ok(RootList::new(roots())))
        });
        self
    }

    /// Answers a custom request. Only a legacy server can send one.
    pub fn on_request<F>(
        mut self,
        method: &str,
        handler: impl Fn(Object) -> F + Send + Sync + 'static, // To capture, use `callback(..)`.
    ) -> Self
    where
        F: Future<Output = Result<Object, RpcError>> + Send + 'static,
    {
        self.handlers.set(method, handler);
        self
    }

    /// Offers each question that names no call to `route`, before the client's handlers.
    #[doc(hidden)]
    pub fn route_questions(
        mut self,
        route: impl Fn(&str, &Object) -> Option<Answering> + Send + Sync + 'static,
    ) -> Self {
        self.handlers.route = Some(Arc::new(route));
        self
    }

    /// Makes a client that connects when it is first used, or by [`Client::ready`].
    pub fn build(mut self, connector: impl Connector) -> Client {
        self.limits = self.memory_budget.into_iter().fold(self.limits, Limits::within_budget);
        self.options.memory_budget = self.limits.budget().into();
        let runtime = connector.runtime();
        let session = Session::new(self.options, runtime.jitter_seed());
        let shared = Arc::new(Shared::new(
            session,
            Clock::new(runtime.clone()),
            tracing::info_span!("mcp.client"),
            Recorder::new(self.policy),
        ));
        let handlers = RunningHandlers::new(self.handlers);
        runtime.spawn(Box::pin(ClientDriver::new(
            shared.clone(),
            Box::new(connector),
            self.limits,
            handlers,
        )));
        Client::new(shared)
    }

    /// Makes a client and waits until its server is ready. After a failure nothing is left running.
    ///
    /// # Errors
    ///
    /// As [`Client::ready`]. The error carries the exit status of a child and the end of its stderr.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future closes the client, and ends its child in order.
    pub async fn connect(self, connector: impl Connector) -> Result<Client, Error> {
        let client = self.build(connector);
        match client.ready().await {
            Ok(_) => Ok(client),
            Err(error) => Err(error.with_report(&client.close().await)),
        }
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("options", &self.options)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
