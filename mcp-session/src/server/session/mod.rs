//! One connection: what its driver calls, and when it closes.

mod answer;
mod receive;

use alloc::{collections::VecDeque, sync::Arc};

use mcp_proto::{
    Frame, Notification, Share, Version, method,
    types::{Change, LogMessage, Progress},
};

use super::{
    calls::Calls,
    event::{Event, Outcome},
    handshake::Handshake,
    observer::Observer,
    options::{Offer, Options},
    outbox::{Outbox, ReplyTo},
    output::Output,
    request::severity,
    settled::Settled,
    stall::Stall,
    subscriptions::Subscriptions,
};
use crate::{
    CallId, Cancellation, Canceller, Input, Time, Transmit, telemetry::Policy, time::earliest,
};

/// The most inputs that were read ahead and are taken up in one step.
const CATCH_UP: usize = 16;

/// The server's machine for one connection. It serves both eras side by side.
///
/// Its [`Time`]s count from the Unix epoch. The [module](super) shows the loop that drives it.
#[derive(Debug)]
pub struct Session {
    principal: Option<Arc<str>>,
    offer: Offer,
    intercepts: bool,
    /// How many requests it has read, those of a refused batch included.
    received: u64,
    handshake: Handshake,
    calls: Calls,
    subscriptions: Subscriptions,
    /// Set once it is closing: when the calls that are left get no more time.
    close_by: Option<Time>,
    closed: bool,
    stall: Stall,
    out: Output,
}

impl Session {
    /// A session for a new connection. `principal` is whom the transport has authenticated.
    pub fn new(options: Arc<Options>, principal: Option<Arc<str>>) -> Self {
        let share = options.memory_budget.share();
        Self::paying_from(&share, options, principal)
    }

    /// As [`Self::new`], for a client that has a share of the memory budget already.
    #[doc(hidden)]
    pub fn paying_from(share: &Share, options: Arc<Options>, principal: Option<Arc<str>>) -> Self {
        let outbox = Outbox::new(share.charge());
        Self {
            principal,
            offer: Offer::default(),
            intercepts: false,
            received: 0,
            handshake: Handshake::default(),
            calls: Calls::default(),
            subscriptions: Subscriptions::default(),
            close_by: None,
            closed: false,
            stall: Stall::default(),
            out: Output {
                options,
                outbox,
                events: VecDeque::new(),
                notified: None,
                observer: None,
            },
        }
    }

    /// The settings that it was made with.
    pub fn options(&self) -> &Options {
        &self.out.options
    }

    /// Says what the server has, for the capabilities that it declares from now on.
    pub fn set_offer(&mut self, offer: Offer) {
        self.offer = offer;
    }

    /// Makes it as good as new, if it is at rest and has had no handshake, and says whether it did.
    #[doc(hidden)]
    pub fn renew(&mut self) -> bool {
        let is_open = self.close_by.is_none() && self.handshake.version().is_none();
        let is_renewed = is_open && self.entries() == 0;
        if is_renewed {
            self.received = 0;
        }
        is_renewed
    }

    /// Takes over what a legacy client has settled with sessions on any replica. The ids of its
    /// questions begin with `prefix`, and it tells of changes only if it `is_listener`.
    #[doc(hidden)]
    pub fn adopt(&mut self, settled: &Settled, prefix: &str, is_listener: bool) {
        let Settled { version, claims, lists, log_level, uris } = settled;
        let kept = || self.out.outbox.payer().kept_sibling();
        if self.handshake.version().is_none() {
            self.handshake.propose(*version, claims, kept());
            self.handshake.accept();
        }
        self.handshake.set_log_level(severity(&log_level.as_ref().into()).unwrap_or(0));
        self.calls.questions.prefix.get_or_insert_with(|| prefix.into());
        if self.close_by.is_none() {
            self.subscriptions.adopt((*version, lists.clone()), uris, !is_listener, kept());
        }
    }

    /// Has it tell from now on, with [`Event::Observed`], when each request begins and ends.
    #[doc(hidden)]
    pub fn observe(&mut self, policy: Policy) {
        self.out.observer = Some(Observer::new(policy));
    }

    /// Takes an input from the link. [`Input::Ended`] cancels the calls of that exchange.
    pub fn handle(&mut self, now: Time, input: Input) {
        if self.closed {
            return;
        } else if self.stall.holds(&input) {
            self.stall.hold(input, self.out.outbox.payer().kept_sibling());
            self.catch_up(now);
        } else {
            self.take(now, input);
        }
        self.settle(now);
    }

