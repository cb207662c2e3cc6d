//! Clients that do as the real ones may, and the rules that the machine must keep among them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use mcp_driver::types::{Feature, ServerCapabilities, Tool, ToolList};
use mcp_driver::{Era, Error, ErrorKind, Report, ServerInfo, Time, Version};

use crate::config::{Config, Entry, ServerConfig, Transport};
use crate::machine::{
    Action, ClientId, Grant, Input, Machine, Options, Order, Reply, Request, Saved, SavedListing,
    Servers, TicketId,
};
use crate::{RegisteredTool, Reload, ServerState, ServerStatus, StatusChange, tool_name};

pub(super) const NAMES: [&str; 3] = ["git", "git__hub", "github"];
pub(super) const TOOLS: [&str; 3] = ["a.b", "a_b", "hub__a_b"];
/// This server has tools like the others, but declares no capabilities.
const UNDECLARED: &str = "github";
/// The title of a tool that comes from the store.
const STALE: &str = "stale";

#[derive(Clone, Debug)]
pub(super) enum Op {
    Reload(Config),
    Insert(&'static str, Box<ServerConfig>),
    Remove(&'static str),
    /// The host approves one of the tools that it has been shown.
    Approve(usize),
    Reconnect(&'static str),
    Shutdown,
    /// A request is made, perhaps with a timeout in milliseconds.
    Request(Request, Option<u64>),
    /// Ends or cancels one of the tickets.
    Release(usize),
    Wait(u64),
    /// The server's client says this many of the things that it has to say.
    Step(&'static str, usize),
    ChangeTools(&'static str, u8),
    /// The server goes down, perhaps by refusing authorization.
    Crash(&'static str, bool),
    FailListing(&'static str),
    /// The client closes unasked.
    Vanish(&'static str),
}

struct Fake {
    id: ClientId,
    transport: Transport,
    era: Option<Era>,
    pending: VecDeque<Input>,
    has_served: bool,
    is_closing: bool,
    /// Since when the config has not wanted it.
    outdated: Option<Time>,
}

struct Ticket {
    request: Request,
    deadline: Option<Time>,
    /// Once the answer has come, the grant if it was one.
    answer: Option<Option<Grant>>,
}

pub(super) struct World {
    machine: Machine,
    now: Time,
    /// What the last reload gave, with `inserted` over it and without what was removed since.
    config: Config,
    inserted: Config,
    /// By the server's name and its transport. It is empty if the provider has no store.
    store: BTreeMap<(String, String), SavedListing>,
    clients: BTreeMap<String, Fake>,
    /// Which of [`TOOLS`] each server has, as bits.
    has: BTreeMap<&'static str, u8>,
    tickets: BTreeMap<TicketId, Ticket>,
    /// The tools that have been shown for approval.
    shown: Vec<Grant>,
    heard_statuses: BTreeMap<String, ServerStatus>,
    heard_tools: Vec<RegisteredTool>,
    is_shut: bool,
    finishes: usize,
}

impl World {
    pub(super) fn new(has_store: bool) -> Self {
        // The store begins with listings that are out of date.
        let tools = vec![Tool::new(TOOLS[1]).title(STALE), Tool::new(TOOLS[2]).title(STALE)];
        let stale = SavedListing { tools, skipped: Vec::new(), is_public: false };
        let store = NAMES.map(|name| ((name.into(), "one".into()), stale.clone()));
        Self {
            machine: Machine::new(Options { saves_listings: has_store, ..Options::default() }),
            inserted: Config::default(),
            store: store.into_iter().filter(|_| has_store).collect(),
            now: Time::ZERO,
            config: Config::default(),
            clients: BTreeMap::new(),
            has: NAMES.map(|name| (name, 0b011)).into(),
            tickets: BTreeMap::new(),
            shown: Vec::new(),
            heard_statuses: BTreeMap::new(),
            heard_tools: Vec::new(),
            is_shut: false,
            finishes: 0,
        }
    }

    pub(super) fn apply(&mut self, op: Op) {
        let now = self.now;
        match &op {
            Op::Reload(config) => {
                let diff = self.machine.reload(now, config, self.saved(config));
                self.reconfigured(diff, config.clone().merge(self.inserted.clone()), None);
            }
            Op::Insert(name, server) => {
                let one = Config::default().with(name, (**server).clone());
                let diff = self.machine.insert(now, &one, self.saved(&one));
                self.inserted = self.inserted.clone().merge(one.clone());
                self.reconfigured(diff, self.config.clone().merge(one), Some(name));
            }
            Op::Remove(name) => {
                let (diff, mut config) = (self.machine.remove(now, name), self.config.clone());
                self.inserted.remove(name);
                config.remove(name);
                self.reconfigured(diff, config, Some(name));
            }
            Op::Approve(index) => {
                let Some(grant) = self.shown.get(index % self.shown.len().max(1)) else { return };
                return self.apply(Op::Request(Request::Approved(Box::new(grant.clone())), None));
            }
            Op::Reconnect(name) => {
                let is_possible = !self.is_shut && self.wanted(name).is_some();
                assert_eq!(self.machine.reconnect(now, name).is_ok(), is_possible);
            }
            Op::Shutdown => {
                self.is_shut = true;
                self.machine.shutdown(now);
            }
            Op::Request(request, timeout) => {
                let timeout = timeout.map(Duration::from_millis);
                let id = self.machine.request(now, request.clone(), timeout);
                let deadline = timeout.map(|timeout| now + timeout);
                self.tickets
                    .insert(id, Ticket { request: request.clone(), deadline, answer: None });
            }
            Op::Release(index) => {
                let id = self.tickets.keys().nth(index % self.tickets.len().max(1)).copied();
                if let Some((id, _)) = id.and_then(|id| self.tickets.remove_entry(&id)) {
                    self.machine.release(now, id, (index % 2 == 0).then_some(Ok(())));
                }
            }
            Op::Wait(millis) => return self.wait(Duration::from_millis(*millis)),
            Op::Step(name, steps) => return (0..*steps).for_each(|_| self.step(name)),
            Op::ChangeTools(name, tools) => {
                self.has.insert(name, *tools);
                self.queue(name, [Input::ToolsChanged]);
            }
            Op::Crash(name, refused) => {
                let kind = if *refused { ErrorKind::Unauthorized } else { ErrorKind::Disconnected };
                let down =
                    [Input::Down(Error::new(kind, "down")), Input::Stopped(Report::default())];
                self.queue(
                    name,
                    down.into_iter().chain([Input::Connecting, ready(name), Input::Gap]),
                );
            }
            Op::FailListing(name) => {
                for input in self.clients.get_mut(*name).into_iter().flat_map(|it| &mut it.pending)
                {
                    if let Input::Listed(listed) = input {
                        // From that server, a refusal would mean that it has no tools.
                        let kind =
                            if *name == UNDECLARED { ErrorKind::Timeout } else { ErrorKind::Rpc };
                        *listed = Err(Error::new(kind, "no listing"));
                    }
                }
            }
            Op::Vanish(name) => self.queue(name, [Input::Closed(Report::default())]),
        }
        self.obey(&op);
    }

    fn saved(&self, config: &Config) -> Saved {
        let load = |(name, entry): (&str, &Entry)| {
            let server = entry.server().ok().filter(|it| self.machine.wants_saved(name, it))?;
            Some((
                name.into(),
                self.store.get(&(name.into(), server.transport.to_string()))?.clone(),
            ))
        };
        config.iter().filter_map(load).collect()
    }

    /// Checks the diff for a new config, which is about every server or `only` one.
    fn reconfigured(&mut self, diff: Result<Reload, Error>, config: Config, only: Option<&str>) {
        let Ok(diff) = diff else { return assert!(self.is_shut) };
        let before = std::mem::replace(&mut self.config, config.clone());
        for name in NAMES.into_iter().filter(|name| only.is_none_or(|only| only == *name)) {
            let count = |lists: &[&Vec<String>]| {
                lists.iter().copied().flatten().filter(|listed| *listed == name).count()
            };
            let (old, new) = (before.get(name), config.get(name));
            let kept = [&diff.changed, &diff.adjusted, &diff.retried, &diff.unchanged];
            assert_eq!(count(&[&diff.added]), usize::from(old.is_none() && new.is_some()));
            assert_eq!(count(&[&diff.removed]), usize::from(old.is_some() && new.is_none()));
            assert_eq!(count(&kept), usize::from(old.is_some() && new.is_some()));
            assert!(old == new || count(&[&diff.unchanged]) == 0);
            let wanted = self.wanted(name).map(|server| (server.transport.clone(), server.era));
            if let Some(fake) = self.clients.get_mut(name) {
                let fits = wanted == Some((fake.transport.clone(), fake.era));
                fake.outdated = if fits { None } else { fake.outdated.or(Some(self.now)) };
            }
        }
    }

    fn wanted(&self, name: &str) -> Option<&ServerConfig> {
        self.config.get(name).filter(|entry| entry.is_enabled())?.server().ok()
    }

    fn queue(&mut self, name: &str, inputs: impl IntoIterator<Item = Input>) {
        if let Some(fake) = self.clients.get_mut(name) {
            fake.pending.extend(inputs);
        }
    }

    fn step(&mut self, name: &'static str) {
        let Some(fake) = self.clients.get_mut(name) else { return };
        let (id, Some(input)) = (fake.id, fake.pending.pop_front()) else { return };
        fake.has_served |= matches!(input, Input::Listed(Ok(_)));
        if let Input::Closed(_) = input {
            self.clients.remove(name);
        }
        self.machine.handle(self.now, name, id, input);
        self.obey(&Op::Step(name, 1));
    }

    fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(due) = self.machine.poll_timeout().filter(|due| *due <= end) {
            assert!(due > self.now, "a deadline has passed without effect");
            self.now = due;
            self.machine.handle_timeout(due);
            self.obey(&Op::Wait(0));
        }
        self.now = end;
    }

    /// Each tool says which program it came from.
    fn tools_of(&self, name: &str, transport: &Transport) -> Vec<Tool> {
        let all = TOOLS.iter().enumerate().filter(|(bit, _)| self.has[name] >> bit & 1 == 1);
        all.map(|(_, tool)| Tool::new(*tool).description(transport.to_string())).collect()
    }

    fn obey(&mut self, cause: &Op) {
        while let Some(action) = self.machine.poll_action() {
            match action {
                Action::Spawn { client, name, config } => {
                    let is_saved =
                        self.heard_statuses.get(&name).is_some_and(|it| it.has_saved_listing);
                    let is_listing = matches!(cause, Op::Request(Request::Listing, _));
                    assert!(!(is_saved && is_listing), "a listing started a server that was saved");
                    self.open(client, name, &config);
                }
                Action::Order(client, order) => self.order(client, order, cause),
                Action::Answer(id, answer) => self.answer(id, answer),
                Action::Status(change) => {
                    assert_eq!(self.finishes, 0, "a status changed after the end");
                    self.heard_statuses.remove(change.name());
                    if let StatusChange::Updated(status) = change {
                        if let (UNDECLARED, Some(fake)) =
                            (&*status.name, self.clients.get_mut(UNDECLARED))
                        {
                            fake.has_served |= status.state == ServerState::Ready;
                        }
                        self.heard_statuses.insert(status.name.clone(), status);
                    }
                }
                Action::Save(client, mut listing) => {
                    let (name, fake) = self.clients.iter().find(|it| it.1.id == client).unwrap();
                    let source = fake.transport.to_string();
                    assert!(
                        listing.tools.iter().all(|it| it.description.as_ref() == Some(&source))
                    );
                    assert!(!self.store.is_empty(), "there is no store");
                    listing.tools.iter_mut().for_each(|tool| tool.title = Some(STALE.into()));
                    self.store.insert((name.clone(), source), listing);
                }
                Action::ToolsChanged => self.heard_tools = self.machine.tools().cloned().collect(),
                Action::Finished(_) => {
                    assert!(self.is_shut && self.clients.is_empty());
                    self.finishes += 1;
                }
            }
        }
        for ticket in self.tickets.values().filter(|ticket| ticket.answer.is_none()) {
            assert!(ticket.deadline.is_none_or(|it| self.now < it), "a timeout was not kept");
            assert!(
                !self.is_shut || matches!(ticket.request, Request::Native),
                "a wait outlasts the shutdown"
            );
        }
        assert!(self.machine.tools().eq(&self.heard_tools), "the tools changed silently");
        assert_eq!(
            format!("{:?}", self.heard_statuses.values().collect::<Vec<_>>()),
            format!("{:?}", self.machine.statuses().collect::<Vec<_>>()),
        );
        for tool in self.machine.tools() {
            let server = self.wanted(tool.server().unwrap()).expect("an unwanted server is listed");
            assert!(server.tools.permits(tool.own_name()) && !self.is_shut);
        }
    }

    fn open(&mut self, id: ClientId, name: String, config: &ServerConfig) {
        assert!(!self.is_shut && self.wanted(&name) == Some(config), "an old config was started");
        let fake = Fake {
            id,
            transport: config.transport.clone(),
            era: config.era,
            pending: [Input::Spawned].into(),
            has_served: false,
            is_closing: false,
            outdated: None,
        };
        assert!(self.clients.insert(name, fake).is_none(), "one server has two clients");
    }

    fn order(&mut self, id: ClientId, order: Order, cause: &Op) {
        let Some((name, fake)) = self.clients.iter().find(|(_, fake)| fake.id == id) else {
            return assert!(matches!(cause, Op::Step(..)), "an order for a client that is gone");
        };
        let name = name.clone();
        assert_eq!(fake.is_closing, order == Order::Abandon);
        let input = match order {
            Order::Connect => {
                let pending = &mut self.clients.get_mut(&name).unwrap().pending;
                let start =
                    [Input::Connecting, ready(&name), Input::Subscribed { announces: true }];
                return start.into_iter().rev().for_each(|input| pending.push_front(input));
            }
            Order::Fetch => {
                assert!(!fake.pending.iter().any(|input| matches!(input, Input::Listed(_))));
                Input::Listed(Ok(ToolList::new().tools(self.tools_of(&name, &fake.transport))))
            }
            Order::CatchUp => Input::CaughtUp,
            Order::Close => {
                self.check_close(&name, fake, cause);
                self.clients.get_mut(&name).unwrap().is_closing = true;
                Input::Closed(Report::default())
            }
            Order::Abandon => return drop(self.clients.remove(&name)),
        };
        self.queue(&name, [input]);
    }

    fn check_close(&self, name: &str, fake: &Fake, cause: &Op) {
        if matches!(cause, Op::Shutdown | Op::Reconnect(_)) {
            return;
        }
        let mut grants = self.tickets.values().filter_map(|it| it.answer.as_ref()?.as_ref());
        if grants.any(|grant| grant.client == fake.id) {
            let deadline = fake.outdated.map(|since| since + Options::default().drain_timeout);
            assert_eq!(deadline, Some(self.now), "a call was cut short");
        } else if fake.outdated.is_none() && fake.has_served {
            assert!(self.wanted(name).unwrap().idle_timeout.is_some(), "closed for no reason");
        } else if fake.outdated.is_none() {
            assert!(matches!(cause, Op::Step(..) | Op::Wait(_)), "a start was interrupted");
        }
    }

    fn answer(&mut self, id: TicketId, answer: Result<Reply, Error>) {
        let (request, deadline) = (self.tickets[&id].request.clone(), self.tickets[&id].deadline);
        let left = deadline.map(|deadline| deadline.since(self.now));
        let grant = match (&request, answer) {
            (Request::Definition(wanted), Ok(Reply::Granted(grant))) => {
                assert!(
                    grant.tool.as_ref().is_some_and(|it| it.name == *wanted && it.title.is_none())
                );
                self.shown.push(grant);
                None
            }
            (
                Request::Tool(_) | Request::Approved(_) | Request::Server(_),
                Ok(Reply::Granted(grant)),
            ) => {
                assert!(grant.timeout == left && left != Some(Duration::ZERO));
                Some(grant)
            }
            (Request::Native, Ok(Reply::Untimed(rest))) => {
                assert!(self.finishes == 1 && Some(rest) == left);
                None
            }
            (Request::Native, Err(error)) => {
                assert_eq!((error.kind(), left), (ErrorKind::Timeout, Some(Duration::ZERO)));
                None
            }
            (Request::Ready(Servers::All), Ok(Reply::Done)) => {
                use ServerState::{Disabled, Ready, Stopped};
                let mut states = self.machine.statuses().map(|status| status.state);
                assert!(states.all(|state| matches!(state, Disabled | Ready | Stopped)));
                None
            }
            (Request::Shutdown, Err(_)) if self.is_shut => None,
            (Request::Listing | Request::Ready(_), Ok(Reply::Done))
            | (Request::Tool(_) | Request::Server(_) | Request::Ready(_), Err(_))
            | (Request::Definition(_) | Request::Approved(_), Err(_)) => None,
            (_, answer) => panic!("{request:?} was answered with {answer:?}"),
        };
        if let Some(grant) = &grant {
            let (name, fake) = self.clients.iter().find(|(_, it)| it.id == grant.client).unwrap();
            assert!(fake.has_served && !fake.is_closing && fake.outdated.is_none());
            if let Request::Approved(seen) = &request {
                assert!(seen.tool == grant.tool && seen.config.transport == fake.transport);
            }
            match (request.tool(), &request) {
                (Some(wanted), _) => {
                    let tool = grant.tool.as_ref().filter(|it| it.title.is_none()).unwrap();
                    assert_eq!(tool_name(name, tool.own_name()), wanted);
                    assert!(self.wanted(name).unwrap().tools.permits(tool.own_name()));
                }
                (_, other) => assert!(matches!(other, Request::Server(wanted) if wanted == name)),
            }
        }
        let earlier = self.tickets.get_mut(&id).unwrap().answer.replace(grant);
        assert!(earlier.is_none(), "a ticket was answered twice");
    }

    /// Lets every client say all that it has to say, for a virtual minute.
    fn let_settle(&mut self) {
        for _ in 0..60 {
            while self.clients.values().any(|fake| !fake.pending.is_empty()) {
                NAMES.into_iter().for_each(|name| self.step(name));
            }
            self.wait(Duration::from_secs(1));
        }
    }

    /// Once the faults stop, a reload and a listing must give exactly what the servers have.
    pub(super) fn heal_and_compare(&mut self) {
        self.let_settle();
        let may_wait = |it: &Ticket| matches!(it.request, Request::Shutdown);
        assert!(
            self.tickets.values().all(|it| it.answer.is_some() || may_wait(it)),
            "a ticket hangs"
        );
        while !self.tickets.is_empty() {
            self.apply(Op::Release(0));
        }
        if self.is_shut {
            return;
        }
        self.apply(Op::Reload(self.config.clone()));
        // A server that is stopped keeps its last listing until a call starts it.
        NAMES
            .into_iter()
            .for_each(|name| self.apply(Op::Request(Request::Server(name.into()), None)));
        self.let_settle();
        self.apply(Op::Request(Request::Listing, None));
        self.let_settle();

        let mut expected = Vec::new();
        for (name, server) in NAMES.into_iter().filter_map(|it| Some((it, self.wanted(it)?))) {
            assert_eq!(self.heard_statuses[name].state, ServerState::Ready);
            let tools = self.tools_of(name, &server.transport).into_iter();
            let tools = tools.filter(|tool| server.tools.permits(&tool.name));
            let mut tools: Vec<_> = tools.map(|it| RegisteredTool::new(Some(name), it)).collect();
            tools.sort_by_key(|tool| tool.name.clone());
            expected.extend(tools);
        }
        assert_eq!(self.heard_tools, expected);

        while !self.tickets.is_empty() {
            self.apply(Op::Release(0));
        }
        self.let_settle();
        for name in NAMES {
            let stays = self.wanted(name).is_some_and(|server| server.idle_timeout.is_none());
            assert_eq!(self.clients.contains_key(name), stays);
        }
        assert_eq!(self.heard_tools, expected, "an idle stop took tools away");
        assert_eq!(self.machine.poll_timeout(), None, "an idle provider would wake up");
    }

    pub(super) fn end(&mut self, closes_hang: bool) {
        self.apply(Op::Shutdown);
        assert!(self.clients.values().all(|fake| fake.is_closing));
        match closes_hang {
            true => self.wait(Options::default().shutdown_timeout),
            false => NAMES.into_iter().for_each(|name| self.apply(Op::Step(name, 2))),
        }
        assert_eq!((self.finishes, self.clients.len()), (1, 0));
        assert!(self.machine.is_done());
    }
}

pub(super) fn ready(name: &str) -> Input {
    let mut capabilities = ServerCapabilities::new();
    capabilities.tools = (name != UNDECLARED).then(Feature::new);
    Input::Ready(Arc::new(ServerInfo::new(Version::V2025_11_25, capabilities)))
}
