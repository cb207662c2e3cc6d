//! Several replicas of one HTTP server with no affinity, and one client of them.
//!
//! The `balancer` sends each request to the next of the `replicas`. Each of those runs a `program`, and
//! reaches what they share through `seams` that can be slow or fail. The client is modern, or has
//! a `legacy` session.

mod balancer;
mod decode;
mod host;
mod legacy;
mod op;
mod program;
mod replicas;
mod run;
mod seams;
mod stack;

pub(in crate::sim) use op::{FleetOp, Terms};
pub(in crate::sim) use stack::FleetStack;
