//! The transport over a child: it gathers facts for the teardown machine and carries out its steps.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, Waker},
    thread,
    time::{Duration, Instant},
};

use mcp_proto::Limits;
use mcp_session::{
    Backlog, Error, ErrorKind, Input, LineWriter, Report, Step, Time, Transmit,
    teardown::{Action, Input as Fact, State, Teardown},
};

use super::{Command, stderr::Courier};
use crate::{
    BoxFuture, ByteRead, Clock, Connecting, Connector, Reactor, Runtime, Timer, Transport, os,
    stream::{LineReader, ReadBuffer, poll_write_lines},
};

/// A connector that starts a [`Command`] for each link. The stdio crates make one for their runtime.
#[derive(Debug)]
pub struct ChildConnector {
    command: Command,
    reactor: Arc<dyn Reactor>,
}

impl ChildConnector {
    /// A connector whose children's pipes are watched by `reactor`.
    pub fn new(command: Command, reactor: impl Reactor) -> Self {
        Self { command, reactor: Arc::new(reactor) }
    }

    fn spawn(&self, runtime: Arc<dyn Runtime>, limits: Limits) -> Result<Child, Error> {
        let command = &self.command;
        let (process, pipes) = os::spawn(command.prepare()?, &command.grace, &self.reactor)
            .map_err(|error| {
                let message =
                    format!("the program {:?} could not be started: {error}", command.program());
                Error::new(ErrorKind::Connect, message).with_source(error)
            })?;
        tracing::debug!(program = ?command.program(), pid = process.id(), "started");
        Ok(Child {
            clock: Clock::new(runtime),
            timer: Timer::default(),
            teardown: Teardown::new(command.grace),
            process: Some(process),
            stdin: Some(pipes.stdin),
            stdout: Some(pipes.stdout),
            stderr: Some(pipes.stderr),
            reader: LineReader::new(limits),
            writer: LineWriter::default(),
            stderr_buffer: ReadBuffer::default(),
            tail: Backlog::new(command.stderr_tail),
            courier: Courier::new(&command.stderr, command.stderr_backlog),
            report: Report::default(),
            began: None,
            polls: 0,
            inputs: VecDeque::new(),
        })
    }
}

impl Connector for ChildConnector {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.reactor.runtime()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let link = self.spawn(runtime, limits).map(|child| Box::new(Guard(Some(child))) as _);
        Box::pin(std::future::ready(link))
    }
}

struct Child {
    clock: Clock,
    timer: Timer,
    teardown: Teardown,
    /// `None` once reaped, when there is nothing left that could be signalled.
    process: Option<os::Process>,
    stdin: Option<os::Writer>,
    stdout: Option<os::Reader>,
    stderr: Option<os::Reader>,
    reader: LineReader,
    writer: LineWriter,
    stderr_buffer: ReadBuffer,
    tail: Backlog,
    courier: Courier,
    report: Report,
    began: Option<Time>,
    polls: u8,
    inputs: VecDeque<Input>,
}

