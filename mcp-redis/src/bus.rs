//! The change bus, on Redis's channels.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_lite::future;
use mcp_driver::{
    BoxFuture, BusListener, ChangeBus, RpcError,
    internal::{Monitor, Waiter},
};
use redis::{Cmd, cmd};

use crate::{
    connection::{Connection, Settings},
    handle::Redis,
};

/// A listener's connection is probed this often, since one that is half open looks like a quiet one.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A listener ends if it leaves more than this many bytes unread.
const MAX_UNREAD: usize = 64 << 20;
/// What an unread message costs besides its bytes.
const ENTRY: usize = 64;

/// Takes the probe's key, the channel and the message.
const PUBLISH: &str = "redis.call('DEL', KEYS[1]) redis.call('PUBLISH', ARGV[1], ARGV[2])";

impl Redis {
    /// A key that never exists. A primary that has been demoted still takes `PING`, `PUBLISH` and
    /// `SUBSCRIBE`, though messages may be lost there, but refuses to delete this. A full one does not.
    fn probe_key(&self) -> String {
        self.key("bus", "probe")
    }
}

impl ChangeBus for Redis {
    fn publish<'a>(
        &'a self,
        topic: &'a str,
        message: &'a [u8],
    ) -> BoxFuture<'a, Result<(), RpcError>> {
        Box::pin(async move {
            let mut eval = cmd("EVAL");
            eval.arg(PUBLISH).arg(1).arg(self.probe_key()).arg(self.channel(topic)).arg(message);
            Ok(self.query::<()>(&eval).await?)
        })
    }

    fn listen<'a>(
        &'a self,
        topics: &'a [&'a str],
    ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>> {
        Box::pin(async move {
            self.check_prefix()?;
            let inbox = Arc::<Monitor<Inbox>>::default();
            let posted = inbox.clone();
            let post = move |message: Vec<u8>| posted.update(|inbox| inbox.post(message));
            let deadline = self.settings.deadline();
            let connection = Connection::open(&self.settings, deadline, post).await?;
            let mut probe = cmd("DEL");
            probe.arg(self.probe_key());
            connection.query::<()>(&probe, deadline).await?;
            for topic in topics {
                connection.query::<()>(cmd("SUBSCRIBE").arg(self.channel(topic)), deadline).await?;
            }
            let watching = watch(self.settings.clone(), connection, probe, Ender(inbox.clone()));
            self.settings.clock().runtime().spawn(Box::pin(watching));
            Ok(Box::new(Listener { inbox: Ender(inbox), waiter: Waiter::default() }) as _)
        })
    }
}

/// Keeps a listener's connection until that fails or the inbox ends, and then ends both.
async fn watch(settings: Arc<Settings>, connection: Connection, probe: Cmd, inbox: Ender) {
    let clock = settings.clock();
    let silent = async {
        while connection.query::<()>(&probe, settings.deadline()).await.is_ok() {
            clock.sleep_until(clock.now() + HEARTBEAT).await;
        }
    };
    let ended = inbox.0.wait_until(|inbox| inbox.has_ended.then_some(()));
    future::or(future::or(connection.closed(), ended), silent).await;
}

/// The messages that have arrived and not been read. Nothing joins them after one may have been lost.
#[derive(Default)]
struct Inbox {
    messages: VecDeque<Vec<u8>>,
    weight: usize,
    has_ended: bool,
}

impl Inbox {
    fn post(&mut self, message: Vec<u8>) {
        if self.weight > MAX_UNREAD {
            self.has_ended = true;
        } else if !self.has_ended {
            self.weight += ENTRY + message.len();
            self.messages.push_back(message);
        }
    }

    /// The next message, or `Some(None)` at the end.
    fn take(&mut self) -> Option<Option<Vec<u8>>> {
        let Some(message) = self.messages.pop_front() else {
            return self.has_ended.then_some(None);
        };
        self.weight -= ENTRY + message.len();
        Some(Some(message))
    }
}

/// Ends an inbox when it is dropped, as the task is when its runtime shuts down.
struct Ender(Arc<Monitor<Inbox>>);

impl Drop for Ender {
    fn drop(&mut self) {
        self.0.update(|inbox| inbox.has_ended = true);
    }
}

struct Listener {
    inbox: Ender,
    waiter: Waiter,
}

impl BusListener for Listener {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        self.inbox.0.poll_until(cx, &mut self.waiter, Inbox::take)
    }
}
