//! How the session joins its parts.
//!
//! Each input goes to the part that it is for. A part answers with a call that has [`Ended`] or a
//! [`Transition`] of the link, and that goes to the parts which it concerns. A function here calls
//! only functions below it.

use alloc::format;

use mcp_proto::{Malformed, Message, Object, Packet, Response, method, types::Change};

use super::Session;
use crate::{
    CallId, Delivery, Error, ErrorKind, ExchangeId, Input, Time, Transmit,
    client::{
        calls::{Answered, Call, Ended, Owner},
        connection::Transition,
        event::Event,
        inbound::{Notice, broken_reply, exchange_of},
        questions::Questions,
        subscriptions::Subscriptions,
    },
    supervisor::State,
};

/// These methods pass what the link brings to the parts.
impl Session {
    pub(super) fn dispatch(&mut self, now: Time, input: Input) {
        let broken = |why| Error::new(ErrorKind::Disconnected, why);
        match input {
            Input::Packet { via, packet, charge } => {
                // Whatever keeps the packet pays for it anew.
                drop(charge);
                self.receive(now, via, packet);
            }
            Input::Ended { id, error } => self.exchange_ended(now, id, Err(error)),
            Input::Expired => self.renew(now),
            Input::Gap => self.subscriptions(now).handle_gap(),
            Input::Paused if self.connection.is_down() => {}
            Input::Paused => {
                self.connection.pause();
                self.calls.set_paused(now, true);
            }
            Input::Resumed => {
                self.connection.resume(now);
                self.calls.set_paused(now, false);
            }
            Input::Eof => self.lose(now, broken("the server closed the connection")),
            Input::Lost(error) => self.lose(now, error),
            Input::Step(step) => self.out.emit(Event::Step(step)),
            Input::Closed(report) => {
                self.lose(now, broken("the connection closed").with_report(&report));
                self.connection.link_closed(now, report, &mut self.out);
            }
        }
    }

    fn receive(&mut self, now: Time, via: Option<ExchangeId>, packet: Packet) {
        match packet {
            Packet::Batch(packets) => packets.into_iter().for_each(|it| self.receive(now, via, it)),
            Packet::Malformed(malformed) => self.malformed(now, via, *malformed),
            Packet::Message(message) => {
                self.health.heard(now);
                match message {
                    Message::Response(response) => self.response(now, via, response),
                    // It has crossed its call's cancellation, which takes it along.
                    Message::Request(_) if via.is_some_and(|it| self.orphans.is_abandoned(it)) => {}
                    Message::Request(request) => self.questions(now).handle_request(via, request),
                    Message::Notification(it) => self.notice(now, Notice::read(via, it)),
                }
            }
        }
    }

    fn notice(&mut self, now: Time, notice: Option<Notice>) {
        match notice {
            None => {}
            Some(Notice::Progress(exchange, progress)) => {
                self.calls.handle_progress(now, exchange, progress, &mut self.out);
            }
            Some(Notice::Cancelled(id)) if self.connection.is_modern() => {
                if let Some(stream) = exchange_of(None, Some(&id)) {
                    self.subscriptions(now).handle_cancelled(stream);
                }
            }
            Some(Notice::Cancelled(id)) => self.questions(now).handle_cancelled(&id),
            Some(Notice::Acknowledged { stream, granted }) => {
                self.subscriptions(now).handle_acknowledged(stream, granted);
            }
            Some(Notice::Other { stream, notification }) => {
                if let Some(change) = Change::from_notification(&notification) {
                    self.subscriptions(now).handle_change(stream, &change);
                }
                self.out.emit(Event::Notification(notification));
            }
        }
    }

    fn malformed(&mut self, now: Time, via: Option<ExchangeId>, mut malformed: Malformed) {
        let embedded = malformed.take_embedded();
        if embedded.is_empty()
            && let Some((exchange, error)) = broken_reply(via, &malformed)
            && self.is_awaited(exchange)
        {
            // PHP writes an empty result as `[]`, and a ping's result says nothing anyway.
            let call = self.calls.by_exchange(exchange).and_then(|id| self.calls.get(id));
            let is_pong = call.is_some_and(|it| it.method() == method::PING)
                && malformed.has_outcome()
                && !malformed.is_over_limit();
            let outcome = if is_pong { Ok(Object::new()) } else { Err(error) };
            return self.exchange_ended(now, exchange, outcome);
        }
        self.connection.skip(malformed.excerpt());
        self.out.emit(Event::Noise(malformed.excerpt().into()));
        for response in embedded.into_iter().filter(|response| response.id.is_some()) {
            self.response(now, None, response);
        }
        if let (true, Some(id)) = (malformed.is_call(), malformed.id()) {
            self.questions(now).reply(via, id, Err(malformed.to_error()));
        }
    }

