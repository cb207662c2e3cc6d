//! Giving up on work when its time has passed.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use mcp_driver::{Clock, Timer};

/// The output of `work`, or `None` if it takes longer than `time`.
///
/// The deadline is kept by a [`Timer`], so input that arrived while the process was not running
/// still counts.
pub(crate) async fn within<T>(
    clock: &Clock,
    time: Duration,
    work: impl Future<Output = T>,
) -> Option<T> {
    let (deadline, mut timer, mut work) = (clock.now() + time, Timer::default(), pin!(work));
    poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => timer.poll(cx, clock, Some(deadline)).map(|()| None),
    })
    .await
}
