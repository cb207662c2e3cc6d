//! A server that is reached over HTTP.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue, Uri};
use percent_encoding::percent_decode_str;

use super::error::{Error, ErrorKind};
use super::oauth::OAuth;
use super::redact::{HIDDEN, Redactor, Text};
use super::tuning::Tuning;

/// How to reach a server over HTTP.
#[derive(Clone, PartialEq, Eq)]
pub struct Http {
    pub(super) url: Text,
    pub(super) flavor: Flavor,
    pub(super) headers: BTreeMap<String, Text>,
    pub(super) oauth: Option<Box<OAuth>>,
    pub(crate) network: Box<Network>,
    pub(crate) tuning: Box<Tuning>,
}

/// How connections are opened. Certificates and keys are PEM text.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Network {
    pub(crate) authorities: Vec<String>,
    /// A chain and its key.
    pub(crate) client_certificate: Option<(String, String)>,
    /// If it is set, the proxy's URL, or `None` for a direct connection.
    pub(crate) proxy: Option<Option<String>>,
}

/// Which of the two HTTP transports a server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flavor {
    /// Streamable HTTP is tried and then HTTP with SSE, as the specification describes.
    #[default]
    Detect,
    /// The server speaks Streamable HTTP.
    #[doc(alias = "streamable-http")]
    Streamable,
    /// The server speaks HTTP with SSE, of revision 2024-11-05.
    Sse,
}

impl Http {
    /// Reaches the server at `url`, and uses OAuth if it asks for that.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: Text::literal(url),
            flavor: Flavor::default(),
            headers: BTreeMap::new(),
            oauth: Some(Box::default()),
            network: Box::default(),
            tuning: Box::default(),
        }
    }

    /// Names the transport.
    #[must_use]
    pub fn with_flavor(mut self, flavor: Flavor) -> Self {
        self.flavor = flavor;
        self
    }

    /// Sets a header of every request. Its value is never printed.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.insert(name.to_ascii_lowercase(), Text::literal(value));
        self
    }

    /// Sets how to use OAuth. `None` turns it off.
    #[must_use]
    pub fn with_oauth(mut self, oauth: Option<OAuth>) -> Self {
        self.oauth = oauth.map(Box::new);
        self
    }

    /// Also trusts the certificate authorities in this PEM text, or this very certificate.
    #[must_use]
    pub fn with_ca(mut self, pem: impl Into<String>) -> Self {
        self.network.authorities.push(pem.into());
        self
    }

    /// Shows the server this certificate if it asks for one. The chain and its key are PEM text.
    #[must_use]
    pub fn with_client_certificate(
        mut self,
        chain: impl Into<String>,
        key: impl Into<String>,
    ) -> Self {
        self.network.client_certificate = Some((chain.into(), key.into()));
        self
    }

    /// Uses the proxy at this URL, or with `None` no proxy, whatever the environment says.
    #[must_use]
    pub fn with_proxy(mut self, url: Option<&str>) -> Self {
        self.network.proxy = Some(url.map(str::to_owned));
        self
    }

    /// Gives the URL, secrets included. In a [`Config`](super::Config) it has no user and password:
    /// those have become an `Authorization` header.
    pub fn url(&self) -> &str {
        &self.url.value
    }

    /// Says which transport the server speaks.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// Gives the headers, with names in lower case and secrets included.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, text)| (name.as_str(), text.value.as_str()))
    }

    /// Says how to use OAuth if the server asks for it, or gives `None` if it is turned off.
    pub fn oauth(&self) -> Option<&OAuth> {
        self.oauth.as_deref()
    }

    pub(super) fn prepare(&mut self) -> Result<(), Error> {
        self.url = self.url.clone().trimmed();
        let checked = check_url(self.url()).and_then(|()| self.move_user_to_header());
        checked.map_err(|error| error.in_field("url"))?;
        let check = |(name, value)| match is_connection_header(name) {
            true => Err(Error::invalid(format!("the header {name} belongs to the connection"))),
            false => check_header_name(name).and(check_header_value(value)),
        };
        self.headers().try_for_each(check).map_err(|error| error.in_field("headers"))?;
        self.oauth().map_or(Ok(()), OAuth::check).map_err(|error| error.in_field("oauth"))
    }

    /// Turns the `user:password@` of a checked URL into the header that it stands for.
    pub(super) fn move_user_to_header(&mut self) -> Result<(), Error> {
        let Some((url, user)) = split_user(&self.url.value) else { return Ok(()) };
        let (name, password) = user.split_once(':').unwrap_or((user, ""));
        let pair: Vec<_> = percent_decode_str(&format!("{name}:{password}")).collect();
        let mut header = Text::literal("Basic ");
        header.push_secret("user", BASE64_STANDARD.encode(pair));
        header.secrets.extend([name, password].map(str::to_owned));
        header.secrets.push(percent_decode_str(password).decode_utf8_lossy().into_owned());
        if self.headers.insert("authorization".into(), header).is_some() {
            let fault = "holds a user name, and an Authorization header is set too; keep one";
            return Err(Error::new(ErrorKind::Ambiguous, fault));
        }
        // If a variable gave the user, what is written shows only that variable's name.
        if let Some((written, _)) = split_user(&self.url.written) {
            self.url.written = written;
        }
        self.url.value = url;
        Ok(())
    }

    pub(super) fn collect_secrets(&self, redactor: &mut Redactor) {
        redactor.line([&self.url]);
        self.headers.values().for_each(|value| redactor.hide_value(value));
        let proxy = self.network.proxy.iter().flatten().filter(|url| url.contains('@'));
        for secret in self.oauth().into_iter().flat_map(OAuth::secrets).chain(proxy) {
            redactor.hide(secret);
        }
    }
}

