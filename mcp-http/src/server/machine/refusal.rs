//! Turning a request away before it has run.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use mcp_proto::{Frame, Json, RequestId, RpcError, Shortage};

pub(super) const METHODS: HeaderValue = HeaderValue::from_static("POST, GET, DELETE, OPTIONS");

const MAX_SIZE: usize = 8 << 10;

/// Why a request is not served. As a response it has a JSON-RPC error that says so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    status: StatusCode,
    body: Bytes,
}

impl Refusal {
    /// A refusal with any status.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, ..Self::bad(None, RpcError::invalid_request(message)) }
    }

    pub(super) fn bad(id: Option<&RequestId>, error: RpcError) -> Self {
        // A refusal has not been paid for, so it repeats little of its request.
        let mut frame = Frame::error(id, error.clone());
        if frame.bytes().len() > MAX_SIZE {
            let message: String = error.message.chars().take(MAX_SIZE / 8).collect();
            let id = id.filter(|id| id.weight() < MAX_SIZE / 8);
            frame = Frame::error(id, RpcError::new(error.code, message));
        }
        Self { status: StatusCode::BAD_REQUEST, body: frame.bytes().clone() }
    }

    pub(super) fn too_large(limit: usize) -> Self {
        let message =
            format!("the body is over {limit} bytes; raise the HTTP server's `max_body_size`");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    pub(super) fn too_slow(limit: Duration) -> Self {
        let message =
            format!("the body took more than {limit:?}; raise the HTTP server's `read_timeout`");
        Self::new(StatusCode::REQUEST_TIMEOUT, message)
    }

    pub(super) fn full(limit: usize, what: &str) -> Self {
        let message = format!("{limit} {what} are in use; raise the HTTP server's `max_{what}`");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(super) fn has_its_share(limit: usize, what: &str) -> Self {
        let message = format!(
            "this client has its share of the {limit} {what}; raise the HTTP server's `max_{what}`"
        );
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(super) fn short(id: Option<&RequestId>, shortage: Shortage) -> Self {
        let status = match shortage.may_pass() {
            true => StatusCode::SERVICE_UNAVAILABLE,
            false => StatusCode::PAYLOAD_TOO_LARGE,
        };
        Self {
            status,
            ..Self::bad(id, RpcError::invalid_request(format!("the request {shortage}")))
        }
    }

    pub(super) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// As [`Self::unavailable`], for a fault of the server's and not of the request's.
    pub(super) fn failed(message: String) -> Self {
        let error = RpcError::internal(message);
        Self { status: StatusCode::SERVICE_UNAVAILABLE, ..Self::bad(None, error) }
    }

    pub(super) fn stopping() -> Self {
        Self::unavailable("the server is stopping")
    }

    pub(in crate::server) fn displaced() -> Self {
        Self::unavailable("this replica has just let go of the session; send the request again")
    }

    /// Not 404, which would say that the session is gone.
    pub(super) fn no_such_stream() -> Self {
        let message = "that stream has ended, or is no longer kept; see the endpoint's \
                       `replay_size` and `replay_timeout`";
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// The message of its error.
    pub(super) fn message(&self) -> String {
        let json = String::from_utf8_lossy(&self.body).parse().unwrap_or(Json::Null);
        json["error"]["message"].as_str().unwrap_or_default().into()
    }

    pub(super) fn no_such_session() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such session; send `initialize` again")
    }
}

impl From<Refusal> for Response<Bytes> {
    fn from(Refusal { status, body }: Refusal) -> Self {
        json(status, body, HeaderMap::new())
    }
}

pub(super) fn json(status: StatusCode, body: Bytes, headers: HeaderMap) -> Response<Bytes> {
    let mut response = empty(status).map(|_| body);
    *response.headers_mut() = headers;
    let kind = const { HeaderValue::from_static("application/json") };
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    match status {
        StatusCode::METHOD_NOT_ALLOWED => response.headers_mut().insert(header::ALLOW, METHODS),
        StatusCode::SERVICE_UNAVAILABLE => {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into())
        }
        _ => None,
    };
    response
}

pub(super) fn empty(status: StatusCode) -> Response<Bytes> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
