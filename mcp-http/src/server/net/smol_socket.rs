//! An accepted socket on smol, which does not ask the system for bytes that cannot be there yet.
//!
//! hyper polls for more several times while a request is served, and smol's own stream makes a system
//! call for each of those.

use std::{
    io::{self, IoSlice},
    net::TcpStream,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use smol::{
    Async,
    io::{AsyncRead, AsyncWrite},
};

pub(super) struct SmolSocket {
    stream: smol::net::TcpStream,
    watched: Arc<Async<TcpStream>>,
    /// The last read took all that there was, and nothing has been written that could be answered.
    is_drained: bool,
}

impl SmolSocket {
    pub(super) fn new(stream: smol::net::TcpStream) -> Self {
        Self { watched: stream.clone().into(), stream, is_drained: false }
    }

    fn writer(&mut self) -> Pin<&mut smol::net::TcpStream> {
        self.is_drained = false;
        Pin::new(&mut self.stream)
    }
}

impl AsyncRead for SmolSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.is_drained {
            ready!(self.watched.poll_readable(cx))?;
        }
        let read = Pin::new(&mut &*self.watched).poll_read(cx, buffer);
        self.is_drained = match read {
            Poll::Ready(Ok(count)) => (1..buffer.len()).contains(&count),
            _ => read.is_pending(),
        };
        read
    }
}

impl AsyncWrite for SmolSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writer().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.writer().poll_write_vectored(cx, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_close(cx)
    }
}
