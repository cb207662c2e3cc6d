//! JSON-RPC errors.

use alloc::{boxed::Box, format, string::String};

use crate::{
    Json, Object,
    printable::{Printable, clip},
};

/// The code of a JSON-RPC error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ErrorCode(pub i64);

impl ErrorCode {
    /// The message is not JSON.
    #[doc(alias = "ParseError")]
    pub const PARSE_ERROR: Self = Self(-32700);
    /// The message is not a request that can be served.
    #[doc(alias = "InvalidRequestError")]
    pub const INVALID_REQUEST: Self = Self(-32600);
    /// There is no such method.
    #[doc(alias = "MethodNotFoundError")]
    pub const METHOD_NOT_FOUND: Self = Self(-32601);
    /// The parameters are wrong.
    #[doc(alias = "InvalidParamsError")]
    pub const INVALID_PARAMS: Self = Self(-32602);
    /// The receiver failed.
    #[doc(alias = "InternalError")]
    pub const INTERNAL_ERROR: Self = Self(-32603);
    /// There is no such resource. A modern peer is sent [`Self::INVALID_PARAMS`] in its place.
    pub const RESOURCE_NOT_FOUND: Self = Self(-32002);
    /// The HTTP headers disagree with the body.
    #[doc(alias = "HeaderMismatchError")]
    pub const HEADER_MISMATCH: Self = Self(-32020);
    /// The client did not declare a capability that the request needs.
    #[doc(alias = "MissingRequiredClientCapabilityError")]
    pub const MISSING_CAPABILITY: Self = Self(-32021);
    /// The server does not speak the revision that the request names.
    #[doc(alias = "UnsupportedProtocolVersionError")]
    pub const UNSUPPORTED_VERSION: Self = Self(-32022);
    /// The user must visit a URL first. Only 2025-11-25 has this code.
    #[doc(alias = "URLElicitationRequiredError")]
    pub const URL_ELICITATION_REQUIRED: Self = Self(-32042);
}

/// The error of a JSON-RPC response.
///
/// ```
/// use mcp_proto::{ErrorCode, Object, RpcError};
///
/// let error = RpcError::invalid_params("no such city").data(Object::new().with("city", "Oz"));
/// assert_eq!(error.code, ErrorCode::INVALID_PARAMS);
/// assert_eq!(error.to_string(), "no such city (code -32602)");
/// ```
#[doc(alias("Error", "JSONRPCError"))]
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} (code {})", Printable::quoted(&clip(.message, 2000)), .code.0)]
#[non_exhaustive]
pub struct RpcError {
    /// What kind of error it is.
    pub code: ErrorCode,
    /// The sender's description of what went wrong. This may be a peer's text.
    pub message: String,
    /// Details, in a form that depends on the code.
    pub data: Option<Box<Json>>,
    /// The members that JSON-RPC does not define.
    pub extra: Object,
}

impl RpcError {
    /// Makes an error without details.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, extra: Object::new() }
    }

    /// Sets the details that a program can read.
    #[must_use]
    pub fn data(mut self, data: impl Into<Json>) -> Self {
        self.data = Some(Box::new(data.into()));
        self
    }

    /// An error with the code [`ErrorCode::INVALID_REQUEST`].
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INVALID_REQUEST, message)
    }

    /// An error with the code [`ErrorCode::INVALID_PARAMS`].
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INVALID_PARAMS, message)
    }

    /// An error with the code [`ErrorCode::INTERNAL_ERROR`].
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INTERNAL_ERROR, message)
    }

    /// The error for a method that is not served.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(ErrorCode::METHOD_NOT_FOUND, format!("no such method: {}", clip(method, 200)))
    }

    /// The error for a resource that does not exist.
    pub fn resource_not_found(uri: &str) -> Self {
        Self::new(ErrorCode::RESOURCE_NOT_FOUND, format!("no such resource: {}", clip(uri, 200)))
            .data(Object::new().with("uri", uri))
    }

    /// Reads whatever a peer put under `error`. An odd error is still an error, so this cannot
    /// fail: a missing code counts as [`ErrorCode::INTERNAL_ERROR`].
    pub fn from_json(error: Json) -> Self {
        let text = |json| match json {
            Json::Null => String::new(),
            Json::String(text) => text,
            other => format!("{other}"),
        };
        let Json::Object(mut extra) = error else { return Self::internal(text(error)) };
        let code = extra["code"].as_i64().or_else(|| extra["code"].as_str()?.parse().ok());
        extra.remove("code");
        Self {
            code: code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode),
            message: text(extra.remove("message").unwrap_or_default()),
            data: extra.remove("data").map(Box::new),
            extra,
        }
    }
}

impl From<RpcError> for Json {
    fn from(error: RpcError) -> Self {
        let known =
            [("code".into(), error.code.0.into()), ("message".into(), error.message.into())];
        let data = error.data.map(|data| ("data".into(), *data));
        Self::Object(known.into_iter().chain(data).chain(error.extra).collect())
    }
}
