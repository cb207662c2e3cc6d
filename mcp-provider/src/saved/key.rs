//! The keys of saved listings: digests of all that may decide which tools a server has.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::config::{Http, ServerConfig, Stdio, Transport};
use crate::launch::Hooks;

/// Where one server's listings are saved.
pub(super) struct Keys {
    /// For a listing whose `cacheScope` is public.
    public: String,
    /// For any other. It also covers the account that the server is used under.
    private: String,
}

impl Keys {
    pub(super) fn for_scope(&self, is_public: bool) -> &str {
        if is_public { &self.public } else { &self.private }
    }

    /// Gives each key once.
    pub(super) fn into_all(self) -> impl Iterator<Item = String> {
        (self.public != self.private).then_some(self.public).into_iter().chain([self.private])
    }
}

/// Knows the credentials that a server gets besides those in its config.
pub(super) struct Accounts {
    #[cfg(all(feature = "oauth", any(feature = "tokio", feature = "smol")))]
    tokens: Option<std::sync::Arc<dyn mcp_http::oauth::TokenStore>>,
}

#[derive(Clone, Default)]
struct Hash(Sha256);

impl Accounts {
    pub(super) fn new(_hooks: &Hooks) -> Self {
        Self {
            #[cfg(all(feature = "oauth", any(feature = "tokio", feature = "smol")))]
            tokens: _hooks.tokens.clone(),
        }
    }

    /// There are none for a server in this process, or if the account cannot be found out.
    pub(super) fn keys(&self, name: &str, config: &ServerConfig) -> Option<Keys> {
        let mut hash = Hash::default();
        hash.add("name", [name]).add("era", config.era.map(|era| era.to_string()));
        hash.add("versions", config.versions().iter().map(ToString::to_string));
        let with_account = match &config.transport {
            Transport::Stdio(stdio) => child(&mut hash, stdio)?,
            Transport::Http(http) => self.remote(&mut hash, http)?,
            #[cfg(feature = "server")]
            Transport::InProcess(_) => return None,
        };
        Some(Keys { public: hash.finish(), private: with_account.finish() })
    }

    fn remote(&self, hash: &mut Hash, http: &Http) -> Option<Hash> {
        hash.add("url", [http.url()]).add("headers", http.headers().flat_map(<[_; 2]>::from));
        hash.add("certificate", http.network.client_certificate.iter().map(|(chain, _)| chain));
        if let Some(oauth) = http.oauth() {
            hash.add("client", &oauth.client_id).add("profile", &oauth.profile);
            hash.add("scopes", &oauth.scopes);
        }
        let mut with_account = hash.clone();
        with_account.add("credentials", self.credentials(http)?);
        Some(with_account)
    }

    /// The specification lets a private listing be reused only with the same access token.
    #[cfg(all(feature = "oauth", any(feature = "tokio", feature = "smol")))]
    fn credentials(&self, http: &Http) -> Option<Option<String>> {
        let (Some(tokens), Some(account)) = (&self.tokens, http.account()) else {
            return Some(None);
        };
        Some(Some(mcp_driver::Json::encode(&tokens.load(&account).ok()?).ok()?.to_string()))
    }

    #[cfg(not(all(feature = "oauth", any(feature = "tokio", feature = "smol"))))]
    fn credentials(&self, _: &Http) -> Option<Option<String>> {
        Some(None)
    }
}

fn child(hash: &mut Hash, stdio: &Stdio) -> Option<Hash> {
    // The same words name another program in another folder.
    let folder = std::path::absolute(stdio.cwd().unwrap_or(".".as_ref())).ok()?;
    hash.add("folder", [folder.as_os_str().as_encoded_bytes()]);
    hash.add("command", [stdio.command()]).add("args", stdio.args());
    for (name, value) in stdio.env() {
        hash.add("env", [name].into_iter().chain(value));
    }
    let mut with_account = hash.clone();
    if stdio.inherits_env() {
        let inherited: BTreeMap<_, _> = std::env::vars_os().collect();
        let words = inherited.iter().flat_map(<[_; 2]>::from);
        with_account.add("inherited", words.map(|word| word.as_encoded_bytes()));
    }
    Some(with_account)
}

impl Hash {
    /// Each value is framed by its label and its length, so different lists give different bytes.
    fn add(
        &mut self,
        label: &str,
        values: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> &mut Self {
        for (index, value) in values.into_iter().enumerate() {
            self.0.update(format!("{label} {index} {}:", value.as_ref().len()));
            self.0.update(value);
        }
        self
    }

    fn finish(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
