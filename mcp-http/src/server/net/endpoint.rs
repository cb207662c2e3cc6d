//! What the clones of an `HttpServer` share: the router, and the tasks that run its links.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use event_listener::Event;
use mcp_driver::{
    Clock, Connection, Server, Time,
    internal::{Latch, Replica, TaskRunner},
};
use mcp_proto::{Json, Limits};

use super::{shared_link::SharedLink, sharing::Sharing};
use crate::server::machine::{Backend, Link, Router, SessionId};

pub(super) type FillRandom = Box<dyn Fn(&mut [u8]) -> io::Result<()> + Send + Sync>;

/// The settings that the router does not need.
pub(super) struct Settings {
    pub(super) server: Server,
    pub(super) path: String,
    pub(super) max_connections: usize,
    pub(super) connection_timeout: Duration,
    pub(super) shutdown_timeout: Duration,
    pub(super) fill_random: FillRandom,
    #[cfg(feature = "oauth")]
    pub(super) verifier: Option<Box<dyn crate::oauth::Verifier>>,
}

pub(super) struct Endpoint {
    pub(super) router: Router<Arc<SharedLink>>,
    pub(super) settings: Settings,
    pub(super) clock: Clock,
    /// Tells of what a shutdown, or a port that is full, waits for.
    pub(super) changed: Event,
    /// Tells the links' tasks that the router is draining.
    pub(super) draining: Latch<()>,
    /// How many links are being run.
    links: AtomicUsize,
    /// Runs the calls that have become tasks, which outlive their requests.
    pub(super) tasks: Option<TaskRunner>,
    /// Set if the server has a session store.
    pub(super) sharing: Option<Arc<Sharing>>,
    /// The server's end of its change bus.
    replica: Option<Replica>,
}

impl Endpoint {
    pub(super) fn new(router: Router<Arc<SharedLink>>, settings: Settings, clock: Clock) -> Self {
        let (changed, draining, links) = Default::default();
        let tasks = TaskRunner::new(&settings.server, &clock);
        let replica = Replica::join(&settings.server, &clock);
        let sharing = Sharing::new(&settings.server, &clock, &settings.fill_random);
        let router = router.sharing_sessions(sharing.is_some());
        Self { router, settings, clock, changed, draining, links, tasks, sharing, replica }
    }

    pub(super) fn drain(&self) {
        self.router.drain();
        self.draining.set(());
        self.tasks.iter().for_each(TaskRunner::begin_shutdown);
        self.changed.notify(usize::MAX);
    }

    /// Waits until no request, link or task is left. It is woken only once the router is draining.
    pub(super) async fn idle(&self) {
        loop {
            let changed = self.changed.listen();
            if self.router.open_streams() == 0 && self.links.load(SeqCst) == 0 {
                break;
            }
            changed.await;
        }
        if let Some(tasks) = &self.tasks {
            tasks.idle().await;
        }
        if let Some(replica) = &self.replica {
            replica.flushed().await;
        }
    }

    pub(super) fn connect(&self, link: &Arc<SharedLink>) -> Connection {
        link.connect(&self.settings.server).sharing_tasks(self.tasks.clone())
    }

    pub(super) fn count_link(self: &Arc<Self>, session: Option<SessionId>) -> RunningLink {
        self.links.fetch_add(1, SeqCst);
        RunningLink { session, endpoint: NotifyOnDrop(self.clone()) }
    }

    /// Runs a link's session in a task of its own.
    pub(super) fn spawn(self: &Arc<Self>, link: Arc<SharedLink>, connection: Connection) {
        let task = self.count_link(link.session_id());
        self.clock.runtime().spawn(Box::pin(async move {
            link.drive(connection, &task.endpoint.0.draining).await;
            drop(task);
        }));
    }
}

impl Backend for &Endpoint {
    type Handle = Arc<SharedLink>;

    fn open(&mut self, link: Link, principal: Option<Arc<str>>) -> Self::Handle {
        SharedLink::new(link, self.clock.clone(), principal)
    }

    fn with_link<T>(&mut self, link: &Self::Handle, action: impl FnOnce(&mut Link) -> T) -> T {
        link.act(|link, _| action(link))
    }

    fn idle_since(&mut self, link: &Self::Handle) -> Option<Time> {
        link.idle_since()
    }

    fn entropy(&mut self) -> io::Result<[u8; 16]> {
        let mut bytes = [0; 16];
        (self.settings.fill_random)(&mut bytes)?;
        Ok(bytes)
    }

    fn tool(&self, name: &str) -> Option<Arc<Json>> {
        self.settings.server.tool_definition(name)
    }

    fn tool_for(
        &self,
        name: &str,
        principal: Option<&Arc<str>>,
        head: &Arc<http::request::Parts>,
    ) -> Option<Arc<Json>> {
        self.settings.server.tool_with_headers(name, || (principal.cloned(), Some(head.clone())))
    }

    fn limits(&self) -> Limits {
        self.settings.server.limits()
    }
}

/// Has a shutdown look again whether the endpoint is idle. It must be dropped after what it stands for.
pub(super) struct NotifyOnDrop(pub(super) Arc<Endpoint>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        // Nobody waits for this while requests are served, and they should not pay for the event.
        if self.0.router.is_draining() {
            self.0.changed.notify(usize::MAX);
        }
    }
}

/// Takes a link's task off the books, also when its runtime drops it.
pub(super) struct RunningLink {
    session: Option<SessionId>,
    endpoint: NotifyOnDrop,
}

impl Drop for RunningLink {
    fn drop(&mut self) {
        let endpoint = &self.endpoint.0;
        self.session.into_iter().for_each(|id| endpoint.router.remove(id));
        endpoint.links.fetch_sub(1, SeqCst);
    }
}
