//! What a result means for its call: the end, another page, an input round or a task.

use alloc::{boxed::Box, format, string::String, sync::Arc};
use core::time::Duration;

use mcp_proto::{Json, Object, Share, method};

use super::{
    call::{Call, Kind},
    pages::Page,
    task::{FollowedTask, TaskStep},
};
use crate::{Delivery, Error, ErrorKind, Time, client::outbox::Outbox};

/// A round with no question means "not yet", and asking again at once would use up the rounds.
const IDLE_ROUND_DELAY: Duration = Duration::from_millis(50);

/// What a server wants to know before it goes on with a call.
#[derive(Debug)]
pub(in crate::client) struct InputRequired {
    pub(in crate::client) questions: Object,
    /// The `requestState` to send back with the answers.
    pub(in crate::client) state: Option<String>,
}

/// What a call does after a result.
pub(super) enum Next {
    End(Result<Object, Error>),
    /// It asks for the next page, within the same deadline.
    Page,
    /// It polls its task after this long.
    Poll(Duration),
    Ask(InputRequired),
}

impl Next {
    /// Pays for what a call that goes on keeps of its results, or else ends the call. A task's id and
    /// the keys of its questions stay to its end, and a round's state until the next round.
    #[inline]
    pub(super) fn paid(self, call: &mut Call, out: &Outbox) -> Self {
        let round = match &self {
            Self::End(_) | Self::Page => return self,
            Self::Poll(_) => 0,
            // A form's defaults are copied, and the state is also in the frame that returns it.
            Self::Ask(it) => 2 * (it.questions.weight() + it.state.as_ref().map_or(0, String::len)),
        };
        call.charge = None;
        match out.pay(round + call.task().map_or(0, FollowedTask::weight)) {
            Ok(charge) => call.charge = Some(Box::new(charge)),
            Err(shortage) => {
                let message = format!("what the server wants kept for this call {shortage}");
                return Self::End(Err(Error::new(ErrorKind::Limit, message)));
            }
        }
        self
    }
}

pub(super) fn read(
    call: &mut Call,
    now: Time,
    mut result: Object,
    max_pages: usize,
    share: &Share,
) -> Next {
    (call.delivery, call.resends) = (Delivery::MaybeExecuted, 0);
    let method = &*call.request.0;
    let is_tool = method == method::CALL_TOOL;
    let may_ask = is_tool || matches!(method, method::GET_PROMPT | method::READ_RESOURCE);

    match (&mut call.kind, result.text("resultType").unwrap_or("complete")) {
        (Kind::Single, _) => Next::End(Ok(result)),
        (Kind::List(pages), "complete") => {
            read_page(pages.add(result, max_pages, share), &mut call.additions)
        }
        (Kind::Task(_), _) if method == method::UPDATE_TASK => poll_task(call, Duration::ZERO),
        (Kind::Task(task), _) => {
            let step = task.observe(result, false);
            follow_task(call, step)
        }
        (Kind::Request { .. }, "input_required") if may_ask => {
            let state = result.remove("requestState").and_then(Json::into_string);
            let questions = result.remove("inputRequests").and_then(Json::into_object);
            ask(call, questions.unwrap_or_default(), state)
        }
        (Kind::Request { detach: false }, "task") if is_tool => {
            let mut task = FollowedTask::started(now, result["taskId"].clone(), &call.request.1);
            let step = task.observe(result, true);
            call.kind = Kind::Task(Box::new(task));
            follow_task(call, step)
        }
        (_, "task") if is_tool => Next::End(Ok(result)),
        (_, "complete") => {
            if call.rounds > 0 && result.has("ttlMs") {
                // It depends on answers, which are no part of a cache's key.
                result.insert("ttlMs", 0);
            }
            if is_tool && !result.has("content") {
                show_early_result(&mut result);
            }
            Next::End(Ok(result))
        }
        // An extension's method may have result types of its own.
        (_, other) if !is_standard(method) && !matches!(other, "task" | "input_required") => {
            Next::End(Ok(result))
        }
        (_, other) => {
            let message = format!("the server answered `{method}` with a result of type {other:?}");
            Next::End(Err(Error::new(ErrorKind::Protocol, message)))
        }
    }
}

/// Before 2024-11-05 a tool's result was any JSON under `toolResult`, and some servers still send that.
fn show_early_result(result: &mut Object) {
    let Some(early) = result.get("toolResult") else { return };
    let text = early.as_str().map_or_else(|| format!("{early}"), String::from);
    let block = Object::new().with("type", "text").with("text", text);
    result.insert("content", Json::from_iter([block]));
}

/// Puts the answers of a round into the call's next request, and gives the wait before it is sent.
pub(super) fn add_answers(call: &mut Call, answers: Object, state: Option<String>) -> Duration {
    address_task(call, method::UPDATE_TASK);
    call.additions = Object::new();
    let is_idle = answers.is_empty();
    if !is_idle {
        call.additions.insert("inputResponses", answers);
    }
    if let Some(state) = state {
        call.additions.insert("requestState", state);
    }
    if is_idle { IDLE_ROUND_DELAY * call.rounds.saturating_sub(1) } else { Duration::ZERO }
}

fn read_page(page: Result<Page, Error>, additions: &mut Object) -> Next {
    match page {
        Ok(Page::Before(cursor)) => {
            additions.insert("cursor", cursor);
            Next::Page
        }
        Ok(Page::Last(whole)) => Next::End(Ok(whole)),
        Err(error) => Next::End(Err(error)),
    }
}

fn ask(call: &mut Call, questions: Object, state: Option<String>) -> Next {
    call.rounds += 1;
    Next::Ask(InputRequired { questions, state })
}

fn follow_task(call: &mut Call, (step, expiry): (TaskStep, Time)) -> Next {
    call.clock.follow_task(expiry);
    match step {
        TaskStep::End(outcome) => Next::End(outcome),
        TaskStep::Ask(questions) => ask(call, questions, None),
        TaskStep::Poll(wait) => poll_task(call, wait),
    }
}

fn poll_task(call: &mut Call, wait: Duration) -> Next {
    address_task(call, method::GET_TASK);
    call.additions = Object::new();
    Next::Poll(wait)
}

/// Makes the next request of a call that follows a task one about that task.
fn address_task(call: &mut Call, method: &'static str) {
    if let Some(task) = call.task() {
        call.request = Arc::new((method.into(), task.params()));
    }
}

fn is_standard(method: &str) -> bool {
    let family = method.split('/').next().unwrap_or_default();
    ["tools", "prompts", "resources", "completion", "server", "ping", "tasks"].contains(&family)
}
