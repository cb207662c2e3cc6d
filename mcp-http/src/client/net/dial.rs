//! From a URL to a connection: the proxy, DNS, TCP and TLS.

use std::{
    future::poll_fn,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    task::Poll,
    time::Duration,
};

use http::Uri;
use hyper_util::client::proxy::matcher::Intercept;
use mcp_driver::Clock;
use mcp_session::Error;

use super::{
    connection::Connection,
    socket::{Socket, Tcp},
    tls::Tls,
};
use crate::{
    client::machine::{
        Proxy,
        dial::{HEAD_START, Peer, Plan, interleave},
        location,
        rotating::RotatingHeader,
    },
    deadline::within,
    system::System,
};

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) system: Arc<dyn System>,
    pub(crate) proxy: Proxy,
    pub(crate) tls: Tls,
    /// For requests to the MCP server alone.
    pub(crate) headers: Vec<RotatingHeader>,
    pub(crate) timeout: Duration,
}

#[derive(Clone)]
pub(crate) struct Dialer {
    pub(crate) settings: Arc<Settings>,
    pub(crate) clock: Clock,
}

impl Dialer {
    /// Connects to the origin of `uri`: at one of `only` if that is given, and else wherever it is.
    pub(crate) async fn dial(
        &self,
        uri: &Uri,
        only: Option<&[SocketAddr]>,
    ) -> Result<Connection, Error> {
        let (plan, timeout) = (Plan::new(&self.settings.proxy, uri, only)?, self.settings.timeout);
        match within(&self.clock, timeout, self.connect(uri, &plan)).await {
            Some(outcome) => outcome.map_err(|error| plan.failure(uri, error)),
            None => Err(plan
                .failure(uri, format_args!("no connection in {timeout:?}; raise `dial_timeout`"))),
        }
    }

    pub(crate) async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        match host.parse() {
            Ok(address) => Ok(vec![address]),
            Err(_) => self.settings.system.resolve(host).await,
        }
    }

    async fn connect(&self, uri: &Uri, plan: &Plan<'_>) -> io::Result<Connection> {
        let socket = match plan {
            Plan::Direct => self.reach(uri).await?,
            Plan::DirectTo(addresses) => self.race(addresses).await?,
            Plan::Forward(proxy) => return self.proxy(proxy).await,
            Plan::Tunnel(proxy, targets) => self.tunnel(proxy, targets).await?,
        };
        match self.secure(uri, socket, &["h2", "http/1.1"]).await? {
            (socket, true) => Connection::http2(self.clock.runtime(), socket).await,
            (socket, false) => Connection::http1(self.clock.runtime(), socket, Peer::Server).await,
        }
    }

    async fn proxy(&self, proxy: &Intercept) -> io::Result<Connection> {
        let socket = self.open(proxy.uri(), &["http/1.1"]).await?;
        let peer = Peer::Proxy(proxy.basic_auth().cloned());
        Connection::http1(self.clock.runtime(), socket, peer).await
    }

    async fn tunnel(&self, proxy: &Intercept, targets: &[String]) -> io::Result<Socket> {
        let mut outcome = Err(no_address());
        for target in targets {
            outcome = self.proxy(proxy).await?.tunnel(target).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// A socket straight to the origin of `uri`, with TLS if it asks for that.
    pub(super) async fn open(&self, uri: &Uri, protocols: &[&str]) -> io::Result<Socket> {
        Ok(self.secure(uri, self.reach(uri).await?, protocols).await?.0)
    }

    /// The socket with TLS on it if the URL asks for that, and whether the two sides chose HTTP/2.
    async fn secure(
        &self,
        uri: &Uri,
        socket: Socket,
        protocols: &[&str],
    ) -> io::Result<(Socket, bool)> {
        let Settings { system, tls, .. } = &*self.settings;
        match location::is_tls(uri) {
            true => tls.connect(&**system, uri, socket, protocols).await,
            false => Ok((socket, false)),
        }
    }

    async fn reach(&self, uri: &Uri) -> io::Result<Socket> {
        let addresses = self.resolve(location::host(uri)).await?.into_iter();
        let addresses: Vec<_> = addresses.map(|ip| (ip, location::port(uri)).into()).collect();
        self.race(&addresses).await
    }

    /// The first of these to accept, so that a family of addresses that is broken costs little.
    async fn race(&self, addresses: &[SocketAddr]) -> io::Result<Socket> {
        let mut waiting = interleave(addresses).into_iter();
        let (mut tries, mut failure) = (Vec::new(), no_address());
        loop {
            tries.extend(waiting.next().map(|address| self.settings.system.connect(address)));
            if tries.is_empty() {
                return Err(failure);
            }
            let first = poll_fn(|cx| {
                let ended = tries.iter_mut().enumerate().find_map(|(index, it)| {
                    let Poll::Ready(outcome) = it.as_mut().poll(cx) else { return None };
                    Some((index, outcome))
                });
                ended.map_or(Poll::Pending, Poll::Ready)
            });
            match within(&self.clock, HEAD_START, first).await {
                Some((_, Ok(stream))) => return Ok(Tcp::boxed(stream)),
                Some((index, Err(error))) => {
                    drop(tries.swap_remove(index));
                    failure = error;
                }
                None => {}
            }
        }
    }
}

fn no_address() -> io::Error {
    io::Error::other("the host has no address")
}
