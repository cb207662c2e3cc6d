//! A server under watch.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Deref,
    sync::Arc,
};

use mcp_proto::{
    Message, Notification, Packet, RequestId, method,
    types::{Change, LogMessage, Progress},
};
use mcp_session::{
    CallId, ExchangeId, Input, Time, Transmit,
    server::{AnySession, Event, Offer, Options, Outcome, Sealed, Session},
};

use super::{entries, read_back};
use crate::{
    Checker,
    check::{Fact, Rest, ServerFact, ServerTerms},
};

/// A server's [`Session`] whose inputs and outputs a [`Checker`] judges. It has every documented
/// method of the session, and changes nothing that passes through. Code that takes an [`AnySession`] runs on either.
#[derive(Debug)]
pub struct WatchedServer {
    machine: Session,
    checker: Checker,
    events: VecDeque<Event>,
    /// What each input says that the session has read ahead, and has yet to take up.
    held: VecDeque<Vec<ServerFact>>,
    requests: BTreeMap<CallId, u64>,
    last_request: u64,
    now: Time,
}

impl WatchedServer {
    /// A session for a new connection. It takes the place of any earlier one.
    pub fn new(checker: &Checker, now: Time, options: Arc<Options>, offer: Offer) -> Self {
        let mut machine = Session::new(options, None);
        machine.set_offer(offer);
        Self::around(checker, now, machine)
    }

    /// Watches a session that has had no input yet, such as one with a principal. It takes the place
    /// of any earlier one.
    pub fn around(checker: &Checker, now: Time, machine: Session) -> Self {
        let options = machine.options();
        let terms = ServerTerms {
            call_timeout: options.call_timeout,
            cancel_grace: options.cancel_grace,
            shutdown_timeout: options.shutdown_timeout,
            max_in_flight: options.max_in_flight,
            max_concurrency: options.max_concurrency,
        };
        checker.record(now, Fact::Server(ServerFact::Starts(Box::new(terms))));
        let (events, held, requests) = Default::default();
        Self { machine, checker: checker.clone(), events, held, requests, last_request: 0, now }
    }

    /// See [`Session::set_offer`].
    pub fn set_offer(&mut self, offer: Offer) {
        self.machine.set_offer(offer);
    }

    /// See [`Session::set_intercepting`].
    pub fn set_intercepting(&mut self, intercepts: bool) {
        self.machine.set_intercepting(intercepts);
    }

    /// See [`Session::handle`].
    pub fn handle(&mut self, now: Time, mut input: Input) {
        self.now = now;
        let facts = match &mut input {
            Input::Packet { via, packet, .. } => {
                let is_refused =
                    matches!(packet, Packet::Batch(_)) && !self.machine.takes_batches();
                entries(packet).iter().filter_map(|it| self.observe(*via, it, is_refused)).collect()
            }
            Input::Ended { id, .. } => vec![ServerFact::Dropped { via: id.number() }],
            Input::Eof => vec![ServerFact::Shutdown],
            Input::Lost(_) | Input::Closed(_) => vec![ServerFact::ClientGone],
            _ => Vec::new(),
        };
        match self.machine.holds(&input) {
            true => self.held.push_back(facts),
            false => facts.into_iter().for_each(|fact| self.record(fact)),
        }
        self.machine.handle(now, input);
        self.settle();
    }

    /// See [`Session::handle_timeout`].
    pub fn handle_timeout(&mut self, now: Time) {
        self.now = now;
        self.record(ServerFact::Tick);
        self.machine.handle_timeout(now);
        self.settle();
    }

    /// See [`Session::shutdown`].
    pub fn shutdown(&mut self, now: Time) {
        self.now = now;
        self.record(ServerFact::Shutdown);
        self.machine.shutdown(now);
        self.settle();
    }

    /// See [`Session::finish`].
    pub fn finish(&mut self, now: Time, id: CallId, outcome: Outcome) {
        self.now = now;
        let asks = matches!(outcome, Outcome::Ask(_));
        self.record(ServerFact::Returned { request: self.number(id), asks });
        self.machine.finish(now, id, outcome);
        self.settle();
    }

    /// See [`Session::progress`].
    pub fn progress(&mut self, id: CallId, progress: Progress) {
        self.machine.progress(id, progress);
        self.settle();
    }

    /// See [`Session::log`].
    pub fn log(&mut self, id: CallId, message: LogMessage) {
        self.machine.log(id, message);
        self.settle();
    }

    /// See [`Session::notify`].
    pub fn notify(&mut self, id: CallId, notification: Notification) {
        self.machine.notify(id, notification);
        self.settle();
    }

    /// See [`Session::broadcast`].
    pub fn broadcast(&mut self, notification: Notification) {
        self.machine.broadcast(notification);
        self.settle();
    }

    /// See [`Session::announce`].
    pub fn announce(&mut self, change: &Change, owner: Option<&str>) {
        self.machine.announce(change, owner);
        self.settle();
    }

