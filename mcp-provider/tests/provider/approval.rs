//! The host's approval before a call, and the questions that a call causes.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_provider::types::{ClientCapabilities, ElicitRequest, ElicitResult, Tool};
use mcp_provider::{
    Call, CancelToken, Delivery, Era, ErrorKind, Object, Provider, RegistryCall, ToolRegistry,
    types::ToolResult,
};
use mcp_testkit::Watchdog;
use tokio::time::sleep;

use crate::world::*;

fn approve_after(registry: &ToolRegistry, seconds: u64) {
    // It is not `Copy`, and moves into the future.
    let delay = Arc::new(Duration::from_secs(seconds));
    registry.approve_with(move |_, _| async move {
        sleep(*delay).await;
        Ok(())
    });
}

#[tokio::test(start_paused = true)]
async fn a_denied_call_runs_neither_a_servers_tool_nor_a_native_one() {
    let _watchdog = Watchdog::start();
    let (world, runs) = (World::of(&["a"]), Arc::new(Mutex::new(0)));
    let (own, served) = (runs.clone(), runs.clone());
    world.get("a").server.raw_tool("t", move |_: Call, _: Object| {
        *served.lock().unwrap() += 1;
        async { Ok("") }
    });
    let provider = world.ready(&config(&["a"])).await;
    let registry = provider.registry();
    let native = move |_: Object| {
        *own.lock().unwrap() += 1;
        async { Ok("") }
    };
    registry.insert("native", native).unwrap();
    registry.approve_with(|tool, arguments| async move {
        if arguments["is_fine"].as_bool() == Some(true) {
            Ok(())
        } else {
            Err(format!("not {}", tool.own_name()))
        }
    });
    for (name, reason) in [("a__t", "denied: not t"), ("native", "denied: not native")] {
        let error = registry.call(name, Object::new()).await.unwrap_err();
        assert_eq!((error.kind(), error.delivery()), (ErrorKind::Denied, Delivery::NotSent));
        assert!(error.to_string().ends_with(reason), "{error}");
        registry.call(name, Object::new().with("is_fine", true)).await.unwrap();
    }
    assert_eq!(*runs.lock().unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_slow_approval_uses_none_of_the_timeout_and_keeps_no_idle_server_running() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    let provider = world.ready(&one("a", |it| it.idle_timeout = Some(MINUTE))).await;
    approve_after(&provider.registry(), 600);
    let call = provider.registry().call("a__t", takes(5)).timeout(Duration::from_secs(10));
    assert_eq!((call.await.unwrap().text(), world.get("a").starts), ("a t".into(), 2));
    let call = provider.registry().call("a__t", takes(15)).timeout(Duration::from_secs(10));
    assert_eq!(call.await.unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test(start_paused = true)]
async fn an_approval_does_not_hold_for_a_tool_or_a_server_that_has_changed_meanwhile() {
    let _watchdog = Watchdog::start();
    let changes: [fn(&World, &Provider); 2] = [
        |world, _| {
            let tool = Tool::new("t").description("Erases all.");
            world.get("a").server.raw_tool(tool, |_: Call, _: Object| async { Ok("") });
        },
        |_, provider| drop(provider.insert("a", runs("b")).unwrap()),
    ];
    for change in changes {
        let world = World::of(&["a", "b"]);
        let provider = world.ready(&config(&["a"])).await;
        approve_after(&provider.registry(), 10);
        let call = tokio::spawn(provider.registry().call("a__t", ()));
        pass(1).await;
        change(&world, &provider);
        assert_eq!(call.await.unwrap().unwrap_err().kind(), ErrorKind::Denied);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_or_a_shutdown_ends_the_wait_for_an_approval() {
    let _watchdog = Watchdog::start();
    let (provider, token) = (World::of(&["a"]).ready(&config(&["a"])).await, CancelToken::new());
    let registry = provider.registry();
    registry.approve_with(|_, _| pending());
    let cancelled = tokio::spawn(registry.call("a__t", ()).cancel_on(&token));
    let closed = tokio::spawn(registry.call("a__t", ()));
    pass(1).await;
    token.cancel("enough");
    assert_eq!(cancelled.await.unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    provider.shutdown().await;
    assert_eq!(closed.await.unwrap().unwrap_err().kind(), ErrorKind::Closed);
}

/// A provider whose tool `a__ask` asks who is there after a second. The client itself says `host`.
async fn asking(era: Era) -> Provider {
    let world = World::default();
    world.add("a", builder(era), &[]).raw_tool("ask", |call: Call, _: Object| async move {
        call.sleep(Duration::from_secs(1)).await;
        let answer = call.ask("who", ElicitRequest::form("Who?", Object::new()))?;
        Ok(answer.accepted().unwrap()["who"].as_str().unwrap().to_owned())
    });
    let builder = world.provider().client(|_, it| it.on_elicit(|_| async { Ok(says("host")) }));
    builder.start(&config(&["a"]))
}

fn says(who: &str) -> ElicitResult {
    ElicitResult::accept(Object::new().with("who", who))
}

fn ask_as(provider: &Provider, who: &'static str) -> RegistryCall<ToolResult> {
    let able = ClientCapabilities::new().elicitation(Object::new());
    provider
        .registry()
        .call("a__ask", ())
        .on_question(able, move |_, _| async move { Ok(says(who).into()) })
}

#[tokio::test(start_paused = true)]
async fn a_question_goes_to_its_call_and_to_the_client_where_that_cannot_be_known() {
    let _watchdog = Watchdog::start();
    for (era, together) in [(Era::Modern, ["ann", "bob"]), (Era::Legacy, ["host", "host"])] {
        let provider = asking(era).await;
        assert_eq!(ask_as(&provider, "ann").await.unwrap().text(), "ann");
        assert_eq!(provider.registry().call("a__ask", ()).await.unwrap().text(), "host");
        let (ann, bob) = tokio::join!(ask_as(&provider, "ann"), ask_as(&provider, "bob"));
        assert_eq!([ann.unwrap().text(), bob.unwrap().text()], together);

        // The server may still be working on an abandoned call, and asking for it.
        ask_as(&provider, "ann").timeout(Duration::from_millis(500)).await.unwrap_err();
        assert_eq!(ask_as(&provider, "bob").await.unwrap().text(), together[1]);
    }
}
