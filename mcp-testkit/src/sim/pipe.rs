//! A model of a pipe, and of the reactor that tells a runtime of it.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use mcp_driver::internal::{Descriptor, Mutex, Watched};
use mcp_session::child::Reader;

use super::world::World;
use crate::{live::executor::Handle, tally::reach};

/// One registration with an edge-triggered reactor. An event is delivered by a task of its own, so
/// it can come later than a timer that was due after it.
#[derive(Clone)]
pub(super) struct Readiness(Arc<Mutex<Registration>>);

struct Registration {
    /// `None` once it has left the reactor.
    runtime: Option<Handle>,
    is_on_its_way: bool,
    is_ready: bool,
    /// The other end has closed, which reactors keep reporting once they have seen it.
    has_hung_up: bool,
    waker: Option<Waker>,
}

impl Readiness {
    pub(super) fn new(runtime: &Handle) -> Self {
        let runtime = Some(runtime.clone());
        Self(Arc::new(Mutex::new(Registration {
            runtime,
            is_on_its_way: false,
            is_ready: false,
            has_hung_up: false,
            waker: None,
        })))
    }

    fn hang_up(&self) {
        self.0.lock().has_hung_up = true;
        self.raise();
    }

    pub(super) fn raise(&self) {
        let mut state = self.0.lock();
        let is_news = !std::mem::replace(&mut state.is_on_its_way, true);
        let Some(runtime) = state.runtime.clone().filter(|_| is_news) else { return };
        drop(state);
        let this = self.clone();
        runtime.start(Box::pin(async move {
            let mut state = this.0.lock();
            (state.is_on_its_way, state.is_ready) = (false, true);
            state.waker.take().into_iter().for_each(Waker::wake);
        }));
    }

    /// Ready once for each event. `None` without a reactor.
    ///
    /// # Panics
    ///
    /// If its runtime has shut down, as a real one's may.
    pub(super) fn poll(&self, cx: &Context<'_>) -> Option<Poll<()>> {
        let mut state = self.0.lock();
        assert!(!state.runtime.as_ref()?.is_shut_down(), "a reactor is used after its shutdown");
        if std::mem::take(&mut state.is_ready) || (state.has_hung_up && !state.is_on_its_way) {
            return Some(Poll::Ready(()));
        }
        state.waker = Some(cx.waker().clone());
        Some(Poll::Pending)
    }

    pub(super) fn leave(&self) {
        let mut state = self.0.lock();
        (state.runtime, state.waker) = (None, None);
    }
}

/// What listens in on a pipe.
pub(super) trait Tap: Send {
    fn written(&mut self, bytes: &[u8]);

    /// This many bytes in all have been read, or now can be with no more help from the writer.
    fn delivered(&mut self, _total: u64) {}

    /// The last writer has closed it.
    fn closed(&mut self) {}
}

/// A pipe, which keeps neither of its ends open. Clones are the same pipe.
#[derive(Clone)]
pub(super) struct Pipe(Arc<Mutex<State>>);

struct State {
    world: Arc<World>,
    bytes: VecDeque<u8>,
    capacity: usize,
    written: u64,
    /// How many hold the reading and the writing end, and who watches each.
    holders: [usize; 2],
    watchers: [Option<Readiness>; 2],
    tap: Option<Box<dyn Tap>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Read,
    Write,
}

/// One hold on an end of a pipe.
pub(super) struct End {
    pipe: Pipe,
    side: Side,
    readiness: Option<Readiness>,
}

impl Pipe {
    pub(super) fn new(world: &Arc<World>, tap: Option<Box<dyn Tap>>) -> Self {
        let (bytes, written, holders, watchers) = Default::default();
        let (world, capacity) = (world.clone(), world.setup.capacity.max(1));
        Self(Arc::new(Mutex::new(State {
            world,
            bytes,
            capacity,
            written,
            holders,
            watchers,
            tap,
        })))
    }

    /// An end that is only held, as by a descendant.
    pub(super) fn hold(&self, side: Side) -> End {
        self.0.lock().holders[side as usize] += 1;
        End { pipe: self.clone(), side, readiness: None }
    }