    /// See [`Session::poll_transmit`].
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        let transmit = self.machine.poll_transmit();
        for message in transmit.iter().filter_map(Transmit::frame).flat_map(read_back) {
            match message {
                Some(Message::Response(response)) => response
                    .id
                    .iter()
                    .for_each(|id| self.record(ServerFact::Answers { id: id.to_string() })),
                Some(_) => {}
                None => self.record(ServerFact::Garbles),
            }
        }
        self.settle();
        if transmit.is_none() {
            self.record(ServerFact::NothingToSend);
        }
        transmit
    }

    /// See [`Session::poll_event`].
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// See [`Session::entries`].
    pub fn entries(&self) -> usize {
        self.machine.entries() + self.events.len()
    }

    /// Tells the checker that every table should be empty.
    pub fn expect_quiet(&self) {
        self.record(ServerFact::AllQuiet { entries: self.machine.entries() });
    }

    fn number(&self, id: CallId) -> u64 {
        self.requests.get(&id).copied().unwrap_or_default()
    }

    fn record(&self, fact: ServerFact) {
        self.checker.record(self.now, Fact::Server(fact));
    }

    fn observe(
        &mut self,
        via: Option<ExchangeId>,
        packet: &Packet,
        is_refused: bool,
    ) -> Option<ServerFact> {
        // The session numbers its requests in the same way.
        self.last_request += u64::from(matches!(packet, Packet::Message(Message::Request(_))));
        match packet {
            _ if is_refused => None,
            Packet::Message(Message::Request(it)) => {
                let (request, via) = (self.last_request, via.map(ExchangeId::number));
                Some(ServerFact::Request { request, id: it.id.to_string(), via })
            }
            Packet::Message(Message::Notification(it)) if it.method == method::CANCELLED => {
                let id = RequestId::from_json(&it.params["requestId"]);
                id.map(|id| ServerFact::Cancel { id: id.to_string() })
            }
            Packet::Malformed(it) => {
                it.id().map(|id| ServerFact::Unreadable { id: id.to_string() })
            }
            _ => None,
        }
    }

    fn settle(&mut self) {
        let gone = self.held.len().saturating_sub(self.machine.held());
        let facts: Vec<_> = self.held.drain(..gone).flatten().collect();
        facts.into_iter().for_each(|fact| self.record(fact));
        if gone > 0 && self.machine.shutdown_deadline().is_some_and(|it| it <= self.now) {
            self.record(ServerFact::GivesUp);
        }
        while let Some(event) = self.machine.poll_event() {
            match &event {
                Event::Run(run) => {
                    let request = run.request.serial();
                    self.requests.insert(run.id, request);
                    let is_urgent = run.request.method() == method::CANCEL_TASK
                        || self.machine.own_answer(run.id).is_some();
                    self.record(ServerFact::Runs { request, is_urgent });
                }
                Event::Cancelled(id, cause) => {
                    self.record(ServerFact::Cancels { request: self.number(*id), by: cause.by });
                }
                Event::Abort(id) => self.record(ServerFact::Aborts { request: self.number(*id) }),
                Event::Closed => self.record(ServerFact::Closed),
                _ => {}
            }
            self.events.push_back(event);
        }
        let rest = Rest { wake: self.machine.poll_timeout(), entries: self.machine.entries() };
        self.record(ServerFact::Rests(rest));
    }
}

impl Deref for WatchedServer {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.machine
    }
}

impl Sealed for WatchedServer {}

impl AnySession for WatchedServer {
    fn session(&self) -> &Session {
        &self.machine
    }

    fn set_offer(&mut self, offer: Offer) {
        Self::set_offer(self, offer);
    }

    fn set_intercepting(&mut self, intercepts: bool) {
        Self::set_intercepting(self, intercepts);
    }

    fn handle(&mut self, now: Time, input: Input) {
        Self::handle(self, now, input);
    }

    fn handle_timeout(&mut self, now: Time) {
        Self::handle_timeout(self, now);
    }

    fn finish(&mut self, now: Time, id: CallId, outcome: Outcome) {
        Self::finish(self, now, id, outcome);
    }

    fn progress(&mut self, id: CallId, progress: Progress) {
        Self::progress(self, id, progress);
    }

    fn log(&mut self, id: CallId, message: LogMessage) {
        Self::log(self, id, message);
    }

    fn notify(&mut self, id: CallId, notification: Notification) {
        Self::notify(self, id, notification);
    }

    fn announce(&mut self, change: &Change, owner: Option<&str>) {
        Self::announce(self, change, owner);
    }

    fn broadcast(&mut self, notification: Notification) {
        Self::broadcast(self, notification);
    }

    fn shutdown(&mut self, now: Time) {
        Self::shutdown(self, now);
    }

    fn poll_transmit(&mut self) -> Option<Transmit> {
        Self::poll_transmit(self)
    }

    fn poll_event(&mut self) -> Option<Event> {
        Self::poll_event(self)
    }
}
