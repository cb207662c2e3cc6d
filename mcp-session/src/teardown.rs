//! The end of a child process: what to do, in which order, and how long to wait.
//!
//! Inputs are facts that stay true, so they may come in any order and any number of times.
//!
//! ```
//! use mcp_session::{Step, Time, teardown::{Action, Grace, Input, Teardown}};
//!
//! let mut child = Teardown::new(Grace::default());
//! child.handle(Time::ZERO, Input::Close);
//! child.handle(Time::ZERO, Input::Flushed);
//! assert_eq!(child.poll_action(), Some(Action::Step(Step::Flush)));
//! assert_eq!(child.poll_action(), Some(Action::Step(Step::CloseStdin)));
//!
//! // The child ignores that.
//! child.handle_timeout(child.poll_timeout().unwrap());
//! assert_eq!(child.poll_action(), Some(Action::Step(Step::Terminate)));
//! ```

use alloc::collections::VecDeque;
use core::time::Duration;

use crate::{Step, Time};

/// The longest that each step may wait. Each wait ends as soon as what it waits for has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Grace {
    /// For the child to take the last messages. Default: 0.5 s.
    pub flush: Duration,
    /// For it to exit once its stdin is closed. Default: 2 s.
    pub after_stdin: Duration,
    /// For its group to end after SIGTERM. Default: 2 s.
    pub after_terminate: Duration,
    /// For its group to end after SIGKILL, which only a stuck kernel call delays. Default: 2 s.
    pub after_kill: Duration,
    /// For its output to end and its stderr sink to catch up. Default: 0.5 s.
    pub drain: Duration,
    /// Whether descendants may live on when the child exits with status 0 before any signal.
    pub spare_descendants: bool,
}

impl Default for Grace {
    fn default() -> Self {
        let (short, long) = (Duration::from_millis(500), Duration::from_secs(2));
        Self {
            flush: short,
            after_stdin: long,
            after_terminate: long,
            after_kill: long,
            drain: short,
            spare_descendants: false,
        }
    }
}

/// Something that has become true of the child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Input {
    /// Its owner wants it ended.
    Close,
    /// Since the close, everything for its stdin has been written.
    Flushed,
    /// A write to its stdin failed.
    StdinBroken,
    /// Its stdout has ended.
    StdoutEof,
    /// Its stderr has ended, and the sink has been given all of it.
    StderrDone,
    /// It has exited with status 0.
    Succeeded,
    /// It has exited in any other way.
    Failed,
    /// Since it exited, both pipes have been read until empty, so its last words are in.
    CaughtUp,
    /// Neither it nor any descendant in its group is running.
    GroupEmpty,
    /// The keeper has exited, or there is none.
    KeeperGone,
}

/// What to do to the child, or tell its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Take this step.
    Step(Step),
    /// Tell the session that the child is of no more use, though nobody asked it to stop.
    Lost,
    /// Tell the session that it is over. This is the last action.
    Closed,
}

/// What is being waited for. States are only ever left for a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum State {
    /// Nothing: the child is serving.
    Running,
    /// The child shows a sign of death; its status and last words should follow.
    Failing,
    /// The last writes.
    Flushing,
    /// The child's exit, after the end of its stdin.
    Waiting,
    /// The end of the group, after SIGTERM.
    Terminating,
    /// The end of the group and the keeper, after SIGKILL.
    Killing,
    /// The end of the output.
    Draining,
    /// Nothing: it is over.
    Closed,
}

/// The machine for one child.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Teardown {
    grace: Grace,
    state: State,
    deadline: Option<Time>,
    facts: u16,
    spared: bool,
    ended_by: Option<Step>,
    actions: VecDeque<Action>,
}

impl Teardown {
    /// The machine for a child that has just started.
    pub fn new(grace: Grace) -> Self {
        Self {
            grace,
            state: State::Running,
            deadline: None,
            facts: 0,
            spared: false,
            ended_by: None,
            actions: VecDeque::new(),
        }
    }

    /// Takes note of a fact.
    pub fn handle(&mut self, now: Time, input: Input) {
        if matches!(input, Input::Succeeded | Input::Failed) {
            if self.exited() {
                return;
            }
            self.ended_by = match self.state {
                State::Running | State::Failing | State::Flushing => None,
                State::Waiting => Some(Step::CloseStdin),
                State::Terminating => Some(Step::Terminate),
                State::Killing | State::Draining | State::Closed => Some(Step::Kill),
            };
        }
        self.facts |= 1 << input as u16;
        self.handle_timeout(now);
    }

    /// Lets time pass.
    pub fn handle_timeout(&mut self, now: Time) {
        while self.wait_is_over() || self.deadline.is_some_and(|deadline| deadline <= now) {
            let wait = self.advance();
            self.deadline = wait.map(|wait| now + wait);
        }
    }

    /// The next thing to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.deadline
    }

    /// What is being waited for.
    pub fn state(&self) -> State {
        self.state
    }

    /// Whether this fact has been noted.
    pub fn knows(&self, fact: Input) -> bool {
        self.facts & 1 << fact as u16 != 0
    }

    /// The step that the child exited after. `None` if it has not, or did so by itself.
    pub fn ended_by(&self) -> Option<Step> {
        self.ended_by
    }

    fn exited(&self) -> bool {
        self.knows(Input::Succeeded) || self.knows(Input::Failed)
    }

    fn all_exited(&self) -> bool {
        self.exited() && (self.spared || self.knows(Input::GroupEmpty))
    }

    fn wait_is_over(&self) -> bool {
        use Input::*;
        let any = |facts: &[Input]| facts.iter().any(|fact| self.knows(*fact));
        match self.state {
            State::Running => self.exited() || any(&[Close, StdinBroken, StdoutEof]),
            State::Failing => self.exited() && self.knows(CaughtUp),
            State::Flushing => self.exited() || any(&[Flushed, StdinBroken]),
            State::Waiting => self.exited(),
            State::Terminating => self.all_exited(),
            State::Killing => self.all_exited() && self.knows(KeeperGone),
            State::Draining => self.knows(StdoutEof) && self.knows(StderrDone),
            State::Closed => false,
        }
    }

    /// Leaves the current state, and says how long the next may last.
    fn advance(&mut self) -> Option<Duration> {
        use State::*;
        let grace = self.grace;
        if self.state == Waiting {
            self.spared = grace.spare_descendants && self.knows(Input::Succeeded);
        }
        let (step, next, wait) = match self.state {
            Running if self.knows(Input::Close) => (Some(Step::Flush), Flushing, grace.flush),
            Running => (None, Failing, grace.drain),
            Failing | Flushing => (Some(Step::CloseStdin), Waiting, grace.after_stdin),
            Waiting if self.spared => (Some(Step::Spare), Killing, grace.after_kill),
            Waiting | Terminating if self.all_exited() => {
                (Some(Step::Sweep), Killing, grace.after_kill)
            }
            Waiting => (Some(Step::Terminate), Terminating, grace.after_terminate),
            Terminating => (Some(Step::Kill), Killing, grace.after_kill),
            Killing => (Some(Step::Drain), Draining, grace.drain),
            Draining | Closed => (Some(Step::Reap), Closed, Duration::ZERO),
        };
        self.actions.extend(step.map(Action::Step));
        self.actions.extend((self.state == Failing).then_some(Action::Lost));
        self.actions.extend((next == Closed).then_some(Action::Closed));
        self.state = next;
        (next != Closed).then_some(wait)
    }
}
