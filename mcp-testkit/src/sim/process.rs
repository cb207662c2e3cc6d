//! A model of a server's process, with its descendants and its keeper.

use std::sync::Arc;

use mcp_driver::{
    BoxFuture, Server,
    internal::{Latch, Mutex},
};
use mcp_proto::types::Change;
use mcp_session::{Exit, Step};

use super::{
    pipe::{End, Pipe, Readiness, Side, Tap},
    scenario::Fault,
    stdio::{OnProbe, Stdio},
    wiretap::taps,
    world::{Boot, World},
};
use crate::{
    check::stack::{SystemFact, WorkFact},
    live::executor::Handle,
    tally::reach,
};

const LAST_WORDS: &[u8] = b"fatal: giving up\n";
const NOISE: &[u8] = b"{\"id\":2,\"level\":\"info\"} listening\n";

pub(super) struct Process {
    world: Arc<World>,
    pub(super) runtime: Handle,
    /// Its stdin, stdout and stderr.
    pub(super) pipes: [Pipe; 3],
    pub(super) stdio: Stdio,
    /// Set when it is asked to shut down in order.
    pub(super) stop: Latch<()>,
    /// How the host's reactor hears of the exit of the process, of a descendant and of the keeper.
    pub(super) exits: [Readiness; 3],
    is_child: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    server: Option<Server>,
    exit: Option<Exit>,
    habits: Vec<Fault>,
    is_disturbed: bool,
    descendants: Vec<Descendant>,
    forks: u32,
    /// Each descendant, once for each signal, if the keeper adopts them and so they are known.
    signalled: Vec<mcp_session::Descendant>,
    keeper_is_gone: bool,
}

struct Descendant {
    _pipes: Option<[End; 3]>,
    ignores_term: bool,
    named: mcp_session::Descendant,
    is_in_reach: bool,
}

impl Process {
    /// Starts a process: a child if the host reads its stderr, and else a server behind a socket.
    /// It runs `program` once the simulator has given it a server, and then exits.
    pub(super) fn start(
        world: &Arc<World>,
        stderr: Option<Box<dyn Tap>>,
        program: impl FnOnce(Arc<Self>, Server) -> BoxFuture<'static, ()> + Send + 'static,
    ) -> Arc<Self> {
        let (is_child, mut runtime) = (stderr.is_some(), world.executor.new_runtime());
        runtime.has_one_thread = world.setup.order % 2 == 1;
        world.record(SystemFact::Opens { is_child });
        let [input, output] = taps(world, is_child);
        let pipes = [Some(input), Some(output), stderr].map(|tap| Pipe::new(world, tap));
        let this = Arc::new(Self {
            world: world.clone(),
            stdio: Stdio::new(world, &runtime, &pipes, !is_child),
            runtime,
            pipes,
            stop: Latch::default(),
            exits: std::array::from_fn(|_| Readiness::new(&world.host)),
            is_child,
            state: Mutex::default(),
        });
        let process = this.clone();
        let serve = Box::new(move |server: Server| {
            if !process.runtime.is_shut_down() {
                process.state.lock().server = Some(server.clone());
            }
            process.runtime.clone().start(Box::pin(async move {
                program(process.clone(), server).await;
                if !process.has(Fault::IgnoreEof) {
                    process.die(Exit::Code(0), true);
                }
            }));
        });
        let boot = Boot { runtime: this.runtime.clone(), crash: this.exit_soon(101), serve };
        world.boots.lock().push(boot);
        this
    }

    #[cfg(feature = "http")]
    pub(super) fn server(&self) -> Option<Server> {
        self.state.lock().server.clone()
    }

    pub(super) fn inject(self: &Arc<Self>, fault: Fault) {
        use Fault::*;
        let is_for_child = matches!(
            fault,
            Log(_) | CloseStderr | IgnoreEof | IgnoreTerm | IgnoreKill | Fork { .. } | Daemonize
        );
        if self.runtime.is_shut_down() || (is_for_child && !self.is_child) {
            return;
        }
        match fault {
            Exit(code) => return self.crash(code),
            Announce => return self.announce(),
            Noise => return self.stdio.make_noise(NOISE),
            Flood => return self.stdio.make_noise(&NOISE.repeat(200)),
            Log(count) => return self.stdio.log(count),
            GluedNoise => self.stdio.make_noise(b"50% \"done {"),
            Stall(span) => {
                let (stdio, pause) = (self.stdio.clone(), self.runtime.sleep(span));
                stdio.stall(true);
                self.runtime.start(Box::pin(async move {
                    pause.await;
                    stdio.stall(false);
                }));
            }
            CloseStdin => self.stdio.close(0),
            CloseStdout => self.stdio.close(1),
            CloseStderr => self.stdio.close(2),
            Fork { holds_pipes, ignores_term } => self.fork(holds_pipes, ignores_term, true),
            Daemonize => self.fork(true, true, false),
            DieOnProbe => self.stdio.on_probe(OnProbe::Call(self.exit_soon(2))),
            IgnoreProbe => self.stdio.on_probe(OnProbe::Ignore),
            Shutdown => self.stop.set(()),
            IgnoreEof | IgnoreTerm | IgnoreKill => {}
            _ => return,
        }
        let mut state = self.state.lock();
        if !state.habits.contains(&fault) && !matches!(fault, Stall(_)) {
            state.habits.push(fault);
        }
        state.is_disturbed |= !is_for_child;
        self.world.record(if is_for_child { SystemFact::Stubborn } else { SystemFact::Disturbed });
    }

