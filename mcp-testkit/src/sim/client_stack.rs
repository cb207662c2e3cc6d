//! One client with its user and its servers, as the simulator drives it.

use std::sync::Arc;

use mcp_proto::{Object, method};

use super::{
    built_in::BuiltIn,
    children::Children,
    deployment::Deployment,
    host::{Answer, Host},
    own::Own,
    scenario::{Fault, Op, Wire},
    sockets::Sockets,
    stack::{Results, Stack},
    world::World,
};
use crate::{
    check::stack::{HostFact, SimulatorFact, StackFact, StackTerms},
    live::executor::Handle,
};

pub(super) struct ClientStack {
    world: Arc<World>,
    host: Host,
    deployment: Box<dyn Deployment>,
    servers: Servers,
    /// The last call that an operation made. Later ones are the simulator's own.
    last_call: u64,
}

pub(super) enum Servers {
    BuiltIn(Arc<BuiltIn>),
    Own(Own),
}

impl ClientStack {
    pub(super) fn new(world: &Arc<World>, servers: Servers) -> Self {
        let (setup, is_built_in) = (&world.setup, matches!(servers, Servers::BuiltIn(_)));
        world.record(StackFact::Starts(StackTerms {
            is_built_in,
            eras_agree: setup.eras_agree(),
            max_in_flight: setup.max_in_flight,
            checks_health: setup.health_check,
            spares_descendants: setup.spare_descendants && !setup.end_descendants,
        }));
        let deployment: Box<dyn Deployment> = match setup.wire {
            Wire::Child => Box::new(Children::new(world)),
            Wire::Streams | Wire::Messages => Box::new(Sockets::new(world)),
            #[cfg(feature = "http")]
            Wire::Http | Wire::OAuth => Box::new(super::http::Http::new(world)),
        };
        let host = Host::new(world, deployment.connector(), is_built_in);
        Self { world: world.clone(), host, deployment, servers, last_call: 0 }
    }

    fn built_in(&self) -> Option<&BuiltIn> {
        match &self.servers {
            Servers::BuiltIn(built_in) => Some(built_in),
            Servers::Own(_) => None,
        }
    }
}

impl Stack for ClientStack {
    fn perform(&mut self, op: &Op) {
        match op {
            Op::Request { method, params, repeatable, timeout, origin, .. } => {
                let call = self.host.call(method, params, *repeatable, *timeout);
                if let Servers::Own(own) = &mut self.servers {
                    own.note_call(call, method, params, *origin);
                }
            }
            Op::Subscribe => self.host.subscribe(),
            Op::Cancel(back) => self.host.cancel(*back, false),
            Op::Drop(back) => self.host.cancel(*back, true),
            Op::Answer(true) => drop(self.host.answer(Answer::Own)),
            Op::Answer(false) => drop(self.host.answer(Answer::Error)),
            Op::AnswerWith(it) => drop(self.host.answer(Answer::With(Box::new(it.clone())))),
            Op::Close => self.host.close(),
            Op::DropDriver => {
                self.world.record(HostFact::RuntimeShutsDown);
                self.world.host.shut_down();
            }
            Op::Inject(
                fault @ (Fault::StoreFails | Fault::StoreMisleads | Fault::StoreStalls(_)),
            ) => {
                self.built_in().inspect(|it| it.store.inject(*fault));
            }
            Op::Inject(fault) => self.deployment.inject(*fault),
            _ => {}
        }
    }

    fn boot(&mut self) {
        let boots = std::mem::take(&mut *self.world.boots.lock());
        for boot in boots {
            let server = match &mut self.servers {
                Servers::BuiltIn(built_in) => built_in.server(&boot),
                Servers::Own(own) => own.server(),
            };
            (boot.serve)(server);
        }
    }

    fn look(&self) {
        self.built_in().inspect(|it| it.look());
    }

    fn rest(&self) {
        let (is_sound, child) = (self.deployment.is_sound(), self.deployment.child());
        self.world.record(SimulatorFact::Rests { is_sound, child });
    }

    fn host_runtimes(&self) -> Vec<Handle> {
        vec![self.world.host.clone(), self.world.host_threads.clone(), self.host.callers.clone()]
    }

    fn calm(&mut self) {
        self.last_call = self.host.last_call();
        self.deployment.calm();
        self.built_in().inspect(|it| it.store.calm());
    }

    fn awaits_calls(&mut self) -> bool {
        while self.host.answer(Answer::Own) {}
        self.host.awaits_calls()
    }

    fn heal(&mut self) -> bool {
        while self.host.has_open() && !self.host.awaits_calls() {
            self.host.cancel(0, true);
        }
        let can_work = self.world.setup.eras_agree() && !self.host.is_closing();
        if can_work {
            self.deployment.heal();
        }
        can_work
    }

    fn probe(&mut self) -> Vec<Op> {
        let call = self.host.call(method::PING, &Object::new(), false, None);
        self.world.record(SimulatorFact::MustSucceed { call });
        Vec::new()
    }

    fn may_tick(&self) -> bool {
        self.world.setup.health_check
            || self.built_in().is_none()
            || self.deployment.has_keepalives()
    }

    fn leave(&mut self) {
        self.host.leave();
    }

    fn unblock(&mut self) {
        self.deployment.unblock();
    }

    fn take_results(&mut self) -> Results {
        if let Servers::Own(own) = &self.servers {
            let has_succeeded = |call| self.host.has_succeeded(call);
            own.note_end(has_succeeded, self.world.checker.verdict().unwrap_or_default());
        }
        self.host.take_results(self.last_call)
    }
}
