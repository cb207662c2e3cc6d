//! A child as a link: a thread for each pipe, and the teardown machine for its end.
//!
//! std has no process groups and no SIGTERM, so this kills the child alone, and shares our stderr
//! with it. `mcp-driver` does all of that properly.

use std::{
    io::{self, BufRead, BufReader, Write},
    process::{self, ChildStdin, ChildStdout, Command, Stdio},
    sync::mpsc::{self, Receiver, Sender, SyncSender},
    thread,
    time::Duration,
};

use mcp_proto::{Limits, LineDecoder, Packet};
use mcp_session::{
    Error, ErrorKind, Exit, Input, Report, Step, Time, Transmit,
    teardown::{Action, Grace, Input as Fact, State, Teardown},
};

/// std cannot wait for a process and a channel at once.
const EXIT_POLL: Duration = Duration::from_millis(10);
/// The most news that waits for the client. Then the pipe fills, and the child waits.
const BACKLOG: usize = 64;

enum News {
    Packet(Packet),
    Written,
    Fact(Fact),
}

pub(super) struct Child {
    process: process::Child,
    teardown: Teardown,
    stdin: Option<Sender<Vec<u8>>>,
    unwritten: usize,
    news: Receiver<News>,
    /// Keeps `news` open when both threads have ended, so that a wait is still a wait.
    _tell: SyncSender<News>,
    early: Option<News>,
    report: Report,
}

impl Child {
    pub(super) fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let ((stdin, chunks), (tell, news)) = (mpsc::channel(), mpsc::sync_channel(BACKLOG));
        let (writer, reader) = (tell.clone(), tell.clone());
        thread::spawn(move || write(pipes.0, chunks, &writer));
        thread::spawn(move || read(pipes.1, &reader));

        let mut teardown = Teardown::new(Grace::default());
        for fact in [Fact::StderrDone, Fact::GroupEmpty, Fact::KeeperGone] {
            teardown.handle(Time::ZERO, fact);
        }
        let (stdin, report) = (Some(stdin), Report::default());
        Ok(Self { process, teardown, stdin, unwritten: 0, news, _tell: tell, early: None, report })
    }

    /// One write at a time: what waits in the session is known not to have been sent.
    pub(super) fn has_room(&self) -> bool {
        self.unwritten == 0 && self.teardown.state() == State::Running
    }

    pub(super) fn send(&mut self, transmits: impl IntoIterator<Item = Transmit>) {
        let mut lines = Vec::new();
        for transmit in transmits {
            lines
                .extend(transmit.frame().into_iter().flat_map(|it| it.bytes().iter().chain(b"\n")));
        }
        self.unwritten += usize::from(self.stdin.as_ref().is_some_and(|it| it.send(lines).is_ok()));
    }

    pub(super) fn close(&mut self, now: Time) {
        self.teardown.handle(now, Fact::Close);
    }

    /// Blocks until there may be an input, but no longer than `most`.
    pub(super) fn wait(&mut self, most: Option<Duration>) {
        self.early = self.news.recv_timeout(most.map_or(EXIT_POLL, |it| it.min(EXIT_POLL))).ok();
    }

    /// What has happened, for the session. It does not block.
    pub(super) fn inputs(&mut self, now: Time) -> Vec<Input> {
        let mut inputs = Vec::new();
        for news in self.early.take().into_iter().chain(self.news.try_iter().take(BACKLOG)) {
            match news {
                News::Packet(packet) => inputs.push(packet.into()),
                News::Written => self.unwritten -= 1,
                News::Fact(fact) => self.teardown.handle(now, fact),
            }
        }
        if let Ok(Some(status)) = self.process.try_wait() {
            self.report.exit = Some(status.code().map_or(Exit::Unknown, Exit::Code));
            self.teardown
                .handle(now, if status.success() { Fact::Succeeded } else { Fact::Failed });
        }
        if self.teardown.knows(Fact::StdoutEof) {
            self.teardown.handle(now, Fact::CaughtUp);
        }
        if self.teardown.knows(Fact::Close) && self.unwritten == 0 {
            self.teardown.handle(now, Fact::Flushed);
        }
        self.teardown.handle_timeout(now);
        self.report.ended_by = self.teardown.ended_by();
        while let Some(action) = self.teardown.poll_action() {
            match action {
                Action::Step(Step::CloseStdin) => self.stdin = None,
                Action::Step(Step::Terminate | Step::Kill) => drop(self.process.kill()),
                Action::Lost => {
                    let error = Error::new(ErrorKind::Disconnected, "the server stopped");
                    inputs.push(Input::Lost(error.with_report(&self.report)));
                }
                Action::Closed => inputs.push(Input::Closed(self.report.clone())),
                _ => {}
            }
        }
        inputs
    }
}

fn write(mut stdin: ChildStdin, chunks: Receiver<Vec<u8>>, tell: &SyncSender<News>) -> Option<()> {
    for chunk in chunks {
        let broken = |_| News::Fact(Fact::StdinBroken);
        tell.send(stdin.write_all(&chunk).map_or_else(broken, |()| News::Written)).ok()?;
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
