//! A call's way through the server: waiting, running, asking, and ending exactly once.

use alloc::{boxed::Box, format, string::String, sync::Arc};

use mcp_proto::{
    ErrorCode, Frame, Notification, Object, RequestId, RpcError, meta, method,
    types::{LogMessage, Progress},
};

use super::{
    event::{Event, Outcome, Run},
    inputs::{Inputs, weight},
    observer::Observation,
    outbox::ReplyTo,
    output::Output,
    own::Own,
    questions::Questions,
    request::Request,
    state::input_required,
    table::{Call, State, Table},
};
use crate::{CallId, Cancellation, Canceller, Time, telemetry::id_text};

const INPUT_ENDED: &str = "the call needs an answer from the client, whose input has ended";

/// The calls of one connection.
#[derive(Debug, Default)]
pub(super) struct Calls {
    table: Table,
    pub(super) questions: Questions,
    /// Calls and the requests sent to the client are numbered in one row.
    last_id: u64,
    input_ended: bool,
    /// Whether any call has been one of the session's own. If not, none need be looked up.
    owns: bool,
}

impl Calls {
    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    pub(super) fn entries(&self) -> usize {
        self.table.entries() + self.questions.entries()
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.table.next_timer().map(|(time, _)| time)
    }

    pub(super) fn is_running(&self, id: CallId) -> bool {
        self.table.get(id).is_some_and(|call| call.state() == State::Running)
    }

    /// How many calls a cancellation of this request could mean.
    pub(super) fn named(&self, id: &RequestId) -> usize {
        self.table.select(|call| call.state() != State::Cancelled && call.to.id == *id).len()
    }

    pub(super) fn admit(
        &mut self,
        now: Time,
        out: &mut Output,
        to: ReplyTo,
        request: Request,
        inputs: Inputs,
        own: Option<Own>,
    ) -> CallId {
        self.last_id += 1;
        let id = CallId(self.last_id);
        let is_urgent = own.as_ref().map_or_else(|| request.cancels_task(), |it| !it.is_barrier());
        self.owns |= own.is_some();
        self.table.insert(id, to, request, inputs, own);
        if is_urgent {
            self.start(now, out, id);
        }
        id
    }

    pub(super) fn is_barrier(&self, id: CallId) -> bool {
        self.table.is_barrier(id)
    }

    /// The kind and the request of a call that the session answers itself.
    #[inline]
    pub(super) fn own(&self, id: CallId) -> Option<(&Own, &Request)> {
        let call = self.owns.then(|| self.table.get(id))??;
        Some((call.own.as_ref()?, &call.request))
    }

    /// Takes out such a call, for the session to end.
    pub(super) fn take_own(&mut self, id: CallId) -> Option<(Own, ReplyTo, Arc<Request>)> {
        let Call { own, to, request, .. } = *self.table.remove(id)?;
        request.release_reply();
        Some((own?, to, request))
    }

    /// Fails the legacy calls that have been waiting behind a barrier.
    pub(super) fn refuse_legacy_after(
        &mut self,
        now: Time,
        out: &mut Output,
        barrier: CallId,
        error: &RpcError,
    ) {
        let waits =
            |call: &Call| call.state() == State::Waiting && !call.request.version.is_modern();
        for id in self.table.select(waits).into_iter().filter(|id| *id > barrier) {
            self.conclude(now, out, id, Outcome::Error(error.clone()));
        }
    }

    pub(super) fn start_waiting(&mut self, now: Time, out: &mut Output) {
        while let Some(id) = self.table.next_waiting(out.options.max_concurrency.max(1)) {
            self.start(now, out, id);
        }
    }

    pub(super) fn progress(&mut self, out: &mut Output, id: CallId, progress: Progress) {
        let Some(call) = self.table.get_mut(id) else { return };
        let token = &call.request.params["_meta"][meta::PROGRESS_TOKEN];
        if RequestId::from_json(token).is_some() && progress.progress.as_f64() > call.last_progress
        {
            call.last_progress = progress.progress.as_f64();
            let params = Object::from(progress).with(meta::PROGRESS_TOKEN, token.clone());
            self.notify(out, id, Notification::new(method::PROGRESS, params));
        }
    }

    pub(super) fn log(
        &self,
        out: &mut Output,
        id: CallId,
        message: LogMessage,
        legacy_level: usize,
    ) {
        let Some(Call { request, .. }) = self.table.get(id) else { return };
        let least =
            if request.version.is_modern() { request.log_level() } else { Some(legacy_level) };
        if least.is_some() && message.level.severity() >= least {
            self.notify(out, id, Notification::new(method::LOG, message.into()));
        }
    }

