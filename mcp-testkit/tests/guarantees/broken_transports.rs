//! Each of a transport's rules catches a transport that breaks it, and no other rule is blamed.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use mcp_driver::{Connecting, Connector, Era, Runtime, Transport};
use mcp_proto::{Frame, Limits, Message, Packet, method};
use mcp_session::{Error, ErrorKind, ExchangeId, Input, Transmit};
use mcp_testkit::{
    VirtualRuntime,
    contract::{Breach, Contract, Rule},
    pair,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    NeverOpens,
    DropsOneFrame,
    DropsLargeFrames,
    SendsOneFrameTwice,
    ForgetsToWake,
    SwapsReports,
    OneCallAtATime,
    DropsAnswers,
    DropsChanges,
    DropsNotices,
    IgnoresLimits,
    HidesDeath,
    SaysNotSent,
    HasRoomWhenLost,
    ClosesWithoutFlushing,
    NeverCloses,
    GathersWithoutLimit,
    QueuesWithoutLimit,
    ReadsAheadWithoutLimit,
}

struct Flawed<C>(C, Flaw);

impl<C: Connector> Connector for Flawed<C> {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.0.runtime()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let flaw = self.1;
        let is_unlimited = matches!(flaw, Flaw::IgnoresLimits | Flaw::GathersWithoutLimit);
        let opening =
            self.0.connect(runtime, if is_unlimited { Limits::default() } else { limits });
        Box::pin(async move {
            if flaw == Flaw::NeverOpens {
                return Err(Error::new(ErrorKind::Connect, "no route"));
            }
            let (sent, open, unflushed, overtaken, delayed, read_ahead) = Default::default();
            Ok(Box::new(Link {
                inner: opening.await?,
                flaw,
                sent,
                open,
                unflushed,
                overtaken,
                delayed,
                limits,
                read_ahead,
            }) as _)
        })
    }
}

struct Link {
    inner: Box<dyn Transport>,
    flaw: Flaw,
    sent: usize,
    open: Vec<ExchangeId>,
    unflushed: Vec<Transmit>,
    overtaken: Option<Input>,
    delayed: Option<Input>,
    limits: Limits,
    read_ahead: VecDeque<Input>,
}

impl Link {
    /// What it gives in place of an input.
    fn distort(&mut self, input: Input) -> Option<Input> {
        let gone = Error::new(ErrorKind::Disconnected, "gone");
        let notice = match &input {
            Input::Packet { packet: Packet::Message(Message::Notification(it)), .. } => {
                Some((it.method.as_str(), it.params["progress"].as_u64()))
            }
            Input::Packet { packet: Packet::Message(Message::Response(_)), .. } => {
                self.open.pop();
                None
            }
            _ => None,
        };
        match (self.flaw, &input, notice) {
            (Flaw::SwapsReports, _, Some((_, Some(7)))) => self.overtaken.replace(input),
            (Flaw::SwapsReports, _, Some((_, Some(8)))) => {
                self.delayed = self.overtaken.take();
                Some(input)
            }
            (Flaw::GathersWithoutLimit, Input::Packet { packet, .. }, _) => {
                Some(Packet::decode(packet.to_string().as_bytes(), &self.limits).into())
            }
            (Flaw::QueuesWithoutLimit, Input::Lost(_), _) => {
                self.flaw = Flaw::None;
                Some(input)
            }
            (Flaw::DropsChanges, _, Some((method::TOOLS_CHANGED, _))) => None,
            (Flaw::HidesDeath, Input::Eof | Input::Lost(_), _) => None,
            (Flaw::NeverCloses, Input::Closed(_), _) => None,
            (Flaw::HasRoomWhenLost, Input::Eof, _) => Some(Input::Lost(gone)),
            (Flaw::SaysNotSent, Input::Eof, _) => {
                self.delayed = Some(input);
                Some(Input::ended(self.open[0], gone))
            }
            _ => Some(input),
        }
    }
}

impl Transport for Link {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        if let Some(input) = self.delayed.take().or_else(|| self.read_ahead.pop_front()) {
            return Poll::Ready(input);
        }
        loop {
            let input = ready!(match self.flaw {
                Flaw::ForgetsToWake =>
                    self.inner.poll_input(&mut Context::from_waker(Waker::noop())),
                _ => self.inner.poll_input(cx),
            });
            if let Some(input) = self.distort(input) {
                return Poll::Ready(input);
            }
        }
    }

    fn has_room(&self) -> bool {
        let is_busy = self.flaw == Flaw::OneCallAtATime && !self.open.is_empty();
        let takes_more = self.inner.has_room() || self.flaw == Flaw::QueuesWithoutLimit;
        takes_more && self.unflushed.is_empty() && !is_busy
    }

    fn send(&mut self, transmit: Transmit) {
        self.sent += 1;
        let size = transmit.frame().map(Frame::bytes).map_or(0, |bytes| bytes.len());
        match (self.flaw, &transmit) {
            (Flaw::DropsOneFrame, _) if self.sent == 40 => return,
            (Flaw::DropsLargeFrames, _) if size > 100_000 => return,
            (Flaw::SendsOneFrameTwice, _) if self.sent == 40 => {
                self.unflushed.push(transmit.clone())
            }
            (Flaw::DropsAnswers, Transmit::Finish { .. }) => return,
            (Flaw::DropsNotices, Transmit::Abandon { .. }) => return,
            (_, Transmit::Open { id, .. }) => self.open.push(*id),
            _ => {}
        }
        self.unflushed.push(transmit);
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.unflushed.drain(..).for_each(|transmit| self.inner.send(transmit));
        while self.flaw == Flaw::ReadsAheadWithoutLimit
            && !matches!(self.read_ahead.back(), Some(Input::Closed(_)))
            && let Poll::Ready(input) = self.inner.poll_input(cx)
        {
            self.read_ahead.push_back(input);
            cx.waker().wake_by_ref();
        }
        self.inner.poll_flush(cx)
    }

    fn close(&mut self) {
        let last = self.unflushed.drain(..).filter(|_| self.flaw != Flaw::ClosesWithoutFlushing);
        last.for_each(|transmit| self.inner.send(transmit));
        self.inner.close();
    }
}

