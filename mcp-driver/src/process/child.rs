//! The transport over a child: it gathers facts for the child's machine and takes its steps.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use mcp_proto::{Limits, Packet};
use mcp_session::{
    Child, Input, LinkTraits, Step, Time, Transmit,
    child::{Action, Fact},
    teardown::State,
    telemetry::LinkFacts,
};

use super::{
    command::Command,
    forwarder::StderrForwarder,
    system::{PipeReader, PipeWriter, Process, Spawned, System},
};
use crate::{
    clock::{Clock, Timer},
    stream::{LineReader, ReadBuffer, poll_write_lines},
    sync::Waiter,
    transport::Transport,
};

/// While a burst on stdout is decoded, the other facts are looked at once in this many packets.
const BURST: u8 = 64;
/// How often a teardown that has no reactor looks at its child.
const UNWATCHED_INTERVAL: Duration = Duration::from_millis(2);

/// A child as a link. If it is dropped before its end, a thread finishes the teardown.
pub(super) struct ChildTransport(Option<ChildDriver>);

struct ChildDriver {
    machine: Child,
    system: Arc<dyn System>,
    clock: Clock,
    /// The time of the last fact, which saves reading the clock for each packet.
    now: Time,
    timer: Timer,
    /// `None` once reaped, when there is nothing left that could be signalled.
    process: Option<Box<dyn Process>>,
    stdin: Option<Box<dyn PipeWriter>>,
    stdout: Option<Box<dyn PipeReader>>,
    stderr: Option<Box<dyn PipeReader>>,
    reader: LineReader,
    stderr_buffer: ReadBuffer,
    forwarder: Arc<StderrForwarder>,
    forwarded: Waiter,
    polls: u8,
    note: Option<&'static str>,
}

impl ChildTransport {
    pub(super) fn new(
        command: &Command,
        Spawned { process, stdin, stdout, stderr, note }: Spawned,
        limits: Limits,
        clock: Clock,
        system: Arc<dyn System>,
        forwarder: Arc<StderrForwarder>,
    ) -> Self {
        Self(Some(ChildDriver {
            machine: Child::new(command.teardown_grace(), command.stderr_tail),
            system,
            now: clock.now(),
            clock,
            timer: Timer::default(),
            note,
            process: Some(process),
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            reader: LineReader::new(limits),
            stderr_buffer: ReadBuffer::default(),
            forwarder,
            forwarded: Waiter::default(),
            polls: 0,
        }))
    }
}

