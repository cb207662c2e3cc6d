//! The checker: it keeps the timeline, and gives each fact to the rules that it concerns.

use std::{
    collections::VecDeque,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use mcp_driver::internal::{Mutex, panic_message};
use mcp_session::Time;

#[cfg(feature = "http")]
use super::fleet::{FleetFact, FleetRules};
#[cfg(feature = "provider")]
use super::provider::{ProviderFact, ProviderRules};
use super::{
    child::ChildRules,
    client::ClientRules,
    fact::{ChildFact, ClientFact, ServerFact},
    ruling::Ruling,
    server::ServerRules,
    stack::{StackFact, StackRules},
    timeline::{Fact, Timeline},
    verdict::{Guarantee, Violation},
};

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
    stack: Option<StackRules>,
    #[cfg(feature = "http")]
    fleet: Option<FleetRules>,
    #[cfg(feature = "provider")]
    provider: Option<ProviderRules>,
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
    ///
    /// # Errors
    ///
    /// If a guarantee has been broken.
    pub fn verdict(&self) -> Result<Timeline, Violation> {
        let state = self.0.lock();
        let timeline = Timeline(state.facts.iter().cloned().collect());
        match state.broken {
            Some((guarantee, reason)) => Err(Violation { guarantee, reason, timeline }),
            None => Ok(timeline),
        }
    }

    /// Runs something, and counts its panic as a violation.
    pub(crate) fn contain(&self, run: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
            self.panicked(panic_message(&*panic));
        }
    }

    pub(crate) fn panicked(&self, message: &str) {
        let now = self.0.lock().now;
        self.record(now, Fact::Panicked(message.into()));
    }

    /// Frees the timeline and all that is known of calls, which must have ended.
    pub(crate) fn forget(&self) {
        let mut state = self.0.lock();
        if state.broken.is_none() {
            state.facts = VecDeque::new();
            state.stack.iter_mut().for_each(StackRules::forget_calls);
            #[cfg(feature = "provider")]
            state.provider.iter_mut().for_each(ProviderRules::forget_calls);
        }
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.0.lock().broken.is_some()
    }

    pub(crate) fn record(&self, now: Time, fact: Fact) {
        let mut state = self.0.lock();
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
            #[cfg(feature = "provider")]
            Fact::Provider(ProviderFact::Starts) => self.provider = Some(ProviderRules::new()),
            #[cfg(feature = "provider")]
            Fact::Provider(fact) => {
                self.provider.iter_mut().try_for_each(|it| it.see(now, fact))?
            }
            #[cfg(feature = "provider")]
            Fact::Stack(StackFact::Simulator(fact)) if self.provider.is_some() => {
                self.provider.iter_mut().try_for_each(|it| it.see_simulator(now, fact))?;
            }
            #[cfg(feature = "http")]
            Fact::Fleet(FleetFact::Starts) => self.fleet = Some(FleetRules::default()),
            #[cfg(feature = "http")]
            Fact::Fleet(fact) => self.fleet.iter_mut().try_for_each(|it| it.see(now, fact))?,
            #[cfg(feature = "http")]
            Fact::Stack(StackFact::Simulator(fact)) if self.fleet.is_some() => {
                self.fleet.iter_mut().try_for_each(|it| it.see_simulator(now, fact))?;
            }
            Fact::Client(ClientFact::Starts(it)) => self.client = Some(ClientRules::new(it)),
            Fact::Child(ChildFact::Starts(it)) => self.child = Some(ChildRules::new(*it)),
            Fact::Server(ServerFact::Starts(it)) => self.server = Some(ServerRules::new(it)),
            Fact::Stack(StackFact::Starts(it)) => self.stack = Some(StackRules::new(*it)),
            Fact::Stack(fact) => self.stack.iter_mut().try_for_each(|it| it.see(now, fact))?,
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
        f.debug_struct("Checker").field("broken", &self.0.lock().broken).finish_non_exhaustive()
    }
}
