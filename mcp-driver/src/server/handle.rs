//! The handle to a server, and serving it.

use std::{
    collections::BTreeMap,
    fmt,
    future::{pending, poll_fn},
    pin::{Pin, pin},
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
    task::Poll,
};

use mcp_proto::{Json, Limits, Notification, Object, types::Change};
use mcp_session::{
    Cancellation, Canceller, Error,
    server::{Catalog, Options},
};

use super::{
    Connection,
    inbox::{Inbox, Letter},
    run::Erased,
    tasks::Tasks,
    watch::Watches,
};
use crate::{
    BoxFuture, Connector,
    sync::{Latch, Mutex},
};

/// A server: tools, resources and prompts, for any number of connections on any runtime.
///
/// Clones are cheap and are the same server. Things can be added and removed at any time, and
/// subscribers are told. Its capabilities follow from what has been added.
#[derive(Clone)]
pub struct Server(pub(super) Arc<Inner>);

pub(super) type Listener = Arc<dyn Fn(Notification) -> BoxFuture<'static, ()> + Send + Sync>;

pub(super) struct Inner {
    pub(super) options: Arc<Options>,
    pub(super) limits: Limits,
    pub(super) catalog: RwLock<Catalog<Erased>>,
    pub(super) tasks: Option<Arc<Tasks>>,
    pub(super) on_notification: Option<Listener>,
    pub(super) watches: Option<Watches>,
    /// The connections that want to hear of changes, by the address of their inbox.
    pub(super) listening: Mutex<BTreeMap<usize, Arc<Inbox>>>,
}

impl Inner {
    pub(super) fn catalog(&self) -> RwLockReadGuard<'_, Catalog<Erased>> {
        self.catalog.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    /// Serves one connection until its input ends, then lets the calls in flight finish.
    ///
    /// A client that hangs up is no error. Dropping the future drops the handlers at once.
    pub async fn serve(&self, connector: impl Connector) -> Result<(), Error> {
        self.serve_until(connector, pending::<()>()).await
    }

    /// As [`Self::serve`], but also stops when `shutdown` is ready, such as on a signal.
    pub async fn serve_until(
        &self,
        mut connector: impl Connector,
        shutdown: impl Future,
    ) -> Result<(), Error> {
        let runtime = connector.runtime();
        let link = connector.connect(runtime.clone(), self.0.limits).await?;
        let connection = Connection::new(self, runtime.clone(), link);
        let inbox = connection.inbox();

        // On the executor it is beside its handlers, and not a thread's wake-up away from each.
        let serving = Arc::new(Serving {
            connection: Mutex::new(Some(connection)),
            outcome: Latch::default(),
        });
        let (task, _caller) = (EndsServing(serving.clone()), EndsServing(serving.clone()));
        runtime.spawn(Box::pin(poll_fn(move |cx| {
            let polled =
                task.0.connection.lock().as_mut().map(|connection| Pin::new(connection).poll(cx));
            polled.map_or(Poll::Ready(()), |polled| polled.map(|outcome| task.0.end(outcome)))
        })));

        let (mut shutdown, mut outcome) = (pin!(Some(shutdown)), pin!(serving.outcome.wait()));
        poll_fn(|cx| {
            if shutdown.as_mut().as_pin_mut().is_some_and(|shutdown| shutdown.poll(cx).is_ready()) {
                shutdown.set(None);
                inbox.post(Letter::Shutdown);
            }
            outcome.as_mut().poll(cx)
        })
        .await
    }

    /// Tells subscribers of a change. Adding and removing things does so by itself.
    pub fn announce(&self, change: Change) {
        self.tell_all(|| Letter::Change(change.clone(), None));
    }

    /// Sends every legacy client a notification that belongs to no call, such as a log message. The
    /// end of a URL elicitation goes only to the client that was sent its start. The modern era has
    /// no such thing.
    pub fn broadcast(&self, method: &str, params: Object) {
        self.tell_all(|| Letter::Broadcast(Notification::new(method, params.clone())));
    }

    /// The definition of a tool, as it is listed.
    pub fn tool_definition(&self, name: &str) -> Option<Arc<Json>> {
        self.0.catalog().tool(name).cloned()
    }

    /// The bounds on one incoming message, for a transport to read within.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    pub(super) fn tell_all(&self, letter: impl Fn() -> Letter) {
        let inboxes: Vec<_> = self.0.listening.lock().values().cloned().collect();
        inboxes.iter().for_each(|inbox| inbox.post(letter()));
    }

    /// Changes the catalog, and announces it. A displaced handler is dropped outside the lock.
    pub(super) fn edit<T>(
        &self,
        change: Option<Change>,
        edit: impl FnOnce(&mut Catalog<Erased>) -> T,
    ) -> T {
        let displaced = edit(&mut self.0.catalog.write().unwrap_or_else(PoisonError::into_inner));
        change.into_iter().for_each(|change| self.announce(change));
        displaced
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("offer", &self.0.catalog().offer()).finish_non_exhaustive()
    }
}

struct Serving {
    connection: Mutex<Option<Connection>>,
    outcome: Latch<Result<(), Error>>,
}

impl Serving {
    /// The connection goes first, so that stdio is back in place when `serve` returns.
    fn end(&self, outcome: Result<(), Error>) {
        let connection = self.connection.lock().take();
        drop(connection);
        self.outcome.set(outcome);
    }
}

/// Whichever of the task and the caller's future is dropped first ends the connection.
struct EndsServing(Arc<Serving>);

impl Drop for EndsServing {
    fn drop(&mut self) {
        self.0.end(Err(Cancellation::new(Canceller::Runtime, "it shut down").into()));
    }
}
