//! A fleet with its client, as the simulator drives it.

use std::{sync::Arc, time::Duration};

use super::{
    balancer::Balancer,
    host::Host,
    legacy::is_legacy,
    op::{Action, FleetOp, Job, Terms},
    replicas::Replicas,
};
use crate::{
    Op,
    check::{
        fleet::{FleetFact, SessionFact},
        stack::SimulatorFact,
    },
    live::executor::Handle,
    sim::{
        http::network::Network,
        stack::{Results, Stack},
        world::World,
    },
};

/// Longer than any fault lasts, and than the rules then allow for recovery.
const AFTERMATH: Duration = Duration::from_secs(170);
/// Replicas with no client must have left the store alone for this long by the end.
const QUIET: Duration = Duration::from_secs(300);

pub(in crate::sim) struct FleetStack {
    world: Arc<World>,
    replicas: Arc<Replicas>,
    host: Host,
    /// When the last fault will have been forgotten.
    calm_at: mcp_session::Time,
}

impl FleetStack {
    pub(in crate::sim) fn new(world: &Arc<World>, terms: Terms) -> Self {
        world.observe(FleetFact::Starts);
        if is_legacy(world) && terms.stream_lifetime < Duration::MAX {
            world.observe(FleetFact::Session(SessionFact::IsPolled));
        }
        let network = Network::new(world);
        let replicas = Replicas::new(&network, terms);
        let host = Host::new(world, Balancer { host: network.host(), replicas: replicas.clone() });
        Self { world: world.clone(), replicas, host, calm_at: world.now() }
    }
}

impl Stack for FleetStack {
    fn perform(&mut self, op: &Op) {
        let Op::Fleet(FleetOp(action)) = op else { return };
        let (host, replicas) = (&self.host, &self.replicas);
        match *action {
            Action::Echo(takes) => host.echo(takes),
            Action::Start(job) => drop(host.start(job)),
            Action::Cancel(back) => host.cancel(back),
            Action::Answer(back) => (0..2).for_each(|_| host.answer(back)),
            Action::Work(job) => drop(host.work(job)),
            Action::Abandon(back) => host.abandon(back),
            Action::Subscribe => host.subscribe(),
            Action::Announce(slot) => replicas.announce(slot),
            Action::Crash(slot) => replicas.crash(slot),
            Action::Stop(slot) => replicas.stop(slot),
            Action::Pause(slot, span) => replicas.pause(slot, span),
            Action::Trouble { slot, seam, trouble, span } => {
                replicas.seams.trouble(
                    slot.and_then(|it| replicas.number(it)),
                    seam,
                    trouble,
                    span,
                );
            }
            Action::Wipe => {
                host.expect_losses();
                replicas.seams.wipe();
            }
        }
    }

    fn boot(&mut self) {}

    fn rest(&self) {
        self.world.record(SimulatorFact::Rests { is_sound: true, child: None });
    }

    fn host_runtimes(&self) -> Vec<Handle> {
        vec![self.world.host.clone()]
    }

    /// Each fault ends by itself.
    fn calm(&mut self) {
        self.calm_at = self.world.now() + AFTERMATH;
        let aftermath = self.world.host_threads.sleep(AFTERMATH);
        self.world.host_threads.start(aftermath);
    }

    fn awaits_calls(&mut self) -> bool {
        self.host.awaits_calls() || self.world.now() < self.calm_at
    }

    fn heal(&mut self) -> bool {
        true
    }

    fn probe(&mut self) -> Vec<Op> {
        let job = Job {
            takes: Duration::from_secs(20),
            asks: true,
            is_joined: true,
            is_subscribed: true,
        };
        let start = if is_legacy(&self.world) { Host::work } else { Host::start };
        self.world.record(SimulatorFact::MustSucceed { call: start(&self.host, job) });
        vec![Op::Wait(Duration::ZERO), Action::Announce(0).into()]
    }

    fn may_tick(&self) -> bool {
        true
    }

    fn leave(&mut self) {
        self.host.close();
    }

    fn unblock(&mut self) {
        let is_store_quiet = self.replicas.seams.unused_for() > QUIET;
        self.world
            .observe(FleetFact::Deserted { streams: self.replicas.open_streams(), is_store_quiet });
        self.replicas.stop_for_good();
    }

    fn take_results(&mut self) -> Results {
        Results::default()
    }
}
