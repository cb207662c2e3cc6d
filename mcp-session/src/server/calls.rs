//! A call's way through the server: waiting, running, and ending exactly once.

use alloc::{boxed::Box, format, sync::Arc, vec::Vec};

use mcp_proto::{
    Frame, Notification, Object, RequestId, RpcError, meta, method,
    types::{LogMessage, Progress},
};

use super::{
    Event, Inputs, Outcome, Request, Run, Session, outbox::ReplyTo, state::input_required,
};
use crate::{CallId, Cancellation, Canceller, Time};

#[derive(Debug)]
pub(super) struct Call {
    pub(super) to: ReplyTo,
    pub(super) request: Arc<Request>,
    pub(super) inputs: Inputs,
    pub(super) rounds: u32,
    state: State,
    timer: Time,
    last_progress: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Waiting,
    Running,
    /// A legacy client has yet to answer its questions.
    Asking,
    /// It has ended for the client, but its handler has not returned.
    Cancelled,
}

impl Call {
    pub(super) fn answers_to(&self, id: &RequestId) -> bool {
        self.state != State::Cancelled && self.to.id == *id
    }
}

impl Session {
    /// Takes the outcome of a [`Run`]. That of a call which was cancelled is dropped.
    pub fn finish(&mut self, now: Time, id: CallId, outcome: Outcome) {
        match (self.calls.get(&id).map(|call| (call.state, call.request.version)), outcome) {
            (Some((State::Running, version)), Outcome::Ask(inputs)) if !version.is_modern() => {
                self.ask_legacy(now, id, inputs);
            }
            (Some((State::Running, _)), outcome) => self.conclude(now, id, outcome),
            (Some((State::Cancelled, _)), _) => drop(self.remove(id)),
            _ => {}
        }
        self.settle(now);
    }

