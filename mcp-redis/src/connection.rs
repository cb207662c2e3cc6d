//! One connection to Redis. It never sends a command twice, and is never opened again.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_lite::future;
use mcp_driver::{Clock, Time, internal::Latch};
use mcp_http::internal::Origin;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, RedisResult, aio::MultiplexedConnection};
use tokio_util::compat::FuturesAsyncReadCompatExt;

use crate::{
    address::Address,
    fault::{Fault, describe, is_read_only},
};

/// All that it takes to open a connection.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) address: Address,
    pub(crate) origin: Origin,
    pub(crate) timeout: Duration,
}

impl Settings {
    pub(crate) fn clock(&self) -> &Clock {
        self.origin.clock()
    }

    /// When an operation that begins now must end.
    pub(crate) fn deadline(&self) -> Time {
        self.clock().now() + self.timeout
    }
}

/// A connection, which closes when it is dropped.
pub(crate) struct Connection {
    settings: Arc<Settings>,
    commands: MultiplexedConnection,
    closed: Closer,
    /// How many commands have been answered.
    answers: AtomicU64,
}

/// Tells the other side of a connection, its task or its handle, that this side has gone.
struct Closer(Arc<Latch<()>>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.set(());
    }
}

impl Connection {
    /// Connects and logs in.
    pub(crate) async fn open(
        settings: &Arc<Settings>,
        config: AsyncConnectionConfig,
        deadline: Time,
    ) -> Result<Self, Fault> {
        let login = &settings.address.login;
        let opening = async {
            let socket = settings.origin.open().await.map_err(|error| error.to_string())?;
            // Its own timer would guess at the runtime.
            let config = config.set_response_timeout(None);
            let opened =
                MultiplexedConnection::new_with_config(login, socket.compat(), config).await;
            opened.map_err(|error| match error.is_connection_dropped() {
                true if settings.address.is_tls => {
                    "it closed the connection; it may want a client certificate".into()
                }
                true => "it closed the connection; it may want `rediss://`".into(),
                false => describe(&error, login.password()),
            })
        };
        // The handshake is large, and would otherwise be part of every operation's future.
        let opened = settings.origin.until(deadline, Box::pin(opening)).await;
        let opened = opened.ok_or_else(|| Fault::no_connection_in(settings.timeout))?;
        let (commands, driver) = opened.map_err(Fault::Unreachable)?;

        let closed = Closer(Arc::default());
        let closer = Closer(closed.0.clone());
        settings.clock().runtime().spawn(Box::pin(async move {
            let closer = closer;
            future::or(closer.0.wait(), driver).await;
        }));
        Ok(Self { settings: settings.clone(), commands, closed, answers: AtomicU64::new(0) })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.0.get().is_some()
    }

    pub(crate) async fn closed(&self) {
        self.closed.0.wait().await;
    }

    pub(crate) async fn query<T: FromRedisValue>(
        &self,
        command: &Cmd,
        deadline: Time,
    ) -> Result<T, Fault> {
        self.exchange(deadline, command.query_async(&mut self.commands.clone())).await
    }

    pub(crate) async fn subscribe(&self, channels: &[String], deadline: Time) -> Result<(), Fault> {
        self.exchange(deadline, self.commands.clone().subscribe(channels)).await
    }

    async fn exchange<T>(
        &self,
        deadline: Time,
        reply: impl Future<Output = RedisResult<T>>,
    ) -> Result<T, Fault> {
        let answers = self.answers.load(Relaxed);
        let Some(reply) = self.settings.origin.until(deadline, reply).await else {
            // A connection that has answered others meanwhile is only slow.
            if self.answers.load(Relaxed) == answers {
                self.closed.0.set(());
            }
            return Err(Fault::Unanswered(format!("no reply in {:?}", self.settings.timeout)));
        };
        self.answers.fetch_add(1, Relaxed);
        reply.map_err(|error| {
            // After a failover, the host's name leads to the new primary.
            if error.is_io_error() || is_read_only(&error) {
                self.closed.0.set(());
            }
            Fault::of_command(&error, self.settings.address.login.password())
        })
    }
}
