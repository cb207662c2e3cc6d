//! The stream of what happens to a client.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
};

use async_broadcast::{Receiver, RecvError, Sender};
use mcp_proto::{Charge, Notification, Object, Share, types::LogMessage};
use mcp_session::{Error, Report, Step, client::ServerInfo};

use super::unread::has_room;
use crate::sync::Mutex;

/// The most events that wait for a stream to be read.
const MAX_EVENTS: usize = 1024;
const MIN_EVENTS: usize = 64;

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
/// It holds 1,024 events, in a sixteenth of the client's memory budget. Past that the oldest give way
/// to [`Event::Lagged`].
///
/// ```no_run
/// # async fn example(client: mcp_driver::Client) {
/// let mut events = client.events();
/// while let Some(event) = events.next().await {
///     if let mcp_driver::Event::Down(error) = event {
///         eprintln!("the server is down: {error}");
///     }
/// }
/// # }
/// ```
#[derive(Debug)]
pub struct Events(Receiver<Paid>);

type Paid = (Event, Charge);

impl Events {
    /// The next event, or `None` after [`Event::Closed`].
    ///
    /// # Cancel safety
    ///
    /// No event is lost if the future is dropped.
    pub async fn next(&mut self) -> Option<Event> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The same as [`Self::next`], to make a stream of with any crate's `poll_fn`.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        Poll::Ready(match ready!(Pin::new(&mut self.0).poll_recv(cx)) {
            Some(Ok((event, _))) => Some(event),
            Some(Err(RecvError::Overflowed(count))) => Some(Event::Lagged(count)),
            Some(Err(RecvError::Closed)) | None => None,
        })
    }
}

/// The sending side of one client's streams. A channel exists only while somebody reads it.
pub(super) struct EventSender {
    pub(super) share: Share,
    channels: Mutex<Channels>,
    is_traced: AtomicBool,
}

#[derive(Default)]
struct Channels {
    plain: Option<Sender<Paid>>,
    /// This one also gets every message.
    traced: Option<Sender<Paid>>,
    closed: Option<Report>,
}

impl EventSender {
    pub(super) fn new(share: Share) -> Self {
        Self { share, channels: Mutex::default(), is_traced: AtomicBool::new(false) }
    }

    pub(super) fn subscribe(&self, traced: bool) -> Events {
        let Channels { plain, traced: with_frames, closed } = &mut *self.channels.lock();
        let channel = if traced { with_frames } else { plain };
        // A channel closes with its last receiver, which may be dropped at any moment.
        let joined = channel.as_ref().map(Sender::new_receiver).filter(|it| !it.is_closed());
        self.is_traced.fetch_or(traced, Ordering::Relaxed);
        Events(joined.unwrap_or_else(|| {
            let (mut sender, receiver) = async_broadcast::broadcast(1);
            sender.set_overflow(true);
            match closed {
                Some(report) => self.send(&mut sender, &Event::Closed(report.clone())),
                None => *channel = Some(sender),
            }
            receiver
        }))
    }

    /// Sends a message's event to those who trace, and makes it only if there are any.
    pub(super) fn trace(&self, event: impl FnOnce() -> Event) {
        if self.is_traced.load(Ordering::Relaxed) {
            self.publish(&event());
        }
    }

    pub(super) fn publish(&self, event: &Event) {
        let mut channels = self.channels.lock();
        channels.plain.take_if(|sender| sender.is_closed());
        channels.traced.take_if(|sender| sender.is_closed());
        self.is_traced.store(channels.traced.is_some(), Ordering::Relaxed);
        let senders = match event {
            Event::Sent(_) | Event::Received(_) => [None, channels.traced.clone()],
            Event::Closed(report) => {
                channels.closed = Some(report.clone());
                [channels.plain.take(), channels.traced.take()]
            }
            _ => [channels.plain.clone(), channels.traced.clone()],
        };
        drop(channels);
        senders.into_iter().flatten().for_each(|mut sender| self.send(&mut sender, event));
    }

    fn send(&self, sender: &mut Sender<Paid>, event: &Event) {
        // A channel allocates all of its capacity, which most clients never need.
        let capacity = MAX_EVENTS.min(sender.capacity() << usize::from(sender.is_full()));
        let weight = event.weight();
        // A few small events always fit, whatever another channel holds.
        let least = if weight < Charge::STEP { MIN_EVENTS } else { 0 };
        while !has_room(&self.share, weight) && sender.len() > least {
            sender.set_capacity(sender.len().saturating_sub(1));
        }
        sender.set_capacity(capacity);
        let charge = self.share.charge().forced(weight);
        // It fails only if the last stream has just been dropped.
        let _ = sender.try_broadcast((event.clone(), charge));
    }
}

impl Event {
    fn weight(&self) -> usize {
        match self {
            Self::Ready(server) => {
                let name = server.implementation.clone().map(Object::from).unwrap_or_default();
                let instructions = server.instructions.as_ref().map_or(0, String::len);
                Object::from(server.capabilities.clone()).weight() + name.weight() + instructions
            }
            Self::Down(error) => error.rpc().map_or(0, |it| it.weight()),
            Self::Log(message) => message.weight(),
            Self::Notification(it) => it.method.len() + it.params.weight(),
            Self::Noise(text) | Self::Sent(text) | Self::Received(text) => text.len(),
            _ => 0,
        }
    }
}
