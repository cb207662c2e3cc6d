//! A shared value on which a task can wait, whatever its runtime.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use crate::lock;

#[derive(Default)]
pub(super) struct Board<T>(Arc<Mutex<(T, Vec<Waker>)>>);

impl<T> Clone for Board<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Board<T> {
    /// Wakes nobody, for what nobody waits on.
    pub(super) fn peek<R>(&self, read: impl FnOnce(&mut T) -> R) -> R {
        read(&mut lock(&self.0).0)
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut T)) {
        self.peek(change);
        let waiting = std::mem::take(&mut lock(&self.0).1);
        waiting.into_iter().for_each(Waker::wake);
    }

    pub(super) fn poll(&self, cx: &Context<'_>, holds: impl Fn(&T) -> bool) -> Poll<()> {
        let (value, waiting) = &mut *lock(&self.0);
        if holds(value) {
            return Poll::Ready(());
        } else if !waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
            waiting.push(cx.waker().clone());
        }
        Poll::Pending
    }

    pub(super) async fn until(&self, holds: impl Fn(&T) -> bool) {
        poll_fn(move |cx| self.poll(cx, &holds)).await;
    }
}
