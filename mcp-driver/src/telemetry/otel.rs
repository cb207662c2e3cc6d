//! All that uses OpenTelemetry's own API: trace context and histograms.

use std::{sync::OnceLock, time::Duration};

use mcp_proto::Object;
use mcp_session::telemetry::{Attributes, Role, put_context};
use opentelemetry::{
    Context, InstrumentationScope, KeyValue, global,
    metrics::Histogram,
    propagation::{Extractor, Injector},
    trace::TraceContextExt,
};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub(super) const IS_ON: bool = true;

/// The bounds of the buckets that the conventions advise, in seconds.
const BOUNDARIES: [f64; 14] =
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];

struct Carrier<T>(T);

impl Extractor for Carrier<&Object> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|(key, _)| key).collect()
    }
}

impl Injector for Carrier<Object> {
    fn set(&mut self, key: &str, value: String) {
        self.0.insert(key.to_owned(), value);
    }
}

/// The context that an operation is part of. It stands in for the operation's span if a filter keeps
/// that from OpenTelemetry, so that the trace has a gap and does not break.
#[derive(Clone)]
pub(super) struct Parent(Context);

impl Parent {
    /// Makes the context that a request brings the parent of its new span, and links the span that
    /// it displaces, such as that of an HTTP request. A sender that is in that trace already stays
    /// where it is.
    pub(super) fn adopt(span: &Span, context: &Object, role: Role) -> Self {
        let ambient = Context::current();
        if context.is_empty() {
            return Self(ambient);
        }
        let carrier = Carrier(context);
        let brought =
            global::get_text_map_propagator(|it| it.extract_with_context(&ambient, &carrier));
        let [near, far] = [&ambient, &brought].map(|it| it.span().span_context().clone());
        if role == Role::Sender && near.trace_id() == far.trace_id() {
            return Self(ambient);
        }
        // It fails only if no layer takes the span to OpenTelemetry.
        if span.set_parent(brought.clone()).is_ok() && near != far {
            span.add_link(near);
        }
        Self(brought)
    }

    /// Puts a span's context in the `_meta` of `params`, or this one if it has none.
    pub(super) fn inject(&self, span: &Span, params: &mut Object) {
        let (own, mut carrier) = (span.context(), Carrier(Object::new()));
        let context = if own.has_active_span() { &own } else { &self.0 };
        global::get_text_map_propagator(|it| it.inject_context(context, &mut carrier));
        put_context(params, &carrier.0);
    }

    pub(super) fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let _attached = self.0.clone().attach();
        work()
    }
}

/// Once a span has been entered, the layer takes no notice of its field `otel.name`.
pub(super) fn rename(span: &Span, name: String) {
    span.context().span().update_name(name);
}

/// Each is made at its first use, by the global provider of that time.
#[derive(Default)]
pub(super) struct Histograms {
    operations: [Lazy; 2],
    sessions: [Lazy; 2],
}

#[derive(Default)]
struct Lazy(OnceLock<Histogram<f64>>);

impl Histograms {
    pub(super) fn operation(&self, role: Role, took: Duration, attributes: Attributes) {
        let about = "The time from an MCP request to its response";
        self.operations[role as usize].record(role, "operation", about, took, attributes);
    }

    pub(super) fn session(&self, role: Role, took: Duration, attributes: Attributes) {
        let about = "The time for which an MCP session lasted";
        self.sessions[role as usize].record(role, "session", about, took, attributes);
    }
}

impl Lazy {
    fn record(
        &self,
        role: Role,
        of: &str,
        about: &'static str,
        took: Duration,
        labels: Attributes,
    ) {
        let histogram = self.0.get_or_init(|| {
            let side = if role == Role::Sender { "client" } else { "server" };
            let scope = InstrumentationScope::builder(env!("CARGO_PKG_NAME"))
                .with_version(env!("CARGO_PKG_VERSION"));
            global::meter_with_scope(scope.build())
                .f64_histogram(format!("mcp.{side}.{of}.duration"))
                .with_description(about)
                .with_unit("s")
                .with_boundaries(BOUNDARIES.into())
                .build()
        });
        let pair = |(key, value): (&'static str, String)| match super::span::number(key, &value) {
            Some(number) => KeyValue::new(key, number),
            None => KeyValue::new(key, value),
        };
        histogram.record(took.as_secs_f64(), &labels.into_iter().map(pair).collect::<Vec<_>>());
    }
}
