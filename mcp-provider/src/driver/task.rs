//! The task that keeps a provider's time and starts the task of each client.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use mcp_driver::Timer;

use super::server_task::{MakeClient, ServerTask};
use super::shared::Shared;

pub(crate) struct Driver {
    shared: Arc<Shared>,
    make_client: Arc<MakeClient>,
    timer: Timer,
}

impl Driver {
    pub(crate) fn new(shared: Arc<Shared>, make_client: Arc<MakeClient>) -> Self {
        Self { shared, make_client, timer: Timer::default() }
    }

    fn next_task(&self) -> Option<ServerTask> {
        let spawn = self.shared.peek(|state| state.spawns.pop_front())?;
        Some(ServerTask::new(self.shared.clone(), spawn))
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        // Set first, so that a change which comes in during this poll causes another.
        let mut waker = Some(cx.waker().clone());
        let (due, is_done) = this.shared.peek(|state| {
            std::mem::swap(&mut state.driver, &mut waker);
            state.due = state.machine.poll_timeout();
            (state.due, state.machine.is_done())
        });
        if is_done {
            return Poll::Ready(());
        }
        while let Some(task) = this.next_task() {
            this.shared.clock.runtime().spawn(Box::pin(task.run(this.make_client.clone())));
        }
        if due.is_none() || this.shared.clock.runtime().check_timers().is_err() {
            // Otherwise the deadline of a start that is long over would wake an idle host. Without
            // timers nothing waits for a deadline, since every ticket fails at once.
            this.timer = Timer::default();
        } else if this.timer.poll(cx, &this.shared.clock, due).is_ready() {
            this.shared.update(|machine, now| machine.handle_timeout(now));
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

/// The runtime may be shutting down. The other tasks then report their clients as they are dropped.
impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.update(|machine, now| machine.lose_runtime(now));
        while self.next_task().is_some() {}
    }
}
