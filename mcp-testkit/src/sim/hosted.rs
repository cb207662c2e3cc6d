//! A user's server with its real handlers, on a virtual runtime.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use mcp_driver::{Connection, Runtime, Server, Transport};
use mcp_proto::types::Change;
use mcp_session::{Input, Report, Time, Transmit};

use super::program::{Program, Work};
use crate::{Checker, VirtualRuntime, lock};

/// Dropping it drops the handlers wherever they are, which is as near as it gets to a crash.
pub(super) struct Hosted {
    runtime: VirtualRuntime,
    server: Server,
    wire: Wire,
    started: Time,
    /// Who is told when a handler panics, which the server contains.
    panics: Option<Checker>,
}

#[derive(Clone, Default)]
struct Wire(Arc<Mutex<Queues>>);

#[derive(Default)]
struct Queues {
    inputs: VecDeque<Input>,
    transmits: VecDeque<Transmit>,
    waker: Option<Waker>,
    is_closed: bool,
}

impl Hosted {
    pub(super) fn new(server: Server, started: Time, panics: Option<Checker>) -> Self {
        let (runtime, wire) = (VirtualRuntime::new(), Wire::default());
        let serving = Connection::new(&server, Arc::new(runtime.handle()), Box::new(wire.clone()));
        runtime.handle().spawn(Box::pin(async { drop(serving.await) }));
        Self { runtime, server, wire, started, panics }
    }
}

impl Wire {
    fn wake(&self) {
        let waker = lock(&self.0).waker.take();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Program for Hosted {
    fn handle(&mut self, _: Time, input: Input) {
        lock(&self.wire.0).inputs.push_back(input);
        self.wire.wake();
    }

    fn poll_transmit(&mut self) -> Option<Transmit> {
        let transmit = lock(&self.wire.0).transmits.pop_front();
        if let Some((checker, frame)) = self.panics.as_ref().zip(transmit.as_ref()?.frame())
            && frame.to_string().contains(r#""message":"the handler panicked""#)
        {
            checker
                .panicked("a handler, whose message is on stderr; see `Setup::handlers_may_panic`");
        }
        transmit.inspect(|_| self.wire.wake())
    }

    fn run(&mut self, now: Time) -> Option<Work> {
        self.runtime.advance_to(now.since(self.started));
        self.runtime.run_one().map(|_| Work::Routine)
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.runtime.next_timer().map(|elapsed| self.started + elapsed)
    }

    fn wants_input(&self) -> bool {
        lock(&self.wire.0).inputs.is_empty()
    }

    fn is_over(&self) -> bool {
        lock(&self.wire.0).is_closed
    }

    fn announce(&mut self) {
        self.server.announce(Change::Tools);
    }
}

impl Transport for Wire {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        let mut queues = lock(&self.0);
        queues.waker = Some(cx.waker().clone());
        let last = queues.is_closed.then(|| Input::Closed(Report::default()));
        last.or_else(|| queues.inputs.pop_front()).map_or(Poll::Pending, Poll::Ready)
    }

    fn has_room(&self) -> bool {
        lock(&self.0).transmits.is_empty()
    }

    fn send(&mut self, transmit: Transmit) {
        lock(&self.0).transmits.push_back(transmit);
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        lock(&self.0).waker = Some(cx.waker().clone());
        if self.has_room() { Poll::Ready(()) } else { Poll::Pending }
    }

    fn close(&mut self) {
        lock(&self.0).is_closed = true;
    }
}
