//! One call through a registry as a future.

use std::borrow::Cow;
use std::fmt;
use std::future::pending;
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_lite::future::or;
use mcp_driver::types::Progress;
use mcp_driver::{
    BoxFuture, CallFuture, CancelToken, Client, Delivery, Error, ErrorKind, Json, Object,
};

use crate::driver::{Lease, Shared};
use crate::lock::lock;
use crate::machine::Want;

/// Makes the call, given the client and the server's own name for the tool.
type Make<T> = Box<dyn FnOnce(&Client, &str) -> CallFuture<T> + Send>;

/// The provider that a registry has at present.
pub(super) type Attached = Arc<Mutex<Option<Arc<Shared>>>>;

pub(super) enum Target<T> {
    Native(BoxFuture<'static, T>),
    Server(Want, Make<T>),
}

/// A call, which is made when this is first polled.
///
/// Dropping or cancelling it ends that call and nothing else: a start, a listing or a reload that
/// it was waiting for goes on.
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
    meta: Object,
}

impl<T> RegistryCall<T> {
    pub(super) fn new(provider: &Attached, target: Target<T>) -> Self {
        let settings = Settings { provider: lock(provider).clone(), ..Settings::default() };
        Self { target: Some(target), settings, running: None }
    }

    /// Sets a deadline in place of the server's, which also covers any wait for it to start.
    ///
    /// It uses the provider's timers, or a thread while the registry has no running provider.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Cancels the call when the token is. Give the calls of one turn one token.
    pub fn cancel_on(mut self, token: &CancelToken) -> Self {
        self.settings.cancel = Some(token.clone());
        self
    }

    /// Calls a function with each report of progress, from the task that awaits the call. A native
    /// tool reports none.
    pub fn on_progress(mut self, callback: impl FnMut(Progress) + Send + 'static) -> Self {
        self.settings.on_progress = Some(Box::new(callback));
        self
    }

    /// Adds a member to the request's `_meta`, such as `traceparent`. A native tool has no request.
    pub fn meta(mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Json>) -> Self {
        self.settings.meta.insert(key, value);
        self
    }
}

impl Settings {
    async fn run<T>(self, target: Target<T>) -> Result<T, Error> {
        if let Some(cancellation) = self.cancel.as_ref().and_then(CancelToken::cancellation) {
            return Err(cancellation.into());
        }
        match target {
            Target::Server(want, make) => self.run_on_server(want, make).await,
            Target::Native(running) => {
                let interrupted = self.interruption();
                let interrupted =
                    async { Err(interrupted.await.with_delivery(Delivery::MaybeExecuted)) };
                or(async { Ok(running.await) }, interrupted).await
            }
        }
    }

    async fn run_on_server<T>(self, want: Want, make: Make<T>) -> Result<T, Error> {
        let Some(provider) = &self.provider else { return Err(want.unknown()) };
        let began = provider.clock.now();
        let interrupted = self.interruption();
        let mut lease = Lease::new(provider.clone(), want.clone());
        let answer = or(lease.answer(), async { Err(interrupted.await) }).await?;
        let (client, grant) = answer.ok_or_else(|| want.unknown())?;

        let mut call = make(&client, &grant.tool);
        // Whole milliseconds, so that a call which did not wait has the caller's figure in its error.
        let waited = provider.clock.now().since(began);
        let waited = Duration::new(waited.as_secs(), waited.subsec_millis() * 1_000_000);
        let left = self.timeout.map(|timeout| timeout.saturating_sub(waited));
        if let Some(timeout) = left.or(grant.config.call_timeout) {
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
        lease.outcome = Some(result.as_ref().map(drop).map_err(Error::clone));
        // Hosts show errors to a model, and a server's last words may quote its secrets.
        result.map_err(|error| error.redacted(|text| grant.config.redact(text)))
    }

    /// The cancellation or the deadline, whichever comes first.
    fn interruption(&self) -> impl Future<Output = Error> + use<> {
        let (token, provider, timeout) = (self.cancel.clone(), self.provider.clone(), self.timeout);
        let cancelled = async move {
            match token {
                Some(token) => token.cancelled().await.into(),
                None => pending().await,
            }
        };
        or(cancelled, async move {
            let Some(timeout) = timeout else { return pending().await };
            // A provider that has finished may have lost its runtime.
            match provider.filter(|provider| provider.finished().is_none()) {
                Some(provider) => provider.clock.sleep_until(provider.clock.now() + timeout).await,
                None => sleep_on_thread(timeout).await,
            }
            let message =
                format!("the call timed out: no answer within its timeout of {timeout:?}");
            Error::new(ErrorKind::Timeout, message)
        })
    }
}

/// The thread ends when the future is dropped. If it cannot be started, the wait is over at once.
async fn sleep_on_thread(duration: Duration) {
    let ((_alive, dropped), over) = (mpsc::channel::<()>(), CancelToken::new());
    let signal = over.clone();
    let thread = std::thread::Builder::new().spawn(move || {
        let _ = dropped.recv_timeout(duration);
        signal.cancel("the time is up");
    });
    if thread.is_ok() {
        over.cancelled().await;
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
