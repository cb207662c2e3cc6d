//! From a session's events to the jobs of a server that has no async.

use alloc::collections::BTreeMap;

use mcp_proto::{Notification, RpcError};

use super::{
    any_session::AnySession,
    catalog::{Catalog, Route},
    event::{Event, Outcome, Run},
    job::Job,
};
use crate::{CallId, Cancellation, Time, time::earliest};

/// What a server without async needs beside its session. It answers lists and unknown names from a
/// [`Catalog`], hands out the other requests as [`Job`]s, keeps the timers of jobs that sleep, and
/// drops those whose calls are cancelled.
///
/// `H` is whatever tells your handlers apart, such as an enum or a function pointer. Call
/// [`Self::poll_work`] in place of the session's `poll_event`, and [`Self::poll_timeout`] in place of
/// its `poll_timeout`. A dispatcher serves one session.
///
/// ```
/// use mcp_proto::{Limits, Packet, types::{Implementation, Tool, ToolResult}};
/// use mcp_session::Time;
/// use mcp_session::server::{Catalog, Dispatcher, Job, Options, Outcome, Session, StateKey, Work};
///
/// #[derive(Clone)]
/// struct Handler(fn(&Job<Handler>) -> Result<ToolResult, Outcome>);
///
/// let mut catalog = Catalog::default();
/// catalog.set_tool(Tool::new("count"), Handler(|job| {
///     let numbers: std::collections::BTreeMap<String, u32> = job.arguments()?;
///     Ok(format!("{} numbers", numbers.len()).into())
/// }));
/// let options = Options::new(Implementation::new("example"), StateKey::new([7; 32]));
/// let (mut session, now) = (Session::new(options.into(), None), Time::ZERO);
/// let mut dispatcher = Dispatcher::new(&mut session, catalog);
///
/// let line = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{
///     "name":"count","arguments":{"a":"many"},"_meta":{
///     "io.modelcontextprotocol/protocolVersion":"2026-07-28",
///     "io.modelcontextprotocol/clientCapabilities":{}}}}"#;
/// session.handle(now, Packet::decode(line, &Limits::default()).into());
/// while let Some(work) = dispatcher.poll_work(&mut session, now) {
///     if let Work::Run(job) = work {
///         let result = (job.handler.0)(&job);
///         job.finish(&mut session, now, result);
///     }
/// }
/// let reply = session.poll_transmit().unwrap();
/// assert!(reply.frame().unwrap().to_string().contains("invalid arguments"));
/// ```
#[derive(Debug)]
pub struct Dispatcher<H> {
    catalog: Catalog<H>,
    sleeping: BTreeMap<(Time, CallId), Job<H>>,
}

/// What a [`Dispatcher`] has for its owner.
#[derive(Debug)]
#[non_exhaustive]
pub enum Work<H> {
    /// Run this job, which is new or has slept.
    Run(Job<H>),
    /// This call is over. Drop its job if you hold it, and stop what it has begun. It may be a call
    /// whose job was never handed out.
    Cancelled(CallId, Cancellation),
    /// The client has sent a notification that the session does not act on itself.
    Notification(Notification),
    /// Send the session's remaining transmits, and close the link. This is the last work.
    Closed,
}

impl<H: Clone> Dispatcher<H> {
    /// A dispatcher for `session`, which declares from now on what the catalog has.
    pub fn new(session: &mut impl AnySession, catalog: Catalog<H>) -> Self {
        session.set_offer(catalog.offer());
        Self { catalog, sleeping: BTreeMap::new() }
    }

    /// Changes the catalog. To tell the client, [announce](super::Session::announce) the change.
    pub fn edit<T>(
        &mut self,
        session: &mut impl AnySession,
        edit: impl FnOnce(&mut Catalog<H>) -> T,
    ) -> T {
        let output = edit(&mut self.catalog);
        session.set_offer(self.catalog.offer());
        output
    }

    /// The next thing to do. It may also leave the session with something to send.
    pub fn poll_work(&mut self, session: &mut impl AnySession, now: Time) -> Option<Work<H>> {
        while let Some(event) = session.poll_event() {
            return Some(match event {
                Event::Run(run) => match self.route(session, now, run) {
                    Some(job) => Work::Run(job),
                    None => continue,
                },
                Event::Cancelled(id, cause) => {
                    self.sleeping.retain(|(_, sleeper), _| *sleeper != id);
                    // No handler is running, so there is none to give a grace to.
                    session.finish(now, id, Outcome::Error(RpcError::internal(&cause.reason)));
                    Work::Cancelled(id, cause)
                }
                Event::Unanswered(id, cause) => Work::Cancelled(id, cause),
                Event::Abort(_) | Event::Observed(..) => continue,
                Event::Notification(notification) => Work::Notification(notification),
                Event::Closed => Work::Closed,
            });
        }
        let first = self.sleeping.first_entry().filter(|first| first.key().0 <= now)?;
        Some(Work::Run(first.remove()))
    }

    /// Keeps a job, and hands it out again at `until`. The session's `call_timeout` goes on running.
    pub fn sleep(&mut self, session: &impl AnySession, job: Job<H>, until: Time) {
        if session.session().is_wanted(job.id()) {
            self.sleeping.insert((until, job.id()), job);
        }
    }

    /// When the session's `handle_timeout`, and then [`Self::poll_work`], are next due.
    pub fn poll_timeout(&self, session: &impl AnySession) -> Option<Time> {
        let first = self.sleeping.keys().next().map(|(until, _)| *until);
        earliest([first, session.session().poll_timeout()])
    }

    /// Gives the job for a run, unless that needs no handler or has been cancelled meanwhile.
    fn route(&self, session: &mut impl AnySession, now: Time, run: Run) -> Option<Job<H>> {
        let machine = Some(session.session()).filter(|it| it.is_wanted(run.id))?;
        let own = machine.own_answer(run.id).map(Route::Reply);
        match own.unwrap_or_else(|| self.catalog.route(&run.request, machine.options())) {
            Route::Run(handler, variables) => Some(Job::new(handler.clone(), run, variables)),
            Route::Reply(reply) => {
                session.finish(now, run.id, reply.into());
                None
            }
        }
    }
}
