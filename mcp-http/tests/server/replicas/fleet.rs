//! Three replicas, each with its own way to the store and the bus, which a test can break.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
    time::Duration,
};

use http::Method;
use mcp_http::{
    BoxFuture, BusListener, Call, ChangeBus, Json, MemoryChangeBus, MemorySessionStore, RpcError,
    ServerBuilder, SessionStore, Tokio,
    server::HttpServerBuilder,
    types::{Change, LogLevel, Resource},
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::fixture::{Got, LEGACY, Peer, Post, secs, tool, with_progress};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Store {
    #[default]
    Works,
    /// Each operation takes this long to take effect, and as long again to say so.
    Slow(Duration),
    Fails,
    Hangs,
}

#[derive(Default)]
pub(super) struct Faults {
    pub(super) store: Store,
    /// What the replica publishes or should hear is lost, and nobody is told.
    pub(super) loses: bool,
    /// How long it takes to publish a message.
    pub(super) publishing_takes: Duration,
    /// The size of each message that it has begun to publish.
    pub(super) published: Vec<usize>,
    /// What it should hear is held up.
    lags: bool,
    /// Its listener is to end.
    breaks: bool,
    waker: Option<Waker>,
}

#[derive(Clone)]
pub(super) struct Wire {
    pub(super) store: MemorySessionStore,
    pub(super) bus: MemoryChangeBus,
    faults: Arc<Mutex<Faults>>,
}

impl Wire {
    pub(super) fn set<T>(&self, change: impl FnOnce(&mut Faults) -> T) -> T {
        change(&mut self.faults.lock().unwrap())
    }

    /// Leaves the others as a crash would.
    pub(super) fn sever(&self) {
        self.set(|it| (it.store, it.loses) = (Store::Hangs, true));
    }

    /// Ends the loss of messages as a real bus does, by ending its listener.
    pub(super) fn reconnect(&self) {
        self.set(|it| (it.loses, it.breaks) = (false, true));
        self.set(|it| it.waker.take()).unwrap().wake();
    }

    pub(super) fn lag(&self, lags: bool) {
        self.set(|it| it.lags = lags);
        self.set(|it| it.waker.take()).into_iter().for_each(Waker::wake);
    }

    async fn reach<'a, T>(
        &self,
        operation: impl FnOnce() -> BoxFuture<'a, Result<T, RpcError>>,
    ) -> Result<T, RpcError> {
        match self.set(|it| it.store) {
            Store::Works => operation().await,
            Store::Slow(delay) => {
                sleep(delay).await;
                let outcome = operation().await;
                sleep(delay).await;
                outcome
            }
            Store::Fails => Err(RpcError::internal("connection refused")),
            Store::Hangs => pending().await,
        }
    }
}

impl SessionStore for Wire {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, RpcError>> {
        Box::pin(self.reach(|| self.store.get(id)))
    }

    fn replace<'a>(
        &'a self,
        id: &'a str,
        expected: Option<&'a [u8]>,
        new: Option<&'a [u8]>,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, RpcError>> {
        Box::pin(self.reach(move || self.store.replace(id, expected, new, ttl)))
    }
}

impl ChangeBus for Wire {
    fn publish<'a>(&'a self, to: &'a str, bytes: &'a [u8]) -> BoxFuture<'a, Result<(), RpcError>> {
        self.set(|it| it.published.push(bytes.len()));
        match self.set(|it| (it.loses, it.publishing_takes)) {
            (true, _) => Box::pin(async { Ok(()) }),
            (false, Duration::ZERO) => self.bus.publish(to, bytes),
            (false, delay) => Box::pin(async move {
                sleep(delay).await;
                self.bus.publish(to, bytes).await
            }),
        }
    }

    fn listen<'a>(
        &'a self,
        topics: &'a [&'a str],
    ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>> {
        Box::pin(async { Ok(Box::new(Ear(self.clone(), self.bus.listen(topics).await?)) as _) })
    }
}

struct Ear(Wire, Box<dyn BusListener>);

impl BusListener for Ear {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        self.0.set(|it| it.waker = Some(cx.waker().clone()));
        if self.0.set(|it| it.lags) {
            return Poll::Pending;
        }
        while !self.0.set(|it| std::mem::take(&mut it.breaks)) {
            match self.1.poll_next(cx) {
                Poll::Ready(Some(_)) if self.0.set(|it| it.loses) => {}
                other => return other,
            }
        }
        Poll::Ready(None)
    }
}

