//! A line for each request: who sent it, what it asked for, and how it ended.

use std::sync::Arc;

use mcp_http::{Json, Outcome, Printable, Request};

pub(crate) struct AuditLog(Box<dyn Fn(String) + Send + Sync>);

impl AuditLog {
    pub(crate) fn new(write: impl Fn(String) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self(Box::new(write)))
    }

    /// Writes the line for an outcome, and hands that on.
    pub(crate) fn record(&self, request: &Request, outcome: Outcome) -> Outcome {
        let (user, id) = (request.principal().unwrap_or("-"), Json::from(request.id().cloned()));
        let what = request.name().unwrap_or(request.method());
        let line = format!("{user} #{id} {what}: {outcome}");
        // A client chooses its ids and names, and must not be able to forge a line with them.
        (self.0)(Printable::line(&line).to_string());
        outcome
    }
}
