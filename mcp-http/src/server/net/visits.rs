//! Taking the requests of shared sessions to their copies, and running each copy in a task.

use std::{future::poll_fn, pin::Pin, sync::Arc, task::Poll};

use http::Response;
use mcp_driver::{BoxFuture, Connection, Timer, internal::Waiter};

use super::{
    body::{Body, PendingResponse},
    endpoint::Endpoint,
    shared_copy::SharedCopy,
    shared_link::SharedLink,
    sharing::Sharing,
};
use crate::server::machine::{
    Adoption, PendingRequest, Refusal, head_weight,
    shared::{Resumption, StoreReply, Stored, Visit},
};

impl Endpoint {
    /// Runs the link of a legacy session that is being opened.
    pub(super) fn open_session(self: &Arc<Self>, link: Arc<SharedLink>) {
        match self.sharing.as_ref().zip(link.session_id()) {
            Some((sharing, session)) => {
                self.run_copy(sharing, sharing.add(session, link, self.settings.server.limits()));
            }
            None => self.spawn(link.clone(), self.connect(&link)),
        }
    }

    /// Answers a request of a shared session, which may have been opened on any replica.
    pub(super) async fn visit(self: &Arc<Self>, request: &mut PendingRequest) -> Response<Body> {
        let (sharing, visit) = (self.sharing.as_ref().zip(request.take_visit()))
            .expect("only a router that shares sessions makes visits");
        let resumption = Resumption::of(&visit);
        match self.pass_on(sharing, visit).await {
            Ok(response) => response.head().await,
            Err(refusal) => Body::whole(match (request.turn_away(refusal), resumption) {
                (refusal, Some(resumption)) => resumption.answer(refusal),
                (refusal, None) => refusal,
            }),
        }
    }

    async fn pass_on(
        self: &Arc<Self>,
        sharing: &Arc<Sharing>,
        visit: Box<Visit>,
    ) -> Result<PendingResponse, Refusal> {
        let session = visit.session;
        let offer = |visit, stored: Option<&Stored>| match sharing.latest(session) {
            Some(copy) => copy.visit(visit, stored),
            None => Err(visit),
        };
        let mut visit = match offer(visit, None) {
            Ok(response) => return Ok(response),
            Err(visit) => visit,
        };
        let found = sharing.read(session).await;
        if let Some(copy) = found.is_nothing().then(|| sharing.latest(session)).flatten() {
            copy.tell(|copy, _, _| copy.handle_gone());
        }
        let stored = match visit.judge(found) {
            Ok(stored) => stored,
            Err(refusal) => return offer(visit, None).map_err(|_| refusal),
        };
        offer(visit, Some(&stored)).or_else(|visit| {
            // Another request may have made a copy meanwhile.
            let turn = sharing.turn.lock();
            offer(visit, Some(&stored)).or_else(|visit| {
                let link = self.router.restore(&visit, &stored, &mut &**self)?;
                let copy = sharing.add(session, link, self.settings.server.limits());
                let response = copy.visit(visit, Some(&stored));
                drop(turn);
                self.run_copy(sharing, copy);
                response.map_err(|_| Refusal::displaced())
            })
        })
    }

    fn run_copy(self: &Arc<Self>, sharing: &Arc<Sharing>, copy: Arc<SharedCopy>) {
        let runtime = self.clock.runtime().clone();
        let connection = Connection::new(&self.settings.server, runtime, copy.transport());
        let connection = connection.sharing_tasks(self.tasks.clone());
        let running = Running { copy, sharing: sharing.clone(), endpoint: self.clone() };
        let counted = self.count_link(None);
        self.clock.runtime().spawn(Box::pin(async move {
            running.drive(connection).await;
            drop((running, counted));
        }));
    }
}

/// Takes a copy off the books, also when its runtime drops it.
struct Running {
    copy: Arc<SharedCopy>,
    sharing: Arc<Sharing>,
    endpoint: Arc<Endpoint>,
}

impl Running {
    /// Takes the turns that the machine's module describes, until the link has closed.
    async fn drive(&self, mut connection: Connection) {
        let (Self { copy, sharing, endpoint }, mut timer) = (self, Timer::default());
        let (mut waiter, prefix) = (Some(Waiter::default()), copy.place.question_prefix());
        let mut operation: Option<BoxFuture<'_, StoreReply>> = None;
        poll_fn(|cx| {
            copy.link.set_task(cx);
            let (messages, adoption) = copy.act(|it, _, _| (it.take_inbox(), it.poll_adoption()));
            if let Some(Adoption { settled, is_listener, head }) = adoption {
                let context = head.map(|head| (head_weight(&head), head as _));
                connection.adopt(&settled, &prefix, is_listener, context);
            }
            if Pin::new(&mut connection).poll(cx).is_ready() {
                return Poll::Ready(());
            }
            let (next, outbox, mut is_due, due, has_input) = copy.act(|it, link, now| {
                let next = it.advance(now, link, messages);
                let due = it.poll_timeout(link).into_iter().chain(link.poll_timeout()).min();
                (next, it.take_outbox(), it.needs_adoption(), due, link.has_input())
            });
            sharing.publish(copy.link.principal.as_ref(), outbox);
            // Only once the session has its input, so that a request which has been accepted is served.
            if !has_input
                && waiter.take_if(|it| endpoint.draining.poll(cx, it).is_ready()).is_some()
            {
                connection.shutdown();
                copy.act(|it, link, now| it.stop(now, link));
            }
            if let Some(next) = next {
                operation = Some(Box::pin(sharing.perform(copy.session, next)));
            }
            if let Some(Poll::Ready(reply)) = operation.as_mut().map(|it| it.as_mut().poll(cx)) {
                copy.act(|it, _, _| it.handle_store(reply));
                (operation, is_due) = (None, true);
            }
            if timer.poll(cx, &endpoint.clock, due).is_ready() {
                copy.act(|_, link, now| link.handle_timeout(now));
                is_due = true;
            }
            if is_due {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.copy.act(|copy, link, now| copy.abandon(now, link));
        let _turn = self.sharing.turn.lock();
        if self.sharing.remove(&self.copy) {
            self.endpoint.router.remove(self.copy.session);
        }
    }
}