pub(super) struct Fleet {
    pub(super) peers: [Peer; 3],
    pub(super) wires: [Wire; 3],
    _watchdog: mcp_testkit::Watchdog,
}

impl Fleet {
    pub(super) async fn new() -> Self {
        Self::with(|settings| settings, |builder| builder).await
    }

    pub(super) async fn with(
        settings: impl Fn(ServerBuilder) -> ServerBuilder,
        set_up: impl Fn(HttpServerBuilder) -> HttpServerBuilder,
    ) -> Self {
        let _watchdog = mcp_testkit::Watchdog::start();
        let (store, bus) = (MemorySessionStore::new(Tokio::current()), MemoryChangeBus::default());
        let wire = |_| Wire { store: store.clone(), bus: bus.clone(), faults: Arc::default() };
        let wires: [Wire; 3] = std::array::from_fn(wire);
        let peers = wires.clone().map(|wire| {
            let shared = |it| settings(it).session_store(wire.clone()).change_bus(wire);
            let peer = Peer::with_settings(shared, &set_up);
            for uri in ["a://1", "a://2"] {
                peer.server.resource(Resource::new(uri, uri), |_: Call, ()| async { Ok("") });
            }
            peer.server.raw_tool("chatty", |cx: Call, ()| async move {
                cx.log(LogLevel::Info, "info");
                cx.log(LogLevel::Error, "error");
                Ok(cx.request().client_info().unwrap().name)
            });
            peer
        });
        settle().await;
        Self { peers, wires, _watchdog }
    }

    /// Opens a session on the first replica, and gives its client's way to each.
    pub(super) async fn session(&self) -> [Peer; 3] {
        self.join(&self.open(LEGACY).await)
    }

    pub(super) async fn open(&self, version: &str) -> String {
        let got = self.peers[0].send(Post::initialize(version)).await;
        got.header("mcp-session-id").unwrap().into()
    }

    pub(super) fn join(&self, id: &str) -> [Peer; 3] {
        self.peers.each_ref().map(|peer| peer.header("mcp-session-id", id))
    }

    pub(super) fn set_store(&self, store: Store) {
        self.wires.iter().for_each(|wire| wire.set(|it| it.store = store));
    }

    /// Has the store lose a session.
    pub(super) async fn lose(&self, id: &str) {
        let store = &self.wires[0].store;
        let record = store.get(id).await.unwrap();
        assert!(store.replace(id, record.as_deref(), None, secs(1)).await.unwrap());
    }

    /// All that the handlers of all replicas have noted.
    pub(super) fn diary(&self) -> Vec<&'static str> {
        self.peers.iter().flat_map(|peer| peer.diary.entries()).collect()
    }
}

/// Lets every task run until it waits, which is when the paused clock moves.
pub(super) async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

impl Peer {
    pub(super) async fn listen(&self) -> Got {
        self.send(Post::bare(Method::GET)).await
    }

    pub(super) async fn slow(&self, seconds: u64) -> Got {
        self.call(with_progress(tool("slow", json!({ "seconds": seconds })))).await
    }

    pub(super) async fn cancel(&self) -> Got {
        self.send(Post::notification("notifications/cancelled", json!({ "requestId": 1 }))).await
    }

    pub(super) async fn subscribe(&self, uri: &str) -> Got {
        self.send(Post::legacy("resources/subscribe", json!({ "uri": uri }))).await
    }

    pub(super) async fn accept(&self, question: &Json) -> Got {
        let id = serde_json::Value::from(question["id"].clone());
        let result = json!({ "action": "accept", "content": {} });
        self.send(Post::raw(json!({ "jsonrpc": "2.0", "id": id, "result": result }))).await
    }

    pub(super) fn update(&self, uri: &str) {
        self.server.announce(Change::Resource(uri.into()));
    }
}

impl Got {
    /// The URI or else the method of each message, until the stream ends or is silent for 10 s.
    pub(super) async fn news(&mut self) -> Vec<String> {
        let mut all = Vec::new();
        while let Ok(Some(it)) = timeout(secs(10), self.next()).await {
            all.push(it["params"]["uri"].as_str().or(it["method"].as_str()).unwrap().into());
        }
        all
    }

    /// Reads one message and disconnects. Gives the id to resume from.
    pub(super) async fn cut(mut self) -> String {
        self.next().await.unwrap();
        self.last_id
    }
}
