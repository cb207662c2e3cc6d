//! A child process as a wire.

use std::{
    collections::VecDeque,
    task::{Context, Poll},
};

use mcp_driver::internal::{PipeReader, PipeWriter, Process, Spawned};
use mcp_session::child::Group;

use super::Wire;
use crate::server_check::machine::{Action, Event, Lines};

const STDERR_TAIL: usize = 8 << 10;
const READ_SIZE: usize = 8 << 10;
/// This many reads empty the largest pipe, and are all that a descendant's flood can cost.
const DRAIN_READS: usize = (1 << 20) / READ_SIZE + 2;

pub(super) struct ChildWire {
    process: Box<dyn Process>,
    stdin: Option<Box<dyn PipeWriter>>,
    stdout: Option<Box<dyn PipeReader>>,
    stderr: Option<Box<dyn PipeReader>>,
    unwritten: Vec<u8>,
    lines: Lines,
    stderr_tail: Vec<u8>,
    events: VecDeque<Event>,
    is_closing: bool,
    has_exited: bool,
    is_deserted: bool,
    is_killed: bool,
}

impl ChildWire {
    pub(super) fn new(Spawned { process, stdin, stdout, stderr, .. }: Spawned) -> Self {
        Self {
            process,
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            unwritten: Vec::new(),
            lines: Lines::default(),
            stderr_tail: Vec::new(),
            events: VecDeque::new(),
            is_closing: false,
            has_exited: false,
            is_deserted: false,
            is_killed: false,
        }
    }

    fn write(&mut self, cx: &mut Context<'_>) {
        while let Some(stdin) = self.stdin.as_mut().filter(|_| !self.unwritten.is_empty())
            && let Poll::Ready(Ok(count @ 1..)) = stdin.poll_write(cx, &self.unwritten)
        {
            self.unwritten.drain(..count);
        }
        self.stdin.take_if(|_| self.is_closing);
    }

    /// Reads once from stdout and from stderr, and says whether either may have more.
    fn read(&mut self, cx: &mut Context<'_>) -> bool {
        let mut buffer = [0; READ_SIZE];
        let logged = read(&mut self.stderr, cx, &mut buffer);
        self.stderr_tail.extend(&buffer[..logged]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
        let count = read(&mut self.stdout, cx, &mut buffer);
        self.lines.push(&buffer[..count], &mut self.events);
        if self.stdout.is_none() {
            self.lines.finish(&mut self.events);
        }
        logged + count > 0
    }

    /// Reads what is in the pipes, whether or not the reactor has said so.
    fn drain(&mut self, cx: &mut Context<'_>) {
        for _ in 0..DRAIN_READS {
            for pipe in [&mut self.stdout, &mut self.stderr].into_iter().flatten() {
                pipe.recheck();
            }
            if !self.read(cx) {
                break;
            }
        }
    }

    /// Whether a pipe is open that cannot be read on demand, as on Windows. Only its end shows that all
    /// has been read, and that comes once the group is gone.
    fn awaits_output(&mut self) -> bool {
        [&mut self.stdout, &mut self.stderr].into_iter().flatten().any(|pipe| !pipe.recheck())
    }

    fn watch(&mut self, cx: &mut Context<'_>) {
        if !self.has_exited {
            let Poll::Ready(exit) = self.process.poll_exit(cx) else { return };
            if self.awaits_output() && self.process.poll_group(cx) == Group::Empty {
                return;
            }
            self.has_exited = true;
            self.drain(cx);
            let in_pipe = self.stdin.as_ref().and_then(|it| it.unread()).map_or(0, |it| it.0);
            let left_unread = in_pipe > 0 || !self.unwritten.is_empty();
            self.events.push_back(Event::Exited { exit, left_unread });
        }
        if self.process.poll_group(cx) == Group::Occupied {
            return;
        }
        if !std::mem::replace(&mut self.is_deserted, true) {
            self.events.push_back(Event::Deserted);
        }
        if self.is_killed && !self.awaits_output() && self.process.poll_keeper(cx).is_ready() {
            self.drain(cx);
            self.lines.finish(&mut self.events);
            let stderr = String::from_utf8_lossy(&self.stderr_tail).into();
            self.events
                .push_back(Event::Gone { descendants: self.process.take_signalled(), stderr });
        }
    }
}

/// Gives how many bytes were read, and drops a pipe that has ended.
fn read(pipe: &mut Option<Box<dyn PipeReader>>, cx: &mut Context<'_>, buffer: &mut [u8]) -> usize {
    match pipe.as_mut().map(|it| it.poll_read(cx, buffer)) {
        Some(Poll::Ready(Ok(count @ 1..))) => return count,
        Some(Poll::Ready(_)) => *pipe = None,
        Some(Poll::Pending) | None => {}
    }
    0
}

impl Wire for ChildWire {
    fn act(&mut self, action: Action) {
        match action {
            Action::Send(transmit) => {
                let lines =
                    transmit.frame().into_iter().map(|it| [it.bytes(), &b"\n"[..]].concat());
                self.unwritten.extend(lines.flatten());
            }
            Action::Write(piece) => self.unwritten.extend(piece),
            Action::Close => self.is_closing = true,
            Action::Terminate => {
                // What came before the signal must reach the server before it.
                self.write(&mut Context::from_waker(std::task::Waker::noop()));
                self.process.terminate_server();
            }
            Action::Kill => {
                self.is_killed = true;
                self.process.kill();
            }
        }
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Event> {
        self.write(cx);
        if self.events.is_empty() {
            self.watch(cx);
        }
        let open_pipes = |wire: &Self| (wire.stdout.is_some(), wire.stderr.is_some());
        let before = open_pipes(self);
        if self.events.is_empty() && (self.read(cx) || open_pipes(self) != before) {
            cx.waker().wake_by_ref();
        }
        self.events.pop_front().map_or(Poll::Pending, Poll::Ready)
    }
}
