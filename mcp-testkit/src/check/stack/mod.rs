//! The rules for a whole stack. They see what its user, its handlers and the system can see.

#[cfg(test)]
mod bad_traces;
mod calls;
mod child;
mod conditions;
mod fact;
#[cfg_attr(not(feature = "http"), expect(dead_code))]
mod http;
mod rules;
mod work;

pub(crate) use conditions::TASK_TTL;
pub(crate) use fact::*;
#[cfg(feature = "http")]
pub(crate) use http::{DIAL_TIMEOUT, READ_TIMEOUT, SHUTDOWN_TIMEOUT};
pub(crate) use rules::CONCURRENCY;
pub(super) use rules::StackRules;
#[cfg(feature = "http")]
pub(super) use rules::is_at_rest;
