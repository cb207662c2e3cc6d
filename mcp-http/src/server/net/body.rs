//! The body of a response.

use std::{
    convert::Infallible,
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::Response;
use http_body::{Frame, SizeHint};

use super::{endpoint::NotifyOnDrop, shared_link::SharedLink};
use crate::server::machine::{Reply, ReplyId, Ticket};

/// The body of an [`HttpServer`](super::HttpServer)'s response. Dropping it is a disconnect.
pub struct Body {
    pub(super) whole: Bytes,
    stream: Option<PendingResponse>,
    pub(super) ticket: Ticketed,
}

/// A request counts as open at its endpoint for as long as this lives.
pub(super) type Ticketed = Option<(Ticket, NotifyOnDrop)>;

impl Body {
    fn new(whole: Bytes, stream: Option<PendingResponse>) -> Self {
        Self { whole, stream, ticket: None }
    }

    pub(super) fn whole(response: Response<Bytes>) -> Response<Self> {
        response.map(|whole| Self::new(whole, None))
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body")
            .field("whole", &self.whole)
            .field("stream", &self.stream.as_ref().map(|stream| stream.id))
            .finish_non_exhaustive()
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let data = match &self.stream {
            None => Some(std::mem::take(&mut self.whole)).filter(|whole| !whole.is_empty()),
            Some(stream) => match ready!(stream.link.poll_reply(cx, stream.id)) {
                Reply::Data(data) => Some(data),
                _ => None,
            },
        };
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.stream.is_none() && self.whole.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.stream.is_none().then(|| SizeHint::with_exact(self.whole.len() as u64));
        exact.unwrap_or_default()
    }
}

/// A response that a link has yet to finish.
pub(super) struct PendingResponse {
    link: Arc<SharedLink>,
    id: ReplyId,
    finished: bool,
}

impl PendingResponse {
    pub(super) fn new(link: Arc<SharedLink>, id: ReplyId) -> Self {
        Self { link, id, finished: false }
    }

    pub(super) async fn head(self) -> Response<Body> {
        let first = poll_fn(|cx| self.link.poll_reply(cx, self.id)).await;
        self.begin(first)
    }

    pub(super) fn begin(mut self, first: Reply) -> Response<Body> {
        let head = match first {
            Reply::Whole(response) => {
                self.finished = true;
                return Body::whole(response);
            }
            Reply::Head(head) => head,
            Reply::Data(_) | Reply::End => Response::default(),
        };
        head.map(|()| Body::new(Bytes::new(), Some(self)))
    }
}

impl Drop for PendingResponse {
    fn drop(&mut self) {
        if !self.finished {
            self.link.disconnect(self.id);
        }
    }
}
