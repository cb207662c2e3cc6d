//! Calls at the server behind the bridge, and the way from its questions to them.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use mcp_driver::{
    Call, CallFuture, CancelToken, Client, ClientBuilder, Delivery, Error, ErrorCode, ErrorKind,
    Object, RpcError, ServerInfo, internal::Mutex, types::ClientCapabilities,
};
use mcp_proto::{meta, method};
use smol::{
    channel::{self, Receiver, Sender},
    future::or,
};

use super::{
    admission::{Admission, Place},
    callers::{Caller, Callers},
    places::Peer,
};
use crate::{output::note, settings::FLAGS};

/// Clients have their own deadlines, so this is only for the call of one that has vanished.
const CALL_TIMEOUT: Duration = Duration::from_secs(3600);
/// How long a question stays open. A modern client that gives up on one does not say so.
pub(super) const INPUT_TIMEOUT: Duration = Duration::from_secs(600);
/// The bridge puts questions one at a time, so it needs more rounds than the server does.
pub(super) const MAX_ROUNDS: u32 = 1024;
/// It is more than the bridge ever lets in: its calls and subscriptions have bounds of their own.
const MAX_IN_FLIGHT: usize = 2048;

type Answer = Result<Object, RpcError>;

pub(super) struct Question {
    pub(super) method: String,
    pub(super) params: Object,
    pub(super) answer: Sender<Answer>,
}

/// Stands for one process or session of the server, since each introduces itself anew.
struct Process(Option<Arc<ServerInfo>>);

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

/// Where a call takes questions, and whether its method can put them to a client of either era.
type Recipient = (Sender<Question>, bool);

pub(super) struct Upstream {
    client: OnceLock<Client>,
    callers: Mutex<Callers<Recipient, Process>>,
    admission: Arc<Admission>,
    timeout: Duration,
}

/// A call at the server. It outlives the run of the handler that made it.
pub(super) struct UpstreamCall {
    upstream: Arc<Upstream>,
    id: u64,
    call: CallFuture<Object>,
    pub(super) questions: Receiver<Question>,
    pub(super) cancel: CancelToken,
    /// The run that its progress goes to.
    pub(super) run: Arc<Mutex<Call>>,
    _place: Place,
}

impl Upstream {
    /// `build` gets settings that declare every kind of question, since any client may come.
    pub(super) fn new<E>(
        mut builder: ClientBuilder,
        timeout: Option<Duration>,
        has_one_client: bool,
        build: impl FnOnce(ClientBuilder) -> Result<Client, E>,
    ) -> Result<Arc<Self>, E> {
        let this = Arc::new(Self {
            client: OnceLock::new(),
            callers: Mutex::new(Callers::new()),
            admission: Admission::new(!has_one_client),
            timeout: timeout.unwrap_or(CALL_TIMEOUT),
        });
        for method in [method::ELICIT, method::SAMPLE, method::LIST_ROOTS] {
            let this = this.clone();
            builder = builder.on_request(method, move |params| {
                let recipient = this.recipient(method);
                async move { ask(recipient?, method.into(), params).await }
            });
        }
        let mut capabilities = ClientCapabilities::new()
            .elicitation(Object::new().with("form", Object::new()).with("url", Object::new()))
            .sampling(Object::new().with("tools", Object::new()));
        // A legacy server keeps the roots that it is given, and would use one client's for all.
        capabilities.roots = has_one_client.then(|| Object::new().with("listChanged", true));
        let builder = builder.capabilities(capabilities).input_timeout(INPUT_TIMEOUT);
        let client = build(builder.max_rounds(MAX_ROUNDS).max_in_flight(MAX_IN_FLIGHT))?;
        this.client.get_or_init(|| client);
        Ok(this)
    }

    pub(super) fn client(&self) -> &Client {
        self.client.wait()
    }

