//! One replica's copy of a shared session: the machine around its link.
//!
//! [`SessionCopy`] is declared here with what its driver calls, and each module beside this one adds
//! the methods for one of its jobs. A turn of the driver is:
//!
//! 1. Take the messages that have come, and give the session any [`Adoption`].
//! 2. Run the session, until it has sent all that it has.
//! 3. Call [`SessionCopy::advance`] with those messages, which so find the link up to date.

mod asks;
mod cancels;
mod ending;
mod listening;
mod posts;
mod relay;

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Response, StatusCode, request::Parts};
use mcp_proto::{Charge, Limits};
use mcp_session::{Input, Time, server::Settled};

use self::{
    asks::Asks,
    cancels::{Cancels, Unwritten},
    listening::{Claim, Listening},
    posts::Post,
    relay::{Follower, Relay},
};
use super::{Link, STANDALONE, State};
use crate::{
    headers,
    server::machine::{
        Refusal, ReplyId, SessionId,
        reader::Reader,
        refusal::empty,
        shared::{
            Body, Cursor, Edit, Keeper, Labels, Message, Outcome, Place, StoreOperation,
            StoreReply, Stored, Visit,
        },
    },
};

/// How often the record is read while a call runs, and while only a stream is open. That bounds how
/// long either goes on after the bus has lost a message.
const CHECK_CALLS: Duration = Duration::from_secs(5);
const CHECK_STREAMS: Duration = Duration::from_secs(30);
const MIN_CHECK: Duration = Duration::from_millis(10);
/// The stream of a reader that waits for the store.
const NO_STREAM: u64 = u64::MAX;

/// What the session machine is to take over before it gets its next input.
#[derive(Debug)]
pub(in crate::server) struct Adoption {
    pub(in crate::server) settled: Arc<Settled>,
    pub(in crate::server) is_listener: bool,
    /// The head of the GET that changes are now for.
    pub(in crate::server) head: Option<Arc<Parts>>,
}

/// What waits for a write, or for another copy's reply.
#[derive(Debug)]
enum Waiter {
    Nobody,
    /// The POST of this stream, before the session sees it.
    Post(u64),
    /// The response of this stream, before the client sees it.
    Response(u64),
    Get(Claim),
    Backlog,
    /// Cancellations, and the stream of any POST that has brought them.
    Cancels(Cancels, Option<u64>),
    /// A question on its way to the listener.
    Question,
    Delete(ReplyId),
}

#[derive(Debug)]
pub(in crate::server) struct SessionCopy {
    session: SessionId,
    place: Place,
    principal: Option<Arc<str>>,
    limits: Limits,
    keeper: Keeper<Waiter>,
    /// The revision whose cancellations have been seen to.
    seen: u64,
    /// When the record was last read, or a read was last begun.
    checked: Time,
    /// Whether the read that is under way is a check, which also renews the record if it is in use.
    is_checking: bool,
    /// What the session machine was last given, or is about to be.
    adopted: Option<Arc<Settled>>,
    needs_adoption: bool,
    posts: BTreeMap<u64, Post>,
    listening: Listening,
    asks: Asks,
    unwritten: Unwritten,
    /// The streams of other copies that are read through this one, by their streams here.
    relays: BTreeMap<u64, Relay>,
    /// The copies that read this one's streams.
    followers: BTreeMap<u64, Follower>,
    inbox: Vec<(Message, Charge)>,
    outbox: Vec<Message>,
    /// Whether the session machine has closed. The link closes once nothing waits on this copy.
    is_closing: bool,
}

impl SessionCopy {
    /// The copy around a session's link, which is new or holds only the `initialize` request.
    pub(in crate::server) fn new(
        now: Time,
        link: &mut Link,
        (session, principal): (SessionId, Option<Arc<str>>),
        place: Place,
        limits: Limits,
    ) -> Self {
        link.labels = Some(Box::new(Labels::new(place)));
        let opening = link.inputs.front().map(|(number, packet, _)| (*number, Post::of(packet)));
        Self {
            session,
            place,
            principal,
            limits,
            keeper: Keeper::new(place, link.options.idle_timeout, link.payer.kept_sibling()),
            seen: 0,
            checked: now,
            is_checking: false,
            adopted: None,
            needs_adoption: false,
            listening: Listening::new(opening.is_some()),
            posts: opening.into_iter().collect(),
            asks: Asks::default(),
            unwritten: Unwritten::default(),
            relays: BTreeMap::new(),
            followers: BTreeMap::new(),
            inbox: Vec::new(),
            outbox: Vec::new(),
            is_closing: false,
        }
    }

