//! Learning that a process has exited, without reaping it.

use std::{
    io,
    os::fd::OwnedFd,
    sync::Arc,
    task::{Context, Poll, ready},
    thread,
};

use rustix::{event::PollFlags, process::Pid};

use super::{
    descriptor::events_now,
    owned::{Owned, one_at_a_time, wait_for_exit},
};
use crate::{Interest, Reactor, Watch};

/// A descriptor that becomes readable when a process exits.
pub(super) struct ExitWatch {
    watch: Option<Box<dyn Watch>>,
    fd: Arc<OwnedFd>,
}

impl ExitWatch {
    pub(super) fn of_child(child: &Owned, reactor: Option<&dyn Reactor>) -> io::Result<Self> {
        Self::new(pidfd(child.pid()).or_else(|_| waiting_thread(child.pid()))?, reactor)
    }

    pub(super) fn new(fd: OwnedFd, reactor: Option<&dyn Reactor>) -> io::Result<Self> {
        let fd = Arc::new(fd);
        let watch = reactor.map(|reactor| reactor.watch(fd.clone(), Interest::Read)).transpose()?;
        Ok(Self { watch, fd })
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let watching = match &mut self.watch {
                Some(watch) => ready!(watch.poll_ready(cx)).is_ok(),
                None => false,
            };
            if has_exited(&self.fd) {
                return Poll::Ready(());
            } else if !watching {
                return Poll::Pending;
            }
        }
    }

    pub(super) fn leave_reactor(&mut self) {
        self.watch = None;
    }
}

pub(super) fn has_exited(fd: &OwnedFd) -> bool {
    !events_now(fd, PollFlags::IN).is_empty()
}

#[cfg(target_os = "linux")]
pub(super) fn pidfd(pid: Pid) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn pidfd(_: Pid) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Where there are no pidfds, a thread waits and then closes a pipe.
fn waiting_thread(pid: Pid) -> io::Result<OwnedFd> {
    let (reader, writer) = one_at_a_time(io::pipe)?;
    thread::Builder::new().name("mcp-exit".into()).stack_size(64 * 1024).spawn(move || {
        let _ = wait_for_exit(pid);
        drop(writer);
    })?;
    Ok(reader.into())
}

#[cfg(test)]
mod tests {
    use mcp_session::Exit;
    use rustix::{
        event::{PollFd, poll},
        process::Signal,
    };

    use super::{super::owned::tests::stopped_child, *};

    #[test]
    fn without_pidfds_an_exit_is_seen_and_a_stop_is_not_and_the_status_is_left() {
        let (child, handle) = stopped_child();
        let fd = waiting_thread(child.pid()).unwrap();
        assert!(!has_exited(&fd));

        child.signal(Signal::CONT);
        drop(handle.stdin);
        poll(&mut [PollFd::new(&fd, PollFlags::IN)], None).unwrap();
        assert!(has_exited(&fd));
        assert_eq!(child.exit(), Some(Exit::Code(7)));
    }
}
