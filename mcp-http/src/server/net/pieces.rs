//! A response's body as hyper gets it.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use http_body::{Frame, SizeHint};

use super::{Body, body::Ticketed};
use crate::server::machine::connection::{Activity, OpenRequest, Untaken};

/// A client must take this much of some response within the connection's timeout.
const PIECE: usize = 64 << 10;

/// In HTTP/2, hyper lets go of a body long before its bytes are written. There each piece keeps its
/// request open, and tells the connection when it has gone.
pub(super) struct Pieces {
    body: Body,
    rest: Bytes,
    open: Open,
}

enum Open {
    Http1 { _request: OpenRequest },
    Http2(Arc<Activity>, Arc<(OpenRequest, Ticketed)>),
}

pub(super) struct Piece {
    bytes: Bytes,
    _open: Option<(Untaken, Arc<(OpenRequest, Ticketed)>)>,
}

impl Pieces {
    /// `http2` is the connection, if it speaks that.
    pub(super) fn new(mut body: Body, request: OpenRequest, http2: Option<&Arc<Activity>>) -> Self {
        let is_paid = body.ticket.as_ref().is_some_and(|(ticket, _)| ticket.is_paid());
        if !is_paid && http2.is_some_and(|activity| !activity.takes_unpaid_body()) {
            body.whole = Bytes::new();
        }
        let open = match http2 {
            None => Open::Http1 { _request: request },
            Some(activity) => {
                Open::Http2(activity.clone(), Arc::new((request, body.ticket.take())))
            }
        };
        Self { body, rest: Bytes::new(), open }
    }
}

impl http_body::Body for Pieces {
    type Data = Piece;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Piece>, Infallible>>> {
        let Self { body, rest, open } = &mut *self;
        if rest.is_empty() {
            let Some(Ok(frame)) = ready!(Pin::new(body).poll_frame(cx)) else {
                return Poll::Ready(None);
            };
            *rest = frame.into_data().unwrap_or_default();
        }
        let piece = match open {
            Open::Http1 { .. } => Piece { bytes: std::mem::take(rest), _open: None },
            Open::Http2(activity, open) => Piece {
                bytes: rest.split_to(rest.len().min(PIECE)),
                _open: Some((activity.handle_piece(), open.clone())),
            },
        };
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        exact.map(|size| SizeHint::with_exact(size + self.rest.len() as u64)).unwrap_or_default()
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}
