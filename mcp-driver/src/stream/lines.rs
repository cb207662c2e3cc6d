//! Moving bytes between streams and the pure line codecs.

use std::{
    io,
    ops::Range,
    task::{Context, Poll, ready},
};

use mcp_proto::{Limits, LineDecoder, Packet};
use mcp_session::LineWriter;

use super::io::{ByteRead, ByteWrite};

/// A buffer that starts small, for the many links that say little, and grows when it is filled.
#[derive(Default)]
pub(crate) struct ReadBuffer {
    bytes: Vec<u8>,
    filled: usize,
}

impl ReadBuffer {
    /// The most reads in one poll, so that a flood cannot hold up the task.
    pub(crate) const READS: usize = 16;

    pub(crate) fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        source: &mut dyn ByteRead,
    ) -> Poll<io::Result<&[u8]>> {
        if self.filled == self.bytes.len() {
            self.bytes.resize((self.filled * 4).clamp(4096, 256 * 1024), 0);
        }
        self.filled = 0;
        self.filled =
            ready!(retry(|| source.poll_read(cx, &mut self.bytes)))?.min(self.bytes.len());
        Poll::Ready(Ok(&self.bytes[..self.filled]))
    }
}

pub(crate) struct LineReader {
    pub(crate) decoder: LineDecoder,
    buffer: ReadBuffer,
    unread: Range<usize>,
    ended: bool,
    has_yielded: bool,
}

impl LineReader {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            decoder: LineDecoder::new(limits),
            buffer: ReadBuffer::default(),
            unread: 0..0,
            ended: false,
            has_yielded: false,
        }
    }

    /// Whether bytes that were read have yet to be decoded.
    pub(crate) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Whether the last poll stopped only to let other tasks run, and not for lack of bytes.
    pub(crate) fn has_yielded(&self) -> bool {
        self.has_yielded
    }

    /// The next packet, or `None` at the end. When pending, all that was read has been decoded.
    pub(crate) fn poll_packet(
        &mut self,
        cx: &mut Context<'_>,
        source: &mut dyn ByteRead,
    ) -> Poll<io::Result<Option<Packet>>> {
        self.has_yielded = false;
        for reads in 0.. {
            let mut unread = &self.buffer.bytes[self.unread.clone()];
            let packet = self.decoder.decode(&mut unread);
            self.unread.start = self.unread.end - unread.len();
            if packet.is_some() || self.ended {
                return Poll::Ready(Ok(packet.or_else(|| self.decoder.finish())));
            } else if reads == ReadBuffer::READS {
                break;
            }
            self.unread = 0..ready!(self.buffer.poll_fill(cx, source))?.len();
            self.ended = self.unread.is_empty();
        }
        self.has_yielded = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Writes what is waiting, and then has the task look at `source` once more. A peer that shares
/// our core has often answered by the time the write returns, and a read that finds nothing costs
/// far less than a trip through the reactor.
pub(crate) fn poll_write_lines(
    cx: &mut Context<'_>,
    lines: &mut LineWriter,
    sink: &mut dyn ByteWrite,
    source: Option<&mut dyn ByteRead>,
) -> Poll<io::Result<()>> {
    let had_any = !lines.chunk().is_empty();
    while !lines.chunk().is_empty() {
        match ready!(retry(|| sink.poll_write(cx, lines.chunk()))) {
            Ok(count @ 1..) => lines.advance(count),
            failed => {
                // What the peer said before it went may not have been noticed yet.
                source.map(|source| source.recheck());
                return Poll::Ready(Err(failed.err().unwrap_or(io::ErrorKind::WriteZero.into())));
            }
        }
    }
    if had_any && source.is_some_and(|source| source.recheck()) {
        cx.waker().wake_by_ref();
    }
    sink.poll_flush(cx)
}

fn retry<T>(mut operation: impl FnMut() -> Poll<io::Result<T>>) -> Poll<io::Result<T>> {
    loop {
        match operation() {
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            other => return other,
        }
    }
}
