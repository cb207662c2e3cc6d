//! Tasks and timers on one thread, where time moves only when the owner says so.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Wake, Waker},
    time::{Duration, Instant},
};

use mcp_driver::{
    BoxFuture, Request, Runtime,
    internal::{HandlerStage, Mutex},
};

/// The tasks of any number of runtimes, each of which can be suspended or shut down alone. Clones
/// are the same executor. Nothing is woken or dropped under its lock.
#[derive(Clone)]
pub(crate) struct Executor(Arc<Mutex<State>>);

/// One of an executor's runtimes.
#[derive(Clone)]
pub(crate) struct Handle {
    executor: Executor,
    id: u64,
    /// What it says of itself. Otherwise its tasks stand for threads that can run in any order.
    pub(crate) has_one_thread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskId(u64);

struct State {
    origin: Instant,
    unix_origin: Duration,
    elapsed: Duration,
    runtimes: BTreeSet<u64>,
    suspended: BTreeSet<u64>,
    tasks: BTreeMap<TaskId, Task>,
    woken: VecDeque<TaskId>,
    timers: BTreeMap<(Duration, u64), Waker>,
    last_key: u64,
    seeds: u64,
    panics: Vec<String>,
    handler_watch: Option<HandlerWatch>,
}

/// Is told how far each handler gets, when, and whether its call has been cancelled by then.
type HandlerWatch = Arc<dyn Fn(Duration, &Request, HandlerStage, bool) + Send + Sync>;

struct Task {
    runtime: u64,
    /// `None` while it is being polled.
    future: Option<BoxFuture<'static, ()>>,
    waker: Waker,
    is_woken: bool,
}

impl Executor {
    /// An executor whose time starts this long after the Unix epoch.
    pub(crate) fn new(unix_origin: Duration) -> Self {
        let (elapsed, runtimes, suspended, tasks, woken, timers, last_key, seeds, panics) =
            Default::default();
        let origin = Instant::now();
        Self(Arc::new(Mutex::new(State {
            origin,
            unix_origin,
            elapsed,
            runtimes,
            suspended,
            tasks,
            woken,
            timers,
            last_key,
            seeds,
            panics,
            handler_watch: None,
        })))
    }

    pub(crate) fn new_runtime(&self) -> Handle {
        let mut state = self.0.lock();
        let id = state.new_key();
        state.runtimes.insert(id);
        Handle { executor: self.clone(), id, has_one_thread: false }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.0.lock().elapsed
    }

    /// Polls one of the woken tasks, and says if there was any. `choose` is told how many there are,
    /// and picks one by how long it has waited: 0 is the longest.
    pub(crate) fn run_one(&self, choose: impl FnOnce(usize) -> usize) -> bool {
        let Some((id, mut future, waker)) = self.0.lock().take_woken(choose) else { return false };
        let is_pending = poll(future.as_mut(), &waker).is_pending();
        let mut state = self.0.lock();
        match state.tasks.get_mut(&id) {
            Some(task) if is_pending => task.future = Some(future),
            _ => {
                state.remove(id);
                drop(state);
            }
        }
        true
    }

    /// Whether [`Self::run_one`] would poll a task.
    pub(crate) fn can_run(&self) -> bool {
        let state = self.0.lock();
        state.woken.iter().any(|id| !state.suspended.contains(&state.tasks[id].runtime))
    }

    pub(crate) fn watch_handlers(&self, watch: HandlerWatch) {
        self.0.lock().handler_watch = Some(watch);
    }

    /// Wakes every task for no reason, which a future must put up with.
    pub(crate) fn wake_all(&self) {
        let mut state = self.0.lock();
        for id in state.tasks.keys().copied().collect::<Vec<_>>() {
            state.wake(id);
        }
    }

    pub(crate) fn abort(&self, id: TaskId) {
        let task = self.0.lock().remove(id);
        drop(task);
    }

    pub(crate) fn next_timer(&self) -> Option<Duration> {
        self.0.lock().timers.keys().next().map(|(due, _)| *due)
    }

    pub(crate) fn advance_to(&self, elapsed: Duration) {
        let mut state = self.0.lock();
        state.elapsed = state.elapsed.max(elapsed);
        let later = state.timers.split_off(&(elapsed, u64::MAX));
        let due = std::mem::replace(&mut state.timers, later);
        drop(state);
        due.into_values().for_each(Waker::wake);
    }

    /// How many tasks and how many timers there are.
    pub(crate) fn census(&self) -> (usize, usize) {
        let state = self.0.lock();
        (state.tasks.len(), state.timers.len())
    }

    /// The messages of the handlers that have panicked since this was last called.
    pub(crate) fn take_panics(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().panics)
    }

    /// Shuts every runtime down. Tasks hold the executor, so until then none is freed.
    pub(crate) fn shut_down(&self) {
        let mut state = self.0.lock();
        state.runtimes.clear();
        state.woken.clear();
        let tasks = std::mem::take(&mut state.tasks);
        drop(state);
        drop(tasks);
    }
}

