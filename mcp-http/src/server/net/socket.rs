//! A connection's socket, which notes whether writes get through and is closed with care.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use hyper::rt::{self, Read};
use mcp_driver::{Clock, Time, Timer};

use super::listener::Stream;
use crate::server::machine::connection::{Activity, Buffers};

pub(super) struct Socket {
    stream: Box<dyn Stream>,
    activity: Arc<Activity>,
    buffers: Buffers,
    clock: Clock,
    read_timeout: Duration,
    /// Set once our side is shut and the client is being waited for.
    closing: Option<(Time, Timer)>,
}

impl Socket {
    pub(super) fn new(
        stream: Box<dyn Stream>,
        activity: Arc<Activity>,
        buffers: Buffers,
        clock: Clock,
        read_timeout: Duration,
    ) -> Self {
        Self { stream, activity, buffers, clock, read_timeout, closing: None }
    }

    fn note<T>(&self, written: Poll<T>) -> Poll<T> {
        self.activity.handle_write(written.is_ready());
        written
    }

    /// Throws away what arrives, until the client has closed its side.
    fn poll_discard(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut space = [0; 16 << 10];
        for _ in 0..64 {
            let mut buffer = rt::ReadBuf::new(&mut space);
            let read = ready!(Pin::new(&mut self.stream).poll_read(cx, buffer.unfilled()));
            if read.is_err() || buffer.filled().is_empty() {
                return Poll::Ready(());
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Read for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stream, activity, buffers, .. } = &mut *self;
        if !buffers.handle_read(buffer.remaining(), activity) {
            return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
        }
        Pin::new(stream).poll_read(cx, buffer)
    }
}

impl rt::Write for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.note(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.note(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = &mut *self;
        if this.closing.is_none() {
            ready!(Pin::new(&mut this.stream).poll_shutdown(cx))?;
            let end = this.activity.close_at(this.clock.now(), this.read_timeout);
            this.closing = end.map(|end| (end, Timer::default()));
        }
        if let Some((end, timer)) = &mut this.closing
            && timer.poll(cx, &this.clock, Some(*end)).is_pending()
        {
            ready!(this.poll_discard(cx));
        }
        Poll::Ready(Ok(()))
    }
}
