//! The fields for certificates, proxies, grants and tuning, which need a file that is trusted.

use mcp_provider::config::{Error, ServerConfig};

use crate::{TOKEN, disk, entry, reader};

fn trusted(fields: &str) -> Result<ServerConfig, Error> {
    let text = format!(r#"{{"mcpServers": {{"s": {{"url": "https://a.example/", {fields}}}}}}}"#);
    let config = reader().with_trust(true).parse_with("f.json", text.as_bytes(), disk).unwrap();
    config.get("s").unwrap().server().cloned().map_err(Error::clone)
}

#[test]
fn file_that_is_not_trusted_opens_no_other_and_is_not_failed_by_these_fields() {
    let fields = r#""ca": "missing", "client_key": 1, "proxy": {}, "tuning": 2,
        "oauth": {"workloadTokenFile": "~/key", "identityProvider": 3}"#;
    let server = entry(&format!(r#"{{"url": "https://a.example/", {fields}}}"#)).unwrap();
    assert_eq!(server, entry(r#"{"url": "https://a.example/"}"#).unwrap());
    let warnings = server.warnings();
    assert!(warnings.len() == 6 && warnings.iter().all(|it| it.contains("trust")), "{warnings:?}");
}

#[test]
fn each_fault_names_its_field_and_its_cause() {
    for (fields, field, cause) in [
        (r#""ca": ["~/key", "no such.pem"]"#, "ca[1]", "cannot read /src/app/no such.pem"),
        (r#""client_key": "~/key""#, "client_key", "needs a client_cert"),
        (r#""client_cert": "-----BEGIN A""#, "client_cert", "not its content"),
        (r#""proxy": "socks5://p.example""#, "proxy", "must start with http"),
        (r#""tuning": {"max_page": 1}"#, "tuning.max_page", "is not a setting"),
        (r#""tuning": {"max_pages": -1}"#, "tuning.max_pages", "whole number"),
        (r#""tuning": {"max_rounds": 1e12}"#, "tuning.max_rounds", "whole number"),
        (r#""tuning": {"versions": ["1999"]}"#, "tuning.versions", "revisions"),
        (r#""tuning": {"log_level": "loud"}"#, "tuning.log_level", "log level"),
        (r#""oauth": {"clientCredentials": true}"#, "oauth", "needs a clientId"),
        (r#""oauth": {"clientId": "a", "workloadTokenFile": "f"}"#, "oauth", "needs an issuer"),
        (r#""oauth": {"clientId": "a", "assertionAudience": "b"}"#, "oauth", "needs an issuer"),
        (
            r#""oauth": {"clientId": "a", "clientSecret": "b", "privateKey": "~/key"}"#,
            "oauth",
            "keep one",
        ),
        (r#""oauth": {"clientCredentials": true, "workloadTokenFile": "f"}"#, "oauth", "only one"),
        (
            r#""oauth": {"identityProvider": {"idTokenFile": "f"}}"#,
            "oauth.identityProvider",
            "a tokenUrl",
        ),
    ] {
        let error = trusted(fields).unwrap_err();
        assert!(error.field() == Some(field) && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn tuning_for_the_other_transport_gets_a_warning() {
    let server =
        trusted(r#""tuning": {"kill_grace": 1, "dialTimeout": "2s", "keepalive": null}"#).unwrap();
    assert_eq!(server.warnings(), ["field tuning.kill_grace: is of no use to an HTTP server"]);
    assert_eq!(server, trusted(r#""tuning": {"dial_timeout": 2}"#).unwrap());
    assert_ne!(server, trusted(r#""tuning": {"dial_timeout": 3}"#).unwrap());
}

#[test]
fn keys_and_passwords_are_printed_nowhere() {
    let provider = r#""tokenUrl": "https://b.example/", "idTokenFile": "f", "clientId": "a""#;
    for (fields, is_quotable) in [
        (r#""client_cert": "~/key""#.to_owned(), false),
        (r#""oauth": {"clientId": "a", "privateKey": "~/key"}"#.to_owned(), false),
        (format!(r#""proxy": "http://me:{TOKEN}@p.example""#), true),
        (
            format!(
                r#""oauth": {{"clientId": "a", "identityProvider": {{{provider}, "clientSecret": "{TOKEN}"}}}}"#
            ),
            true,
        ),
    ] {
        let server = trusted(&fields).unwrap();
        assert!(!format!("{server:?} {}", server.transport).contains(TOKEN), "{fields}");
        assert_eq!(server.redact(TOKEN) == "***", is_quotable, "{fields}");
    }
}
