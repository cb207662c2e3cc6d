//! The stream for what belongs to no call. It moves to the copy where the client's GET lands.
//!
//! That copy first begins to hear changes, then names itself the listener in the record, and then takes
//! over what the last listener has kept. So the two overlap, and no change falls between them.

use std::{collections::BTreeMap, sync::Arc};

use http::request::Parts;
use mcp_proto::{Frame, Json, RequestId, RpcError, method, types::Change};
use mcp_session::{Time, server::Settled};

use super::{
    Link, STANDALONE, SessionCopy, Waiter,
    asks::{PATIENCE, RETRY, SHORT_PATIENCE},
};
use crate::server::machine::{
    Refusal, ReplyId,
    link::session::kind_of,
    replay::{EventId, Kind},
    shared::{Body, Cursor, Edit, Passed, Place},
};

const MAX_REFRESHES: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Listening {
    is_listener: bool,
    /// How many GETs wait for this copy to be named in the record.
    claims: usize,
    /// Whether its events hold every change since the last that the client may have had.
    is_whole: bool,
    /// The revision by which another copy has taken over. Our own record may be older.
    taken_at: u64,
    /// When it last gave its events to another copy.
    handed_over: Option<Time>,
    /// Whether its replica is shutting down.
    has_stopped: bool,
    /// The head of the latest GET, until the session machine has it.
    pub(super) head: Option<Arc<Parts>>,
    /// The revision that each of the other copies' `Refresh` messages waits for, and since when.
    refreshes: BTreeMap<(Place, u64), (u64, Time)>,
    /// Whether what is new in the next record is this copy's own doing.
    pub(super) has_written: bool,
}

/// A GET that waits for the store.
#[derive(Debug)]
pub(super) struct Claim {
    reader: ReplyId,
    cursor: Option<Cursor>,
    /// When its credentials run out.
    end: Option<Time>,
}

impl Claim {
    /// The last of a listener's events that the client has had. Without one, the listener knows.
    fn after(&self, listener: Place) -> Option<u64> {
        self.cursor.as_ref().map(|it| if it.place == listener { it.event.number } else { 0 })
    }
}

impl Listening {
    /// The copy that opens a session is its first listener.
    pub(super) fn new(is_first: bool) -> Self {
        Self { is_listener: is_first, is_whole: is_first, ..Self::default() }
    }

    /// Whether the sender of a `Refresh` may have gone on without our reply. What arrived first may
    /// have been its second attempt.
    fn is_behind(&self, now: Time) -> bool {
        self.refreshes.values().any(|(_, since)| now.since(*since) + RETRY >= SHORT_PATIENCE)
    }

    pub(super) fn is_on(&self) -> bool {
        !self.has_stopped && (self.is_listener || self.claims > 0)
    }
}

impl SessionCopy {
    pub(super) fn listen(
        &mut self,
        now: Time,
        link: &mut Link,
        head: Arc<Parts>,
        cursor: Option<Cursor>,
        end: Option<Time>,
    ) -> ReplyId {
        if self.listening.has_stopped {
            return link.refuse(Refusal::stopping());
        }
        (self.listening.head, self.needs_adoption) = (Some(head), true);
        let claim = Claim { reader: link.add_waiting_reader(now), cursor, end };
        let reader = claim.reader;
        if self.listening.is_listener && self.listening.claims == 0 {
            self.follow_standalone(now, link, &claim);
        } else {
            self.start_afresh(link);
            self.listening.claims += 1;
            self.keeper.write(vec![Edit::Listen], Waiter::Get(claim));
        }
        reader
    }

    /// Forgets what an earlier time as the listener has left, which has been handed over.
    fn start_afresh(&mut self, link: &mut Link) {
        if !self.listening.is_on() {
            link.replay.forget_stream(STANDALONE);
            self.listening.is_whole = false;
        }
    }

    fn follow_standalone(&mut self, now: Time, link: &mut Link, claim: &Claim) {
        let number = claim.after(self.place).unwrap_or(link.given);
        link.follow(now, claim.reader, EventId { stream: STANDALONE, number });
        claim.end.inspect(|end| link.authorize_until(claim.reader, *end));
    }

