//! From HTTP responses to the session's inputs.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header};
use mcp_proto::{Frame, Gathered, Message, Packet, Version, method};
use mcp_session::{Delivery, Error, ErrorKind, ExchangeId, Input, Time};

use super::{
    AddedKeys, FetchId, Incoming, Link, MAX_BACKGROUND,
    jobs::{Job, Purpose, Stage},
    outbound::is_modern,
    refusal::Refusal,
};
use crate::{Flavor, client::machine::location, coding::Decoder, headers};

const MAX_REDIRECTS: u8 = 5;
/// The most that is read of a body that holds no reply.
const MAX_REFUSAL_SIZE: usize = 64 << 10;
/// How long to wait for the rest of a body that no call needs.
const LINGER: Duration = Duration::from_secs(1);
/// A server that forgets this many sessions in a row before serving a call counts as down.
const MAX_EXPIRIES: u32 = 3;

impl Link {
    /// Takes news of a request. That of one which was stopped is ignored.
    pub fn handle(&mut self, now: Time, id: FetchId, incoming: Incoming) {
        let Some(mut job) = self.jobs.take(id) else { return };
        match (incoming, &job.stage) {
            (Incoming::Head { response, credential }, Stage::Head) => {
                credential.inspect(|credential| self.secrets.add_token(credential));
                response.extensions().get::<AddedKeys>().inspect(|it| self.secrets.add_keys(it));
                #[cfg(feature = "cookies")]
                self.cookies.learn(now, response.headers());
                job.decoder = Decoder::of(response.headers());
                self.head(now, job, response);
            }
            (Incoming::End, _) => {
                job.detach();
                self.over(now, job, None);
            }
            (Incoming::Failed(error), _) => {
                job.detach();
                self.over(now, job, Some(error));
            }
            (Incoming::Data(data), Stage::Events | Stage::Body { .. }) => {
                match self.decode(&mut job, data) {
                    Ok(data) => self.data(now, job, &data),
                    Err(error) => self.over(now, job, Some(error)),
                }
            }
            _ => self.jobs.keep(job),
        }
        self.advance_close(now);
    }

    /// Undoes the response's compression. No piece may grow past the limit of a whole message.
    fn decode(&self, job: &mut Job, data: Bytes) -> Result<Bytes, Error> {
        let Some(decoder) = &mut job.decoder else { return Ok(data) };
        let limit = self.limits.message_size();
        match decoder.decode(&data, limit) {
            Ok(data) if data.len() <= limit => Ok(data.into()),
            Ok(_) => Err(Error::new(
                ErrorKind::Limit,
                format!(
                    "the response is over the limit of {limit} bytes once it is decompressed; \
                     raise `Limits::max_message_size`"
                ),
            )),
            Err(why) => Err(Error::new(ErrorKind::Protocol, format!("the response {why}"))),
        }
    }

    fn data(&mut self, now: Time, mut job: Box<Job>, data: &[u8]) {
        let is_call = job.call().is_some();
        let Stage::Body { head, bytes } = &mut job.stage else {
            return self.events(now, job, data);
        };
        let holds_reply = head.status().is_success() && is_call;
        let limit = if holds_reply { self.limits.message_size() } else { MAX_REFUSAL_SIZE };
        let room = (limit.saturating_add(1)).saturating_sub(bytes.len());
        // Most bodies come in one piece.
        let expected = if bytes.is_empty() { 0 } else { limit.saturating_add(1) };
        if let Err(shortage) = bytes.push(&data[..data.len().min(room)], expected) {
            let error = Error::new(ErrorKind::Limit, format!("the response {shortage}"));
            return self.over(now, job, Some(error));
        }
        if bytes.len() > limit { self.over(now, job, None) } else { self.jobs.keep(job) }
    }

    pub(super) fn timed_out(&mut self, now: Time, mut job: Box<Job>) {
        job.deadline = None;
        match job.stage {
            Stage::Backoff => self.reconnect(now, job),
            Stage::Events if matches!(job.purpose, Purpose::Call(..)) => {
                match self.deliver_unfinished(now, &job) {
                    true => self.drain(now, job),
                    false => self.jobs.keep(job),
                }
            }
            _ => {
                let error = Error::new(ErrorKind::Timeout, "the server did not answer in time");
                self.over(now, job, Some(error.with_delivery(Delivery::MaybeExecuted)));
            }
        }
    }

