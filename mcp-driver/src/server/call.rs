//! A handler's view of its call.

use std::{any::Any, fmt, sync::Arc};

use mcp_proto::{
    Charge, Json, Notification, Object, RpcError,
    types::{LogLevel, LogMessage, Progress},
};
use mcp_session::{
    CallId, Cancellation,
    server::{Inputs, Request},
};

use super::{
    caller::{Caller, ConnectionId, TransportContext},
    inbox::{ConnectionEvent, Report},
    state::{Call, CallState, Scope, Server},
    stop::{Reason, Stop},
    tree::Tree,
};
use crate::sync::Mutex;

impl Call {
    pub(super) fn new(
        scope: Arc<Scope>,
        id: Option<CallId>,
        request: Arc<Request>,
        inputs: Inputs,
        context: TransportContext,
    ) -> Self {
        let (inputs, (trail, trace, cancelled, interruptions)) =
            (Mutex::new(inputs), Default::default());
        let state = CallState {
            scope,
            id,
            request,
            context,
            inputs,
            trail,
            trace,
            cancelled,
            interruptions,
        };
        Self(Arc::new(state), None)
    }

    /// The request, with its revision and what is known of its sender.
    pub fn request(&self) -> &Request {
        self.1.as_ref().map_or(&self.0.request, |layer| &layer.request)
    }

    /// The request's `_meta`, which has any trace context.
    pub fn meta(&self) -> &Json {
        &self.request().params()["_meta"]
    }

    /// The server that has this handler or middleware, for adding a tool or announcing a change.
    pub fn server(&self) -> &Server {
        self.1.as_ref().map_or(&self.0.scope.server, |layer| &layer.server)
    }

    /// What the transport knows of the request, if it is a `T`. For HTTP that is its head.
    pub fn context<T: Any>(&self) -> Option<&T> {
        self.0.context.as_ref()?.downcast_ref()
    }

    /// The connection that the call came by, as the [hooks](super::ServerBuilder::on_connect) know
    /// it. A task belongs to none.
    pub fn connection_id(&self) -> Option<ConnectionId> {
        self.0.id.map(|_| self.0.scope.connection_id())
    }

    /// Whether the client could read the resource with this URI: something serves it, and no rule of
    /// [visibility](super::ServerBuilder::visible) hides it. A handler that names resources, as in
    /// the results of a search, can leave out the others.
    pub fn can_read(&self, uri: &str) -> bool {
        Tree::of(&self.0.scope.server).view(&self.caller()).can_read(uri)
    }

    pub(super) fn caller(&self) -> Caller {
        let principal = self.request().principal().map(Arc::from);
        Caller { principal, context: self.0.context.clone() }
    }

    /// Goes on as a task if the client can follow one, and else as an ordinary call.
    ///
    /// As with [`Self::ask`], return its error with `?`: the handler is run again as the task,
    /// where this succeeds. It needs [`ServerBuilder::tasks`](super::ServerBuilder::tasks).
    ///
    /// ```
    /// # use mcp_driver::{Call, Stop};
    /// async fn build(cx: Call, (): ()) -> Result<&'static str, Stop> {
    ///     cx.prefer_task()?;
    ///     cx.sleep(std::time::Duration::from_secs(600)).await;
    ///     Ok("built")
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If the call is to go on as a task. No task starts for a call that has been cancelled.
    pub fn prefer_task(&self) -> Result<(), Stop> {
        self.require_task()
            .or_else(|stop| if matches!(stop.0, Reason::Task) { Err(stop) } else { Ok(()) })
    }

    /// As [`Self::prefer_task`], but fails the call if it cannot be a task.
    ///
    /// # Errors
    ///
    /// Unless the handler is running as a task.
    pub fn require_task(&self) -> Result<(), Stop> {
        if self.0.id.is_none() {
            return Ok(());
        } else if self.0.scope.server.0.task_store.is_none()
            || self.request().method() != mcp_proto::method::CALL_TOOL
        {
            return Err(
                RpcError::internal("only a tool of a server with `tasks` can be a task").into()
            );
        }
        self.request().check_tasks()?;
        Err(Stop(Reason::Task))
    }

    /// Reports progress, if the client wants it and it has grown. A task has none.
    #[doc(alias = "notifications/progress")]
    pub fn progress(&self, progress: Progress) {
        self.report(Report::Progress(progress));
    }

    /// Sends a log message, if the client wants its level.
    #[doc(alias = "notifications/message")]
    pub fn log(&self, level: LogLevel, data: impl Into<Json>) {
        self.log_message(LogMessage::new(level, data));
    }

    /// As [`Self::log`], for a message with a logger or metadata.
    pub fn log_message(&self, message: LogMessage) {
        self.report(Report::Log(message));
    }

    /// Sends a custom notification as part of this call.
    pub fn notify(&self, method: &str, params: Object) {
        self.report(Report::Custom(Notification::new(method, params)));
    }

    /// Who cancelled the call and why, if anyone has. The handler then has the server's
    /// `cancel_grace` to return before it is dropped.
    #[doc(alias = "notifications/cancelled")]
    pub fn cancellation(&self) -> Option<Cancellation> {
        self.0.cancelled.get()
    }

    /// Waits until the call is cancelled. After a run that asked questions of a legacy client, this
    /// also tells if the call ends without another run. A modern client just does not come back.
    ///
    /// # Cancel safety
    ///
    /// The future may be dropped at any time, as in a `select!` beside the work.
    pub async fn cancelled(&self) -> Cancellation {
        self.0.cancelled.wait().await
    }

    /// Waits on the timer of whichever runtime is serving the call.
    pub async fn sleep(&self, duration: std::time::Duration) {
        let clock = &self.0.scope.clock;
        clock.sleep_until(clock.now() + duration).await;
    }

    /// A large report is dropped if there is no memory for it to wait in.
    fn report(&self, report: Report) {
        let weight = report.weight();
        let share = self.request().share().filter(|_| weight >= Charge::STEP);
        let charge = share.map(|share| share.keep()).unwrap_or_default();
        if charge.grow(weight).is_ok() {
            self.post(|id| ConnectionEvent::Report(id, report, charge));
        }
    }

    pub(super) fn post(&self, event: impl FnOnce(CallId) -> ConnectionEvent) {
        if let Some(id) = self.0.id {
            self.0.scope.inbox.post(event(id));
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("method", &self.request().method()).finish_non_exhaustive()
    }
}
