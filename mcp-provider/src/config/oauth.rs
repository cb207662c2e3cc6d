//! What a config says about authorizing at its server.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

#[cfg(feature = "oauth")]
use mcp_http::oauth::Config as OAuthConfig;

use super::error::Error;
use super::redact::HIDDEN;

/// What a config says about OAuth. What it leaves out is discovered.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OAuth {
    /// The id of a client that was registered beforehand.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<String>,
    /// The scopes to ask for.
    pub scopes: Vec<String>,
    /// The redirect URI that the client was registered with.
    pub redirect_uri: Option<String>,
    /// The loopback port on which to await the redirect.
    pub callback_port: Option<u16>,
    /// The resource indicator. The ready connectors take only the server's URL or a parent of it.
    pub resource: Option<String>,
    /// Where the authorization server's metadata is.
    pub metadata_url: Option<String>,
    /// The authorization endpoint. The ready connectors discover it instead.
    pub authorization_url: Option<String>,
    /// The token endpoint. The ready connectors discover it instead.
    pub token_url: Option<String>,
    /// The URL of a client ID metadata document.
    pub client_metadata_url: Option<String>,
    /// What the authorization server may call itself, in place of what the server lists.
    pub accept_issuer: Option<String>,
    /// Whether to log in although the authorization server does not say that it has PKCE.
    pub assume_pkce: bool,
    /// Whether to send no resource indicator.
    pub omit_resource: bool,
    /// More parameters for the request that begins a login.
    pub auth_params: BTreeMap<String, String>,
    /// Whether to take only tokens that are bound to a key. It needs the feature `oauth-jwt`.
    pub require_dpop: bool,
    /// Which of several accounts at the server to use.
    pub profile: Option<String>,
    /// The name that a person sees for a dynamically registered client.
    pub client_name: Option<String>,
    /// The hosts that discovery may lead to although their addresses are private.
    pub allow_private_hosts: Vec<String>,
    /// The only authorization server that may see the client's credentials.
    pub issuer: Option<String>,
    /// The PEM key with which the client signs assertions, in place of a secret. It needs the
    /// feature `oauth-jwt`.
    pub private_key: Option<String>,
    /// The `kid` of those assertions.
    pub key_id: Option<String>,
    /// Their `aud`, in place of the issuer. It needs [`issuer`](Self::issuer).
    pub assertion_audience: Option<String>,
    /// Whether to act as the client itself, with no person.
    pub client_credentials: bool,
    /// Acts as a workload with the JWT in this file, which is read for each new access token. It
    /// needs [`issuer`](Self::issuer), but no client id.
    #[doc(alias = "workload identity")]
    pub workload_token_file: Option<PathBuf>,
    /// Acts for a person who has signed on at their company, with no further login.
    #[doc(alias = "enterprise-managed authorization")]
    pub identity_provider: Option<IdentityProvider>,
}

/// A company's identity provider, which exchanges a person's ID token for access to a server.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct IdentityProvider {
    /// Its token endpoint, which alone is sent the ID token.
    pub token_url: String,
    /// The file that holds the ID token. It is read for each new access token. A config that has
    /// none is refused.
    pub id_token_file: Option<PathBuf>,
    /// What the provider knows this program as.
    pub client_id: String,
    /// That client's secret.
    pub client_secret: Option<String>,
    /// The PEM key with which that client signs assertions, in place of a secret.
    pub private_key: Option<String>,
    /// The `kid` of those assertions.
    pub key_id: Option<String>,
    /// Their `aud`, in place of the token endpoint.
    pub assertion_audience: Option<String>,
}

impl IdentityProvider {
    /// The provider with this token endpoint, which knows this program as `client_id`. Set
    /// [`id_token_file`](Self::id_token_file) too.
    pub fn new(token_url: impl Into<String>, client_id: impl Into<String>) -> Self {
        Self {
            token_url: token_url.into(),
            id_token_file: None,
            client_id: client_id.into(),
            client_secret: None,
            private_key: None,
            key_id: None,
            assertion_audience: None,
        }
    }

    pub(crate) fn token_file(&self) -> Result<&Path, Error> {
        let fault = "needs an `id_token_file` in its identity provider, to read the ID token from";
        self.id_token_file.as_deref().ok_or_else(|| Error::invalid(fault))
    }
}

