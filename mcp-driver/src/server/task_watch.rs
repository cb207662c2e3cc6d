//! Following the tasks in a shared store that one connection is subscribed to.

use std::{collections::BTreeSet, sync::Arc};

use mcp_proto::types::Task;
use mcp_session::{
    Time,
    server::{Session, Tasks},
};

use super::{
    registry::Key,
    state::{Role, Scope, Server, SharedTasks},
};

/// A machine for tasks that runs no handler, and tells only its own connection.
#[derive(Default)]
pub(super) struct TaskWatch {
    watcher: Option<(Arc<SharedTasks>, Key)>,
    /// The session's `subscriptions_revision` that it is up to date with.
    revision: u64,
}

impl TaskWatch {
    /// Catches up with the tasks that a session is subscribed to.
    pub(super) fn follow(&mut self, scope: &Arc<Scope>, session: &Session) {
        let (server, revision) = (&scope.server.0, session.subscriptions_revision());
        if std::mem::replace(&mut self.revision, revision) == revision || !server.shares_tasks() {
            return;
        }
        let ids: BTreeSet<_> = session.subscribed_tasks().collect();
        if ids.is_empty() {
            return self.clear();
        }
        let (watcher, _) = self.watcher.get_or_insert_with(|| {
            let watcher = SharedTasks::new(scope.clone(), Role::Watcher);
            (watcher.clone(), server.task_watchers.join(watcher))
        });
        watcher.command(|state, now| state.machine.watch(now, &ids));
    }

    pub(super) fn clear(&mut self) {
        if let Some((watcher, key)) = self.watcher.take() {
            watcher.scope.server.0.task_watchers.leave(key);
            watcher.command(|state, now| state.machine.stop_watching(now));
        }
    }
}

impl Server {
    /// Gives an input to the machine of each connection that is subscribed to this task, or to any.
    pub(super) fn tell_watchers(&self, id: Option<&str>, input: impl Fn(&mut Tasks, Time)) {
        for watcher in self.0.task_watchers.members() {
            if id.is_none_or(|id| watcher.state.peek(|state| state.machine.is_watching(id))) {
                watcher.command(|state, now| input(&mut state.machine, now));
            }
        }
    }

    /// Tells the machines that run handlers of a change, since one of them may run this task's.
    pub(super) fn tell_runners(&self, task: &Task) {
        for runner in self.0.busy_tasks.members() {
            runner.command(|state, now| state.machine.handle_change(now, task));
        }
    }
}
