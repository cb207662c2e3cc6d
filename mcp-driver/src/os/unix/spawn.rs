//! Starting a server with its pipes.

use std::{
    io,
    os::fd::OwnedFd,
    process::{self, Stdio},
    sync::Arc,
};

#[cfg(target_os = "linux")]
use super::tree::start as start_tree;
use super::{descriptor::pipe, group};
use crate::{
    process::{Command, Process, Spawned},
    reactor::{Interest, Reactor},
};

/// A server, and the handle that holds its pipes.
pub(super) type Started = (Box<dyn Process>, process::Child);

pub(crate) fn spawn(
    prepared: process::Command,
    command: &Command,
    reactor: &Arc<dyn Reactor>,
) -> io::Result<Spawned> {
    let start = if command.end_descendants { start_tree } else { group::start };
    let (process, mut handle) = start(prepared, &command.grace, reactor)?;
    let end = |fd: Option<OwnedFd>, interest| {
        pipe(fd.ok_or(io::ErrorKind::BrokenPipe)?, false, interest, &**reactor).map(Box::new)
    };
    Ok(Spawned {
        note: None,
        process,
        stdin: end(handle.stdin.take().map(Into::into), Interest::Write)?,
        stdout: end(handle.stdout.take().map(Into::into), Interest::Read)?,
        stderr: end(handle.stderr.take().map(Into::into), Interest::Read)?,
    })
}

pub(super) fn with_pipes(command: &mut process::Command) -> &mut process::Command {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
}

#[cfg(not(target_os = "linux"))]
fn start_tree(
    _: process::Command,
    _: &mcp_session::teardown::Grace,
    _: &Arc<dyn Reactor>,
) -> io::Result<Started> {
    let why = "this system cannot end the descendants that leave its group; Linux and Windows can";
    Err(io::Error::new(io::ErrorKind::Unsupported, why))
}
