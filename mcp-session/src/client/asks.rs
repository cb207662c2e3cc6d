//! A server's questions: requests in the legacy era, and input rounds in the modern one.

use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec::Vec};

use mcp_proto::{Frame, Json, Object, Request, RequestId, RpcError, Stamp, method};

use super::{
    Ask, AskId, Event, Phase, Session,
    table::{Owner, Place, Round},
};
use crate::{CallId, Error, ErrorKind, ExchangeId, Time, Transmit};

#[derive(Debug, Default)]
pub(super) struct Asks {
    last: u64,
    /// All have the same timeout, so the first is also the first to expire.
    requests: BTreeMap<AskId, (Question, ServerRequest)>,
    inputs: BTreeMap<AskId, (Question, CallId, String)>,
}

#[derive(Debug)]
struct Question {
    method: String,
    /// A form's defaults, for the fields that its answer leaves out.
    defaults: Object,
}

#[derive(Debug)]
struct ServerRequest {
    id: RequestId,
    via: Option<ExchangeId>,
    deadline: Time,
    paused: Vec<CallId>,
}

impl Asks {
    pub(super) fn len(&self) -> usize {
        self.requests.len() + self.inputs.len()
    }

    pub(super) fn next_timer(&self) -> Option<Time> {
        self.requests.values().next().map(|(_, request)| request.deadline)
    }
}

impl Session {
    /// Answers a question. An answer to one that has been withdrawn is dropped.
    pub fn answer(&mut self, now: Time, id: AskId, answer: Result<Object, RpcError>) {
        if let Some((question, request)) = self.asks.requests.remove(&id) {
            let answer = answer.map(|result| self.fit_answer(question, result));
            self.reply(request.via, &request.id, answer);
            self.unpause(now, &request);
        } else if let Some((question, call, key)) = self.asks.inputs.remove(&id) {
            let method = question.method.clone();
            let answer = answer.map(|result| self.fit_answer(question, result));
            self.input_answered(
                now,
                call,
                id,
                key,
                answer.map_err(|error| unanswered(&method, &error.message)),
            );
        }
        self.settle(now);
    }

    pub(super) fn server_request(&mut self, now: Time, via: Option<ExchangeId>, request: Request) {
        // An answer to an echo of our own request would be echoed too, and would then pass for
        // the server's.
        let ours = request
            .id
            .as_u64()
            .is_some_and(|id| self.calls.is_sent_as(ExchangeId(id), &request.method));
        let is_echo = ours && request.method != method::PING;
        if is_echo
            || matches!(request.method.as_str(), method::DISCOVER | method::INITIALIZE)
            || self.is_modern()
        {
            return self
                .events
                .push_back(Event::Noise(format!("a stray request for `{}`", request.method)));
        }
        let supported = self.can_answer(&request.method, &request.params);
        let refusal = match supported {
            _ if matches!(self.phase, Phase::Down) => return,
            _ if request.method == method::PING => Ok(Object::new()),
            Some(false) => Err(self.undeclared(&request.method)),
            _ if self.asks.len() >= self.options.max_in_flight => {
                Err(RpcError::internal("the client has too many open questions"))
            }
            _ => return self.open_request(now, via, request, supported.is_some()),
        };
        self.reply(via, &request.id, refusal);
    }

    fn open_request(&mut self, now: Time, via: Option<ExchangeId>, request: Request, pauses: bool) {
        let call = via.and_then(|exchange| self.calls.by_exchange(exchange));
        let paused = match call {
            _ if !pauses => Vec::new(),
            Some(call) => Vec::from([call]),
            // It may belong to any of them.
            None => self
                .calls
                .select(|call| call.owner == Owner::User && matches!(call.place(), Place::Sent(_))),
        };
        for call in &paused {
            self.calls.retime(*call, |clock| clock.pause(now));
        }
        let (id, question) = self.emit_ask(call, request.method, request.params);
        let deadline = now + self.options.input_timeout;
        self.asks
            .requests
            .insert(id, (question, ServerRequest { id: request.id, via, deadline, paused }));
    }

    pub(super) fn reply(
        &mut self,
        via: Option<ExchangeId>,
        id: &RequestId,
        answer: Result<Object, RpcError>,
    ) {
        // A server that asks without reading does not get to fill our memory.
        let backed_up = self.urgent.len() > self.options.max_in_flight.saturating_mul(2);
        if backed_up || self.is_modern() || matches!(self.phase, Phase::Down) {
            return;
        }
        let mut frame = match answer {
            Ok(result) => Frame::result(id, &result, &Stamp::default()),
            Err(error) => Frame::error(Some(id), error),
        };
        if let Some(server) = self.server() {
            frame = frame.in_version(server.version);
        }
        self.urgent.push_back(Transmit::Finish { via, frame });
    }

    pub(super) fn request_cancelled(&mut self, now: Time, wire_id: &Json) {
        let wire_id = RequestId::from_json(wire_id);
        let found = self
            .asks
            .requests
            .iter()
            .find(|(_, (_, request))| Some(&request.id) == wire_id.as_ref());
        if let Some((id, _)) = found {
            self.drop_request(now, *id);
        }
    }

    pub(super) fn ask_timeouts(&mut self, now: Time) {
        while let Some((id, (_, request))) = self.asks.requests.first_key_value()
            && request.deadline <= now
        {
            if let Some(request) = self.drop_request(now, *id) {
                let error = RpcError::internal("the question was not answered in time");
                self.reply(request.via, &request.id, Err(error));
            }
        }
    }

    pub(super) fn withdraw_requests(&mut self, now: Time) {
        while let Some(id) = self.asks.requests.keys().next() {
            self.drop_request(now, *id);
        }
    }