impl Child {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        loop {
            if let Some(input) = self.inputs.pop_front() {
                return Poll::Ready(input);
            }
            // A flood on stdout must not hide the other facts, but a burst need not ask for each line.
            let before = (self.teardown.state(), self.report.exit);
            self.polls = self.polls.wrapping_add(1);
            let skipped = self.reader.has_unread() && !self.polls.is_multiple_of(64);
            if !skipped {
                self.poll_process(cx);
                self.poll_stderr(cx);
            }
            if self.inputs.is_empty()
                && let Some(stdout) = &mut self.stdout
            {
                match self.reader.poll_packet(cx, stdout) {
                    Poll::Ready(Ok(Some(packet))) => return Poll::Ready(packet.into()),
                    Poll::Ready(_) => {
                        self.stdout = None;
                        self.note(Fact::StdoutEof);
                        continue;
                    }
                    Poll::Pending => {}
                }
            }
            let drained =
                |pipe: &Option<os::Reader>| pipe.as_ref().is_none_or(os::Reader::is_drained);
            if self.report.exit.is_some() && drained(&self.stdout) && drained(&self.stderr) {
                self.note(Fact::CaughtUp);
            }
            if self.teardown.state() == State::Flushing {
                let _ = self.poll_flush(cx);
            }
            if self.inputs.is_empty()
                && !skipped
                && before == (self.teardown.state(), self.report.exit)
            {
                return Poll::Pending;
            }
        }
    }

    fn poll_process(&mut self, cx: &mut Context<'_>) {
        if self.report.exit.is_none()
            && let Some(Poll::Ready(exit)) =
                self.process.as_mut().map(|process| process.poll_exit(cx))
        {
            self.report.exit = Some(exit);
            // All that it wrote is in the pipes by now, whether or not the reactor has said so.
            for pipe in [&mut self.stdout, &mut self.stderr].into_iter().flatten() {
                pipe.recheck();
            }
            // Whether it is alone decides the step that its exit leads to.
            self.poll_group(cx);
            self.note(if exit == mcp_session::Exit::Code(0) {
                Fact::Succeeded
            } else {
                Fact::Failed
            });
        }
        self.poll_group(cx);
        if self.teardown.state() == State::Killing
            && self.process.as_mut().is_some_and(|process| process.poll_keeper(cx).is_ready())
        {
            self.note(Fact::KeeperGone);
        }
        while self.timer.poll(cx, &self.clock, self.teardown.poll_timeout()).is_ready() {
            self.teardown.handle_timeout(self.clock.now());
            self.act();
        }
    }

    fn poll_group(&mut self, cx: &mut Context<'_>) {
        if self.report.exit.is_none() || self.teardown.knows(Fact::GroupEmpty) {
            return;
        }
        // Where the system will not list a group, those who hold the pipes stand for it.
        let listed = self.process.as_mut().and_then(|process| process.poll_descendants(cx));
        if listed.map_or(self.stdout.is_none() && self.stderr.is_none(), |gone| gone.is_ready()) {
            self.note(Fact::GroupEmpty);
        }
    }

    fn poll_stderr(&mut self, cx: &mut Context<'_>) {
        for _ in 0..ReadBuffer::READS {
            let Some(stderr) = &mut self.stderr else {
                if !self.teardown.knows(Fact::StderrDone) && self.courier.poll_finish(cx).is_ready()
                {
                    self.note(Fact::StderrDone);
                }
                return;
            };
            match self.stderr_buffer.poll_fill(cx, stderr) {
                Poll::Pending => return,
                Poll::Ready(Ok(bytes)) if !bytes.is_empty() => {
                    self.tail.push(bytes);
                    self.courier.push(bytes);
                }
                Poll::Ready(_) => {
                    self.stderr = None;
                    self.poll_group(cx);
                }
            }
        }
        cx.waker().wake_by_ref();
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(stdin) = self.stdin.as_mut().filter(|_| !self.teardown.knows(Fact::StdinBroken))
        else {
            return Poll::Ready(());
        };
        let stdout = self.stdout.as_mut().map(|stdout| stdout as _);
        poll_write_lines(cx, &mut self.writer, stdin, stdout).map(|written| {
            if written.is_err() || self.teardown.state() == State::Flushing {
                self.note(if written.is_ok() { Fact::Flushed } else { Fact::StdinBroken });
                cx.waker().wake_by_ref();
            }
        })
    }

    fn note(&mut self, fact: Fact) {
        self.teardown.handle(self.clock.now(), fact);
        self.act();
    }

    fn act(&mut self) {
        while let Some(action) = self.teardown.poll_action() {
            let input = match action {
                Action::Step(step) => {
                    self.take_step(step);
                    Input::Step(step)
                }
                Action::Lost => Input::Lost(self.loss()),
                Action::Closed => Input::Closed(self.report()),
                _ => continue,
            };
            self.inputs.push_back(input);
        }
    }

    fn take_step(&mut self, step: Step) {
        let now = self.clock.now();
        self.report.steps.push((step, now.since(*self.began.get_or_insert(now))));
        match (step, &mut self.process) {
            (Step::CloseStdin, _) => {
                let unread = self.stdin.take().map_or(0, |stdin| stdin.never_read());
                let error = self.loss();
                self.inputs
                    .extend(self.writer.abort(unread).map(|id| Input::ended(id, error.clone())));
            }
            (Step::Terminate, Some(process)) => process.terminate(),
            (Step::Kill | Step::Sweep, Some(process)) => process.kill(),
            (Step::Spare, Some(process)) => process.spare(),
            (Step::Reap, _) => (self.process, self.stdout, self.stderr) = (None, None, None),
            _ => {}
        }
    }

    fn loss(&self) -> Error {
        let what = match (self.report.exit, &self.stdout) {
            (Some(_), _) => "the server stopped",
            (None, None) => "the server closed its stdout",
            (None, Some(_)) => "the server closed its stdin",
        };
        Error::new(ErrorKind::Disconnected, what).with_report(&self.report())
    }

    fn report(&self) -> Report {
        let mut report = self.report.clone();
        (report.ended_by, report.stderr_tail) = (self.teardown.ended_by(), self.tail.text());
        report
    }

    /// Finishes the teardown with no runtime, so that the server can still save its work.
    fn finish_alone(mut self) {
        const PAUSE: Duration = Duration::from_millis(2);
        self.note(Fact::Close);
        let mut cx = Context::from_waker(Waker::noop());
        while self.teardown.state() != State::Closed {
            if self.poll_input(&mut cx).is_pending() {
                thread::sleep(PAUSE);
            }
        }
    }
}

/// Hands a child that is dropped before its end to a thread.
struct Guard(Option<Child>);

impl Drop for Guard {
    fn drop(&mut self) {
        let Some(mut child) = self.0.take().filter(|child| child.teardown.state() != State::Closed)
        else {
            return;
        };
        child.process.iter_mut().for_each(os::Process::leave_reactor);
        child.stdin.iter_mut().for_each(os::Writer::leave_reactor);
        [&mut child.stdout, &mut child.stderr]
            .into_iter()
            .flatten()
            .for_each(os::Reader::leave_reactor);
        (child.clock, child.timer) = (child.clock.moved_to(Arc::new(Polled)), Timer::default());
        // Without a thread the child is dropped, which kills it.
        let _ =
            thread::Builder::new().name("mcp-teardown".into()).spawn(move || child.finish_alone());
    }
}

impl Transport for Guard {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        self.0.as_mut().map_or(Poll::Pending, |child| child.poll_input(cx))
    }

    fn has_room(&self) -> bool {
        self.0.as_ref().is_some_and(|child| {
            child.teardown.state() == State::Running && child.writer.has_room()
        })
    }

    fn send(&mut self, transmit: Transmit) {
        self.0.iter_mut().for_each(|child| child.writer.push(&transmit));
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().map_or(Poll::Ready(()), |child| child.poll_flush(cx))
    }

    fn close(&mut self) {
        self.0.iter_mut().for_each(|child| child.note(Fact::Close));
    }
}

/// Timers for a thread that polls without being woken.
#[derive(Debug)]
struct Polled;

impl Runtime for Polled {
    fn spawn(&self, _: BoxFuture<'static, ()>) {}

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        Box::pin(std::future::poll_fn(move |_| {
            if Instant::now() < deadline { Poll::Pending } else { Poll::Ready(()) }
        }))
    }
}