    fn head(&mut self, now: Time, mut job: Box<Job>, head: Response<()>) {
        let status = head.status();
        let is_stream = head.headers().get(header::CONTENT_TYPE).is_some_and(|value| {
            let essence = value.as_bytes().split(|byte| *byte == b';').next().unwrap_or_default();
            essence.trim_ascii().eq_ignore_ascii_case(b"text/event-stream")
        });
        let awaits_reply = match &job.purpose {
            Purpose::Abandoned(..) if !status.is_success() => return self.jobs.stop(&mut job),
            _ if !status.is_success() => false,
            Purpose::Call(_, frame) => {
                self.served(now, frame, &job.request, &head);
                true
            }
            Purpose::Abandoned(..) => true,
            Purpose::CheckEra(_, outcome) => {
                self.inputs.push_back((**outcome).clone());
                return self.drain(now, job);
            }
            Purpose::Listen { .. } | Purpose::Locate { .. } | Purpose::Channel => false,
            Purpose::Initialized => {
                self.initialized(now, &job);
                return self.drain(now, job);
            }
            Purpose::Post(_) | Purpose::Notice | Purpose::Drain => return self.drain(now, job),
            Purpose::Delete => return self.jobs.stop(&mut job),
        };
        if status.is_success() && is_stream {
            return self.stream_opened(now, job);
        }
        if !awaits_reply {
            job.deadline = Some(now + LINGER);
        }
        job.stage =
            Stage::Body { head: Box::new(head), bytes: Gathered::new(self.decoded.sibling()) };
        self.jobs.keep(job);
    }

    fn served(&mut self, now: Time, frame: &Frame, request: &Request<Bytes>, head: &Response<()>) {
        if frame.method() == Some(method::INITIALIZE) {
            self.session = head.headers().get(headers::SESSION_ID).cloned();
            self.session.iter_mut().for_each(|session| session.set_sensitive(true));
        } else if frame.method() == Some(method::DISCOVER) {
            self.discover = Some(request.clone());
        } else {
            self.expiries = 0;
            self.listen_again_if_denied(now);
        }
    }

    pub(super) fn drain(&mut self, now: Time, mut job: Box<Job>) {
        if matches!(job.stage, Stage::Backoff) || self.jobs.background() >= MAX_BACKGROUND / 2 {
            return self.jobs.stop(&mut job);
        }
        (job.purpose, job.stage, job.stream) = (Purpose::Drain, Stage::Head, None);
        job.deadline = Some(now + LINGER);
        self.jobs.keep(job);
    }

    /// A job's request has come to an end, with `failure` unless its body was complete.
    fn over(&mut self, now: Time, mut job: Box<Job>, failure: Option<Error>) {
        self.jobs.stop(&mut job);
        job.decoder = None;
        match (std::mem::replace(&mut job.stage, Stage::Backoff), failure) {
            (Stage::Body { head, bytes }, failure)
                if failure.is_none() || !head.status().is_success() =>
            {
                self.body(now, job, &head, &bytes);
            }
            (Stage::Head, Some(error)) => self.failed(now, job, error),
            (Stage::Events, _) if self.deliver_unfinished(now, &job) => {}
            (_, failure) => {
                let silent = "the server ended the stream without a reply";
                let error = failure.unwrap_or_else(|| Error::new(ErrorKind::Disconnected, silent));
                self.stream_ended(now, job, error.with_delivery(Delivery::MaybeExecuted));
            }
        }
    }

    fn body(&mut self, now: Time, job: Box<Job>, head: &Response<()>, bytes: &[u8]) {
        if let Some(call) = job.call().filter(|_| head.status().is_success()) {
            let packet = self.secrets.decode(bytes, &self.limits, &self.decoded);
            let is_noise = matches!(&packet, Packet::Malformed(it)
                if !it.is_response() && !it.is_over_limit());
            if !is_noise && self.deliver(now, Some(call), packet, true) {
                return;
            }
            self.decoded = self.decoded.sibling();
        }
        if matches!(job.purpose, Purpose::Abandoned(..)) {
            return;
        }
        let start = &bytes[..bytes.len().min(MAX_REFUSAL_SIZE)];
        let refusal = Refusal::new(head, start, &self.secrets, &self.limits);
        match head.headers().get(header::LOCATION).filter(|_| head.status().is_redirection()) {
            Some(target) => self.redirected(now, job, refusal, target),
            None => self.refused(now, job, &refusal),
        }
    }

