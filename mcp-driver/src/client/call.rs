//! One call as a future.

use std::{
    borrow::Cow,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use mcp_proto::{
    Json, Object, RpcError, method,
    types::{ClientCapabilities, Progress},
};
use mcp_session::{Error, ErrorKind, client::CallOptions};

use super::{
    cancel::CancelToken,
    handle::Client,
    shared::{CallHandler, Slot, SlotExtras},
    ticket::{Next, Ticket},
    unread::Update,
};
use crate::{
    sync::Waiter,
    telemetry::{Trace, is_observed},
};

pub(super) enum Start {
    Connect,
    Request(Cow<'static, str>, Object),
    Notify(String, Object),
    JoinTask(String),
    Invalid(Error),
}

impl Start {
    pub(super) fn read(uri: &str) -> Self {
        Self::Request(method::READ_RESOURCE.into(), Object::new().with("uri", uri))
    }
}

/// A call, which is made when this is first polled. Dropping it cancels that call and nothing else.
///
/// ```no_run
/// # async fn example(client: mcp_driver::Client) -> Result<(), mcp_driver::Error> {
/// # use std::time::Duration;
/// let result = client
///     .call_tool("build", serde_json::json!({ "release": true }))
///     .timeout(Duration::from_secs(300))
///     .on_progress(|step| println!("{} of {:?}", step.progress, step.total))
///     .await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// It fails if the server cannot be reached, dies, answers with an error or too late, or if the call
/// is cancelled. [`Error::kind`] says which, and [`Error::delivery`] whether it may have run.
///
/// # Cancel safety
///
/// If it is dropped after its first poll, the server is told to stop, and so is any task that the
/// call started. The call may still have run. Poll it by reference in a `select!` that is to go on.
#[must_use = "a call is made only when it is awaited"]
pub struct CallFuture<T> {
    // Before `client`, so that the call is cancelled as itself and not by the last handle's close.
    ticket: Option<Ticket>,
    client: Client,
    start: Option<Start>,
    extras: Option<Box<Extras>>,
    decode: Decode<T>,
}

/// What few calls have, which is kept apart so that the future stays small.
#[derive(Default)]
struct Extras {
    options: CallOptions,
    on_progress: Option<Box<dyn FnMut(Progress) + Send>>,
    on_question: Option<Arc<CallHandler>>,
    cancel: Option<(CancelToken, Waiter)>,
    trace: Option<Arc<Trace>>,
}

/// One that captures nothing needs no allocation.
type Decode<T> = Box<dyn Fn(Object) -> Result<T, Error> + Send>;

impl<T> CallFuture<T> {
    pub(super) fn new(
        client: &Client,
        start: Start,
        decode: impl Fn(Object) -> Result<T, Error> + Send + 'static,
    ) -> Self {
        Self {
            ticket: None,
            client: client.clone(),
            start: Some(start),
            extras: None,
            decode: Box::new(decode),
        }
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn options(&mut self) -> &mut CallOptions {
        &mut self.extras().options
    }

    /// Sets a deadline in place of the client's. Neither progress nor a task extends it, but it
    /// stands still while the server's questions are being answered.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options().timeout = Some(timeout);
        self
    }

    /// Calls a function with each report of progress, from the task that awaits the call.
    pub fn on_progress(mut self, callback: impl FnMut(Progress) + Send + 'static) -> Self {
        self.extras().on_progress = Some(Box::new(callback));
        self.options().progress = true;
        self
    }

    /// Answers this call's questions, given their method and parameters, in place of the client's
    /// handlers. A modern server is told that the call has these capabilities.
    ///
    /// A legacy server knows only the client's capabilities, and says which call a question belongs
    /// to only over Streamable HTTP. Its other questions go to the client's handlers.
    pub fn on_question<F>(
        mut self,
        capabilities: ClientCapabilities,
        handler: impl Fn(String, Object) -> F + Send + Sync + 'static, // To capture, clone before `async move`.
    ) -> Self
    where
        F: Future<Output = Result<Object, RpcError>> + Send + 'static,
    {
        self.options().capabilities = Some(Box::new(capabilities));
        self.extras().on_question =
            Some(Arc::new(move |method, params| Box::pin(handler(method, params))));
        self
    }

    /// Cancels the call when the token is.
    pub fn cancel_on(mut self, token: &CancelToken) -> Self {
        self.extras().cancel = Some((token.clone(), Waiter::default()));
        self
    }

    /// Lets the call be sent once more if the server dies under it, although it may have run.
    pub fn repeatable(mut self) -> Self {
        self.options().repeatable = true;
        self
    }

    /// Adds a member to the request's `_meta`, such as `traceparent`, which then takes the place of
    /// the one that the feature `opentelemetry-0_33` would send.
    pub fn meta(mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Json>) -> Self {
        self.options().meta.insert(key, value);
        self
    }

    /// For a listing: gives only the page at `cursor`, or the first, with its `next_cursor`.
    pub fn page(mut self, cursor: Option<&str>) -> Self {
        if let (Some(Start::Request(_, params)), Some(cursor)) = (&mut self.start, cursor) {
            params.insert("cursor", cursor);
        }
        self.options().single_exchange = true;
        self
    }

    fn begin(&mut self, mut start: Start, cx: &Context<'_>) -> Result<Ticket, Error> {
        let options = self.extras.as_mut().map(|it| std::mem::take(&mut it.options));
        let mut options = options.unwrap_or_default();
        let shared = self.client.shared();
        if is_observed() {
            self.extras.get_or_insert_default().trace = match &mut start {
                Start::Request(method, params) => Some(shared.trace_call(method, params, &options)),
                Start::Notify(method, params) => Some(shared.trace_call(method, params, &options)),
                Start::JoinTask(_) => Some(shared.trace_join(&mut options)),
                Start::Connect | Start::Invalid(_) => None,
            };
        }
        let extras =
            self.extras.as_ref().filter(|it| it.trace.is_some() || it.on_question.is_some());
        let extras = extras.map(|it| {
            let trace = it.trace.as_ref().map(Arc::downgrade);
            let on_question = it.on_question.as_ref().map(Arc::downgrade);
            Box::new(SlotExtras { on_question, trace, ..SlotExtras::default() })
        });
        Ticket::issue(
            shared,
            Slot { waker: Some(cx.waker().clone()), outcome: None, extras },
            |session, now| match start {
                Start::Connect => Ok(session.connect(now)),
                Start::Request(method, params) => Ok(session.call(now, &method, params, options)),
                Start::Notify(method, params) => {
                    Ok(session.notify_with(now, &method, params, options))
                }
                Start::JoinTask(id) => Ok(session.join_task(now, &id, options)),
                Start::Invalid(error) => Err(error),
            },
        )
    }
}

impl<T> Future for CallFuture<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        if let Some(extras) = &mut this.extras
            && let Some((token, waiter)) = &mut extras.cancel
            && let Poll::Ready(cause) = token.poll(cx, waiter)
        {
            extras.cancel = None;
            // A task is running already, so there is something to cancel before the call has begun.
            if let Some(start) = this.start.take_if(|start| matches!(start, Start::JoinTask(_))) {
                this.ticket = Some(this.begin(start, cx)?);
            }
            match &this.ticket {
                Some(ticket) => ticket.cancel(cause),
                None => this.start = Some(Start::Invalid(cause.into())),
            }
        }
        if let Some(start) = this.start.take() {
            let ticket = this.begin(start, cx)?;
            if !this.ticket.insert(ticket).has_news {
                return Poll::Pending;
            }
        }
        let Some(ticket) = &mut this.ticket else {
            return Poll::Ready(Err(Error::new(
                ErrorKind::InvalidInput,
                "the call was polled after its end",
            )));
        };
        let outcome = loop {
            match (
                ready!(ticket.poll(cx)),
                this.extras.as_mut().and_then(|it| it.on_progress.as_mut()),
            ) {
                (Next::Update(Update::Progress(progress)), Some(callback)) => callback(progress),
                (Next::Update(_), _) => {}
                (Next::End(outcome), _) => break outcome,
            }
        };
        this.ticket = None;
        Poll::Ready(match this.extras.as_mut().and_then(|it| it.trace.take()) {
            None => outcome.and_then(&this.decode),
            Some(trace) => this.client.shared().end_call(&trace, outcome, &*this.decode),
        })
    }
}

impl<T> fmt::Debug for CallFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallFuture")
            .field("id", &self.ticket.as_ref().map(|it| it.id))
            .finish_non_exhaustive()
    }
}
