//! A link on the network.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::Request;
use mcp_driver::{BoxFuture, Clock, Timer, Transport};
use mcp_session::{Error, Input, LinkTraits, Transmit};

use super::{
    fetches::{Answer, Fetches},
    pool::{Pool, Withheld},
};
use crate::client::{Action, Link};

/// The most reads in one poll that bring the session nothing. Then other tasks get a turn.
const BUDGET: usize = 256;

/// What carries a link's requests: its pool, or something that authorizes them first.
pub(crate) trait RequestSender: Send + 'static {
    fn send_request(
        &self,
        request: Request<Bytes>,
        withheld: Withheld,
    ) -> BoxFuture<'static, Result<Answer, Error>>;

    /// Inputs of its own for the session.
    fn poll_input(&mut self, _cx: &mut Context<'_>) -> Poll<Input> {
        Poll::Pending
    }

    /// Starts to close. The future is ready, in bounded time, when nothing is left to finish.
    fn close(&mut self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

impl RequestSender for Arc<Pool> {
    fn send_request(
        &self,
        request: Request<Bytes>,
        withheld: Withheld,
    ) -> BoxFuture<'static, Result<Answer, Error>> {
        let pool = self.clone();
        Box::pin(async move { Ok((pool.send(&request, &withheld).await?, None)) })
    }
}

pub(crate) struct HttpTransport {
    link: Link,
    sender: Box<dyn RequestSender>,
    fetches: Fetches,
    clock: Clock,
    timer: Timer,
    sender_closing: Option<BoxFuture<'static, ()>>,
    /// The link's last input, while the sender is not yet done.
    closed: Option<Input>,
    /// Whether the link may have something that `poll_input` has not seen.
    has_news: bool,
}

impl HttpTransport {
    pub(crate) fn new(link: Link, sender: Box<dyn RequestSender>, clock: Clock) -> Self {
        let (fetches, timer, sender_closing, closed, has_news) = Default::default();
        Self { link, sender, fetches, clock, timer, sender_closing, closed, has_news }
    }

    fn obey(&mut self) {
        while let Some(action) = self.link.poll_action() {
            match action {
                Action::Start(id, request) => {
                    self.fetches.start(id, |withheld| self.sender.send_request(*request, withheld));
                }
                Action::Withhold(id) => self.fetches.withhold(id),
                Action::Stop(id) => self.fetches.stop(id),
            }
        }
    }
}

impl Transport for HttpTransport {
    fn pay_from(&mut self, share: &mcp_proto::Share) {
        self.link.pay_from(share);
    }

    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        self.has_news = false;
        if let Poll::Ready(input) = self.sender.poll_input(cx) {
            return Poll::Ready(input);
        }
        for _ in 0..BUDGET {
            self.obey();
            match self.link.poll_input() {
                Some(closed @ Input::Closed(_)) => self.closed = Some(closed),
                Some(input) => return Poll::Ready(input),
                None => {}
            }
            if self.closed.is_some() {
                let busy = self.sender_closing.as_mut().map(|it| it.as_mut().poll(cx));
                let closed = self.closed.take_if(|_| busy != Some(Poll::Pending));
                return closed.map_or(Poll::Pending, Poll::Ready);
            }
            if self.timer.poll(cx, &self.clock, self.link.poll_timeout()).is_ready() {
                self.link.handle_timeout(self.clock.now());
            } else if let Some((id, incoming)) = std::task::ready!(self.fetches.poll(cx)) {
                self.link.handle(self.clock.now(), id, incoming);
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn has_room(&self) -> bool {
        self.link.has_room()
    }

    fn send(&mut self, transmit: Transmit) {
        self.link.send(self.clock.now(), transmit);
        self.has_news = true;
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if std::mem::take(&mut self.has_news) {
            cx.waker().wake_by_ref();
        }
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.link.close(self.clock.now());
        (self.sender_closing, self.has_news) = (Some(self.sender.close()), true);
    }

    fn facts(&self) -> mcp_session::telemetry::LinkFacts {
        self.link.facts()
    }

    fn traits(&self) -> LinkTraits {
        self.link.traits()
    }
}
