//! Values that are not `Send`, in a program that keeps them on one thread.

use std::{
    any::type_name,
    fmt,
    ops::{Deref, DerefMut},
    pin::Pin,
    task::{Context, Poll},
};

use send_wrapper::SendWrapper;

/// A value that is not `Send` or `Sync`, made both by keeping it to the thread that wrapped it.
///
/// It is for a runtime that runs every task on that thread, such as tokio's `current_thread` or a
/// JavaScript host. It dereferences to the value, so it can be a field of a
/// [`Runtime`](crate::Runtime), a [`MessageSocket`](crate::MessageSocket) or any other seam. It is
/// also a future if the value is one, and with the feature `tokio` or `smol` a reader or a writer.
///
/// ```
/// use std::rc::Rc;
///
/// use mcp_driver::{BoxFuture, ThreadBound};
///
/// fn length(text: Rc<str>) -> BoxFuture<'static, usize> {
///     Box::pin(ThreadBound::pin(async move { text.len() }))
/// }
/// ```
///
/// # Panics
///
/// If it is used on another thread. If it is dropped there, the value is leaked and a warning logged.
#[doc(alias = "spawn_local", alias = "LocalSet", alias = "!Send")]
pub struct ThreadBound<T>(Option<SendWrapper<T>>);

impl<T> ThreadBound<T> {
    /// Keeps `value` to the caller's thread.
    pub fn new(value: T) -> Self {
        Self(Some(SendWrapper::new(value)))
    }

    fn is_at_home(&self) -> bool {
        self.0.as_ref().is_some_and(SendWrapper::valid)
    }

    #[track_caller]
    fn misplaced() -> ! {
        panic!(
            "a `ThreadBound<{}>` was used on another thread than its own; use a runtime with one thread",
            type_name::<T>()
        )
    }
}

impl<T> ThreadBound<Pin<Box<T>>> {
    /// As [`Self::new`], for a future, a reader or a writer that is not `Unpin`.
    pub fn pin(value: T) -> Self {
        Self::new(Box::pin(value))
    }
}

/// As [`callback`](crate::callback), for a closure or a future that is not `Send`. The closure is
/// kept to the caller's thread by a [`ThreadBound`].
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// use mcp_driver::{Client, Object, local_callback, types::{ElicitRequest, ElicitResult}};
///
/// let asked = Rc::new(Cell::new(0));
/// let builder = Client::builder().on_elicit(local_callback(async move |_: ElicitRequest| {
///     asked.set(asked.get() + 1);
///     Ok(ElicitResult::accept(Object::new()))
/// }));
/// ```
pub fn local_callback<T, F: Future>(
    function: impl FnOnce(T) -> F + Clone,
) -> impl Fn(T) -> ThreadBound<Pin<Box<F>>> + Send + Sync {
    let function = ThreadBound::new(function);
    move |value| ThreadBound::pin((*function).clone()(value))
}

impl<T> Deref for ThreadBound<T> {
    type Target = T;

    #[track_caller]
    fn deref(&self) -> &T {
        match &self.0 {
            Some(value) if value.valid() => value,
            _ => Self::misplaced(),
        }
    }
}

impl<T> DerefMut for ThreadBound<T> {
    #[track_caller]
    fn deref_mut(&mut self) -> &mut T {
        match self.0.as_mut().filter(|value| value.valid()) {
            Some(value) => value,
            None => Self::misplaced(),
        }
    }
}

/// A panic here could come on top of the one that reported the misuse, and abort the program.
impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        if !self.is_at_home() {
            tracing::warn!(value = type_name::<T>(), "leaked a `ThreadBound` that left its thread");
            std::mem::forget(self.0.take());
        }
    }
}

impl<T: Clone> Clone for ThreadBound<T> {
    fn clone(&self) -> Self {
        Self::new(T::clone(self))
    }
}

impl<T> fmt::Debug for ThreadBound<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThreadBound").finish_non_exhaustive()
    }
}

impl<T: Unpin> ThreadBound<T> {
    fn pinned(self: Pin<&mut Self>) -> Pin<&mut T> {
        Pin::new(&mut **self.get_mut())
    }
}

impl<F: Future + Unpin> Future for ThreadBound<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.pinned().poll(cx)
    }
}

#[cfg(feature = "tokio")]
mod on_tokio {
    use tokio::io::{AsyncRead, AsyncWrite, ReadBuf, Result};

    use super::{Context, Pin, Poll, ThreadBound};

    impl<T: AsyncRead + Unpin> AsyncRead for ThreadBound<T> {
        fn poll_read(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buffer: &mut ReadBuf<'_>,
        ) -> Poll<Result<()>> {
            self.pinned().poll_read(cx, buffer)
        }
    }

    impl<T: AsyncWrite + Unpin> AsyncWrite for ThreadBound<T> {
        fn poll_write(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bytes: &[u8],
        ) -> Poll<Result<usize>> {
            self.pinned().poll_write(cx, bytes)
        }

        fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
            self.pinned().poll_flush(cx)
        }

        fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
            self.pinned().poll_shutdown(cx)
        }
    }
}

#[cfg(feature = "smol")]
mod on_smol {
    use smol::io::{AsyncRead, AsyncWrite, Result};

    use super::{Context, Pin, Poll, ThreadBound};

    impl<T: AsyncRead + Unpin> AsyncRead for ThreadBound<T> {
        fn poll_read(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buffer: &mut [u8],
        ) -> Poll<Result<usize>> {
            self.pinned().poll_read(cx, buffer)
        }
    }

    impl<T: AsyncWrite + Unpin> AsyncWrite for ThreadBound<T> {
        fn poll_write(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bytes: &[u8],
        ) -> Poll<Result<usize>> {
            self.pinned().poll_write(cx, bytes)
        }

        fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
            self.pinned().poll_flush(cx)
        }

        fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
            self.pinned().poll_close(cx)
        }
    }
}
