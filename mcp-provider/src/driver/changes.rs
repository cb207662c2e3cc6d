//! The stream of status changes.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use crate::lock::lock;
use crate::status::StatusChange;

const CAPACITY: usize = 1024;

/// The status of every server, then each change, until the provider has shut down.
///
/// A reader that falls 1,024 changes behind misses those that a later one has overtaken, so it
/// still ends up with the present. It does not keep the provider running.
#[derive(Debug)]
pub struct StatusChanges(Arc<Mutex<Queue>>);

#[derive(Debug, Default)]
struct Queue {
    changes: VecDeque<StatusChange>,
    limit: usize,
    ended: bool,
    waker: Option<Waker>,
}

impl StatusChanges {
    /// The next change, or `None` after the shutdown.
    pub async fn next(&mut self) -> Option<StatusChange> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The same as [`Self::next`], to make a stream of with any crate's `poll_fn`.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<StatusChange>> {
        let mut waker = Some(cx.waker().clone());
        let mut queue = lock(&self.0);
        if queue.changes.is_empty() && !queue.ended {
            std::mem::swap(&mut queue.waker, &mut waker);
            return Poll::Pending;
        }
        Poll::Ready(queue.changes.pop_front())
    }
}

/// The streams of one provider.
#[derive(Debug, Default)]
pub(super) struct Audience(Vec<Weak<Mutex<Queue>>>);

impl Audience {
    pub(super) fn join(&mut self, changes: VecDeque<StatusChange>, ended: bool) -> StatusChanges {
        let queue = Queue { limit: changes.len() + CAPACITY, changes, ended, waker: None };
        let queue = Arc::new(Mutex::new(queue));
        self.0.retain(|queue| queue.strong_count() > 0);
        self.0.push(Arc::downgrade(&queue));
        StatusChanges(queue)
    }

    /// `None` ends the streams.
    pub(super) fn publish(&self, change: Option<&StatusChange>, wakers: &mut Vec<Waker>) {
        for queue in self.0.iter().filter_map(Weak::upgrade) {
            let mut queue = lock(&queue);
            queue.ended |= change.is_none();
            queue.changes.extend(change.cloned());
            if queue.changes.len() > queue.limit {
                queue.keep_latest();
            }
            wakers.extend(queue.waker.take());
        }
    }
}

impl Queue {
    fn keep_latest(&mut self) {
        let mut seen = std::collections::BTreeSet::new();
        for change in std::mem::take(&mut self.changes).into_iter().rev() {
            if seen.insert(change.name().to_owned()) {
                self.changes.push_front(change);
            }
        }
        self.limit = self.changes.len() + CAPACITY;
    }
}
