//! What stands in for `otel.rs` in a build without OpenTelemetry.

use std::time::Duration;

use mcp_proto::Object;
use mcp_session::telemetry::{Attributes, Role};
use tracing::Span;

pub(super) const IS_ON: bool = false;

#[derive(Clone)]
pub(super) struct Parent;

impl Parent {
    pub(super) fn adopt(_: &Span, _: &Object, _: Role) -> Self {
        Self
    }

    pub(super) fn inject(&self, _: &Span, _: &mut Object) {}

    pub(super) fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

pub(super) fn rename(_: &Span, _: String) {}

#[derive(Default)]
pub(super) struct Histograms(());

impl Histograms {
    pub(super) fn operation(&self, _: Role, _: Duration, _: Attributes) {}

    pub(super) fn session(&self, _: Role, _: Duration, _: Attributes) {}
}
