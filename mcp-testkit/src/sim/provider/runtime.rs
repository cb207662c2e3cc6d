//! The runtime that a provider is given. It keeps the provider's own tasks and timers apart from
//! those of its clients, so that they can be counted and held back.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use mcp_driver::{BoxFuture, Runtime};

use crate::{live::executor::Handle, sim::world::World};

/// Clones are the same runtime.
#[derive(Clone, Debug)]
pub(super) struct ProviderRuntime(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    own: Handle,
    clients: Handle,
    is_making_client: AtomicBool,
    is_in_own_task: AtomicBool,
    /// Each of the provider's tasks and timers holds a clone of one of these.
    tasks: Arc<()>,
    timers: Arc<()>,
}

impl ProviderRuntime {
    pub(super) fn new(world: &World) -> Self {
        let (is_making_client, is_in_own_task, tasks, timers) = Default::default();
        let (own, clients) = (world.executor.new_runtime(), world.host.clone());
        Self(Arc::new(Shared { own, clients, is_making_client, is_in_own_task, tasks, timers }))
    }

    /// Where the provider's own tasks run.
    pub(super) fn own(&self) -> Handle {
        self.0.own.clone()
    }

    /// Says whether the tasks that are spawned from now on are a client's.
    pub(super) fn makes_client(&self, is_making: bool) {
        self.0.is_making_client.store(is_making, Relaxed);
    }

    /// How many tasks and how many timers the provider itself has.
    pub(super) fn census(&self) -> (usize, usize) {
        (Arc::strong_count(&self.0.tasks) - 1, Arc::strong_count(&self.0.timers) - 1)
    }
}

impl Runtime for ProviderRuntime {
    fn spawn(&self, mut task: BoxFuture<'static, ()>) {
        if self.0.is_making_client.load(Relaxed) {
            return self.0.clients.spawn(task);
        }
        let (shared, counted) = (self.0.clone(), self.0.tasks.clone());
        self.0.own.spawn(Box::pin(poll_fn(move |cx| {
            let _counted = &counted;
            shared.is_in_own_task.store(true, Relaxed);
            let poll = task.as_mut().poll(cx);
            shared.is_in_own_task.store(false, Relaxed);
            poll
        })));
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawn(Box::pin(async move { work() }));
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        let counted = self.0.is_in_own_task.load(Relaxed).then(|| self.0.timers.clone());
        let sleep = self.0.clients.sleep_until(deadline);
        Box::pin(async move {
            let _counted = counted;
            sleep.await;
        })
    }

    fn now(&self) -> Instant {
        self.0.clients.now()
    }

    fn unix_time(&self) -> Duration {
        self.0.clients.unix_time()
    }

    fn jitter_seed(&self) -> u64 {
        self.0.clients.jitter_seed()
    }
}
