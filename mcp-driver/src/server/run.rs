//! Running a call's handler once.

use std::sync::Arc;

use mcp_proto::{Object, RpcError, method, types::ToolResult};
use mcp_session::server::{Outcome, Route};

use super::{Call, Stop, stop::Reason};
use crate::{
    BoxFuture,
    contain::{Ending, contain},
};

/// A handler with its types erased. It also takes the variables of a resource template.
pub(super) type Erased =
    Arc<dyn Fn(Call, Object) -> BoxFuture<'static, Result<Object, Stop>> + Send + Sync>;

pub(super) enum Ran {
    Ended(Outcome),
    WantsTask,
    Stopped,
}

/// The handler for a call, or the reply if it needs none.
pub(super) fn route(call: &Call) -> Result<(Erased, Object), Outcome> {
    let server = &call.server().0;
    match server.catalog().route(call.request(), &server.options) {
        Route::Run(handler, variables) => Ok((handler.clone(), variables)),
        Route::Reply(reply) => Err(reply.into()),
        _ => Err(Outcome::Error(RpcError::method_not_found(call.request().method()))),
    }
}

pub(super) async fn run(
    call: &Call,
    (handler, variables): (Erased, Object),
    stop: impl Future,
) -> Ran {
    let outcome = match contain(async { handler(call.clone(), variables).await }, stop).await {
        Ending::Returned(Ok(result)) => Outcome::Result(result),
        Ending::Returned(Err(Stop(reason))) => match reason {
            Reason::Failed(message) if call.request().method() == method::CALL_TOOL => {
                Outcome::Result(ToolResult::error(message).into())
            }
            Reason::Failed(message) => Outcome::Error(RpcError::internal(message)),
            Reason::Rpc(error) => Outcome::Error(*error),
            Reason::Ask => Outcome::Ask(call.take_inputs()),
            Reason::Task => return Ran::WantsTask,
        },
        // Its message may hold anything, and has gone to the panic hook.
        Ending::Panicked => Outcome::Error(RpcError::internal("the handler panicked")),
        Ending::Stopped => return Ran::Stopped,
    };
    Ran::Ended(outcome)
}
