//! The way to a server: direct or through a proxy, and how a request is addressed on it.

use std::{fmt::Display, io, net::SocketAddr, time::Duration};

use http::{HeaderValue, Request, StatusCode, Uri, header};
use hyper_util::client::proxy::matcher::Intercept;
use mcp_session::{Error, ErrorKind};

use super::{Proxy, location};
use crate::loopback;

/// How long an address has before the next one is tried beside it (RFC 8305).
pub(crate) const HEAD_START: Duration = Duration::from_millis(250);

/// How a connection is opened.
pub(crate) enum Plan<'a> {
    /// To wherever the URL's host is.
    Direct,
    /// To one of these addresses.
    DirectTo(&'a [SocketAddr]),
    /// To a proxy, which forwards each request.
    Forward(Intercept),
    /// Through a proxy's tunnel, to the first of these hosts and ports that it will connect to.
    Tunnel(Intercept, Vec<String>),
}

/// Who is at the other end of an HTTP/1.1 connection.
#[derive(Clone)]
pub(crate) enum Peer {
    Server,
    /// A proxy, with the credentials for it.
    Proxy(Option<HeaderValue>),
}

impl<'a> Plan<'a> {
    /// The way to the origin of `uri`: at one of `only` if that is given, and else wherever it is.
    pub(crate) fn new(
        proxy: &Proxy,
        uri: &Uri,
        only: Option<&'a [SocketAddr]>,
    ) -> Result<Self, Error> {
        let is_local = only.is_some_and(|only| only.iter().all(|it| loopback::contains(it.ip())));
        Ok(match (if is_local { None } else { proxy.choose(uri)? }, only) {
            (None, None) => Self::Direct,
            (None, Some(addresses)) => Self::DirectTo(addresses),
            (Some(proxy), None) if !location::is_tls(uri) => Self::Forward(proxy),
            (Some(proxy), None) => {
                let target = format!("{}:{}", uri.host().unwrap_or_default(), location::port(uri));
                Self::Tunnel(proxy, vec![target])
            }
            (Some(proxy), Some(addresses)) => {
                Self::Tunnel(proxy, addresses.iter().map(ToString::to_string).collect())
            }
        })
    }

    /// The error if it fails for this cause.
    pub(crate) fn failure(&self, uri: &Uri, cause: impl Display) -> Error {
        let via = match self {
            Self::Direct | Self::DirectTo(_) => String::new(),
            Self::Forward(proxy) | Self::Tunnel(proxy, _) => {
                format!(" through the proxy {}", location::origin(proxy.uri()))
            }
        };
        let message = format!("could not reach {}{via}: {cause}", location::origin(uri));
        Error::new(ErrorKind::Connect, with_tls_advice(message))
    }
}

/// Adds the setting that mends a failure of TLS, if one does. It goes by rustls's words, since
/// HTTP/2 passes on nothing else of its error.
pub(crate) fn with_tls_advice(mut message: String) -> String {
    let is_untrusted = ["UnknownIssuer", "CaUsedAsEndEntity", "certificate: BadSignature"];
    if is_untrusted.iter().any(|words| message.contains(words)) {
        message +=
            "; if you trust it, give that certificate or its authority in `HttpConnector::add_ca`";
    } else if message.contains("CertificateRequired") {
        message += "; give the server a certificate in `HttpConnector::client_certificate`";
    }
    message
}

impl Peer {
    /// HTTP/1.1 has the host in a header, and the whole URL only for a proxy.
    pub(crate) fn address<B>(&self, request: &mut Request<B>) {
        let host = request.uri().authority().and_then(|it| HeaderValue::try_from(it.as_str()).ok());
        if let Some(host) = host {
            request.headers_mut().entry(header::HOST).or_insert(host);
        }
        match self {
            Self::Proxy(Some(credentials)) => {
                request.headers_mut().insert(header::PROXY_AUTHORIZATION, credentials.clone());
            }
            Self::Proxy(None) => {}
            Self::Server => {
                let uri = request.uri();
                let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
                *request.uri_mut() =
                    Uri::try_from(format!("{}{query}", uri.path())).unwrap_or_default();
            }
        }
    }
}

/// Judges a proxy's answer to the request for a tunnel.
pub(crate) fn check_tunnel(status: StatusCode) -> io::Result<()> {
    let refused = || io::Error::other(format!("the proxy answered {status}"));
    status.is_success().then_some(()).ok_or_else(refused)
}

/// The order in which to try addresses: the resolver's, but with the two families taking turns.
pub(crate) fn interleave(addresses: &[SocketAddr]) -> Vec<SocketAddr> {
    let mut seen = [0, 0];
    let mut turn = |address: &SocketAddr| {
        seen[usize::from(address.is_ipv6())] += 1;
        seen[usize::from(address.is_ipv6())]
    };
    let mut ranked: Vec<_> = addresses.iter().map(|address| (turn(address), *address)).collect();
    ranked.sort_by_key(|(turn, _)| *turn);
    ranked.into_iter().map(|(_, address)| address).collect()
}