    /// Whether it reads, works and answers as it should.
    pub(super) fn is_sound(&self) -> bool {
        !self.runtime.is_shut_down() && !self.state.lock().is_disturbed
    }

    /// Whether it has done nothing that a later call or close could notice.
    pub(super) fn is_as_new(&self) -> bool {
        self.is_sound() && self.state.lock().habits.is_empty()
    }

    pub(super) fn signal(&self, step: Step) {
        let (exited, descendants) = (self.exit().is_some(), self.descendants());
        self.world.record(SystemFact::Signalled { step, exited, descendants });
        let mut state = self.state.lock();
        if self.world.setup.end_descendants {
            let State { descendants, signalled, .. } = &mut *state;
            signalled.extend(descendants.iter().map(|it| it.named.clone()));
            if descendants.iter().any(|it| it.named.left_group) {
                reach("a descendant outside the group is ended");
            }
        }
        state.descendants.retain(|it| match step {
            Step::Terminate => it.ignores_term,
            Step::Kill => !it.is_in_reach,
            _ => true,
        });
        state.keeper_is_gone |= step != Step::Terminate;
        drop(state);
        self.exits[1..].iter().for_each(Readiness::raise);
        match (step, self.has(Fault::IgnoreTerm), self.has(Fault::IgnoreKill)) {
            (Step::Terminate, false, false) => self.die(Exit::Signal(15), false),
            (Step::Kill, _, false) => self.die(Exit::Signal(9), false),
            (Step::Kill, _, true) if !exited => {
                reach("a child outlives SIGKILL");
                // One that is stuck in the kernel runs no more code of its own.
                self.halt(false);
            }
            _ => {}
        }
    }

    pub(super) fn exit(&self) -> Option<Exit> {
        self.state.lock().exit
    }

    pub(super) fn signalled(&self) -> Vec<mcp_session::Descendant> {
        self.state.lock().signalled.clone()
    }

    /// How many descendants are running that a teardown must end: those in its group, or all.
    pub(super) fn descendants(&self) -> usize {
        self.state.lock().descendants.iter().filter(|it| it.is_in_reach).count()
    }

    /// How many are running within reach that a signal could end, the keeper aside.
    pub(super) fn survivors(&self) -> usize {
        usize::from(!self.runtime.is_shut_down()) + self.descendants()
    }

    pub(super) fn keeper_is_gone(&self) -> bool {
        self.state.lock().keeper_is_gone
    }

    fn has(&self, habit: Fault) -> bool {
        self.state.lock().habits.contains(&habit)
    }

    fn announce(&self) {
        let Some(server) = self.state.lock().server.clone() else { return };
        self.world.record(WorkFact::Announces);
        server.announce(Change::Tools);
    }

    fn fork(&self, holds_pipes: bool, ignores_term: bool, in_group: bool) {
        let [stdin, stdout, stderr] = &self.pipes;
        let is_open =
            self.stdio.has_stderr() && stdin.is_held(Side::Read) && stdout.is_held(Side::Write);
        let hold = || [stdin.hold(Side::Read), stdout.hold(Side::Write), stderr.hold(Side::Write)];
        let _pipes = (holds_pipes && is_open).then(hold);
        let mut state = self.state.lock();
        state.forks += 1;
        let named = mcp_session::Descendant::new(state.forks, "helper", !in_group);
        let is_in_reach = in_group || self.world.setup.end_descendants;
        state.descendants.push(Descendant { _pipes, ignores_term, named, is_in_reach });
    }

    /// What makes it crash, but not in the task that asks for that, which may hold a lock.
    fn exit_soon(self: &Arc<Self>, code: i32) -> Arc<dyn Fn() + Send + Sync> {
        let (this, runtime) = (Arc::downgrade(self), self.runtime.clone());
        Arc::new(move || {
            let this = this.clone();
            runtime.start(Box::pin(
                async move { this.upgrade().iter().for_each(|it| it.crash(code)) },
            ));
        })
    }

    fn crash(&self, code: i32) {
        if self.is_child && self.stdio.has_stderr() {
            self.pipes[2].push(LAST_WORDS);
            if self.is_sound() {
                self.world.record(SystemFact::Crashed(Exit::Code(code)));
            }
        }
        if self.pipes[0].is_held(Side::Write) {
            self.world.record(SystemFact::Disturbed);
        }
        self.die(Exit::Code(code), false);
    }

    fn die(&self, exit: Exit, in_order: bool) {
        if self.exit().is_none() {
            self.halt(in_order);
            (0..3).for_each(|number| self.stdio.close(number));
            self.state.lock().exit = Some(exit);
            self.exits[0].raise();
        }
    }

    fn halt(&self, in_order: bool) {
        self.world.record(SystemFact::ServerGone { in_order });
        self.runtime.shut_down();
        let server = self.state.lock().server.take();
        drop(server);
    }
}
