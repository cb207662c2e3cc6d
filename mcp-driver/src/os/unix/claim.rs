//! Moving a server's own stdin and stdout to private descriptors.

use std::{
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsRawFd, OwnedFd},
    task::{Context, Poll},
};

use rustix::{
    event::{PollFd, PollFlags},
    fs::{FileType, Mode, OFlags},
    io::{Errno, fcntl_dupfd_cloexec, retry_on_intr},
    stdio::{dup2_stdin, dup2_stdout},
};

use super::{
    descriptor::{Fd, pipe},
    owned::one_at_a_time,
};
use crate::{
    ByteRead, ByteWrite, Interest, Reactor,
    os::flush::flush_stdout,
    process::Pipe,
    stream::{ThreadReader, ThreadWriter},
};

/// While it lives, descriptor 0 is the null device and descriptor 1 is stderr.
pub(crate) struct Claim {
    stdin: OwnedFd,
    stdout: OwnedFd,
}

impl Claim {
    pub(crate) fn new() -> io::Result<Self> {
        let claim = Self {
            stdin: fcntl_dupfd_cloexec(io::stdin(), 3)?,
            stdout: fcntl_dupfd_cloexec(io::stdout(), 3)?,
        };
        dup2_stdin(File::open("/dev/null")?)?;
        dup2_stdout(io::stderr())?;
        Ok(claim)
    }

    pub(crate) fn reader(&self, reactor: &dyn Reactor) -> io::Result<Box<dyn ByteRead>> {
        if let Some(pipe) = unblocked(&self.stdin, Interest::Read, reactor) {
            return Ok(Box::new(pipe));
        }
        let (stop, stopper) = one_at_a_time(io::pipe)?;
        let reader = ThreadReader::new(Blocking { fd: self.stdin.try_clone()?, stop: Some(stop) })?;
        Ok(Box::new(Stoppable { reader, _stopper: stopper }))
    }

    pub(crate) fn writer(&self, reactor: &dyn Reactor) -> io::Result<Box<dyn ByteWrite>> {
        Ok(match unblocked(&self.stdout, Interest::Write, reactor) {
            Some(pipe) => Box::new(pipe),
            None => {
                Box::new(ThreadWriter::new(Blocking { fd: self.stdout.try_clone()?, stop: None })?)
            }
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        flush_stdout();
        let _ = dup2_stdin(&self.stdin);
        let _ = dup2_stdout(&self.stdout);
    }
}

/// A way to use the descriptor that never blocks, if there is one that leaves its flags alone:
/// those are shared with every other process that holds it.
fn unblocked(fd: &OwnedFd, interest: Interest, reactor: &dyn Reactor) -> Option<Pipe<Fd>> {
    let kind = FileType::from_raw_mode(rustix::fs::fstat(fd).ok()?.st_mode);
    let private = match kind {
        _ if !cfg!(target_os = "linux") => return None,
        FileType::Socket => fd.try_clone().ok()?,
        FileType::Fifo => {
            let access = if interest == Interest::Read { OFlags::RDONLY } else { OFlags::WRONLY };
            let path = format!("/proc/self/fd/{}", fd.as_raw_fd());
            rustix::fs::open(path, access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())
                .ok()?
        }
        _ => return None,
    };
    pipe(private, kind == FileType::Socket, interest, reactor).ok()
}

/// Blocks in `poll` and not in the call, so that it can be stopped, and so that it also works on
/// a descriptor that another process has made non-blocking.
struct Blocking {
    fd: OwnedFd,
    stop: Option<PipeReader>,
}

impl Blocking {
    fn when(
        &self,
        ready: PollFlags,
        mut call: impl FnMut(&OwnedFd) -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        loop {
            let mut fds = vec![PollFd::new(&self.fd, ready)];
            fds.extend(self.stop.iter().map(|stop| PollFd::new(stop, PollFlags::IN)));
            retry_on_intr(|| rustix::event::poll(&mut fds, None))?;
            if fds.get(1).is_some_and(|stop| !stop.revents().is_empty()) {
                return Ok(0);
            }
            match call(&self.fd) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                // How a terminal says that its other side has gone.
                Err(Errno::IO) if fds[0].revents().contains(PollFlags::HUP) => return Ok(0),
                outcome => return Ok(outcome?),
            }
        }
    }
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when(PollFlags::IN, |fd| rustix::io::read(fd, &mut *buffer))
    }
}

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when(PollFlags::OUT, |fd| rustix::io::write(fd, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Dropping it ends a read that is waiting, which would else take the next reader's input.
struct Stoppable {
    reader: ThreadReader,
    _stopper: PipeWriter,
}

impl ByteRead for Stoppable {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.reader.poll_read(cx, buffer)
    }
}
