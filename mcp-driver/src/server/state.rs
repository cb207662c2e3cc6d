//! What a server and its calls hold. A call has its server, and a server has the handlers that take
//! calls, so these types are declared together. The files beside this one give them their methods.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard, atomic::AtomicU64},
    task::Waker,
};

use mcp_proto::{Limits, Notification, Object, RpcError, Share, Shares};
use mcp_session::{
    CallId, Cancellation, Time,
    server::{self, Catalog, Inputs, Item, Options, Request, Rounds, Tasks, Trail, tasks::JobId},
};

use super::{
    caller::{Caller, ConnectionId, TransportContext},
    inbox::Inbox,
    mounts::Mounts,
    outcome::Outcome,
    registration::Registration,
    registry::Registry,
    replica::{Membership, Replica},
    session_store::SessionStore,
    stop::Stop,
    store::TaskStore,
    watch::Watches,
};
use crate::{
    clock::Clock,
    runtime::BoxFuture,
    sync::{Latch, Monitor, Mutex},
    telemetry::{Recorder, Trace},
};

/// A server: tools, resources and prompts, for any number of connections on any runtime.
///
/// Clones are cheap and are the same server. Things can be added and removed at any time, and
/// subscribers are told. Its capabilities follow from what has been added.
///
/// ```
/// use mcp_driver::{Call, Server, types::Resource};
///
/// let server = Server::new("notes", "1.0");
/// server.raw_tool("greet", |_: Call, (): ()| async { Ok("hello") });
/// server.resource(Resource::new("notes://today", "today"), |_: Call, (): ()| async {
///     Ok("Water the plants.")
/// });
/// ```
#[derive(Clone)]
pub struct Server(pub(super) Arc<ServerState>);

pub(super) struct ServerState {
    pub(super) options: Arc<Options>,
    pub(super) limits: Limits,
    pub(super) catalog: RwLock<Arc<Catalog<Target>>>,
    pub(super) task_store: Option<Arc<dyn TaskStore>>,
    pub(super) membership: Option<Membership>,
    pub(super) on_notification: Option<NotificationHandler>,
    pub(super) while_subscribed: Option<WatchHandler>,
    pub(super) on_subscriptions: Option<SubscriptionsHandler>,
    pub(super) session_store: Option<Arc<dyn SessionStore>>,
    pub(super) hooks: Hooks,
    pub(super) mounts: Mounts,
    pub(super) rounds: Mutex<Rounds>,
    pub(super) rounds_ended: AtomicU64,
    pub(super) principals: Mutex<Shares>,
    pub(super) watches: Watches,
    pub(super) registration: Registration,
    pub(super) recorder: Arc<Recorder>,
    /// The connections that want to hear of changes.
    pub(super) listeners: Registry<Arc<Inbox>>,
    /// The machines for tasks that are not idle.
    pub(super) busy_tasks: Registry<Arc<SharedTasks>>,
    /// The machines of the connections that are subscribed to tasks in a shared store.
    pub(super) task_watchers: Registry<Arc<SharedTasks>>,
}

/// The user's code around every request and connection.
#[derive(Default)]
pub(super) struct Hooks {
    pub(super) around: Vec<Middleware>,
    pub(super) visible: Option<Rule>,
    pub(super) on_connect: Vec<ConnectionHook>,
    pub(super) on_disconnect: Vec<ConnectionHook>,
}

