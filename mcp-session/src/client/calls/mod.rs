//! The calls in flight: sending each in its turn, and ending each exactly once.
//!
//! ```text
//! start --> Queued ---- its turn ----> Sent ---- a final answer ----> Ended
//!            ^  ^  ^                   | | |
//!            |  |  '-- a page, a retry-' | |
//!            |  '-- Asleep <--- a task --' |
//!            '----- Held <---- questions --'
//! ```
//!
//! A deadline or a cancellation ends a call in any place. Nothing here knows what a call's owner
//! does about its end: whatever ends a call returns it as an [`Ended`], for the session to pass on.

mod call;
mod clock;
mod pages;
mod results;
mod table;
mod task;

use alloc::{
    boxed::Box,
    string::{String, ToString},
    vec::Vec,
};
use core::time::Duration;

use mcp_proto::{ErrorCode, Object, Version, method, types::Progress};

use self::{call::Relisted, pages::Pages, results::Next, table::Table};
pub(super) use self::{
    call::{Call, Kind, Owner, Place},
    clock::Clock,
    results::InputRequired,
};
use super::{
    connection::Connection,
    event::Event,
    options::{CallOptions, Options},
    outbox::Outbox,
};
use crate::{CallId, Delivery, Error, ErrorKind, ExchangeId, Time, Transmit};

/// A call that is over, and whose owner has yet to be told.
#[derive(Debug)]
#[must_use]
pub(super) struct Ended {
    pub(super) id: CallId,
    pub(super) call: Box<Call>,
    pub(super) outcome: Result<Object, Error>,
}

/// What a result leaves for the session to do.
pub(super) enum Answered {
    Ended(Ended),
    /// The call is held until [`Calls::continue_with`] brings the answers.
    Asks(InputRequired),
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    table: Table,
    last_id: u64,
    /// Whether a tool listing is under way for calls whose headers were refused.
    is_relisting: bool,
}

/// These methods start calls and send them.
impl Calls {
    pub(super) fn new_id(&mut self) -> CallId {
        self.last_id += 1;
        CallId(self.last_id)
    }

    /// Queues a call of the user's.
    pub(super) fn admit(&mut self, id: CallId, mut call: Call, options: CallOptions) {
        call.repeatable = options.repeatable;
        call.capabilities = options.capabilities;
        call.emits_progress = options.progress;
        call.needs_skills = options.needs_skills;
        self.table.insert(id, call, Place::Queued);
    }

    /// Adds a call of the machine's own.
    pub(super) fn start(&mut self, call: Call, place: Place) -> CallId {
        let id = self.new_id();
        self.table.insert(id, call, place);
        id
    }

    /// Queues a request of the machine's own, which ends with its first result.
    pub(super) fn request(
        &mut self,
        now: Time,
        owner: Owner,
        method: &str,
        params: Object,
        options: &Options,
    ) -> CallId {
        let clock = Clock::for_call(now, None, options);
        self.start(Call::new(owner, Kind::Single, method, params, clock), Place::Queued)
    }

    /// Sends a request whose answer nobody needs, ahead of the calls that are waiting. During a
    /// handshake it waits its turn, and it is not worth a new link.
    pub(super) fn send_first(
        &mut self,
        now: Time,
        method: &str,
        params: Object,
        connection: &Connection,
        out: &mut Outbox,
    ) {
        let options = connection.options();
        // One that times out leaves the table, but not the outbox of a server that is not reading.
        let is_backed_up = out.backlog() >= options.max_in_flight.saturating_mul(4);
        if connection.is_open() && self.has_room(options) && !is_backed_up {
            let id = self.request(now, Owner::Nobody, method, params, options);
            if let Some(version) = connection.version()
                && let (Some(transmit), _) = self.send(now, id, version, connection, out)
            {
                out.send(transmit);
            }
        }
    }

    /// Whether the table has room for a request that the machine could also do without for now.
    pub(super) fn has_room(&self, options: &Options) -> bool {
        self.table.len() < options.max_in_flight.saturating_mul(2)
    }

    pub(super) fn next_queued(&self) -> Option<CallId> {
        self.table.next_queued()
    }

