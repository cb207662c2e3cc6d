//! A call as each of its layers sees it. The layers are its middleware, and then its handler.

use std::{
    ops::DerefMut,
    sync::{Arc, atomic::Ordering},
    task::{Context, Poll, Waker},
};

use mcp_session::{
    Cancellation,
    server::{Inputs, Request, Round, Trail},
};

use super::{
    state::{Call, Interruptions, Layer, Server},
    stop::Stop,
};
use crate::{runtime::HandlerStage, sync::Waiter};

/// How one layer waits to be interrupted.
#[derive(Default)]
pub(super) enum LayerWaiter {
    #[default]
    NotYet,
    /// It has the place of [`Interruptions::first`].
    First,
    Later(Waiter),
}

impl Call {
    /// Whether an earlier round of the call has reached this layer.
    pub(super) fn has_run_before(&self) -> bool {
        let inputs = self.0.inputs.lock();
        self.trail().has_passed(&inputs, self.depth(), |round| self.spend(round))
    }

    /// Most calls have no trail, and do not pay for one.
    pub(super) fn trail(&self) -> impl DerefMut<Target = Trail> {
        self.0.trail.get_or_init(Box::default).lock()
    }

    pub(super) fn depth(&self) -> u32 {
        self.1.as_ref().map_or(0, |layer| layer.depth)
    }

    /// The call as the next layer sees it.
    pub(super) fn deeper(&self) -> Self {
        self.at(self.depth() + 1, self.server().clone(), None)
    }

    /// The call as a mounted server sees it, which may know what it asks for by another name.
    pub(super) fn inside(&self, server: Server, renamed: Option<Arc<Request>>) -> Self {
        self.at(self.depth(), server, renamed)
    }

    fn at(&self, depth: u32, server: Server, renamed: Option<Arc<Request>>) -> Self {
        let request = || self.1.as_ref().map_or(&self.0.request, |layer| &layer.request).clone();
        let layer = Layer { depth, server, request: renamed.unwrap_or_else(request) };
        Self(self.0.clone(), Some(Arc::new(layer)))
    }

    /// Tells the runtime, which is given the request as the client made it, with any mount's prefix.
    pub(super) fn reach(&self, stage: HandlerStage) {
        let is_cancelled = || self.cancellation().is_some();
        self.0.scope.clock.runtime().handler_reached(&self.0.request, stage, &is_cancelled);
    }

    /// Notes that this layer is running.
    pub(super) fn enter(&self) {
        self.trail().enter(self.depth());
    }

    /// Notes that this layer has put a question that has no good answer.
    pub(super) fn raise(&self, key: &str) {
        self.trail().raise(self.depth(), key);
    }

    /// Notes that this layer has returned, and gives the key of any question that it has raised.
    pub(super) fn leave(&self) -> Option<String> {
        self.0.trail.get()?.lock().leave(self.depth())
    }

    /// Takes what the next round needs, with the proof of this one.
    pub(super) fn end_round(&self) -> Inputs {
        let (mut inputs, scope) = (std::mem::take(&mut *self.0.inputs.lock()), &self.0.scope);
        let (now, nonce) = (scope.clock.now(), scope.clock.runtime().jitter_seed());
        let nonce = nonce.wrapping_add(scope.server.0.rounds_ended.fetch_add(1, Ordering::Relaxed));
        // A client may read the note with numbers that have 53 bits.
        self.trail().end_round(&mut inputs, now, nonce % (1 << 53), |it| self.spend(it));
        inputs
    }

    /// The proof of a legacy call or a task has never left the server.
    fn spend(&self, round: Round) -> bool {
        let (scope, server) = (&self.0.scope, &self.0.scope.server.0);
        let was_carried = self.0.id.is_some() && self.request().version().is_modern();
        !was_carried || server.rounds.lock().spend(scope.clock.now(), &server.options, round)
    }

    /// Has this layer dropped, and `stop` taken for what it returned, unless the layer drops this
    /// future first.
    pub(super) async fn interrupt<T>(&self, stop: Stop) -> T {
        struct Withdraws<'a>(&'a Call, u64);
        impl Drop for Withdraws<'_> {
            fn drop(&mut self) {
                self.0.0.interruptions.peek(|it| it.stops.retain(|stop| stop.0 != self.1));
            }
        }
        let serial = self.interrupt_with(|it| {
            it.last_serial += 1;
            it.stops.push((it.last_serial, self.depth(), stop));
            it.last_serial
        });
        let _withdraws = Withdraws(self, serial);
        std::future::pending().await
    }

    /// Ready when this layer is to be dropped, with what it is taken to have returned, unless the
    /// whole call is being dropped. An error wins over a question.
    pub(super) fn poll_interrupted(
        &self,
        cx: &mut Context<'_>,
        waiter: &mut LayerWaiter,
    ) -> Poll<Option<Stop>> {
        let check = |it: &mut Interruptions| {
            if it.is_aborted || it.stops.is_empty() {
                return it.is_aborted.then_some(None);
            }
            let own = it.stops.extract_if(.., |stop| stop.1 == self.depth());
            own.map(|stop| stop.2).min_by_key(Stop::is_question).map(Some)
        };
        if let LayerWaiter::Later(waiter) = waiter {
            return self.0.interruptions.poll_until(cx, waiter, check);
        }
        // The waker that is left over is dropped outside the lock.
        let mut waker = Some(cx.waker().clone());
        let found = self.0.interruptions.peek(|it| {
            if it.first.is_none() || matches!(waiter, LayerWaiter::First) {
                std::mem::swap(&mut it.first, &mut waker);
                *waiter = LayerWaiter::First;
                return Some(check(it));
            }
            None
        });
        match found {
            Some(found) => found.map_or(Poll::Pending, Poll::Ready),
            None => {
                *waiter = LayerWaiter::Later(Waiter::default());
                self.poll_interrupted(cx, waiter)
            }
        }
    }

    /// Gives up a layer's place among those that wait.
    pub(super) fn stop_waiting(&self, waiter: &mut LayerWaiter) {
        if let LayerWaiter::First = std::mem::take(waiter) {
            drop(self.0.interruptions.peek(|it| it.first.take()));
        }
    }

    fn interrupt_with<T>(&self, change: impl FnOnce(&mut Interruptions) -> T) -> T {
        let (value, first) = self.0.interruptions.update(|it| (change(it), it.first.clone()));
        first.into_iter().for_each(Waker::wake);
        value
    }

    /// Drops each of the call's layers.
    pub(super) fn drop_layers(&self) {
        self.interrupt_with(|it| it.is_aborted = true);
    }

    /// Cancels the call, and drops its layers without any grace.
    pub(super) fn abort(&self, cause: Cancellation) {
        self.0.cancelled.set(cause);
        self.drop_layers();
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.0.interruptions.peek(|it| it.is_aborted)
    }
}