/// Gives a URL without its `user:password@`, and that part without the `@`.
fn split_user(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let at = rest.split(['/', '?', '#']).next()?.rfind('@')?;
    Some((format!("{scheme}://{}", &rest[at + 1..]), &rest[..at]))
}

/// Takes the URLs that `mcp_http::Endpoint` takes, and also those with a user.
pub(super) fn check_url(url: &str) -> Result<(), Error> {
    let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        return Err(Error::invalid("must start with http:// or https://"));
    }
    let url = split_user(url).map_or_else(|| url.to_owned(), |(url, _)| url);
    let uri: Uri = url.parse().map_err(|why| Error::invalid(format!("is not a URL: {why}")))?;
    let authority =
        uri.authority().filter(|authority| !authority.host().trim_matches(['[', ']']).is_empty());
    let authority = authority.ok_or_else(|| Error::invalid("has no host"))?;
    // `Uri` takes a port that is not one for no port, which would send the request elsewhere.
    if authority.port_u16().is_none()
        && authority.as_str().trim_end_matches(':') != authority.host()
    {
        return Err(Error::invalid("has a port that is not a number up to 65535"));
    }
    Ok(())
}

/// Whether a header says how a message is framed, which is for the transport to decide.
pub(super) fn is_connection_header(name: &str) -> bool {
    let framing = ["connection", "content-length", "transfer-encoding", "upgrade"];
    framing.iter().any(|it| it.eq_ignore_ascii_case(name))
}

pub(super) fn check_header_name(name: &str) -> Result<(), Error> {
    let fault = "a header's name is empty, or holds a space, a colon or the like";
    HeaderName::try_from(name).map(drop).map_err(|_| Error::invalid(fault))
}

pub(super) fn check_header_value(value: &str) -> Result<(), Error> {
    let fault = match value.is_ascii() {
        true => "holds a line break or another control character",
        false => "holds a character outside ASCII, which a header cannot carry",
    };
    HeaderValue::try_from(value).map(drop).map_err(|_| Error::invalid(fault))
}

impl fmt::Display for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Redactor::default().line([&self.url]))
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A name that fails its check may be a pasted `Name: value`.
        let names = self.headers.keys().filter(|name| check_header_name(name).is_ok());
        f.debug_struct("Http")
            .field("url", &self.to_string())
            .field("flavor", &self.flavor)
            .field("headers", &names.map(|name| (name, HIDDEN)).collect::<BTreeMap<_, _>>())
            .field("oauth", &self.oauth)
            .field("authorities", &self.network.authorities.len())
            .field("has_client_certificate", &self.network.client_certificate.is_some())
            .field("proxy", &self.network.proxy.as_ref().map(|url| url.as_ref().and(Some(HIDDEN))))
            .finish()
    }
}
