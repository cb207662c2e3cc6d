//! Spans, events, trace context and histograms.

mod cost;
mod failures;
mod histograms;
mod rig;
mod traces;
