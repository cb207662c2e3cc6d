//! From the session's transmits to HTTP requests.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, header};
use mcp_proto::{Frame, method};
use mcp_session::{Error, ErrorKind, ExchangeId, Input, Time, Transmit};

use super::{
    Link,
    jobs::{Job, Purpose},
};
use crate::{Flavor, headers};

/// How long a server has to accept a message that gets no answer.
const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the response of an abandoned tool call is still read, which is time enough for the HTTP
/// stack to pass on what has already arrived.
const LAST_READ: Duration = Duration::from_millis(10);

impl Link {
    /// Takes a transmit from the session.
    pub fn send(&mut self, now: Time, transmit: Transmit) {
        if self.closing.is_some() {
            return;
        }
        match transmit {
            Transmit::Open { id, frame, .. } => self.open(now, id, frame),
            Transmit::Abandon { id, notice, .. } => {
                let job = self.jobs.take_exchange(id);
                // A later session has never heard of the call.
                let is_known = job.as_ref().is_none_or(|job| job.epoch == self.epoch);
                job.into_iter().for_each(|job| self.abandon(now, job));
                if let Some(notice) = notice.filter(|notice| is_known && !is_modern(notice)) {
                    self.notify(now, &notice);
                }
            }
            other => other.frame().into_iter().for_each(|frame| self.notify(now, frame)),
        }
    }

    /// The reply to a modern tool call may announce a task, which only the session can cancel.
    fn abandon(&mut self, now: Time, mut job: Box<Job>) {
        match job.call() {
            Some((id, frame))
                if self.may_withhold
                    && is_modern(frame)
                    && frame.method() == Some(method::CALL_TOOL)
                    && self.jobs.has_started(&job) =>
            {
                job.purpose = Purpose::Abandoned(id, frame.clone());
                job.deadline = Some(now + LAST_READ);
                self.jobs.withhold(&job);
                self.jobs.keep(job);
            }
            _ => self.jobs.stop(&mut job),
        }
    }

    pub(super) fn open(&mut self, now: Time, id: ExchangeId, frame: Frame) {
        #[cfg(feature = "cookies")]
        self.cookies.expire(now);
        let is_sse = self.post_to.is_some() || self.endpoint.flavor == Flavor::Sse;
        if is_sse && is_modern(&frame) {
            let error = Error::new(ErrorKind::Rejected, "HTTP+SSE has only the legacy era");
            return self.inputs.push_back(Input::ended(id, error));
        }
        if frame.method() == Some(method::INITIALIZE) {
            (self.session, self.version) = (None, None);
        }
        if is_sse && self.post_to.is_none() {
            return self.locate(now, id, frame, None);
        }
        let request = self.post(&frame);
        let purpose = if is_sse { Purpose::Post(id) } else { Purpose::Call(id, frame) };
        self.jobs.start(Job::new(purpose, request, self.epoch));
    }

    /// Opens the stream of HTTP+SSE. `refusal` is what Streamable HTTP got, if that was tried.
    pub(super) fn locate(
        &mut self,
        now: Time,
        id: ExchangeId,
        frame: Frame,
        refusal: Option<Error>,
    ) {
        let purpose = Purpose::Locate { id, frame, refusal };
        self.start(now, Job::new(purpose, self.request(Method::GET), self.epoch));
    }

    fn notify(&mut self, now: Time, frame: &Frame) {
        let mut purpose = Purpose::Notice;
        if frame.method() == Some(method::INITIALIZED) {
            // Requests can overtake each other, and some servers refuse a call that comes first.
            (purpose, self.hold) = (Purpose::Initialized, Some(now + NOTICE_TIMEOUT));
            self.version = frame.version();
        }
        self.start(now, Job::new(purpose, self.post(frame), self.epoch));
    }

    /// Starts a job, with a deadline unless it has its call's or is to last.
    pub(super) fn start(&mut self, now: Time, mut job: Box<Job>) {
        #[cfg(feature = "cookies")]
        self.cookies.expire(now);
        job.deadline = match job.purpose {
            Purpose::Initialized | Purpose::Notice | Purpose::CheckEra(..) => {
                Some(now + NOTICE_TIMEOUT)
            }
            _ => None,
        };
        self.jobs.start(job);
    }

    /// A request with no body, in the current session.
    pub(super) fn request(&self, method: Method) -> Request<Bytes> {
        let accept = match method {
            Method::GET => "text/event-stream",
            _ => "application/json, text/event-stream",
        };
        let mut request = Request::new(Bytes::new());
        *request.method_mut() = method;
        *request.uri_mut() = self.post_to.as_ref().unwrap_or(&self.endpoint.uri).clone();
        let map = request.headers_mut();
        map.clone_from(&self.endpoint.headers);
        map.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(crate::USER_AGENT));
        map.insert(header::ACCEPT, HeaderValue::from_static(accept));
        if let Some(session) = &self.session {
            map.insert(headers::SESSION_ID, session.clone());
        }
        if let Some(version) = self.version {
            map.insert(headers::PROTOCOL_VERSION, HeaderValue::from_static(version.as_str()));
        }
        request
    }

    fn post(&self, frame: &Frame) -> Request<Bytes> {
        let mut request = self.request(Method::POST);
        *request.body_mut() = frame.bytes().clone();
        let map = request.headers_mut();
        map.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let (Some(version), Some(method), Some(params)) =
            (frame.version().filter(|it| it.is_modern()), frame.method(), frame.params())
        else {
            return request;
        };
        map.remove(headers::SESSION_ID);
        map.insert(headers::PROTOCOL_VERSION, HeaderValue::from_static(version.as_str()));
        map.insert(headers::METHOD, headers::encode(method));
        if let Some(name) = headers::name_member(method).and_then(|it| params.text(it)) {
            map.insert(headers::NAME, headers::encode(name));
            if let Some(wanted) = self.tools.get(name).filter(|_| method == method::CALL_TOOL) {
                for (name, value) in wanted.headers(&params["arguments"]) {
                    map.insert(name, value);
                }
            }
        }
        request
    }
}

pub(super) fn is_modern(frame: &Frame) -> bool {
    frame.version().is_some_and(|version| version.is_modern())
}
