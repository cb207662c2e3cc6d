//! The tools themselves, as a user holds them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_driver::{
    Call, Canceller, Client, Delivery, Era, ErrorKind, Object, Runtime, Server, Version,
    types::{ElicitRequest, Implementation, Tool},
};
use mcp_testkit::{Act, Campaign, Failure, Fault, Op, Peer, Scenario, Setup, VirtualRuntime, pair};

/// A campaign against a handler that asks for consent, and charges before that or after.
fn charging_campaign(charges_first: bool, seed: u64) -> Result<(), Failure> {
    Campaign::new().seed(seed).cases(60).run(|script| {
        let charges = Arc::new(AtomicUsize::new(0));
        let (server, ledger) = (Server::new("shop", "1"), charges.clone());
        server.raw_tool(Tool::new("charge"), move |call: Call, _: Object| {
            let ledger = ledger.clone();
            async move {
                ledger.fetch_add(usize::from(charges_first), Relaxed);
                call.ask("sure", ElicitRequest::new("Sure?").requested_schema(Object::new()))?;
                ledger.fetch_add(usize::from(!charges_first), Relaxed);
                call.sleep(Duration::from_secs(1)).await;
                Ok("charged")
            }
        });
        let scenario = Scenario::from_script_with(script, &[Op::tool("charge", Object::new())]);
        let run = scenario.run_against(move || server.clone())?;
        run.ensure(charges.load(Relaxed) <= run.outcomes().len(), "charged twice")
    })
}

#[test]
fn campaign_passes_a_sound_handler() {
    charging_campaign(false, 0).unwrap();
}

#[test]
fn campaign_shrinks_a_handlers_bug_to_one_call_and_replays_it() {
    let failure = charging_campaign(true, 0).unwrap_err();
    assert_eq!(Scenario::from_script(failure.script()).ops.len(), 1, "{failure}");
    assert!(failure.to_string().starts_with("charged twice\n"), "{failure}");
    let again = charging_campaign(true, failure.seed()).unwrap_err();
    assert_eq!(again.to_string(), failure.to_string());
}

#[test]
fn a_handler_that_panics_fails_the_run_unless_that_is_allowed() {
    let run = |allowed| {
        let mut setup = Setup::default();
        setup.handlers_may_panic = allowed;
        Scenario::new(setup, [Op::tool("fall", Object::new())]).run_against(|| {
            let server = Server::new("s", "1");
            server.raw_tool("fall", async |_: Call, _: Object| -> Result<(), _> {
                panic!("on purpose")
            });
            server
        })
    };
    assert!(run(false).unwrap_err().to_string().contains("handlers_may_panic"));
    assert!(run(true).unwrap().outcomes()[0].as_ref().is_err_and(|error| error.rpc().is_some()));
}

#[test]
fn campaign_passes_a_server_of_one_era_once_the_setup_names_it() {
    let campaign = |era| {
        Campaign::new().cases(30).run(|script| {
            let mut scenario = Scenario::from_script(script);
            scenario.setup.server_era = era;
            let modern =
                || Server::builder(Implementation::new("s")).versions([Version::V2026_07_28]);
            Ok(scenario.run_against(move || modern().build())?)
        })
    };
    campaign(Some(Era::Modern)).unwrap();
    assert!(campaign(None).unwrap_err().to_string().contains("a call to a sound server fails"));
}

#[test]
fn call_in_a_scenario_keeps_its_own_deadline_and_may_be_repeated() {
    let slow = Op::tool("echo", Object::new().with("ms", 5000));
    let second = Duration::from_secs(1);
    let calls = [slow.clone().timeout(second / 2), slow.clone().repeatable(), slow];
    let ops = calls.into_iter().chain([Op::Wait(second), Op::Inject(Fault::Exit(1))]);
    let run = Scenario::new(Setup::default(), ops).run().unwrap();
    let kinds: Vec<_> =
        run.outcomes().iter().map(|it| it.as_ref().err().map(|it| it.kind())).collect();
    assert_eq!(kinds, [Some(ErrorKind::Timeout), None, Some(ErrorKind::Disconnected)]);
}

#[test]
fn timeout_takes_virtual_time_and_the_peer_sees_its_cancellation() {
    let runtime = VirtualRuntime::new();
    let late = [Act::Wait(Duration::from_secs(61)), Act::Reply(Object::new())];
    let peer = Peer::new(Version::V2026_07_28).on("tools/call", late);
    let client = Client::builder().build(peer.connector(runtime.handle()));
    let error = runtime.block_on(client.call_tool("t", ())).unwrap_err();
    assert_eq!((error.kind(), runtime.elapsed().as_secs()), (ErrorKind::Timeout, 60));
    runtime.block_on(client.close());
    assert!(peer.received().last().unwrap().to_string().contains("notifications/cancelled"));
}

