//! Which era a request is of, and whether its headers agree with its body.

use std::sync::Arc;

use http::{HeaderMap, StatusCode, request::Parts};
use mcp_proto::{ErrorCode, Json, Message, Packet, Request, RpcError, Version, meta, method};

use super::{Refusal, SessionId};
use crate::headers::{self, HeaderError, Params};

/// Which [`Link`](super::Link) a request goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// A new link for this request alone.
    Single,
    /// A new legacy session.
    Open,
    /// A legacy session that should exist.
    Session(SessionId),
}

impl Route {
    /// The route of a POST. `tool` gives the definition of a tool, as it is listed.
    ///
    /// # Errors
    ///
    /// A refusal with 400 if the body is no message, disagrees with the headers or lacks its
    /// session, with 404 if the id of the session is not of our making, and with 413 or 503 if there
    /// was no memory to decode it in.
    pub fn of(
        head: &Parts,
        packet: &Packet,
        tool: impl FnOnce(&str) -> Option<Arc<Json>>,
    ) -> Result<Self, Refusal> {
        let headers = &head.headers;
        let id = match packet {
            Packet::Message(Message::Request(request)) => {
                let refuse = |error| Refusal::bad(Some(&request.id), error);
                if is_modern(request, headers) {
                    return match check_agreement(request, headers, tool) {
                        Ok(()) => Ok(Self::Single),
                        Err(error) => Err(refuse(RpcError::new(
                            ErrorCode::HEADER_MISMATCH,
                            error.to_string(),
                        ))),
                    };
                } else if request.method == method::INITIALIZE {
                    return Ok(Self::Open);
                } else if says_modern(headers) {
                    let message = format!("`_meta` must have `{}`", meta::PROTOCOL_VERSION);
                    return Err(refuse(RpcError::invalid_params(message)));
                }
                Some(&request.id)
            }
            Packet::Message(Message::Notification(_)) if says_modern(headers) => {
                return Ok(Self::Single);
            }
            Packet::Malformed(malformed) if !malformed.has_outcome() => {
                malformed
                    .shortage()
                    .map_or(Ok(()), |it| Err(Refusal::short(malformed.id(), it)))?;
                return Err(Refusal::bad(malformed.id(), malformed.to_error()));
            }
            // Headers can speak for only one request.
            Packet::Batch(_) if Self::requests(packet).any(|it| is_modern(it, headers)) => {
                let message = "a modern request cannot be in a batch";
                return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
            }
            _ => None,
        };
        let missing = "a legacy message needs the `Mcp-Session-Id` that `initialize` gave";
        let session = session_of(headers)?;
        session
            .map(Self::Session)
            .ok_or_else(|| Refusal::bad(id, RpcError::invalid_request(missing)))
    }

    /// The session that a GET or a DELETE is for. The modern era has neither.
    ///
    /// # Errors
    ///
    /// A refusal with 405 outside a legacy session, with 400 if the revision is not a legacy one,
    /// and with 404 if the id is not of our making.
    pub fn session(head: &Parts) -> Result<SessionId, Refusal> {
        let session = if says_modern(&head.headers) { None } else { session_of(&head.headers)? };
        let message = "only a POST is served outside a legacy session";
        session.ok_or_else(|| Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message))
    }

    /// The requests in a packet.
    pub(super) fn requests(packet: &Packet) -> impl Iterator<Item = &Request> {
        let all = if let Packet::Batch(all) = packet { all } else { std::slice::from_ref(packet) };
        all.iter().filter_map(|packet| match packet {
            Packet::Message(Message::Request(request)) => Some(request),
            _ => None,
        })
    }
}

fn stated_version(headers: &HeaderMap) -> Option<Version> {
    Version::parse(headers.get(headers::PROTOCOL_VERSION)?.to_str().ok()?)
}

fn says_modern(headers: &HeaderMap) -> bool {
    stated_version(headers).is_some_and(Version::is_modern)
}

fn claimed_version(request: &Request) -> &Json {
    &request.params.sender_meta()[meta::PROTOCOL_VERSION]
}

/// Some legacy clients repeat their session's revision in `_meta`.
fn is_modern(request: &Request, headers: &HeaderMap) -> bool {
    let claimed = claimed_version(request);
    let repeats_legacy = || {
        claimed.as_str().and_then(Version::parse).is_some_and(|version| !version.is_modern())
            && headers.contains_key(headers::SESSION_ID)
            && !says_modern(headers)
    };
    !claimed.is_null() && !repeats_legacy()
}

fn check_agreement(
    request: &Request,
    headers: &HeaderMap,
    tool: impl FnOnce(&str) -> Option<Arc<Json>>,
) -> Result<(), HeaderError> {
    headers::check(headers, &headers::PROTOCOL_VERSION, claimed_version(request))?;
    if !says_modern(headers) {
        // Another revision may have other headers. The session answers with those that we speak.
        return Ok(());
    }
    headers::check_text(headers, &headers::METHOD, &request.method)?;
    let Some(member) = headers::name_member(&request.method) else { return Ok(()) };
    let name = request.params.text(member);
    match name {
        Some(name) => headers::check_text(headers, &headers::NAME, name)?,
        None => headers::check(headers, &headers::NAME, &request.params[member])?,
    }

    let tool = name.filter(|_| request.method == method::CALL_TOOL).and_then(tool);
    // No client sends headers for annotations that break the rules.
    match tool.and_then(|tool| Params::from_schema(tool["inputSchema"].as_object()?).ok()) {
        Some(params) if !params.is_empty() => params.check(headers, &request.params["arguments"]),
        _ => Ok(()),
    }
}

fn session_of(headers: &HeaderMap) -> Result<Option<SessionId>, Refusal> {
    let Some(id) = headers.get(headers::SESSION_ID) else { return Ok(None) };
    if headers.contains_key(headers::PROTOCOL_VERSION)
        && stated_version(headers).is_none_or(Version::is_modern)
    {
        let message = "`MCP-Protocol-Version` must be the revision that `initialize` gave";
        return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
    }
    SessionId::parse(id).map(Some).ok_or_else(Refusal::no_such_session)
}