    /// The record names this copy now, and named `last` before.
    pub(super) fn claimed(&mut self, now: Time, link: &mut Link, claim: Claim, last: Place) {
        if self.listening.has_stopped {
            return self.fail_claim(link, &claim, Refusal::stopping());
        }
        self.listening.claims -= 1;
        let revision = self.keeper.record().map_or(0, |it| it.revision);
        if !std::mem::replace(&mut self.listening.is_listener, true) {
            match last == self.place {
                // A write that seemed to fail has named it, and nobody was listening since.
                true => self.take_backlog(now, link, Vec::new(), false),
                false => {
                    let take = Body::Take { revision, after: claim.after(last) };
                    self.ask(now, link, Some(last), take, Waiter::Backlog);
                }
            }
        }
        self.follow_standalone(now, link, &claim);
        if self.listening.taken_at > revision {
            self.step_down(now, link);
        }
    }

    pub(super) fn fail_claim(&mut self, link: &mut Link, claim: &Claim, refusal: Refusal) {
        (self.listening.claims, self.needs_adoption) = (self.listening.claims - 1, true);
        link.answer_reader(claim.reader, refusal.into());
    }

    pub(super) fn take_backlog(
        &mut self,
        now: Time,
        link: &mut Link,
        mut events: Vec<Passed>,
        is_whole: bool,
    ) {
        if !self.listening.is_listener {
            return;
        } else if let Some(settled) = self.adopted.as_deref().filter(|_| !is_whole) {
            events.extend(gap(settled));
        }
        for Passed { kind, text, .. } in events {
            // Both copies have heard what changed while they overlapped.
            if kind == Kind::Question || !link.replay.has(STANDALONE, text.as_bytes()) {
                link.emit(now, STANDALONE, kind, text.as_bytes());
            }
        }
        self.listening.is_whole = true;
    }

    /// Answers the copy that this revision has made the listener.
    pub(super) fn hand_over(
        &mut self,
        now: Time,
        link: &mut Link,
        revision: u64,
        after: Option<u64>,
    ) -> Body {
        if self.keeper.record().is_none_or(|ours| ours.revision <= revision) {
            self.listening.taken_at = revision;
            self.step_down(now, link);
        }
        self.listening.handed_over = Some(now);
        let after = EventId { stream: STANDALONE, number: after.unwrap_or(link.given) };
        let events = link.replay.after(after).into_iter().map(Passed::of).collect();
        Body::Backlog {
            events,
            is_whole: self.listening.is_whole && !self.listening.is_behind(now),
        }
    }

    /// A gap is told only once the bus is back. If this copy is no longer the listener by then, its
    /// session says nothing, although the changes were lost while the client relied on it.
    pub(super) fn own_up_to_gap(&mut self, now: Time) {
        if self.listening.is_on() || !std::mem::take(&mut self.listening.is_whole) {
            return;
        }
        let is_too_late = self.listening.handed_over.is_some_and(|it| now < it + PATIENCE);
        if let Some(settled) = self.adopted.clone().filter(|_| is_too_late) {
            gap(&settled).for_each(|event| self.tell(None, 0, Body::Send(event)));
        }
    }

    /// Notes another copy's `Refresh`, to be confirmed when this revision is in effect.
    pub(super) fn await_revision(&mut self, now: Time, asker: (Place, u64), revision: u64) {
        // While the store is away they pile up, and their senders go on without a reply.
        if self.listening.refreshes.len() >= MAX_REFRESHES {
            self.listening.refreshes.pop_first();
        }
        self.listening.refreshes.entry(asker).or_insert((revision, now));
    }

    fn step_down(&mut self, now: Time, link: &mut Link) {
        self.needs_adoption |= std::mem::take(&mut self.listening.is_listener);
        link.dismiss_reader(now, STANDALONE);
    }

    /// Takes note that the replica is shutting down, which ends the session's subscriptions here. The
    /// client's next GET finds another replica.
    pub(in crate::server) fn stop(&mut self, now: Time, link: &mut Link) {
        self.listening.is_whole &= !self.listening.is_on();
        self.listening.has_stopped = true;
        self.step_down(now, link);
    }

