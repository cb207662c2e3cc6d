//! What a provider's handles and tasks share. No user code is run, woken or dropped under its lock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};
use std::task::Waker;

use async_broadcast::{InactiveReceiver, Receiver, Sender};
use event_listener::Event;
use mcp_driver::internal::{Latch, Mutex};
use mcp_driver::{Client, Clock, Error, Time};

use super::questions::Questions;
use crate::config::ServerConfig;
use crate::machine::{Action, ClientId, Machine, Order, Reply, SavedListing, TicketId};
use crate::saved::SavedListings;
use crate::status::{ServerStatus, Shutdown, StatusChange};

/// How far a reader of status changes may fall behind before it skips to the present.
const MAX_LAG: usize = 1024;

pub(crate) struct Shared {
    state: Mutex<State>,
    pub(crate) clock: Clock,
    pub(crate) saved: Option<Arc<SavedListings>>,
    /// The readers of status changes wait on this and not on their channel, which would wake them
    /// under the lock.
    pub(super) status_changed: Event,
    /// This is the registry's, which outlives any provider.
    tools_changed: Arc<Event>,
    pub(crate) finished: Latch<Shutdown>,
}

pub(super) struct State {
    pub(super) machine: Machine,
    now: Time,
    pub(super) spawns: VecDeque<Spawn>,
    pub(super) inboxes: BTreeMap<ClientId, Inbox>,
    pub(super) tickets: BTreeMap<TicketId, Arc<Latch<Answer>>>,
    /// The calls that answer their own questions. Each owns its handler.
    pub(super) questions: BTreeMap<TicketId, Weak<Questions>>,
    /// The receiver keeps the channel open while nobody reads it.
    changes: (Sender<StatusChange>, InactiveReceiver<StatusChange>),
    pub(super) driver: Option<Waker>,
    /// When the driver will wake by itself.
    pub(super) due: Option<Time>,
}

/// A client whose task is yet to be started.
pub(super) struct Spawn {
    pub(super) id: ClientId,
    pub(super) name: String,
    pub(super) config: Arc<ServerConfig>,
}

/// Where a client's task gets its orders.
#[derive(Default)]
pub(super) struct Inbox {
    /// This is set before the client connects, and so before it can be granted.
    pub(super) client: Option<Client>,
    pub(super) orders: VecDeque<Order>,
    /// The latest listing that is yet to be saved.
    pub(super) unsaved: Option<SavedListing>,
    pub(super) waker: Option<Waker>,
}

/// The machine's answer to a ticket, with the client that it grants.
pub(crate) type Answer = Result<(Reply, Option<Client>), Error>;

/// What is left to do once the lock is free.
#[derive(Default)]
struct Wakeups {
    wakers: Vec<Waker>,
    answers: Vec<(Arc<Latch<Answer>>, Answer)>,
    status: bool,
    tools: bool,
    finished: Option<Shutdown>,
}

impl Shared {
    pub(crate) fn new(
        machine: Machine,
        clock: Clock,
        saved: Option<Arc<SavedListings>>,
        tools_changed: Arc<Event>,
    ) -> Self {
        let (mut sender, receiver) = async_broadcast::broadcast(MAX_LAG);
        sender.set_overflow(true);
        let state = State {
            machine,
            now: Time::ZERO,
            spawns: VecDeque::new(),
            inboxes: BTreeMap::new(),
            tickets: BTreeMap::new(),
            questions: BTreeMap::new(),
            changes: (sender, receiver.deactivate()),
            driver: None,
            due: None,
        };
        let (status_changed, finished) = Default::default();
        Self { state: Mutex::new(state), clock, saved, status_changed, tools_changed, finished }
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Machine) -> T) -> T {
        self.peek(|state| look(&state.machine))
    }

    /// Changes the machine, and carries out the actions that follow.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Machine, Time) -> T) -> T {
        self.update_state(|state, now| change(&mut state.machine, now))
    }

    /// Changes something other than the machine.
    pub(super) fn peek<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        look(&mut self.state.lock())
    }

    pub(super) fn update_state<T>(&self, change: impl FnOnce(&mut State, Time) -> T) -> T {
        let now = self.clock.now();
        let mut wakeups = Wakeups::default();
        let value = self.peek(|state| {
            // Threads read the clock before they queue for the lock.
            state.now = state.now.max(now);
            let value = change(state, state.now);
            while let Some(action) = state.machine.poll_action() {
                state.perform(action, &mut wakeups);
            }
            let due = state.machine.poll_timeout();
            let is_outdated =
                due.map_or(state.due.is_some(), |due| state.due.is_none_or(|set| due < set));
            if is_outdated || !state.spawns.is_empty() || state.machine.is_done() {
                wakeups.wakers.extend(state.driver.take());
            }
            value
        });
        wakeups.wakers.into_iter().for_each(Waker::wake);
        wakeups.answers.into_iter().for_each(|(latch, answer)| latch.set(answer));
        for (changed, event) in
            [(wakeups.status, &self.status_changed), (wakeups.tools, &*self.tools_changed)]
        {
            if changed {
                event.notify(usize::MAX);
            }
        }
        wakeups.finished.into_iter().for_each(|shutdown| self.finished.set(shutdown));
        value
    }

    /// Every server's status, and a receiver of exactly the changes that come after those.
    pub(super) fn subscribe(&self) -> (Vec<ServerStatus>, Receiver<StatusChange>) {
        self.peek(|state| (state.machine.statuses().collect(), state.changes.0.new_receiver()))
    }
}

impl State {
    fn perform(&mut self, action: Action, wakeups: &mut Wakeups) {
        match action {
            Action::Spawn { client, name, config } => {
                self.inboxes.insert(client, Inbox::default());
                self.spawns.push_back(Spawn { id: client, name, config });
            }
            Action::Order(client, order) => {
                if let Some(inbox) = self.inboxes.get_mut(&client) {
                    inbox.orders.push_back(order);
                    wakeups.wakers.extend(inbox.waker.take());
                }
            }
            Action::Save(client, listing) => {
                if let Some(inbox) = self.inboxes.get_mut(&client) {
                    inbox.unsaved = Some(listing);
                    wakeups.wakers.extend(inbox.waker.take());
                }
            }
            Action::Answer(ticket, answer) => {
                let client = match &answer {
                    Ok(Reply::Granted(grant)) => self.inboxes.get(&grant.client),
                    _ => None,
                };
                let client = client.and_then(|inbox| inbox.client.clone());
                let answer = answer.map(|reply| (reply, client));
                wakeups.answers.extend(self.tickets.remove(&ticket).map(|latch| (latch, answer)));
            }
            Action::Status(change) => {
                wakeups.status |= self.changes.0.try_broadcast(change).is_ok();
            }
            Action::ToolsChanged => wakeups.tools = true,
            Action::Finished(shutdown) => {
                self.changes.0.close();
                (wakeups.finished, wakeups.status) = (Some(shutdown), true);
            }
        }
    }
}
