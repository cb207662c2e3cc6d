//! The client's machine as its owner sees it.

mod dispatch;

use alloc::{format, sync::Arc};
use core::time::Duration;

use mcp_proto::{
    Object, RpcError, Share, method,
    types::{ChangeFilter, LogLevel},
};

use super::{
    calls::{Call, Calls, Clock, Kind, Owner, Place},
    connection::Connection,
    event::{AskId, Event, LinkId, ServerInfo},
    health::Health,
    options::{CallOptions, Options},
    orphans::Orphans,
    outbox::Outbox,
    questions::QuestionsState,
    subscriptions::SubscriptionsState,
};
use crate::{
    CallId, Cancellation, Error, ErrorKind, ExchangeId, Input, LinkTraits, Time, Transmit,
    supervisor::State, time::earliest,
};

/// The client's machine.
///
/// It starts idle, and asks for a link when the first call wants one. Its methods may be called in
/// any order: events and transmits wait until they are polled. The [module](super) has examples.
#[derive(Debug)]
pub struct Session {
    connection: Connection,
    calls: Calls,
    questions: QuestionsState,
    subscriptions: SubscriptionsState,
    health: Health,
    orphans: Orphans,
    out: Outbox,
}

/// # Commands
impl Session {
    /// Makes an idle client. `seed` gives the jitter of its restarts.
    pub fn new(options: Options, seed: u64) -> Self {
        Self {
            calls: Calls::default(),
            questions: QuestionsState::default(),
            subscriptions: SubscriptionsState::new(seed),
            health: Health::default(),
            orphans: Orphans::new(options.max_in_flight),
            out: Outbox::new(options.memory_budget.share()),
            connection: Connection::new(options, seed),
        }
    }

    /// Starts a call. It ends with one [`Event::Finished`], even if it is refused at once.
    ///
    /// The machine follows the pages of a list, input rounds and tasks, and gives only the final
    /// result. A `ping` is sent as `server/discover` where the revision has no `ping`.
    #[doc(alias("request", "tools/call", "tools/list", "resources/read", "prompts/get"))]
    pub fn call(
        &mut self,
        now: Time,
        method: &str,
        mut params: Object,
        options: CallOptions,
    ) -> CallId {
        options.add_meta_to(&mut params);
        self.admit(now, Kind::request(method, &options), method, params, options)
    }

    /// Starts a call that follows a task which is already running, and ends with its result. With
    /// `single_exchange` or `detach` it ends with the task as it stands.
    ///
    /// If a call that follows a task is cancelled or times out, the task is cancelled too.
    #[doc(alias = "tasks/get")]
    pub fn join_task(&mut self, now: Time, task_id: &str, options: CallOptions) -> CallId {
        let mut params = Object::new().with("taskId", task_id);
        options.add_meta_to(&mut params);
        self.admit(now, Kind::join(now, &params, &options), method::GET_TASK, params, options)
    }

    /// Starts a call that ends when this notification has been handed to the link.
    pub fn notify(&mut self, now: Time, method: &str, params: Object) -> CallId {
        self.notify_with(now, method, params, CallOptions::default())
    }

    /// As [`Self::notify`], with the `timeout` and the `meta` of `options`.
    pub fn notify_with(
        &mut self,
        now: Time,
        method: &str,
        mut params: Object,
        options: CallOptions,
    ) -> CallId {
        options.add_meta_to(&mut params);
        self.admit(now, Kind::Notification, method, params, options)
    }

    /// Starts a call that sends nothing of its own, and ends when the server is ready or has
    /// failed to start.
    #[doc(alias("initialize", "server/discover"))]
    pub fn connect(&mut self, now: Time) -> CallId {
        // The connect has its own deadline, and a better error.
        let options = CallOptions { timeout: Some(Duration::MAX), ..Default::default() };
        let id = self.admit(now, Kind::Connect, "", Object::new(), options);
        let ended = self.calls.wake(id, &self.connection, &mut self.out);
        self.hand_over(now, ended);
        id
    }

