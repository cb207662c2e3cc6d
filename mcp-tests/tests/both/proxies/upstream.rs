//! A server behind a proxy on the virtual runtime, which a test can kill and keep down.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Instant,
};

use mcp_driver::{BoxFuture, Client, Connector, Dialer, Era, Runtime, Server};
use mcp_testkit::{VirtualRuntime, pair};
use smol::{
    channel::{Sender, bounded},
    future::or,
};

pub(super) const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

pub(super) struct Upstream {
    /// What the next connection is served by.
    pub(super) server: Mutex<Server>,
    pub(super) is_down: AtomicBool,
    pub(super) dials: AtomicUsize,
    life: Mutex<Option<Sender<()>>>,
    /// The tasks of the proxy and of its client that have not ended each hold a clone.
    tasks: Arc<()>,
}

impl Upstream {
    pub(super) fn new(server: &Server) -> Arc<Self> {
        let (is_down, dials, life, tasks) = Default::default();
        Arc::new(Self { server: Mutex::new(server.clone()), is_down, dials, life, tasks })
    }

    pub(super) fn connector(self: &Arc<Self>, runtime: &VirtualRuntime) -> impl Connector + use<> {
        let (this, handle) = (self.clone(), runtime.handle());
        let (inner, tasks) = (runtime.handle(), Arc::downgrade(&self.tasks));
        let dial = move |_| {
            this.dials.fetch_add(1, SeqCst);
            if this.is_down.load(SeqCst) {
                return std::future::ready(Err(io::Error::other("it is down")));
            }
            let ((near, far), (life, killed)) = (pair(handle.clone(), 1 << 16), bounded(1));
            *this.life.lock().unwrap() = Some(life);
            let server = this.server.lock().unwrap().clone();
            handle.spawn(Box::pin(or(async move { _ = killed.recv().await }, async move {
                drop(server.serve(far).await);
            })));
            std::future::ready(Ok(near))
        };
        Dialer::new(dial, move || Counting(inner.clone(), tasks.clone()))
    }

    /// Breaks the connection, and drops the handlers that run on it.
    pub(super) fn kill(&self) {
        self.life.lock().unwrap().take();
    }

    pub(super) fn is_connected(&self) -> bool {
        self.life.lock().unwrap().as_ref().is_some_and(|life| !life.is_closed())
    }

    pub(super) fn tasks_of_the_proxy(&self) -> usize {
        Arc::strong_count(&self.tasks) - 1
    }
}

#[derive(Debug)]
struct Counting<R>(R, std::sync::Weak<()>);

impl<R: Runtime> Runtime for Counting<R> {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        let counted = self.1.upgrade();
        self.0.spawn(Box::pin(async move {
            task.await;
            drop(counted);
        }));
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.0.sleep_until(deadline)
    }

    fn now(&self) -> Instant {
        self.0.now()
    }

    fn jitter_seed(&self) -> u64 {
        self.0.jitter_seed()
    }

    fn handler_panicked(&self, message: &str) {
        self.0.handler_panicked(message);
    }
}

pub(super) fn tool_names(runtime: &VirtualRuntime, client: &Client) -> Vec<String> {
    runtime.block_on(client.list_tools()).unwrap().tools.into_iter().map(|it| it.name).collect()
}
