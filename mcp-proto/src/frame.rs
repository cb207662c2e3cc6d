//! Messages on their way out.

use alloc::{borrow::Cow, string::String, sync::Arc, vec::Vec};
use core::fmt;

use bytes::Bytes;

use crate::{
    Charge, ErrorCode, Json, Message, Object, RequestId, RpcError, Version, json::write_string,
    meta,
};

const FIRST_CAPACITY: usize = 512;
/// A frame of this size gives back its spare room, if that is more than an eighth.
const LARGE: usize = 1 << 16;

/// Members of `_meta` that go on many messages, encoded once.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Stamp {
    members: Object,
    text: String,
}

impl Stamp {
    /// A stamp of these members. They take the place of any with the same keys in a message.
    pub fn new(members: Object) -> Self {
        let mut text = String::new();
        members.write(&mut text);
        text.pop();
        Self { members, text }
    }
}

/// One encoded message, with what a transport needs to know of it without parsing it again.
///
/// Any [`Message`] converts to one.
///
/// ```
/// use mcp_proto::{Frame, Message, Object, Request, method};
///
/// let frame = Frame::from(Message::Request(Request::new(1, method::LIST_TOOLS, Object::new())));
/// assert_eq!(frame.method(), Some("tools/list"));
/// assert_eq!(frame.bytes(), r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Frame {
    bytes: Bytes,
    version: Option<Version>,
    kind: Kind,
}

