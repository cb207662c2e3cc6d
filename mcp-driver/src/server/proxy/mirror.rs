//! Keeping a server's catalog the same as the lists of the server behind it.

use std::sync::Arc;

use futures_lite::future::{or, pending};
use mcp_proto::{
    ErrorCode, Object, method,
    types::{Change, ChangeFilter},
};
use mcp_session::{
    Error, ErrorKind,
    client::ServerInfo,
    server::proxy::{List, Listing, Readings, hop},
    supervisor::Backoff,
};

use super::{
    background::{Background, WeakServer},
    changes::{Changes, PATIENCE},
    front::Front,
    upstream::Upstream,
};
use crate::{
    Event,
    server::state::{Erased, Target},
    sync::Monitor,
};

pub(super) struct Mirror {
    upstream: Arc<Upstream>,
    server: WeakServer,
    relay: Erased,
    changes: Arc<Changes>,
    background: Background,
    readings: Monitor<Readings>,
}

impl Mirror {
    pub(super) fn start(upstream: Arc<Upstream>, front: &Front) -> Arc<Self> {
        let this = Arc::new(Self {
            upstream,
            server: WeakServer::new(&front.server),
            relay: front.relay.clone(),
            changes: front.changes.clone(),
            background: front.background.clone(),
            readings: Monitor::default(),
        });
        for method in [method::READ_RESOURCE, method::COMPLETE] {
            front.server.set_method(method, this.clone().if_offered());
        }
        let (follower, closed) = (this.clone(), this.upstream.client().closed());
        this.background.spawn(async move {
            let [tools, prompts, resources] = List::ALL.map(|list| follower.copy(list));
            let work = or(follower.follow(), or(tools, or(prompts, resources)));
            or(async { drop(closed.await) }, work).await;
        });
        this
    }

    /// Waits until each list has been read once, or has failed. Only the tools decide the outcome.
    pub(super) async fn ready(&self) -> Result<(), Error> {
        let closed = async {
            self.upstream.client().closed().await;
            Err(Error::new(ErrorKind::Closed, "the proxy's client is closed"))
        };
        or(closed, self.readings.wait_until(|it| it.readiness())).await
    }

    /// The handler for what no list has to name.
    fn if_offered(self: Arc<Self>) -> Target {
        Target::Handler(Arc::new(move |cx, variables| {
            match self.readings.peek(|it| hop::own_answer(cx.request(), it.server.as_deref())) {
                Some(answer) => Ok(Box::pin(std::future::ready(answer.map_err(Into::into)))),
                None => (self.relay)(cx, variables),
            }
        }))
    }

    /// Marks the lists that the server says have changed, and all when it has been started again.
    async fn follow(&self) {
        let client = self.upstream.client();
        loop {
            let info = self.connect().await;
            if self.readings.update(|it| it.subscribes_to(&info)) {
                self.listen().await;
            }
            let mut events = client.events();
            self.mark(&Change::Gap);
            while !matches!(events.next().await, Some(Event::Ready(_) | Event::Lagged(_)) | None) {}
            // A stream that has ended would be ready for ever.
            self.background.sleep(Backoff::default().first).await;
        }
    }

    /// Tries to reach the server until it is ready.
    async fn connect(&self) -> Arc<ServerInfo> {
        let mut faults = 1u32;
        loop {
            match self.upstream.client().ready().await {
                Ok(info) => return info,
                Err(error) => self.readings.update(|it| it.handle_unreachable(error)),
            }
            faults = faults.saturating_add(1);
            let seed = self.upstream.runtime().jitter_seed();
            self.background.sleep(Backoff::default().delay(faults, seed)).await;
        }
    }

    /// Follows one subscription to its end. It outlasts restarts, and tells of each with a gap.
    async fn listen(&self) {
        let overdue = async {
            self.background.sleep(PATIENCE).await;
            self.mark(&Change::Gap);
            pending().await
        };
        match or(self.upstream.client().subscribe(ChangeFilter::lists()), overdue).await {
            Ok(mut subscription) => {
                self.mark(&Change::Gap);
                while let Some(Ok(change)) = subscription.next().await {
                    self.mark(&change);
                }
            }
            Err(error) => self.upstream.settings.warn_of("cannot subscribe", error),
        }
    }

    fn mark(&self, change: &Change) {
        self.readings.update(|it| it.handle_change(change));
    }

    /// Copies one list whenever it is stale, so that a slow one holds up no other.
    async fn copy(&self, list: List) {
        let mut listing = Listing::new(list);
        let (settings, relay) = (&self.upstream.settings, Target::Handler(self.relay.clone()));
        loop {
            let due = self.readings.wait_until(|it| it.take_due(list).then_some(()));
            let expired = async {
                self.readings.wait_until(|it| it.expires(list).then_some(())).await;
                self.background.sleep(listing.ttl()).await;
            };
            or(due, expired).await;
            let outcome = self.read(list).await.map(|results| {
                let mut difference = listing.handle_results(results);
                difference.left_out.take().into_iter().for_each(|it| settings.warn(it));
                if let Some(server) = self.server.upgrade().filter(|_| !difference.is_empty()) {
                    server.edit(|catalog| difference.apply(catalog, &relay));
                }
            });
            if let Err(error) = &outcome
                && listing.handle_failure()
            {
                settings.warn_of(&format!("`{}` failed", list.methods()[0]), error.clone());
            }
            self.readings.update(|it| it.handle_outcome(list, outcome));
            self.background.sleep(listing.pause(self.upstream.runtime().jitter_seed())).await;
        }
    }

    async fn read(&self, list: List) -> Result<Vec<(&'static str, Object)>, Error> {
        let client = self.upstream.client();
        let info = client.ready().await?;
        self.changes.set_era(&self.server, info.version.era());
        self.readings.update(|it| it.server = Some(info.clone()));
        let mut results = Vec::new();
        if list.is_offered(&info.capabilities) {
            for method in list.methods() {
                match client.request(method, ()).await {
                    Ok(result) => results.push((*method, result)),
                    Err(error)
                        if error.rpc().is_some_and(|it| it.code == ErrorCode::METHOD_NOT_FOUND) => {
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(results)
    }
}