    /// Brings the listener into line with the latest record. `before` is what was settled until then.
    pub(super) fn follow_listener(&mut self, now: Time, link: &mut Link, before: Option<&Settled>) {
        let has_written = std::mem::take(&mut self.listening.has_written);
        let Some(record) = self.keeper.record() else { return };
        if record.listener != self.place {
            // Changes from before the move may be on their way here still, ahead of `Take`.
            self.listening.is_whole &= !self.listening.is_listener;
            self.step_down(now, link);
        } else if self.listening.is_listener {
            // A new subscription has missed nothing only if its acknowledgement still waits for us.
            let is_awaited = !self.listening.refreshes.is_empty()
                && !self.listening.is_behind(now)
                && now.since(record.written) < SHORT_PATIENCE;
            let overdue = before.filter(|_| !has_written && !is_awaited);
            let new = overdue.into_iter().flat_map(|it| record.settled.uris.difference(&it.uris));
            for Passed { kind, text, .. } in new.cloned().map(Change::Resource).filter_map(notice) {
                link.emit(now, STANDALONE, kind, text.as_bytes());
            }
        }
    }

    pub(super) fn confirm_refreshes(&mut self) {
        let Some(record) = self.keeper.record().filter(|_| !self.needs_adoption) else { return };
        let ours = record.revision;
        for ((to, number), (revision, since)) in std::mem::take(&mut self.listening.refreshes) {
            if revision <= ours {
                self.tell(Some(to), number, Body::Done);
            } else {
                self.listening.refreshes.insert((to, number), (revision, since));
            }
        }
    }

    /// Takes what the session sends outside any call's stream.
    pub(super) fn send_standalone(&mut self, now: Time, link: &mut Link, frame: &Frame) {
        let kind = kind_of(frame);
        if self.listening.is_on() {
            link.emit(now, STANDALONE, kind, frame.bytes());
        } else if kind == Kind::Question {
            let question = Body::Send(Passed::new(0, kind, frame.bytes()));
            self.ask(now, link, None, question, Waiter::Question);
        } else if frame.method() == Some(method::ELICITATION_COMPLETE) {
            // Anything else, the listener's own session has been told too.
            self.tell(None, 0, Body::Send(Passed::new(0, kind, frame.bytes())));
        }
    }

    pub(super) fn send_for_other(
        &mut self,
        now: Time,
        link: &mut Link,
        (sender, number): (Place, u64),
        event: &Passed,
    ) {
        if !self.listening.is_listener {
            return;
        }
        let (is_question, text) = (event.kind == Kind::Question, event.text.as_bytes());
        if !is_question || !link.replay.has(STANDALONE, text) {
            link.emit(now, STANDALONE, event.kind, text);
        }
        if is_question {
            self.tell(Some(sender), number, Body::Done);
        }
    }

    /// No other copy has taken this question. It fails, unless the GET has come here meanwhile.
    pub(super) fn take_back_question(&mut self, now: Time, link: &mut Link, question: &Passed) {
        if self.listening.is_on() {
            return link.emit(now, STANDALONE, Kind::Question, question.text.as_bytes());
        }
        let json = question.text.parse().unwrap_or(Json::Null);
        let error =
            RpcError::internal("the replica with the client's GET stream cannot be reached");
        let answer = Frame::error(RequestId::from_json(&json["id"]).as_ref(), error);
        self.take_answer(link, &answer.to_string());
    }
}

/// A notification for each thing that a client may have missed a change of.
fn gap(settled: &Settled) -> impl Iterator<Item = Passed> {
    let lists = [Change::Tools, Change::Prompts, Change::Resources];
    let lists = lists.into_iter().filter(|list| settled.lists.admits(list));
    lists.chain(settled.uris.iter().cloned().map(Change::Resource)).filter_map(notice)
}

fn notice(change: Change) -> Option<Passed> {
    let frame = Frame::from(mcp_proto::Message::Notification(change.to_notification()?));
    Some(Passed::new(0, Kind::Change, frame.bytes()))
}