fn check_servers_end(contract: Contract, flaw: Flaw) -> Result<(), Breach> {
    let runtime = VirtualRuntime::new();
    runtime.block_on(contract.transport(async |server| {
        let (near, far) = pair(runtime.handle(), 1 << 16);
        (near, async move { server.serve(Flawed(far, flaw)).await })
    }))
}

fn check(contract: Contract, flaw: Flaw) -> Result<(), Breach> {
    let runtime = VirtualRuntime::new();
    runtime.block_on(contract.transport(async |server| {
        let (near, far) = pair(runtime.handle(), 1 << 16);
        (Flawed(near, flaw), async move { server.serve(far).await })
    }))
}

#[test]
fn transport_without_a_flaw_passes() {
    let _watchdog = mcp_testkit::Watchdog::start();
    check(Contract::new().strict(), Flaw::None).unwrap();
}

#[test]
fn each_flaw_is_named_by_the_rule_that_it_breaks() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (flaw, rule, seen) in [
        (Flaw::NeverOpens, Rule::Connect, "no route"),
        (Flaw::DropsOneFrame, Rule::Frames, "one of 100 at once did not end"),
        (Flaw::DropsLargeFrames, Rule::Frames, "an echo of 3000"),
        (Flaw::SendsOneFrameTwice, Rule::Frames, "twice"),
        (Flaw::ForgetsToWake, Rule::Frames, "the handshake did not end"),
        (Flaw::SwapsReports, Rule::Order, "6, 8, 9"),
        (Flaw::OneCallAtATime, Rule::Concurrency, "did not end"),
        (Flaw::DropsAnswers, Rule::Questions, "in the Legacy era"),
        (Flaw::DropsChanges, Rule::Changes, "did not end"),
        (Flaw::DropsNotices, Rule::Abandon, "cancelled calls"),
        (Flaw::IgnoresLimits, Rule::Limits, "over the limit"),
        (Flaw::HidesDeath, Rule::Loss, "whose server died"),
        (Flaw::SaysNotSent, Rule::Delivery, "has run"),
        (Flaw::HasRoomWhenLost, Rule::Room, "has room"),
        (Flaw::ClosesWithoutFlushing, Rule::Flush, "a notification and a cancellation"),
        (Flaw::NeverCloses, Rule::Close, "the close did not end within 30s"),
        (Flaw::GathersWithoutLimit, Rule::ReadLimit, "eight times the limit"),
        (Flaw::QueuesWithoutLimit, Rule::Backpressure, "still had room"),
        (Flaw::ReadsAheadWithoutLimit, Rule::Backpressure, "a client that was not reading"),
    ] {
        // Its megabytes are the slow part, and `transport_without_a_flaw_passes` has them.
        let contract = match rule {
            Rule::Concurrency => Contract::new().strict(),
            _ => Contract::new().strict().skip(Rule::Concurrency),
        };
        let breach = check(contract, flaw).expect_err(&format!("{flaw:?} passed"));
        let text = breach.to_string();
        assert_eq!(breach.rule(), rule, "{flaw:?}: {text}");
        assert!(text.starts_with(&format!("the rule {rule:?} is broken")), "{flaw:?}: {text}");
        assert!(text.contains(seen), "{flaw:?}: {text}");
    }
}

#[test]
fn flaw_at_the_servers_end_is_caught_by_its_effects() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for (flaw, rule) in [
        (Flaw::DropsOneFrame, Rule::Frames),
        (Flaw::SendsOneFrameTwice, Rule::Frames),
        (Flaw::ForgetsToWake, Rule::Frames),
        (Flaw::IgnoresLimits, Rule::ServerLimits),
        (Flaw::QueuesWithoutLimit, Rule::Backpressure),
        (Flaw::HidesDeath, Rule::ServerClose),
        (Flaw::NeverCloses, Rule::ServerClose),
    ] {
        let checked = check_servers_end(Contract::new().strict().skip(Rule::Concurrency), flaw);
        assert_eq!(checked.map_err(|breach| breach.rule()), Err(rule), "{flaw:?}");
    }
}

#[test]
fn flaw_passes_where_its_rule_or_its_era_is_left_out() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let contract = || Contract::new().strict().skip(Rule::Concurrency);
    check(contract().era(Era::Modern), Flaw::DropsAnswers).unwrap();
    check(contract().skip(Rule::Limits), Flaw::IgnoresLimits).unwrap();
    check(contract().skip(Rule::Room), Flaw::HasRoomWhenLost).unwrap();
    check(contract().skip(Rule::Close), Flaw::NeverCloses).unwrap();
}

#[test]
fn rules_for_the_servers_end_are_checked_only_on_request() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for flaw in [Flaw::IgnoresLimits, Flaw::NeverCloses] {
        check_servers_end(Contract::new().skip(Rule::Concurrency), flaw).unwrap();
    }
}
