//! A handler that gets no task of its own behaves as one that does.

use std::{
    future::pending,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::Ordering::Relaxed,
        mpsc::{Sender, channel},
    },
    task::{Context, Waker},
    time::Duration,
};

use mcp_driver::{
    Call, Connection, Next, Object, Server, method,
    types::{Change, ElicitRequest, LogLevel, Resource},
};
use mcp_testkit::{VirtualRuntime, Watchdog};

use crate::{
    one_thread::{OneThread, builder, call, greet},
    raw::Raw,
};

/// Adds the tool `tell`, which sends its name and is ready at once.
fn add_tell(server: &Server, tell: Sender<&'static str>) {
    server.raw_tool("tell", move |_: Call, _: Object| {
        tell.send("tell").unwrap();
        async { Ok("told") }
    });
}

/// A server with the tool `block`, which holds the thread for longer than a call may take.
fn blocking(thread: &OneThread) -> Server {
    let (server, blocked) =
        (builder().call_timeout(Duration::from_secs(2)).build(), thread.blocked.clone());
    server.raw_tool("block", move |_: Call, _: Object| {
        blocked.store(3, Relaxed);
        async { Ok("blocked") }
    });
    server
}

#[test]
fn serve_spawns_no_handler_that_is_ready_at_once() {
    for is_modern in [false, true] {
        let (runtime, server, (tell, _told)) =
            (VirtualRuntime::new(), builder().build(), channel());
        add_tell(&server, tell);
        let thread = OneThread::new(&runtime);
        let mut client = thread.client(&runtime, &server, is_modern);
        let before = thread.tasks.load(Relaxed);
        (0..100).for_each(|_| call(&mut client, "tell"));
        assert_eq!((client.receive().len(), thread.tasks.load(Relaxed)), (100, before));
    }
}

#[test]
fn a_connection_that_its_owner_polls_runs_no_handler_there() {
    let (runtime, server, (tell, told)) = (VirtualRuntime::new(), builder().build(), channel());
    add_tell(&server, tell);
    let (mut client, link) = Raw::unserved(&runtime, "a", true);
    let mut connection = Connection::new(&server, Arc::new(OneThread::new(&runtime)), link);
    call(&mut client, "tell");
    assert!(Pin::new(&mut connection).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert!(told.try_recv().is_err());
    client.receive();
    assert_eq!(told.try_recv(), Ok("tell"));
}

#[test]
fn a_legacy_call_that_asks_at_once_learns_that_it_was_cancelled() {
    for (is_eager, hangs_up) in [(false, false), (false, true), (true, false), (true, true)] {
        let (runtime, server, (tell, told)) = (VirtualRuntime::new(), builder().build(), channel());
        server.raw_tool("ask", move |cx: Call, _: Object| {
            tell.send(cx.clone()).unwrap();
            async move {
                cx.ask("sure", ElicitRequest::form("Sure?", Object::new()))?;
                Ok("asked")
            }
        });
        let (thread, (mut client, link)) =
            (OneThread::new(&runtime), Raw::unserved(&runtime, "a", false));
        thread.start(&server, link, is_eager);
        greet(&mut client);
        call(&mut client, "ask");
        assert_eq!(client.receive()[0]["method"].as_str(), Some("elicitation/create"));
        let cx = told.try_recv().unwrap();
        assert!(cx.cancellation().is_none());
        if hangs_up {
            client.hang_up();
        } else {
            client.cancel();
            client.receive();
        }
        assert!(cx.cancellation().is_some(), "eager: {is_eager}, hangs up: {hangs_up}");
    }
}

#[test]
fn a_call_overtakes_nothing_that_an_earlier_message_set_going() {
    let (runtime, (tell, told)) = (VirtualRuntime::new(), channel());
    let [notified, watching, cancelled] = [(); 3].map(|()| tell.clone());
    let server = builder()
        .on_notification(move |_| {
            let tell = notified.clone();
            async move { tell.send("notified").unwrap() }
        })
        .while_subscribed(move |_, _| {
            let tell = watching.clone();
            async move {
                tell.send("watching").unwrap();
                pending::<()>().await;
            }
        })
        .build();
    add_tell(&server, tell);
    server.resource(Resource::new("file:///a", "a"), |_: Call, ()| async { Ok("") });
    server.raw_tool("wait", move |cx: Call, _: Object| {
        let tell = cancelled.clone();
        async move {
            cx.cancelled().await;
            Ok(tell.send("cancelled")?)
        }
    });
    let mut client = OneThread::new(&runtime).client(&runtime, &server, false);
    told.try_iter().for_each(drop);
    let then_call = |client: &mut Raw<'_>| {
        call(client, "tell");
        client.receive();
        told.try_iter().collect::<Vec<_>>()
    };

    client.notify("notifications/roots/list_changed", Object::new());
    assert_eq!(then_call(&mut client), ["notified", "tell"]);
    client.send("resources/subscribe", Object::new().with("uri", "file:///a"));
    assert_eq!(then_call(&mut client), ["watching", "tell"]);
    call(&mut client, "wait");
    client.receive();
    client.cancel();
    assert_eq!(then_call(&mut client), ["cancelled", "tell"]);
}

