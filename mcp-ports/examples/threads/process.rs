//! A child that leads a process group of its own.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio},
};

use mcp_session::Exit;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process_group, waitid,
};

/// It is reaped only when this is dropped. Until then no other group can have its id.
pub(super) struct Process(Child);

impl Process {
    pub(super) fn spawn(
        command: &mut Command,
    ) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            unreachable!("all are piped")
        };
        Ok((Self(child), stdin, stdout, stderr))
    }

    /// How it ended, once it has.
    pub(super) fn exit(&self) -> Option<Exit> {
        let Ok(status) = self.peek() else { return Some(Exit::Unknown) };
        let signal = status?.terminating_signal().map_or(Exit::Unknown, Exit::Signal);
        Some(status?.exit_status().map_or(signal, Exit::Code))
    }

    /// Signals it and its descendants, unless something else in the host has reaped it.
    pub(super) fn signal(&self, signal: Signal) {
        let _ = self.peek().and_then(|_| kill_process_group(Pid::from_child(&self.0), signal));
    }

    fn peek(&self) -> rustix::io::Result<Option<WaitIdStatus>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.0)), options)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.0.try_wait();
    }
}
