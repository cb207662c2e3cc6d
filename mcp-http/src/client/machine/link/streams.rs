//! Event streams, and opening them again when they are cut.

use std::time::Duration;

use http::{HeaderValue, Method};
use mcp_proto::{Message, Packet, SseDecoder, SseEvent};
use mcp_session::{Delivery, Error, ErrorKind, Input, Time, supervisor::Backoff};

use super::{
    Link,
    jobs::{Job, Purpose, Stage, Stream},
    outbound::is_modern,
    refusal::Refusal,
};
use crate::{client::machine::location, headers};

/// How long calls wait for the stream on which the server may want to ask about them. Some servers
/// send its head only with the first event.
const LISTEN_TIMEOUT: Duration = Duration::from_millis(500);
/// A Streamable HTTP server may answer the GET of HTTP+SSE with a stream that stays silent.
const LOCATE_TIMEOUT: Duration = Duration::from_secs(5);
/// Some servers never end the event that holds their reply, so it is looked at after this silence.
const UNFINISHED_EVENT_TIMEOUT: Duration = Duration::from_millis(250);
/// A call's stream is given up when it cannot be reached this often in a row.
const MAX_RESUMPTIONS: u32 = 5;

impl Link {
    /// The legacy handshake is over.
    pub(super) fn initialized(&mut self, now: Time, job: &Job) {
        if job.epoch != self.epoch {
            return;
        }
        self.hold = None;
        if self.post_to.is_none() && self.closing.is_none() {
            self.hold = Some(now + LISTEN_TIMEOUT);
            self.jobs.end_where(|job| matches!(job.purpose, Purpose::Listen { .. }));
            self.jobs.start(self.listening(false));
        }
    }

    pub(super) fn listen_again_if_denied(&mut self, now: Time) {
        if std::mem::take(&mut self.listen_denied) && self.closing.is_none() {
            self.listen_later(now, self.listening(true));
        }
    }

    fn listening(&self, late: bool) -> Box<Job> {
        Job::new(Purpose::Listen { late }, self.request(Method::GET), self.epoch)
    }

    pub(super) fn stream_opened(&mut self, now: Time, mut job: Box<Job>) {
        if let Purpose::Listen { late } = job.purpose {
            let late = self.hold.take().is_none() || late;
            // With an id, the server replays what was missed.
            if late && !job.request.headers().contains_key(headers::LAST_EVENT_ID) {
                self.inputs.push_back(Input::Gap);
            }
        }
        if let Purpose::Locate { refusal: Some(_), .. } = job.purpose {
            job.deadline = Some(now + LOCATE_TIMEOUT);
        }
        let mut decoder = SseDecoder::new(self.limits);
        self.decoded.share().into_iter().for_each(|share| decoder.pay_from(share));
        let stream =
            job.stream.get_or_insert(Stream { decoder, opened: now, faults: 0, failures: 0 });
        stream.decoder.reconnect();
        (stream.opened, stream.failures, job.stage) = (now, 0, Stage::Events);
        self.jobs.keep(job);
    }

    pub(super) fn events(&mut self, now: Time, mut job: Box<Job>, mut data: &[u8]) {
        while let Some(stream) = &mut job.stream
            && let Some(event) = stream.decoder.decode(&mut data)
        {
            if event.name() == "endpoint" {
                if self.endpoint_named(now, &mut job, &event) {
                    continue;
                }
                return self.jobs.stop(&mut job);
            }
            let Some(packet) = self.secrets.unpack(event, &self.limits, &self.decoded) else {
                continue;
            };
            stream.faults = 0;
            if self.deliver(now, job.call(), packet, false) {
                return self.drain(now, job);
            }
        }
        if matches!(job.purpose, Purpose::Call(..)) {
            job.deadline = unfinished(&job).map(|_| now + UNFINISHED_EVENT_TIMEOUT);
        }
        self.jobs.keep(job);
    }

    /// Passes on the event that a call's stream has left unfinished, if it holds the whole reply.
    pub(super) fn deliver_unfinished(&mut self, now: Time, job: &Job) -> bool {
        let (Some(call), Some(data)) = (job.call(), unfinished(job)) else { return false };
        let packet = self.secrets.decode(data, &self.limits, &self.decoded);
        let is_reply = matches!(&packet, Packet::Message(Message::Response(response))
            if response.id.as_ref().and_then(|id| id.as_u64()) == Some(call.0.number()));
        if !is_reply {
            self.decoded = self.decoded.sibling();
        }
        is_reply && self.deliver(now, Some(call), packet, false)
    }

    /// Takes the event with which HTTP+SSE opens. False if the job is over.
    fn endpoint_named(&mut self, now: Time, job: &mut Job, event: &SseEvent) -> bool {
        match &job.purpose {
            // Some servers of HTTP+SSE take a POST for their GET.
            Purpose::Call(id, frame) => {
                let error = Error::new(ErrorKind::Rejected, "the server has only HTTP+SSE");
                self.rejected(now, *id, frame, error.with_delivery(Delivery::MaybeExecuted));
                false
            }
            Purpose::Locate { id, frame, .. } => {
                let (id, frame) = (*id, frame.clone());
                match location::within_origin(job.request.uri(), event.data()) {
                    Ok(uri) => self.post_to = Some(uri),
                    Err(target) => {
                        let message = format!("the server wants its messages at {target}");
                        let error = Error::new(ErrorKind::Transport, message);
                        self.inputs.push_back(Input::ended(id, error));
                        return false;
                    }
                }
                (job.purpose, job.deadline) = (Purpose::Channel, None);
                self.open(now, id, frame);
                true
            }
            _ => true,
        }
    }

