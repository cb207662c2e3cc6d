//! What the driver needs from a transport.

use std::{
    any::Any,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_proto::{Limits, Share};
use mcp_session::{
    Error, ErrorKind, ExchangeId, Input, LinkTraits, Transmit, telemetry::LinkFacts,
};

use crate::{
    BoxFuture, Runtime,
    process::{Command, System},
};

/// One link, for a client or a server. It moves frames and makes no decision about them.
///
/// One task drives it. Dropping it must free what it holds, whether or not it has closed.
pub trait Transport: Send + 'static {
    /// The next input. After [`Self::close`] it must give [`Input::Closed`] in bounded time, and
    /// it is not polled after that.
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input>;

    /// Whether to take another transmit from the session. A link that has failed has no room.
    fn has_room(&self) -> bool;

    /// Takes a transmit. Just before a close it is called without room too.
    fn send(&mut self, transmit: Transmit);

    /// Moves what it has taken on toward the peer. Ready when nothing is left, or when the link has
    /// failed, which [`Self::poll_input`] must then report: wake the task for that.
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()>;

    /// Starts an orderly close. It is called at most once.
    fn close(&mut self);

    /// For a client: what its session must know about the link.
    fn traits(&self) -> LinkTraits {
        LinkTraits::default()
    }

    /// For a server: whom the link has authenticated.
    fn principal(&self) -> Option<Arc<str>> {
        None
    }

    /// For a server: whether it ends with this link, as one on its own stdin and stdout does. The
    /// tasks that the link started then get the same grace as its calls, and do not outlive it.
    fn ends_server(&self) -> bool {
        false
    }

    /// For a server: what a handler may know about how its request came, such as its headers.
    fn context(&self, _via: Option<ExchangeId>) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }

    /// The bytes that [`Self::context`] takes on the heap, for a server that keeps it.
    #[doc(hidden)]
    fn context_weight(&self, _via: Option<ExchangeId>) -> usize {
        0
    }

    /// For a server: its client's share of the memory budget, if the link has chosen one.
    #[doc(hidden)]
    fn share(&self) -> Option<Share> {
        None
    }

    /// Says, before the first input, what pays for the messages that the link gathers and decodes.
    #[doc(hidden)]
    fn pay_from(&mut self, _share: &Share) {}

    /// What telemetry says of the link.
    #[doc(hidden)]
    fn facts(&self) -> LinkFacts {
        LinkFacts::default()
    }
}

/// Opens links: for a client one after another, as long as it lives, and for a server one.
pub trait Connector: Send + 'static {
    /// The runtime to run on. It is asked for once, when the client or server starts.
    fn runtime(&self) -> Arc<dyn Runtime>;

    /// Opens a link that reads within `limits`. The future is dropped if the link is no longer
    /// wanted. An error of the kind [`Closed`](ErrorKind::Closed) says that there will be
    /// no more links, and closes the client.
    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting;

    /// The child that it starts for each link, for a test that must drive that process itself.
    #[doc(hidden)]
    fn child_command(&self) -> Option<(Command, Arc<dyn System>)> {
        None
    }

    /// Whether it was made by [`Self::with_principal`], and so is not for a client.
    #[doc(hidden)]
    fn has_principal(&self) -> bool {
        false
    }

    /// This connector on a runtime other than its own choice, such as a private executor.
    fn on(self, runtime: impl Runtime) -> impl Connector
    where
        Self: Sized,
    {
        On(self, Arc::new(runtime))
    }

    /// For a server: takes every request on this connector's link to be from `principal`, whom the
    /// caller has authenticated, such as by a socket's peer credentials or a client certificate.
    ///
    /// Handlers see it as their request's `principal`. It also owns the tasks and `requestState` of
    /// those requests, and its connections have one share of the memory budget between them.
    ///
    /// Nothing is sent to the peer, so a client that is given such a connector fails to connect, with
    /// [`InvalidInput`](ErrorKind::InvalidInput). A client ignores the principal of one that is within a
    /// [`Dialer`](crate::Dialer) or a connector of your own. For a client in its server's process,
    /// `InMemory` has a `with_principal` of its own.
    ///
    /// ```
    /// # #[cfg(feature = "server")]
    /// # async fn example(server: mcp_driver::Server, socket: mcp_driver::Streams) -> Result<(), mcp_driver::Error> {
    /// use mcp_driver::Connector;
    ///
    /// server.serve(socket.with_principal("uid:1000")).await
    /// # }
    /// ```
    fn with_principal(self, principal: &str) -> impl Connector + use<Self>
    where
        Self: Sized,
    {
        Authenticated { inner: self, principal: principal.into() }
    }
}

