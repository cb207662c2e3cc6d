//! What the caller chooses.

use std::{fmt, time::Duration};

use url::Url;

use super::grant::{Grant, IdentityProvider};
use super::registered::RegisteredClient;
use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::{location, scopes::Scopes, secret::Secret, store::Account};
use crate::source::Source;

/// The parameters that the flows send, and those that would override them.
const OWN_PARAMS: &[&str] = &[
    "assertion",
    "client_assertion",
    "client_assertion_type",
    "client_id",
    "client_secret",
    "code_challenge",
    "code_challenge_method",
    "dpop_jkt",
    "grant_type",
    "redirect_uri",
    "request",
    "request_uri",
    "resource",
    "response_type",
    "scope",
    "state",
];

/// How a person logs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interaction {
    /// They use a browser, whose last URL reaches a loopback listener or is pasted.
    #[doc(alias = "authorization code", alias = "PKCE")]
    Browser,
    /// They type a short code on any other device (RFC 8628).
    #[doc(alias = "device authorization grant")]
    Device,
}

/// How to authorize at one MCP server.
///
/// # Examples
///
/// A service that acts for itself, with no person:
///
/// ```
/// use mcp_http::oauth::{Config, RegisteredClient};
///
/// # let secret = "from the environment";
/// let client = RegisteredClient::new("reporter").secret(secret).issuer("https://id.example");
/// let config = Config::new("https://mcp.example/mcp")?.client_credentials(client).scopes(["read"]);
/// # Ok::<(), mcp_http::oauth::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(super) server: Url,
    profile: String,
    pub(super) resource: Option<Secret>,
    pub(super) omits_resource: bool,
    pub(super) issuer_metadata_url: Option<Url>,
    pub(super) accepted_issuer: Option<String>,
    pub(super) assumes_pkce: bool,
    pub(super) requires_dpop: bool,
    pub(super) auth_params: Vec<(String, String)>,
    pub(super) client: Option<RegisteredClient>,
    /// How to get tokens with no person.
    pub(super) grant: Option<Grant>,
    pub(super) client_metadata_url: Option<String>,
    pub(super) client_name: String,
    pub(super) scopes: Scopes,
    pub(super) interaction: Option<Interaction>,
    pub(super) private_hosts: Vec<String>,
    pub(super) max_step_ups: u32,
    pub(super) max_document_size: usize,
    pub(super) request_timeout: Duration,
    pub(super) login_timeout: Duration,
}

impl Config {
    /// Makes the settings for the MCP server at `server`, which must be HTTPS or on loopback.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], if the URL is neither HTTPS nor on loopback, or holds a user
    /// name.
    pub fn new(server: &str) -> Result<Self, Error> {
        Ok(Self {
            server: location::secure(
                server,
                "the URL of a server with OAuth",
                ErrorKind::InvalidInput,
            )?,
            profile: "default".to_owned(),
            resource: None,
            omits_resource: false,
            issuer_metadata_url: None,
            accepted_issuer: None,
            assumes_pkce: false,
            requires_dpop: false,
            auth_params: Vec::new(),
            client: None,
            grant: None,
            client_metadata_url: None,
            client_name: "MCP client".to_owned(),
            scopes: Scopes::default(),
            interaction: None,
            private_hosts: Vec::new(),
            max_step_ups: 2,
            max_document_size: 1 << 20,
            request_timeout: Duration::from_secs(30),
            login_timeout: Duration::from_secs(600),
        })
    }

    /// Tells two accounts at one server apart. The default is `default`.
    pub fn profile(mut self, profile: impl Into<String>) -> Self {
        self.profile = profile.into();
        self
    }

    /// Logs people in through a pre-registered client.
    pub fn client(mut self, client: RegisteredClient) -> Self {
        self.client = Some(client);
        self.grant = None;
        self
    }

    /// Acts as `client` itself, with no person. It needs a secret or a signer.
    pub fn client_credentials(mut self, client: RegisteredClient) -> Self {
        self.client = Some(client);
        self.grant = Some(Grant::ClientCredentials);
        self
    }

