//! The authorization code flow with PKCE.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::action::{Action, Input};
use super::context::{Context, failure};
use super::discovery::Discovered;
use super::registration::Login;
use super::{address, dpop, fetch::explanation, token};
use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::{location, secret::Secret, store::Credentials};

const MAX_STRAYS: usize = 100;

pub(super) async fn log_in(cx: &Context, login: &Login<'_>) -> Result<Credentials, Error> {
    let found = login.found;
    let lacks = |what| ErrorKind::Protocol.because(format!("{} offers no {what}", found.issuer));
    let mut url = found.authorization.clone().ok_or_else(|| lacks("login in a browser"))?;
    match found.offers_pkce {
        Some(false) => return Err(lacks("PKCE with S256, which MCP requires")),
        None if !cx.config().assumes_pkce => {
            return Err(ErrorKind::Protocol.because(format!(
                "{} does not say that it has PKCE with S256, which MCP requires; \
                 if you know that it has, use `Config::assume_pkce`",
                found.issuer
            )));
        }
        _ => {}
    }
    address::check(cx, &url, found.token.local).await?;
    let redirect_uri = match cx.ask(Action::Listen).await {
        Input::Listening(uri) => uri,
        other => return Err(failure(other, "listening for the browser")),
    };
    location::secure(&redirect_uri, "the redirect URI", ErrorKind::InvalidInput)?;
    let mut held = login.identify_client(cx, Some(&redirect_uri)).await?;

    let (state, verifier) = (cx.shared.draw(), cx.shared.draw());
    add_request(&mut url, &held, &redirect_uri, &state, &verifier);
    let thumbprint = held.dpop_key.as_ref().map(dpop::thumbprint).transpose()?;
    url.query_pairs_mut().extend_pairs(thumbprint.map(|it| ("dpop_jkt", it)));
    url.query_pairs_mut().extend_pairs(cx.config().auth_params());
    cx.tell(Action::Show { url: url.into(), user_code: None }, "showing the login page").await?;
    let code = receive(cx, &state).await?.into_code(found)?;
    let grant = [
        ("grant_type", "authorization_code"),
        ("code", code.expose()),
        ("code_verifier", verifier.expose()),
        ("redirect_uri", &redirect_uri),
    ];
    held.tokens = Some(token::request(cx, &held, &grant).await?);
    Ok(held)
}

fn add_request(url: &mut Url, held: &Credentials, back: &str, state: &Secret, verifier: &Secret) {
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier.expose()));
    url.query_pairs_mut()
        .append_pair("response_type", "code")
        .append_pair("client_id", &held.client.id)
        .append_pair("redirect_uri", back)
        .append_pair("state", state.expose())
        .append_pair("code_challenge", &challenge)
        .append_pair("code_challenge_method", "S256")
        .extend_pairs(held.endpoint.resource())
        .extend_pairs(held.scopes.parameter().map(|scopes| ("scope", scopes)));
}

/// Any local program or web page can reach the listener, so a wrong `state` ends nothing.
async fn receive(cx: &Context, state: &Secret) -> Result<Callback, Error> {
    let limit = cx.config().login_timeout;
    let deadline = cx.now().saturating_add(limit);
    for strays in 0..MAX_STRAYS {
        let timeout = deadline.saturating_sub(cx.now()).min(limit);
        let callback = match cx.ask(Action::Receive { timeout, again: strays > 0 }).await {
            Input::Redirect(url) => Callback::parse(&url),
            Input::TimedOut => return Err(too_slow()),
            other => return Err(failure(other, "waiting for the browser")),
        };
        // Digests, so that the time taken says nothing about the expected value.
        if callback.get("state").map(Sha256::digest) == Some(Sha256::digest(state.expose())) {
            return Ok(callback);
        }
    }
    Err(ErrorKind::Mismatch.because(format!("{MAX_STRAYS} redirects had the wrong `state`")))
}

pub(super) fn too_slow() -> Error {
    ErrorKind::Timeout
        .because("the login was not finished in time; `Config::login_timeout` sets our limit")
}

struct Callback(Vec<(String, String)>);

impl Callback {
    fn parse(url: &str) -> Self {
        let url = url.trim().split('#').next().unwrap_or_default();
        let query = url.split_once('?').map_or(url, |(_, query)| query);
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// The issuer comes first: not even the error of another one may be shown (RFC 9207).
    fn into_code(self, found: &Discovered) -> Result<Secret, Error> {
        let issuer = &found.issuer;
        if self.all("iss").any(|iss| iss != issuer) || found.sends_iss && self.get("iss").is_none()
        {
            let problem = format!("the redirect's `iss` does not show that {issuer} sent it");
            return Err(ErrorKind::Mismatch.because(problem));
        }
        let code = self.get("code").map(Secret::new);
        let kind = match self.get("error") {
            Some("access_denied") => ErrorKind::Denied,
            Some("server_error" | "temporarily_unavailable") => ErrorKind::Unavailable,
            Some(_) => ErrorKind::Rejected,
            None => {
                return code
                    .ok_or_else(|| ErrorKind::Protocol.because("the redirect has no `code`"));
            }
        };
        let words = explanation(self.get("error"), self.get("error_description"), code.as_slice());
        Err(kind.because(format!("{issuer} refused the login{words}")))
    }
}