    /// Subscribes to changes. [`Event::Subscribed`] follows, or [`Event::Finished`] with an error.
    ///
    /// From then on it has no deadline. It is set up again whenever it is interrupted, restarting
    /// the server if need be, and [`Change::Gap`](mcp_proto::types::Change::Gap) says so. End it
    /// with [`Self::cancel`].
    #[doc(alias("subscriptions/listen", "resources/subscribe"))]
    pub fn subscribe(&mut self, now: Time, filter: ChangeFilter) -> CallId {
        let id = self.calls.new_id();
        match self.refusal() {
            Some(error) => self.out.refuse(id, error),
            None => {
                self.subscriptions(now).start(id, filter);
                self.supervise(now);
            }
        }
        id
    }

    /// Ends a call or subscription, and tells the server if it has it. Nothing else is touched.
    ///
    /// The call's task is cancelled too, even one that a reply still on its way announces. If no
    /// link is ready, that waits for the next one.
    #[doc(alias("notifications/cancelled", "tasks/cancel", "resources/unsubscribe"))]
    pub fn cancel(&mut self, now: Time, id: CallId, cause: Cancellation) {
        if self.subscriptions.contains(id) {
            self.subscriptions(now).end(id, cause.into());
        } else if self.calls.get(id).is_some_and(|call| call.owner == Owner::User) {
            self.end_calls(now, [id], Err(cause.into()));
        }
        self.supervise(now);
    }

    /// Gives up a result from [`Event::Finished`] that nobody will see, as when the future that
    /// waited for it was dropped. If it announces a task, that task is cancelled.
    pub fn discard_result(&mut self, now: Time, result: &Object) {
        self.orphans.forget_old(now);
        self.orphans.discard(result, &self.connection, &self.calls);
    }

    /// Answers the question of an [`Event::Ask`]. An answer to one that has been withdrawn is
    /// dropped. An accepted form gets the defaults of the fields that it leaves out.
    #[doc(alias("inputResponses", "tasks/update"))]
    pub fn answer(&mut self, now: Time, id: AskId, answer: Result<Object, RpcError>) {
        let ended = self.questions(now).answer(id, answer);
        self.hand_over(now, ended);
        self.supervise(now);
    }

    /// Asks for log messages of this level and above, from now on and after any restart.
    #[doc(alias = "logging/setLevel")]
    pub fn set_log_level(&mut self, now: Time, level: LogLevel) {
        self.connection.set_log_level(level);
        self.send_log_level(now);
    }

    /// Cancels every call and closes the link. [`Event::Closed`] follows. It may be called again.
    pub fn close(&mut self, now: Time, cause: Cancellation) {
        self.shut_down(now, &cause.into());
        self.supervise(now);
    }

    fn admit(
        &mut self,
        now: Time,
        kind: Kind,
        method: &str,
        params: Object,
        options: CallOptions,
    ) -> CallId {
        self.orphans.forget_old(now);
        let id = self.calls.new_id();
        match self.refusal() {
            Some(error) => self.out.refuse(id, error),
            None => {
                let clock = Clock::for_call(now, options.timeout, self.connection.options());
                self.calls.admit(id, Call::new(Owner::User, kind, method, params, clock), options);
                self.supervise(now);
            }
        }
        id
    }

    /// Why no more calls can be admitted now, if none can.
    fn refusal(&self) -> Option<Error> {
        let limit = self.connection.options().max_in_flight;
        if self.connection.is_closing() {
            Some(Error::new(ErrorKind::Closed, "the client is closed"))
        } else if self.calls.users() + self.subscriptions.len() >= limit {
            let message = format!("{limit} calls are in flight already; raise `max_in_flight`");
            Some(Error::new(ErrorKind::Limit, message))
        } else {
            None
        }
    }
}

