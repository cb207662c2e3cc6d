//! Running the host's answers to a server's questions.

use std::{collections::BTreeMap, sync::Arc};

use mcp_proto::{Json, Object, RpcError};
use mcp_session::client::{Ask, AskId};

use super::shared::Shared;
use crate::{
    BoxFuture,
    contain::{Ending, contain},
    sync::{Latch, Mutex},
    telemetry::around,
};

pub(super) type Answering = BoxFuture<'static, Result<Object, RpcError>>;
type Handler = Arc<dyn Fn(Object) -> Answering + Send + Sync>;
type Route = Arc<dyn Fn(&str, &Object) -> Option<Answering> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Handlers {
    by_method: BTreeMap<String, Handler>,
    pub(super) route: Option<Route>,
}

impl Handlers {
    pub(super) fn set<Q, A, F>(
        &mut self,
        method: &str,
        handler: impl Fn(Q) -> F + Send + Sync + 'static,
    ) where
        Q: TryFrom<Json, Error: std::fmt::Display>,
        A: Into<Object>,
        F: Future<Output = Result<A, RpcError>> + Send + 'static,
    {
        let erased = move |params: Object| -> BoxFuture<'static, _> {
            let question = Q::try_from(params.into())
                .map_err(|error| RpcError::invalid_params(error.to_string()));
            let answer = question.map(&handler);
            Box::pin(async move { answer?.await.map(Into::into) })
        };
        self.by_method.insert(method.into(), Arc::new(erased));
    }
}

/// The handlers that are running, each in a task of its own.
pub(super) struct RunningHandlers {
    handlers: Handlers,
    running: Arc<Mutex<BTreeMap<AskId, Arc<Latch<()>>>>>,
}

impl RunningHandlers {
    pub(super) fn new(handlers: Handlers) -> Self {
        Self { handlers, running: Arc::default() }
    }

    pub(super) fn start(&self, shared: &Arc<Shared>, ask: Ask) {
        let withdrawn = Arc::new(Latch::default());
        self.running.lock().insert(ask.id, withdrawn.clone());
        let (handler, running, client) = (
            self.handlers.by_method.get(&ask.method).cloned(),
            self.running.clone(),
            shared.clone(),
        );
        let own = shared.peek(|state| {
            state.slots.get(&ask.call?)?.extras.as_ref()?.on_question.as_ref()?.upgrade()
        });
        let route = self.handlers.route.as_ref().filter(|_| ask.call.is_none());
        let routed = route.and_then(|route| route(&ask.method, &ask.params));
        let trace = shared.trace_answer(&ask);
        let ending = trace.clone();
        let work = Box::pin(async move {
            let work = async {
                if let Some(routed) = routed {
                    return routed.await;
                }
                if let Some(own) = own {
                    return own(ask.method, ask.params).await;
                }
                handler.ok_or_else(|| RpcError::method_not_found(&ask.method))?(ask.params).await
            };
            let answer = match contain(&**client.clock.runtime(), work, withdrawn.wait()).await {
                Ending::Returned(answer) => answer,
                Ending::Panicked => {
                    ending.as_ref().inspect(|trace| trace.note_logged());
                    Err(RpcError::internal("the handler panicked"))
                }
                Ending::Stopped => return,
            };
            ending.inspect(|trace| trace.end(&client.recorder.policy.response(&answer)));
            running.lock().remove(&ask.id);
            client.command(|state, now| state.session.answer(now, ask.id, answer));
        });
        shared.clock.runtime().spawn(around(trace.as_deref(), work));
    }

    pub(super) fn withdraw(&self, id: AskId) {
        let withdrawn = self.running.lock().remove(&id);
        withdrawn.inspect(|withdrawn| withdrawn.set(()));
    }
}
