//! On one thread, the handlers that wait share a task.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{Receiver, channel},
    },
    task::{Context, Waker},
    time::Duration,
};

use futures_lite::future::or;
use mcp_driver::{Call, Next, Object, Server};
use mcp_proto::{TASKS_EXTENSION, meta, method};
use mcp_testkit::VirtualRuntime;
use tokio::sync::Semaphore;

use crate::{
    one_thread::{Once, OneThread, builder, call},
    raw::Raw,
};

/// More handlers than end in one turn.
const MANY: usize = 200;

/// Adds the tool `wait`, whose calls all end when the gate is closed. Each then sends the memory in use.
fn add_wait(server: &Server) -> (Arc<Semaphore>, Receiver<usize>) {
    let (gate, (tell, told)) = (Arc::new(Semaphore::new(0)), channel());
    let own = gate.clone();
    server.raw_tool("wait", move |cx: Call, _: Object| {
        let (gate, tell) = (own.clone(), tell.clone());
        async move {
            drop(gate.acquire().await);
            Ok(tell.send(cx.server().memory_budget().used())?)
        }
    });
    (gate, told)
}

#[test]
fn handlers_that_wait_need_no_tasks_and_their_replies_leave_while_others_still_run() {
    let (runtime, server) = (VirtualRuntime::new(), builder().build());
    let (thread, (gate, told)) = (OneThread::new(&runtime), add_wait(&server));
    let mut client = thread.client(&runtime, &server, true);
    let before = thread.tasks.load(Relaxed);
    (0..MANY).for_each(|_| call(&mut client, "wait"));
    assert_eq!(client.receive().len(), 0);
    gate.close();
    assert_eq!((client.receive().len(), thread.tasks.load(Relaxed)), (MANY, before));
    let used: Vec<_> = told.try_iter().collect();
    assert!(used[MANY - 1] < used[0] / 4, "{used:?}");
}

#[test]
fn a_cancelled_handler_runs_before_the_next_call_however_many_are_ready() {
    let (runtime, server, (tell, told)) = (VirtualRuntime::new(), builder().build(), channel());
    let ((gate, _used), cancelled) = (add_wait(&server), tell.clone());
    server.raw_tool("hold", move |cx: Call, _: Object| {
        let tell = cancelled.clone();
        async move {
            cx.cancelled().await;
            Ok(tell.send("cancelled")?)
        }
    });
    server.raw_tool("next", move |_: Call, _: Object| {
        tell.send("next").unwrap();
        async { Ok(()) }
    });
    let mut client = OneThread::new(&runtime).client(&runtime, &server, true);
    (0..MANY).for_each(|_| call(&mut client, "wait"));
    call(&mut client, "hold");
    client.receive();
    gate.close();
    client.cancel();
    call(&mut client, "next");
    client.receive();
    assert_eq!(told.try_iter().collect::<Vec<_>>(), ["cancelled", "next"]);
}

#[test]
fn handlers_that_are_ready_beat_a_deadline_that_is_noticed_with_them() {
    let (runtime, timeout) = (VirtualRuntime::new(), Duration::from_secs(2));
    let (thread, server) = (OneThread::new(&runtime), builder().call_timeout(timeout).build());
    let (gate, _used) = add_wait(&server);
    let (mut client, start) = (thread.client(&runtime, &server, true), thread.inner.now());
    let opening = thread.inner.sleep_until(start + timeout);
    thread.inner.spawn(Box::pin(async move {
        opening.await;
        gate.close();
    }));
    (0..MANY).for_each(|_| call(&mut client, "wait"));
    runtime.block_on(thread.inner.sleep_until(start + 2 * timeout));
    assert_eq!(client.receive().iter().filter(|it| it["error"].is_null()).count(), MANY);
}

