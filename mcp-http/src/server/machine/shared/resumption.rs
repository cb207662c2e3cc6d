//! The response to a GET that resumes a call, when no copy can take it.
//!
//! Some clients give a stream up after two refusals, and then wait for ever for its response. So they
//! get a stream in place of a refusal: one that fails the call, or one that has them come again.

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, header};
use mcp_proto::Version;

use super::{Cursor, Requests, Visit};
use crate::{
    headers,
    server::machine::{Refusal, replay::event},
};

pub(in crate::server::machine) const SESSION_OVER: &str =
    "the session has ended, or its store has lost it; the call may have run";

/// A GET for a stream whose response is still to come.
#[derive(Debug)]
pub(in crate::server) struct Resumption {
    cursor: Cursor,
    requests: Requests,
    /// Whether its client comes again when a stream ends with no response.
    polls: bool,
}

impl Resumption {
    pub(in crate::server) fn of(visit: &Visit) -> Option<Self> {
        let all = Some(&visit.head.headers).filter(|_| visit.head.method == Method::GET)?;
        let cursor = Cursor::parse(all.get(headers::LAST_EVENT_ID)?)?;
        let version = all.get(headers::PROTOCOL_VERSION).and_then(|it| it.to_str().ok());
        let polls = version.and_then(Version::parse) >= Some(Version::V2025_11_25);
        Some(Self { requests: cursor.requests.clone()?, cursor, polls })
    }

    /// The refusal for one whose session is over, which [`Self::answer`] makes the call's response.
    pub(super) fn too_late() -> Refusal {
        Refusal::new(StatusCode::GONE, SESSION_OVER)
    }

    /// What to send in place of a refusal.
    pub(in crate::server) fn answer(mut self, mut refusal: Response<Bytes>) -> Response<Bytes> {
        *refusal.body_mut() = match refusal.status() {
            StatusCode::GONE => {
                self.cursor.requests = None;
                event(&self.cursor.line(), self.requests.failure(SESSION_OVER).bytes())
            }
            StatusCode::SERVICE_UNAVAILABLE if self.polls => {
                format!("{}retry: 1000\ndata:\n\n", self.cursor.line()).into()
            }
            _ => return refusal,
        };
        *refusal.status_mut() = StatusCode::OK;
        let all = refusal.headers_mut();
        all.remove(header::RETRY_AFTER);
        all.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        all.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        refusal
    }
}
