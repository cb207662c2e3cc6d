//! The transport over a reader and a writer.

use std::{
    fmt, io,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_proto::{Charge, Limits, Packet, Share};
use mcp_session::{ExchangeId, LineWriter, Transmit};

use super::{
    io::{ByteRead, ByteWrite},
    lines::{LineReader, poll_write_lines},
};
use crate::{
    Connecting, Connector, Runtime,
    duplex::{Channel, open_once},
};

/// A connector for one pair of byte streams, with one message a line, for a client or a server.
///
/// The streams cannot be opened again, so once they have ended a client closes at its next call.
/// For one that connects again, see [`Dialer`](crate::Dialer).
pub struct Streams {
    halves: Option<(Box<dyn ByteRead>, Box<dyn ByteWrite>)>,
    runtime: Box<dyn Fn() -> Arc<dyn Runtime> + Send>,
}

impl Streams {
    /// A connector for these streams. `runtime` is called when the client or server starts.
    pub fn new<R: Runtime>(
        reader: impl ByteRead,
        writer: impl ByteWrite,
        runtime: impl Fn() -> R + Send + 'static,
    ) -> Self {
        Self {
            halves: Some((Box::new(reader), Box::new(writer))),
            runtime: Box::new(move || Arc::new(runtime())),
        }
    }
}

impl fmt::Debug for Streams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streams").finish_non_exhaustive()
    }
}

impl Connector for Streams {
    fn runtime(&self) -> Arc<dyn Runtime> {
        (self.runtime)()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let lines = self.halves.take().map(|(source, sink)| Lines::new(source, sink, limits));
        open_once(lines, runtime)
    }
}

pub(crate) struct Lines {
    /// `None` once it has ended.
    source: Option<Box<dyn ByteRead>>,
    sink: Box<dyn ByteWrite>,
    reader: LineReader,
    writer: LineWriter,
}

impl Lines {
    pub(crate) fn new(source: Box<dyn ByteRead>, sink: Box<dyn ByteWrite>, limits: Limits) -> Self {
        let (reader, writer) = (LineReader::new(limits), LineWriter::default());
        Self { source: Some(source), sink, reader, writer }
    }
}

impl Channel for Lines {
    fn poll_packet(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Packet>>> {
        let Some(source) = &mut self.source else { return Poll::Ready(Ok(None)) };
        let polled = self.reader.poll_packet(cx, &mut **source);
        match &polled {
            Poll::Ready(Ok(Some(packet))) => self.writer.note_read(packet),
            Poll::Ready(_) => self.source = None,
            Poll::Pending => {}
        }
        polled
    }

    fn has_yielded(&self) -> bool {
        self.reader.has_yielded()
    }

    fn pay_from(&mut self, share: &Share) {
        self.reader.decoder.pay_from(share);
    }

    fn take_charge(&mut self) -> Charge {
        self.reader.decoder.take_charge()
    }

    fn has_room(&self) -> bool {
        self.writer.has_room()
    }

    fn push(&mut self, transmit: Transmit) {
        self.writer.push(&transmit);
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let source = self.source.as_mut().map(|source| &mut **source as _);
        poll_write_lines(cx, &mut self.writer, &mut *self.sink, source)
    }

    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.sink.poll_close(cx)
    }

    fn abort(&mut self) -> Vec<ExchangeId> {
        self.writer.abort(0).collect()
    }
}
