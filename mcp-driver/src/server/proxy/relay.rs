//! Serving a client's call with one call at the server, however many questions that has.
//!
//! A handler returns at each question and is run again with the answer, while the server's call must
//! go on. So the call waits here between runs, under a ticket that can be redeemed only once.

use std::{future::pending, sync::Arc, time::Duration};

use futures_lite::future::{or, poll_once};
use mcp_proto::{Charge, ErrorCode, Object, RpcError, Share, meta};
use mcp_session::server::proxy::{Fate, Parking, peer};

use super::{
    background::Background,
    changes::Changes,
    upstream::{INPUT_TIMEOUT, Question, Upstream, UpstreamCall},
};
use crate::{
    Event, Events,
    server::{state::Call, stop::Stop},
    sync::{Latch, Mutex},
};

/// How long the questions of a cancelled call stay open, for the server to withdraw. Over HTTP a
/// refusal could overtake the cancellation, and the tool would go on.
const WITHDRAWAL_GRACE: Duration = Duration::from_secs(10);

pub(super) struct Relay {
    upstream: Arc<Upstream>,
    changes: Arc<Changes>,
    background: Background,
    parking: Mutex<Parking<Parked>>,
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
        background: Background,
    ) -> Arc<Self> {
        let parking = Mutex::new(Parking::new(upstream.runtime().jitter_seed()));
        Arc::new(Self { upstream, changes, background, parking })
    }

    pub(super) async fn serve(self: Arc<Self>, cx: Call) -> Result<Object, Stop> {
        // The modern era has logs only within a call.
        let wants_logs =
            self.upstream.settings.has_one_client && !cx.meta()[meta::LOG_LEVEL].is_null();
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
        let (note, has_begun) = (cx.kept(), cx.has_run_before());
        let (method, params) = (cx.request().method(), cx.request().params());
        let parked = self.parking.lock().resume(method, params, note.as_ref(), has_begun)?;
        let Some(Parked { call, open, redeemed }) = parked else {
            let peer = peer(cx.request().share(), self.upstream.settings.has_one_client);
            self.changes.in_force(peer).await;
            return Ok((self.upstream.start(cx, peer).await?, None));
        };
        redeemed.set(());
        *call.run.lock() = Some(cx.clone());
        Ok((call, Some(open)))
    }

    /// Opens a question if there is room to park its call, and else refuses it.
    fn accept(&self, cx: &Call, question: Question) -> Option<Open> {
        let charge = cx.request().share().map(Share::keep).unwrap_or_default();
        let weight = cx.request().params().weight() + question.params.weight();
        let ticket = self.parking.lock().ticket();
        if let Some(ticket) = ticket.filter(|_| charge.grow(2 * weight).is_ok()) {
            return Some(Open { ticket, question, charge });
        }
        let message = "the proxy has no room for another question that waits for its answer";
        let _ = question.answer.try_send(Err(RpcError::internal(message)));
        None
    }

    /// Keeps the call for the next run, and ends it if none comes.
    fn park(self: Arc<Self>, cx: Call, call: UpstreamCall, open: Open) {
        let (ticket, redeemed) = (open.ticket, Arc::<Latch<()>>::default());
        // A modern request is over with its run, and holding it would keep the server from ending.
        let run = Some(cx.clone()).filter(|cx| !cx.request().version().is_modern());
        call.run.lock().clone_from(&run);
        let parked = Parked { call, open, redeemed: redeemed.clone() };
        let note = cx.kept();
        let note = self.parking.lock().park(ticket, parked, note);
        cx.keep(note);
        let background = self.background.clone();
        self.background.clone().spawn(async move {
            let cancelled = async move {
                let Some(run) = run else { return pending().await };
                Some(run.cancelled().await)
            };
            let expired = async {
                or(redeemed.wait(), background.sleep(INPUT_TIMEOUT)).await;
                None
            };
            let cause = or(cancelled, expired).await;
            let Some(Parked { mut call, open, .. }) = self.parking.lock().take(ticket) else {
                return;
            };
            *call.run.lock() = None;
            let questions = call.questions.clone();
            let reason = match Fate::of(cause) {
                Fate::Cancel(reason) => {
                    call.cancel.cancel(reason);
                    let _ = call.outcome().await;
                    drop(call);
                    return background.sleep(WITHDRAWAL_GRACE).await;
                }
                Fate::Refuse(reason) => reason,
            };
            let mut next = Ok(open.question);
            let refuse = async {
                while let Ok(question) = next {
                    let _ = question.answer.try_send(Err(RpcError::internal(&reason)));
                    next = questions.recv().await;
                }
                pending().await
            };
            or(async { drop(call.outcome().await) }, refuse).await;
        });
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
