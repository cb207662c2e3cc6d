//! A pipe in memory.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use super::io::{ByteRead, ByteWrite};
use crate::sync::Mutex;

#[derive(Debug, Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    capacity: usize,
    is_closed: bool,
    /// A pipe cannot be full and empty at once, so only one end ever waits.
    waiter: Option<Waker>,
}

/// One end of a pipe in memory. Dropping it closes the pipe.
#[derive(Debug)]
pub struct MemoryPipeEnd(Arc<Mutex<Pipe>>);

/// The two ends of a pipe that holds `capacity` bytes. One is for reading and the other for writing.
pub fn memory_pipe(capacity: usize) -> (MemoryPipeEnd, MemoryPipeEnd) {
    let pipe = Arc::new(Mutex::new(Pipe { capacity: capacity.max(1), ..Pipe::default() }));
    (MemoryPipeEnd(pipe.clone()), MemoryPipeEnd(pipe))
}

impl MemoryPipeEnd {
    /// Writes all of the bytes, unless the other end goes first.
    pub async fn write_all(&mut self, mut bytes: &[u8]) {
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

impl ByteRead for MemoryPipeEnd {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |pipe| {
            (pipe.is_closed || !pipe.bytes.is_empty()).then(|| pipe.bytes.read(buffer))
        })
    }
}

impl ByteWrite for MemoryPipeEnd {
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

impl Drop for MemoryPipeEnd {
    fn drop(&mut self) {
        let _ = self.poll(&Context::from_waker(Waker::noop()), |pipe| {
            pipe.is_closed = true;
            Some(())
        });
    }
}
