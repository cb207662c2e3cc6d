//! The requests that a legacy client has been sent and has yet to answer.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
    format,
    string::String,
    sync::Arc,
    vec::Vec,
};

use mcp_proto::{ErrorCode, Frame, Json, Object, RequestId, RpcError, Stamp, Version, method};

use super::{inputs::Question, outbox::Outbox, output::Output, table::Call};
use crate::{CallId, Transmit};

#[derive(Debug, Default)]
pub(super) struct Questions {
    /// By the request's id on the wire.
    open: BTreeMap<u64, Open>,
    /// The ids of the latest URL elicitations, so that the end of one can find this client.
    elicitations: VecDeque<String>,
    /// What the ids on the wire begin with, if sessions on other replicas ask the same client.
    pub(super) prefix: Option<Box<str>>,
}

#[derive(Debug)]
pub(super) struct Open {
    pub(super) call: CallId,
    pub(super) key: String,
    pub(super) digest: String,
}

impl Questions {
    pub(super) fn entries(&self) -> usize {
        self.open.len()
    }

    /// Sends one of a call's questions as the request `number`.
    pub(super) fn ask(
        &mut self,
        out: &mut Output,
        (id, call): (CallId, &Call),
        number: u64,
        mut question: Question,
    ) {
        let (version, prefix) = (call.request.version, self.prefix.as_deref());
        let name = wire_id(prefix, number);
        if question.params["mode"] == "url" && !question.params.has("elicitationId") {
            question.params.insert(
                "elicitationId",
                format!("{}-{}{number}", question.key, prefix.unwrap_or_default()),
            );
        }
        version.fit_params(&question.method, &mut question.params);
        self.await_elicitation(out, version, &question.params["elicitationId"]);
        let request = Arc::new((question.method.into(), question.params));
        let frame = Frame::call(Some(&name), request, &Object::new(), &Stamp::default());
        out.outbox.push(Transmit::Send { within: call.to.via, frame: frame.in_version(version) });
        self.open.insert(number, Open { call: id, key: question.key, digest: question.digest });
    }

    /// Takes out the question that a response is for.
    pub(super) fn answered(&mut self, id: Option<&RequestId>) -> Option<Open> {
        let number = match &self.prefix {
            Some(prefix) => Json::from(id?.clone()).as_str()?.strip_prefix(&**prefix)?.parse().ok(),
            None => id?.as_u64(),
        };
        self.open.remove(&number?)
    }

    pub(super) fn any_of(&self, call: CallId) -> bool {
        self.open.values().any(|open| open.call == call)
    }

    /// The call of each open question.
    pub(super) fn calls(&self) -> Vec<CallId> {
        self.open.values().map(|open| open.call).collect()
    }

    /// Tells the client that a call's questions need no answer any more.
    pub(super) fn withdraw(&mut self, outbox: &mut Outbox, id: CallId, call: &Call) {
        self.open.retain(|number, open| {
            if open.call == id {
                let params = Object::new()
                    .with("requestId", wire_id(self.prefix.as_deref(), *number))
                    .with("reason", "its call has ended");
                let frame =
                    Frame::notification(method::CANCELLED, params).in_version(call.request.version);
                outbox.push(Transmit::Send { within: call.to.via, frame });
            }
            open.call != id
        });
    }

    /// Notes the URL elicitations that an error sends the client to.
    pub(super) fn await_elicitations(&mut self, out: &Output, version: Version, error: &RpcError) {
        if let (ErrorCode::URL_ELICITATION_REQUIRED, Some(data)) = (error.code, &error.data) {
            for elicitation in data["elicitations"].as_array().unwrap_or_default() {
                self.await_elicitation(out, version, &elicitation["elicitationId"]);
            }
        }
    }

    /// Whether this client was sent the start of a URL elicitation, and not yet its end.
    pub(super) fn complete_elicitation(&mut self, id: &Json) -> bool {
        let place = self.elicitations.iter().position(|open| *id == open.as_str());
        place.and_then(|place| self.elicitations.remove(place)).is_some()
    }

    pub(super) fn forget_elicitations(&mut self) {
        self.elicitations = VecDeque::new();
    }

    fn await_elicitation(&mut self, out: &Output, version: Version, id: &Json) {
        if let (Version::V2025_11_25, Some(id)) = (version, id.as_str()) {
            let open = &mut self.elicitations;
            open.retain(|other| other != id);
            open.push_back(id.into());
            open.drain(..open.len().saturating_sub(out.options.max_in_flight));
        }
    }
}

fn wire_id(prefix: Option<&str>, number: u64) -> RequestId {
    prefix.map_or_else(|| number.into(), |prefix| format!("{prefix}{number}").as_str().into())
}
