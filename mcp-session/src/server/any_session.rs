//! A session, or what stands in for one.

use mcp_proto::{
    Notification,
    types::{Change, LogMessage, Progress},
};

use super::{
    event::{Event, Outcome},
    options::Offer,
    session::Session,
};
use crate::{CallId, Input, Time, Transmit};

/// A [`Session`], or a wrapper around one. A loop that takes any of them can be tested with the
/// `WatchedServer` of `mcp-testkit`, which checks the guarantees as it runs.
///
/// It is sealed, so that it can gain a method whenever the session does.
pub trait AnySession: Sealed {
    /// The session itself, for the methods that only read, such as [`Session::poll_timeout`].
    fn session(&self) -> &Session;

    /// See [`Session::set_offer`].
    fn set_offer(&mut self, offer: Offer);

    /// See [`Session::set_intercepting`].
    fn set_intercepting(&mut self, intercepts: bool);

    /// See [`Session::handle`].
    fn handle(&mut self, now: Time, input: Input);

    /// See [`Session::handle_timeout`].
    fn handle_timeout(&mut self, now: Time);

    /// See [`Session::finish`].
    fn finish(&mut self, now: Time, id: CallId, outcome: Outcome);

    /// See [`Session::progress`].
    fn progress(&mut self, id: CallId, progress: Progress);

    /// See [`Session::log`].
    fn log(&mut self, id: CallId, message: LogMessage);

    /// See [`Session::notify`].
    fn notify(&mut self, id: CallId, notification: Notification);

    /// See [`Session::announce`].
    fn announce(&mut self, change: &Change, owner: Option<&str>);

    /// See [`Session::broadcast`].
    fn broadcast(&mut self, notification: Notification);

    /// See [`Session::shutdown`].
    fn shutdown(&mut self, now: Time);

    /// See [`Session::poll_transmit`].
    fn poll_transmit(&mut self) -> Option<Transmit>;

    /// See [`Session::poll_event`].
    fn poll_event(&mut self) -> Option<Event>;
}

/// Only this crate and `mcp-testkit` implement it.
#[doc(hidden)]
pub trait Sealed {}

impl Sealed for Session {}

impl AnySession for Session {
    fn session(&self) -> &Session {
        self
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
