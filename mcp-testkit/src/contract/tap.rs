//! A wrapper that judges what passes between a client's driver and its transport. It wakes the
//! driver for nothing that the transport should, so a lost wake-up shows as a hang.

use std::{
    collections::BTreeSet,
    sync::Arc,
    task::{Context, Poll, ready},
};

use mcp_driver::{Connecting, Connector, Runtime, Transport, internal::Waiter};
use mcp_proto::{Limits, Message, Packet, meta, method};
use mcp_session::{Delivery, Input, LinkTraits, Report, Transmit};

use super::{
    Rule, backpressure,
    board::Board,
    far::{FILLER, Far},
    trial::SMALL_LIMIT,
};

#[derive(Clone)]
pub(super) struct Tap {
    pub(super) log: Board<Log>,
    /// Apart from the log, so that only a change of mode wakes the driver.
    mode: Board<Mode>,
    far: Far,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Mode {
    #[default]
    Reading,
    /// The link is not asked for its inputs.
    Deaf,
    /// The link is dropped, even one that will not close.
    Cut,
}

/// A client's exchanges have the numbers of their wire ids and progress tokens.
#[derive(Default)]
pub(super) struct Log {
    pub(super) opened: bool,
    /// Transmits are to be kept from the link until just before its close.
    pub(super) withhold: bool,
    /// How many of the server's fillers have arrived.
    pub(super) fillers: usize,
    /// Whether the link held the bound's worth of the client's fillers and still had room.
    pub(super) is_bottomless: Option<bool>,
    pub(super) broken: Vec<(Rule, &'static str)>,
    ran: BTreeSet<u64>,
    answered: BTreeSet<u64>,
    undelivered: BTreeSet<u64>,
}

impl Log {
    fn note(&mut self, rule: Rule, seen: &'static str) {
        if self.broken.iter().all(|(known, _)| *known != rule) {
            self.broken.push((rule, seen));
        }
    }

    fn see(&mut self, input: &Input, has_room: bool) {
        match input {
            Input::Packet { packet: Packet::Message(Message::Response(response)), .. } => {
                let id = response.id.as_ref().and_then(|id| id.as_u64());
                if id.is_some_and(|id| !self.answered.insert(id)) {
                    self.note(Rule::Frames, "a reply arrived twice");
                }
                self.ran.extend(id.filter(|_| response.outcome.is_ok()));
            }
            Input::Packet { packet: Packet::Message(Message::Notification(it)), .. }
                if it.method == method::PROGRESS =>
            {
                self.ran.extend(it.params[meta::PROGRESS_TOKEN].as_u64());
            }
            Input::Packet { packet: Packet::Message(Message::Notification(it)), .. } => {
                self.fillers += usize::from(it.method == FILLER);
            }
            Input::Packet { packet: Packet::Malformed(it), .. }
                if it.gathered_size() > 4 * SMALL_LIMIT =>
            {
                self.note(
                    Rule::ReadLimit,
                    "it held a reply of eight times the limit before refusing it",
                );
            }
            Input::Ended { id, error, .. } if error.delivery() != Delivery::MaybeExecuted => {
                self.undelivered.insert(id.number());
            }
            Input::Lost(_) if has_room => self.note(Rule::Room, "it has room after `Input::Lost`"),
            _ => {}
        }
        if !self.ran.is_disjoint(&self.undelivered) {
            self.note(Rule::Delivery, "`Input::Ended` denies a request that the server has run");
        }
    }
}

impl Tap {
    pub(super) fn new(far: Far) -> Self {
        Self { log: Board::default(), mode: Board::default(), far }
    }

    pub(super) fn around(
        &self,
        connector: impl Connector,
        runtime: Arc<dyn Runtime>,
    ) -> impl Connector {
        Tapped { inner: Box::new(connector), runtime, tap: self.clone() }
    }

    pub(super) fn set_mode(&self, new: Mode) {
        self.mode.update(|mode| *mode = new);
    }
}

struct Tapped {
    inner: Box<dyn Connector>,
    runtime: Arc<dyn Runtime>,
    tap: Tap,
}

impl Connector for Tapped {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.runtime.clone()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let (opening, tap) = (self.inner.connect(runtime, limits), self.tap.clone());
        Box::pin(async move {
            let inner = opening.await?;
            tap.log.peek(|log| log.opened = true);
            Ok(Box::new(TappedTransport {
                inner,
                tap,
                withheld: Vec::new(),
                filler: None,
                mode: Waiter::default(),
            }) as _)
        })
    }
}

struct TappedTransport {
    inner: Box<dyn Transport>,
    tap: Tap,
    withheld: Vec<Transmit>,
    filler: Option<Transmit>,
    mode: Waiter,
}

impl Transport for TappedTransport {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        // It is read after the wait for a change has begun, so that none is missed.
        let is_cut = |mode: &mut Mode| (*mode == Mode::Cut).then_some(());
        if self.tap.mode.poll_until(cx, &mut self.mode, is_cut).is_ready() {
            return Poll::Ready(Input::Closed(Report::default()));
        } else if self.tap.mode.peek(|mode| *mode == Mode::Deaf) {
            return Poll::Pending;
        }
        let input = ready!(self.inner.poll_input(cx));
        let has_room = matches!(input, Input::Lost(_)) && self.inner.has_room();
        self.tap.log.update(|log| log.see(&input, has_room));
        Poll::Ready(input)
    }

    fn has_room(&self) -> bool {
        self.inner.has_room()
    }

    fn send(&mut self, transmit: Transmit) {
        match self.tap.log.peek(|log| log.withhold) {
            true => self.withheld.push(transmit),
            false if transmit.frame().is_some_and(|frame| frame.method() == Some(FILLER)) => {
                self.filler = Some(transmit);
            }
            false => self.inner.send(transmit),
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(filler) = self.filler.take() {
            let is_bottomless =
                backpressure::is_bottomless(cx, &mut *self.inner, &filler, &self.tap.far);
            self.tap.log.update(|log| log.is_bottomless = Some(is_bottomless));
        }
        self.inner.poll_flush(cx)
    }

    fn close(&mut self) {
        self.withheld.drain(..).for_each(|transmit| self.inner.send(transmit));
        self.inner.close();
    }

    fn traits(&self) -> LinkTraits {
        self.inner.traits()
    }
}
