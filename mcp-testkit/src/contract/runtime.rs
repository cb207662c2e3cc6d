//! What is done to check each of a runtime's rules.

use std::{
    future::{pending, poll_fn},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    task::{Context, Poll, Waker},
    thread,
    time::Duration,
};

use futures_lite::future::{FutureExt, or, yield_now};
use mcp_driver::{BoxFuture, Runtime};

use super::{Breach, Rule, board::Board};

pub(super) const RULES: &[Rule] =
    &[Rule::Spawn, Rule::Wake, Rule::Timers, Rule::Offload, Rule::Shutdown];

type Checked = Result<(), String>;

struct Subject {
    runtime: Arc<dyn Runtime>,
    patience: Duration,
}

pub(super) fn check(
    runtime: Arc<dyn Runtime>,
    rules: Vec<Rule>,
    patience: Duration,
    drive: impl FnOnce(BoxFuture<'static, ()>),
) -> Result<(), Breach> {
    let subject = Arc::new(Subject { runtime, patience });
    let breach = |rule| move |seen| Breach { rule, era: None, seen };
    let ((tell, told), (held, dropped)) = (mpsc::channel(), mpsc::channel());
    let (running, shuts_down) = (subject.clone(), rules.contains(&Rule::Shutdown));
    drive(Box::pin(async move {
        let all = async {
            for rule in rules {
                let checked = AssertUnwindSafe(running.check(rule, &held)).catch_unwind().await;
                checked.unwrap_or_else(|panic| Err(panicked(&*panic))).map_err(breach(rule))?;
            }
            Ok(())
        };
        let _ = tell.send(all.await);
    }));
    let unfinished = || breach(Rule::Spawn)("`drive` returned before its future had ended".into());
    told.try_recv().unwrap_or_else(|_| Err(unfinished()))?;
    if !shuts_down {
        return Ok(());
    }
    subject.after_shutdown(&dropped).map_err(breach(Rule::Shutdown))
}

impl Subject {
    async fn check(&self, rule: Rule, held: &Sender<()>) -> Checked {
        match rule {
            Rule::Spawn => self.spawning().await,
            Rule::Wake => self.waking().await,
            Rule::Timers => self.timing().await,
            Rule::Offload => self.offloading().await,
            _ => self.leave_task(held.clone()).await,
        }
    }

    async fn spawning(&self) -> Checked {
        // The driver spawns under locks that a task may want.
        let (spawner, caller) = (Board::<Option<_>>::default(), thread::current().id());
        spawner.update(|inside| *inside = Some(caller));
        let seen = spawner.clone();
        let task = self.spawn(async move { seen.peek(|it| *it == Some(thread::current().id())) });
        spawner.update(|inside| *inside = None);
        ensure(!self.wait("a task", task).await?, "a task was polled within `spawn`")?;

        let task = elsewhere(|| self.spawn(async {}));
        self.wait("a task that another thread spawned", task).await?;

        let runtime = self.runtime.clone();
        let task = self.spawn(async move { spawn(&*runtime, async {}).await });
        self.wait("a task that a task spawned", task).await
    }

    async fn waking(&self) -> Checked {
        let task = self.spawn(async {
            for _ in 0..100 {
                yield_now().await;
            }
        });
        self.wait("a task that wakes itself", task).await?;

        let waker = Board::<Option<Waker>>::default();
        let (kept, mut has_waited) = (waker.clone(), false);
        let task = self.spawn(poll_fn(move |cx| {
            kept.update(|waker| *waker = Some(cx.waker().clone()));
            if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
        }));
        self.wait("the wait for a task's first poll", waker.until(Option::is_some)).await?;
        elsewhere(|| waker.peek(Option::take).map(Waker::wake));
        self.wait("a task that another thread woke", task).await
    }

    async fn timing(&self) -> Checked {
        let runtime = &self.runtime;
        let start = runtime.now();
        self.wait("a sleep whose deadline has come", runtime.sleep_until(start)).await?;

        // A user who wants no deadline may ask for the longest that there is.
        let spans = (0..64).rev().map(|bits| Duration::from_secs(1 << bits));
        let last = spans.filter_map(|span| start.checked_add(span)).next().unwrap_or(start);
        let mut longest = runtime.sleep_until(last);
        ensure(poll_unwoken(&mut longest).is_pending(), "the longest sleep ended at once")?;

        // It is set on one thread and polled under two wakers, of which the last counts. A thread
        // that is held up can find it over at the first poll, and then tries a longer one.
        for millis in [50, 500, 5000] {
            let deadline = runtime.now() + Duration::from_millis(millis);
            let mut sleep = elsewhere(|| runtime.sleep_until(deadline));
            let waits = poll_unwoken(&mut sleep).is_pending();
            if waits {
                self.wait("a short sleep beside a longer one", self.spawn(sleep)).await?;
            }
            ensure(runtime.now() >= deadline, "a sleep ended before `now` reached its deadline")?;
            if waits {
                break;
            }
        }

        let times: Vec<_> = (0..100).map(|_| runtime.now()).collect();
        ensure(times.is_sorted(), "`now` went back")
    }

    async fn offloading(&self) -> Checked {
        let (inside, caller) = (Board::<Option<_>>::default(), thread::current().id());
        inside.update(|inside| *inside = Some(caller));
        let seen = inside.clone();
        let work = self.offload(move || seen.peek(|it| *it == Some(thread::current().id())));
        inside.update(|inside| *inside = None);
        ensure(!self.wait("offloaded work", work).await?, "work was run within `offload`")?;
        self.wait("work that another thread offloaded", elsewhere(|| self.offload(|| ()))).await?;

        // A runtime that makes up its time may run the work as a task.
        let before = self.runtime.now();
        thread::sleep(Duration::from_millis(1));
        if self.runtime.now() == before {
            return Ok(());
        }
        let (started, (release, released)) = (Board::<bool>::default(), mpsc::channel());
        let (noted, patience) = (started.clone(), self.patience);
        let work = self.offload(move || {
            noted.update(|started| *started = true);
            released.recv_timeout(patience).is_ok()
        });
        self.wait("the wait for work to begin", started.until(|started| *started)).await?;
        self.wait(
            "a task beside work that blocks",
            self.spawn(async move { release.send(()).is_ok() }),
        )
        .await?;
        ensure(self.wait("work that blocks", work).await?, "work that blocks held up a task")
    }

    /// Offloads at once, and gives a future of the work's output.
    fn offload<T, W>(&self, work: W) -> impl Future<Output = T> + Send + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> T + Send + 'static,
    {
        let (give, output) = handover();
        self.runtime.offload(Box::new(move || give(work())));
        output
    }

    /// Starts a task that waits for ever, with a timer and the runtime, as a driver's does.
    async fn leave_task(&self, held: Sender<()>) -> Checked {
        let (started, runtime) = (Board::<bool>::default(), self.runtime.clone());
        let noted = started.clone();
        self.runtime.spawn(Box::pin(async move {
            let _held = held;
            noted.update(|started| *started = true);
            runtime.sleep_until(runtime.now() + Duration::from_secs(86_400)).await;
            pending().await
        }));
        self.wait("the wait for a task's first poll", started.until(|started| *started)).await
    }

    fn after_shutdown(&self, dropped: &mpsc::Receiver<()>) -> Checked {
        let is_gone = |dropped: &mpsc::Receiver<()>| {
            dropped.recv_timeout(self.patience) == Err(RecvTimeoutError::Disconnected)
        };
        ensure(is_gone(dropped), "a waiting task outlived the shutdown")?;
        let (held, dropped) = mpsc::channel();
        let task = Box::pin(async move {
            let _held = held;
            pending().await
        });
        catch_unwind(AssertUnwindSafe(|| self.runtime.spawn(task))).map_err(|it| panicked(&*it))?;
        ensure(is_gone(&dropped), "a task that was spawned after the shutdown was kept")
    }

    fn spawn<F>(&self, task: F) -> impl Future<Output = F::Output> + Send + use<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        spawn(&*self.runtime, task)
    }

    /// A thread keeps the time, since the runtime's timers are in doubt.
    async fn wait<F: Future>(&self, what: &str, future: F) -> Result<F::Output, String> {
        let (overdue, patience) = (Board::<bool>::default(), self.patience);
        let (alarm, (_waiting, over)) = (overdue.clone(), mpsc::channel::<()>());
        thread::spawn(move || {
            if over.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                alarm.update(|overdue| *overdue = true);
            }
        });
        let overdue = async {
            overdue.until(|overdue| *overdue).await;
            Err(format!("{what} did not end within {patience:?}"))
        };
        // The alarm comes first, or its wake-up would stand in for one that was lost.
        or(overdue, async { Ok(future.await) }).await
    }
}

/// Spawns at once, and gives a future of the task's output.
fn spawn<F>(runtime: &dyn Runtime, task: F) -> impl Future<Output = F::Output> + Send + use<F>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (give, output) = handover();
    runtime.spawn(Box::pin(async move { give(task.await) }));
    output
}

/// A function that takes a value, and a future that gives it.
fn handover<T: Send + 'static>() -> (impl FnOnce(T) + Send, impl Future<Output = T> + Send) {
    let output = Board::<Option<T>>::default();
    let kept = output.clone();
    let give = move |value| kept.update(|output| *output = Some(value));
    (give, async move { output.wait_until(Option::take).await })
}

fn poll_unwoken(sleep: &mut BoxFuture<'static, ()>) -> Poll<()> {
    sleep.as_mut().poll(&mut Context::from_waker(Waker::noop()))
}

/// Runs something on a thread that is not the runtime's.
fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let outcome = thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn ensure(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn panicked(panic: &(dyn std::any::Any + Send)) -> String {
    format!("it panicked: {}", mcp_driver::internal::panic_message(panic))
}
