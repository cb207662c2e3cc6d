//! One HTTP connection, through hyper.

use std::{error::Error as StdError, io, iter, sync::Arc};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::{
    body::Incoming,
    client::conn::{http1, http2},
    rt::Executor,
};
use mcp_driver::Runtime;
use mcp_session::{Error, ErrorKind};
use smol_hyper::rt::FuturesIo;

use super::socket::{Probe, Socket};
use crate::{
    client::machine::{
        dial::{Peer, check_tunnel, with_tls_advice},
        pool::{self, Pooled, Unread},
    },
    spawner::Spawner,
};

/// A handle to a connection. A task runs the connection until nothing uses it.
pub(crate) struct Connection {
    sender: Sender,
    probe: Probe,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>, Peer),
    Http2(http2::SendRequest<Full<Bytes>>),
}

impl Connection {
    pub(super) async fn http1(
        runtime: &Arc<dyn Runtime>,
        socket: Socket,
        peer: Peer,
    ) -> io::Result<Self> {
        let (probe, handshake) = (socket.probe(), http1::handshake(FuturesIo::new(socket)));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        Spawner(runtime.clone()).execute(async { drop(connection.with_upgrades().await) });
        Ok(Self { sender: Sender::Http1(sender, peer), probe })
    }

    pub(super) async fn http2(runtime: &Arc<dyn Runtime>, socket: Socket) -> io::Result<Self> {
        let (probe, spawner) = (socket.probe(), Spawner(runtime.clone()));
        let handshake = http2::handshake(spawner.clone(), FuturesIo::new(socket));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        spawner.execute(async { drop(connection.await) });
        Ok(Self { sender: Sender::Http2(sender), probe })
    }

    /// Sends a request whose URI is absolute. The error's delivery is true.
    pub(crate) async fn send(
        &mut self,
        request: Request<Bytes>,
    ) -> Result<Response<Incoming>, Error> {
        let mut request = request.map(Full::new);
        let sent = match &mut self.sender {
            Sender::Http2(sender) => sender.try_send_request(request).await,
            Sender::Http1(sender, peer) => {
                peer.address(&mut request);
                sender.try_send_request(request).await
            }
        };
        sent.map_err(|failure| {
            let reset = causes(failure.error()).find_map(|cause| cause.downcast_ref());
            let delivery = pool::delivery(failure.message().is_some(), reset);
            broken(failure.error()).with_delivery(delivery)
        })
    }

    /// Has a proxy turn this connection into a tunnel to `target`, a host and a port.
    pub(super) async fn tunnel(mut self, target: &str) -> io::Result<Socket> {
        let request = Request::connect(target).body(Bytes::new()).map_err(io::Error::other)?;
        let response = self.send(request).await.map_err(io::Error::other)?;
        check_tunnel(response.status())?;
        let tunnel = hyper::upgrade::on(response).await.map_err(io::Error::other)?;
        match tunnel.downcast::<FuturesIo<Socket>>() {
            Ok(parts) if parts.read_buf.is_empty() => Ok(parts.io.into_inner()),
            _ => Err(io::Error::other("the proxy sent data before its tunnel was used")),
        }
    }
}

impl Pooled for Connection {
    fn is_closed(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender, _) => sender.is_closed(),
            Sender::Http2(sender) => sender.is_closed(),
        }
    }

    fn is_ready(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender, _) => sender.is_ready(),
            Sender::Http2(sender) => sender.is_ready(),
        }
    }

    /// Each request holds a handle, and with it a probe, until its response has been read.
    fn is_in_use(&self) -> bool {
        self.probe.is_shared()
    }

    fn unread(&self) -> Unread {
        self.probe.unread()
    }

    fn share(&self) -> Option<Self> {
        let Sender::Http2(sender) = &self.sender else { return None };
        Some(Self { sender: Sender::Http2(sender.clone()), probe: self.probe.clone() })
    }
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |error| (*error).source())
}

pub(super) fn broken(error: &hyper::Error) -> Error {
    let words: Vec<_> = causes(error).map(ToString::to_string).collect();
    let message = format!("the connection broke: {}", words.join(": "));
    Error::new(ErrorKind::Disconnected, with_tls_advice(message))
}