#[test]
fn a_call_that_waited_for_a_subscription_announces_to_it() {
    for is_eager in [false, true] {
        let runtime = VirtualRuntime::new();
        let server = builder()
            .around(|cx: Call, next: Next| async move {
                if cx.request().method() == method::LISTEN {
                    cx.sleep(Duration::from_micros(1)).await;
                }
                Ok(next.run().await)
            })
            .build();
        server.raw_tool("change", |cx: Call, _: Object| async move {
            cx.server().announce(Change::Tools);
            Ok("changed")
        });
        let (thread, (mut client, link)) =
            (OneThread::new(&runtime), Raw::unserved(&runtime, "a", true));
        thread.start(&server, link, is_eager);
        client.greet();
        call(&mut client, "change");
        let all = client.receive();
        let mut methods = all.iter().filter_map(|it| it["method"].as_str());
        assert!(methods.any(|it| it == "notifications/tools/list_changed"), "{all:?}");
    }
}

#[test]
fn a_deadline_does_not_count_the_time_for_which_an_earlier_handler_blocked() {
    let runtime = VirtualRuntime::new();
    let thread = OneThread::new(&runtime);
    let server = blocking(&thread);
    server.raw_tool("wait", |cx: Call, _: Object| async move {
        cx.sleep(Duration::from_secs(1)).await;
        Ok("waited")
    });
    let mut client = thread.client(&runtime, &server, true);
    call(&mut client, "block");
    call(&mut client, "wait");
    runtime.block_on(thread.inner.sleep_until(thread.inner.now() + Duration::from_secs(5)));
    assert_eq!(client.receive()[1]["result"]["content"][0]["text"].as_str(), Some("waited"));
}

#[test]
fn dropping_serve_while_a_handler_blocks_returns_and_cancels_the_call() {
    let _watchdog = Watchdog::start();
    let (runtime, server, (tell, told)) = (VirtualRuntime::new(), builder().build(), channel());
    let (mut client, link) = Raw::unserved(&runtime, "a", true);
    let mut serving = OneThread::new(&runtime).serving(&server, link);
    assert!(serving.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let serving = Mutex::new(Some(serving));
    server.raw_tool("block", move |cx: Call, _: Object| {
        let serving = serving.lock().unwrap().take();
        std::thread::spawn(move || drop(serving)).join().unwrap();
        tell.send(cx.cancellation().is_some()).unwrap();
        async { Ok("blocked") }
    });
    call(&mut client, "block");
    client.receive();
    assert_eq!(told.try_recv(), Ok(true));
}

#[test]
fn a_call_that_has_ended_just_before_the_input_does_gets_its_result() {
    let runtime = VirtualRuntime::new();
    let thread = OneThread::new(&runtime);
    let server = blocking(&thread);
    let mut client = thread.client(&runtime, &server, true);
    call(&mut client, "block");
    assert_eq!(client.hang_up()[0]["result"]["content"][0]["text"].as_str(), Some("blocked"));
}

#[test]
fn a_cancellation_does_not_overtake_what_a_first_poll_has_logged() {
    let (runtime, server) = (VirtualRuntime::new(), builder().build());
    server.raw_tool("log", |cx: Call, _: Object| async move {
        cx.log(LogLevel::Error, "last words");
        cx.cancelled().await;
        Ok(())
    });
    let mut client = OneThread::new(&runtime).client(&runtime, &server, false);
    call(&mut client, "log");
    client.cancel();
    let [logged] = client.receive().try_into().unwrap();
    assert_eq!(logged["params"]["data"], "last words");
}
