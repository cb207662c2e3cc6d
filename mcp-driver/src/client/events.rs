//! The stream of what happens to a client.

use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Waker},
};

use mcp_proto::{Notification, types::LogMessage};
use mcp_session::{Error, Report, Step, client::ServerInfo};

use crate::sync::Mutex;

/// Something that happened to a client. Its texts are a peer's: show them through
/// [`Printable`](crate::Printable).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A link is being opened.
    Connecting,
    /// The server is ready for calls.
    Ready(Arc<ServerInfo>),
    /// The server failed to start, or was lost.
    Down(Error),
    /// A child's teardown took a step.
    Step(Step),
    /// A link has closed.
    Stopped(Report),
    /// The server sent a log message.
    Log(LogMessage),
    /// The server sent another notification that belongs to no call.
    Notification(Notification),
    /// The start of something that the server wrote and that is no message.
    Noise(String),
    /// Only from [`Client::trace`](super::Client::trace): a message that was sent.
    Sent(String),
    /// Only from [`Client::trace`](super::Client::trace): a message that arrived.
    Received(String),
    /// This many events were dropped here because the stream was not read.
    Lagged(u64),
    /// The client is closed. This is the last event.
    Closed(Report),
}

/// A client's events from the moment that this was made. It does not keep the client open.
///
/// It holds 1,024 events; past that the oldest give way to [`Event::Lagged`].
#[derive(Debug)]
pub struct Events(Arc<Mutex<Queue>>);

#[derive(Debug, Default)]
struct Queue {
    events: VecDeque<Event>,
    lagged: u64,
    ended: bool,
    waker: Option<Waker>,
}

const CAPACITY: usize = 1024;

impl Events {
    /// The next event, or `None` after [`Event::Closed`].
    pub async fn next(&mut self) -> Option<Event> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The same as [`Self::next`], to make a stream of with any crate's `poll_fn`.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        let mut waker = Some(cx.waker().clone());
        let mut queue = self.0.lock();
        if queue.lagged > 0 {
            return Poll::Ready(Some(Event::Lagged(std::mem::take(&mut queue.lagged))));
        } else if queue.events.is_empty() && !queue.ended {
            std::mem::swap(&mut queue.waker, &mut waker);
            return Poll::Pending;
        }
        Poll::Ready(queue.events.pop_front())
    }
}

/// The streams of one client.
#[derive(Default)]
pub(super) struct Audience {
    members: Mutex<Members>,
    traces: AtomicBool,
}

#[derive(Default)]
struct Members {
    /// Each with whether it wants frames.
    queues: Vec<(Weak<Mutex<Queue>>, bool)>,
    last: Option<Event>,
}

impl Audience {
    pub(super) fn join(&self, traces: bool) -> Events {
        let mut members = self.members.lock();
        let events: VecDeque<_> = members.last.iter().cloned().collect();
        let queue =
            Arc::new(Mutex::new(Queue { ended: !events.is_empty(), events, ..Queue::default() }));
        members.queues.retain(|(queue, _)| queue.strong_count() > 0);
        members.queues.push((Arc::downgrade(&queue), traces));
        self.traces.fetch_or(traces, Ordering::Relaxed);
        Events(queue)
    }

    pub(super) fn trace(&self, event: impl FnOnce() -> Event) {
        if self.traces.load(Ordering::Relaxed) {
            self.publish(&event());
        }
    }

    pub(super) fn publish(&self, event: &Event) {
        let (is_frame, is_last) = (
            matches!(event, Event::Sent(_) | Event::Received(_)),
            matches!(event, Event::Closed(_)),
        );
        let queues: Vec<_> = {
            let mut members = self.members.lock();
            members.queues.retain(|(queue, _)| queue.strong_count() > 0);
            self.traces.store(members.queues.iter().any(|(_, traces)| *traces), Ordering::Relaxed);
            if is_last {
                members.last = Some(event.clone());
            }
            members
                .queues
                .iter()
                .filter(|(_, traces)| *traces || !is_frame)
                .filter_map(|(queue, _)| queue.upgrade())
                .collect()
        };
        for queue in queues {
            let mut queue = queue.lock();
            if queue.events.len() == CAPACITY {
                queue.events.pop_front();
                queue.lagged += 1;
            }
            queue.events.push_back(event.clone());
            queue.ended = is_last;
            let waker = queue.waker.take();
            drop(queue);
            waker.into_iter().for_each(Waker::wake);
        }
    }
}
