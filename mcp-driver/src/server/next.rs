//! A request's way through middleware and mounts to what serves it.

use std::{convert::identity, fmt, sync::Arc};

use mcp_proto::{ErrorCode, Object, RpcError, method};
use mcp_session::{
    Cancellation, Canceller,
    server::{self, Destination, Route},
};

use super::{
    caller::Caller,
    outcome::Outcome,
    run::{internal, run_handler, run_layer},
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

/// Cancels its call if it is dropped with one.
struct Unfinished(Option<Call>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        let cause = || Cancellation::new(Canceller::Server, "middleware gave the call up");
        self.0.as_ref().inspect(|call| call.0.cancelled.set(cause()));
    }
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

    /// Whether this middleware has let the call through before, in a round that ended with a question
    /// or by starting a task. What must happen once for a call, such as charging a rate limit,
    /// belongs under `if !next.is_later_round()`, after any question of the middleware's own.
    ///
    /// A modern client carries the proof of its earlier round, and a server takes each proof once. A
    /// replayed round, or one past `max_rounds`, counts as a new call. Replicas do not share that
    /// record, so each of them can be shown a proof once.
    pub fn is_later_round(&self) -> bool {
        self.call.has_run_before()
    }

    /// Runs the rest: any later middleware, and then whatever serves the request.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future, as a timeout does, drops the handler. The call then counts as
    /// [cancelled](Call::cancellation), so that work which the handler has handed to others can stop.
    pub async fn run(self) -> Outcome {
        let mut unfinished = Unfinished(Some(self.call.clone()));
        let outcome = self.boxed().await;
        unfinished.0 = None;
        outcome
    }

    /// As [`Self::run`], for the driver, which says by itself why it drops a call.
    pub(super) fn boxed(self) -> BoxFuture<'static, Outcome> {
        self.call.enter();
        let Some(middleware) = self.call.server().0.hooks.around.get(self.index).cloned() else {
            return Box::pin(self.serve());
        };
        Box::pin(async move {
            let call = self.call;
            let next = Self { call: call.deeper(), index: self.index + 1, ..self };
            run_layer(&call, || Ok(middleware(call.clone(), next)), identity, |_, _| {}).await
        })
    }

    async fn serve(self) -> Outcome {
        let Self { call, own, tasks, .. } = self;
        let (request, caller) = (call.request(), call.caller());
        let step = {
            let root = Tree::of(&call.0.scope.server);
            let tree = match judge_again(&call, &caller, &root) {
                Ok(tree) => tree,
                Err(error) => return Outcome::Error(error),
            };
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
        let is_delegated = !matches!(step, Step::Reply(_));
        let mut outcome = match step {
            Step::Reply(reply) => reply.into(),
            Step::Perform(Target::Handler(it), variables) => {
                run_handler(&call, it, variables).await
            }
            Step::Perform(Target::Tasks, _) => {
                serve_tasks(&call, tasks.map(TaskRunner::from_shared)).await
            }
            Step::Mounts(servers, name) => pass_on(&call, servers, name).await,
        };
        // A tool's result names nothing that is listed.
        if request.method() == method::CALL_TOOL {
            return outcome;
        }
        let tree = Tree::of(call.server());
        let refusal = match &mut outcome {
            Outcome::Result(result) => tree.view(&caller).filter(request, result).err(),
            Outcome::Error(_) | Outcome::Failure(_) if is_delegated => {
                tree.view(&caller).refusal(request)
            }
            _ => None,
        };
        if refusal.is_some() && outcome.is_error() {
            tracing::debug!(?outcome, "the caller is told only that there is no such thing");
        }
        refusal.map_or(outcome, Outcome::Error)
    }
}

/// Has the machine for tasks answer a request about one.
async fn serve_tasks(call: &Call, tasks: Option<TaskRunner>) -> Outcome {
    let Some(tasks) = tasks else { return internal("this server has no tasks") };
    match tasks.serve(call).await {
        server::Outcome::Result(result) => Outcome::Result(result),
        server::Outcome::Error(error) => Outcome::Error(error),
        _ => internal("a request about a task must end with a result or an error"),
    }
}

/// The part of `root` that the call has got to. The rules above a mounted server are asked again,
/// since its items may have changed while the call waited in its middleware.
fn judge_again<'a>(call: &Call, caller: &Caller, root: &'a Tree) -> Result<&'a Tree, RpcError> {
    if !root.server.is(call.server())
        && let Destination::Here(Route::Reply(Err(error))) =
            root.view(caller).route(&call.0.request, root.offer(), &root.server.0.options)
    {
        return Err(error);
    }
    root.find(call.server()).ok_or_else(|| RpcError::internal("its server has been unmounted"))
}

/// Gives a call to each of some mounted servers, until one does not fail. There are several only for
/// a read. If all fail, an error that says more than "no such resource" is preferred.
async fn pass_on(call: &Call, servers: Vec<Server>, name: Option<String>) -> Outcome {
    let renamed = match name.map(|name| call.request().renamed(&name)).transpose() {
        Ok(renamed) => renamed.map(Arc::new),
        Err(error) => return Outcome::Error(error),
    };
    // The modern era says that a resource is lacking with the code for invalid parameters.
    let lacks = [ErrorCode::RESOURCE_NOT_FOUND, ErrorCode::INVALID_PARAMS];
    let says_little = |it: &Outcome| matches!(it, Outcome::Error(it) if lacks.contains(&it.code));
    let mut failure = None;
    for server in servers {
        match Next::first(call.inside(server, renamed.clone()), None, None).boxed().await {
            outcome @ (Outcome::Error(_) | Outcome::Failure(_)) => {
                failure = failure.filter(|it| !says_little(it)).or(Some(outcome));
            }
            outcome => return outcome,
        }
    }
    failure.unwrap_or_else(|| Outcome::Error(RpcError::method_not_found(call.request().method())))
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").field("call", &self.call).finish_non_exhaustive()
    }
}
