//! The rules that the driver relies on a transport, a runtime, a store and a bus to keep, as tests.
//!
//! ```
//! use mcp_testkit::{VirtualRuntime, contract::Contract, pair};
//!
//! let runtime = VirtualRuntime::new();
//! runtime.block_on(Contract::new().strict().transport(async |server| {
//!     let (near, far) = pair(runtime.handle(), 4096);
//!     (near, async move { server.serve(far).await })
//! }))?;
//!
//! Contract::new().strict().runtime(runtime.handle(), move |work| runtime.block_on(work))?;
//! # Ok::<(), mcp_testkit::contract::Breach>(())
//! ```

mod backpressure;
mod board;
mod change_bus;
mod far;
mod rule;
mod runtime;
mod seam;
mod session_store;
mod tap;
mod task_store;
mod transport;
mod trial;

use std::{sync::Arc, time::Duration};

pub use far::serve;
use mcp_driver::{
    BoxFuture, ChangeBus, Clock, Connector, Era, Runtime, Server, SessionStore, TaskStore,
};
pub use rule::{Breach, Rule};

/// The rules that [`Contract::strict`] adds.
const STRICT: [Rule; 5] =
    [Rule::ReadLimit, Rule::ServerLimits, Rule::Backpressure, Rule::ServerClose, Rule::Offload];

/// Checks a transport, a runtime, a store or a bus against each [`Rule`], and gives the first that it breaks.
#[derive(Clone, Debug)]
#[must_use]
pub struct Contract {
    patience: Duration,
    eras: Vec<Era>,
    skipped: Vec<Rule>,
    is_strict: bool,
}

impl Default for Contract {
    fn default() -> Self {
        let eras = vec![Era::Modern, Era::Legacy];
        Self { patience: Duration::from_secs(30), eras, skipped: Vec::new(), is_strict: false }
    }
}

impl Contract {
    /// The basic rules, in both eras. Call [`strict`](Self::strict) to add the rest.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the rules that bound what a peer or a handler can cost: [`Rule::ReadLimit`],
    /// [`Rule::ServerLimits`], [`Rule::Backpressure`], [`Rule::ServerClose`] and [`Rule::Offload`].
    ///
    /// A port should ask for them, and [`skip`](Self::skip) any that cannot apply, such as
    /// `ReadLimit` for a channel in memory. A skip holds whether it comes before this call or after.
    pub fn strict(mut self) -> Self {
        self.is_strict = true;
        self
    }

    /// Sets how long one step may take before it counts as hung. Default: 30 s.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Checks a transport in this era only.
    pub fn era(mut self, era: Era) -> Self {
        self.eras = vec![era];
        self
    }

    /// Leaves out a rule that cannot apply, such as [`Rule::Shutdown`] for a global executor.
    /// The other rules still need a link that opens and a handshake that arrives.
    pub fn skip(mut self, rule: Rule) -> Self {
        self.skipped.push(rule);
        self
    }

    /// Checks a transport, by running a real client against a real server over it.
    ///
    /// `open` is called afresh for each rule and era. It gives the client's connector, and a future
    /// that serves the [`Server`] at the other end. Dropping that future must cut its connections,
    /// which is how the server is made to die.
    ///
    /// For a server in a child process, have that program call [`serve`], ignore the `Server`, and
    /// give a future that does nothing.
    ///
    /// # Errors
    ///
    /// At the first rule that the transport breaks.
    pub async fn transport<C: Connector, F: Future>(
        &self,
        mut open: impl AsyncFnMut(Server) -> (C, F),
    ) -> Result<(), Breach> {
        for rule in self.among(transport::RULES) {
            for era in &self.eras {
                let far = far::Far::default();
                let (connector, serving) = open(far.server()).await;
                let trial =
                    trial::Trial::new(rule, *era, self.patience, self.left_out(), connector, far);
                trial.run(serving, transport::check(&trial, rule)).await?;
            }
        }
        Ok(())
    }

