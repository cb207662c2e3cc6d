//! What a request's head alone decides: who may call, and with what.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header, request::Parts};

use super::{
    Options, Refusal,
    pending::content_length,
    refusal::{METHODS, empty},
};
use crate::loopback;

impl Options {
    /// The response to a request that goes no further: a refusal, or the answer to a preflight.
    pub fn screen(&self, head: &Parts) -> Option<Response<Bytes>> {
        match self.check_sender(head).and_then(|()| self.check_form(head)) {
            Err(refusal) => Some(refusal.into()),
            Ok(()) => (head.method == Method::OPTIONS).then(|| self.preflight(&head.headers)),
        }
    }

    /// The headers that let a page read the response to this request, if its origin is listed.
    pub fn cors(&self, request: &HeaderMap) -> Option<HeaderMap> {
        let origin = request.get(header::ORIGIN)?;
        let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate, retry-after");
        listed(&self.origins, origin.to_str().ok()?).then(|| {
            HeaderMap::from_iter([
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone()),
                (header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed),
                (header::VARY, header::ORIGIN.into()),
            ])
        })
    }

    /// A page whose name was rebound to this machine still sends that name in both headers.
    fn check_sender(&self, head: &Parts) -> Result<(), Refusal> {
        let texts = |name| head.headers.get_all(name).iter().map(|it| it.to_str().unwrap_or("?"));
        let forbid = |what, text: &str, setting| {
            let message =
                format!("the {what} {text:.200} is not allowed; see the HTTP server's `{setting}`");
            Err(Refusal::new(StatusCode::FORBIDDEN, message))
        };
        for host in texts(header::HOST).chain(head.uri.authority().map(|it| it.as_str())) {
            if !is_loopback(host) && !listed(&self.hosts, without_port(host)) {
                return forbid("host", host, "allow_host");
            }
        }
        for origin in texts(header::ORIGIN) {
            let host = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
            if !host.is_some_and(is_loopback) && !listed(&self.origins, origin) {
                return forbid("origin", origin, "allow_origin");
            }
        }
        Ok(())
    }

    fn check_form(&self, head: &Parts) -> Result<(), Refusal> {
        let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let wanted: &[_] = match head.method {
            Method::POST => &["application/json", "text/event-stream"],
            Method::GET => &["text/event-stream"],
            Method::DELETE | Method::OPTIONS => &[],
            _ => return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "send a POST")),
        };
        if !wanted.is_empty() && !wanted.iter().any(|kind| accepts(&head.headers, kind)) {
            let message = format!("`Accept` must list {}", wanted.join(" or "));
            return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, message));
        }
        if head.method != Method::POST {
            return Ok(());
        }
        // A page can send other types to any origin without a preflight.
        let kind = essence(text(header::CONTENT_TYPE).unwrap_or_default());
        if !kind.eq_ignore_ascii_case("application/json") {
            let message = "`Content-Type` must be application/json";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        match content_length(&head.headers) {
            Some(length) if length > self.max_body_size as u64 => {
                Err(Refusal::too_large(self.max_body_size))
            }
            _ => Ok(()),
        }
    }

    fn preflight(&self, request: &HeaderMap) -> Response<Bytes> {
        let mut response = empty(StatusCode::NO_CONTENT);
        let headers = response.headers_mut();
        headers.insert(header::ALLOW, METHODS);
        if self.cors(request).is_some() {
            headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, METHODS);
            headers.insert(header::ACCESS_CONTROL_MAX_AGE, 600.into());
            // The names of `Mcp-Param-*` headers depend on the tool, so no fixed list will do.
            let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
            headers.extend(asked.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names)));
        }
        response
    }
}

fn listed(list: &[String], text: &str) -> bool {
    list.iter().any(|entry| entry == "*" || entry.eq_ignore_ascii_case(text))
}

fn without_port(host: &str) -> &str {
    let split = host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|b| b.is_ascii_digit()));
    split.map_or(host, |(name, _)| name)
}

fn is_loopback(host: &str) -> bool {
    loopback::is_named_by(without_port(host))
}

/// A media type without its parameters.
fn essence(text: &str) -> &str {
    text.bytes().position(|byte| byte == b';').map_or(text, |end| &text[..end]).trim_ascii()
}

/// Whether `Accept` is spelled as nearly every client has it, which saves taking it apart.
pub(super) fn accepts_both(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).is_some_and(|it| it == "application/json, text/event-stream")
}

pub(super) fn accepts(headers: &HeaderMap, kind: &str) -> bool {
    if accepts_both(headers) && matches!(kind, "application/json" | "text/event-stream") {
        return true;
    }
    let mut values = headers.get_all(header::ACCEPT).iter().peekable();
    let covers = |range: &str| {
        range.eq_ignore_ascii_case(kind)
            || range.strip_suffix('*').is_some_and(|start| start == "*/" || kind.starts_with(start))
    };
    values.peek().is_none()
        || values.filter_map(|it| it.to_str().ok()).any(|it| it.split(',').map(essence).any(covers))
}
