//! A server's own certificate as the one to trust, and a certificate for the client.

use std::{future::ready, sync::Arc};

use futures_rustls::rustls::{
    RootCertStore, ServerConfig, crypto, pki_types::PrivateKeyDer, server::WebPkiClientVerifier,
};
use mcp_http::{Client, Endpoint, ErrorKind};
use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};

use super::mock::*;

type Identity = (Certificate, KeyPair);

fn self_signed(names: &[&str], change: impl FnOnce(&mut CertificateParams)) -> Identity {
    let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
    let (mut params, key) = (CertificateParams::new(names).unwrap(), KeyPair::generate().unwrap());
    change(&mut params);
    (params.self_signed(&key).unwrap(), key)
}

/// As `openssl req -x509` does.
fn as_authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

/// A server that shows `own`, and demands that a client shows `client`.
fn serve(own: &Identity, client: Option<&Identity>) -> (Mock, Endpoint) {
    #[allow(deprecated)] // For its lack of post-quantum key exchange.
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
        let mut roots = RootCertStore::empty();
        roots.add(client.0.der().clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let key = PrivateKeyDer::try_from(own.1.serialize_der()).unwrap();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![own.0.der().clone()], key);
    let mock = Mock::start(Some(Arc::new(config.unwrap()).into()), false, |it| ready(it.modern()));
    let endpoint = Endpoint::new(&format!("https://{}/mcp", mock.address)).unwrap();
    (mock, endpoint)
}

on_both! {
    async fn the_servers_own_certificate_is_trusted_for_its_names_and_its_time(connect) {
        let expired = |params: &mut _| {
            as_authority(params);
            params.not_after = date_time_ymd(2020, 1, 1);
        };
        for (own, is_trusted) in [
            (self_signed(&[], as_authority), true),
            (self_signed(&["127.0.0.1"], as_authority), true),
            (self_signed(&["other.test"], as_authority), false),
            (self_signed(&["127.0.0.1"], expired), false),
        ] {
            let (mock, endpoint) = serve(&own, None);
            let twin = self_signed(&["127.0.0.1"], as_authority).0.pem();
            Client::connect(connect(endpoint.clone()).add_ca(twin).unwrap()).await.unwrap_err();
            let outcome = Client::connect(connect(endpoint).add_ca(own.0.pem()).unwrap()).await;
            assert_eq!(outcome.is_ok(), is_trusted, "{outcome:?}");
            assert_eq!(mock.seen().len(), usize::from(is_trusted));
        }
    }

    async fn a_server_that_demands_a_certificate_is_shown_ours(connect) {
        let (own, ours) = (self_signed(&["127.0.0.1"], |_| {}), self_signed(&["client"], |_| {}));
        let (mock, endpoint) = serve(&own, Some(&ours));
        let connector = || connect(endpoint.clone()).add_ca(own.0.pem()).unwrap();
        let error = Client::connect(connect(endpoint.clone()).add_ca(ours.0.pem()).unwrap()).await;
        let error = error.unwrap_err().to_string();
        assert!(error.contains("`HttpConnector::add_ca`"), "{error}");
        let error = Client::connect(connector()).await.unwrap_err().to_string();
        assert!(error.contains("`HttpConnector::client_certificate`"), "{error}");
        assert!(mock.seen().is_empty());
        let both = ours.0.pem() + &ours.1.serialize_pem();
        let client = Client::connect(connector().client_certificate(&both, &both).unwrap()).await;
        client.unwrap().call_tool("echo", ()).await.unwrap();
    }

    async fn a_wrong_client_certificate_is_refused_at_once(connect) {
        let (ours, other) = (self_signed(&["a"], |_| {}), self_signed(&["b"], |_| {}));
        let (_mock, endpoint) = serve(&ours, None);
        for (chain, key, words) in [
            (String::new(), ours.1.serialize_pem(), "not a certificate"),
            (ours.0.pem(), ours.0.pem(), "not an unencrypted private key"),
            (ours.0.pem(), other.1.serialize_pem(), "belongs to another certificate"),
        ] {
            let error = connect(endpoint.clone()).client_certificate(chain, key).unwrap_err();
            assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words));
        }
    }
}