    /// Reports a call's progress, if the client asked for it and it has grown.
    pub fn progress(&mut self, id: CallId, progress: Progress) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let token = &call.request.params["_meta"][meta::PROGRESS_TOKEN];
        if RequestId::from_json(token).is_some() && progress.progress.as_f64() > call.last_progress
        {
            call.last_progress = progress.progress.as_f64();
            let params = Object::from(progress).with(meta::PROGRESS_TOKEN, token.clone());
            self.notify(id, Notification::new(method::PROGRESS, params));
        }
    }

    /// Sends a log message for a call, if the client asked for its level.
    pub fn log(&mut self, id: CallId, message: LogMessage) {
        let Some(request) = self.calls.get(&id).map(|call| &call.request) else { return };
        let least =
            if request.version.is_modern() { request.log_level() } else { Some(self.log_level) };
        if least.is_some() && message.level.severity() >= least {
            self.notify(id, Notification::new(method::LOG, message.into()));
        }
    }

    /// Sends a notification as part of a running call. It is dropped if the client is not reading.
    pub fn notify(&mut self, id: CallId, mut notification: Notification) {
        if let Some(call) = self.calls.get(&id).filter(|call| call.state == State::Running) {
            let version = call.request.version;
            version.fit_params(&notification.method, &mut notification.params);
            let frame = Frame::notification(&notification.method, notification.params);
            self.outbox.push_if_room(call.to.via, frame.in_version(version));
        }
    }

    pub(super) fn admit(&mut self, to: ReplyTo, request: Request, inputs: Inputs) {
        let id = CallId(self.new_id());
        let (request, last_progress) = (Arc::new(request), f64::NEG_INFINITY);
        let call = Call {
            to,
            request,
            inputs,
            rounds: 0,
            state: State::Waiting,
            timer: Time::NEVER,
            last_progress,
        };
        self.calls.insert(id, Box::new(call));
        self.waiting.insert(id);
    }

    pub(super) fn start_waiting(&mut self, now: Time) {
        while self.running < self.options.max_concurrency.max(1)
            && let Some(&id) = self.waiting.first()
        {
            self.enter(id, State::Running, now + self.options.call_timeout);
            if let Some(call) = self.calls.get_mut(&id) {
                let (request, inputs) = (call.request.clone(), core::mem::take(&mut call.inputs));
                self.events.push_back(Event::Run(Run { id, via: call.to.via, request, inputs }));
            }
        }
    }

    /// Moves a call to a state, keeping the indexes true.
    pub(super) fn enter(&mut self, id: CallId, state: State, timer: Time) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let has_handler = |state| usize::from(matches!(state, State::Running | State::Cancelled));
        self.running = self.running + has_handler(state) - has_handler(call.state);
        if call.state == State::Waiting {
            self.waiting.remove(&id);
        }
        self.waiting.extend((state == State::Waiting).then_some(id));
        self.timers.remove(&(call.timer, id));
        self.timers.extend((timer != Time::NEVER).then_some((timer, id)));
        let was_asking = call.state == State::Asking;
        (call.state, call.timer) = (state, timer);
        if was_asking {
            self.withdraw_questions(id);
        }
    }

    fn remove(&mut self, id: CallId) -> Option<Box<Call>> {
        // The one state that is in no index.
        self.enter(id, State::Asking, Time::NEVER);
        self.calls.remove(&id)
    }

    /// Ends a call that has no running handler, or whose handler gave this outcome.
    pub(super) fn conclude(&mut self, now: Time, id: CallId, outcome: Outcome) {
        let Some(call) = self.remove(id) else { return };
        let Call { to, request, .. } = *call;
        let version = request.version;
        let result = match outcome {
            Outcome::Result(mut result) => {
                version.fit_result(&request.method, &mut result);
                result
            }
            Outcome::Error(error) => return self.respond(&to, &request, Err(error)),
            Outcome::Ask(inputs) if request.takes_input() => {
                input_required(now, &self.options, &request, &inputs)
            }
            Outcome::Task(task) if request.method == method::CALL_TOOL => {
                match request.check_tasks() {
                    Ok(()) => Object::from(*task).with("resultType", "task"),
                    Err(error) => return self.respond(&to, &request, Err(error)),
                }
            }
            Outcome::Ask(_) | Outcome::Task(_) => {
                let message = format!("`{}` must end with a result or an error", request.method);
                return self.respond(&to, &request, Err(RpcError::internal(message)));
            }
        };
        // Large arguments make room for the frame.
        drop(request);
        self.send_result(&to, version, &result);
    }

    /// Ends a call for the client, with an error or in silence, and tells any handler.
    fn cancel(&mut self, now: Time, id: CallId, cause: &Cancellation, error: Option<RpcError>) {
        let Some(call) = self.calls.get(&id).filter(|call| call.state != State::Cancelled) else {
            return;
        };
        let (to, request) = (call.to.clone(), call.request.clone());
        if call.state == State::Running {
            self.enter(id, State::Cancelled, now + self.options.cancel_grace);
            self.events.push_back(Event::Cancelled(id, cause.clone()));
        } else if self.remove(id).is_some_and(|call| call.rounds > 0) {
            self.events.push_back(Event::Unanswered(id, cause.clone()));
        }
        match error {
            Some(error) => self.respond(&to, &request, Err(error)),
            None => self.outbox.settle(to.via, to.batch, None),
        }
    }

    pub(super) fn cancel_where(
        &mut self,
        now: Time,
        cause: &Cancellation,
        chosen: impl Fn(&ReplyTo) -> bool,
    ) {
        let ids: Vec<_> =
            self.calls.iter().filter(|(_, call)| chosen(&call.to)).map(|(id, _)| *id).collect();
        ids.into_iter().for_each(|id| self.cancel(now, id, cause, None));
        self.drop_streams(chosen);
    }

    pub(super) fn call_timeouts(&mut self, now: Time) {
        while let Some(&(time, id)) = self.timers.first()
            && time <= now
        {
            let (limit, name) = match self.calls.get(&id).map(|call| call.state) {
                Some(State::Running) => (self.options.call_timeout, "call_timeout"),
                Some(State::Asking) => (self.options.input_timeout, "input_timeout"),
                _ => {
                    self.abort(id);
                    continue;
                }
            };
            let reason = format!("the call took more than {limit:?}; raise the server's `{name}`");
            self.cancel(
                now,
                id,
                &Cancellation::new(Canceller::Deadline, &reason),
                Some(RpcError::internal(reason)),
            );
        }
    }

    pub(super) fn abort_all(&mut self, now: Time) {
        let reason = "the server shut down before the call finished; raise its `shutdown_timeout`";
        while let Some(&id) = self.calls.keys().next() {
            self.cancel(
                now,
                id,
                &Cancellation::new(Canceller::Close, reason),
                Some(RpcError::internal(reason)),
            );
            self.abort(id);
        }
    }

    fn abort(&mut self, id: CallId) {
        if self.remove(id).is_some() {
            self.events.push_back(Event::Abort(id));
        }
    }
}
