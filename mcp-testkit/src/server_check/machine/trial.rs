//! What is done to a server in one of its lives.

use std::{sync::Arc, time::Duration};

use mcp_proto::{Era, Object, method, types::Tool};

/// How the server is reached, which decides what can be done to it and what can be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Medium {
    /// It is our child, and we write its stdin byte by byte.
    Child { has_signals: bool },
    /// A transport carries whole messages, perhaps out of order.
    Link,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trial {
    pub(super) era: Era,
    pub(super) steps: Vec<Step>,
    pub(super) ending: Ending,
    /// The requests in the middle of which the ending comes.
    pub(super) during: Vec<Request>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    /// Sends a request and waits for its answer.
    Ask(Request),
    /// The same, but the line is written in pieces.
    Split(Request),
    /// Sends requests together, and waits for all of their answers.
    Overlap(Vec<Request>),
    Cancel(Request, Moment),
    Notify(&'static str, Object),
    /// Sends a line or a body that is not a message.
    Garble(&'static [u8]),
}

/// When a request is cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    AtOnce,
    Twice,
    /// At its first progress, or after half of the time that it takes.
    Midway,
    AfterAnswer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// Its stdin is closed, or the link is.
    Eof,
    /// It gets SIGTERM while its stdin stays open.
    Term,
    Both,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub(super) method: &'static str,
    pub(super) params: Object,
    pub(super) id: IdForm,
    pub(super) tool: Option<Arc<Tool>>,
    /// The user named the tool, so it needs no mark.
    pub(super) is_named: bool,
    /// The user gave the arguments, and may have allowed no others.
    pub(super) is_given: bool,
    /// How long it took to be answered when it was first sent.
    pub(super) takes: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IdForm {
    Number,
    Zero,
    Text,
}

impl Medium {
    pub(super) fn has_signals(self) -> bool {
        self == Self::Child { has_signals: true }
    }

    /// This ending, or the end of the input where there are no signals.
    pub(super) fn nearest(self, ending: Ending) -> Ending {
        if self.has_signals() { ending } else { Ending::Eof }
    }
}

impl Trial {
    /// Only the handshake, the listing of tools and the plainest ending.
    pub(super) fn bare(era: Era) -> Self {
        Self { era, steps: Vec::new(), ending: Ending::Eof, during: Vec::new() }
    }

    pub(super) fn with_steps(&self, steps: impl Into<Vec<Step>>) -> Self {
        Self { steps: steps.into(), during: self.during.clone(), ..*self }
    }

    pub(super) fn is_bare_but_for_its_ending(&self) -> bool {
        self.steps.is_empty() && self.during.is_empty()
    }
}

impl Step {
    pub(super) fn requests(&self) -> &[Request] {
        match self {
            Self::Ask(request) | Self::Split(request) | Self::Cancel(request, _) => {
                std::slice::from_ref(request)
            }
            Self::Overlap(all) => all,
            Self::Notify(..) | Self::Garble(_) => &[],
        }
    }

    /// The tool that it calls with arguments that were drawn, if that is all that it does.
    pub(super) fn drawn_for(&self) -> Option<&str> {
        let Self::Ask(request) = self else { return None };
        request.tool.as_ref().filter(|_| !request.is_given).map(|tool| &*tool.name)
    }

    /// Steps of one family are taken to meet the same fault, so once one of them has stopped the
    /// server the others are left out.
    pub(super) fn family(&self) -> String {
        const OF_TEXT: &str = "cancellations of string ids";
        match self {
            Self::Cancel(request, _) if request.id == IdForm::Text => OF_TEXT.into(),
            Self::Notify(_, params) if params["requestId"].as_str().is_some() => OF_TEXT.into(),
            Self::Ask(request) if request.id != IdForm::Number => "unusual ids".into(),
            Self::Ask(request) => request.name(),
            Self::Split(_) => "split writes".into(),
            Self::Overlap(_) => "overlapping requests".into(),
            Self::Cancel(..) => "cancellations".into(),
            Self::Notify(method, _) => format!("`{method}`"),
            Self::Garble(_) => "broken messages".into(),
        }
    }
}

impl Request {
    pub(super) fn new(method: &'static str, params: Object) -> Self {
        let (id, takes) = (IdForm::Number, Duration::ZERO);
        Self { method, params, id, tool: None, is_named: false, is_given: false, takes }
    }

    pub(super) fn call(tool: &Arc<Tool>, arguments: Option<Object>) -> Self {
        let mut params = Object::new().with("name", &tool.name);
        arguments.into_iter().for_each(|arguments| params.insert("arguments", arguments));
        Self { tool: Some(tool.clone()), ..Self::new(method::CALL_TOOL, params) }
    }

    /// A request that shows whether the server still answers, in either era. An error will do.
    pub(super) fn probe() -> Self {
        Self::new(method::LIST_TOOLS, Object::new())
    }

    /// The tool that it calls, if only its mark allows that.
    pub(super) fn needs_mark(&self) -> Option<&str> {
        self.tool.as_ref().filter(|_| !self.is_named).map(|tool| &*tool.name)
    }

    /// How long its arguments seem to ask the tool to take.
    pub(super) fn asks_for_seconds(&self) -> f64 {
        let span = |tool: &Arc<Tool>| super::spans::longest(tool, &self.params["arguments"]);
        self.tool.as_ref().map_or(0.0, span)
    }

    pub(super) fn name(&self) -> String {
        match &self.tool {
            Some(tool) => format!("the tool `{}`", super::timeline::shown(&tool.name)),
            None => format!("`{}`", self.method),
        }
    }
}
