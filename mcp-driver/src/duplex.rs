//! The transport over one channel for everything: it gathers facts for the machine of its end.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll, ready},
};

use mcp_proto::{Charge, Packet, Share};
use mcp_session::{Duplex, Error, ErrorKind, ExchangeId, Input, Transmit, telemetry::LinkFacts};

use crate::{Clock, Connecting, Runtime, Timer, Transport};

/// A channel with its framing.
pub(crate) trait Channel: Send + 'static {
    /// The next packet, or `None` if the peer has sent its last and may still be reading.
    fn poll_packet(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Packet>>>;

    /// Whether the last poll was pending in the middle of a long read, and has woken its task.
    fn has_yielded(&self) -> bool {
        false
    }

    fn pay_from(&mut self, share: &Share);

    /// Takes what has been paid for the last packet.
    fn take_charge(&mut self) -> Charge;

    fn has_room(&self) -> bool;

    fn push(&mut self, transmit: Transmit);

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Gives up writing, and returns the requests that the peer cannot have got.
    fn abort(&mut self) -> Vec<ExchangeId>;
}

pub(crate) struct DuplexTransport<C> {
    channel: C,
    machine: Duplex,
    clock: Clock,
    timer: Timer,
    ends_server: bool,
}

impl<C: Channel> DuplexTransport<C> {
    pub(crate) fn over(channel: C, runtime: Arc<dyn Runtime>) -> Self {
        let (machine, timer) = Default::default();
        Self { channel, machine, clock: Clock::new(runtime), timer, ends_server: false }
    }

    #[cfg(feature = "server")]
    pub(crate) fn ending_server(self) -> Self {
        Self { ends_server: true, ..self }
    }

    fn poll_close(&mut self, cx: &mut Context<'_>) {
        if self.poll_flush(cx).is_ready()
            && self.machine.is_closing()
            && self.channel.poll_close(cx).is_ready()
        {
            self.machine.handle_shut();
        }
        while self.timer.poll(cx, &self.clock, self.machine.poll_timeout()).is_ready() {
            self.machine.handle_timeout(self.clock.now());
        }
    }
}

impl<C: Channel> Transport for DuplexTransport<C> {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        if self.machine.is_closing() {
            self.poll_close(cx);
        }
        if self.machine.may_read() {
            match self.channel.poll_packet(cx) {
                Poll::Ready(Ok(Some(packet))) => {
                    self.machine.handle_packet();
                    return Poll::Ready(Input::paid_packet(
                        None,
                        packet,
                        self.channel.take_charge(),
                    ));
                }
                Poll::Ready(Ok(None)) => self.machine.handle_eof(),
                Poll::Ready(Err(error)) => {
                    self.machine.handle_read_error(breakage(error), self.channel.abort())
                }
                Poll::Pending if self.channel.has_yielded() => {
                    self.machine.handle_packet();
                    return Poll::Pending;
                }
                Poll::Pending => {}
            }
        }
        self.machine.poll_input().map_or(Poll::Pending, Poll::Ready)
    }

    fn has_room(&self) -> bool {
        self.machine.may_write() && self.channel.has_room()
    }

    fn send(&mut self, transmit: Transmit) {
        self.channel.push(transmit);
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.machine.may_write()
            && let Err(error) = ready!(self.channel.poll_flush(cx))
        {
            self.machine.handle_write_error(breakage(error), self.channel.abort());
            cx.waker().wake_by_ref();
        }
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.machine.close(self.clock.now());
    }

    fn facts(&self) -> LinkFacts {
        if self.ends_server { LinkFacts::pipe() } else { LinkFacts::default() }
    }

    fn ends_server(&self) -> bool {
        self.ends_server
    }

    fn pay_from(&mut self, share: &Share) {
        self.channel.pay_from(share);
    }
}

/// The link over a channel that can be used once, or the news that it has been.
pub(crate) fn open_once(channel: Option<impl Channel>, runtime: Arc<dyn Runtime>) -> Connecting {
    let link = channel.map(|channel| Box::new(DuplexTransport::over(channel, runtime)) as _);
    let spent =
        || Error::new(ErrorKind::Closed, "the connection has ended and cannot be opened again");
    Box::pin(std::future::ready(link.ok_or_else(spent)))
}

fn breakage(error: io::Error) -> Error {
    use io::ErrorKind::*;
    let hung_up =
        matches!(error.kind(), BrokenPipe | ConnectionReset | ConnectionAborted | UnexpectedEof);
    let kind = if hung_up { ErrorKind::Disconnected } else { ErrorKind::Transport };
    Error::new(kind, format!("the connection broke: {error}")).with_source(error)
}
