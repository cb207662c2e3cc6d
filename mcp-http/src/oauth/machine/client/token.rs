//! Requests that authenticate the client, and the tokens that they bring.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, header::AUTHORIZATION};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::context::Context;
use super::fetch::{self, Outgoing, Reply};
use super::registered::{Proof, Signer};
use super::{dpop, jws};
use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::secret::Secret;
use crate::oauth::machine::store::{AuthMethod, Credentials, Tokens};

const REFRESH_MARGIN_SECONDS: u64 = 60;
const ASSERTION_SECONDS: u64 = 300;
/// The types of token that are of no use as a bearer token. Any other is taken for one, since some
/// issuers say here whom the token stands for, as Slack does with `user`.
const NOT_BEARER: &[&str] = &["dpop", "mac", "n_a", "pop"];
const SECRET_FIELDS: &[&str] = &[
    "assertion",
    "client_assertion",
    "client_secret",
    "code",
    "code_verifier",
    "device_code",
    "refresh_token",
    "subject_token",
    "token",
];

/// A failed request, with the OAuth error code if the server gave a definite one.
pub(super) struct Refusal {
    pub(super) code: Option<String>,
    pub(super) error: Error,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { code: None, error }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

/// Asks the token endpoint for tokens for the resource.
pub(super) async fn request(
    cx: &Context,
    held: &Credentials,
    grant: &[(&str, &str)],
) -> Result<Tokens, Refusal> {
    let asked_at = cx.now().as_secs();
    let form = [grant, held.endpoint.resource().as_slice()].concat();
    let caller = Caller { dpop_key: held.dpop_key.as_ref(), ..Caller::of(cx, held) };
    let mut reply = match caller.post(cx, &held.endpoint.url, &form).await {
        // The refusal has brought the nonce, and has not spent the grant.
        Err(refusal) if refusal.code.as_deref() == Some(dpop::USE_NONCE) => {
            caller.post(cx, &held.endpoint.url, &form).await?
        }
        Err(Refusal { code: Some(code), error })
            if code == dpop::BAD_PROOF && held.dpop_key.is_none() =>
        {
            let advice = format!("{error}; if it requires DPoP, use `Config::require_dpop`");
            return Err(Refusal { code: Some(code), error: error.kind().because(advice) });
        }
        outcome => outcome?,
    };
    // Slack puts a user's tokens here, and has none at the top unless a bot got one too.
    if reply.text("access_token").is_none()
        && let Some(Value::Object(user)) = reply.fields.remove("authed_user")
    {
        reply.fields = user;
    }
    let access = Secret::new(reply.required("access_token")?);
    let kind = reply.text("token_type").unwrap_or_default().to_lowercase();
    let is_bound = kind == "dpop" && held.dpop_key.is_some();
    if !is_bound && NOT_BEARER.contains(&&*kind) {
        return Err(reply.malformed("has a token that is not a bearer token").into());
    }
    if !is_bound && held.dpop_key.is_some() && cx.config().requires_dpop {
        let problem = "has a token that is not bound to our key, as `Config::require_dpop` demands";
        return Err(reply.malformed(problem).into());
    }
    sensitive_header("Bearer", &access)?;
    let lifetime = reply.seconds("expires_in");
    let after = |seconds| asked_at.saturating_add(seconds);
    Ok(Tokens {
        access,
        is_bound,
        refresh: reply.text("refresh_token").map(Secret::new),
        refresh_at: lifetime.map(|life| after(life - REFRESH_MARGIN_SECONDS.min(life / 2))),
        expires_at: lifetime.map(after),
    })
}

/// A client, with what it needs to prove who it is to one authorization server.
pub(super) struct Caller<'a> {
    pub(super) id: &'a str,
    pub(super) method: AuthMethod,
    pub(super) proof: Proof,
    /// That of its signed assertions.
    pub(super) audience: &'a str,
    /// Whether only this machine had a say in the server's URLs.
    pub(super) local: bool,
    pub(super) dpop_key: Option<&'a Secret>,
}

