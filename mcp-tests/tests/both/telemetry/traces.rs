//! Which span is whose parent, and what each says.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_blocking::Wait;
use mcp_driver::{Command, Era, InMemory, Object, ServerProxy, Started, Tokio};
use mcp_http::{
    Endpoint, HttpConnector,
    server::{HttpServer, Listener},
};
use mcp_provider::{
    Provider,
    config::{Config, ServerConfig, Stdio},
};
use mcp_testkit::{Campaign, Op, Scenario, VirtualRuntime, Watchdog};
use opentelemetry::{Context, KeyValue, baggage::BaggageExt, trace::SpanKind};
use opentelemetry_sdk::trace::SpanData;
use serde_json::json;
use tracing::{Instrument, Subscriber, info_span, level_filters::LevelFilter, span};
use tracing_subscriber::layer::{self, Layer, SubscriberExt};

use super::rig::*;
use crate::virtual_time::{connect, pass};

const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";

fn find(spans: &[SpanData], kind: SpanKind, name: &str) -> SpanData {
    spans.iter().rfind(|it| it.span_kind == kind && it.name == name).expect(name).clone()
}

#[test]
fn one_trace_leads_from_a_host_through_a_bridge_to_a_server_with_its_baggage() {
    for (front, back) in ERAS.into_iter().flat_map(|front| ERAS.map(|back| (front, back))) {
        let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
        let bridge = ServerProxy::builder().one_client(true).client(move |it| it.era(back));
        let bridge = bridge.build(link(&runtime, &server(|it| it)));
        let bridge = runtime.block_on(bridge.into_transparent()).unwrap();
        let handle = runtime.handle();
        let host = Provider::builder(runtime.handle(), move |_| {
            let handle = handle.clone();
            Ok(InMemory::new(&bridge, move || handle.clone()))
        });
        let config = Config::default().with("s", ServerConfig::new(Stdio::new("unused")));
        let host = host.client(move |_, it| it.era(front)).start(&config);
        runtime.block_on(host.wait_all(Duration::MAX)).unwrap();

        let turn = {
            let _user = Context::new().with_baggage([KeyValue::new("user", "ann")]).attach();
            info_span!("turn")
        };
        let name = mcp_provider::tool_name("s", "whose");
        let result = runtime.block_on(host.registry().call(&name, ()).instrument(turn));
        assert_eq!(result.unwrap().text(), "ann");
        pass(&runtime, 1);
        let hop = ["Server tools/call whose", "Client tools/call whose"];
        let expected = [&["Internal lookup"][..], &hop, &hop, &["Internal turn"]].concat();
        assert_eq!(rig.lineage("lookup"), expected, "{front:?} and {back:?}");
    }
}

#[test]
fn the_answer_to_a_question_is_in_the_trace_of_its_call() {
    for era in ERAS {
        let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
        let client = connect(&runtime, &server(|it| it), client(era));
        let result = runtime.block_on(client.call_tool("ask", ()).instrument(info_span!("turn")));
        assert_eq!(result.unwrap().text(), "true");
        pass(&runtime, 1);
        let mut expected = vec!["Internal person", "Server elicitation/create"];
        if era == Era::Legacy {
            expected.extend(["Client elicitation/create", "Server tools/call ask"]);
        }
        expected.extend(["Client tools/call ask", "Internal turn"]);
        assert_eq!(rig.lineage("person"), expected);
    }
}

#[test]
fn a_task_is_in_the_trace_that_started_it_and_its_polls_in_that_of_who_waits() {
    let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
    let client = connect(&runtime, &server(|it| it), client(Era::Modern));
    let started = runtime.block_on(client.start_tool("job", ()).instrument(info_span!("turn")));
    let Ok(Started::Task(task)) = started else { panic!("{started:?}") };
    runtime.block_on(client.join_task(&task.task_id).instrument(info_span!("later"))).unwrap();
    pass(&runtime, 1);
    let expected =
        ["Internal work", "Internal tools/call job", "Client tools/call job", "Internal turn"];
    assert_eq!(rig.lineage("work"), expected);
    let spans = rig.spans();
    let [poll, wait] = [SpanKind::Server, SpanKind::Client].map(|it| find(&spans, it, "tasks/get"));
    assert_eq!(poll.parent_span_id, wait.span_context.span_id());
    assert_eq!(
        wait.parent_span_id,
        find(&spans, SpanKind::Internal, "later").span_context.span_id()
    );
    let task = find(&spans, SpanKind::Internal, "tools/call job");
    assert_eq!(task.status, opentelemetry::trace::Status::error("no luck"));
}

