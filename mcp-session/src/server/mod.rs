//! The server: a [`Session`] for each connection, a [`Catalog`] that routes its requests, and a
//! [`TaskRecord`] for each task.
//!
//! The session answers what is the same for every server, such as discovery, the handshake and
//! subscriptions. The rest it hands out as [`Event::Run`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use mcp_proto::{Limits, Packet, types::{Implementation, ToolResult}};
//! use mcp_session::{Time, server::{Event, Options, Outcome, Session, StateKey}};
//!
//! let options = Options::new(Implementation::new("example"), StateKey::new([7; 32]));
//! let mut server = Session::new(Arc::new(options), None);
//!
//! let line = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"greet","_meta":{
//!     "io.modelcontextprotocol/protocolVersion":"2026-07-28",
//!     "io.modelcontextprotocol/clientCapabilities":{}}}}"#;
//! server.handle(Time::ZERO, Packet::decode(line, &Limits::default()).into());
//!
//! let Some(Event::Run(run)) = server.poll_event() else { panic!() };
//! assert_eq!(run.request.params()["name"], "greet");
//! server.finish(Time::ZERO, run.id, Outcome::Result(ToolResult::from("hello").into()));
//! assert!(server.poll_transmit().unwrap().frame().unwrap().to_string().contains("hello"));
//! ```

mod calls;
mod catalog;
mod changes;
mod digest;
mod inbound;
mod inputs;
mod options;
mod outbox;
mod questions;
mod request;
mod state;
mod task;
mod template;

use alloc::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

pub use catalog::{Catalog, Route};
pub use inputs::Inputs;
use mcp_proto::{Notification, Object, RpcError, Version, types::Task};
pub use options::{Offer, Options, StateKey};
pub use request::Request;
pub use task::TaskRecord;
pub use template::{TemplateError, UriTemplate};

use self::{calls::Call, changes::Listeners, outbox::Outbox, questions::Asked, request::Greeting};
use crate::{CallId, Cancellation, Canceller, ExchangeId, Input, Time, Transmit, time::earliest};

/// What a server tells its owner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// Run a handler, and give its outcome to [`Session::finish`].
    Run(Run),
    /// Tell the call's handler that its outcome is no longer wanted. It should still finish.
    Cancelled(CallId, Cancellation),
    /// Drop the call's handler, which was cancelled and has not finished in time.
    Abort(CallId),
    /// A legacy call whose last run asked questions is over, and will not be run again.
    Unanswered(CallId, Cancellation),
    /// A notification that the machine does not act on itself.
    Notification(Notification),
    /// Hand the link every remaining transmit and close it. This is the last event.
    Closed,
}

/// One run of a handler. A legacy call that asks questions is run again under the same id.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The call.
    pub id: CallId,
    /// The exchange that it came by.
    pub via: Option<ExchangeId>,
    /// What is asked.
    pub request: Arc<Request>,
    /// The answers so far.
    pub inputs: Inputs,
}

/// How a run of a handler ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// With a result, which the machine fits to the revision.
    Result(Object),
    /// With an error.
    Error(RpcError),
    /// For want of the answers that [`Inputs::ask`] noted.
    Ask(Inputs),
    /// By starting a task, which has been stored.
    Task(alloc::boxed::Box<Task>),
}

impl From<Result<Object, RpcError>> for Outcome {
    fn from(outcome: Result<Object, RpcError>) -> Self {
        outcome.map_or_else(Self::Error, Self::Result)
    }
}

/// The server's machine for one connection. It serves both eras side by side.
///
/// Its [`Time`]s count from the Unix epoch.
#[derive(Debug)]
pub struct Session {
    options: Arc<Options>,
    principal: Option<Arc<str>>,
    offer: Offer,
    greeting: Option<Arc<Greeting>>,
    /// The least serious log messages that a legacy client wants.
    log_level: usize,
    calls: BTreeMap<CallId, alloc::boxed::Box<Call>>,
    /// Calls that wait for a handler to finish.
    waiting: BTreeSet<CallId>,
    running: usize,
    timers: BTreeSet<(Time, CallId)>,
    asked: BTreeMap<u64, Asked>,
    listeners: Listeners,
    last_id: u64,
    /// Set once it is closing: when the calls that are left get no more time.
    close_by: Option<Time>,
    input_ended: bool,
    closed: bool,
    outbox: Outbox,
    events: VecDeque<Event>,
}

