//! Cancellations, which go through the record to whichever copy has their call, or comes to have it.

use http::StatusCode;
use mcp_proto::{Charge, Message, Notification, Object, Packet, RequestId, method};
use mcp_session::Time;

use super::{Link, SessionCopy, Waiter, asks::RETRY};
use crate::server::machine::{
    Refusal,
    refusal::empty,
    shared::{CANCEL_LIFETIME, Cancel, Edit, MAX_CANCELS, digest},
};

const OVERTAKEN: &str = "the request was cancelled before it arrived, and has not run";
const OUT_OF_TOUCH: &str = "this replica has lost touch with the session store, and cannot tell \
                            whether the call was cancelled; it may have run";

/// Cancellations on their way to the record, each with the time at which it is given up.
pub(super) type Cancels = Vec<(Edit, Time)>;

/// The cancellations that the store has failed to take. No client sends one twice, so the copy does.
#[derive(Debug, Default)]
pub(super) struct Unwritten {
    cancels: Cancels,
    retry: Option<Time>,
}

impl Unwritten {
    pub(super) fn due(&self) -> Option<Time> {
        self.retry
    }

    pub(super) fn clear(&mut self) {
        *self = Self::default();
    }
}

/// The request that an entry cancels, and why.
pub(super) fn cancellation(entry: &Packet) -> Option<(RequestId, Option<&str>)> {
    let Packet::Message(Message::Notification(it)) = entry else { return None };
    let params = Some(&it.params).filter(|_| it.method == method::CANCELLED)?;
    Some((RequestId::from_json(&params["requestId"])?, params["reason"].as_str()))
}

fn cancel(link: &mut Link, id: &RequestId, reason: Option<&str>) {
    let params = Object::new().with("requestId", id.clone()).with("reason", reason);
    let notification = Message::Notification(Notification::new(method::CANCELLED, params));
    link.inject(notification.into(), Charge::default());
}

impl SessionCopy {
    fn calls(&self) -> impl Iterator<Item = &RequestId> {
        self.posts.values().flat_map(|post| &post.requests).flat_map(|it| &it.ids)
    }

    pub(super) fn has_call(&self, id: &RequestId) -> bool {
        self.calls().any(|call| call == id)
    }

    /// Puts cancellations into the record. `post` is the stream of a POST that waits for the first attempt.
    pub(super) fn write_cancels(&mut self, now: Time, edits: Vec<Edit>, post: Option<u64>) {
        let cancels = edits.into_iter().map(|edit| (edit, now + CANCEL_LIFETIME));
        self.attempt_cancels(cancels.collect(), post);
    }

    fn attempt_cancels(&mut self, cancels: Cancels, post: Option<u64>) {
        if !cancels.is_empty() {
            let edits = cancels.iter().map(|(edit, _)| edit.clone()).collect();
            self.keeper.write(edits, Waiter::Cancels(cancels, post));
        }
    }

    /// Keeps cancellations whose write has failed, or gives the refusal back if it cannot try again.
    pub(super) fn keep_cancels(
        &mut self,
        now: Time,
        link: &Link,
        cancels: Cancels,
        refusal: Refusal,
    ) -> Result<(), Refusal> {
        let has_room = self.unwritten.cancels.len() + cancels.len() <= MAX_CANCELS;
        if !self.is_open(link) || !has_room || refusal == Refusal::no_such_session() {
            return Err(refusal);
        }
        self.unwritten.cancels.extend(cancels);
        self.unwritten.retry.get_or_insert(now + RETRY);
        Ok(())
    }

    pub(super) fn retry_cancels(&mut self, now: Time, link: &Link) {
        if self.unwritten.retry.take_if(|retry| *retry <= now).is_some() {
            let (cancels, is_open) =
                (std::mem::take(&mut self.unwritten.cancels), self.is_open(link));
            let wanted = cancels.into_iter().filter(|(_, end)| is_open && now < *end);
            self.attempt_cancels(wanted.collect(), None);
        }
    }

    /// Gives a POST to the session, unless its cancellation has come first.
    pub(super) fn admit(&mut self, now: Time, link: &mut Link, input: (u64, Packet, Charge)) {
        let stream = input.0;
        let requests = self.posts.get(&stream).and_then(|post| post.requests.clone());
        if !self.is_open(link) {
            let accepted = || empty(StatusCode::ACCEPTED);
            let response = requests.map_or_else(accepted, |_| Refusal::displaced().into());
            return link.conclude(now, stream, response);
        }
        let ids = requests.as_ref().map_or(&[][..], |it| &it.ids);
        let cancelled = self.meet(ids, |cancel| cancel.is_recent(now));
        match requests.as_ref().filter(|_| cancelled.len() == ids.len()) {
            Some(requests) => link.fail(now, stream, requests, OVERTAKEN),
            None => {
                link.inputs.push_back(input);
                cancelled.iter().for_each(|(id, reason)| cancel(link, id, reason.as_deref()));
            }
        }
    }

    /// Cancels the calls that the record has come to name.
    pub(super) fn follow_cancels(&mut self, now: Time, link: &mut Link) {
        let Some(record) = self.keeper.record() else { return };
        let seen = std::mem::replace(&mut self.seen, record.revision);
        if !self.is_open(link) {
            return;
        }
        if record.forgotten > seen {
            for (stream, post) in self.posts.iter_mut().filter(|(_, post)| !post.is_waiting()) {
                let Some(requests) = post.requests.take() else { continue };
                link.fail(now, *stream, &requests, OUT_OF_TOUCH);
                requests.ids.iter().for_each(|id| cancel(link, id, Some(OUT_OF_TOUCH)));
            }
        } else if record.cancels.iter().any(|cancel| cancel.revision > seen) {
            let calls: Vec<_> = self.calls().cloned().collect();
            for (id, reason) in self.meet(&calls, |cancel| cancel.revision > seen) {
                cancel(link, &id, reason.as_deref());
            }
        }
    }

    /// Those of `calls` that are cancelled, and why. Their cancellations are taken out of the record,
    /// since some clients use an id again.
    fn meet(
        &mut self,
        calls: &[RequestId],
        counts: impl Fn(&Cancel) -> bool,
    ) -> Vec<(RequestId, Option<String>)> {
        let cancels = self.keeper.record().map_or(&[][..], |it| &it.cancels);
        let met = calls.iter().filter(|_| !cancels.is_empty()).filter_map(|id| {
            let request = digest(id);
            let cancel = cancels.iter().find(|it| it.request == request && counts(it))?;
            let edit = Edit::Cancelled { request, revision: cancel.revision };
            Some(((id.clone(), cancel.reason.clone()), edit))
        });
        let (met, edits): (Vec<_>, Vec<_>) = met.unzip();
        if !edits.is_empty() {
            self.keeper.write(edits, Waiter::Nobody);
        }
        met
    }
}
