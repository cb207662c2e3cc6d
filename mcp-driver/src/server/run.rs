//! Running one layer of a call, which is a handler or middleware, and ending the whole run.

use std::{
    future::poll_fn,
    task::{Poll, ready},
};

use mcp_proto::{Object, Printable, RpcError};
use mcp_session::{
    server::{self, Route},
    telemetry::{MAX_CAUSE, MAX_NAME, bounded},
};

use super::{
    layer::LayerWaiter,
    outcome::Outcome,
    state::{Call, Erased, Target},
    stop::{Reason, Stop},
};
use crate::{BoxFuture, contain::catch, runtime::HandlerStage};

/// How a run has ended, for the machine that started it.
pub(super) enum Ran {
    Ended(server::Outcome),
    WantsTask,
    Aborted,
}

/// What serves a call to a server with no layers, with the variables of a resource template, or the
/// reply if it needs nothing.
pub(super) fn route(call: &Call) -> Result<(Target, Object), server::Outcome> {
    let server = &call.server().0;
    match server.catalog().route(call.request(), &server.options) {
        Route::Run(target, variables) => Ok((target.clone(), variables)),
        Route::Reply(reply) => Err(reply.into()),
        _ => Err(server::Outcome::Error(RpcError::method_not_found(call.request().method()))),
    }
}

/// Runs a handler, with the variables of a resource template.
pub(super) fn run_handler(
    call: &Call,
    handler: Erased,
    variables: Object,
) -> impl Future<Output = Outcome> {
    run_layer(call, move || handler(call.clone(), variables), Outcome::Result, Call::reach)
}

/// Runs a user's future until it returns or panics, the call is aborted, or it awaits a question
/// that has no answer. Every call has this future, so it is written by hand, to be small. `reach` is
/// told when it begins and when it returns.
pub(super) fn run_layer<T>(
    call: &Call,
    start: impl FnOnce() -> Result<BoxFuture<'static, Result<T, Stop>>, Stop>,
    finish: impl Fn(T) -> Outcome,
    reach: impl Fn(&Call, HandlerStage),
) -> impl Future<Output = Outcome> {
    let (mut start, mut work) =
        (Some(start), Work { call, future: None, waiter: LayerWaiter::NotYet });
    poll_fn(move |cx| {
        let call = work.call;
        let polled = catch(&**call.0.scope.clock.runtime(), || {
            if let Some(start) = start.take() {
                work.future = Some(start()?);
                reach(call, HandlerStage::Begins);
            }
            let returned =
                ready!(work.future.as_mut().map_or(Poll::Pending, |it| it.as_mut().poll(cx)));
            if returned.as_ref().err().is_none_or(Stop::is_final) {
                reach(call, HandlerStage::Returns);
            }
            Poll::Ready(returned)
        });
        let outcome = match polled {
            Some(Poll::Ready(Ok(value))) => finish(value),
            Some(Poll::Ready(Err(stop))) => stopped(call, stop),
            Some(Poll::Pending) => ready!(call.poll_interrupted(cx, &mut work.waiter))
                .map_or(Outcome::Dropped, |stop| stopped(call, stop)),
            None => {
                call.reach(HandlerStage::Panics);
                // Its message may hold anything, and has gone to the log.
                call.note_logged();
                internal("the handler panicked")
            }
        };
        work.drop_future();
        Poll::Ready(match call.leave() {
            Some(key) if outcome.is_final() => left_unasked(call, &key, outcome),
            _ => outcome,
        })
    })
}

/// Catches a panic as a user's future is dropped, also when it goes with the task that runs it.
struct Work<'a, T> {
    call: &'a Call,
    future: Option<BoxFuture<'static, T>>,
    waiter: LayerWaiter,
}

impl<T> Work<'_, T> {
    fn drop_future(&mut self) {
        self.call.stop_waiting(&mut self.waiter);
        if let Some(future) = self.future.take() {
            catch(&**self.call.0.scope.clock.runtime(), || drop(future));
        }
    }
}

impl<T> Drop for Work<'_, T> {
    fn drop(&mut self) {
        self.drop_future();
    }
}

#[cold]
fn stopped(call: &Call, Stop(reason): Stop) -> Outcome {
    match reason {
        Reason::Told(message) => call.request().failure(message).into(),
        Reason::Failed(cause) => {
            let request = call.request();
            let name = bounded(request.name().unwrap_or_default(), MAX_NAME);
            let (method, shown) = (bounded(request.method(), MAX_NAME), bounded(&cause, MAX_CAUSE));
            tracing::warn!(%method, %name, cause = %shown, "a request failed");
            call.note_logged();
            Outcome::Failure(cause)
        }
        Reason::Rpc(error) => Outcome::Error(*error),
        Reason::Ask => Outcome::InputRequired,
        Reason::Task => Outcome::Task,
    }
}

/// Fails a layer that has gone on past a question, and has returned without having it asked. An
/// error of its own stands, since it may have found a fault after noting the question.
#[cold]
fn left_unasked(call: &Call, key: &str, outcome: Outcome) -> Outcome {
    let fault = format!(
        "the handler returned with the question `{}` unasked; return the error of `ask` with `?`, \
         or await `elicit` in the handler's own future",
        Printable::line(key)
    );
    match outcome {
        Outcome::Failure(cause) => Outcome::Failure(format!("{cause} ({fault})")),
        failed if failed.is_error() => failed,
        _ => {
            let name = bounded(call.request().name().unwrap_or_default(), MAX_NAME);
            tracing::error!(%name, "{fault}");
            call.note_logged();
            internal(&fault)
        }
    }
}

pub(super) fn internal(message: &str) -> Outcome {
    Outcome::Error(RpcError::internal(message))
}

/// Turns what the outermost layer has given into what the machine takes.
pub(super) fn end(call: &Call, outcome: Outcome) -> Ran {
    let misplaced = |what| {
        let message = format!("middleware gave an outcome of `{what}` that is not this call's");
        server::Outcome::Error(RpcError::internal(message))
    };
    let outcome = match outcome {
        Outcome::Result(result) => server::Outcome::Result(result),
        Outcome::Error(error) => server::Outcome::Error(error),
        Outcome::Failure(cause) => call.request().failure(cause).into(),
        Outcome::InputRequired if call.0.inputs.lock().has_questions() => {
            server::Outcome::Ask(call.trace_questions(call.end_round()))
        }
        Outcome::Task if matches!(call.require_task(), Err(Stop(Reason::Task))) => {
            return Ran::WantsTask;
        }
        Outcome::Dropped if call.is_aborted() => return Ran::Aborted,
        other => misplaced(other),
    };
    let paid = call.request().pay_for_reply(outcome.weight());
    Ran::Ended(paid.map_or_else(server::Outcome::Error, |()| outcome))
}
