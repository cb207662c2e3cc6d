//! A server's questions: elicitation, sampling, roots, and whatever an extension adds.
//!
//! A legacy server asks with a request of its own, and gets a response. A modern server ends a
//! call's exchange with a *round* of questions, and the call is sent again with all their answers.
//! The owner sees each question as one [`Event::Ask`], which it answers or which is withdrawn.
//! Meanwhile the clock of the call that it belongs to stands still.

mod question;

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use mcp_proto::{
    Charge, Frame, Json, Object, Request, RequestId, RpcError, Stamp, method,
    types::ClientCapabilities,
};

use self::question::Question;
use super::{
    calls::{Calls, Ended, InputRequired, Owner},
    connection::Connection,
    event::{Ask, AskId, Event},
    outbox::Outbox,
};
use crate::{CallId, Error, ErrorKind, ExchangeId, Time, Transmit};

#[derive(Debug, Default)]
pub(super) struct QuestionsState {
    last_id: u64,
    /// All have the same timeout, so the first is also the first to expire.
    requests: BTreeMap<AskId, ServerRequest>,
    inputs: BTreeMap<AskId, RoundInput>,
    rounds: BTreeMap<CallId, Round>,
}

/// A legacy server's question.
#[derive(Debug)]
struct ServerRequest {
    question: Question,
    id: RequestId,
    via: Option<ExchangeId>,
    /// The call on whose exchange it came.
    call: Option<CallId>,
    deadline: Time,
    paused: Vec<CallId>,
    _charge: Charge,
}

/// A modern server's question, which has this key in the round of this call.
#[derive(Debug)]
struct RoundInput {
    question: Question,
    call: CallId,
    key: String,
}

/// An input round whose answers are being collected.
#[derive(Debug)]
struct Round {
    asks: Vec<AskId>,
    unanswered: usize,
    answers: Object,
    state: Option<String>,
}

impl QuestionsState {
    /// How many questions are open.
    pub(super) fn len(&self) -> usize {
        self.requests.len() + self.inputs.len()
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.requests.first_key_value().map(|(_, request)| request.deadline)
    }
}

/// The open questions, with the parts that they act on.
pub(super) struct Questions<'a> {
    pub(super) now: Time,
    pub(super) state: &'a mut QuestionsState,
    pub(super) connection: &'a Connection,
    pub(super) calls: &'a mut Calls,
    pub(super) out: &'a mut Outbox,
}

/// These methods serve both eras.
impl Questions<'_> {
    fn ask(&mut self, call: Option<CallId>, method: String, params: Object) -> (AskId, Question) {
        self.state.last_id += 1;
        let (id, question) = (AskId(self.state.last_id), Question::new(&method, &params));
        self.out.emit(Event::Ask(Ask { id, call, method, params }));
        (id, question)
    }

    /// Withdraws the open questions of a call that has ended.
    ///
    /// A legacy server withdraws its own, but on the exchange that they came by. Nobody reads that
    /// once its call has failed. A call that is cancelled takes its questions with it, so they are
    /// not refused as well: a refusal could overtake the cancellation, and let the tool go on.
    pub(super) fn call_ended(&mut self, ended: &Ended) {
        for id in self.state.rounds.remove(&ended.id).into_iter().flat_map(|round| round.asks) {
            if self.state.inputs.remove(&id).is_some() {
                self.out.emit(Event::Withdrawn(id));
            }
        }
        if ended.outcome.is_err() {
            let own = self.state.requests.iter().filter(|(_, it)| it.call == Some(ended.id));
            for ask in own.map(|(ask, _)| *ask).collect::<Vec<_>>() {
                match ended.call.is_sent() {
                    true => drop(self.withdraw_request(ask)),
                    false => self.give_up(ask, "the call that the question belongs to has ended"),
                }
            }
        }
    }

    /// Passes an answer on. A round has no way to carry an error, so one ends the round's call.
    pub(super) fn answer(&mut self, id: AskId, answer: Result<Object, RpcError>) -> Option<Ended> {
        let version = self.connection.version();
        if let Some(request) = self.take_request(id) {
            let answer = answer.map(|result| request.question.fit(result, version));
            self.reply(request.via, &request.id, answer);
            return None;
        }
        let RoundInput { question, call, key } = self.state.inputs.remove(&id)?;
        match answer {
            Ok(result) => {
                let round = self.state.rounds.get_mut(&call)?;
                round.answers.insert(key, question.fit(result, version));
                round.unanswered -= 1;
                self.continue_if_answered(call);
                None
            }
            Err(error) => {
                self.calls.end(call, Err(unanswered(&question.method, &error.message)), self.out)
            }
        }
    }
}

