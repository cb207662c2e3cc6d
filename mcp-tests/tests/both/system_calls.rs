//! How often the link to a child turns to the operating system.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Poll},
    time::Duration,
};

use mcp_driver::{
    BoxFuture, ByteRead, ByteWrite, ChildConnector, Command, Connector, Error, ExchangeId, Exit,
    Frame, Input, Limits, Object, Runtime, Stderr, Transmit, Transport,
    internal::{PipeReader, PipeWriter, Process, Spawned, System, Watched},
};
use mcp_session::child::Group;
use mcp_testkit::VirtualRuntime;

use crate::{output::Captured, virtual_time::at_once};

const STDOUT: usize = 0;
const STDERR: usize = 1;

/// A system with one child, which never exits and wakes nobody.
#[derive(Clone, Debug)]
struct Counting(Arc<dyn Runtime>, Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    output: [VecDeque<u8>; 2],
    reads: [usize; 2],
    looks_for_exit: usize,
    threads: usize,
}

struct Output(Counting, usize);

impl Counting {
    fn start(runtime: &VirtualRuntime, sink: Stderr) -> (Self, Box<dyn Transport>) {
        let system = Self(Arc::new(runtime.handle()), Arc::default());
        let command = Command::new("counted").stderr(sink);
        let mut connector = ChildConnector::on_system(command, Arc::new(system.clone()));
        let link = runtime.block_on(connector.connect(system.0.clone(), Limits::default()));
        (system, link.unwrap())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.1.lock().unwrap()
    }
}

impl System for Counting {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.0.clone()
    }

    fn spawn(&self, _: &Command) -> Result<Spawned, Error> {
        Ok(Spawned {
            note: None,
            process: Box::new(self.clone()),
            stdin: Box::new(self.clone()),
            stdout: Box::new(Output(self.clone(), STDOUT)),
            stderr: Box::new(Output(self.clone(), STDERR)),
        })
    }

    fn spawn_thread(&self, _: &str, work: BoxFuture<'static, ()>) -> io::Result<()> {
        self.state().threads += 1;
        self.0.spawn(work);
        Ok(())
    }

    fn thread_timers(&self) -> Arc<dyn Runtime> {
        self.0.clone()
    }
}

impl Watched for Counting {}

impl Process for Counting {
    fn poll_exit(&mut self, _: &mut Context<'_>) -> Poll<Exit> {
        self.state().looks_for_exit += 1;
        Poll::Pending
    }

    fn poll_group(&mut self, _: &mut Context<'_>) -> Group {
        Group::Empty
    }

    fn poll_keeper(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn terminate(&mut self) {}

    fn kill(&mut self) {}

    fn spare(&mut self) {}
}

impl ByteWrite for Counting {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(bytes.len()))
    }
}

impl PipeWriter for Counting {}

impl ByteRead for Output {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut state = self.0.state();
        if state.output[self.1].is_empty() {
            return Poll::Pending;
        }
        state.reads[self.1] += 1;
        Poll::Ready(io::Read::read(&mut state.output[self.1], buffer))
    }
}

impl Watched for Output {}

impl PipeReader for Output {}

fn next(link: &mut dyn Transport) -> Option<Input> {
    at_once(poll_fn(|cx| link.poll_input(cx)))
}

#[test]
fn a_burst_of_lines_neither_hides_an_exit_nor_costs_a_look_for_each() {
    let runtime = VirtualRuntime::new();
    let (system, mut link) = Counting::start(&runtime, Stderr::discard());
    system.state().output[STDOUT].extend(b"noise\n".repeat(640));
    assert_eq!(std::iter::from_fn(|| next(&mut *link)).count(), 640);
    let looks = system.state().looks_for_exit;
    assert!((10..=14).contains(&looks), "{looks}");
}

#[test]
fn reads_grow_from_4_to_256_kibibytes_while_they_are_filled() {
    let runtime = VirtualRuntime::new();
    let (system, mut link) = Counting::start(&runtime, Stderr::discard());
    system.state().output[STDERR].extend(vec![b'x'; (4 + 16 + 64 + 3 * 256) << 10]);
    assert!(next(&mut *link).is_none());
    let state = system.state();
    assert_eq!((state.reads[STDERR], state.output[STDERR].len()), (6, 0));
}

#[test]
fn one_thread_forwards_stderr_for_as_long_as_the_server_keeps_talking() {
    let (runtime, captured) = (VirtualRuntime::new(), Captured::default());
    let (system, mut link) = Counting::start(&runtime, Stderr::writer(captured.clone()));
    let mut say_and_wait = |millis| {
        system.state().output[STDERR].push_back(b'x');
        assert!(next(&mut *link).is_none());
        runtime.block_on(system.0.sleep_until(system.0.now() + Duration::from_millis(millis)));
        system.state().threads
    };
    assert_eq!([200, 200, 300, 1].map(&mut say_and_wait), [1, 1, 1, 2]);
    assert_eq!(captured.text(), "xxxx");
}

#[test]
fn a_link_takes_no_more_than_a_batch_until_that_is_written() {
    let runtime = VirtualRuntime::new();
    let (_system, mut link) = Counting::start(&runtime, Stderr::discard());
    let large = Frame::notification("example/note", Object::new().with("text", "x".repeat(17_000)));
    link.send(Transmit::open(ExchangeId::new(1), large));
    assert!(!link.has_room());
    assert!(at_once(poll_fn(|cx| link.poll_flush(cx))).is_some() && link.has_room());
}