    fn is_open(&self, link: &Link) -> bool {
        link.state == State::Open && !self.is_closing
    }

    /// Whether it takes a request. One that is about nothing but its own calls needs no record. Nor does
    /// one about other copies' calls, once the store has failed it. If it does not take one that
    /// `has_record`, that needs a new copy.
    pub(in crate::server) fn takes(&self, link: &Link, visit: &Visit, has_record: bool) -> bool {
        let needs_none = || match &visit.packet {
            Some(packet) if visit.lacks_store => posts::is_for_calls(packet),
            Some(packet) => self.is_for_own_calls(packet),
            None if visit.head.method != Method::GET => false,
            None if visit.lacks_store => resumed_call(&visit.head).is_some(),
            None => self.resumes_own_call(&visit.head),
        };
        self.is_open(link) && visit.principal == self.principal && (has_record || needs_none())
    }

    /// Takes a request, with the record that was read for it.
    pub(in crate::server) fn visit(
        &mut self,
        now: Time,
        link: &mut Link,
        visit: Visit,
        stored: Option<Stored>,
    ) -> ReplyId {
        if let Some(stored) = stored {
            let is_new = self.keeper.record().is_none();
            link.version = Some(stored.record.settled.version);
            self.checked = now;
            self.keeper.offer(stored);
            self.take_outcomes(now, link);
            self.renew(now);
            if is_new {
                // What has been told since that read has found no copy here.
                self.keeper.read();
            }
        }
        let Visit { head, packet, charge, expiry, is_late, .. } = visit;
        let reader = match packet {
            Some(packet) => self.post(now, link, head, packet, charge),
            None if head.method == Method::DELETE => {
                let reader = link.add_waiting_reader(now);
                self.keeper.write(vec![Edit::End], Waiter::Delete(reader));
                reader
            }
            None if is_late && !self.resumes_own_call(&head) => link.refuse(Refusal::stopping()),
            None => self.get(now, link, head, expiry),
        };
        expiry.inspect(|end| link.authorize_until(reader, *end));
        reader
    }

    fn resumes_own_call(&self, head: &Parts) -> bool {
        resumed_call(head).is_some_and(|it| it.place == self.place)
    }

    fn get(&mut self, now: Time, link: &mut Link, head: Arc<Parts>, end: Option<Time>) -> ReplyId {
        match head.headers.get(headers::LAST_EVENT_ID).map(Cursor::parse) {
            Some(None) => link.refuse(Refusal::no_such_stream()),
            Some(Some(cursor)) if cursor.event.stream != STANDALONE => {
                if cursor.place != self.place {
                    return self.relay(now, link, cursor);
                }
                self.followers.remove(&cursor.event.stream);
                let reader = link.add_waiting_reader(now);
                link.follow(now, reader, cursor.event);
                reader
            }
            cursor => self.listen(now, link, head, cursor.flatten(), end),
        }
    }

    /// Keeps a message for the next turn. One that there is no memory for is as if the bus had lost it.
    pub(in crate::server) fn receive(&mut self, link: &Link, message: Message) {
        let charge = link.payer.sibling();
        if message.from != self.place && charge.grow(message.weight()).is_ok() {
            self.inbox.push((message, charge));
        }
    }

    /// Takes note that the bus may have lost messages.
    pub(in crate::server) fn handle_gap(&mut self, now: Time, link: &Link) {
        self.own_up_to_gap(now);
        if link.idle_since.is_none() || self.listening.is_on() {
            self.check(now);
        }
    }

    /// Takes note that the store no longer has the session.
    pub(in crate::server) fn handle_gone(&mut self) {
        self.keeper.end();
    }

