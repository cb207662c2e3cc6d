//! Runtimes with one thread, and handlers, sockets and timers that are not `Send`.

use std::{
    cell::{Cell, RefCell},
    io,
    pin::Pin,
    rc::{Rc, Weak},
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use mcp_driver::{
    BoxFuture, Call, CancelToken, Client, Connector, Era, ErrorKind, Object, Runtime, Server, Smol,
    ThreadBound, handler, local_callback, local_handler,
    types::{ElicitRequest, ElicitResult, Progress},
};
use mcp_testkit::Watchdog;
use mcp_tests::{SmolSocket, Socket, TokioSocket, socket_pair};
use smol::{LocalExecutor, future};
use tokio::task::coop::consume_budget;

/// An executor that is not `Send`, whose timers are not either.
#[derive(Clone, Debug)]
struct OneThread(ThreadBound<Weak<LocalExecutor<'static>>>);

impl Runtime for OneThread {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        match self.0.upgrade() {
            Some(executor) => executor.spawn(task).detach(),
            None => drop(task),
        }
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        let timer = Rc::new(RefCell::new(smol::Timer::at(deadline)));
        let sleep =
            future::poll_fn(move |cx| Pin::new(&mut *timer.borrow_mut()).poll(cx).map(drop));
        Box::pin(ThreadBound::new(sleep))
    }
}

/// A socket whose two halves share it without a lock.
#[derive(Clone)]
struct Shared(Rc<RefCell<SmolSocket>>);

impl smol::io::AsyncRead for Shared {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_read(cx, buffer)
    }
}

impl smol::io::AsyncWrite for Shared {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_close(cx)
    }
}

/// A call, a question, a deadline and a cancel, with an `Rc` held across each wait.
async fn exercise(era: Era, near: impl Connector, far: impl Connector) {
    let (server, count) = (Server::new("local", "1"), Rc::new(Cell::new(0)));
    let (added, held, asked) = (count.clone(), count.clone(), count.clone());
    server.tool(
        "add",
        local_handler(async move |cx: Call| {
            cx.sleep(Duration::from_millis(1)).await;
            if cx.confirm("Add?").await {
                added.set(added.get() + 1);
            }
            added.get().to_string()
        }),
    );
    server.tool(
        "wait",
        local_handler(async move |cx: Call| {
            cx.progress(Progress::new(held.get()));
            cx.cancelled().await;
            held.set(held.get() + 100);
        }),
    );
    let client =
        Client::builder().era(era).on_elicit(local_callback(async move |_: ElicitRequest| {
            future::yield_now().await;
            asked.set(asked.get() + 10);
            Ok(ElicitResult::accept(Object::new()))
        }));

    let (served, ()) = future::zip(server.serve(far), async {
        let client = client.connect(near).await.unwrap();
        assert_eq!(client.call_tool("add", ()).await.unwrap().text(), "11");

        let token = CancelToken::new();
        let waiting = client.call_tool("wait", ()).cancel_on(&token);
        let cancelled = waiting.on_progress(move |_| token.cancel("enough")).await;
        assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
        while count.get() != 111 {
            future::yield_now().await;
        }

        let late = client.call_tool("wait", ()).timeout(Duration::from_millis(1)).await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::Timeout);
        client.close().await;
    })
    .await;
    served.unwrap();

    // Nothing has been leaked by being dropped on another thread.
    drop(server);
    while Rc::strong_count(&count) > 1 {
        future::yield_now().await;
    }
}

#[test]
fn an_executor_with_its_timers_sockets_and_handlers_need_not_be_send() {
    let _watchdog = Watchdog::start();
    let executor = Rc::new(LocalExecutor::new());
    let end = |socket: Socket| {
        let socket = Shared(Rc::new(RefCell::new(socket.try_into().unwrap())));
        let runtime = OneThread(ThreadBound::new(Rc::downgrade(&executor)));
        mcp_stdio_smol::streams(ThreadBound::new(socket.clone()), ThreadBound::new(socket))
            .on(runtime)
    };
    for era in [Era::Legacy, Era::Modern] {
        let (near, far) = socket_pair();
        smol::block_on(executor.run(exercise(era, end(near), end(far))));
    }
}

#[test]
fn dropping_the_executor_drops_its_tasks_and_those_that_are_spawned_later() {
    let (executor, held) = (Rc::new(LocalExecutor::new()), Arc::new(()));
    let runtime = OneThread(ThreadBound::new(Rc::downgrade(&executor)));
    // Like a driver's, the task holds its runtime.
    let spawn = || {
        let kept = (runtime.clone(), held.clone());
        runtime.spawn(Box::pin(async move {
            future::pending::<()>().await;
            drop(kept);
        }));
    };
    spawn();
    assert!(executor.try_tick());
    assert_eq!(Arc::strong_count(&held), 2);
    drop(executor);
    assert_eq!(Arc::strong_count(&held), 1);
    spawn();
    assert_eq!(Arc::strong_count(&held), 1);
}

#[tokio::test]
async fn on_tokios_current_thread_handlers_need_not_be_send() {
    let _watchdog = Watchdog::start();
    let end = |socket: Socket| {
        socket.set_nonblocking(true).unwrap();
        let (reader, writer) = TokioSocket::from_std(socket).unwrap().into_split();
        mcp_stdio_tokio::streams(ThreadBound::new(reader), ThreadBound::pin(writer))
    };
    for era in [Era::Legacy, Era::Modern] {
        let (near, far) = socket_pair();
        exercise(era, end(near), end(far)).await;
    }
}

#[test]
fn a_local_handler_on_another_thread_fails_only_its_call() {
    let _watchdog = Watchdog::start();
    let (server, text) = (Server::new("misplaced", "1"), Rc::<str>::from("local"));
    server.tool("local", local_handler(async move || text.to_string()));
    server.tool("any", handler(async || "any"));
    smol::block_on(async {
        let client =
            Client::connect(mcp_driver::InMemory::new(&server, Smol::default)).await.unwrap();
        assert!(client.call_tool("local", ()).await.unwrap_err().rpc().is_some());
        assert_eq!(client.call_tool("any", ()).await.unwrap().text(), "any");
    });
}

#[test]
fn on_another_thread_a_use_panics_with_the_cause_and_a_drop_leaves_the_value_alone() {
    let value = Arc::new(());
    let local = ThreadBound::new(value.clone());
    let panic = std::thread::spawn(move || Arc::strong_count(&local)).join().unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("use a runtime with one thread"));
    assert_eq!(Arc::strong_count(&value), 2);
}

#[tokio::test]
async fn on_tokio_handlers_that_are_always_ready_starve_no_other() {
    let _watchdog = Watchdog::start();
    let server = Server::new("busy", "1");
    server.raw_tool("spin", |cx: Call, _: Object| async move {
        while cx.cancellation().is_none() {
            consume_budget().await;
        }
        Ok(())
    });
    server.raw_tool("work", |_: Call, _: Object| async {
        for _ in 0..1000 {
            consume_budget().await;
        }
        Ok("done")
    });
    let client = Client::connect(mcp_stdio_tokio::in_memory(&server)).await.unwrap();
    let call = |name| client.call_tool(name, ());
    let first = tokio::select! {
        biased;
        first = call("spin") => first,
        first = call("work") => first,
        first = call("spin") => first,
    };
    assert_eq!(first.unwrap().text(), "done");
}