    fn redirected(&mut self, now: Time, mut job: Box<Job>, refusal: Refusal, to: &HeaderValue) {
        let keeps_method =
            matches!(refusal.status.as_u16(), 307 | 308) || job.request.method() == Method::GET;
        let why = match location::within_origin(job.request.uri(), to.as_bytes()) {
            Err(target) => format!("it leads to {target}"),
            Ok(_) if !keeps_method => "only 307 and 308 can redirect a POST".into(),
            Ok(_) if job.redirects == MAX_REDIRECTS => "there are too many redirects".into(),
            Ok(target) => {
                *job.request.uri_mut() = target;
                job.redirects += 1;
                return self.start(now, job);
            }
        };
        self.refused(now, job, &refusal.saying(why));
    }

    fn refused(&mut self, now: Time, job: Box<Job>, refusal: &Refusal) {
        let had_session = job.request.headers().contains_key(headers::SESSION_ID);
        let version = job.request.headers().get(headers::PROTOCOL_VERSION);
        let is_modern = version
            .and_then(|it| Version::parse(it.to_str().ok()?))
            .is_some_and(Version::is_modern);
        let is_expiry =
            !is_modern && refusal.is_expiry(had_session || self.post_to.is_some(), job.exchange());
        let (id, frame) = match &job.purpose {
            Purpose::Listen { .. } => return self.listen_refused(now, job, refusal, is_expiry),
            Purpose::Call(..) if job.stream.is_some() => {
                return self.resumption_refused(now, job, refusal, is_expiry);
            }
            Purpose::CheckEra(..) => return self.era_check_refused(now, &job, refusal),
            Purpose::Call(id, frame) => (*id, Some(frame)),
            Purpose::Post(id) => (*id, None),
            Purpose::Notice if is_expiry => return self.expired(job.epoch, refusal),
            _ => return self.failed(now, job, refusal.error()),
        };
        let method = frame.and_then(Frame::method);
        let is_handshake = matches!(method, Some(method::INITIALIZE | method::DISCOVER));
        if is_expiry && !is_handshake {
            self.send_again(id, refusal);
            return self.expired(job.epoch, refusal);
        }
        // A failure of the server or of authorization says nothing of the era, whatever its body.
        let speaks_for_call =
            refusal.is_rejection() || (refusal.status.is_server_error() && !is_handshake);
        let outcome = match (refusal.answer(id).filter(|_| speaks_for_call), frame) {
            (Some(answer), _) => {
                let response = mcp_proto::Response::new(None, Err(answer.clone()));
                Input::packet(Some(id), Message::Response(response).into())
            }
            (None, Some(frame))
                if is_handshake && matches!(refusal.status.as_u16(), 400 | 404 | 405) =>
            {
                return self.rejected(now, id, frame, refusal.error());
            }
            // It never got as far as the server, and an `initialize` would fare no better.
            _ if is_handshake && refusal.is_challenge => {
                Input::ended(id, refusal.error().with_delivery(Delivery::NotSent))
            }
            _ => Input::ended(id, refusal.error()),
        };
        if is_modern && !is_handshake {
            self.check_era(now, (id, job.epoch), refusal, outcome);
        } else {
            self.inputs.push_back(outcome);
        }
    }

    /// Ends an exchange, unless it is a handshake that HTTP+SSE may yet carry.
    pub(super) fn rejected(&mut self, now: Time, id: ExchangeId, frame: &Frame, error: Error) {
        let may_fall_back = self.endpoint.flavor == Flavor::Detect && self.closing.is_none();
        match may_fall_back && frame.method() == Some(method::INITIALIZE) {
            true => self.locate(now, id, frame.clone(), Some(error)),
            false => self.inputs.push_back(Input::ended(id, error)),
        }
    }

