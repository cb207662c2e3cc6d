//! A server on a virtual runtime that has one thread, with a client that writes its own messages.

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use mcp_driver::{
    BoxFuture, Connecting, Connection, Connector, Limits, Object, Runtime, Server, ServerBuilder,
    Transport, method, types::Implementation,
};
use mcp_testkit::VirtualRuntime;

use crate::raw::Raw;

/// A virtual runtime that says that it has one thread, and counts its tasks.
#[derive(Clone, Debug)]
pub(crate) struct OneThread {
    pub(crate) inner: Arc<dyn Runtime>,
    pub(crate) tasks: Arc<AtomicU64>,
    /// The seconds for which handlers have blocked the thread.
    pub(crate) blocked: Arc<AtomicU64>,
    pub(crate) has_budget: Arc<AtomicBool>,
}

impl OneThread {
    pub(crate) fn new(runtime: &VirtualRuntime) -> Self {
        let (tasks, blocked) = Default::default();
        Self {
            inner: Arc::new(runtime.handle()),
            tasks,
            blocked,
            has_budget: Arc::new(true.into()),
        }
    }

    fn blocked(&self) -> Duration {
        Duration::from_secs(self.blocked.load(Relaxed))
    }

    pub(crate) fn serving(
        &self,
        server: &Server,
        link: Box<dyn Transport>,
    ) -> BoxFuture<'static, ()> {
        let (server, connector) = (server.clone(), Once(self.clone(), Some(link)));
        Box::pin(async move { drop(server.serve(connector).await) })
    }

    /// Serves a link with `serve`, or else as an eager connection.
    pub(crate) fn start(&self, server: &Server, link: Box<dyn Transport>, is_eager: bool) {
        if is_eager {
            let connection = Connection::new(server, Arc::new(self.clone()), link).eager();
            self.spawn(Box::pin(async { connection.await.unwrap() }));
        } else {
            self.spawn(self.serving(server, link));
        }
    }

    /// A client of `serve` that has sent nothing but a legacy handshake.
    pub(crate) fn client<'a>(
        &self,
        runtime: &'a VirtualRuntime,
        server: &Server,
        is_modern: bool,
    ) -> Raw<'a> {
        let (mut client, link) = Raw::unserved(runtime, "a", is_modern);
        self.spawn(self.serving(server, link));
        if !is_modern {
            greet(&mut client);
        }
        client.receive();
        client
    }
}

impl Runtime for OneThread {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.tasks.fetch_add(1, Relaxed);
        self.inner.spawn(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.inner.sleep_until(deadline - self.blocked())
    }

    fn now(&self) -> Instant {
        self.inner.now() + self.blocked()
    }

    fn has_budget(&self) -> bool {
        self.has_budget.load(Relaxed)
    }

    fn has_one_thread(&self) -> bool {
        true
    }
}

pub(crate) struct Once(pub(crate) OneThread, pub(crate) Option<Box<dyn Transport>>);

impl Connector for Once {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(self.0.clone())
    }

    fn connect(&mut self, _: Arc<dyn Runtime>, _: Limits) -> Connecting {
        Box::pin(ready(Ok(self.1.take().unwrap())))
    }
}

pub(crate) fn builder() -> ServerBuilder {
    Server::builder(Implementation::new("test"))
}

pub(crate) fn greet(client: &mut Raw<'_>) {
    client.greet();
    client.notify("notifications/initialized", Object::new());
    client.receive();
}

pub(crate) fn call(client: &mut Raw<'_>, name: &str) {
    client.send(method::CALL_TOOL, Object::new().with("name", name));
}
