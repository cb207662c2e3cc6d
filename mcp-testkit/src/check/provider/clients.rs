//! The rules for when clients and their processes start and end, and for the shutdown.

use std::{collections::BTreeMap, time::Duration};

use mcp_driver::ClientState;
use mcp_provider::ServerState;
use mcp_session::{ErrorKind, Exit};

use super::{
    calls::CallRules,
    conditions::{Conditions, DRAIN_TIMEOUT, SHUTDOWN_TIMEOUT},
    fact::{Ending, Name, Program, ProviderFact, Status, View},
};
use crate::{
    check::{
        ruling::Ruling,
        stack::{StackFact, SystemFact},
    },
    tally::reach,
};

/// How long a close may take to reach a child's stdin.
const FLUSH_GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct ClientRules {
    clients: BTreeMap<u64, Client>,
    /// The fair time of the shutdown, and the clients that had a process then.
    shutdown: Option<(Duration, Vec<u64>)>,
    pub(super) is_finished: bool,
}

struct Client {
    server: Name,
    program: Program,
    /// The fair time since which the config has not wanted it.
    outdated: Option<Duration>,
    is_replaced: bool,
    is_closed_by_user: bool,
    has_process: bool,
    /// Nothing has happened to its last process.
    is_sound: bool,
    stdin_closed: Option<Duration>,
    /// How its process ended, unless it has since failed to start another.
    exit: Option<Exit>,
}

impl ClientRules {
    /// Whether a client of this server is finishing its calls.
    pub(super) fn is_draining(&self, server: Name, view: &View) -> bool {
        self.open(view).any(|(it, ..)| it.server == server && it.outdated.is_some())
    }

    pub(super) fn has_client(&self, server: Name) -> bool {
        self.clients.values().any(|client| client.server == server)
    }

    pub(super) fn see(
        &mut self,
        now: &Conditions,
        calls: &CallRules,
        fact: &ProviderFact,
    ) -> Ruling {
        match fact {
            &ProviderFact::Launches { client, server, program } => {
                let is_wanted = now.servers[server].wanted() == Some(program) && !now.is_closing;
                require!(is_wanted, NoSurvivors, "a server is started that is not wanted");
                self.clients.insert(client, Client::new(server, program));
            }
            ProviderFact::Reloads { is_accepted: true, .. } => {
                for client in self.clients.values_mut() {
                    let fits = now.servers[client.server].wanted() == Some(client.program);
                    client.outdated = client.outdated.or(Some(now.now.fair)).filter(|_| !fits);
                }
            }
            ProviderFact::Reconnects { server, is_accepted: true } => {
                self.clients.values_mut().for_each(|it| it.is_replaced |= it.server == *server);
            }
            ProviderFact::ClosesClient { server } => {
                self.clients
                    .values_mut()
                    .for_each(|it| it.is_closed_by_user |= it.server == *server);
            }
            ProviderFact::Of { client, fact: StackFact::System(fact) } => {
                self.system(now, *client, fact)?;
            }
            ProviderFact::ShutsDown => {
                let running = self.clients.iter().filter(|(_, it)| it.has_process).map(|it| *it.0);
                self.shutdown.get_or_insert((now.now.fair, running.collect()));
            }
            ProviderFact::Finished(ending) => self.finish(now, ending.as_ref())?,
            ProviderFact::Rests(view) => self.rest(now, calls, view)?,
            _ => {}
        }
        Ok(())
    }

    /// Everything has had time to end.
    pub(super) fn are_over(&self) -> Ruling {
        require!(self.is_finished, OrderedTeardown, "the shutdown never ends");
        let has_process = self.clients.values().any(|client| client.has_process);
        require!(!has_process, NoSurvivors, "a child is never reaped");
        Ok(())
    }

    fn open<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (&'a Client, ClientState, bool)> {
        let all =
            view.clients.iter().filter_map(|(id, it)| Some((self.clients.get(id)?, it.0, it.1)));
        all.filter(|(_, state, _)| !matches!(state, ClientState::Closing | ClientState::Closed))
    }