    /// Checks a runtime. This blocks, and keeps its own time, so that it can see a broken timer.
    ///
    /// `drive` must run the future that it is given to its end while the runtime runs its tasks,
    /// and then shut the runtime down. A closure that owns the runtime does so by dropping it.
    ///
    /// # Errors
    ///
    /// At the first rule that the runtime breaks.
    pub fn runtime(
        &self,
        runtime: impl Runtime,
        drive: impl FnOnce(BoxFuture<'static, ()>),
    ) -> Result<(), Breach> {
        runtime::check(
            Arc::new(runtime),
            self.among(runtime::RULES).collect(),
            self.patience,
            drive,
        )
    }

    /// Checks a store of tasks. `one` and `other` are what two replicas would have of the same store,
    /// and `runtime` keeps the time.
    ///
    /// The store need not be empty. A few records are left in it, which expire after two minutes.
    ///
    /// ```
    /// use mcp_driver::MemoryTaskStore;
    /// use mcp_testkit::{VirtualRuntime, contract::Contract};
    ///
    /// let (runtime, store) = (VirtualRuntime::new(), MemoryTaskStore::default());
    /// runtime.block_on(Contract::new().task_store(runtime.handle(), &store, &store))?;
    /// # Ok::<(), mcp_testkit::contract::Breach>(())
    /// ```
    ///
    /// # Errors
    ///
    /// At the first rule that the store breaks.
    pub async fn task_store(
        &self,
        runtime: impl Runtime,
        one: &dyn TaskStore,
        other: &dyn TaskStore,
    ) -> Result<(), Breach> {
        for seam in self.seams(runtime, task_store::RULES) {
            task_store::check(&seam, one, other).await?;
        }
        Ok(())
    }

    /// Checks a change bus. `one` and `other` are what two replicas would have of the same bus, and
    /// `runtime` keeps the time.
    ///
    /// It cannot cut the bus's connections, so test for yourself that a listener then ends.
    ///
    /// # Errors
    ///
    /// At the first rule that the bus breaks.
    pub async fn change_bus(
        &self,
        runtime: impl Runtime,
        one: &dyn ChangeBus,
        other: &dyn ChangeBus,
    ) -> Result<(), Breach> {
        for seam in self.seams(runtime, change_bus::RULES) {
            change_bus::check(&seam, one, other).await?;
        }
        Ok(())
    }

    /// Checks a store of sessions. `one` and `other` are what two replicas would have of the same store,
    /// and `runtime` keeps the time. It waits for records to expire, which takes about half a second.
    ///
    /// The store need not be empty. A few records are left in it, which expire after two minutes.
    ///
    /// ```
    /// use mcp_driver::MemorySessionStore;
    /// use mcp_testkit::{VirtualRuntime, contract::Contract};
    ///
    /// let runtime = VirtualRuntime::new();
    /// let store = MemorySessionStore::new(runtime.handle());
    /// runtime.block_on(Contract::new().session_store(runtime.handle(), &store, &store))?;
    /// # Ok::<(), mcp_testkit::contract::Breach>(())
    /// ```
    ///
    /// # Errors
    ///
    /// At the first rule that the store breaks.
    pub async fn session_store(
        &self,
        runtime: impl Runtime,
        one: &dyn SessionStore,
        other: &dyn SessionStore,
    ) -> Result<(), Breach> {
        for seam in self.seams(runtime, session_store::RULES) {
            session_store::check(&seam, one, other).await?;
        }
        Ok(())
    }

    fn seams(&self, runtime: impl Runtime, rules: &[Rule]) -> Vec<seam::Seam> {
        let clock = Clock::new(Arc::new(runtime));
        self.among(rules).map(|rule| seam::Seam::new(rule, &clock, self.patience)).collect()
    }

    fn among(&self, rules: &[Rule]) -> impl Iterator<Item = Rule> {
        let left_out = self.left_out();
        rules.iter().copied().filter(move |rule| !left_out.contains(rule))
    }

    fn left_out(&self) -> Vec<Rule> {
        let unasked = STRICT.iter().filter(|_| !self.is_strict);
        self.skipped.iter().chain(unasked).copied().collect()
    }
}
