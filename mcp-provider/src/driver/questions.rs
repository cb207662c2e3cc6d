//! The handlers that calls have for their own questions.

use std::sync::{Arc, Weak};

use mcp_driver::types::ClientCapabilities;
use mcp_driver::{BoxFuture, ClientBuilder, Object, RpcError};

use super::shared::Shared;
use crate::machine::ClientId;

type Answer = BoxFuture<'static, Result<Object, RpcError>>;

/// What was given to [`RegistryCall::on_question`](crate::RegistryCall::on_question).
pub(crate) struct Questions {
    pub(crate) capabilities: ClientCapabilities,
    pub(crate) handler: Box<dyn Fn(String, Object) -> Answer + Send + Sync>,
}

/// Has a client give the questions that name no call to the only one which can have caused them.
pub(super) fn route(
    builder: ClientBuilder,
    shared: &Arc<Shared>,
    client: ClientId,
) -> ClientBuilder {
    let shared = Arc::downgrade(shared);
    builder.route_questions(move |method, params| {
        let own = shared.upgrade()?.peek(|state| {
            state.questions.get(&state.machine.only_call(client)?).and_then(Weak::upgrade)
        })?;
        own.capabilities.missing_for(method, params).filter(Object::is_empty)?;
        let (method, params) = (method.to_owned(), params.clone());
        Some(Box::pin(async move { (own.handler)(method, params).await }))
    })
}
