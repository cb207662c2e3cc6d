//! Tokens that are of no use without a key (DPoP, RFC 9449).
//!
//! A client has a key only where the MCP server or the caller requires one. The key is stored with
//! its tokens, and signs a proof for each request to the token endpoint and to the server.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, HeaderValue, Method};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

use super::{cache::Shared, jws};
use crate::oauth::machine::error::{Error, ErrorKind};
#[cfg(feature = "oauth-jwt")]
use crate::oauth::machine::jwt::dpop_key::{generate, open};
use crate::oauth::machine::{location, secret::Secret};

/// The error with which a peer asks for its nonce in the proof.
pub(super) const USE_NONCE: &str = "use_dpop_nonce";
/// The error with which a peer refuses a proof, or the lack of one.
pub(super) const BAD_PROOF: &str = "invalid_dpop_proof";
const ALGORITHM: &str = "ES256";
const MAX_NONCE_SIZE: usize = 1024;

/// What one proof is for.
pub(super) struct Claim<'a> {
    pub(super) method: &'a Method,
    pub(super) url: &'a Url,
    pub(super) token: Option<&'a Secret>,
    pub(super) nonce: Option<String>,
}

/// Makes a key for an issuer that lists these `algorithms`.
pub(super) fn new_key(issuer: &str, algorithms: &[String]) -> Result<Secret, Error> {
    if !algorithms.is_empty() && !algorithms.iter().any(|it| it == ALGORITHM) {
        let problem = format!("DPoP is required, and {issuer} does not take {ALGORITHM}");
        return Err(ErrorKind::Protocol.because(problem));
    }
    generate()
}

/// The value of the `DPoP` header.
pub(super) fn prove(
    shared: &Shared,
    now: Duration,
    key: &Secret,
    claim: Claim<'_>,
) -> Result<HeaderValue, Error> {
    let (signer, public) = open(key)?;
    let mut claims = json!({
        "htm": claim.method.as_str(),
        "htu": location::shown(claim.url),
        "iat": now.as_secs(),
        "jti": shared.draw(),
    });
    if let Some(token) = claim.token {
        claims["ath"] = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(token.expose())).into();
    }
    if let Some(nonce) = claim.nonce {
        claims["nonce"] = nonce.into();
    }
    let proof = jws::sign(&*signer, json!({ "typ": "dpop+jwt", "jwk": public }), &claims)?;
    let mut value = HeaderValue::try_from(proof.expose()).expect("base64 fits in a header");
    value.set_sensitive(true);
    Ok(value)
}

/// The key's thumbprint (RFC 7638), with which a login binds its code to the key.
pub(super) fn thumbprint(key: &Secret) -> Result<String, Error> {
    let (_, public) = open(key)?;
    // The members must be in this order, which a map of serde_json's does not promise.
    let members = ["crv", "kty", "x", "y"].map(|name| format!("\"{name}\":{}", public[name]));
    Ok(BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{{{}}}", members.join(",")))))
}

/// The nonce that a response gives for the next proof.
pub(super) fn nonce(headers: &HeaderMap) -> Option<String> {
    let nonce = headers.get("dpop-nonce")?.to_str().ok()?;
    (nonce.len() <= MAX_NONCE_SIZE).then(|| nonce.to_owned())
}

#[cfg(not(feature = "oauth-jwt"))]
fn generate<T>() -> Result<T, Error> {
    let problem = "DPoP is required, and needs the feature `oauth-jwt` of mcp-http";
    Err(ErrorKind::InvalidInput.because(problem))
}

#[cfg(not(feature = "oauth-jwt"))]
fn open(_: &Secret) -> Result<(Box<dyn super::Signer>, serde_json::Value), Error> {
    generate()
}
