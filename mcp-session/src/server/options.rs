//! The settings of a server, and what it offers.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use mcp_proto::{
    MemoryBudget, Object, SKILLS_EXTENSION, Stamp, TASKS_EXTENSION, Version, meta,
    types::{CacheScope, Feature, Implementation, ServerCapabilities},
};

use super::key::StateKey;

/// The settings of a server, which all its sessions share. `Duration::MAX` turns a deadline off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub(super) info: Implementation,
    pub(super) stamp: Stamp,
    /// The secret that signs `requestState`.
    pub state_key: StateKey,
    /// How to use the server, for a model to read.
    pub instructions: Option<String>,
    /// The revisions that it speaks. Default: all.
    pub versions: Vec<Version>,
    /// Capabilities beside those that follow from its [`Offer`], such as extensions.
    pub capabilities: ServerCapabilities,
    /// The memory that all sessions with these settings may hold for their clients. Default: 512 MiB.
    pub memory_budget: MemoryBudget,
    /// The most calls and subscriptions on one connection. Default: 1,024.
    pub max_in_flight: usize,
    /// The most handlers that run at once for one connection. Others wait. Default: 256.
    pub max_concurrency: usize,
    /// The most input rounds of a legacy call or a task. Default: 16.
    pub max_rounds: u32,
    /// For one run of a handler. Default: 1 h.
    pub call_timeout: Duration,
    /// For the client to answer a round of questions. Default: 1 h.
    pub input_timeout: Duration,
    /// For a cancelled handler to return before it is dropped. Default: 1 s.
    pub cancel_grace: Duration,
    /// For the calls in flight to finish at the end of input or on shutdown. Default: 10 s.
    pub shutdown_timeout: Duration,
    /// The most items on one page of a list. Default: 1,000.
    pub page_size: usize,
    /// How long a client may cache lists and discovery. Default: not at all.
    pub cache_ttl: Duration,
    /// Who may share a cached list. Default: private.
    pub cache_scope: CacheScope,
    /// How long a task may run and is kept. Default: 1 h.
    pub task_ttl: Duration,
    /// How long a client should leave between polls of a task. Default: 0.5 s.
    pub task_poll_interval: Duration,
    /// How long a task stays `working` after the replica that runs its handler has died. Set it, to
    /// 15 s for example, if replicas share the store. It is at least 1 s. Default: no lease is kept.
    pub task_lease: Duration,
    /// The most bytes that the JSON of a task's record may have in its store. Default: any number.
    #[doc(hidden)]
    pub max_task_size: usize,
}

impl Options {
    /// The defaults, for a server that calls itself `info`.
    pub fn new(info: Implementation, state_key: StateKey) -> Self {
        let hour = Duration::from_secs(3600);
        // Every modern result carries this, so it is kept short. Discovery gives the whole.
        let brief = Implementation::new(&info.name).version(&info.version);
        Self {
            stamp: Stamp::new(Object::new().with(meta::SERVER_INFO, brief)),
            info,
            state_key,
            instructions: None,
            versions: Version::ALL.to_vec(),
            capabilities: ServerCapabilities::new(),
            memory_budget: MemoryBudget::default(),
            max_in_flight: 1024,
            max_concurrency: 256,
            max_rounds: 16,
            call_timeout: hour,
            input_timeout: hour,
            cancel_grace: Duration::from_secs(1),
            shutdown_timeout: Duration::from_secs(10),
            page_size: 1000,
            cache_ttl: Duration::ZERO,
            cache_scope: CacheScope::Private,
            task_ttl: hour,
            task_poll_interval: Duration::from_millis(500),
            task_lease: Duration::MAX,
            max_task_size: usize::MAX,
        }
    }

    /// The name by which programs know the server.
    #[doc(hidden)]
    pub fn name(&self) -> &str {
        &self.info.name
    }

    pub(super) fn capabilities_for(&self, offer: Offer) -> ServerCapabilities {
        let mut all = self.capabilities.clone();
        let changing = || Feature::new().list_changed(true);
        all.tools = all.tools.or_else(|| offer.tools.then(changing));
        all.prompts = all.prompts.or_else(|| offer.prompts.then(changing));
        all.resources =
            all.resources.or_else(|| offer.resources.then(|| changing().subscribe(true)));
        all.completions = all.completions.or_else(|| offer.completions.then(Object::new));
        all.logging.get_or_insert_default();
        if offer.tasks {
            all.extensions.get_or_insert_default().insert(TASKS_EXTENSION, Object::new());
        }
        if offer.skills {
            let settings = Object::new().with("directoryRead", true);
            all.extensions.get_or_insert_default().insert(SKILLS_EXTENSION, settings);
        }
        all
    }

    pub(super) fn with_cache_hints(&self, result: Object) -> Object {
        result
            .with("ttlMs", self.cache_ttl.as_millis())
            .with("cacheScope", self.cache_scope.clone())
    }
}

/// The kinds of thing that a server has, from which its capabilities follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offer {
    /// It has tools.
    pub tools: bool,
    /// It has prompts.
    pub prompts: bool,
    /// It has resources.
    pub resources: bool,
    /// It suggests arguments.
    pub completions: bool,
    /// Its tools may become tasks.
    pub tasks: bool,
    /// It has skills.
    pub skills: bool,
}

impl Offer {
    /// This offer with that of a mounted server, which also has what it has `declared`.
    #[doc(hidden)]
    pub fn with_mounted(mut self, mounted: Self, declared: &ServerCapabilities) -> Self {
        self.tools |= mounted.tools || declared.tools.is_some();
        self.prompts |= mounted.prompts || declared.prompts.is_some();
        self.resources |= mounted.resources || declared.resources.is_some();
        self.completions |= mounted.completions || declared.completions.is_some();
        self.skills |= mounted.skills;
        self
    }
}
