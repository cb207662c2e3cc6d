//! TLS, with the caller's authorities and certificate.

use std::{
    io,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
};

use futures_lite::{AsyncRead, AsyncWrite};
use futures_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{
        self, ClientConfig, RootCertStore,
        crypto::CryptoProvider,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
        sign::{CertifiedKey, SingleCertAndKey},
    },
};
use http::Uri;
use mcp_session::{Error, ErrorKind};

use super::{
    socket::{Probe, Socket, Stream},
    trust,
};
use crate::{
    client::machine::location,
    system::{System, unblock},
};

#[derive(Clone, Default)]
pub(crate) struct Tls {
    roots: Vec<CertificateDer<'static>>,
    /// Our certificate, and the only origin that is shown it.
    identity: Option<(Arc<SingleCertAndKey>, String)>,
    /// Made when it is first needed, since that reads the platform's roots from disk.
    config: OnceLock<ClientConfig>,
}

impl Tls {
    pub(crate) fn add_roots(&mut self, pem: &[u8]) -> Result<(), Error> {
        let wrong = |why: &dyn std::fmt::Display| {
            Error::new(ErrorKind::InvalidInput, format!("the CA's PEM is wrong: {why}"))
        };
        self.config = OnceLock::new();
        let before = self.roots.len();
        for root in CertificateDer::pem_slice_iter(pem) {
            let root = root.map_err(|error| wrong(&error))?;
            RootCertStore::empty().add(root.clone()).map_err(|error| wrong(&error))?;
            self.roots.push(root);
        }
        (self.roots.len() > before).then_some(()).ok_or_else(|| wrong(&"it has no certificate"))
    }

    pub(crate) fn identify(&mut self, server: &Uri, chain: &[u8], key: &[u8]) -> Result<(), Error> {
        let wrong = |why: &dyn std::fmt::Display| {
            Error::new(ErrorKind::InvalidInput, format!("the client certificate is wrong: {why}"))
        };
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| wrong(&"it is not a certificate in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| wrong(&"its key is not an unencrypted private key in PEM"))?;
        let certified = provider().and_then(|it| CertifiedKey::from_der(chain, key, &it));
        let certified = certified.map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => wrong(&"the key belongs to another certificate"),
            other => wrong(&other),
        })?;
        self.identity = Some((Arc::new(certified.into()), location::origin(server)));
        Ok(())
    }

    /// Secures a connection to the host of `uri`, offering `protocols`, and says whether the two
    /// sides chose HTTP/2.
    pub(super) async fn connect(
        &self,
        system: &dyn System,
        uri: &Uri,
        socket: Socket,
        protocols: &[&str],
    ) -> io::Result<(Socket, bool)> {
        let name =
            ServerName::try_from(location::host(uri).to_owned()).map_err(io::Error::other)?;
        if self.config.get().is_none() {
            let roots = self.roots.clone();
            let config = unblock(system, || configure(roots)).await.map_err(io::Error::other)?;
            self.config.get_or_init(|| config);
        }
        let mut config = self.config.get().expect("it was set above").clone();
        if let Some((identity, server)) = &self.identity
            && *server == location::origin(uri)
        {
            config.client_auth_cert_resolver = identity.clone();
        }
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
        let stream = TlsConnector::from(Arc::new(config)).connect(name, socket).await?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(Lenient(stream)), is_http2))
    }
}

/// rustls asks a library to use the provider that the program has installed.
fn provider() -> Result<Arc<CryptoProvider>, rustls::Error> {
    let provider = CryptoProvider::get_default().cloned();
    #[cfg(feature = "tls-provider")]
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
    let provider = provider.or_else(|| Some(Arc::new(rustls::crypto::ring::default_provider())));
    let advice = "TLS has no cryptography: turn on the feature `tls-provider` of mcp-http, or call \
                  rustls's `CryptoProvider::install_default`";
    provider.ok_or_else(|| rustls::Error::General(advice.into()))
}

fn configure(roots: Vec<CertificateDer<'static>>) -> Result<ClientConfig, rustls::Error> {
    let provider = provider()?;
    let verifier = trust::verifier(roots, &provider)?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        // rustls asks for this word with any verifier but its own.
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth())
}

/// Takes a close without `close_notify` for the end of the stream, as rustls allows where messages
/// have their own framing. A body that is cut short still fails as HTTP, JSON or an event.
struct Lenient(TlsStream<Socket>);

impl Stream for Lenient {
    fn probe(&self) -> Probe {
        self.0.get_ref().0.probe()
    }
}

impl AsyncRead for Lenient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_read(cx, buffer).map(|read| match read {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            read => read,
        })
    }
}

impl AsyncWrite for Lenient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_close(cx)
    }
}