    pub(super) fn notify(&self, out: &mut Output, id: CallId, mut notification: Notification) {
        if let Some(call) = self.table.get(id).filter(|call| call.state() == State::Running) {
            let version = call.request.version;
            version.fit_params(&notification.method, &mut notification.params);
            let frame = Frame::notification(&notification.method, notification.params);
            out.outbox.push_if_room(call.to.via, frame.in_version(version));
        }
    }

    pub(super) fn finish(&mut self, now: Time, out: &mut Output, id: CallId, outcome: Outcome) {
        let call = self.table.get(id).inspect(|call| call.request.release_reply());
        match (call.map(|call| (call.state(), call.request.version)), outcome) {
            (Some((State::Running, version)), Outcome::Ask(inputs)) if !version.is_modern() => {
                self.ask(now, out, id, inputs);
            }
            (Some((State::Running, _)), outcome) => self.conclude(now, out, id, outcome),
            (Some((State::Cancelled, _)), _) => drop(self.table.remove(id)),
            _ => {}
        }
    }

    /// Takes a legacy client's response to one of the server's requests.
    pub(super) fn answer(
        &mut self,
        now: Time,
        out: &mut Output,
        id: Option<&RequestId>,
        outcome: Result<Object, RpcError>,
    ) {
        let Some(open) = self.questions.answered(id) else { return };
        if let (Some(call), Some(id)) = (self.table.get(open.call), id) {
            out.observe(call.to.serial, |policy| {
                Observation::Answered(open.key.clone(), id_text(id), policy.response(&outcome))
            });
        }
        match (self.table.get_mut(open.call), outcome) {
            (Some(call), Ok(result)) => {
                if let Err(shortage) = call.request.charge.grow(weight(&open.key, &result)) {
                    let message = format!("the answer to `{}` {shortage}", open.key);
                    return self.fail_unanswered(now, out, open.call, message);
                }
                call.inputs.get_or_insert_default().record(open.key, Some(open.digest), result);
                self.resume_if_answered(open.call);
            }
            (_, Err(error)) => {
                // Whoever shows this error adds its code, so the client's is named only if it differs.
                let code = (error.code != ErrorCode::INTERNAL_ERROR)
                    .then(|| format!(" (error {})", error.code.0));
                let (key, code, words) = (&open.key, code.unwrap_or_default(), &error.message);
                let message = format!("the client could not answer `{key}`{code}: {words:.2000}");
                self.fail_unanswered(now, out, open.call, message);
            }
            (None, _) => {}
        }
    }

    /// Fails the calls that wait for an answer, and those that come to.
    pub(super) fn end_input(&mut self, now: Time, out: &mut Output) {
        self.input_ended = true;
        for id in self.questions.calls() {
            self.fail_unanswered(now, out, id, INPUT_ENDED.into());
        }
    }

