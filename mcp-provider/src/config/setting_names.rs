//! What an error's advice calls each setting.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use mcp_driver::{Error, ErrorKind};

use super::tuning::Tuning;

/// Each setting as the library's errors name it, as a `ServerConfig` has it, and as a file has it.
const FORMS: &[(&str, &str, &str)] = &[
    ("connect_timeout", "startup_timeout", "startup_timeout_sec"),
    ("startup_timeout", "startup_timeout", "startup_timeout_sec"),
    ("call_timeout", "call_timeout", "tool_timeout_sec"),
    ("Config::accept_issuer", "OAuth::accept_issuer", "oauth.acceptIssuer"),
    ("Config::allow_private_host", "OAuth::allow_private_hosts", "oauth.allowPrivateHosts"),
    ("Config::assume_pkce", "OAuth::assume_pkce", "oauth.assumePkce"),
    ("Config::client", "OAuth::client_id", "oauth.clientId"),
    ("Config::require_dpop", "OAuth::require_dpop", "oauth.requireDpop"),
    ("HttpConnector::add_ca", "Http::with_ca", "ca"),
    ("HttpConnector::client_certificate", "Http::with_client_certificate", "client_cert"),
    ("RegisteredClient::issuer", "OAuth::issuer", "oauth.issuer"),
    ("RegisteredClient::secret", "OAuth::client_secret", "oauth.clientSecret"),
    ("RegisteredClient::signer", "OAuth::private_key", "oauth.privateKey"),
];

/// The names under which a user knows the library's settings.
///
/// An error's advice names a method, as in "raise `call_timeout`". That is of no use to somebody who
/// has only a config file, a flag or a dialog. A provider rewords each server's errors with its
/// [`setting_names`](super::ServerConfig::setting_names), which name config fields if a
/// [`Reader`](super::Reader) made it. By default nothing is renamed.
///
/// ```
/// use mcp_provider::config::SettingNames;
///
/// let mut names = SettingNames::default();
/// names.insert("call_timeout", "the tool timeout in Preferences");
/// assert_eq!(names.reword("raise `call_timeout`"), "raise the tool timeout in Preferences");
/// ```
///
/// Names are no part of what a config means, so all of these compare equal.
#[derive(Clone, Default, Eq)]
pub struct SettingNames(Arc<BTreeMap<String, String>>);

impl SettingNames {
    pub(super) fn of_code() -> Self {
        static NAMES: LazyLock<SettingNames> = LazyLock::new(|| {
            let tuned = |it: &&str| (it.to_string(), format!("`{it}` in `ServerConfig::tune`"));
            let forms = FORMS.iter().map(|(it, code, _)| (it.to_string(), format!("`{code}`")));
            SettingNames(Arc::new(Tuning::NAMES.iter().map(tuned).chain(forms).collect()))
        });
        NAMES.clone()
    }

    pub(super) fn of_files() -> Self {
        static NAMES: LazyLock<SettingNames> = LazyLock::new(|| {
            let tuned = |it: &&str| (it.to_string(), format!("`tuning.{it}`"));
            let forms = FORMS.iter().map(|(it, _, field)| (it.to_string(), format!("`{field}`")));
            SettingNames(Arc::new(Tuning::NAMES.iter().map(tuned).chain(forms).collect()))
        });
        NAMES.clone()
    }

    /// Has advice say `name` where the library says `setting`, such as `max_pages` or
    /// `Config::assume_pkce`. A setting without a type stands for the method of that name in any type.
    pub fn insert(&mut self, setting: &str, name: impl Into<String>) {
        Arc::make_mut(&mut self.0).insert(setting.to_owned(), name.into());
    }

    /// Rewords the text of an error of this library's, such as that of a failed login.
    pub fn reword(&self, text: &str) -> String {
        let (mut reworded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('`') {
            let renamed = after.split_once('`').and_then(|(quoted, after)| {
                let name = self.0.get(quoted).or_else(|| self.0.get(quoted.split_once("::")?.1))?;
                Some((name.as_str(), after))
            });
            let (name, after) = renamed.unwrap_or(("`", after));
            reworded.extend([before, name]);
            rest = after;
        }
        reworded + rest
    }

    /// Rewords a client's error. What a server has said stays as it is, since its advice is about
    /// its own settings.
    #[must_use]
    pub fn reword_error(&self, error: Error) -> Error {
        if error.rpc().is_some()
            || matches!(error.kind(), ErrorKind::Rejected | ErrorKind::Cancelled)
        {
            return error;
        }
        let tail = error.stderr_tail().map(str::to_owned);
        error.redacted(|text| match tail.as_deref() == Some(text) {
            true => text.to_owned(),
            false => self.reword(text),
        })
    }
}

impl PartialEq for SettingNames {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for SettingNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SettingNames").finish_non_exhaustive()
    }
}
