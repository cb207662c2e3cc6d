//! Servers as children: the operating system under the driver's own child connector.

use std::{
    fmt, io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use mcp_driver::{
    BoxFuture, ByteRead, ByteWrite, ChildConnector, Command, Connector, Runtime, Server,
    StdioConnector,
    internal::{self, PipeReader, Spawned, System, Watched},
};
use mcp_session::{Descendant, Error, ErrorKind, Exit, Step, child::Group};

use super::{
    deployment::{Deployment, Processes},
    pipe::{End, Readiness, Side},
    process::Process,
    scenario::Fault,
    sink::{SinkModel, TAIL},
    world::{Reaped, World},
};
use crate::{
    check::stack::{ChildState, SystemFact},
    tally::reach,
};

/// The system as the host sees it. Clones are the same.
#[derive(Clone)]
pub(super) struct Children(Arc<Shared>);

struct Shared {
    world: Arc<World>,
    processes: Processes,
    sink: SinkModel,
    refuses_threads: AtomicBool,
    hides_groups: AtomicBool,
}

impl Children {
    pub(super) fn new(world: &Arc<World>) -> Self {
        let (processes, refuses_threads, hides_groups) = Default::default();
        let sink = SinkModel::new(world);
        Self(Arc::new(Shared {
            world: world.clone(),
            processes,
            sink,
            refuses_threads,
            hides_groups,
        }))
    }

    /// The driver's own connector for this command, on this system.
    pub(super) fn connector_for(&self, command: Command) -> Box<dyn Connector> {
        let command = command
            .stderr(self.0.sink.stderr())
            .stderr_tail(TAIL)
            .stderr_backlog(256)
            .spare_descendants(self.0.world.setup.spare_descendants)
            .end_descendants(self.0.world.setup.end_descendants);
        Box::new(ChildConnector::on_system(command, Arc::new(self.clone())))
    }
}

impl Deployment for Children {
    fn connector(&self) -> Box<dyn Connector> {
        self.connector_for(Command::new("server"))
    }

    fn inject(&self, fault: Fault) {
        match fault {
            Fault::RefuseThreads => self.0.refuses_threads.store(true, Relaxed),
            Fault::HideGroups => self.0.hides_groups.store(true, Relaxed),
            _ => self.0.processes.inject(fault),
        }
    }

    fn is_sound(&self) -> bool {
        self.0.processes.is_sound()
    }

    fn calm(&self) {
        self.0.processes.calm();
    }

    fn heal(&self) {
        self.0.processes.heal();
    }

    fn child(&self) -> Option<ChildState> {
        let process = self.0.processes.current()?;
        let is_silent = process.pipes[1..].iter().all(|pipe| !pipe.is_held(Side::Write));
        let has_exited = process.exit().is_some();
        let is_gone = has_exited && process.descendants() == 0 && is_silent;
        Some(ChildState { has_exited, is_finished: is_gone && !self.0.sink.is_busy() })
    }

    fn unblock(&self) {
        self.0.sink.unblock();
    }
}

impl System for Children {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(self.0.world.host.clone())
    }

    fn spawn(&self, _: &Command) -> Result<Spawned, Error> {
        let Shared { world, processes, sink, .. } = &*self.0;
        let start = || {
            let process = Process::start(world, Some(Box::new(sink.clone())), serve);
            let [stdin, stdout, stderr] = &process.pipes;
            let stdout = Chunked(stdout.stream(Side::Read, &world.host), world.setup.chunk);
            let spawned = Spawned {
                note: None,
                stdin: Box::new(stdin.stream(Side::Write, &world.host)),
                stdout: Box::new(stdout),
                stderr: Box::new(stderr.stream(Side::Read, &world.host)),
                process: Box::new(Child {
                    system: self.clone(),
                    process: process.clone(),
                    is_finished: false,
                    hides_group: self.0.hides_groups.load(Relaxed),
                    is_degraded: false,
                }),
            };
            (process, spawned)
        };
        processes
            .start(world, start)
            .ok_or_else(|| Error::new(ErrorKind::Connect, "no such program"))
    }

    fn spawn_thread(&self, name: &str, work: BoxFuture<'static, ()>) -> io::Result<()> {
        if self.0.refuses_threads.load(Relaxed) {
            reach("the system refuses a thread");
            self.0.world.record(SystemFact::Degraded);
            if name == "mcp-stderr" {
                self.0.sink.cut_off();
            }
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.0.world.host_threads.start(work);
        Ok(())
    }

    fn thread_timers(&self) -> Arc<dyn Runtime> {
        Arc::new(self.0.world.host_threads.clone())
    }

    fn block_in(&self, call: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        self.0.sink.block_in(call)
    }
}

/// The host's hold on a child.
struct Child {
    system: Children,
    process: Arc<Process>,
    is_finished: bool,
    hides_group: bool,
    /// The timeline has been told that its descendants cannot be seen.
    is_degraded: bool,
}

/// Waits for a condition as the real code does: it is looked at after each event, or at once if
/// there is no reactor.
fn poll_event(cx: &Context<'_>, events: &Readiness, holds: impl Fn() -> bool) -> Poll<()> {
    loop {
        let event = events.poll(cx);
        ready!(event.unwrap_or(Poll::Ready(())));
        if holds() {
            return Poll::Ready(());
        } else if event.is_none() {
            return Poll::Pending;
        }
    }
}

impl internal::Process for Child {
    fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<Exit> {
        ready!(poll_event(cx, &self.process.exits[0], || self.process.exit().is_some()));
        self.process.exit().map_or(Poll::Pending, Poll::Ready)
    }

    fn poll_group(&mut self, cx: &mut Context<'_>) -> Group {
        let is_empty = || self.process.descendants() == 0;
        if self.hides_group {
            if !is_empty() && !std::mem::replace(&mut self.is_degraded, true) {
                self.system.0.world.record(SystemFact::Degraded);
            }
            Group::Unknown
        } else if is_empty() || poll_event(cx, &self.process.exits[1], is_empty).is_ready() {
            Group::Empty
        } else {
            Group::Occupied
        }
    }

    fn poll_keeper(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let is_gone = || self.process.keeper_is_gone();
        if is_gone() { Poll::Ready(()) } else { poll_event(cx, &self.process.exits[2], is_gone) }
    }

    fn terminate(&mut self) {
        self.process.signal(Step::Terminate);
    }

    fn kill(&mut self) {
        self.process.signal(Step::Kill);
        self.is_finished = true;
    }

    fn spare(&mut self) {
        reach("descendants are spared");
        self.process.signal(Step::Spare);
        self.is_finished = true;
    }

    fn take_signalled(&mut self) -> Vec<Descendant> {
        self.process.signalled()
    }
}

impl Watched for Child {
    fn leave_reactor(&mut self) {
        reach("a teardown goes on without its runtime");
        self.process.exits.iter().for_each(Readiness::leave);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Shared { world, processes, sink, refuses_threads, .. } = &*self.system.0;
        if refuses_threads.load(Relaxed) {
            world.record(SystemFact::Degraded);
        }
        if !self.is_finished {
            self.process.signal(Step::Kill);
        }
        let (survivors, exit) = (self.process.survivors(), self.process.exit());
        let (unheard, tail) = sink.end_child(self.process.pipes[2].unread());
        world.record(SystemFact::Reaped { survivors, exit, unheard, sink_is_busy: sink.is_busy() });
        world.reaped.lock().push_back(Reaped { exit, tail, signalled: self.process.signalled() });
        processes.unlink();
    }
}

/// A reader that gives at most so many bytes at once.
pub(super) struct Chunked(pub(super) internal::Pipe<End>, pub(super) usize);

impl ByteRead for Chunked {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let most = buffer.len().min(self.1.max(1));
        self.0.poll_read(cx, &mut buffer[..most])
    }

    fn recheck(&mut self) -> bool {
        self.0.recheck()
    }
}

impl Watched for Chunked {
    fn leave_reactor(&mut self) {
        self.0.leave_reactor();
    }
}

impl PipeReader for Chunked {
    fn is_drained(&self) -> bool {
        self.0.is_drained()
    }
}

/// A child's program: it serves on its own stdin and stdout.
fn serve(process: Arc<Process>, server: Server) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let (stdio, runtime) = (process.stdio.clone(), process.runtime.clone());
        let claim = move || {
            Ok((
                Box::new(stdio.clone()) as Box<dyn ByteRead>,
                Box::new(stdio.clone()) as Box<dyn ByteWrite>,
            ))
        };
        let connector =
            StdioConnector::over(Box::new(claim), Box::new(move || Arc::new(runtime.clone())));
        drop(server.serve_until(connector, process.stop.wait()).await);
    })
}

impl fmt::Debug for Children {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Children").finish_non_exhaustive()
    }
}
