//! One run of a handler that is no future.

use alloc::{format, string::ToString};
use core::fmt::Display;

use mcp_proto::{Json, Object, RpcError, method};
use serde::de::DeserializeOwned;

use super::{
    any_session::AnySession,
    event::{Outcome, Run},
    request::Request,
};
use crate::{CallId, Time};

/// A request that a [`Dispatcher`](super::Dispatcher) has found the handler of.
///
/// [Finish](Self::finish) it, let it [sleep](super::Dispatcher::sleep), or keep it until whatever it
/// waits for has happened. Each method that can fail gives the [`Outcome`] to finish it with, so a
/// handler that returns `Result<_, Outcome>` can use `?`.
#[derive(Debug)]
#[must_use = "its call is answered only when it is finished"]
pub struct Job<H> {
    /// Its own copy of what the catalog has for the request. It can hold the state of a job that sleeps.
    pub handler: H,
    run: Run,
    variables: Json,
}

impl<H> Job<H> {
    pub(super) fn new(handler: H, run: Run, variables: Object) -> Self {
        Self { handler, run, variables: variables.into() }
    }

    /// Names its call, as for [`Session::progress`](super::Session::progress).
    pub fn id(&self) -> CallId {
        self.run.id
    }

    /// What is asked, and by whom.
    pub fn request(&self) -> &Request {
        &self.run.request
    }

    /// Reads the arguments of a tool or a prompt, the variables of a resource template by name, or the
    /// parameters of any other method. Where `A` allows no string, one that holds JSON is read as that
    /// JSON, since models often send `"5"` for `5`.
    ///
    /// # Errors
    ///
    /// If they do not have the shape of `A`. For a tool the outcome is a tool error, which the model
    /// can read and correct. For anything else it is a protocol error.
    pub fn arguments<A: DeserializeOwned>(&self) -> Result<A, Outcome> {
        let request = self.request();
        let read = match request.method() {
            method::CALL_TOOL | method::GET_PROMPT => request.params().decode_arguments(),
            method::READ_RESOURCE => self.variables.decode_lenient(),
            _ => request.own_params().decode(),
        };
        read.map_err(|error| match (request.method(), format!("invalid arguments: {error}")) {
            (method::CALL_TOOL, message) => self.error(message),
            (_, message) => Outcome::Error(RpcError::invalid_params(message)),
        })
    }

    /// The outcome of a failure with a message for the client: a tool error for a tool, and an
    /// internal error for anything else.
    pub fn error(&self, message: impl Display) -> Outcome {
        self.request().failure(message.to_string()).into()
    }

    /// The client's answer to a question, which `key` names within this call.
    ///
    /// # Errors
    ///
    /// Until the answer is in, with the outcome that has the client asked. The call then comes again as
    /// a new job, so side effects belong after the last question. To put several questions in one
    /// round, ask them all and finish with the last outcome. It also fails if the client cannot answer.
    pub fn ask(
        &mut self,
        key: &str,
        method: &str,
        params: impl Into<Object>,
    ) -> Result<Object, Outcome> {
        let Run { request, inputs, .. } = &mut self.run;
        let answer = inputs.ask(request, key, method, params.into()).map_err(Outcome::Error)?;
        answer.ok_or_else(|| Outcome::Ask(inputs.clone()))
    }

    /// Ends the run. If its call has been cancelled, nothing is sent.
    pub fn finish(
        self,
        session: &mut impl AnySession,
        now: Time,
        result: Result<impl Into<Object>, Outcome>,
    ) {
        let id = self.id();
        // The request's memory is then free for its reply.
        drop(self);
        session.finish(now, id, result.map_or_else(|it| it, |it| Outcome::Result(it.into())));
    }
}
