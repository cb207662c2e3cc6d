//! Two ends of a connection in memory.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use mcp_driver::{ByteRead, ByteWrite, Connector, Runtime, Streams, internal::Mutex};

/// Two connectors, joined by pipes that hold `capacity` bytes each. It works on any runtime.
///
/// ```
/// use mcp_driver::{Client, Runtime, Server};
/// use mcp_testkit::{VirtualRuntime, pair};
///
/// let runtime = VirtualRuntime::new();
/// let (near, far) = pair(runtime.handle(), 1);
/// runtime.handle().spawn(Box::pin(async { Server::new("s", "1").serve(far).await.unwrap() }));
/// runtime.block_on(async { Client::connect(near).await?.ping().await })?;
/// # Ok::<(), mcp_driver::Error>(())
/// ```
pub fn pair<R: Runtime + Clone>(runtime: R, capacity: usize) -> (impl Connector, impl Connector) {
    let ((near_in, far_out), (far_in, near_out), other) =
        (ends(capacity), ends(capacity), runtime.clone());
    (
        Streams::new(near_in, near_out, move || runtime.clone()),
        Streams::new(far_in, far_out, move || other.clone()),
    )
}

#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    capacity: usize,
    is_closed: bool,
    /// A pipe cannot be full and empty at once, so only one end ever waits.
    waiter: Option<Waker>,
}

pub(crate) struct End(Arc<Mutex<Pipe>>);

/// The two ends of one pipe.
pub(crate) fn ends(capacity: usize) -> (End, End) {
    let pipe = Arc::new(Mutex::new(Pipe { capacity: capacity.max(1), ..Pipe::default() }));
    (End(pipe.clone()), End(pipe))
}

impl End {
    /// Writes all of the bytes, unless the other end goes first.
    #[cfg(feature = "http")]
    pub(crate) async fn write_all(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty()
            && let Ok(count) = std::future::poll_fn(|cx| self.poll_write(cx, bytes)).await
        {
            bytes = &bytes[count..];
        }
    }

    fn poll<T>(&self, cx: &Context<'_>, act: impl FnOnce(&mut Pipe) -> Option<T>) -> Poll<T> {
        let mut pipe = self.0.lock();
        let Some(outcome) = act(&mut pipe) else {
            pipe.waiter = Some(cx.waker().clone());
            return Poll::Pending;
        };
        let waiter = pipe.waiter.take();
        drop(pipe);
        waiter.into_iter().for_each(Waker::wake);
        Poll::Ready(outcome)
    }
}

impl ByteRead for End {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |pipe| {
            (pipe.is_closed || !pipe.bytes.is_empty()).then(|| pipe.bytes.read(buffer))
        })
    }
}

impl ByteWrite for End {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |pipe| {
            if pipe.is_closed {
                return Some(Err(io::ErrorKind::BrokenPipe.into()));
            }
            let count = bytes.len().min(pipe.capacity - pipe.bytes.len());
            pipe.bytes.extend(&bytes[..count]);
            (count > 0).then_some(Ok(count))
        })
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let _ = self.poll(&Context::from_waker(Waker::noop()), |pipe| {
            pipe.is_closed = true;
            Some(())
        });
    }
}
