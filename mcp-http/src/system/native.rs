//! The real operating system, through tokio's reactor or smol's.

use std::{
    io,
    mem::MaybeUninit,
    net::{self, IpAddr, SocketAddr, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

#[cfg(feature = "tokio")]
use mcp_driver::Tokio;
use mcp_driver::{BoxFuture, Runtime};
use socket2::{SockRef, TcpKeepalive};
#[cfg(feature = "tokio")]
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use super::{System, TcpListener, TcpStream};

/// The reactor that sockets are registered with.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Native {
    #[cfg(feature = "tokio")]
    Tokio,
    #[cfg(feature = "smol")]
    Smol,
}

impl System for Native {
    fn runtime(&self) -> Arc<dyn Runtime> {
        match self {
            #[cfg(feature = "tokio")]
            Self::Tokio => Arc::new(Tokio::current()),
            #[cfg(feature = "smol")]
            Self::Smol => Arc::new(mcp_driver::Smol::default()),
        }
    }

    fn resolve(&self, host: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        let host = host.to_owned();
        let look_up = move || Ok((host, 0).to_socket_addrs()?.map(|it| it.ip()).collect());
        Box::pin(blocking::unblock(look_up))
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Box<dyn TcpStream>>> {
        match self {
            #[cfg(feature = "tokio")]
            Self::Tokio => Box::pin(async move {
                let mut connecting = std::pin::pin!(tokio::net::TcpStream::connect(address));
                let stream =
                    std::future::poll_fn(|cx| Tokio::registering(|| connecting.as_mut().poll(cx))?)
                        .await?;
                tune(&SockRef::from(&stream));
                Ok(Box::new(stream.compat()) as _)
            }),
            #[cfg(feature = "smol")]
            Self::Smol => Box::pin(async move {
                let stream = smol::Async::<net::TcpStream>::connect(address).await?;
                tune(&SockRef::from(&stream));
                Ok(Box::new(stream) as _)
            }),
        }
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn TcpListener>> {
        let listener = net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok(match self {
            #[cfg(feature = "tokio")]
            Self::Tokio => {
                Box::new(Tokio::registering(|| tokio::net::TcpListener::from_std(listener))??)
            }
            #[cfg(feature = "smol")]
            Self::Smol => Box::new(smol::Async::new(listener)?),
        })
    }

    /// Not on tokio's own pool, whose shutdown would wait for work that hangs.
    fn unblock(&self, work: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        Box::pin(blocking::unblock(work))
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        getrandom::fill(bytes).map_err(io::Error::other)
    }
}

#[cfg(feature = "tokio")]
impl TcpStream for Compat<tokio::net::TcpStream> {
    fn peek(&self) -> io::Result<usize> {
        SockRef::from(self.get_ref()).peek(&mut [MaybeUninit::uninit()])
    }
}

#[cfg(feature = "smol")]
impl TcpStream for smol::Async<net::TcpStream> {
    fn peek(&self) -> io::Result<usize> {
        SockRef::from(self).peek(&mut [MaybeUninit::uninit()])
    }
}

#[cfg(feature = "tokio")]
impl TcpListener for tokio::net::TcpListener {
    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.local_addr()
    }

    fn accept(&self) -> BoxFuture<'_, io::Result<(Box<dyn TcpStream>, SocketAddr)>> {
        Box::pin(async {
            let (stream, peer) = self.accept().await?;
            Ok((Box::new(stream.compat()) as _, peer))
        })
    }
}

#[cfg(feature = "smol")]
impl TcpListener for smol::Async<net::TcpListener> {
    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.get_ref().local_addr()
    }

    fn accept(&self) -> BoxFuture<'_, io::Result<(Box<dyn TcpStream>, SocketAddr)>> {
        Box::pin(async {
            let (stream, peer) = self.accept().await?;
            Ok((Box::new(stream) as _, peer))
        })
    }
}

/// Keepalive is what notices a quiet stream whose peer or NAT mapping is gone.
fn tune(socket: &SockRef<'_>) {
    // A socket that takes neither option still works.
    let _ = socket.set_tcp_nodelay(true);
    let _ = socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(30)));
}
