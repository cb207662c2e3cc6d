//! What stands in for `otel.rs` in a build without OpenTelemetry.

use std::time::Duration;

use mcp_proto::Object;
use mcp_session::telemetry::{Attributes, Role};
use tracing::Span;

pub(super) const IS_ON: bool = false;

pub(super) fn adopt(_: &Span, _: &Object, _: Role) {}

pub(super) fn inject(_: &Span, _: &mut Object) {}

pub(super) fn rename(_: &Span, _: String) {}

#[derive(Default)]
pub(super) struct Histograms(());

impl Histograms {
    pub(super) fn operation(&self, _: Role, _: Duration, _: Attributes) {}

    pub(super) fn session(&self, _: Role, _: Duration, _: Attributes) {}
}
