//! Serving a client's call with one call at the server, however many questions that has.
//!
//! A handler returns at each question and is run again with the answer, while the server's call must
//! go on. So the call waits here between runs, under a ticket that can be redeemed only once.

use std::{
    collections::BTreeMap,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use mcp_driver::{
    Call, Canceller, ErrorCode, Event, Events, Object, RpcError, Runtime, Stop,
    internal::{Latch, Mutex},
};
use mcp_http::http::request::Parts;
use mcp_proto::{Charge, Share, meta};
use smol::future::{or, poll_once};

use super::{
    callers::Caller,
    changes::Changes,
    places::peer,
    upstream::{INPUT_TIMEOUT, Question, Upstream, UpstreamCall},
};

/// How long the questions of a cancelled call stay open, for the server to withdraw. Over HTTP a
/// refusal could overtake the cancellation, and the tool would go on.
const WITHDRAWAL_GRACE: Duration = Duration::from_secs(10);
/// The most calls that wait for an answer to a question. They keep their places at the server for
/// minutes after a client has gone, so some must be left for calls that ask nothing.
const MAX_PARKED: usize = 512;

pub(super) struct Relay {
    upstream: Arc<Upstream>,
    changes: Arc<Changes>,
    runtime: Arc<dyn Runtime>,
    has_one_client: bool,
    parked: Mutex<BTreeMap<u64, Parked>>,
    tickets: AtomicU64,
}

/// A call that waits for its client to come back with the answer to a question.
struct Parked {
    call: UpstreamCall,
    open: Open,
    redeemed: Arc<Latch<()>>,
}

/// A question that is for the client to answer.
struct Open {
    ticket: u64,
    question: Question,
    /// It pays for all that the call holds while it is parked.
    charge: Charge,
}

enum Step {
    Asked(Question),
    Over(Result<Object, RpcError>),
}

impl Relay {
    pub(super) fn new(
        upstream: Arc<Upstream>,
        changes: Arc<Changes>,
        runtime: Arc<dyn Runtime>,
        has_one_client: bool,
    ) -> Arc<Self> {
        let (parked, tickets) = Default::default();
        Arc::new(Self { upstream, changes, runtime, has_one_client, parked, tickets })
    }

    pub(super) async fn serve(self: Arc<Self>, cx: Call) -> Result<Object, Stop> {
        // The modern era has logs only within a call.
        let wants_logs = self.has_one_client && !cx.meta()[meta::LOG_LEVEL].is_null();
        let (mut call, mut open) = self.resume_or_start(&cx).await?;
        let mut logs = wants_logs.then(|| self.upstream.client().events());
        let (questions, cancel) = (call.questions.clone(), call.cancel.clone());
        loop {
            if let Some(Open { ticket, question, charge }) = open.take() {
                let Question { method, params, answer } = &question;
                let reply = match cx.request().check_question(method, params) {
                    Err(unable) => Err(RpcError::new(ErrorCode::METHOD_NOT_FOUND, unable.message)),
                    Ok(()) => {
                        match cx.ask_custom(&format!("input-{ticket}"), method, params.clone()) {
                            Ok(result) => Ok(result),
                            Err(stop) => {
                                self.park(cx, call, Open { ticket, question, charge });
                                return Err(stop);
                            }
                        }
                    }
                };
                let _ = answer.try_send(reply);
            }
            let asked = async {
                let Ok(question) = questions.recv().await else { return pending().await };
                Step::Asked(question)
            };
            let cancelled = async {
                cancel.cancel(cx.cancelled().await.reason);
                pending().await
            };
            let over = async { Step::Over(call.outcome().await) };
            // A question comes before the end, since it may have been given this call for another's.
            let step = or(or(cancelled, pass_logs(&cx, &mut logs)), or(asked, over)).await;
            let _: Option<()> = poll_once(pass_logs(&cx, &mut logs)).await;
            match step {
                Step::Over(outcome) => return Ok(outcome?),
                Step::Asked(withdrawn) if withdrawn.answer.is_closed() => {}
                Step::Asked(question) => open = self.accept(&cx, question),
            }
        }
    }

    /// The call that an earlier run left, with its open question, or else a new one.
    async fn resume_or_start(&self, cx: &Call) -> Result<(UpstreamCall, Option<Open>), RpcError> {
        let Some(ticket) = cx.kept().and_then(|note| note["ticket"].as_u64()) else {
            if cx.request().params().has("inputResponses") {
                return Err(RpcError::invalid_params("answers need their `requestState`"));
            }
            let peer = peer(cx.request().share(), self.has_one_client);
            self.changes.in_force(peer).await;
            return Ok((self.upstream.start(cx, peer, self.caller(cx)).await?, None));
        };
        let spent = "this round is over, and the bridge does not run its call again";
        let Parked { call, open, redeemed } =
            self.parked.lock().remove(&ticket).ok_or_else(|| RpcError::internal(spent))?;
        redeemed.set(());
        *call.run.lock() = cx.clone();
        Ok((call, Some(open)))
    }

    fn caller(&self, cx: &Call) -> Caller {
        let session = cx.context::<Parts>().and_then(|head| head.headers.get("mcp-session-id"));
        match session {
            _ if self.has_one_client => Caller::Sole,
            // Only in a legacy request has the header been checked.
            Some(id) if !cx.request().version().is_modern() => {
                Caller::Session(id.as_bytes().into())
            }
            _ => Caller::Unknown,
        }
    }

    /// Opens a question if there is room to park its call, and else refuses it.
    fn accept(&self, cx: &Call, question: Question) -> Option<Open> {
        let charge = cx.request().share().map(Share::keep).unwrap_or_default();
        let weight = cx.request().params().weight() + question.params.weight();
        if self.parked.lock().len() < MAX_PARKED && charge.grow(2 * weight).is_ok() {
            let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
            return Some(Open { ticket, question, charge });
        }
        let message = "the bridge has no room for another question that waits for its answer";
        let _ = question.answer.try_send(Err(RpcError::internal(message)));
        None
    }

    /// Keeps the call for the next run, and ends it if none comes.
    fn park(self: Arc<Self>, cx: Call, call: UpstreamCall, open: Open) {
        let (ticket, redeemed) = (open.ticket, Arc::<Latch<()>>::default());
        cx.keep(Object::new().with("ticket", ticket));
        self.parked.lock().insert(ticket, Parked { call, open, redeemed: redeemed.clone() });
        self.runtime.clone().spawn(Box::pin(async move {
            let expired = or(redeemed.wait(), cx.sleep(INPUT_TIMEOUT));
            let cause = or(async { Some(cx.cancelled().await) }, async {
                expired.await;
                None
            });
            let cause = cause.await;
            let Some(Parked { mut call, open, .. }) = self.parked.lock().remove(&ticket) else {
                return;
            };
            let questions = call.questions.clone();
            let reason = match cause {
                Some(cause) if matches!(cause.by, Canceller::Caller | Canceller::Close) => {
                    call.cancel.cancel(cause.reason);
                    let _ = call.outcome().await;
                    drop(call);
                    return cx.sleep(WITHDRAWAL_GRACE).await;
                }
                Some(cause) => cause.reason,
                None => "the client did not answer in time".into(),
            };
            // The server learns that it gets no answers, and decides what becomes of its call.
            let mut next = Ok(open.question);
            let refuse = async {
                while let Ok(question) = next {
                    let _ = question.answer.try_send(Err(RpcError::internal(&reason)));
                    next = questions.recv().await;
                }
                pending().await
            };
            or(async { drop(call.outcome().await) }, refuse).await;
        }));
    }
}

async fn pass_logs<T>(cx: &Call, events: &mut Option<Events>) -> T {
    while let Some(events) = events
        && let Some(event) = events.next().await
    {
        if let Event::Log(message) = event {
            cx.log_message(message);
        }
    }
    pending().await
}