    /// Gives a queued call its turn. A notification ends with that, and so does an overdue call.
    pub(super) fn send(
        &mut self,
        now: Time,
        id: CallId,
        version: Version,
        connection: &Connection,
        out: &mut Outbox,
    ) -> (Option<Transmit>, Option<Ended>) {
        let exchange = out.new_exchange();
        let Some(call) = self.table.get_mut(id) else { return (None, None) };
        if call.is_overdue(now) {
            let error = call.clock.error();
            return (None, self.end(id, Err(error), out));
        }
        if call.needs_skills
            && let Some(why) = connection.server().and_then(|it| call.undeclared(&it.capabilities))
        {
            return (None, self.end(id, Err(Error::new(ErrorKind::Incompatible, why)), out));
        }
        if matches!(call.kind, Kind::Notification) {
            let transmit = call.notification_frame(version).map(|it| Transmit::send(None, it));
            return (transmit, self.end(id, Ok(Object::new()), out));
        }
        if call.owner == Owner::Health {
            // The time that it spent in the queue is not the server's to answer for.
            call.clock.extend(now);
        }
        let own = call.capabilities().map(|it| connection.options().stamp(version, it));
        let frame =
            call.request_frame(exchange, version, own.as_ref().unwrap_or(connection.stamp()));
        self.table.put(id, Place::Sent(exchange));
        (Some(Transmit::open(exchange, frame)), None)
    }
}

/// These methods take the answers to calls, and end calls.
impl Calls {
    pub(super) fn handle_result(
        &mut self,
        now: Time,
        id: CallId,
        result: Object,
        options: &Options,
        out: &mut Outbox,
    ) -> Option<Answered> {
        let call = self.table.put(id, Place::Held)?;
        match results::read(call, now, result, options.max_pages, &out.share).paid(call, out) {
            Next::End(outcome) => return self.end(id, outcome, out).map(Answered::Ended),
            Next::Ask(input) => return Some(Answered::Asks(input)),
            Next::Page => _ = self.table.put(id, Place::Queued),
            Next::Poll(wait) => self.send_after(now, id, wait),
        }
        None
    }

    /// Sends a held call on with the answers of its input round.
    pub(super) fn continue_with(
        &mut self,
        now: Time,
        id: CallId,
        answers: Object,
        state: Option<String>,
    ) {
        if let Some(call) = self.table.get_mut(id) {
            let wait = results::add_answers(call, answers, state);
            self.send_after(now, id, wait);
        }
    }

    fn send_after(&mut self, now: Time, id: CallId, wait: Duration) {
        self.table.change_clock(id, |clock| clock.extend(now + wait));
        self.table.put(id, if wait.is_zero() { Place::Queued } else { Place::Asleep(now + wait) });
    }

    /// Sends a call again if that can help and cannot run it twice, and else ends it.
    pub(super) fn handle_error(
        &mut self,
        now: Time,
        id: CallId,
        error: Error,
        connection: &Connection,
        out: &mut Outbox,
    ) -> Option<Ended> {
        let call = self.table.put(id, Place::Held)?;
        call.delivery = call.delivery.max(error.delivery());
        if error.code() == Some(ErrorCode::HEADER_MISMATCH)
            && connection.is_modern()
            && call.method() == method::CALL_TOOL
            && call.relisted == Relisted::No
        {
            call.relisted = Relisted::Waiting;
            self.list_tools(now, connection.options());
            return None;
        }
        let may_pass = error.kind() == ErrorKind::Disconnected || connection.is_outdated_by(&error);
        if may_pass && call.resends < call.max_resends(error.delivery()) {
            call.resends += 1;
            self.table.put(id, Place::Queued);
            return None;
        }
        self.end(id, Err(error), out)
    }

    /// Lists the tools, from which the link learns the headers that each of them wants.
    fn list_tools(&mut self, now: Time, options: &Options) {
        if !core::mem::replace(&mut self.is_relisting, true) {
            let kind = Kind::List(Box::new(Pages::new("tools")));
            let clock = Clock::for_call(now, None, options);
            let call = Call::new(Owner::Relisting, kind, method::LIST_TOOLS, Object::new(), clock);
            self.start(call, Place::Queued);
        }
    }

    /// Sends the held calls again, also after a listing that failed: their own answers say more.
    pub(super) fn tools_listed(&mut self) {
        self.is_relisting = false;
        for id in self.select(|call| call.relisted == Relisted::Waiting) {
            if let Some(call) = self.table.put(id, Place::Queued) {
                call.relisted = Relisted::Yes;
            }
        }
    }

