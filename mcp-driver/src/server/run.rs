//! Running a call's handler once.

use mcp_proto::{Object, RpcError, method, types::ToolResult};
use mcp_session::server::{Outcome, Route};

use super::{
    state::{Call, Erased, Target},
    stop::{Reason, Stop},
};
use crate::contain::{Ending, contain};

pub(super) enum Ran {
    Ended(Outcome),
    WantsTask,
    Aborted,
}

/// What serves a call, with the variables of a resource template, or the reply if it needs nothing.
pub(super) fn route(call: &Call) -> Result<(Target, Object), Outcome> {
    let server = &call.server().0;
    match server.catalog().route(call.request(), &server.options) {
        Route::Run(target, variables) => Ok((target.clone(), variables)),
        Route::Reply(reply) => Err(reply.into()),
        _ => Err(Outcome::Error(RpcError::method_not_found(call.request().method()))),
    }
}

pub(super) async fn run(call: &Call, handler: Erased, variables: Object) -> Ran {
    let runtime = &**call.0.scope.clock.runtime();
    let work = async { handler(call.clone(), variables).await };
    let outcome = match contain(runtime, work, call.0.aborted.wait()).await {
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
        Ending::Stopped => return Ran::Aborted,
    };
    Ran::Ended(
        call.request().pay_for_reply(outcome.weight()).map_or_else(Outcome::Error, |()| outcome),
    )
}