impl Session {
    /// A session for a new connection. `principal` is whom the transport has authenticated.
    pub fn new(options: Arc<Options>, principal: Option<Arc<str>>) -> Self {
        Self {
            options,
            principal,
            offer: Offer::default(),
            greeting: None,
            log_level: 0,
            calls: BTreeMap::new(),
            waiting: BTreeSet::new(),
            running: 0,
            timers: BTreeSet::new(),
            asked: BTreeMap::new(),
            listeners: Listeners::default(),
            last_id: 0,
            close_by: None,
            input_ended: false,
            closed: false,
            outbox: Outbox::default(),
            events: VecDeque::new(),
        }
    }

    /// Says what the server has, for the capabilities that it declares from now on.
    pub fn set_offer(&mut self, offer: Offer) {
        self.offer = offer;
    }

    /// Takes an input from the link. [`Input::Ended`] cancels the calls of that exchange.
    pub fn handle(&mut self, now: Time, input: Input) {
        if self.closed {
            return;
        }
        let gone = || Cancellation::new(Canceller::Close, "the client is gone");
        match input {
            Input::Packet { via, packet } => self.receive(now, via, None, packet),
            Input::Ended { id, .. } => self.cancel_where(now, &gone(), |to| to.via == Some(id)),
            Input::Eof => {
                self.input_ended = true;
                self.give_up_questions(now);
                self.shutdown(now);
            }
            Input::Lost(_) | Input::Closed(_) => {
                self.cancel_where(now, &gone(), |_| true);
                self.outbox = Outbox::default();
                self.shutdown(now);
            }
            Input::Expired | Input::Gap | Input::Paused | Input::Resumed | Input::Step(_) => {}
        }
        self.settle(now);
    }

    /// Refuses new calls, ends subscriptions, and lets the calls in flight finish within
    /// `shutdown_timeout`. [`Event::Closed`] follows.
    pub fn shutdown(&mut self, now: Time) {
        self.close_by.get_or_insert(now + self.options.shutdown_timeout);
        self.end_streams();
        self.settle(now);
    }

    /// Lets time pass. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        self.call_timeouts(now);
        self.settle(now);
    }

    /// The next thing to send. Call it only while the link has room.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.send_deferred_changes();
        let transmit = self.outbox.pop();
        self.close_if_idle();
        transmit
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        let close_by = self.close_by.filter(|_| !self.closed);
        earliest([self.timers.first().map(|(time, _)| *time), close_by])
    }

    /// False while the client leaves thousands of answers, or megabytes of them, unread. Every
    /// request needs an answer, so to stop reading is then the only way to bound memory.
    pub fn wants_input(&self) -> bool {
        !self.outbox.is_backed_up()
    }

    /// The revision that a legacy client's handshake settled on.
    pub fn legacy_version(&self) -> Option<Version> {
        self.greeting.as_ref().map(|greeting| greeting.version)
    }

    /// The entries in all of its tables and queues. It is 0 at rest, which lets a test find leaks.
    pub fn entries(&self) -> usize {
        let calls = self.calls.len() + self.waiting.len() + self.running + self.timers.len();
        calls + self.asked.len() + self.listeners.len() + self.outbox.len() + self.events.len()
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn settle(&mut self, now: Time) {
        if !self.closed && self.close_by.is_some_and(|deadline| deadline <= now) {
            self.abort_all(now);
            self.close();
        }
        self.start_waiting(now);
        self.close_if_idle();
    }

    fn close_if_idle(&mut self) {
        if !self.closed
            && self.close_by.is_some()
            && self.calls.is_empty()
            && self.outbox.len() == 0
        {
            self.close();
        }
    }

    fn close(&mut self) {
        self.closed = true;
        self.events.push_back(Event::Closed);
    }
}
