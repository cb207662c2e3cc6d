//! The thread that takes a server's stderr to its sink.

use std::{
    mem,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use mcp_session::Backlog;

use super::{stderr::Stderr, system::System, turns::Turns};
use crate::{
    contain::until,
    sync::{Monitor, Waiter},
};

/// How long the thread stays for more output, so that a talkative server does not start many.
const LINGER: Duration = Duration::from_millis(250);
/// The most that a sink is given at once, which is all that it keeps alive if it never returns.
const PIECE: usize = 64 * 1024;

/// One backlog and at most one thread, for all the processes of one server.
pub(super) struct StderrForwarder(Arc<Shared>);

struct Shared {
    sink: Stderr,
    system: Arc<dyn System>,
    queue: Monitor<Queue>,
}

struct Queue {
    backlog: Backlog,
    has_thread: bool,
    /// Nothing more is expected, so the thread should not linger.
    is_finishing: bool,
    /// The server is closed, so the thread should not wait for its turn at the sink either.
    is_closed: bool,
}

impl StderrForwarder {
    pub(super) fn new(sink: Stderr, limit: usize, system: Arc<dyn System>) -> Self {
        let backlog = Backlog::new(limit);
        let queue = Queue { backlog, has_thread: false, is_finishing: false, is_closed: false };
        Self(Arc::new(Shared { sink, system, queue: Monitor::new(queue) }))
    }

    pub(super) fn push(&self, bytes: &[u8]) {
        if self.0.sink.discards() {
            return;
        }
        let had_thread = self.0.queue.update(|queue| {
            queue.backlog.push(bytes);
            queue.is_finishing = false;
            std::mem::replace(&mut queue.has_thread, true)
        });
        if !had_thread
            && self.0.system.spawn_thread("mcp-stderr", Box::pin(self.0.clone().forward())).is_err()
        {
            // The next bytes try again.
            self.0.queue.update(|queue| queue.has_thread = false);
        }
    }

    /// Says that a process has no more.
    pub(super) fn finish(&self) {
        self.0.queue.update(|queue| queue.is_finishing = true);
    }

    /// Ready when the sink has returned from its last write.
    pub(super) fn poll_finished(&self, cx: &mut Context<'_>, waiter: &mut Waiter) -> Poll<()> {
        self.0.queue.poll_until(cx, waiter, |queue| (!queue.has_thread).then_some(()))
    }
}

/// A sink that is stuck would else keep the backlog for ever.
impl Drop for StderrForwarder {
    fn drop(&mut self) {
        self.0.queue.update(|queue| {
            queue.backlog.discard();
            (queue.is_finishing, queue.is_closed) = (true, true);
        });
    }
}

impl Shared {
    async fn forward(self: Arc<Self>) {
        let timers = self.system.thread_timers();
        loop {
            let has_news =
                |queue: &mut Queue| (queue.is_finishing || !queue.backlog.is_empty()).then_some(());
            until(self.queue.wait_until(has_news), timers.sleep_until(timers.now() + LINGER)).await;
            let has_work = self.queue.update(|queue| {
                queue.has_thread = !queue.backlog.is_empty();
                queue.has_thread
            });
            let Some(turn) = self.sink.turns().filter(|_| has_work).map(Turns::join) else {
                return;
            };
            let closed = self.queue.wait_until(|queue| queue.is_closed.then_some(()));
            until(turn.wait(), closed).await;
            // A backlog that is closed has only its loss to tell.
            let (mut lost, bytes) = self.queue.peek(|queue| queue.backlog.take_start(PIECE));
            if !bytes.is_empty() {
                self.deliver(mem::take(&mut lost), bytes).await;
            }
            while let Err(all) = turn.try_leave(mem::take(&mut lost)) {
                self.deliver(all, Vec::new()).await;
            }
        }
    }

    async fn deliver(&self, lost: u64, bytes: Vec<u8>) {
        let sink = self.sink.clone();
        self.system.block_in(Box::new(move || sink.deliver(lost, &bytes))).await;
    }
}
