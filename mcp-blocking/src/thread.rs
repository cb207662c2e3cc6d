//! The thread that runs the tasks of one client or provider.

use std::{
    cell::Cell,
    sync::{Arc, mpsc},
    thread::{Builder, JoinHandle},
};

use mcp_driver::{BoxFuture, Error, ErrorKind, Smol};
use smol::{Executor, channel};

thread_local! {
    static IS_DRIVER: Cell<bool> = const { Cell::new(false) };
}

/// Whether the caller is on such a thread, where a wait would hold up what it waits for.
pub(crate) fn is_driver() -> bool {
    IS_DRIVER.get()
}

/// Dropping this closes what runs on the thread, and waits for that.
pub(crate) struct DriverThread {
    /// Nothing is sent. The thread waits for the channel to close.
    stop: channel::Sender<()>,
    handle: Option<JoinHandle<()>>,
}

impl DriverThread {
    /// Starts a thread, and has `make` put something on its runtime. `close` ends that thing.
    pub(crate) fn start<T, F>(
        make: impl FnOnce(Smol) -> T,
        close: impl FnOnce(T) -> F + Send + 'static,
    ) -> Result<(T, Arc<Self>), Error>
    where
        T: Clone + Send + 'static,
        F: Future<Output: Send> + Send + 'static,
    {
        let executor = Arc::new(Executor::new());
        let runtime = Smol::from(&executor);
        let (stop, stopped) = channel::bounded(1);
        let (hand_over, handed) = mpsc::channel::<BoxFuture<'static, ()>>();
        let run = move || {
            IS_DRIVER.set(true);
            smol::block_on(executor.run(async {
                let _ = stopped.recv().await;
                if let Ok(closing) = handed.try_recv() {
                    closing.await;
                }
            }));
        };
        let handle = Builder::new().name("mcp-driver".into()).spawn(run).map_err(|error| {
            let message = format!("a thread could not be started: {error}");
            Error::new(ErrorKind::Connect, message).with_source(error)
        })?;
        let thread = Arc::new(Self { stop, handle: Some(handle) });
        let made = make(runtime);
        let kept = made.clone();
        let _ = hand_over.send(Box::pin(async move { drop(close(kept).await) }));
        Ok((made, thread))
    }
}

impl Drop for DriverThread {
    fn drop(&mut self) {
        self.stop.close();
        // A handler can hold the last clone. The close then goes on without being waited for.
        if let Some(handle) = self.handle.take().filter(|_| !is_driver()) {
            // A panic there has gone to the panic hook.
            let _ = handle.join();
        }
    }
}