/// These methods take a legacy server's requests.
impl Questions<'_> {
    pub(super) fn handle_request(&mut self, via: Option<ExchangeId>, request: Request) {
        if self.is_stray(&request) {
            return self
                .out
                .emit(Event::Noise(format!("a stray request for `{}`", request.method)));
        }
        let options = self.connection.options();
        // This is `None` for a method that is not one of the standard questions.
        let missing = options.capabilities.missing_for(&request.method, &request.params);
        let answer = match missing {
            _ if self.connection.is_down() => return,
            _ if request.method == method::PING => Ok(Object::new()),
            Some(missing) if !missing.is_empty() => {
                Err(undeclared(&options.capabilities, &request.method))
            }
            _ if self.state.len() >= options.max_in_flight => {
                Err(RpcError::internal("the client has too many open questions"))
            }
            _ => match self.out.pay(weight(&request)) {
                Ok(charge) => return self.open_request(via, request, missing.is_some(), charge),
                Err(shortage) => Err(RpcError::internal(format!("the question {shortage}"))),
            },
        };
        self.reply(via, &request.id, answer);
    }

    fn is_stray(&self, request: &Request) -> bool {
        // An answer to an echo of our own request would be echoed too, and would then pass for
        // the server's.
        let is_ours = |id| self.calls.sent_as(ExchangeId(id), &request.method).is_some();
        let is_echo = request.id.as_u64().is_some_and(is_ours) && request.method != method::PING;
        is_echo
            || matches!(request.method.as_str(), method::DISCOVER | method::INITIALIZE)
            || self.connection.is_modern()
    }

    fn open_request(
        &mut self,
        via: Option<ExchangeId>,
        request: Request,
        pauses: bool,
        charge: Charge,
    ) {
        let call = via.and_then(|exchange| self.calls.by_exchange(exchange));
        let paused = match call {
            _ if !pauses => Vec::new(),
            Some(call) => Vec::from([call]),
            // It may belong to any of them.
            None => self.calls.select(|call| call.owner == Owner::User && call.is_sent()),
        };
        for call in &paused {
            self.calls.change_clock(*call, |clock| clock.pause(self.now));
        }
        let (ask, question) = self.ask(call, request.method, request.params);
        let deadline = self.now + self.connection.options().input_timeout;
        let request = ServerRequest {
            question,
            id: request.id,
            via,
            call,
            deadline,
            paused,
            _charge: charge,
        };
        self.state.requests.insert(ask, request);
    }

    pub(super) fn reply(
        &mut self,
        via: Option<ExchangeId>,
        id: &RequestId,
        answer: Result<Object, RpcError>,
    ) {
        let connection = self.connection;
        // A server that asks without reading does not get to fill our memory.
        let is_backed_up =
            self.out.backlog() > connection.options().max_in_flight.saturating_mul(2);
        if is_backed_up || connection.is_modern() || connection.is_down() {
            return;
        }
        let mut frame = match answer {
            Ok(result) => Frame::result(id, &result, &Stamp::default()),
            Err(error) => Frame::error(Some(id), error),
        };
        if let Some(version) = connection.version() {
            frame = frame.in_version(version);
        }
        // The server chooses how long an id is, and with it the least size of an answer.
        if frame.weight() >= Charge::STEP {
            let long_id = Some(id.weight()).filter(|it| *it >= Charge::STEP).unwrap_or(0);
            let Ok(charge) = self.out.pay(long_id) else { return };
            charge.force(frame.weight().saturating_sub(long_id));
            frame = frame.paid_by(charge);
        }
        self.out.send(Transmit::finish(via, frame));
    }

    /// Withdraws the request that the server has cancelled.
    pub(super) fn handle_cancelled(&mut self, id: &RequestId) {
        if let Some((ask, _)) = self.state.requests.iter().find(|(_, request)| request.id == *id) {
            self.withdraw_request(*ask);
        }
    }

    pub(super) fn handle_timeout(&mut self) {
        while let Some((ask, request)) = self.state.requests.first_key_value()
            && request.deadline <= self.now
        {
            self.give_up(*ask, "the question was not answered in time");
        }
    }

    /// Withdraws a request that the server may still be waiting on.
    fn give_up(&mut self, ask: AskId, why: &str) {
        if let Some(request) = self.withdraw_request(ask) {
            self.reply(request.via, &request.id, Err(RpcError::internal(why)));
        }
    }

    /// Withdraws every request, since the server no longer waits for the answers.
    pub(super) fn withdraw_requests(&mut self) {
        while let Some((ask, _)) = self.state.requests.first_key_value() {
            self.withdraw_request(*ask);
        }
    }

    fn withdraw_request(&mut self, ask: AskId) -> Option<ServerRequest> {
        self.take_request(ask).inspect(|_| self.out.emit(Event::Withdrawn(ask)))
    }

    fn take_request(&mut self, ask: AskId) -> Option<ServerRequest> {
        let request = self.state.requests.remove(&ask)?;
        for call in &request.paused {
            self.calls.change_clock(*call, |clock| clock.resume(self.now));
        }
        Some(request)
    }
}

