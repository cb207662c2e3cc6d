//! Running a user's future so that it can be dropped on demand and its panic harms nobody.

use std::{
    any::Any,
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    task::Poll,
};

use mcp_session::telemetry::{MAX_CAUSE, bounded};

use crate::runtime::Runtime;

pub(crate) enum Ending<T> {
    Returned(T),
    Panicked,
    Stopped,
}

/// Runs `work` until it ends or `stop` does. Work that is ready at once never polls `stop`.
pub(crate) async fn until<T>(work: impl Future<Output = T>, stop: impl Future) -> Option<T> {
    let (mut work, mut stop) = (pin!(work), pin!(stop));
    poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Ready(value) => Poll::Ready(Some(value)),
        Poll::Pending => stop.as_mut().poll(cx).map(|_| None),
    })
    .await
}

/// As [`until`], for work that may panic, also as it is dropped. The runtime is told if it does.
pub(crate) async fn contain<T>(
    runtime: &dyn Runtime,
    work: impl Future<Output = T>,
    stop: impl Future,
) -> Ending<T> {
    let (work, mut stop) = (pin!(Some(work)), pin!(stop));
    let mut work = Contained(work, runtime);
    poll_fn(|cx| match catch(runtime, || work.0.as_mut().as_pin_mut().map(|it| it.poll(cx))) {
        Some(Some(Poll::Ready(value))) => Poll::Ready(Ending::Returned(value)),
        Some(_) => stop.as_mut().poll(cx).map(|_| Ending::Stopped),
        None => Poll::Ready(Ending::Panicked),
    })
    .await
}

/// Catches a panic as the work is dropped, also when it goes with the task that runs it.
struct Contained<'a, F>(Pin<&'a mut Option<F>>, &'a dyn Runtime);

impl<F> Drop for Contained<'_, F> {
    fn drop(&mut self) {
        catch(self.1, || self.0.set(None));
    }
}

/// Calls a user's function. If that panics, the runtime is told and this gives `None`.
pub(crate) fn catch<T>(runtime: &dyn Runtime, call: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|panic| report(runtime, panic)).ok()
}

#[cold]
fn report(runtime: &dyn Runtime, panic: Box<dyn Any + Send>) {
    let message = panic_message(&*panic);
    tracing::error!(cause = %bounded(message, MAX_CAUSE), "a handler panicked");
    runtime.handler_panicked(message);
}

/// The text that a panic was raised with.
pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
