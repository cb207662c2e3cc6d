//! A balancer that sends each request to the next replica, also on a connection that is used again.

use std::{
    fmt,
    future::ready,
    io,
    net::{IpAddr, SocketAddr},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_lite::{AsyncRead, AsyncWrite};
use mcp_driver::{BoxFuture, Runtime};
use mcp_http::internal::{System, TcpListener, TcpStream};

use super::replicas::Replicas;
use crate::sim::http::{network::Machine, tap::begins_request};

/// The network as the host sees it, in which every address is the balancer's.
#[derive(Clone)]
pub(super) struct Balancer {
    pub(super) host: Machine,
    pub(super) replicas: Arc<Replicas>,
}

struct Balanced {
    balancer: Balancer,
    upstream: Box<dyn TcpStream>,
    is_used: bool,
}

impl Balancer {
    fn next_upstream(&self) -> io::Result<Box<dyn TcpStream>> {
        self.host.connect_now(self.replicas.next_port().ok_or(io::ErrorKind::ConnectionRefused)?)
    }
}

impl System for Balancer {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.host.runtime()
    }

    fn resolve(&self, host: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        self.host.resolve(host)
    }

    fn connect(&self, _: SocketAddr) -> BoxFuture<'static, io::Result<Box<dyn TcpStream>>> {
        let balanced = |upstream| Balanced { balancer: self.clone(), upstream, is_used: false };
        Box::pin(ready(self.next_upstream().map(|it| Box::new(balanced(it)) as _)))
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn TcpListener>> {
        self.host.listen(address)
    }

    fn unblock(&self, work: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        self.host.unblock(work)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        self.host.fill_random(bytes)
    }
}

impl TcpStream for Balanced {
    fn peek(&self) -> io::Result<usize> {
        self.upstream.peek()
    }
}

impl AsyncRead for Balanced {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let read = Pin::new(&mut self.upstream).poll_read(cx, buffer);
        self.is_used |= matches!(read, Poll::Ready(Ok(1..)));
        read
    }
}

impl AsyncWrite for Balanced {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.is_used && begins_request(bytes) {
            (self.upstream, self.is_used) = (self.balancer.next_upstream()?, false);
            // Its reader still waits for the last upstream.
            cx.waker().wake_by_ref();
        }
        Pin::new(&mut self.upstream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.upstream).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.upstream).poll_close(cx)
    }
}

impl fmt::Debug for Balancer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Balancer")
    }
}
