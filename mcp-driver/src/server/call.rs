//! A handler's view of its call.

use std::{any::Any, fmt, sync::Arc};

use mcp_proto::{
    Json, Notification, Object, RpcError,
    types::{LogLevel, LogMessage, Progress},
};
use mcp_session::{
    CallId, Cancellation,
    server::{Inputs, Request},
};

use super::{
    Question, Server, Stop,
    inbox::{Inbox, Letter},
    stop::Reason,
};
use crate::{
    Clock,
    sync::{Latch, Mutex},
};

/// One run of a handler: what was asked and by whom, and its way back to the client.
#[derive(Clone)]
pub struct Call(pub(super) Arc<Run>);

pub(super) struct Run {
    pub(super) place: Arc<Place>,
    /// `None` in a task, which belongs to no connection.
    pub(super) id: Option<CallId>,
    pub(super) request: Arc<Request>,
    pub(super) context: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) inputs: Mutex<Inputs>,
    pub(super) cancelled: Latch<Cancellation>,
    pub(super) aborted: Latch<()>,
}

/// What the calls of one connection share.
pub(super) struct Place {
    pub(super) server: Server,
    pub(super) clock: Clock,
    pub(super) inbox: Arc<Inbox>,
}

impl Call {
    pub(super) fn new(
        place: Arc<Place>,
        id: Option<CallId>,
        request: Arc<Request>,
        inputs: Inputs,
        context: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Self {
        let (cancelled, aborted) = Default::default();
        Self(Arc::new(Run {
            place,
            id,
            request,
            context,
            inputs: Mutex::new(inputs),
            cancelled,
            aborted,
        }))
    }

    /// The request, with its revision and what is known of its sender.
    pub fn request(&self) -> &Request {
        &self.0.request
    }

    /// The request's `_meta`, which has any trace context.
    pub fn meta(&self) -> &Json {
        &self.request().params()["_meta"]
    }

    /// The server, for adding a tool or announcing a change.
    pub fn server(&self) -> &Server {
        &self.0.place.server
    }

    /// What the transport knows of the request, if it is a `T`. For HTTP that is its head.
    pub fn context<T: Any>(&self) -> Option<&T> {
        self.0.context.as_ref()?.downcast_ref()
    }

    /// The answer to a question, which `key` names within this call.
    ///
    /// Until the answer is in, this gives an error for the handler to return with `?`. The client
    /// is then asked, and **the handler is run again from its start**, so side effects belong after
    /// the last question. To put several in one round, ask them all before the first `?`.
    ///
    /// ```
    /// # use mcp_driver::{Call, Stop, types::ElicitRequest};
    /// async fn deploy(cx: Call, (): ()) -> Result<&'static str, Stop> {
    ///     let form = serde_json::json!({ "type": "object", "properties": {} });
    ///     if cx.ask("confirm", ElicitRequest::form("Deploy?", form))?.accepted().is_none() {
    ///         return Ok("not deployed");
    ///     }
    ///     Ok("deployed")
    /// }
    /// ```
    pub fn ask<Q: Question>(&self, key: &str, question: Q) -> Result<Q::Answer, Stop> {
        let answer = self.ask_custom(key, Q::METHOD, question.into())?;
        Q::Answer::try_from(answer.into()).map_err(|error| {
            RpcError::invalid_params(format!("the answer to `{key}` is wrong: {error}")).into()
        })
    }

    /// As [`Self::ask`], with any method. Only a legacy client can be sent a custom one, or `ping`.
    pub fn ask_custom(&self, key: &str, method: &str, params: Object) -> Result<Object, Stop> {
        self.0.inputs.lock().ask(self.request(), key, method, params)?.ok_or(Stop(Reason::Ask))
    }

    /// Keeps `note` for this call's later runs, in place of any earlier one.
    ///
    /// A modern client carries it between rounds. It cannot change it, but can read and replay it.
    pub fn keep(&self, note: Object) {
        self.0.inputs.lock().keep(note);
    }

    /// What a run of this call last [kept](Self::keep).
    pub fn kept(&self) -> Option<Object> {
        self.0.inputs.lock().kept().cloned()
    }

    /// Whether the client can answer this question. If not, [`Self::ask`] fails the call.
    pub fn can_ask<Q: Question + Clone>(&self, question: &Q) -> bool {
        self.request().check_question(Q::METHOD, &question.clone().into()).is_ok()
    }

    /// Goes on as a task if the client can follow one, and else as an ordinary call.
    ///
    /// As with [`Self::ask`], return its error with `?`: the handler is run again as the task,
    /// where this succeeds. It needs [`ServerBuilder::tasks`](super::ServerBuilder::tasks).
    pub fn prefer_task(&self) -> Result<(), Stop> {
        self.require_task()
            .or_else(|stop| if matches!(stop.0, Reason::Task) { Err(stop) } else { Ok(()) })
    }

    /// As [`Self::prefer_task`], but fails the call if it cannot be a task.
    pub fn require_task(&self) -> Result<(), Stop> {
        if self.0.id.is_none() {
            return Ok(());
        } else if self.server().0.tasks.is_none()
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
    pub fn progress(&self, progress: Progress) {
        self.post(|id| Letter::Progress(id, progress));
    }

    /// Sends a log message, if the client wants its level.
    pub fn log(&self, level: LogLevel, data: impl Into<Json>) {
        self.log_message(LogMessage::new(level, data));
    }

    /// As [`Self::log`], for a message with a logger or metadata.
    pub fn log_message(&self, message: LogMessage) {
        self.post(|id| Letter::Log(id, message));
    }

    /// Sends a custom notification as part of this call.
    pub fn notify(&self, method: &str, params: Object) {
        self.post(|id| Letter::Notify(id, Notification::new(method, params)));
    }

    /// Who cancelled the call and why, if anyone has. The handler then has the server's
    /// `cancel_grace` to return before it is dropped.
    pub fn cancellation(&self) -> Option<Cancellation> {
        self.0.cancelled.get()
    }

    /// Waits until the call is cancelled. After a run that asked questions of a legacy client, this
    /// also tells if the call ends without another run. A modern client just does not come back.
    pub async fn cancelled(&self) -> Cancellation {
        self.0.cancelled.wait().await
    }

    /// Waits on the timer of whichever runtime is serving the call.
    pub async fn sleep(&self, duration: std::time::Duration) {
        let clock = &self.0.place.clock;
        clock.sleep_until(clock.now() + duration).await;
    }

    pub(super) fn post(&self, letter: impl FnOnce(CallId) -> Letter) {
        if let Some(id) = self.0.id {
            self.0.place.inbox.post(letter(id));
        }
    }

    pub(super) fn take_inputs(&self) -> Inputs {
        std::mem::take(&mut self.0.inputs.lock())
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("method", &self.request().method()).finish_non_exhaustive()
    }
}
