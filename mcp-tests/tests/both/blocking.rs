//! A handler's blocking work.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use mcp_driver::{BoxFuture, Call, Client, ErrorCode, InMemory, Runtime, Server, Smol, handler};
use mcp_testkit::VirtualRuntime;
use smol::{channel::unbounded, future::poll_once};

/// The work ends only once another call has been served, which it would stop if it held the thread.
async fn other_calls_go_on(connect: impl FnOnce(&Server) -> Client) {
    let (server, (begin, begun), (free, freed)) = (Server::new("s", "1"), unbounded(), unbounded());
    let work = move || begin.try_send(()).map(|()| freed.recv_blocking().unwrap());
    server.tool(
        "block",
        handler(async move |cx: Call| -> Result<&str, _> { cx.blocking(work).await }),
    );
    server.tool("free", handler(async move || free.try_send("freed")));
    let client = connect(&server);
    let freeing = async {
        begun.recv().await.unwrap();
        client.call_tool("free", ()).await.unwrap()
    };
    let (blocked, _) = smol::future::zip(client.call_tool("block", ()), freeing).await;
    assert_eq!(blocked.unwrap().text(), "freed");
}

on_both! {
    async fn blocking_work_holds_up_no_other_call(runtime) {
        other_calls_go_on(|server| Client::builder().build(runtime.in_memory(server))).await;
    }

    async fn a_panic_in_blocking_work_fails_only_its_call(runtime) {
        let server = Server::new("s", "1");
        server.tool("panic", handler(async |cx: Call| cx.blocking::<()>(|| panic!("on purpose")).await));
        let client = Client::connect(runtime.in_memory(&server)).await.unwrap();
        let error = client.call_tool("panic", ()).await.unwrap_err();
        assert_eq!(error.rpc().unwrap().code, ErrorCode::INTERNAL_ERROR);
        client.ping().await.unwrap();
    }
}

#[test]
fn a_runtime_without_a_pool_gets_threads() {
    #[derive(Debug)]
    struct Bare;

    impl Runtime for Bare {
        fn spawn(&self, task: BoxFuture<'static, ()>) {
            Smol::default().spawn(task);
        }

        fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
            Smol::default().sleep_until(deadline)
        }
    }

    let _watchdog = mcp_testkit::Watchdog::start();
    smol::block_on(other_calls_go_on(|it| Client::builder().build(InMemory::new(it, || Bare))));
}

#[test]
fn virtual_work_runs_on_the_one_thread_unless_it_was_dropped() {
    let (runtime, server) = (VirtualRuntime::new(), Server::new("s", "1"));
    let ran = Arc::new(Mutex::new(Vec::new()));
    let log = ran.clone();
    let tool = async move |cx: Call| {
        let work = |name| {
            let log = log.clone();
            cx.blocking(move || log.lock().unwrap().push((name, thread::current().id())))
        };
        assert!(poll_once(work("dropped")).await.is_none());
        work("awaited").await;
    };
    server.tool("work", handler(tool));
    let handle = runtime.handle();
    let client = Client::builder().build(InMemory::new(&server, move || handle.clone()));
    assert!(!runtime.block_on(client.call_tool("work", ())).unwrap().failed());
    assert_eq!(*ran.lock().unwrap(), [("awaited", thread::current().id())]);
    assert_eq!(runtime.elapsed(), Duration::ZERO);
}
