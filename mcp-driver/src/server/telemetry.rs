//! Tracing a server's requests, its questions, its tasks and its connections.

use std::{collections::BTreeMap, sync::Arc};

use mcp_proto::{ErrorCode, Notification, Object};
use mcp_session::{
    Error, ErrorKind, Time,
    server::{Inputs, Observation, Outcome, Session},
    telemetry::{Ending, Fault, LinkFacts, Role},
};

use super::state::{Call, Scope};
use crate::{
    BoxFuture, Clock, Transport,
    telemetry::{Kind, Recorder, Trace, around, is_observed},
};

/// The traces of one connection. Without a subscriber it is empty.
#[derive(Default)]
pub(super) struct Traces(Option<Box<Observed>>);

struct Observed {
    recorder: Arc<Recorder>,
    clock: Clock,
    /// By the serial numbers of their requests.
    open: BTreeMap<u64, Arc<Trace>>,
    /// When the first request of a session came.
    began: Option<Time>,
    link: LinkFacts,
    fault: Option<Fault>,
}

impl Traces {
    /// Has the session report its requests from now on, if there is a subscriber.
    #[inline]
    pub(super) fn follow(&mut self, scope: &Scope, session: &mut Session) {
        if is_observed() && self.0.is_none() {
            let (recorder, clock) = (scope.server.0.recorder.clone(), scope.clock.clone());
            session.observe(recorder.policy.clone());
            let (open, began, link, fault) = Default::default();
            self.0 = Some(Box::new(Observed { recorder, clock, open, began, link, fault }));
        }
    }

    #[cold]
    pub(super) fn handle(&mut self, link: &dyn Transport, serial: u64, seen: Observation) {
        let Some(this) = self.0.as_deref_mut() else { return };
        let (recorder, clock) = (&this.recorder, &this.clock);
        match seen {
            Observation::Began(operation, version) => {
                let facts = link.facts();
                if this.began.is_none() && facts.is_session() {
                    this.began = Recorder::start(clock);
                }
                let facts = recorder.policy.link(LinkFacts { version, ..facts });
                this.link = LinkFacts { version: version.or(this.link.version), ..facts.clone() };
                let trace = Trace::begin(recorder, clock, Kind::Handle, operation, Some(facts));
                this.open.insert(serial, Arc::new(trace));
            }
            Observation::Answered(key, id, ending) => {
                this.open.get(&serial).inspect(|trace| trace.answered(&key, &id, &ending));
            }
            Observation::Ended(ending) => {
                this.open.remove(&serial).inspect(|trace| trace.end(&ending));
            }
        }
    }

    /// Has a run of a call take place in its request's span.
    #[inline]
    pub(super) fn around(
        &self,
        call: &Call,
        work: BoxFuture<'static, ()>,
    ) -> BoxFuture<'static, ()> {
        match self.0.as_ref().and_then(|it| it.open.get(&call.0.request.serial())) {
            Some(trace) => around(Some(call.0.trace.get_or_init(|| trace.clone())), work),
            None => work,
        }
    }

    #[cold]
    pub(super) fn lose(&mut self, link: &dyn Transport, error: &Error) {
        let Some(this) = &mut self.0 else { return };
        let Ending { fault, cause, .. } = this.recorder.policy.error(error);
        // A client that hangs up is ordinary, unless it leaves a session with requests behind. Over
        // HTTP, that is how a request without a session is cancelled.
        let is_ordinary = this.open.is_empty() || !link.facts().is_session();
        if error.kind() == ErrorKind::Disconnected && is_ordinary {
            return tracing::debug!(%cause, "the client is gone");
        }
        this.fault = fault;
        tracing::warn!(kind = ?error.kind(), %cause, "the link to a client was lost");
    }
}

impl Drop for Observed {
    fn drop(&mut self) {
        self.open.values().for_each(|trace| trace.give_up());
        if let Some(began) = self.began {
            let took = self.clock.now().since(began);
            self.recorder.end_session(Role::Receiver, took, &self.link, self.fault);
        }
    }
}

impl Scope {
    pub(super) fn trace_notification(&self, notification: &Notification) -> Option<Arc<Trace>> {
        is_observed().then(|| self.trace(Kind::Handle, &notification.method, &notification.params))
    }

    /// Begins the trace of a notification's handler or of a task's.
    fn trace(&self, kind: Kind, method: &str, params: &Object) -> Arc<Trace> {
        let recorder = &self.server.0.recorder;
        let mut operation = recorder.policy.operation(method, params, None);
        operation.is_irrefusable = kind == Kind::Handle;
        Arc::new(Trace::begin(recorder, &self.clock, kind, operation, None))
    }
}

impl Trace {
    /// Ends the trace of a handler that gives no response.
    pub(super) fn end_handler(&self, has_panicked: bool) {
        let fault = has_panicked.then_some(Fault::Code(ErrorCode::INTERNAL_ERROR));
        self.note_logged();
        self.end(&Ending { fault, cause: "the handler panicked".into(), result: None });
    }
}

impl Call {
    /// Has a run of a task take place in a span of its own. That is in the trace of the request
    /// which started the task, whose context is stored with it.
    pub(super) fn trace_task(&self, work: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
        if !is_observed() {
            return work;
        }
        let request = self.request();
        let begin = || self.0.scope.trace(Kind::Task, request.method(), request.params());
        around(Some(self.0.trace.get_or_init(begin)), work)
    }

    pub(super) fn end_task_trace(&self, outcome: &Outcome) {
        let Some(trace) = self.0.trace.get() else { return };
        let policy = &self.0.scope.server.0.recorder.policy;
        match outcome {
            _ if self.cancellation().is_some() => trace.give_up(),
            Outcome::Result(result) => trace.end(&policy.result(result)),
            Outcome::Error(error) => trace.end(&policy.rpc_error(error)),
            _ => trace.end(&Ending::default()),
        }
    }

    /// Begins a trace for each question that is about to be sent as a request. Those for a modern
    /// client are part of a result, and it knows which call they belong to.
    pub(super) fn trace_questions(&self, mut inputs: Inputs) -> Inputs {
        if let Some(trace) = self.0.trace.get().filter(|_| !self.request().version().is_modern()) {
            inputs.questions_mut().for_each(|(key, method, params)| trace.ask(key, method, params));
        }
        inputs
    }

    /// Notes that the call's failure has had its event.
    pub(super) fn note_logged(&self) {
        self.0.trace.get().inspect(|trace| trace.note_logged());
    }
}
