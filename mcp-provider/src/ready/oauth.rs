//! From an HTTP server's config to its login.

use std::path::Path;
use std::sync::Arc;

use blocking::Task;
use mcp_driver::{Error, ErrorKind};
use mcp_http::oauth::{Account, Config, IdentityProvider, RegisteredClient, TokenStore};
use mcp_http::{HttpConnector, Login};

use crate::builder::ProviderBuilder;
use crate::config::{self, Http, OAuth, read_text, tuning::set};
use crate::launch::Launch;

impl Http {
    /// Says how to authorize at the server, from what its config says about OAuth. Its
    /// [status](crate::ServerStatus::warnings) names any field that cannot be used.
    ///
    /// It gives `None` if OAuth is turned off, an `Authorization` header is set, or the URL is
    /// plain HTTP off loopback. To log a person in, add a [prompt](Login::prompt), run
    /// [`HttpConnector::login`], then [reconnect](crate::Provider::reconnect) the server:
    ///
    /// ```
    /// # #[cfg(feature = "tokio")]
    /// # mod example {
    /// use std::{error::Error, sync::Arc};
    ///
    /// use mcp_provider::config::Http;
    /// use mcp_provider::mcp_http::oauth::{Interaction, TokenStore};
    /// use mcp_provider::mcp_http::{HttpConnector, LoginPrompt};
    ///
    /// async fn log_in(
    ///     http: &Http,
    ///     store: Arc<dyn TokenStore>,
    ///     prompt: impl LoginPrompt + 'static,
    /// ) -> Result<(), Box<dyn Error>> {
    ///     let login = http.login(store)?.ok_or("this server does not use OAuth")?;
    ///     let connector = http.connector(HttpConnector::tokio)?.oauth(login.prompt(prompt));
    ///     Ok(connector.login(Interaction::Browser).await?)
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// It fails if the config's redirect URI is not one that a login can listen on, if a private key
    /// or an identity provider's URL cannot be used, or if its fields contradict each other.
    pub fn login(&self, store: Arc<dyn TokenStore>) -> Result<Option<Login>, Error> {
        let has_key = self.headers().any(|(name, _)| name == "authorization");
        let (Some(oauth), Ok(config), false) = (self.oauth(), Config::new(self.url()), has_key)
        else {
            return Ok(None);
        };
        oauth.check().map_err(|error| invalid(format!("the OAuth config {error}")))?;
        let (tuning, mut config) = (&self.tuning, oauth.locate(config).0.scopes(&oauth.scopes));
        config = set(config, oauth.profile.as_ref(), Config::profile);
        config = set(config, oauth.client_name.as_ref(), Config::client_name);
        config = set(config, tuning.max_step_ups, Config::max_step_ups);
        config = set(config, tuning.max_document_size, Config::max_document_size);
        config = set(config, tuning.request_timeout, Config::request_timeout);
        config = set(config, tuning.login_timeout, Config::login_timeout);
        let config = with_client(config, oauth)?;

        let on_port = || Some(format!("http://localhost:{}/callback", oauth.callback_port?));
        let redirect = oauth.redirect_uri.clone().or_else(on_port);
        let login =
            redirect.iter().try_fold(Login::new(config, store), |it, uri| it.redirect_uri(uri));
        login.map(Some).map_err(invalid)
    }

    /// The account under which a store keeps the server's tokens, if it may have any.
    pub(crate) fn account(&self) -> Option<Account> {
        let config = Config::new(self.url()).ok()?;
        Some(set(config, self.oauth()?.profile.as_ref(), Config::profile).account())
    }
}

/// Adds the client that was registered beforehand, if there is one, and the way it gets tokens.
fn with_client(config: Config, oauth: &OAuth) -> Result<Config, Error> {
    let unregistered = oauth.workload_token_file.as_ref().map(|_| "");
    let Some(id) = oauth.client_id.as_deref().or(unregistered) else { return Ok(config) };
    let client = client(
        id,
        [&oauth.client_secret, &oauth.private_key, &oauth.key_id, &oauth.assertion_audience],
    )?;
    let client = set(client, oauth.issuer.as_ref(), RegisteredClient::issuer);
    Ok(match (&oauth.workload_token_file, &oauth.identity_provider) {
        (Some(file), _) => config.workload_identity(client, read_anew(file)),
        (_, Some(it)) => {
            let known_as = self::client(
                &it.client_id,
                [&it.client_secret, &it.private_key, &it.key_id, &it.assertion_audience],
            )?;
            let id_token = read_anew(it.token_file().map_err(invalid)?);
            let provider = IdentityProvider::new(&it.token_url, known_as, id_token);
            config.enterprise_managed(client, provider.map_err(invalid)?)
        }
        _ if oauth.client_credentials => config.client_credentials(client),
        _ => config.client(client),
    })
}

fn client(
    id: &str,
    [secret, key, key_id, audience]: [&Option<String>; 4],
) -> Result<RegisteredClient, Error> {
    let client = set(RegisteredClient::new(id), secret.as_ref(), RegisteredClient::secret);
    let client = set(client, audience.as_ref(), RegisteredClient::assertion_audience);
    key.iter().try_fold(client, |client, pem| with_key(client, pem, key_id.as_ref()))
}

#[cfg(feature = "oauth-jwt")]
fn with_key(
    client: RegisteredClient,
    pem: &str,
    id: Option<&String>,
) -> Result<RegisteredClient, Error> {
    use mcp_http::oauth::PrivateKey;

    let key = PrivateKey::from_pem(pem.as_bytes()).map_err(invalid)?;
    Ok(client.signer(set(key, id, PrivateKey::with_key_id)))
}

#[cfg(not(feature = "oauth-jwt"))]
fn with_key(_: RegisteredClient, _: &str, _: Option<&String>) -> Result<RegisteredClient, Error> {
    Err(invalid("a private key needs the feature `oauth-jwt` of mcp-provider"))
}

/// A platform replaces such a file before the token in it expires.
fn read_anew(file: &Path) -> impl Fn() -> Task<Result<String, config::Error>> + use<> {
    let file = file.to_owned();
    move || {
        let file = file.clone();
        blocking::unblock(move || read_text(&file))
    }
}

fn invalid(problem: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, problem.to_string())
}

impl ProviderBuilder {
    /// Authorizes at HTTP servers with the tokens in `store`, and refreshes them. It never starts a
    /// login: a server without tokens [needs authorization](crate::ServerState::NeedsAuthorization).
    pub fn token_store(mut self, store: Arc<dyn TokenStore>) -> Self {
        self.hooks.tokens = Some(store);
        self
    }
}

pub(super) fn authorize(
    launch: &Launch<'_>,
    config: &Http,
    connector: HttpConnector,
) -> Result<HttpConnector, Error> {
    let login = launch.hooks.tokens.clone().map(|store| config.login(store)).transpose()?;
    Ok(login.flatten().into_iter().fold(connector, HttpConnector::oauth))
}
