//! The settings that put a user's code around every request and connection.

use std::sync::Arc;

use mcp_session::server::Item;

use super::{
    builder::ServerBuilder,
    caller::{Caller, ConnectionId},
    outcome::Outcome,
    state::{Call, Next},
    stop::Stop,
};

impl ServerBuilder {
    /// Adds middleware, which runs around every request. The first to be added is the outermost.
    ///
    /// It sees calls with bad arguments or an unknown name, lists, subscriptions, and what the
    /// session answers itself, such as the handshake. It can refuse a request by returning an error
    /// without running `next`, ask the client a question first, and replace the [`Outcome`].
    ///
    /// A call that asks questions or becomes a task comes through once for each round: see
    /// [`Next::is_later_round`]. The closure is cloned for each, so it can use what it has captured.
    ///
    /// ```
    /// use mcp_driver::{Server, Stop, types::Implementation};
    ///
    /// let server = Server::builder(Implementation::new("db"))
    ///     .around(async |cx, next| {
    ///         let request = cx.request();
    ///         if request.name() == Some("drop_table") && request.principal() != Some("admin") {
    ///             return Err(Stop::error("only the admin may drop a table"));
    ///         }
    ///         let outcome = next.run().await;
    ///         eprintln!("{:?} {:?}: {outcome}", request.principal(), request.method());
    ///         Ok(outcome.hide_cause())
    ///     })
    ///     .build();
    /// ```
    #[doc(alias = "middleware", alias = "layer", alias = "interceptor")]
    pub fn around<F>(
        mut self,
        middleware: impl FnOnce(Call, Next) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Outcome, Stop>> + Send + 'static,
    {
        self.hooks.around.push(Arc::new(move |cx, next| Box::pin(middleware.clone()(cx, next))));
        self
    }

    /// Shows each caller only the tools, prompts, resources and templates that `rule` allows it.
    ///
    /// To its caller, a hidden item does not exist: it is not listed, cannot be called, read,
    /// completed or subscribed to, and its changes are not announced. Lists are marked as private
    /// for caches. With several rules, each must allow an item.
    ///
    /// The rule is asked often, and must not block. If what it says of a caller changes,
    /// [announce](super::Server::announce) that the lists have. If it panics, the item is hidden.
    ///
    /// ```
    /// use mcp_driver::{Server, types::Implementation};
    ///
    /// let server = Server::builder(Implementation::new("db"))
    ///     .visible(|caller, item| item.is_read_only() || caller.principal() == Some("admin"))
    ///     .build();
    /// ```
    #[doc(alias = "filter", alias = "authorize")]
    pub fn visible(
        mut self,
        rule: impl Fn(&Caller, &Item<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        let earlier = self.hooks.visible.take();
        self.hooks.visible = Some(Box::new(move |caller, item| {
            earlier.as_ref().is_none_or(|earlier| earlier(caller, item)) && rule(caller, item)
        }));
        self
    }

    /// Calls `hook` when a connection starts, before any of its requests. It must not block.
    ///
    /// Over HTTP a connection is a legacy session, or else one modern request. A mounted server
    /// hears of the connections that start while it is mounted.
    pub fn on_connect(
        mut self,
        hook: impl Fn(ConnectionId, &Caller) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.on_connect.push(Box::new(hook));
        self
    }

    /// Calls `hook` once for each connection that has started, however it ends. It must not block.
    ///
    /// A handler that is being dropped on another thread may still be running at that moment.
    pub fn on_disconnect(
        mut self,
        hook: impl Fn(ConnectionId, &Caller) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.on_disconnect.push(Box::new(hook));
        self
    }
}