/// These methods take a modern server's input rounds.
impl Questions<'_> {
    /// Asks the questions of a round, or ends its call if they cannot be answered.
    pub(super) fn start_round(&mut self, call: CallId, input: InputRequired) -> Option<Ended> {
        if let Some(error) = self.refuse_round(call, &input) {
            return self.calls.end(call, Err(error), self.out);
        }
        let mut asks = Vec::new();
        for (key, request) in input.questions {
            let mut request = request.into_object().unwrap_or_default();
            let method = request.remove("method").and_then(Json::into_string).unwrap_or_default();
            let params = request.remove("params").and_then(Json::into_object).unwrap_or_default();
            let (ask, question) = self.ask(Some(call), method, params);
            self.state.inputs.insert(ask, RoundInput { question, call, key: key.into_owned() });
            asks.push(ask);
        }
        let round =
            Round { unanswered: asks.len(), asks, answers: Object::new(), state: input.state };
        self.state.rounds.insert(call, round);
        self.calls.change_clock(call, |clock| clock.pause(self.now));
        self.continue_if_answered(call);
        None
    }

    /// Why a round cannot be answered, if it cannot.
    fn refuse_round(&self, call: CallId, input: &InputRequired) -> Option<Error> {
        let (call, options) = (self.calls.get(call)?, self.connection.options());
        let (max_rounds, max_open) = (options.max_rounds, options.max_in_flight);
        if call.rounds() > max_rounds {
            let message =
                format!("the server wants more than {max_rounds} input rounds; raise `max_rounds`");
            return Some(Error::new(ErrorKind::Limit, message));
        }
        if self.state.len() + input.questions.len() > max_open {
            let message = format!(
                "the server has more than {max_open} open questions; raise `max_in_flight`"
            );
            return Some(Error::new(ErrorKind::Limit, message));
        }
        if input.questions.is_empty() && input.state.is_none() {
            let message = "the server wants input but does not say which";
            return Some(Error::new(ErrorKind::Protocol, message));
        }
        let (declared, none) =
            (call.capabilities().unwrap_or(&options.capabilities), Object::new());
        input.questions.iter().find_map(|(_, request)| {
            let method = request["method"].as_str().unwrap_or_default();
            match declared.missing_for(method, request["params"].as_object().unwrap_or(&none)) {
                Some(missing) if missing.is_empty() => None,
                _ => {
                    Some(unanswered(method, "this client did not declare that it can answer that"))
                }
            }
        })
    }

    fn continue_if_answered(&mut self, call: CallId) {
        if self.state.rounds.get(&call).is_some_and(|round| round.unanswered == 0)
            && let Some(round) = self.state.rounds.remove(&call)
        {
            self.calls.change_clock(call, |clock| clock.resume(self.now));
            self.calls.continue_with(self.now, call, round.answers, round.state);
        }
    }
}

/// What an open question holds. A form's defaults are copied.
fn weight(request: &Request) -> usize {
    request.id.weight() + 2 * (request.method.len() + request.params.weight())
}

/// The error for a standard question that the client did not declare, in whole or in part.
fn undeclared(declared: &ClientCapabilities, method: &str) -> RpcError {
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

fn unanswered(method: &str, why: &str) -> Error {
    Error::new(ErrorKind::Unanswered, format!("the server asked for `{method}`, but {why}"))
}