    /// A request got no response of any use.
    fn failed(&mut self, now: Time, job: Box<Job>, error: Error) {
        match &job.purpose {
            Purpose::Listen { .. } => self.listen_failed(now, job, &error),
            Purpose::Call(..) if job.stream.is_some() => self.resumption_failed(now, job, error),
            _ => self.give_up(now, &job, error),
        }
    }

    pub(super) fn give_up(&mut self, now: Time, job: &Job, error: Error) {
        match &job.purpose {
            // The stack's login has failed, and an `initialize` would only start another.
            Purpose::Call(id, frame)
                if frame.method() == Some(method::DISCOVER)
                    && error.delivery() == Delivery::Refused =>
            {
                self.inputs.push_back(Input::ended(*id, error.with_delivery(Delivery::NotSent)));
            }
            Purpose::Call(id, _) | Purpose::Post(id) => {
                self.inputs.push_back(Input::ended(*id, error));
            }
            Purpose::Locate { id, refusal, .. } => {
                // Where only the GET asked for a login, that says more than the POST's 405.
                let first = refusal.clone().filter(|_| error.kind() != ErrorKind::Unauthorized);
                self.inputs.push_back(Input::ended(*id, first.unwrap_or(error)));
            }
            Purpose::CheckEra(_, outcome) => self.inputs.push_back((**outcome).clone()),
            Purpose::Channel => {
                self.lose(Error::new(ErrorKind::Disconnected, "the server's event stream ended"));
            }
            // If that matters, the first call will say so.
            Purpose::Initialized => self.initialized(now, job),
            Purpose::Notice => tracing::debug!(kind = ?error.kind(), "a notice was not accepted"),
            Purpose::Abandoned(..) | Purpose::Listen { .. } | Purpose::Drain | Purpose::Delete => {}
        }
    }

    /// The server has forgotten the client that it knew in `epoch`.
    pub(super) fn expired(&mut self, epoch: u64, refusal: &Refusal) {
        if epoch != self.epoch || self.closing.is_some() {
            return;
        }
        self.epoch += 1;
        self.expiries += 1;
        (self.session, self.hold, self.listen_denied) = (None, None, false);
        self.jobs.end_where(|job| matches!(job.purpose, Purpose::Listen { .. }));
        if self.post_to.is_some() || self.expiries > MAX_EXPIRIES {
            return self.lose(refusal.error_as(ErrorKind::Disconnected));
        }
        self.expiry_unread = true;
        self.inputs.push_back(Input::Expired);
    }

    /// Passes a packet on. True if it answers `call`, on whose response it came.
    ///
    /// The `only` packet of a response answers it whatever its id, but a stream may replay others'.
    pub(super) fn deliver(
        &mut self,
        now: Time,
        call: Option<(ExchangeId, &Frame)>,
        mut packet: Packet,
        only: bool,
    ) -> bool {
        let own = call.map(|(id, _)| id);
        let (is_reply, id) = match &mut packet {
            Packet::Batch(packets) => {
                let deliver = |answered, it| self.deliver(now, call, it, false) | answered;
                return std::mem::take(packets).into_iter().fold(false, deliver);
            }
            Packet::Message(Message::Response(response)) => (true, response.id.as_ref()),
            Packet::Message(_) => (false, None),
            Packet::Malformed(it) => {
                (it.is_response() || (it.is_over_limit() && !it.is_call()), it.id())
            }
        };
        let named = id.and_then(|id| id.as_u64()).map(ExchangeId::new).filter(|_| is_reply);
        let answers = is_reply && own.is_some() && (only || named.is_none() || named == own);
        if let (true, Some((_, frame)), Packet::Message(Message::Response(response))) =
            (answers, call, &mut packet)
            && let (Some(method::LIST_TOOLS), Ok(page)) = (frame.method(), &mut response.outcome)
            && is_modern(frame)
        {
            self.tools.learn(page);
        }
        if !answers && let Some(job) = named.and_then(|id| self.jobs.take_exchange(id)) {
            self.drain(now, job);
        }
        let is_for_call = answers || (!is_reply && matches!(packet, Packet::Message(_)));
        let charge = self.decoded.hand_over();
        self.inputs.push_back(Input::paid_packet(own.filter(|_| is_for_call), packet, charge));
        answers
    }
}