    pub(in crate::server) fn handle_store(&mut self, reply: StoreReply) {
        self.keeper.handle(reply);
    }

    pub(in crate::server) fn take_inbox(&mut self) -> Vec<(Message, Charge)> {
        mem::take(&mut self.inbox)
    }

    /// The next input for the session machine. It gets none while it has something to adopt.
    pub(in crate::server) fn poll_input(&self, now: Time, link: &mut Link) -> Option<Input> {
        (!self.needs_adoption).then(|| link.poll_input(now))?
    }

    /// Whether [`Self::poll_adoption`] is due.
    pub(in crate::server) fn needs_adoption(&self) -> bool {
        self.needs_adoption
    }

    pub(in crate::server) fn poll_adoption(&mut self) -> Option<Adoption> {
        let settled = mem::take(&mut self.needs_adoption).then(|| self.adopted.clone())??;
        let (is_listener, head) = (self.listening.is_on(), self.listening.head.take());
        Some(Adoption { settled, is_listener, head })
    }

    /// Ends a turn, and gives the next operation for the store. That takes the place of any that is
    /// under way.
    pub(in crate::server) fn advance(
        &mut self,
        now: Time,
        link: &mut Link,
        messages: Vec<(Message, Charge)>,
    ) -> Option<StoreOperation> {
        self.take_outcomes(now, link);
        for (message, _charge) in messages {
            self.handle_message(now, link, message);
        }
        if self.next_check(link).is_some_and(|due| due <= now) {
            self.check(now);
        }
        self.retry_cancels(now, link);
        self.advance_asks(now, link);
        self.advance_relays(now, link);
        self.serve_followers(now, link);
        self.forget_posts(link);
        let mut operation = None;
        for _ in 0..2 {
            // Each of the two can leave work for the other.
            operation = operation.or_else(|| self.keeper.poll_operation(now));
            self.take_outcomes(now, link);
        }
        self.confirm_refreshes();
        let is_settled =
            !self.keeper.is_writing() && self.asks.is_empty() && self.followers.is_empty();
        if self.is_closing && is_settled && !matches!(link.state, State::Closing | State::Closed) {
            link.close(now);
        }
        operation
    }

    /// What is to go over the bus.
    pub(in crate::server) fn take_outbox(&mut self) -> Vec<Message> {
        mem::take(&mut self.outbox)
    }

    /// When a turn is next due.
    pub(in crate::server) fn poll_timeout(&self, link: &Link) -> Option<Time> {
        let relays = self.relays.values().map(Relay::due);
        let followers = self.followers.values().map(Follower::expiry);
        let others = [self.asks.due(), self.unwritten.due(), self.next_check(link)];
        relays.chain(followers).chain(others.into_iter().flatten()).min()
    }

    fn next_check(&self, link: &Link) -> Option<Time> {
        let usual = if link.streams.len() > 1 { CHECK_CALLS } else { CHECK_STREAMS };
        let is_in_use = self.is_open(link) && link.idle_since.is_none();
        is_in_use.then(|| self.checked + usual.min(self.keeper.slack() / 2).max(MIN_CHECK))
    }

    fn check(&mut self, now: Time) {
        (self.checked, self.is_checking) = (now, true);
        self.keeper.read();
    }

    fn renew(&mut self, now: Time) {
        if self.keeper.wants_renewal(now) {
            self.keeper.write(Vec::new(), Waiter::Nobody);
        }
    }

    fn tell(&mut self, to: Option<Place>, number: u64, body: Body) {
        self.outbox.push(Message { session: self.session, from: self.place, to, number, body });
    }

