//! Spans, events and histograms. What they say is decided in `mcp_session::telemetry`.
//!
//! Each place that could begin a [`Trace`] first asks [`is_observed`], which is all that a program
//! without a subscriber pays.

#[cfg_attr(any(not(feature = "opentelemetry-0_33"), target_family = "wasm"), path = "no_otel.rs")]
mod otel;
mod recorder;
mod span;
mod trace;

use tracing::{level_filters::LevelFilter, subscriber::NoSubscriber};

pub(crate) use self::{
    recorder::Recorder,
    span::Kind,
    trace::{Trace, around},
};

/// Whether this thread has a subscriber that wants anything.
#[inline]
pub(crate) fn is_observed() -> bool {
    LevelFilter::current() != LevelFilter::OFF && has_subscriber()
}

#[cold]
fn has_subscriber() -> bool {
    tracing::dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}
