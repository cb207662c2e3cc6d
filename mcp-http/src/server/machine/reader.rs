//! One HTTP response on its way out.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use mcp_proto::Charge;
use mcp_session::Time;

use super::screen::{accepts, accepts_both};

const EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");

/// Names the response to one HTTP request, within its [`Link`](super::Link).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReplyId(pub(super) u64);

/// A part of a response: `Whole` alone, or else `Head`, any number of `Data`, and `End`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reply {
    /// All of the response.
    Whole(Response<Bytes>),
    /// The head of an event stream. Send it at once.
    Head(Response<()>),
    /// More of the stream.
    Data(Bytes),
    /// The end of the stream.
    End,
}

/// What a client accepts as the body of a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Either,
    Json,
    Events,
}

impl Form {
    pub(super) fn of(request: &HeaderMap) -> Self {
        if accepts_both(request) {
            return Self::Either;
        }
        match (accepts(request, "application/json"), accepts(request, "text/event-stream")) {
            (true, false) => Self::Json,
            (false, true) => Self::Events,
            _ => Self::Either,
        }
    }
}

/// A client that waits for a response, and what it has yet to take.
#[derive(Debug)]
pub(super) struct Reader {
    /// The stream that it follows, until it has been given its last part.
    pub(super) stream: Option<u64>,
    /// When it should next be shown that the server is there.
    pub(super) due: Time,
    /// When its event stream began.
    pub(super) began: Option<Time>,
    /// When the credentials of its request run out, if that ends it.
    pub(super) until: Option<Time>,
    pub(super) form: Form,
    head: Option<Reply>,
    data: VecDeque<Bytes>,
    size: usize,
    /// For the events that are too small to carry a charge of their own.
    charge: Charge,
    small: usize,
}

/// What an event costs here besides its bytes.
const OVERHEAD: usize = 96;

/// A large event stays paid for until its last byte has been written.
fn paid(bytes: Bytes, payer: &Charge) -> Bytes {
    if bytes.len() < Charge::STEP {
        return bytes;
    }
    payer.sibling().forced(bytes.len()).attach(bytes)
}

fn small_weight(bytes: &Bytes) -> usize {
    if bytes.len() < Charge::STEP { bytes.len() + OVERHEAD } else { 0 }
}

impl Reader {
    pub(super) fn new(stream: Option<u64>, due: Time) -> Self {
        let (began, until, head, data, size, charge, small) = Default::default();
        Self { stream, due, began, until, form: Form::Either, head, data, size, charge, small }
    }

    pub(super) fn answer(&mut self, response: Response<Bytes>) {
        self.answer_from(response, &Charge::default());
    }

    /// As [`Self::answer`], for a response that may be large.
    pub(super) fn answer_from(&mut self, mut response: Response<Bytes>, payer: &Charge) {
        if self.form == Form::Events && response.status() == StatusCode::OK {
            response =
                response.map(|json| paid([b"data: ", &json[..], b"\n\n"].concat().into(), payer));
            response.headers_mut().insert(header::CONTENT_TYPE, EVENT_STREAM);
        }
        (self.head, self.stream) = (Some(Reply::Whole(response)), None);
    }

    pub(super) fn begin(&mut self, now: Time) {
        let mut head = Response::new(());
        head.headers_mut().extend([
            (header::CONTENT_TYPE, EVENT_STREAM),
            (header::CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform")),
            (http::HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
        ]);
        (self.head, self.began) = (Some(Reply::Head(head)), Some(now));
    }

    pub(super) fn push(&mut self, bytes: Bytes) {
        self.size += bytes.len();
        self.small += small_weight(&bytes);
        self.charge.follow(self.small);
        self.data.push_back(bytes);
    }

    /// As [`Self::push`], for what may come in any number.
    pub(super) fn push_event(&mut self, bytes: Bytes, payer: &Charge) {
        if self.charge.share().is_none() {
            self.charge = payer.sibling();
        }
        self.push(paid(bytes, payer));
    }

    /// Some proxies hold a head back until the body begins, and close a stream that is silent.
    pub(super) fn comment_if_silent(&mut self) {
        if self.data.is_empty() {
            self.push(Bytes::from_static(b":\n\n"));
        }
    }

    /// When it is to be ended, if event streams may last for `lifetime`.
    pub(super) fn end(&self, lifetime: Duration) -> Option<Time> {
        self.began.map(|began| began + lifetime).into_iter().chain(self.until).min()
    }

    pub(super) fn unread(&self) -> usize {
        self.size
    }

    /// Whether an event that ends in these bytes is waiting.
    pub(super) fn holds(&self, tail: &[u8]) -> bool {
        self.data.iter().any(|event| event.ends_with(tail))
    }

    pub(super) fn take(&mut self) -> Option<Reply> {
        (self.head.take().or_else(|| self.pop().map(Reply::Data)))
            .or_else(|| self.stream.is_none().then_some(Reply::End))
    }

    fn pop(&mut self) -> Option<Bytes> {
        let bytes = self.data.pop_front()?;
        self.size -= bytes.len();
        self.small -= small_weight(&bytes);
        self.charge.follow(self.small);
        if self.data.is_empty() {
            self.data.shrink_to(16);
        }
        Some(bytes)
    }
}