#[test]
fn dropping_serve_drops_the_handlers_that_wait_and_their_task() {
    let (runtime, server, held) = (VirtualRuntime::new(), builder().build(), Arc::new(()));
    let (thread, weak) = (OneThread::new(&runtime), Arc::downgrade(&held));
    server.raw_tool("hold", move |_: Call, _: Object| {
        let held = weak.upgrade();
        async move {
            pending::<()>().await;
            Ok(held.is_some().to_string())
        }
    });
    let (mut client, link) = Raw::unserved(&runtime, "a", true);
    let mut serving = thread.serving(&server, link);
    assert!(serving.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    (0..MANY).for_each(|_| call(&mut client, "hold"));
    client.receive();
    assert_eq!(Arc::strong_count(&held), 1 + MANY);
    drop(serving);
    client.receive();
    // Each task of `serve` holds a clone of its runtime.
    assert_eq!((Arc::strong_count(&held), Arc::strong_count(&thread.tasks)), (1, 1));
}

#[test]
fn a_rule_that_panics_after_a_wait_ends_no_other_call() {
    let runtime = VirtualRuntime::new();
    let server = builder()
        .around(|cx: Call, next: Next| async move {
            cx.sleep(Duration::from_micros(1)).await;
            Ok(next.run().await)
        })
        .visible(|_, item| item.name() != "broken" || panic!("on purpose"))
        .build();
    let (gate, _used) = add_wait(&server);
    server.raw_tool("broken", |_: Call, _: Object| async { Ok(()) });
    let mut client = OneThread::new(&runtime).client(&runtime, &server, true);
    call(&mut client, "wait");
    call(&mut client, "broken");
    client.receive();
    gate.close();
    assert!(
        client.receive().iter().any(|it| it["id"].as_u64() == Some(1) && it["error"].is_null())
    );
}

#[test]
fn a_deadline_is_kept_while_first_polls_spend_the_budget_of_every_turn() {
    let (runtime, timeout) = (VirtualRuntime::new(), Duration::from_secs(2));
    let (thread, server) = (OneThread::new(&runtime), builder().call_timeout(timeout).build());
    let _gate = add_wait(&server);
    let mut client = thread.client(&runtime, &server, true);
    call(&mut client, "wait");
    client.receive();
    // The clock passes the deadline, and the timer that has been set does not fire.
    thread.blocked.store(3, Relaxed);
    thread.has_budget.store(false, Relaxed);
    call(&mut client, "wait");
    let [reply] = client.receive().try_into().unwrap();
    assert!(reply["error"]["message"].as_str().unwrap().contains("`call_timeout`"), "{reply}");
}

#[test]
fn dropping_serve_while_it_waits_for_tasks_leaves_no_task_of_its_own() {
    let (runtime, server) = (VirtualRuntime::new(), builder().tasks().build());
    server.raw_tool("task", |cx: Call, _: Object| async move {
        cx.require_task()?;
        cx.cancelled().await;
        Ok(())
    });
    let (thread, (mut client, link)) =
        (OneThread::new(&runtime), Raw::unserved(&runtime, "a", true));
    let stop = thread.inner.sleep_until(thread.inner.now() + Duration::from_secs(1));
    let mut serving = Box::pin(server.serve_until(Once(thread.clone(), Some(link)), stop));
    let can = Object::new().with("extensions", Object::new().with(TASKS_EXTENSION, Object::new()));
    let claims = Object::new()
        .with(meta::PROTOCOL_VERSION, "2026-07-28")
        .with(meta::CLIENT_CAPABILITIES, can);
    client.send(method::CALL_TOOL, Object::new().with("name", "task").with("_meta", claims));
    let wait =
        |seconds| thread.inner.sleep_until(thread.inner.now() + Duration::from_secs(seconds));
    runtime.block_on(or(async { panic!("{:?}", (&mut serving).await) }, wait(2)));
    assert_eq!(client.receive()[0]["result"]["resultType"].as_str(), Some("task"));
    drop(serving);
    runtime.block_on(wait(60));
    drop(server);
    assert_eq!(Arc::strong_count(&thread.tasks), 1);
}
