//! One request, from its head until it has a response or has reached its link.

use std::{fmt, mem, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode, header, request::Parts};
use mcp_proto::{Charge, Gathered};
use mcp_session::Time;

use super::{Identity, Options, Refusal, Ticket, shared::Visit};

/// A request that a [`Router`](super::Router) has yet to route. Dropping it is a disconnect.
#[must_use = "give it to `Router::next`"]
pub struct PendingRequest {
    /// Nothing shares it until the request is routed, when its link takes it.
    pub(super) head: Option<Arc<Parts>>,
    /// The response of a request that goes no further.
    pub(super) response: Option<Box<Response<Bytes>>>,
    /// Whether it arrived after a shutdown had begun.
    pub(super) is_late: bool,
    pub(super) needs_verdict: bool,
    pub(super) cors: Option<Box<HeaderMap>>,
    pub(super) ticket: Ticket,
    /// What has become of it, if it is for a session that replicas share.
    pub(super) visit: Option<Box<Visit>>,
    admission: Option<Admission>,
    body: Body,
    is_complete: bool,
    max_body_size: usize,
    read_timeout: Duration,
}

/// What is fixed at the moment when a request is let in.
pub(super) struct Admission {
    pub(super) principal: Option<Arc<str>>,
    /// When its credentials run out.
    pub(super) expiry: Option<Time>,
    /// When its body must have arrived.
    pub(super) deadline: Time,
}

/// A body that comes in a single piece is not copied.
enum Body {
    Single(Bytes, Charge),
    Joined(Gathered),
}

impl Default for Body {
    fn default() -> Self {
        Self::Single(Bytes::new(), Charge::default())
    }
}

impl Body {
    fn len(&self) -> usize {
        match self {
            Self::Single(bytes, _) => bytes.len(),
            Self::Joined(bytes) => bytes.len(),
        }
    }
}

impl PendingRequest {
    /// Takes the next piece of the body. One that makes the body too large, or for which there is no
    /// memory, refuses the request.
    pub fn handle_data(&mut self, data: Bytes) {
        if self.response.is_some() {
            return;
        } else if data.len() > self.max_body_size - self.body.len() {
            return self.refuse(Refusal::too_large(self.max_body_size));
        }
        let declared = || self.head.as_ref().and_then(|head| content_length(&head.headers));
        let expected =
            || declared().and_then(|it| it.try_into().ok()).unwrap_or(self.max_body_size);
        let paid = match &mut self.body {
            Body::Single(first, charge) if first.is_empty() => {
                if data.len() >= Charge::STEP {
                    *charge = self.ticket.payer().sibling();
                }
                *first = data;
                charge.grow(first.len())
            }
            Body::Single(first, _) => {
                let mut joined = Gathered::new(self.ticket.payer().sibling());
                let paid =
                    joined.push(first, expected()).and_then(|()| joined.push(&data, expected()));
                self.body = Body::Joined(joined);
                paid
            }
            Body::Joined(joined) => joined.push(&data, expected()),
        };
        paid.unwrap_or_else(|shortage| self.refuse(Refusal::short(None, shortage)));
    }

    /// Takes note that the body is complete.
    pub fn handle_end(&mut self) {
        self.is_complete = true;
    }

    /// Takes note that the rest of the body cannot be read, which refuses the request.
    pub fn handle_error(&mut self) {
        self.refuse(Refusal::new(StatusCode::BAD_REQUEST, "the body could not be read"));
    }

    /// Lets time pass, which refuses the request if its body is overdue. Give it all that has
    /// arrived first. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        if !self.is_complete && self.admission.as_ref().is_some_and(|it| it.deadline <= now) {
            self.refuse(Refusal::too_slow(self.read_timeout));
        }
    }

    /// Adds the CORS headers that every response to this request needs. Keep the ticket until the
    /// response has been sent or its client has gone.
    pub fn finish(self, response: &mut HeaderMap) -> Ticket {
        self.cors.into_iter().for_each(|cors| response.extend(*cors));
        self.ticket
    }

    pub(super) fn new(head: Arc<Parts>, options: &Options) -> Self {
        Self {
            head: Some(head),
            response: None,
            is_late: false,
            needs_verdict: false,
            cors: None,
            ticket: Ticket::none(),
            visit: None,
            admission: None,
            body: Body::default(),
            is_complete: false,
            max_body_size: options.max_body_size,
            read_timeout: options.read_timeout,
        }
    }

    pub(in crate::server) fn take_visit(&mut self) -> Option<Box<Visit>> {
        self.visit.take()
    }

    /// The response to a visit that no copy has taken.
    pub(in crate::server) fn turn_away(&mut self, refusal: Refusal) -> Response<Bytes> {
        self.ticket.forfeit();
        refusal.into()
    }

    /// Ends the request with this response, unless it has one already.
    pub(super) fn refuse(&mut self, response: impl Into<Response<Bytes>>) {
        self.response.get_or_insert_with(|| Box::new(response.into()));
        self.body = Body::default();
    }

    /// Lets the request in, if that has not happened yet.
    pub(super) fn admit(&mut self, now: Time) -> &Admission {
        self.admission.get_or_insert_with(|| {
            let identity = self.head.as_ref().and_then(|head| head.extensions.get::<Identity>());
            Admission {
                principal: identity.map(|it| it.name.clone()),
                expiry: identity.and_then(|it| it.valid_for).map(|left| now + left),
                deadline: now + self.read_timeout,
            }
        })
    }

    pub(super) fn is_admitted(&self) -> bool {
        self.admission.is_some()
    }

    /// The body and what has been paid for it, once all of it has arrived.
    pub(super) fn take_body(&mut self) -> Option<(Bytes, Charge)> {
        self.is_complete.then(|| match mem::take(&mut self.body) {
            Body::Single(bytes, charge) => (bytes, charge),
            Body::Joined(bytes) => {
                let (bytes, charge) = bytes.into_parts();
                (bytes.into(), charge)
            }
        })
    }
}

/// Without the head and the body, which may hold secrets.
impl fmt::Debug for PendingRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingRequest")
            .field("method", &self.head.as_ref().map(|head| &head.method))
            .field("is_complete", &self.is_complete)
            .finish_non_exhaustive()
    }
}

pub(super) fn content_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}
