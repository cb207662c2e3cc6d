//! What may be told of a message, and how much of it.

use alloc::{
    string::{String, ToString},
    sync::Arc,
};
use core::{
    fmt::{self, Write},
    panic::RefUnwindSafe,
};

use mcp_proto::{Json, Object, Printable, RequestId, RpcError, meta, method};

use super::facts::{Ending, Fault, LinkFacts, Operation};
use crate::{Error, ErrorKind};

/// The most bytes of a method, a name or an id.
pub const MAX_NAME: usize = 256;
/// The most bytes of a failure's cause, or of a URI.
pub const MAX_CAUSE: usize = 2048;
const MAX_CONTENT: usize = 16 << 10;
/// W3C Baggage has this many bytes passed on, and the other members are shorter.
const MAX_CONTEXT: usize = 8192;
const CONTEXT: [&str; 3] = [meta::TRACEPARENT, meta::TRACESTATE, meta::BAGGAGE];

/// Takes the secrets out of a text.
pub type Redact = Arc<dyn Fn(&str) -> String + Send + Sync + RefUnwindSafe>;

/// What a client or a server lets telemetry have.
#[derive(Clone, Default)]
pub struct Policy {
    /// Whether it has tools' arguments and results, and the ids of sessions.
    pub captures_content: bool,
    /// Whether it has the trace context in `_meta`.
    pub reads_context: bool,
    /// What a cause, a URI and a host go through.
    pub redact: Option<Redact>,
}

impl Policy {
    /// Describes a request or a notification.
    pub fn operation(&self, method: &str, params: &Object, id: Option<&RequestId>) -> Operation {
        use method::{CALL_TOOL, READ_RESOURCE, RESOURCE_UPDATED, SUBSCRIBE, UNSUBSCRIBE};
        let name = |text: &str| bounded(text, MAX_NAME);
        let has_uri = matches!(method, READ_RESOURCE | SUBSCRIBE | UNSUBSCRIBE | RESOURCE_UPDATED);
        Operation {
            method: name(method),
            name: params["name"].as_str().map(name),
            uri: has_uri.then(|| params["uri"].as_str()).flatten().map(|uri| self.text(uri)),
            id: id.map(id_text),
            arguments: (self.captures_content && method == CALL_TOOL)
                .then(|| params.get("arguments").map(content))
                .flatten(),
            context: if self.reads_context { context_of(params) } else { Object::new() },
            is_irrefusable: false,
        }
    }

    /// Describes a result, which may be a tool's error.
    pub fn result(&self, result: &Object) -> Ending {
        if result["isError"] == Json::Bool(true) {
            let blocks = result["content"].as_array().unwrap_or_default();
            let text = blocks.iter().find_map(|block| block["text"].as_str());
            return self.failure(Fault::Tool, text.unwrap_or("the tool gave no reason"));
        }
        // The others hold the call's state or its task's id, with which it can be taken over.
        let is_wanted = self.captures_content
            && matches!(result["resultType"].as_str(), None | Some("complete"));
        Ending { result: is_wanted.then(|| content(result)), ..Ending::default() }
    }

    /// Describes a JSON-RPC error.
    pub fn rpc_error(&self, error: &RpcError) -> Ending {
        self.failure(Fault::Code(error.code), &error.message)
    }

    /// Describes a response.
    pub fn response(&self, response: &Result<Object, RpcError>) -> Ending {
        response.as_ref().map_or_else(|error| self.rpc_error(error), |result| self.result(result))
    }

    /// Describes the failure of a call or a link, without a child's stderr.
    pub fn error(&self, error: &Error) -> Ending {
        match error.rpc().filter(|_| error.kind() == ErrorKind::Rpc) {
            Some(rpc) => self.rpc_error(rpc),
            None => self.failure(Fault::Kind(error.kind()), &error.summary().to_string()),
        }
    }

    /// Keeps what may be told of a link.
    pub fn link(&self, facts: LinkFacts) -> LinkFacts {
        LinkFacts {
            server: facts.server.map(|(host, port)| (self.text(&host), port)),
            // Whoever has the id can speak in the session.
            session: facts.session.filter(|_| self.captures_content).map(|id| self.text(&id)),
            ..facts
        }
    }

    fn failure(&self, fault: Fault, cause: &str) -> Ending {
        Ending { fault: Some(fault), cause: self.text(cause), result: None }
    }

    /// A secret is taken out first, since one that was cut would not be found.
    fn text(&self, text: &str) -> String {
        let redacted = self.redact.as_ref().map(|redact| redact(text));
        bounded(redacted.as_deref().unwrap_or(text), MAX_CAUSE)
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("captures_content", &self.captures_content)
            .finish_non_exhaustive()
    }
}

/// The members of a request's `_meta` that are trace context.
pub(crate) fn context_of(params: &Object) -> Object {
    let member = |key: &'static str| {
        let value = params["_meta"][key].as_str().filter(|it| it.len() <= MAX_CONTEXT)?;
        Some((key, value))
    };
    CONTEXT.into_iter().filter_map(member).collect()
}

/// Puts trace context in a request's `_meta`, in place of any that a proxy has passed on.
pub fn put_context(params: &mut Object, context: &Object) {
    let members = CONTEXT.map(|key| (key, context[key].as_str().filter(|it| !it.is_empty())));
    for (key, value) in members {
        let Some(value) = value else { continue };
        params.update("_meta", |members| {
            // The state belongs to the parent that it came with.
            if key == meta::TRACEPARENT {
                members.remove(meta::TRACESTATE);
            }
            members.insert(key, value);
        });
    }
}

/// A text on one line that is safe to print. Past `limit` bytes it is cut, and ends in `…`.
pub fn bounded(text: &str, limit: usize) -> String {
    clipped(&Printable::line(text), limit)
}

/// The value of `jsonrpc.request.id`.
pub fn id_text(id: &RequestId) -> String {
    let id = Json::from(id.clone());
    id.as_str().map_or_else(|| clipped(&id, MAX_NAME), |text| bounded(text, MAX_NAME))
}

fn content(json: &impl fmt::Display) -> String {
    bounded(&clipped(json, MAX_CONTENT), MAX_CONTENT)
}

fn clipped(value: &impl fmt::Display, limit: usize) -> String {
    struct Limited(String, usize);
    impl Write for Limited {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let room = text.len().min(self.1 - self.0.len());
            let end = (0..=room).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
            self.0.push_str(&text[..end]);
            if end == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut out = Limited(String::new(), limit);
    if write!(out, "{value}").is_err() {
        out.0.push('…');
    }
    out.0
}