    /// Waits for a place at the server, and then makes the call that `cx` asks for as soon as its
    /// outcome is awaited.
    pub(super) async fn start(
        self: &Arc<Self>,
        cx: &Call,
        peer: Peer,
        caller: Caller,
    ) -> Result<UpstreamCall, RpcError> {
        let request = cx.request();
        let given_up = async {
            or(async { drop(cx.cancelled().await) }, cx.sleep(self.timeout)).await;
            Err(RpcError::invalid_request(
                "the bridge did not pass the request on: it found no free place at the server within --timeout",
            ))
        };
        let place = or(async { Ok(self.admission.enter(peer).await) }, given_up).await?;

        let (sender, questions) = channel::bounded(1);
        let may_ask = [method::CALL_TOOL, method::GET_PROMPT, method::READ_RESOURCE];
        let id = self
            .callers
            .lock()
            .begin(caller, (sender.clone(), may_ask.contains(&request.method())));
        let (cancel, run) = (CancelToken::new(), Arc::new(Mutex::new(cx.clone())));

        let mut call = self
            .client()
            .request(request.method(), without_hop(request.params().clone()))
            .timeout(self.timeout)
            .cancel_on(&cancel)
            .on_question(request.client_capabilities(), move |method, params| {
                ask(sender.clone(), method, params)
            });
        if method::list_member(request.method()).is_some() {
            call = call.page(None);
        }
        if !cx.meta()[meta::PROGRESS_TOKEN].is_null() {
            let run = run.clone();
            call = call.on_progress(move |progress| run.lock().progress(progress));
        }
        Ok(UpstreamCall { upstream: self.clone(), id, call, questions, cancel, run, _place: place })
    }

    /// The call that takes a question which came without one.
    fn recipient(&self, method: &str) -> Result<Sender<Question>, RpcError> {
        let (process, callers) = (Process(self.client().server()), self.callers.lock());
        let recipient = callers.candidates(&process).and_then(|mut calls| {
            calls.find(|(_, may_ask)| *may_ask).ok_or("no call that can ask is running")
        });
        let recipient = recipient.map(|(sender, _)| sender.clone());
        drop(callers);
        recipient.map_err(|why| {
            let message = format!("the bridge cannot pass `{method}` on: {why}");
            note(&message);
            RpcError::internal(message)
        })
    }
}

impl UpstreamCall {
    /// Waits for the server's answer. It may be dropped and called again until then.
    pub(super) async fn outcome(&mut self) -> Answer {
        let outcome = (&mut self.call).await;
        let is_over = |error: &Error| {
            matches!(error.kind(), ErrorKind::Rpc | ErrorKind::Disconnected)
                || error.delivery() != Delivery::MaybeExecuted
        };
        if outcome.as_ref().err().is_none_or(is_over) {
            self.upstream.callers.lock().end(self.id);
        }
        outcome.map(without_hop).map_err(|error| match error.rpc() {
            // These two are about the bridge's own request, and would make a client send its again.
            Some(rpc)
                if ![ErrorCode::UNSUPPORTED_VERSION, ErrorCode::HEADER_MISMATCH]
                    .contains(&rpc.code) =>
            {
                rpc.clone()
            }
            _ => RpcError::internal(format!(
                "behind the bridge: {}",
                FLAGS.reword_error(error).summary()
            )),
        })
    }
}

impl Drop for UpstreamCall {
    fn drop(&mut self) {
        let process = Process(self.upstream.client().server());
        self.upstream.callers.lock().abandon(self.id, process);
    }
}

async fn ask(sender: Sender<Question>, method: String, params: Object) -> Answer {
    let (answer, answered) = channel::bounded(1);
    let _ = sender.send(Question { method, params, answer }).await;
    // The last sender would keep alive a question that its call has left unread.
    drop(sender);
    answered.recv().await.unwrap_or_else(|_| Err(RpcError::internal("the client did not answer")))
}

/// Takes out what concerns only one side of the bridge from parameters or a result.
fn without_hop(mut object: Object) -> Object {
    use meta::*;
    let mut rest = object.remove("_meta").and_then(|it| it.into_object()).unwrap_or_default();
    for key in
        [CLIENT_CAPABILITIES, CLIENT_INFO, LOG_LEVEL, PROGRESS_TOKEN, PROTOCOL_VERSION, SERVER_INFO]
    {
        rest.remove(key);
    }
    if rest.is_empty() { object } else { object.with("_meta", rest) }
}
