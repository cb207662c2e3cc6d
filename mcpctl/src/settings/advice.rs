//! What messages call each setting when it is set by a flag.

use std::sync::LazyLock;

use mcp_provider::config::SettingNames;

/// The settings that the library's errors advise, and that have a flag of their own.
const OWN_FLAGS: &[(&str, &str)] = &[
    ("call_timeout", "--timeout"),
    ("connect_timeout", "--timeout"),
    ("env", "--env"),
    ("Config::accept_issuer", "--accept-issuer"),
    ("Config::allow_private_host", "--allow-private-host"),
    ("Config::assume_pkce", "--assume-pkce"),
    ("Config::client", "--client-id"),
    ("Config::require_dpop", "--require-dpop"),
    ("HttpConnector::add_ca", "--ca"),
    ("HttpConnector::client_certificate", "--client-cert"),
    ("RegisteredClient::issuer", "--issuer"),
    ("RegisteredClient::secret", "$MCPCTL_CLIENT_SECRET"),
    ("RegisteredClient::signer", "--private-key"),
];

/// Those that `--tune` sets.
const TUNED: &[&str] = &[
    "dial_timeout",
    "input_timeout",
    "login_timeout",
    "max_call_time",
    "max_depth",
    "max_document_size",
    "max_in_flight",
    "max_message_size",
    "max_pages",
    "max_rounds",
    "max_step_ups",
    "memory_budget",
    "request_timeout",
    "versions",
];

pub(crate) static FLAGS: LazyLock<SettingNames> = LazyLock::new(|| {
    let mut names = SettingNames::default();
    OWN_FLAGS.iter().for_each(|(setting, flag)| names.insert(setting, *flag));
    TUNED.iter().for_each(|setting| names.insert(setting, format!("--tune {setting}")));
    names
});

/// Turns a config's warning of an OAuth field into the refusal of the flag that set it.
pub(super) fn refusal(warning: &str) -> String {
    let flags = [
        ("acceptIssuer", "--accept-issuer"),
        ("allowPrivateHosts", "--allow-private-host"),
        ("authParams", "--auth-param"),
        ("authServerMetadataUrl", "--issuer-metadata-url"),
        ("clientMetadataUrl", "--client-metadata-url"),
        ("resource", "--resource"),
    ];
    flags.iter().fold(warning.to_owned(), |text, (field, flag)| {
        text.replace(&format!("the OAuth field `{field}` is not used"), &format!("{flag} is wrong"))
    })
}
