//! The task that moves a client's frames and keeps its time.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_proto::{Json, Limits, Packet, method};
use mcp_session::{
    Cancellation, Canceller, Input, Report, Transmit,
    client::{Event as SessionEvent, LinkId},
    telemetry::{Ending, LinkFacts},
};
use tracing::{Span, debug, debug_span};

use super::{events::Event, handlers::RunningHandlers, shared::Shared, telemetry::SessionTimer};
use crate::{Connecting, Connector, Timer, Transport, transport::pump};

/// The most inputs in one poll. Their callers then make new calls, which keep the server busy while
/// the rest is read.
const BATCH: usize = 32;
/// A packet that takes this much memory goes to the session before the next is read.
const HEAVY: usize = 64 << 10;

pub(super) struct ClientDriver {
    shared: Arc<Shared>,
    connector: Box<dyn Connector>,
    limits: Limits,
    handlers: RunningHandlers,
    link: Option<(LinkId, LinkState)>,
    timer: Timer,
    inputs: Vec<Input>,
    /// The connect or the teardown that is under way.
    phase: Span,
    session_timer: SessionTimer,
    done: bool,
}

enum LinkState {
    Opening(Connecting),
    Open(Box<dyn Transport>),
}

impl ClientDriver {
    pub(super) fn new(
        shared: Arc<Shared>,
        connector: Box<dyn Connector>,
        limits: Limits,
        handlers: RunningHandlers,
    ) -> Self {
        let (timer, inputs) = Default::default();
        Self {
            shared,
            connector,
            limits,
            handlers,
            link: None,
            timer,
            inputs,
            phase: Span::none(),
            session_timer: SessionTimer::default(),
            done: false,
        }
    }

    /// Gives the session what the link has. False if there may be more.
    fn read(&mut self, cx: &mut Context<'_>) -> bool {
        let Some((id, link)) = &mut self.link else { return true };
        let id = *id;
        if let LinkState::Opening(opening) = link {
            match opening.as_mut().poll(cx) {
                Poll::Pending => return true,
                Poll::Ready(Err(error)) => {
                    self.inputs.extend([Input::Lost(error), Input::Closed(Report::default())])
                }
                Poll::Ready(Ok(mut transport)) => {
                    transport.pay_from(&self.shared.peek(|state| state.session.share().clone()));
                    let traits = transport.traits();
                    *link = LinkState::Open(transport);
                    self.shared.update(self.shared.clock.now(), |state, now| {
                        state.session.handle_opened(now, id, traits)
                    });
                }
            }
        }
        let mut is_full = false;
        while let LinkState::Open(transport) = link
            && !is_full
            && !matches!(self.inputs.last(), Some(Input::Closed(_)))
            && let Poll::Ready(input) = transport.poll_input(cx)
        {
            if let Input::Packet {
                packet: packet @ (Packet::Message(_) | Packet::Batch(_)), ..
            } = &input
            {
                self.shared.events.trace(|| Event::Received(packet.to_string()));
            }
            is_full = self.inputs.len() + 1 >= BATCH
                || matches!(&input, Input::Packet { charge, .. } if charge.bytes() >= HEAVY);
            self.inputs.push(input);
        }
        self.feed(id);
        !is_full
    }

    fn feed(&mut self, id: LinkId) {
        match self.inputs.last() {
            None => return,
            Some(Input::Closed(_)) => self.link = None,
            Some(_) => {}
        }
        self.shared.update(self.shared.clock.now(), |state, now| {
            self.inputs.drain(..).for_each(|input| state.session.handle(now, id, input));
        });
    }

    fn write(&mut self, cx: &mut Context<'_>) {
        if let Some((_, LinkState::Open(transport))) = &mut self.link {
            let now = self.shared.clock.now();
            let _ = pump(cx, &mut **transport, || next_transmit(&self.shared, now));
        }
    }

    /// Acts on the session's events. True if any changed the link.
    fn handle_events(&mut self, runtime_lives: bool) -> bool {
        let mut changed = false;
        while let Some(event) = self.shared.peek(|state| state.for_driver.pop_front()) {
            changed |= matches!(event, SessionEvent::Connect(_) | SessionEvent::Disconnect(_));
            match event {
                SessionEvent::Connect(id) => self.connect(id, runtime_lives),
                SessionEvent::Disconnect(id) => self.disconnect(id),
                SessionEvent::Ask(ask) if runtime_lives => self.handlers.start(&self.shared, ask),
                SessionEvent::Withdrawn(id) => self.handlers.withdraw(id),
                other => self.publish(other),
            }
        }
        changed
    }

    fn connect(&mut self, id: LinkId, runtime_lives: bool) {
        self.phase = debug_span!(parent: &self.shared.span, "mcp.connect");
        self.shared.events.publish(&Event::Connecting);
        let _phase = self.phase.enter();
        let opening = match runtime_lives {
            true if self.connector.has_principal() => crate::transport::refuse_principal(),
            true => self.connector.connect(self.shared.clock.runtime().clone(), self.limits),
            false => Box::pin(std::future::pending()),
        };
        self.link = Some((id, LinkState::Opening(opening)));
    }

