//! Tokio as a guest, on a paused clock that keeps step with the executor's.
//!
//! Tokio does not say when its next timer is due, but its paused clock jumps there when every task
//! waits. So time passes inside tokio, and the callbacks around its waits carry each jump over to
//! the executor and end the wait. Its timers count whole milliseconds, and so does its clock here.

use std::{
    cell::OnceCell,
    panic,
    sync::{Arc, Once},
    thread,
    time::Duration,
};

use futures_lite::future::or;
use mcp_driver::internal::{Latch, Mutex, panic_message};
use tokio::{
    runtime::{Builder, Runtime},
    time::{self, Instant},
};

use super::{
    executor::{Executor, Handle},
    guest::Guest,
};
use crate::tally::Tally;

/// Runs `work` on a new thread, for the same campaign. Tokio cannot be run from within tokio, which
/// is where the caller is under `#[tokio::test]`.
pub(crate) fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let tally = Tally::current();
    thread::scope(|scope| scope.spawn(|| tally.during(work)).join())
        .unwrap_or_else(|panic| panic::resume_unwind(panic))
}

pub(crate) struct PausedTokio {
    runtime: Runtime,
    shared: Arc<Shared>,
    processes: Vec<Handle>,
}

struct Shared {
    executor: Executor,
    /// The executor's time when tokio's clock started, and that clock's first reading.
    origin: Mutex<(Duration, Instant)>,
    wait: Mutex<Option<Wait>>,
    panics: Panics,
}

struct Wait {
    /// The times between which it may last. Without them, it ends as soon as all tasks wait.
    span: Option<(Duration, Duration)>,
    is_over: Arc<Latch<()>>,
}

type Panics = Arc<Mutex<Vec<String>>>;

impl PausedTokio {
    /// Call it on a thread of [`on_own_thread`], all of whose panics it then reports.
    pub(crate) fn new(executor: &Executor) -> Self {
        let panics = Panics::default();
        report_panics_to(&panics);
        Self::start(executor, panics)
    }

    fn start(executor: &Executor, panics: Panics) -> Self {
        let shared = Arc::new(Shared {
            executor: executor.clone(),
            origin: Mutex::new((Duration::ZERO, Instant::now())),
            wait: Mutex::default(),
            panics: panics.clone(),
        });
        let (before, after) = (shared.clone(), shared.clone());
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .on_thread_park(move || before.end_wait_if_due())
            .on_thread_unpark(move || after.executor.advance_to(after.elapsed()))
            .on_thread_start(move || report_panics_to(&panics))
            .build()
            .expect("a runtime without IO needs nothing from the system");
        let entered = runtime.enter();
        *shared.origin.lock() = (whole_millis(executor.elapsed()), Instant::now());
        drop(entered);
        Self { runtime, shared, processes: Vec::new() }
    }

    /// How far its clock is behind this time of the executor's.
    fn behind(&self, elapsed: Duration) -> Duration {
        let _entered = self.runtime.enter();
        whole_millis(elapsed).saturating_sub(self.shared.elapsed())
    }

    fn run(&self, span: Option<(Duration, Duration)>, or_until: impl Future<Output = ()>) {
        let is_over = Arc::new(Latch::default());
        *self.shared.wait.lock() = Some(Wait { span, is_over: is_over.clone() });
        self.runtime.block_on(or(is_over.wait(), or_until));
    }
}

impl Shared {
    /// What tokio's clock says, as a time of the executor's. It must be called inside tokio.
    fn elapsed(&self) -> Duration {
        let (offset, start) = *self.origin.lock();
        offset + start.elapsed()
    }

    /// Tokio calls this when all its tasks wait. Waking its main future keeps its clock still.
    fn end_wait_if_due(&self) {
        let executor = &self.executor;
        let has_news = |(from, limit)| {
            executor.can_run()
                || executor.elapsed() > from
                || executor.next_timer().is_some_and(|due| due < limit)
        };
        let due = self.wait.lock().take_if(|wait| wait.span.is_none_or(has_news));
        due.inspect(|wait| wait.is_over.set(()));
    }
}

impl Guest for PausedTokio {
    fn enter(&self, work: &mut dyn FnMut()) {
        let _entered = self.runtime.enter();
        work();
    }

    fn has_tasks(&self) -> bool {
        self.runtime.metrics().num_alive_tasks() > 0
    }

    fn settle(&self) {
        if self.has_tasks() {
            self.run(None, std::future::pending());
        }
    }

    fn pass_time(&self, limit: Duration) -> bool {
        let behind = self.behind(limit);
        if !behind.is_zero() {
            let span = (self.shared.executor.elapsed(), limit);
            self.run(Some(span), async { time::sleep(behind).await });
        }
        !behind.is_zero()
    }

    fn catch_up(&self) {
        self.runtime.block_on(time::advance(self.behind(self.shared.executor.elapsed())));
    }

    fn follow(&mut self, started: &dyn Fn() -> Vec<Handle>) {
        if !self.processes.is_empty() && self.processes.iter().all(Handle::is_shut_down) {
            *self = Self::start(&self.shared.executor, self.shared.panics.clone());
        }
        self.processes.extend(started());
    }

    fn take_panics(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.panics.lock())
    }
}

fn whole_millis(span: Duration) -> Duration {
    Duration::new(span.as_secs(), span.subsec_millis() * 1_000_000)
}

/// Has this thread's panics noted. Tokio keeps a task's panic for its `JoinHandle`, which is often
/// dropped, so only the panic hook sees them all. The hook that was there before is still called.
fn report_panics_to(panics: &Panics) {
    static HOOK: Once = Once::new();
    thread_local!(static PANICS: OnceCell<Panics> = const { OnceCell::new() });
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if let Ok(Some(panics)) = PANICS.try_with(|it| it.get().cloned()) {
                let place = info.location().map(|it| format!(", at {it}")).unwrap_or_default();
                panics.lock().push(format!("{}{place}", panic_message(info.payload())));
            }
            earlier(info);
        }));
    });
    PANICS.with(|it| _ = it.set(panics.clone()));
}
