//! The loop that drives a session, on the thread of whoever makes a call.

use std::{
    hash::{BuildHasher, RandomState},
    process::Command,
    time::Instant,
};

use mcp_proto::{Object, RpcError};
use mcp_session::{
    Cancellation, Error, ErrorKind, Input, LinkTraits, Report, Time,
    client::{CallOptions, Event, LinkId, Options, Session},
};

use super::child::ChildLink;

/// A client of a stdio server, which is started when it is needed, and ended when this is dropped.
pub(crate) struct Client {
    session: Session,
    command: Command,
    link: Option<(LinkId, ChildLink)>,
    origin: Instant,
}

impl Client {
    pub(crate) fn new(command: Command, options: Options) -> Self {
        let session = Session::new(options, RandomState::new().hash_one(()));
        Self { session, command, link: None, origin: Instant::now() }
    }

    /// Calls a method. The session probes the era, follows pages and tasks, and keeps the deadline.
    pub(crate) fn call(
        &mut self,
        method: &str,
        params: Object,
        options: CallOptions,
    ) -> Result<Object, Error> {
        let call = self.session.call(self.now(), method, params, options);
        loop {
            match self.next_event() {
                Event::Finished(id, outcome) if id == call => return outcome,
                _ => {}
            }
        }
    }

    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    /// Does what the session wants until it has an event for its user.
    fn next_event(&mut self) -> Event {
        loop {
            let now = self.now();
            // Reading comes first, so that a reply beats its deadline and a death the next call.
            if let Some((id, child)) = &mut self.link {
                for input in child.inputs(now) {
                    self.session.handle(now, *id, input);
                }
            }
            self.session.handle_timeout(now);
            if let Some((_, child)) = &mut self.link
                && child.has_room()
                && let Some(transmit) = self.session.poll_transmit(now)
            {
                child.send([transmit]);
            }
            match self.session.poll_event() {
                Some(Event::Connect(id)) => self.connect(now, id),
                Some(Event::Disconnect(id)) => {
                    if let Some((_, child)) = self.link.as_mut().filter(|link| link.0 == id) {
                        child.send(std::iter::from_fn(|| self.session.poll_transmit(now)));
                        child.close(now);
                    }
                }
                Some(Event::Stopped(_)) => self.link = None,
                Some(Event::Ask(ask)) => {
                    self.session.answer(now, ask.id, Err(RpcError::method_not_found(&ask.method)));
                }
                Some(event) => return event,
                None => {
                    let wait = self.session.poll_timeout().map(|due| due.since(now));
                    match &mut self.link {
                        Some((_, child)) => child.wait(wait),
                        None => std::thread::sleep(wait.unwrap_or_default()),
                    }
                }
            }
        }
    }

    fn connect(&mut self, now: Time, id: LinkId) {
        match ChildLink::spawn(&mut self.command) {
            Ok(child) => {
                self.link = Some((id, child));
                self.session.handle_opened(now, id, LinkTraits::default());
            }
            Err(error) => {
                let message =
                    format!("{:?} could not be started: {error}", self.command.get_program());
                self.session.handle(now, id, Input::Lost(Error::new(ErrorKind::Connect, message)));
                self.session.handle(now, id, Input::Closed(Report::default()));
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.session.close(self.now(), Cancellation::closed());
        while !matches!(self.next_event(), Event::Closed(_)) {}
    }
}
