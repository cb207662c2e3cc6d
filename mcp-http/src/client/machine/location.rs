//! The parts of a URL that decide where a request may go.

use http::Uri;
use url::{Position, Url};

/// The host, without the brackets of an IPv6 address.
pub(crate) fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_start_matches('[').trim_end_matches(']')
}

pub(crate) fn is_tls(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

pub(crate) fn port(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if is_tls(uri) { 443 } else { 80 })
}

/// All that an error says of a URL, since paths and queries often hold keys.
pub(crate) fn origin(uri: &Uri) -> String {
    let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
    format!("{scheme}://{}:{}", host.to_ascii_lowercase(), port(uri))
}

/// Where a server's `reference` leads from `base`, or why it is not followed.
pub(crate) fn within_origin(base: &Uri, reference: &[u8]) -> Result<Uri, String> {
    let not_a_url = || String::from("something that is not a URL");
    let reference = str::from_utf8(reference).map_err(|_| not_a_url())?;
    let from = Url::parse(&base.to_string()).map_err(|_| not_a_url())?;
    let mut to = from.join(reference).map_err(|_| not_a_url())?;
    // A server behind a proxy that ends TLS takes its own scheme for `http`. We stay on TLS.
    if (from.scheme(), to.scheme()) == ("https", "http")
        && (to.host(), to.port()) == (from.host(), from.port())
    {
        to.set_scheme("https").map_err(|()| not_a_url())?;
    }
    if to.origin() != from.origin() || to.scheme() != from.scheme() {
        let other = to[..Position::BeforePath].parse().map_err(|_| not_a_url())?;
        return Err(format!("another origin, {}, to which nothing is sent", origin(&other)));
    }
    // The host stays as the caller wrote it, so that every request has the same `Host`.
    let mut parts = base.clone().into_parts();
    let target = &to[Position::BeforePath..Position::AfterQuery];
    parts.path_and_query = Some(target.parse().map_err(|_| not_a_url())?);
    Uri::from_parts(parts).map_err(|_| not_a_url())
}
