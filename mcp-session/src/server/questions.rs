//! Input rounds for a legacy client, which is sent real requests.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use mcp_proto::{Frame, Object, RequestId, RpcError, Stamp, method};

use super::{Event, Inputs, Outcome, Session, calls::State};
use crate::{CallId, Cancellation, Canceller, Time, Transmit};

/// A request that the client has yet to answer.
#[derive(Debug)]
pub(super) struct Asked {
    call: CallId,
    key: String,
    digest: String,
}

const NOBODY_THERE: &str = "the call needs an answer from the client, whose input has ended";

impl Session {
    pub(super) fn ask_legacy(&mut self, now: Time, id: CallId, mut inputs: Inputs) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        call.rounds += 1;
        let limit = self.options.max_rounds;
        if self.input_ended {
            return self.fail(now, id, NOBODY_THERE.into());
        } else if call.rounds > limit {
            return self.fail(
                now,
                id,
                format!("more than {limit} input rounds; raise the server's `max_rounds`"),
            );
        }
        let (within, version) = (call.to.via, call.request.version);
        let questions = core::mem::take(&mut inputs.wanted);
        call.inputs = inputs;
        self.enter(id, State::Asking, now + self.options.input_timeout);
        for mut question in questions {
            let number = self.new_id();
            if question.params["mode"] == "url" && !question.params.has("elicitationId") {
                question.params.insert("elicitationId", format!("{}-{number}", question.key));
            }
            version.fit_params(&question.method, &mut question.params);
            self.await_elicitation(version, &question.params["elicitationId"]);
            let request = Arc::new((question.method, question.params));
            let frame =
                Frame::call(Some(&number.into()), request, &Object::new(), &Stamp::default());
            self.outbox.push(Transmit::Send { within, frame: frame.in_version(version) });
            self.asked
                .insert(number, Asked { call: id, key: question.key, digest: question.digest });
        }
        self.run_again_if_answered(id);
    }

    pub(super) fn question_answered(
        &mut self,
        now: Time,
        id: Option<&RequestId>,
        outcome: Result<Object, RpcError>,
    ) {
        let Some(asked) = id.and_then(RequestId::as_u64).and_then(|id| self.asked.remove(&id))
        else {
            return;
        };
        match (self.calls.get_mut(&asked.call), outcome) {
            (Some(call), Ok(result)) => {
                call.inputs.record(asked.key, Some(asked.digest), result);
                self.run_again_if_answered(asked.call);
            }
            (_, Err(error)) => {
                self.fail(
                    now,
                    asked.call,
                    format!("the client could not answer `{}`: {error}", asked.key),
                );
            }
            (None, _) => {}
        }
    }

    fn run_again_if_answered(&mut self, id: CallId) {
        if self.asked.values().all(|asked| asked.call != id) {
            self.enter(id, State::Waiting, Time::NEVER);
        }
    }

    pub(super) fn withdraw_questions(&mut self, id: CallId) {
        let Some(call) = self.calls.get(&id) else { return };
        self.asked.retain(|number, asked| {
            if asked.call == id {
                let params =
                    Object::new().with("requestId", *number).with("reason", "its call has ended");
                let frame =
                    Frame::notification(method::CANCELLED, params).in_version(call.request.version);
                self.outbox.push(Transmit::Send { within: call.to.via, frame });
            }
            asked.call != id
        });
    }

    pub(super) fn give_up_questions(&mut self, now: Time) {
        for id in self.asked.values().map(|asked| asked.call).collect::<Vec<_>>() {
            self.fail(now, id, NOBODY_THERE.into());
        }
    }

    fn fail(&mut self, now: Time, id: CallId, message: String) {
        if self.calls.contains_key(&id) {
            let cause = Cancellation::new(Canceller::Server, &message);
            self.events.push_back(Event::Unanswered(id, cause));
        }
        self.conclude(now, id, Outcome::Error(RpcError::internal(message)));
    }
}
