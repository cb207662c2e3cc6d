//! A server that is a child process, as a client's link.
//!
//! [`Child`] is told what the system shows of the process, and says which step of the
//! [`teardown`] to take and what to tell the client's session: which requests were never read, why
//! the link was lost, and how it ended. Its owner makes the system calls, and passes the packets that
//! a `LineDecoder` finds in the child's stdout straight to the session.
//!
//! Each turn of the owner's loop does this:
//!
//! 1. Tell the machine each new [`Fact`], and then call [`Child::handle_timeout`].
//! 2. While it [has room](Child::has_room), push the session's transmits to [`Child::stdin`]. While
//!    it [may write](Child::may_write), write their chunks, and tell [`Fact::Written`] whenever none
//!    is left.
//! 3. Do what [`Child::poll_action`] says.
//! 4. On the session's `Event::Disconnect`, push its last transmits and call [`Child::close`].
//!
//! A teardown waits out the grace for each fact that it is never told. So an owner that has no
//! keeper, which is a process that ends the child if the host dies, tells [`Fact::KeeperGone`] at the
//! start. One that does not read stderr tells [`Fact::StderrEof`] and then [`Fact::StderrForwarded`].
//!
//! ```
//! use mcp_session::{Child, Exit, Input, Step, Time};
//! use mcp_session::child::{Action, Fact, Group};
//!
//! let (mut child, now) = (Child::new(Default::default(), 1024), Time::ZERO);
//!
//! // The server says why it cannot go on, and exits.
//! child.handle(now, Fact::Stderr(b"no API key\n"));
//! child.handle(now, Fact::Exited(Exit::Code(1), Group::Empty));
//! child.handle(now, Fact::CaughtUp);
//!
//! // Take each step, and give each input to the session.
//! let mut inputs = Vec::new();
//! while let Some(action) = child.poll_action(now) {
//!     match action {
//!         Action::Step(Step::CloseStdin) => { /* drop its stdin */ }
//!         Action::Step(Step::Kill | Step::Sweep) => { /* kill its process group */ }
//!         Action::Tell(input) => inputs.push(input),
//!         _ => {}
//!     }
//! }
//! let Input::Lost(error) = &inputs[1] else { panic!() };
//! assert_eq!((error.exit(), error.stderr_tail()), (Some(Exit::Code(1)), Some("no API key\n")));
//! ```

use alloc::collections::VecDeque;

use crate::{
    Backlog, Descendant, Error, ErrorKind, Exit, Input, LineWriter, Report, Step, Time,
    teardown::{self, Grace, State, Teardown},
};

/// Something that the system shows of a child. Facts may come in any order, and more than once.
/// One that cannot be true yet is ignored, as its own documentation says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fact<'a> {
    /// All of [`Child::stdin`] has been written. It counts only during a close.
    Written,
    /// A write to its stdin failed.
    StdinBroken,
    /// Its stdin holds this many bytes that have not been read. Tell this when you take
    /// [`Step::CloseStdin`], if the system can say, so that more requests count as not sent.
    Unread(u64, Reader),
    /// Its stdout has ended, and the session has had every packet.
    StdoutEof,
    /// These are the next bytes of its stderr.
    Stderr(&'a [u8]),
    /// Its stderr has ended.
    StderrEof,
    /// Whatever its stderr is passed on to has had all of it, up to its end. It counts only after
    /// [`Fact::StderrEof`].
    StderrForwarded,
    /// It has exited, and left this of its process group.
    Exited(Exit, Group),
    /// This is left of its process group, now that it has exited.
    Group(Group),
    /// Since it exited, its stdout and stderr have been read until they were empty. It counts only
    /// after [`Fact::Exited`].
    CaughtUp,
    /// The process that would end its group if the host died has exited, or there is none.
    KeeperGone,
    /// A step has asked or forced this descendant to end, which the report is to say. Tell it when
    /// you take [`Step::Reap`] at the latest.
    Signalled(&'a Descendant),
}

/// Whether any process still holds the reading end of a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reader {
    /// One does, or may.
    Alive,
    /// None does.
    Gone,
}

/// What is left of a child's process group once the child has exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group {
    /// No descendant is running in it.
    Empty,
    /// Some descendant is.
    Occupied,
    /// The system cannot say. It then counts as empty once nobody holds stdout or stderr.
    Unknown,
}

/// What to do for a child.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action {
    /// Take this step, before asking for the next action.
    Step(Step),
    /// Give this to the client's session. [`Input::Closed`] is the last action.
    Tell(Input),
}

/// The machine for one child process, from its start to its reaping.
#[derive(Debug)]
pub struct Child {
    teardown: Teardown,
    stdin: LineWriter,
    /// How many bytes in its stdin nobody will ever read.
    never_read: u64,
    stderr_tail: Backlog,
    stderr_ended: bool,
    group: Group,
    report: Report,
    first_step: Option<Time>,
    /// The step that the owner is taking, of which the session has yet to hear.
    taking: Option<Step>,
    inputs: VecDeque<Input>,
}

impl Child {
    /// The machine for a child that has just started. Errors and the report carry the last
    /// `stderr_tail` bytes of its stderr.
    pub fn new(grace: Grace, stderr_tail: usize) -> Self {
        Self {
            teardown: Teardown::new(grace),
            stdin: LineWriter::default(),
            never_read: 0,
            stderr_tail: Backlog::new(stderr_tail),
            stderr_ended: false,
            group: Group::Occupied,
            report: Report::default(),
            first_step: None,
            taking: None,
            inputs: VecDeque::new(),
        }
    }

