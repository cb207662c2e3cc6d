//! OpenTelemetry's usual set-up on one thread, with exporters that keep everything.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use mcp_driver::{
    Call, Client, ClientBuilder, Era, InMemory, RpcError, Server, ServerBuilder, Stop,
    types::{ElicitResult, Implementation},
};
use mcp_testkit::VirtualRuntime;
use opentelemetry::{
    Context, KeyValue, baggage::BaggageExt, global, propagation::TextMapCompositePropagator,
    trace::TracerProvider,
};
use opentelemetry_sdk::{
    metrics::{InMemoryMetricExporter, SdkMeterProvider},
    propagation::{BaggagePropagator, TraceContextPropagator},
    trace::{InMemorySpanExporter, SdkTracerProvider, SpanData},
};
use serde_json::json;
use tracing::{Dispatch, level_filters::LevelFilter, subscriber::DefaultGuard};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt};

pub(super) const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

pub(super) struct Rig {
    _subscribed: DefaultGuard,
    /// With a single subscriber, tracing caches whether it is wanted from whichever thread comes first.
    _second: Dispatch,
    spans: InMemorySpanExporter,
    pub(super) meters: (SdkMeterProvider, InMemoryMetricExporter),
    _turn: MutexGuard<'static, ()>,
}

/// The provider of meters is global, so only one test at a time may record.
pub(super) fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Rig {
    pub(super) fn new() -> Self {
        Self::showing(LevelFilter::INFO)
    }

    /// The library's own spans and events are filtered at this level.
    pub(super) fn showing(ours: LevelFilter) -> Self {
        let (_turn, spans) = (take_turn(), InMemorySpanExporter::default());
        global::set_text_map_propagator(TextMapCompositePropagator::new(vec![
            Box::new(TraceContextPropagator::new()),
            Box::new(BaggagePropagator::new()),
        ]));
        let metrics = InMemoryMetricExporter::default();
        let meters = SdkMeterProvider::builder().with_periodic_exporter(metrics.clone()).build();
        global::set_meter_provider(meters.clone());
        let tracers = SdkTracerProvider::builder().with_simple_exporter(spans.clone()).build();
        let layer = tracing_opentelemetry::layer().with_tracer(tracers.tracer("test"));
        let filter = Targets::new().with_default(LevelFilter::INFO).with_target("mcp_driver", ours);
        let subscriber = tracing_subscriber::registry().with(filter).with(layer);
        let _second = Dispatch::new(tracing::subscriber::NoSubscriber::new());
        let _subscribed = tracing::subscriber::set_default(subscriber);
        Self { _subscribed, _second, spans, meters: (meters, metrics), _turn }
    }

    pub(super) fn spans(&self) -> Vec<SpanData> {
        self.spans.get_finished_spans().unwrap()
    }

    /// The kind and the name of the last span with this name, and of each of its ancestors.
    pub(super) fn lineage(&self, name: &str) -> Vec<String> {
        let spans = self.spans();
        let leaf = spans.iter().rfind(|span| span.name == name);
        let line = std::iter::successors(leaf, |child| {
            spans.iter().find(|it| {
                it.span_context.span_id() == child.parent_span_id
                    && it.span_context.trace_id() == child.span_context.trace_id()
            })
        });
        line.map(|span| format!("{:?} {}", span.span_kind, span.name)).collect()
    }
}

pub(super) fn by_key<'a>(all: impl IntoIterator<Item = &'a KeyValue>) -> BTreeMap<String, String> {
    all.into_iter().map(|it| (it.key.to_string(), it.value.to_string())).collect()
}

pub(super) fn server(settings: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Server {
    let server = settings(Server::builder(Implementation::new("test")).tasks()).build();
    server.raw_tool("whose", |_: Call, _: mcp_driver::Object| async {
        let _lookup = tracing::info_span!("lookup").entered();
        Ok(Context::current().baggage().get("user").map(ToString::to_string).unwrap_or_default())
    });
    server.raw_tool("ask", |cx: Call, ()| async move { Ok(cx.confirm("Sure?").await.to_string()) });
    server.raw_tool("job", |cx: Call, ()| async move {
        cx.require_task()?;
        drop(tracing::info_span!("work"));
        Err::<(), _>(Stop::error("no luck"))
    });
    server.raw_tool("slow", |cx: Call, ()| async move {
        cx.sleep(Duration::from_secs(3)).await;
        Ok("done")
    });
    server.raw_tool("refuse", |_: Call, ()| async { Err::<(), _>(Stop::error("not\ntoday")) });
    server.raw_tool("fail", |_: Call, ()| async { Ok("x".parse::<u8>()?.to_string()) });
    server.raw_tool("break", |_: Call, ()| async {
        Err::<(), _>(Stop::from(RpcError::internal("broken")))
    });
    server.raw_tool::<(), ()>("panic", |_: Call, ()| async { panic!("on purpose") });
    server
}

pub(super) fn client(era: Era) -> ClientBuilder {
    Client::builder().era(era).on_elicit(async |_| {
        drop(tracing::info_span!("person"));
        Ok(ElicitResult::accept(json!({})))
    })
}

pub(super) fn link(runtime: &VirtualRuntime, server: &Server) -> InMemory {
    let handle = runtime.handle();
    InMemory::new(server, move || handle.clone())
}
