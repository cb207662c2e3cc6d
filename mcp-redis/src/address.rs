//! What a URL says about a server.

use mcp_driver::{Error, ErrorKind};
use mcp_http::http::Uri;
use percent_encoding::percent_decode_str;
use redis::RedisConnectionInfo;
use url::Url;

const ESCAPE: &str = "a password must have `/`, `?`, `#` and `%` percent-encoded";

/// Where a server is, and how to log in to it.
#[derive(Clone)]
pub(crate) struct Address {
    /// The host and port.
    pub(crate) authority: String,
    pub(crate) is_tls: bool,
    pub(crate) login: RedisConnectionInfo,
}

impl Address {
    /// Reads a URL, and gives its origin as the dialer takes it.
    ///
    /// No error repeats any of the text. In a URL that is wrong, any part may be the password.
    pub(crate) fn parse(url: &str) -> Result<(Self, Uri), Error> {
        let wrong = |why: &str| Error::new(ErrorKind::InvalidInput, format!("the Redis URL {why}"));
        let url = Url::parse(url).map_err(|error| match error {
            url::ParseError::RelativeUrlWithoutBase => wrong("must begin with `redis://`"),
            url::ParseError::InvalidPort => wrong(&format!("has an invalid port; {ESCAPE}")),
            url::ParseError::EmptyHost => wrong(&format!("has no host; {ESCAPE}")),
            other => wrong(&format!("cannot be read: {other}")),
        })?;
        let is_tls = match url.scheme() {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            "unix" | "redis+unix" | "valkey+unix" => {
                return Err(wrong("names a Unix socket, and only TCP is supported"));
            }
            _ => return Err(wrong("must begin with `redis://`, or `rediss://` for TLS")),
        };
        if url.fragment() == Some("insecure") {
            return Err(wrong("cannot turn verification off; trust the server with `add_ca`"));
        }
        if url.query().or(url.fragment()).is_some() {
            return Err(wrong(&format!("takes no query or fragment; {ESCAPE}")));
        }
        let host = url.host_str().ok_or_else(|| wrong("has no host"))?;
        let database = match url.path().trim_matches('/') {
            "" => 0,
            path => path.parse::<u32>().map_err(|_| {
                wrong(&format!("has a path that is not a database number; {ESCAPE}"))
            })?,
        };

        let decode = |text| {
            let decoded = percent_decode_str(text).decode_utf8();
            decoded.map_err(|_| wrong("has a user or password that is not UTF-8"))
        };
        let login = RedisConnectionInfo::default().set_db(database.into());
        let login = match (url.username(), url.password()) {
            ("", None) => login,
            (_, None) => return Err(wrong("has a user but no password; write `:PASSWORD@`")),
            ("", Some(password)) => login.set_password(decode(password)?),
            (user, Some(password)) => {
                login.set_username(decode(user)?).set_password(decode(password)?)
            }
        };

        let authority = format!("{host}:{}", url.port().unwrap_or(6379));
        let origin = format!("{}://{authority}", if is_tls { "https" } else { "http" });
        let origin = origin.parse().ok().filter(|_| !host.contains('%'));
        let origin = origin.ok_or_else(|| wrong("has a host that is no ASCII name or address"))?;
        Ok((Self { authority, is_tls, login }, origin))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_the_origin_the_login_and_the_database() {
        for (url, origin, user, password, database) in [
            ("redis://cache", "http://cache:6379/", None, None, 0),
            ("valkey://:p%2F%40@10.0.0.1:1/", "http://10.0.0.1:1/", None, Some("p/@"), 0),
            ("rediss://me:p@[::1]:6380/3", "https://[::1]:6380/", Some("me"), Some("p"), 3),
        ] {
            let (Address { login, .. }, found) = Address::parse(url).unwrap();
            assert_eq!(found.to_string(), origin);
            assert_eq!(
                (login.username(), login.password(), login.db()),
                (user, password, database)
            );
        }
    }

    #[test]
    fn a_bad_url_is_refused_by_its_fault_and_never_repeated() {
        for (url, fault) in [
            ("", "must begin with"),
            ("cache:6379", "must begin with"),
            ("secret:secret@cache", "must begin with"),
            ("https://:secret@cache", "must begin with"),
            ("redis+unix:///secret", "Unix socket"),
            ("redis://", "no host"),
            ("redis:secret", "no host"),
            ("redis://:secret@", "no host"),
            ("redis://:secret/x@cache", "percent-encoded"),
            ("redis://:secret@cäche", "no ASCII name"),
            ("redis://:secret@cache:65536", "invalid port"),
            ("redis://me:secret/x@cache", "percent-encoded"),
            ("redis://me:12/secret@cache", "percent-encoded"),
            ("redis://me:12#secret@cache", "percent-encoded"),
            ("redis://:secret@cache/-1", "database number"),
            ("redis://cache?password=secret", "no query"),
            ("rediss://:secret@cache#insecure", "`add_ca`"),
            ("redis://secret@cache", "no password"),
            ("redis://:secret%FF@cache", "not UTF-8"),
        ] {
            let error = Address::parse(url).err().expect(url);
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            let text = format!("{error} {error:?}");
            assert!(text.contains(fault) && !text.contains("secret"), "{url}: {text}");
        }
    }
}
