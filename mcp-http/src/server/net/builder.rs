//! Setting an endpoint up.

use std::{fmt, io, sync::Arc, time::Duration};

use mcp_driver::{Clock, Runtime, Server};

use super::{
    endpoint::{Endpoint, Settings},
    service::HttpServer,
};
use crate::server::machine::{Options, Router};
#[cfg(feature = "oauth")]
use crate::{
    Object,
    oauth::{Denial, Principal, ProtectedResource, Verifier},
    server::machine::guard::Rule,
};

/// The settings of an [`HttpServer`]. `Duration::MAX` turns a deadline off.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// use mcp_http::{Server, server::HttpServer};
///
/// fn endpoint(server: &Server, runtime: impl mcp_driver::Runtime) -> HttpServer {
///     HttpServer::builder(server, runtime)
///         .allow_origin("https://app.example")
///         .max_body_size(1 << 20)
///         .idle_timeout(Duration::from_secs(300))
///         .build()
/// }
/// ```
#[must_use]
pub struct HttpServerBuilder {
    runtime: Arc<dyn Runtime>,
    options: Options,
    settings: Settings,
    #[cfg(feature = "oauth")]
    protection: Option<(ProtectedResource, Rule)>,
}

impl HttpServer {
    /// An endpoint with the default settings, which runs handlers and sessions on `runtime`.
    pub fn new(server: &Server, runtime: impl Runtime) -> Self {
        Self::builder(server, runtime).build()
    }

    /// An endpoint's default settings, to change.
    pub fn builder(server: &Server, runtime: impl Runtime) -> HttpServerBuilder {
        let settings = Settings {
            server: server.clone(),
            path: "/mcp".into(),
            max_connections: 16_384,
            connection_timeout: Duration::from_secs(75),
            shutdown_timeout: Duration::from_secs(15),
            fill_random: Box::new(|bytes| getrandom::fill(bytes).map_err(io::Error::other)),
            #[cfg(feature = "oauth")]
            verifier: None,
        };
        HttpServerBuilder {
            runtime: Arc::new(runtime),
            options: Options::default(),
            settings,
            #[cfg(feature = "oauth")]
            protection: None,
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $group:ident.$name:ident: $value:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $value) -> Self {
            self.$group.$name = $name.into();
            self
        }
    )*};
}

impl HttpServerBuilder {
    setters! {
        /// Sets the most bytes in a request's body. Default: 16 MiB.
        options.max_body_size: usize,
        /// Sets the most requests that are open at once, streams included. One principal, session or
        /// connection may have 5/8 of them. Default: 16,384.
        options.max_streams: usize,
        /// Sets the most legacy sessions. A new one displaces an idle one. Default: 10,000.
        options.max_sessions: usize,
        /// Sets how long a request's body may take to arrive. Default: 30 s.
        options.read_timeout: Duration,
        /// Sets how long a legacy session is kept with no call and no stream. Default: 30 min.
        options.idle_timeout: Duration,
        /// Sets the time between comments on a stream, which keep proxies from closing it.
        /// Default: 15 s.
        options.keepalive: Duration,
        /// Sets the bytes that a legacy session keeps for its client to resume from, in each of three
        /// queues: changes, other notifications, and responses and questions. Default: 1 MiB.
        options.replay_size: usize,
        /// Sets how long a legacy session keeps them. Default: 5 min.
        options.replay_timeout: Duration,
        /// Sets how long a legacy client should wait before it resumes a stream. Default: 0.5 s.
        options.retry: Duration,
        /// Closes a 2025-11-25 stream after this long, for the client to resume it. That suits a
        /// proxy which limits how long a response may take. Default: never.
        options.stream_lifetime: Duration,
        /// Sets how long a shutdown waits for responses to be taken. Keep it above the server's own
        /// `shutdown_timeout`, which bounds the calls. Default: 15 s.
        settings.shutdown_timeout: Duration,
        /// Sets the most connections that `serve` holds. Others wait. Default: 16,384.
        settings.max_connections: usize,
        /// Sets how long `serve` keeps a connection that is idle, is still sending a request's head,
        /// or takes nothing of its response. Default: 75 s.
        settings.connection_timeout: Duration,
    }

