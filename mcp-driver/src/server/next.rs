//! A request's way through middleware and mounts to what serves it.

use std::{fmt, sync::Arc};

use mcp_proto::{ErrorCode, Object, RpcError, method};
use mcp_session::server::{Destination, Route};

use super::{
    outcome::Outcome,
    run::{perform, run_layer},
    state::{Call, Next, Server, Target},
    tasks::TaskRunner,
    tree::Tree,
};
use crate::BoxFuture;

/// A [`Destination`] that borrows nothing.
enum Step {
    Reply(Result<Object, RpcError>),
    Perform(Target, Object),
    Mounts(Vec<Server>, Option<String>),
}

impl Next {
    /// The whole way of a call. `own` is the session's answer, if the request is one of its own.
    pub(super) fn first(
        call: Call,
        own: Option<Result<Object, RpcError>>,
        tasks: Option<TaskRunner>,
    ) -> Self {
        Self { call, index: 0, own, tasks: tasks.map(TaskRunner::into_shared) }
    }

    /// Runs the rest: any later middleware, and then whatever serves the request.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the handler, as a timeout in the middleware would.
    pub fn run(self) -> impl Future<Output = Outcome> + Send + 'static {
        self.boxed()
    }

    fn boxed(self) -> BoxFuture<'static, Outcome> {
        let Some(middleware) = self.call.server().0.hooks.around.get(self.index).cloned() else {
            return Box::pin(self.serve());
        };
        Box::pin(async move {
            let call = self.call;
            call.enter();
            let next = Self { call: call.deeper(), index: self.index + 1, ..self };
            run_layer(&call, async { middleware(call.clone(), next).await }).await
        })
    }

    async fn serve(self) -> Outcome {
        let Self { call, own, tasks, .. } = self;
        let (request, caller) = (call.request(), call.caller());
        let step = {
            let tree = Tree::of(call.server());
            let view = tree.view(&caller);
            if let Some(answer) = own {
                return answer.and_then(|answer| view.narrow(request, answer)).into();
            }
            match view.route(request, tree.offer(), &call.0.scope.server.0.options) {
                Destination::Here(Route::Run(it, variables)) => {
                    Step::Perform(it.clone(), variables)
                }
                Destination::Here(Route::Reply(reply)) => Step::Reply(reply),
                Destination::Here(_) => {
                    Step::Reply(Err(RpcError::method_not_found(request.method())))
                }
                Destination::Mounts(places, name) => {
                    let servers = places.into_iter().map(|at| tree.mounts[at].1.server.clone());
                    Step::Mounts(servers.collect(), name)
                }
            }
        };
        let mut outcome = match step {
            Step::Reply(reply) => reply.into(),
            Step::Perform(target, variables) => {
                call.enter();
                perform(&call, target, variables, tasks.map(TaskRunner::from_shared).as_ref()).await
            }
            Step::Mounts(servers, name) => pass_on(&call, servers, name).await,
        };
        // A tool's result names nothing that is listed.
        if let Outcome::Result(result) = &mut outcome
            && request.method() != method::CALL_TOOL
        {
            Tree::of(call.server()).view(&caller).filter(request, result);
        }
        outcome
    }
}

/// Gives a call to each of some mounted servers, until one does not say that it lacks the resource.
async fn pass_on(call: &Call, servers: Vec<Server>, name: Option<String>) -> Outcome {
    let renamed = match name.map(|name| call.request().renamed(&name)).transpose() {
        Ok(renamed) => renamed.map(Arc::new),
        Err(error) => return Outcome::Error(error),
    };
    let mut outcome = Outcome::Error(RpcError::method_not_found(call.request().method()));
    for server in servers {
        outcome = Next::first(call.inside(server, renamed.clone()), None, None).boxed().await;
        // The modern era says so with the code for invalid parameters.
        let lacks = [ErrorCode::RESOURCE_NOT_FOUND, ErrorCode::INVALID_PARAMS];
        if !matches!(&outcome, Outcome::Error(error) if lacks.contains(&error.code)) {
            break;
        }
    }
    outcome
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").field("call", &self.call).finish_non_exhaustive()
    }
}
