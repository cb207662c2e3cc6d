//! Subscribing at the server for the clients, and passing its changes on.

use std::{
    collections::BTreeMap,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures_lite::future::{or, pending};
use mcp_proto::{
    Charge, Era, Share,
    types::{Change, ChangeFilter},
};
use mcp_session::server::proxy::{Action, MAX_URI_LENGTH, Peer, Purpose, Subscriptions, Uri, peer};

use super::{
    background::{Background, WeakServer},
    upstream::Upstream,
};
use crate::sync::{Latch, Mutex};

/// How long a subscription that the server does not answer holds up what waits for it.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Changes {
    upstream: Arc<Upstream>,
    background: Background,
    state: Mutex<State>,
}

struct State {
    subscriptions: Subscriptions,
    /// What ends each subscription.
    stops: BTreeMap<u64, Arc<Latch<()>>>,
    /// Those that a client's calls wait for, each with a latch that is set when they need not.
    starting: Vec<(Peer, Arc<Latch<()>>)>,
    /// What each share pays for the copies of its URIs.
    charges: BTreeMap<usize, Charge>,
}

impl Changes {
    pub(super) fn new(upstream: Arc<Upstream>, background: Background) -> Arc<Self> {
        let subscriptions = Subscriptions::new(!upstream.settings.has_one_client);
        let (stops, starting, charges) = Default::default();
        let state = Mutex::new(State { subscriptions, stops, starting, charges });
        Arc::new(Self { upstream, background, state })
    }

    pub(super) fn set_era(self: &Arc<Self>, server: &WeakServer, era: Era) {
        self.step(server, |state| state.subscriptions.handle_era(era));
    }

    /// Announces these changes to lists from now on.
    pub(super) async fn follow_lists(&self, server: WeakServer, lists: Vec<Change>) {
        let settled = Arc::<Latch<()>>::default();
        let following = self.follow(server, ChangeFilter::lists(), lists, settled.clone(), || {});
        self.background.spawn(following);
        settled.wait().await;
    }

    /// Takes a change in the subscriptions of one connection. Its requests are on their way when
    /// this returns, which is before the client is answered.
    pub(super) fn adjust(
        self: &Arc<Self>,
        server: &WeakServer,
        share: &Share,
        added: &[String],
        removed: &[String],
    ) {
        let settings = &self.upstream.settings;
        let peer = peer(Some(share), settings.has_one_client);
        if added.iter().any(|uri| uri.len() > MAX_URI_LENGTH) {
            settings.warn(format!("cannot subscribe to a URI of more than {MAX_URI_LENGTH} bytes"));
        }
        let mut is_newly_short = false;
        self.step(server, |state| {
            // A URI is copied here, into the client's subscription, and into its request.
            let weight = |uris: &[String]| uris.iter().map(|uri| 512 + 6 * uri.len()).sum();
            let charge = state.charges.entry(share.id()).or_insert_with(|| share.keep());
            charge.force(weight(added));
            charge.release(weight(removed));
            if charge.bytes() == 0 {
                state.charges.remove(&share.id());
            }
            let was_short = state.subscriptions.is_short(peer);
            let actions = state.subscriptions.handle_wants(peer, added, removed);
            is_newly_short = !was_short && state.subscriptions.is_short(peer);
            actions
        });
        if is_newly_short {
            settings
                .warn("a client has subscribed to more than its share; the rest waits for room");
        }
    }

    /// Waits for a client's own subscriptions, so that a change which its call causes is not missed.
    pub(super) async fn in_force(&self, peer: Peer) {
        let own = |(whose, latch): &(Peer, Arc<Latch<()>>)| (*whose == peer).then(|| latch.clone());
        let starting: Vec<_> = self.state.lock().starting.iter().filter_map(own).collect();
        for latch in starting {
            latch.wait().await;
        }
    }

    fn step(self: &Arc<Self>, server: &WeakServer, input: impl FnOnce(&mut State) -> Vec<Action>) {
        let mut state = self.state.lock();
        state.starting.retain(|(_, latch)| latch.get().is_none());
        let mut opening = Vec::new();
        for action in input(&mut state) {
            match action {
                Action::Open { id, uris, purpose } => {
                    let latches: [Arc<Latch<()>>; 2] = Default::default();
                    state.stops.insert(id, latches[0].clone());
                    if let Purpose::New(peer) = purpose {
                        state.starting.push((peer, latches[1].clone()));
                    }
                    opening.push((id, uris, purpose, latches));
                }
                Action::Close(id) => state.stops.get(&id).into_iter().for_each(|stop| stop.set(())),
            }
        }
        drop(state);
        for (id, uris, purpose, latches) in opening {
            self.open(server.clone(), id, &uris, purpose, latches);
        }
    }

    fn open(
        self: &Arc<Self>,
        server: WeakServer,
        id: u64,
        uris: &[Uri],
        purpose: Purpose,
        [stop, settled]: [Arc<Latch<()>>; 2],
    ) {
        let uris: Vec<_> = uris.iter().map(ToString::to_string).collect();
        let wanted: Vec<_> = uris.iter().cloned().map(Change::Resource).collect();
        let missed = if purpose == Purpose::Late { wanted.clone() } else { Vec::new() };
        let (this, ours) = (self.clone(), server.clone());
        let in_force = move || {
            missed.into_iter().for_each(|change| ours.announce(change));
            this.step(&ours, |state| state.subscriptions.handle_in_force(id));
        };
        let filter = ChangeFilter::new().uris(uris);
        let following = self.follow(server.clone(), filter, wanted, settled.clone(), in_force);
        let this = self.clone();
        self.background.spawn(async move {
            // What has arrived is passed on before a stop is heeded.
            or(following, stop.wait()).await;
            settled.set(());
            this.step(&server, |state| {
                state.stops.remove(&id);
                state.subscriptions.handle_ended(id)
            });
        });
    }

    /// Subscribes at once, and gives the future that announces what comes. A gap stands for all of
    /// `wanted`. `settled` is set when nobody should wait for the server's answer any more.
    fn follow<F: FnOnce()>(
        &self,
        server: WeakServer,
        filter: ChangeFilter,
        wanted: Vec<Change>,
        settled: Arc<Latch<()>>,
        in_force: F,
    ) -> impl Future<Output = ()> + use<F> {
        let (upstream, client) = (self.upstream.clone(), self.upstream.client().clone());
        let mut asking = Box::pin(async move { client.subscribe(filter).await });
        let early = asking.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let patience = self.background.sleep(PATIENCE);
        async move {
            let overdue = async {
                patience.await;
                settled.set(());
                pending().await
            };
            let subscribed = match early {
                Poll::Ready(subscribed) => subscribed,
                Poll::Pending => or(asking, overdue).await,
            };
            settled.set(());
            let mut subscription = match subscribed {
                Ok(subscription) => subscription,
                Err(error) => return upstream.settings.warn_of("cannot subscribe", error),
            };
            in_force();
            while let Some(Ok(change)) = subscription.next().await {
                match change {
                    Change::Gap => wanted.iter().for_each(|it| server.announce(it.clone())),
                    change => server.announce(change),
                }
            }
        }
    }
}