#[test]
fn the_polls_of_a_call_that_becomes_a_task_are_in_its_trace() {
    let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
    let client = connect(&runtime, &server(|it| it), client(Era::Modern));
    runtime.block_on(client.call_tool("job", ()).instrument(info_span!("turn"))).unwrap();
    let expected = ["Server tasks/get", "Client tools/call job", "Internal turn"];
    assert_eq!(rig.lineage("tasks/get"), expected);
}

#[test]
fn a_trace_stays_whole_if_a_filter_leaves_the_librarys_spans_out() {
    for era in ERAS {
        let (rig, runtime) = (Rig::showing(LevelFilter::WARN), VirtualRuntime::new());
        let client = connect(&runtime, &server(|it| it), client(era));
        let tasks = (era == Era::Modern).then_some(("job", "work"));
        for (tool, leaf) in [("whose", "lookup"), ("ask", "person")].into_iter().chain(tasks) {
            runtime.block_on(client.call_tool(tool, ()).instrument(info_span!("turn"))).unwrap();
            pass(&runtime, 1);
            let expected = [&*format!("Internal {leaf}"), "Internal turn"];
            assert_eq!(rig.lineage(leaf), expected, "{era:?}");
        }
    }
}

#[test]
fn a_context_that_is_set_by_hand_stands_and_a_broken_one_is_ignored() {
    let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
    let client = connect(&runtime, &server(|it| it), client(Era::Modern));
    let served = |call: mcp_driver::CallFuture<Object>| {
        runtime.block_on(call).unwrap();
        find(&rig.spans(), SpanKind::Server, "tools/list")
    };
    let list = || client.request("tools/list", ());
    let span = served(list().meta("traceparent", PARENT).meta("tracestate", "a=b"));
    assert_eq!(span.parent_span_id.to_string(), "00f067aa0ba902b7");
    assert_eq!(span.span_context.trace_state().header(), "a=b");
    let span = served(client.request("tools/list", json!({ "_meta": { "traceparent": PARENT } })));
    assert_eq!(span.span_context.trace_id().to_string(), &PARENT[3..35]);
    for broken in [json!("00-\u{1b}"), json!(7), json!("0".repeat(100_000))] {
        assert!(!served(list().meta("traceparent", broken)).parent_span_is_remote);
    }
}

#[test]
fn a_blocking_client_sends_the_context_of_its_callers_thread_to_a_child() {
    let (_watchdog, rig) = (Watchdog::start(), Rig::new());
    let command = Command::new(env!("CARGO_BIN_EXE_showcase")).arg("smol");
    let client = mcp_blocking::Client::connect(mcp_blocking::child(command)).unwrap();
    let call = client.request("example/reverse", json!({ "name": "x" }));
    let echo = info_span!("turn").in_scope(|| call.wait()).unwrap();
    assert_eq!(rig.lineage("example/reverse"), ["Client example/reverse", "Internal turn"]);
    let span = find(&rig.spans(), SpanKind::Client, "example/reverse");
    let (trace, id) = (span.span_context.trace_id(), span.span_context.span_id());
    assert_eq!(echo["trace"], &*format!("00-{trace}-{id}-01"));
    assert_eq!(by_key(&span.attributes)["network.transport"], "pipe");
}

