//! Starting a server below a keeper that adopts its orphans.
//!
//! ```text
//! keeper     /bin/sh, a child subreaper: every orphan becomes its child, and it reaps them
//! ├─ waiter  a subshell that blocks on the lifeline, since a shell reaps only while it waits
//! └─ holder  cat, which never reaps, so that the server's exit status stays readable
//!    └─ server
//! ```
//!
//! The holder and the server are forked before the keeper's exec. A shell that started the server
//! would change its environment and its signals, and could not tell `exit 137` from SIGKILL.

use std::{
    ffi::{CString, OsStr, c_char},
    io::{self, Read, Write},
    iter,
    net::Shutdown,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt},
    },
    process::{Child, Command},
    ptr,
};

use mcp_session::teardown::Grace;
use rustix::{
    fs::{Mode, OFlags},
    io::retry_on_intr,
};

use super::kin::Kin;
use crate::os::{
    locate::locate,
    unix::{
        inherited::{ENDING_SIGNALS, leave_terminal},
        keeper::Keeper,
        owned::{Owned, one_at_a_time},
        spawn::with_pipes,
    },
};

/// The waiter ends well when the lifeline does, and the keeper then goes on as the teardown would.
/// At the end of a close the host kills the waiter, and the keeper only reaps what is left.
///
/// `send` signals each child outside the group, with the group that it leads, and fails if there
/// is no child at all. The keeper is stopped meanwhile, so it cannot reap one and free its id.
const SCRIPT: &str = r#"[ "$$" -gt 1 ] || exit
send() (
  read -r me _ </proc/self/stat
  kill -s STOP "$$"
  read -r children <"/proc/$$/task/$$/children"
  signal=$1
  for child in $children; do
    [ "$child" != "$me" ] || continue
    stat=$(cat "/proc/$child/stat") && set -- ${stat##*) } || continue
    [ "$signal $3" = "TERM $$" ] || kill -s "$signal" -- "-$child" || kill -s "$signal" "$child"
  done
  kill -s CONT "$$"
  [ "$children" != "$me" ]
)
if (echo >&0; read _; :); then
  sleep "$1"; send TERM; kill -s TERM -- "-$$"; send CONT; kill -s CONT -- "-$$"
  sleep "$2"
fi
round=0
while send KILL && [ "$((round += 1))" -lt 100 ]; do [ "$round" -lt 5 ] || sleep 0.1; done
kill -s KILL -- "-$$""#;

/// The processes of a server that has just started.
pub(super) struct Family {
    pub(super) keeper: Keeper,
    /// The waiter and the holder.
    pub(super) helpers: Vec<Kin>,
    pub(super) server: Kin,
}

/// Gives the family, and the handle that holds the server's pipes.
pub(super) fn start(server: &Command, grace: &Grace) -> io::Result<(Family, Child)> {
    let cat = locate("cat".as_ref(), Some(&Keeper::path()), None, None).map_err(needs("cat"))?;
    let (mut lifeline, far_lifeline) = socket_pair()?;
    let (mut gate, far_gate) = socket_pair()?;
    let forks = Forks {
        server: Program::new(server)?,
        holder: Program::new(&Command::new(cat))?,
        lifeline: far_lifeline,
        gate: far_gate,
    };
    let mut command = Keeper::command(SCRIPT, grace);
    command.current_dir(server.get_current_dir().unwrap_or(".".as_ref()));
    let _terminal = leave_terminal(&mut command);
    // SAFETY: it makes only system calls, with what was allocated above.
    unsafe { command.pre_exec(move || forks.run()) };
    let (keeper, handle) = Owned::spawn(with_pipes(&mut command)).map_err(needs("/bin/sh"))?;
    // This closes our copies of the far ends.
    drop(command);

    let is_ready = lifeline.read_exact(&mut [0]).map_err(needs("/bin/sh"));
    let keeper = Keeper::new(keeper, lifeline.into());
    let found = is_ready.and_then(|()| Kin::below(&keeper.process).map_err(needs("/proc")));
    let outcome = found.and_then(|found| {
        let (helpers, mut others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|it| it.was_child_of(&keeper.process));
        // Only now that it has been found may the server run.
        let server = others.pop().filter(|_| gate.write_all(&[0]).is_ok());
        gate.shutdown(Shutdown::Write)?;
        let mut errno = [0; size_of::<i32>()];
        match gate.read_exact(&mut errno) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))),
            Err(_) => Ok((
                helpers,
                server.ok_or("no process lists its children").map_err(needs("/proc"))?,
            )),
        }
    });
    let (helpers, server) = outcome.inspect_err(|_| {
        keeper.process.signal_group(rustix::process::Signal::KILL);
    })?;
    Ok((Family { keeper, helpers, server }, handle))
}

