//! All the rules for a whole stack, and those about what is left at its end.

use mcp_session::Time;

use super::{
    calls::CallRules,
    child::ChildRules,
    conditions::Conditions,
    fact::{HostFact, SimulatorFact, StackFact, StackTerms, SystemFact},
    http::HttpRules,
    work::WorkRules,
};
use crate::{Guarantee, check::ruling::Ruling};

/// How many handlers the built-in server runs at once.
pub(crate) const CONCURRENCY: usize = 4;

pub(in crate::check) struct StackRules {
    conditions: Conditions,
    calls: CallRules,
    work: WorkRules,
    child: ChildRules,
    http: HttpRules,
    is_closed: bool,
}

impl StackRules {
    pub(in crate::check) fn new(terms: StackTerms) -> Self {
        let (calls, work, child, http) = Default::default();
        Self { conditions: Conditions::new(terms), calls, work, child, http, is_closed: false }
    }

    /// Forgets the calls and tasks, which must all have ended.
    pub(in crate::check) fn forget_calls(&mut self) {
        (self.calls, self.work) = Default::default();
    }

    pub(in crate::check) fn see(&mut self, now: Time, fact: &StackFact) -> Ruling {
        self.judge(now, fact)?;
        // A server whose handlers are all busy cannot answer a health check.
        let terms = self.conditions.terms;
        let may_be_busy = !terms.is_built_in || self.work.running() >= CONCURRENCY;
        if terms.checks_health && may_be_busy {
            self.judge(now, &SystemFact::Disturbed.into())?;
        }
        Ok(())
    }

    fn judge(&mut self, now: Time, fact: &StackFact) -> Ruling {
        self.conditions.see(now, fact);
        let now = &self.conditions;
        self.child.see(now, &self.work, fact)?;
        self.http.see(now, &self.work, fact)?;
        self.calls.see(now, fact)?;
        self.work.see(now, &self.calls, fact)?;
        match fact {
            StackFact::Host(HostFact::Closed) => {
                require!(now.is_closing && !self.is_closed, OrderedTeardown, "it closes unasked");
                self.is_closed = true;
            }
            StackFact::Host(HostFact::Ready | HostFact::Stopped | HostFact::Log) => {
                require!(!self.is_closed, OrderedTeardown, "something follows `Closed`");
            }
            StackFact::System(SystemFact::SinkMisled) => {
                return Err((Guarantee::LastWords, "the sink is given bytes out of order"));
            }
            StackFact::System(SystemFact::ReportMisleads) => {
                return Err((Guarantee::LastWords, "the report of a child's end is wrong"));
            }
            StackFact::Simulator(fact) => {
                let is_over = matches!(fact, SimulatorFact::Over { .. });
                require!(self.is_closed || !is_over, OrderedTeardown, "the close never ends");
                is_at_rest(fact)?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// The rules for what only the simulator knows, which hold for any stack.
pub(in crate::check) fn is_at_rest(fact: &SimulatorFact) -> Ruling {
    match *fact {
        SimulatorFact::LostWakeUp => {
            return Err((Guarantee::OneEnding, "a task has work to do and is not woken"));
        }
        SimulatorFact::Spins => {
            return Err((Guarantee::Bounded, "tasks wake each other without end"));
        }
        SimulatorFact::Quiet { timers } => {
            require!(timers == 0, Bounded, "a timer is left at rest");
        }
        SimulatorFact::Over { tasks, timers } => {
            require!(tasks + timers == 0, Bounded, "a task or a timer outlives the client");
        }
        SimulatorFact::Crowded { peak, allowed } => {
            require!(peak <= allowed, Bounded, "the heap passes the memory budget");
        }
        SimulatorFact::HeapKeepsGrowing { .. } => {
            return Err((Guarantee::Bounded, "calls leave memory behind"));
        }
        _ => {}
    }
    Ok(())
}