    /// Acts as `client` with a JWT from the platform that the program runs on, such as a Kubernetes
    /// service account's. It needs neither a person nor a secret.
    ///
    /// `jwt` is called for each new access token. Name the client's
    /// [issuer](RegisteredClient::issuer), so that no other can be sent the JWT. A workload need not be
    /// registered: give the client an empty id, and none is sent.
    ///
    /// ```
    /// use mcp_http::oauth::{Config, RegisteredClient};
    ///
    /// # async fn read(path: &str) -> std::io::Result<String> { std::fs::read_to_string(path) }
    /// let client = RegisteredClient::new("reporter").issuer("https://id.example");
    /// let config = Config::new("https://mcp.example/mcp")?
    ///     .workload_identity(client, || read("/var/run/secrets/tokens/mcp"));
    /// # Ok::<(), mcp_http::oauth::Error>(())
    /// ```
    #[doc(alias = "Workload Identity Federation", alias = "jwt-bearer")]
    pub fn workload_identity<F, E>(
        mut self,
        client: RegisteredClient,
        jwt: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: fmt::Display,
    {
        self.client = Some(client);
        self.grant = Some(Grant::Workload(Source::new(jwt)));
        self
    }

    /// Acts for a person who has signed on at their company's identity provider, with no further
    /// login. `client` is what the MCP server's authorization server knows this program as.
    ///
    /// Tokens are stored by [profile](Self::profile), so give each person their own.
    ///
    /// ```
    /// use mcp_http::oauth::{Config, IdentityProvider, RegisteredClient};
    ///
    /// # async fn id_token_of_sign_on() -> std::io::Result<String> { Ok(String::new()) }
    /// let at_company = RegisteredClient::new("assistant");
    /// let company = IdentityProvider::new("https://sso.example/token", at_company, id_token_of_sign_on)?;
    /// let client = RegisteredClient::new("assistant-7").issuer("https://id.example");
    /// let config = Config::new("https://mcp.example/mcp")?.enterprise_managed(client, company);
    /// # Ok::<(), mcp_http::oauth::Error>(())
    /// ```
    #[doc(alias = "Enterprise-Managed Authorization", alias = "Cross App Access")]
    pub fn enterprise_managed(
        mut self,
        client: RegisteredClient,
        provider: IdentityProvider,
    ) -> Self {
        self.client = Some(client);
        self.grant = Some(Grant::Enterprise(Box::new(provider)));
        self
    }

    /// Sets the URL of a client ID metadata document, used where the authorization server takes one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], if it is not an HTTPS URL with a path.
    #[doc(alias = "CIMD", alias = "Client ID Metadata Document")]
    pub fn client_metadata_url(mut self, url: &str) -> Result<Self, Error> {
        if !Url::parse(url).is_ok_and(|url| url.scheme() == "https" && url.path() != "/") {
            return Err(ErrorKind::InvalidInput
                .because("a client ID metadata document needs an HTTPS URL with a path"));
        }
        self.client_metadata_url = Some(url.to_owned());
        Ok(self)
    }

    /// Sets the resource indicator to ask for, in place of the one in the server's metadata.
    ///
    /// It must be the server's URL or a parent of it: a token for any other resource would be
    /// handed to a server that it was not issued for.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], if it is neither the server's URL nor a parent of it, or has a
    /// fragment.
    #[doc(alias = "resource indicator")]
    pub fn resource(mut self, url: &str) -> Result<Self, Error> {
        let parsed = location::secure(url, "the resource", ErrorKind::InvalidInput)?;
        if url.contains('#') || !location::covers(&parsed, &self.server) {
            return Err(ErrorKind::InvalidInput
                .because("the resource must be the server's URL or a parent of it"));
        }
        self.resource = Some(Secret::new(url.trim()));
        Ok(self)
    }

    /// Sends no resource indicator, for an authorization server that refuses one, as Entra ID does.
    ///
    /// The scopes alone then say what a token is good for. The MCP server chooses those unless you
    /// [do](Self::scopes), and can always add to them, so use this only with one that you trust.
    pub fn omit_resource(mut self) -> Self {
        self.omits_resource = true;
        self
    }

    /// Accepts metadata with this `issuer`, although the MCP server lists another of the same origin.
    /// Entra ID's is `https://login.microsoftonline.com/{tenantid}/v2.0`, with the braces.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], if it is neither an HTTPS URL nor one on loopback.
    pub fn accept_issuer(mut self, issuer: &str) -> Result<Self, Error> {
        location::secure(issuer, "the issuer to accept", ErrorKind::InvalidInput)?;
        self.accepted_issuer = Some(issuer.to_owned());
        Ok(self)
    }

    /// Logs in although the issuer's metadata says nothing of PKCE, as that of Entra ID and Cognito
    /// does not. PKCE is still used, but an issuer that ignores it would accept a stolen code.
    pub fn assume_pkce(mut self) -> Self {
        self.assumes_pkce = true;
        self
    }

    /// Takes only new tokens that are bound to a key, although the MCP server does not require that.
    /// Some authorization servers do. It needs the feature `oauth-jwt`.
    #[doc(alias = "DPoP")]
    pub fn require_dpop(mut self) -> Self {
        self.requires_dpop = true;
        self
    }

    /// Adds a parameter to the request that begins a grant, such as Auth0's `audience`, Google's
    /// `access_type` or OpenID's `prompt`. A browser shows it, so it must not be a secret.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], if the name is empty or one that the flow itself decides.
    pub fn auth_param(mut self, name: &str, value: &str) -> Result<Self, Error> {
        if name.is_empty() || OWN_PARAMS.contains(&name) {
            let problem = format!("a parameter named `{name}` cannot be added to a login");
            return Err(ErrorKind::InvalidInput.because(problem));
        }
        self.auth_params.retain(|(earlier, _)| earlier != name);
        self.auth_params.push((name.to_owned(), value.to_owned()));
        Ok(self)
    }

    /// Says where the authorization server's metadata is, if discovery cannot find it.
    ///
    /// The `issuer` in it must have the origin of `url`, which may be a private one. If the MCP
    /// server lists its authorization servers, the issuer must be among them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], if the URL is neither HTTPS nor on loopback, or holds a user
    /// name.
    #[doc(alias = "Authorization Server Metadata")]
    pub fn issuer_metadata_url(mut self, url: &str) -> Result<Self, Error> {
        let what = "the URL of the issuer's metadata";
        self.issuer_metadata_url = Some(location::secure(url, what, ErrorKind::InvalidInput)?);
        Ok(self)
    }

    /// Sets the name that a person sees for a dynamically registered client.
    #[doc(alias = "Dynamic Client Registration")]
    pub fn client_name(mut self, name: impl Into<String>) -> Self {
        self.client_name = name.into();
        self
    }

    /// Sets the scopes to ask for, in place of all that the server lists. A challenge's scopes are
    /// added.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.scopes = Scopes::of(scopes);
        self
    }

