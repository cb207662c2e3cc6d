//! A server with every process that descends from it, whichever group or session that has moved to.

mod kin;
mod start;

use std::{
    io,
    process::Command,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_session::{Descendant, Exit, child::Group, teardown::Grace};
use rustix::process::Signal;

use self::{
    kin::{Kin, MAX_WALKS},
    start::Family,
};
use super::{exit::ExitWatch, members::MemberWatch, spawn::Started};
use crate::{
    process::{Process, Watched},
    reactor::Reactor,
};

struct ProcessTree {
    tree: Tree,
    reactor: Option<Arc<dyn Reactor>>,
    exit: ExitWatch,
    members: MemberWatch,
    /// Whoever is found from now on is killed.
    is_killing: bool,
    /// What was left at the last look. The first comes after the server's status has been read.
    group: Group,
    /// From now on the keeper's children are its own work, and must not be taken for descendants.
    helpers_are_killed: bool,
}

/// Dropping it kills all of it.
struct Tree {
    family: Family,
    signalled: Vec<Descendant>,
}

pub(super) fn start(
    command: Command,
    grace: &Grace,
    reactor: &Arc<dyn Reactor>,
) -> io::Result<Started> {
    let (family, handle) = start::start(&command, grace)?;
    let tree = Tree { family, signalled: Vec::new() };
    tracing::debug!(pid = tree.family.server.pid().as_raw_pid(), "started");
    let pidfd = tree.family.server.open()?.ok_or(io::ErrorKind::NotFound)?;
    let process = ProcessTree {
        exit: ExitWatch::new(pidfd, Some(&**reactor))?,
        tree,
        reactor: Some(reactor.clone()),
        members: MemberWatch::default(),
        is_killing: false,
        group: Group::Occupied,
        helpers_are_killed: false,
    };
    Ok((Box::new(process), handle))
}

impl Tree {
    /// The server and its descendants, as far as they are running.
    fn running(&self) -> io::Result<Vec<Kin>> {
        let mut all = Kin::below(&self.family.keeper.process)?;
        all.retain(|it| it.was_running() && !self.family.helpers.iter().any(|own| own.is(it)));
        Ok(all)
    }

    /// Sends each signal to all that are running, and gives those.
    fn signal(&mut self, signals: &[Signal]) -> io::Result<Vec<Kin>> {
        let Family { keeper, server, .. } = &self.family;
        let running = self.running().inspect_err(|_| {
            // The group is still within reach when the host has no descriptor to walk the tree with.
            signals.iter().for_each(|signal| keeper.process.signal_group(*signal));
        })?;
        for process in &running {
            let sent = signals.iter().filter(|signal| process.signal(**signal)).count();
            if sent > 0 && !process.is(server) {
                self.signalled.push(process.describe(&keeper.process));
            }
        }
        Ok(running)
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // The second round is for those that were forked during the first.
        for _ in 0..2 {
            let _ = self.signal(&[Signal::KILL]);
        }
        self.family.server.signal(Signal::KILL);
        self.family.keeper.process.signal_group(Signal::KILL);
    }
}

impl Process for ProcessTree {
    fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<Exit> {
        self.exit.poll(cx).map(|()| self.tree.family.server.exit())
    }

    fn poll_group(&mut self, cx: &mut Context<'_>) -> Group {
        if self.helpers_are_killed {
            return self.group;
        }
        let (tree, is_killing) = (&mut self.tree, self.is_killing);
        self.group = self.members.poll(cx, self.reactor.as_deref(), || {
            // One that has been reaped since the walk may have left a child.
            for _ in 0..MAX_WALKS {
                let running =
                    if is_killing { tree.signal(&[Signal::KILL]) } else { tree.running() }?;
                let pidfd = running.iter().find_map(|it| it.open().transpose()).transpose()?;
                if pidfd.is_some() || running.is_empty() {
                    return Ok(pidfd);
                }
            }
            Err(io::Error::other("its processes come and go too fast"))
        });
        self.group
    }

    /// The keeper goes last, since an orphan would escape without it.
    fn poll_keeper(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !self.is_killing || self.group == Group::Occupied {
            // We are polled again after the kill, the server's exit and each descendant's.
            return Poll::Pending;
        }
        let Family { keeper, helpers, .. } = &mut self.tree.family;
        if !std::mem::replace(&mut self.helpers_are_killed, true)
            && !helpers.iter().all(|helper| helper.signal(Signal::KILL))
        {
            keeper.process.signal_group(Signal::KILL);
        }
        keeper.poll_exit(cx, self.reactor.as_deref())
    }

    fn terminate(&mut self) {
        // A stopped process would not see the first.
        let _ = self.tree.signal(&[Signal::TERM, Signal::CONT]);
    }

    fn terminate_server(&mut self) {
        self.tree.family.server.signal(Signal::TERM);
    }

    fn kill(&mut self) {
        self.is_killing = true;
        if self.tree.signal(&[Signal::KILL]).is_err() {
            self.tree.family.server.signal(Signal::KILL);
        }
    }

    /// Nobody is spared where descendants are to be ended.
    fn spare(&mut self) {
        self.kill();
    }

    fn take_signalled(&mut self) -> Vec<Descendant> {
        std::mem::take(&mut self.tree.signalled)
    }
}

impl Watched for ProcessTree {
    fn leave_reactor(&mut self) {
        self.reactor = None;
        self.exit.leave_reactor();
        self.members.leave_reactor();
        self.tree.family.keeper.leave_reactor();
    }
}