    /// A response that had begun is over, and no reply was in it.
    pub(super) fn stream_ended(&mut self, now: Time, job: Box<Job>, error: Error) {
        match (&job.purpose, &job.stream) {
            (Purpose::Listen { .. }, stream) => {
                let stable = Backoff::default().stable;
                if stream.as_ref().is_some_and(|stream| now.since(stream.opened) >= stable) {
                    (self.listen_faults, self.expiries) = (0, 0);
                }
                self.listen_later(now, job);
            }
            (Purpose::Call(_, frame), Some(_)) if !is_modern(frame) && last_id(&job).is_some() => {
                self.resume_later(now, job, error, None);
            }
            _ => self.give_up(now, &job, error),
        }
    }

    pub(super) fn listen_refused(
        &mut self,
        now: Time,
        mut job: Box<Job>,
        refusal: &Refusal,
        is_expiry: bool,
    ) {
        self.hold = None;
        let has_worked = job.stream.is_some();
        match refusal.status.as_u16() {
            // To a first GET, a 404 only means that there is no such stream.
            _ if is_expiry && has_worked => self.expired(job.epoch, refusal),
            // The server has not yet noticed that the last stream is gone.
            409 => self.listen_later(now, job),
            _ if refusal.is_rejection() && last_id(&job).is_some() => {
                job.stream = None;
                self.listen_later(now, job);
            }
            401 | 403 => self.listen_denied = has_worked,
            408 | 429 | 500 | 502.. => self.listen_failed(now, job, &refusal.error()),
            _ => {}
        }
    }

    pub(super) fn listen_failed(&mut self, now: Time, job: Box<Job>, error: &Error) {
        self.hold = None;
        match error.kind() {
            ErrorKind::Unauthorized => self.listen_denied = true,
            _ => self.listen_after(now, job, error.retry_after()),
        }
    }

    fn listen_later(&mut self, now: Time, job: Box<Job>) {
        self.listen_after(now, job, None);
    }

    fn listen_after(&mut self, now: Time, mut job: Box<Job>, at_least: Option<Duration>) {
        self.listen_faults = self.listen_faults.saturating_add(1);
        job.purpose = Purpose::Listen { late: true };
        self.back_off(now, job, self.listen_faults, at_least);
    }

    pub(super) fn resumption_refused(
        &mut self,
        now: Time,
        job: Box<Job>,
        refusal: &Refusal,
        is_expiry: bool,
    ) {
        let error = refusal.error_as(ErrorKind::Disconnected);
        if matches!(refusal.status.as_u16(), 408 | 409 | 429 | 500..) {
            return self.resumption_failed(now, job, error);
        }
        self.give_up(now, &job, error.with_delivery(Delivery::MaybeExecuted));
        if is_expiry {
            self.expired(job.epoch, refusal);
        }
    }

    pub(super) fn resumption_failed(&mut self, now: Time, mut job: Box<Job>, error: Error) {
        let (wait, error) = (error.retry_after(), error.with_delivery(Delivery::MaybeExecuted));
        let Some(stream) = &mut job.stream else { return self.give_up(now, &job, error) };
        stream.failures += 1;
        match stream.failures < MAX_RESUMPTIONS && error.kind() != ErrorKind::Unauthorized {
            true => self.resume_later(now, job, error, wait),
            false => self.give_up(now, &job, error),
        }
    }

    fn resume_later(&mut self, now: Time, mut job: Box<Job>, error: Error, wait: Option<Duration>) {
        let may_resume = job.epoch == self.epoch && self.closing.is_none();
        let Some(stream) = job.stream.as_mut().filter(|_| may_resume) else {
            return self.give_up(now, &job, error);
        };
        stream.faults = stream.faults.saturating_add(1);
        // The call has a deadline, so the wait stays short.
        let faults = stream.faults.min(MAX_RESUMPTIONS);
        self.back_off(now, job, faults, wait);
    }

    fn back_off(&mut self, now: Time, mut job: Box<Job>, faults: u32, at_least: Option<Duration>) {
        let retry = job.stream.as_ref().and_then(|stream| stream.decoder.retry());
        // Never at once, or a server that closes every stream would be asked without pause.
        let backoff = Backoff::default().delay(faults.saturating_add(1), self.seed);
        let wait = backoff.max(retry.max(at_least).unwrap_or_default());
        (job.stage, job.deadline) = (Stage::Backoff, Some(now + wait));
        self.jobs.keep(job);
    }

    pub(super) fn reconnect(&mut self, now: Time, mut job: Box<Job>) {
        if job.epoch != self.epoch {
            let error = Error::new(ErrorKind::Disconnected, "the server forgot the call's session");
            return self.give_up(now, &job, error.with_delivery(Delivery::MaybeExecuted));
        }
        (job.request, job.redirects) = (self.request(Method::GET), 0);
        if let Some(id) = last_id(&job) {
            job.request.headers_mut().insert(headers::LAST_EVENT_ID, id);
        }
        self.jobs.start(job);
    }
}

/// The data of an event that has not been finished, if it could be a whole message.
fn unfinished(job: &Job) -> Option<&[u8]> {
    let data = job.stream.as_ref()?.decoder.unfinished_message()?;
    data.trim_ascii_end().ends_with(b"}").then_some(data)
}

fn last_id(job: &Job) -> Option<HeaderValue> {
    job.stream.as_ref()?.decoder.last_event_id()?.try_into().ok()
}
