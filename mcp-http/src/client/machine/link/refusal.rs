//! What a response that is not a success means.

use std::time::Duration;

use http::{Response, StatusCode, header};
use mcp_proto::{ErrorCode, Limits, Message, Packet, Printable, RpcError};
use mcp_session::{Delivery, Error, ErrorKind, ExchangeId};

use super::secrets::Secrets;

const EXCERPT: usize = 512;
/// The codes with which the official SDKs and their examples refuse a request before it has run.
const TRANSPORT_CODES: [ErrorCode; 3] =
    [ErrorCode(-32000), ErrorCode(-32001), ErrorCode::INVALID_REQUEST];
/// The codes that only a modern server gives.
const MODERN_CODES: [ErrorCode; 3] =
    [ErrorCode::HEADER_MISMATCH, ErrorCode::MISSING_CAPABILITY, ErrorCode::UNSUPPORTED_VERSION];
/// What the official SDKs and their examples say, with a 400, of a client that they do not know.
const UNKNOWN_CLIENT: [&str; 6] = [
    "no valid session id",
    "invalid or missing session id",
    "invalid session id",
    "missing session id",
    "session not found",
    "server not initialized",
];

/// The HTTP status that caused an error, if one did.
///
/// # Examples
///
/// ```
/// use mcp_http::{Error, client, http::StatusCode};
///
/// fn is_rate_limited(error: &Error) -> bool {
///     client::status(error) == Some(StatusCode::TOO_MANY_REQUESTS)
/// }
/// ```
pub fn status(error: &Error) -> Option<StatusCode> {
    Some(std::error::Error::source(error)?.downcast_ref::<Status>()?.0)
}

#[derive(Debug, thiserror::Error)]
#[error("HTTP {}{}", .0.as_u16(), .0.canonical_reason().map(|it| format!(" {it}")).unwrap_or_default())]
struct Status(StatusCode);

/// A response that is no use as it is, with the start of its body.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// Whether it asks for credentials, without which no request gets as far as the server.
    pub(super) is_challenge: bool,
    retry_after: Option<Duration>,
    text: String,
    /// The JSON-RPC error in its body, and the exchange that this names.
    rpc: Option<(Option<ExchangeId>, RpcError)>,
}

impl Refusal {
    pub(super) fn new(
        head: &Response<()>,
        body: &[u8],
        secrets: &Secrets,
        limits: &Limits,
    ) -> Self {
        let text = secrets.quote(body);
        let rpc = match secrets.decode(body, limits, &Default::default()) {
            Packet::Message(Message::Response(response)) => {
                let id = response.id.and_then(|id| id.as_u64()).map(ExchangeId::new);
                response.outcome.err().map(|error| (id, error))
            }
            _ => None,
        };
        let seconds = head.headers().get(header::RETRY_AFTER);
        let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok());
        let is_challenge = match head.status().as_u16() {
            403 => head.headers().contains_key(header::WWW_AUTHENTICATE),
            status => matches!(status, 401 | 407),
        };
        Self {
            status: head.status(),
            is_challenge,
            retry_after: seconds.map(Duration::from_secs),
            text,
            rpc,
        }
    }

    /// Whether the server turned down the request as such, and would do so again.
    pub(super) fn is_rejection(&self) -> bool {
        self.status.is_client_error()
            && !matches!(self.status.as_u16(), 401 | 403 | 407 | 408 | 429)
    }

    /// Whether a legacy server has forgotten the client, and so ran nothing.
    pub(super) fn is_expiry(&self, had_session: bool, id: Option<ExchangeId>) -> bool {
        // Some servers give these errors of a call the status 404 in either era.
        let lacks = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::RESOURCE_NOT_FOUND];
        let answer = id.and_then(|id| self.answer(id)).map(|error| error.code);
        match self.status.as_u16() {
            404 => had_session && !answer.is_some_and(|code| lacks.contains(&code)),
            400 if self.may_be_from_transport(id) => {
                let text = self.text.to_ascii_lowercase();
                UNKNOWN_CLIENT.iter().any(|words| text.contains(words))
            }
            _ => false,
        }
    }

    /// False if it is an exchange's own error, with a code that a handler would give.
    pub(super) fn may_be_from_transport(&self, id: Option<ExchangeId>) -> bool {
        id.and_then(|id| self.answer(id)).is_none_or(|it| TRANSPORT_CODES.contains(&it.code))
    }

    /// Whether it has an error that only a modern server gives.
    pub(super) fn is_modern(&self) -> bool {
        self.rpc.as_ref().is_some_and(|(_, error)| MODERN_CODES.contains(&error.code))
    }

    /// The JSON-RPC error, if it is about this exchange or is one that only a modern server gives.
    pub(super) fn answer(&self, exchange: ExchangeId) -> Option<&RpcError> {
        let (id, error) = self.rpc.as_ref()?;
        (*id == Some(exchange) || self.is_modern()).then_some(error)
    }

    pub(super) fn error(&self) -> Error {
        self.error_as(match self.status.as_u16() {
            200..=299 => ErrorKind::Protocol,
            401 | 403 => ErrorKind::Unauthorized,
            _ if self.is_rejection() => ErrorKind::Rejected,
            _ => ErrorKind::Transport,
        })
    }

    pub(super) fn error_as(&self, kind: ErrorKind) -> Error {
        let mut message = format!("the server answered {}", Status(self.status));
        if self.status.is_success() {
            message.push_str(" without the reply that was due");
        }
        let mut words = self.text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
        let start: String = words.by_ref().take(EXCERPT).collect();
        if !start.is_empty() {
            let more = if words.next().is_some() { "…" } else { "" };
            message = format!("{message}: {}{more}", Printable::line(start.trim_end()));
        }
        let refused = self.status.is_client_error() || matches!(self.status.as_u16(), 307 | 308);
        let error = Error::new(kind, message)
            .with_delivery(if refused { Delivery::Refused } else { Delivery::MaybeExecuted })
            .with_source(Status(self.status));
        self.retry_after.into_iter().fold(error, Error::with_retry_after)
    }

    /// The same response, with our words in place of its body.
    pub(super) fn saying(self, text: String) -> Self {
        Self { text, rpc: None, ..self }
    }
}
