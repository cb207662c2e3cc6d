//! The transport over anything that carries whole messages.

use std::{
    collections::VecDeque,
    fmt, io,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use mcp_proto::{Charge, Limits, Packet, Share};
use mcp_session::{ExchangeId, Transmit};

use crate::{
    Connecting, Connector, Runtime,
    duplex::{Channel, open_once},
    transport::BUDGET,
};

/// A connection that carries whole messages in order, such as a WebSocket or a pair of channels.
///
/// It only moves bytes. [`Messages`] does the rest: room, delivery, failures and the deadline of a
/// close. An error of the kind `BrokenPipe`, `ConnectionReset`, `ConnectionAborted` or
/// `UnexpectedEof` means that the peer hung up, and any other that the transport is at fault.
pub trait MessageSocket: Send + 'static {
    /// The next message, or `None` when the connection is over in both directions. An empty message
    /// is skipped, so one can stand for what is not meant for the session, such as a ping.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>>;

    /// Takes a message, which is UTF-8. While this is pending it is given the same one again.
    fn poll_send(&mut self, cx: &mut Context<'_>, message: &Bytes) -> Poll<io::Result<()>>;

    /// Sends on whatever it has buffered.
    fn poll_flush(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Tells the peer that the connection is over, if dropping does not.
    fn poll_close(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// A connector for one [`MessageSocket`], for a client or a server.
///
/// The socket cannot be opened again, so once it has ended a client closes at its next call. For one
/// that connects again, see [`Dialer`](crate::Dialer).
pub struct Messages {
    socket: Option<Box<dyn MessageSocket>>,
    runtime: Box<dyn Fn() -> Arc<dyn Runtime> + Send>,
}

impl Messages {
    /// A connector for this socket. `runtime` is called when the client or server starts.
    pub fn new<R: Runtime>(
        socket: impl MessageSocket,
        runtime: impl Fn() -> R + Send + 'static,
    ) -> Self {
        Self { socket: Some(Box::new(socket)), runtime: Box::new(move || Arc::new(runtime())) }
    }
}

impl fmt::Debug for Messages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Messages").finish_non_exhaustive()
    }
}

impl Connector for Messages {
    fn runtime(&self) -> Arc<dyn Runtime> {
        (self.runtime)()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let queued = |socket| Queued {
            socket,
            limits,
            decoded: Charge::default(),
            waiting: VecDeque::new(),
        };
        open_once(self.socket.take().map(queued), runtime)
    }
}

struct Queued {
    socket: Box<dyn MessageSocket>,
    limits: Limits,
    decoded: Charge,
    /// What the socket has yet to take: one message, and more only just before a close.
    waiting: VecDeque<Bytes>,
}

impl Channel for Queued {
    fn poll_packet(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Packet>>> {
        for _ in 0..BUDGET {
            let closed = || io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed it");
            let message = ready!(self.socket.poll_receive(cx))?.ok_or_else(closed)?;
            if !message.is_empty() {
                return Poll::Ready(Ok(Some(Packet::decode_within(
                    &message,
                    &self.limits,
                    &self.decoded,
                ))));
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn pay_from(&mut self, share: &Share) {
        self.decoded = share.charge();
    }

    fn take_charge(&mut self) -> Charge {
        self.decoded.hand_over()
    }

    fn has_room(&self) -> bool {
        self.waiting.is_empty()
    }

    fn push(&mut self, transmit: Transmit) {
        self.waiting.extend(transmit.frame().map(|frame| frame.bytes().clone()));
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(message) = self.waiting.front() {
            ready!(self.socket.poll_send(cx, message))?;
            self.waiting.pop_front();
        }
        self.socket.poll_flush(cx)
    }

    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.poll_close(cx)
    }

    /// Nobody knows what became of a message that the socket has seen. Those behind it are still in
    /// the session, which knows that they were not sent.
    fn abort(&mut self) -> Vec<ExchangeId> {
        self.waiting.clear();
        Vec::new()
    }
}
