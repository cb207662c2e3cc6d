//! The rules for several replicas behind a balancer. They see what a host, the handlers and the store see.

#[cfg(test)]
mod bad_traces;
mod fact;
mod rules;
mod sessions;
mod tasks;
mod troubles;

pub(crate) use fact::{FleetFact, Seam, SessionFact, Status, Trouble};
pub(super) use rules::FleetRules;
