//! One call through a registry as a future.

use std::borrow::Cow;
use std::fmt;
use std::future::pending;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_lite::future::or;
use mcp_driver::internal::{Latch, Mutex};
use mcp_driver::types::{ClientCapabilities, Progress};
use mcp_driver::{
    BoxFuture, CallFuture, CancelToken, Client, Delivery, Error, ErrorKind, Json, Object, RpcError,
};

use super::approval::Approval;
use crate::driver::{Questions, Shared, Ticket};
use crate::machine::{Grant, Reply, Request, timed_out};
use crate::tool::RegisteredTool;

/// Makes the call, given the client and the server's own name for the tool.
type MakeCall<T> = Box<dyn FnOnce(&Client, &str) -> CallFuture<T> + Send>;

/// The provider that a registry has at present.
pub(super) type Attached = Arc<Mutex<Option<Arc<Shared>>>>;

pub(super) enum Target<T> {
    Native(RegisteredTool, BoxFuture<'static, T>),
    Server(Request, MakeCall<T>),
}

/// A call, which is made when this is first polled.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_provider::{CancelToken, Error, ToolRegistry};
///
/// async fn build(registry: &ToolRegistry, turn: &CancelToken) -> Result<String, Error> {
///     let call = registry
///         .call("cargo__build", serde_json::json!({ "release": true }))
///         .timeout(Duration::from_secs(300))
///         .cancel_on(turn)
///         .on_progress(|step| println!("{} of {:?}", step.progress, step.total));
///     Ok(call.await?.text())
/// }
/// ```
///
/// # Errors
///
/// Besides the errors of a [`Client`]'s call, it ends with one of these before anything is sent:
///
/// | kind | cause |
/// | --- | --- |
/// | [`InvalidInput`](ErrorKind::InvalidInput) | No tool or server has that name |
/// | [`Unavailable`](ErrorKind::Unavailable) | Its server is disabled or has failed |
/// | [`Unauthorized`](ErrorKind::Unauthorized) | Its server needs authorization |
/// | [`Denied`](ErrorKind::Denied) | The host did not [approve](crate::ToolRegistry::approve_with) it |
/// | [`Timeout`](ErrorKind::Timeout) | Its server did not become ready in time |
/// | [`Closed`](ErrorKind::Closed) | The provider has shut down |
///
/// # Cancel safety
///
/// Dropping or cancelling it ends that call and nothing else: a start, a listing or a reload that
/// it was waiting for goes on. The tool may have run all the same.
#[must_use = "a call is made only when it is awaited"]
pub struct RegistryCall<T> {
    target: Option<Target<T>>,
    settings: Settings,
    running: Option<BoxFuture<'static, Result<T, Error>>>,
}

#[derive(Default)]
struct Settings {
    provider: Option<Arc<Shared>>,
    timeout: Option<Duration>,
    cancel: Option<CancelToken>,
    on_progress: Option<Box<dyn FnMut(Progress) + Send>>,
    questions: Option<Arc<Questions>>,
    approval: Option<Approval>,
    meta: Object,
}

impl<T> RegistryCall<T> {
    pub(super) fn new(provider: &Attached, target: Target<T>, approval: Option<Approval>) -> Self {
        let settings =
            Settings { provider: provider.lock().clone(), approval, ..Settings::default() };
        Self { target: Some(target), settings, running: None }
    }

    /// Sets a deadline in place of the server's, which also covers any wait for it to start.
    ///
    /// The provider's runtime keeps the time. While the registry has no running provider there is
    /// no runtime, and a thread times the call of a native tool.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Cancels the call when the token is cancelled. Give the calls of one turn one token.
    #[doc(alias = "notifications/cancelled")]
    pub fn cancel_on(mut self, token: &CancelToken) -> Self {
        self.settings.cancel = Some(token.clone());
        self
    }

    /// Calls a function with each report of progress, from the task that awaits the call. A native
    /// tool reports none.
    #[doc(alias("notifications/progress", "progressToken"))]
    pub fn on_progress(mut self, callback: impl FnMut(Progress) + Send + 'static) -> Self {
        self.settings.on_progress = Some(Box::new(callback));
        self
    }

    /// Answers the questions that this call causes, given their method and parameters, in place of
    /// the handlers of [`ProviderBuilder::client`](crate::ProviderBuilder::client). A native tool
    /// asks none.
    ///
    /// A modern server is told that the call has these capabilities. A legacy server knows only the
    /// client's, so declare them there too. On stdio it also does not say which call is asking: its
    /// question comes here if this is its only call and none has been abandoned since it started,
    /// and otherwise goes to the client's handlers.
    #[doc(alias("elicitation", "sampling"))]
    pub fn on_question<F>(
        mut self,
        capabilities: ClientCapabilities,
        handler: impl Fn(String, Object) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Object, RpcError>> + Send + 'static,
    {
        let handler = Box::new(move |method, params| Box::pin(handler(method, params)) as _);
        self.settings.questions = Some(Arc::new(Questions { capabilities, handler }));
        self
    }

    /// Adds a member to the request's `_meta`, such as `traceparent`. A native tool has no request.
    #[doc(alias = "_meta")]
    pub fn meta(mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Json>) -> Self {
        self.settings.meta.insert(key, value);
        self
    }
}

impl Settings {
    async fn run<T>(mut self, target: Target<T>) -> Result<T, Error> {
        if let Some(cancellation) = self.cancel.as_ref().and_then(CancelToken::cancellation) {
            return Err(cancellation.into());
        }
        match target {
            Target::Server(request, make) => self.run_on_server(request, make).await,
            Target::Native(tool, running) => {
                if let Some(approval) = self.approval.take() {
                    or(approval.ask(tool), async { Err(cancelled(self.cancel.clone()).await) })
                        .await?;
                }
                let interrupted = or(cancelled(self.cancel), expiry(self.provider, self.timeout));
                let interrupted =
                    async { Err(interrupted.await.with_delivery(Delivery::MaybeExecuted)) };
                or(async { Ok(running.await) }, interrupted).await
            }
        }
    }

