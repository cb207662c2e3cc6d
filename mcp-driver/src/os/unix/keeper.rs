//! The shell that leads a server's group, and ends it if the host cannot.

use std::{
    ffi::OsString,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::Command,
    task::{Context, Poll},
};

use mcp_session::teardown::Grace;

use super::{exit::ExitWatch, inherited::start_clean, owned::Owned};
use crate::Reactor;

pub(super) struct Keeper {
    pub(super) process: Owned,
    /// It ends when the host does, however that dies.
    _lifeline: OwnedFd,
    exit: Option<ExitWatch>,
}

impl Keeper {
    /// A shell in a new group. `$1` and `$2` of its script are the waits before SIGTERM and SIGKILL.
    pub(super) fn command(script: &str, grace: &Grace) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", script, "mcp-keeper"])
            // Whole seconds are all that `sleep` must understand.
            .args(
                [grace.after_stdin, grace.after_terminate]
                    .map(|wait| wait.as_secs_f64().ceil().min(86_400.0).to_string()),
            )
            .env_clear()
            .env("PATH", Self::path())
            .current_dir("/")
            .process_group(0);
        start_clean(&mut command);
        command
    }

    /// Where the system's own programs are looked for.
    pub(super) fn path() -> OsString {
        let (mut path, host) = (OsString::from("/usr/bin:/bin"), std::env::var_os("PATH"));
        path.extend(host.iter().flat_map(|host| [":".as_ref(), host.as_os_str()]));
        path
    }

    pub(super) fn new(process: Owned, lifeline: OwnedFd) -> Self {
        Self { process, _lifeline: lifeline, exit: None }
    }

    /// Ready once it has exited, or if that cannot be waited for.
    pub(super) fn poll_exit(
        &mut self,
        cx: &mut Context<'_>,
        reactor: Option<&dyn Reactor>,
    ) -> Poll<()> {
        if self.process.exit().is_some() {
            return Poll::Ready(());
        } else if self.exit.is_none() {
            self.exit = ExitWatch::of_child(&self.process, reactor).ok();
        }
        self.exit.as_mut().map_or(Poll::Ready(()), |exit| exit.poll(cx))
    }

    pub(super) fn leave_reactor(&mut self) {
        self.exit.iter_mut().for_each(ExitWatch::leave_reactor);
    }
}
