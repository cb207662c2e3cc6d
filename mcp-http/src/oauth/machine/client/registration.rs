//! Getting a client id: pre-registered, a metadata document, or dynamic registration.

use serde_json::json;
use url::Url;

use super::context::Context;
use super::discovery::Discovered;
use super::fetch::{self, Outgoing};
use super::registered::{Proof, RegisteredClient};
use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::store::{AuthMethod, Credentials, Registration};
use crate::oauth::machine::{location, scopes::Scopes, secret::Secret};

pub(super) const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// What a login starts from.
pub(super) struct Login<'a> {
    pub(super) found: &'a Discovered,
    pub(super) scopes: Scopes,
    /// A registration at this issuer that is known to be alive, and was made for these scopes.
    pub(super) previous: Option<Registration>,
}

impl Login<'_> {
    /// Registers if need be, and returns credentials that lack only tokens. The device flow and
    /// client credentials have no `redirect_uri`.
    pub(super) async fn identify_client(
        &self,
        cx: &Context,
        redirect_uri: Option<&str>,
    ) -> Result<Credentials, Error> {
        let (config, found) = (cx.config(), self.found);
        let dpop_key = found.new_dpop_key()?;
        let document =
            config.client_metadata_url.as_ref().filter(|_| found.takes_metadata_documents);
        let fits =
            |held: &&Registration| held.dynamic && held.redirect_uri.as_deref() == redirect_uri;
        let client = if let Some(client) = &config.client {
            given(client, found)
        } else if let Some(url) = document {
            given(&RegisteredClient::new(url), found)
        } else if let Some(previous) = self.previous.as_ref().filter(fits) {
            previous.clone()
        } else {
            self.register(cx, redirect_uri).await?
        };
        Ok(Credentials {
            issuer: found.issuer.clone(),
            endpoint: found.token.clone(),
            client,
            scopes: self.scopes.clone(),
            tokens: None,
            dpop_key,
        })
    }

    async fn register(
        &self,
        cx: &Context,
        redirect_uri: Option<&str>,
    ) -> Result<Registration, Error> {
        let found = self.found;
        let url = found.registration.as_ref().ok_or_else(|| {
            ErrorKind::InvalidInput.because(format!(
                "{} does not register clients by itself: register one there, and give its id in `Config::client`",
                found.issuer
            ))
        })?;
        let mut grants = vec![redirect_uri.map_or(DEVICE_GRANT, |_| "authorization_code")];
        if allows(&found.grant_types, "refresh_token") {
            grants.push("refresh_token");
        }
        let public = allows(&found.auth_methods, "none");
        let asked = if public { AuthMethod::None } else { dynamic_secret_method(found) };
        let web = redirect_uri
            .and_then(|uri| Url::parse(uri).ok())
            .is_some_and(|url| url.scheme() == "https" && !location::names_loopback(&url));
        let mut body = json!({
            "client_name": cx.config().client_name,
            "application_type": if web { "web" } else { "native" },
            "redirect_uris": redirect_uri.as_slice(),
            "response_types": redirect_uri.map(|_| "code").as_slice(),
            "grant_types": grants,
            "token_endpoint_auth_method": asked,
        });
        let unscoped = Outgoing::post("application/json", body.to_string());
        // Some issuers let a client ask only for the scopes that it has registered, and others
        // refuse a registration that names any.
        let scopes = self.scopes.parameter();
        scopes.iter().for_each(|scopes| body["scope"] = scopes.as_str().into());
        let scoped = Outgoing::post("application/json", body.to_string());
        let mut reply = fetch::send(cx, url, found.token.local, &scoped).await?;
        if scopes.is_some() && reply.status.is_client_error() && !reply.is_transient() {
            reply = fetch::send(cx, url, found.token.local, &unscoped).await?;
        }
        if !reply.status.is_success() {
            return Err(reply.refusal(&[]));
        }
        let secret = reply.text("client_secret").map(Secret::new);
        let method = match reply.text("token_endpoint_auth_method") {
            _ if secret.is_none() => AuthMethod::None,
            Some("none") => AuthMethod::None,
            Some("client_secret_post") => AuthMethod::ClientSecretPost,
            Some("client_secret_basic") => AuthMethod::ClientSecretBasic,
            _ => dynamic_secret_method(found),
        };
        let id = reply.required("client_id")?.to_owned();
        let redirect_uri = redirect_uri.map(str::to_owned);
        Ok(Registration { id, method, secret, dynamic: true, redirect_uri })
    }
}

/// Refuses to show a pre-registered client to any issuer but its own.
pub(super) fn check_binding(
    cx: &Context,
    issuer: &str,
    known: &[Credentials],
) -> Result<(), Error> {
    let Some(client) = &cx.config().client else { return Ok(()) };
    let first_used = known.iter().find(|held| held.client.id == client.id).map(|held| &held.issuer);
    match client.issuer.as_ref().or(first_used) {
        Some(own) if !location::is_same_issuer(own, issuer) => {
            Err(ErrorKind::Mismatch.because(format!(
                "the client {} belongs to {own}, but the server now names {issuer}; \
             if that is right, name it in `RegisteredClient::issuer`",
                if client.id.is_empty() { "with no id" } else { &client.id }
            )))
        }
        _ => Ok(()),
    }
}

fn given(client: &RegisteredClient, found: &Discovered) -> Registration {
    let method = match client.proof {
        Proof::None => AuthMethod::None,
        Proof::Secret(_) => secret_method(found),
        Proof::Key(_) => AuthMethod::PrivateKeyJwt,
    };
    Registration { id: client.id.clone(), method, secret: None, dynamic: false, redirect_uri: None }
}

/// Where we have the choice, the secret goes in the body: the Python SDK's issuer lists Basic, and
/// then wants the id in the body as well.
fn dynamic_secret_method(found: &Discovered) -> AuthMethod {
    match found.auth_methods.iter().any(|method| method == "client_secret_post") {
        true => AuthMethod::ClientSecretPost,
        false => secret_method(found),
    }
}

fn secret_method(found: &Discovered) -> AuthMethod {
    let allowed = |method| allows(&found.auth_methods, method);
    if allowed("client_secret_basic") {
        AuthMethod::ClientSecretBasic
    } else if allowed("client_secret_post") {
        AuthMethod::ClientSecretPost
    } else if found.auth_methods == ["none"] {
        AuthMethod::None
    } else {
        AuthMethod::ClientSecretBasic
    }
}

/// Metadata that lists nothing rules nothing out.
fn allows(listed: &[String], item: &str) -> bool {
    listed.is_empty() || listed.iter().any(|listed| listed == item)
}