impl Server {
    /// Whether the two are clones of one server.
    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl ServerState {
    /// Whether anything comes between a request and the catalog: middleware, a rule or a mount.
    pub(super) fn is_layered(&self) -> bool {
        !self.hooks.around.is_empty() || self.hooks.visible.is_some() || self.mounts.is_parent()
    }

    pub(super) fn replica(&self) -> Option<&Replica> {
        self.membership.as_ref().map(|it| &it.0)
    }

    /// Whether other replicas may change its tasks.
    pub(super) fn shares_tasks(&self) -> bool {
        self.task_store.as_ref().is_some_and(|store| !store.belongs_to_one_server())
    }

    /// The share of the memory budget for a new connection.
    pub(super) fn share_of(&self, principal: Option<&Arc<str>>) -> Share {
        let budget = &self.options.memory_budget;
        principal.map_or_else(|| budget.share(), |name| self.principals.lock().of(budget, name))
    }

    /// Whether any hook wants to know what clients are subscribed to.
    pub(super) fn follows_subscriptions(&self) -> bool {
        self.while_subscribed.is_some() || self.on_subscriptions.is_some()
    }

    pub(super) fn catalog(&self) -> RwLockReadGuard<'_, Arc<Catalog<Target>>> {
        self.catalog.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What serves a request.
#[derive(Clone)]
pub(super) enum Target {
    Handler(Erased),
    /// The machine for tasks.
    Tasks,
}

/// A handler with its types erased. It also takes the variables of a resource template, and fails at
/// once if it refuses its arguments.
pub(super) type Erased = Arc<dyn Fn(Call, Object) -> Result<Running, Stop> + Send + Sync>;
type Running = BoxFuture<'static, Result<Object, Stop>>;
pub(super) type NotificationHandler =
    Arc<dyn Fn(Notification) -> BoxFuture<'static, ()> + Send + Sync>;
pub(super) type WatchHandler = Box<dyn Fn(Server, String) -> BoxFuture<'static, ()> + Send + Sync>;
pub(super) type SubscriptionsHandler =
    Box<dyn Fn(&Server, &Share, &[String], &[String]) + Send + Sync>;
type Middleware =
    Arc<dyn Fn(Call, Next) -> BoxFuture<'static, Result<Outcome, Stop>> + Send + Sync>;
type Rule = Box<dyn Fn(&Caller, &Item<'_>) -> bool + Send + Sync>;
pub(super) type ConnectionHook = Box<dyn Fn(ConnectionId, &Caller) + Send + Sync>;

/// What comes after a piece of [middleware](super::ServerBuilder::around).
#[must_use = "the request goes no further unless this is run"]
pub struct Next {
    /// The call as the next layer sees it.
    pub(super) call: Call,
    /// The place of that layer among its server's middleware.
    pub(super) index: usize,
    /// The session's answer, if the request is one of its own.
    pub(super) own: Option<Result<Object, RpcError>>,
    pub(super) tasks: Option<Arc<SharedTasks>>,
}

/// One run of a handler: what was asked and by whom, and its way back to the client.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_driver::{Call, Stop, types::{LogLevel, Progress}};
///
/// async fn index(cx: Call, (): ()) -> Result<&'static str, Stop> {
///     for file in 1..=10 {
///         if cx.cancellation().is_some() {
///             return Ok("stopped early");
///         }
///         cx.sleep(Duration::from_millis(100)).await;
///         cx.progress(Progress::new(file).total(10));
///     }
///     cx.log(LogLevel::Info, "the index is complete");
///     Ok("indexed")
/// }
/// ```
#[derive(Clone)]
pub struct Call(pub(super) Arc<CallState>, pub(super) Option<Arc<Layer>>);

/// Where a call is, once it has passed middleware or entered a mounted server.
pub(super) struct Layer {
    /// How many pieces of middleware it has passed.
    pub(super) depth: u32,
    pub(super) server: Server,
    /// The request, with the name that this server knows.
    pub(super) request: Arc<Request>,
}

pub(super) struct CallState {
    pub(super) scope: Arc<Scope>,
    /// `None` in a task, which belongs to no connection.
    pub(super) id: Option<CallId>,
    pub(super) request: Arc<Request>,
    pub(super) context: TransportContext,
    pub(super) inputs: Mutex<Inputs>,
    pub(super) trail: OnceLock<Box<Mutex<Trail>>>,
    pub(super) trace: OnceLock<Arc<Trace>>,
    pub(super) cancelled: Latch<Cancellation>,
    pub(super) interruptions: Monitor<Interruptions>,
}

/// The layers of a call that are to be dropped.
#[derive(Default)]
pub(super) struct Interruptions {
    /// All of them are.
    pub(super) is_aborted: bool,
    /// A serial number, the depth of a layer that is, and what that is taken to have returned.
    pub(super) stops: Vec<(u64, u32, Stop)>,
    pub(super) last_serial: u64,
    /// Wakes the first layer that waits. Most calls have no other, and so need no list of waiters.
    pub(super) first: Option<Waker>,
}

/// What the calls of one connection share, or the tasks of one machine.
pub(super) struct Scope {
    pub(super) server: Server,
    pub(super) clock: Clock,
    pub(super) inbox: Arc<Inbox>,
    connection_id: OnceLock<ConnectionId>,
}

impl Scope {
    pub(super) fn new(server: &Server, clock: Clock) -> Arc<Self> {
        let (inbox, connection_id) = Default::default();
        Arc::new(Self { server: server.clone(), clock, inbox, connection_id })
    }

    pub(super) fn renew(&mut self) {
        self.connection_id.take();
    }

    pub(super) fn connection_id(&self) -> ConnectionId {
        *self.connection_id.get_or_init(ConnectionId::next)
    }
}

/// One machine for tasks, behind its lock.
pub(super) struct SharedTasks {
    pub(super) scope: Arc<Scope>,
    pub(super) role: Role,
    pub(super) state: Monitor<TasksState>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It serves requests and runs handlers.
    Runner,
    /// It follows tasks for the connection whose scope it has.
    Watcher,
}

pub(super) struct TasksState {
    pub(super) machine: Tasks,
    pub(super) now: Time,
    pub(super) driver: DriverState,
    /// Who waits for each job's reply.
    pub(super) callers: BTreeMap<JobId, Submitter>,
    pub(super) running: BTreeMap<JobId, Call>,
}

pub(super) struct Submitter {
    pub(super) context: TransportContext,
    pub(super) reply: Arc<Monitor<Option<server::Outcome>>>,
}

/// Whether an async task is carrying out the actions of a machine for tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DriverState {
    Idle,
    Running,
    /// Its runtime has shut down.
    Gone,
}
