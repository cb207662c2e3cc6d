//! The server that a proxy's clients see.

use std::{sync::Arc, time::Duration};

use mcp_proto::types::Implementation;
use mcp_session::{
    client::ServerInfo,
    server::proxy::{List, hop},
};

use super::{
    background::{Background, WeakServer},
    changes::Changes,
    notices,
    relay::Relay,
    upstream::{INPUT_TIMEOUT, MAX_ROUNDS, Upstream},
};
use crate::server::{
    builder::ServerBuilder,
    state::{Erased, Server, Target},
};

/// The user's changes to the server's settings.
pub(super) type Configure = dyn Fn(ServerBuilder) -> ServerBuilder + Send + Sync;

impl ServerBuilder {
    /// Suits the server to having [proxies](crate::ServerProxy::server) mounted, by giving it a
    /// proxy's own [`input_timeout`](Self::input_timeout) of 10 min and
    /// [`max_rounds`](Self::max_rounds) of 1,024.
    ///
    /// A proxy puts questions one at a time, so each takes a round. With a longer timeout, a question
    /// would stay open with the client after the upstream has been refused.
    pub fn for_proxies(self) -> Self {
        self.input_timeout(INPUT_TIMEOUT).max_rounds(MAX_ROUNDS)
    }
}

/// A server with nothing in its catalog yet, and the parts that work for it.
pub(super) struct Front {
    pub(super) server: Server,
    /// The handler that passes a request on.
    pub(super) relay: Erased,
    pub(super) changes: Arc<Changes>,
    pub(super) background: Background,
}

impl Front {
    /// A server that has a name of its own, since it may be used before the other is ready. For the
    /// same reason it declares every list.
    pub(super) fn unnamed(upstream: &Arc<Upstream>, configure: &Configure) -> Self {
        let offers = hop::server_capabilities(None);
        Self::new(upstream, Server::builder(own_name()).capabilities(offers), configure)
    }

    /// A server that looks like the one behind it, and passes every request on.
    pub(super) async fn transparent(
        upstream: &Arc<Upstream>,
        info: &ServerInfo,
        configure: &Configure,
    ) -> Server {
        let Self { server, relay, changes, .. } =
            Self::new(upstream, introduction(info), configure);
        changes.set_era(&WeakServer::new(&server), info.version.era());
        let announced = List::ALL.into_iter().filter(|list| list.is_announced(&info.capabilities));
        let announced: Vec<_> = announced.map(List::change).collect();
        if !announced.is_empty() {
            changes.follow_lists(WeakServer::new(&server), announced).await;
        }
        server.set_method("*", Target::Handler(relay));
        server
    }

    fn new(upstream: &Arc<Upstream>, builder: ServerBuilder, configure: &Configure) -> Self {
        let (background, owner) = Background::new(upstream.runtime().clone());
        let changes = Changes::new(upstream.clone(), background.clone());
        let resources = changes.clone();
        let builder = builder
            .call_timeout(Duration::MAX)
            .for_proxies()
            .memory_budget(upstream.client().memory_budget().size())
            .on_notification(notices::to_server(upstream.clone()));
        let builder = configure(builder).on_subscriptions(move |server, share, added, removed| {
            // The server has this hook for as long as it lives.
            let _owner = &owner;
            resources.adjust(&WeakServer::new(server), share, added, removed);
        });
        let server = builder.build();
        if upstream.settings.has_one_client {
            let events = upstream.client().events();
            background.spawn(notices::to_only_client(events, WeakServer::new(&server)));
        }
        let relay = Relay::new(upstream.clone(), changes.clone(), background.clone());
        let relay: Erased = Arc::new(move |cx, _| Ok(Box::pin(relay.clone().serve(cx))));
        Self { server, relay, changes, background }
    }
}

fn own_name() -> Implementation {
    Implementation::new("mcp-proxy").version(env!("CARGO_PKG_VERSION"))
}

fn introduction(info: &ServerInfo) -> ServerBuilder {
    let capabilities = hop::server_capabilities(Some(info));
    let builder = Server::builder(info.implementation.clone().unwrap_or_else(own_name));
    info.instructions.iter().fold(builder.capabilities(capabilities), ServerBuilder::instructions)
}
