//! Tasks that work for a server without keeping it, and that end when it is dropped.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use mcp_proto::types::Change;

use crate::{
    BoxFuture, Runtime,
    contain::contain,
    server::state::{Server, ServerState},
    sync::Latch,
};

#[derive(Clone)]
pub(super) struct Background {
    runtime: Arc<dyn Runtime>,
    ended: Arc<Latch<()>>,
}

/// Ends the tasks when it is dropped. Only the server holds it.
pub(super) struct Owner(Arc<Latch<()>>);

impl Background {
    pub(super) fn new(runtime: Arc<dyn Runtime>) -> (Self, Owner) {
        let ended = Arc::<Latch<()>>::default();
        (Self { runtime, ended: ended.clone() }, Owner(ended))
    }

    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let Self { runtime, ended } = self.clone();
        self.runtime.spawn(Box::pin(async move {
            contain(&runtime, work, ended.wait()).await;
        }));
    }

    pub(super) fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        match self.runtime.now().checked_add(duration) {
            Some(deadline) => self.runtime.sleep_until(deadline),
            None => Box::pin(std::future::pending()),
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.set(());
    }
}

#[derive(Clone)]
pub(super) struct WeakServer(Weak<ServerState>);

impl WeakServer {
    pub(super) fn new(server: &Server) -> Self {
        Self(Arc::downgrade(&server.0))
    }

    pub(super) fn upgrade(&self) -> Option<Server> {
        self.0.upgrade().map(Server)
    }

    pub(super) fn announce(&self, change: Change) {
        self.upgrade().inspect(|server| server.announce_here(change));
    }
}
