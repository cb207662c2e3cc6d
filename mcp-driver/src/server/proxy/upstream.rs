//! Calls at the server behind a proxy, and the way from its questions to them.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use async_channel::{Receiver, Sender, bounded};
use futures_lite::future::or;
use mcp_proto::{Object, RpcError, meta, method, types::LogLevel};
use mcp_session::{
    client::ServerInfo,
    server::proxy::{Caller, Callers, Peer, hop},
};

use super::{
    admission::{Admission, Place},
    settings::Settings,
};
use crate::{
    CallFuture, CancelToken, Client, ClientBuilder, Runtime,
    server::{inbox::Inbox, state::Call},
    sync::Mutex,
};

/// How long a question stays open. A modern client that gives up on one does not say so.
pub(super) const INPUT_TIMEOUT: Duration = Duration::from_secs(600);
/// A proxy puts questions one at a time, so it needs more rounds than the server does.
pub(super) const MAX_ROUNDS: u32 = 1024;
/// It is more than a proxy ever lets in: its calls and subscriptions have bounds of their own.
const MAX_IN_FLIGHT: usize = 2048;

type Answer = Result<Object, RpcError>;

pub(super) struct Question {
    pub(super) method: String,
    pub(super) params: Object,
    pub(super) answer: Sender<Answer>,
}

/// Stands for one allocation, whose address it keeps from being used again.
struct Identity<T>(Weak<T>);

impl<T> PartialEq for Identity<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

/// A client's connection, which has one inbox.
type Session = Identity<Inbox>;
/// One process or session of the server, since each introduces itself anew.
type Process = Identity<ServerInfo>;

/// Where a call takes questions, and whether its method can put them to a client of either era.
type Recipient = (Sender<Question>, bool);

pub(super) struct Upstream {
    client: OnceLock<Client>,
    callers: Mutex<Callers<Recipient, Session, Process>>,
    admission: Arc<Admission>,
    pub(super) settings: Settings,
}

/// A call at the server. It outlives the run of the handler that made it.
pub(super) struct UpstreamCall {
    upstream: Arc<Upstream>,
    id: u64,
    call: CallFuture<Object>,
    pub(super) questions: Receiver<Question>,
    pub(super) cancel: CancelToken,
    /// The run that its progress goes to, while its client can get any.
    pub(super) run: Arc<Mutex<Option<Call>>>,
    _place: Place,
}

impl Upstream {
    /// `build` makes the client from the settings that a proxy needs.
    pub(super) fn new(
        settings: Settings,
        build: impl FnOnce(ClientBuilder) -> Client,
    ) -> Arc<Self> {
        let has_one_client = settings.has_one_client;
        let this = Arc::new(Self {
            client: OnceLock::new(),
            callers: Mutex::default(),
            admission: Admission::new(!has_one_client),
            settings,
        });
        let mut builder = Client::builder();
        for method in [method::ELICIT, method::SAMPLE, method::LIST_ROOTS] {
            // The client owns its handlers, and must close when the proxy is dropped.
            let this = Arc::downgrade(&this);
            builder = builder.on_request(method, move |params| {
                let this = this.upgrade().ok_or_else(|| RpcError::internal("the proxy has ended"));
                let recipient = this.and_then(|this| this.recipient(method));
                async move { ask(recipient?, method.into(), params).await }
            });
        }
        if has_one_client {
            // Which of them the client wants is for the proxy's own server to know.
            builder = builder.log_level(LogLevel::Debug);
        }
        let capabilities = hop::client_capabilities(has_one_client);
        let builder = builder.capabilities(capabilities).input_timeout(INPUT_TIMEOUT);
        let client = build(builder.max_rounds(MAX_ROUNDS).max_in_flight(MAX_IN_FLIGHT));
        this.client.get_or_init(|| client);
        this
    }

    pub(super) fn client(&self) -> &Client {
        self.client.wait()
    }

    pub(super) fn runtime(&self) -> &Arc<dyn Runtime> {
        self.client().runtime()
    }

