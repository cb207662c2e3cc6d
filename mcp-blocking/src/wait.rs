//! From a future to a blocking call, and from blocking work to a future.

use std::time::Duration;

use smol::{
    Timer,
    future::{block_on, or},
    lock::Semaphore,
};

use crate::thread::is_driver;

/// The pool's own queue has no limit, and it also resolves host names. Work waits here instead, where a
/// future that is dropped leaves nothing behind.
static PLACES: Semaphore = Semaphore::new(256);

/// Blocks the calling thread on a call, or on any other future of a client or a provider.
pub trait Wait: Future + Sized {
    /// Blocks until the future has ended, and gives its output. A call's progress is reported on the
    /// calling thread meanwhile. To end a call from another thread, give it a
    /// [`CancelToken`](crate::CancelToken).
    ///
    /// # Panics
    ///
    /// It panics on the thread of a client or a provider, which it would stop for good. So a handler
    /// may call it only within [`offload`]. The panic fails that handler's question and nothing else.
    #[track_caller]
    fn wait(self) -> Self::Output {
        assert!(
            !is_driver(),
            "a handler called `wait` on the client's own thread; put it in `mcp_blocking::offload`"
        );
        block_on(self)
    }

    /// Blocks for at most `timeout`, and gives `None` if the future has not ended by then. With
    /// `Duration::ZERO` it does not block.
    ///
    /// The future is then dropped, which cancels a call and loses nothing of a stream's `next`. To go
    /// on with a call later, wait on `&mut call`.
    ///
    /// ```no_run
    /// # fn example(client: mcp_blocking::Client) -> Result<(), mcp_blocking::Error> {
    /// use std::time::Duration;
    ///
    /// use mcp_blocking::Wait;
    ///
    /// let mut call = client.call_tool("build", ());
    /// let result = loop {
    ///     match (&mut call).wait_timeout(Duration::from_millis(100)) {
    ///         Some(outcome) => break outcome?,
    ///         None => eprint!("."),
    ///     }
    /// };
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    ///
    /// It panics where [`Self::wait`] does.
    #[track_caller]
    fn wait_timeout(self, timeout: Duration) -> Option<Self::Output> {
        let expired = async {
            Timer::after(timeout).await;
            None
        };
        or(async { Some(self.await) }, expired).wait()
    }
}

impl<F: Future> Wait for F {}

/// Makes a handler's future of a function that blocks, by running it on a pool of threads. The
/// client goes on reading and keeping deadlines meanwhile. At most 256 functions run at once in a
/// process, and others wait their turn.
///
/// ```no_run
/// use mcp_blocking::types::{ElicitAction, ElicitRequest, ElicitResult};
/// use mcp_blocking::{Client, Command, Printable, RpcError, child, offload};
///
/// fn confirm(form: ElicitRequest) -> Result<ElicitResult, RpcError> {
///     println!("{} [y/N]", Printable::lines(&form.message));
///     Ok(match std::io::stdin().lines().next() {
///         Some(Ok(line)) if line == "y" => ElicitResult::accept(serde_json::json!({})),
///         _ => ElicitResult::new(ElicitAction::Decline),
///     })
/// }
///
/// let client = Client::connect_with(child(Command::new("server")), |settings| {
///     settings.on_elicit(|form| offload(move || confirm(form)))
/// })?;
/// # Ok::<(), mcp_blocking::Error>(())
/// ```
///
/// # Panics
///
/// It panics if `work` does.
///
/// # Cancel safety
///
/// If the future is dropped, as when its question is withdrawn, work that has not begun never does.
/// Work that has begun runs to its end, and its result is dropped.
#[doc(alias = "spawn_blocking", alias = "unblock")]
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let place = PLACES.acquire().await;
    let span = tracing::Span::current();
    smol::unblock(move || {
        let _place = place;
        span.in_scope(work)
    })
    .await
}