    fn system(&mut self, now: &Conditions, id: u64, fact: &SystemFact) -> Ruling {
        if let (SystemFact::Opens { .. }, Some(new)) = (fact, self.clients.get(&id)) {
            for old in self.clients.values().filter(|it| it.server == new.server && it.has_process)
            {
                require!(old.may_be_abandoned(now), NoSurvivors, "a server has two processes");
                reach("a server starts while its abandoned process is still closing");
            }
        }
        let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
        match *fact {
            SystemFact::Opens { .. } => {
                (client.has_process, client.is_sound) = (true, true);
                (client.stdin_closed, client.exit) = (None, None);
            }
            SystemFact::Disturbed => (client.is_sound, client.exit) = (false, None),
            SystemFact::StdinClosed => client.stdin_closed = Some(now.now.clock),
            SystemFact::Reaped { survivors, exit, .. } => {
                require!(survivors == 0, NoSurvivors, "a process has survived");
                (client.has_process, client.exit) = (false, exit);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, now: &Conditions, ending: Option<&Ending>) -> Ruling {
        self.is_finished = true;
        require!(now.is_closing, OrderedTeardown, "the provider shuts down unasked");
        if !now.has_runtime {
            return Ok(());
        }
        for client in self.clients.values().filter(|client| client.has_process) {
            require!(client.may_be_abandoned(now), NoSurvivors, "a shutdown ends before a child");
        }
        let (Some(ending), Some((_, running))) = (ending, &self.shutdown) else { return Ok(()) };
        for name in &ending.unfinished {
            reach("a shutdown gives up on a server");
            let has_cause = now.servers.get(&**name).is_some_and(|it| it.is_troubled);
            require!(has_cause, OrderedTeardown, "a shutdown gives up on a sound server");
        }
        for client in running.iter().filter_map(|id| self.clients.get(id)) {
            let is_told = ending.closed.contains(&(client.server.into(), client.exit));
            let is_excused = now.servers[client.server].is_troubled;
            require!(is_told || is_excused, LastWords, "the report of a shutdown is wrong");
        }
        Ok(())
    }

    fn rest(&mut self, now: &Conditions, calls: &CallRules, view: &View) -> Ruling {
        for (client, state, is_backing_off) in self.open(view) {
            require!(!now.is_closing, OrderedTeardown, "a client outlives the shutdown");
            require!(
                !client.is_replaced,
                OrderedTeardown,
                "a reconnect leaves the old client open"
            );
            if let Some(since) = client.outdated {
                reach("a server finishes its calls after a reload");
                let may_drain = calls.uses(client.server) && now.now.fair < since + DRAIN_TIMEOUT;
                require!(may_drain, OrderedTeardown, "a client that is not wanted stays open");
            } else if let Some(status) = view.statuses.as_ref().and_then(|it| it.get(client.server))
            {
                client.agrees_with(now, state, is_backing_off, status)?;
            }
        }
        for (name, status) in view.statuses.iter().flatten() {
            let serving = self.open(view).filter(|(it, ..)| it.server == name).count();
            // The provider learns of a close that it has not ordered only when that has ended.
            let is_misled =
                self.clients.values().any(|it| it.server == name && it.is_closed_by_user);
            let is_true =
                serving == 1 || (serving == 0 && (status.state != ServerState::Ready || is_misled));
            require!(is_true, DeathIsNoticed, "a server has no client, or more than one");
        }
        if let Some((since, _)) = self.shutdown.as_ref().filter(|_| !self.is_finished) {
            let may_go_on = !now.is_untroubled() && now.now.fair < *since + SHUTDOWN_TIMEOUT;
            require!(may_go_on, OrderedTeardown, "a shutdown goes on when it should have ended");
        }
        let is_driven = !self.is_finished || calls.pending().any(|call| call.is_timed_native());
        let clients = if self.is_finished { 0 } else { view.clients.len() };
        let tasks = usize::from(is_driven) + clients;
        require!(view.tasks <= tasks, Bounded, "a task of the provider's outlives its purpose");
        if !now.is_closing {
            self.clients.retain(|id, it| it.has_process || view.clients.contains_key(id));
        }
        Ok(())
    }
}

impl Client {
    fn new(server: Name, program: Program) -> Self {
        let (outdated, is_replaced, has_process, is_sound, stdin_closed, exit) = Default::default();
        Self {
            server,
            program,
            outdated,
            is_replaced,
            is_closed_by_user: false,
            has_process,
            is_sound,
            stdin_closed,
            exit,
        }
    }

    /// Whether its close may have outlasted the shutdown timeout.
    fn may_be_abandoned(&self, now: &Conditions) -> bool {
        let is_late = |at| at + SHUTDOWN_TIMEOUT <= now.now.clock + FLUSH_GRACE;
        now.has_lagged || self.stdin_closed.is_some_and(is_late)
    }

    /// Whatever has happened, a server's status says what its client knows.
    fn agrees_with(
        &self,
        now: &Conditions,
        state: ClientState,
        is_backing_off: bool,
        status: &Status,
    ) -> Ruling {
        use ServerState::*;
        let is_true = match (state, status.state) {
            (_, NeedsAuthorization) => now.servers[self.server].may_need_login,
            (ClientState::Ready | ClientState::Stopping, Connecting) => !self.is_sound,
            // A call's failure to connect can be reported after the next connect.
            (ClientState::Ready, BackingOff) => status.error == Some(ErrorKind::Connect),
            (ClientState::Ready, state) => state == Ready,
            (ClientState::Starting, Connecting) => true,
            (_, BackingOff | Stopped) => status.error.is_some(),
            _ => false,
        };
        require!(is_true, DeathIsNoticed, "a status is not what its client knows");
        if matches!(status.state, BackingOff | Stopped) && state != ClientState::Ready {
            reach("a server backs off");
            let is_told = status.says_when_to_retry || !is_backing_off;
            require!(is_told, DeathIsNoticed, "a status does not say when the next try is");
            // A flood may have pushed the report out while the provider did not run.
            let has_crashed = matches!(self.exit, Some(Exit::Code(1..)));
            let is_told = status.has_stderr || !has_crashed || now.has_lagged;
            require!(is_told, LastWords, "a status lacks the last words of its server");
        }
        Ok(())
    }
}