    /// Ends some calls in silence, since the client has given them up.
    pub(super) fn cancel_where(
        &mut self,
        now: Time,
        out: &mut Output,
        cause: &Cancellation,
        chosen: impl Fn(&ReplyTo) -> bool,
    ) {
        for id in self.table.select(|call| chosen(&call.to)) {
            self.cancel(now, out, id, cause, false);
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Time, out: &mut Output) {
        while let Some((_, id)) = self.table.next_timer().filter(|(time, _)| *time <= now) {
            let (limit, name) = match self.table.get(id).map(Call::state) {
                Some(State::Running) => (out.options.call_timeout, "call_timeout"),
                Some(State::Asking) => (out.options.input_timeout, "input_timeout"),
                _ => {
                    self.abort(out, id);
                    continue;
                }
            };
            let reason = format!("the call took more than {limit:?}; raise the server's `{name}`");
            self.cancel(now, out, id, &Cancellation::new(Canceller::Deadline, reason), true);
        }
    }

    pub(super) fn abort_all(&mut self, now: Time, out: &mut Output) {
        let reason = "the server shut down before the call finished; raise its `shutdown_timeout`";
        for id in self.table.select(|_| true) {
            self.cancel(now, out, id, &Cancellation::new(Canceller::Close, reason), true);
            self.abort(out, id);
        }
    }

    fn start(&mut self, now: Time, out: &mut Output, id: CallId) {
        if let Some(call) = self.table.enter(id, State::Running, now + out.options.call_timeout) {
            let (request, inputs) = (call.request.clone(), call.inputs.take().unwrap_or_default());
            out.events.push_back(Event::Run(Run { id, via: call.to.via, request, inputs }));
        }
    }

    /// Starts an input round of a legacy call, whose questions are sent as requests.
    fn ask(&mut self, now: Time, out: &mut Output, id: CallId, mut inputs: Inputs) {
        let Some(call) = self.table.get_mut(id) else { return };
        call.rounds += 1;
        let limit = out.options.max_rounds;
        if self.input_ended {
            return self.fail_unanswered(now, out, id, INPUT_ENDED.into());
        } else if call.rounds > limit {
            let message =
                format!("more than {limit} input rounds; raise the server's `max_rounds`");
            return self.fail_unanswered(now, out, id, message);
        }
        let wanted = core::mem::take(&mut inputs.wanted);
        call.inputs = Some(inputs);
        if let Some(call) = self.table.enter(id, State::Asking, now + out.options.input_timeout) {
            for question in wanted {
                self.last_id += 1;
                self.questions.ask(out, (id, call), self.last_id, question);
            }
        }
        self.resume_if_answered(id);
    }

    fn resume_if_answered(&mut self, id: CallId) {
        if !self.questions.any_of(id) {
            self.table.enter(id, State::Waiting, Time::NEVER);
        }
    }

    fn fail_unanswered(&mut self, now: Time, out: &mut Output, id: CallId, message: String) {
        if self.table.get(id).is_some() {
            let cause = Cancellation::new(Canceller::Server, &message);
            out.events.push_back(Event::Unanswered(id, cause));
            self.conclude(now, out, id, Outcome::Error(RpcError::internal(message)));
        }
    }

    /// Ends a call that has no running handler, or whose handler gave this outcome.
    fn conclude(&mut self, now: Time, out: &mut Output, id: CallId, outcome: Outcome) {
        let Some(call) = self.remove(out, id) else { return };
        let Call { to, request, .. } = *call;
        let version = request.version;
        let result = match outcome {
            Outcome::Result(mut result) => {
                version.fit_result(&request.method, &mut result);
                Ok(result)
            }
            Outcome::Error(error) => {
                self.questions.await_elicitations(out, version, &error);
                Err(error)
            }
            Outcome::Ask(inputs) if request.takes_input() => {
                Ok(input_required(now, &out.options, &request, &inputs))
            }
            Outcome::Task(task) if request.method == method::CALL_TOOL => {
                request.check_tasks().map(|()| Object::from(*task).with("resultType", "task"))
            }
            Outcome::Ask(_) | Outcome::Task(_) => {
                let message = format!("`{}` must end with a result or an error", request.method);
                Err(RpcError::internal(message))
            }
        };
        match result {
            Ok(result) => {
                // Large arguments make room for the frame.
                drop(request);
                out.send_result(&to, version, &result);
            }
            Err(error) => out.respond(&to, &request, Err(error)),
        }
    }

    /// Ends a call for the client, with an error if it is to be told, and tells any handler.
    fn cancel(
        &mut self,
        now: Time,
        out: &mut Output,
        id: CallId,
        cause: &Cancellation,
        tell: bool,
    ) {
        let Some(call) = self.table.get(id).filter(|call| call.state() != State::Cancelled) else {
            return;
        };
        let (to, request) = (call.to.clone(), call.request.clone());
        if call.state() == State::Running {
            self.table.enter(id, State::Cancelled, now + out.options.cancel_grace);
            out.events.push_back(Event::Cancelled(id, cause.clone()));
        } else if self.remove(out, id).is_some_and(|call| call.rounds > 0) {
            out.events.push_back(Event::Unanswered(id, cause.clone()));
        }
        match tell {
            true => out.respond(&to, &request, Err(RpcError::internal(&cause.reason))),
            false => {
                out.note_ending(|policy| policy.error(&cause.clone().into()));
                out.observe_end(to.serial);
                out.outbox.settle(to.via, to.batch, None);
            }
        }
    }

    fn abort(&mut self, out: &mut Output, id: CallId) {
        out.events.extend(self.table.remove(id).map(|_| Event::Abort(id)));
    }

    fn remove(&mut self, out: &mut Output, id: CallId) -> Option<Box<Call>> {
        let call = self.table.remove(id)?;
        if call.state() == State::Asking {
            self.questions.withdraw(&mut out.outbox, id, &call);
        }
        Some(call)
    }
}
