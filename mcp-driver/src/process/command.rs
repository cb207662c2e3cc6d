//! How to start a server, and how to end it.

use std::{collections::BTreeMap, ffi::OsString, fmt, path::PathBuf, time::Duration};

use mcp_session::teardown::Grace;

use super::stderr::Stderr;

/// A server's command line, with how it is to be ended. No shell reads it.
///
/// The child inherits only what programs need to run: on Unix `HOME`, `LANG`, `LC_ALL`,
/// `LC_CTYPE`, `LOGNAME`, `PATH`, `SHELL`, `TERM`, `TMPDIR`, `TZ` and `USER`, and on Windows the
/// like. It also gets the variables that lead to a proxy, to certificates and to the desktop, except
/// a proxy's URL that holds a password. `Debug` shows neither arguments nor values.
#[derive(Clone)]
#[must_use]
pub struct Command {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: BTreeMap<OsString, Option<OsString>>,
    pub(crate) inherit_env: bool,
    pub(crate) current_dir: Option<PathBuf>,
    pub(crate) grace: Grace,
    pub(crate) end_descendants: bool,
    pub(super) stderr: Stderr,
    pub(super) stderr_tail: usize,
    pub(super) stderr_backlog: usize,
}

impl Command {
    /// A command that runs `program`: a path, or a name to look for in the child's `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            inherit_env: false,
            current_dir: None,
            grace: Grace::default(),
            end_descendants: false,
            stderr: Stderr::forward(),
            stderr_tail: 64 << 10,
            stderr_backlog: 16 << 20,
        }
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), Some(value.into()));
        self
    }

    /// Keeps a variable from the child although it would inherit it.
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), None);
        self
    }

    /// Lets the child inherit all of the host's variables, secrets included.
    pub fn inherit_env(mut self, inherit: bool) -> Self {
        self.inherit_env = inherit;
        self
    }

    /// Sets the working directory, from which a relative `program` is found too.
    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.current_dir = Some(directory.into());
        self
    }

    /// Sets where its stderr goes. Default: [`Stderr::forward`].
    pub fn stderr(mut self, stderr: Stderr) -> Self {
        self.stderr = stderr;
        self
    }

    /// Sets how many of the last bytes of stderr are kept for errors and reports. Default: 64 KiB.
    pub fn stderr_tail(mut self, bytes: usize) -> Self {
        self.stderr_tail = bytes;
        self
    }

    /// Sets how far the stderr sink may lag before it loses the oldest bytes. Default: 16 MiB.
    pub fn stderr_backlog(mut self, bytes: usize) -> Self {
        self.stderr_backlog = bytes;
        self
    }

    /// Sets how long a close waits for the child to take the last messages. Default: 0.5 s.
    pub fn flush_grace(mut self, wait: Duration) -> Self {
        self.grace.flush = wait;
        self
    }

    /// Sets how long it has to exit once its stdin is closed. Default: 2 s.
    pub fn stdin_grace(mut self, wait: Duration) -> Self {
        self.grace.after_stdin = wait;
        self
    }

    /// Sets how long its group has to end after SIGTERM. Default: 2 s.
    pub fn terminate_grace(mut self, wait: Duration) -> Self {
        self.grace.after_terminate = wait;
        self
    }

    /// Sets how long a close waits for its group to end after SIGKILL. Default: 2 s.
    pub fn kill_grace(mut self, wait: Duration) -> Self {
        self.grace.after_kill = wait;
        self
    }

    /// Sets how long a close waits for its last output and the stderr sink. Default: 0.5 s.
    pub fn drain_grace(mut self, wait: Duration) -> Self {
        self.grace.drain = wait;
        self
    }

    /// Lets its descendants live on if it exits with status 0 before any signal.
    pub fn spare_descendants(mut self, spare: bool) -> Self {
        self.grace.spare_descendants = spare;
        self
    }

    /// Ends the descendants that have left its process group too, such as a browser that was
    /// started with `setsid`. It overrides [`Self::spare_descendants`].
    ///
    /// On Linux the [`Report`](mcp_session::Report) then names each descendant that was ended. On
    /// Windows the server is refused `CREATE_BREAKAWAY_FROM_JOB`, so none can leave, and none is
    /// named. On other systems the start fails.
    pub fn end_descendants(mut self, end: bool) -> Self {
        self.end_descendants = end;
        self
    }

    pub(super) fn teardown_grace(&self) -> Grace {
        let mut grace = self.grace;
        grace.spare_descendants &= !self.end_descendants;
        grace
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.program)
            .field("env", &self.env.keys())
            .field("current_dir", &self.current_dir)
            .field("grace", &self.grace)
            .field("end_descendants", &self.end_descendants)
            .finish_non_exhaustive()
    }
}
