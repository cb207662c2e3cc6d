//! One task for the handlers of a connection that have to wait, on a runtime with one thread.
//!
//! With a task for each, all the handlers that became ready together would run before the connection's
//! next turn. No reply would leave until then, and every result would be held at once.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
};

use mcp_session::IdMap;

use super::{BATCH, first_poll::Work};
use crate::{contain::catch, runtime::Runtime, sync::Mutex};

/// An empty queue with room for more than this many gives it back.
const MAX_IDLE_CAPACITY: usize = 64;

/// The handlers that have had their first poll and have not ended.
pub(super) struct Waiting {
    runtime: Arc<dyn Runtime>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A handler's work is taken out while it is polled.
    handlers: IdMap<u64, (Option<Work>, Arc<Signal>)>,
    /// The keys of those that have been woken.
    due: VecDeque<u64>,
    task: Option<Waker>,
    /// No more handlers will come.
    is_closed: bool,
    /// The task has ended, or its runtime has dropped it.
    is_gone: bool,
}

/// The waker of one handler.
struct Signal {
    waiting: Arc<Waiting>,
    key: u64,
    is_due: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_due.swap(true, SeqCst) {
            self.waiting.notify(|state| state.due.push_back(self.key));
        }
    }
}

impl Waiting {
    /// Gives each handler that has been woken a task of its own, so that it runs before whatever is
    /// spawned or woken from now on. False if there was none.
    pub(super) fn hurry(&self) -> bool {
        let mut state = self.state.lock();
        let State { handlers, due, .. } = &mut *state;
        let mut woken = Vec::new();
        due.retain(|key| {
            let Some(work) = handlers.get_mut(key).and_then(|it| it.0.take()) else { return true };
            woken.push(work);
            handlers.remove(key).is_none()
        });
        drop(state);
        let has_any = !woken.is_empty();
        woken.into_iter().for_each(|work| self.runtime.spawn(work));
        has_any
    }

    /// Changes the state, and wakes the task.
    fn notify(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if !state.is_gone {
            change(&mut state);
        }
        let task = state.task.take();
        drop(state);
        task.into_iter().for_each(Waker::wake);
    }

    /// Polls the handlers that have been woken, until a batch of them have ended. It also stops once
    /// the runtime lets this task do no more, since a handler that is polled then can make no progress.
    fn poll(&self, cx: &Context<'_>) -> Poll<()> {
        let (runtime, mut ended, mut state) = (&*self.runtime, 0, self.state.lock());
        for _ in 0..state.due.len() {
            let may_go_on = ended < BATCH && runtime.has_budget();
            let Some(key) = may_go_on.then(|| state.due.pop_front()).flatten() else { break };
            let Some((work, signal)) = state.handlers.get_mut(&key) else { continue };
            let (work, signal) = (work.take(), signal.clone());
            drop(state);
            signal.is_due.store(false, SeqCst);
            let work = work.and_then(|work| poll(work, &signal.into(), runtime));
            state = self.state.lock();
            match (work, state.handlers.get_mut(&key)) {
                (Some(work), Some((place, _))) => *place = Some(work),
                _ => ended += usize::from(state.handlers.remove(&key).is_some()),
            }
        }
        if state.is_closed && state.handlers.is_empty() {
            return Poll::Ready(());
        } else if state.due.is_empty() {
            state.due.shrink_to(MAX_IDLE_CAPACITY);
            state.task = Some(cx.waker().clone());
        } else {
            drop(state);
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

/// Gives the work back if it has to wait. A panic ends only this work, as it would only its own task.
fn poll(mut work: Work, waker: &Waker, runtime: &dyn Runtime) -> Option<Work> {
    catch(runtime, || {
        work.as_mut().poll(&mut Context::from_waker(waker)).is_pending().then_some(work)
    })?
}

/// Drops the handlers with the task that runs them.
struct Task(Arc<Waiting>);

impl Future for Task {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll(cx)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let gone = State { is_gone: true, ..State::default() };
        let _outside_the_lock = std::mem::replace(&mut *self.0.state.lock(), gone);
    }
}

/// Gives handlers their first poll. Once it is dropped, the task ends with the last of them.
pub(in crate::server) struct Starter {
    /// For the next handler. One that ends in its first poll leaves it to the one after.
    signal: Arc<Signal>,
    waker: Waker,
}

impl Starter {
    /// Spawns the task.
    pub(super) fn new(runtime: Arc<dyn Runtime>) -> Self {
        let waiting = Arc::new(Waiting { runtime, state: Mutex::default() });
        waiting.runtime.spawn(Box::pin(Task(waiting.clone())));
        let signal = Arc::new(Signal { waiting, key: 0, is_due: false.into() });
        Self { waker: signal.clone().into(), signal }
    }

    pub(super) fn waiting(&self) -> Arc<Waiting> {
        self.signal.waiting.clone()
    }

    pub(in crate::server) fn start(&mut self, work: Work) {
        let Some(work) = poll(work, &self.waker, &*self.signal.waiting.runtime) else { return };
        let key = self.signal.key;
        let next = Arc::new(Signal { waiting: self.waiting(), key: key + 1, is_due: false.into() });
        self.waker = next.clone().into();
        let signal = std::mem::replace(&mut self.signal, next);

        let mut state = self.signal.waiting.state.lock();
        if !state.is_gone {
            state.handlers.insert(key, (Some(work), signal.clone()));
        }
        drop(state);
        // The task may have passed over a wake-up that came before the handler was there.
        if signal.is_due.swap(false, SeqCst) {
            signal.wake();
        }
    }
}

impl Drop for Starter {
    fn drop(&mut self) {
        self.signal.waiting.notify(|state| state.is_closed = true);
    }
}
