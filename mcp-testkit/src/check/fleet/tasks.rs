//! The rules for tasks that any replica may run, cancel, give up or follow.

use std::{collections::BTreeMap, time::Duration};

use mcp_session::Time;

use super::{
    fact::{FleetFact, Status},
    troubles::Troubles,
};
use crate::check::ruling::Ruling;

/// Longer than the time between two renewals of a lease.
const RENEWAL: Duration = Duration::from_millis(3500);

/// The tasks, by their call.
#[derive(Default)]
pub(super) struct TaskRules(BTreeMap<u64, Task>);

struct Task {
    status: Status,
    /// When its status last changed, or the store lost it.
    since: Time,
    is_wiped: bool,
    /// The replica that last made it `working`.
    holder: u64,
    /// That replica has given others a reason to give the task up.
    holder_has_seemed_dead: bool,
    /// Whether its handler has begun without an answer, and with one.
    has_run: [bool; 2],
    run: Option<Run>,
    /// Since when the host has been subscribed to it.
    followed: Option<Time>,
    heard: Status,
}

struct Run {
    since: Time,
    /// It began before its task ended, so its replica cannot have missed the news.
    began_in_time: bool,
}

impl TaskRules {
    pub(super) fn see(&mut self, now: Time, troubles: &Troubles, fact: &FleetFact) -> Ruling {
        match *fact {
            FleetFact::Stored { call, replica, status } => {
                let task = self.0.entry(call).or_insert_with(|| Task::new(replica));
                require!(!task.status.is_final(), OneEnding, "a task changes after its end");
                let is_just = status != Status::GivenUp || task.holder_has_seemed_dead;
                require!(is_just, DeathIsNoticed, "the task of a sound replica is given up");
                (task.status, task.since) = (status, now);
                if status == Status::Working {
                    (task.holder, task.holder_has_seemed_dead) = (replica, false);
                }
            }
            FleetFact::Wiped => {
                for task in self.0.values_mut().filter(|it| !it.is_wiped) {
                    (task.is_wiped, task.since) = (true, now);
                }
            }
            FleetFact::Runs { call, .. }
            | FleetFact::Ends { call, .. }
            | FleetFact::Follows { call, .. }
            | FleetFact::Hears { call, .. } => {
                require!(
                    self.0.contains_key(&call),
                    OneEnding,
                    "a task is used before it is stored"
                );
                self.0.get_mut(&call).into_iter().try_for_each(|task| task.see(now, fact))?;
            }
            _ => {}
        }
        for task in self.0.values_mut() {
            task.holder_has_seemed_dead |= troubles.may_seem_dead(now, task.holder);
        }
        Ok(())
    }

    pub(super) fn rest(&self, now: Time, troubles: &Troubles) -> Ruling {
        self.0.values().try_for_each(|task| task.rest(now, troubles))
    }

    pub(super) fn has_handlers(&self) -> bool {
        self.0.values().any(|task| task.run.is_some())
    }
}

impl Task {
    fn new(holder: u64) -> Self {
        Self {
            status: Status::Working,
            since: Time::ZERO,
            is_wiped: false,
            holder,
            holder_has_seemed_dead: false,
            has_run: [false; 2],
            run: None,
            followed: None,
            heard: Status::Working,
        }
    }

    fn is_over(&self) -> bool {
        self.status.is_final() || self.is_wiped
    }

    fn see(&mut self, now: Time, fact: &FleetFact) -> Ruling {
        match *fact {
            FleetFact::Runs { replica, has_answer, .. } => {
                let has_run = std::mem::replace(&mut self.has_run[usize::from(has_answer)], true);
                require!(!has_run, NoSecondRun, "the handler of a task runs twice");
                require!(replica == self.holder, NoSecondRun, "a handler runs without the lease");
                self.run = Some(Run { since: now, began_in_time: !self.is_over() });
            }
            FleetFact::Ends { was_cancelled, .. } => {
                let has_cause = self.is_over() || self.holder_has_seemed_dead;
                require!(
                    !was_cancelled || has_cause,
                    ScopedCancellation,
                    "a wanted task is stopped"
                );
                self.run = None;
            }
            FleetFact::Follows { is_on, .. } => self.followed = is_on.then_some(now),
            FleetFact::Hears { status, .. } => {
                let is_true = status == self.status || (self.is_wiped && status == Status::Failed);
                require!(
                    is_true || !status.is_final(),
                    OneEnding,
                    "a subscriber hears a false end"
                );
                let goes_back = self.heard.is_final() && !status.is_final();
                require!(!goes_back, OneEnding, "a subscriber hears of a task after its end");
                self.heard = status;
            }
            _ => {}
        }
        Ok(())
    }

    fn rest(&self, now: Time, troubles: &Troubles) -> Ruling {
        if let Some(run) = self.run.as_ref().filter(|_| self.is_over()) {
            let must_be_prompt = troubles.is_calm(now) && run.began_in_time;
            require!(
                !must_be_prompt,
                ScopedCancellation,
                "a cancel does not reach its handler at once"
            );
            let could_know =
                self.since.max(run.since).max(troubles.reaches_store_since(self.holder));
            require!(
                now <= could_know + RENEWAL,
                ScopedCancellation,
                "a handler outlives its task"
            );
        }
        // Only one who looks gives a task up.
        if self.followed.is_some() && troubles.has_settled(now) && !self.is_wiped {
            let is_stranded = self.status == Status::Working && self.run.is_none();
            let has_had_time = self.followed.is_some_and(|since| since + 30 * RENEWAL < now);
            require!(
                !(is_stranded && has_had_time),
                DeathIsNoticed,
                "a dead replica's task works on"
            );
            require!(
                self.heard == self.status,
                DeathIsNoticed,
                "a subscriber is not told of its task"
            );
        }
        Ok(())
    }
}