    #[inline(always)]
    fn take(&mut self, now: Time, input: Input) {
        let gone = || Cancellation::new(Canceller::Close, "the client is gone");
        match input {
            Input::Packet { via, packet, mut charge } => {
                self.stall.is_stream = via.is_none();
                self.receive(now, via, None, packet, &mut charge);
            }
            Input::Ended { id, .. } => self.cancel_where(now, &gone(), |to| to.via == Some(id)),
            Input::Eof => {
                self.calls.end_input(now, &mut self.out);
                self.shutdown(now);
            }
            Input::Lost(_) | Input::Closed(_) => {
                self.cancel_where(now, &gone(), |_| true);
                (self.out.outbox, self.stall) = Default::default();
                self.shutdown(now);
            }
            Input::Expired | Input::Gap | Input::Paused | Input::Resumed | Input::Step(_) => {}
        }
    }

    fn catch_up(&mut self, now: Time) {
        for _ in 0..CATCH_UP {
            let input = (!self.out.outbox.is_backed_up()).then(|| self.stall.release());
            input.flatten().into_iter().for_each(|input| self.take(now, input));
        }
    }

    /// Lets time pass. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        self.calls.handle_timeout(now, &mut self.out);
        self.catch_up(now);
        self.stall.observe(now, self.out.outbox.is_backed_up());
        let may_keep = self.out.outbox.payer().share().is_none_or(Share::has_room_to_keep);
        if self.stall.handle_timeout(now, may_keep, self.out.options.shutdown_timeout) {
            self.close_by = Some(now);
            self.shutdown(now);
        }
        self.settle(now);
    }

    /// Takes the outcome of a [`Run`](super::Run). That of a call which was cancelled is dropped.
    pub fn finish(&mut self, now: Time, id: CallId, outcome: Outcome) {
        match outcome {
            Outcome::Result(result) if self.calls.own(id).is_some() && self.is_wanted(id) => {
                self.finish_own(id, result);
            }
            outcome => self.calls.finish(now, &mut self.out, id, outcome),
        }
        self.settle(now);
    }

    /// Whether the client still waits for the outcome of this call's run.
    pub fn is_wanted(&self, id: CallId) -> bool {
        self.calls.is_running(id)
    }

    /// Reports a call's progress, if the client asked for it and it has grown.
    pub fn progress(&mut self, id: CallId, progress: Progress) {
        self.calls.progress(&mut self.out, id, progress);
    }

    /// Sends a log message for a call, if the client asked for its level.
    pub fn log(&mut self, id: CallId, message: LogMessage) {
        self.calls.log(&mut self.out, id, message, self.handshake.log_level());
    }

    /// Sends a notification as part of a running call. It is dropped if the client is not reading.
    pub fn notify(&mut self, id: CallId, notification: Notification) {
        self.calls.notify(&mut self.out, id, notification);
    }

    /// Tells the client of a change, if it wants to know. A change to a task is told only if
    /// `owner`, the task's principal, is this session's.
    pub fn announce(&mut self, change: &Change, owner: Option<&str>) {
        let is_foreign = matches!(change, Change::Task(_)) && owner != self.principal.as_deref();
        if !self.closed && !is_foreign {
            self.subscriptions.announce(&mut self.out.outbox, change);
        }
    }

    /// Sends a notification that belongs to no call. Only a legacy client can be sent one, and the
    /// end of a URL elicitation goes only to the client that was sent its start, once.
    pub fn broadcast(&mut self, notification: Notification) {
        let Some(version) = self.legacy_version().filter(|_| !self.closed) else { return };
        let Notification { method, params, .. } = notification;
        let wanted = match method.as_str() {
            method::ELICITATION_COMPLETE => {
                self.calls.questions.complete_elicitation(&params["elicitationId"])
            }
            method::LOG => severity(&params["level"]) >= Some(self.handshake.log_level()),
            _ => true,
        };
        if wanted {
            let frame = Frame::notification(&method, params).in_version(version);
            self.out.outbox.push_if_room(None, frame);
        }
    }

    /// Refuses new calls, ends subscriptions, and lets the calls in flight finish within
    /// `shutdown_timeout`. [`Event::Closed`] follows.
    pub fn shutdown(&mut self, now: Time) {
        self.close_by.get_or_insert(now + self.out.options.shutdown_timeout);
        self.subscriptions.end(&mut self.out);
        self.calls.questions.forget_elicitations();
        self.settle(now);
    }

    /// The next thing to send. Call it only while the link has room.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.subscriptions.send_deferred(&mut self.out.outbox);
        let transmit = self.out.outbox.pop();
        self.stall.has_moved |= transmit.is_some();
        self.close_if_idle();
        transmit
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        let event = self.out.events.pop_front();
        if self.out.events.is_empty() {
            self.out.notified = None;
        }
        event
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        let own =
            earliest([self.close_by, self.stall.poll_timeout(self.out.outbox.is_backed_up())]);
        earliest([self.calls.poll_timeout(), own.filter(|_| !self.closed)])
    }

    /// False while the client leaves thousands of answers, or megabytes of them, unread. Every
    /// request needs an answer, so to stop reading is then the only way to bound memory.
    ///
    /// If the client takes nothing for a second, a little more is wanted, so that the end of its input
    /// is found. A client that has ended it, or has filled its share of the memory budget, and takes
    /// nothing for `shutdown_timeout` is given up.
    pub fn wants_input(&self) -> bool {
        self.stall.wants_input(self.out.outbox.is_backed_up())
    }

    /// Whether [`Self::handle`] would keep this input for later, since it was read ahead of its turn.
    #[doc(hidden)]
    pub fn holds(&self, input: &Input) -> bool {
        !self.closed && self.stall.holds(input)
    }

    /// How many inputs it keeps for later.
    #[doc(hidden)]
    pub fn held(&self) -> usize {
        self.stall.len()
    }

    /// Whether it would serve a batch.
    #[doc(hidden)]
    pub fn takes_batches(&self) -> bool {
        self.handshake.version() == Some(Version::V2025_03_26)
    }

    /// Once a shutdown has begun: when its grace ends. Give this to [`Tasks::shutdown_by`] if the
    /// server ends with this connection.
    ///
    /// [`Tasks::shutdown_by`]: super::Tasks::shutdown_by
    pub fn shutdown_deadline(&self) -> Option<Time> {
        self.close_by
    }

    /// The revision that a legacy client's handshake settled on.
    pub fn legacy_version(&self) -> Option<Version> {
        self.handshake.accepted_version()
    }

    /// Whether [`Self::announce`] could send anything.
    pub fn is_listening(&self) -> bool {
        self.legacy_version().is_some() || self.subscriptions.streams() > 0
    }

    /// The URIs of the resources that the client is subscribed to. One may come several times.
    pub fn subscribed_uris(&self) -> impl Iterator<Item = &str> {
        self.subscriptions.uris()
    }

    /// The ids of the tasks that the client is subscribed to. One may come several times.
    #[doc(hidden)]
    pub fn subscribed_tasks(&self) -> impl Iterator<Item = &str> {
        self.subscriptions.task_ids()
    }

    /// A number that changes whenever the subscribed URIs or tasks may have.
    #[doc(hidden)]
    pub fn subscriptions_revision(&self) -> u64 {
        self.subscriptions.revision
    }

    /// The entries in all of its tables and queues. It is 0 at rest, which lets a test find leaks.
    pub fn entries(&self) -> usize {
        let queues = self.out.outbox.len() + self.out.events.len() + self.stall.len();
        self.calls.entries() + self.subscriptions.entries() + queues
    }

    fn cancel_where(&mut self, now: Time, cause: &Cancellation, chosen: impl Fn(&ReplyTo) -> bool) {
        self.calls.cancel_where(now, &mut self.out, cause, &chosen);
        self.subscriptions.cancel_where(&mut self.out.outbox, chosen);
    }

    fn settle(&mut self, now: Time) {
        self.withdraw_failed_handshake(now);
        if !self.closed && self.close_by.is_some_and(|deadline| deadline <= now) {
            self.calls.abort_all(now, &mut self.out);
            self.close();
        }
        // Other threads move the budget, and the stall must know of whatever keeps the calls waiting.
        let is_heavy = self.out.outbox.is_heavy();
        self.stall.observe(now, is_heavy || self.out.outbox.is_backed_up());
        // A call that waits holds less than its reply would.
        if !is_heavy {
            self.calls.start_waiting(now, &mut self.out);
        }
        self.close_if_idle();
    }

    fn close_if_idle(&mut self) {
        let is_closing = self.close_by.is_some() && !self.closed;
        if is_closing && self.calls.len() == 0 && self.out.outbox.len() == 0 {
            self.close();
        }
    }

    fn close(&mut self) {
        (self.closed, self.stall) = (true, Stall::default());
        self.out.events.push_back(Event::Closed);
    }
}