    pub(super) fn handle_progress(
        &mut self,
        now: Time,
        exchange: ExchangeId,
        progress: Progress,
        out: &mut Outbox,
    ) {
        let Some(id) = self.by_exchange(exchange) else { return };
        let Some(call) = self.table.get_mut(id) else { return };
        if progress.progress.as_f64() > call.last_progress {
            call.last_progress = progress.progress.as_f64();
            if call.emits_progress {
                out.emit(Event::Progress(id, progress));
            }
        }
        // A report that does not move is still a sign of life, and many servers use it as one.
        self.table.change_clock(id, |clock| clock.extend(now));
    }

    /// Ends a call wherever it is, and tells the server if that is working on it.
    pub(super) fn end(
        &mut self,
        id: CallId,
        outcome: Result<Object, Error>,
        out: &mut Outbox,
    ) -> Option<Ended> {
        let mut call = self.table.remove(id)?;
        if let (Place::Sent(exchange), Err(error)) = (call.place, &outcome) {
            call.delivery = Delivery::MaybeExecuted;
            match error.cancellation() {
                Some(cancellation) => out.cancel(exchange, &cancellation.reason),
                None => out.cancel(exchange, &error.summary().to_string()),
            }
        }
        let outcome = outcome.map_err(|error| error.with_delivery(call.delivery));
        Some(Ended { id, call, outcome })
    }

    /// Ends a call whose stream the server has cancelled, so that only the link needs to be told.
    pub(super) fn end_stream(&mut self, exchange: ExchangeId, out: &mut Outbox) -> Option<Ended> {
        let id = self.by_exchange(exchange)?;
        out.send(Transmit::abandon(exchange, None));
        self.end(id, Ok(Object::new()), out)
    }

    /// Drops a call of the machine's own without telling its owner.
    pub(super) fn discard(&mut self, id: CallId, out: &mut Outbox) {
        if let Some(Place::Sent(exchange)) = self.table.remove(id).map(|call| call.place) {
            out.cancel(exchange, "no longer needed");
        }
    }

    /// Lets a call of the machine's own go on without its owner.
    pub(super) fn disown(&mut self, id: CallId) {
        self.table.get_mut(id).into_iter().for_each(|call| call.owner = Owner::Nobody);
    }

    /// Drops every call without a word.
    pub(super) fn clear(&mut self) {
        self.table = Table::default();
    }
}

/// These methods keep the deadlines and wake sleeping calls.
impl Calls {
    pub(super) fn poll_timeout(&self) -> Option<Time> {
        self.table.next_timer().map(|(time, _)| time)
    }

    /// Wakes the calls whose time has come, up to the first that ends. Call it until it gives none.
    pub(super) fn handle_timeout(
        &mut self,
        now: Time,
        connection: &Connection,
        out: &mut Outbox,
    ) -> Option<Ended> {
        loop {
            let (_, id) = self.table.next_timer().filter(|(time, _)| *time <= now)?;
            let ended = match self.get(id).filter(|call| call.is_overdue(now)) {
                Some(call) => self.end(id, Err(call.clock.error()), out),
                None => self.wake(id, connection, out),
            };
            if ended.is_some() {
                return ended;
            }
        }
    }

    /// Queues a call, or ends it if it only waits for a server that is ready.
    pub(super) fn wake(
        &mut self,
        id: CallId,
        connection: &Connection,
        out: &mut Outbox,
    ) -> Option<Ended> {
        if self.table.put(id, Place::Queued)?.is_connect() && connection.server().is_some() {
            return self.end(id, Ok(Object::new()), out);
        }
        None
    }

    pub(super) fn change_clock(&mut self, id: CallId, change: impl FnOnce(&mut Clock)) {
        self.table.change_clock(id, change);
    }

    /// Stops or restarts the clock of every call, later ones too.
    pub(super) fn set_paused(&mut self, now: Time, paused: bool) {
        self.table.set_paused(now, paused);
    }
}

/// These methods look calls up.
impl Calls {
    pub(super) fn get(&self, id: CallId) -> Option<&Call> {
        self.table.get(id)
    }

    pub(super) fn by_exchange(&self, exchange: ExchangeId) -> Option<CallId> {
        self.table.by_exchange(exchange)
    }

    /// The call that is out as this exchange, if it has this method.
    pub(super) fn sent_as(&self, exchange: ExchangeId, method: &str) -> Option<(CallId, &Call)> {
        let id = self.by_exchange(exchange)?;
        Some((id, self.get(id).filter(|call| call.method() == method)?))
    }

    pub(super) fn select(&self, wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        self.table.select(wanted)
    }

    /// How many of the calls are the user's.
    pub(super) fn users(&self) -> usize {
        self.table.users()
    }

    pub(super) fn entries(&self) -> usize {
        self.table.entries()
    }
}