    /// An end as the driver's own stream, which `runtime` watches.
    pub(super) fn stream(&self, side: Side, runtime: &Handle) -> mcp_driver::internal::Pipe<End> {
        let mut end = self.hold(side);
        end.watch(runtime);
        mcp_driver::internal::Pipe::new(end)
    }

    pub(super) fn unread(&self) -> usize {
        self.0.lock().bytes.len()
    }

    pub(super) fn is_held(&self, side: Side) -> bool {
        self.0.lock().holders[side as usize] > 0
    }

    /// Writes what fits, whoever holds the end, and says how much that was.
    pub(super) fn push(&self, bytes: &[u8]) -> usize {
        let mut state = self.0.lock();
        let bytes = &bytes[..bytes.len().min(state.capacity - state.bytes.len())];
        if !bytes.is_empty() {
            state.bytes.extend(bytes);
            state.written += bytes.len() as u64;
            state.tap.iter_mut().for_each(|tap| tap.written(bytes));
            state.tell(Side::Read);
        }
        bytes.len()
    }
}

impl End {
    #[cfg(feature = "http")]
    pub(super) fn is_full(&self) -> bool {
        let state = self.pipe.0.lock();
        state.bytes.len() == state.capacity
    }

    /// Registers it with the reactor of `runtime`.
    pub(super) fn watch(&mut self, runtime: &Handle) -> Readiness {
        let readiness = Readiness::new(runtime);
        self.pipe.0.lock().watchers[self.side as usize] = Some(readiness.clone());
        self.readiness.insert(readiness).clone()
    }
}

impl State {
    fn tell(&self, side: Side) {
        self.world.stir();
        self.watchers[side as usize].iter().for_each(Readiness::raise);
    }

    fn hang_up(&self, side: Side) {
        self.world.stir();
        self.watchers[side as usize].iter().for_each(Readiness::hang_up);
    }

    fn deliver(&mut self, total: u64) {
        self.tap.iter_mut().for_each(|tap| tap.delivered(total));
    }
}

impl Descriptor for End {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = self.pipe.0.lock();
        if state.bytes.is_empty() {
            let has_writer = state.holders[Side::Write as usize] > 0;
            return if has_writer { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(0) };
        }
        state.bytes.make_contiguous();
        let count = state.bytes.read(buffer)?;
        if state.bytes.is_empty() {
            state.bytes = VecDeque::new();
        }
        let total = state.written - state.bytes.len() as u64;
        state.deliver(total);
        state.tell(Side::Write);
        Ok(count)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.pipe.is_held(Side::Read) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Some(self.pipe.push(bytes))
            .filter(|count| *count > 0)
            .ok_or(io::ErrorKind::WouldBlock.into())
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Option<Poll<io::Result<()>>> {
        Some(self.readiness.as_ref()?.poll(cx)?.map(Ok))
    }

    fn unread(&self) -> Option<(u64, Reader)> {
        let reader = if self.pipe.is_held(Side::Read) { Reader::Alive } else { Reader::Gone };
        if reader == Reader::Alive && self.pipe.unread() > 0 {
            reach("a child's stdin is closed while it has yet to read");
        }
        Some((self.pipe.unread() as u64, reader))
    }

    fn enlarge(&mut self, capacity: usize) {
        let mut state = self.pipe.0.lock();
        state.capacity = state.capacity.max(capacity);
        state.tell(Side::Write);
    }
}

impl Watched for End {
    fn leave_reactor(&mut self) {
        self.readiness.iter().for_each(Readiness::leave);
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.leave_reactor();
        let mut state = self.pipe.0.lock();
        state.holders[self.side as usize] -= 1;
        match (self.side, state.holders) {
            (Side::Read, [0, _]) => state.hang_up(Side::Write),
            (Side::Write, [readers, 0]) => {
                if readers > 0 {
                    let total = state.written;
                    state.deliver(total);
                }
                state.tap.iter_mut().for_each(|tap| tap.closed());
                state.hang_up(Side::Read);
            }
            _ => {}
        }
    }
}