impl<'a> Caller<'a> {
    /// The client of `held`. By default the audience is the issuer, so that a server which names
    /// another's token endpoint gains nothing by it.
    pub(super) fn of(cx: &'a Context, held: &'a Credentials) -> Self {
        let given = cx.config().client.as_ref().filter(|client| client.id == held.client.id);
        let stored = || held.client.secret.clone().map_or(Proof::None, Proof::Secret);
        Self {
            id: &held.client.id,
            method: held.client.method,
            proof: given.map_or_else(stored, |client| client.proof.clone()),
            audience: given.and_then(|it| it.assertion_audience.as_ref()).unwrap_or(&held.issuer),
            local: held.endpoint.local,
            dpop_key: None,
        }
    }

    pub(super) async fn post(
        &self,
        cx: &Context,
        url: &Url,
        form: &[(&str, &str)],
    ) -> Result<Reply, Refusal> {
        let (mut outgoing, secrets) = self.authenticate(cx, form)?;
        outgoing.dpop_key = self.dpop_key.cloned();
        let reply = fetch::send(cx, url, self.local, &outgoing).await?;
        if let Some(nonce) = dpop::nonce(&reply.headers).filter(|_| self.dpop_key.is_some()) {
            cx.shared.cache().issuer_nonce = Some(nonce);
        }
        // Some servers report errors with status 200.
        if reply.status.is_success() && reply.text("error").is_none() {
            return Ok(reply);
        }
        let code = reply.text("error").filter(|&code| code == "slow_down" || !reply.is_transient());
        Err(Refusal { code: code.map(str::to_owned), error: reply.refusal(&secrets) })
    }

    /// The request that carries `form` and the client's credentials, and the secrets in it.
    fn authenticate(
        &self,
        cx: &Context,
        form: &[(&str, &str)],
    ) -> Result<(Outgoing, Vec<Secret>), Error> {
        let id = self.id;
        let mut form: Vec<_> =
            form.iter().map(|&(name, value)| (name, Secret::new(value))).collect();
        let mut secrets = Vec::new();
        let mut basic = None;
        match (self.method, self.proof.clone()) {
            (AuthMethod::None, _) => {}
            (AuthMethod::ClientSecretPost, Proof::Secret(secret)) => {
                form.push(("client_secret", secret));
            }
            (_, Proof::Secret(secret)) => {
                let encode =
                    |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_ref()));
                let pair = format!("{}:{}", encode(id), encode(secret.expose()));
                let pair = Secret::new(BASE64_STANDARD.encode(pair));
                basic = Some(sensitive_header("Basic", &pair)?);
                secrets.extend([pair, secret]);
            }
            (_, Proof::Key(signer)) => {
                let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
                form.push(("client_assertion_type", Secret::new(kind)));
                form.push(("client_assertion", self.assertion(cx, &*signer)?));
            }
            (_, Proof::None) => {
                let problem = format!(
                    "the client {id} needs its secret or key, which is never stored: give it in \
                     `RegisteredClient::secret` or `RegisteredClient::signer`"
                );
                return Err(ErrorKind::InvalidInput.because(problem));
            }
        }
        if basic.is_none() && !id.is_empty() {
            form.push(("client_id", Secret::new(id)));
        }
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form.iter().map(|(name, value)| (name, value.expose())))
            .finish();
        let mut outgoing = Outgoing::post(fetch::FORM, body);
        outgoing.headers.extend(basic.map(|value| (AUTHORIZATION, value)));
        secrets
            .extend(form.into_iter().filter(|(name, _)| SECRET_FIELDS.contains(name)).map(|f| f.1));
        Ok((outgoing, secrets))
    }

    fn assertion(&self, cx: &Context, signer: &dyn Signer) -> Result<Secret, Error> {
        let now = cx.now().as_secs();
        let claims = json!({
            "iss": self.id,
            "sub": self.id,
            "aud": self.audience,
            "iat": now,
            "exp": now.saturating_add(ASSERTION_SECONDS),
            "jti": cx.shared.draw(),
        });
        jws::sign(signer, json!({ "typ": "JWT" }), &claims)
    }
}

/// An `Authorization` value that `Debug` does not show.
pub(super) fn sensitive_header(scheme: &str, secret: &Secret) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::try_from(format!("{scheme} {}", secret.expose()))
        .map_err(|_| ErrorKind::Protocol.because("the token cannot go into an HTTP header"))?;
    value.set_sensitive(true);
    Ok(value)
}
