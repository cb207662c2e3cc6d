//! A child in a process group of its own, with a keeper that ends the group if the host cannot.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::Arc,
    task::{Context, Poll},
};

use mcp_session::{Exit, child::Group, teardown::Grace};
use rustix::process::Signal;

use super::{
    exit::ExitWatch,
    inherited::{leave_terminal, start_clean},
    keeper::Keeper,
    members::{MemberWatch, any_member, group_of},
    owned::Owned,
    spawn::{Started, with_pipes},
};
use crate::{
    process::{Process, Watched},
    reactor::Reactor,
};

/// Blocks on a pipe from the host, which ends when the host does, however that dies. The server's
/// stdin ends at the same moment, so the keeper goes on from there as the teardown would. It leads
/// the group, so `$$` is the group's id and cannot be reused while it runs.
const KEEPER: &str = r#"trap '' HUP INT QUIT TERM
read _
[ "$$" -gt 1 ] || exit
sleep "$1"; kill -s TERM -- "-$$"; kill -s CONT -- "-$$"
sleep "$2"; kill -s KILL -- "-$$""#;

struct ProcessGroup {
    child: Owned,
    /// `None` where there is no shell. The child then leads the group itself.
    keeper: Option<Keeper>,
    reactor: Option<Arc<dyn Reactor>>,
    exit: ExitWatch,
    members: MemberWatch,
    /// The group has had its last signal, or is to get none.
    finished: bool,
}

pub(super) fn start(
    mut command: Command,
    grace: &Grace,
    reactor: &Arc<dyn Reactor>,
) -> io::Result<Started> {
    let keeper = start_keeper(grace)?;
    command.process_group(keeper.as_ref().map_or(0, |keeper| keeper.process.pid().as_raw_pid()));
    start_clean(&mut command);
    let _terminal = leave_terminal(&mut command);
    let (child, handle) = Owned::spawn(with_pipes(&mut command))?;
    tracing::debug!(pid = child.pid().as_raw_pid(), "started");
    let process = ProcessGroup {
        exit: ExitWatch::of_child(&child, Some(&**reactor))?,
        child,
        keeper,
        reactor: Some(reactor.clone()),
        members: MemberWatch::default(),
        finished: false,
    };
    Ok((Box::new(process), handle))
}

fn start_keeper(grace: &Grace) -> io::Result<Option<Keeper>> {
    let mut command = Keeper::command(KEEPER, grace);
    match Owned::spawn(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null())) {
        Ok((keeper, handle)) => {
            Ok(handle.stdin.map(|lifeline| Keeper::new(keeper, lifeline.into())))
        }
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
            ) =>
        {
            tracing::warn!(%error, "no /bin/sh for a keeper: the server would outlive a killed host");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

impl Process for ProcessGroup {
    fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<Exit> {
        self.exit.poll(cx).map(|()| self.child.exit().unwrap_or(Exit::Unknown))
    }

    fn poll_group(&mut self, cx: &mut Context<'_>) -> Group {
        let groups = [self.leader().pid(), self.child.pid()];
        self.members.poll(cx, self.reactor.as_deref(), || any_member(&groups))
    }

    fn poll_keeper(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let reactor = self.reactor.as_deref();
        self.keeper.as_mut().map_or(Poll::Ready(()), |keeper| keeper.poll_exit(cx, reactor))
    }

    fn terminate(&mut self) {
        self.signal(Signal::TERM);
        // A stopped process would not see it.
        self.signal(Signal::CONT);
    }

    fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.finished = true;
    }

    fn spare(&mut self) {
        self.keeper.iter().for_each(|keeper| keeper.process.signal(Signal::KILL));
        self.finished = true;
    }
}

impl Watched for ProcessGroup {
    fn leave_reactor(&mut self) {
        self.reactor = None;
        self.exit.leave_reactor();
        self.members.leave_reactor();
        self.keeper.iter_mut().for_each(Keeper::leave_reactor);
    }
}

impl ProcessGroup {
    fn leader(&self) -> &Owned {
        self.keeper.as_ref().map_or(&self.child, |keeper| &keeper.process)
    }

    fn signal(&self, signal: Signal) {
        self.leader().signal_group(signal);
        // A child can leave the group that it was given, usually to lead one of its own.
        match group_of(self.child.pid()) {
            group if group == Some(self.leader().pid()) => {}
            group if group == Some(self.child.pid()) => self.child.signal_group(signal),
            _ => self.child.signal(signal),
        }
    }
}

/// Dropping it reaps the child and the keeper.
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if !self.finished {
            self.kill();
        }
    }
}