/// Polls a future outside tokio's budget. Under `#[tokio::test]` a whole simulation is one poll of the
/// test, so once that budget was spent, tokio's locks and channels would stay pending for good.
pub(super) fn poll<F: Future + ?Sized>(future: Pin<&mut F>, waker: &Waker) -> Poll<F::Output> {
    #[cfg(feature = "tokio")]
    let future = std::pin::pin!(tokio::task::unconstrained(future));
    future.poll(&mut Context::from_waker(waker))
}

impl State {
    fn new_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    fn wake(&mut self, id: TaskId) {
        if self.tasks.get_mut(&id).is_some_and(|it| !std::mem::replace(&mut it.is_woken, true)) {
            self.woken.push_back(id);
        }
    }

    fn remove(&mut self, id: TaskId) -> Option<Task> {
        let task = self.tasks.remove(&id)?;
        if task.is_woken {
            self.woken.retain(|other| *other != id);
        }
        Some(task)
    }

    fn take_woken(
        &mut self,
        choose: impl FnOnce(usize) -> usize,
    ) -> Option<(TaskId, BoxFuture<'static, ()>, Waker)> {
        let place = if self.suspended.is_empty() {
            let count = Some(self.woken.len()).filter(|count| *count > 0)?;
            choose(count) % count
        } else {
            let may_run = |id| !self.suspended.contains(&self.tasks[id].runtime);
            let places: Vec<_> =
                (0..self.woken.len()).filter(|it| may_run(&self.woken[*it])).collect();
            *places.get(choose(places.len().max(1)) % places.len().max(1))?
        };
        let id = self.woken.remove(place)?;
        let task = self.tasks.get_mut(&id)?;
        task.is_woken = false;
        Some((id, task.future.take()?, task.waker.clone()))
    }
}

impl Handle {
    /// Spawns a task that can be aborted. On a runtime that has shut down, it is dropped at once.
    pub(crate) fn start(&self, future: BoxFuture<'static, ()>) -> TaskId {
        let mut state = self.executor.0.lock();
        let id = TaskId(state.new_key());
        if state.runtimes.contains(&self.id) {
            let waker = Arc::new(Wakeup(Arc::downgrade(&self.executor.0), id)).into();
            let task = Task { runtime: self.id, future: Some(future), waker, is_woken: false };
            state.tasks.insert(id, task);
            state.wake(id);
        }
        id
    }

    pub(crate) fn sleep(&self, span: Duration) -> BoxFuture<'static, ()> {
        let mut state = self.executor.0.lock();
        let key = (state.elapsed.saturating_add(span), state.new_key());
        Box::pin(Sleep(self.executor.clone(), key))
    }

    /// Keeps its tasks from running, or lets them again. Its timers still fire.
    pub(crate) fn suspend(&self, suspended: bool) {
        let all = &mut self.executor.0.lock().suspended;
        if suspended {
            all.insert(self.id)
        } else {
            all.remove(&self.id)
        };
    }

    /// Drops its tasks where they are, and any that are spawned later.
    pub(crate) fn shut_down(&self) {
        let mut state = self.executor.0.lock();
        state.runtimes.remove(&self.id);
        let own = state.tasks.iter().filter(|(_, task)| task.runtime == self.id);
        let own: Vec<_> = own.map(|(id, _)| *id).collect();
        let tasks: Vec<_> = own.into_iter().map(|id| state.remove(id)).collect();
        drop(state);
        drop(tasks);
    }

    pub(crate) fn is_shut_down(&self) -> bool {
        !self.executor.0.lock().runtimes.contains(&self.id)
    }
}

impl Runtime for Handle {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.start(task);
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawn(Box::pin(async move { work() }));
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.sleep(deadline.saturating_duration_since(self.now()))
    }

    fn now(&self) -> Instant {
        let state = self.executor.0.lock();
        state.origin + state.elapsed
    }

    fn unix_time(&self) -> Duration {
        let state = self.executor.0.lock();
        state.unix_origin + state.elapsed
    }

    fn jitter_seed(&self) -> u64 {
        let mut state = self.executor.0.lock();
        state.seeds += 1;
        state.seeds
    }

    fn has_one_thread(&self) -> bool {
        self.has_one_thread
    }

    fn handler_panicked(&self, message: &str) {
        let panics = &mut self.executor.0.lock().panics;
        // Nobody may ever ask for them.
        panics.extend((panics.len() < 16).then(|| message.into()));
    }

    fn handler_reached(
        &self,
        request: &Request,
        stage: HandlerStage,
        is_cancelled: &dyn Fn() -> bool,
    ) {
        let watch = self.executor.0.lock().handler_watch.clone();
        watch.inspect(|watch| watch(self.executor.elapsed(), request, stage, is_cancelled()));
    }
}

struct Wakeup(Weak<Mutex<State>>, TaskId);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.upgrade().inspect(|state| state.lock().wake(self.1));
    }
}

struct Sleep(Executor, (Duration, u64));

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.0.0.lock();
        if self.1.0 <= state.elapsed {
            return Poll::Ready(());
        }
        state.timers.insert(self.1, cx.waker().clone());
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.0.0.lock().timers.remove(&self.1);
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VirtualRuntime").field("elapsed", &self.executor.elapsed()).finish()
    }
}
