//! A provider with its user and its servers, as the simulator drives it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use mcp_provider::{
    Provider,
    config::{Config, ServerConfig, Stdio, ToolFilter},
};

use super::{
    calls::Calls,
    launches::Launches,
    op::{Action, Terms},
    readers::Readers,
    report::{self, SECRET},
    runtime::ProviderRuntime,
};
use crate::{
    Op,
    check::provider::{
        DRAIN_TIMEOUT, Entry, LIST_TIMEOUT, Name, Program, ProviderFact, Request, SHUTDOWN_TIMEOUT,
        TTL, View,
    },
    live::executor::Handle,
    sim::{
        stack::{Results, Stack},
        world::{World, versions},
    },
};

/// A churn adds and removes so many servers so many times, which is more than a stream keeps.
const CHURN: (usize, usize) = (40, 13);

pub(in crate::sim) struct ProviderStack {
    world: Arc<World>,
    terms: Terms,
    runtime: ProviderRuntime,
    launches: Arc<Launches>,
    calls: Arc<Calls>,
    readers: Readers,
    entries: BTreeMap<Name, Entry>,
    has_started: bool,
    is_closing: bool,
}

impl ProviderStack {
    pub(in crate::sim) fn new(world: &Arc<World>, terms: Terms) -> Self {
        world.tell(ProviderFact::Starts);
        let calls = Calls::new(world);
        if terms.approves {
            calls.registry.approve_with(|_, _| async { Ok(()) });
        }
        Self {
            world: world.clone(),
            terms,
            runtime: ProviderRuntime::new(world),
            launches: Launches::new(world),
            readers: Readers::new(world, calls.runtime.clone()),
            calls,
            entries: BTreeMap::new(),
            has_started: false,
            is_closing: false,
        }
    }

    /// Starts the provider if need be, and gives it unless it has been dropped.
    fn provider(&mut self) -> Option<Provider> {
        if !std::mem::replace(&mut self.has_started, true) {
            *self.calls.provider.lock() = Some(self.start());
        }
        self.calls.provider.lock().clone()
    }

    fn start(&self) -> Provider {
        let (era, has_slow_teardown) = (self.world.setup.client_era, self.terms.has_slow_teardown);
        let parts = || (self.launches.clone(), self.runtime.clone());
        let ((launches, runtime), (adopter, adopters_runtime)) = (parts(), parts());
        Provider::builder(self.runtime.clone(), move |launch| {
            launches.connect(launch).inspect(|_| runtime.makes_client(true))
        })
        .inspect(move |_, client| {
            adopters_runtime.makes_client(false);
            adopter.adopt(client);
        })
        .client(move |_, client| client.versions(versions(era)))
        .command(move |_, command| match has_slow_teardown {
            true => command.stdin_grace(2 * SHUTDOWN_TIMEOUT),
            false => command,
        })
        .registry(&self.calls.registry)
        .drain_timeout(DRAIN_TIMEOUT)
        .shutdown_timeout(SHUTDOWN_TIMEOUT)
        .list_timeout(LIST_TIMEOUT)
        .default_ttl(TTL)
        .start(&config(&self.entries))
    }

    fn act(&mut self, action: &Action) {
        match *action {
            Action::Reload(ref entries) => self.reload(entries.clone()),
            Action::Churn => self.churn(),
            Action::Reconnect(server) => {
                if let Some(provider) = self.provider() {
                    let is_accepted = provider.reconnect(server).is_ok();
                    self.world.tell(ProviderFact::Reconnects { server, is_accepted });
                }
            }
            Action::CloseClient(server) => self.launches.close_client(server),
            Action::Call { request, timeout, is_cancelled } => {
                // While no provider runs, a real thread would keep the time of a native call.
                let needs_thread = matches!(request, Request::Native { .. })
                    && (self.is_closing || !self.has_started);
                self.calls.make(request, timeout.filter(|_| !needs_thread), is_cancelled);
            }
            Action::Edit(server) => drop(self.launches.programs.edit(server)),
            Action::ToggleNative => {
                if !self.calls.registry.remove("extra") {
                    let added = self.calls.registry.insert("extra", |(): ()| async { Ok("") });
                    added.expect("the name is valid");
                }
            }
            Action::OpenStream { is_read } => {
                self.provider().inspect(|it| self.readers.open(it.changes(), is_read));
            }
            Action::ReadStreams => self.readers.read_all(),
            Action::DropStream => drop(self.readers.drop_stream()),
            Action::ToggleFollower => self.readers.toggle_follower(&self.calls.registry),
            Action::Inject(server, fault) => self.launches.inject(server, fault),
        }
    }

    fn reload(&mut self, entries: BTreeMap<Name, Entry>) {
        let is_start = !self.has_started;
        self.entries = entries.clone();
        if let Some(provider) = self.provider() {
            let is_accepted = is_start || provider.reload(&config(&entries)).is_ok();
            self.world.tell(ProviderFact::Reloads { entries, is_accepted });
        }
    }

