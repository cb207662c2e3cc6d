//! One operation from its start to its end.

use std::{future::poll_fn, pin::Pin, sync::Arc};

use mcp_proto::Object;
use mcp_session::{
    Cancellation, Canceller, Time,
    telemetry::{Ending, LinkFacts, Operation, Role},
};
use tracing::{Instrument, Span};

use super::{
    otel::{self, Parent},
    recorder::Recorder,
    span::{Kind, record},
};
use crate::{BoxFuture, Clock, sync::Mutex};

/// An operation's span, its event if it fails, and its duration. It ends once: if it is dropped
/// before that, as cancelled. No subscriber runs under its lock.
pub(crate) struct Trace {
    recorder: Arc<Recorder>,
    clock: Clock,
    kind: Kind,
    open: Mutex<Option<Open>>,
}

struct Open {
    span: Span,
    parent: Parent,
    span_name: String,
    operation: Operation,
    /// Without this, it is the recorder's as of the end.
    link: Option<LinkFacts>,
    began: Option<Time>,
    is_logged: bool,
    /// The questions that a legacy client has yet to answer, by their keys.
    questions: Vec<(String, Trace)>,
}

impl Trace {
    /// Its span is a child of the context that the operation brings, or else of the current span.
    pub(crate) fn begin(
        recorder: &Arc<Recorder>,
        clock: &Clock,
        kind: Kind,
        mut operation: Operation,
        link: Option<LinkFacts>,
    ) -> Self {
        let span_name = recorder.vocabulary.lock().span_name(&operation);
        let span = kind.span(&operation, &span_name);
        record(&span, || operation.attributes());
        let parent = Parent::adopt(&span, &operation.context, kind.role());
        (operation.arguments, operation.context) = Default::default();
        let began = Recorder::start(clock).filter(|_| kind != Kind::Task);
        let (is_logged, questions) = Default::default();
        let open = Open { span, parent, span_name, operation, link, began, is_logged, questions };
        let (recorder, clock) = (recorder.clone(), clock.clone());
        Self { recorder, clock, kind, open: Mutex::new(Some(open)) }
    }

    /// Begins an operation that is part of this one, under its subscriber, which may not be this thread's.
    pub(crate) fn child(&self, kind: Kind, operation: Operation) -> Self {
        let link = self.peek(|open| open.link.clone()).flatten();
        let begin = || Self::begin(&self.recorder, &self.clock, kind, operation, link);
        let Some((span, parent)) = self.place() else { return begin() };
        let begin = || parent.in_scope(|| span.in_scope(begin));
        match span.with_subscriber(|(_, dispatch)| dispatch.clone()) {
            Some(dispatch) => tracing::dispatcher::with_default(&dispatch, begin),
            None => begin(),
        }
    }

    pub(crate) fn span(&self) -> Span {
        self.peek(|open| open.span.clone()).unwrap_or_else(Span::none)
    }

    /// Puts its context in the parameters of its request.
    pub(crate) fn inject(&self, params: &mut Object) {
        if let Some((span, parent)) = self.place() {
            parent.inject(&span, params);
        }
    }

    /// Notes the id that it was sent with. A call that takes several exchanges keeps its first.
    pub(crate) fn note_id(&self, id: &str) {
        let is_first = |open: &mut Open| open.operation.id.replace(id.to_string()).is_none();
        if self.peek(is_first) == Some(true) {
            record(&self.span(), || vec![("jsonrpc.request.id", id.to_string())]);
        }
    }

    /// Notes that its failure has had an event, from a place that knew more of the cause.
    pub(crate) fn note_logged(&self) {
        self.peek(|open| open.is_logged = true);
    }

    /// Begins a question that is about to be sent. If this ends first, the question is cancelled.
    #[cfg(feature = "server")]
    pub(crate) fn ask(&self, key: &str, method: &str, params: &mut Object) {
        if self.peek(|_| ()).is_some() {
            let question =
                self.child(Kind::Ask, self.recorder.policy.operation(method, params, None));
            question.inject(params);
            let mut question = Some((key.to_owned(), question));
            self.peek(|open| open.questions.extend(question.take()));
        }
    }

    #[cfg(feature = "server")]
    pub(crate) fn answered(&self, key: &str, id: &str, ending: &Ending) {
        let question = self.peek(|open| {
            let place = open.questions.iter().position(|(other, _)| other == key)?;
            Some(open.questions.swap_remove(place).1)
        });
        if let Some(question) = question.flatten() {
            question.note_id(id);
            // A failed question fails its request, whose event gives the cause.
            question.note_logged();
            question.end(ending);
        }
    }

    pub(crate) fn end(&self, ending: &Ending) {
        let Some(open) = self.open.lock().take() else { return };
        let Open { span, operation, questions, .. } = open;
        drop(questions);
        let (role, recorder) = (self.kind.role(), &self.recorder);
        // OpenTelemetry takes the last exit from a span for its end.
        let _entered = span.enter();
        if !open.is_logged {
            self.kind.log(&operation, ending);
        }
        if span.is_disabled() && open.began.is_none() {
            return;
        }
        let link = open.link.unwrap_or_else(|| recorder.link.lock().clone());
        let mut labels = recorder.vocabulary.lock().label(&operation, role, ending);
        record(&span, || {
            let mut attributes = link.attributes();
            attributes.extend(link.session.clone().map(|id| ("mcp.session.id", id)));
            attributes.extend(ending.attributes(&operation, role));
            if labels.span_name != open.span_name {
                otel::rename(&span, labels.span_name.clone());
                attributes.push(("otel.name", labels.span_name));
            }
            attributes
        });
        if let Some(began) = open.began {
            labels.attributes.extend(link.attributes());
            recorder.histograms.operation(role, self.clock.now().since(began), labels.attributes);
        }
    }

    /// Ends it as cancelled, unless it has ended.
    pub(crate) fn give_up(&self) {
        if self.peek(|_| ()).is_some() {
            let cause = match self.kind.role() {
                Role::Sender => Cancellation::new(Canceller::Caller, "it was dropped"),
                Role::Receiver => Cancellation::new(Canceller::Close, "no answer is wanted"),
            };
            self.end(&self.recorder.policy.error(&cause.into()));
        }
    }

    /// Where it stands in its trace, until it ends.
    fn place(&self) -> Option<(Span, Parent)> {
        self.peek(|open| (open.span.clone(), open.parent.clone()))
    }

    fn peek<T>(&self, look: impl FnOnce(&mut Open) -> T) -> Option<T> {
        self.open.lock().as_mut().map(look)
    }
}

/// Has `work` run in the span of a trace, if there is one.
#[inline]
pub(crate) fn around(
    trace: Option<&Trace>,
    work: BoxFuture<'static, ()>,
) -> BoxFuture<'static, ()> {
    match trace.and_then(Trace::place).filter(|(span, _)| otel::IS_ON || !span.is_disabled()) {
        Some((span, parent)) => {
            let mut work = work.instrument(span);
            Box::pin(poll_fn(move |cx| parent.in_scope(|| Pin::new(&mut work).poll(cx))))
        }
        None => work,
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        self.give_up();
    }
}
