//! What passes from one side of a proxy to the other, and what stays on its own side.

use alloc::{string::String, vec::Vec};

use mcp_proto::{
    ErrorCode, Object, RpcError, TASKS_EXTENSION, Version, meta, method,
    types::{ClientCapabilities, Completion, CompletionResult, Feature, ServerCapabilities},
};

use crate::{Canceller, Delivery, Error, ErrorKind, client::ServerInfo, server::Request};

/// Takes out what concerns only one side of the proxy from parameters or a result.
pub fn without_hop(mut object: Object) -> Object {
    use meta::*;
    let mut rest = object.remove("_meta").and_then(|it| it.into_object()).unwrap_or_default();
    for key in
        [CLIENT_CAPABILITIES, CLIENT_INFO, LOG_LEVEL, PROGRESS_TOKEN, PROTOCOL_VERSION, SERVER_INFO]
    {
        rest.remove(key);
    }
    if rest.is_empty() { object } else { object.with("_meta", rest) }
}

/// The parameters of a request as the server gets them, without the answers that middleware has had.
pub fn passed_params(request: &Request) -> Object {
    let mut params = without_hop(request.params().clone());
    if may_ask(request.method()) {
        params.remove("inputResponses");
        params.remove("requestState");
    }
    params
}

/// Whether a call of this method can put a question to a client of either era.
pub fn may_ask(method: &str) -> bool {
    [method::CALL_TOOL, method::GET_PROMPT, method::READ_RESOURCE].contains(&method)
}

/// What a legacy server is told of its client: every kind of question, since any client may come.
pub fn client_capabilities(has_one_client: bool) -> ClientCapabilities {
    let mut capabilities = ClientCapabilities::new()
        .elicitation(Object::new().with("form", Object::new()).with("url", Object::new()))
        .sampling(Object::new().with("tools", Object::new()));
    // A legacy server keeps the roots that it is given, and would use one client's for all.
    capabilities.roots = has_one_client.then(|| Object::new().with("listChanged", true));
    capabilities
}

/// What clients are told that a server can do. Of one that is not known yet, it is every list.
pub fn server_capabilities(server: Option<&ServerInfo>) -> ServerCapabilities {
    let Some(server) = server else {
        let changing = || Feature::new().list_changed(true);
        return ServerCapabilities::new()
            .tools(changing())
            .prompts(changing())
            .resources(changing().subscribe(true))
            .completions(Object::new());
    };
    // The proxy follows a task to its end, and its clients get the result.
    let mut capabilities = server.capabilities.clone();
    capabilities.extra.remove("tasks");
    capabilities.extensions.iter_mut().for_each(|all| drop(all.remove(TASKS_EXTENSION)));
    capabilities.extensions.take_if(|all| all.is_empty());
    capabilities
}

/// The proxy's own answer to a read or a completion that the server does not offer. Where several
/// servers are tried for a URI, one that has no resources, or was never ready, must not be waited for.
pub fn own_answer(
    request: &Request,
    server: Option<&ServerInfo>,
) -> Option<Result<Object, RpcError>> {
    // The first revision has completions, but no way to declare them.
    let completes = |it: &ServerInfo| {
        it.capabilities.completions.is_some() || it.version == Version::V2024_11_05
    };
    match request.method() {
        method::COMPLETE if !server.is_some_and(completes) => {
            Some(Ok(CompletionResult::new(Completion::from(Vec::<String>::new())).into()))
        }
        method::READ_RESOURCE if server.is_none_or(|it| it.capabilities.resources.is_none()) => {
            Some(Err(RpcError::resource_not_found(request.name().unwrap_or_default())))
        }
        _ => None,
    }
}

/// The server's own error, if the client is to get it as it is.
pub fn passed_error(error: &Error) -> Option<RpcError> {
    // These two are about the proxy's own request, and would make a client send its again.
    let own = [ErrorCode::UNSUPPORTED_VERSION, ErrorCode::HEADER_MISMATCH];
    error.rpc().filter(|rpc| !own.contains(&rpc.code)).cloned()
}

/// Whether the server is known not to be working on a call that has failed in this way.
pub fn is_over(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Rpc | ErrorKind::Disconnected)
        || error.delivery() != Delivery::MaybeExecuted
}

/// Whether a request has failed only because the proxy is ending.
pub fn is_own_close(error: &Error) -> bool {
    error.kind() == ErrorKind::Closed
        || error.cancellation().is_some_and(|it| it.by == Canceller::Close)
}
