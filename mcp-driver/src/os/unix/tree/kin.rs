//! The processes below a keeper, and the only way to signal one of them.

use std::{
    collections::BTreeSet,
    fs, io,
    os::fd::OwnedFd,
    path::Path,
    str::{self, FromStr},
};

use mcp_session::{Descendant, Exit};
use rustix::{
    io::Errno,
    process::{Pid, Signal},
};

use crate::os::unix::{
    exit::{has_exited, pidfd},
    members::check_namespace,
    owned::Owned,
};

/// How often a tree that keeps changing is walked before we make do with what was found.
pub(super) const MAX_WALKS: usize = 8;

/// A process that descends from one that we started.
///
/// It can be made only from an [`Owned`], or as the child of another `Kin`. Its id may come to name
/// a stranger, so it is known by the time of its start too, and is signalled only through a pidfd
/// that was opened before that time was compared.
#[derive(Clone)]
pub(super) struct Kin {
    pid: Pid,
    stat: Stat,
    was_running: bool,
}

/// What we need of `/proc/PID/stat`.
#[derive(Clone, Debug, PartialEq)]
struct Stat {
    name: String,
    parent: i32,
    group: i32,
    started: u64,
    wait_status: i32,
}

impl Stat {
    /// `None` if there is no such process.
    fn of(pid: Pid) -> io::Result<Option<Self>> {
        let bytes = unless_gone(fs::read(format!("/proc/{pid}/stat")))?;
        bytes.map(|it| Self::parse(&it).ok_or(io::ErrorKind::InvalidData.into())).transpose()
    }

    /// The process chooses its name, which can hold anything, so the fields follow the last `)`.
    fn parse(line: &[u8]) -> Option<Self> {
        let open = line.iter().position(|byte| *byte == b'(')?;
        let close = line.iter().rposition(|byte| *byte == b')')?;
        let fields: Vec<_> = str::from_utf8(&line[close + 1..]).ok()?.split_whitespace().collect();
        /// Fields are numbered as in `proc_pid_stat(5)`.
        fn field<T: FromStr>(fields: &[&str], number: usize) -> Option<T> {
            fields.get(number - 3)?.parse().ok()
        }
        Some(Self {
            name: String::from_utf8_lossy(line.get(open + 1..close)?).into(),
            parent: field(&fields, 4)?,
            group: field(&fields, 5)?,
            started: field(&fields, 22)?,
            wait_status: field(&fields, 52)?,
        })
    }
}

impl Kin {
    /// Everything below `root`, each parent before its children.
    ///
    /// A process that exits hands its children to `root`, perhaps behind the walk's back. So the
    /// tree is walked until a walk meets nobody new.
    pub(super) fn below(root: &Owned) -> io::Result<Vec<Self>> {
        check_namespace()?;
        let (mut met, mut found) = (BTreeSet::new(), Vec::<Self>::new());
        for _ in 0..MAX_WALKS {
            let stat = Stat::of(root.pid())?.filter(|_| root.exit().is_none());
            let stat = stat.ok_or_else(|| io::Error::other("the keeper is gone"))?;
            let mut parents = vec![Self { pid: root.pid(), stat, was_running: true }];
            let mut is_settled = true;
            while let Some(parent) = parents.pop() {
                for pid in parent.listed_children()? {
                    let child = parent.child(pid)?;
                    is_settled &= child.is_some();
                    let is_new = |it: &Self| met.insert((pid.as_raw_pid(), it.stat.started));
                    if let Some(new) = child.clone().filter(is_new) {
                        is_settled = false;
                        found.push(new);
                    }
                    parents.extend(child);
                }
            }
            if is_settled {
                break;
            }
        }
        Ok(found)
    }

    fn listed_children(&self) -> io::Result<Vec<Pid>> {
        let mut pids = Vec::new();
        let threads = unless_gone(fs::read_dir(format!("/proc/{}/task", self.pid)))?;
        for thread in threads.into_iter().flatten() {
            let list = thread.and_then(|it| fs::read_to_string(it.path().join("children")));
            let list = unless_gone(list)?.unwrap_or_default();
            pids.extend(list.split_whitespace().filter_map(|it| Pid::from_raw(it.parse().ok()?)));
        }
        Ok(pids)
    }