    fn disconnect(&mut self, id: LinkId) {
        self.phase = debug_span!(parent: &self.shared.span, "mcp.teardown");
        // A link that opened at once is closed in order too, rather than dropped.
        if let Some((_, link)) = &mut self.link
            && let LinkState::Opening(opening) = link
            && let Poll::Ready(Ok(transport)) =
                opening.as_mut().poll(&mut Context::from_waker(std::task::Waker::noop()))
        {
            *link = LinkState::Open(transport);
        }
        match &mut self.link {
            Some((open, LinkState::Open(transport))) if *open == id => {
                while let Some(transmit) = next_transmit(&self.shared, self.shared.clock.now()) {
                    transport.send(transmit);
                }
                transport.close();
            }
            Some((opening, _)) if *opening == id => self.drop_link(),
            _ => {}
        }
    }

    fn drop_link(&mut self) {
        if let Some((id, _)) = self.link {
            self.inputs.push(Input::Closed(Report::default()));
            self.feed(id);
        }
    }

    /// Logs an event, and passes it to the streams.
    fn publish(&mut self, event: SessionEvent) {
        let event = match event {
            SessionEvent::Ready(server) => {
                debug!(parent: &std::mem::replace(&mut self.phase, Span::none()), version = %server.version, "ready");
                let link = match &self.link {
                    Some((_, LinkState::Open(transport))) => transport.facts(),
                    _ => LinkFacts::default(),
                };
                self.session_timer.begin(&self.shared, link, server.version);
                Event::Ready(server)
            }
            SessionEvent::Down(error) => {
                let ending = self.shared.recorder.policy.error(&error);
                tracing::warn!(kind = ?error.kind(), exit = ?error.exit(), cause = %ending.cause, "the server is down");
                self.session_timer.end(&self.shared, &ending);
                Event::Down(error)
            }
            SessionEvent::Step(step) => {
                debug!(parent: &self.phase, %step, "teardown");
                Event::Step(step)
            }
            SessionEvent::Stopped(report) => {
                debug!(parent: &std::mem::replace(&mut self.phase, Span::none()), %report, "stopped");
                self.session_timer.end(&self.shared, &Ending::default());
                Event::Stopped(report)
            }
            SessionEvent::Noise(text) => {
                debug!(bytes = text.len(), "skipped output that is not JSON-RPC");
                Event::Noise(text)
            }
            SessionEvent::Notification(notification) => {
                let log = (notification.method == method::LOG)
                    .then(|| Json::from(notification.params.clone()).try_into());
                log.and_then(Result::ok).map_or(Event::Notification(notification), Event::Log)
            }
            SessionEvent::Closed(report) => {
                self.done = true;
                self.shared.events.publish(&Event::Closed(report.clone()));
                return self.shared.closed.set(report);
            }
            _ => return,
        };
        self.shared.events.publish(&event);
    }
}

fn next_transmit(shared: &Shared, now: mcp_session::Time) -> Option<Transmit> {
    let transmit = shared.update(now, |state, now| state.session.poll_transmit(now))?;
    shared.note_sent(&transmit);
    if let Some(frame) = transmit.frame() {
        shared.events.trace(|| Event::Sent(frame.to_string()));
    }
    Some(transmit)
}

impl Future for ClientDriver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        let _span = this.shared.span.clone().entered();
        // Set first, so that a command which comes in during this poll causes another.
        let waker = cx.waker().clone();
        drop(this.shared.peek(|state| state.driver.replace(waker)));

        // Reading comes first, so that a reply beats its deadline and a death beats the next call.
        let mut again = !this.read(cx);
        again |= this.handle_events(true);
        this.write(cx);
        let due = this.shared.peek(|state| state.session.poll_timeout());
        if this.timer.poll(cx, &this.shared.clock, due).is_ready() {
            this.shared
                .update(this.shared.clock.now(), |state, now| state.session.handle_timeout(now));
            again = true;
        }
        again |= this.handle_events(true);
        if this.done {
            return Poll::Ready(());
        } else if again {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

/// The runtime is shutting down. Every waiter is failed, and the link ends as it is dropped.
impl Drop for ClientDriver {
    fn drop(&mut self) {
        if self.done {
            return;
        }
        let cause = Cancellation::new(Canceller::Runtime, "it shut down");
        self.shared.command(|state, now| state.session.close(now, cause));
        // Closing it here could touch the runtime's timers, so it only gets its last frames.
        if let Some((id, mut link)) = self.link.take() {
            while let (LinkState::Open(transport), Some(transmit)) =
                (&mut link, next_transmit(&self.shared, self.shared.clock.now()))
            {
                transport.send(transmit);
            }
            drop(link);
            self.inputs = vec![Input::Closed(Report::default())];
            self.feed(id);
        }
        self.handle_events(false);
    }
}
