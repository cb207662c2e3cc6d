//! The host's sink for its children's stderr, which knows what it should be given.

use std::{collections::VecDeque, io, sync::Arc, time::Duration};

use mcp_driver::{
    BoxFuture, Stderr, StderrOutput,
    internal::{Latch, Mutex},
};

use super::{pipe::Tap, scenario::Sink, world::World};
use crate::{check::stack::SystemFact, tally::reach};

const SLOW_WRITE: Duration = Duration::from_millis(200);
/// How much of a child's stderr its errors and its report carry.
pub(super) const TAIL: usize = 64;

/// Clones are the same sink.
#[derive(Clone)]
pub(super) struct SinkModel(Arc<Shared>);

struct Shared {
    world: Arc<World>,
    state: Mutex<State>,
    unblocked: Latch<()>,
}

#[derive(Default)]
struct State {
    /// What children have written, and the sink has not been given or told the loss of.
    owed: VecDeque<u8>,
    tail: Vec<u8>,
    is_busy: bool,
    /// No thread will ever call it again.
    is_cut_off: bool,
}

impl SinkModel {
    pub(super) fn new(world: &Arc<World>) -> Self {
        Self(Arc::new(Shared {
            world: world.clone(),
            state: Mutex::default(),
            unblocked: Latch::default(),
        }))
    }

    pub(super) fn stderr(&self) -> Stderr {
        let this = self.clone();
        match self.0.world.setup.sink {
            Sink::Failing => Stderr::writer(this),
            Sink::Panicking => {
                Stderr::callback(|_| std::panic::resume_unwind(Box::new("the sink")))
            }
            Sink::Stuck => Stderr::callback(|_| {}),
            Sink::Prompt | Sink::Slow => Stderr::callback(move |output| this.take(output)),
        }
    }

    /// Makes a call to the sink on a thread, taking as long as the sink does.
    pub(super) fn block_in(&self, call: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        let this = self.0.clone();
        Box::pin(async move {
            this.state.lock().is_busy = true;
            match this.world.setup.sink {
                Sink::Slow => this.world.host_threads.sleep(SLOW_WRITE).await,
                Sink::Stuck => this.unblocked.wait().await,
                _ => {}
            }
            call();
            this.state.lock().is_busy = false;
        })
    }

    pub(super) fn cut_off(&self) {
        self.0.state.lock().is_cut_off = true;
    }

    pub(super) fn unblock(&self) {
        self.0.unblocked.set(());
    }

    pub(super) fn is_busy(&self) -> bool {
        self.0.state.lock().is_busy
    }

    /// Ends a child that leaves `unread` bytes in its pipe. Gives how many the sink is still owed,
    /// and the tail that the host must have read.
    pub(super) fn end_child(&self, unread: usize) -> (u64, Option<Vec<u8>>) {
        let mut state = self.0.state.lock();
        let owed = state.owed.len();
        state.owed.truncate(owed.saturating_sub(unread));
        (owed as u64, Some(std::mem::take(&mut state.tail)).filter(|_| unread == 0))
    }

    fn take(&self, output: StderrOutput<'_>) {
        let owed = &mut self.0.state.lock().owed;
        let (count, is_right) = match output {
            StderrOutput::Bytes(bytes) => (bytes.len(), owed.iter().take(bytes.len()).eq(bytes)),
            StderrOutput::Lost(count) => {
                reach("a sink that lags loses bytes");
                (count as usize, (1..=owed.len() as u64).contains(&count))
            }
            _ => (0, true),
        };
        owed.drain(..count.min(owed.len()));
        if owed.is_empty() {
            *owed = VecDeque::new();
        }
        self.0.world.stir();
        if !is_right {
            self.0.world.record(SystemFact::SinkMisled);
        }
    }
}

impl Tap for SinkModel {
    fn written(&mut self, bytes: &[u8]) {
        let mut state = self.0.state.lock();
        if !matches!(self.0.world.setup.sink, Sink::Stuck | Sink::Panicking) && !state.is_cut_off {
            state.owed.extend(bytes);
        }
        let all = [&state.tail, bytes].concat();
        state.tail = all[all.len().saturating_sub(TAIL)..].to_vec();
    }
}

/// The sink whose every write fails. It is owed nothing but the attempt.
impl io::Write for SinkModel {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        reach("a write to the sink fails");
        self.0.state.lock().owed = VecDeque::new();
        Err(io::ErrorKind::StorageFull.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