    /// Waits until the provider grants a request.
    async fn request(&mut self, request: Request) -> Result<(Ticket, Grant, Client), Error> {
        let Some(provider) = self.provider.clone() else { return Err(request.unknown()) };
        let ticket = Ticket::new(provider, request.clone(), self.timeout);
        let cancelled = cancelled(self.cancel.clone());
        match or(ticket.answer(), async { Err(cancelled.await) }).await? {
            (Reply::Granted(grant), Some(client)) => Ok((ticket, grant, client)),
            _ => Err(request.unknown()),
        }
    }

    /// Has the host approve what `request` would call, and gives the request for calling just that.
    async fn approve(&mut self, approval: Approval, request: Request) -> Result<Request, Error> {
        let (_, grant, _) = self.request(request.clone()).await?;
        let (Some(provider), Some(tool)) = (self.provider.clone(), grant.tool.clone()) else {
            return Err(request.unknown());
        };
        let (shutdown, cancelled) =
            (Ticket::new(provider, Request::Shutdown, None), cancelled(self.cancel.clone()));
        let interrupted =
            or(async { shutdown.answer().await.map(drop) }, async { Err(cancelled.await) });
        or(interrupted, approval.ask(tool)).await?;
        self.timeout = self.timeout.and(grant.timeout);
        Ok(Request::Approved(Box::new(grant)))
    }

    async fn run_on_server<T>(
        mut self,
        mut request: Request,
        make: MakeCall<T>,
    ) -> Result<T, Error> {
        if let Some(approval) = self.approval.take() {
            request = self.approve(approval, request).await?;
        }
        let (mut ticket, grant, client) = self.request(request).await?;
        let mut call = make(&client, grant.tool.as_ref().map_or("", RegisteredTool::own_name));
        if let Some(questions) = self.questions {
            ticket.take_questions(&questions);
            let capabilities = questions.capabilities.clone();
            call = call.on_question(capabilities, move |method, params| {
                (questions.handler)(method, params)
            });
        }
        if let Some(timeout) = grant.timeout {
            call = call.timeout(timeout);
        }
        if let Some(token) = &self.cancel {
            call = call.cancel_on(token);
        }
        if let Some(callback) = self.on_progress {
            call = call.on_progress(callback);
        }
        for (key, value) in self.meta.iter() {
            call = call.meta(key.to_owned(), value.clone());
        }
        let result = call.await;
        ticket.outcome = Some(result.as_ref().map(drop).map_err(Error::clone));
        // Hosts show errors to a model, and a server's last words may quote its secrets.
        result.map_err(|error| grant.config.present(error))
    }
}

async fn cancelled(token: Option<CancelToken>) -> Error {
    match token {
        Some(token) => token.cancelled().await.into(),
        None => pending().await,
    }
}

/// Waits until the timeout of a native call has run out.
async fn expiry(provider: Option<Arc<Shared>>, timeout: Option<Duration>) -> Error {
    let Some(timeout) = timeout else { return pending().await };
    let left = match provider.map(|it| Ticket::new(it, Request::Native, Some(timeout))) {
        Some(ticket) => match ticket.answer().await {
            Ok((Reply::Untimed(left), _)) => left,
            Ok(_) => return pending().await,
            Err(error) => return error,
        },
        None => timeout,
    };
    sleep_on_thread(left).await;
    timed_out(timeout)
}

/// The thread ends when the future is dropped. If it cannot be started, the wait is over at once.
async fn sleep_on_thread(duration: Duration) {
    let ((_alive, dropped), over) = (mpsc::channel::<()>(), Arc::<Latch<()>>::default());
    let signal = over.clone();
    let thread = std::thread::Builder::new().spawn(move || {
        let _ = dropped.recv_timeout(duration);
        signal.set(());
    });
    if thread.is_ok() {
        over.wait().await;
    }
}

impl<T: Send + 'static> Future for RegistryCall<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(target) = self.target.take() {
            self.running = Some(Box::pin(std::mem::take(&mut self.settings).run(target)));
        }
        let Some(running) = &mut self.running else {
            let message = "the call was polled after its end";
            return Poll::Ready(Err(Error::new(ErrorKind::InvalidInput, message)));
        };
        let result = std::task::ready!(running.as_mut().poll(cx));
        self.running = None;
        Poll::Ready(result)
    }
}

impl<T> fmt::Debug for RegistryCall<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryCall").finish_non_exhaustive()
    }
}