    /// Waits for a place at the server, and then makes the call that `cx` asks for as soon as its
    /// outcome is awaited.
    pub(super) async fn start(
        self: &Arc<Self>,
        cx: &Call,
        peer: Peer,
    ) -> Result<UpstreamCall, RpcError> {
        let request = cx.request();
        let given_up = async {
            or(async { drop(cx.cancelled().await) }, cx.sleep(self.settings.call_timeout)).await;
            let message = "the proxy did not pass the request on: it found no free place at the \
                           server within `call_timeout`";
            Err(RpcError::invalid_request(self.settings.word(message)))
        };
        let place = or(async { Ok(self.admission.enter(peer).await) }, given_up).await?;

        let (sender, questions) = bounded(1);
        let recipient = (sender.clone(), hop::may_ask(request.method()));
        let id = self.callers.lock().begin(self.caller(cx), recipient);
        let (cancel, run) = (CancelToken::new(), Arc::new(Mutex::new(Some(cx.clone()))));

        let mut call = self
            .client()
            .request(request.method(), hop::passed_params(request))
            .timeout(self.settings.call_timeout)
            .cancel_on(&cancel)
            .on_question(request.client_capabilities(), move |method, params| {
                ask(sender.clone(), method, params)
            });
        if method::list_member(request.method()).is_some() {
            call = call.page(None);
        }
        if !cx.meta()[meta::PROGRESS_TOKEN].is_null() {
            let run = run.clone();
            call = call.on_progress(move |progress| {
                run.lock().as_ref().inspect(|run| run.progress(progress));
            });
        }
        Ok(UpstreamCall { upstream: self.clone(), id, call, questions, cancel, run, _place: place })
    }

    fn caller(&self, cx: &Call) -> Caller<Session> {
        if self.settings.has_one_client {
            Caller::Sole
        } else if cx.request().version().is_modern() {
            Caller::Unknown
        } else {
            Caller::Session(Identity(Arc::downgrade(&cx.0.scope.inbox)))
        }
    }

    fn process(&self) -> Process {
        Identity(self.client().server().as_ref().map(Arc::downgrade).unwrap_or_default())
    }

    /// The call that takes a question which came without one.
    fn recipient(&self, method: &str) -> Result<Sender<Question>, RpcError> {
        let (process, callers) = (self.process(), self.callers.lock());
        let recipient = callers.candidates(&process).and_then(|mut calls| {
            calls.find(|(_, may_ask)| *may_ask).ok_or("no call that can ask is running")
        });
        let recipient = recipient.map(|(sender, _)| sender.clone());
        drop(callers);
        recipient.map_err(|why| {
            let message = self.settings.word(format!("the proxy cannot pass `{method}` on: {why}"));
            (self.settings.on_warning)(&message);
            RpcError::internal(message)
        })
    }
}

impl UpstreamCall {
    /// Waits for the server's answer. It may be dropped and called again until then.
    pub(super) async fn outcome(&mut self) -> Answer {
        let outcome = (&mut self.call).await;
        if outcome.as_ref().err().is_none_or(hop::is_over) {
            self.upstream.callers.lock().end(self.id);
        }
        outcome.map(hop::without_hop).map_err(|error| {
            hop::passed_error(&error).unwrap_or_else(|| {
                let cause = self.upstream.settings.describe(error);
                RpcError::internal(format!("behind the proxy: {cause}"))
            })
        })
    }
}

impl Drop for UpstreamCall {
    fn drop(&mut self) {
        let process = self.upstream.process();
        self.upstream.callers.lock().abandon(self.id, process);
    }
}

async fn ask(sender: Sender<Question>, method: String, params: Object) -> Answer {
    let (answer, answered) = bounded(1);
    let _ = sender.send(Question { method, params, answer }).await;
    // The last sender would keep alive a question that its call has left unread.
    drop(sender);
    answered.recv().await.unwrap_or_else(|_| Err(RpcError::internal("the client did not answer")))
}