#[test]
fn spans_over_http_have_the_conventional_attributes_and_content_only_on_request() {
    for (era, captures) in ERAS.into_iter().flat_map(|era| [(era, false), (era, true)]) {
        let (_watchdog, rig) = (Watchdog::start(), Rig::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (port, version) = runtime.block_on(async {
            let http =
                HttpServer::new(&server(|it| it.capture_content(captures)), Tokio::current());
            let listener = Listener::tokio(0).unwrap();
            let port = listener.local_addr().unwrap().port();
            tokio::spawn(async move { http.serve(listener).await });
            let endpoint = Endpoint::new(&format!("http://127.0.0.1:{port}/mcp")).unwrap();
            let client =
                client(era).capture_content(captures).build(HttpConnector::tokio(endpoint));
            client.call_tool("whose", json!({ "key": "secret" })).await.unwrap();
            let version = client.server().unwrap().version;
            client.close().await;
            (port.to_string(), version)
        });
        drop(runtime);
        let spans = rig.spans();
        let [sent, served] =
            [SpanKind::Client, SpanKind::Server].map(|it| find(&spans, it, "tools/call whose"));
        assert_eq!(served.parent_span_id, sent.span_context.span_id());
        let [sent, served] = [sent, served].map(|it| by_key(&it.attributes));
        assert_eq!([&sent["server.address"], &sent["server.port"]], ["127.0.0.1", &port]);
        for (key, value) in [
            ("method", "tools/call"),
            ("name", "whose"),
            ("mcp.method.name", "tools/call"),
            ("mcp.protocol.version", version.as_str()),
            ("gen_ai.tool.name", "whose"),
            ("gen_ai.operation.name", "execute_tool"),
            ("network.transport", "tcp"),
            ("network.protocol.name", "http"),
            ("jsonrpc.request.id", served["jsonrpc.request.id"].as_str()),
        ] {
            assert_eq!([&sent[key], &served[key]], [value; 2], "{key}");
        }
        for side in [&sent, &served] {
            let arguments = side.get("gen_ai.tool.call.arguments").map(String::as_str);
            assert_eq!(arguments, captures.then_some(r#"{"key":"secret"}"#));
            assert_eq!(side.contains_key("gen_ai.tool.call.result"), captures);
            assert_eq!(side.contains_key("mcp.session.id"), captures && era == Era::Legacy);
        }
        assert_eq!(sent.get("mcp.session.id"), served.get("mcp.session.id"));
        assert_eq!(format!("{spans:?}").contains("secret"), captures);
        let sessions = super::histograms::points(&rig, "mcp.server.session.duration");
        assert_eq!(sessions.len(), usize::from(era == Era::Legacy), "{sessions:?}");
    }
}

#[test]
fn names_that_a_client_makes_up_name_no_span() {
    let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
    let client = connect(&runtime, &server(|it| it), client(Era::Modern));
    for number in 0..20 {
        runtime.block_on(client.call_tool(&format!("tool{number}"), ())).unwrap_err();
        runtime.block_on(client.request(&format!("method{number}"), ())).unwrap_err();
    }
    let names: BTreeSet<_> = rig.spans().into_iter().map(|it| it.name).collect();
    assert_eq!(Vec::from_iter(names), ["_OTHER", "server/discover", "tools/call"]);
    let last = find(&rig.spans(), SpanKind::Server, "tools/call");
    assert_eq!(by_key(&last.attributes)["gen_ai.tool.name"], "tool19");
}

#[test]
fn notifications_that_a_client_makes_up_crowd_out_no_tool() {
    let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
    let server = server(|it| it.on_notification(async |_| ()));
    let flood = connect(&runtime, &server, client(Era::Legacy));
    for number in 0..100 {
        runtime.block_on(flood.notify(&format!("made/up{number}"), ())).unwrap();
    }
    pass(&runtime, 1);
    let is_made_up =
        |it: &&SpanData| it.span_kind == SpanKind::Server && it.name.starts_with("made/");
    assert_eq!(rig.spans().iter().filter(is_made_up).count(), 64);
    runtime.block_on(flood.call_tool("whose", ())).unwrap();
    find(&rig.spans(), SpanKind::Server, "tools/call whose");
}

/// Counts the spans that have begun, and those that are open.
struct Census(Arc<[AtomicI64; 2]>);

impl<S: Subscriber> Layer<S> for Census {
    fn on_new_span(&self, _: &span::Attributes<'_>, _: &span::Id, _: layer::Context<'_, S>) {
        self.0.iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
    }

    fn on_close(&self, _: span::Id, _: layer::Context<'_, S>) {
        self.0[1].fetch_sub(1, Relaxed);
    }
}

#[test]
fn under_faults_the_guarantees_hold_with_a_subscriber_and_every_span_ends() {
    let _rig = Rig::new();
    let requests = ["whose", "ask", "job", "slow", "fail"].map(|it| Op::tool(it, Object::new()));
    let counts = Arc::<[AtomicI64; 2]>::default();
    let tracers = opentelemetry_sdk::trace::SdkTracerProvider::builder().build();
    let campaign = Campaign::new().cases(60).run(|script| {
        let tracer = opentelemetry::trace::TracerProvider::tracer(&tracers, "test");
        let subscriber = tracing_subscriber::registry()
            .with(tracing_opentelemetry::layer().with_tracer(tracer))
            .with(Census(counts.clone()));
        let _subscribed = tracing::subscriber::set_default(subscriber);
        let run = Scenario::from_script_with(script, &requests).run_against(|| server(|it| it))?;
        run.ensure(counts[1].load(Relaxed) == 0, "a span is still open")
    });
    campaign.unwrap();
    assert!(counts[0].load(Relaxed) > 300, "{counts:?}");
}