    fn churn(&mut self) {
        let Some(provider) = self.provider().filter(|_| !self.is_closing) else { return };
        self.world.tell(ProviderFact::Churns);
        let (plain, mut spare) = (config(&self.entries), ServerConfig::new(Stdio::new("spare")));
        spare.enabled = false;
        let crowded = (0..CHURN.0)
            .fold(plain.clone(), |all, number| all.with(&format!("spare{number}"), spare.clone()));
        for config in [&crowded, &plain].repeat(CHURN.1) {
            drop(provider.reload(config));
        }
        self.reload(self.entries.clone());
    }

    fn close(&mut self, by_dropping: bool) {
        let (Some(provider), world) = (self.provider(), self.world.clone()) else { return };
        self.is_closing = true;
        if by_dropping {
            self.calls.drop_waits();
        }
        world.tell(ProviderFact::ShutsDown);
        if by_dropping {
            *self.calls.provider.lock() = None;
            let mut changes = provider.changes();
            self.calls.runtime.start(Box::pin(async move {
                while changes.next().await.is_some() {
                    futures_lite::future::yield_now().await;
                }
                world.tell(ProviderFact::Finished(None));
            }));
        } else {
            let shutdown = provider.shutdown();
            self.calls.runtime.start(Box::pin(async move {
                world.tell(ProviderFact::Finished(Some(report::ending(shutdown.await))));
            }));
        }
    }

    fn lose_runtime(&mut self) {
        drop(self.provider());
        self.calls.drop_timed_natives();
        self.is_closing = true;
        self.world.tell(ProviderFact::RuntimeShutsDown);
        let mut runtimes = [self.runtime.own(), self.world.host.clone()];
        runtimes.rotate_left(usize::from(self.world.setup.order % 2));
        runtimes.iter().for_each(Handle::shut_down);
    }
}

impl Stack for ProviderStack {
    fn perform(&mut self, op: &Op) {
        match op {
            Op::Provider(op) => self.act(&op.0),
            Op::Cancel(back) => self.calls.cancel(*back, false),
            Op::Drop(back) => self.calls.cancel(*back, true),
            Op::Close => self.close(self.terms.is_dropped),
            Op::DropDriver => self.lose_runtime(),
            _ => {}
        }
    }

    fn boot(&mut self) {
        self.launches.boot();
    }

    fn rest(&self) {
        let statuses = self.calls.provider.lock().as_ref().map(Provider::status);
        let statuses = statuses.map(|all| {
            all.iter().map(|it| (it.name.clone(), report::status(&self.world, it))).collect()
        });
        let listing = report::listing(&self.calls.registry.snapshot());
        let (clients, (tasks, timers)) = (self.launches.survey(), self.runtime.census());
        let view = View { statuses, listing, clients, tasks, timers };
        self.world.tell(ProviderFact::Rests(Box::new(view)));
    }

    fn host_runtimes(&self) -> Vec<Handle> {
        let (world, own) = (&self.world, self.runtime.own());
        match self.terms.is_starved {
            true => vec![own],
            false => vec![
                own,
                world.host.clone(),
                world.host_threads.clone(),
                self.calls.runtime.clone(),
            ],
        }
    }

    fn calm(&mut self) {
        self.launches.calm();
        self.readers.read_all();
    }

    fn awaits_calls(&mut self) -> bool {
        self.calls.has_open()
    }

    fn heal(&mut self) -> bool {
        if !self.is_closing {
            self.launches.heal();
        }
        !self.is_closing
    }

    fn probe(&mut self) -> Vec<Op> {
        self.world.tell(ProviderFact::Healed);
        self.reload(self.entries.clone());
        let call = |request| Op::from(Action::call(request));
        let (names, takes) = (self.entries.keys(), Duration::ZERO);
        let calls = names.map(|server| call(Request::Tool { server, tool: "work", takes }));
        calls.chain([Op::Wait(TTL), call(Request::List)]).collect()
    }

    fn may_tick(&self) -> bool {
        false
    }

    fn leave(&mut self) {
        self.close(self.terms.is_dropped);
    }

    fn unblock(&mut self) {
        self.readers.drop_follower();
        *self.calls.provider.lock() = None;
    }

    fn take_results(&mut self) -> Results {
        while self.readers.drop_stream() {}
        self.readers.drop_follower();
        Results::default()
    }
}

fn config(entries: &BTreeMap<Name, Entry>) -> Config {
    entries.iter().fold(Config::default(), |config, (name, entry)| {
        let command = match entry.program {
            Program::Invalid => String::new(),
            program => format!("{program:?}"),
        };
        let mut server = ServerConfig::new(Stdio::new(command).with_env("TOKEN", SECRET));
        (server.enabled, server.lazy) = (entry.is_enabled, entry.is_lazy);
        (server.required, server.idle_timeout) = (entry.is_required, entry.idle_timeout);
        (server.startup_timeout, server.call_timeout) = (entry.startup_timeout, entry.call_timeout);
        server.tools = ToolFilter::default().deny(entry.denies_edit.then_some("edit"));
        config.with(name, server)
    })
}