/// A link that is being opened.
pub type Connecting = BoxFuture<'static, Result<Box<dyn Transport>, Error>>;

impl Connector for Box<dyn Connector> {
    fn runtime(&self) -> Arc<dyn Runtime> {
        (**self).runtime()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        (**self).connect(runtime, limits)
    }

    fn child_command(&self) -> Option<(Command, Arc<dyn System>)> {
        (**self).child_command()
    }

    fn has_principal(&self) -> bool {
        (**self).has_principal()
    }
}

struct On<C>(C, Arc<dyn Runtime>);

impl<C: Connector> Connector for On<C> {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.1.clone()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        self.0.connect(runtime, limits)
    }

    fn child_command(&self) -> Option<(Command, Arc<dyn System>)> {
        self.0.child_command()
    }

    fn has_principal(&self) -> bool {
        self.0.has_principal()
    }
}

/// A connector, or one of its links, with the principal that it was given.
struct Authenticated<T> {
    inner: T,
    principal: Arc<str>,
}

impl<C: Connector> Connector for Authenticated<C> {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.inner.runtime()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let (opening, principal) = (self.inner.connect(runtime, limits), self.principal.clone());
        Box::pin(
            async move { Ok(Box::new(Authenticated { inner: opening.await?, principal }) as _) },
        )
    }

    fn child_command(&self) -> Option<(Command, Arc<dyn System>)> {
        self.inner.child_command()
    }

    fn has_principal(&self) -> bool {
        true
    }
}

/// What a client gets in place of a link whose principal its server would never hear of.
pub(crate) fn refuse_principal() -> Connecting {
    let message = "`Connector::with_principal` is for a server's connector, and this is a client's; \
                   for a server in memory, call `InMemory::with_principal` before `on` or boxing";
    Box::pin(std::future::ready(Err(Error::new(ErrorKind::InvalidInput, message))))
}

// A method left to its default would hide what the link says.
#[deny(clippy::missing_trait_methods)]
impl Transport for Authenticated<Box<dyn Transport>> {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        self.inner.poll_input(cx)
    }

    fn has_room(&self) -> bool {
        self.inner.has_room()
    }

    fn send(&mut self, transmit: Transmit) {
        self.inner.send(transmit);
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.inner.poll_flush(cx)
    }

    fn close(&mut self) {
        self.inner.close();
    }

    fn traits(&self) -> LinkTraits {
        self.inner.traits()
    }

    fn principal(&self) -> Option<Arc<str>> {
        Some(self.principal.clone())
    }

    fn ends_server(&self) -> bool {
        self.inner.ends_server()
    }

    fn context(&self, via: Option<ExchangeId>) -> Option<Arc<dyn Any + Send + Sync>> {
        self.inner.context(via)
    }

    fn context_weight(&self, via: Option<ExchangeId>) -> usize {
        self.inner.context_weight(via)
    }

    fn share(&self) -> Option<Share> {
        self.inner.share()
    }

    fn pay_from(&mut self, share: &Share) {
        self.inner.pay_from(share);
    }

    fn facts(&self) -> LinkFacts {
        self.inner.facts()
    }
}

/// The most inputs, and the most flushes, in one poll of a driver. Then other tasks get a turn.
pub(crate) const BUDGET: usize = 64;

/// Moves transmits from `next` to the link while it has room, and flushes them.
pub(crate) fn pump(
    cx: &mut Context<'_>,
    link: &mut dyn Transport,
    mut next: impl FnMut() -> Option<Transmit>,
) -> Poll<()> {
    for _ in 0..BUDGET {
        let mut exhausted = false;
        while !exhausted && link.has_room() {
            match next() {
                Some(transmit) => link.send(transmit),
                None => exhausted = true,
            }
        }
        let flushed = link.poll_flush(cx);
        if exhausted || !link.has_room() {
            return flushed;
        }
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}
