//! The JSON-RPC envelope.

use alloc::string::String;
use core::fmt;

use crate::{
    Json, Number, Object, RpcError,
    json::{Parser, Part},
};

/// The id of a request as its sender chose it: a string or a number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(Repr);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    Number(Number),
    String(String),
}

impl RequestId {
    /// The id that a value spells, if it is a string or a number.
    pub fn from_json(json: &Json) -> Option<Self> {
        match json {
            Json::Number(number) => Some(Self(Repr::Number(number.clone()))),
            Json::String(text) => Some(Self(Repr::String(text.clone()))),
            _ => None,
        }
    }

    /// The id as a number. Peers that answer `3` with `"3"` or `3.0` exist, so these all give 3.
    pub fn as_u64(&self) -> Option<u64> {
        match &self.0 {
            Repr::Number(number) => number.as_u64(),
            Repr::String(text) => text.parse().ok(),
        }
    }

    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        match &self.0 {
            Repr::Number(number) => number.weight(),
            Repr::String(text) => crate::budget::block(text.capacity()),
        }
    }

    pub(crate) fn write(&self, out: &mut String) {
        match &self.0 {
            Repr::Number(number) => number.write(out),
            Repr::String(text) => crate::json::write_string(text, out),
        }
    }
}

impl From<u64> for RequestId {
    fn from(id: u64) -> Self {
        Self(Repr::Number(id.into()))
    }
}

impl From<&str> for RequestId {
    fn from(id: &str) -> Self {
        Self(Repr::String(id.into()))
    }
}

impl From<RequestId> for Json {
    fn from(id: RequestId) -> Self {
        match id.0 {
            Repr::Number(number) => number.into(),
            Repr::String(text) => text.into(),
        }
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Json::from(self.clone()).fmt(f)
    }
}

/// A message that wants a response.
#[doc(alias("JSONRPCRequest", "ClientRequest", "ServerRequest"))]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The id that the response must repeat.
    pub id: RequestId,
    /// The name of what is asked for. The standard ones are in [`method`](crate::method).
    pub method: String,
    /// The parameters, which are empty if they were left out or `null`.
    #[doc(alias = "RequestParams")]
    pub params: Object,
}

impl Request {
    /// Makes a request with this id, method and parameters.
    pub fn new(id: impl Into<RequestId>, method: impl Into<String>, params: Object) -> Self {
        Self { id: id.into(), method: method.into(), params }
    }
}

/// A message that wants no response.
#[doc(alias("JSONRPCNotification", "ClientNotification"))]
#[doc(alias = "ServerNotification")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notification {
    /// The name of what is announced. The standard ones are in [`method`](crate::method).
    pub method: String,
    /// The parameters, which are empty if they were left out or `null`.
    #[doc(alias = "NotificationParams")]
    pub params: Object,
}

impl Notification {
    /// Makes a notification with this method and parameters.
    pub fn new(method: impl Into<String>, params: Object) -> Self {
        Self { method: method.into(), params }
    }
}

/// The answer to a request.
#[doc(alias("JSONRPCResponse", "JSONRPCResultResponse"))]
#[doc(alias("JSONRPCErrorResponse", "JSONRPCError"))]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The request's id, unless the peer could not read it.
    pub id: Option<RequestId>,
    /// The result if the request succeeded, and else the error.
    #[doc(alias("Result", "EmptyResult", "ClientResult", "ServerResult"))]
    pub outcome: Result<Object, RpcError>,
}

impl Response {
    /// Makes the response to the request with this id.
    pub fn new(id: Option<RequestId>, outcome: Result<Object, RpcError>) -> Self {
        Self { id, outcome }
    }
}

/// One JSON-RPC message.
#[doc(alias = "JSONRPCMessage")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// The message has a method and an id.
    Request(Request),
    /// The message has a method and no id.
    Notification(Notification),
    /// The message has a result or an error.
    Response(Response),
}

impl Message {
    /// Reads a message of the usual form without building its envelope or its payload. Anything else
    /// gives `None`, and is for [`Self::from_envelope`] to judge.
    #[inline(always)]
    pub(crate) fn read(parser: &mut Parser<'_>) -> Option<Self> {
        let (mut has_version, mut id, mut method) = (false, None, None);
        let (mut params, mut result, mut error) = (Object::new(), None, None);
        parser.members(|parser| {
            if parser.key(r#""jsonrpc""#) {
                has_version = parser.literal(r#""2.0""#);
                return has_version.then_some(());
            } else if parser.key(r#""id""#) {
                id = Some(match parser.count() {
                    Some(count) => count.into(),
                    None => RequestId(match parser.value(Part::Whole).ok()? {
                        Json::Number(number) => Repr::Number(number),
                        other => Repr::String(other.into_string()?),
                    }),
                });
            } else if parser.key(r#""method""#) {
                method = Some(parser.method()?);
            } else if parser.key(r#""params""#) {
                parser.payload(&mut params)?;
            } else if parser.key(r#""result""#) {
                parser.payload(result.get_or_insert_default())?;
            } else {
                error = Some(parser.key(r#""error""#).then(|| parser.object())??.into());
            }
            Some(())
        })?;
        has_version.then_some(match (method, id) {
            (Some(method), Some(id)) => Self::Request(Request { id, method, params }),
            (Some(method), None) => Self::Notification(Notification { method, params }),
            (None, id) => {
                let outcome = error.map(RpcError::from_json).map(Err).or(result.map(Ok))?;
                Self::Response(Response { id, outcome })
            }
        })
    }

    /// Reads an envelope, or says what is wrong with it and hands it back.
    pub(crate) fn from_envelope(mut envelope: Object) -> Result<Self, (&'static str, Object)> {
        if let Some(fault) = fault(&envelope) {
            return Err((fault, envelope));
        }
        let id = RequestId::from_json(&envelope["id"]);
        let mut take = |key| envelope.get_mut(key).map(core::mem::take).unwrap_or_default();
        let Some(method) = take("method").into_string() else {
            let outcome = match take("error") {
                Json::Null => Ok(take("result").into_object().unwrap_or_default()),
                error => Err(RpcError::from_json(error)),
            };
            return Ok(Self::Response(Response { id, outcome }));
        };
        let params = take("params").into_object().unwrap_or_default();
        Ok(match id {
            Some(id) => Self::Request(Request { id, method, params }),
            None => Self::Notification(Notification { method, params }),
        })
    }
}

fn fault(envelope: &Object) -> Option<&'static str> {
    let object_or_null = |key| matches!(envelope[key], Json::Object(_) | Json::Null);
    let has_id = matches!(envelope["id"], Json::Number(_) | Json::String(_));
    let method = &envelope["method"];
    // A reply that only forgot `jsonrpc` is taken; a log line that has a `result` is not.
    let bare_reply =
        || has_id && envelope.iter().all(|(key, _)| matches!(key, "id" | "result" | "error"));

    if envelope["jsonrpc"] != "2.0" && !bare_reply() {
        Some("`jsonrpc` must be \"2.0\"")
    } else if !method.is_null() {
        let no_params = || envelope["params"].as_array().is_some_and(<[Json]>::is_empty);
        if method.as_str().is_none() {
            Some("`method` must be a string")
        } else if envelope.get("id").is_some() && !has_id {
            Some("`id` must be a string or a number")
        } else {
            (!object_or_null("params") && !no_params()).then_some("`params` must be an object")
        }
    } else if envelope.has("error") {
        None
    } else if envelope.get("result").is_none() {
        Some("there is no `method`, `result` or `error`")
    } else {
        (!object_or_null("result")).then_some("`result` must be an object")
    }
}
