//! What every part of one simulation shares.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_driver::{Server, internal::Mutex};
use mcp_proto::{Era, Version};
use mcp_session::{Exit, Time};

use super::scenario::Setup;
use crate::{
    Checker,
    check::{Fact, stack::StackFact},
    live::executor::{Executor, Handle},
};

/// The wall clock at the start of every simulation, so that dates on the wire are repeatable.
const UNIX_START: Duration = Duration::from_secs(1_800_000_000);

pub(super) struct World {
    pub(super) setup: Setup,
    pub(super) checker: Checker,
    pub(super) executor: Executor,
    /// The host's async runtime, and its threads, which outlive that.
    pub(super) host: Handle,
    pub(super) host_threads: Handle,
    /// Processes that wait for the simulator to give them a server, which only it can make.
    pub(super) boots: Mutex<Vec<Boot>>,
    /// What the system saw of each child whose report the host has yet to get.
    pub(super) reaped: Mutex<VecDeque<Reaped>>,
    /// Makes a line of the timeline from a fact.
    label: Box<dyn Fn(StackFact) -> Fact + Send + Sync>,
    activity: Arc<AtomicU64>,
    last_id: Arc<AtomicU64>,
}

pub(super) struct Boot {
    /// The runtime of the process.
    pub(super) runtime: Handle,
    pub(super) crash: Arc<dyn Fn() + Send + Sync>,
    pub(super) serve: Box<dyn FnOnce(Server) + Send>,
}

pub(super) struct Reaped {
    pub(super) signalled: Vec<mcp_session::Descendant>,
    pub(super) exit: Option<Exit>,
    /// The end of its stderr, if the host has read all of that.
    pub(super) tail: Option<Vec<u8>>,
}

impl World {
    pub(super) fn new(setup: Setup) -> Arc<Self> {
        let executor = Executor::new(UNIX_START);
        Arc::new(Self {
            setup,
            checker: Checker::new(),
            host: executor.new_runtime(),
            host_threads: executor.new_runtime(),
            executor,
            boots: Mutex::default(),
            reaped: Mutex::default(),
            label: Box::new(Fact::Stack),
            activity: Arc::default(),
            last_id: Arc::default(),
        })
    }

    /// The same world for the servers of one more client, whose facts get this label.
    #[cfg(feature = "provider")]
    pub(super) fn corner(
        &self,
        label: impl Fn(StackFact) -> Fact + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            setup: self.setup.clone(),
            checker: self.checker.clone(),
            executor: self.executor.clone(),
            host: self.host.clone(),
            host_threads: self.host_threads.clone(),
            boots: Mutex::default(),
            reaped: Mutex::default(),
            label: Box::new(label),
            activity: self.activity.clone(),
            last_id: self.last_id.clone(),
        })
    }

    pub(super) fn now(&self) -> Time {
        Time::ZERO + self.executor.elapsed()
    }

    pub(super) fn record(&self, fact: impl Into<StackFact>) {
        self.stir();
        self.checker.record(self.now(), (self.label)(fact.into()));
    }

    /// Records a fact about a provider or its user.
    #[cfg(feature = "provider")]
    pub(super) fn tell(&self, fact: crate::check::provider::ProviderFact) {
        self.stir();
        self.checker.record(self.now(), Fact::Provider(fact));
    }

    /// Records a fact about a fleet or its host.
    #[cfg(feature = "http")]
    pub(super) fn observe(&self, fact: crate::check::fleet::FleetFact) {
        self.stir();
        self.checker.record(self.now(), Fact::Fleet(fact));
    }

    /// Notes that something has happened, such as a byte moving, which a timeline does not show.
    pub(super) fn stir(&self) {
        self.activity.fetch_add(1, Relaxed);
    }

    /// A number that grows whenever something happens.
    pub(super) fn activity(&self) -> u64 {
        self.activity.load(Relaxed)
    }

    /// A number for a run or a question.
    pub(super) fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }
}

/// The revisions of one era, or of both.
pub(crate) fn versions(era: Option<Era>) -> Vec<Version> {
    Version::ALL.iter().copied().filter(|it| era.is_none_or(|era| it.era() == era)).collect()
}
