//! The processes of a fleet. Each slot has one, and gets another a second after that has ended.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use mcp_driver::{
    BoxFuture, Runtime, Server,
    internal::{Latch, Mutex},
};
use mcp_http::server::{HttpServer, Listener};
use mcp_proto::types::Change;

use super::{
    op::Terms,
    program,
    seams::{Line, Seams},
};
use crate::{
    check::fleet::FleetFact,
    live::executor::Handle,
    sim::{built_in::WATCHED, http::network::Network},
};

const RESTART: Duration = Duration::from_secs(1);

pub(super) struct Replicas {
    network: Arc<Network>,
    pub(super) seams: Arc<Seams>,
    terms: Terms,
    state: Mutex<State>,
}

struct State {
    slots: Vec<Option<Replica>>,
    /// The slot that had the last request.
    turn: usize,
    is_over: bool,
}

#[derive(Clone)]
struct Replica {
    number: u64,
    runtime: Handle,
    server: Server,
    http: HttpServer,
    port: u16,
    stop: Arc<Latch<()>>,
    is_paused: bool,
}

impl Replicas {
    pub(super) fn new(network: &Arc<Network>, terms: Terms) -> Arc<Self> {
        let state = Mutex::new(State { slots: vec![None; terms.slots], turn: 0, is_over: false });
        let seams = Seams::new(&network.world);
        let this = Arc::new(Self { network: network.clone(), seams, terms, state });
        (0..terms.slots).for_each(|slot| this.start(slot));
        this
    }

    /// The port for the next request. A replica that is paused keeps its turn.
    pub(super) fn next_port(&self) -> Option<u16> {
        let State { slots, turn, .. } = &mut *self.state.lock();
        (0..slots.len()).find_map(|_| {
            *turn = (*turn + 1) % slots.len();
            slots[*turn].as_ref().map(|it| it.port)
        })
    }

    pub(super) fn number(&self, slot: usize) -> Option<u64> {
        self.state.lock().slots[slot].as_ref().map(|it| it.number)
    }

    pub(super) fn open_streams(&self) -> usize {
        self.state.lock().slots.iter().flatten().map(|it| it.http.open_streams()).sum()
    }

    pub(super) fn announce(&self, slot: usize) {
        let Some(replica) = self.running(slot) else { return };
        self.network.world.observe(FleetFact::Announces { replica: replica.number });
        replica.server.announce(Change::Resource(WATCHED.into()));
    }

    pub(super) fn crash(self: &Arc<Self>, slot: usize) {
        let Some(replica) = self.replace(slot) else { return };
        self.network.world.observe(FleetFact::Crashes { replica: replica.number });
        replica.runtime.shut_down();
    }

    pub(super) fn stop(self: &Arc<Self>, slot: usize) {
        let Some(replica) = self.running(slot).and_then(|_| self.replace(slot)) else { return };
        self.network.world.observe(FleetFact::Stops { replica: replica.number });
        replica.stop.set(());
    }

    pub(super) fn stop_for_good(self: &Arc<Self>) {
        self.state.lock().is_over = true;
        let count = self.state.lock().slots.len();
        (0..count).for_each(|slot| self.stop(slot));
    }

    pub(super) fn pause(self: &Arc<Self>, slot: usize, span: Duration) {
        let Some(Replica { number, runtime, .. }) = self.running(slot) else { return };
        self.network.world.observe(FleetFact::Pauses { replica: number, span });
        let set = move |this: &Self, is_paused| {
            runtime.suspend(is_paused);
            let mut state = this.state.lock();
            let same = state.slots[slot].iter_mut().filter(|it| it.number == number);
            same.for_each(|it| it.is_paused = is_paused);
        };
        set(self, true);
        self.after(span, move |this| set(this, false));
    }

    fn running(&self, slot: usize) -> Option<Replica> {
        self.state.lock().slots[slot].clone().filter(|it| !it.is_paused)
    }

    /// Takes a replica out of its slot, where another is to follow it.
    fn replace(self: &Arc<Self>, slot: usize) -> Option<Replica> {
        let replica = self.state.lock().slots[slot].take()?;
        self.after(RESTART, move |this| this.start(slot));
        Some(replica)
    }

    fn after(self: &Arc<Self>, span: Duration, act: impl FnOnce(&Self) + Send + 'static) {
        let (this, pause) = (self.clone(), self.network.outside.sleep(span));
        self.network.outside.start(Box::pin(async move {
            pause.await;
            act(&this);
        }));
    }

    fn start(&self, slot: usize) {
        if self.state.lock().is_over {
            return;
        }
        let world = &self.network.world;
        let (number, runtime) = (world.new_id(), world.executor.new_runtime());
        let line = Line { seams: self.seams.clone(), replica: number, runtime: runtime.clone() };
        let (server, machine) = (program::server(world, &line), self.network.machine(&runtime));
        let listener = machine.listen_on(0).expect("a port is free");
        let port = listener.local_addr().expect("a port has an address").port();
        let skewed = Skewed { runtime: runtime.clone(), ahead: self.terms.skew * slot as u32 };
        let http = HttpServer::builder(&server, skewed)
            .system(Arc::new(machine))
            .stream_lifetime(self.terms.stream_lifetime)
            .build();
        let stop = Arc::<Latch<()>>::default();
        let (serving, stopping, process) = (http.clone(), stop.clone(), runtime.clone());
        runtime.start(Box::pin(async move {
            let served =
                serving.serve_until(Listener::from_system(listener), stopping.wait()).await;
            served.expect("a replica stops only when it is asked to");
            process.shut_down();
        }));
        let replica = Replica { number, runtime, server, http, port, stop, is_paused: false };
        self.state.lock().slots[slot] = Some(replica);
    }
}

/// A runtime whose wall clock is wrong.
#[derive(Debug)]
struct Skewed {
    runtime: Handle,
    ahead: Duration,
}

impl Runtime for Skewed {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.runtime.spawn(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.runtime.sleep_until(deadline)
    }

    fn now(&self) -> Instant {
        self.runtime.now()
    }

    fn unix_time(&self) -> Duration {
        self.runtime.unix_time() + self.ahead
    }

    fn jitter_seed(&self) -> u64 {
        self.runtime.jitter_seed()
    }

    fn handler_panicked(&self, message: &str) {
        self.runtime.handler_panicked(message);
    }
}