    /// Lets a call start a login. By default it fails with [`ErrorKind::PersonNeeded`].
    pub fn interactive(mut self, interaction: Interaction) -> Self {
        self.interaction = Some(interaction);
        self
    }

    /// Lets discovery lead to `host`, a name or an address, although it is private.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`], if it has a port, a path or a wildcard, or is no host at all.
    pub fn allow_private_host(mut self, host: &str) -> Result<Self, Error> {
        let parsed = host.parse().map(url::Host::Ipv6).or_else(|_| url::Host::parse(host));
        let parsed = parsed.ok().filter(|_| !host.contains('*')).ok_or_else(|| {
            ErrorKind::InvalidInput
                .because("a private host is a name or an address alone, with no port")
        })?;
        self.private_hosts.push(parsed.to_string());
        Ok(self)
    }

    /// Sets how often to ask for more scope for one call, or for the same scopes. The default is 2.
    #[doc(alias = "step-up authorization")]
    pub fn max_step_ups(mut self, limit: u32) -> Self {
        self.max_step_ups = limit;
        self
    }

    /// Sets the most bytes in an answer of an OAuth endpoint. The default is 1 MiB.
    pub fn max_document_size(mut self, limit: usize) -> Self {
        self.max_document_size = limit;
        self
    }

    /// Sets the time for one lookup or request. The default is 30 s. The store's lock gets three
    /// times that.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.request_timeout = timeout;
        self
    }

    /// Sets the time that a person has to log in. The default is 10 minutes.
    pub fn login_timeout(mut self, timeout: Duration) -> Self {
        self.login_timeout = timeout;
        self
    }

    /// Whether its tokens are meant for the server at `uri`.
    #[cfg(all(feature = "client", any(feature = "tokio", feature = "smol")))]
    pub(crate) fn is_for(&self, uri: &http::Uri) -> bool {
        Url::parse(&uri.to_string()).is_ok_and(|url| location::covers(&self.server, &url))
    }

    /// The URLs that the caller chose, as opposed to those that a peer named.
    pub(super) fn given_urls(&self) -> impl Iterator<Item = &Url> {
        let provider = self.grant.as_ref().and_then(Grant::identity_provider);
        self.issuer_metadata_url
            .iter()
            .chain(provider.map(|it| &it.token_url))
            .chain([&self.server])
    }

    pub(super) fn auth_params(&self) -> impl Iterator<Item = (&str, &str)> {
        self.auth_params.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The key of this client's credentials in a store.
    pub fn account(&self) -> Account {
        Account::new(location::canonical(&self.server), &self.profile)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("account", &self.account())
            .field("client", &self.client)
            .field("interaction", &self.interaction)
            .finish_non_exhaustive()
    }
}