    fn response(
        &mut self,
        now: Time,
        via: Option<ExchangeId>,
        Response { id, outcome, .. }: Response,
    ) {
        let exchange = match (via, &id) {
            // An error without an id can only be about the one request that is out.
            (None, None) => self.connection.handshake().and_then(|it| it.only_outstanding()),
            _ => exchange_of(via, id.as_ref()),
        };
        match (exchange, outcome) {
            (_, Err(error)) if id.is_none() && !exchange.is_some_and(|it| self.is_awaited(it)) => {
                self.out.emit(Event::Noise(format!("an error for no call: {error}")));
            }
            (Some(it), outcome) => self.exchange_ended(now, it, outcome.map_err(Error::from)),
            (None, _) => {}
        }
    }

    fn is_awaited(&self, exchange: ExchangeId) -> bool {
        self.calls.by_exchange(exchange).is_some()
            || self.connection.handshake().is_some_and(|it| it.awaits(exchange))
    }

    fn exchange_ended(&mut self, now: Time, exchange: ExchangeId, outcome: Result<Object, Error>) {
        match (self.calls.by_exchange(exchange), outcome) {
            (Some(id), Ok(result)) => self.call_answered(now, id, result),
            (Some(id), Err(error)) => {
                let is_outdated = self.connection.is_outdated_by(&error);
                let ended =
                    self.calls.handle_error(now, id, error, &self.connection, &mut self.out);
                self.finish(now, ended);
                if is_outdated {
                    self.renew(now);
                }
            }
            (None, Ok(result)) if self.orphans.is_late_announcement(exchange, &result) => {
                self.orphans.forget_old(now);
                self.orphans.discard(&result, &self.connection, &self.calls);
            }
            (None, outcome) => {
                let transition = self.connection.answered(now, exchange, outcome, &mut self.out);
                self.apply(now, transition);
            }
        }
    }

    fn call_answered(&mut self, now: Time, id: CallId, result: Object) {
        let options = self.connection.options();
        let ended = match self.calls.handle_result(now, id, result, options, &mut self.out) {
            None => None,
            Some(Answered::Asks(input)) => self.questions(now).start_round(id, input),
            Some(Answered::Ended(ended)) => {
                if ended.call.method() == method::CALL_TOOL && ended.call.task().is_none() {
                    self.connection.served(now);
                }
                Some(ended)
            }
        };
        self.finish(now, ended);
    }
}

/// These methods collect what the parts have for the link.
impl Session {
    /// Gives the next transmit that goes before any call.
    pub(super) fn next_urgent(&mut self, now: Time) -> Option<Transmit> {
        let Self { connection, calls, orphans, out, .. } = self;
        out.poll_transmit().or_else(|| orphans.poll_transmit(now, connection, calls, out))
    }

    pub(super) fn next_call(&mut self, now: Time) -> Option<Transmit> {
        loop {
            let (version, id) = (self.connection.version()?, self.calls.next_queued()?);
            let (transmit, ended) =
                self.calls.send(now, id, version, &self.connection, &mut self.out);
            self.finish(now, ended);
            if transmit.is_some() {
                return transmit;
            }
        }
    }

    /// Opens or closes a link according to what the last input changed.
    pub(super) fn supervise(&mut self, now: Time) {
        if self.connection.state() == State::Ready {
            return;
        }
        if let Some(error) = self.connection.crash_loop(now) {
            let waiting = self.calls.select(|call| call.owner == Owner::User && call.is_queued());
            self.end_calls(now, waiting, Err(error));
        }
        self.connection.supervise(now, self.calls.next_queued().is_some(), &mut self.out);
    }
}

/// These methods apply the link's transitions to the other parts.
impl Session {
    /// Like [`Self::hand_over`], but a health probe that has failed costs the link.
    pub(super) fn finish(&mut self, now: Time, ended: Option<Ended>) {
        match ended {
            Some(ended) if ended.call.owner == Owner::Health => {
                if let Some(error) = self.health.probe_ended(now, ended.outcome) {
                    let transition = self.connection.replace(now, error, &mut self.out);
                    self.apply(now, transition);
                }
            }
            ended => self.hand_over(now, ended),
        }
    }