    fn drop_request(&mut self, now: Time, id: AskId) -> Option<ServerRequest> {
        let (_, request) = self.asks.requests.remove(&id)?;
        self.unpause(now, &request);
        self.events.push_back(Event::Withdrawn(id));
        Some(request)
    }

    fn unpause(&mut self, now: Time, request: &ServerRequest) {
        for call in &request.paused {
            self.calls.retime(*call, |clock| clock.resume(now));
        }
    }

    pub(super) fn start_round(
        &mut self,
        now: Time,
        id: CallId,
        questions: Object,
        state: Option<String>,
    ) {
        if let Err(error) = self.check_round(id, &questions, state.is_some()) {
            return self.finish(now, id, Err(error));
        }
        let mut round = Round { state, ..Round::default() };
        for (key, question) in questions {
            let mut question = question.into_object().unwrap_or_default();
            let method = question.remove("method").and_then(Json::into_string).unwrap_or_default();
            let params = question.remove("params").and_then(Json::into_object).unwrap_or_default();
            let (ask, question) = self.emit_ask(Some(id), method, params);
            self.asks.inputs.insert(ask, (question, id, key.into_owned()));
            round.open.push(ask);
        }
        self.calls.retime(id, |clock| clock.pause(now));
        self.await_answers(now, id, round);
    }

    fn check_round(
        &mut self,
        id: CallId,
        questions: &Object,
        has_state: bool,
    ) -> Result<(), Error> {
        let (max_rounds, max_open) = (self.options.max_rounds, self.options.max_in_flight);
        let limit = |message| Err(Error::new(ErrorKind::Limit, message));
        if let Some(call) = self.calls.get(id) {
            call.rounds += 1;
            if call.rounds > max_rounds {
                return limit(format!(
                    "the server wants more than {max_rounds} input rounds; raise `max_rounds`"
                ));
            }
        }
        if self.asks.len() + questions.len() > max_open {
            return limit(format!(
                "the server has more than {max_open} open questions; raise `max_in_flight`"
            ));
        }
        if questions.is_empty() && !has_state {
            return Err(Error::new(
                ErrorKind::Protocol,
                "the server wants input but does not say which",
            ));
        }
        let own = self.calls.get(id).and_then(|call| call.capabilities.as_deref());
        let declared = own.unwrap_or(&self.options.capabilities);
        questions.iter().try_for_each(|(_, question)| {
            let method = question["method"].as_str().unwrap_or_default();
            let none = Object::new();
            match declared.missing_for(method, question["params"].as_object().unwrap_or(&none)) {
                Some(missing) if missing.is_empty() => Ok(()),
                _ => Err(unanswered(method, "this client did not declare that it can answer that")),
            }
        })
    }

    fn input_answered(
        &mut self,
        now: Time,
        id: CallId,
        ask: AskId,
        key: String,
        answer: Result<Object, Error>,
    ) {
        match answer {
            Err(error) => self.finish(now, id, Err(error)),
            Ok(answer) => {
                let Some(mut round) = self.calls.get(id).and_then(|call| call.round.take()) else {
                    return;
                };
                round.open.retain(|open| *open != ask);
                round.answers.insert(key, answer);
                self.await_answers(now, id, *round);
            }
        }
    }

    fn await_answers(&mut self, now: Time, id: CallId, round: Round) {
        if round.open.is_empty() {
            self.calls.retime(id, |clock| clock.resume(now));
            self.round_answered(now, id, round);
        } else if let Some(call) = self.calls.get(id) {
            call.round = Some(Box::new(round));
        }
    }

    pub(super) fn withdraw(&mut self, asks: &[AskId]) {
        let open = asks.iter().filter(|id| self.asks.inputs.remove(id).is_some());
        self.events.extend(open.map(|id| Event::Withdrawn(*id)));
    }

    fn emit_ask(
        &mut self,
        call: Option<CallId>,
        method: String,
        params: Object,
    ) -> (AskId, Question) {
        self.asks.last += 1;
        let id = AskId(self.asks.last);
        let fields =
            params["requestedSchema"]["properties"].as_object().into_iter().flat_map(Object::iter);
        let defaults = fields
            .filter_map(|(name, field)| Some((String::from(name), field.get("default")?.clone())));
        let question = Question { method: method.clone(), defaults: defaults.collect() };
        self.events.push_back(Event::Ask(Ask { id, call, method, params }));
        (id, question)
    }

    /// Whether the client declared what a standard question needs. `None` for any other method.
    fn can_answer(&self, method: &str, params: &Object) -> Option<bool> {
        self.options.capabilities.missing_for(method, params).map(|missing| missing.is_empty())
    }

    /// The error for a standard question that the client did not declare, in whole or in part.
    fn undeclared(&self, method: &str) -> RpcError {
        let declared = &self.options.capabilities;
        match method {
            method::ELICIT if declared.elicitation.is_some() => {
                RpcError::invalid_params("the client did not declare this mode of elicitation")
            }
            method::SAMPLE if declared.sampling.is_some() => {
                RpcError::invalid_params("the client did not declare sampling with tools")
            }
            _ => RpcError::method_not_found(method),
        }
    }

    fn fit_answer(&self, question: Question, mut result: Object) -> Object {
        if result["action"] == "accept" && !question.defaults.is_empty() {
            result.update("content", |content| {
                for (name, default) in question.defaults {
                    if !content.has(&name) {
                        content.insert(name, default);
                    }
                }
            });
        }
        if let Some(server) = self.server() {
            server.version.fit_result(&question.method, &mut result);
        }
        result
    }
}

fn unanswered(method: &str, why: &str) -> Error {
    Error::new(ErrorKind::Unanswered, format!("the server asked for `{method}`, but {why}"))
}