impl OAuth {
    /// Refuses fields that contradict each other, or that would act as somebody else if the one
    /// that they need were missing.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let grants = [
            self.client_credentials,
            self.workload_token_file.is_some(),
            self.identity_provider.is_some(),
        ];
        let grants = grants.iter().filter(|is_set| **is_set).count();
        let provider = self.identity_provider.as_ref();
        provider.map(IdentityProvider::token_file).transpose()?;
        let fault = if grants > 1 {
            "may have only one of clientCredentials, workloadTokenFile and identityProvider"
        } else if self.client_id.is_none()
            && (self.client_credentials || provider.is_some() || self.private_key.is_some())
        {
            "needs a clientId, to sign assertions or to get tokens with no login"
        } else if self.client_secret.is_some() && self.private_key.is_some()
            || provider.is_some_and(|it| it.client_secret.is_some() && it.private_key.is_some())
        {
            "gives a client both a clientSecret and a privateKey; keep one"
        } else if self.issuer.is_none()
            && (self.workload_token_file.is_some() || self.assertion_audience.is_some())
        {
            "needs an issuer beside workloadTokenFile or assertionAudience, so that no other is sent the JWT"
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &String> {
        self.client_secret
            .iter()
            .chain(self.identity_provider.iter().flat_map(|it| &it.client_secret))
    }
}

#[cfg(feature = "oauth")]
impl OAuth {
    /// Gives `config` the fields that say what a token is for and how to ask for it, and names those
    /// that cannot be used. Discovery then takes their place, which may well work.
    pub(crate) fn locate(&self, mut config: OAuthConfig) -> (OAuthConfig, Vec<String>) {
        type Set = fn(OAuthConfig, &str) -> Result<OAuthConfig, mcp_http::oauth::Error>;
        let (resource, metadata): (Set, Set) =
            (OAuthConfig::resource, OAuthConfig::issuer_metadata_url);
        // Not the error's own words, which quote a URL that may have come from a variable.
        let by_hand = "MCP has a client read the endpoints from the issuer's metadata";
        let unused = |name: &str, why: &dyn fmt::Display| {
            format!("the OAuth field `{name}` is not used: {why}")
        };
        let mut warnings = Vec::new();
        for (name, value, set, why) in [
            ("resource", &self.resource, Some(resource), "it is not the server's URL or a parent"),
            (
                "authServerMetadataUrl",
                &self.metadata_url,
                Some(metadata),
                "it must be HTTPS, with no user name",
            ),
            (
                "clientMetadataUrl",
                &self.client_metadata_url,
                Some(OAuthConfig::client_metadata_url),
                "it must be HTTPS, with a path",
            ),
            (
                "acceptIssuer",
                &self.accept_issuer,
                Some(OAuthConfig::accept_issuer),
                "it must be HTTPS, with no user name",
            ),
            ("authorizationUrl", &self.authorization_url, None, by_hand),
            ("tokenUrl", &self.token_url, None, by_hand),
        ] {
            let Some(value) = value else { continue };
            match set.and_then(|set| set(config.clone(), value).ok()) {
                Some(changed) => config = changed,
                None => warnings.push(unused(name, &why)),
            }
        }
        for (name, value) in &self.auth_params {
            match config.clone().auth_param(name, value) {
                Ok(changed) => config = changed,
                Err(why) => warnings.push(unused("authParams", &why)),
            }
        }
        for host in &self.allow_private_hosts {
            match config.clone().allow_private_host(host) {
                Ok(changed) => config = changed,
                Err(why) => warnings.push(unused("allowPrivateHosts", &why)),
            }
        }
        config = if self.assume_pkce { config.assume_pkce() } else { config };
        config = if self.omit_resource { config.omit_resource() } else { config };
        config = if self.require_dpop { config.require_dpop() } else { config };
        (config, warnings)
    }
}

/// Any of the texts may have come from a variable, so this only tells which are set.
impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("OAuth");
        for (name, is_set) in [
            ("client_id", self.client_id.is_some()),
            ("client_secret", self.client_secret.is_some()),
            ("scopes", !self.scopes.is_empty()),
            ("redirect_uri", self.redirect_uri.is_some()),
            ("resource", self.resource.is_some()),
            ("metadata_url", self.metadata_url.is_some()),
            ("authorization_url", self.authorization_url.is_some()),
            ("token_url", self.token_url.is_some()),
            ("client_metadata_url", self.client_metadata_url.is_some()),
            ("accept_issuer", self.accept_issuer.is_some()),
            ("assume_pkce", self.assume_pkce),
            ("omit_resource", self.omit_resource),
            ("auth_params", !self.auth_params.is_empty()),
            ("require_dpop", self.require_dpop),
            ("profile", self.profile.is_some()),
            ("client_name", self.client_name.is_some()),
            ("allow_private_hosts", !self.allow_private_hosts.is_empty()),
            ("issuer", self.issuer.is_some()),
            ("private_key", self.private_key.is_some()),
            ("key_id", self.key_id.is_some()),
            ("assertion_audience", self.assertion_audience.is_some()),
            ("client_credentials", self.client_credentials),
            ("workload_token_file", self.workload_token_file.is_some()),
            ("identity_provider", self.identity_provider.is_some()),
        ] {
            if is_set {
                out.field(name, &HIDDEN);
            }
        }
        out.field("callback_port", &self.callback_port).finish()
    }
}

impl fmt::Debug for IdentityProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdentityProvider").finish_non_exhaustive()
    }
}
