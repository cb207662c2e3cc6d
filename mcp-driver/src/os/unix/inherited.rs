//! What a new process would inherit from the host, and must not.

use std::{
    io,
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    ptr,
};

use rustix::fs::{Mode, OFlags};

/// The signals by which a terminal, a supervisor or a teardown asks a process to end.
pub(super) const ENDING_SIGNALS: [libc::c_int; 4] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// Starts the process with no signal blocked, with none ignored that ends it or tells of its
/// children, and with no descriptor but its standard streams.
pub(super) fn start_clean(command: &mut Command) {
    let clean = || -> io::Result<()> {
        let mut none = MaybeUninit::uninit();
        // SAFETY: the set is made empty before it is read. The host's handlers go first, so that
        // none of them runs here for a signal that was blocked.
        unsafe {
            for signal in ENDING_SIGNALS.into_iter().chain([libc::SIGCHLD]) {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
        }
        // They stay open until the exec, since one of them is there to report its failure.
        close_fds::set_fds_cloexec(3, &[]);
        Ok(())
    };
    // SAFETY: every call in it is async-signal-safe.
    unsafe { command.pre_exec(clean) };
}

/// Makes the child give up the host's terminal, on which it could stop, or which it could take
/// over. `setsid` would do that too, but would take it out of the keeper's group.
pub(super) fn leave_terminal(command: &mut Command) -> Option<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let terminal = rustix::fs::open("/dev/tty", flags, Mode::empty()).ok()?;
    let fd = terminal.as_raw_fd();
    // SAFETY: between fork and exec this makes one system call, which neither allocates nor locks,
    // on a descriptor that the caller keeps open until the child has started.
    unsafe {
        command.pre_exec(move || {
            libc::ioctl(fd, libc::TIOCNOTTY as _);
            Ok(())
        });
    }
    Some(terminal)
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;

    use rustix::io::{FdFlags, fcntl_setfd};

    use super::{
        super::owned::{Owned, one_at_a_time, wait_for_exit},
        *,
    };

    /// With no `pipe2`, as on macOS, every new pipe is like this one for a moment.
    #[test]
    fn a_pipe_that_is_not_yet_close_on_exec_is_not_inherited() {
        let (_reader, writer) = one_at_a_time(io::pipe).unwrap();
        fcntl_setfd(&writer, FdFlags::empty()).unwrap();
        let is_inherited = |prepare: fn(&mut Command)| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", &format!("test -p /dev/fd/{}", writer.as_raw_fd())]);
            prepare(command.stdin(Stdio::null()));
            let (child, _) = Owned::spawn(&mut command).unwrap();
            wait_for_exit(child.pid()).unwrap();
            child.exit() == Some(mcp_session::Exit::Code(0))
        };
        assert!(is_inherited(|_| {}));
        assert!(!is_inherited(start_clean));
    }
}