fn needs<E: std::fmt::Display>(what: &str) -> impl Fn(E) -> io::Error {
    move |error| io::Error::other(format!("ending its descendants needs {what}: {error}"))
}

/// Our end, and the far one. That is a copy, since no copy gets the number of a standard stream.
fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (near, far) = one_at_a_time(UnixStream::pair)?;
    Ok((near, far.try_clone()?.into()))
}

/// What the keeper does between its fork and its exec, where nothing may allocate or lock.
struct Forks {
    server: Program,
    holder: Program,
    lifeline: OwnedFd,
    /// The server waits here for the host's word. The number of an error goes the other way.
    gate: OwnedFd,
}

impl Forks {
    /// Returns only in the keeper.
    fn run(&self) -> io::Result<()> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        if is_forked_child()? {
            let error = self.run_holder().unwrap_or_else(|error| error);
            let _ = rustix::io::write(&self.gate, &error.raw_os_error().unwrap_or(0).to_ne_bytes());
            // SAFETY: it ends the process, and runs none of the host's code.
            unsafe { libc::_exit(127) }
        }
        self.step_aside()
    }

    /// Returns only with an error: that of an exec, or one on the way to it.
    fn run_holder(&self) -> io::Result<io::Error> {
        if !is_forked_child()? {
            self.step_aside()?;
            return Ok(self.holder.exec());
        }
        // SAFETY: this process never uses or drops the others again. Among them is the pipe at
        // whose end the host's `spawn` returns.
        unsafe { close_fds::close_open_fds(3, &[self.gate.as_raw_fd()]) };
        match retry_on_intr(|| rustix::io::read(&self.gate, &mut [0]))? {
            // SAFETY: as above. The host has given up, and knows why.
            0 => unsafe { libc::_exit(127) },
            _ => Ok(self.server.exec()),
        }
    }

    /// Leaves the pipes, the working directory and the signals to the server.
    fn step_aside(&self) -> io::Result<()> {
        for signal in ENDING_SIGNALS {
            // SAFETY: it takes plain integers.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        let null = rustix::fs::open(c"/dev/null", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::stdio::dup2_stdin(&self.lifeline)?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stderr(&null)?;
        Ok(rustix::process::chdir(c"/")?)
    }
}

/// Forks, and says on which side we are.
fn is_forked_child() -> io::Result<bool> {
    // SAFETY: this process is itself a fork, so it has one thread, and the C library's locks are free.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid == 0),
    }
}

/// A command in the form that an exec takes. Its environment is only what was set on it.
struct Program {
    args: Strings,
    env: Strings,
}

impl Program {
    fn new(command: &Command) -> io::Result<Self> {
        let args = iter::once(command.get_program()).chain(command.get_args());
        let env = command
            .get_envs()
            .filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))));
        Ok(Self { args: Strings::new(args)?, env: Strings::new(env)? })
    }

    fn exec(&self) -> io::Error {
        let (args, env) = (&self.args.pointers, &self.env.pointers);
        // SAFETY: both lists end in a null pointer, and the first starts with the program's path.
        unsafe { libc::execvpe(args[0], args.as_ptr(), env.as_ptr()) };
        io::Error::last_os_error()
    }
}

struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

// SAFETY: the pointers lead only to the strings beside them, which never change.
unsafe impl Send for Strings {}
// SAFETY: as above.
unsafe impl Sync for Strings {}

impl Strings {
    fn new(texts: impl Iterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let owned = texts.map(|it| CString::new(it.as_ref().as_bytes()));
        let owned = owned.collect::<Result<Vec<_>, _>>()?;
        let pointers = owned.iter().map(|it| it.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { _owned: owned, pointers })
    }
}
