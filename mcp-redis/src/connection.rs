//! One connection to Redis. It never sends a command twice, and is never opened again.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_channel::Sender;
use futures_lite::future;
use mcp_driver::{Clock, Time, internal::Latch};
use mcp_http::internal::Origin;
use redis::{Cmd, FromRedisValue, Value, cmd};

use crate::{
    address::Address,
    fault::{Fault, is_read_only},
    pipeline::{REFUSED, Request, Silence, carry},
};

/// How many commands may wait to be written. The callers of further ones wait.
const MAX_QUEUED: usize = 64;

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
    requests: Sender<Request>,
    closed: Closer,
    /// How many commands have been answered.
    answers: AtomicU64,
    silence: Arc<Silence>,
}

/// Tells the other side of a connection, its task or its handle, that this side has gone and why.
struct Closer(Arc<Latch<String>>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.set("the connection was lost".into());
    }
}

impl Connection {
    /// Connects and logs in. `on_message` gets the messages of the channels that it subscribes to.
    pub(crate) async fn open(
        settings: &Arc<Settings>,
        deadline: Time,
        on_message: impl FnMut(Vec<u8>) + Send + 'static,
    ) -> Result<Self, Fault> {
        let opening = async {
            let socket = settings.origin.open().await;
            let socket = socket.map_err(|error| Fault::Unreachable(error.to_string()))?;
            let (requests, queue) = async_channel::bounded(MAX_QUEUED);
            let closed = Closer(Arc::default());
            let closer = Closer(closed.0.clone());
            let silence = Arc::<Silence>::default();
            let (clock, noted) = (settings.clock().clone(), silence.clone());
            settings.clock().runtime().spawn(Box::pin(async move {
                let closer = closer;
                let carrying = async {
                    match carry(socket, queue, (&clock, &noted), on_message).await {
                        Ok(()) => "Redis closed the connection".into(),
                        Err(error) => error.to_string(),
                    }
                };
                let why = future::or(closer.0.wait(), carrying).await;
                closer.0.set(why);
            }));
            let answers = AtomicU64::new(0);
            let connection =
                Self { settings: settings.clone(), requests, closed, answers, silence };
            connection.log_in().await?;
            Ok::<Self, Fault>(connection)
        };
        // The handshake is large, and would otherwise be part of every operation's future.
        let opened = settings.origin.until(deadline, Box::pin(opening)).await;
        opened.ok_or_else(|| Fault::no_connection_in(settings.timeout))?
    }

    async fn log_in(&self) -> Result<(), Fault> {
        let Address { login, is_tls, .. } = &self.settings.address;
        let wanted = if *is_tls { "a client certificate" } else { "`rediss://`" };
        let unreachable = |fault: Fault| match fault {
            Fault::Unanswered(why) if why.starts_with(REFUSED) => Fault::Unreachable(why),
            Fault::Refused(why) if why.contains("NOAUTH") => {
                Fault::Unreachable("it wants a password (NOAUTH), and the URL has none".into())
            }
            Fault::Unanswered(why) => Fault::Unreachable(format!("{why}; it may want {wanted}")),
            Fault::Refused(why) => Fault::Unreachable(why),
            other => other,
        };
        // Only RESP3 tells a channel's messages from replies.
        let mut hello = cmd("HELLO");
        hello.arg(3);
        if let Some(password) = login.password() {
            hello.arg("AUTH").arg(login.username().unwrap_or("default")).arg(password);
        }
        self.exchange::<()>(&hello).await.map_err(unreachable)?;
        if login.db() != 0 {
            self.exchange::<()>(cmd("SELECT").arg(login.db())).await.map_err(unreachable)?;
        }
        Ok(())
    }

    /// It closes one that has been silent for the timeout, since its callers may have given up sooner.
    pub(crate) fn is_closed(&self) -> bool {
        let (since, timeout) = (*self.silence.lock(), self.settings.timeout);
        if since.is_some_and(|since| since + timeout <= self.settings.clock().now()) {
            self.closed.0.set(format!("no reply in {timeout:?}"));
        }
        self.closed.0.get().is_some()
    }

    pub(crate) async fn closed(&self) {
        self.closed.0.wait().await;
    }

    /// Sends a command that has one reply.
    pub(crate) async fn query<T: FromRedisValue>(
        &self,
        command: &Cmd,
        deadline: Time,
    ) -> Result<T, Fault> {
        let answers = self.answers.load(Relaxed);
        let reply = self.settings.origin.until(deadline, self.exchange(command)).await;
        reply.ok_or_else(|| {
            let why = format!("no reply in {:?}", self.settings.timeout);
            // A connection that has answered others meanwhile is only slow.
            if self.answers.load(Relaxed) == answers {
                self.closed.0.set(why.clone());
            }
            Fault::Unanswered(why)
        })?
    }

    async fn exchange<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Fault> {
        let (sender, receiver) = async_channel::bounded(1);
        let reply = async {
            let _ = self.requests.send((command.get_packed_command(), sender)).await;
            match receiver.recv().await {
                Ok(value) => Ok(value),
                Err(_) => future::pending::<Result<Value, String>>().await,
            }
        };
        let reply = future::or(reply, async { Err(self.closed.0.wait().await) }).await;
        let value = reply.map_err(Fault::Unanswered)?;
        self.answers.fetch_add(1, Relaxed);
        let value = value.extract_error().map_err(|error| {
            // After a failover, the host's name leads to the new primary.
            if is_read_only(&error) {
                self.closed.0.set("the server is no longer the primary".into());
            }
            Fault::refused(&error, self.settings.address.login.password())
        })?;
        // The parser's error would quote the value.
        let unexpected = |_| Fault::Unanswered("the reply is not of the expected type".into());
        redis::from_redis_value(value).map_err(unexpected)
    }
}