    fn handle_message(&mut self, now: Time, link: &mut Link, message: Message) {
        let Message { from, number, body, .. } = message;
        let revision = self.keeper.record().map_or(0, |it| it.revision);
        match body {
            Body::Changed { revision: theirs } if theirs > revision => self.keeper.read(),
            Body::Changed { .. } => {}
            Body::Ended => self.keeper.end(),
            Body::Send(event) => self.send_for_other(now, link, (from, number), &event),
            Body::Refresh { revision: theirs } => {
                self.await_revision(now, (from, number), theirs);
                if theirs > revision {
                    self.keeper.read();
                }
            }
            Body::Answer { text } => {
                self.take_answer(link, &text);
                self.tell(Some(from), number, Body::Done);
            }
            Body::Take { revision, after } => {
                let backlog = self.hand_over(now, link, revision, after);
                self.tell(Some(from), number, backlog);
            }
            Body::Fetch { after, is_new } => self.fetch(now, link, (from, number), after, is_new),
            reply if self.relays.contains_key(&number) => self.relayed(now, link, number, reply),
            reply => self.replied(now, link, number, Some(reply)),
        }
    }

    fn take_outcomes(&mut self, now: Time, link: &mut Link) {
        while let Some(outcome) = self.keeper.poll_outcome() {
            match outcome {
                Outcome::Current => self.follow_record(now, link),
                Outcome::Written { waiter, listener } => match waiter {
                    Waiter::Response(stream) => self.confirm(now, link, stream),
                    Waiter::Get(claim) => self.claimed(now, link, claim, listener),
                    waiter => self.conclude(now, link, waiter, Ok(())),
                },
                Outcome::Urgent => {
                    let revision = self.keeper.record().map_or(0, |it| it.revision);
                    self.tell(None, 0, Body::Changed { revision });
                }
                Outcome::Failed(waiter, refusal) => self.conclude(now, link, waiter, Err(refusal)),
                Outcome::Gone { is_by_us: true } => self.tell(None, 0, Body::Ended),
                Outcome::Gone { is_by_us: false } => self.end_session(now, link),
            }
        }
    }

    /// Brings the copy into line with the latest record.
    fn follow_record(&mut self, now: Time, link: &mut Link) {
        let Some(settled) = self.keeper.record().map(|it| it.settled.clone()) else { return };
        let (before, is_checking) =
            (self.adopted.replace(settled), mem::take(&mut self.is_checking));
        self.needs_adoption |= before != self.adopted;
        self.follow_listener(now, link, before.as_deref());
        self.follow_cancels(now, link);
        if is_checking && link.idle_since.is_none() {
            self.renew(now);
        }
    }

    /// Lets a waiter go on, or fails it.
    fn conclude(&mut self, now: Time, link: &mut Link, waiter: Waiter, end: Result<(), Refusal>) {
        match waiter {
            Waiter::Nobody | Waiter::Backlog | Waiter::Question => {}
            Waiter::Cancels(cancels, post) => {
                let end = end.or_else(|refusal| self.keep_cancels(now, link, cancels, refusal));
                if let Some(stream) = post {
                    self.release_post(now, link, stream, end);
                }
            }
            Waiter::Post(stream) => self.release_post(now, link, stream, end),
            Waiter::Response(stream) => self.release_response(now, link, stream, end),
            Waiter::Get(claim) => {
                self.fail_claim(link, &claim, end.err().unwrap_or_else(Refusal::stopping));
            }
            Waiter::Delete(reader) => {
                link.answer_reader(reader, end.map_or_else(Into::into, |()| empty(StatusCode::OK)));
            }
        }
    }
}

/// Where a GET resumes the stream of a call, if it does.
fn resumed_call(head: &Parts) -> Option<Cursor> {
    let cursor = head.headers.get(headers::LAST_EVENT_ID).and_then(Cursor::parse);
    cursor.filter(|it| it.event.stream != STANDALONE)
}

impl Link {
    fn add_waiting_reader(&mut self, now: Time) -> ReplyId {
        self.add_reader(Reader::new(Some(NO_STREAM), now))
    }

    fn answer_reader(&mut self, id: ReplyId, response: Response<Bytes>) {
        if let Some(reader) = self.readers.get_mut(&id) {
            reader.answer(response);
            self.readable.push(id);
        }
    }

    /// Ends the response that follows a stream, which itself goes on.
    fn dismiss_reader(&mut self, now: Time, stream: u64) {
        if let Some(reader) = self.streams.get_mut(&stream).and_then(|it| it.reader.take()) {
            self.release(now, reader);
        }
    }
}