    fn renew(&mut self, now: Time) {
        let transition = self.connection.renew(now, &mut self.out);
        self.apply(now, transition);
    }

    fn lose(&mut self, now: Time, error: Error) {
        let transition = self.connection.lose(now, error, &mut self.out);
        self.apply(now, transition);
    }

    pub(super) fn apply(&mut self, now: Time, transition: Option<Transition>) {
        match transition {
            None => {}
            Some(Transition::Ready) => {
                self.health.heard(now);
                self.send_log_level(now);
                let connects = self.calls.select(|call| call.is_connect() && call.is_queued());
                self.end_calls(now, connects, Ok(Object::new()));
            }
            Some(Transition::Renewing) => self.forget_server(now),
            Some(Transition::Lost(error)) => self.leave_link(now, &error),
            Some(Transition::FailedToStart(error)) => {
                let waiting = self.calls.select(Call::is_queued);
                self.leave_link(now, &error);
                self.end_calls(now, waiting, Err(error));
            }
            Some(Transition::Exhausted(error)) => self.shut_down(now, &error),
        }
    }

    fn leave_link(&mut self, now: Time, error: &Error) {
        self.calls.set_paused(now, false);
        self.forget_server(now);
        for id in self.calls.select(Call::is_sent) {
            let error = error.clone().with_delivery(Delivery::MaybeExecuted);
            let ended = self.calls.handle_error(now, id, error, &self.connection, &mut self.out);
            self.hand_over(now, ended);
        }
        self.out.clear_transmits();
    }

    /// Drops what was tied to the server's memory of this client.
    fn forget_server(&mut self, now: Time) {
        self.questions(now).withdraw_requests();
        self.subscriptions(now).interrupt_all();
        self.health.probe_discarded();
        for id in self.calls.select(|call| matches!(call.owner, Owner::Health | Owner::Nobody)) {
            self.calls.discard(id, &mut self.out);
        }
    }

    pub(super) fn shut_down(&mut self, now: Time, error: &Error) {
        self.subscriptions(now).end_all(error);
        self.end_calls(
            now,
            self.calls.select(|call| call.owner == Owner::User),
            Err(error.clone()),
        );
        let Self { connection, calls, orphans, out, .. } = self;
        orphans.close(now, connection, calls, out);
        // The requests that are left are the machine's own, and nothing depends on their outcome.
        while let (Some(version), Some(id)) = (connection.version(), calls.next_queued()) {
            let (transmit, _) = calls.send(now, id, version, connection, out);
            transmit.into_iter().for_each(|transmit| out.send(transmit));
        }
        self.calls.clear();
        self.questions(now).withdraw_requests();
        self.connection.close(now);
    }

    pub(super) fn send_log_level(&mut self, now: Time) {
        if let Some(params) = self.connection.log_level_params() {
            self.calls.send_first(
                now,
                method::SET_LOG_LEVEL,
                params,
                &self.connection,
                &mut self.out,
            );
        }
    }
}

/// These methods pass ended calls to their owners.
impl Session {
    pub(super) fn end_calls(
        &mut self,
        now: Time,
        ids: impl IntoIterator<Item = CallId>,
        outcome: Result<Object, Error>,
    ) {
        for id in ids {
            let ended = self.calls.end(id, outcome.clone(), &mut self.out);
            self.hand_over(now, ended);
        }
    }

    /// Lets go of what an ended call held, and tells its owner.
    pub(super) fn hand_over(&mut self, now: Time, ended: Option<Ended>) {
        let Some(ended) = ended else { return };
        self.questions(now).call_ended(&ended);
        self.orphans.call_ended(now, &ended, &self.connection);
        match ended.call.owner {
            Owner::User => self.out.emit(Event::Finished(ended.id, ended.outcome)),
            Owner::Subscription(id) => self.subscriptions(now).call_ended(id, ended),
            Owner::Relisting => self.calls.tools_listed(),
            Owner::Nobody => self.subscriptions(now).ownerless_call_ended(&ended.call),
            Owner::Health | Owner::Orphan(_) => {}
        }
    }

    pub(super) fn questions(&mut self, now: Time) -> Questions<'_> {
        let Self { questions: state, connection, calls, out, .. } = self;
        Questions { now, state, connection, calls, out }
    }

    pub(super) fn subscriptions(&mut self, now: Time) -> Subscriptions<'_> {
        let Self { subscriptions: state, connection, calls, out, .. } = self;
        Subscriptions { now, state, connection, calls, out }
    }
}