/// # Inputs
impl Session {
    /// Takes note that the link which [`Event::Connect`] asked for is open.
    pub fn handle_opened(&mut self, now: Time, link: LinkId, traits: LinkTraits) {
        if self.connection.is_opening(link) {
            let transition = self.connection.opened(now, traits, &mut self.out);
            self.apply(now, transition);
            self.supervise(now);
        }
    }

    /// Takes an input from a link. Those of a link that has closed are ignored.
    pub fn handle(&mut self, now: Time, link: LinkId, input: Input) {
        if self.connection.is_current(link) {
            self.dispatch(now, input);
            self.supervise(now);
        }
    }

    /// Lets time pass. It does no harm to call it early.
    ///
    /// Only this method ends a call that is waiting for its answer because it is late, so give the
    /// machine what has arrived first.
    pub fn handle_timeout(&mut self, now: Time) {
        let transition = self.connection.handle_timeout(now, &mut self.out);
        self.apply(now, transition);
        while let Some(ended) = self.calls.handle_timeout(now, &self.connection, &mut self.out) {
            if ended.outcome.is_err() {
                self.health.suspect();
            }
            self.finish(now, Some(ended));
        }
        self.questions(now).handle_timeout();
        if let Some(probe) =
            self.health.handle_timeout(now, &self.connection, self.calls.users() > 0)
        {
            self.calls.start(probe, Place::Queued);
        }
        self.orphans.handle_timeout(now);
        self.supervise(now);
    }
}

/// # Outputs
impl Session {
    /// Gives the next thing to send. Call it only while the link has room: a call that is still in
    /// the machine when the link fails is known not to have been sent.
    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        // Most polls find nothing, so that case is kept short.
        if self.out.backlog() == 0
            && !self.orphans.has_unsent()
            && self.calls.next_queued().is_none()
        {
            self.supervise(now);
            return None;
        }
        let transmit = self.next_urgent(now).or_else(|| self.next_call(now));
        // A call that expired in the queue may have cost the link, or left something to cancel.
        self.supervise(now);
        transmit.or_else(|| self.next_urgent(now))
    }

    /// Gives the next thing that happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.out.poll_event()
    }

    /// Whether [`Self::poll_event`] has something.
    #[doc(hidden)]
    pub fn has_event(&self) -> bool {
        self.out.has_event()
    }

    /// Says when [`Self::handle_timeout`] is next due. An idle client has no such time.
    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([
            self.connection.poll_timeout(),
            self.calls.poll_timeout(),
            self.questions.poll_timeout(),
            self.health.poll_timeout(&self.connection, self.calls.users() > 0),
            self.orphans.poll_timeout(),
        ])
    }

    /// What pays for the server's messages, for its link and its owner to pay from too.
    #[doc(hidden)]
    pub fn share(&self) -> &Share {
        &self.out.share
    }

    /// The call that waits for the answer to this exchange.
    #[doc(hidden)]
    pub fn call_of(&self, exchange: ExchangeId) -> Option<CallId> {
        self.calls.by_exchange(exchange)
    }

    /// Says where the link stands.
    pub fn state(&self) -> State {
        self.connection.state()
    }

    /// Gives what the server said of itself, while it is ready.
    pub fn server(&self) -> Option<&Arc<ServerInfo>> {
        self.connection.server()
    }

    /// Says why the server last failed, until it is ready again.
    pub fn last_error(&self) -> Option<&Error> {
        self.connection.last_error()
    }

    /// Says how much of the delay after the server's last fault is left, if any.
    pub fn resting(&self, now: Time) -> Option<Duration> {
        self.connection.resting(now)
    }

    /// Counts the entries in its tables and queues. It is 0 at rest, which lets a test find leaks.
    ///
    /// What it remembers in order to cancel unwanted tasks has a bound, and is not counted.
    pub fn entries(&self) -> usize {
        self.calls.entries() + self.questions.len() + self.subscriptions.len() + self.out.entries()
    }
}
