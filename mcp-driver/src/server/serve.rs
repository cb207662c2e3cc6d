//! Serving one connection to its end.

use std::{
    future::{pending, poll_fn},
    pin::pin,
    sync::Arc,
    task::Poll,
};

use mcp_session::{Cancellation, Canceller, Error};

use super::{
    connection::{Connection, Step},
    inbox::ConnectionEvent,
    state::Server,
};
use crate::{
    sync::{Latch, Mutex},
    transport::Connector,
};

impl Server {
    /// Serves one connection until its input ends, then lets the calls in flight finish.
    ///
    /// On its own stdin and stdout the server ends with the connection, so its tasks get the same
    /// grace as its calls. On any other transport they go on, for a client that comes back.
    ///
    /// # Errors
    ///
    /// If the link cannot be opened or breaks, or the runtime has no timers or shuts down. A client
    /// that hangs up is no error.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the handlers of its calls at once. Tasks go on.
    pub async fn serve(&self, connector: impl Connector) -> Result<(), Error> {
        self.serve_until(connector, pending::<()>()).await
    }

    /// As [`Self::serve`], but also stops when `shutdown` is ready, such as on a signal. The
    /// calls in flight, and the tasks that this connection started, then have `shutdown_timeout` to
    /// finish. A task that does not is cancelled and recorded as failed.
    ///
    /// # Errors
    ///
    /// As [`Self::serve`].
    pub async fn serve_until(
        &self,
        mut connector: impl Connector,
        shutdown: impl Future,
    ) -> Result<(), Error> {
        let runtime = connector.runtime();
        runtime.check_timers()?;
        let link = connector.connect(runtime.clone(), self.0.limits).await?;
        let mut connection = Connection::new(self, runtime.clone(), link);
        let (inbox, mut starter) = (connection.inbox(), connection.starter());

        // On the executor it is beside its handlers, and not a thread's wake-up away from each.
        let serving = Arc::new(Serving {
            connection: Mutex::new(Some(connection)),
            outcome: Latch::default(),
        });
        let (task, _caller) = (EndsServing(serving.clone()), EndsServing(serving.clone()));
        runtime.spawn(Box::pin(poll_fn(move |cx| {
            loop {
                // No handler runs under the lock, so the caller can end the connection while one blocks.
                let step = task.0.connection.lock().as_mut().map(|it| it.step(cx));
                match (step, &mut starter) {
                    (Some(Step::Run(work)), Some(starter)) => starter.start(work),
                    (Some(Step::Polled(polled)), _) => return polled.map(|it| task.0.end(it)),
                    _ => return Poll::Ready(()),
                }
            }
        })));

        let (mut shutdown, mut outcome) = (pin!(Some(shutdown)), pin!(serving.outcome.wait()));
        let served = poll_fn(|cx| {
            if shutdown.as_mut().as_pin_mut().is_some_and(|shutdown| shutdown.poll(cx).is_ready()) {
                shutdown.set(None);
                inbox.post(ConnectionEvent::Shutdown);
            }
            outcome.as_mut().poll(cx)
        })
        .await;
        self.flush_changes().await;
        served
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