    /// The process with this id, if it is a child of this one.
    fn child(&self, pid: Pid) -> io::Result<Option<Self>> {
        let stat = Stat::of(pid)?.filter(|it| it.parent == self.pid.as_raw_pid());
        // The parent's id must still have named this process when that was read.
        let (Some(stat), Some(_)) = (stat, self.stat_now()?) else { return Ok(None) };
        let child = Self { pid, stat, was_running: false };
        let was_running = child.open()?.is_some_and(|fd| !has_exited(&fd));
        Ok(Some(Self { was_running, ..child }))
    }

    /// `None` once it has been reaped.
    fn stat_now(&self) -> io::Result<Option<Stat>> {
        Ok(Stat::of(self.pid)?.filter(|now| now.started == self.stat.started))
    }

    /// Its pidfd, unless it has been reaped.
    pub(super) fn open(&self) -> io::Result<Option<OwnedFd>> {
        let fd = unless_gone(pidfd(self.pid))?;
        Ok(self.stat_now()?.and(fd))
    }

    /// Says whether the signal was sent.
    pub(super) fn signal(&self, signal: Signal) -> bool {
        let fd = self.open().ok().flatten();
        fd.is_some_and(|fd| rustix::process::pidfd_send_signal(fd, signal).is_ok())
    }

    /// How it ended. It must have exited, and the status is known only until it is reaped.
    pub(super) fn exit(&self) -> Exit {
        // The status of another user's process reads as 0, and its program is refused likewise.
        let program = Path::new(&format!("/proc/{}/exe", self.pid)).read_link();
        let is_hidden = program.is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied);
        match self.stat_now().ok().flatten().filter(|_| !is_hidden).map(|it| it.wait_status) {
            Some(status) if libc::WIFEXITED(status) => Exit::Code(libc::WEXITSTATUS(status)),
            Some(status) => Exit::Signal(libc::WTERMSIG(status)),
            None => Exit::Unknown,
        }
    }

    pub(super) fn pid(&self) -> Pid {
        self.pid
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        (self.pid, self.stat.started) == (other.pid, other.stat.started)
    }

    /// Whether it had yet to exit when it was found.
    pub(super) fn was_running(&self) -> bool {
        self.was_running
    }

    pub(super) fn was_child_of(&self, parent: &Owned) -> bool {
        self.stat.parent == parent.pid().as_raw_pid()
    }

    /// `leader` leads the group that the server was started in.
    pub(super) fn describe(&self, leader: &Owned) -> Descendant {
        let left_group = self.stat.group != leader.pid().as_raw_pid();
        Descendant::new(self.pid.as_raw_pid().unsigned_abs(), &*self.stat.name, left_group)
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        // The last is what `pidfd_open` says of an id that only a thread or a group still has.
        Err(error)
            if matches!(
                Errno::from_io_error(&error),
                Some(Errno::NOENT | Errno::SRCH | Errno::INVAL)
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::Read,
        process::{Command, Stdio},
    };

    use super::*;

    #[test]
    fn name_cannot_pose_as_the_fields_that_follow_it() {
        let rest: String = (6..=52).map(|number| format!(" {number}")).collect();
        let line = [b"9 (a) S 1 1\n\xff) S 4 5", rest.as_bytes(), b"\n"].concat();
        let name = "a) S 1 1\n\u{fffd}".into();
        let expected = Stat { name, parent: 4, group: 5, started: 22, wait_status: 52 };
        assert_eq!(Stat::parse(&line), Some(expected));
    }

    #[test]
    fn process_that_only_has_the_id_of_a_descendant_is_neither_signalled_nor_a_parent() {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", "( (echo; read _); :); :"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let (root, mut handle) = Owned::spawn(&mut command).unwrap();
        handle.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let [child, grandchild] = &Kin::below(&root).unwrap()[..] else { panic!("not two") };
        assert!(child.signal(Signal::CONT) && child.child(grandchild.pid).unwrap().is_some());
        assert!(grandchild.child(child.pid).unwrap().is_none());

        let mut earlier = child.clone();
        earlier.stat.started -= 1;
        assert!(!earlier.signal(Signal::CONT) && earlier.child(grandchild.pid).unwrap().is_none());
    }
}
