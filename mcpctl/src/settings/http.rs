//! From the flags for HTTP and OAuth to the fields that they stand for.

use std::{collections::BTreeMap, env, fs, path::Path};

use mcp_provider::config::{Flavor, Http, IdentityProvider, OAuth};

use crate::{
    args::{OAuthOptions, Remote, TransportName},
    failure::Failure,
};

pub(super) fn with_options(mut http: Http, remote: &Remote) -> Result<Http, Failure> {
    let options = &remote.http;
    for (name, value) in headers(&options.header)? {
        http = http.with_header(&name, value);
    }
    match options.transport {
        Some(TransportName::Http) => http = http.with_flavor(Flavor::Streamable),
        Some(TransportName::Sse) => http = http.with_flavor(Flavor::Sse),
        None => {}
    }
    for file in &options.ca {
        http = http.with_ca(pem(file)?);
    }
    if let Some(chain) = &options.client_cert {
        let key = options.client_key.as_ref().unwrap_or(chain);
        http = http.with_client_certificate(pem(chain)?, pem(key)?);
    }
    if let Some(proxy) = &options.proxy {
        http = http.with_proxy(Some(proxy.as_str()).filter(|it| !it.eq_ignore_ascii_case("none")));
    }
    if options.no_oauth {
        http = http.with_oauth(None);
    } else if remote.has_oauth_options() {
        let oauth = oauth(http.oauth().cloned().unwrap_or_default(), remote.oauth.clone())?;
        http = http.with_oauth(Some(oauth));
    }
    Ok(http)
}

/// The values of a header that is given twice are joined, which means the same to a server.
fn headers(lines: &[String]) -> Result<BTreeMap<String, String>, Failure> {
    let mut headers = BTreeMap::<_, String>::new();
    for line in lines {
        // Not a parser of clap's, whose error would quote a secret.
        let lacks_colon = || Failure::usage("--header takes 'Name: value'");
        let (name, value) = line.split_once(':').ok_or_else(lacks_colon)?;
        let (name, value) = (name.trim().to_ascii_lowercase(), value.trim());
        let separator = if name == "cookie" { "; " } else { ", " };
        headers.entry(name).and_modify(|it| it.extend([separator, value])).or_insert(value.into());
    }
    Ok(headers)
}

fn oauth(mut oauth: OAuth, options: OAuthOptions) -> Result<OAuth, Failure> {
    // Another client must not be given the credentials of the one in a file.
    if options.client_id.is_some() || options.workload_token_file.is_some() {
        oauth.identity_provider = identity_provider(&options)?;
        oauth.private_key = options.private_key.as_deref().map(pem).transpose()?;
        oauth.client_secret = secret("MCPCTL_CLIENT_SECRET")
            .filter(|_| options.client_id.is_some() && oauth.private_key.is_none());
        oauth.client_id = options.client_id;
        oauth.issuer = options.issuer;
        oauth.key_id = options.key_id;
        oauth.assertion_audience = options.assertion_audience;
        oauth.client_credentials = options.client_credentials;
        oauth.workload_token_file = options.workload_token_file;
    }
    oauth.profile = options.profile.or(oauth.profile);
    oauth.resource = options.resource.or(oauth.resource);
    oauth.metadata_url = options.issuer_metadata_url.or(oauth.metadata_url);
    oauth.client_metadata_url = options.client_metadata_url.or(oauth.client_metadata_url);
    oauth.client_name = options.client_name.or(oauth.client_name);
    oauth.accept_issuer = options.accept_issuer.or(oauth.accept_issuer);
    oauth.assume_pkce |= options.assume_pkce;
    oauth.omit_resource |= options.omit_resource;
    oauth.require_dpop |= options.require_dpop;
    oauth.scopes.extend(options.scope);
    oauth.allow_private_hosts.extend(options.allow_private_host);
    for param in &options.auth_param {
        let lacks_value = || Failure::usage("--auth-param takes NAME=VALUE");
        let (name, value) = param.split_once('=').ok_or_else(lacks_value)?;
        oauth.auth_params.insert(name.into(), value.into());
    }
    Ok(oauth)
}

fn identity_provider(options: &OAuthOptions) -> Result<Option<IdentityProvider>, Failure> {
    let Some(token_url) = options.idp_token_url.clone() else { return Ok(None) };
    let client_id = options.idp_client_id.clone().unwrap_or_default();
    let mut provider = IdentityProvider::new(token_url, client_id);
    provider.id_token_file = options.id_token_file.clone();
    provider.private_key = options.idp_private_key.as_deref().map(pem).transpose()?;
    provider.client_secret =
        secret("MCPCTL_IDP_CLIENT_SECRET").filter(|_| provider.private_key.is_none());
    provider.key_id = options.idp_key_id.clone();
    provider.assertion_audience = options.idp_assertion_audience.clone();
    Ok(Some(provider))
}

/// Not an option, which every user of the machine could read in the list of processes.
fn secret(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|it| !it.is_empty())
}

/// The comments between the blocks of a PEM file may be in any encoding.
fn pem(file: &Path) -> Result<String, Failure> {
    let unreadable = |error| Failure::Message(format!("cannot read {}: {error}", file.display()));
    let bytes = fs::read(file).map_err(unreadable)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
