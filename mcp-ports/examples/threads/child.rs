//! A child as a link: a thread for each pipe, and the machine that decides what their news means.
//!
//! It has no keeper, so a child outlives a host that is killed, and it passes stderr on from the
//! thread that reads it, so a host's stderr that blocks holds up the child.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    sync::mpsc::{self, Receiver, Sender, SyncSender},
    thread,
    time::Duration,
};

use mcp_proto::{Limits, LineDecoder, Packet};
use mcp_session::{
    Child, Input, Step, Time, Transmit,
    child::{Action, Fact, Group},
    teardown::Grace,
};
use rustix::process::Signal;

use super::process::Process;

/// std cannot wait for a process and a channel at once.
const EXIT_POLL: Duration = Duration::from_millis(10);
/// The most news that waits for the client. Then the pipe fills, and the child waits.
const BACKLOG: usize = 64;
/// How much of the end of its stderr an error carries.
const STDERR_TAIL: usize = 4096;

enum News {
    Packet(Packet),
    Wrote,
    Stderr(Vec<u8>),
    Fact(Fact<'static>),
}

pub(super) struct ChildLink {
    process: Option<Process>,
    machine: Child,
    stdin: Option<Sender<Vec<u8>>>,
    is_writing: bool,
    /// How many of its stdout and its stderr have yet to end.
    open_pipes: usize,
    news: Receiver<News>,
    /// Keeps `news` open when the threads have ended, so that a wait is still a wait.
    _tell: SyncSender<News>,
    early: Option<News>,
}

impl ChildLink {
    pub(super) fn spawn(command: &mut Command) -> io::Result<Self> {
        let (process, pipe, stdout, stderr) = Process::spawn(command)?;
        let ((stdin, chunks), (tell, news)) = (mpsc::channel(), mpsc::sync_channel(BACKLOG));
        let (writer, reader, forwarder) = (tell.clone(), tell.clone(), tell.clone());
        thread::spawn(move || write(pipe, chunks, &writer));
        thread::spawn(move || read(stdout, &reader));
        thread::spawn(move || forward(stderr, &forwarder));

        let mut machine = Child::new(Grace::default(), STDERR_TAIL);
        machine.handle(Time::ZERO, Fact::KeeperGone);
        Ok(Self {
            process: Some(process),
            machine,
            stdin: Some(stdin),
            is_writing: false,
            open_pipes: 2,
            news,
            _tell: tell,
            early: None,
        })
    }

    pub(super) fn has_room(&self) -> bool {
        self.machine.has_room()
    }

    pub(super) fn send(&mut self, transmits: impl IntoIterator<Item = Transmit>) {
        transmits.into_iter().for_each(|transmit| self.machine.stdin().push(&transmit));
        self.write();
    }

    pub(super) fn close(&mut self, now: Time) {
        self.machine.close(now);
    }

    /// Blocks until there may be an input, but no longer than `limit`.
    pub(super) fn wait(&mut self, limit: Option<Duration>) {
        self.early = self.news.recv_timeout(limit.map_or(EXIT_POLL, |it| it.min(EXIT_POLL))).ok();
    }

    /// What has happened, for the session. It does not block.
    pub(super) fn inputs(&mut self, now: Time) -> Vec<Input> {
        let mut inputs = Vec::new();
        for news in self.early.take().into_iter().chain(self.news.try_iter().take(BACKLOG)) {
            match news {
                News::Packet(packet) => inputs.push(packet.into()),
                News::Wrote => self.is_writing = false,
                News::Stderr(bytes) => self.machine.handle(now, Fact::Stderr(&bytes)),
                News::Fact(fact) => {
                    self.open_pipes -=
                        usize::from(matches!(fact, Fact::StdoutEof | Fact::StderrEof));
                    self.machine.handle(now, fact);
                }
            }
        }
        if let Some(exit) = self.process.as_ref().and_then(Process::exit) {
            self.machine.handle(now, Fact::Exited(exit, Group::Unknown));
        }
        if self.open_pipes == 0 {
            self.machine.handle(now, Fact::CaughtUp);
        }
        self.write();
        if !self.is_writing {
            self.machine.handle(now, Fact::Written);
        }
        self.machine.handle_timeout(now);
        while let Some(action) = self.machine.poll_action(now) {
            match action {
                Action::Step(Step::CloseStdin) => self.stdin = None,
                Action::Step(Step::Terminate) => self.signal(Signal::TERM),
                Action::Step(Step::Kill | Step::Sweep) => self.signal(Signal::KILL),
                Action::Step(Step::Reap) => self.process = None,
                Action::Tell(input) => inputs.push(input),
                _ => {}
            }
        }
        inputs
    }

    fn signal(&self, signal: Signal) {
        self.process.iter().for_each(|process| process.signal(signal));
    }

    /// Hands the thread one chunk at a time. That counts as written, since it may be.
    fn write(&mut self) {
        let is_free = self.machine.may_write() && !self.is_writing;
        let waiting = self.machine.stdin();
        if let Some(stdin) = self.stdin.as_ref().filter(|_| is_free && !waiting.chunk().is_empty())
        {
            self.is_writing = stdin.send(waiting.chunk().to_vec()).is_ok();
            waiting.advance(usize::MAX);
        }
    }
}

fn write(mut stdin: ChildStdin, chunks: Receiver<Vec<u8>>, tell: &SyncSender<News>) -> Option<()> {
    for chunk in chunks {
        let broken = |_| News::Fact(Fact::StdinBroken);
        tell.send(stdin.write_all(&chunk).map_or_else(broken, |()| News::Wrote)).ok()?;
    }
    Some(())
}

fn read(stdout: ChildStdout, tell: &SyncSender<News>) -> Option<()> {
    let (mut stdout, mut decoder) = (BufReader::new(stdout), LineDecoder::new(Limits::default()));
    while let Ok(mut bytes @ [_, ..]) = stdout.fill_buf() {
        let count = bytes.len();
        while let Some(packet) = decoder.decode(&mut bytes) {
            tell.send(News::Packet(packet)).ok()?;
        }
        stdout.consume(count);
    }
    let last = decoder.finish().map(News::Packet).into_iter().chain([News::Fact(Fact::StdoutEof)]);
    last.into_iter().try_for_each(|news| tell.send(news).ok())
}

fn forward(mut stderr: ChildStderr, tell: &SyncSender<News>) -> Option<()> {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut buffer) {
        let _ = io::stderr().write_all(&buffer[..count]);
        tell.send(News::Stderr(buffer[..count].into())).ok()?;
    }
    let ends = [Fact::StderrEof, Fact::StderrForwarded];
    ends.into_iter().try_for_each(|fact| tell.send(News::Fact(fact)).ok())
}
