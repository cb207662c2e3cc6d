//! One request to a discovered URL, checked again at each redirect.

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

use super::action::{Action, Fetch, Input};
use super::context::{Context, failure};
use super::{address, dpop};
use crate::oauth::machine::error::{Error, ErrorKind, printable};
use crate::oauth::machine::location::{self, shown};
use crate::oauth::machine::secret::{Secret, redact};
use crate::{coding::Decoder, headers::DPOP, loopback};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";
const MAX_REDIRECTS: usize = 5;

#[derive(Default)]
pub(super) struct Outgoing {
    method: Method,
    pub(super) headers: HeaderMap,
    body: Bytes,
    /// Signs a proof for the URL, and another for each one that a redirect leads to.
    pub(super) dpop_key: Option<Secret>,
}

impl Outgoing {
    pub(super) fn post(content_type: &'static str, body: String) -> Self {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Self { method: Method::POST, headers, body: body.into(), dpop_key: None }
    }
}

pub(super) struct Reply {
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    /// Empty unless the body is a JSON object or a form.
    pub(super) fields: Map<String, Value>,
    /// Whether only this machine had a say in it.
    pub(super) local: bool,
}

/// Fields are read one by one, so that an odd one which is not needed fails nothing.
impl Reply {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.fields.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, Error> {
        self.text(name).ok_or_else(|| self.malformed(&format!("has no `{name}`")))
    }

    pub(super) fn list(&self, name: &str) -> Vec<String> {
        let items = self.fields.get(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.fields.get(name) == Some(&Value::Bool(true))
    }

    /// A positive time. Some servers write it as a string or a fraction.
    pub(super) fn seconds(&self, name: &str) -> Option<u64> {
        let value = self.fields.get(name)?;
        let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
        (seconds > 0.0).then(|| seconds.ceil() as u64)
    }

    pub(super) fn malformed(&self, problem: &str) -> Error {
        ErrorKind::Protocol.because(format!("the answer of {} {problem}", shown(&self.url)))
    }

    /// Whether asking later may get another answer.
    pub(super) fn is_transient(&self) -> bool {
        self.status.is_server_error()
            || matches!(self.status.as_u16(), 408 | 425 | 429)
            || matches!(self.text("error"), Some("temporarily_unavailable" | "server_error"))
    }

    /// This reply as an error, without the `secrets` that the request carried.
    pub(super) fn refusal(&self, secrets: &[Secret]) -> Error {
        let kind = match self.text("error") {
            _ if self.is_transient() => ErrorKind::Unavailable,
            Some("access_denied") => ErrorKind::Denied,
            Some("expired_token") => ErrorKind::Timeout,
            Some(_) => ErrorKind::Rejected,
            None => ErrorKind::Protocol,
        };
        let words = explanation(self.text("error"), self.text("error_description"), secrets);
        kind.because(format!("{} answered {}{words}", shown(&self.url), self.status))
    }
}

/// A peer's error code and description, to append to a message.
pub(super) fn explanation(code: Option<&str>, detail: Option<&str>, secrets: &[Secret]) -> String {
    let words: String = code.into_iter().chain(detail).flat_map(|part| [": ", part]).collect();
    printable(&redact(&words, secrets), 300)
}

pub(super) async fn send(
    cx: &Context,
    url: &Url,
    mut local: bool,
    outgoing: &Outgoing,
) -> Result<Reply, Error> {
    let mut url = url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let addresses = address::check(cx, &url, local).await?;
        local &= addresses.iter().all(|address| loopback::contains(address.ip()));
        let (head, body) = exchange(cx, &url, addresses, outgoing).await?.into_parts();
        let Some(target) = head.headers.get(LOCATION).filter(|_| head.status.is_redirection())
        else {
            let fields = fields(&head.headers, &body);
            return Ok(Reply { url, status: head.status, headers: head.headers, fields, local });
        };
        let next = target.to_str().ok().and_then(|target| url.join(target).ok());
        let next = next.as_ref().map_or("", Url::as_str);
        let what = format!("the redirect of {}", shown(&url));
        let next = location::secure(next, &what, ErrorKind::UnsafeUrl)?;
        let keeps_body = matches!(head.status.as_u16(), 307 | 308);
        if outgoing.method != Method::GET && !(keeps_body && next.origin() == url.origin()) {
            return Err(ErrorKind::UnsafeUrl.because(format!(
                "{what} to {} was not followed: a POST follows only 307 and 308 in its origin",
                shown(&next)
            )));
        }
        url = next;
    }
    Err(ErrorKind::Protocol.because(format!("over {MAX_REDIRECTS} redirects at {}", shown(&url))))
}

/// Some issuers, such as GitHub, answer with a form although JSON was asked for.
fn fields(headers: &HeaderMap, body: &[u8]) -> Map<String, Value> {
    let kind = headers.get(CONTENT_TYPE).map(|it| it.as_bytes().to_ascii_lowercase());
    let is_form = kind.is_some_and(|it| it.starts_with(FORM.as_bytes()));
    serde_json::from_slice(body).unwrap_or_else(|_| {
        let pairs = form_urlencoded::parse(if is_form { body } else { &[] });
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    })
}

async fn exchange(
    cx: &Context,
    url: &Url,
    addresses: Vec<std::net::SocketAddr>,
    outgoing: &Outgoing,
) -> Result<http::Response<Bytes>, Error> {
    let mut request = http::Request::new(outgoing.body.clone());
    *request.method_mut() = outgoing.method.clone();
    *request.headers_mut() = outgoing.headers.clone();
    request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
    // Some firewalls refuse a request that has none.
    request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(crate::USER_AGENT));
    if let Some(key) = &outgoing.dpop_key {
        let nonce = cx.shared.cache().issuer_nonce.clone();
        let claim = dpop::Claim { method: &outgoing.method, url, token: None, nonce };
        request.headers_mut().insert(DPOP, dpop::prove(&cx.shared, cx.now(), key, claim)?);
    }
    *request.uri_mut() = url.as_str().parse().map_err(|e| {
        ErrorKind::Protocol.because(format!("{} cannot be requested: {e}", shown(url)))
    })?;
    let (timeout, limit) = (cx.config().request_timeout, cx.config().max_document_size);
    let fetch = Fetch { request, addresses, timeout, max_body_size: limit };
    let mut response = match cx.ask(Action::Fetch(Box::new(fetch))).await {
        Input::Response(response) => response,
        other => return Err(failure(other, &format!("the request to {}", shown(url)))),
    };
    let wrong = |why: &dyn std::fmt::Display| {
        ErrorKind::Protocol.because(format!("the answer of {} {why}", shown(url)))
    };
    let is_whole = response.body().len() <= limit;
    if let Some(mut decoder) = Decoder::of(response.headers()).filter(|_| is_whole) {
        match decoder.decode(response.body(), limit) {
            Ok(body) => *response.body_mut() = body.into(),
            Err(why) if response.status().is_success() => return Err(wrong(&why)),
            // The status of a refusal says enough.
            Err(_) => {}
        }
    }
    if response.body().len() > limit {
        return Err(wrong(&format_args!(
            "is over {limit} bytes; `Config::max_document_size` sets the limit"
        )));
    }
    Ok(response)
}
