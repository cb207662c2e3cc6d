//! The only way to send a signal by an id.

use std::{io, process, sync::Mutex, thread, time::Duration};

use mcp_session::Exit;
use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus},
};

/// How often a thread that waits for a process looks at it while it is stopped.
const STOPPED_PAUSE: Duration = Duration::from_millis(20);

/// A process that we started and have not reaped.
///
/// Until it is reaped its id names it and nothing else, even once it has exited, and so does the id
/// of a group that it leads. It can be made only by starting a process, and it is reaped only by
/// being dropped, so no signal can reach a stranger, nor the ids 0, 1 or -1.
pub(super) struct Owned {
    pid: Pid,
}

impl Owned {
    /// Starts a process, and gives back its handle for the pipes in it.
    pub(super) fn spawn(command: &mut process::Command) -> io::Result<(Self, process::Child)> {
        let child = one_at_a_time(|| command.spawn())?;
        let pid = Pid::from_child(&child);
        // Only after `unshare(CLONE_NEWPID)`, and to `kill` the group of 1 is to kill everything.
        if pid.is_init() {
            return Err(io::Error::other("the child is the first process of a PID namespace"));
        }
        Ok((Self { pid }, child))
    }

    pub(super) fn pid(&self) -> Pid {
        self.pid
    }

    /// How it ended, if it has. It stays unreaped.
    pub(super) fn exit(&self) -> Option<Exit> {
        match peek(self.pid, WaitIdOptions::NOHANG) {
            Ok(status) => status.filter(has_ended).map(|status| {
                match (status.exit_status(), status.terminating_signal()) {
                    (Some(code), _) => Exit::Code(code),
                    (_, Some(signal)) => Exit::Signal(signal),
                    _ => Exit::Unknown,
                }
            }),
            Err(_) => Some(Exit::Unknown),
        }
    }

    /// Signals the process alone.
    pub(super) fn signal(&self, signal: Signal) {
        if self.is_ours() {
            let _ = rustix::process::kill_process(self.pid, signal);
        }
    }

    /// Signals the group that it leads or led, if there is one.
    pub(super) fn signal_group(&self, signal: Signal) {
        if self.is_ours() {
            let _ = rustix::process::kill_process_group(self.pid, signal);
        }
    }

    /// False once it has been reaped behind our back, as by a host that ignores SIGCHLD.
    fn is_ours(&self) -> bool {
        peek(self.pid, WaitIdOptions::NOHANG).is_ok()
    }
}

/// Makes pipes or starts a process while no other thread of ours does.
///
/// Until its `exec`, a new process holds a copy of every descriptor, so it would keep a sibling's
/// pipes open and hide that their child has gone. Where pipes cannot be made close-on-exec in one
/// step, as on macOS, it would even keep them for good.
pub(super) fn one_at_a_time<T>(work: impl FnOnce() -> T) -> T {
    static SPAWNING: Mutex<()> = Mutex::new(());
    let _turn = SPAWNING.lock();
    work()
}

/// Blocks until a child has ended, and leaves it unreaped.
pub(super) fn wait_for_exit(pid: Pid) -> Result<(), Errno> {
    // A stop is reported again at once for as long as it lasts.
    while !peek(pid, WaitIdOptions::empty())?.as_ref().is_some_and(has_ended) {
        thread::sleep(STOPPED_PAUSE);
    }
    Ok(())
}

fn has_ended(status: &WaitIdStatus) -> bool {
    status.exited() || status.killed() || status.dumped()
}

/// macOS reports a stopped child even if only exits are asked for. Asking for stops everywhere makes
/// every system run the code that tells the two apart.
fn peek(pid: Pid, options: WaitIdOptions) -> Result<Option<WaitIdStatus>, Errno> {
    let options = options | WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
    rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options))
}

impl Drop for Owned {
    fn drop(&mut self) {
        let pid = self.pid;
        let reap = move || {
            wait_for_exit(pid)?;
            rustix::io::retry_on_intr(|| {
                rustix::process::waitid(WaitId::Pid(pid), WaitIdOptions::EXITED).map(drop)
            })
        };
        match peek(pid, WaitIdOptions::NOHANG) {
            Ok(Some(status)) if has_ended(&status) => {
                let _ = reap();
            }
            Ok(_) => {
                self.signal(Signal::KILL);
                // A process that is stuck in the kernel can take any time to die.
                let _ = thread::Builder::new().name("mcp-reaper".into()).spawn(reap);
            }
            Err(_) => {}
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::{io::Read, process::Stdio};

    use super::*;

    /// A shell that has stopped itself. It exits with 7 once it is continued and its stdin ends.
    pub(in super::super) fn stopped_child() -> (Owned, process::Child) {
        let mut command = process::Command::new("/bin/sh");
        command.args(["-c", "kill -s STOP $$; read _; exit 7"]);
        let (child, handle) =
            Owned::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped())).unwrap();
        assert!(peek(child.pid, WaitIdOptions::empty()).unwrap().unwrap().stopped());
        (child, handle)
    }

    #[test]
    fn a_stopped_child_has_not_exited_and_is_killed_when_dropped() {
        let (child, mut handle) = stopped_child();
        assert_eq!(child.exit(), None);
        drop(child);
        assert_eq!(handle.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    }
}
