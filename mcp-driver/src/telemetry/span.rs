//! The spans of operations, and the event of a failure, as `tracing` has them.

use mcp_session::telemetry::{Attributes, Ending, Fault, Operation, Role, Severity};
use tracing::{Level, Span, field::Empty};

/// A program that asks for OpenTelemetry gets its spans through the usual filter.
const LEVEL: Level = if super::otel::IS_ON { Level::INFO } else { Level::DEBUG };

/// What a span is of.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "server"), expect(dead_code))]
pub(crate) enum Kind {
    /// A client makes a call.
    Call,
    /// A client answers a question.
    Answer,
    /// A server serves a request or a notification.
    Handle,
    /// A server asks a legacy client a question.
    Ask,
    /// A server runs a task's handler.
    Task,
}

impl Kind {
    pub(super) fn role(self) -> Role {
        match self {
            Self::Call | Self::Ask => Role::Sender,
            Self::Answer | Self::Handle | Self::Task => Role::Receiver,
        }
    }

    /// Programs filter by the targets and the names, and read `method` and `name`.
    pub(super) fn span(self, operation: &Operation, otel_name: &str) -> Span {
        let (method, name) = (operation.method.as_str(), operation.name.as_deref());
        macro_rules! span {
            ($target:literal, $name:literal, $kind:literal, $method:expr) => {
                tracing::span!(
                    target: $target,
                    LEVEL,
                    $name,
                    method = $method,
                    name,
                    "otel.name" = otel_name,
                    "otel.kind" = $kind,
                    "otel.status_code" = Empty,
                    "otel.status_description" = Empty,
                    "error.type" = Empty,
                    "gen_ai.operation.name" = Empty,
                    "gen_ai.prompt.name" = Empty,
                    "gen_ai.tool.call.arguments" = Empty,
                    "gen_ai.tool.call.result" = Empty,
                    "gen_ai.tool.name" = Empty,
                    "jsonrpc.request.id" = Empty,
                    "mcp.method.name" = Empty,
                    "mcp.protocol.version" = Empty,
                    "mcp.resource.uri" = Empty,
                    "mcp.session.id" = Empty,
                    "network.protocol.name" = Empty,
                    "network.transport" = Empty,
                    "rpc.response.status_code" = Empty,
                    "rpc.status_code" = Empty,
                    "server.address" = Empty,
                    "server.port" = Empty,
                )
            };
        }
        let shown = tracing::field::display(method);
        match self {
            Self::Call => span!("mcp_driver::client::call", "mcp.call", "client", shown),
            Self::Answer => span!("mcp_driver::client::handlers", "mcp.answer", "server", method),
            Self::Handle => span!("mcp_driver::server::connection", "mcp.handle", "server", method),
            Self::Ask => span!("mcp_driver::server::ask", "mcp.ask", "client", method),
            Self::Task => span!("mcp_driver::server::task_driver", "mcp.task", "internal", method),
        }
    }

    /// The event repeats the method and the name, since a filter may let it through without its span.
    pub(super) fn log(self, operation: &Operation, ending: &Ending) {
        let message = match self {
            Self::Call => "a call failed",
            Self::Answer | Self::Ask => "a question failed",
            Self::Handle => "a request failed",
            Self::Task => "a task failed",
        };
        macro_rules! event {
            ($level:ident) => {
                tracing::event!(
                    target: "mcp_driver::telemetry",
                    Level::$level,
                    method = %operation.method,
                    name = operation.name.as_deref(),
                    "error.type" = ending.fault.map(Fault::name),
                    cause = %ending.cause,
                    "{message}"
                )
            };
        }
        match ending.severity(operation, self.role()) {
            None => {}
            Some(Severity::Debug) => event!(DEBUG),
            Some(Severity::Info) => event!(INFO),
            Some(Severity::Warn) => event!(WARN),
        }
    }
}

/// Gives a span attributes, which are worked out only if it is enabled.
pub(super) fn record(span: &Span, attributes: impl FnOnce() -> Attributes) {
    if span.is_disabled() {
        return;
    }
    for (key, value) in attributes() {
        debug_assert!(span.has_field(key), "no span has the field {key}");
        match number(key, &value) {
            Some(number) => span.record(key, number),
            None => span.record(key, value),
        };
    }
}

/// The value of the one attribute that is no string.
pub(super) fn number(key: &str, value: &str) -> Option<i64> {
    (key == "server.port").then(|| value.parse().ok())?
}
