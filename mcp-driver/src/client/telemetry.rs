//! Tracing a client's calls, its answers to questions, and its links.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use mcp_proto::{Object, Version, meta, method};
use mcp_session::{
    CallId, Error, Time, Transmit,
    client::{Ask, CallOptions},
    telemetry::{Ending, LinkFacts, Role},
};

use super::shared::Shared;
use crate::telemetry::{Kind, Recorder, Trace, is_observed};

impl Shared {
    /// Begins the trace of a request or a notification, and puts its context in `params`.
    #[cold]
    pub(super) fn trace_call(
        &self,
        method: &str,
        params: &mut Object,
        options: &CallOptions,
    ) -> Arc<Trace> {
        self.has_traced.store(true, Relaxed);
        let operation = self.recorder.policy.operation(method, params, None);
        let trace = Trace::begin(&self.recorder, &self.clock, Kind::Call, operation, None);
        trace.span().follows_from(&self.span);
        // A caller that sets the context by hand has its way.
        if !options.meta.has(meta::TRACEPARENT) {
            trace.inject(params);
        }
        Arc::new(trace)
    }

    /// As [`Self::trace_call`], for the wait for a task. Its requests take their `_meta` from `options`.
    #[cold]
    pub(super) fn trace_join(&self, options: &mut CallOptions) -> Arc<Trace> {
        let mut params = Object::new();
        let trace = self.trace_call(method::GET_TASK, &mut params, options);
        for (key, value) in params["_meta"].as_object().into_iter().flat_map(Object::iter) {
            if !options.meta.has(key) {
                options.meta.insert(key.to_owned(), value.clone());
            }
        }
        trace
    }

    /// Ends a call's trace with what `decode` makes of its outcome.
    #[cold]
    pub(super) fn end_call<T>(
        &self,
        trace: &Trace,
        outcome: Result<Object, Error>,
        decode: &dyn Fn(Object) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let policy = &self.recorder.policy;
        let ending = outcome.as_ref().map(|result| policy.result(result)).unwrap_or_default();
        let outcome = outcome.and_then(decode);
        let failure = outcome.as_ref().err().map(|error| (error.kind(), error.delivery()));
        tracing::debug!(target: "mcp_driver::client::call", parent: &trace.span(), ?failure, "finished");
        trace.end(&outcome.as_ref().map_or_else(|error| policy.error(error), |_| ending));
        outcome
    }

    /// Tells a call's trace the id of its request.
    #[inline]
    pub(super) fn note_sent(&self, transmit: &Transmit) {
        if self.has_traced.load(Relaxed)
            && let Transmit::Open { id, .. } = transmit
            && let Some(trace) = self.trace_of(self.peek(|state| state.session.call_of(*id)))
        {
            trace.note_id(&id.number().to_string());
        }
    }

    /// Begins the trace of the answer to a question, within its call's if that is known.
    pub(super) fn trace_answer(&self, ask: &Ask) -> Option<Arc<Trace>> {
        let operation = || self.recorder.policy.operation(&ask.method, &ask.params, None);
        Some(Arc::new(match self.trace_of(ask.call) {
            Some(call) => call.child(Kind::Answer, operation()),
            None if !is_observed() => return None,
            None => Trace::begin(&self.recorder, &self.clock, Kind::Answer, operation(), None),
        }))
    }

    fn trace_of(&self, call: Option<CallId>) -> Option<Arc<Trace>> {
        let call = call.filter(|_| self.has_traced.load(Relaxed))?;
        self.peek(|state| state.slots.get(&call)?.extras.as_ref()?.trace.as_ref()?.upgrade())
    }
}

/// Times a session, which lasts from a server's being ready to the end of its link.
#[derive(Default)]
pub(super) struct SessionTimer(Option<Time>);

impl SessionTimer {
    pub(super) fn begin(&mut self, shared: &Shared, link: LinkFacts, version: Version) {
        // A legacy session that has expired is followed by another on the same link.
        self.end(shared, &Ending::default());
        let link = shared.recorder.policy.link(LinkFacts { version: Some(version), ..link });
        *shared.recorder.link.lock() = link;
        self.0 = is_observed().then(|| Recorder::start(&shared.clock)).flatten();
    }

    pub(super) fn end(&mut self, shared: &Shared, ending: &Ending) {
        if let Some(began) = self.0.take() {
            let (took, link) =
                (shared.clock.now().since(began), shared.recorder.link.lock().clone());
            shared.recorder.end_session(Role::Sender, took, &link, ending.fault);
        }
    }
}
