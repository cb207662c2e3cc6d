//! The host's side of a child: it gathers facts for the teardown machine and takes its steps.

use std::{collections::VecDeque, time::Duration};

use mcp_proto::{Limits, LineDecoder, Packet};
use mcp_session::{
    Backlog, Error, ErrorKind, Exit, Input, LineWriter, Report, Step, Time,
    client::LinkId,
    teardown::{Action, Grace, Input as Sign, State},
};

use super::{Fault, Setup, Sink, process::Process};
use crate::{
    Checker,
    check::{ChildFact, Fact},
    watch::WatchedTeardown,
};

const SLOW_WRITE: Duration = Duration::from_millis(200);

pub(super) struct Link {
    pub(super) id: LinkId,
    pub(super) process: Process,
    pub(super) writer: LineWriter,
    /// What the session has yet to be given, each with whether the end of stdout cut it off.
    pub(super) inputs: VecDeque<(Input, bool)>,
    /// The host did not run for a while, and so may have missed a deadline.
    pub(super) lagged: bool,
    teardown: WatchedTeardown,
    checker: Checker,
    decoder: LineDecoder,
    chunk: usize,
    tail: Backlog,
    sink: Sink,
    backlog: Backlog,
    sink_busy_until: Time,
    heard: u64,
    report: Report,
}

impl Link {
    pub(super) fn new(
        checker: &Checker,
        now: Time,
        setup: &Setup,
        id: LinkId,
        process: Process,
    ) -> Self {
        let mut grace = Grace::default();
        grace.spare_descendants = setup.spare_descendants;
        Self {
            id,
            process,
            writer: LineWriter::default(),
            inputs: VecDeque::new(),
            lagged: false,
            teardown: WatchedTeardown::new(checker, now, grace),
            checker: checker.clone(),
            decoder: LineDecoder::new(Limits::default()),
            chunk: setup.chunk,
            tail: Backlog::new(64),
            sink: setup.sink,
            backlog: Backlog::new(256),
            sink_busy_until: Time::ZERO,
            heard: 0,
            report: Report::default(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.teardown.state() == State::Closed
    }

    pub(super) fn has_room(&self) -> bool {
        self.teardown.state() == State::Running && self.writer.has_room()
    }

    pub(super) fn poll_timeout(&self, now: Time) -> Option<Time> {
        let sink = Some(self.sink_busy_until).filter(|until| now < *until);
        [self.teardown.poll_timeout(), self.process.poll_timeout(now), sink]
            .into_iter()
            .flatten()
            .min()
    }

    pub(super) fn write(&mut self, now: Time) -> bool {
        if self.process.input_ends {
            return false;
        } else if self.writer.chunk().is_empty() {
            return self.teardown.state() == State::Flushing && self.learn(now, Sign::Flushed);
        } else if !self.process.holds(Fault::CloseStdin) {
            return self.learn(now, Sign::StdinBroken);
        }
        let count = self.process.stdin.write(self.writer.chunk());
        self.writer.advance(count);
        count > 0
    }

    pub(super) fn read_stdout(&mut self, now: Time) -> bool {
        if !self.process.stdout.is_empty() {
            let packets = self.process.stdout.decode(&mut self.decoder, self.chunk);
            self.inputs.extend(packets.into_iter().map(|packet| (packet.into(), false)));
            return true;
        } else if self.process.holds(Fault::CloseStdout) {
            return false;
        }
        if let Some(packet) = self.decoder.finish() {
            let is_cut = matches!(packet, Packet::Malformed(_));
            self.inputs.push_back((packet.into(), is_cut));
        }
        self.learn(now, Sign::StdoutEof)
    }

    pub(super) fn read_stderr(&mut self, now: Time) -> bool {
        let sink_is_free = self.sink_busy_until <= now;
        if !self.process.stderr.is_empty() {
            let bytes = self.process.stderr.read();
            self.tail.push(&bytes);
            self.backlog.push(&bytes);
            true
        } else if sink_is_free && !self.backlog.is_empty() {
            let (lost, bytes) = self.backlog.take();
            self.heard += lost + bytes.len() as u64;
            self.sink_busy_until = match self.sink {
                Sink::Prompt | Sink::Failing => now,
                Sink::Slow => now + SLOW_WRITE,
                Sink::Stuck => now + Duration::MAX,
            };
            true
        } else {
            sink_is_free
                && !self.process.holds(Fault::CloseStderr)
                && self.learn(now, Sign::StderrDone)
        }
    }

    pub(super) fn watch(&mut self, now: Time) -> bool {
        if self.teardown.poll_timeout().is_some_and(|due| due <= now) {
            self.teardown.handle_timeout(now);
            self.act(now);
            return true;
        }
        let (process, exit) = (&self.process, self.process.exit);
        let ending = if exit == Some(Exit::Code(0)) { Sign::Succeeded } else { Sign::Failed };
        let is_read = process.stdout.is_empty() && process.stderr.is_empty();
        let signs = [
            (Sign::GroupEmpty, exit.is_some() && process.survivors() == 0),
            (ending, exit.is_some()),
            (Sign::CaughtUp, exit.is_some() && is_read),
            (Sign::KeeperGone, !process.has_keeper),
        ];
        self.report.exit = exit;
        signs.into_iter().any(|(sign, holds)| holds && self.learn(now, sign))
    }

    /// Tells the machine of a fact. False if it knew.
    pub(super) fn learn(&mut self, now: Time, sign: Sign) -> bool {
        let is_news = !self.teardown.knows(sign);
        if is_news {
            self.teardown.handle(now, sign);
            self.act(now);
        }
        is_news
    }

    fn act(&mut self, now: Time) {
        while let Some(action) = self.teardown.poll_action() {
            let input = match action {
                Action::Step(step) => {
                    self.take_step(step);
                    Input::Step(step)
                }
                Action::Lost => Input::Lost(self.loss()),
                Action::Closed => {
                    let is_excused = self.lagged || self.sink == Sink::Stuck;
                    let unheard =
                        if is_excused { 0 } else { self.process.stderr_written - self.heard };
                    let leaves = ChildFact::Leaves { survivors: self.process.survivors(), unheard };
                    self.checker.record(now, Fact::Child(leaves));
                    Input::Closed(self.report())
                }
                _ => continue,
            };
            self.inputs.push_back((input, false));
        }
    }

    fn take_step(&mut self, step: Step) {
        if step == Step::CloseStdin {
            self.process.input_ends = true;
            let has_reader = self.process.holds(Fault::CloseStdin);
            let (unread, error) =
                (if has_reader { 0 } else { self.process.stdin.len() }, self.loss());
            let unsent = self.writer.abort(unread as u64);
            self.inputs.extend(unsent.map(|id| (Input::ended(id, error.clone()), false)));
        }
        self.process.signal(step);
    }

    fn loss(&self) -> Error {
        Error::new(ErrorKind::Disconnected, "the server stopped").with_report(&self.report())
    }

    fn report(&self) -> Report {
        let mut report = self.report.clone();
        (report.ended_by, report.stderr_tail) = (self.teardown.ended_by(), self.tail.text());
        report
    }
}