    /// Sets the path that `serve` answers. A mounted endpoint answers any. Default: `/mcp`.
    pub fn path(mut self, path: &str) -> Self {
        self.settings.path = format!("/{}", path.trim_start_matches('/'));
        self
    }

    /// Accepts a `Host` besides loopback's, such as `mcp.example`, with any port. `*` accepts all,
    /// which lets a web page reach the server by rebinding its own name.
    #[doc(alias = "DNS rebinding")]
    pub fn allow_host(mut self, name: &str) -> Self {
        let host = name.parse::<http::Uri>().ok();
        self.options.hosts.push(host.as_ref().and_then(http::Uri::host).unwrap_or(name).into());
        self
    }

    /// Lets the pages of an origin, such as `https://app.example`, call from a browser. `*` lets
    /// every page do so.
    #[doc(alias = "CORS", alias = "Origin")]
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.options.origins.push(origin.trim_end_matches('/').into());
        self
    }

    /// Demands a bearer token of every request, publishes the resource's metadata and accepts its
    /// host. Handlers find the [`Principal`] among the extensions of the request's head, and
    /// sessions, tasks and `requestState` are bound to it.
    #[cfg(feature = "oauth")]
    #[doc(alias = "authorization")]
    pub fn protect(self, resource: ProtectedResource, verifier: impl Verifier + 'static) -> Self {
        self.protect_with(resource, verifier, |_, _, _| Ok(()))
    }

    /// As [`Self::protect`], with a rule that judges each request by its method and parameters. It
    /// runs before the response begins, so a client can answer its 403 by asking for more scopes.
    ///
    /// # Examples
    ///
    /// ```
    /// use mcp_http::oauth::{Error, ProtectedResource, Verifier};
    /// use mcp_http::server::{HttpServer, HttpServerBuilder};
    ///
    /// fn protect(http: HttpServerBuilder, verifier: impl Verifier + 'static) -> Result<HttpServer, Error> {
    ///     let resource = ProtectedResource::new("https://mcp.example/mcp", "https://id.example")?;
    ///     let http = http.protect_with(resource, verifier, |who, _method, params| {
    ///         if params["name"] == "deploy" { who.require(["deploy"]) } else { Ok(()) }
    ///     });
    ///     Ok(http.build())
    /// }
    /// ```
    #[cfg(feature = "oauth")]
    pub fn protect_with(
        mut self,
        resource: ProtectedResource,
        verifier: impl Verifier + 'static,
        rule: impl Fn(&Principal, &str, &Object) -> Result<(), Denial> + Send + Sync + 'static,
    ) -> Self {
        self.settings.verifier = Some(Box::new(verifier));
        self.protection = Some((resource, Box::new(rule)));
        self
    }

    /// Takes the ids of sessions from a simulated operating system.
    #[cfg(any(feature = "tokio", feature = "smol"))]
    #[doc(hidden)]
    pub fn system(mut self, system: Arc<dyn crate::system::System>) -> Self {
        self.settings.fill_random = Box::new(move |bytes| system.fill_random(bytes));
        self
    }

    /// Makes the endpoint.
    pub fn build(mut self) -> HttpServer {
        self.options.memory_budget = self.settings.server.memory_budget().clone();
        let router = Router::new(self.options);
        #[cfg(feature = "oauth")]
        let router = match self.protection {
            Some((resource, rule)) => router.protect(resource, rule),
            None => router,
        };
        HttpServer(Arc::new(Endpoint::new(router, self.settings, Clock::new(self.runtime))))
    }
}

impl fmt::Debug for HttpServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpServerBuilder").field("options", &self.options).finish_non_exhaustive()
    }
}
