//! Accepting connections, which is all that differs between the runtimes.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    panic::AssertUnwindSafe,
};

use smol_hyper::rt::FuturesIo;

use crate::system::TcpListener;

pub(super) trait Stream: hyper::rt::Read + hyper::rt::Write + Send + Unpin {}

impl<T: hyper::rt::Read + hyper::rt::Write + Send + Unpin> Stream for T {}

/// A connection, and the address of its client.
pub(super) type Accepted = (Box<dyn Stream>, SocketAddr);

/// A port for [`HttpServer::serve`](super::HttpServer::serve). For an address other than loopback's,
/// convert the runtime's own `TcpListener`.
///
/// # Examples
///
/// On every interface, behind a proxy that has the name `mcp.example`:
///
/// ```no_run
/// # #[cfg(feature = "tokio")]
/// # async fn run(server: mcp_http::Server) -> std::io::Result<()> {
/// use mcp_http::{Tokio, server::HttpServer};
///
/// let http = HttpServer::builder(&server, Tokio::current()).allow_host("mcp.example").build();
/// http.serve(tokio::net::TcpListener::bind("0.0.0.0:8000").await?).await
/// # }
/// ```
#[derive(Debug)]
pub struct Listener(Kind);

#[derive(Debug)]
enum Kind {
    #[cfg(feature = "tokio")]
    Tokio(tokio::net::TcpListener),
    #[cfg(feature = "smol")]
    Smol(smol::net::TcpListener),
    /// The wrapper keeps `Listener` as unwind safe as the runtimes' own listeners make it.
    Other(AssertUnwindSafe<Box<dyn TcpListener>>),
}

impl Listener {
    /// Listens on `127.0.0.1` with tokio. The port 0 is any free one.
    ///
    /// # Errors
    ///
    /// If the port cannot be bound, as when it is in use, or the caller is not on a tokio runtime
    /// with an IO driver.
    #[cfg(feature = "tokio")]
    pub fn tokio(port: u16) -> io::Result<Self> {
        let listener = loopback(port)?;
        Ok(mcp_driver::Tokio::registering(|| tokio::net::TcpListener::from_std(listener))??.into())
    }

    /// Listens on `127.0.0.1` with smol. The port 0 is any free one.
    ///
    /// # Errors
    ///
    /// If the port cannot be bound, as when it is in use.
    #[cfg(feature = "smol")]
    pub fn smol(port: u16) -> io::Result<Self> {
        Ok(smol::net::TcpListener::try_from(loopback(port)?)?.into())
    }

    /// A port of a simulated operating system.
    #[doc(hidden)]
    pub fn from_system(listener: Box<dyn TcpListener>) -> Self {
        Self(Kind::Other(AssertUnwindSafe(listener)))
    }

    /// The address that it listens on.
    ///
    /// # Errors
    ///
    /// If the operating system cannot tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match &self.0 {
            #[cfg(feature = "tokio")]
            Kind::Tokio(listener) => listener.local_addr(),
            #[cfg(feature = "smol")]
            Kind::Smol(listener) => listener.local_addr(),
            Kind::Other(listener) => listener.local_addr(),
        }
    }

    /// Without `TCP_NODELAY` an event would wait for the one before it to be acknowledged.
    pub(super) async fn accept(&self) -> io::Result<Accepted> {
        match &self.0 {
            #[cfg(feature = "tokio")]
            Kind::Tokio(listener) => {
                let (stream, peer) = listener.accept().await?;
                let _ = stream.set_nodelay(true);
                Ok((Box::new(hyper_util::rt::TokioIo::new(stream)), peer))
            }
            #[cfg(feature = "smol")]
            Kind::Smol(listener) => {
                let (stream, peer) = listener.accept().await?;
                let _ = stream.set_nodelay(true);
                Ok((Box::new(FuturesIo::new(super::smol_socket::SmolSocket::new(stream))), peer))
            }
            Kind::Other(listener) => {
                let (stream, peer) = listener.accept().await?;
                Ok((Box::new(FuturesIo::new(stream)), peer))
            }
        }
    }
}

fn loopback(port: u16) -> io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot listen on 127.0.0.1:{port}: {error}"))
    })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

#[cfg(feature = "tokio")]
impl From<tokio::net::TcpListener> for Listener {
    fn from(listener: tokio::net::TcpListener) -> Self {
        Self(Kind::Tokio(listener))
    }
}

#[cfg(feature = "smol")]
impl From<smol::net::TcpListener> for Listener {
    fn from(listener: smol::net::TcpListener) -> Self {
        Self(Kind::Smol(listener))
    }
}