#[test]
fn call_to_a_peer_that_stopped_reading_is_not_sent() {
    let runtime = VirtualRuntime::new();
    let peer =
        Peer::new(Version::V2025_11_25).on("ping", [Act::StopReading, Act::Reply(Object::new())]);
    let client = Client::builder().build(peer.connector(runtime.handle()));
    runtime.block_on(client.ping()).unwrap();
    assert_eq!(runtime.block_on(client.ping()).unwrap_err().delivery(), Delivery::NotSent);
}

#[test]
fn peer_plays_a_client_to_a_server() {
    let runtime = VirtualRuntime::new();
    let ping = Act::Write(b"{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"ping\"}".into());
    let peer = Peer::new(Version::V2025_11_25).at_start([ping, Act::HangUp]);
    runtime.block_on(Server::new("s", "1").serve(peer.connector(runtime.handle()))).unwrap();
    assert_eq!(peer.received()[0].to_string(), r#"{"jsonrpc":"2.0","id":"a","result":{}}"#);
}

#[test]
fn dropping_the_runtime_fails_a_call_over_a_pair() {
    let (runtime, server) = (VirtualRuntime::new(), Server::new("s", "1"));
    server.raw_tool(Tool::new("t"), |_: Call, _: Object| std::future::pending::<Result<&str, _>>());
    let (near, far) = pair(runtime.handle(), 3);
    runtime.handle().spawn(Box::pin(async move { drop(server.serve(far).await) }));
    let client = runtime.block_on(Client::connect(near)).unwrap();
    let mut call = client.call_tool("t", ());
    let mut cx = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(std::pin::Pin::new(&mut call).poll(&mut cx).is_pending());
    drop(runtime);
    let error = VirtualRuntime::new().block_on(call).unwrap_err();
    assert_eq!(error.cancellation().unwrap().by, Canceller::Runtime);
}

#[test]
#[should_panic(expected = "every task waits for ever")]
fn hang_on_the_virtual_runtime_is_a_panic() {
    VirtualRuntime::new().block_on(std::future::pending::<()>());
}

#[test]
fn peer_answers_by_the_first_pattern_that_matches_and_each_has_its_own_turns() {
    let reply = |text: &str| [Act::Reply(mcp_driver::types::ToolResult::from(text).into())];
    let json = |text: &str| text.parse::<mcp_driver::Json>().unwrap();
    let deep = json(r#"{"name":"a","arguments":{"n":[1]}}"#);
    let peer = Peer::new(Version::V2025_11_25)
        .on_matching("tools/call", deep.clone(), reply("first"))
        .on_matching("tools/call", json(r#"{"name":"a"}"#), reply("any a"))
        .on_matching("tools/call", deep, reply("later"));
    let runtime = VirtualRuntime::new();
    let client = Client::builder().build(peer.connector(runtime.handle()));
    let call = |name, it| runtime.block_on(client.call_tool(name, json(it))).map(|it| it.text());
    let arguments = [r#"{"m":0,"n":[1]}"#, r#"{"n":[1,2]}"#, "{}", r#"{"n":[1]}"#, r#"{"n":[1]}"#];
    let texts = arguments.map(|it| call("a", it).unwrap());
    assert_eq!(texts, ["first", "any a", "any a", "later", "later"]);
    assert!(call("b", "{}").unwrap_err().to_string().contains("no script matches"));
}

#[test]
fn peer_fails_to_start_and_closes_slowly() {
    let (runtime, delay) = (VirtualRuntime::new(), Duration::from_secs(3));
    let peer = Peer::new(Version::V2025_11_25).failing_to_start(1, "no node").closing_after(delay);
    let client = Client::builder().build(peer.connector(runtime.handle()));
    let error = runtime.block_on(client.ping()).unwrap_err();
    assert_eq!((error.kind(), peer.links()), (ErrorKind::Connect, 0));
    assert!(error.to_string().contains("no node"), "{error}");
    runtime.block_on(client.ping()).unwrap();
    let before = runtime.elapsed();
    runtime.block_on(client.close());
    assert_eq!(runtime.elapsed() - before, delay);
}

#[test]
fn peer_declares_what_it_has_scripts_for() {
    let declared = |version, methods: &[&str]| {
        let peer = methods.iter().fold(Peer::new(version), |peer, method| peer.on(method, []));
        let runtime = VirtualRuntime::new();
        let client = runtime.block_on(Client::connect(peer.connector(runtime.handle()))).unwrap();
        Object::from(client.server().unwrap().capabilities.clone()).to_string()
    };
    for version in [Version::V2025_06_18, Version::V2026_07_28] {
        assert_eq!(declared(version, &[]), "{}");
        assert_eq!(
            declared(version, &["tools/list", "prompts/get"]),
            r#"{"tools":{},"prompts":{}}"#
        );
        assert_eq!(
            declared(version, &["resources/subscribe", "completion/complete", "logging/setLevel"]),
            r#"{"resources":{"subscribe":true},"completions":{},"logging":{}}"#
        );
    }
}
