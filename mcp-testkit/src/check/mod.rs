//! The invariant checker. It sees only inputs and outputs, and uses no code of the machines.

/// Gives up on the trace, naming the guarantee and the reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $guarantee:ident, $reason:literal) => {
        let holds: bool = $condition;
        if !holds {
            return Err(($crate::Guarantee::$guarantee, $reason));
        }
    };
}

#[cfg(test)]
mod bad_traces;
mod child;
mod client;
mod fact;
#[cfg(test)]
mod search;
mod server;
mod verdict;

use std::{
    collections::VecDeque,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

pub(crate) use fact::*;
use mcp_session::Time;
pub use verdict::{Guarantee, Timeline, Violation};

use self::{child::ChildRules, client::ClientRules, server::ServerRules};
use crate::lock;

type Ruling = Result<(), (Guarantee, &'static str)>;

/// How many facts a timeline keeps.
const KEPT: usize = 2000;

/// Judges one client, and one server at a time, against the ten guarantees.
///
/// It is fed by a [`WatchedClient`](crate::WatchedClient) or a
/// [`WatchedServer`](crate::WatchedServer). Clones are the same checker.
#[derive(Clone, Default)]
pub struct Checker(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    client: Option<ClientRules>,
    child: Option<ChildRules>,
    server: Option<ServerRules>,
    facts: VecDeque<(Time, Fact)>,
    now: Time,
    broken: Option<(Guarantee, &'static str)>,
}

impl Checker {
    /// A checker that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a line of your own to the timeline.
    pub fn note(&self, now: Time, text: impl fmt::Display) {
        self.record(now, Fact::Note(text.to_string()));
    }

    /// The first guarantee that was broken, or else the latest 2,000 facts.
    pub fn verdict(&self) -> Result<Timeline, Violation> {
        let state = lock(&self.0);
        let timeline = Timeline(state.facts.iter().cloned().collect());
        match state.broken {
            Some((guarantee, reason)) => Err(Violation { guarantee, reason, timeline }),
            None => Ok(timeline),
        }
    }

    /// Runs something, and counts its panic as a violation.
    pub(crate) fn contain(&self, run: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
            self.panicked(crate::panic_text(&*panic));
        }
    }

    pub(crate) fn panicked(&self, message: &str) {
        let now = lock(&self.0).now;
        self.record(now, Fact::Panicked(message.into()));
    }

    pub(crate) fn is_broken(&self) -> bool {
        lock(&self.0).broken.is_some()
    }

    pub(crate) fn record(&self, now: Time, fact: Fact) {
        let mut state = lock(&self.0);
        if state.broken.is_some() {
            return;
        }
        state.now = now;
        state.broken = state.judge(now, &fact).err();
        if state.broken.is_some() || !fact.is_routine() {
            if state.facts.len() == KEPT {
                state.facts.pop_front();
            }
            state.facts.push_back((now, fact));
        }
    }
}

impl State {
    fn judge(&mut self, now: Time, fact: &Fact) -> Ruling {
        match fact {
            Fact::Client(ClientFact::Starts(it)) => self.client = Some(ClientRules::new(it)),
            Fact::Child(ChildFact::Starts(it)) => self.child = Some(ChildRules::new(*it)),
            Fact::Server(ServerFact::Starts(it)) => self.server = Some(ServerRules::new(it)),
            Fact::Client(fact) => self.client.iter_mut().try_for_each(|it| it.see(now, fact))?,
            Fact::Child(fact) => self.child.iter_mut().try_for_each(|it| it.see(now, *fact))?,
            Fact::Server(fact) => self.server.iter_mut().try_for_each(|it| it.see(now, fact))?,
            Fact::Panicked(_) => return Err((Guarantee::Repeatable, "something panicked")),
            Fact::Note(_) => {}
        }
        Ok(())
    }
}

impl fmt::Debug for Checker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker").field("broken", &lock(&self.0).broken).finish_non_exhaustive()
    }
}

/// Whether a machine that asks to be woken at `wake` will be by `deadline`.
fn wakes_by(wake: Option<Time>, deadline: Time) -> bool {
    let never = Time::ZERO + std::time::Duration::MAX;
    wake.unwrap_or(never) <= deadline
}

/// Catches a machine that keeps asking to be woken at a time that has come.
#[derive(Default)]
struct Spin {
    ticked: bool,
    count: u32,
}

impl Spin {
    fn rest(&mut self, now: Time, wake: Option<Time>) -> Ruling {
        let ticked = std::mem::take(&mut self.ticked);
        self.count = if wakes_by(wake, now) { self.count + u32::from(ticked) } else { 0 };
        require!(self.count < 64, Bounded, "a timer fires again and again without time passing");
        Ok(())
    }
}