    /// Whether to take another transmit from the session.
    pub fn has_room(&self) -> bool {
        self.state() == State::Running && self.stdin.has_room()
    }

    /// Whether what is in [`Self::stdin`] should still be written.
    pub fn may_write(&self) -> bool {
        self.state() <= State::Flushing && !self.teardown.knows(teardown::Input::StdinBroken)
    }

    /// What waits for its stdin. Push the session's transmits here, and write its chunks.
    pub fn stdin(&mut self) -> &mut LineWriter {
        &mut self.stdin
    }

    /// Starts an orderly close. Push the session's last transmits first.
    pub fn close(&mut self, now: Time) {
        self.teardown.handle(now, teardown::Input::Close);
    }

    /// Takes note of a fact.
    pub fn handle(&mut self, now: Time, fact: Fact<'_>) {
        use teardown::Input as Sign;

        // A host that was stopped learns several facts late, one by one. The first must not end the wait
        // for the rest, so only `CaughtUp` or the timer does, and no other fact moves the time.
        let awaits_more = self.state() == State::Failing && !matches!(fact, Fact::CaughtUp);
        let now = if awaits_more { Time::ZERO } else { now };
        let sign = match fact {
            Fact::Written => self.is_flushed().then_some(Sign::Flushed),
            Fact::StdinBroken => Some(Sign::StdinBroken),
            Fact::Unread(bytes, reader) => {
                // A reader that is alive may yet get to them, even after the child's death.
                self.never_read = if reader == Reader::Gone { bytes } else { 0 };
                None
            }
            Fact::StdoutEof => Some(Sign::StdoutEof),
            Fact::Stderr(bytes) => return self.stderr_tail.push(bytes),
            Fact::StderrEof => {
                self.stderr_ended = true;
                None
            }
            Fact::StderrForwarded => self.stderr_ended.then_some(Sign::StderrDone),
            Fact::Exited(exit, group) => {
                let exit = *self.report.exit.get_or_insert(exit);
                // Whether it is alone decides the step that its exit leads to.
                self.handle(now, Fact::Group(group));
                Some(if exit == Exit::Code(0) { Sign::Succeeded } else { Sign::Failed })
            }
            Fact::Group(group) => {
                self.group = if self.group == Group::Empty { Group::Empty } else { group };
                None
            }
            Fact::CaughtUp => self.report.exit.map(|_| Sign::CaughtUp),
            Fact::KeeperGone => Some(Sign::KeeperGone),
            Fact::Signalled(descendant) => return self.report.name(descendant),
        };
        sign.into_iter().for_each(|sign| self.teardown.handle(now, sign));
        if self.report.exit.is_some() && self.group_is_empty() {
            self.teardown.handle(now, Sign::GroupEmpty);
        }
    }

    /// Lets time pass. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        self.teardown.handle_timeout(now);
    }

    /// The next thing to do.
    pub fn poll_action(&mut self, now: Time) -> Option<Action> {
        if let Some(step) = self.taking.take() {
            if step == Step::CloseStdin {
                // These come before the loss, which would count them as requests that may have run.
                let error = self.loss();
                let unsent = self.stdin.abort(self.never_read);
                self.inputs.extend(unsent.map(|id| Input::ended(id, error.clone())));
            }
            self.inputs.push_back(Input::Step(step));
        }
        if let Some(input) = self.inputs.pop_front() {
            return Some(Action::Tell(input));
        }
        Some(match self.teardown.poll_action()? {
            teardown::Action::Step(step) => {
                self.report.steps.push((step, now.since(*self.first_step.get_or_insert(now))));
                self.taking = Some(step);
                Action::Step(step)
            }
            teardown::Action::Lost => Action::Tell(Input::Lost(self.loss())),
            teardown::Action::Closed => Action::Tell(Input::Closed(self.report())),
        })
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.teardown.poll_timeout()
    }

    /// What its teardown is waiting for. The keeper matters only in [`State::Killing`].
    pub fn state(&self) -> State {
        self.teardown.state()
    }

    /// How it ended, once it has.
    pub fn exit(&self) -> Option<Exit> {
        self.report.exit
    }

    /// Whether it waits for a [`Fact::Group`], which can be costly to find out.
    pub fn awaits_group(&self) -> bool {
        self.report.exit.is_some() && !self.group_is_empty()
    }

    fn is_flushed(&self) -> bool {
        self.state() == State::Flushing && self.stdin.chunk().is_empty()
    }

    fn group_is_empty(&self) -> bool {
        match self.group {
            Group::Empty => true,
            Group::Occupied => false,
            Group::Unknown => self.stderr_ended && self.teardown.knows(teardown::Input::StdoutEof),
        }
    }

    fn loss(&self) -> Error {
        let what = match self.report.exit {
            Some(_) => "the server stopped",
            None if self.teardown.knows(teardown::Input::StdoutEof) => {
                "the server closed its stdout"
            }
            None => "the server closed its stdin",
        };
        Error::new(ErrorKind::Disconnected, what).with_report(&self.report())
    }

    fn report(&self) -> Report {
        let mut report = self.report.clone();
        (report.ended_by, report.stderr_tail) = (self.teardown.ended_by(), self.stderr_tail.text());
        report
    }
}
