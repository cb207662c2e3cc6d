//! A pseudo-terminal, for a process's stdin, stdout or stderr.

use std::fs::File;

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, OptionalActions},
};

/// The side that an emulator would hold, and the terminal itself, which does not echo.
pub(crate) fn open() -> (File, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    #[cfg(target_os = "linux")]
    let flags = flags | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags).unwrap();
    // Other systems can only set this afterwards.
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal =
        rustix::fs::open(pty::ptsname(&master, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
    let mut settings = termios::tcgetattr(&terminal).unwrap();
    settings.local_modes -= LocalModes::ECHO;
    termios::tcsetattr(&terminal, OptionalActions::Now, &settings).unwrap();
    (master.into(), terminal.into())
}