impl ChildDriver {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        loop {
            if let Some(input) = self.take_steps() {
                return Poll::Ready(input);
            }
            // A flood on stdout must not hide the other facts, but a burst need not ask for each line.
            let before = self.machine.state();
            self.polls = self.polls.wrapping_add(1);
            let in_burst = self.reader.has_unread() && !self.polls.is_multiple_of(BURST);
            if !in_burst {
                self.poll_process(cx);
                self.poll_stderr(cx);
            }
            if self.machine.state() != before {
                continue;
            }
            if let Poll::Ready(Some(packet)) = self.poll_stdout(cx) {
                return Poll::Ready(Input::paid_packet(
                    None,
                    packet,
                    self.reader.decoder.take_charge(),
                ));
            }
            let is_drained =
                |pipe: &Option<Box<dyn PipeReader>>| pipe.as_ref().is_none_or(|it| it.is_drained());
            if self.machine.exit().is_some() && is_drained(&self.stdout) && is_drained(&self.stderr)
            {
                self.note(Fact::CaughtUp);
            }
            if self.machine.state() == State::Flushing && self.poll_flush(cx).is_ready() {
                self.note(Fact::Written);
            }
            if !in_burst && self.machine.state() == before {
                return Poll::Pending;
            }
        }
    }

    fn poll_process(&mut self, cx: &mut Context<'_>) {
        let Some(process) = &mut self.process else { return };
        if self.machine.exit().is_none() {
            if let Poll::Ready(exit) = process.poll_exit(cx) {
                let group = process.poll_group(cx);
                // All that it wrote is in the pipes by now, whether or not the reactor has said so.
                for pipe in [&mut self.stdout, &mut self.stderr].into_iter().flatten() {
                    pipe.recheck();
                }
                self.note(Fact::Exited(exit, group));
            }
        } else if self.machine.awaits_group() {
            let group = process.poll_group(cx);
            self.note(Fact::Group(group));
        }
        if self.machine.state() == State::Killing
            && self.process.as_mut().is_some_and(|process| process.poll_keeper(cx).is_ready())
        {
            self.note(Fact::KeeperGone);
        }
        self.poll_timer(cx);
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>) {
        while self.timer.poll(cx, &self.clock, self.machine.poll_timeout()).is_ready() {
            self.now = self.clock.now();
            self.machine.handle_timeout(self.now);
        }
    }

    fn poll_stdout(&mut self, cx: &mut Context<'_>) -> Poll<Option<Packet>> {
        let Some(stdout) = &mut self.stdout else { return Poll::Ready(None) };
        let packet = ready!(self.reader.poll_packet(cx, &mut **stdout)).ok().flatten();
        if let Some(packet) = &packet {
            self.machine.stdin().note_read(packet);
        } else {
            self.stdout = None;
            self.note(Fact::StdoutEof);
        }
        Poll::Ready(packet)
    }

    fn poll_stderr(&mut self, cx: &mut Context<'_>) {
        for _ in 0..ReadBuffer::READS {
            let Some(stderr) = &mut self.stderr else {
                if self.forwarder.poll_finished(cx, &mut self.forwarded).is_ready() {
                    self.note(Fact::StderrForwarded);
                }
                return;
            };
            match self.stderr_buffer.poll_fill(cx, &mut **stderr) {
                Poll::Pending => return,
                Poll::Ready(Ok(bytes)) if !bytes.is_empty() => {
                    self.machine.handle(self.now, Fact::Stderr(bytes));
                    self.forwarder.push(bytes);
                }
                Poll::Ready(_) => {
                    self.stderr = None;
                    self.forwarder.finish();
                    self.note(Fact::StderrEof);
                }
            }
        }
        cx.waker().wake_by_ref();
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(stdin) = self.stdin.as_mut().filter(|_| self.machine.may_write()) else {
            return Poll::Ready(());
        };
        let stdout = self.stdout.as_mut().map(|stdout| &mut **stdout as _);
        if ready!(poll_write_lines(cx, self.machine.stdin(), &mut **stdin, stdout)).is_err() {
            self.note(Fact::StdinBroken);
            // Only a timer that is set now can tell if the host is stopped before its next turn.
            self.poll_timer(cx);
            cx.waker().wake_by_ref();
        }
        Poll::Ready(())
    }

    fn note(&mut self, fact: Fact<'_>) {
        self.now = self.clock.now();
        self.machine.handle(self.now, fact);
    }

    fn close(&mut self) {
        self.now = self.clock.now();
        self.machine.close(self.now);
    }

    /// Takes the machine's steps, up to its next input for the session.
    fn take_steps(&mut self) -> Option<Input> {
        loop {
            match (self.machine.poll_action(self.now)?, &mut self.process) {
                (Action::Tell(input), _) => return Some(input),
                (Action::Step(Step::CloseStdin), _) => {
                    if let Some((bytes, reader)) = self.stdin.take().and_then(|it| it.unread()) {
                        self.note(Fact::Unread(bytes, reader));
                    }
                }
                (Action::Step(Step::Terminate), Some(process)) => process.terminate(),
                (Action::Step(Step::Kill | Step::Sweep), Some(process)) => process.kill(),
                (Action::Step(Step::Spare), Some(process)) => process.spare(),
                (Action::Step(Step::Reap), Some(process)) => {
                    for descendant in process.take_signalled() {
                        self.note(Fact::Signalled(&descendant));
                    }
                    (self.process, self.stdout, self.stderr) = (None, None, None);
                }
                _ => {}
            }
        }
    }

    /// Finishes the teardown with no runtime, so that the server can still save its work.
    async fn finish_alone(mut self) {
        self.close();
        while self.process.is_some() {
            if poll_fn(|cx| Poll::Ready(self.poll_input(cx).is_pending())).await {
                self.clock.sleep_until(self.clock.now() + UNWATCHED_INTERVAL).await;
            }
        }
    }
}

impl Drop for ChildTransport {
    fn drop(&mut self) {
        let Some(mut child) = self.0.take() else { return };
        let Some(process) = &mut child.process else { return };
        process.leave_reactor();
        child.stdin.iter_mut().for_each(|pipe| pipe.leave_reactor());
        for pipe in [&mut child.stdout, &mut child.stderr].into_iter().flatten() {
            pipe.leave_reactor();
        }
        let system = child.system.clone();
        (child.clock, child.timer) =
            (child.clock.moved_to(system.thread_timers()), Timer::default());
        // Without a thread the child is dropped, which kills it.
        let _ = system.spawn_thread("mcp-teardown", Box::pin(child.finish_alone()));
    }
}

impl Transport for ChildTransport {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        self.0.as_mut().map_or(Poll::Pending, |child| child.poll_input(cx))
    }

    fn has_room(&self) -> bool {
        self.0.as_ref().is_some_and(|child| child.machine.has_room())
    }

    fn send(&mut self, transmit: Transmit) {
        self.0.iter_mut().for_each(|child| child.machine.stdin().push(&transmit));
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().map_or(Poll::Ready(()), |child| child.poll_flush(cx))
    }

    fn close(&mut self) {
        self.0.iter_mut().for_each(ChildDriver::close);
    }

    fn pay_from(&mut self, share: &mcp_proto::Share) {
        self.0.iter_mut().for_each(|child| child.reader.decoder.pay_from(share));
    }

    fn facts(&self) -> LinkFacts {
        LinkFacts::pipe()
    }

    fn traits(&self) -> LinkTraits {
        let mut traits = LinkTraits::default();
        traits.start_note = self.0.as_ref().and_then(|child| child.note);
        traits
    }
}
