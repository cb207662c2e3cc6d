//! Finding who is left in a process group. Signal 0 cannot tell: it succeeds on zombies, and on
//! the keeper.

use std::{fs, io, os::fd::OwnedFd, task::Context};

use mcp_session::child::Group;
use rustix::{io::Errno, process::Pid};

use super::exit::{ExitWatch, has_exited, pidfd};
use crate::Reactor;

/// Waits for a set of processes to end, one member at a time.
#[derive(Default)]
pub(super) struct MemberWatch(Option<ExitWatch>);

impl MemberWatch {
    /// `find` gives the pidfd of a member that is left, if any is.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        reactor: Option<&dyn Reactor>,
        mut find: impl FnMut() -> io::Result<Option<OwnedFd>>,
    ) -> Group {
        // A group that keeps forking could keep this loop going.
        for _ in 0..8 {
            if self.0.as_mut().is_some_and(|member| member.poll(cx).is_pending()) {
                return Group::Occupied;
            }
            self.0 = None;
            let watch = |member| ExitWatch::new(member, reactor);
            match find().and_then(|member| member.map(watch).transpose()) {
                Ok(None) => return Group::Empty,
                Ok(member) => self.0 = member,
                Err(_) => return Group::Unknown,
            }
        }
        cx.waker().wake_by_ref();
        Group::Occupied
    }

    pub(super) fn leave_reactor(&mut self) {
        self.0.iter_mut().for_each(ExitWatch::leave_reactor);
    }
}

/// A `/proc` from another namespace would list ids that mean something else here.
pub(super) fn check_namespace() -> io::Result<()> {
    match fs::read_link("/proc/self")?.to_str() == Some(&std::process::id().to_string()) {
        true => Ok(()),
        false => Err(io::Error::other("it is that of another PID namespace")),
    }
}

pub(super) fn group_of(pid: Pid) -> Option<Pid> {
    // SAFETY: it takes and returns plain integers. rustix's version assumes that the answer is
    // never 0, which it is for kernel threads and for groups in another namespace.
    Pid::from_raw(unsafe { libc::getpgid(pid.as_raw_pid()) }.max(0))
}

/// A pidfd of some running member of one of the groups, other than their leaders.
/// It is an error where the system cannot say.
pub(super) fn any_member(groups: &[Pid]) -> io::Result<Option<OwnedFd>> {
    check_namespace()?;
    for entry in fs::read_dir("/proc")? {
        let pid = entry?.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        let is_member = |pid: &Pid| {
            !groups.contains(pid) && group_of(*pid).is_some_and(|group| groups.contains(&group))
        };
        match pid.filter(is_member).map(pidfd) {
            Some(Ok(fd)) if !has_exited(&fd) => return Ok(Some(fd)),
            Some(Err(error)) if Errno::from_io_error(&error) != Some(Errno::SRCH) => {
                return Err(error);
            }
            _ => {}
        }
    }
    Ok(None)
}
