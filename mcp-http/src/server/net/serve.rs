//! An endpoint on a port of its own.

use std::{
    future::{pending, poll_fn},
    io,
    pin::pin,
    sync::{Arc, atomic::Ordering::SeqCst},
    task::Poll,
};

use futures_lite::future::{or, poll_once, yield_now};
use mcp_driver::Timer;

use super::{
    HttpServer, Listener,
    connection::{Connections, spawn_connection},
    endpoint::Endpoint,
    listener::Accepted,
};
use crate::server::machine::serving::{Action, Load, Serving};

/// The most actions in one poll. Then other tasks get a turn.
const BUDGET: usize = 64;

/// What ended a wait.
enum Wake {
    Stop,
    Accepted(io::Result<Accepted>),
    Changed,
    Timeout,
}

impl HttpServer {
    /// Serves HTTP/1.1, and HTTP/2 to clients that begin with it, until the future is dropped.
    ///
    /// The client's [`SocketAddr`](std::net::SocketAddr) is among each request's extensions.
    ///
    /// # Errors
    ///
    /// If the runtime has no timers, or the socket no longer listens. In the second case the endpoint
    /// is shut down in order first.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future cuts every connection, and stops the endpoint too.
    pub async fn serve(&self, listener: impl Into<Listener>) -> io::Result<()> {
        self.serve_until(listener, pending::<()>()).await
    }

    /// As [`Self::serve`], until `stop` is ready. It then closes the port and does a
    /// [`Self::shutdown`].
    ///
    /// # Errors
    ///
    /// If the runtime has no timers, or the socket no longer listens. In the second case the endpoint
    /// is shut down in order first.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future cuts every connection, and stops the endpoint too.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[cfg(feature = "tokio")]
    /// # tokio::runtime::Runtime::new()?.block_on(async {
    /// use mcp_http::{Server, Tokio, server::{HttpServer, Listener}};
    ///
    /// let http = HttpServer::new(&Server::new("example", "1.0"), Tokio::current());
    /// let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    /// let serving = tokio::spawn(async move { http.serve_until(Listener::tokio(0)?, stopped).await });
    ///
    /// drop(stop); // For example, on SIGTERM.
    /// serving.await?
    /// # })?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub async fn serve_until(
        &self,
        listener: impl Into<Listener>,
        stop: impl Future,
    ) -> io::Result<()> {
        let (endpoint, connections) = (&*self.0, Arc::<Connections>::default());
        endpoint.clock.runtime().check_timers().map_err(io::Error::other)?;
        let _cut = CutOnDrop(self, &connections);
        let (settings, clock) = (&endpoint.settings, &endpoint.clock);
        let mut serving = Serving::new(settings.max_connections, settings.shutdown_timeout);
        let (mut listener, mut stop) = (Some(listener.into()), pin!(stop));
        let (mut timer, mut turns) = (Timer::default(), 0);
        let (mut idle, mut is_idle) = (pin!(None.map(Endpoint::idle)), false);
        loop {
            turns = (turns + 1) % BUDGET;
            if turns == 0 {
                yield_now().await;
            }
            let mut changed = pin!(endpoint.changed.listen());
            let load = Load {
                connections: connections.count.load(SeqCst),
                is_draining: endpoint.router.is_draining(),
                is_idle,
            };
            let (may_accept, deadline) = match serving.next(clock.now(), load) {
                Action::Accept => (true, None),
                Action::Wait(deadline) => (false, deadline),
                Action::AcceptWaiting => {
                    match poll_once(accept(listener.as_ref())).await {
                        Some(Ok(accepted)) => {
                            serving.handle_accepted();
                            spawn_connection(self, &connections, accepted);
                        }
                        Some(Err(error)) => serving.handle_accept_error(clock.now(), &error),
                        None => serving.handle_empty_backlog(),
                    }
                    continue;
                }
                Action::ClosePort => {
                    listener = None;
                    connections.is_port_closed.store(true, SeqCst);
                    continue;
                }
                Action::Drain => {
                    connections.draining.set(());
                    endpoint.drain();
                    idle.set(Some(endpoint.idle()));
                    continue;
                }
                Action::Finish(outcome) => return outcome,
            };
            let news = poll_fn(|cx| {
                if !serving.is_stopping() && stop.as_mut().poll(cx).is_ready() {
                    Poll::Ready(Wake::Stop)
                } else if idle.as_mut().as_pin_mut().is_some_and(|it| it.poll(cx).is_ready()) {
                    idle.set(None);
                    is_idle = true;
                    Poll::Ready(Wake::Changed)
                } else if changed.as_mut().poll(cx).is_ready() {
                    Poll::Ready(Wake::Changed)
                } else {
                    timer.poll(cx, clock, deadline).map(|()| Wake::Timeout)
                }
            });
            let listener = listener.as_ref().filter(|_| may_accept);
            let mut was_empty = false;
            let arrival = async { Wake::Accepted(accept(listener).await) };
            // This is polled only when the listener has been, and had nothing.
            let nothing = async {
                was_empty = may_accept;
                pending().await
            };
            let wake = or(news, or(arrival, nothing)).await;
            if was_empty {
                serving.handle_empty_backlog();
            }
            match wake {
                Wake::Stop => serving.stop(),
                Wake::Accepted(Ok(accepted)) => {
                    serving.handle_accepted();
                    spawn_connection(self, &connections, accepted);
                }
                Wake::Accepted(Err(error)) => serving.handle_accept_error(clock.now(), &error),
                Wake::Changed => {}
                Wake::Timeout => serving.handle_timeout(clock.now()),
            }
        }
    }
}

async fn accept(listener: Option<&Listener>) -> io::Result<Accepted> {
    let Some(listener) = listener else { return pending().await };
    listener.accept().await
}

struct CutOnDrop<'a>(&'a HttpServer, &'a Connections);

impl Drop for CutOnDrop<'_> {
    fn drop(&mut self) {
        self.0.0.drain();
        self.1.cut.set(());
    }
}