#[derive(Clone, PartialEq, Eq)]
enum Kind {
    Call {
        call: Arc<(Cow<'static, str>, Object)>,
        has_id: bool,
    },
    Error(ErrorCode),
    /// An error for a request that has not run, and may be let in later.
    Busy(ErrorCode),
    Result,
}

impl Frame {
    /// A request, or without an id a notification, of a method and its parameters.
    ///
    /// `call` is shared because a client keeps it for another attempt. What differs from one
    /// attempt to the next is in `additions`, whose members are added to the parameters.
    #[doc(hidden)]
    pub fn call(
        id: Option<&RequestId>,
        call: Arc<(Cow<'static, str>, Object)>,
        additions: &Object,
        stamp: &Stamp,
    ) -> Self {
        Self::encode_call(id, call, additions, stamp, None)
    }

    /// As [`Self::call`], for a request that asks for progress, with its id as the token.
    #[doc(hidden)]
    pub fn call_with_progress(
        id: &RequestId,
        call: Arc<(Cow<'static, str>, Object)>,
        additions: &Object,
        stamp: &Stamp,
    ) -> Self {
        Self::encode_call(Some(id), call, additions, stamp, Some(id))
    }

    fn encode_call(
        id: Option<&RequestId>,
        call: Arc<(Cow<'static, str>, Object)>,
        additions: &Object,
        stamp: &Stamp,
        token: Option<&RequestId>,
    ) -> Self {
        let (method, params) = &*call;
        let mut out = open(id);
        out.push_str(",\"method\":");
        write_string(method, &mut out);
        if !(params.is_empty()
            && additions.is_empty()
            && stamp.members.is_empty()
            && token.is_none())
        {
            out.push_str(",\"params\":");
            write_merged(params, additions, stamp, token, &mut out);
        }
        close(out, Kind::Call { call, has_id: id.is_some() })
    }

    /// Encodes a notification.
    pub fn notification(method: &str, params: Object) -> Self {
        Self::call(
            None,
            Arc::new((String::from(method).into(), params)),
            &Object::new(),
            &Stamp::default(),
        )
    }

    /// Encodes a successful response.
    #[doc(hidden)]
    pub fn result(id: &RequestId, result: &Object, stamp: &Stamp) -> Self {
        let mut out = open(Some(id));
        out.push_str(",\"result\":");
        write_merged(result, &Object::new(), stamp, None, &mut out);
        close(out, Kind::Result)
    }

    /// Encodes an error response, which has no id if the request's could not be read.
    pub fn error(id: Option<&RequestId>, error: RpcError) -> Self {
        let code = error.code;
        let mut out = open(id);
        out.push_str(",\"error\":");
        Json::from(error).write(&mut out);
        close(out, Kind::Error(code))
    }

    /// Joins the responses to a batch into one array.
    pub fn batch(responses: &[Frame]) -> Self {
        let entries = responses.iter().flat_map(|frame| [b",", &*frame.bytes]).skip(1);
        let parts: Vec<&[u8]> = [&b"["[..]].into_iter().chain(entries).chain([&b"]"[..]]).collect();
        Self { bytes: parts.concat().into(), version: None, kind: Kind::Result }
    }

    /// Encodes the refusal of a request that may be let in later.
    #[doc(hidden)]
    pub fn busy(id: Option<&RequestId>, error: RpcError) -> Self {
        Self { kind: Kind::Busy(error.code), ..Self::error(id, error) }
    }

    /// Has a transport send these bytes in place of the message, to test a peer.
    #[doc(hidden)]
    #[must_use]
    pub fn garbled(self, bytes: &'static [u8]) -> Self {
        Self { bytes: bytes.into(), ..self }
    }

    /// Whether it was made by [`Self::busy`].
    #[doc(hidden)]
    pub fn is_busy(&self) -> bool {
        matches!(self.kind, Kind::Busy(_))
    }

    /// Keeps `charge` until its bytes are gone.
    #[doc(hidden)]
    #[must_use]
    pub fn paid_by(self, charge: Charge) -> Self {
        Self { bytes: charge.attach(self.bytes), ..self }
    }

    /// The bytes that it takes on the heap, with the parameters that it keeps.
    #[doc(hidden)]
    #[inline]
    pub fn weight(&self) -> usize {
        let size = self.bytes.len();
        let text = if size < LARGE { (size * 2).max(FIRST_CAPACITY) } else { size + size / 8 };
        text + self.params().map_or(0, Object::weight)
    }

    /// Notes the revision that the message is written in.
    #[must_use]
    pub fn in_version(mut self, version: Version) -> Self {
        self.version = Some(version);
        self
    }

    /// The message as UTF-8 JSON. It never holds a line break.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The revision that the message is written in, if one has been chosen.
    pub fn version(&self) -> Option<Version> {
        self.version
    }

    /// Whether it is a request, which wants a response.
    pub fn is_request(&self) -> bool {
        matches!(self.kind, Kind::Call { has_id: true, .. })
    }

    /// The method of a request or notification.
    pub fn method(&self) -> Option<&str> {
        if let Kind::Call { call, .. } = &self.kind { Some(&call.0) } else { None }
    }

    /// The parameters of a request or notification, without what a session adds to each attempt.
    pub fn params(&self) -> Option<&Object> {
        if let Kind::Call { call, .. } = &self.kind { Some(&call.1) } else { None }
    }

    /// The code of an error response.
    pub fn error_code(&self) -> Option<ErrorCode> {
        if let Kind::Error(code) | Kind::Busy(code) = self.kind { Some(code) } else { None }
    }
}

impl From<Message> for Frame {
    fn from(message: Message) -> Self {
        let (nothing, stamp) = (Object::new(), Stamp::default());
        match message {
            Message::Request(request) => {
                let call = Arc::new((request.method.into(), request.params));
                Self::call(Some(&request.id), call, &nothing, &stamp)
            }
            Message::Notification(it) => Self::notification(&it.method, it.params),
            Message::Response(response) => match (response.id, response.outcome) {
                (id, Err(error)) => Self::error(id.as_ref(), error),
                (Some(id), Ok(result)) => Self::result(&id, &result, &stamp),
                (None, Ok(result)) => {
                    let mut out = open(None);
                    out.push_str(",\"result\":");
                    result.write(&mut out);
                    close(out, Kind::Result)
                }
            },
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.bytes))
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn open(id: Option<&RequestId>) -> String {
    let mut out = String::with_capacity(FIRST_CAPACITY);
    out.push_str("{\"jsonrpc\":\"2.0\"");
    if let Some(id) = id {
        out.push_str(",\"id\":");
        id.write(&mut out);
    }
    out
}

fn close(mut out: String, kind: Kind) -> Frame {
    out.push('}');
    if out.len() >= LARGE && out.capacity() - out.len() > out.len() / 8 {
        out.shrink_to_fit();
    }
    Frame { bytes: out.into(), version: None, kind }
}

/// Writes the members of `object` but for those to `skip`.
#[inline]
fn write_members(object: &Object, skip: impl Fn(&str) -> bool, out: &mut String) {
    for (key, value) in &object.0 {
        if !skip(key) {
            Object::write_key(key, out);
            value.write(out);
        }
    }
}

/// Writes `base` with `additions` in place of its own members, and with the stamp and any progress
/// token in its `_meta`.
fn write_merged(
    base: &Object,
    additions: &Object,
    stamp: &Stamp,
    token: Option<&RequestId>,
    out: &mut String,
) {
    let merges = !stamp.members.is_empty() || token.is_some();
    out.push('{');
    write_members(base, |key| additions.position(key).is_some() || (merges && key == "_meta"), out);
    write_members(additions, |_| false, out);
    if merges {
        Object::separate(out);
        out.push_str("\"_meta\":");
        out.push_str(if stamp.text.is_empty() { "{" } else { &stamp.text });
        if let Some(own) = base["_meta"].as_object() {
            let is_token = |key: &str| token.is_some() && key == meta::PROGRESS_TOKEN;
            write_members(own, |key| stamp.members.position(key).is_some() || is_token(key), out);
        }
        if let Some(token) = token {
            Object::write_key(meta::PROGRESS_TOKEN, out);
            token.write(out);
        }
        out.push('}');
    }
    out.push('}');
}
