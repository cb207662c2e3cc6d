//! What carries messages between replicas.

use std::{
    collections::VecDeque,
    fmt,
    future::ready,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use mcp_proto::RpcError;

use super::registry::{Key, Registry};
use crate::{BoxFuture, sync::Mutex};

/// A listener of a [`MemoryChangeBus`] ends if it leaves more than this many bytes unread.
const MAX_UNREAD: usize = 64 << 20;
/// What an unread message costs besides its bytes.
const ENTRY: usize = 64;

/// Carries messages between the replicas of a server, so that a subscriber on one hears of a change
/// on another.
///
/// It need not keep a message, try again or connect in the background. The server listens again after
/// a pause, and tells subscribers that they may have missed something. An operation that takes more
/// than 5 s is dropped and counts as failed.
///
/// A topic is up to 64 ASCII letters, digits, `-` and `.`. A message is any bytes. Servers that are
/// not replicas of each other need a bus each, or a prefix for their topics.
pub trait ChangeBus: Send + Sync + 'static {
    /// Gives a message to each listener that the topic has now, the sender's own included.
    ///
    /// A listener gets it at most once, and gets the messages of a sender that awaits each in order.
    /// After an error the message may or may not arrive. A topic with no listener is no error.
    fn publish<'a>(
        &'a self,
        topic: &'a str,
        message: &'a [u8],
    ) -> BoxFuture<'a, Result<(), RpcError>>;

    /// Listens to these topics until the listener is dropped. Whatever is published after this has
    /// ended must reach the listener, or else end it.
    fn listen<'a>(
        &'a self,
        topics: &'a [&'a str],
    ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>>;
}

/// The messages of the topics that [`ChangeBus::listen`] was given.
pub trait BusListener: Send {
    /// The next message, or `None` as soon as one may have been lost, such as when a connection has
    /// broken or too many are unread. It is not polled again after `None`.
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>>;
}

/// A [`ChangeBus`] for servers in one process, such as the replicas in a test. Clones are the same bus.
///
/// A listener that leaves 64 MiB unread is ended.
#[derive(Clone, Default)]
pub struct MemoryChangeBus(Arc<Registry<Arc<Mailbox>>>);

struct Mailbox {
    topics: Vec<String>,
    unread: Mutex<Unread>,
}

#[derive(Default)]
struct Unread {
    messages: VecDeque<Vec<u8>>,
    weight: usize,
    has_overflowed: bool,
    waker: Option<Waker>,
}

struct MemoryListener {
    bus: MemoryChangeBus,
    mailbox: Arc<Mailbox>,
    key: Option<Key>,
}

impl ChangeBus for MemoryChangeBus {
    fn publish<'a>(
        &'a self,
        topic: &'a str,
        message: &'a [u8],
    ) -> BoxFuture<'a, Result<(), RpcError>> {
        for mailbox in self.0.members() {
            if mailbox.topics.iter().any(|it| it == topic) {
                mailbox.post(message);
            }
        }
        Box::pin(ready(Ok(())))
    }

    fn listen<'a>(
        &'a self,
        topics: &'a [&'a str],
    ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>> {
        let topics = topics.iter().map(|it| String::from(*it)).collect();
        let mailbox = Arc::new(Mailbox { topics, unread: Mutex::default() });
        let key = Some(self.0.join(mailbox.clone()));
        Box::pin(ready(Ok(Box::new(MemoryListener { bus: self.clone(), mailbox, key }) as _)))
    }
}

impl Mailbox {
    fn post(&self, message: &[u8]) {
        let mut unread = self.unread.lock();
        unread.has_overflowed |= unread.weight > MAX_UNREAD;
        if !unread.has_overflowed {
            unread.weight += message.len() + ENTRY;
            unread.messages.push_back(message.into());
        }
        let waker = unread.waker.take();
        drop(unread);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl BusListener for MemoryListener {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        let mut unread = self.mailbox.unread.lock();
        let message = unread.messages.pop_front();
        unread.weight -= message.as_ref().map_or(0, |it| it.len() + ENTRY);
        if message.is_some() || unread.has_overflowed {
            return Poll::Ready(message);
        }
        unread.waker = Some(cx.waker().clone());
        Poll::Pending
    }
}

impl Drop for MemoryListener {
    fn drop(&mut self) {
        self.key.take().into_iter().for_each(|key| self.bus.0.leave(key));
    }
}

impl fmt::Debug for MemoryChangeBus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryChangeBus").finish_non_exhaustive()
    }
}
