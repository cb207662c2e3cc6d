//! A caller's hold on one call or subscription in the session.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use mcp_proto::Object;
use mcp_session::{CallId, Cancellation, Canceller, Error, Time, client::Session};

use super::{
    shared::{Shared, Slot},
    unread::Update,
};

/// The claim to a call's slot. Dropping it cancels the call if that has not ended.
pub(super) struct Ticket {
    shared: Arc<Shared>,
    pub(super) id: CallId,
    /// Whether the call may have ended as it began. If not, the waker in its slot will hear of all.
    pub(super) has_news: bool,
    ended: bool,
}

pub(super) enum Next {
    Update(Update),
    End(Result<Object, Error>),
}

impl Ticket {
    pub(super) fn issue(
        shared: &Arc<Shared>,
        slot: Slot,
        start: impl FnOnce(&mut Session, Time) -> Result<CallId, Error>,
    ) -> Result<Self, Error> {
        shared.clock.runtime().check_timers()?;
        // The slot has a waker, which is not dropped under the lock.
        let mut slot = Some(slot);
        let (id, has_news) = shared.command(|state, now| {
            let id = start(&mut state.session, now)?;
            state.slots.insert(id, slot.take().unwrap_or_default());
            Ok::<_, Error>((id, state.session.has_event()))
        })?;
        Ok(Self { shared: shared.clone(), id, has_news, ended: false })
    }

    pub(super) fn poll(&mut self, cx: &Context<'_>) -> Poll<Next> {
        let mut displaced = None;
        let next = self.shared.peek(|state| {
            let slot = state.slots.get_mut(&self.id)?;
            if let Some(update) = slot.extras.as_mut().and_then(|it| it.updates.pop()) {
                return Some(Next::Update(update));
            }
            let Some(outcome) = slot.outcome.take() else {
                displaced = slot.waker.replace(cx.waker().clone());
                return None;
            };
            // Its waker was taken when the outcome was put in.
            state.slots.remove(&self.id);
            self.ended = true;
            Some(Next::End(outcome))
        });
        drop(displaced);
        next.map_or(Poll::Pending, Poll::Ready)
    }

    pub(super) fn cancel(&self, cause: Cancellation) {
        self.shared.command(|state, now| state.session.cancel(now, self.id, cause));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.ended {
            return;
        }
        let slot = self.shared.command(|state, now| {
            let slot = state.slots.remove(&self.id);
            match slot.as_ref().and_then(|slot| slot.outcome.as_ref()) {
                Some(Ok(unseen)) => state.session.discard_result(now, unseen),
                Some(Err(_)) => {}
                None => {
                    let cause = Cancellation::new(Canceller::Caller, "its future was dropped");
                    state.session.cancel(now, self.id, cause);
                }
            }
            slot
        });
        drop(slot);
    }
}
